#version 450
#extension GL_NV_compute_shader_derivatives : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(derivative_group_linearNV) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Results { vec4 results[]; };

void main() {
    vec2 at = vec2(gl_LocalInvocationID.xy * gl_LocalInvocationID.yx + gl_LocalInvocationID.xy) / 64.0;
    results[gl_LocalInvocationIndex] = vec4(texture(picture, at).xy, dFdxFine(at.x), dFdyFine(at.y));
}
