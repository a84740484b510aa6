//! How long each instruction holds its unit, and how long its result takes.

use crate::back::amd::isa::Opcode::{self, *};
use crate::back::amd::isa::{Extra, Format, Generation, Instruction, Machine, Traits, Type};
use crate::back::output::Unit;

/// In cycles.
#[derive(Clone, Copy)]
pub struct Timing {
    pub unit: Unit,
    /// Until the wave can issue its next instruction.
    pub issue: u16,
    /// Until the unit can take another.
    pub busy: u16,
    /// Until the result can be read.
    pub latency: u16,
}

/// The classes of vector arithmetic that take different times.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rate {
    Full,
    /// On 64-bit integers.
    Half,
    Quarter,
    Transcendental,
    Double,
    Matrix,
}

impl Rate {
    #[inline]
    fn of(opcode: Opcode) -> Rate {
        let types = [opcode.sources().first(), opcode.results().first()];
        match types {
            [Some(Type::F64), _] | [_, Some(Type::F64)] => Rate::Double,
            _ if opcode.is(Traits::TRANSCENDENTAL) => Rate::Transcendental,
            _ if opcode.is(Traits::MATRIX) => Rate::Matrix,
            _ if matches!(opcode, v_mul_lo_u32 | v_mul_hi_u32 | v_mul_hi_i32 | v_mad_u64_u32) => Rate::Quarter,
            [Some(Type::B64 | Type::I64), _] | [_, Some(Type::B64 | Type::I64)] => Rate::Half,
            _ => Rate::Full,
        }
    }

    /// How many times as long as the simplest instruction it holds the unit.
    fn factor(self, generation: Generation) -> u16 {
        match self {
            Rate::Full => 1,
            Rate::Half => 2,
            Rate::Quarter | Rate::Transcendental => 4,
            Rate::Double if generation >= Generation::Gfx1100 => 32,
            Rate::Matrix if generation < Generation::Gfx1201 => 32,
            Rate::Double | Rate::Matrix => 16,
        }
    }

    /// From gfx1010 on.
    fn latency(self, generation: Generation) -> u16 {
        match self {
            Rate::Full => 5,
            Rate::Half => 6,
            Rate::Quarter => 8,
            Rate::Transcendental if generation >= Generation::Gfx1201 => 9,
            Rate::Transcendental => 10,
            Rate::Double | Rate::Matrix => self.factor(generation) + 6,
        }
    }
}

impl Timing {
    /// What a branch adds if it is taken.
    pub const TAKEN_BRANCH: u16 = 32;

    #[inline]
    pub fn of(instruction: &Instruction, machine: Machine) -> Timing {
        Self::of_opcode(instruction.opcode, instruction.extra == Extra::None, machine)
    }

    /// `is_plain` says that it has neither DPP nor SDWA.
    #[inline]
    pub fn of_opcode(opcode: Opcode, is_plain: bool, machine: Machine) -> Timing {
        let is_rdna = machine.generation.limits().wave32;
        // A SIMD has 32 lanes where there is wave32, and 16 before. Those older ones serve a wave every fourth cycle.
        let passes = u16::from(machine.wave_size) / if is_rdna { 32 } else { 16 };
        let turn = if is_rdna { 1 } else { 4 };
        let (unit, issue, busy, latency) = match opcode.format() {
            format if format.is_vector_alu() => return Self::of_arithmetic(opcode, is_plain, passes, machine),
            format if format.is_vector_memory() => (Unit::Vmem, passes, 4 * passes, 320),
            Format::Smem => (Unit::Smem, turn, turn, 20),
            Format::Ds | Format::Ldsdir => (Unit::Lds, passes, passes, 20),
            Format::Exp => (Unit::Export, passes, 4 * passes, 16),
            Format::Sopp => (Unit::Control, turn, turn, 0),
            _ if opcode.sources().first().is_some_and(|ty| ty.is_float()) => (Unit::Salu, turn, turn, 4),
            _ => (Unit::Salu, turn, turn, 2),
        };
        Timing { unit, issue, busy, latency }
    }

    #[inline]
    fn of_arithmetic(opcode: Opcode, is_plain: bool, passes: u16, machine: Machine) -> Timing {
        let generation = machine.generation;
        let rate = Rate::of(opcode);
        let busy = passes * rate.factor(generation);
        match rate {
            _ if !generation.limits().wave32 => Timing { unit: Unit::Valu, issue: busy, busy, latency: busy },
            Rate::Transcendental => {
                Timing { unit: Unit::Transcendental, issue: passes, busy, latency: rate.latency(generation) }
            }
            Rate::Full if generation.limits().dual_issue && is_plain && takes_both_halves(opcode) => {
                Timing { unit: Unit::Valu, issue: 1, busy: 1, latency: rate.latency(generation) }
            }
            _ => Timing { unit: Unit::Valu, issue: passes, busy, latency: rate.latency(generation) },
        }
    }
}

/// Whether the second ALU of gfx1100 has an instruction, so that a wave64 takes one pass.
#[rustfmt::skip]
fn takes_both_halves(opcode: Opcode) -> bool {
    matches!(opcode, v_add_f32 | v_sub_f32 | v_subrev_f32 | v_mul_f32 | v_mul_legacy_f32 | v_fma_f32 | v_fmac_f32
        | v_fmaak_f32 | v_fmamk_f32 | v_min_f32 | v_max_f32 | v_mov_b32 | v_cndmask_b32 | v_add_nc_u32 | v_lshlrev_b32
        | v_and_b32)
}
