// Sorts each run of 32 keys inside a subgroup.
#version 450
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Keys { int keys[]; };

void main() {
    uint lane = gl_SubgroupInvocationID;
    int key = keys[gl_GlobalInvocationID.x];
    for (uint size = 2u; size <= 32u; size <<= 1) {
        for (uint gap = size >> 1; gap > 0u; gap >>= 1) {
            int other = subgroupShuffleXor(key, gap);
            key = ((lane & size) == 0u) == ((lane & gap) == 0u) ? min(key, other) : max(key, other);
        }
    }
    keys[gl_GlobalInvocationID.x] = key;
}
