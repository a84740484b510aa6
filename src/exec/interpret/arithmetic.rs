//! Arithmetic, and how poison passes through it.

use super::registers::{Register, lanes_of};
use super::{Execution, GARBAGE};
use crate::ir::{Flags, Op, Properties, Type, Value, evaluate, float};

/// Whether an op that promises not to wrap does.
fn wraps(op: Op, ty: Type, [a, b, _]: [u64; 3]) -> bool {
    let (a, b) = (u128::from(a), u128::from(b));
    u128::from(ty.mask())
        < match op {
            Op::Iadd => a + b,
            Op::Isub => a.wrapping_sub(b),
            Op::Imul => a * b,
            _ => a << (b % u128::from(ty.bits)),
        }
}

impl Execution<'_> {
    pub(super) fn arithmetic(&mut self, value: Value) {
        let (function, active) = (self.function, self.wave.active);
        let (op, ty, operands) = (function.op(value), function.ty(value), function.operands(value));
        let [a, b, c] = [0, 1, 2].map(|index| self.register(operands[index.min(operands.len() - 1)], 0));
        if op == Op::Bcsel {
            let mut result = *c;
            result.merge(b, a.truths(active));
            result.poison |= a.poison;
            *self.register_mut(value, 0) = result;
            return;
        }
        let (size, denormals) = (function.ty(operands[0]).bits, self.program.shader.denormals);
        let promises = function.flags(value).contains(Flags::NO_UNSIGNED_WRAP);
        let gives_float = op.is(Properties::FLOAT_RESULT);
        let mut result = Register::ZERO;
        // Neighbouring lanes often hold the same operands.
        let (mut known, mut bits, mut poison, mut nan) = (None, 0, false, false);
        for lane in lanes_of(active) {
            let inputs = [a.lanes[lane], b.lanes[lane], c.lanes[lane]];
            if known != Some(inputs) {
                let computed = evaluate(op, ty.bits, size, inputs, denormals);
                (known, bits) = (Some(inputs), computed.unwrap_or(GARBAGE & ty.mask()));
                poison = computed.is_none() || promises && wraps(op, ty, inputs);
                nan = gives_float && bits & !float::sign_bit(ty.bits) > float::infinity(ty.bits);
            }
            result.lanes[lane] = bits;
            result.poison |= u64::from(poison) << lane;
            result.nan |= u64::from(nan) << lane;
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
                inherited &= !exact.filter(|&lane| operand.lanes[lane] == deciding).map(|lane| 1 << lane).sum::<u64>();
            }
        }
        result.poison |= inherited;
        *self.register_mut(value, 0) = result;
    }
}

fn nans(floats: &Register, mask: u64) -> u64 {
    lanes_of(mask).filter(|&lane| f32::from_bits(floats.lanes[lane] as u32).is_nan()).map(|lane| 1 << lane).sum()
}
