#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT vec3 color;

void main() { color = mix(vec3(1), vec3(0, 0, 1), gl_WorldRayDirectionEXT.y); }
