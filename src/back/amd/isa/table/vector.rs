//! Vector arithmetic, interpolation and export. `Valu` numbers are those of the VOP3 encoding.

macro_rules! vector { ([$next:ident $($later:ident)*] $($rows:tt)*) => { $next! { [$($later)*] $($rows)*
    //                          600  700  803  900 1010 1030 1100 1150 1201
    Valu (=) {
        v_nop                 [ 384  384  320  320  384  384  384];
    }
    Valu (B32 = B32) {
        v_mov_b32             [ 385  385  321  321  385  385  385];
        v_not_b32             [ 439  439  363  363  439  439  439];
        v_bfrev_b32           [ 440  440  364  364  440  440  440];
        v_ffbh_u32            [ 441  441  365  365  441  441  441], Gfx1100 "v_clz_i32_u32";
        v_ffbl_b32            [ 442  442  366  366  442  442  442], Gfx1100 "v_ctz_i32_b32";
        v_ffbh_i32            [ 443  443  367  367  443  443  443], Gfx1100 "v_cls_i32";
        v_movrels_b32         [ 451  451  375   __  451  451  451] is READS_M0;
        v_movreld_b32         [ 450  450  374   __  450  450  450] is READS_M0;
        v_readfirstlane_b32   [ 386  386  322  322  386  386  386] is SCALAR_RESULT | SHORT_ONLY;
        v_permlane64_b32      [  __   __   __   __   __   __  487] is SHORT_ONLY;
    }
    Valu (B32 B32 = B32 B32) {
        v_swap_b32            [  __   __   __  401  485  485  485] is SHORT_ONLY;
    }
    Valu (B32 = B32 B32) {
        v_readlane_b32        [ 257  257  649  649  864  864  864] is SCALAR_RESULT;
        v_add_nc_u32          [  __   __   __  308  293  293  293] is COMMUTATIVE | SATURATES, Gfx900 "v_add_u32";
        v_add_nc_i32          [  __   __   __  668  895  895  806] is COMMUTATIVE | SATURATES, Gfx900 "v_add_i32";
        v_mul_i32_i24         [ 265  265  262  262  265  265  265] is COMMUTATIVE | SATURATES;
        v_mul_hi_i32_i24      [ 266  266  263  263  266  266  266] is COMMUTATIVE;
        v_mul_u32_u24         [ 267  267  264  264  267  267  267] is COMMUTATIVE | SATURATES;
        v_mul_hi_u32_u24      [ 268  268  265  265  268  268  268] is COMMUTATIVE;
        v_mul_lo_u32          [ 361  361  645  645  361  361  812] is COMMUTATIVE;
        v_mul_hi_u32          [ 362  362  646  646  362  362  813] is COMMUTATIVE;
        v_mul_hi_i32          [ 364  364  647  647  364  364  814] is COMMUTATIVE;
        v_min_i32             [ 273  273  268  268  273  273  273] is COMMUTATIVE;
        v_min_u32             [ 275  275  270  270  275  275  275] is COMMUTATIVE;
        v_max_i32             [ 274  274  269  269  274  274  274] is COMMUTATIVE;
        v_max_u32             [ 276  276  271  271  276  276  276] is COMMUTATIVE;
        v_and_b32             [ 283  283  275  275  283  283  283] is COMMUTATIVE;
        v_or_b32              [ 284  284  276  276  284  284  284] is COMMUTATIVE;
        v_xor_b32             [ 285  285  277  277  285  285  285] is COMMUTATIVE;
        v_xnor_b32            [  __   __   __   __  286  286  286] is COMMUTATIVE;
        v_sub_nc_u32          [  __   __   __  309  294  294  294] is SATURATES swap v_subrev_nc_u32,
            Gfx900 "v_sub_u32";
        v_subrev_nc_u32       [  __   __   __  310  295  295  295] is SATURATES swap v_sub_nc_u32,
            Gfx900 "v_subrev_u32";
        v_sub_nc_i32          [  __   __   __  669  886  886  805] is SATURATES, Gfx900 "v_sub_i32";
        v_lshl_b32            [ 281  281   __   __   __   __   __] swap v_lshlrev_b32;
        v_lshlrev_b32         [ 282  282  274  274  282  282  280] swap v_lshl_b32;
        v_lshr_b32            [ 277  277   __   __   __   __   __] swap v_lshrrev_b32;
        v_lshrrev_b32         [ 278  278  272  272  278  278  281] swap v_lshr_b32;
        v_ashr_i32            [ 279  279   __   __   __   __   __] swap v_ashrrev_i32;
        v_ashrrev_i32         [ 280  280  273  273  280  280  282] swap v_ashr_i32;
        v_bfm_b32             [ 286  286  659  659  867  867  797];
        v_bcnt_u32_b32        [ 290  290  651  651  868  868  798];
        v_mbcnt_lo_u32_b32    [ 291  291  652  652  869  869  799];
        v_mbcnt_hi_u32_b32    [ 292  292  653  653  870  870  800];
        v_cvt_pk_u16_u32      [ 304  304  663  663  874  874  803];
        v_cvt_pk_i16_i32      [ 305  305  664  664  875  875  804];
    }
    Valu (B32 = B32 B32 B32) {
        v_writelane_b32       [ 258  258  650  650  865  865  865] is TIED;
        v_mad_i32_i24         [ 322  322  450  450  322  322  522] is COMMUTATIVE | SATURATES;
        v_mad_u32_u24         [ 323  323  451  451  323  323  523] is COMMUTATIVE | SATURATES;
        v_min3_i32            [ 338  338  465  465  338  338  538] is COMMUTATIVE;
        v_min3_u32            [ 339  339  466  466  339  339  539] is COMMUTATIVE;
        v_max3_i32            [ 341  341  468  468  341  341  541] is COMMUTATIVE;
        v_max3_u32            [ 342  342  469  469  342  342  542] is COMMUTATIVE;
        v_med3_i32            [ 344  344  471  471  344  344  544] is COMMUTATIVE;
        v_med3_u32            [ 345  345  472  472  345  345  545] is COMMUTATIVE;
        v_minmax_i32          [  __   __   __   __   __   __  613] is COMMUTATIVE;
        v_minmax_u32          [  __   __   __   __   __   __  611] is COMMUTATIVE;
        v_maxmin_i32          [  __   __   __   __   __   __  612] is COMMUTATIVE;
        v_maxmin_u32          [  __   __   __   __   __   __  610] is COMMUTATIVE;
        v_xor3_b32            [  __   __   __   __  376  376  576] is COMMUTATIVE;
        v_or3_b32             [  __   __   __  514  882  882  600] is COMMUTATIVE;
        v_and_or_b32          [  __   __   __  513  881  881  599] is COMMUTATIVE;
        v_add3_u32            [  __   __   __  511  877  877  597] is COMMUTATIVE;
        v_xad_u32             [  __   __   __  499  837  837  581] is COMMUTATIVE;
        v_add_lshl_u32        [  __   __   __  510  839  839  583] is COMMUTATIVE;
        v_sad_u8              [ 346  346  473  473  346  346  546] is COMMUTATIVE | SATURATES;
        v_sad_u16             [ 348  348  475  475  348  348  548] is COMMUTATIVE | SATURATES;
        v_sad_u32             [ 349  349  476  476  349  349  549] is COMMUTATIVE | SATURATES;
        v_lerp_u8             [ 333  333  461  461  333  333  533] is COMMUTATIVE;
        v_bfe_u32             [ 328  328  456  456  328  328  528];
        v_bfe_i32             [ 329  329  457  457  329  329  529];
        v_bfi_b32             [ 330  330  458  458  330  330  530];
        v_alignbit_b32        [ 334  334  462  462  334  334  534];
        v_alignbyte_b32       [ 335  335  463  463  335  335  535];
        v_perm_b32            [  __   __  493  493  836  836  580];
        v_lshl_or_b32         [  __   __   __  512  879  879  598];
        v_lshl_add_u32        [  __   __   __  509  838  838  582];
        v_msad_u8             [ 369  369  484  484  369  369  569] is SATURATES;
        v_dot4c_i32_i8        [  __   __   __   __   __  269   __] is COMMUTATIVE | TIED | SHORT_ONLY;
    }
    Valu (B32 = B32 B32 B32 B32) {
        v_permlane16_b32      [  __   __   __   __  887  887  603] is TIED;
        v_permlanex16_b32     [  __   __   __   __  888  888  604] is TIED;
    }
    Valu (B32 = F32 F32 Mask) {
        v_cndmask_b32         [ 256  256  256  256  257  257  257];
    }
    Valu (F32 = F32) {
        v_trunc_f32           [ 417  417  348  348  417  417  417];
        v_ceil_f32            [ 418  418  349  349  418  418  418];
        v_rndne_f32           [ 419  419  350  350  419  419  419];
        v_floor_f32           [ 420  420  351  351  420  420  420];
        v_fract_f32           [ 416  416  347  347  416  416  416];
        v_frexp_mant_f32      [ 448  448  372  372  448  448  448];
        v_rcp_f32             [ 426  426  354  354  426  426  426] is TRANSCENDENTAL;
        v_rsq_f32             [ 430  430  356  356  430  430  430] is TRANSCENDENTAL;
        v_sqrt_f32            [ 435  435  359  359  435  435  435] is TRANSCENDENTAL;
        v_exp_f32             [ 421  421  352  352  421  421  421] is TRANSCENDENTAL;
        v_log_f32             [ 423  423  353  353  423  423  423] is TRANSCENDENTAL;
        v_sin_f32             [ 437  437  361  361  437  437  437] is TRANSCENDENTAL;
        v_cos_f32             [ 438  438  362  362  438  438  438] is TRANSCENDENTAL;
        v_rcp_iflag_f32       [ 427  427  355  355  427  427  427] is TRANSCENDENTAL;
    }
    Valu (F32 = F32 F32) {
        v_add_f32             [ 259  259  257  257  259  259  259] is COMMUTATIVE;
        v_mul_f32             [ 264  264  261  261  264  264  264] is COMMUTATIVE;
        v_min_f32             [ 271  271  266  266  271  271  271  271  277] is COMMUTATIVE, Gfx1201 "v_min_num_f32";
        v_max_f32             [ 272  272  267  267  272  272  272  272  278] is COMMUTATIVE, Gfx1201 "v_max_num_f32";
        v_sub_f32             [ 260  260  258  258  260  260  260] swap v_subrev_f32;
        v_subrev_f32          [ 261  261  259  259  261  261  261] swap v_sub_f32;
        v_mul_legacy_f32      [ 263  263  260  260  263  263  263] is COMMUTATIVE, Gfx1100 "v_mul_dx9_zero_f32";
    }
    Valu (F32 = F32 F32 F32) {
        v_fma_f32             [ 331  331  459  459  331  331  531] is COMMUTATIVE;
        v_div_fixup_f32       [ 351  351  478  478  351  351  551];
        v_mad_f32             [ 321  321  449  449  321   __   __] is COMMUTATIVE;
        v_min3_f32            [ 337  337  464  464  337  337  537  537  553] is COMMUTATIVE, Gfx1201 "v_min3_num_f32";
        v_max3_f32            [ 340  340  467  467  340  340  540  540  554] is COMMUTATIVE, Gfx1201 "v_max3_num_f32";
        v_med3_f32            [ 343  343  470  470  343  343  543  543  561] is COMMUTATIVE, Gfx1201 "v_med3_num_f32";
        v_minmax_f32          [  __   __   __   __   __   __  607  607  616] is COMMUTATIVE,
            Gfx1201 "v_minmax_num_f32";
        v_maxmin_f32          [  __   __   __   __   __   __  606  606  617] is COMMUTATIVE,
            Gfx1201 "v_maxmin_num_f32";
        v_mac_f32             [ 287  287  278  278  287   __   __] is COMMUTATIVE | TIED;
        v_fmac_f32            [  __   __   __   __  299  299  299] is COMMUTATIVE | TIED;
        v_madak_f32           [ 289  289  280  280  289   __   __] is COMMUTATIVE | LITERAL | SHORT_ONLY;
        v_fmaak_f32           [  __   __   __   __  301  301  301] is COMMUTATIVE | LITERAL | SHORT_ONLY;
        v_madmk_f32           [ 288  288  279  279  288   __   __] is LITERAL | SHORT_ONLY;
        v_fmamk_f32           [  __   __   __   __  300  300  300] is LITERAL | SHORT_ONLY;
        v_div_fmas_f32        [ 367  367  482  482  367  367  567] is READS_VCC;
        v_mad_legacy_f32      [ 320  320  448  448  320   __   __] is COMMUTATIVE;
        v_fma_legacy_f32      [  __   __   __   __   __  320  521] is COMMUTATIVE, Gfx1100 "v_fma_dx9_zero_f32";
        v_mac_legacy_f32      [ 262  262   __   __  262   __   __] is COMMUTATIVE | TIED;
        v_fmac_legacy_f32     [  __   __   __   __   __  262  262  262   __] is COMMUTATIVE | TIED,
            Gfx1100 "v_fmac_dx9_zero_f32";
        v_cubeid_f32          [ 324  324  452  452  324  324  524];
        v_cubesc_f32          [ 325  325  453  453  325  325  525];
        v_cubetc_f32          [ 326  326  454  454  326  326  526];
        v_cubema_f32          [ 327  327  455  455  327  327  527];
    }
    Valu (F32 Mask = F32 F32 F32) {
        v_div_scale_f32       [ 365  365  480  480  365  365  764];
    }
    Valu (F32 = F32 B32) {
        v_ldexp_f32           [ 299  299  648  648  866  866  796];
    }
    Valu (F16 = F16) {
        v_trunc_f16           [  __   __  390  390  477  477  477];
        v_ceil_f16            [  __   __  389  389  476  476  476];
        v_rndne_f16           [  __   __  391  391  478  478  478];
        v_floor_f16           [  __   __  388  388  475  475  475];
        v_fract_f16           [  __   __  392  392  479  479  479];
        v_frexp_mant_f16      [  __   __  386  386  473  473  473];
        v_rcp_f16             [  __   __  381  381  468  468  468] is TRANSCENDENTAL;
        v_rsq_f16             [  __   __  383  383  470  470  470] is TRANSCENDENTAL;
        v_sqrt_f16            [  __   __  382  382  469  469  469] is TRANSCENDENTAL;
        v_exp_f16             [  __   __  385  385  472  472  472] is TRANSCENDENTAL;
        v_log_f16             [  __   __  384  384  471  471  471] is TRANSCENDENTAL;
        v_sin_f16             [  __   __  393  393  480  480  480] is TRANSCENDENTAL;
        v_cos_f16             [  __   __  394  394  481  481  481] is TRANSCENDENTAL;
    }
    Valu (F16 = F16 F16) {
        v_add_f16             [  __   __  287  287  306  306  306] is COMMUTATIVE;
        v_mul_f16             [  __   __  290  290  309  309  309] is COMMUTATIVE;
        v_min_f16             [  __   __  302  302  314  314  314  314  304] is COMMUTATIVE, Gfx1201 "v_min_num_f16";
        v_max_f16             [  __   __  301  301  313  313  313  313  305] is COMMUTATIVE, Gfx1201 "v_max_num_f16";
        v_sub_f16             [  __   __  288  288  307  307  307] swap v_subrev_f16;
        v_subrev_f16          [  __   __  289  289  308  308  308] swap v_sub_f16;
    }
    Valu (F16 = F16 F16 F16) {
        v_fma_f16             [  __   __  494  518  843  843  584] is COMMUTATIVE;
        v_div_fixup_f16       [  __   __  495  519  863  863  596];
        v_mad_f16             [  __   __  490  515   __   __   __] is COMMUTATIVE;
        v_min3_f16            [  __   __   __  500  849  849  585  585  555] is COMMUTATIVE, Gfx1201 "v_min3_num_f16";
        v_max3_f16            [  __   __   __  503  852  852  588  588  556] is COMMUTATIVE, Gfx1201 "v_max3_num_f16";
        v_med3_f16            [  __   __   __  506  855  855  591  591  562] is COMMUTATIVE, Gfx1201 "v_med3_num_f16";
        v_minmax_f16          [  __   __   __   __   __   __  609  609  618] is COMMUTATIVE,
            Gfx1201 "v_minmax_num_f16";
        v_maxmin_f16          [  __   __   __   __   __   __  608  608  619] is COMMUTATIVE,
            Gfx1201 "v_maxmin_num_f16";
        v_mac_f16             [  __   __  291  291   __   __   __] is COMMUTATIVE | TIED;
        v_fmac_f16            [  __   __   __   __  310  310  310] is COMMUTATIVE | TIED;
        v_madak_f16           [  __   __  293  293   __   __   __] is COMMUTATIVE | LITERAL | SHORT_ONLY;
        v_fmaak_f16           [  __   __   __   __  312  312  312] is COMMUTATIVE | LITERAL | SHORT_ONLY;
        v_madmk_f16           [  __   __  292  292   __   __   __] is LITERAL | SHORT_ONLY;
        v_fmamk_f16           [  __   __   __   __  311  311  311] is LITERAL | SHORT_ONLY;
    }
    Valu (F16 = F16 B16) {
        v_ldexp_f16           [  __   __  307  307  315  315  315];
    }
    Valu (F64 = F64) {
        v_trunc_f64           [  __  407  343  343  407  407  407];
        v_ceil_f64            [  __  408  344  344  408  408  408];
        v_rndne_f64           [  __  409  345  345  409  409  409];
        v_floor_f64           [  __  410  346  346  410  410  410];
        v_fract_f64           [ 446  446  370  370  446  446  446];
        v_frexp_mant_f64      [ 445  445  369  369  445  445  445];
        v_rcp_f64             [ 431  431  357  357  431  431  431] is TRANSCENDENTAL;
        v_rsq_f64             [ 433  433  358  358  433  433  433] is TRANSCENDENTAL;
        v_sqrt_f64            [ 436  436  360  360  436  436  436] is TRANSCENDENTAL;
    }
    Valu (F64 = F64 F64) {
        v_add_f64             [ 356  356  640  640  356  356  807  807  258] is COMMUTATIVE;
        v_mul_f64             [ 357  357  641  641  357  357  808  808  262] is COMMUTATIVE;
        v_min_f64             [ 358  358  642  642  358  358  809  809  269] is COMMUTATIVE, Gfx1201 "v_min_num_f64";
        v_max_f64             [ 359  359  643  643  359  359  810  810  270] is COMMUTATIVE, Gfx1201 "v_max_num_f64";
    }
    Valu (F64 = F64 F64 F64) {
        v_fma_f64             [ 332  332  460  460  332  332  532] is COMMUTATIVE;
        v_div_fixup_f64       [ 352  352  479  479  352  352  552];
        v_div_fmas_f64        [ 368  368  483  483  368  368  568] is READS_VCC;
    }
    Valu (F64 Mask = F64 F64 F64) {
        v_div_scale_f64       [ 366  366  481  481  366  366  765];
    }
    Valu (F64 = F64 B32) {
        v_ldexp_f64           [ 360  360  644  644  360  360  811];
        v_trig_preop_f64      [ 372  372  658  658  372  372  815];
    }
    Valu (F32 = B32) {
        v_cvt_f32_i32         [ 389  389  325  325  389  389  389];
        v_cvt_f32_u32         [ 390  390  326  326  390  390  390];
        v_cvt_f32_ubyte0      [ 401  401  337  337  401  401  401];
        v_cvt_f32_ubyte1      [ 402  402  338  338  402  402  402];
        v_cvt_f32_ubyte2      [ 403  403  339  339  403  403  403];
        v_cvt_f32_ubyte3      [ 404  404  340  340  404  404  404];
        v_cvt_off_f32_i4      [ 398  398  334  334  398  398  398];
    }
    Valu (B32 = F32) {
        v_cvt_u32_f32         [ 391  391  327  327  391  391  391];
        v_cvt_i32_f32         [ 392  392  328  328  392  392  392];
        v_cvt_rpi_i32_f32     [ 396  396  332  332  396  396  396], Gfx1100 "v_cvt_nearest_i32_f32";
        v_cvt_flr_i32_f32     [ 397  397  333  333  397  397  397], Gfx1100 "v_cvt_floor_i32_f32";
        v_frexp_exp_i32_f32   [ 447  447  371  371  447  447  447];
    }
    Valu (F64 = B32) {
        v_cvt_f64_i32         [ 388  388  324  324  388  388  388];
        v_cvt_f64_u32         [ 406  406  342  342  406  406  406];
    }
    Valu (B32 = F64) {
        v_cvt_i32_f64         [ 387  387  323  323  387  387  387];
        v_cvt_u32_f64         [ 405  405  341  341  405  405  405];
        v_frexp_exp_i32_f64   [ 444  444  368  368  444  444  444];
    }
    Valu (F32 = F64) {
        v_cvt_f32_f64         [ 399  399  335  335  399  399  399];
    }
    Valu (F64 = F32) {
        v_cvt_f64_f32         [ 400  400  336  336  400  400  400];
    }
    Valu (F16 = F32) {
        v_cvt_f16_f32         [ 394  394  330  330  394  394  394];
    }
    Valu (F32 = F16) {
        v_cvt_f32_f16         [ 395  395  331  331  395  395  395];
    }
    Valu (F16 = B16) {
        v_cvt_f16_u16         [  __   __  377  377  464  464  464];
        v_cvt_f16_i16         [  __   __  378  378  465  465  465];
    }
    Valu (B16 = F16) {
        v_cvt_u16_f16         [  __   __  379  379  466  466  466];
        v_cvt_i16_f16         [  __   __  380  380  467  467  467];
        v_frexp_exp_i16_f16   [  __   __  387  387  474  474  474];
    }
    Valu (B32 = F32 F32) {
        v_cvt_pkrtz_f16_f32   [ 303  303  662  662  303  303  303], Gfx1100 "v_cvt_pk_rtz_f16_f32";
        v_cvt_pknorm_i16_f32  [ 301  301  660  660  872  872  801], Gfx1100 "v_cvt_pk_norm_i16_f32";
        v_cvt_pknorm_u16_f32  [ 302  302  661  661  873  873  802], Gfx1100 "v_cvt_pk_norm_u16_f32";
    }
    Valu (B32 = F16 F16) {
        v_pack_b32_f16        [  __   __   __  672  785  785  785];
        v_cvt_pknorm_i16_f16  [  __   __   __  665  786  786  786], Gfx1100 "v_cvt_pk_norm_i16_f16";
        v_cvt_pknorm_u16_f16  [  __   __   __  666  787  787  787], Gfx1100 "v_cvt_pk_norm_u16_f16";
    }
    Valu (B32 = F32 B32 B32) {
        v_cvt_pk_u8_f32       [ 350  350  477  477  350  350  550];
    }
    Valu (B32 Mask = B32 B32) {
        v_add_co_u32          [ 293  293  281  281  783  783  768] is COMMUTATIVE | SATURATES,
            Gfx600..Gfx700 "v_add_i32", Gfx803 "v_add_u32";
        v_sub_co_u32          [ 294  294  282  282  784  784  769] is SATURATES swap v_subrev_co_u32,
            Gfx600..Gfx700 "v_sub_i32", Gfx803 "v_sub_u32";
        v_subrev_co_u32       [ 295  295  283  283  793  793  770] is SATURATES swap v_sub_co_u32,
            Gfx600..Gfx700 "v_subrev_i32", Gfx803 "v_subrev_u32";
    }
    Valu (B32 Mask = B32 B32 Mask) {
        v_add_co_ci_u32       [ 296  296  284  284  296  296  288] is COMMUTATIVE | SATURATES,
            Gfx600..Gfx803 "v_addc_u32", Gfx900 "v_addc_co_u32";
        v_sub_co_ci_u32       [ 297  297  285  285  297  297  289] is SATURATES swap v_subrev_co_ci_u32,
            Gfx600..Gfx803 "v_subb_u32", Gfx900 "v_subb_co_u32";
        v_subrev_co_ci_u32    [ 298  298  286  286  298  298  290] is SATURATES swap v_sub_co_ci_u32,
            Gfx600..Gfx803 "v_subbrev_u32", Gfx900 "v_subbrev_co_u32";
    }
    Valu (B16 = B16) {
        v_mov_b16             [  __   __   __   __   __   __  412];
        v_not_b16             [  __   __   __   __   __   __  489];
    }
    Valu (B32 = B16) {
        v_cvt_u32_u16         [  __   __   __   __   __   __  491];
        v_cvt_i32_i16         [  __   __   __   __   __   __  490];
    }
    Valu (B32 = B16 B16 B32) {
        v_mad_u32_u16         [  __   __   __  497  883  883  601] is COMMUTATIVE | SATURATES;
        v_mad_i32_i16         [  __   __   __  498  885  885  602] is COMMUTATIVE | SATURATES;
    }
    Valu (B64 = B32 B64) {
        v_lshlrev_b64         [  __   __  655  655  767  767  828  828  287];
        v_lshrrev_b64         [  __   __  656  656  768  768  829];
    }
    Valu (B64 = B32 I64) {
        v_ashrrev_i64         [  __   __  657  657  769  769  830];
    }
    Valu (B64 = B64 B32) {
        v_lshl_b64            [ 353  353   __   __   __   __   __];
        v_lshr_b64            [ 354  354   __   __   __   __   __];
    }
    Valu (B64 = I64 B32) {
        v_ashr_i64            [ 355  355   __   __   __   __   __];
    }
    Valu (B64 Mask = B32 B32 B64) {
        v_mad_u64_u32         [  __  374  488  488  374  374  766] is COMMUTATIVE | SATURATES,
            Gfx1201 "v_mad_co_u64_u32";
    }
    Valu (B64 Mask = B32 B32 I64) {
        v_mad_i64_i32         [  __  375  489  489  375  375  767] is COMMUTATIVE | SATURATES,
            Gfx1201 "v_mad_co_i64_i32";
    }
    Valu (B16 = B16 B16) {
        v_add_nc_u16          [  __   __  294  294  771  771  771] is COMMUTATIVE | SATURATES,
            Gfx803..Gfx900 "v_add_u16";
        v_add_nc_i16          [  __   __   __  670  781  781  781] is COMMUTATIVE | SATURATES, Gfx900 "v_add_i16";
        v_mul_lo_u16          [  __   __  297  297  773  773  773] is COMMUTATIVE;
        v_min_u16             [  __   __  305  305  779  779  779] is COMMUTATIVE;
        v_min_i16             [  __   __  306  306  780  780  780] is COMMUTATIVE;
        v_max_u16             [  __   __  303  303  777  777  777] is COMMUTATIVE;
        v_max_i16             [  __   __  304  304  778  778  778] is COMMUTATIVE;
        v_and_b16             [  __   __   __   __   __   __  866] is COMMUTATIVE;
        v_or_b16              [  __   __   __   __   __   __  867] is COMMUTATIVE;
        v_xor_b16             [  __   __   __   __   __   __  868] is COMMUTATIVE;
        v_sub_nc_u16          [  __   __  295  295  772  772  772] is SATURATES swap v_subrev_u16,
            Gfx803..Gfx900 "v_sub_u16";
        v_sub_nc_i16          [  __   __   __  671  782  782  782] is SATURATES, Gfx900 "v_sub_i16";
        v_subrev_u16          [  __   __  296  296   __   __   __] is SATURATES swap v_sub_nc_u16;
        v_lshlrev_b16         [  __   __  298  298  788  788  824];
        v_lshrrev_b16         [  __   __  299  299  775  775  825];
        v_ashrrev_i16         [  __   __  300  300  776  776  826];
    }
    Valu (B16 = B16 B16 B16) {
        v_mad_u16             [  __   __  491  516  832  832  577] is COMMUTATIVE | SATURATES;
        v_mad_i16             [  __   __  492  517  862  862  595] is COMMUTATIVE | SATURATES;
        v_min3_u16            [  __   __   __  502  851  851  587] is COMMUTATIVE;
        v_min3_i16            [  __   __   __  501  850  850  586] is COMMUTATIVE;
        v_max3_u16            [  __   __   __  505  854  854  590] is COMMUTATIVE;
        v_max3_i16            [  __   __   __  504  853  853  589] is COMMUTATIVE;
        v_med3_u16            [  __   __   __  508  857  857  593] is COMMUTATIVE;
        v_med3_i16            [  __   __   __  507  856  856  592] is COMMUTATIVE;
    }
    Valu (F32 = PackedF16 PackedF16 F32) {
        v_dot2c_f32_f16       [  __   __   __   __   __  258  258  258   __] is COMMUTATIVE | TIED | SHORT_ONLY,
            Gfx1100 "v_dot2acc_f32_f16";
    }
    Valu (PackedF16 = PackedF16 PackedF16 PackedF16) {
        v_pk_fmac_f16         [  __   __   __   __  316  316  316] is COMMUTATIVE | TIED | SHORT_ONLY;
    }
    Vop3p (PackedB16 = PackedB16 PackedB16) {
        v_pk_mul_lo_u16       [  __   __   __    1    1    1    1] is COMMUTATIVE;
        v_pk_add_i16          [  __   __   __    2    2    2    2] is COMMUTATIVE | SATURATES;
        v_pk_add_u16          [  __   __   __   10   10   10   10] is COMMUTATIVE | SATURATES;
        v_pk_min_i16          [  __   __   __    8    8    8    8] is COMMUTATIVE;
        v_pk_min_u16          [  __   __   __   13   13   13   13] is COMMUTATIVE;
        v_pk_max_i16          [  __   __   __    7    7    7    7] is COMMUTATIVE;
        v_pk_max_u16          [  __   __   __   12   12   12   12] is COMMUTATIVE;
        v_pk_sub_i16          [  __   __   __    3    3    3    3] is SATURATES;
        v_pk_sub_u16          [  __   __   __   11   11   11   11] is SATURATES;
        v_pk_lshlrev_b16      [  __   __   __    4    4    4    4];
        v_pk_lshrrev_b16      [  __   __   __    5    5    5    5];
        v_pk_ashrrev_i16      [  __   __   __    6    6    6    6];
    }
    Vop3p (PackedB16 = PackedB16 PackedB16 PackedB16) {
        v_pk_mad_i16          [  __   __   __    0    0    0    0] is COMMUTATIVE | SATURATES;
        v_pk_mad_u16          [  __   __   __    9    9    9    9] is COMMUTATIVE | SATURATES;
    }
    Vop3p (PackedF16 = PackedF16 PackedF16) {
        v_pk_add_f16          [  __   __   __   15   15   15   15] is COMMUTATIVE;
        v_pk_mul_f16          [  __   __   __   16   16   16   16] is COMMUTATIVE;
        v_pk_min_f16          [  __   __   __   17   17   17   17   17   27] is COMMUTATIVE,
            Gfx1201 "v_pk_min_num_f16";
        v_pk_max_f16          [  __   __   __   18   18   18   18   18   28] is COMMUTATIVE,
            Gfx1201 "v_pk_max_num_f16";
    }
    Vop3p (PackedF16 = PackedF16 PackedF16 PackedF16) {
        v_pk_fma_f16          [  __   __   __   14   14   14   14] is COMMUTATIVE;
    }
    Vop3p (F32 = PackedF16 PackedF16 F32) {
        v_dot2_f32_f16        [  __   __   __   __   __   19   19] is COMMUTATIVE;
    }
    Vop3p (Variable = Variable Variable Variable) {
        v_wmma_f32_16x16x16_f16 [ __  __   __   __   __   __   64] is MATRIX;
        v_wmma_f16_16x16x16_f16 [ __  __   __   __   __   __   66] is MATRIX;
        v_wmma_i32_16x16x16_iu8 [ __  __   __   __   __   __   68] is MATRIX | SATURATES;
    }
    Vop3p (B32 = PackedB16 PackedB16 B32) {
        v_dot2_i32_i16        [  __   __   __   __   __   20   __] is COMMUTATIVE | SATURATES;
        v_dot2_u32_u16        [  __   __   __   __   __   21   __] is COMMUTATIVE | SATURATES;
    }
    Vop3p (B32 = B32 B32 B32) {
        v_dot4_i32_i8         [  __   __   __   __   __   22   __] is COMMUTATIVE | SATURATES;
        v_dot4_u32_u8         [  __   __   __   __   __   23   23] is COMMUTATIVE | SATURATES;
        v_dot8_i32_i4         [  __   __   __   __   __   24   __] is COMMUTATIVE | SATURATES;
        v_dot8_u32_u4         [  __   __   __   __   __   25   25] is COMMUTATIVE | SATURATES;
        v_dot4_i32_iu8        [  __   __   __   __   __   __   22] is COMMUTATIVE | SATURATES;
    }
    Vop3p (F32 = F32 F32 F32) {
        v_fma_mix_f32         [  __   __   __   __   32   32   32] is COMMUTATIVE | MIXED;
        v_mad_mix_f32         [  __   __   __   32   __   __   __] is COMMUTATIVE | MIXED;
    }
    Vop3p (F16 = F32 F32 F32) {
        v_fma_mixlo_f16       [  __   __   __   __   33   33   33] is COMMUTATIVE | MIXED | LOW_HALF;
        v_mad_mixlo_f16       [  __   __   __   33   __   __   __] is COMMUTATIVE | MIXED | LOW_HALF;
        v_fma_mixhi_f16       [  __   __   __   __   34   34   34] is COMMUTATIVE | MIXED | HIGH_HALF;
        v_mad_mixhi_f16       [  __   __   __   34   __   __   __] is COMMUTATIVE | MIXED | HIGH_HALF;
    }
    Vintrp (F32 = F32) {
        v_interp_p1_f32       [   0    0    0    0    0    0   __] is READS_M0;
    }
    Vintrp (F32 = F32 F32) {
        v_interp_p2_f32       [   1    1    1    1    1    1   __] is READS_M0 | TIED;
    }
    Vintrp (F32 = B32) {
        v_interp_mov_f32      [   2    2    2    2    2    2   __] is READS_M0;
    }
    Ldsdir (F32 =) {
        lds_param_load        [  __   __   __   __   __   __    0] is READS_M0, Gfx1201 "ds_param_load";
    }
    Vinterp (F32 = F32 F32 F32) {
        v_interp_p10_f32      [  __   __   __   __   __   __    0];
        v_interp_p2_f32_inreg [  __   __   __   __   __   __    1], Gfx1100 "v_interp_p2_f32";
    }
    Exp (= B32 B32 B32 B32) {
        exp                   [   0    0    0    0    0    0    0], Gfx1201 "export";
    }
} } }
pub(super) use vector;
