// A permuted congruential generator.
#ifndef RANDOM_GLSL
#define RANDOM_GLSL

uint next_bits(inout uint state) {
    state = state * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

float next_float(inout uint state) {
    return uintBitsToFloat(0x3f800000u | next_bits(state) >> 9) - 1.0;
}

#endif
