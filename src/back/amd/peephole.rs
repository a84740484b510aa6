//! Combines that depend on which registers were given.

use super::combine::Combine;
use super::isa::Opcode::{self, *};
use super::isa::{Generation, Reg, Type, is_inline};
use super::legalize::is_literal;
use super::mir::{Arg, Inst, Kind, Notes, Row};
use super::program::MachineProgram;

pub fn run(program: &mut MachineProgram) {
    let generation = program.machine.generation;
    let mut previous = None;
    for position in 0..program.len() {
        if program.rows[position].kind != Kind::Removed
            && let Some(first) = previous.replace(position)
        {
            join(program, first, position);
        }
    }
    for position in 0..program.len() {
        let row = &program.rows[position];
        if let Some(short) = without_literal(program.opcodes[position], row, generation)
            && row.kind == Kind::Real
            && program.combines.fire(Combine::amd_short_constant)
        {
            program.set(position, Inst { results: row.results, location: row.location, ..short });
        }
    }
}

/// Lets the second of two neighbours do the work of both.
#[inline]
fn join(program: &mut MachineProgram, first: usize, second: usize) {
    let generation = program.machine.generation;
    if program.rows[second].kind == Kind::Branch
        && tests_vcc(&program.rows[first], generation)
        && program.combines.fire(Combine::amd_vcc_branch)
    {
        let branch = &mut program.opcodes[second];
        *branch = if *branch == s_cbranch_scc0 { s_cbranch_vccz } else { s_cbranch_vccnz };
        program.rows[first].kind = Kind::Removed;
    } else if [program.opcodes[first], program.opcodes[second]] == [s_mov_b32; 2]
        && are_one_move(&program.rows[first], &program.rows[second], generation)
        && program.combines.fire(Combine::amd_wide_move)
    {
        program.set(second, program.rows[first].with_opcode(s_mov_b64));
        program.rows[first].kind = Kind::Removed;
    }
}

/// Before gfx803, a scalar load that is under way can spoil the flag that says that vcc is zero.
fn tests_vcc(inst: &Row, generation: Generation) -> bool {
    inst.notes.contains(Notes::ONLY_TESTS)
        && inst.sources[0] == Arg::Fixed(Reg::VCC)
        && generation >= Generation::Gfx803
}

/// Whether two scalar moves fill an aligned pair, as one could.
fn are_one_move(low: &Row, high: &Row, generation: Generation) -> bool {
    let is_pair = |low: Arg, high: Arg| matches!((low, high), (Arg::Fixed(low), Arg::Fixed(high)) if low.0 % 2 == 0 && high == low.plus(1) && low <= Reg::VCC);
    let is_whole = match (low.sources[0], high.sources[0]) {
        (Arg::Constant(low), Arg::Constant(high)) => {
            high == (low as i32 >> 31) as u32 && is_inline(low as i32 as u64, Type::B64, generation)
        }
        (low, high) => is_pair(low, high),
    };
    is_whole && is_pair(low.results[0], high.results[0])
}

/// A move of a literal, as an instruction that makes the same bits without one.
#[inline]
fn without_literal(opcode: Opcode, inst: &Row, generation: Generation) -> Option<Inst> {
    let (s_mov_b32 | v_mov_b32, Arg::Constant(bits)) = (opcode, inst.sources[0]) else { return None };
    let is_free = |bits: u32| !is_literal(Arg::Constant(bits), Type::B32, generation);
    let is_scalar = opcode == s_mov_b32;
    let run = bits >> bits.trailing_zeros().min(31);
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
