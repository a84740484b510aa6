// One direction of a separable Gaussian blur. Try -D RADIUS=2.
#version 450
#ifndef RADIUS
#define RADIUS 4
#endif
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D source;
layout(push_constant) uniform Pass { vec2 direction; };

void main() {
    const float sigma = float(RADIUS) / 2.0;
    vec2 stride = direction / vec2(textureSize(source, 0));
    vec4 sum = vec4(0.0);
    float total = 0.0;
    for (int i = -RADIUS; i <= RADIUS; i++) {
        float weight = exp(-float(i * i) / (2.0 * sigma * sigma));
        sum += weight * texture(source, uv + float(i) * stride);
        total += weight;
    }
    colour = sum / total;
}
