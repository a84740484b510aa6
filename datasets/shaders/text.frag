// Outlined text from a multi-channel distance field, for OpenGL ES.
#version 310 es
precision mediump float;
layout(location = 0) in highp vec2 uv;
layout(location = 1) in vec4 fill;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D atlas;
layout(binding = 1) uniform Style { vec4 outline; float outline_width; };

void main() {
    vec3 d = texture(atlas, uv).rgb;
    float median = max(min(d.r, d.g), min(max(d.r, d.g), d.b)) - 0.5;
    float edge = fwidth(median);
    colour = mix(outline, fill, smoothstep(-edge, edge, median)) * smoothstep(-edge, edge, median + outline_width);
}
