//! Arithmetic, and how poison passes through it.

use super::noise::FloatInstruction;
use super::registers::{Lane, Register, split};
use super::{Execution, GARBAGE};
use crate::check::lanes_of;
use crate::ir::{Denormals, Flags, Op, Properties, Type, Value, evaluate, evaluate_inline, float};

/// Whether an op that promises not to wrap does.
fn wraps(op: Op, ty: Type, [a, b, _]: [u64; 3]) -> bool {
    let a = u128::from(a);
    let b = u128::from(b);
    u128::from(ty.mask())
        < match op {
            Op::Iadd => a + b,
            Op::Isub => a.wrapping_sub(b),
            Op::Imul => a * b,
            _ => a << (b % u128::from(ty.bits)),
        }
}

/// Computes the lanes of an op that is known here, on 32 bits, and always defined.
#[inline(always)]
fn each_lane(
    op: Op,
    result_size: u8,
    [a, b, c]: [&Register; 3],
    active: u64,
    denormals: Denormals,
    result: &mut Register,
) {
    let lanes = active.trailing_zeros() as usize..64 - active.leading_zeros() as usize;
    let words = &mut result.overwrite()[lanes.clone()];

    // The usual cases have no lookups, so that they run in vector registers. A missing operand repeats the one before.
    match [a, b].map(Register::words) {
        [Some(first), Some(second)] if std::ptr::eq(b, c) => {
            for (word, (&a, &b)) in words.iter_mut().zip(first[lanes.clone()].iter().zip(&second[lanes])) {
                *word = evaluate_inline(op, result_size, 32, [a, b, b], denormals).unwrap_or_default();
            }
        }
        [Some(first), None] if c.is_uniform() => {
            let [b, c] = [b.bits(0), c.bits(0)];
            for (word, &a) in words.iter_mut().zip(&first[lanes]) {
                *word = evaluate_inline(op, result_size, 32, [a, b, c], denormals).unwrap_or_default();
            }
        }
        _ => {
            for (word, lane) in words.iter_mut().zip(lanes) {
                let inputs = [a.bits(lane), b.bits(lane), c.bits(lane)];
                *word = evaluate_inline(op, result_size, 32, inputs, denormals).unwrap_or_default();
            }
        }
    }
    let has_nan = op.is(Properties::FLOAT_RESULT)
        && words.iter().fold(false, |any, &word| any | f32::from_bits(word as u32).is_nan());
    result.poison = 0;
    result.nan = if has_nan { nans(result, active) } else { 0 };
}

/// Runs the commonest ops in loops of their own. Tells whether `op` is one.
fn run_common(
    op: Op,
    result_size: u8,
    operands: [&Register; 3],
    active: u64,
    denormals: Denormals,
    result: &mut Register,
) -> bool {
    macro_rules! ops {
        ($($size:literal: $($name:ident)*;)*) => {
            match (result_size, op) {
                $($(($size, Op::$name) => each_lane(Op::$name, $size, operands, active, denormals, result),)*)*
                _ => return false,
            }
        };
    }
    ops! {
        1: Ieq Ine Ilt Ige Ult Uge Feq Fneu Flt Fge;
        32: Iadd Isub Imul Iand Ior Ixor Ishl Ishr Ushr Ubfe Imin Imax Umin Umax U2f I2f F2u F2i;
        32: Fadd Fsub Fmul Fdiv Ffma Fneg Fabs Fsat Fmin Fmax Ffloor Ffract Frcp Frsq Fsqrt;
    }
    true
}

impl Execution<'_> {
    pub(super) fn arithmetic(&mut self, value: Value) {
        let function = self.function;
        let active = self.wave.active;
        let op = function.op(value);
        let ty = function.ty(value);
        let operands = function.operands(value);
        let assignment = &self.program.assignment;
        let (result, read) = split(&mut self.wave.registers, assignment.of(value, 0));
        let operand = |index: usize| read(assignment.of(operands[index.min(operands.len() - 1)], 0));
        let a = operand(0);
        let b = operand(1);
        let c = operand(2);
        if op == Op::Bcsel {
            result.select(a.truths(active), b, c, active);
            result.poison |= a.poison;
            return;
        }
        let size = function.ty(operands[0]).bits;
        let denormals = self.program.shader.denormals;
        let promises = function.flags(value).contains(Flags::NO_UNSIGNED_WRAP);
        // Any bits above these are a NaN.
        let (magnitude, infinity) = match op.is(Properties::FLOAT_RESULT) {
            true => (!float::sign_bit(ty.bits), float::infinity(ty.bits)),
            false => (0, 0),
        };
        let compute = |lane: usize| {
            let inputs = [a.bits(lane), b.bits(lane), c.bits(lane)];
            let computed = evaluate(op, ty.bits, size, inputs, denormals);
            let bits = computed.unwrap_or(GARBAGE & ty.mask());
            Lane {
                bits,
                poison: computed.is_none() || promises && wraps(op, ty, inputs),
                nan: bits & magnitude > infinity,
            }
        };
        if a.is_uniform() && b.is_uniform() && c.is_uniform() {
            result.set_all(compute(0));
        } else if size != 32 || promises || !run_common(op, ty.bits, [a, b, c], active, denormals, result) {
            let words = result.overwrite();
            let mut poison = 0;
            let mut nan = 0;
            for lane in lanes_of(active) {
                let computed = compute(lane);
                words[lane] = computed.bits;
                poison |= u64::from(computed.poison) << lane;
                nan |= u64::from(computed.nan) << lane;
            }
            result.poison = poison;
            result.nan = nan;
        }
        let mut inherited = match op {
            // A NaN's payload and sign are lost on a float op, but these pass them on or read an integer.
            Op::Ldexp => a.poison | b.inexact(),
            Op::PackHalf => a.poison | b.poison | nans(a, active) | nans(b, active),
            _ if op.is(Properties::FLOAT_OPERANDS) => a.poison | b.poison | c.poison,
            _ => a.inexact() | b.inexact() | c.inexact(),
        };
        if inherited & active != 0 && matches!(op, Op::Iand | Op::Ior) {
            let deciding = if op == Op::Iand { 0 } else { ty.mask() };
            for operand in [a, b] {
                let exact = lanes_of(active & !operand.inexact());
                inherited &= !exact.filter(|&lane| operand.bits(lane) == deciding).map(|lane| 1 << lane).sum::<u64>();
            }
        }
        result.poison |= inherited;
        if let Some(noise) = self.noise
            && op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT)
        {
            let count = self.outcome.executed[value.index()];
            let instruction =
                FloatInstruction { value, count, op, size: ty.bits, operand_size: size, operands: [a, b, c] };
            noise.disturb(instruction, result, active);
        }
    }
}

fn nans(floats: &Register, mask: u64) -> u64 {
    lanes_of(mask).filter(|&lane| f32::from_bits(floats.bits(lane) as u32).is_nan()).map(|lane| 1 << lane).sum()
}
