#version 310 es
// `int` is mediump here. If i++ became unsigned, -7 could become 65529. `color.a` brings %uint into the module.
precision mediump float;
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    vec4 sum = vec4(0.0);
    for (int i = -8; i <= 8; i++) sum += texture(picture, uv + vec2(float(i) * 0.01, 0.0));
    color = sum;
    color.a = 1.0;
}
