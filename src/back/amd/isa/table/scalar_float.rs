//! Floats on the scalar unit, and the transcendentals that give one SGPR.

macro_rules! scalar_float { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                         600  700  803  900 1010 1030 1100 1150 1201
    Sop2 (F32 = F32 F32) {
        s_add_f32            [  __   __   __   __   __   __   __   64] is COMMUTATIVE;
        s_sub_f32            [  __   __   __   __   __   __   __   65];
        s_min_f32            [  __   __   __   __   __   __   __   66] is COMMUTATIVE;
        s_max_f32            [  __   __   __   __   __   __   __   67] is COMMUTATIVE;
        s_mul_f32            [  __   __   __   __   __   __   __   68] is COMMUTATIVE;
    }
    Sop2 (F32 = F32 F32 F32) {
        s_fmaak_f32          [  __   __   __   __   __   __   __   69] is COMMUTATIVE | LITERAL;
        s_fmamk_f32          [  __   __   __   __   __   __   __   70] is LITERAL;
        s_fmac_f32           [  __   __   __   __   __   __   __   71] is TIED;
    }
    Sop2 (B32 = F32 F32) {
        s_cvt_pk_rtz_f16_f32 [  __   __   __   __   __   __   __   72];
    }
    Sop2 (F16 = F16 F16) {
        s_add_f16            [  __   __   __   __   __   __   __   73] is COMMUTATIVE;
        s_sub_f16            [  __   __   __   __   __   __   __   74];
        s_min_f16            [  __   __   __   __   __   __   __   75] is COMMUTATIVE;
        s_max_f16            [  __   __   __   __   __   __   __   76] is COMMUTATIVE;
        s_mul_f16            [  __   __   __   __   __   __   __   77] is COMMUTATIVE;
    }
    Sop2 (F16 = F16 F16 F16) {
        s_fmac_f16           [  __   __   __   __   __   __   __   78] is TIED;
    }
    Sop1 (F32 = F32) {
        s_ceil_f32           [  __   __   __   __   __   __   __   96];
        s_floor_f32          [  __   __   __   __   __   __   __   97];
        s_trunc_f32          [  __   __   __   __   __   __   __   98];
        s_rndne_f32          [  __   __   __   __   __   __   __   99];
    }
    Sop1 (F32 = B32) {
        s_cvt_f32_i32        [  __   __   __   __   __   __   __  100];
        s_cvt_f32_u32        [  __   __   __   __   __   __   __  101];
        s_cvt_hi_f32_f16     [  __   __   __   __   __   __   __  106];
    }
    Sop1 (B32 = F32) {
        s_cvt_i32_f32        [  __   __   __   __   __   __   __  102];
        s_cvt_u32_f32        [  __   __   __   __   __   __   __  103];
    }
    Sop1 (F16 = F32) {
        s_cvt_f16_f32        [  __   __   __   __   __   __   __  104];
    }
    Sop1 (F32 = F16) {
        s_cvt_f32_f16        [  __   __   __   __   __   __   __  105];
    }
    Sop1 (F16 = F16) {
        s_ceil_f16           [  __   __   __   __   __   __   __  107];
        s_floor_f16          [  __   __   __   __   __   __   __  108];
        s_trunc_f16          [  __   __   __   __   __   __   __  109];
        s_rndne_f16          [  __   __   __   __   __   __   __  110];
    }
    Sopc (= F32 F32) {
        s_cmp_lt_f32         [  __   __   __   __   __   __   __   65] is WRITES_SCC when 1;
        s_cmp_eq_f32         [  __   __   __   __   __   __   __   66] is WRITES_SCC when 2;
        s_cmp_le_f32         [  __   __   __   __   __   __   __   67] is WRITES_SCC when 3;
        s_cmp_gt_f32         [  __   __   __   __   __   __   __   68] is WRITES_SCC when 4;
        s_cmp_lg_f32         [  __   __   __   __   __   __   __   69] is WRITES_SCC when 5;
        s_cmp_ge_f32         [  __   __   __   __   __   __   __   70] is WRITES_SCC when 6;
        s_cmp_o_f32          [  __   __   __   __   __   __   __   71] is WRITES_SCC when 7;
        s_cmp_u_f32          [  __   __   __   __   __   __   __   72] is WRITES_SCC when 8;
        s_cmp_nge_f32        [  __   __   __   __   __   __   __   73] is WRITES_SCC when 9;
        s_cmp_nlg_f32        [  __   __   __   __   __   __   __   74] is WRITES_SCC when 10;
        s_cmp_ngt_f32        [  __   __   __   __   __   __   __   75] is WRITES_SCC when 11;
        s_cmp_nle_f32        [  __   __   __   __   __   __   __   76] is WRITES_SCC when 12;
        s_cmp_neq_f32        [  __   __   __   __   __   __   __   77] is WRITES_SCC when 13;
        s_cmp_nlt_f32        [  __   __   __   __   __   __   __   78] is WRITES_SCC when 14;
    }
    Sopc (= F16 F16) {
        s_cmp_lt_f16         [  __   __   __   __   __   __   __   81] is WRITES_SCC when 1;
        s_cmp_eq_f16         [  __   __   __   __   __   __   __   82] is WRITES_SCC when 2;
        s_cmp_le_f16         [  __   __   __   __   __   __   __   83] is WRITES_SCC when 3;
        s_cmp_gt_f16         [  __   __   __   __   __   __   __   84] is WRITES_SCC when 4;
        s_cmp_lg_f16         [  __   __   __   __   __   __   __   85] is WRITES_SCC when 5;
        s_cmp_ge_f16         [  __   __   __   __   __   __   __   86] is WRITES_SCC when 6;
        s_cmp_o_f16          [  __   __   __   __   __   __   __   87] is WRITES_SCC when 7;
        s_cmp_u_f16          [  __   __   __   __   __   __   __   88] is WRITES_SCC when 8;
        s_cmp_nge_f16        [  __   __   __   __   __   __   __   89] is WRITES_SCC when 9;
        s_cmp_nlg_f16        [  __   __   __   __   __   __   __   90] is WRITES_SCC when 10;
        s_cmp_ngt_f16        [  __   __   __   __   __   __   __   91] is WRITES_SCC when 11;
        s_cmp_nle_f16        [  __   __   __   __   __   __   __   92] is WRITES_SCC when 12;
        s_cmp_neq_f16        [  __   __   __   __   __   __   __   93] is WRITES_SCC when 13;
        s_cmp_nlt_f16        [  __   __   __   __   __   __   __   94] is WRITES_SCC when 14;
    }
    Valu (F32 = F32) {
        v_s_exp_f32          [  __   __   __   __   __   __   __   __  640] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_log_f32          [  __   __   __   __   __   __   __   __  642] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_rcp_f32          [  __   __   __   __   __   __   __   __  644] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_rsq_f32          [  __   __   __   __   __   __   __   __  646] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_sqrt_f32         [  __   __   __   __   __   __   __   __  648] is SCALAR_RESULT | TRANSCENDENTAL;
    }
    Valu (F16 = F16) {
        v_s_exp_f16          [  __   __   __   __   __   __   __   __  641] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_log_f16          [  __   __   __   __   __   __   __   __  643] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_rcp_f16          [  __   __   __   __   __   __   __   __  645] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_rsq_f16          [  __   __   __   __   __   __   __   __  647] is SCALAR_RESULT | TRANSCENDENTAL;
        v_s_sqrt_f16         [  __   __   __   __   __   __   __   __  649] is SCALAR_RESULT | TRANSCENDENTAL;
    }
} } }
pub(super) use scalar_float;
