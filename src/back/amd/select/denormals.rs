//! Before gfx900, `min` and `max` pass a denormal on where other arithmetic would flush it.
//!
//! So their result is multiplied by one, unless neither operand can be a denormal. Flushing first or last gives the
//! same, so arithmetic reads the result from before that product, which is dead unless something takes its bits.

use super::Selector;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::Arg;
use crate::ir::{Op, Properties, Value, float};

/// How many selects deep an operand is looked into.
const MAX_DEPTH: u8 = 4;

impl Selector<'_> {
    pub(super) fn min_max_keep_denormals(&self, bits: u8) -> bool {
        !self.limits().min_max_flush && self.shader.denormals.flushes(bits)
    }

    /// The value of a `min` or `max`, given what its instruction made.
    pub(super) fn flush_min_max(&mut self, value: Value, result: Arg) -> Arg {
        let bits = self.function.ty(value).bits;
        if !self.min_max_keep_denormals(bits) || !self.may_pick_denormal(value, MAX_DEPTH) {
            return result;
        }
        let flushed = self.flush(result, bits);
        self.state.flushed.extend(flushed.temps().next().map(|temp| (temp, result)));
        flushed
    }

    pub(super) fn flush(&mut self, number: Arg, bits: u8) -> Arg {
        let (opcode, one) =
            [(v_mul_f16, 0x3c00), (v_mul_f32, 0x3f80_0000), (v_mul_f64, 0x3ff0_0000)][usize::from(bits / 32)];
        self.op(opcode, &[Arg::Constant(one), number])
    }

    /// What an instruction that flushes its operands can read in the place of one.
    #[inline]
    pub(super) fn unflushed(&self, operand: Arg) -> Arg {
        let Arg::Temp(temp, _) = operand else { return operand };
        let found = self.state.flushed.binary_search_by_key(&temp, |&(flushed, _)| flushed);
        found.map_or(operand, |index| self.state.flushed[index].1)
    }

    fn may_pick_denormal(&self, value: Value, depth: u8) -> bool {
        let function = self.function;
        let operands = self.function.operands(value);
        // A maximum with a positive number is never as small as a denormal, nor a minimum with a negative one.
        let is_bound = |&operand: &Value| {
            let bits = function.ty(operand).bits;
            let number =
                function.constant(operand).map_or(0.0, |pattern| float::decode(float::flush(pattern, bits), bits));
            if function.op(value) == Op::Fmax { number > 0.0 } else { number < 0.0 }
        };
        !operands.iter().any(is_bound) && operands.iter().any(|&operand| self.may_be_denormal(operand, depth))
    }

    fn may_be_denormal(&self, value: Value, depth: u8) -> bool {
        let function = self.function;
        let operands = self.function.operands(value);
        match function.op(value) {
            Op::Const => float::flush(function.immediate(value), function.ty(value).bits) != function.immediate(value),
            Op::Fmin | Op::Fmax | Op::Bcsel | Op::Fneg | Op::Fabs if depth == 0 => true,
            Op::Fmin | Op::Fmax => self.may_pick_denormal(value, depth - 1),
            Op::Fneg | Op::Fabs => self.may_be_denormal(operands[0], depth - 1),
            Op::Bcsel => operands[1..].iter().any(|&choice| self.may_be_denormal(choice, depth - 1)),
            op => op != Op::Interpolate && !op.is(Properties::FLOAT_RESULT),
        }
    }
}
