//! 64-bit integers on x86-32, as a low and a high register.

use super::integer::{alu_of, shift_of};
use super::{Held, Selector};
use crate::back::x86::abi::Helper;
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Opcode, Shift, Trait};
use crate::back::x86::mir::{Class, Operand, Reg, Shape};
use crate::ir::module::Kind;
use crate::ir::{Op, Value};

type Pair = [Reg; 2];

impl Selector<'_> {
    /// An op whose result or first operand is a pair.
    pub fn on_pairs(&mut self, value: Value) -> Option<Held> {
        let op = self.function.op(value);
        let a @ [low, high] = self.halves(self.operand(value, 0));
        let b = if op.operand_sizes().len() > 1 { self.halves(self.operand(value, 1)) } else { a };
        let mut divide = |helper| {
            let operands = [a, b].map(|pair| (Kind::I64, Held::pair(pair)));
            self.helper(helper, 0, &operands, Kind::I64).general
        };
        Some(Held::pair(match op {
            Op::Udiv => divide(Helper::UnsignedQuotient),
            Op::Umod => divide(Helper::UnsignedRemainder),
            Op::Idiv => divide(Helper::SignedQuotient),
            Op::Irem => divide(Helper::SignedRemainder),
            Op::Iadd => self.carry_chain([Alu::Add, Alu::AddCarry], a, b),
            Op::Isub => self.carry_chain([Alu::Subtract, Alu::SubtractBorrow], a, b),
            Op::Ineg => {
                let zero = self.constant(0);
                self.carry_chain([Alu::Subtract, Alu::SubtractBorrow], [zero; 2], a)
            }
            Op::Iand | Op::Ior | Op::Ixor => {
                let alu = alu_of(op)?;
                [0, 1].map(|half| self.logic_on_half(alu, a[half], b[half]))
            }
            Op::Inot => a.map(|half| self.in_place(isa::NOT, half, 0)),
            Op::Imul => self.multiply_pairs(a, b),
            Op::Ishl | Op::Ushr | Op::Ishr | Op::RotateLeft => match self.bits_of(b[0].into()) {
                Some(count) => self.shift_pair_by(shift_of(op)?, a, count & 63),
                None => self.shift_pair(shift_of(op)?, a, b[0]),
            },
            Op::U2u | Op::I2i if !self.is_wide(value) => [low, Reg::NONE],
            Op::U2u | Op::I2i if high != Reg::NONE => a,
            Op::U2u => [low, self.constant(0)],
            Op::I2i => [low, self.shift_by(Shift::Arithmetic, false, low, 31)],
            Op::BitCount => {
                let [low, high] = a.map(|half| self.count_bits(op, false, half));
                [self.alu(Alu::Add, false, low, high), Reg::NONE]
            }
            Op::LeadingZeros | Op::TrailingZeros => {
                let halves @ [first, _] = if op == Op::LeadingZeros { [high, low] } else { a };
                let [near, far] = halves.map(|half| self.count_bits(op, false, half));
                let far = self.alu_constant(Alu::Add, false, far, 32);
                self.effect(isa::TEST, first, first);
                [self.choose(Condition::EQUAL, far, near, false), Reg::NONE]
            }
            _ => return None,
        }))
    }

    fn carry_chain(&mut self, steps: [Alu; 2], a: Pair, b: Pair) -> Pair {
        [0, 1].map(|half| self.alu(steps[half], false, a[half], b[half]))
    }

    /// Masks and extensions often leave one half all zeros or all ones.
    fn logic_on_half(&mut self, alu: Alu, a: Reg, b: Reg) -> Reg {
        let [a, b] = if self.bits_of(a.into()).is_some() { [b, a] } else { [a, b] };
        match (alu, self.bits_of(b.into())) {
            (Alu::And, Some(0)) | (Alu::Or, Some(0xffff_ffff)) => b,
            (Alu::And, Some(0xffff_ffff)) | (Alu::Or | Alu::Xor, Some(0)) => a,
            _ => self.alu(alu, false, a, b),
        }
    }

    fn multiply_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        let is_zero = |half: Reg| self.bits_of(half.into()) == Some(0);
        let crossed =
            [[a[1], b[0]], [b[1], a[0]]].map(|factors| (!factors.into_iter().any(is_zero)).then_some(factors));
        let crossed = crossed.map(|factors| factors.map(|[high, low]| self.tied(isa::IMUL, high, low)));
        let [low, high] = self.accumulate(isa::MUL, a[0], b[0]);
        [low, crossed.into_iter().flatten().fold(high, |high, product| self.alu(Alu::Add, false, high, product))]
    }

    /// `shld` or `shrd`: shifts bits of `filler` into `value`.
    fn double_shift(&mut self, opcode: Opcode, value: Reg, filler: Reg, count: Reg) -> Reg {
        let (opcode, operand, immediate) = match self.bits_of(count.into()) {
            Some(count) => (opcode.with(Trait::IMMEDIATE_8), filler.into(), count as i32),
            None => (opcode.plus(1).with(Trait::COUNTED), Operand::from(filler).indexed(count, 0), 0),
        };
        self.compute(Shape::InPlace, opcode.with(Trait::NO_MEMORY), Class::General, value, operand, immediate)
    }

    /// A shift by the count modulo 32.
    fn shift_within_half(&mut self, shift: Shift, [low, high]: Pair, count: Reg) -> Pair {
        match shift {
            Shift::Rotate => {
                [[low, high], [high, low]].map(|[value, filler]| self.double_shift(isa::SHLD, value, filler, count))
            }
            Shift::Left => {
                let high = self.double_shift(isa::SHLD, high, low, count);
                [self.shift(shift, false, low, count), high]
            }
            _ => [self.double_shift(isa::SHRD, low, high, count), self.shift(shift, false, high, count)],
        }
    }

    fn shift_by_32(&mut self, shift: Shift, [low, high]: Pair) -> Pair {
        match shift {
            Shift::Rotate => [high, low],
            Shift::Left => [self.constant(0), low],
            Shift::Right => [high, self.constant(0)],
            Shift::Arithmetic => [high, self.shift_by(shift, false, high, 31)],
        }
    }

    fn shift_pair_by(&mut self, shift: Shift, pair: Pair, count: u64) -> Pair {
        let moved @ [low, high] = if count >= 32 { self.shift_by_32(shift, pair) } else { pair };
        match (count, shift) {
            (0 | 32, _) => moved,
            (33.., Shift::Left) => [low, self.shift_by(shift, false, high, count)],
            (33.., Shift::Right | Shift::Arithmetic) => [self.shift_by(shift, false, low, count), high],
            _ => {
                let count = self.constant(count & 31);
                self.shift_within_half(shift, moved, count)
            }
        }
    }

    fn shift_pair(&mut self, shift: Shift, pair: Pair, count: Reg) -> Pair {
        let near = self.shift_within_half(shift, pair, count);
        let far = self.shift_by_32(shift, near);
        self.effect_with(isa::TEST_IMMEDIATE, count, 32);
        [0, 1].map(|half| self.choose(Condition::NOT_EQUAL, far[half], near[half], false))
    }

    /// Sets the zero flag for an equality, and else the flags that "less" and "below" read.
    pub fn compare_pairs(&mut self, a: Value, b: Value, is_equality: bool) {
        let [a, b] = [a, b].map(|operand| self.halves(operand));
        if is_equality {
            let [low, high] = [0, 1].map(|half| self.logic_on_half(Alu::Xor, a[half], b[half]));
            self.alu(Alu::Or, false, low, high);
        } else {
            self.compare(false, a[0], b[0].into());
            self.alu(Alu::SubtractBorrow, false, a[1], b[1]);
        }
    }
}
