#version 460
layout(vertices = 3) out;
layout(location = 0) in float weights[];
layout(location = 0) out float scaled[];
layout(location = 1) patch out float growth;

void main() {
    float before = scaled[0];
    scaled[gl_InvocationID] = 2.0 * weights[gl_InvocationID];
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    barrier();
    if (gl_InvocationID == 0) {
        growth = scaled[0] - before;
        for (int side = 0; side < 3; side++) gl_TessLevelOuter[side] = scaled[side];
        gl_TessLevelInner[0] = 4.0;
    }
}
