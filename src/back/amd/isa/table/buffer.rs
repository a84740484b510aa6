//! Memory behind a buffer descriptor.

macro_rules! buffer { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                                  600  700  803  900 1010 1030 1100 1150 1201
    Mubuf (B32 = Variable B128 B32) {
        buffer_load_dword             [  12   12   20   20   12   12   20] is LOAD, Gfx1100 "buffer_load_b32";
        buffer_load_ubyte             [   8    8   16   16    8    8   16] is LOAD | BYTE, Gfx1100 "buffer_load_u8";
        buffer_load_sbyte             [   9    9   17   17    9    9   17] is LOAD | BYTE | SIGNED,
            Gfx1100 "buffer_load_i8";
        buffer_load_ushort            [  10   10   18   18   10   10   18] is LOAD | SHORT, Gfx1100 "buffer_load_u16";
        buffer_load_sshort            [  11   11   19   19   11   11   19] is LOAD | SHORT | SIGNED,
            Gfx1100 "buffer_load_i16";
        buffer_load_ubyte_d16         [  __   __   __   32   32   32   30] is LOAD | BYTE | LOW_HALF,
            Gfx1100 "buffer_load_d16_u8";
        buffer_load_ubyte_d16_hi      [  __   __   __   33   33   33   33] is LOAD | BYTE | HIGH_HALF,
            Gfx1100 "buffer_load_d16_hi_u8";
        buffer_load_sbyte_d16         [  __   __   __   34   34   34   31] is LOAD | BYTE | SIGNED | LOW_HALF,
            Gfx1100 "buffer_load_d16_i8";
        buffer_load_sbyte_d16_hi      [  __   __   __   35   35   35   34] is LOAD | BYTE | SIGNED | HIGH_HALF,
            Gfx1100 "buffer_load_d16_hi_i8";
        buffer_load_short_d16         [  __   __   __   36   36   36   32] is LOAD | SHORT | LOW_HALF,
            Gfx1100 "buffer_load_d16_b16";
        buffer_load_short_d16_hi      [  __   __   __   37   37   37   35] is LOAD | SHORT | HIGH_HALF,
            Gfx1100 "buffer_load_d16_hi_b16";
        buffer_load_format_x          [   0    0    0    0    0    0    0] is LOAD | FORMATTED;
        buffer_load_format_d16_x      [  __   __   __    8  128  128    8] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_load_d16_format_x";
        buffer_load_format_d16_xy     [  __   __   __    9  129  129    9] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_load_d16_format_xy";
    }
    Mubuf (B64 = Variable B128 B32) {
        buffer_load_dwordx2           [  13   13   21   21   13   13   21] is LOAD, Gfx1100 "buffer_load_b64";
        buffer_load_format_xy         [   1    1    1    1    1    1    1] is LOAD | FORMATTED;
        buffer_load_format_d16_xyz    [  __   __   __   10  130  130   10] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_load_d16_format_xyz";
        buffer_load_format_d16_xyzw   [  __   __   __   11  131  131   11] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_load_d16_format_xyzw";
    }
    Mubuf (B96 = Variable B128 B32) {
        buffer_load_dwordx3           [  __   15   22   22   15   15   22] is LOAD, Gfx1100 "buffer_load_b96";
        buffer_load_format_xyz        [   2    2    2    2    2    2    2] is LOAD | FORMATTED;
    }
    Mubuf (B128 = Variable B128 B32) {
        buffer_load_dwordx4           [  14   14   23   23   14   14   23] is LOAD, Gfx1100 "buffer_load_b128";
        buffer_load_format_xyzw       [   3    3    3    3    3    3    3] is LOAD | FORMATTED;
    }
    Mubuf (= B32 Variable B128 B32) {
        buffer_store_dword            [  28   28   28   28   28   28   26] is STORE, Gfx1100 "buffer_store_b32";
        buffer_store_byte             [  24   24   24   24   24   24   24] is STORE | BYTE, Gfx1100 "buffer_store_b8";
        buffer_store_byte_d16_hi      [  __   __   __   25   25   25   36] is STORE | BYTE | HIGH_HALF,
            Gfx1100 "buffer_store_d16_hi_b8";
        buffer_store_short            [  26   26   26   26   26   26   25] is STORE | SHORT, Gfx1100 "buffer_store_b16";
        buffer_store_short_d16_hi     [  __   __   __   27   27   27   37] is STORE | SHORT | HIGH_HALF,
            Gfx1100 "buffer_store_d16_hi_b16";
        buffer_store_format_x         [   4    4    4    4    4    4    4] is STORE | FORMATTED;
        buffer_store_format_d16_x     [  __   __   __   12  132  132   12] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_store_d16_format_x";
        buffer_store_format_d16_xy    [  __   __   __   13  133  133   13] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_store_d16_format_xy";
    }
    Mubuf (= B64 Variable B128 B32) {
        buffer_store_dwordx2          [  29   29   29   29   29   29   27] is STORE, Gfx1100 "buffer_store_b64";
        buffer_store_format_xy        [   5    5    5    5    5    5    5] is STORE | FORMATTED;
        buffer_store_format_d16_xyz   [  __   __   __   14  134  134   14] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_store_d16_format_xyz";
        buffer_store_format_d16_xyzw  [  __   __   __   15  135  135   15] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "buffer_store_d16_format_xyzw";
    }
    Mubuf (= B96 Variable B128 B32) {
        buffer_store_dwordx3          [  __   31   30   30   31   31   28] is STORE, Gfx1100 "buffer_store_b96";
        buffer_store_format_xyz       [   6    6    6    6    6    6    6] is STORE | FORMATTED;
    }
    Mubuf (= B128 Variable B128 B32) {
        buffer_store_dwordx4          [  30   30   31   31   30   30   29] is STORE, Gfx1100 "buffer_store_b128";
        buffer_store_format_xyzw      [   7    7    7    7    7    7    7] is STORE | FORMATTED;
    }
    Mubuf (B32 = B32 Variable B128 B32) {
        buffer_atomic_swap            [  48   48   64   64   48   48   51] does Swap, Gfx1100 "buffer_atomic_swap_b32";
        buffer_atomic_add             [  50   50   66   66   50   50   53] does Add, Gfx1100 "buffer_atomic_add_u32";
        buffer_atomic_sub             [  51   51   67   67   51   51   54] does Subtract,
            Gfx1100 "buffer_atomic_sub_u32";
        buffer_atomic_smin            [  53   53   68   68   53   53   56] does MinSigned,
            Gfx1100 "buffer_atomic_min_i32";
        buffer_atomic_umin            [  54   54   69   69   54   54   57] does MinUnsigned,
            Gfx1100 "buffer_atomic_min_u32";
        buffer_atomic_smax            [  55   55   70   70   55   55   58] does MaxSigned,
            Gfx1100 "buffer_atomic_max_i32";
        buffer_atomic_umax            [  56   56   71   71   56   56   59] does MaxUnsigned,
            Gfx1100 "buffer_atomic_max_u32";
        buffer_atomic_xor             [  59   59   74   74   59   59   62] does Xor, Gfx1100 "buffer_atomic_xor_b32";
        buffer_atomic_inc             [  60   60   75   75   60   60   63] does Increment,
            Gfx1100 "buffer_atomic_inc_u32";
        buffer_atomic_dec             [  61   61   76   76   61   61   64] does Decrement,
            Gfx1100 "buffer_atomic_dec_u32";
        buffer_atomic_fmin            [  63   63   __   __   63   63   81] does MinFloat,
            Gfx1100 "buffer_atomic_min_f32";
        buffer_atomic_fmax            [  64   64   __   __   64   64   82] does MaxFloat,
            Gfx1100 "buffer_atomic_max_f32";
        buffer_atomic_add_f32         [  __   __   __   __   __   __   86] does AddFloat;
        buffer_atomic_and             [  57   57   72   72   57   57   60] does And, Gfx1100 "buffer_atomic_and_b32";
        buffer_atomic_or              [  58   58   73   73   58   58   61] does Or, Gfx1100 "buffer_atomic_or_b32";
    }
    Mubuf (B32 = B64 Variable B128 B32) {
        buffer_atomic_cmpswap         [  49   49   65   65   49   49   52] does CompareSwap,
            Gfx1100 "buffer_atomic_cmpswap_b32";
    }
    Mubuf (B64 = B64 Variable B128 B32) {
        buffer_atomic_swap_x2         [  80   80   96   96   80   80   65] does Swap, Gfx1100 "buffer_atomic_swap_b64";
        buffer_atomic_add_x2          [  82   82   98   98   82   82   67] does Add, Gfx1100 "buffer_atomic_add_u64";
        buffer_atomic_sub_x2          [  83   83   99   99   83   83   68] does Subtract,
            Gfx1100 "buffer_atomic_sub_u64";
        buffer_atomic_smin_x2         [  85   85  100  100   85   85   69] does MinSigned,
            Gfx1100 "buffer_atomic_min_i64";
        buffer_atomic_umin_x2         [  86   86  101  101   86   86   70] does MinUnsigned,
            Gfx1100 "buffer_atomic_min_u64";
        buffer_atomic_smax_x2         [  87   87  102  102   87   87   71] does MaxSigned,
            Gfx1100 "buffer_atomic_max_i64";
        buffer_atomic_umax_x2         [  88   88  103  103   88   88   72] does MaxUnsigned,
            Gfx1100 "buffer_atomic_max_u64";
        buffer_atomic_xor_x2          [  91   91  106  106   91   91   75] does Xor, Gfx1100 "buffer_atomic_xor_b64";
        buffer_atomic_inc_x2          [  92   92  107  107   92   92   76] does Increment,
            Gfx1100 "buffer_atomic_inc_u64";
        buffer_atomic_dec_x2          [  93   93  108  108   93   93   77] does Decrement,
            Gfx1100 "buffer_atomic_dec_u64";
        buffer_atomic_fmin_x2         [  95   95   __   __   95   95   __] does MinFloat;
        buffer_atomic_fmax_x2         [  96   96   __   __   96   96   __] does MaxFloat;
        buffer_atomic_and_x2          [  89   89  104  104   89   89   73] does And, Gfx1100 "buffer_atomic_and_b64";
        buffer_atomic_or_x2           [  90   90  105  105   90   90   74] does Or, Gfx1100 "buffer_atomic_or_b64";
    }
    Mubuf (B64 = B128 Variable B128 B32) {
        buffer_atomic_cmpswap_x2      [  81   81   97   97   81   81   66] does CompareSwap,
            Gfx1100 "buffer_atomic_cmpswap_b64";
    }
    Mubuf (=) {
        buffer_gl0_inv                [  __   __   __   __  113  113   43   43   __];
        buffer_gl1_inv                [  __   __   __   __  114  114   44   44   __];
        buffer_wbinvl1                [ 113  113   62   62   __   __   __];
        buffer_wbinvl1_vol            [  __  112   63   63   __   __   __];
    }
    Mtbuf (B32 = Variable B128 B32) {
        tbuffer_load_format_x         [   0    0    0    0    0    0    0] is LOAD | FORMATTED;
        tbuffer_load_format_d16_x     [  __   __   __    8    8    8    8] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_load_d16_format_x";
        tbuffer_load_format_d16_xy    [  __   __   __    9    9    9    9] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_load_d16_format_xy";
    }
    Mtbuf (= B32 Variable B128 B32) {
        tbuffer_store_format_x        [   4    4    4    4    4    4    4] is STORE | FORMATTED;
        tbuffer_store_format_d16_x    [  __   __   __   12   12   12   12] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_store_d16_format_x";
        tbuffer_store_format_d16_xy   [  __   __   __   13   13   13   13] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_store_d16_format_xy";
    }
    Mtbuf (B64 = Variable B128 B32) {
        tbuffer_load_format_xy        [   1    1    1    1    1    1    1] is LOAD | FORMATTED;
        tbuffer_load_format_d16_xyz   [  __   __   __   10   10   10   10] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_load_d16_format_xyz";
        tbuffer_load_format_d16_xyzw  [  __   __   __   11   11   11   11] is LOAD | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_load_d16_format_xyzw";
    }
    Mtbuf (= B64 Variable B128 B32) {
        tbuffer_store_format_xy       [   5    5    5    5    5    5    5] is STORE | FORMATTED;
        tbuffer_store_format_d16_xyz  [  __   __   __   14   14   14   14] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_store_d16_format_xyz";
        tbuffer_store_format_d16_xyzw [  __   __   __   15   15   15   15] is STORE | FORMATTED | LOW_HALF,
            Gfx1100 "tbuffer_store_d16_format_xyzw";
    }
    Mtbuf (B96 = Variable B128 B32) {
        tbuffer_load_format_xyz       [   2    2    2    2    2    2    2] is LOAD | FORMATTED;
    }
    Mtbuf (= B96 Variable B128 B32) {
        tbuffer_store_format_xyz      [   6    6    6    6    6    6    6] is STORE | FORMATTED;
    }
    Mtbuf (B128 = Variable B128 B32) {
        tbuffer_load_format_xyzw      [   3    3    3    3    3    3    3] is LOAD | FORMATTED;
    }
    Mtbuf (= B128 Variable B128 B32) {
        tbuffer_store_format_xyzw     [   7    7    7    7    7    7    7] is STORE | FORMATTED;
    }
} } }
pub(super) use buffer;
