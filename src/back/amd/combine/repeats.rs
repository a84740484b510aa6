//! Computes once what several values of the IR have each come to need.

use super::{Combine, TempUses};
use crate::back::amd::isa::{Format, Opcode, Traits};
use crate::back::amd::mir::{Arg, Kind, Row};
use crate::back::amd::program::MachineProgram;

/// How far back a result is taken from. Further would hold a register for long to save one instruction.
const MAX_DISTANCE: usize = 64;
const SLOTS: usize = 128;

fn slot(opcode: Opcode, row: &Row) -> usize {
    let number = |source: Arg| match source {
        Arg::Temp(temp, _) => temp.index(),
        Arg::Constant(bits) => bits as usize >> 16 ^ bits as usize,
        _ => 0,
    };
    (opcode as usize + 5 * number(row.sources[0]) + 11 * number(row.sources[1])) % SLOTS
}

fn is_same(a: &Row, b: &Row) -> bool {
    (a.sources, a.immediate, a.flags, a.modifiers, a.extra) == (b.sources, b.immediate, b.flags, b.modifiers, b.extra)
}

/// Gives the uses of each instruction that repeats an earlier one to that. Tells whether there was any.
pub(super) fn share(program: &mut MachineProgram, uses: &TempUses) -> bool {
    let mut latest = [usize::MAX; SLOTS];
    let mut same_exec_since = 0;
    let mut renamed = Vec::new();
    for position in 0..program.len() {
        let opcode = program.opcodes[position];
        let row = &program.rows[position];
        if row.writes_exec_as(opcode) || matches!(row.kind, Kind::Label | Kind::LoopHeader) {
            same_exec_since = position + 1;
        }
        let is_arithmetic = matches!(opcode.format(), Format::Valu | Format::Sop1 | Format::Sop2);
        if row.kind != Kind::Real || !is_arithmetic || opcode.is(Traits::READS_SCC | Traits::TIED | Traits::READS_M0) {
            continue;
        }
        let earlier = std::mem::replace(&mut latest[slot(opcode, row)], position);
        if !(same_exec_since.max(position.saturating_sub(MAX_DISTANCE))..position).contains(&earlier) {
            continue;
        }
        let first = &program.rows[earlier];
        let is_fixed = |arg: &Arg| match *arg {
            Arg::Temp(..) => arg.temps().all(|temp| !uses.is_rewritten(temp) && !program.temps[temp.index()].stays),
            other => matches!(other, Arg::None | Arg::Constant(_)),
        };
        let is_alone = |row: &Row| match row.results {
            [result @ Arg::Temp(temp, length), Arg::None] => {
                is_fixed(&result) && program.temps[temp.index()].length == length
            }
            _ => false,
        };
        if program.opcodes[earlier] == opcode
            && is_same(first, row)
            && row.sources.iter().all(is_fixed)
            && is_alone(first)
            && is_alone(row)
            && program.combines.fire(Combine::amd_repeat)
        {
            renamed.push((row.results[0], first.results[0]));
            latest[slot(opcode, row)] = earlier;
        }
    }
    let has_any = !renamed.is_empty();
    program.rename(renamed);
    has_any
}
