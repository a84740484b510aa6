//! Combines that depend on which registers were given.

use super::combine::Combine;
use super::isa::Opcode::*;
use super::isa::{Generation, Reg, Type, is_inline};
use super::legalize::is_literal;
use super::mir::{Arg, Inst, Kind, Notes, Program};

pub fn run(program: &mut Program) {
    let (generation, combines) = (program.machine.generation, &mut program.combines);
    let mut previous: Option<&mut Inst> = None;
    for inst in program.instructions.iter_mut().filter(|inst| inst.kind != Kind::Removed) {
        match previous.take() {
            Some(first)
                if inst.kind == Kind::Branch
                    && tests_vcc(first, generation)
                    && combines.fire(Combine::amd_vcc_branch) =>
            {
                first.kind = Kind::Removed;
                inst.opcode = if inst.opcode == s_cbranch_scc0 { s_cbranch_vccz } else { s_cbranch_vccnz };
            }
            Some(first) => {
                if let Some(wide) = wide_move(first, inst, generation).filter(|_| combines.fire(Combine::amd_wide_move))
                {
                    (first.kind, *inst) = (Kind::Removed, wide);
                }
            }
            None => {}
        }
        previous = Some(inst);
    }
    for inst in program.instructions.iter_mut().filter(|inst| inst.kind == Kind::Real) {
        if let Some(short) = without_literal(inst, generation).filter(|_| combines.fire(Combine::amd_short_constant)) {
            *inst = Inst { results: inst.results, location: inst.location, ..short };
        }
    }
}

/// Before gfx803, a scalar load that is under way can spoil the flag that says that vcc is zero.
fn tests_vcc(inst: &Inst, generation: Generation) -> bool {
    inst.notes.contains(Notes::ONLY_TESTS)
        && inst.sources[0] == Arg::Fixed(Reg::VCC)
        && generation >= Generation::Gfx803
}

/// Two scalar moves to an aligned pair, as one.
fn wide_move(low: &Inst, high: &Inst, generation: Generation) -> Option<Inst> {
    let is_pair = |low: Arg, high: Arg| matches!((low, high), (Arg::Fixed(low), Arg::Fixed(high)) if low.0 % 2 == 0 && high == low.plus(1) && low <= Reg::VCC);
    let is_whole = match (low.sources[0], high.sources[0]) {
        (Arg::Constant(low), Arg::Constant(high)) => {
            high == (low as i32 >> 31) as u32 && is_inline(low as i32 as u64, Type::B64, generation)
        }
        (low, high) => is_pair(low, high),
    };
    ([low.opcode, high.opcode] == [s_mov_b32; 2] && is_whole && is_pair(low.results[0], high.results[0]))
        .then_some(Inst { opcode: s_mov_b64, ..*low })
}

/// A move of a literal, as an instruction that makes the same bits without one.
#[inline]
fn without_literal(inst: &Inst, generation: Generation) -> Option<Inst> {
    let (s_mov_b32 | v_mov_b32, Arg::Constant(bits)) = (inst.opcode, inst.sources[0]) else { return None };
    let is_free = |bits: u32| !is_literal(Arg::Constant(bits), Type::B32, generation);
    let (is_scalar, run) = (inst.opcode == s_mov_b32, bits >> bits.trailing_zeros().min(31));
    let make = |opcode, sources: &[u32]| {
        Inst::new(
            opcode,
            Arg::None,
            &sources.iter().map(|&bits| Arg::Constant(bits)).collect::<smallvec::SmallVec<[Arg; 2]>>(),
        )
    };
    match bits {
        _ if is_free(bits) => None,
        _ if is_scalar && i16::try_from(bits as i32).is_ok() => {
            Some(Inst { immediate: bits as i32, ..make(s_movk_i32, &[]) })
        }
        _ if is_free(bits.reverse_bits()) => {
            Some(make(if is_scalar { s_brev_b32 } else { v_bfrev_b32 }, &[bits.reverse_bits()]))
        }
        _ if is_scalar && (run + 1).is_power_of_two() => {
            Some(make(s_bfm_b32, &[run.count_ones(), bits.trailing_zeros()]))
        }
        _ => None,
    }
}
