//! Bytes and words of a dword, as operands and as results.

use super::fuse::is_plain;
use super::{Producer, View, is_rigid};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Flags, Format, Generation, Omod, Sdwa, Select, Type, Unused};
use crate::back::amd::legalize::is_literal;
use crate::back::amd::mir::{Arg, Inst};

const BYTES: [Select; 4] = [Select::Byte0, Select::Byte1, Select::Byte2, Select::Byte3];
/// The selector of `v_perm_b32` that joins the low words of its operands, and that of a byte of zeros.
const JOIN_WORDS: u32 = 0x0504_0100;
const ZERO_BYTE: u8 = 0x0c;

fn select(offset: u32, width: u32) -> Option<Select> {
    match (offset, width) {
        (0 | 8 | 16 | 24, 8) => Some(BYTES[offset as usize / 8]),
        (0 | 16, 16) => Some([Select::Word0, Select::Word1][offset as usize / 16]),
        _ => None,
    }
}

/// The bits that an instruction extracts: the dword, the offset, the width, and whether they are sign-extended.
fn bits(inst: &Inst) -> Option<(Arg, u32, u32, bool)> {
    let bits = match (inst.opcode, inst.sources) {
        (v_and_b32 | s_and_b32, [source, Arg::Constant(mask @ (0xff | 0xffff)), ..]) => {
            (source, 0, mask.count_ones(), false)
        }
        (v_lshrrev_b32, [Arg::Constant(offset @ ..32), source, ..])
        | (s_lshr_b32, [source, Arg::Constant(offset @ ..32), ..]) => (source, offset, 32 - offset, false),
        (v_ashrrev_i32, [Arg::Constant(offset @ ..32), source, ..]) => (source, offset, 32 - offset, true),
        (v_bfe_u32 | v_bfe_i32, [source, Arg::Constant(offset @ ..32), Arg::Constant(width @ ..32), _]) => {
            (source, offset, width.min(32 - offset), inst.opcode == v_bfe_i32)
        }
        _ => return None,
    };
    (is_plain(inst) && matches!(bits.0, Arg::Temp(..))).then_some(bits)
}

/// The byte or word that an instruction extracts: the dword, the field, and whether it is sign-extended.
fn field(inst: &Inst) -> Option<(Arg, Select, bool)> {
    let (source, offset, width, is_signed) = bits(inst)?;
    Some((source, select(offset, width)?, is_signed))
}

/// The dword that a 16-bit operand is in, and whether it is the high half.
pub(super) fn half(inst: &Inst, operand: usize, view: &View) -> Option<(Arg, bool)> {
    let source = inst.sources[operand];
    let is_high = inst.modifiers.opsel >> operand & 1 != 0;
    match inst.extra {
        Extra::Sdwa(Sdwa { result: Select::Dword, sources, .. }) => match sources[operand] {
            Select::Word0 | Select::Dword => Some((source, false)),
            select => (select == Select::Word1).then_some((source, true)),
        },
        Extra::None => match view.producer(inst, operand).and_then(|producer| field(&producer.inst)) {
            Some((whole, Select::Word1, _)) if !is_high => Some((whole, true)),
            _ => Some((source, is_high)),
        },
        _ => None,
    }
}

/// The high word of an SGPR, for an instruction that joins two words.
pub(super) fn scalar_pack(user: &Inst, producer: &Producer) -> Option<Inst> {
    let (source, Select::Word1, _) = field(&producer.inst)? else { return None };
    let mut combined = *user;
    combined.sources[producer.operand] = source;
    combined.opcode = match (user.opcode, producer.operand) {
        (s_pack_ll_b32_b16, 1) => s_pack_lh_b32_b16,
        (s_pack_ll_b32_b16, 0) => s_pack_hl_b32_b16,
        (s_pack_lh_b32_b16, 0) | (s_pack_hl_b32_b16, 1) => s_pack_hh_b32_b16,
        _ => return None,
    };
    Some(combined)
}

/// The conversion of an unsigned byte to a float.
pub(super) fn convert_byte(user: &Inst, producer: &Producer) -> Option<Inst> {
    let (source, select, false) = field(&producer.inst)? else { return None };
    let opcode = *[v_cvt_f32_ubyte0, v_cvt_f32_ubyte1, v_cvt_f32_ubyte2, v_cvt_f32_ubyte3].get(select as usize)?;
    is_plain(user).then(|| Inst::new(opcode, Arg::None, &[source]))
}

/// A multiply-add of unsigned words: from a sum whose product picks its words, or from one of 24 bits.
pub(super) fn mad16(user: &Inst, producer: &Producer) -> Option<Inst> {
    let is_sum = user.opcode == v_add_nc_u32;
    if is_sum && !(producer.inst.opcode == v_mul_u32_u24 && producer.is_single_use) {
        return None;
    }
    let (product, addend) = if is_sum { (&producer.inst, 1 - producer.operand) } else { (user, 2) };
    let mut fused =
        Inst::new(v_mad_u32_u16, Arg::None, &[product.sources[0], product.sources[1], user.sources[addend]]);
    for operand in (0..2).filter(|&operand| !matches!(product.sources[operand], Arg::Constant(..=0xffff))) {
        let (source, select @ (Select::Word0 | Select::Word1), false) = (match product.extra {
            Extra::Sdwa(Sdwa { result: Select::Dword, sources, sext, .. }) => {
                (product.sources[operand], sources[operand], sext != 0)
            }
            Extra::None => field(&producer.view.producer(product, operand)?.inst)?,
            _ => return None,
        }) else {
            return None;
        };
        fused.sources[operand] = source;
        fused.modifiers.opsel |= u8::from(select == Select::Word1) << operand;
    }
    (is_plain(user) && product.flags.is_empty()).then_some(fused)
}

/// The high half of a dword, for an instruction that can pick halves.
pub(super) fn high_half(user: &Inst, producer: &Producer) -> Option<Inst> {
    let (source, Select::Word1, _) = field(&producer.inst)? else { return None };
    let operand = producer.operand;
    let mut combined = *user;
    let reads_half = match user.opcode {
        v_fma_mix_f32 | v_fma_mixlo_f16 | v_mad_mix_f32 => user.modifiers.opsel_hi >> operand & 1 != 0,
        opcode => {
            opcode.format() == Format::Valu
                && opcode.sources().get(operand)?.is_16_bit()
                && opcode.takes_opsel(producer.view.generation)
                && !is_rigid(opcode)
        }
    };
    combined.sources[operand] = source;
    combined.modifiers.opsel |= 1 << operand;
    (reads_half && user.extra == Extra::None && user.modifiers.opsel >> operand & 1 == 0).then_some(combined)
}

/// The SDWA fields of an instruction, if it has them or could. Masks other than a compare's result would have to be vcc.
fn sdwa_fields(inst: &Inst, generation: Generation) -> Option<Sdwa> {
    let opcode = inst.opcode;
    let is_first = generation == Generation::Gfx803;
    let fits = |(&ty, source): (&Type, Arg)| {
        ty.dwords() == 1 && !is_literal(source, ty, generation) && (!is_first || source.is_vector())
    };
    let has_form = generation.limits().sdwa
        && opcode.has_short_form(generation)
        && !is_rigid(opcode)
        && matches!(opcode.results(), [result] if result.dwords() == 1 || *result == Type::Mask && !is_first)
        && (!is_first || inst.modifiers.omod == Omod::None)
        && opcode.sources().iter().zip(inst.sources).all(fits);
    match inst.extra {
        _ if !has_form => None,
        Extra::None => Some(Sdwa { result: Select::Dword, unused: Unused::Pad, sources: [Select::Dword; 2], sext: 0 }),
        Extra::Sdwa(sdwa) => Some(sdwa),
        _ => None,
    }
}

/// A byte or a word of a dword, as an operand of an instruction with a short form.
pub(super) fn sdwa(user: &Inst, producer: &Producer) -> Option<Inst> {
    let (source, offset, mut width, is_signed) = bits(&producer.inst)?;
    let operand = producer.operand;
    let mut combined = *user;
    // A narrow mask sees only the low byte of its other operand.
    if user.opcode == v_and_b32 && matches!(user.sources[1], Arg::Constant(..=0xff)) {
        width = width.min(8);
    }
    let ty = *user.opcode.sources().get(operand)?;
    combined.sources[operand] = source;
    let mut sdwa = sdwa_fields(&combined, producer.view.generation)?;
    // A float operand has no sign extension.
    let is_signed = is_signed && !(width == 16 && ty.is_16_bit());
    if sdwa.sources[operand] != Select::Dword || is_signed && ty.is_float() {
        return None;
    }
    sdwa.sources[operand] = select(offset, width)?;
    sdwa.sext |= u8::from(is_signed) << operand;
    Some(Inst { extra: Extra::Sdwa(sdwa), ..combined })
}

/// A result that is masked to its low byte or word, or shifted into its top one.
pub(super) fn insert_field(user: &Inst, producer: &Producer) -> Option<Inst> {
    let result = match (user.opcode, user.sources) {
        (v_and_b32, [_, Arg::Constant(mask @ (0xff | 0xffff)), ..]) => select(0, mask.count_ones()),
        (v_lshlrev_b32, [Arg::Constant(offset @ (16 | 24)), ..]) => select(offset, 32 - offset),
        _ => None,
    }?;
    let inner = &producer.inst;
    let sdwa = sdwa_fields(&producer.inst, producer.view.generation)?;
    let ty = inner.opcode.results()[0];
    let fits = matches!(ty, Type::B32 | Type::I32) || ty.is_16_bit() && !BYTES.contains(&result);
    (is_plain(user) && producer.is_single_use && sdwa.result == Select::Dword && fits)
        .then_some(Inst { extra: Extra::Sdwa(Sdwa { result, ..sdwa }), ..*inner })
}

/// A result that is joined to another word: it is written into the high half of that.
pub(super) fn insert_half(user: &Inst, producer: &Producer) -> Option<Inst> {
    let mut inner = producer.inst;
    let generation = producer.view.generation;
    if user.sources[2] != Arg::Constant(JOIN_WORDS) || producer.operand != 0 || !producer.is_single_use {
        return None;
    }
    let ty = *inner.opcode.results().first()?;
    let is_word = ty.is_16_bit() || matches!(ty, Type::B32 | Type::I32) && !inner.flags.contains(Flags::CLAMP);
    match sdwa_fields(&inner, generation) {
        Some(sdwa @ Sdwa { result: Select::Dword, .. }) if is_word => {
            inner.extra = Extra::Sdwa(Sdwa { result: Select::Word1, unused: Unused::Preserve, ..sdwa });
        }
        _ if inner.opcode == v_fma_mixlo_f16 => inner.opcode = v_fma_mixhi_f16,
        _ if inner.opcode.format() != Format::Valu || inner.extra != Extra::None || is_rigid(inner.opcode) => {
            return None;
        }
        _ if ty.is_16_bit() && inner.opcode.takes_opsel(generation) => inner.modifiers.opsel |= 0b1000,
        _ => return None,
    }
    inner.sources[inner.opcode.sources().len()] = user.sources[1];
    Some(inner)
}

/// Bytes that are picked from bytes that were picked.
pub(super) fn permute(user: &Inst, producer: &Producer) -> Option<Inst> {
    let (Arg::Constant(selector), operand @ ..2) = (user.sources[2], producer.operand) else { return None };
    // Where in its source each byte of the operand comes from.
    let (source, inner): (Arg, [u8; 4]) = match (bits(&producer.inst), producer.inst.sources) {
        (Some((source, offset, width, false)), _) if (offset | width) % 8 == 0 => {
            (source, [0, 1, 2, 3].map(|byte| if byte < width / 8 { (offset / 8 + byte) as u8 } else { ZERO_BYTE }))
        }
        (_, [high, low, Arg::Constant(inner), _]) if producer.inst.opcode == v_perm_b32 && high == low => {
            (low, inner.to_le_bytes().map(|byte| if byte < 8 { byte % 4 } else { byte }))
        }
        _ => return None,
    };
    let mut combined = *user;
    combined.sources[operand] = source;
    let first = if operand == 0 { 4 } else { 0 };
    let picked = selector.to_le_bytes().map(|byte| match inner.get(usize::from(byte.wrapping_sub(first))) {
        Some(&from @ ..4) => first + from,
        Some(&other) => other,
        None => byte,
    });
    combined.sources[2] = Arg::Constant(u32::from_le_bytes(picked));
    // Selectors from 8 to 11 spread a sign bit, which may have moved.
    if !is_plain(user) || picked.iter().any(|byte| (8..12).contains(byte)) {
        return None;
    }
    let is_whole = combined.sources[0] == combined.sources[1] && (0..).zip(picked).all(|(at, byte)| byte & !4 == at);
    Some(if is_whole { Inst::copy(Arg::None, source) } else { combined })
}
