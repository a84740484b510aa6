// A matrix of 4-bit weights times a vector of 8-bit activations, in blocks of 32 with a scale each.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 32) in;
struct Weights { float16_t scale; uint8_t nibbles[16]; };
struct Activations { float16_t scale; int8_t values[32]; };
layout(binding = 0) readonly buffer Matrix { Weights weights[]; };
layout(binding = 1) readonly buffer Vector { Activations activations[]; };
layout(binding = 2) writeonly buffer Result { float16_t result[]; };
layout(push_constant) uniform Shape { uint blocks; };

void main() {
    float sum = 0.0;
    for (uint block = gl_LocalInvocationID.x; block < blocks; block += 32u) {
        uint own = gl_WorkGroupID.x * blocks + block;
        int product = 0;
        for (int i = 0; i < 16; i++) {
            uint8_t pair = weights[own].nibbles[i];
            i16vec2 w = i16vec2(pair & uint8_t(15), pair >> 4) - 8s;
            product += int(w.x * int16_t(activations[block].values[i]));
            product += int(w.y * int16_t(activations[block].values[i + 16]));
        }
        sum += float(product) * float(weights[own].scale * activations[block].scale);
    }
    sum = subgroupAdd(sum);
    if (subgroupElect())
        result[gl_WorkGroupID.x] = float16_t(sum);
}
