// The softmax of each row, with subgroup reductions.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Rows { float values[]; };
layout(push_constant) uniform Shape { uint width; };
shared vec2 partial[32];

void main() {
    uint row = gl_WorkGroupID.x * width;
    float peak = -1e30, sum = 0.0;
    for (uint i = gl_LocalInvocationID.x; i < width; i += gl_WorkGroupSize.x) {
        float value = values[row + i], higher = max(peak, value);
        sum = sum * exp(peak - higher) + exp(value - higher);
        peak = higher;
    }
    float shared_peak = subgroupMax(peak);
    sum = subgroupAdd(sum * exp(peak - shared_peak));
    if (subgroupElect())
        partial[gl_SubgroupID] = vec2(shared_peak, sum);
    barrier();
    vec2 part = gl_SubgroupInvocationID < gl_NumSubgroups ? partial[gl_SubgroupInvocationID] : vec2(-1e30, 0.0);
    peak = subgroupMax(part.x);
    sum = subgroupAdd(part.y * exp(part.x - peak));
    for (uint i = gl_LocalInvocationID.x; i < width; i += gl_WorkGroupSize.x)
        values[row + i] = exp(values[row + i] - peak) / sum;
}
