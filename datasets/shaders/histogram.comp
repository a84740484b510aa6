// A histogram of log luminance, for automatic exposure.
#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0, rgba16f) uniform readonly image2D scene;
layout(binding = 1) buffer Histogram { uint bins[256]; };
layout(push_constant) uniform Range { float lowest, inverse_span; };
shared uint local_bins[256];

void main() {
    local_bins[gl_LocalInvocationIndex] = 0u;
    barrier();
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, imageSize(scene)))) {
        float luminance = dot(imageLoad(scene, at).rgb, vec3(0.2126, 0.7152, 0.0722));
        float position = clamp((log2(luminance) - lowest) * inverse_span, 0.0, 1.0);
        atomicAdd(local_bins[luminance < 1e-4 ? 0u : uint(position * 254.0 + 1.0)], 1u);
    }
    barrier();
    if (local_bins[gl_LocalInvocationIndex] != 0u)
        atomicAdd(bins[gl_LocalInvocationIndex], local_bins[gl_LocalInvocationIndex]);
}
