//! Drops a scalar compare with zero where the instruction that made the number has set SCC the same way.

use super::{Combine, Combines, View};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Reg, Traits};
use crate::back::amd::mir::{Arg, Inst, Kind, Notes, Row};

/// The instructions after the one that is being combined.
pub(super) struct Later<'a> {
    pub opcodes: &'a mut [Opcode],
    pub rows: &'a mut [Row],
}

impl Later<'_> {
    /// Those that read its SCC.
    pub fn readers(&mut self) -> impl Iterator<Item = (&mut Opcode, &mut Row)> {
        let all = self.opcodes.iter_mut().zip(self.rows.iter_mut());
        let code = all.filter(|(_, row)| !matches!(row.kind, Kind::Removed | Kind::Keep));
        code.take_while(|(opcode, _)| opcode.is(Traits::READS_SCC))
    }
}

/// Whether SCC says that the result is not zero. For sums it is the carry.
fn tests_its_result(opcode: Opcode) -> bool {
    const OPCODES: [Opcode; 23] = [
        s_and_b32,
        s_and_b64,
        s_or_b32,
        s_or_b64,
        s_xor_b32,
        s_xor_b64,
        s_andn2_b32,
        s_andn2_b64,
        s_orn2_b32,
        s_orn2_b64,
        s_nand_b32,
        s_nand_b64,
        s_nor_b32,
        s_nor_b64,
        s_xnor_b32,
        s_xnor_b64,
        s_not_b32,
        s_not_b64,
        s_lshl_b32,
        s_lshr_b32,
        s_ashr_i32,
        s_bfe_u32,
        s_bfe_i32,
    ];
    OPCODES.contains(&opcode)
}

pub(super) fn reuse(compare: &mut Inst, later: &mut Later, view: &View, combines: &mut Combines) {
    let (s_cmp_lg_u32 | s_cmp_eq_u32, [Arg::Temp(number, _), Arg::ZERO, ..]) = (compare.opcode, compare.sources) else {
        return;
    };
    // The low dword of a mask that all lanes agree on stands for all of it.
    let mut whole = *compare;
    if compare.notes.contains(Notes::UNIFORM) {
        whole.sources[0] = Arg::Temp(number, view.temps[number.index()].length);
    }
    let Some(producer) = view.producer(&whole, 0).filter(|made| tests_its_result(made.inst.opcode)) else { return };
    let is_adjacent = view.rows[producer.position + 1..].iter().all(|between| between.kind == Kind::Removed);
    let is_known = |(opcode, reader): (&mut Opcode, &mut Row)| {
        reader.kind == Kind::Branch || matches!(opcode, s_cselect_b32 | s_cselect_b64)
    };
    if !((is_adjacent || producer.is_single_use) && later.readers().all(is_known) && combines.fire(Combine::amd_scc)) {
        return;
    }
    for (opcode, reader) in later.readers().filter(|_| compare.opcode == s_cmp_eq_u32) {
        match opcode {
            s_cbranch_scc0 => *opcode = s_cbranch_scc1,
            s_cbranch_scc1 => *opcode = s_cbranch_scc0,
            _ => reader.sources.swap(0, 1),
        }
    }
    if is_adjacent {
        compare.kind = Kind::Removed;
    } else {
        *compare = Inst { results: [Arg::Fixed(Reg::NULL), Arg::None], location: compare.location, ..producer.inst };
    }
}
