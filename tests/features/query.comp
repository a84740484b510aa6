#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 32) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
struct Ray { vec3 origin; uint flags; vec3 direction; uint mask; };
layout(binding = 1) readonly buffer Rays { Ray rays[]; };
struct Hit { uint kind, instance, custom, primitive, geometry, offset, is_front, candidates; vec2 weights; float distance; vec3 origin; };
layout(binding = 2) writeonly buffer Hits { Hit hits[]; };

void main() {
    Ray ray = rays[gl_GlobalInvocationID.x];
    // Flags that exclude each other are not given together.
    uint flags = ray.flags & 12u | (1u << (ray.flags >> 4 & 15u)) & 0x3f3u;
    if ((flags & 0x100u) != 0) flags = 0x100u;
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, flags, ray.mask, ray.origin, 0.125, ray.direction, 64.0);

    Hit hit;
    hit.candidates = 0;
    while (rayQueryProceedEXT(query)) {
        hit.candidates++;
        int primitive = rayQueryGetIntersectionPrimitiveIndexEXT(query, false);
        if (rayQueryGetIntersectionTypeEXT(query, false) == gl_RayQueryCandidateIntersectionTriangleEXT) {
            if (primitive % 3 != 0) rayQueryConfirmIntersectionEXT(query);
        } else if (primitive == 1 && ray.mask == 254) {
            rayQueryGenerateIntersectionEXT(query, 0.125);
        }
    }

    hit.kind = rayQueryGetIntersectionTypeEXT(query, true);
    if (hit.kind != gl_RayQueryCommittedIntersectionNoneEXT) {
        hit.instance = rayQueryGetIntersectionInstanceIdEXT(query, true);
        hit.custom = rayQueryGetIntersectionInstanceCustomIndexEXT(query, true);
        hit.primitive = rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
        hit.geometry = rayQueryGetIntersectionGeometryIndexEXT(query, true);
        hit.offset = rayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetEXT(query, true);
        hit.distance = rayQueryGetIntersectionTEXT(query, true);
        hit.origin = rayQueryGetIntersectionObjectToWorldEXT(query, true) * vec4(rayQueryGetIntersectionObjectRayOriginEXT(query, true), 1);
    }
    if (hit.kind == gl_RayQueryCommittedIntersectionTriangleEXT) {
        hit.is_front = uint(rayQueryGetIntersectionFrontFaceEXT(query, true));
        hit.weights = rayQueryGetIntersectionBarycentricsEXT(query, true);
    }
    hits[gl_GlobalInvocationID.x] = hit;
}
