#version 450
// SPIR-V 2.16.1: an image or a sampler must be loaded in the block that uses it, so there are two loads of `picture`.
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    color = textureLod(picture, uv, 0.0);
    if (color.a < 0.5) color = textureLod(picture, uv, 1.0);
}
