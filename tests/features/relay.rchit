#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_ray_tracing_position_fetch : require
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(shaderRecordEXT) buffer Record { vec4 tint; };
hitAttributeEXT vec2 weights;
layout(location = 0) rayPayloadInEXT vec4 color;
layout(location = 1) rayPayloadEXT float light;

void main() {
    vec3 place = gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT;
    if (weights.x > 0.25) traceRayEXT(scene, gl_IncomingRayFlagsEXT, 255, 0, 0, 1, place, gl_RayTminEXT, gl_ObjectRayDirectionEXT, 9.0, 1);
    else light = 1.0;
    // All of these were given before the call.
    color += light * tint + vec4(gl_HitTriangleVertexPositionsEXT[1], weights.y + gl_InstanceCustomIndexEXT + gl_PrimitiveID);
    if (gl_HitKindEXT == gl_HitKindBackFacingTriangleEXT) traceRayEXT(scene, 0, 255, 0, 0, 0, place, 0.0, color.xyz, 9.0, 0);
}
