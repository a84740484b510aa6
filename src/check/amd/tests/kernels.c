// Kernels that must give the same results on the host and, compiled for amdgcn, on the emulator.
// Each runs twice there: with a case in each lane, and one case at a time on the scalar unit.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef _Float16 f16;
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef i16 i16x2 __attribute__((ext_vector_type(2)));
typedef u16 u16x2 __attribute__((ext_vector_type(2)));
typedef u8 u8x4 __attribute__((ext_vector_type(4)));

#ifdef __AMDGCN__
#define SPACE(number) __attribute__((address_space(number)))
#else
#define SPACE(number)
#endif

#define INLINE static inline __attribute__((always_inline))
#define AS(type, value) __builtin_bit_cast(type, value)
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define CASES 128

// The payload of a NaN is not portable, and neither is what min does with a signalling one.
INLINE f16 h(u64 x) { return AS(f16, (u16)((x & 0x7fff) > 0x7c00 ? 0x7e00 : x)); }
INLINE float f(u64 x) { return AS(float, (u32)((x & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : x)); }
INLINE double d(u64 x) { return AS(double, x << 1 > 0x7fful << 53 ? 0x7ff8ul << 48 : x); }
INLINE u64 H(f16 x) { return x != x ? 1 : AS(u16, x); }
INLINE u64 F(float x) { return x != x ? 1 : AS(u32, x); }
INLINE u64 D(double x) { return x != x ? 1 : AS(u64, x); }
INLINE u64 two(u32 low, u32 high) { return (u64)high << 32 | low; }
INLINE f16x2 h2(u64 x) { return (f16x2){h(x), h(x >> 16)}; }
INLINE u64 H2(f16x2 x) { return two(H(x.x), H(x.y)); }
INLINE float small(u64 x) { return (i32)x / 1024.0f; }

INLINE u64 collatz(u32 n) {
    u32 steps = 0, peak = 0;
    while (n > 1 && steps < 40) {
        n = n & 1 ? 3 * n + 1 : n / 2;
        if (n % 37 == 0) break;
        for (u32 k = n & 3; k; k--) peak = peak * 5 + (n >> k);
        steps++;
    }
    return two(steps, peak);
}

INLINE u64 private_arrays(u64 a, u64 b) {
    u32 memory[10], registers[16];
    volatile SPACE(5) u32 *words = (SPACE(5) u32 *)memory;
    volatile SPACE(5) u8 *bytes = (SPACE(5) u8 *)(words + 8);
    for (u32 k = 0; k < 16; k++) bytes[k & 7] = a >> k, words[k & 7] = b >> k, registers[k] = a * k + (b >> k);
    registers[b & 15] = 7;
    return two((i8)bytes[b & 7] + words[a & 7], registers[a & 15]);
}

INLINE u32 dot(u32 a, u32 b, u32 c) {
    for (u32 k = 0; k < 32; k += 8) c += (i8)(a >> k) * (i8)(b >> k);
    return c;
}

#define KERNELS(K) \
    K(a + b - c) K(a * b + c) K(a / (b | 1)) K((i64)a % (i64)(b >> 9 | 2)) K(two(x / (y | 1), x % (z | 1))) \
    K(two((i32)x / (i32)(y >> 3 | 2), (i32)z / 7)) K((u64)x * y + c) K((i64)(i32)x * (i32)y + c) \
    K(a << (b & 63) ^ c >> (a & 63) ^ (i64)b >> (c & 63)) K(two(x << (y & 31) | z, (i32)x >> (y & 31))) \
    K(two(x + y + z, (x ^ y) + z)) K(two((x << 3) + y, (x + y) << (z & 31))) K(two(x & y | ~x & z, ~(x ^ y))) \
    K(two(x & y | z, x ^ y ^ z)) K(~(a & b) ^ (a | ~c) ^ (b & ~c)) K(two(x >> 7 & 0x1ff, (i32)(y << 5) >> 20)) \
    K(two(__builtin_rotateright32(x, y), __builtin_bswap32(z))) K(__builtin_bitreverse64(a) + __builtin_popcountl(b)) \
    K(two(a ? __builtin_clzl(a) : 99, y ? __builtin_ctz(y) : -1)) K(two(__builtin_clrsb(x), (i32)y < 0 ? -y : y)) \
    K(two(MIN(MIN(x, y), z), MAX(MAX((i32)x, (i32)y), (i32)z))) K(two(MIN(MAX((i32)x, -5), 900), MIN(MAX(y, z), x))) \
    K(two((x & 0xffffff) * (y & 0xffffff) + z, ((i32)x >> 8) * ((i32)y >> 8))) K((a & 0xffffff) * (b & 0xffffff)) \
    K((a < b) | ((i64)a >= (i64)c) << 1 | (x <= y) << 2 | ((i32)x > 300) << 3 | ((i16)x < (i16)z) << 4 | (a == c) << 5) \
    K(two(__builtin_elementwise_add_sat(x, y), __builtin_elementwise_sub_sat((i32)x, (i32)z))) \
    K(two((u16)((u16)x * (u8)y + z), (u16)((i16)x >> (y & 15)))) K(two((u8)(x >> 8) + (i16)(y >> 16), (i8)z)) \
    K(AS(u32, AS(u16x2, x) * AS(u16x2, y).yx + AS(u16x2, z))) K(AS(u32, MAX(AS(i16x2, x), AS(i16x2, y)) >> 3)) \
    K(AS(u32, __builtin_elementwise_sub_sat(AS(i16x2, x), AS(i16x2, y)))) K(AS(u32, AS(u8x4, x).wxzz + AS(u8x4, y))) \
    K(dot(x, y, z)) K(collatz(x % 1000)) K(private_arrays(a, b)) \
    K(two(F(f(a) + f(b)), F(f(a) * -f(c) - __builtin_fabsf(f(b))))) K(F(__builtin_fmaf(f(a), f(b), f(c)))) \
    K(F(f(a) / f(b))) K(F(__builtin_sqrtf(f(a)))) K(two(F(MIN(f(a), f(b)) + 0.0f), F(MAX(MAX(f(a), f(b)), f(c)) + 0.0f))) \
    K(two(F(__builtin_floorf(small(a))), F(__builtin_rintf(small(b))))) \
    K(two(F(__builtin_ceilf(f(a))), F(__builtin_truncf(small(b))))) K(F(__builtin_ldexpf(f(a), (i8)b))) \
    K(two(F(x), F((i32)y))) K(two(F(a), F((u8)(y >> 16)))) K(two((i32)small(a), (u32)__builtin_fabsf(small(b)))) \
    K((f(a) < f(b)) | !(f(a) >= f(c)) << 1 | (f(b) != f(c)) << 2 | __builtin_isunordered(f(a), f(c)) << 3) \
    K(__builtin_isnormal(f(a)) | !!__builtin_isinf(d(b)) << 1 | __builtin_isfpclass(f(c), 0x98) << 2) \
    K(D(d(a) * d(b) + d(c))) K(D(__builtin_fma(d(a), -d(b), 100.0))) K(D(d(a) / d(b))) K(D(__builtin_sqrt(d(a)))) \
    K(D(__builtin_floor((i64)a / 4096.0))) K(D(f(a)) ^ F(d(b))) K((i64)(small(a) * 1e6)) K(d(a) <= d(b) ? c : a) \
    K(two(H(h(a) + h(b >> 16)), H(h(a) * h(c)))) K(two(H(f(a)), F(h(b)))) K(H(h(a) < h(b) ? -h(a) : h(c))) \
    K(two(H((i16)x), H(small(b)))) K(H2(h2(a) * h2(b).yx)) K(H2(h2(a) - h2(c))) \
    K(F(__builtin_fmaf(h(a), h(b >> 16), f(c))))

enum { FIRST = __COUNTER__ + 1 };

INLINE u64 kernel(u32 which, u64 a, u64 b, u64 c) {
    u32 x = a, y = b, z = c;
#define CASE(expression) case __COUNTER__ - FIRST: return expression;
    switch (which) { KERNELS(CASE) }
    return 0;
}

// The last kernel works together, through shared memory and atomics.
enum { TOGETHER = __COUNTER__ - FIRST };

typedef struct {
    u64 wide[CASES];
    u32 words[2][CASES];
    i16 halves[CASES];
    u32 sum;
    i32 least;
} Shared;

INLINE void before_barrier(SPACE(3) Shared *shared, SPACE(1) u64 *out, u32 i, u64 a, u64 b) {
    shared->wide[i] = a, shared->words[0][i] = b, shared->words[1][i] = b >> 32, shared->halves[i] = a >> 8;
    __atomic_fetch_add(&shared->sum, a, __ATOMIC_RELAXED);
    __atomic_fetch_min(&shared->least, b, __ATOMIC_RELAXED);
    __atomic_fetch_xor(&out[CASES], a, __ATOMIC_RELAXED);
    __atomic_fetch_sub((SPACE(1) u32 *)&out[CASES + 1], b, __ATOMIC_RELAXED);
}

INLINE void after_barrier(SPACE(3) Shared *shared, SPACE(1) u64 *out, u32 i) {
    u32 j = (i * 5 + 67) % CASES;
    out[i] = shared->wide[j] + two(shared->words[0][j], shared->words[1][j]) + shared->halves[j] + shared->sum + shared->least;
}

#ifdef __AMDGCN__
INLINE u64 uniform(u64 x) { return two(__builtin_amdgcn_readfirstlane((u32)x), __builtin_amdgcn_readfirstlane((u32)(x >> 32))); }

void entry(SPACE(4) u64 *in, SPACE(1) u64 *out, u32 which, u32 i) {
    in = (SPACE(4) u64 *)uniform((u64)in), out = (SPACE(1) u64 *)uniform((u64)out), which = uniform(which);
    if (which == TOGETHER) {
        before_barrier((SPACE(3) Shared *)16, out, i, in[3 * i], in[3 * i + 1]);
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        __builtin_amdgcn_s_barrier();
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
        after_barrier((SPACE(3) Shared *)16, out, i);
    } else {
        out[i] = kernel(which, in[3 * i], in[3 * i + 1], in[3 * i + 2]);
        if (i == 0)
            for (u32 j = 0; j < CASES; j++) out[CASES + j] = kernel(which, in[3 * j], in[3 * j + 1], in[3 * j + 2]);
    }
    __builtin_amdgcn_endpgm();
}
#else
#include <stdio.h>

int main(void) {
    static u64 in[3 * CASES], out[TOGETHER + 1][2 * CASES];
    static Shared shared;
    if (fread(in, sizeof in, 1, stdin) != 1) return 1;
    for (u32 i = 0; i < CASES; i++) {
        for (u32 which = 0; which < TOGETHER; which++)
            out[which][i] = out[which][CASES + i] = kernel(which, in[3 * i], in[3 * i + 1], in[3 * i + 2]);
        before_barrier(&shared, out[TOGETHER], i, in[3 * i], in[3 * i + 1]);
    }
    for (u32 i = 0; i < CASES; i++) after_barrier(&shared, out[TOGETHER], i);
    return fwrite(out, sizeof out, 1, stdout) != 1;
}
#endif
