//! Removes the branches and exec restores that turn out not to be needed, once copies have vanished.

use super::combine::Combine;
use super::isa::Opcode::{self, *};
use super::isa::{Format, Traits, Type};
use super::mir::{Arg, Inst, Kind, Row};
use super::program::MachineProgram;

/// Running this many instructions with no lane active costs about what a branch over them does.
const MAX_UNSKIPPED: usize = 12;

fn opposite(branch: Opcode) -> Option<Opcode> {
    let pairs = [[s_cbranch_scc0, s_cbranch_scc1], [s_cbranch_execz, s_cbranch_execnz]];
    pairs.iter().find_map(|&[a, b]| (branch == a).then_some(b).or((branch == b).then_some(a)))
}

/// Whether an instruction does no harm when exec is empty.
fn is_harmless(opcode: Opcode, row: &Row) -> bool {
    let format = opcode.format();
    let is_arithmetic = format.is_scalar_alu() || matches!(format, Format::Valu | Format::Vop3p | Format::Vintrp);
    row.kind == Kind::Real
        && is_arithmetic
        && !row.writes_exec_as(opcode)
        && !opcode.is(Traits::SCALAR_RESULT)
        && opcode != v_writelane_b32
}

fn sets_exec(opcode: Opcode, row: &Row) -> bool {
    matches!(opcode, s_mov_b32 | s_mov_b64) && row.results[0] == Arg::EXEC && row.sources[0] != Arg::EXEC
}

fn is_code(row: &Row) -> bool {
    !matches!(row.kind, Kind::Removed | Kind::Label | Kind::LoopEnd)
}

/// Works backwards, so that an inner branch is gone before the one around it is looked at.
pub fn simplify(program: &mut MachineProgram) {
    if program.counts.labels == 0 {
        return;
    }
    let whole_mask = if program.machine.wave_size == 64 { s_mov_b64 } else { s_mov_b32 };
    let mut references = vec![0u32; program.counts.labels as usize];
    for branch in program.rows.iter().filter(|inst| inst.kind == Kind::Branch) {
        references[branch.immediate as usize] += 1;
    }
    let mut exec_is_dead = false;
    for position in (0..program.len()).rev() {
        if let Some(next) = program.rows.get(position + 1).filter(|next| is_code(next)) {
            let opcode = program.opcodes[position + 1];
            exec_is_dead = opcode == whole_mask && sets_exec(opcode, next) || opcode == s_endpgm;
        }
        let row = &mut program.rows[position];
        if exec_is_dead && sets_exec(program.opcodes[position], row) {
            row.kind = Kind::Removed;
        }
        let label = row.immediate as usize;
        if row.kind == Kind::Branch && can_drop_branch(program, position, &references) {
            references[label] -= 1;
            program.rows[position].kind = Kind::Removed;
        }
    }
}

/// Gives a loop that starts with a scalar test that test at its end too, in the place of the jump back.
pub fn rotate_loops(program: &mut MachineProgram) {
    if program.counts.loops == 0 {
        return;
    }
    let all =
        Vec::from_iter((0..program.len()).map(|position| program.get(position)).filter(|it| it.kind != Kind::Removed));
    // By the label of its header, each loop's test and the branch on it.
    let mut tests = vec![None; program.counts.labels as usize];
    let mut rotated = vec![None; program.counts.labels as usize];
    for window in all.windows(3) {
        match (window[0].kind, window[1].kind, window[2].kind) {
            (Kind::LoopHeader, Kind::Real, Kind::Branch) if window[1].opcode.format() == Format::Sopc => {
                let is_on_scc = matches!(window[2].opcode, s_cbranch_scc0 | s_cbranch_scc1);
                tests[window[0].immediate as usize] = is_on_scc.then_some([window[1], window[2]]);
            }
            (Kind::Branch, Kind::LoopEnd, Kind::Label)
                if window[0].opcode == s_branch && window[0].immediate == window[1].immediate =>
            {
                let header = window[1].immediate as usize;
                let test = tests[header].filter(|[_, exit]| exit.immediate == window[2].immediate);
                rotated[header] = test.filter(|_| program.combines.fire(Combine::amd_loop_test));
            }
            _ => {}
        }
    }
    // The header waits until the first test has been copied.
    let mut waiting = None;
    program.rewrite(|program, inst| {
        let test = || rotated[inst.immediate as usize];
        match inst.kind {
            Kind::LoopHeader if test().is_some() => waiting = Some(inst),
            Kind::Branch if let Some([compare, exit]) = test() => {
                let opcode = opposite(exit.opcode).expect("it branches on SCC");
                program.extend([compare, Inst { opcode, ..inst }]);
            }
            Kind::Branch if waiting.is_some() && is_never_taken(program, inst.opcode) => {
                program.set(program.len() - 1, waiting.take().expect("it was just seen"));
            }
            Kind::Branch => program.extend([inst].into_iter().chain(waiting.take())),
            _ => program.push(inst),
        }
    });
}

/// Whether the last instruction so far compares a constant with a counter that has just been set, and so decides a branch.
fn is_never_taken(program: &MachineProgram, branch: Opcode) -> bool {
    let compare = program.get(program.len() - 1);
    let [counter @ Arg::Fixed(_), Arg::Constant(limit), ..] = compare.sources else { return false };
    let earlier = (0..program.len() - 1).rev().map(|position| program.get(position));
    let mut moves = earlier.take_while(|inst| inst.kind == Kind::Real && matches!(inst.opcode, s_mov_b32 | v_mov_b32));
    let Some(Arg::Constant(start)) = moves.find(|inst| inst.results[0] == counter).map(|inst| inst.sources[0]) else {
        return false;
    };
    let order = match compare.opcode.sources()[0] {
        Type::I32 => (start as i32).cmp(&(limit as i32)),
        Type::B32 if compare.opcode.outcomes() != 0 => start.cmp(&limit),
        _ => return false,
    };
    let holds = compare.opcode.outcomes() >> (order as i8 + 1) & 1 != 0;
    holds != (branch == s_cbranch_scc1)
}

/// Whether a branch skips too little to pay. If it skips only a jump, that becomes the opposite branch.
fn can_drop_branch(program: &mut MachineProgram, position: usize, references: &[u32]) -> bool {
    let branch = program.opcodes[position];
    let rows = &program.rows[..];
    let is_target =
        |&later: &usize| rows[later].kind == Kind::Label && rows[later].immediate == rows[position].immediate;
    let Some(target) = (position + 1..rows.len()).take(4 * MAX_UNSKIPPED).find(is_target) else { return false };
    let counts = |&later: &usize| {
        is_code(&rows[later]) || rows[later].kind == Kind::Label && references[rows[later].immediate as usize] > 0
    };
    let skipped: smallvec::SmallVec<[usize; 16]> =
        (position + 1..target).filter(counts).take(MAX_UNSKIPPED + 1).collect();
    let may_run = |&later: &usize| {
        rows[later].kind == Kind::Label
            || branch == s_cbranch_execz && is_harmless(program.opcodes[later], &rows[later])
    };
    if skipped.len() <= MAX_UNSKIPPED && skipped.iter().all(may_run) && program.combines.fire(Combine::amd_short_branch)
    {
        return true;
    }
    match (&skipped[..], opposite(branch)) {
        (&[jump], Some(opposite)) if rows[jump].kind == Kind::Branch && program.opcodes[jump] == s_branch => {
            program.opcodes[jump] = opposite;
            true
        }
        _ => false,
    }
}
