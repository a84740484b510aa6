//! Integers that fit one register.

use super::Selector;
use super::fusion::Fusion;
use crate::back::x86::Cpu;
use crate::back::x86::abi::{AX, DX};
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Opcode, Shift, Trait};
use crate::back::x86::mir::{Class, Operand, Reg, Shape};
use crate::ir::{Op, Type, Value, sign_extend};

pub(super) fn alu_of(op: Op) -> Option<Alu> {
    Some(match op {
        Op::Iadd => Alu::Add,
        Op::Isub => Alu::Subtract,
        Op::Iand => Alu::And,
        Op::Ior => Alu::Or,
        Op::Ixor => Alu::Xor,
        _ => return None,
    })
}

pub(super) fn shift_of(op: Op) -> Option<Shift> {
    Some(match op {
        Op::Ishl => Shift::Left,
        Op::Ushr => Shift::Right,
        Op::Ishr => Shift::Arithmetic,
        Op::RotateLeft => Shift::Rotate,
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn integer(&mut self, value: Value) -> Option<Reg> {
        let op = self.function.op(value);
        let is_wide = self.is_wide(value);
        if matches!(op, Op::Iadd | Op::Ior)
            && let Some(sum) = self.sum(value)
        {
            return Some(sum);
        }
        if let Some(alu) = alu_of(op) {
            let [a, b] = self.ordered_operands(value);
            let first = self.general(a);
            let operand = self.foldable(b, Class::General);
            return Some(match (alu, self.bits_of(operand)) {
                (Alu::And, Some(0xff)) if self.machine.is_64() => {
                    self.fresh(isa::MOVZX_8.with(Trait::REMOVABLE), Class::General, first)
                }
                (Alu::And, Some(0xffff)) => self.fresh(isa::MOVZX_16.with(Trait::REMOVABLE), Class::General, first),
                (Alu::And, Some(0xffff_ffff)) => self.fresh(isa::LOAD, Class::General, first),
                _ => self.alu_with(alu, isa::LEA.wide(is_wide).traits, first, operand),
            });
        }
        if op == Op::Imul {
            return Some(self.multiply(value));
        }
        let source = self.operand(value, 0);
        let first = self.general(source);
        let is_from_wide = self.is_wide(source);
        let mut second = || self.general(self.operand(value, 1));
        Some(match op {
            Op::Ishl | Op::Ushr | Op::Ishr | Op::RotateLeft => {
                let count = second();
                self.shift(shift_of(op)?, is_wide, first, count)
            }
            Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::UmulHigh | Op::ImulHigh => {
                let opcode = match op {
                    Op::Udiv | Op::Umod => isa::DIV,
                    Op::Idiv | Op::Irem => isa::IDIV,
                    Op::UmulHigh => isa::MUL,
                    _ => isa::IMUL_WIDENING,
                };
                let second = second();
                self.accumulate(opcode.wide(is_wide), first, second)[usize::from(!matches!(op, Op::Udiv | Op::Idiv))]
            }
            Op::Ineg => self.in_place(isa::NEG.wide(is_wide), first, 0),
            Op::Inot => self.in_place(isa::NOT.wide(is_wide), first, 0),
            Op::U2u if is_wide => first,
            Op::U2u | Op::I2i if !is_wide => self.fresh(isa::LOAD, Class::General, first),
            Op::I2i => self.fresh(isa::MOVSX_32, Class::General, first),
            Op::Ibfe => match [1, 2].map(|index| self.function.constant(self.operand(value, index))) {
                [Some(0), Some(8)] => self.fresh(isa::MOVSX_8, Class::General, first),
                [Some(0), Some(16)] => self.fresh(isa::MOVSX_16, Class::General, first),
                _ => return None,
            },
            Op::LeadingZeros | Op::TrailingZeros | Op::BitCount => self.count_bits(op, is_from_wide, first),
            _ => return None,
        })
    }

    /// Gives `ax` and `dx`: the low and high half of a product, or the quotient and the remainder.
    pub fn accumulate(&mut self, opcode: Opcode, first: Reg, second: Reg) -> [Reg; 2] {
        self.push(Shape::Accumulate, opcode, [Reg::NONE, first], second.into(), 0);
        [AX, DX].map(|register| self.receive(register, Class::General))
    }

    /// Whether a value is an `op` that its only user may do in its place.
    #[inline]
    pub fn can_look_through(&self, value: Value, op: Op) -> bool {
        self.function.op(value) == op
            && self.source.liveness[value] == 1
            && !self.state.control.is_outside_loop(value)
            && !self.two_operands(value).iter().any(|&operand| self.is_deferred(operand))
    }

    /// What a value is shifted from, and by how much, if an address can do that.
    pub fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let count =
            self.can_look_through(value, Op::Ishl).then(|| self.function.constant(self.operand(value, 1)))??;
        (1..=3).contains(&count).then(|| (self.operand(value, 0), count as u8))
    }

    /// Whether an `or` carries nothing, as `(x << 2) | 3` and unlike `(x << 2) | 4`.
    pub fn is_disjoint(&mut self, value: Value) -> bool {
        let [a, b] =
            self.two_operands(value).map(|operand| self.state.knowledge.facts(self.function, operand).possible);
        a & b == 0
    }

    /// A sum as `lea`, with what it can take in of the sums and shifts below it.
    fn sum(&mut self, value: Value) -> Option<Reg> {
        let ty = self.function.ty(value);
        let mut terms = self.ordered_operands(value);
        if terms.iter().any(|&term| self.is_deferred(term)) || ty == Type::BOOL {
            return None;
        }
        if self.function.op(value) == Op::Ior {
            let gains = terms.iter().any(|&term| self.scaled(term).is_some());
            (gains && self.is_disjoint(value) && self.state.fusions.take(Fusion::OrAsAdd)).then_some(())?;
        }
        let mut address = Operand::at(Reg::NONE, 0);
        if let Some(constant) = self.function.constant(terms[1]) {
            address.offset = sign_extend(constant, ty.bits).try_into().ok()?;
            let has_inner_sum = self.can_look_through(terms[0], Op::Iadd) && self.state.fusions.take(Fusion::Sum);
            terms = if has_inner_sum { self.two_operands(terms[0]) } else { [terms[0], Value::NONE] };
        }
        if let [product, Value::NONE] = terms
            && let Some((factor, scale)) = self.small_multiple(product)
        {
            let factor = self.general(factor);
            return Some(self.lea(ty.bits == 64, Operand::at(factor, address.offset).indexed(factor, scale)));
        }
        for mut term in terms.into_iter().filter(|&term| term != Value::NONE) {
            if let Some((inner, offset)) = self.with_offset(term, address.offset) {
                term = inner;
                address.offset = offset;
            }
            match self.scaled(term).filter(|_| address.scale == 0 && self.state.fusions.take(Fusion::Sum)) {
                Some((index, scale)) => address = address.indexed(self.general(index), scale),
                None if address.register == Reg::NONE => address.register = self.general(term),
                None => address.index = self.general(term),
            }
        }
        Some(self.lea(ty.bits == 64, address))
    }

    /// A product with 3, 5 or 9 as its other factor, and the scale at which that is added to itself.
    fn small_multiple(&mut self, product: Value) -> Option<(Value, u8)> {
        let [factor, constant] = self.can_look_through(product, Op::Imul).then(|| self.two_operands(product))?;
        let constant = self.function.constant(constant).filter(|constant| matches!(constant, 3 | 5 | 9))?;
        self.state.fusions.take(Fusion::Sum).then_some((factor, constant.ilog2() as u8))
    }

    /// A term that adds a constant as what it adds that to, and an offset that has taken the constant in.
    fn with_offset(&mut self, term: Value, offset: i32) -> Option<(Value, i32)> {
        let [inner, constant] = self.can_look_through(term, Op::Iadd).then(|| self.two_operands(term))?;
        let constant = sign_extend(self.function.constant(constant)?, self.function.ty(term).bits);
        let offset = offset.checked_add(constant.try_into().ok()?)?;
        self.state.fusions.take(Fusion::Sum).then_some((inner, offset))
    }

    fn multiply(&mut self, value: Value) -> Reg {
        let ty = self.function.ty(value);
        let [a, b] = self.ordered_operands(value);
        let is_wide = ty.bits == 64;
        if let Some(factor) = self.function.constant(b).map(|bits| sign_extend(bits, ty.bits)) {
            if let Some(scales) = factor_steps(factor).filter(|_| self.state.fusions.take(Fusion::Multiply)) {
                let mut product = self.general(a);
                for scale in scales.into_iter().filter(|&scale| scale > 0) {
                    product = self.lea(is_wide, Operand::at(product, 0).indexed(product, scale));
                }
                product = self.shift_by(Shift::Left, is_wide, product, factor.trailing_zeros().into());
                return if factor < 0 { self.in_place(isa::NEG.wide(is_wide), product, 0) } else { product };
            }
            if let Ok(factor) = i32::try_from(factor) {
                let operand = self.foldable(a, Class::General);
                return self.fresh_with(isa::IMUL_IMMEDIATE.wide(is_wide), Class::General, operand, factor);
            }
        }
        let first = self.general(a);
        let operand = self.foldable(b, Class::General);
        self.tied(isa::IMUL.wide(is_wide), first, operand)
    }

    pub fn count_bits(&mut self, op: Op, is_wide: bool, value: Reg) -> Reg {
        let bits = if is_wide { 64 } else { 32 };
        let (newer, older, for_zero) = match op {
            Op::LeadingZeros => (isa::LZCNT, isa::BSR, 2 * bits - 1),
            Op::TrailingZeros => (isa::TZCNT, isa::BSF, bits),
            _ if self.has(Cpu::Avx2) => (isa::POPCNT, isa::POPCNT, 0),
            _ => return self.count_ones(is_wide, value),
        };
        if self.has(Cpu::Avx2) {
            return self.fresh(newer.wide(is_wide), Class::General, value);
        }
        let position = self.fresh(older.wide(is_wide), Class::General, value);
        let for_zero = self.constant(for_zero);
        let position = self.choose(Condition::EQUAL, for_zero, position, false);
        if op == Op::LeadingZeros { self.alu_constant(Alu::Xor, false, position, bits - 1) } else { position }
    }

    /// Adds neighbouring bits, pairs and nibbles, and then all bytes by a product.
    fn count_ones(&mut self, is_wide: bool, mut value: Reg) -> Reg {
        for (step, mask) in [(1, u64::MAX / 3), (2, u64::MAX / 5), (4, u64::MAX / 17)] {
            let shifted = self.shift_by(Shift::Right, is_wide, value, step);
            let [even, odd] = [value, shifted].map(|half| self.alu_constant(Alu::And, is_wide, half, mask));
            value = self.alu(Alu::Add, is_wide, even, odd);
        }
        let ones = self.constant(if is_wide { u64::MAX / 255 } else { 0x0101_0101 });
        let sums = self.tied(isa::IMUL.wide(is_wide), value, ones);
        self.shift_by(Shift::Right, is_wide, sums, 56)
    }
}

/// The scales of the `lea`s that multiply by 9, 5 or 3, if those, a shift and a negation make the factor in two steps.
///
/// A third step would take as long as `imul`.
fn factor_steps(factor: i64) -> Option<[u8; 2]> {
    let mut rest = factor.unsigned_abs().checked_shr(factor.trailing_zeros())?;
    let mut scales = [0; 2];
    let mut steps = u8::from(factor < 0) + u8::from(factor % 2 == 0);
    for slot in &mut scales {
        if let Some(scale) = [3, 2, 1].into_iter().find(|scale| rest.is_multiple_of((1 << scale) + 1)) {
            *slot = scale;
            rest /= (1 << scale) + 1;
            steps += 1;
        }
    }
    (rest == 1 && steps <= 2).then_some(scales)
}
