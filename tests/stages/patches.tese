#version 460
layout(triangles, fractional_odd_spacing, cw) in;
layout(location = 1) patch in float growth;
layout(location = 0, component = 2) out vec2 place;
invariant gl_Position;

void main() {
    vec4 sum = vec4(0);
    for (int corner = 0; corner < 3; corner++) sum += gl_TessCoord[corner] * gl_in[corner].gl_Position;
    place = gl_TessCoord.xy * growth;
    gl_Position = sum;
}
