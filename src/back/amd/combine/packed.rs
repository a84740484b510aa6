//! Two 16-bit instructions on the halves of the same dwords, as one packed instruction.
//!
//! The first becomes the packed one, and keeps its result in the low half. The second becomes a shift of that result,
//! which its users fold in, so that they pair up in their turn.

use super::parts::half;
use super::{Combine, Combines, View};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Omod};
use crate::back::amd::legalize::copies_needed;
use crate::back::amd::mir::{Arg, Inst, Kind, Notes};

/// How many instructions wait for a partner. Each that finds one holds its result for longer.
const MAX_WAITING: usize = 16;

/// One half of a packed instruction.
#[derive(Clone, Copy)]
struct Lane {
    opcode: Opcode,
    flags: Flags,
    /// The dword of each operand, and a bit for each that is its high half, and each that is negated.
    sources: [Arg; 3],
    high: u8,
    neg: u8,
}

/// The instructions that wait for a partner, each with its position.
#[derive(Default)]
pub(super) struct Halves(Vec<(usize, Lane)>);

fn lane(inst: &Inst, view: &View) -> Option<Lane> {
    let is_narrow = inst.notes.contains(Notes::NARROW) && inst.flags.is_empty();
    let opcode = match inst.opcode {
        v_add_f16 | v_sub_f16 => v_pk_add_f16,
        v_mul_f16 => v_pk_mul_f16,
        v_fma_f16 => v_pk_fma_f16,
        v_min_f16 => v_pk_min_f16,
        v_max_f16 => v_pk_max_f16,
        v_min_u16 => v_pk_min_u16,
        v_max_u16 => v_pk_max_u16,
        v_min_i16 => v_pk_min_i16,
        v_max_i16 => v_pk_max_i16,
        v_mad_u32_u24 | v_mad_u32_u16 if is_narrow => v_pk_mad_u16,
        v_add_nc_u32 if is_narrow => v_pk_add_u16,
        v_sub_nc_u32 if is_narrow => v_pk_sub_u16,
        v_mul_u32_u24 if is_narrow => v_pk_mul_lo_u16,
        _ => return None,
    };
    let neg = inst.modifiers.neg ^ u8::from(inst.opcode == v_sub_f16) << 1;
    let mut lane = Lane { opcode, flags: inst.flags, sources: [Arg::None; 3], high: 0, neg };
    for operand in 0..opcode.sources().len() {
        let (source, is_high) = half(inst, operand, view).filter(|&(source, _)| view.is_stable(source))?;
        lane.sources[operand] = source;
        lane.high |= u8::from(is_high) << operand;
    }
    let has_form = inst.modifiers.abs == 0 && inst.modifiers.omod == Omod::None && inst.kept().is_none();
    (has_form && inst.kind == Kind::Real && opcode.exists_on(view.generation)).then_some(lane)
}

/// The packed instruction for two lanes, with the operands of the second in the order given.
fn join(low: &Lane, high: &Lane, order: [usize; 3]) -> Option<Inst> {
    let mut packed = Inst { flags: low.flags, ..Inst::new(low.opcode, Arg::None, &low.sources) };
    let reordered = |mask: u8| (0..3).map(|to| (mask >> order[to] & 1) << to).sum::<u8>();
    let modifiers = &mut packed.modifiers;
    modifiers.opsel = low.high;
    modifiers.neg = low.neg;
    modifiers.opsel_hi = reordered(high.high);
    modifiers.neg_hi = reordered(high.neg);
    for (operand, source) in packed.sources[..3].iter_mut().enumerate() {
        match (*source, high.sources[order[operand]]) {
            (Arg::Constant(low), Arg::Constant(high)) if (low ^ high) & 0xffff == 0 => {
                *source = Arg::Constant(low & 0xffff)
            }
            (Arg::Constant(low), Arg::Constant(high)) => {
                *source = Arg::Constant(low & 0xffff | high << 16);
                modifiers.opsel_hi |= 1 << operand;
            }
            (Arg::None, _) => modifiers.opsel_hi |= 1 << operand,
            (low, high) if low == high => {}
            _ => return None,
        }
    }
    // What takes nothing from two halves is no vector, and its second result would only have to be shifted out.
    (low.high != reordered(high.high)).then_some(packed)
}

impl Halves {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Pairs an instruction with an earlier one, and gives the position of that and what it must become.
    #[inline]
    pub fn pair(
        &mut self,
        inst: &mut Inst,
        position: usize,
        view: &View,
        combines: &mut Combines,
    ) -> Option<(usize, Inst)> {
        let second = lane(inst, view)?;
        let orders = &[[0, 1, 2], [1, 0, 2]][..if second.opcode == v_pk_sub_u16 { 1 } else { 2 }];
        let found = self.0.iter().enumerate().rev().find_map(|(index, (at, first))| {
            let is_alike = (first.opcode, first.flags) == (second.opcode, second.flags);
            let packed = orders.iter().filter(|_| is_alike).find_map(|&order| join(first, &second, order))?;
            let copies = |inst| copies_needed(inst, view.generation);
            (copies(&packed) <= copies(inst) + copies(&view.earlier(*at))).then_some((index, packed))
        });
        let Some((index, packed)) = found.filter(|_| combines.fire(Combine::amd_packed)) else {
            self.0.drain(..self.0.len().saturating_sub(MAX_WAITING - 1));
            self.0.push((position, second));
            return None;
        };
        let (at, _) = self.0.remove(index);
        let Inst { results, location, .. } = view.rows[at];
        *inst = Inst {
            location: inst.location,
            ..Inst::new(v_lshrrev_b32, inst.results[0], &[Arg::Constant(16), results[0]])
        };
        Some((at, Inst { results, location, ..packed }))
    }
}
