//! Images.

macro_rules! image { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                           600  700  803  900 1010 1030 1100 1150 1201
    Mimg (Variable = Variable B256) {
        image_load             [   0    0    0    0    0    0    0] is LOAD;
        image_load_mip         [   1    1    1    1    1    1    1] is LOAD | LOD;
        image_get_resinfo      [  14   14   14   14   14   14   23] is LOD;
    }
    Mimg (Variable = Variable B128) {
        image_bvh64_intersect_ray [ __   __   __   __   __  231   26] is RAY;
    }
    Mimg (= Variable Variable B256) {
        image_store            [   8    8    8    8    8    8    6] is STORE;
        image_store_mip        [   9    9    9    9    9    9    7] is STORE | LOD;
    }
    Mimg (Variable = Variable Variable B256) {
        image_atomic_swap      [  15   15   16   16   15   15   10] does Swap;
        image_atomic_cmpswap   [  16   16   17   17   16   16   11] does CompareSwap;
        image_atomic_add       [  17   17   18   18   17   17   12] does Add;
        image_atomic_sub       [  18   18   19   19   18   18   13] does Subtract;
        image_atomic_smin      [  20   20   20   20   20   20   14] does MinSigned;
        image_atomic_umin      [  21   21   21   21   21   21   15] does MinUnsigned;
        image_atomic_smax      [  22   22   22   22   22   22   16] does MaxSigned;
        image_atomic_umax      [  23   23   23   23   23   23   17] does MaxUnsigned;
        image_atomic_xor       [  26   26   26   26   26   26   20] does Xor;
        image_atomic_inc       [  27   27   27   27   27   27   21] does Increment;
        image_atomic_dec       [  28   28   28   28   28   28   22] does Decrement;
        image_atomic_fmin      [  30   30   __   __   30   30   __   __  132] does MinFloat,
            Gfx1201 "image_atomic_min_flt";
        image_atomic_fmax      [  31   31   __   __   31   31   __   __  133] does MaxFloat,
            Gfx1201 "image_atomic_max_flt";
        image_atomic_and       [  24   24   24   24   24   24   18] does And;
        image_atomic_or        [  25   25   25   25   25   25   19] does Or;
    }
    Mimg (Variable = Variable B256 B128) {
        image_get_lod          [  96   96   96   96   96   96   56];
        image_sample           [  32   32   32   32   32   32   27] is LOAD;
        image_sample_cl        [  33   33   33   33   33   33   64] is LOAD | LOD_CLAMP;
        image_sample_d         [  34   34   34   34   34   34   28] is LOAD | DERIVATIVES;
        image_sample_d_cl      [  35   35   35   35   35   35   65] is LOAD | DERIVATIVES | LOD_CLAMP;
        image_sample_l         [  36   36   36   36   36   36   29] is LOAD | LOD;
        image_sample_b         [  37   37   37   37   37   37   30] is LOAD | BIAS;
        image_sample_b_cl      [  38   38   38   38   38   38   66] is LOAD | BIAS | LOD_CLAMP;
        image_sample_lz        [  39   39   39   39   39   39   31] is LOAD | LOD_ZERO;
        image_sample_c         [  40   40   40   40   40   40   32] is LOAD | COMPARE;
        image_sample_c_cl      [  41   41   41   41   41   41   67] is LOAD | COMPARE | LOD_CLAMP;
        image_sample_c_d       [  42   42   42   42   42   42   33] is LOAD | COMPARE | DERIVATIVES;
        image_sample_c_d_cl    [  43   43   43   43   43   43   68] is LOAD | COMPARE | DERIVATIVES | LOD_CLAMP;
        image_sample_c_l       [  44   44   44   44   44   44   34] is LOAD | COMPARE | LOD;
        image_sample_c_b       [  45   45   45   45   45   45   35] is LOAD | COMPARE | BIAS;
        image_sample_c_b_cl    [  46   46   46   46   46   46   69] is LOAD | COMPARE | BIAS | LOD_CLAMP;
        image_sample_c_lz      [  47   47   47   47   47   47   36] is LOAD | COMPARE | LOD_ZERO;
        image_sample_o         [  48   48   48   48   48   48   37] is LOAD | OFFSET;
        image_sample_cl_o      [  49   49   49   49   49   49   70] is LOAD | LOD_CLAMP | OFFSET;
        image_sample_d_o       [  50   50   50   50   50   50   38] is LOAD | DERIVATIVES | OFFSET;
        image_sample_d_cl_o    [  51   51   51   51   51   51   71] is LOAD | DERIVATIVES | LOD_CLAMP | OFFSET;
        image_sample_l_o       [  52   52   52   52   52   52   39] is LOAD | LOD | OFFSET;
        image_sample_b_o       [  53   53   53   53   53   53   40] is LOAD | BIAS | OFFSET;
        image_sample_b_cl_o    [  54   54   54   54   54   54   72] is LOAD | BIAS | LOD_CLAMP | OFFSET;
        image_sample_lz_o      [  55   55   55   55   55   55   41] is LOAD | LOD_ZERO | OFFSET;
        image_sample_c_o       [  56   56   56   56   56   56   42] is LOAD | COMPARE | OFFSET;
        image_sample_c_cl_o    [  57   57   57   57   57   57   73] is LOAD | COMPARE | LOD_CLAMP | OFFSET;
        image_sample_c_d_o     [  58   58   58   58   58   58   43] is LOAD | COMPARE | DERIVATIVES | OFFSET;
        image_sample_c_d_cl_o  [  59   59   59   59   59   59   74]
            is LOAD | COMPARE | DERIVATIVES | LOD_CLAMP | OFFSET;
        image_sample_c_l_o     [  60   60   60   60   60   60   44] is LOAD | COMPARE | LOD | OFFSET;
        image_sample_c_b_o     [  61   61   61   61   61   61   45] is LOAD | COMPARE | BIAS | OFFSET;
        image_sample_c_b_cl_o  [  62   62   62   62   62   62   75] is LOAD | COMPARE | BIAS | LOD_CLAMP | OFFSET;
        image_sample_c_lz_o    [  63   63   63   63   63   63   46] is LOAD | COMPARE | LOD_ZERO | OFFSET;
        image_gather4          [  64   64   64   64   64   64   47] is LOAD | GATHER;
        image_gather4_cl       [  65   65   65   65   65   65   96] is LOAD | GATHER | LOD_CLAMP;
        image_gather4_l        [  68   68   68   68   68   68   48] is LOAD | GATHER | LOD;
        image_gather4_b        [  69   69   69   69   69   69   49] is LOAD | GATHER | BIAS;
        image_gather4_b_cl     [  70   70   70   70   70   70   97] is LOAD | GATHER | BIAS | LOD_CLAMP;
        image_gather4_lz       [  71   71   71   71   71   71   50] is LOAD | GATHER | LOD_ZERO;
        image_gather4_c        [  72   72   72   72   72   72   51] is LOAD | GATHER | COMPARE;
        image_gather4_c_cl     [  73   73   73   73   73   73   98] is LOAD | GATHER | COMPARE | LOD_CLAMP;
        image_gather4_c_l      [  76   76   76   76   76   76   99] is LOAD | GATHER | COMPARE | LOD;
        image_gather4_c_b      [  77   77   77   77   77   77  100] is LOAD | GATHER | COMPARE | BIAS;
        image_gather4_c_b_cl   [  78   78   78   78   78   78  101] is LOAD | GATHER | COMPARE | BIAS | LOD_CLAMP;
        image_gather4_c_lz     [  79   79   79   79   79   79   52] is LOAD | GATHER | COMPARE | LOD_ZERO;
        image_gather4_o        [  80   80   80   80   80   80   53] is LOAD | GATHER | OFFSET;
        image_gather4_cl_o     [  81   81   81   81   81   81   __] is LOAD | GATHER | LOD_CLAMP | OFFSET;
        image_gather4_l_o      [  84   84   84   84   84   84   __] is LOAD | GATHER | LOD | OFFSET;
        image_gather4_b_o      [  85   85   85   85   85   85   __] is LOAD | GATHER | BIAS | OFFSET;
        image_gather4_b_cl_o   [  86   86   86   86   86   86   __] is LOAD | GATHER | BIAS | LOD_CLAMP | OFFSET;
        image_gather4_lz_o     [  87   87   87   87   87   87   54] is LOAD | GATHER | LOD_ZERO | OFFSET;
        image_gather4_c_o      [  88   88   88   88   88   88   __] is LOAD | GATHER | COMPARE | OFFSET;
        image_gather4_c_cl_o   [  89   89   89   89   89   89   __] is LOAD | GATHER | COMPARE | LOD_CLAMP | OFFSET;
        image_gather4_c_l_o    [  92   92   92   92   92   92   __] is LOAD | GATHER | COMPARE | LOD | OFFSET;
        image_gather4_c_b_o    [  93   93   93   93   93   93   __] is LOAD | GATHER | COMPARE | BIAS | OFFSET;
        image_gather4_c_b_cl_o [  94   94   94   94   94   94   __]
            is LOAD | GATHER | COMPARE | BIAS | LOD_CLAMP | OFFSET;
        image_gather4_c_lz_o   [  95   95   95   95   95   95   55] is LOAD | GATHER | COMPARE | LOD_ZERO | OFFSET;
    }
} } }
pub(super) use image;
