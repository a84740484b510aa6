// Exposure, bloom, a choice of tone curve, a colour grading table and the sRGB transfer function.
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D scene;
layout(binding = 1) uniform sampler2D bloom;
layout(binding = 2) uniform sampler3D grading;
layout(push_constant) uniform Settings { float exposure; float bloom_share; int curve; };

vec3 compress(vec3 x) {
    switch (curve) {
    case 0:
        return x / (1.0 + dot(x, vec3(0.2126, 0.7152, 0.0722)));
    case 1:
        return x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14);
    default:
        return 1.0 - exp(-x);
    }
}

void main() {
    vec3 light = mix(texture(scene, uv).rgb, texture(bloom, uv).rgb, bloom_share) * exp2(exposure);
    vec3 linear = clamp(compress(light), 0.0, 1.0);
    vec3 encoded = mix(1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, 12.92 * linear, lessThan(linear, vec3(0.0031308)));
    float dither = fract(52.98 * fract(dot(gl_FragCoord.xy, vec2(0.0671, 0.00584)))) - 0.5;
    colour = vec4(textureLod(grading, encoded * (31.0 / 32.0) + 0.5 / 32.0, 0.0).rgb + dither / 255.0, 1.0);
}
