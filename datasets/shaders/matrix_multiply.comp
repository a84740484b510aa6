// C = A * B in tiles of 32 by 32, with 4 by 4 results in each invocation's registers.
#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const uint DEPTH = 8;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Shape { uint m, n, k; };
shared float tile_a[DEPTH][33];
shared float tile_b[DEPTH][33];

void main() {
    uvec2 corner = gl_WorkGroupID.xy * 32u, own = gl_LocalInvocationID.xy * 4u;
    float sums[4][4];
    for (uint i = 0u; i < 16u; i++)
        sums[i / 4u][i % 4u] = 0.0;
    for (uint start = 0u; start < k; start += DEPTH) {
        for (uint i = gl_LocalInvocationIndex; i < DEPTH * 32u; i += 64u) {
            uint depth = start + i / 32u, across = i % 32u;
            tile_a[i / 32u][across] = depth < k && corner.y + across < m ? a[(corner.y + across) * k + depth] : 0.0;
            tile_b[i / 32u][across] = depth < k && corner.x + across < n ? b[depth * n + corner.x + across] : 0.0;
        }
        barrier();
        for (uint depth = 0u; depth < DEPTH; depth++)
            for (uint y = 0u; y < 4u; y++)
                for (uint x = 0u; x < 4u; x++)
                    sums[y][x] = fma(tile_a[depth][own.y + y], tile_b[depth][own.x + x], sums[y][x]);
        barrier();
    }
    for (uint y = 0u; y < 4u; y++)
        for (uint x = 0u; x < 4u; x++)
            if (all(lessThan(corner + own + uvec2(x, y), uvec2(n, m))))
                c[(corner.y + own.y + y) * n + corner.x + own.x + x] = sums[y][x];
}
