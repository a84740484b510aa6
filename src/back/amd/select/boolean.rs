//! Compares, logic on lane masks, and selects.
//!
//! Nothing keeps SCC for long: a branch or select on a scalar compare repeats the compare, and the
//! mask that was made for other uses is then dead.

use super::arithmetic::float_opcode;
use super::scalar_float::scalar_float_opcode;
use super::{Args, Selector};
use crate::back::amd::combine::Combine;
use crate::back::amd::isa::Modifiers;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Bank, Notes};
use crate::ir::{Op, Value};

/// An instruction on lane masks, for wave32 and for wave64.
pub type MaskOp = [Opcode; 2];

pub const AND: MaskOp = [s_and_b32, s_and_b64];
pub const OR: MaskOp = [s_or_b32, s_or_b64];
pub const XOR: MaskOp = [s_xor_b32, s_xor_b64];
pub const NOT: MaskOp = [s_not_b32, s_not_b64];
pub const AND_NOT: MaskOp = [s_andn2_b32, s_andn2_b64];
pub const WHOLE_QUADS: MaskOp = [s_wqm_b32, s_wqm_b64];
pub const AND_SAVE_EXEC: MaskOp = [s_and_saveexec_b32, s_and_saveexec_b64];
pub const OR_SAVE_EXEC: MaskOp = [s_or_saveexec_b32, s_or_saveexec_b64];
const OR_NOT: MaskOp = [s_orn2_b32, s_orn2_b64];
const XNOR: MaskOp = [s_xnor_b32, s_xnor_b64];
const NAND: MaskOp = [s_nand_b32, s_nand_b64];
const NOR: MaskOp = [s_nor_b32, s_nor_b64];
const SELECT: MaskOp = [s_cselect_b32, s_cselect_b64];

impl Selector<'_> {
    pub(super) fn mask_op(&mut self, op: MaskOp, sources: &[Arg]) -> Arg {
        self.op(op[usize::from(self.machine.wave_size == 64)], sources)
    }

    pub(super) fn set_mask(&mut self, result: Arg, op: MaskOp, sources: &[Arg]) {
        self.set(result, op[usize::from(self.machine.wave_size == 64)], sources);
    }

    /// A boolean without the negations around it, and whether there is an odd number of them.
    fn without_negations(&self, mut value: Value) -> (Value, bool) {
        let mut is_negated = false;
        while self.function.op(value) == Op::Inot {
            value = self.function.operand(value, 0);
            is_negated = !is_negated;
        }
        (value, is_negated)
    }

    /// The instruction for a compare of numbers.
    fn compare_opcode(&self, value: Value) -> Option<Opcode> {
        let op = self.function.op(value);
        let bits = self.function.ty(*self.function.operands(value).first()?).bits;
        let [scalar_32, vector_32, scalar_64, vector_64] = match op {
            _ if bits == 1 => return None,
            Op::Ieq => [s_cmp_eq_u32, v_cmp_eq_u32, s_cmp_eq_u64, v_cmp_eq_u64],
            Op::Ine => [s_cmp_lg_u32, v_cmp_ne_u32, s_cmp_lg_u64, v_cmp_ne_u64],
            Op::Ilt => [s_cmp_lt_i32, v_cmp_lt_i32, v_cmp_lt_i64, v_cmp_lt_i64],
            Op::Ige => [s_cmp_ge_i32, v_cmp_ge_i32, v_cmp_ge_i64, v_cmp_ge_i64],
            Op::Ult => [s_cmp_lt_u32, v_cmp_lt_u32, v_cmp_lt_u64, v_cmp_lt_u64],
            Op::Uge => [s_cmp_ge_u32, v_cmp_ge_u32, v_cmp_ge_u64, v_cmp_ge_u64],
            Op::Feq | Op::Fneu | Op::Flt | Op::Fge if self.bank(value) == Bank::Scalar => {
                return scalar_float_opcode(self.function, value, self.machine.generation);
            }
            Op::Feq | Op::Fneu | Op::Flt | Op::Fge => return float_opcode(op, bits),
            _ => return None,
        };
        Some([[scalar_32, vector_32], [scalar_64, vector_64]][usize::from(bits == 64)][self.bank(value) as usize])
    }

    pub(super) fn boolean(&mut self, value: Value) {
        let mask = self.constant_mask(value).unwrap_or_else(|| self.mask_of(value, false));
        self.define(value, &[mask]);
    }

    /// The opposite of a boolean.
    pub(super) fn inverted(&mut self, value: Value) -> Arg {
        let (inner, is_negated) = self.without_negations(value);
        let can_absorb =
            self.compare_opcode(inner).is_some() || matches!(self.function.op(inner), Op::Iand | Op::Ior | Op::Ixor);
        match is_negated {
            true => self.get(inner),
            false
                if can_absorb
                    && self.liveness[inner] == 1
                    && self.program.combines.fire(Combine::amd_inverse_compare) =>
            {
                self.mask_of(inner, true)
            }
            false => self.mask_op(NOT, &[self.get(inner)]),
        }
    }

    /// Emits an op with a boolean result. Compares and `iand`, `ior` and `ixor` can be inverted on the way.
    fn mask_of(&mut self, value: Value, invert: bool) -> Arg {
        let op = self.function.op(value);
        let operands = self.function.operands(value);
        if let Some(opcode) = self.compare_opcode(value) {
            if self.bank(value) == Bank::Vector {
                return self.vector_op(
                    if invert { opcode.inverse().expect("every compare has one") } else { opcode },
                    operands,
                );
            }
            self.vector_op(opcode, operands);
            return self.mask_op(SELECT, &if invert { [Arg::ZERO, Arg::ONES] } else { [Arg::ONES, Arg::ZERO] });
        }
        if op == Op::Inot {
            return self.inverted(operands[0]);
        }
        let [a, b] = [operands[0], operands[1]].map(|operand| self.get(operand));
        match (op, invert) {
            (Op::Bcsel, _) if self.bank(operands[0]) == Bank::Scalar => {
                let choices = [b, self.get(operands[2])];
                let is_true = self.condition(operands[0]);
                self.mask_op(SELECT, &[choices[usize::from(!is_true)], choices[usize::from(is_true)]])
            }
            (Op::Bcsel, _) => {
                let parts = [self.mask_op(AND, &[a, b]), self.mask_op(AND_NOT, &[self.get(operands[2]), a])];
                self.mask_op(OR, &parts)
            }
            (Op::Iand, true) => self.mask_op(NAND, &[a, b]),
            (Op::Ior, true) => self.mask_op(NOR, &[a, b]),
            (Op::Ixor, true) | (Op::Ieq, _) => self.mask_op(XNOR, &[a, b]),
            (Op::Ixor | Op::Ine, _) => self.mask_op(XOR, &[a, b]),
            _ if let Some(mask) = self.with_uniform_compare(value) => mask,
            _ => {
                let [plain, with_not] = if op == Op::Iand { [AND, AND_NOT] } else { [OR, OR_NOT] };
                match [operands[0], operands[1]].map(|operand| self.without_negations(operand)) {
                    [_, (inner, true)] => self.mask_op(with_not, &[a, self.get(inner)]),
                    [(inner, true), _] => self.mask_op(with_not, &[b, self.get(inner)]),
                    _ => self.mask_op(plain, &[a, b]),
                }
            }
        }
    }

    /// `a && b` or `a || b` as one select, where `a` is a scalar compare and `b` differs between lanes.
    fn with_uniform_compare(&mut self, logic: Value) -> Option<Arg> {
        let operands = self.function.operands(logic);
        let is_uniform = |value| {
            self.bank(value) == Bank::Scalar && self.liveness[value] == 1 && self.compare_opcode(value).is_some()
        };
        let (compare, other) = [(operands[0], operands[1]), (operands[1], operands[0])]
            .into_iter()
            .find(|&(compare, other)| is_uniform(compare) && self.bank(other) == Bank::Vector)?;
        self.program.combines.fire(Combine::amd_uniform_boolean).then(|| {
            let other = self.get(other);
            self.condition(compare);
            self.mask_op(
                SELECT,
                &if self.function.op(logic) == Op::Iand { [other, Arg::ZERO] } else { [Arg::ONES, other] },
            )
        })
    }

    /// Sets SCC from a boolean that all lanes agree on, and gives the SCC that stands for true.
    pub(super) fn condition(&mut self, value: Value) -> bool {
        let (value, is_negated) = self.without_negations(value);
        match (self.bank(value), self.compare_opcode(value), self.get(value)) {
            (Bank::Scalar, Some(opcode), _) => _ = self.vector_op(opcode, self.function.operands(value)),
            (Bank::Scalar, None, mask @ Arg::Temp(..)) => {
                self.set(Arg::None, s_cmp_lg_u32, &[mask.slice(0, 1), Arg::ZERO]).notes |= Notes::UNIFORM
            }
            (.., mask) => _ = self.mask_op(AND, &[mask, Arg::EXEC]),
        }
        !is_negated
    }

    pub(super) fn select(&mut self, value: Value) {
        let operands = self.function.operands(value);
        let (condition, is_negated) = self.without_negations(operands[0]);
        let if_true = operands[1 + usize::from(is_negated)];
        let if_false = operands[2 - usize::from(is_negated)];
        let mask = self.get(condition);
        if self.bank(value) == Bank::Vector && self.function.ty(value).bits == 32 {
            let mut modifiers = Modifiers::default();
            let sources =
                [self.float_source(if_false, 0, &mut modifiers), self.float_source(if_true, 1, &mut modifiers), mask];
            let result = self.op(v_cndmask_b32, &sources);
            self.last().modifiers = modifiers;
            return self.define(value, &[result]);
        }
        let bank = self.bank(value);
        if bank == Bank::Scalar {
            self.condition(condition);
        }
        let dwords: Args = (0..self.width(value))
            .map(|index| match (bank, self.dword(if_true, index), self.dword(if_false, index)) {
                (_, a, b) if a == b => a,
                (Bank::Scalar, a, b) => self.op(s_cselect_b32, &[a, b]),
                (Bank::Vector, a, b) => self.op(v_cndmask_b32, &[b, a, mask]),
            })
            .collect();
        self.define(value, &dwords);
    }
}
