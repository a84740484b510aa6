// Parallax occlusion mapping: a loop whose length differs from pixel to pixel, with explicit gradients.
#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 tangent_view;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler filtering;
layout(binding = 1) uniform texture2D depths;
layout(binding = 2) uniform texture2D albedo;
layout(push_constant) uniform Material { float scale; };

void main() {
    vec3 v = normalize(tangent_view);
    vec2 dx = dFdx(uv), dy = dFdy(uv);
    float layers = mix(32.0, 8.0, abs(v.z));
    vec2 stride = v.xy / v.z * scale / layers, at = uv;
    float ray = 0.0, above = 0.0, below = 0.0;
    for (int i = 0; i < 32; i++) {
        below = textureGrad(sampler2D(depths, filtering), at, dx, dy).r - ray;
        if (below <= 0.0)
            break;
        above = below;
        at -= stride;
        ray += 1.0 / layers;
    }
    at += stride * below / min(below - above, -1e-5);
    if (any(lessThan(at, vec2(0.0))) || any(greaterThan(at, vec2(1.0))))
        discard;
    colour = textureGrad(sampler2D(albedo, filtering), at, dx, dy);
}
