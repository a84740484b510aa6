//! Each check stops a wrong program, and lets the mended one through.

use super::FaultKind::*;
use super::*;

/// `{wrong|right}` marks the difference between the two programs.
fn check(generation: Generation, kind: FaultKind, text: &str) {
    let (before, rest) = text.split_once("{").unwrap();
    let (choices, after) = rest.split_once("}").unwrap();
    let (wrong, right) = choices.split_once('|').unwrap();
    for (middle, expected) in [(wrong, Some(kind)), (right, None)] {
        let text = format!("{before}{middle}{after}");
        let Some(run) = run(generation, &text) else { return };
        assert_eq!(run.outcome.as_ref().err().map(|fault| fault.kind), expected, "{text}: {:?}", run.outcome);
    }
}

#[test]
fn a_fault_names_the_instructions() {
    let Some(run) = run(Gfx1030, "s_buffer_load_dword s4, s[0:3], 0; v_mov_b32 v2, s4") else { return };
    let expected =
        "`v_mov_b32_e32 v2, s4` at 0x8: it reads s4 without waiting for `s_buffer_load_dword s4, s[0:3], 0x0` at 0x0";
    assert_eq!(run.outcome.unwrap_err().message, expected);
}

#[test]
fn undefined_values_may_move_but_not_matter() {
    for text in [
        "v_add_f32 v2, v0, {v9|v1}; v_mov_b32 v3, v2; buffer_store_dword v3, off, s[0:3], 0",
        "s_mov_b64 exec, {1|3}; v_mov_b32 v2, 0; s_mov_b64 exec, 3; exp mrt0 v2, off, off, off done",
        "s_mov_b64 vcc, {1|0}; v_cndmask_b32 v2, v0, v9, vcc; ds_read_b32 v3, v2",
        "s_cmp_eq_u32 {s9|s0}, 0; s_cbranch_scc0 0",
        "s_mov_b64 exec, 1; v_cmp_eq_u32 vcc, 0, v0; s_or_b64 vcc, vcc, s[8:9]; s_and_b64 exec, vcc, {3|1}",
        "scratch_store_dword off, {v9|v0}, s2 offset:-256; scratch_load_dword v2, off, s2 offset:-256; s_waitcnt vmcnt(0); \
         ds_read_b32 v3, v2",
    ] {
        check(Gfx1030, Undefined, text);
    }
}

#[test]
fn results_must_be_waited_for() {
    let loads = "buffer_load_dword v2, off, s[0:3], 0; buffer_load_dword v3, off, s[0:3], 0;";
    for text in [
        &format!("{loads} s_waitcnt vmcnt(1); v_mov_b32 v4, {{v3|v2}}"),
        &format!("{loads} s_waitcnt {{lgkmcnt|vmcnt}}(0); v_mov_b32 v3, 0"),
        &format!("{loads} {{ds_read_b32 v3, v0|buffer_load_dword v3, off, s[0:3], 0}}"),
        "s_mov_b64 exec, 1; buffer_load_dword v2, off, s[0:3], 0; s_mov_b64 exec, {3|2}; v_mov_b32 v2, 0",
        "s_buffer_load_dword s4, s[0:3], 0; s_buffer_load_dword s5, s[0:3], 0; s_waitcnt lgkmcnt({1|0}); s_mov_b32 s6, s4",
        "ds_read_b32 v2, v0; {s_buffer_load_dword s4, s[0:3], 0|ds_read_b32 v3, v0}; s_waitcnt lgkmcnt(1); v_mov_b32 v4, v2",
        "exp pos0 v0, v0, v0, v0; {|s_waitcnt expcnt(0)}; s_mov_b64 exec, 1",
        "exp pos0 v0, v0, v0, v0; exp {param0|pos1} v1, v1, v1, v1; s_waitcnt expcnt(1); v_mov_b32 v0, 0",
        "buffer_load_dword v2, off, s[0:3], 0; buffer_store_dword v0, off, s[0:3], 0; s_waitcnt vmcnt({1|0}); v_mov_b32 v3, v2",
    ] {
        check(Gfx1030, Wait, text);
    }
    for text in [
        "s_buffer_load_b32 s4, s[0:3], 0; {s_wait_dscnt|s_wait_kmcnt} 0; s_mov_b32 s5, s4",
        "buffer_load_b32 v2, off, s[0:3], null; {s_wait_samplecnt|s_wait_loadcnt} 0; v_mov_b32 v3, v2",
        "buffer_load_b32 v2, off, s[0:3], null; {|s_wait_loadcnt 0}; buffer_load_b32 v2, off, s[0:3], null",
    ] {
        check(Gfx1201, Wait, text);
    }
    check(Gfx600, Wait, "buffer_store_dword v0, off, s[0:3], 0; {|s_waitcnt expcnt(0)}; v_mov_b32 v0, 0");
}

#[test]
fn limits_are_kept() {
    check(Gfx1030, Illegal, "v_mov_b32 {v17|v15}, 0");
    check(Gfx1030, Illegal, "s_mov_b64 {s[32:33]|s[30:31]}, 0");
    check(Gfx1030, Illegal, "s_branch {1|2}; s_mov_b32 s4, 999");
    // v_fma_f32 v2, s0, s1, s2, which llvm-mc refuses; and with s1 twice.
    check(Gfx1030, Illegal, ".long 0xd54b0002, {0x80200|0x40200}");
    check(Gfx1030, Illegal, "s_mov_b32 m0, {1|0}; v_interp_p1_f32 v2, v0, attr0.x");
    check(Gfx1030, Budget, "s_branch {-1|0}");
}

#[test]
fn hazards_must_be_separated() {
    for (generation, text) in [
        (Gfx600, "v_readfirstlane_b32 s4, v0; s_nop {2|3}; s_buffer_load_dword s5, s[0:3], s4"),
        (Gfx803, "v_readfirstlane_b32 s4, v0; s_nop {3|4}; buffer_load_dword v2, off, s[0:3], s4"),
        (Gfx700, "v_readfirstlane_b32 s4, v0; s_nop {2|3}; v_readlane_b32 s5, v0, s4"),
        (Gfx803, "v_mov_b32 v2, v0; s_nop {0|1}; v_mov_b32_dpp v3, v2 row_shr:1"),
        (Gfx803, "v_cmp_eq_u32 vcc, v0, v1; s_nop {2|3}; v_div_fmas_f32 v2, v0, v0, v0"),
        (Gfx900, "s_mov_b32 m0, 0; {|s_nop 0}; v_interp_p1_f32 v2, v0, attr0.x"),
        (Gfx900, "v_mov_b32 v2, 0; buffer_store_dwordx3 v[0:2], off, s[0:3], 0; {|s_nop 0}; v_mov_b32 v2, 0"),
        (Gfx1010, "buffer_load_dword v2, off, s[0:3], 0; {s_nop 7|v_nop}; s_mov_b32 s0, 0"),
        (Gfx1010, "s_buffer_load_dword s4, s[0:3], 0; {|s_mov_b32 null, 0}; v_readfirstlane_b32 s0, v0"),
        (Gfx1010, "s_mov_b64 s[4:5], exec; {|s_waitcnt_depctr 0xfffe}; v_cmpx_eq_u32 v0, v0"),
        (Gfx1010, "v_cmpx_eq_u32 v0, v0; {v_nop|v_mov_b32 v0, v0}; v_permlane16_b32 v2, v0, 0, 0"),
        (Gfx1010, "ds_read_b32 v2, v0; s_branch 0; {|s_waitcnt_vscnt null, 0}; buffer_load_dword v3, off, s[0:3], 0"),
        (Gfx600, "buffer_store_byte v0, off, s[0:3], 0 {|glc}"),
        (Gfx700, "s_mov_b32 s4, 4; buffer_load_dword v2, off, s[0:3], {s4|4}"),
        (
            Gfx1010,
            "s_clause 1; buffer_load_dword v2, off, s[0:3], 0; {s_waitcnt_depctr 0xffe3|}; buffer_load_dword v3, off, s[0:3], 0",
        ),
        (Gfx1100, &format!("s_clause {{32|31}}; {}", "buffer_load_dword v2, off, s[0:3], 0;".repeat(33))),
        (
            Gfx1100,
            "v_cndmask_b32 v2, 0, 1, s[0:1]; v_cmp_eq_u32 s[0:1], v0, v1; {|s_waitcnt_depctr 0xf1ff}; v_cndmask_b32 v3, 0, 1, s[0:1]",
        ),
        (
            Gfx1100,
            &format!("v_rcp_f32 v2, v0; {} {{|v_mov_b32 v4, 0}}; v_mov_b32 v3, v2", "v_mov_b32 v4, 0;".repeat(5)),
        ),
        (Gfx1150, "exp mrt0 v0, off, off, off done; {|s_setprio 0}"),
        (Gfx1201, "v_mov_b32 v2, s0; s_mov_b32 s1, 0; {|s_wait_alu 0xfffe}; v_mov_b32 v3, s1"),
        (Gfx1201, "v_mov_b32 v2, s0; v_readfirstlane_b32 s0, v0; {|s_wait_alu 0xf1ff}; v_mov_b32 v3, s0"),
        (Gfx1100, "{|s_nop 0}; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"),
        (Gfx1100, "v_rcp_f32 v2, v0; {|s_waitcnt_depctr 0xfff}; v_mov_b32 v3, v2"),
        (Gfx1100, "s_mov_b32 m0, 0; v_mov_b32 v3, v2; v_mov_b32 v4, 0; lds_param_load v2, attr0.x wait_vdst:{2|1}"),
        (Gfx1100, "v_cndmask_b32 v2, 0, 1, s[0:1]; s_mov_b32 s0, 0; {|s_waitcnt_depctr 0xfffe}; s_mov_b32 s4, s0"),
        (
            Gfx1100,
            "v_mov_b32 v2, 0; s_mov_b64 exec, -1; v_mov_b32 v3, 0; {|s_waitcnt_depctr 0xfff}; v_add_f32 v4, v2, v3",
        ),
    ] {
        check(generation, Hazard, text);
    }
}

#[test]
fn a_store_races_unless_it_is_waited_for_before_a_barrier() {
    for (between, raced) in
        [("s_waitcnt lgkmcnt(0)", true), ("s_barrier", true), ("s_waitcnt lgkmcnt(0); s_barrier", false)]
    {
        let text = format!(
            "v_lshlrev_b32 v2, 2, v1; ds_write_b32 v2, v1; {between}; v_xor_b32 v2, 256, v2; ds_read_b32 v3, v2"
        );
        let Some(run) = run(Gfx1030, &text) else { return };
        assert_eq!((run.outcome, run.memory.events().raced), (Ok(()), raced), "{between}");
    }
}
