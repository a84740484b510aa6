//! Saves the instructions that keep, narrow and restore exec.

use super::{Combine, Combines, View};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Format};
use crate::back::amd::mir::{Arg, Inst, Kind, Notes};
use crate::back::amd::program::MachineProgram;

/// Drops each restore of exec that only another one, or the end of the wave, follows. Tells whether there was any.
pub(super) fn drop_needless_restores(program: &mut MachineProgram) -> bool {
    if program.counts.labels == 0 {
        return false;
    }
    let mut is_exec_needed = true;
    let mut has_dropped = false;
    for (&opcode, inst) in program.opcodes.iter().zip(program.rows.iter_mut()).rev() {
        match inst.kind {
            Kind::Removed | Kind::Label | Kind::LoopEnd | Kind::Define | Kind::Keep => {}
            Kind::Copy if inst.results[0] == Arg::EXEC && inst.sources[0] != Arg::EXEC => {
                if !std::mem::take(&mut is_exec_needed) && program.combines.fire(Combine::amd_exec_restore) {
                    inst.kind = Kind::Removed;
                    has_dropped = true;
                }
            }
            _ => is_exec_needed = opcode != s_endpgm,
        }
    }
    has_dropped
}

/// Simplifies logic on exec and a vector compare, which has zeros for the lanes that are off.
///
/// `exec_copy` is a temp that holds exec, if one is known. Gives an earlier position, and what must stand there.
pub(super) fn simplify(
    inst: &mut Inst,
    feeds_scc: bool,
    exec_copy: Arg,
    view: &View,
    combines: &mut Combines,
) -> Option<(usize, Inst)> {
    let saves = matches!(inst.opcode, s_and_saveexec_b32 | s_and_saveexec_b64);
    let producer = view.producer(inst, usize::from(inst.sources[0] == Arg::EXEC))?;
    let compare = &producer.inst;
    let result = inst.results[0];
    let is_on_exec = saves || inst.sources.contains(&Arg::EXEC);
    if !(is_on_exec
        && producer.has_same_exec
        && compare.opcode.outcomes() != 0
        && compare.opcode.format() == Format::Valu)
    {
        return None;
    }
    let is_unused = |mask: Arg| mask.temps().all(|temp| view.uses.of(temp) == 0);
    let opcode = match (inst.opcode, result) {
        (s_and_b32 | s_and_b64, Arg::Temp(..)) => {
            if feeds_scc {
                inst.notes.set(Notes::ONLY_TESTS, is_unused(result));
            } else if combines.fire(Combine::amd_exec_and) {
                *inst = Inst { location: inst.location, ..Inst::copy(result, compare.results[0]) };
            }
            return None;
        }
        _ if saves && (is_unused(result) || matches!(exec_copy, Arg::Temp(..))) => compare.opcode,
        (s_and_b32 | s_and_b64, Arg::EXEC) => compare.opcode,
        (s_andn2_b32 | s_andn2_b64, Arg::EXEC) if inst.sources[0] == Arg::EXEC => compare.opcode.inverse()?,
        _ => return None,
    };
    let opcode =
        opcode.writing_exec().filter(|_| !feeds_scc && producer.is_single_use && compare.extra == Extra::None)?;
    if !combines.fire(Combine::amd_compare_exec) {
        return None;
    }
    // Before gfx1010 it writes the mask too.
    let mask = if view.generation.limits().wave32 { Arg::None } else { compare.results[0] };
    *inst = Inst { opcode, results: [mask, Arg::None], ..*compare };
    let kind = if saves && !is_unused(result) { Kind::Copy } else { Kind::Removed };
    Some((producer.position, Inst { location: compare.location, ..Inst::pseudo(kind, result, exec_copy) }))
}
