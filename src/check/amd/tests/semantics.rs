//! What C can't reach: moves between lanes, modifiers, buffers, interpolation and images.

use super::*;
use crate::back::amd::isa::{BufferFormat, Numeric, Reg};
use crate::check::image::{Image, Level, Sample};
use crate::ir::Dimension;

fn assert_v2(run: Option<Run>, text: &str, expected: impl Fn(u32) -> u32) {
    let Some(run) = run else { return };
    assert_eq!(run.outcome, Ok(()), "{text}");
    let v2 = run.waves[0].vector(Reg::vgpr(2));
    assert_eq!((v2.lanes.to_vec(), v2.undefined), ((0..64).map(expected).collect(), 0), "{text}");
}

/// v2 starts as 999 and must end as `expected` says for each lane.
fn check(generation: Generation, text: &str, expected: impl Fn(u32) -> u32) {
    assert_v2(run_with(generation, text, |wave, _| wave.set_vgpr(2, |_| 999)), text, expected);
}

#[test]
fn lanes_move() {
    check(Gfx1030, "v_mov_b32_dpp v2, v0 quad_perm:[1,0,3,2]", |lane| lane ^ 1);
    check(Gfx1030, "v_mov_b32_dpp v2, v0 row_shr:2", |lane| if lane % 16 < 2 { 999 } else { lane - 2 });
    check(Gfx1030, "v_mov_b32_dpp v2, v0 row_shl:1 bound_ctrl:1", |lane| if lane % 16 == 15 { 0 } else { lane + 1 });
    check(Gfx1030, "v_mov_b32_dpp v2, v0 row_mirror row_mask:1 bank_mask:2", |lane| {
        if lane / 4 == 1 { 15 - lane } else { 999 }
    });
    check(Gfx900, "v_mov_b32_dpp v2, v0 row_bcast:15 row_mask:0xa", |lane| {
        if lane & 16 == 0 { 999 } else { lane / 16 * 16 - 1 }
    });
    check(Gfx1030, "v_mov_b32_dpp v2, v0 dpp8:[7,6,5,4,3,2,1,0]", |lane| lane ^ 7);
    check(Gfx1030, "v_permlanex16_b32 v2, v0, -1, -1", |lane| (lane ^ 16) | 15);
    check(Gfx1100, "v_permlane64_b32 v2, v0", |lane| lane ^ 32);
    check(Gfx1030, "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,8)", |lane| lane ^ 8);
    check(Gfx900, "v_mov_b32 v3, 160; ds_bpermute_b32 v2, v3, v0", |_| 40);
    check(Gfx1030, "v_mov_b32 v3, 160; ds_bpermute_b32 v2, v3, v0", |lane| lane & 32 | 8);
    check(Gfx1030, "v_readlane_b32 s4, v0, 37; v_writelane_b32 v2, s4, 5", |lane| if lane == 5 { 37 } else { 999 });
    check(Gfx1030, "v_mbcnt_lo_u32_b32 v2, -2, 0; v_mbcnt_hi_u32_b32 v2, -1, v2", |lane| lane.max(1) - 1);
    check(Gfx1030, "s_wqm_b64 exec, 0x20; v_mov_b32 v2, 1", |lane| if lane / 4 == 1 { 1 } else { 999 });
    check(Gfx1030, "s_mov_b32 exec_lo, 0; v_mov_b32 v16, v0; s_mov_b64 exec, -1; v_mov_b32 v2, v16", |lane| lane | 32);
}

#[test]
fn modifiers_and_halves() {
    for (generation, text, expected) in [
        (Gfx1030, "v_mul_f32_e64 v2, -|-4.0|, 0.5 mul:4", (-8f32).to_bits()),
        (Gfx1030, "v_sub_f32_e64 v2, 4.0, 1.0 clamp", 1f32.to_bits()),
        (Gfx1030, "v_mul_f32_e64 v2, 1.0, -v2", 1 << 31),
        (Gfx1030, "s_denorm_mode 15; v_mul_f32 v2, 1.0, v2", 999),
        (Gfx803, "v_max_f32 v2, 0, v2", 999),
        (Gfx1030, "v_med3_f32 v2, 0x7fc00000, 2.0, 1.0", 1f32.to_bits()),
        (Gfx1030, "v_cvt_pkrtz_f16_f32_e64 v2, 0x477ff000, -1.0", 0xbc00_7bff),
        (Gfx1030, "v_cubetc_f32 v2, 1.0, -4.0, 2.0", (-2f32).to_bits()),
        (Gfx1030, "v_cubeid_f32 v2, 1.0, -4.0, 2.0", 3f32.to_bits()),
        (Gfx1030, "v_fma_f16 v2, 1.0, 1.0, 1.0 op_sel:[0,0,0,1]", 0x4000_0000 | 999),
        (Gfx1030, "v_mov_b32 v2, -1; v_add_f16_e64 v2, 1.0, 1.0", 0xffff_4000),
        (Gfx900, "v_mov_b32 v2, -1; v_add_f16_e64 v2, 1.0, 1.0", 0x4000),
        (Gfx1030, "v_pk_add_f16 v2, 1.0, 2.0 op_sel_hi:[0,1] neg_lo:[0,1]", 0x3c00_bc00),
        (Gfx1030, "v_mov_b32_sdwa v2, sext(v2) dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0", 0xffe7_03e7),
        (Gfx1030, "v_sub_nc_u32_e64 v2, 1, v2 clamp", 0),
        (Gfx1030, "v_dot4_i32_i8 v2, -1, 0x01020304, v2", 989),
    ] {
        check(generation, text, |_| expected);
    }
}

#[test]
fn buffers_check_ranges_and_convert() {
    for generation in with_one_syntax() {
        let text = "v_lshlrev_b32 v3, 3, v0; buffer_load_dword v2, v3, s[0:3], 0 offen offset:4";
        check(generation, text, |lane| if lane < 32 { 101 + 2 * lane } else { 0 });

        let bytes = BufferFormat { bits: [8, 8, 0, 0], numeric: Numeric::Snorm };
        let text = "buffer_load_format_xyzw v[4:7], v0, s[0:3], 0 idxen; s_waitcnt vmcnt(0); v_add_f32 v2, v5, v7";
        let run = run_with(generation, text, |wave, memory| {
            let address = memory.global.allocate(vec![0, 127, 9, 9, 0, 128, 9, 9, 9, 9], false);
            wave.set_sgprs(0, &descriptor::vertex_buffer(generation, address, 4, 2, bytes));
        });
        assert_v2(run, text, |lane| [2f32, 0.0, 1.0][lane.min(2) as usize].to_bits());
    }
}

#[test]
fn attributes_are_interpolated_and_exported() {
    let older = "s_nop 0; v_interp_p1_f32 v2, v3, attr1.y; v_interp_p2_f32 v2, v4, attr1.y";
    let newer = "lds_param_load v5, attr1.y; v_interp_p10_f32 v2, v5, v3, v5; v_interp_p2_f32 v2, v5, v4, v2";
    for (generation, text) in [(Gfx900, older), (Gfx1030, older), (Gfx1100, newer)] {
        let text = format!("s_mov_b32 m0, 0; {text}; s_mov_b64 exec, 6; exp mrt1 off, v2, off, off done");
        let run = run_with(generation, &text, |wave, _| {
            wave.set_vgpr(3, |lane| (lane as f32).to_bits());
            wave.set_vgpr(4, |_| 0.5f32.to_bits());
            wave.attributes = [1f32, 7.0].map(|first| vec![[[first, 10.0, 4.0].map(f32::to_bits); 4]; 2]).to_vec();
        });
        if let Some(export) = run.as_ref().and_then(|run| run.waves[0].exports.first()) {
            assert_eq!(
                (export.target, export.lanes, export.channels[1].map(|lanes| lanes[1])),
                (1, 6, Some(13f32.to_bits()))
            );
        }
        assert_v2(run, &text, |lane| ((3 + 10 * lane + lane / 4 % 2 * 6) as f32).to_bits());
    }
}

#[test]
fn an_output_modifier_scales_a_minimum_on_every_generation() {
    for generation in [Gfx600, Gfx803, Gfx1030] {
        check(generation, "v_min_f32_e64 v2, 4.0, 1.0 mul:2", |_| 2f32.to_bits());
    }
}

#[test]
fn the_halves_of_a_pair_read_before_either_writes() {
    // The encoding of `v_dual_mov_b32 v2, v3 :: v_dual_add_nc_u32 v3, 5, v2`, which llvm-mc takes only for wave32.
    let pair = ".long 0xca200103, 0x02020485";
    check(Gfx1100, &format!("v_mov_b32 v2, 7; v_mov_b32 v3, v0; {pair}; v_add_nc_u32 v2, v2, v3"), |lane| lane + 12);
}

#[test]
fn the_reciprocal_of_a_double_is_only_an_estimate() {
    let text = "v_cvt_f64_u32 v[2:3], 3; v_rcp_f64 v[2:3], v[2:3]";
    let Some(run) = run(Gfx1030, text) else { return };
    let found = f64::from_bits(run.waves[0].lane(crate::back::amd::isa::Reg::vgpr(2), 2, 0));
    assert!((1e-12..1e-6).contains(&(found * 3.0 - 1.0).abs()), "{found}");
}

#[test]
fn images_get_the_parts_of_their_address() {
    let image = Image::new(5, Dimension::D2, false, false);
    let place = |lane: u32| [lane as f32 / 8.0, (lane / 2) as f32, 0.0];
    let prepare = |generation, wave: &mut Wave, memory: &mut Memory| {
        memory.images = vec![image.clone()];
        wave.set_sgprs(8, &descriptor::image(generation, 0, &image, descriptor::Form::Plain));
        wave.set_sgprs(16, &descriptor::sampler(3));
        wave.set_sgprs(20, &descriptor::sampler_for_gather(3));
        wave.set_vgpr(4, |_| 0x3f01);
        wave.set_vgpr(5, |_| 0.5f32.to_bits());
        (0..2).for_each(|axis| wave.set_vgpr(6 + axis, |lane| place(lane as u32)[usize::from(axis)].to_bits()));
    };
    let check = |generation, text: &str, expected: &dyn Fn(u32) -> u32| {
        let text = if generation < Gfx1010 { text.replace("dim:2D", "") } else { text.into() };
        assert_v2(run_with(generation, &text, |wave, memory| prepare(generation, wave, memory)), &text, expected);
    };
    let at = |lane, level| Sample {
        sampler: 3,
        coordinates: place(lane),
        level,
        min_level: None,
        offset: [0; 3],
        compare: None,
    };
    for generation in with_one_syntax() {
        check(generation, "image_sample_b_o v[1:2], v[4:7], s[8:15], s[16:19] dmask:0xa dim:2D", &|lane| {
            let level = Level::implicit([0, 1, 2].map(|corner| place(lane & !3 | corner)), 0.5);
            image.sample(&Sample { offset: [1, -1, 0], ..at(lane, level) })[3]
        });
        check(generation, "image_gather4_c_lz v[1:4], v[5:7], s[8:15], s[20:23] dmask:1 dim:2D", &|lane| {
            image.gather(&Sample { compare: Some(0.5), ..at(lane, Level::Explicit(0.0)) }, 0)[1]
        });
        check(generation, "image_get_resinfo v2, v0, s[8:15] dmask:2 dim:2D", &|lane| 32 >> lane.min(5));
        let text = "v_mov_b32 v1, 3; image_store v4, v[0:1], s[8:15] dmask:1 dim:2D glc; image_atomic_add v0, v[0:1], s[8:15] \
                    dmask:1 dim:2D; image_load v2, v[0:1], s[8:15] dmask:1 dim:2D";
        check(generation, text, &|lane| 0x3f01 + lane);
    }
    check(Gfx1030, "image_sample_l v2, [v6, v7, v5], s[8:15], s[16:19] dmask:1 dim:2D", &|lane| {
        image.sample(&at(lane, Level::Explicit(0.5)))[0]
    });
}

#[test]
fn every_arithmetic_opcode_is_known() {
    use crate::back::amd::isa::Opcode::*;
    let mut work = vector::Work::new();
    let precision = float::HALF;
    for &opcode in Opcode::ALL.iter().filter(|opcode| matches!(opcode.format(), Format::Valu | Format::Vop3p)) {
        let elsewhere = lanes::moves_lanes(opcode)
            || scalar_float::twin(opcode).is_some()
            || opcode.outcomes() != 0
            || opcode.is(crate::back::amd::isa::Traits::MATRIX)
            || matches!(opcode, v_nop | v_div_fmas_f32 | v_div_fmas_f64);
        let known = work.integers(opcode).or(work.sums(opcode, false)).or(work.floats(opcode, precision, precision));
        assert_eq!(known.is_some() || elsewhere, opcode != v_trig_preop_f64, "{}", opcode.name());
    }
}

/// gfx1201 spells memory accesses and waits in its own way. RADV's code vouches for those.
fn with_one_syntax() -> impl Iterator<Item = Generation> {
    Generation::ALL.into_iter().filter(|&generation| generation < Gfx1201)
}
