// Deferred shading that first finds the lights whose range meets each tile's depths.
#version 450
#include "include/brdf.glsl"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D position_roughness;
layout(binding = 1) uniform sampler2D normal_metallic;
layout(binding = 2) uniform samplerBuffer lights;
layout(binding = 3, rgba16f) uniform image2D target;
shared uint nearest, farthest, mask;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec4 p = texelFetch(position_roughness, at, 0), n = texelFetch(normal_metallic, at, 0);
    int lane = int(gl_LocalInvocationIndex);
    if (lane == 0) {
        nearest = ~0u;
        farthest = mask = 0u;
    }
    barrier();
    atomicMin(nearest, floatBitsToUint(abs(p.z)));
    atomicMax(farthest, floatBitsToUint(abs(p.z)));
    barrier();
    if (lane < min(textureSize(lights) / 2, 32)) {
        vec4 light = texelFetch(lights, 2 * lane);
        if (light.z + light.w >= uintBitsToFloat(nearest) && light.z - light.w <= uintBitsToFloat(farthest))
            atomicOr(mask, 1u << lane);
    }
    barrier();
    vec3 albedo = imageLoad(target, at).rgb, sum = vec3(0.0);
    for (uint left = mask; left != 0u; left &= left - 1u) {
        int index = 2 * findLSB(left);
        vec3 offset = texelFetch(lights, index).xyz - p.xyz;
        vec3 arriving = texelFetch(lights, index + 1).rgb / (1.0 + dot(offset, offset));
        sum += arriving * shade(albedo, n.w, p.w, n.xyz, normalize(-p.xyz), normalize(offset));
    }
    imageStore(target, at, vec4(sum, 1.0));
}
