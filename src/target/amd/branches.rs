//! Removes the branches and exec restores that turn out not to be needed, once copies have vanished.

use super::combine::Combine;
use super::isa::Opcode::{self, *};
use super::isa::{Format, Traits};
use super::mir::{Arg, Inst, Kind, Program};

/// Running this many instructions with no lane active costs about what a branch over them does.
const MAX_UNSKIPPED: usize = 12;

fn opposite(branch: Opcode) -> Option<Opcode> {
    let pairs = [[s_cbranch_scc0, s_cbranch_scc1], [s_cbranch_execz, s_cbranch_execnz]];
    pairs.iter().find_map(|&[a, b]| (branch == a).then_some(b).or((branch == b).then_some(a)))
}

/// Whether an instruction does no harm when exec is empty.
fn is_harmless(inst: &Inst) -> bool {
    let format = inst.opcode.format();
    let is_arithmetic = format.is_scalar_alu() || matches!(format, Format::Valu | Format::Vop3p | Format::Vintrp);
    inst.kind == Kind::Real
        && is_arithmetic
        && !inst.writes_exec()
        && !inst.opcode.is(Traits::SCALAR_RESULT)
        && inst.opcode != v_writelane_b32
}

fn sets_exec(inst: &Inst) -> bool {
    matches!(inst.opcode, s_mov_b32 | s_mov_b64) && inst.results[0] == Arg::EXEC && inst.sources[0] != Arg::EXEC
}

/// Works backwards, so that an inner branch is gone before the one around it is looked at.
pub fn simplify(program: &mut Program) {
    if program.labels == 0 {
        return;
    }
    let whole_mask = if program.machine.wave_size == 64 { s_mov_b64 } else { s_mov_b32 };
    let mut references = vec![0u32; program.labels as usize];
    for branch in program.instructions.iter().filter(|inst| inst.kind == Kind::Branch) {
        references[branch.immediate as usize] += 1;
    }
    let is_code = |next: &&Inst| !matches!(next.kind, Kind::Removed | Kind::Label | Kind::LoopEnd);
    let mut exec_is_dead = false;
    for position in (0..program.instructions.len()).rev() {
        let (inst, later) = program.instructions[position..].split_first_mut().expect("the position is in range");
        if let Some(next) = later.first().filter(is_code) {
            exec_is_dead = sets_exec(next) && next.opcode == whole_mask || next.opcode == s_endpgm;
        }
        if exec_is_dead && sets_exec(inst) {
            inst.kind = Kind::Removed;
        }
        if inst.kind != Kind::Branch {
            continue;
        }
        let is_target = |next: &Inst| next.kind == Kind::Label && next.immediate == inst.immediate;
        // What the branch skips, if that is little.
        let passed = later.iter().take(4 * MAX_UNSKIPPED).enumerate().take_while(|(_, next)| !is_target(next));
        let mut skipped = passed
            .filter(|(_, next)| is_code(next) || next.kind == Kind::Label && references[next.immediate as usize] > 0);
        let skipped: smallvec::SmallVec<[usize; 16]> =
            skipped.by_ref().map(|(index, _)| index).take(MAX_UNSKIPPED + 1).collect();
        let is_forward = || later.iter().take(4 * MAX_UNSKIPPED).any(is_target);
        let only = |test: &dyn Fn(&Inst) -> bool| {
            skipped.len() <= MAX_UNSKIPPED && skipped.iter().all(|&index| test(&later[index])) && is_forward()
        };
        if only(&|next| next.kind == Kind::Label || inst.opcode == s_cbranch_execz && is_harmless(next))
            && program.combines.fire(Combine::amd_short_branch)
        {
            references[inst.immediate as usize] -= 1;
            inst.kind = Kind::Removed;
        } else if let (&[jump], Some(opposite)) = (&skipped[..], opposite(inst.opcode))
            && only(&|next| next.kind == Kind::Branch && next.opcode == s_branch)
        {
            references[inst.immediate as usize] -= 1;
            (inst.kind, later[jump].opcode) = (Kind::Removed, opposite);
        }
    }
}
