//! Two arithmetic instructions as one.

use super::{Combine, Producer};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Modifiers, Reg, Traits};
use crate::back::amd::mir::{Arg, Inst};
use crate::ir::float;

/// Where an operand of the fused instruction comes from.
#[derive(Clone, Copy)]
enum Take {
    /// The first and second operand of the inner instruction.
    A,
    B,
    /// The outer instruction's other operand.
    C,
    Is(u32),
    Nothing,
}

use Take::*;

pub(super) struct Fusion {
    pub combine: Combine,
    pub outer: Opcode,
    pub inner: Opcode,
    fused: Opcode,
    operands: [Take; 3],
}

macro_rules! fusions {
    ($($name:ident: $outer:ident($inner:ident) => $fused:ident $operands:tt;)*) => {
        &[$(Fusion { combine: Combine::$name, outer: $outer, inner: $inner, fused: $fused, operands: $operands }),*]
    };
}

/// The inner result may be either operand of a commutative outer instruction, else its last.
pub(super) const FUSIONS: &[Fusion] = fusions! {
    amd_add3:     v_add_nc_u32(v_add_nc_u32)   => v_add3_u32 [A, B, C];
    amd_or3:      v_or_b32(v_or_b32)           => v_or3_b32 [A, B, C];
    amd_xor3:     v_xor_b32(v_xor_b32)         => v_xor3_b32 [A, B, C];
    amd_and_or:   v_or_b32(v_and_b32)          => v_and_or_b32 [A, B, C];
    amd_lshl_or:  v_or_b32(v_lshlrev_b32)      => v_lshl_or_b32 [B, A, C];
    amd_lshl_add: v_add_nc_u32(v_lshlrev_b32)  => v_lshl_add_u32 [B, A, C];
    amd_add_lshl: v_lshlrev_b32(v_add_nc_u32)  => v_add_lshl_u32 [A, B, C];
    amd_xad:      v_add_nc_u32(v_xor_b32)      => v_xad_u32 [A, B, C];
    amd_mad24:    v_add_nc_u32(v_mul_u32_u24)  => v_mad_u32_u24 [A, B, C];

    amd_xnor:     v_not_b32(v_xor_b32)         => v_xnor_b32 [A, B, Nothing];
    amd_xnor:     v_xor_b32(v_not_b32)         => v_xnor_b32 [A, C, Nothing];
    amd_and_not:  v_and_b32(v_not_b32)         => v_bfi_b32 [A, Is(0), C];
    amd_or_not:   v_or_b32(v_not_b32)          => v_bfi_b32 [A, C, Is(u32::MAX)];

    // A scalar instruction with one use is free inside a vector one.
    amd_add3:     v_add_nc_u32(s_add_u32)      => v_add3_u32 [A, B, C];
    amd_or3:      v_or_b32(s_or_b32)           => v_or3_b32 [A, B, C];
    amd_and_or:   v_or_b32(s_and_b32)          => v_and_or_b32 [A, B, C];
    amd_lshl_or:  v_or_b32(s_lshl_b32)         => v_lshl_or_b32 [A, B, C];
    amd_lshl_add: v_add_nc_u32(s_lshl_b32)     => v_lshl_add_u32 [A, B, C];

    amd_min3:     v_min_f32(v_min_f32)         => v_min3_f32 [A, B, C];
    amd_min3:     v_min_f16(v_min_f16)         => v_min3_f16 [A, B, C];
    amd_min3:     v_min_i32(v_min_i32)         => v_min3_i32 [A, B, C];
    amd_min3:     v_min_u32(v_min_u32)         => v_min3_u32 [A, B, C];
    amd_max3:     v_max_f32(v_max_f32)         => v_max3_f32 [A, B, C];
    amd_max3:     v_max_f16(v_max_f16)         => v_max3_f16 [A, B, C];
    amd_max3:     v_max_i32(v_max_i32)         => v_max3_i32 [A, B, C];
    amd_max3:     v_max_u32(v_max_u32)         => v_max3_u32 [A, B, C];

    amd_minmax:   v_max_f32(v_min_f32)         => v_minmax_f32 [A, B, C];
    amd_minmax:   v_min_f32(v_max_f32)         => v_maxmin_f32 [A, B, C];
    amd_minmax:   v_max_i32(v_min_i32)         => v_minmax_i32 [A, B, C];
    amd_minmax:   v_min_i32(v_max_i32)         => v_maxmin_i32 [A, B, C];
    amd_minmax:   v_max_u32(v_min_u32)         => v_minmax_u32 [A, B, C];
    amd_minmax:   v_min_u32(v_max_u32)         => v_maxmin_u32 [A, B, C];

    amd_absdiff:    s_abs_i32(s_sub_u32)       => s_absdiff_i32 [A, B, Nothing];
    amd_scalar_not: s_and_b32(s_not_b32)       => s_andn2_b32 [C, A, Nothing];
    amd_scalar_not: s_or_b32(s_not_b32)        => s_orn2_b32 [C, A, Nothing];
    amd_scalar_not: s_xor_b32(s_not_b32)       => s_xnor_b32 [C, A, Nothing];
    amd_scalar_not: s_not_b32(s_and_b32)       => s_nand_b32 [A, B, Nothing];
    amd_scalar_not: s_not_b32(s_or_b32)        => s_nor_b32 [A, B, Nothing];
    amd_scalar_not: s_not_b32(s_xor_b32)       => s_xnor_b32 [A, B, Nothing];
};

/// Whether nothing but negations and absolute values is attached to an instruction, and it reads no exec.
pub(super) fn is_plain(inst: &Inst) -> bool {
    let rest = Modifiers { neg: 0, abs: 0, ..inst.modifiers };
    inst.flags.is_empty()
        && inst.extra == Extra::None
        && rest == Modifiers::default()
        && !inst.sources.contains(&Arg::EXEC)
}

/// Whether an operand is read as it is.
pub(super) fn is_unmodified(inst: &Inst, operand: usize) -> bool {
    (inst.modifiers.neg | inst.modifiers.abs) >> operand & 1 == 0
}

/// Makes operand `to` of `fused` what operand `from` of `inst` is, with its modifiers.
pub(super) fn take(fused: &mut Inst, to: usize, inst: &Inst, from: usize) {
    fused.sources[to] = inst.sources[from];
    fused.modifiers.neg = fused.modifiers.neg & !(1 << to) | (inst.modifiers.neg >> from & 1) << to;
    fused.modifiers.abs = fused.modifiers.abs & !(1 << to) | (inst.modifiers.abs >> from & 1) << to;
}

fn fuse(opcode: Opcode, operands: [Take; 3], outer: &Inst, inner: &Producer) -> Option<Inst> {
    let is_last = inner.operand + 1 == outer.opcode.sources().len();
    if !(is_plain(outer)
        && is_plain(&inner.inst)
        && is_unmodified(outer, inner.operand)
        && (is_last || outer.opcode.is(Traits::COMMUTATIVE)))
    {
        return None;
    }
    let mut fused = Inst::new(opcode, Arg::None, &[]);
    for (index, operand) in operands.into_iter().enumerate() {
        match operand {
            A | B => take(&mut fused, index, &inner.inst, usize::from(matches!(operand, B))),
            C => take(&mut fused, index, outer, 1 - inner.operand),
            Is(constant) => fused.sources[index] = Arg::Constant(constant),
            Nothing => {}
        }
    }
    Some(fused)
}

impl Fusion {
    pub fn apply(&self, outer: &Inst, inner: &Producer) -> Option<Inst> {
        fuse(self.fused, self.operands, outer, inner).filter(|_| inner.is_single_use)
    }
}

/// `min(-max(a, b), c)` is the least of `-a`, `-b` and `c`, and likewise the other way.
pub(super) fn negated_extreme(outer: &Inst, inner: &Producer) -> Option<Inst> {
    let opcode = match (outer.opcode, inner.inst.opcode) {
        (v_min_f32, v_max_f32) => v_min3_f32,
        (v_max_f32, v_min_f32) => v_max3_f32,
        (v_min_f16, v_max_f16) => v_min3_f16,
        (v_max_f16, v_min_f16) => v_max3_f16,
        _ => return None,
    };
    let mut unnegated = *outer;
    unnegated.modifiers.neg ^= 1 << inner.operand;
    let mut fused = fuse(opcode, [A, B, C], &unnegated, inner).filter(|_| inner.is_single_use)?;
    fused.modifiers.neg ^= 0b11;
    Some(fused)
}

/// `min(max(x, low), high)`, and for integers the other order too.
pub(super) fn median(outer: &Inst, inner: &Producer) -> Option<Inst> {
    // max(min(NaN, high), low) is high, but the median gives low.
    let (opcode, is_min_outside) = match (outer.opcode, inner.inst.opcode) {
        (v_min_f32, v_max_f32) => (v_med3_f32, true),
        (v_min_f16, v_max_f16) => (v_med3_f16, true),
        (v_min_i32, v_max_i32) => (v_med3_i32, true),
        (v_max_i32, v_min_i32) => (v_med3_i32, false),
        (v_min_u32, v_max_u32) => (v_med3_u32, true),
        (v_max_u32, v_min_u32) => (v_med3_u32, false),
        _ => return None,
    };
    let fused = fuse(opcode, [A, B, C], outer, inner).filter(|_| inner.is_single_use)?;
    let [_, Arg::Constant(first), Arg::Constant(second), _] = fused.sources else { return None };
    let [low, high] = if is_min_outside { [first, second] } else { [second, first] };
    let is_ordered = match opcode {
        // With a zero for its upper bound, the median can give that zero for the other, where the minimum does not.
        v_med3_f32 | v_med3_f16 => {
            let bits = if opcode == v_med3_f32 { 32 } else { 16 };
            let [low, high] =
                [low, high].map(|bound| float::decode(u64::from(bound) & (u64::MAX >> (64 - bits)), bits));
            low < high && high != 0.0 && fused.modifiers.neg | fused.modifiers.abs <= 1
        }
        v_med3_i32 => low as i32 <= high as i32,
        _ => low <= high,
    };
    is_ordered.then_some(fused)
}

/// `x + (c ? 1 : 0)`, `x - (c ? 1 : 0)`, `x + (c ? -1 : 0)` and `x + popcount(y)`.
pub(super) fn carry_in(outer: &Inst, inner: &Producer) -> Option<Inst> {
    let (opcode, operands) = match (outer.opcode, inner.inst.opcode, inner.inst.sources) {
        _ if !inner.is_single_use => return None,
        (v_add_nc_u32, v_bcnt_u32_b32, [_, Arg::ZERO, ..]) => {
            return fuse(v_bcnt_u32_b32, [A, C, Nothing], outer, inner);
        }
        (v_add_nc_u32, v_cndmask_b32, [Arg::ZERO, Arg::Constant(1), ..]) => (v_add_co_ci_u32, [Is(0), C, Nothing]),
        (v_add_nc_u32, v_cndmask_b32, [Arg::ZERO, Arg::ONES, ..])
        | (v_sub_nc_u32, v_cndmask_b32, [Arg::ZERO, Arg::Constant(1), ..]) => (v_subrev_co_ci_u32, [Is(0), C, Nothing]),
        _ => return None,
    };
    let mut fused = fuse(opcode, operands, outer, inner).filter(|_| inner.inst.modifiers.is_empty())?;
    fused.sources[2] = inner.inst.sources[2];
    fused.results[1] = Arg::Fixed(Reg::NULL);
    Some(fused)
}

/// `(x << n) + y` for n from 1 to 4.
pub(super) fn scalar_shift_add(outer: &Inst, inner: &Producer) -> Option<Inst> {
    let (s_add_u32, s_lshl_b32, Arg::Constant(count @ 1..=4)) =
        (outer.opcode, inner.inst.opcode, inner.inst.sources[1])
    else {
        return None;
    };
    let opcode = [s_lshl1_add_u32, s_lshl2_add_u32, s_lshl3_add_u32, s_lshl4_add_u32][count as usize - 1];
    fuse(opcode, [A, C, Nothing], outer, inner).filter(|_| inner.is_single_use)
}
