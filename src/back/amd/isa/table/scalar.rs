//! Scalar arithmetic, program control and scalar memory.

macro_rules! scalar { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                           600  700  803  900 1010 1030 1100 1150 1201
    Sop2 (B32 = B32 B32) {
        s_add_u32              [   0    0    0    0    0    0    0] is COMMUTATIVE | WRITES_SCC,
            Gfx1201 "s_add_co_u32";
        s_add_i32              [   2    2    2    2    2    2    2] is COMMUTATIVE | WRITES_SCC,
            Gfx1201 "s_add_co_i32";
        s_min_i32              [   6    6    6    6    6    6   18] is COMMUTATIVE | WRITES_SCC;
        s_min_u32              [   7    7    7    7    7    7   19] is COMMUTATIVE | WRITES_SCC;
        s_max_i32              [   8    8    8    8    8    8   20] is COMMUTATIVE | WRITES_SCC;
        s_max_u32              [   9    9    9    9    9    9   21] is COMMUTATIVE | WRITES_SCC;
        s_absdiff_i32          [  44   44   42   42   44   44    6] is COMMUTATIVE | WRITES_SCC;
        s_sub_u32              [   1    1    1    1    1    1    1] is WRITES_SCC, Gfx1201 "s_sub_co_u32";
        s_sub_i32              [   3    3    3    3    3    3    3] is WRITES_SCC, Gfx1201 "s_sub_co_i32";
        s_lshl1_add_u32        [  __   __   __   46   46   46   14] is WRITES_SCC;
        s_lshl2_add_u32        [  __   __   __   47   47   47   15] is WRITES_SCC;
        s_lshl3_add_u32        [  __   __   __   48   48   48   16] is WRITES_SCC;
        s_lshl4_add_u32        [  __   __   __   49   49   49   17] is WRITES_SCC;
        s_lshl_b32             [  30   30   28   28   30   30    8] is WRITES_SCC;
        s_lshr_b32             [  32   32   30   30   32   32   10] is WRITES_SCC;
        s_ashr_i32             [  34   34   32   32   34   34   12] is WRITES_SCC;
        s_bfe_u32              [  39   39   37   37   39   39   38] is WRITES_SCC;
        s_bfe_i32              [  40   40   38   38   40   40   39] is WRITES_SCC;
        s_addc_u32             [   4    4    4    4    4    4    4] is COMMUTATIVE | READS_SCC | WRITES_SCC,
            Gfx1201 "s_add_co_ci_u32";
        s_subb_u32             [   5    5    5    5    5    5    5] is READS_SCC | WRITES_SCC,
            Gfx1201 "s_sub_co_ci_u32";
        s_mul_i32              [  38   38   36   36   38   38   44] is COMMUTATIVE;
        s_mul_hi_u32           [  __   __   __   44   53   53   45] is COMMUTATIVE;
        s_mul_hi_i32           [  __   __   __   45   54   54   46] is COMMUTATIVE;
        s_bfm_b32              [  36   36   34   34   36   36   42];
        s_pack_ll_b32_b16      [  __   __   __   50   50   50   50];
        s_pack_lh_b32_b16      [  __   __   __   51   51   51   51];
        s_pack_hh_b32_b16      [  __   __   __   52   52   52   52];
        s_pack_hl_b32_b16      [  __   __   __   __   __   __   53];
        s_and_b32              [  14   14   12   12   14   14   22] is COMMUTATIVE | WRITES_SCC;
        s_or_b32               [  16   16   14   14   16   16   24] is COMMUTATIVE | WRITES_SCC;
        s_xor_b32              [  18   18   16   16   18   18   26] is COMMUTATIVE | WRITES_SCC;
        s_nand_b32             [  24   24   22   22   24   24   28] is COMMUTATIVE | WRITES_SCC;
        s_nor_b32              [  26   26   24   24   26   26   30] is COMMUTATIVE | WRITES_SCC;
        s_xnor_b32             [  28   28   26   26   28   28   32] is COMMUTATIVE | WRITES_SCC;
        s_andn2_b32            [  20   20   18   18   20   20   34] is WRITES_SCC, Gfx1100 "s_and_not1_b32";
        s_orn2_b32             [  22   22   20   20   22   22   36] is WRITES_SCC, Gfx1100 "s_or_not1_b32";
        s_cselect_b32          [  10   10   10   10   10   10   48] is READS_SCC;
    }
    Sop2 (B64 = B64 B64) {
        s_and_b64              [  15   15   13   13   15   15   23] is COMMUTATIVE | WRITES_SCC;
        s_or_b64               [  17   17   15   15   17   17   25] is COMMUTATIVE | WRITES_SCC;
        s_xor_b64              [  19   19   17   17   19   19   27] is COMMUTATIVE | WRITES_SCC;
        s_nand_b64             [  25   25   23   23   25   25   29] is COMMUTATIVE | WRITES_SCC;
        s_nor_b64              [  27   27   25   25   27   27   31] is COMMUTATIVE | WRITES_SCC;
        s_xnor_b64             [  29   29   27   27   29   29   33] is COMMUTATIVE | WRITES_SCC;
        s_andn2_b64            [  21   21   19   19   21   21   35] is WRITES_SCC, Gfx1100 "s_and_not1_b64";
        s_orn2_b64             [  23   23   21   21   23   23   37] is WRITES_SCC, Gfx1100 "s_or_not1_b64";
        s_cselect_b64          [  11   11   11   11   11   11   49] is READS_SCC;
    }
    Sop2 (B64 = B64 B32) {
        s_lshl_b64             [  31   31   29   29   31   31    9] is WRITES_SCC;
        s_lshr_b64             [  33   33   31   31   33   33   11] is WRITES_SCC;
        s_bfe_u64              [  41   41   39   39   41   41   40] is WRITES_SCC;
    }
    Sop2 (B64 = I64 B32) {
        s_ashr_i64             [  35   35   33   33   35   35   13] is WRITES_SCC;
        s_bfe_i64              [  42   42   40   40   42   42   41] is WRITES_SCC;
    }
    Sop2 (B64 = B32 B32) {
        s_bfm_b64              [  37   37   35   35   37   37   43];
    }
    Sop1 (B32 = B32) {
        s_mov_b32              [   3    3    0    0    3    3    0];
        s_brev_b32             [  11   11    8    8   11   11    4];
        s_not_b32              [   7    7    4    4    7    7   30] is WRITES_SCC;
        s_wqm_b32              [   9    9    6    6    9    9   28] is WRITES_SCC;
        s_quadmask_b32         [  44   44   40   40   44   44   26] is WRITES_SCC;
        s_and_saveexec_b32     [  __   __   __   __   60   60   32] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_or_saveexec_b32      [  __   __   __   __   61   61   34] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_xor_saveexec_b32     [  __   __   __   __   62   62   36] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_andn2_saveexec_b32   [  __   __   __   __   63   63   48] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not1_saveexec_b32";
        s_orn2_saveexec_b32    [  __   __   __   __   64   64   50] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_or_not1_saveexec_b32";
        s_nand_saveexec_b32    [  __   __   __   __   65   65   38] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_nor_saveexec_b32     [  __   __   __   __   66   66   40] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_xnor_saveexec_b32    [  __   __   __   __   67   67   42] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_andn1_saveexec_b32   [  __   __   __   __   68   68   44] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not0_saveexec_b32";
        s_orn1_saveexec_b32    [  __   __   __   __   69   69   46] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_or_not0_saveexec_b32";
        s_andn1_wrexec_b32     [  __   __   __   __   70   70   52] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not0_wrexec_b32";
        s_andn2_wrexec_b32     [  __   __   __   __   71   71   54] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not1_wrexec_b32";
        s_bcnt0_i32_b32        [  13   13   10   10   13   13   22] is WRITES_SCC;
        s_bcnt1_i32_b32        [  15   15   12   12   15   15   24] is WRITES_SCC;
        s_ff0_i32_b32          [  17   17   14   14   17   17   __];
        s_ff1_i32_b32          [  19   19   16   16   19   19    8], Gfx1100 "s_ctz_i32_b32";
        s_flbit_i32_b32        [  21   21   18   18   21   21   10], Gfx1100 "s_clz_i32_u32";
        s_flbit_i32            [  23   23   20   20   23   23   12], Gfx1100 "s_cls_i32";
        s_sext_i32_i8          [  25   25   22   22   25   25   14];
        s_sext_i32_i16         [  26   26   23   23   26   26   15];
        s_abs_i32              [  52   52   48   48   52   52   21] is WRITES_SCC;
        s_movrels_b32          [  46   46   42   42   46   46   64] is READS_M0;
        s_movreld_b32          [  48   48   44   44   48   48   66] is READS_M0;
    }
    Sop1 (B32 = B32 B32) {
        s_cmov_b32             [   5    5    2    2    5    5    2] is READS_SCC | TIED;
        s_bitset0_b32          [  27   27   24   24   27   27   16] is TIED;
        s_bitset1_b32          [  29   29   26   26   29   29   18] is TIED;
    }
    Sop1 (B64 = B64) {
        s_mov_b64              [   4    4    1    1    4    4    1];
        s_brev_b64             [  12   12    9    9   12   12    5];
        s_not_b64              [   8    8    5    5    8    8   31] is WRITES_SCC;
        s_wqm_b64              [  10   10    7    7   10   10   29] is WRITES_SCC;
        s_quadmask_b64         [  45   45   41   41   45   45   27] is WRITES_SCC;
        s_and_saveexec_b64     [  36   36   32   32   36   36   33] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_or_saveexec_b64      [  37   37   33   33   37   37   35] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_xor_saveexec_b64     [  38   38   34   34   38   38   37] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_andn2_saveexec_b64   [  39   39   35   35   39   39   49] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not1_saveexec_b64";
        s_orn2_saveexec_b64    [  40   40   36   36   40   40   51] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_or_not1_saveexec_b64";
        s_nand_saveexec_b64    [  41   41   37   37   41   41   39] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_nor_saveexec_b64     [  42   42   38   38   42   42   41] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_xnor_saveexec_b64    [  43   43   39   39   43   43   43] is WRITES_SCC | READS_EXEC | WRITES_EXEC;
        s_andn1_saveexec_b64   [  __   __   __   51   55   55   45] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not0_saveexec_b64";
        s_orn1_saveexec_b64    [  __   __   __   52   56   56   47] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_or_not0_saveexec_b64";
        s_andn1_wrexec_b64     [  __   __   __   53   57   57   53] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not0_wrexec_b64";
        s_andn2_wrexec_b64     [  __   __   __   54   58   58   55] is WRITES_SCC | READS_EXEC | WRITES_EXEC,
            Gfx1100 "s_and_not1_wrexec_b64";
        s_swappc_b64           [  33   33   30   30   33   33   73];
    }
    Sop1 (B32 = B64) {
        s_bcnt0_i32_b64        [  14   14   11   11   14   14   23] is WRITES_SCC;
        s_bcnt1_i32_b64        [  16   16   13   13   16   16   25] is WRITES_SCC;
        s_ff0_i32_b64          [  18   18   15   15   18   18   __];
        s_ff1_i32_b64          [  20   20   17   17   20   20    9], Gfx1100 "s_ctz_i32_b64";
        s_flbit_i32_b64        [  22   22   19   19   22   22   11], Gfx1100 "s_clz_i32_u64";
    }
    Sop1 (B64 = B64 B64) {
        s_cmov_b64             [   6    6    3    3    6    6    3] is READS_SCC | TIED;
    }
    Sop1 (B64 = B32 B64) {
        s_bitset0_b64          [  28   28   25   25   28   28   17] is TIED;
        s_bitset1_b64          [  30   30   27   27   30   30   19] is TIED;
    }
    Sop1 (B32 = I64) {
        s_flbit_i32_i64        [  24   24   21   21   24   24   13], Gfx1100 "s_cls_i32_i64";
    }
    Sop1 (B64 = B32) {
        s_bitreplicate_b64_b32 [  __   __   __   55   59   59   20];
    }
    Sop1 (B64 =) {
        s_getpc_b64            [  31   31   28   28   31   31   71];
        // Only with the message that asks for the time.
        s_sendmsg_rtn_b64      [  __   __   __   __   __   __   77];
    }
    Sop1 (= B64) {
        s_setpc_b64            [  32   32   29   29   32   32   72];
    }
    Sopk (B32 =) {
        s_movk_i32             [   0    0    0    0    0    0    0];
        s_getreg_b32           [  18   18   17   17   18   18   17];
    }
    Sopk (B32 = B32) {
        s_cmovk_i32            [   2    2    1    1    2    2    2] is READS_SCC | TIED;
        s_addk_i32             [  15   15   14   14   15   15   15] is WRITES_SCC | TIED, Gfx1201 "s_addk_co_i32";
        s_mulk_i32             [  16   16   15   15   16   16   16] is TIED;
    }
    Sopk (= B32) {
        s_setreg_b32           [  19   19   18   18   19   19   18];
        s_waitcnt_vscnt        [  __   __   __   __   23   23   24   24   __];
        s_waitcnt_vmcnt        [  __   __   __   __   24   24   25   25   __];
        s_waitcnt_expcnt       [  __   __   __   __   25   25   26   26   __];
        s_waitcnt_lgkmcnt      [  __   __   __   __   26   26   27   27   __];
        s_setreg_imm32_b32     [  21   21   20   20   21   21   19] is LITERAL;
    }
    Sopp (=) {
        s_nop                  [   0    0    0    0    0    0    0];
        s_endpgm               [   1    1    1    1    1    1   48];
        s_barrier              [  10   10   10   10   10   10   61   61   __];
        s_waitcnt              [  12   12   12   12   12   12    9    9   __];
        s_wait_event           [  __   __   __   __   __   __   11];
        s_sleep                [  14   14   14   14   14   14    3];
        s_setprio              [  15   15   15   15   15   15   53];
        s_trap                 [  18   18   18   18   18   18   16];
        s_icache_inv           [  19   19   19   19   19   19   60];
        s_code_end             [  __   __   __   __   31   31   31];
        s_inst_prefetch        [  __   __   __   __   32   32    4    4   __], Gfx1100 "s_set_inst_prefetch_distance";
        s_clause               [  __   __   __   __   33   33    5];
        s_waitcnt_depctr       [  __   __   __   __   35   35    8], Gfx1201 "s_wait_alu";
        s_round_mode           [  __   __   __   __   36   36   17];
        s_denorm_mode          [  __   __   __   __   37   37   18];
        s_delay_alu            [  __   __   __   __   __   __    7];
        s_sendmsg              [  16   16   16   16   16   16   54];
        s_branch               [   2    2    2    2    2    2   32] is BRANCH;
        s_cbranch_scc0         [   4    4    4    4    4    4   33] is BRANCH | READS_SCC;
        s_cbranch_scc1         [   5    5    5    5    5    5   34] is BRANCH | READS_SCC;
        s_cbranch_vccz         [   6    6    6    6    6    6   35] is BRANCH | READS_VCC;
        s_cbranch_vccnz        [   7    7    7    7    7    7   36] is BRANCH | READS_VCC;
        s_cbranch_execz        [   8    8    8    8    8    8   37] is BRANCH | READS_EXEC;
        s_cbranch_execnz       [   9    9    9    9    9    9   38] is BRANCH | READS_EXEC;
    }
    Sopp (=) {
        s_barrier_wait         [  __   __   __   __   __   __   __   __   20];
        s_wait_loadcnt         [  __   __   __   __   __   __   __   __   64];
        s_wait_storecnt        [  __   __   __   __   __   __   __   __   65];
        s_wait_samplecnt       [  __   __   __   __   __   __   __   __   66];
        s_wait_bvhcnt          [  __   __   __   __   __   __   __   __   67];
        s_wait_expcnt          [  __   __   __   __   __   __   __   __   68];
        s_wait_dscnt           [  __   __   __   __   __   __   __   __   70];
        s_wait_kmcnt           [  __   __   __   __   __   __   __   __   71];
        s_wait_loadcnt_dscnt   [  __   __   __   __   __   __   __   __   72];
        s_wait_storecnt_dscnt  [  __   __   __   __   __   __   __   __   73];
    }
    Sop1 (= B32) {
        s_barrier_signal       [  __   __   __   __   __   __   __   __   78];
    }
    Smem (B32 = B64 B32) {
        s_load_dword           [   0    0    0    0    0    0    0] is LOAD, Gfx1100 "s_load_b32";
    }
    Smem (B64 = B64 B32) {
        s_load_dwordx2         [   1    1    1    1    1    1    1] is LOAD, Gfx1100 "s_load_b64";
    }
    Smem (B128 = B64 B32) {
        s_load_dwordx4         [   2    2    2    2    2    2    2] is LOAD, Gfx1100 "s_load_b128";
    }
    Smem (B256 = B64 B32) {
        s_load_dwordx8         [   3    3    3    3    3    3    3] is LOAD, Gfx1100 "s_load_b256";
    }
    Smem (B512 = B64 B32) {
        s_load_dwordx16        [   4    4    4    4    4    4    4] is LOAD, Gfx1100 "s_load_b512";
    }
    Smem (B32 = B128 B32) {
        s_buffer_load_dword    [   8    8    8    8    8    8    8    8   16] is LOAD, Gfx1100 "s_buffer_load_b32";
    }
    Smem (B64 = B128 B32) {
        s_buffer_load_dwordx2  [   9    9    9    9    9    9    9    9   17] is LOAD, Gfx1100 "s_buffer_load_b64";
    }
    Smem (B128 = B128 B32) {
        s_buffer_load_dwordx4  [  10   10   10   10   10   10   10   10   18] is LOAD, Gfx1100 "s_buffer_load_b128";
    }
    Smem (B256 = B128 B32) {
        s_buffer_load_dwordx8  [  11   11   11   11   11   11   11   11   19] is LOAD, Gfx1100 "s_buffer_load_b256";
    }
    Smem (B512 = B128 B32) {
        s_buffer_load_dwordx16 [  12   12   12   12   12   12   12   12   20] is LOAD, Gfx1100 "s_buffer_load_b512";
    }
    Smem (B96 = B64 B32) {
        s_load_b96             [  __   __   __   __   __   __   __   __    5] is LOAD;
    }
    Smem (B96 = B128 B32) {
        s_buffer_load_b96      [  __   __   __   __   __   __   __   __   21] is LOAD;
    }
    Smem (=) {
        s_dcache_inv           [  31   31   32   32   32   32   33];
        s_gl1_inv              [  __   __   __   __   31   31   32   32   __];
    }
    Smem (B64 =) {
        s_memtime              [  30   30   36   36   36   36   __];
        s_memrealtime          [  __   __   37   37   37   37   __];
    }
} } }
pub(super) use scalar;
