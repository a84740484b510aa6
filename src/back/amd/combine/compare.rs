//! Several compares as one.

use super::Producer;
use super::fuse::{is_plain, take};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Type};
use crate::back::amd::mir::{Arg, Inst};
use crate::ir::float;

/// As in `Opcode::outcomes`.
const EQUAL: u8 = 2;
const ORDERED: u8 = 7;
const UNORDERED: u8 = 8;

/// An operand with its negation and absolute value.
fn operand(inst: &Inst, index: usize) -> (Arg, u8, u8) {
    (inst.sources[index], inst.modifiers.neg >> index & 1, inst.modifiers.abs >> index & 1)
}

/// If a float compare of a value with itself, the outcomes that it stands for in a compare of that value with a number.
fn nan_test(inst: &Inst) -> Option<u8> {
    let outcomes = inst.opcode.outcomes();
    (inst.opcode.sources()[0].is_float() && operand(inst, 0) == operand(inst, 1))
        .then_some(if outcomes & EQUAL != 0 { ORDERED } else { 0 } | outcomes & UNORDERED)
}

/// The outcomes of `other` in terms of the operands of `compare`, if it depends on nothing else.
fn outcomes_in(compare: &Inst, other: &Inst) -> Option<u8> {
    let [a, b] = [0, 1].map(|index| operand(compare, index));
    let [c, d] = [0, 1].map(|index| operand(other, index));
    let is_number = |source: Arg| match (source, compare.opcode.sources()[0]) {
        (Arg::Constant(bits), Type::F16) => !float::decode(u64::from(bits & 0xffff), 16).is_nan(),
        (Arg::Constant(bits), Type::F32) => !f32::from_bits(bits).is_nan(),
        (Arg::Constant(bits), _) => !f64::from_bits(u64::from(bits) << 32).is_nan(),
        _ => false,
    };
    let outcomes = other.opcode.outcomes();
    let sees_only_nans = matches!(outcomes, ORDERED | UNORDERED) && other.opcode.sources()[0].is_float();
    match nan_test(other) {
        _ if (a, b) == (c, d) || sees_only_nans && [(a.0, b.0), (b.0, a.0)].contains(&(c.0, d.0)) => Some(outcomes),
        _ if (a, b) == (d, c) => Some(outcomes & 0b1010 | (outcomes & 1) << 2 | (outcomes & 4) >> 2),
        test => test.filter(|_| a.0 == c.0 && is_number(b.0) || b.0 == c.0 && is_number(a.0)),
    }
}

/// Logic on two compares of the same operands, or on tests for NaN: `a < b || isnan(a) || isnan(b)` is `!(a >= b)`.
pub(super) fn merge(user: &Inst, producer: &Producer) -> Option<Inst> {
    let other = producer.view.producer(user, 1 - producer.operand)?;
    let is_compare = |made: &Producer| {
        made.inst.opcode.outcomes() != 0
            && made.inst.opcode.format() == Format::Valu
            && is_plain(&made.inst)
            && made.has_same_exec
    };
    let first = &producer.inst;
    let second = &other.inst;
    if !(is_compare(producer) && is_compare(&other) && first.opcode.sources() == second.opcode.sources()) {
        return None;
    }
    let all = if first.opcode.sources()[0].is_float() { ORDERED | UNORDERED } else { ORDERED };
    let logic = |own: u8, other: u8| {
        let (a, b) = if producer.operand == 0 { (own, other) } else { (other, own) };
        all & match user.opcode {
            s_and_b32 | s_and_b64 => a & b,
            s_or_b32 | s_or_b64 => a | b,
            s_andn2_b32 | s_andn2_b64 => a & !b,
            s_orn2_b32 | s_orn2_b64 => a | !b,
            s_nand_b32 | s_nand_b64 => !(a & b),
            _ => !(a | b),
        }
    };
    let mut merged = *first;
    let outcomes = match (nan_test(first), nan_test(second)) {
        // An unordered compare can't tell which of its operands is NaN, so the logic must not either.
        (Some(own), Some(other)) => {
            take(&mut merged, 1, second, 0);
            let spread =
                |test: u8, is_nan: bool| if test & if is_nan { UNORDERED } else { EQUAL } != 0 { all } else { 0 };
            let [neither, left, right, both] = [(false, false), (true, false), (false, true), (true, true)]
                .map(|(a, b)| logic(spread(own, a), spread(other, b)));
            (left == both && right == both).then_some(neither & ORDERED | both & UNORDERED)?
        }
        _ => logic(first.opcode.outcomes(), outcomes_in(first, second)?),
    };
    merged.opcode = first.opcode.with_outcomes(outcomes)?;
    Some(merged)
}

/// A test of one of the low bits, as a test of whether a constant is in one of the classes of floats that they name.
pub(super) fn bit_test(user: &Inst, producer: &Producer) -> Option<Inst> {
    /// For each class, an inline constant that is in it, and whether it must be negated for that.
    const MEMBERS: [Option<(u32, bool)>; 9] = [
        None,
        Some((u32::MAX, false)),
        None,
        Some(((-1f32).to_bits(), false)),
        Some((1, true)),
        Some((0, true)),
        Some((0, false)),
        Some((1, false)),
        Some((1f32.to_bits(), false)),
    ];
    let (v_and_b32, [bits, Arg::Constant(mask), ..], Arg::ZERO) =
        (producer.inst.opcode, producer.inst.sources, user.sources[1])
    else {
        return None;
    };
    let (member, is_negated) = (*MEMBERS.get(mask.trailing_zeros() as usize)?)?;
    let mut test = Inst::new(v_cmp_class_f32, Arg::None, &[Arg::Constant(member), bits]);
    test.modifiers.neg = is_negated.into();
    (mask.is_power_of_two() && producer.is_single_use && is_plain(user) && is_plain(&producer.inst)).then_some(test)
}
