// Sharpening that adapts to local contrast, in half precision.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) uniform writeonly image2D result;
layout(push_constant) uniform Settings { float strength; };

f16vec3 fetch(ivec2 at) {
    return f16vec3(texelFetch(source, at, 0).rgb);
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    f16vec3 centre = fetch(at), low = centre, high = centre, ring = f16vec3(0.0hf);
    for (int i = 0; i < 4; i++) {
        f16vec3 neighbour = fetch(at + (i < 2 ? ivec2(2 * i - 1, 0) : ivec2(0, 2 * i - 5)));
        low = min(low, neighbour);
        high = max(high, neighbour);
        ring += neighbour;
    }
    f16vec3 room = clamp(min(low, 1.0hf - high) / max(high, 0.001hf), 0.0hf, 1.0hf);
    f16vec3 weight = sqrt(room) * float16_t(-0.2 * strength);
    imageStore(result, at, vec4((centre + ring * weight) / (1.0hf + 4.0hf * weight), 1.0));
}
