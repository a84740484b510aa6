#version 450
#extension GL_ARB_shader_clock : require
#extension GL_EXT_shader_realtime_clock : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Samples { uvec4 samples[]; };

void main() {
    uint index = gl_LocalInvocationID.x;
    uvec2 before = clock2x32ARB();
    samples[index].x *= 3;
    samples[index].y = clock2x32ARB().x - before.x;
    samples[index].zw = clockRealtime2x32EXT();
}
