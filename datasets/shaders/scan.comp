// An exclusive prefix sum of each block of 512 values, in shared memory.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Totals { uint totals[]; };
const uint N = 2u * gl_WorkGroupSize.x;
shared uint tree[N];

void main() {
    uint lane = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * N;
    tree[2u * lane] = values[base + 2u * lane];
    tree[2u * lane + 1u] = values[base + 2u * lane + 1u];
    for (uint stride = 1u; stride < N; stride *= 2u) {
        barrier();
        uint right = 2u * stride * (lane + 1u) - 1u;
        if (right < N)
            tree[right] += tree[right - stride];
    }
    if (lane == 0u) {
        totals[gl_WorkGroupID.x] = tree[N - 1u];
        tree[N - 1u] = 0u;
    }
    for (uint stride = N / 2u; stride > 0u; stride /= 2u) {
        barrier();
        uint right = 2u * stride * (lane + 1u) - 1u;
        if (right < N) {
            uint left = tree[right - stride];
            tree[right - stride] = tree[right];
            tree[right] += left;
        }
    }
    barrier();
    values[base + 2u * lane] = tree[2u * lane];
    values[base + 2u * lane + 1u] = tree[2u * lane + 1u];
}
