// A 256-point Fourier transform of each row of an image.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0, rg32f) uniform image2D signal;
shared vec2 points[256];

void main() {
    uint lane = gl_LocalInvocationID.x;
    for (uint i = lane; i < 256u; i += 128u)
        points[bitfieldReverse(i) >> 24] = imageLoad(signal, ivec2(i, gl_WorkGroupID.x)).xy;
    for (uint span = 1u; span < 256u; span <<= 1) {
        barrier();
        uint phase = lane & (span - 1u), top = 2u * (lane - phase) + phase;
        float angle = -3.14159265 * float(phase) / float(span);
        vec2 even = points[top], odd = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * points[top + span];
        points[top] = even + odd;
        points[top + span] = even - odd;
    }
    barrier();
    for (uint i = lane; i < 256u; i += 128u)
        imageStore(signal, ivec2(i, gl_WorkGroupID.x), vec4(points[i], 0.0, 0.0));
}
