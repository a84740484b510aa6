//! Float combines: output modifiers, the unfused multiply-add, and mixed precision.

use half::f16;

use super::fuse::{is_plain, is_unmodified, take};
use super::{Combine, Combines, EXTREMES, Producer, View, is_rigid};
use crate::back::amd::isa::Opcode::{self, *};
use crate::back::amd::isa::{Extra, Flags, Format, Generation, Modifiers, Omod, Sdwa, Select, Type};
use crate::back::amd::legalize::is_literal;
use crate::back::amd::mir::{Arg, Inst, Notes};
use crate::ir::float;

const ONE: Arg = Arg::Constant(1f32.to_bits());

/// Whether an instruction rounds a float of this type, and has a form that can clamp or scale it.
fn has_float_output(producer: &Producer, ty: Type) -> bool {
    let inst = &producer.inst;
    // Before gfx900 these hand a denormal on, and only the instruction after them flushes it.
    let picks = matches!(inst.opcode, v_min3_f32 | v_max3_f32 | v_med3_f32 | v_min_f64 | v_max_f64)
        || EXTREMES.contains(&inst.opcode);
    (!picks || producer.view.generation.limits().min_max_flush)
        && inst.opcode.format() == Format::Valu
        && inst.opcode.results() == [ty]
        && matches!(inst.extra, Extra::None | Extra::Sdwa(Sdwa { result: Select::Dword, .. }))
        && !is_rigid(inst.opcode)
}

/// Saturation, which selection writes as `x + 0` with a clamp, on the instruction that makes `x`.
pub(super) fn clamp(user: &Inst, producer: &Producer) -> Option<Inst> {
    let mut inner = producer.inst;
    let saturates = matches!(user.opcode, v_add_f16 | v_add_f32 | v_add_f64)
        && user.flags == Flags::CLAMP
        && user.sources[1] == Arg::ZERO
        && user.extra == Extra::None
        && user.modifiers == Modifiers { neg: user.modifiers.neg & 1, ..Modifiers::default() };
    let can_clamp = has_float_output(producer, user.opcode.results()[0])
        || matches!((inner.opcode, user.opcode), (v_fma_mix_f32, v_add_f32) | (v_fma_mixlo_f16, v_add_f16));
    // -(a * b) is -a * b, unless a clamp came between.
    let can_negate = matches!(inner.opcode, v_mul_f16 | v_mul_f32 | v_mul_f64) && inner.flags.is_empty();
    inner.modifiers.neg ^= user.modifiers.neg;
    inner.flags |= Flags::CLAMP;
    (saturates && producer.is_single_use && can_clamp && (can_negate || user.modifiers.neg == 0)).then_some(inner)
}

fn is_times_one(product: &Inst) -> bool {
    let bits = if product.opcode == v_mul_f16 { 16 } else { 32 };
    product.sources[1] == Arg::Constant(float::encode(1.0, bits) as u32) && is_unmodified(product, 1)
}

/// A scale by 2, 4 or 0.5, which selection writes as `x * 1` with that modifier, on the instruction that makes `x`.
pub(super) fn output_scale(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let omod = user.modifiers.omod;
    // A real product that has taken a scale in looks the same, but for its second factor.
    let scales = omod != Omod::None && is_times_one(user) && user.modifiers.opsel == 0 && user.extra == Extra::None;
    // The scale comes before the clamp. gfx803 has no room for it beside SDWA.
    let can_scale = has_float_output(producer, user.opcode.results()[0])
        && inner.flags.is_empty()
        && inner.modifiers.omod == Omod::None
        && (inner.extra == Extra::None || producer.view.generation >= Generation::Gfx900);
    (scales && is_unmodified(user, 0) && producer.is_single_use && can_scale).then_some(Inst {
        modifiers: Modifiers { omod, ..inner.modifiers },
        flags: user.flags,
        ..*inner
    })
}

/// `x * 1` only flushes a denormal and quiets a NaN, which the arithmetic that made `x` has done.
pub(super) fn canonicalize(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let ty = user.opcode.results()[0];
    let one = float::encode(1.0, if ty == Type::F16 { 16 } else { 32 }) as u32;
    let is_canonical = matches!(
        inner.opcode,
        v_add_f32 | v_sub_f32 | v_mul_f32 | v_fma_f32 | v_mad_f32 | v_cvt_f32_u32 | v_cvt_f32_i32 | v_fract_f32
    ) || matches!(inner.opcode, v_add_f16 | v_sub_f16 | v_mul_f16 | v_fma_f16 | v_cvt_f16_f32)
        || EXTREMES.contains(&inner.opcode);
    let is_identity =
        is_plain(user) && user.modifiers.is_empty() && user.sources[1 - producer.operand] == Arg::Constant(one);
    (is_identity && is_canonical && has_float_output(producer, ty)).then(|| Inst::copy(Arg::None, inner.results[0]))
}

/// `a * b + c` in the instruction that rounds twice. It always flushes denormals.
pub(super) fn mad(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let operand = producer.operand;
    let view = producer.view;
    let (opcode, bits) = match (user.opcode, inner.opcode) {
        (v_add_f32 | v_sub_f32, v_mul_f32) => (v_mad_f32, 32),
        (v_add_f32 | v_sub_f32, v_mul_legacy_f32) => (v_mad_legacy_f32, 32),
        (v_add_f16 | v_sub_f16, v_mul_f16) => (v_mad_f16, 16),
        _ => return None,
    };
    if !(opcode.exists_on(view.generation) && view.denormals.flushes(bits) && is_plain(inner)) {
        return None;
    }
    let mut fused = Inst { flags: user.flags, ..Inst::new(opcode, Arg::None, &[]) };
    take(&mut fused, 0, inner, 0);
    take(&mut fused, 1, inner, 1);
    take(&mut fused, 2, user, 1 - operand);
    if user.modifiers.abs >> operand & 1 != 0 {
        fused.modifiers.abs |= 0b11;
        fused.modifiers.neg &= 0b100;
    }
    fused.modifiers.neg ^= user.modifiers.neg >> operand & 1;
    if matches!(user.opcode, v_sub_f32 | v_sub_f16) {
        fused.modifiers.neg ^= if operand == 0 { 0b100 } else { 0b001 };
    }
    is_plain(&Inst { flags: user.flags - Flags::CLAMP, ..*user }).then(|| negate_constants(fused, bits))
}

/// Moves the negations of a multiply-add into its constants, which lets it have a short form.
fn negate_constants(mut mad: Inst, bits: u8) -> Inst {
    let Modifiers { mut neg, abs, .. } = mad.modifiers;
    if neg & 0b11 == 0b11 || neg & 0b11 == if matches!(mad.sources[0], Arg::Constant(_)) { 0b10 } else { 0b01 } {
        neg ^= 0b11;
    }
    for (index, source) in mad.sources.iter_mut().enumerate() {
        if let Arg::Constant(constant) = source
            && (neg & !abs) >> index & 1 != 0
        {
            *constant ^= 1 << (bits - 1);
            neg ^= 1 << index;
        }
    }
    Inst { modifiers: Modifiers { neg, ..mad.modifiers }, ..mad }
}

/// A sum, a product or both as a mixed multiply-add. They are exact as `a * 1 + b` and `a * b + -0`.
fn as_mixed(inst: &Inst, opcode: Opcode) -> Option<Inst> {
    let mut mixed = Inst { opcode, ..*inst };
    match inst.opcode {
        same if same == opcode => {}
        _ if !is_plain(&Inst { flags: inst.flags - Flags::CLAMP, ..*inst }) => return None,
        v_fma_f32 if opcode == v_fma_mix_f32 => {}
        v_mad_f32 if opcode == v_mad_mix_f32 => {}
        v_mul_f32 => (mixed.sources[2], mixed.modifiers.neg) = (Arg::ZERO, inst.modifiers.neg | 0b100),
        v_add_f32 | v_sub_f32 => {
            take(&mut mixed, 2, inst, 1);
            take(&mut mixed, 1, &Inst::new(v_mov_b32, Arg::None, &[ONE]), 0);
            mixed.modifiers.neg ^= u8::from(inst.opcode == v_sub_f32) << 2;
        }
        _ => return None,
    }
    Some(mixed)
}

/// A half that is widened for a sum, a product or both.
pub(super) fn mixed_precision(user: &Inst, producer: &Producer) -> Option<Inst> {
    let inner = &producer.inst;
    let is_high = match inner.extra {
        _ if !inner.flags.is_empty() || inner.modifiers.omod != Omod::None => return None,
        Extra::None => inner.modifiers.opsel & 1 != 0,
        Extra::Sdwa(Sdwa { sources: [Select::Word1, _], result: Select::Dword, .. }) => true,
        _ => return None,
    };
    let operand = producer.operand << u8::from(matches!(user.opcode, v_add_f32 | v_sub_f32));
    // The form of gfx900 rounds twice, and flushes all denormals.
    let View { generation, denormals, .. } = *producer.view;
    let is_unfused = v_mad_mix_f32.exists_on(generation) && denormals.flushes(16) && denormals.flushes(32);
    let mut mixed = as_mixed(user, if is_unfused { v_mad_mix_f32 } else { v_fma_mix_f32 })
        .filter(|mixed| mixed.modifiers.opsel_hi >> operand & 1 == 0)?;
    let modifiers = &mut mixed.modifiers;
    // An absolute value outside hides a negation inside.
    modifiers.neg ^= (inner.modifiers.neg & 1) << operand & !modifiers.abs;
    modifiers.abs |= (inner.modifiers.abs & 1) << operand;
    modifiers.opsel_hi |= 1 << operand;
    modifiers.opsel |= u8::from(is_high) << operand;
    mixed.sources[operand] = inner.sources[0];
    Some(mixed)
}

/// A sum, a product or both that is narrowed to a half. The manuals don't say that it is still rounded twice.
pub(super) fn mixed_result(user: &Inst, producer: &Producer) -> Option<Inst> {
    let may_round_once = (user.notes & producer.inst.notes).contains(Notes::CONTRACTS);
    let mixed = as_mixed(&producer.inst, v_fma_mix_f32)?;
    (may_round_once && producer.is_single_use && is_plain(user) && is_unmodified(user, 0))
        .then_some(Inst { opcode: v_fma_mixlo_f16, ..mixed })
}

/// Two literals of a multiply-add, as the halves of one.
pub(super) fn half_literals(inst: &mut Inst, generation: Generation, combines: &mut Combines) {
    if !matches!(inst.opcode, v_fma_f32 | v_fma_mix_f32) {
        return;
    }
    let literal = |index: usize| match inst.sources[index] {
        _ if inst.modifiers.opsel_hi >> index & 1 != 0 => None,
        source @ Arg::Constant(bits) if is_literal(source, Type::F32, generation) => {
            Some((index, f32::from_bits(bits)))
        }
        _ => None,
    };
    let mut literals = (0..3).filter_map(literal);
    let (Some((first, low)), Some((second, high))) = (literals.next(), literals.next()) else { return };
    let halves = [low, high].map(f16::from_f32);
    if halves.map(f16::to_f32) == [low, high]
        && halves.iter().all(|half| half.is_normal())
        && low != high
        && v_fma_mix_f32.exists_on(generation)
        && let Some(mut mixed) = as_mixed(inst, v_fma_mix_f32)
        && combines.fire(Combine::amd_half_literals)
    {
        let both = Arg::Constant(u32::from(halves[0].to_bits()) | u32::from(halves[1].to_bits()) << 16);
        mixed.sources[first] = both;
        mixed.sources[second] = both;
        mixed.modifiers.opsel_hi |= 1 << first | 1 << second;
        mixed.modifiers.opsel |= 1 << second;
        *inst = mixed;
    }
}
