// Forward shading with a normal map, an alpha test, point and spot lights, and an environment map.
#version 450
#include "include/brdf.glsl"
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec2 uv;
layout(location = 2) in mat3 tangent_frame;
layout(location = 0) out vec4 colour;

struct Light { vec3 position; float range; vec3 intensity; float cone_cosine; vec3 direction; };
layout(binding = 0) uniform Scene { vec3 eye; uint light_count; Light lights[16]; };
layout(set = 1, binding = 0) uniform sampler2D albedo_map;
layout(set = 1, binding = 1) uniform sampler2D normal_map;
layout(set = 1, binding = 2) uniform sampler2D material_map;
layout(set = 1, binding = 3) uniform samplerCube environment;

void main() {
    vec4 albedo = texture(albedo_map, uv);
    vec3 material = texture(material_map, uv).rgb;
    vec3 n = normalize(tangent_frame * (texture(normal_map, uv).xyz * 2.0 - 1.0));
    if (albedo.a < 0.1)
        discard;
    if (!gl_FrontFacing)
        n = -n;
    vec3 v = normalize(eye - world_position);
    vec3 sum = textureLod(environment, reflect(-v, n), material.g * 8.0).rgb * albedo.rgb * material.r;
    for (uint i = 0u; i < min(light_count, 16u); i++) {
        vec3 offset = lights[i].position - world_position;
        float d = length(offset);
        if (d > lights[i].range)
            continue;
        vec3 l = offset / d;
        float falloff = pow(1.0 - d / lights[i].range, 2.0) / (d * d + 1.0);
        falloff *= smoothstep(lights[i].cone_cosine, lights[i].cone_cosine + 0.05, dot(-l, lights[i].direction));
        sum += shade(albedo.rgb, material.b, material.g, n, v, l) * lights[i].intensity * falloff;
    }
    colour = vec4(sum, albedo.a);
}
