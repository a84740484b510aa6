//! Memory behind a plain address.

macro_rules! flat { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                               600  700  803  900 1010 1030 1100 1150 1201
    Global (B32 = Variable B64) {
        global_load_dword          [  __   __   __   20   12   12   20] is LOAD, Gfx1100 "global_load_b32";
        global_load_ubyte          [  __   __   __   16    8    8   16] is LOAD | BYTE, Gfx1100 "global_load_u8";
        global_load_sbyte          [  __   __   __   17    9    9   17] is LOAD | BYTE | SIGNED,
            Gfx1100 "global_load_i8";
        global_load_ushort         [  __   __   __   18   10   10   18] is LOAD | SHORT, Gfx1100 "global_load_u16";
        global_load_sshort         [  __   __   __   19   11   11   19] is LOAD | SHORT | SIGNED,
            Gfx1100 "global_load_i16";
        global_load_ubyte_d16      [  __   __   __   32   32   32   30] is LOAD | BYTE | LOW_HALF,
            Gfx1100 "global_load_d16_u8";
        global_load_ubyte_d16_hi   [  __   __   __   33   33   33   33] is LOAD | BYTE | HIGH_HALF,
            Gfx1100 "global_load_d16_hi_u8";
        global_load_sbyte_d16      [  __   __   __   34   34   34   31] is LOAD | BYTE | SIGNED | LOW_HALF,
            Gfx1100 "global_load_d16_i8";
        global_load_sbyte_d16_hi   [  __   __   __   35   35   35   34] is LOAD | BYTE | SIGNED | HIGH_HALF,
            Gfx1100 "global_load_d16_hi_i8";
        global_load_short_d16      [  __   __   __   36   36   36   32] is LOAD | SHORT | LOW_HALF,
            Gfx1100 "global_load_d16_b16";
        global_load_short_d16_hi   [  __   __   __   37   37   37   35] is LOAD | SHORT | HIGH_HALF,
            Gfx1100 "global_load_d16_hi_b16";
    }
    Global (=) {
        global_inv                 [  __   __   __   __   __   __   __   __   43];
    }
    Global (B64 = Variable B64) {
        global_load_dwordx2        [  __   __   __   21   13   13   21] is LOAD, Gfx1100 "global_load_b64";
    }
    Global (B96 = Variable B64) {
        global_load_dwordx3        [  __   __   __   22   15   15   22] is LOAD, Gfx1100 "global_load_b96";
    }
    Global (B128 = Variable B64) {
        global_load_dwordx4        [  __   __   __   23   14   14   23] is LOAD, Gfx1100 "global_load_b128";
    }
    Global (= Variable B32 B64) {
        global_store_dword         [  __   __   __   28   28   28   26] is STORE, Gfx1100 "global_store_b32";
        global_store_byte          [  __   __   __   24   24   24   24] is STORE | BYTE, Gfx1100 "global_store_b8";
        global_store_byte_d16_hi   [  __   __   __   25   25   25   36] is STORE | BYTE | HIGH_HALF,
            Gfx1100 "global_store_d16_hi_b8";
        global_store_short         [  __   __   __   26   26   26   25] is STORE | SHORT, Gfx1100 "global_store_b16";
        global_store_short_d16_hi  [  __   __   __   27   27   27   37] is STORE | SHORT | HIGH_HALF,
            Gfx1100 "global_store_d16_hi_b16";
    }
    Global (= Variable B64 B64) {
        global_store_dwordx2       [  __   __   __   29   29   29   27] is STORE, Gfx1100 "global_store_b64";
    }
    Global (= Variable B96 B64) {
        global_store_dwordx3       [  __   __   __   30   31   31   28] is STORE, Gfx1100 "global_store_b96";
    }
    Global (= Variable B128 B64) {
        global_store_dwordx4       [  __   __   __   31   30   30   29] is STORE, Gfx1100 "global_store_b128";
    }
    Global (B32 = Variable B32 B64) {
        global_atomic_swap         [  __   __   __   64   48   48   51] does Swap, Gfx1100 "global_atomic_swap_b32";
        global_atomic_add          [  __   __   __   66   50   50   53] does Add, Gfx1100 "global_atomic_add_u32";
        global_atomic_sub          [  __   __   __   67   51   51   54] does Subtract, Gfx1100 "global_atomic_sub_u32";
        global_atomic_smin         [  __   __   __   68   53   53   56] does MinSigned, Gfx1100 "global_atomic_min_i32";
        global_atomic_umin         [  __   __   __   69   54   54   57] does MinUnsigned,
            Gfx1100 "global_atomic_min_u32";
        global_atomic_smax         [  __   __   __   70   55   55   58] does MaxSigned, Gfx1100 "global_atomic_max_i32";
        global_atomic_umax         [  __   __   __   71   56   56   59] does MaxUnsigned,
            Gfx1100 "global_atomic_max_u32";
        global_atomic_xor          [  __   __   __   74   59   59   62] does Xor, Gfx1100 "global_atomic_xor_b32";
        global_atomic_inc          [  __   __   __   75   60   60   63] does Increment, Gfx1100 "global_atomic_inc_u32";
        global_atomic_dec          [  __   __   __   76   61   61   64] does Decrement, Gfx1100 "global_atomic_dec_u32";
        global_atomic_fmin         [  __   __   __   __   63   63   81] does MinFloat, Gfx1100 "global_atomic_min_f32";
        global_atomic_fmax         [  __   __   __   __   64   64   82] does MaxFloat, Gfx1100 "global_atomic_max_f32";
        global_atomic_add_f32      [  __   __   __   __   __   __   86] does AddFloat;
        global_atomic_and          [  __   __   __   72   57   57   60] does And, Gfx1100 "global_atomic_and_b32";
        global_atomic_or           [  __   __   __   73   58   58   61] does Or, Gfx1100 "global_atomic_or_b32";
    }
    Global (B32 = Variable B64 B64) {
        global_atomic_cmpswap      [  __   __   __   65   49   49   52] does CompareSwap,
            Gfx1100 "global_atomic_cmpswap_b32";
    }
    Global (B64 = Variable B64 B64) {
        global_atomic_swap_x2      [  __   __   __   96   80   80   65] does Swap, Gfx1100 "global_atomic_swap_b64";
        global_atomic_add_x2       [  __   __   __   98   82   82   67] does Add, Gfx1100 "global_atomic_add_u64";
        global_atomic_sub_x2       [  __   __   __   99   83   83   68] does Subtract, Gfx1100 "global_atomic_sub_u64";
        global_atomic_smin_x2      [  __   __   __  100   85   85   69] does MinSigned, Gfx1100 "global_atomic_min_i64";
        global_atomic_umin_x2      [  __   __   __  101   86   86   70] does MinUnsigned,
            Gfx1100 "global_atomic_min_u64";
        global_atomic_smax_x2      [  __   __   __  102   87   87   71] does MaxSigned, Gfx1100 "global_atomic_max_i64";
        global_atomic_umax_x2      [  __   __   __  103   88   88   72] does MaxUnsigned,
            Gfx1100 "global_atomic_max_u64";
        global_atomic_xor_x2       [  __   __   __  106   91   91   75] does Xor, Gfx1100 "global_atomic_xor_b64";
        global_atomic_inc_x2       [  __   __   __  107   92   92   76] does Increment, Gfx1100 "global_atomic_inc_u64";
        global_atomic_dec_x2       [  __   __   __  108   93   93   77] does Decrement, Gfx1100 "global_atomic_dec_u64";
        global_atomic_fmin_x2      [  __   __   __   __   95   95   __] does MinFloat;
        global_atomic_fmax_x2      [  __   __   __   __   96   96   __] does MaxFloat;
        global_atomic_and_x2       [  __   __   __  104   89   89   73] does And, Gfx1100 "global_atomic_and_b64";
        global_atomic_or_x2        [  __   __   __  105   90   90   74] does Or, Gfx1100 "global_atomic_or_b64";
    }
    Global (B64 = Variable B128 B64) {
        global_atomic_cmpswap_x2   [  __   __   __   97   81   81   66] does CompareSwap,
            Gfx1100 "global_atomic_cmpswap_b64";
    }
    Scratch (B32 = B32 B32) {
        scratch_load_dword         [  __   __   __   20   12   12   20] is LOAD, Gfx1100 "scratch_load_b32";
        scratch_load_ubyte         [  __   __   __   16    8    8   16] is LOAD | BYTE, Gfx1100 "scratch_load_u8";
        scratch_load_sbyte         [  __   __   __   17    9    9   17] is LOAD | BYTE | SIGNED,
            Gfx1100 "scratch_load_i8";
        scratch_load_ushort        [  __   __   __   18   10   10   18] is LOAD | SHORT, Gfx1100 "scratch_load_u16";
        scratch_load_sshort        [  __   __   __   19   11   11   19] is LOAD | SHORT | SIGNED,
            Gfx1100 "scratch_load_i16";
        scratch_load_ubyte_d16     [  __   __   __   32   32   32   30] is LOAD | BYTE | LOW_HALF,
            Gfx1100 "scratch_load_d16_u8";
        scratch_load_ubyte_d16_hi  [  __   __   __   33   33   33   33] is LOAD | BYTE | HIGH_HALF,
            Gfx1100 "scratch_load_d16_hi_u8";
        scratch_load_sbyte_d16     [  __   __   __   34   34   34   31] is LOAD | BYTE | SIGNED | LOW_HALF,
            Gfx1100 "scratch_load_d16_i8";
        scratch_load_sbyte_d16_hi  [  __   __   __   35   35   35   34] is LOAD | BYTE | SIGNED | HIGH_HALF,
            Gfx1100 "scratch_load_d16_hi_i8";
        scratch_load_short_d16     [  __   __   __   36   36   36   32] is LOAD | SHORT | LOW_HALF,
            Gfx1100 "scratch_load_d16_b16";
        scratch_load_short_d16_hi  [  __   __   __   37   37   37   35] is LOAD | SHORT | HIGH_HALF,
            Gfx1100 "scratch_load_d16_hi_b16";
    }
    Scratch (B64 = B32 B32) {
        scratch_load_dwordx2       [  __   __   __   21   13   13   21] is LOAD, Gfx1100 "scratch_load_b64";
    }
    Scratch (B96 = B32 B32) {
        scratch_load_dwordx3       [  __   __   __   22   15   15   22] is LOAD, Gfx1100 "scratch_load_b96";
    }
    Scratch (B128 = B32 B32) {
        scratch_load_dwordx4       [  __   __   __   23   14   14   23] is LOAD, Gfx1100 "scratch_load_b128";
    }
    Scratch (= B32 B32 B32) {
        scratch_store_dword        [  __   __   __   28   28   28   26] is STORE, Gfx1100 "scratch_store_b32";
        scratch_store_byte         [  __   __   __   24   24   24   24] is STORE | BYTE, Gfx1100 "scratch_store_b8";
        scratch_store_byte_d16_hi  [  __   __   __   25   25   25   36] is STORE | BYTE | HIGH_HALF,
            Gfx1100 "scratch_store_d16_hi_b8";
        scratch_store_short        [  __   __   __   26   26   26   25] is STORE | SHORT, Gfx1100 "scratch_store_b16";
        scratch_store_short_d16_hi [  __   __   __   27   27   27   37] is STORE | SHORT | HIGH_HALF,
            Gfx1100 "scratch_store_d16_hi_b16";
    }
    Scratch (= B32 B64 B32) {
        scratch_store_dwordx2      [  __   __   __   29   29   29   27] is STORE, Gfx1100 "scratch_store_b64";
    }
    Scratch (= B32 B96 B32) {
        scratch_store_dwordx3      [  __   __   __   30   31   31   28] is STORE, Gfx1100 "scratch_store_b96";
    }
    Scratch (= B32 B128 B32) {
        scratch_store_dwordx4      [  __   __   __   31   30   30   29] is STORE, Gfx1100 "scratch_store_b128";
    }
    Flat (B32 = B64) {
        flat_load_dword            [  __   12   20   20   12   12   20] is LOAD, Gfx1100 "flat_load_b32";
        flat_load_ubyte            [  __    8   16   16    8    8   16] is LOAD | BYTE, Gfx1100 "flat_load_u8";
        flat_load_sbyte            [  __    9   17   17    9    9   17] is LOAD | BYTE | SIGNED, Gfx1100 "flat_load_i8";
        flat_load_ushort           [  __   10   18   18   10   10   18] is LOAD | SHORT, Gfx1100 "flat_load_u16";
        flat_load_sshort           [  __   11   19   19   11   11   19] is LOAD | SHORT | SIGNED,
            Gfx1100 "flat_load_i16";
        flat_load_ubyte_d16        [  __   __   __   32   32   32   30] is LOAD | BYTE | LOW_HALF,
            Gfx1100 "flat_load_d16_u8";
        flat_load_ubyte_d16_hi     [  __   __   __   33   33   33   33] is LOAD | BYTE | HIGH_HALF,
            Gfx1100 "flat_load_d16_hi_u8";
        flat_load_sbyte_d16        [  __   __   __   34   34   34   31] is LOAD | BYTE | SIGNED | LOW_HALF,
            Gfx1100 "flat_load_d16_i8";
        flat_load_sbyte_d16_hi     [  __   __   __   35   35   35   34] is LOAD | BYTE | SIGNED | HIGH_HALF,
            Gfx1100 "flat_load_d16_hi_i8";
        flat_load_short_d16        [  __   __   __   36   36   36   32] is LOAD | SHORT | LOW_HALF,
            Gfx1100 "flat_load_d16_b16";
        flat_load_short_d16_hi     [  __   __   __   37   37   37   35] is LOAD | SHORT | HIGH_HALF,
            Gfx1100 "flat_load_d16_hi_b16";
    }
    Flat (B64 = B64) {
        flat_load_dwordx2          [  __   13   21   21   13   13   21] is LOAD, Gfx1100 "flat_load_b64";
    }
    Flat (B96 = B64) {
        flat_load_dwordx3          [  __   15   22   22   15   15   22] is LOAD, Gfx1100 "flat_load_b96";
    }
    Flat (B128 = B64) {
        flat_load_dwordx4          [  __   14   23   23   14   14   23] is LOAD, Gfx1100 "flat_load_b128";
    }
    Flat (= B64 B32) {
        flat_store_dword           [  __   28   28   28   28   28   26] is STORE, Gfx1100 "flat_store_b32";
        flat_store_byte            [  __   24   24   24   24   24   24] is STORE | BYTE, Gfx1100 "flat_store_b8";
        flat_store_byte_d16_hi     [  __   __   __   25   25   25   36] is STORE | BYTE | HIGH_HALF,
            Gfx1100 "flat_store_d16_hi_b8";
        flat_store_short           [  __   26   26   26   26   26   25] is STORE | SHORT, Gfx1100 "flat_store_b16";
        flat_store_short_d16_hi    [  __   __   __   27   27   27   37] is STORE | SHORT | HIGH_HALF,
            Gfx1100 "flat_store_d16_hi_b16";
    }
    Flat (= B64 B64) {
        flat_store_dwordx2         [  __   29   29   29   29   29   27] is STORE, Gfx1100 "flat_store_b64";
    }
    Flat (= B64 B96) {
        flat_store_dwordx3         [  __   31   30   30   31   31   28] is STORE, Gfx1100 "flat_store_b96";
    }
    Flat (= B64 B128) {
        flat_store_dwordx4         [  __   30   31   31   30   30   29] is STORE, Gfx1100 "flat_store_b128";
    }
    Flat (B32 = B64 B32) {
        flat_atomic_swap           [  __   48   64   64   48   48   51] does Swap, Gfx1100 "flat_atomic_swap_b32";
        flat_atomic_add            [  __   50   66   66   50   50   53] does Add, Gfx1100 "flat_atomic_add_u32";
        flat_atomic_sub            [  __   51   67   67   51   51   54] does Subtract, Gfx1100 "flat_atomic_sub_u32";
        flat_atomic_smin           [  __   53   68   68   53   53   56] does MinSigned, Gfx1100 "flat_atomic_min_i32";
        flat_atomic_umin           [  __   54   69   69   54   54   57] does MinUnsigned, Gfx1100 "flat_atomic_min_u32";
        flat_atomic_smax           [  __   55   70   70   55   55   58] does MaxSigned, Gfx1100 "flat_atomic_max_i32";
        flat_atomic_umax           [  __   56   71   71   56   56   59] does MaxUnsigned, Gfx1100 "flat_atomic_max_u32";
        flat_atomic_xor            [  __   59   74   74   59   59   62] does Xor, Gfx1100 "flat_atomic_xor_b32";
        flat_atomic_inc            [  __   60   75   75   60   60   63] does Increment, Gfx1100 "flat_atomic_inc_u32";
        flat_atomic_dec            [  __   61   76   76   61   61   64] does Decrement, Gfx1100 "flat_atomic_dec_u32";
        flat_atomic_fmin           [  __   63   __   __   63   63   81] does MinFloat, Gfx1100 "flat_atomic_min_f32";
        flat_atomic_fmax           [  __   64   __   __   64   64   82] does MaxFloat, Gfx1100 "flat_atomic_max_f32";
        flat_atomic_add_f32        [  __   __   __   __   __   __   86] does AddFloat;
        flat_atomic_and            [  __   57   72   72   57   57   60] does And, Gfx1100 "flat_atomic_and_b32";
        flat_atomic_or             [  __   58   73   73   58   58   61] does Or, Gfx1100 "flat_atomic_or_b32";
    }
    Flat (B32 = B64 B64) {
        flat_atomic_cmpswap        [  __   49   65   65   49   49   52] does CompareSwap,
            Gfx1100 "flat_atomic_cmpswap_b32";
    }
    Flat (B64 = B64 B64) {
        flat_atomic_swap_x2        [  __   80   96   96   80   80   65] does Swap, Gfx1100 "flat_atomic_swap_b64";
        flat_atomic_add_x2         [  __   82   98   98   82   82   67] does Add, Gfx1100 "flat_atomic_add_u64";
        flat_atomic_sub_x2         [  __   83   99   99   83   83   68] does Subtract, Gfx1100 "flat_atomic_sub_u64";
        flat_atomic_smin_x2        [  __   85  100  100   85   85   69] does MinSigned, Gfx1100 "flat_atomic_min_i64";
        flat_atomic_umin_x2        [  __   86  101  101   86   86   70] does MinUnsigned, Gfx1100 "flat_atomic_min_u64";
        flat_atomic_smax_x2        [  __   87  102  102   87   87   71] does MaxSigned, Gfx1100 "flat_atomic_max_i64";
        flat_atomic_umax_x2        [  __   88  103  103   88   88   72] does MaxUnsigned, Gfx1100 "flat_atomic_max_u64";
        flat_atomic_xor_x2         [  __   91  106  106   91   91   75] does Xor, Gfx1100 "flat_atomic_xor_b64";
        flat_atomic_inc_x2         [  __   92  107  107   92   92   76] does Increment, Gfx1100 "flat_atomic_inc_u64";
        flat_atomic_dec_x2         [  __   93  108  108   93   93   77] does Decrement, Gfx1100 "flat_atomic_dec_u64";
        flat_atomic_fmin_x2        [  __   95   __   __   95   95   __] does MinFloat;
        flat_atomic_fmax_x2        [  __   96   __   __   96   96   __] does MaxFloat;
        flat_atomic_and_x2         [  __   89  104  104   89   89   73] does And, Gfx1100 "flat_atomic_and_b64";
        flat_atomic_or_x2          [  __   90  105  105   90   90   74] does Or, Gfx1100 "flat_atomic_or_b64";
    }
    Flat (B64 = B64 B128) {
        flat_atomic_cmpswap_x2     [  __   81   97   97   81   81   66] does CompareSwap,
            Gfx1100 "flat_atomic_cmpswap_b64";
    }
} } }
pub(super) use flat;
