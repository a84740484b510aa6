//! Comparisons. `when` holds the outcomes that give true: 1 less, 2 equal, 4 greater, 8 unordered.

macro_rules! compare { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                     600  700  803  900 1010 1030 1100 1150 1201
    Sopc (= I32 I32) {
        s_cmp_lt_i32     [   4    4    4    4    4    4    4] is WRITES_SCC when 1;
        s_cmp_eq_i32     [   0    0    0    0    0    0    0] is WRITES_SCC when 2;
        s_cmp_le_i32     [   5    5    5    5    5    5    5] is WRITES_SCC when 3;
        s_cmp_gt_i32     [   2    2    2    2    2    2    2] is WRITES_SCC when 4;
        s_cmp_lg_i32     [   1    1    1    1    1    1    1] is WRITES_SCC when 5;
        s_cmp_ge_i32     [   3    3    3    3    3    3    3] is WRITES_SCC when 6;
    }
    Sopk (= I32) {
        s_cmpk_lt_i32    [   7    7    6    6    7    7    7    7   __] is WRITES_SCC when 1;
        s_cmpk_eq_i32    [   3    3    2    2    3    3    3    3   __] is WRITES_SCC when 2;
        s_cmpk_le_i32    [   8    8    7    7    8    8    8    8   __] is WRITES_SCC when 3;
        s_cmpk_gt_i32    [   5    5    4    4    5    5    5    5   __] is WRITES_SCC when 4;
        s_cmpk_lg_i32    [   4    4    3    3    4    4    4    4   __] is WRITES_SCC when 5;
        s_cmpk_ge_i32    [   6    6    5    5    6    6    6    6   __] is WRITES_SCC when 6;
    }
    Sopc (= B32 B32) {
        s_cmp_lt_u32     [  10   10   10   10   10   10   10] is WRITES_SCC when 1;
        s_cmp_eq_u32     [   6    6    6    6    6    6    6] is WRITES_SCC when 2;
        s_cmp_le_u32     [  11   11   11   11   11   11   11] is WRITES_SCC when 3;
        s_cmp_gt_u32     [   8    8    8    8    8    8    8] is WRITES_SCC when 4;
        s_cmp_lg_u32     [   7    7    7    7    7    7    7] is WRITES_SCC when 5;
        s_cmp_ge_u32     [   9    9    9    9    9    9    9] is WRITES_SCC when 6;
        s_bitcmp0_b32    [  12   12   12   12   12   12   12] is WRITES_SCC;
        s_bitcmp1_b32    [  13   13   13   13   13   13   13] is WRITES_SCC;
    }
    Sopk (= B32) {
        s_cmpk_lt_u32    [  13   13   12   12   13   13   13   13   __] is WRITES_SCC when 1;
        s_cmpk_eq_u32    [   9    9    8    8    9    9    9    9   __] is WRITES_SCC when 2;
        s_cmpk_le_u32    [  14   14   13   13   14   14   14   14   __] is WRITES_SCC when 3;
        s_cmpk_gt_u32    [  11   11   10   10   11   11   11   11   __] is WRITES_SCC when 4;
        s_cmpk_lg_u32    [  10   10    9    9   10   10   10   10   __] is WRITES_SCC when 5;
        s_cmpk_ge_u32    [  12   12   11   11   12   12   12   12   __] is WRITES_SCC when 6;
    }
    Sopc (= B64 B64) {
        s_cmp_eq_u64     [  __   __   18   18   18   18   16] is WRITES_SCC when 2;
        s_cmp_lg_u64     [  __   __   19   19   19   19   17] is WRITES_SCC when 5;
    }
    Sopc (= B64 B32) {
        s_bitcmp0_b64    [  14   14   14   14   14   14   14] is WRITES_SCC;
        s_bitcmp1_b64    [  15   15   15   15   15   15   15] is WRITES_SCC;
    }
    Valu (Mask = F16 F16) {
        v_cmp_lt_f16     [  __   __   33   33  201  201    1] when 1;
        v_cmp_eq_f16     [  __   __   34   34  202  202    2] when 2;
        v_cmp_le_f16     [  __   __   35   35  203  203    3] when 3;
        v_cmp_gt_f16     [  __   __   36   36  204  204    4] when 4;
        v_cmp_lg_f16     [  __   __   37   37  205  205    5] when 5;
        v_cmp_ge_f16     [  __   __   38   38  206  206    6] when 6;
        v_cmp_o_f16      [  __   __   39   39  207  207    7] when 7;
        v_cmp_u_f16      [  __   __   40   40  232  232    8] when 8;
        v_cmp_nge_f16    [  __   __   41   41  233  233    9] when 9;
        v_cmp_nlg_f16    [  __   __   42   42  234  234   10] when 10;
        v_cmp_ngt_f16    [  __   __   43   43  235  235   11] when 11;
        v_cmp_nle_f16    [  __   __   44   44  236  236   12] when 12;
        v_cmp_neq_f16    [  __   __   45   45  237  237   13] when 13;
        v_cmp_nlt_f16    [  __   __   46   46  238  238   14] when 14;
        v_cmpx_lt_f16    [  __   __   49   49  217  217  129] is WRITES_EXEC when 1;
        v_cmpx_eq_f16    [  __   __   50   50  218  218  130] is WRITES_EXEC when 2;
        v_cmpx_le_f16    [  __   __   51   51  219  219  131] is WRITES_EXEC when 3;
        v_cmpx_gt_f16    [  __   __   52   52  220  220  132] is WRITES_EXEC when 4;
        v_cmpx_lg_f16    [  __   __   53   53  221  221  133] is WRITES_EXEC when 5;
        v_cmpx_ge_f16    [  __   __   54   54  222  222  134] is WRITES_EXEC when 6;
        v_cmpx_o_f16     [  __   __   55   55  223  223  135] is WRITES_EXEC when 7;
        v_cmpx_u_f16     [  __   __   56   56  248  248  136] is WRITES_EXEC when 8;
        v_cmpx_nge_f16   [  __   __   57   57  249  249  137] is WRITES_EXEC when 9;
        v_cmpx_nlg_f16   [  __   __   58   58  250  250  138] is WRITES_EXEC when 10;
        v_cmpx_ngt_f16   [  __   __   59   59  251  251  139] is WRITES_EXEC when 11;
        v_cmpx_nle_f16   [  __   __   60   60  252  252  140] is WRITES_EXEC when 12;
        v_cmpx_neq_f16   [  __   __   61   61  253  253  141] is WRITES_EXEC when 13;
        v_cmpx_nlt_f16   [  __   __   62   62  254  254  142] is WRITES_EXEC when 14;
    }
    Valu (Mask = F16 B16) {
        v_cmp_class_f16  [  __   __   20   20  143  143  125];
        v_cmpx_class_f16 [  __   __   21   21  159  159  253] is WRITES_EXEC;
    }
    Valu (Mask = F32 F32) {
        v_cmp_lt_f32     [   1    1   65   65    1    1   17] when 1;
        v_cmp_eq_f32     [   2    2   66   66    2    2   18] when 2;
        v_cmp_le_f32     [   3    3   67   67    3    3   19] when 3;
        v_cmp_gt_f32     [   4    4   68   68    4    4   20] when 4;
        v_cmp_lg_f32     [   5    5   69   69    5    5   21] when 5;
        v_cmp_ge_f32     [   6    6   70   70    6    6   22] when 6;
        v_cmp_o_f32      [   7    7   71   71    7    7   23] when 7;
        v_cmp_u_f32      [   8    8   72   72    8    8   24] when 8;
        v_cmp_nge_f32    [   9    9   73   73    9    9   25] when 9;
        v_cmp_nlg_f32    [  10   10   74   74   10   10   26] when 10;
        v_cmp_ngt_f32    [  11   11   75   75   11   11   27] when 11;
        v_cmp_nle_f32    [  12   12   76   76   12   12   28] when 12;
        v_cmp_neq_f32    [  13   13   77   77   13   13   29] when 13;
        v_cmp_nlt_f32    [  14   14   78   78   14   14   30] when 14;
        v_cmpx_lt_f32    [  17   17   81   81   17   17  145] is WRITES_EXEC when 1;
        v_cmpx_eq_f32    [  18   18   82   82   18   18  146] is WRITES_EXEC when 2;
        v_cmpx_le_f32    [  19   19   83   83   19   19  147] is WRITES_EXEC when 3;
        v_cmpx_gt_f32    [  20   20   84   84   20   20  148] is WRITES_EXEC when 4;
        v_cmpx_lg_f32    [  21   21   85   85   21   21  149] is WRITES_EXEC when 5;
        v_cmpx_ge_f32    [  22   22   86   86   22   22  150] is WRITES_EXEC when 6;
        v_cmpx_o_f32     [  23   23   87   87   23   23  151] is WRITES_EXEC when 7;
        v_cmpx_u_f32     [  24   24   88   88   24   24  152] is WRITES_EXEC when 8;
        v_cmpx_nge_f32   [  25   25   89   89   25   25  153] is WRITES_EXEC when 9;
        v_cmpx_nlg_f32   [  26   26   90   90   26   26  154] is WRITES_EXEC when 10;
        v_cmpx_ngt_f32   [  27   27   91   91   27   27  155] is WRITES_EXEC when 11;
        v_cmpx_nle_f32   [  28   28   92   92   28   28  156] is WRITES_EXEC when 12;
        v_cmpx_neq_f32   [  29   29   93   93   29   29  157] is WRITES_EXEC when 13;
        v_cmpx_nlt_f32   [  30   30   94   94   30   30  158] is WRITES_EXEC when 14;
    }
    Valu (Mask = F32 B32) {
        v_cmp_class_f32  [ 136  136   16   16  136  136  126];
        v_cmpx_class_f32 [ 152  152   17   17  152  152  254] is WRITES_EXEC;
    }
    Valu (Mask = F64 F64) {
        v_cmp_lt_f64     [  33   33   97   97   33   33   33] when 1;
        v_cmp_eq_f64     [  34   34   98   98   34   34   34] when 2;
        v_cmp_le_f64     [  35   35   99   99   35   35   35] when 3;
        v_cmp_gt_f64     [  36   36  100  100   36   36   36] when 4;
        v_cmp_lg_f64     [  37   37  101  101   37   37   37] when 5;
        v_cmp_ge_f64     [  38   38  102  102   38   38   38] when 6;
        v_cmp_o_f64      [  39   39  103  103   39   39   39] when 7;
        v_cmp_u_f64      [  40   40  104  104   40   40   40] when 8;
        v_cmp_nge_f64    [  41   41  105  105   41   41   41] when 9;
        v_cmp_nlg_f64    [  42   42  106  106   42   42   42] when 10;
        v_cmp_ngt_f64    [  43   43  107  107   43   43   43] when 11;
        v_cmp_nle_f64    [  44   44  108  108   44   44   44] when 12;
        v_cmp_neq_f64    [  45   45  109  109   45   45   45] when 13;
        v_cmp_nlt_f64    [  46   46  110  110   46   46   46] when 14;
        v_cmpx_lt_f64    [  49   49  113  113   49   49  161] is WRITES_EXEC when 1;
        v_cmpx_eq_f64    [  50   50  114  114   50   50  162] is WRITES_EXEC when 2;
        v_cmpx_le_f64    [  51   51  115  115   51   51  163] is WRITES_EXEC when 3;
        v_cmpx_gt_f64    [  52   52  116  116   52   52  164] is WRITES_EXEC when 4;
        v_cmpx_lg_f64    [  53   53  117  117   53   53  165] is WRITES_EXEC when 5;
        v_cmpx_ge_f64    [  54   54  118  118   54   54  166] is WRITES_EXEC when 6;
        v_cmpx_o_f64     [  55   55  119  119   55   55  167] is WRITES_EXEC when 7;
        v_cmpx_u_f64     [  56   56  120  120   56   56  168] is WRITES_EXEC when 8;
        v_cmpx_nge_f64   [  57   57  121  121   57   57  169] is WRITES_EXEC when 9;
        v_cmpx_nlg_f64   [  58   58  122  122   58   58  170] is WRITES_EXEC when 10;
        v_cmpx_ngt_f64   [  59   59  123  123   59   59  171] is WRITES_EXEC when 11;
        v_cmpx_nle_f64   [  60   60  124  124   60   60  172] is WRITES_EXEC when 12;
        v_cmpx_neq_f64   [  61   61  125  125   61   61  173] is WRITES_EXEC when 13;
        v_cmpx_nlt_f64   [  62   62  126  126   62   62  174] is WRITES_EXEC when 14;
    }
    Valu (Mask = F64 B32) {
        v_cmp_class_f64  [ 168  168   18   18  168  168  127];
        v_cmpx_class_f64 [ 184  184   19   19  184  184  255] is WRITES_EXEC;
    }
    Valu (Mask = I16 I16) {
        v_cmp_lt_i16     [  __   __  161  161  137  137   49] when 1;
        v_cmp_eq_i16     [  __   __  162  162  138  138   50] when 2;
        v_cmp_le_i16     [  __   __  163  163  139  139   51] when 3;
        v_cmp_gt_i16     [  __   __  164  164  140  140   52] when 4;
        v_cmp_ne_i16     [  __   __  165  165  141  141   53] when 5;
        v_cmp_ge_i16     [  __   __  166  166  142  142   54] when 6;
        v_cmpx_lt_i16    [  __   __  177  177  153  153  177] is WRITES_EXEC when 1;
        v_cmpx_eq_i16    [  __   __  178  178  154  154  178] is WRITES_EXEC when 2;
        v_cmpx_le_i16    [  __   __  179  179  155  155  179] is WRITES_EXEC when 3;
        v_cmpx_gt_i16    [  __   __  180  180  156  156  180] is WRITES_EXEC when 4;
        v_cmpx_ne_i16    [  __   __  181  181  157  157  181] is WRITES_EXEC when 5;
        v_cmpx_ge_i16    [  __   __  182  182  158  158  182] is WRITES_EXEC when 6;
    }
    Valu (Mask = B16 B16) {
        v_cmp_lt_u16     [  __   __  169  169  169  169   57] when 1;
        v_cmp_eq_u16     [  __   __  170  170  170  170   58] when 2;
        v_cmp_le_u16     [  __   __  171  171  171  171   59] when 3;
        v_cmp_gt_u16     [  __   __  172  172  172  172   60] when 4;
        v_cmp_ne_u16     [  __   __  173  173  173  173   61] when 5;
        v_cmp_ge_u16     [  __   __  174  174  174  174   62] when 6;
        v_cmpx_lt_u16    [  __   __  185  185  185  185  185] is WRITES_EXEC when 1;
        v_cmpx_eq_u16    [  __   __  186  186  186  186  186] is WRITES_EXEC when 2;
        v_cmpx_le_u16    [  __   __  187  187  187  187  187] is WRITES_EXEC when 3;
        v_cmpx_gt_u16    [  __   __  188  188  188  188  188] is WRITES_EXEC when 4;
        v_cmpx_ne_u16    [  __   __  189  189  189  189  189] is WRITES_EXEC when 5;
        v_cmpx_ge_u16    [  __   __  190  190  190  190  190] is WRITES_EXEC when 6;
    }
    Valu (Mask = I32 I32) {
        v_cmp_lt_i32     [ 129  129  193  193  129  129   65] when 1;
        v_cmp_eq_i32     [ 130  130  194  194  130  130   66] when 2;
        v_cmp_le_i32     [ 131  131  195  195  131  131   67] when 3;
        v_cmp_gt_i32     [ 132  132  196  196  132  132   68] when 4;
        v_cmp_ne_i32     [ 133  133  197  197  133  133   69] when 5;
        v_cmp_ge_i32     [ 134  134  198  198  134  134   70] when 6;
        v_cmpx_lt_i32    [ 145  145  209  209  145  145  193] is WRITES_EXEC when 1;
        v_cmpx_eq_i32    [ 146  146  210  210  146  146  194] is WRITES_EXEC when 2;
        v_cmpx_le_i32    [ 147  147  211  211  147  147  195] is WRITES_EXEC when 3;
        v_cmpx_gt_i32    [ 148  148  212  212  148  148  196] is WRITES_EXEC when 4;
        v_cmpx_ne_i32    [ 149  149  213  213  149  149  197] is WRITES_EXEC when 5;
        v_cmpx_ge_i32    [ 150  150  214  214  150  150  198] is WRITES_EXEC when 6;
    }
    Valu (Mask = B32 B32) {
        v_cmp_lt_u32     [ 193  193  201  201  193  193   73] when 1;
        v_cmp_eq_u32     [ 194  194  202  202  194  194   74] when 2;
        v_cmp_le_u32     [ 195  195  203  203  195  195   75] when 3;
        v_cmp_gt_u32     [ 196  196  204  204  196  196   76] when 4;
        v_cmp_ne_u32     [ 197  197  205  205  197  197   77] when 5;
        v_cmp_ge_u32     [ 198  198  206  206  198  198   78] when 6;
        v_cmpx_lt_u32    [ 209  209  217  217  209  209  201] is WRITES_EXEC when 1;
        v_cmpx_eq_u32    [ 210  210  218  218  210  210  202] is WRITES_EXEC when 2;
        v_cmpx_le_u32    [ 211  211  219  219  211  211  203] is WRITES_EXEC when 3;
        v_cmpx_gt_u32    [ 212  212  220  220  212  212  204] is WRITES_EXEC when 4;
        v_cmpx_ne_u32    [ 213  213  221  221  213  213  205] is WRITES_EXEC when 5;
        v_cmpx_ge_u32    [ 214  214  222  222  214  214  206] is WRITES_EXEC when 6;
    }
    Valu (Mask = I64 I64) {
        v_cmp_lt_i64     [ 161  161  225  225  161  161   81] when 1;
        v_cmp_eq_i64     [ 162  162  226  226  162  162   82] when 2;
        v_cmp_le_i64     [ 163  163  227  227  163  163   83] when 3;
        v_cmp_gt_i64     [ 164  164  228  228  164  164   84] when 4;
        v_cmp_ne_i64     [ 165  165  229  229  165  165   85] when 5;
        v_cmp_ge_i64     [ 166  166  230  230  166  166   86] when 6;
        v_cmpx_lt_i64    [ 177  177  241  241  177  177  209] is WRITES_EXEC when 1;
        v_cmpx_eq_i64    [ 178  178  242  242  178  178  210] is WRITES_EXEC when 2;
        v_cmpx_le_i64    [ 179  179  243  243  179  179  211] is WRITES_EXEC when 3;
        v_cmpx_gt_i64    [ 180  180  244  244  180  180  212] is WRITES_EXEC when 4;
        v_cmpx_ne_i64    [ 181  181  245  245  181  181  213] is WRITES_EXEC when 5;
        v_cmpx_ge_i64    [ 182  182  246  246  182  182  214] is WRITES_EXEC when 6;
    }
    Valu (Mask = B64 B64) {
        v_cmp_lt_u64     [ 225  225  233  233  225  225   89] when 1;
        v_cmp_eq_u64     [ 226  226  234  234  226  226   90] when 2;
        v_cmp_le_u64     [ 227  227  235  235  227  227   91] when 3;
        v_cmp_gt_u64     [ 228  228  236  236  228  228   92] when 4;
        v_cmp_ne_u64     [ 229  229  237  237  229  229   93] when 5;
        v_cmp_ge_u64     [ 230  230  238  238  230  230   94] when 6;
        v_cmpx_lt_u64    [ 241  241  249  249  241  241  217] is WRITES_EXEC when 1;
        v_cmpx_eq_u64    [ 242  242  250  250  242  242  218] is WRITES_EXEC when 2;
        v_cmpx_le_u64    [ 243  243  251  251  243  243  219] is WRITES_EXEC when 3;
        v_cmpx_gt_u64    [ 244  244  252  252  244  244  220] is WRITES_EXEC when 4;
        v_cmpx_ne_u64    [ 245  245  253  253  245  245  221] is WRITES_EXEC when 5;
        v_cmpx_ge_u64    [ 246  246  254  254  246  246  222] is WRITES_EXEC when 6;
    }
} } }
pub(super) use compare;
