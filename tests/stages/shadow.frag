#version 460
#extension GL_EXT_ray_query : require
#extension GL_EXT_debug_printf : require
layout(early_fragment_tests) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, set = 2, row_major) uniform Unused { mat3x2 never_read; };
layout(location = 0) centroid in vec3 place;
layout(location = 0) out float light;

void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0, 255, place, 0.1, vec3(0, 1, 0), 9.0);
    while (rayQueryProceedEXT(query)) rayQueryConfirmIntersectionEXT(query);
    light = rayQueryGetIntersectionTypeEXT(query, true) == 0 ? 1.0 : 0.0;
    debugPrintfEXT("light is %f", light);
}
