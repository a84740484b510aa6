// Resolves a multisampled target with weights that tame bright samples.
#version 450
layout(constant_id = 0) const int SAMPLES = 4;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2DMS source;

void main() {
    vec4 sum = vec4(0.0);
    for (int i = 0; i < SAMPLES; i++) {
        vec3 value = texelFetch(source, ivec2(gl_FragCoord.xy), i).rgb;
        sum += vec4(value, 1.0) / (1.0 + max(value.r, max(value.g, value.b)));
    }
    colour = sum / sum.a;
}
