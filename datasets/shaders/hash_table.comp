// Counts 64-bit keys in an open-addressed table.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
layout(local_size_x = 64) in;
struct Slot { uint64_t key; uint count; };
layout(binding = 0) readonly buffer Keys { uint64_t keys[]; };
layout(binding = 1) buffer Table { uint overflows; Slot slots[]; };
layout(push_constant) uniform Size { uint capacity; };

uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ul;
    x = (x ^ x >> 27) * 0x94d049bb133111ebul;
    return x ^ x >> 31;
}

void main() {
    uint64_t key = keys[gl_GlobalInvocationID.x];
    uint slot = uint(scramble(key) % capacity);
    for (uint probe = 0u; probe < 16u; probe++, slot = (slot + 1u) % capacity) {
        uint64_t found = atomicCompSwap(slots[slot].key, 0ul, key);
        if (found == 0ul || found == key) {
            atomicAdd(slots[slot].count, 1u);
            return;
        }
    }
    atomicAdd(overflows, 1u);
}
