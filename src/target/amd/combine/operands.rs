//! Instructions that become a modifier of their user, or of their producer.

use super::Producer;
use super::fuse::{is_plain, is_unmodified, take};
use crate::target::amd::isa::Opcode::*;
use crate::target::amd::isa::{Extra, Flags, Format, Generation, Modifiers, Sdwa, Select, Traits, Unused};
use crate::target::amd::legalize::is_literal;
use crate::target::amd::mir::{Arg, Inst};

/// Saturation, which selection writes as `x + 0` with a clamp, on the instruction that makes `x`.
pub(super) fn clamp(user: &Inst, producer: Producer) -> Option<Inst> {
    let saturates = matches!(user.opcode, v_add_f16 | v_add_f32 | v_add_f64)
        && user.flags == Flags::CLAMP
        && user.sources[1] == Arg::ZERO;
    let inner = producer.inst;
    let can_clamp = || match inner.opcode.format() {
        Format::Valu => {
            inner.opcode.results() == user.opcode.results()
                && matches!(inner.extra, Extra::None | Extra::Sdwa(_))
                && !inner.opcode.is(Traits::TIED)
        }
        _ => inner.opcode == v_fma_mix_f32 && user.opcode == v_add_f32,
    };
    let is_bare = user.modifiers == Modifiers::default() && user.extra == Extra::None;
    (saturates && is_bare && producer.is_single_use && can_clamp())
        .then(|| Inst { flags: inner.flags | Flags::CLAMP, ..*inner })
}

/// The byte or word of a dword that an instruction extracts: the dword, the field, and whether it is sign-extended.
fn field(inst: &Inst) -> Option<(Arg, Select, bool)> {
    let (source, offset, width, is_signed) = match (inst.opcode, inst.sources) {
        (v_and_b32 | s_and_b32, [source, Arg::Constant(mask @ (0xff | 0xffff)), ..]) => {
            (source, 0, mask.count_ones(), false)
        }
        (v_lshrrev_b32, [Arg::Constant(offset @ ..32), source, ..])
        | (s_lshr_b32, [source, Arg::Constant(offset @ ..32), ..]) => (source, offset, 32 - offset, false),
        (v_ashrrev_i32, [Arg::Constant(offset @ ..32), source, ..]) => (source, offset, 32 - offset, true),
        (v_bfe_u32 | v_bfe_i32, [source, Arg::Constant(offset), Arg::Constant(width), _]) => {
            (source, offset, width, inst.opcode == v_bfe_i32)
        }
        _ => return None,
    };
    let select = match (offset, width) {
        (0 | 8 | 16 | 24, 8) => [Select::Byte0, Select::Byte1, Select::Byte2, Select::Byte3][offset as usize / 8],
        (0 | 16, 16) => [Select::Word0, Select::Word1][offset as usize / 16],
        _ => return None,
    };
    (is_plain(inst) && matches!(source, Arg::Temp(..))).then_some((source, select, is_signed))
}

/// The conversion of an unsigned byte to a float.
pub(super) fn convert_byte(user: &Inst, producer: Producer) -> Option<Inst> {
    let (source, select, false) =
        field(producer.inst).filter(|_| matches!(user.opcode, v_cvt_f32_u32 | v_cvt_f32_i32))?
    else {
        return None;
    };
    let opcode = *[v_cvt_f32_ubyte0, v_cvt_f32_ubyte1, v_cvt_f32_ubyte2, v_cvt_f32_ubyte3].get(select as usize)?;
    is_plain(user).then(|| Inst::new(opcode, Arg::None, &[source]))
}

/// A half that is widened for a sum, a product or both. These are exact as `a * 1 + b` and `a * b + -0`.
pub(super) fn mixed_precision(user: &Inst, producer: Producer) -> Option<Inst> {
    let inner = producer.inst;
    let is_high = match inner.extra {
        _ if inner.opcode != v_cvt_f32_f16 || !inner.flags.is_empty() => return None,
        Extra::None => false,
        Extra::Sdwa(Sdwa { sources: [Select::Word1, _], .. }) => true,
        _ => return None,
    };
    let mut mixed = Inst { opcode: v_fma_mix_f32, ..*user };
    let mut operand = producer.operand;
    match user.opcode {
        v_fma_mix_f32 if user.modifiers.opsel_hi >> operand & 1 == 0 => {}
        _ if !is_plain(&Inst { flags: user.flags - Flags::CLAMP, ..*user }) => return None,
        v_fma_f32 => {}
        v_mul_f32 => (mixed.sources[2], mixed.modifiers.neg) = (Arg::ZERO, user.modifiers.neg | 0b100),
        v_add_f32 | v_sub_f32 => {
            take(&mut mixed, 2, user, 1);
            take(&mut mixed, 1, &Inst::new(v_mov_b32, Arg::None, &[Arg::Constant(1f32.to_bits())]), 0);
            mixed.modifiers.neg ^= u8::from(user.opcode == v_sub_f32) << 2;
            operand *= 2;
        }
        _ => return None,
    }
    let modifiers = &mut mixed.modifiers;
    // An absolute value outside hides a negation inside.
    modifiers.neg ^= (inner.modifiers.neg & 1) << operand & !modifiers.abs;
    modifiers.abs |= (inner.modifiers.abs & 1) << operand;
    modifiers.opsel_hi |= 1 << operand;
    modifiers.opsel |= u8::from(is_high) << operand;
    mixed.sources[operand] = inner.sources[0];
    Some(mixed)
}

/// The high half of a dword, for an instruction that can pick halves.
pub(super) fn high_half(user: &Inst, producer: Producer) -> Option<Inst> {
    let (source, Select::Word1, _) = field(producer.inst)? else { return None };
    let (operand, mut combined) = (producer.operand, *user);
    let reads_half = match user.opcode {
        v_fma_mix_f32 => user.modifiers.opsel_hi >> operand & 1 != 0,
        opcode => {
            opcode.format() == Format::Valu
                && opcode.sources().get(operand)?.is_16_bit()
                && opcode.takes_opsel(producer.generation)
        }
    };
    combined.sources[operand] = source;
    combined.modifiers.opsel |= 1 << operand;
    (reads_half && user.extra == Extra::None && user.modifiers.opsel >> operand & 1 == 0).then_some(combined)
}

/// A byte or a word of a dword, as an operand of an instruction with a short form.
pub(super) fn sdwa(user: &Inst, producer: Producer) -> Option<Inst> {
    let (source, select, is_signed) = field(producer.inst)?;
    let (generation, operand, types) = (producer.generation, producer.operand, user.opcode.sources());
    let mut sdwa = match user.extra {
        Extra::None => Sdwa { result: Select::Dword, unused: Unused::Pad, sources: [Select::Dword; 2], sext: 0 },
        Extra::Sdwa(sdwa) => sdwa,
        _ => return None,
    };
    // Masks other than a compare's result would have to be vcc. A float operand has no sign extension.
    let has_form = generation.limits().sdwa
        && generation >= Generation::Gfx900
        && user.opcode.has_short_form(generation)
        && !user.opcode.is(Traits::TIED | Traits::SCALAR_RESULT | Traits::SHORT_ONLY)
        && user.opcode.results().len() == 1
        && user.opcode.results()[0].dwords() <= 1
        && types.iter().zip(user.sources).all(|(&ty, source)| ty.dwords() == 1 && !is_literal(source, ty, generation));
    if !has_form || sdwa.sources.get(operand) != Some(&Select::Dword) {
        return None;
    }
    let is_word = matches!(select, Select::Word0 | Select::Word1);
    let is_signed = is_signed && !(is_word && types[operand].is_16_bit());
    if is_signed && types[operand].is_float() {
        return None;
    }
    (sdwa.sources[operand], sdwa.sext) = (select, sdwa.sext | u8::from(is_signed) << operand);
    let mut combined = Inst { extra: Extra::Sdwa(sdwa), ..*user };
    combined.sources[operand] = source;
    Some(combined)
}

/// A move from another lane, as the first operand of an instruction with a short form.
pub(super) fn dpp(user: &Inst, producer: Producer) -> Option<Inst> {
    let inner = producer.inst;
    let (v_mov_b32, Extra::Dpp16 { bound_control: true, .. }) = (inner.opcode, inner.extra) else { return None };
    let mut combined = *user;
    if producer.operand == 1 {
        combined.opcode = user.opcode.swapped(producer.generation)?;
        take(&mut combined, 1, user, 0);
        take(&mut combined, 0, user, 1);
    }
    (combined.sources[0], combined.extra) = (inner.sources[0], inner.extra);
    let (results, types) = (combined.opcode.results(), combined.opcode.sources());
    let has_form = combined.opcode.has_short_form(producer.generation)
        && !combined.opcode.is(Traits::TIED | Traits::SCALAR_RESULT | Traits::SHORT_ONLY)
        && results.len() == 1
        && results[0].dwords() == 1
        && types.iter().zip(combined.sources).all(|(ty, source)| ty.dwords() == 1 && source.is_vector());
    (has_form && is_plain(user) && producer.has_same_exec && is_unmodified(inner, 0)).then_some(combined)
}
