//! The local data share.

macro_rules! lds { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                        600  700  803  900 1010 1030 1100 1150 1201
    Ds (B32 = B32) {
        ds_read_b32         [  54   54   54   54   54   54   54] is LOAD, Gfx1100 "ds_load_b32";
        ds_read_u8          [  58   58   58   58   58   58   58] is LOAD | BYTE, Gfx1100 "ds_load_u8";
        ds_read_u8_d16      [  __   __   __   86  162  162  162] is LOAD | BYTE | LOW_HALF, Gfx1100 "ds_load_u8_d16";
        ds_read_u8_d16_hi   [  __   __   __   87  163  163  163] is LOAD | BYTE | HIGH_HALF,
            Gfx1100 "ds_load_u8_d16_hi";
        ds_read_i8          [  57   57   57   57   57   57   57] is LOAD | BYTE | SIGNED, Gfx1100 "ds_load_i8";
        ds_read_i8_d16      [  __   __   __   88  164  164  164] is LOAD | BYTE | SIGNED | LOW_HALF,
            Gfx1100 "ds_load_i8_d16";
        ds_read_i8_d16_hi   [  __   __   __   89  165  165  165] is LOAD | BYTE | SIGNED | HIGH_HALF,
            Gfx1100 "ds_load_i8_d16_hi";
        ds_read_u16         [  60   60   60   60   60   60   60] is LOAD | SHORT, Gfx1100 "ds_load_u16";
        ds_read_u16_d16     [  __   __   __   90  166  166  166] is LOAD | SHORT | LOW_HALF, Gfx1100 "ds_load_u16_d16";
        ds_read_u16_d16_hi  [  __   __   __   91  167  167  167] is LOAD | SHORT | HIGH_HALF,
            Gfx1100 "ds_load_u16_d16_hi";
        ds_read_i16         [  59   59   59   59   59   59   59] is LOAD | SHORT | SIGNED, Gfx1100 "ds_load_i16";
        ds_swizzle_b32      [  53   53   61   61   53   53   53];
    }
    Ds (B32 =) {
        ds_consume          [  61   61  189  189   61   61   61];
        ds_append           [  62   62  190  190   62   62   62];
    }
    Ds (B64 = B32) {
        ds_read_b64         [ 118  118  118  118  118  118  118] is LOAD, Gfx1100 "ds_load_b64";
        ds_read2_b32        [  55   55   55   55   55   55   55] is LOAD | PAIRED, Gfx1100 "ds_load_2addr_b32";
        ds_read2st64_b32    [  56   56   56   56   56   56   56] is LOAD | PAIRED | STRIDE_64,
            Gfx1100 "ds_load_2addr_stride64_b32";
    }
    Ds (B96 = B32) {
        ds_read_b96         [  __  254  254  254  254  254  254] is LOAD, Gfx1100 "ds_load_b96";
    }
    Ds (B128 = B32) {
        ds_read_b128        [  __  255  255  255  255  255  255] is LOAD, Gfx1100 "ds_load_b128";
        ds_read2_b64        [ 119  119  119  119  119  119  119] is LOAD | PAIRED, Gfx1100 "ds_load_2addr_b64";
        ds_read2st64_b64    [ 120  120  120  120  120  120  120] is LOAD | PAIRED | STRIDE_64,
            Gfx1100 "ds_load_2addr_stride64_b64";
    }
    Ds (= B32 B32 B32) {
        ds_write2_b32       [  14   14   14   14   14   14   14] is STORE | PAIRED, Gfx1100 "ds_store_2addr_b32";
        ds_write2st64_b32   [  15   15   15   15   15   15   15] is STORE | PAIRED | STRIDE_64,
            Gfx1100 "ds_store_2addr_stride64_b32";
        ds_cmpst_b32        [  16   16   16   16   16   16   __] does CompareSwap;
        ds_cmpstore_b32     [  __   __   __   __   __   __   16] does CompareSwap;
    }
    Ds (= B32 B64 B64) {
        ds_write2_b64       [  78   78   78   78   78   78   78] is STORE | PAIRED, Gfx1100 "ds_store_2addr_b64";
        ds_write2st64_b64   [  79   79   79   79   79   79   79] is STORE | PAIRED | STRIDE_64,
            Gfx1100 "ds_store_2addr_stride64_b64";
        ds_cmpst_b64        [  80   80   80   80   80   80   __] does CompareSwap;
        ds_cmpstore_b64     [  __   __   __   __   __   __   80] does CompareSwap;
    }
    Ds (= B32 B32) {
        ds_write_b32        [  13   13   13   13   13   13   13] is STORE, Gfx1100 "ds_store_b32";
        ds_write_b8         [  30   30   30   30   30   30   30] is STORE | BYTE, Gfx1100 "ds_store_b8";
        ds_write_b8_d16_hi  [  __   __   __   84  160  160  160] is STORE | BYTE | HIGH_HALF,
            Gfx1100 "ds_store_b8_d16_hi";
        ds_write_b16        [  31   31   31   31   31   31   31] is STORE | SHORT, Gfx1100 "ds_store_b16";
        ds_write_b16_d16_hi [  __   __   __   85  161  161  161] is STORE | SHORT | HIGH_HALF,
            Gfx1100 "ds_store_b16_d16_hi";
        ds_add_u32          [   0    0    0    0    0    0    0] does Add;
        ds_sub_u32          [   1    1    1    1    1    1    1] does Subtract;
        ds_inc_u32          [   3    3    3    3    3    3    3] does Increment;
        ds_dec_u32          [   4    4    4    4    4    4    4] does Decrement;
        ds_min_u32          [   7    7    7    7    7    7    7] does MinUnsigned;
        ds_max_u32          [   8    8    8    8    8    8    8] does MaxUnsigned;
        ds_min_i32          [   5    5    5    5    5    5    5] does MinSigned;
        ds_max_i32          [   6    6    6    6    6    6    6] does MaxSigned;
        ds_and_b32          [   9    9    9    9    9    9    9] does And;
        ds_or_b32           [  10   10   10   10   10   10   10] does Or;
        ds_xor_b32          [  11   11   11   11   11   11   11] does Xor;
        ds_min_f32          [  18   18   18   18   18   18   18] does MinFloat;
        ds_max_f32          [  19   19   19   19   19   19   19] does MaxFloat;
        ds_add_f32          [  __   __   21   21   21   21   21] does AddFloat;
    }
    Ds (= B32 B64) {
        ds_write_b64        [  77   77   77   77   77   77   77] is STORE, Gfx1100 "ds_store_b64";
        ds_add_u64          [  64   64   64   64   64   64   64] does Add;
        ds_sub_u64          [  65   65   65   65   65   65   65] does Subtract;
        ds_inc_u64          [  67   67   67   67   67   67   67] does Increment;
        ds_dec_u64          [  68   68   68   68   68   68   68] does Decrement;
        ds_min_u64          [  71   71   71   71   71   71   71] does MinUnsigned;
        ds_max_u64          [  72   72   72   72   72   72   72] does MaxUnsigned;
        ds_min_i64          [  69   69   69   69   69   69   69] does MinSigned;
        ds_max_i64          [  70   70   70   70   70   70   70] does MaxSigned;
        ds_and_b64          [  73   73   73   73   73   73   73] does And;
        ds_or_b64           [  74   74   74   74   74   74   74] does Or;
        ds_xor_b64          [  75   75   75   75   75   75   75] does Xor;
        ds_min_f64          [  82   82   82   82   82   82   82] does MinFloat;
        ds_max_f64          [  83   83   83   83   83   83   83] does MaxFloat;
    }
    Ds (= B32 B96) {
        ds_write_b96        [  __  222  222  222  222  222  222] is STORE, Gfx1100 "ds_store_b96";
    }
    Ds (= B32 B128) {
        ds_write_b128       [  __  223  223  223  223  223  223] is STORE, Gfx1100 "ds_store_b128";
    }
    Ds (B32 = B32 B32) {
        ds_permute_b32      [  __   __   62   62  178  178  178];
        ds_bpermute_b32     [  __   __   63   63  179  179  179];
        ds_add_rtn_u32      [  32   32   32   32   32   32   32] does Add;
        ds_sub_rtn_u32      [  33   33   33   33   33   33   33] does Subtract;
        ds_inc_rtn_u32      [  35   35   35   35   35   35   35] does Increment;
        ds_dec_rtn_u32      [  36   36   36   36   36   36   36] does Decrement;
        ds_min_rtn_u32      [  39   39   39   39   39   39   39] does MinUnsigned;
        ds_max_rtn_u32      [  40   40   40   40   40   40   40] does MaxUnsigned;
        ds_min_rtn_i32      [  37   37   37   37   37   37   37] does MinSigned;
        ds_max_rtn_i32      [  38   38   38   38   38   38   38] does MaxSigned;
        ds_and_rtn_b32      [  41   41   41   41   41   41   41] does And;
        ds_or_rtn_b32       [  42   42   42   42   42   42   42] does Or;
        ds_xor_rtn_b32      [  43   43   43   43   43   43   43] does Xor;
        ds_min_rtn_f32      [  50   50   50   50   50   50   50] does MinFloat;
        ds_max_rtn_f32      [  51   51   51   51   51   51   51] does MaxFloat;
        ds_add_rtn_f32      [  __   __   53   53   85   85  121] does AddFloat;
        ds_wrxchg_rtn_b32   [  45   45   45   45   45   45   45] does Swap, Gfx1100 "ds_storexchg_rtn_b32";
    }
    Ds (B32 = B32 B32 B32) {
        ds_cmpst_rtn_b32    [  48   48   48   48   48   48   __] does CompareSwap;
        ds_cmpstore_rtn_b32 [  __   __   __   __   __   __   48] does CompareSwap;
    }
    Ds (B64 = B32 B64) {
        ds_add_rtn_u64      [  96   96   96   96   96   96   96] does Add;
        ds_sub_rtn_u64      [  97   97   97   97   97   97   97] does Subtract;
        ds_inc_rtn_u64      [  99   99   99   99   99   99   99] does Increment;
        ds_dec_rtn_u64      [ 100  100  100  100  100  100  100] does Decrement;
        ds_min_rtn_u64      [ 103  103  103  103  103  103  103] does MinUnsigned;
        ds_max_rtn_u64      [ 104  104  104  104  104  104  104] does MaxUnsigned;
        ds_min_rtn_i64      [ 101  101  101  101  101  101  101] does MinSigned;
        ds_max_rtn_i64      [ 102  102  102  102  102  102  102] does MaxSigned;
        ds_and_rtn_b64      [ 105  105  105  105  105  105  105] does And;
        ds_or_rtn_b64       [ 106  106  106  106  106  106  106] does Or;
        ds_xor_rtn_b64      [ 107  107  107  107  107  107  107] does Xor;
        ds_min_rtn_f64      [ 114  114  114  114  114  114  114] does MinFloat;
        ds_max_rtn_f64      [ 115  115  115  115  115  115  115] does MaxFloat;
        ds_wrxchg_rtn_b64   [ 109  109  109  109  109  109  109] does Swap, Gfx1100 "ds_storexchg_rtn_b64";
    }
    Ds (B64 = B32 B64 B64) {
        ds_cmpst_rtn_b64    [ 112  112  112  112  112  112   __] does CompareSwap;
        ds_cmpstore_rtn_b64 [  __   __   __   __   __   __  112] does CompareSwap;
    }
} } }
pub(super) use lds;
