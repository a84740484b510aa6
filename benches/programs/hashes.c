/* Rotations, 64-bit products and table look-ups: the rounds of SHA-256, a CRC and a multiplicative hash. */
#include "common.h"

static uint32_t words[1 << 14], constants[64], crc_table[256];

static uint32_t rotate(uint32_t x, int n) { return x >> n | x << (32 - n); }

static void compress(uint32_t state[8], const uint32_t *block) {
    uint32_t w[64], v[8];
    memcpy(w, block, 64);
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + w[i - 7] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    memcpy(v, state, sizeof v);
    for (int i = 0; i < 64; i++) {
        uint32_t a = v[0], e = v[4];
        uint32_t t = v[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & v[5]) ^ (~e & v[6])) + constants[i] + w[i];
        uint32_t u = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]));
        v[7] = v[6], v[6] = v[5], v[5] = e, v[4] = v[3] + t, v[3] = v[2], v[2] = v[1], v[1] = a, v[0] = t + u;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}

RUN {
    uint32_t state[8] = {1, 2, 3, 4, 5, 6, 7, 8}, crc = ~0u;
    uint64_t mixed = 0;
    for (int i = 0; i < 1 << 14; i++) words[i] = next_random();
    for (int i = 0; i < 64; i++) constants[i] = next_random();
    for (uint32_t i = 0; i < 256; i++) {
        uint32_t entry = i;
        for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
        crc_table[i] = entry;
    }
    for (uint32_t round = 0; round < 6 * rounds; round++) {
        for (int i = 0; i < 1 << 14; i += 16) compress(state, words + i);
        for (int i = 0; i < 1 << 15; i++) crc = crc >> 8 ^ crc_table[(crc ^ ((uint8_t *)words)[i]) & 0xff];
        for (int i = 0; i < 1 << 14; i++) mixed = (mixed ^ mixed >> 29 ^ words[i]) * 0x9e3779b97f4a7c15u + words[i] % 1009;
    }
    return state[0] ^ crc ^ (uint32_t)(mixed >> 32);
}
