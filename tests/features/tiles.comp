#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { f16vec4 b[]; };
layout(binding = 2) readonly buffer Q { int8_t q[]; };
layout(binding = 3) buffer D { float d[]; };
layout(binding = 4) buffer H { float16_t h[]; };
layout(binding = 5) buffer I { int counts[]; };
layout(push_constant) uniform Push { uint tiles; float scale; };

#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, use>
#extension GL_KHR_shader_subgroup_basic : require

void main() {
    uint own = 256 * (gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID);
    MATRIX(float, gl_MatrixUseAccumulator) wide = MATRIX(float, gl_MatrixUseAccumulator)(0.5);
    MATRIX(float16_t, gl_MatrixUseAccumulator) narrow = MATRIX(float16_t, gl_MatrixUseAccumulator)(0.0);
    for (uint tile = 0; tile < tiles; tile++) {
        MATRIX(float16_t, gl_MatrixUseA) left;
        MATRIX(float16_t, gl_MatrixUseB) right;
        coopMatLoad(left, a, own + 16 * tile, 64, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, 64 * tile, 8, gl_CooperativeMatrixLayoutRowMajor);
        wide = coopMatMulAdd(left, right, wide);
        coopMatLoad(left, a, 16 * tile, 16, gl_CooperativeMatrixLayoutColumnMajor);
        narrow = coopMatMulAdd(left, right, narrow);
    }
    for (int i = 0; i < wide.length(); i++)
        wide[i] = max(wide[i], 0.0);
    coopMatStore(wide * scale + MATRIX(float, gl_MatrixUseAccumulator)(narrow), d, own, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(narrow, h, own, 16, gl_CooperativeMatrixLayoutColumnMajor);

    MATRIX(int8_t, gl_MatrixUseA) bytes;
    MATRIX(uint8_t, gl_MatrixUseB) weights;
    MATRIX(int, gl_MatrixUseAccumulator) total;
    coopMatLoad(bytes, q, own, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(weights, q, 512, 32, gl_CooperativeMatrixLayoutColumnMajor);
    coopMatLoad(total, counts, own, 16, gl_CooperativeMatrixLayoutRowMajor);
    total = coopMatMulAdd(bytes, weights, total, gl_MatrixOperandsSaturatingAccumulation);
    coopMatStore(total, counts, own, 16, gl_CooperativeMatrixLayoutRowMajor);
}
