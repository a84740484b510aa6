#version 450
// With `glslang -gVS`, the source and its lines stay until --strip is given.
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    color = textureLod(picture, uv, 0.0);
    if (color.a < 0.5) color = textureLod(picture, uv, 1.0);
}
