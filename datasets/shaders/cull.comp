// Frustum culling that compacts its draws with one atomic for each subgroup.
#version 450
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 64) in;
struct Mesh { vec4 sphere; uint index_count, first_index; };
struct Draw { uint index_count, instance_count, first_index; int vertex_offset; uint first_instance; };
layout(binding = 0) uniform Frustum { vec4 planes[6]; uint mesh_count; };
layout(binding = 1) readonly buffer Meshes { Mesh meshes[]; };
layout(binding = 2) buffer Draws { uint draw_count; Draw draws[]; };

bool is_visible(vec4 sphere) {
    for (int i = 0; i < 6; i++)
        if (dot(planes[i], vec4(sphere.xyz, 1.0)) < -sphere.w)
            return false;
    return true;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    bool visible = index < mesh_count && is_visible(meshes[index].sphere);
    uvec4 votes = subgroupBallot(visible);
    uint first = 0u;
    if (subgroupElect())
        first = atomicAdd(draw_count, subgroupBallotBitCount(votes));
    uint slot = subgroupBroadcastFirst(first) + subgroupBallotExclusiveBitCount(votes);
    if (visible)
        draws[slot] = Draw(meshes[index].index_count, 1u, meshes[index].first_index, 0, index);
}
