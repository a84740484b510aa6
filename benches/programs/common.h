/* Each program exports `run(rounds)`, which gives a checksum of all its work. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define RUN __attribute__((export_name("run"))) uint32_t run(uint32_t rounds)

static uint32_t seed = 2463534242u;

static inline uint32_t next_random(void) {
    seed ^= seed << 13;
    seed ^= seed >> 17;
    return seed ^= seed << 5;
}
