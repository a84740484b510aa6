#version 450
// Once spirv-opt has promoted `sum`, it is a phi of a cooperative matrix.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer B { uint steps; float16_t data[]; };
void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sum = coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0);
    for (uint k = 0u; k < steps; k++) {
        coopMatLoad(a, data, k * 256u, 16u, 0);
        coopMatLoad(b, data, k * 256u + 4096u, 16u, 0);
        sum = coopMatMulAdd(a, b, sum);
    }
    coopMatStore(sum, data, 0u, 16u, 0);
}
