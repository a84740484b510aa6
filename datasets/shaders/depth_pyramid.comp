// Two levels of a hierarchical depth buffer, by a gather and quad swaps.
#version 450
#extension GL_KHR_shader_subgroup_quad : require
layout(local_size_x = 64) in;
layout(binding = 0) uniform sampler2D depth;
layout(binding = 1, r32f) uniform writeonly image2D levels[2];

void main() {
    uint lane = gl_LocalInvocationIndex;
    uvec2 swizzled = uvec2(bitfieldInsert(bitfieldExtract(lane, 1, 3), lane, 0, 1),
                           bitfieldInsert(bitfieldExtract(lane, 3, 3), lane >> 1, 0, 1));
    ivec2 at = ivec2(gl_WorkGroupID.xy * 8u + swizzled);
    vec4 four = textureGather(depth, vec2(2 * at + 1) / vec2(textureSize(depth, 0)));
    float farthest = max(max(four.x, four.y), max(four.z, four.w));
    imageStore(levels[0], at, vec4(farthest));
    farthest = max(farthest, subgroupQuadSwapHorizontal(farthest));
    farthest = max(farthest, subgroupQuadSwapVertical(farthest));
    if ((lane & 3u) == 0u)
        imageStore(levels[1], at / 2, vec4(farthest));
}
