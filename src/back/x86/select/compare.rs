//! Conditions: as flags, as branches, as selects and as numbers.

use super::control::Destination;
use super::fusion::Fusion;
use super::survey::is_compare;
use super::{Held, Selector};
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Predicate};
use crate::back::x86::mir::{Class, Edge};
use crate::ir::{Op, Properties, Type, Value};

impl Selector<'_> {
    /// Looks through negations, and tells whether there was an even number of them.
    fn without_negations(&self, mut value: Value) -> (Value, bool) {
        let mut is_same = true;
        while self.function.op(value) == Op::Inot && self.is_deferred(value) {
            value = self.operand(value, 0);
            is_same = !is_same;
        }
        (value, is_same)
    }

    /// Goes to `destination` if the condition is `when`.
    pub fn branch(&mut self, condition: Value, when: bool, destination: Destination) {
        let (condition, is_same) = self.without_negations(condition);
        let when = when == is_same;
        let op = self.function.op(condition);
        if op.is(Properties::FLOATING) {
            if (self.function.immediate(condition) != 0) == when {
                self.jump(None, destination);
            }
        } else if matches!(op, Op::Iand | Op::Ior) && self.is_deferred(condition) {
            self.state.fusions.take(Fusion::Logic);
            let [a, b] = self.two_operands(condition);
            if (op == Op::Ior) == when {
                self.branch(a, when, destination);
                return self.branch(b, when, destination);
            }
            let skip = Edge { label: self.label(), arguments: 0 };
            self.branch(a, !when, Destination::Edge(skip));
            self.branch(b, when, destination);
            self.jump(None, Destination::Edge(skip));
            self.bind(skip.label);
        } else {
            let holds = self.flags(condition, Fusion::Branch);
            self.jump(Some(holds.holding(when)), destination);
        }
    }

    /// Sets the flags from a boolean, and gives the condition under which it is true.
    fn flags(&mut self, condition: Value, fusion: Fusion) -> Condition {
        let (condition, is_same) = self.without_negations(condition);
        if is_compare(self.function.op(condition)) && self.is_deferred(condition) && self.state.fusions.take(fusion) {
            return self.compare_values(condition).holding(is_same);
        }
        let register = self.general(condition);
        self.effect(isa::TEST, register, register);
        Condition::NOT_EQUAL.holding(is_same)
    }

    /// A compare or a negation as 0 or 1.
    pub fn truth(&mut self, value: Value) -> Held {
        let (value, is_same) = self.without_negations(value);
        Held::general(if is_compare(self.function.op(value)) {
            let holds = self.compare_values(value);
            self.flag(holds.holding(is_same))
        } else {
            let register = self.general(value);
            if is_same { register } else { self.alu_constant(Alu::Xor, false, register, 1) }
        })
    }

    pub fn select(&mut self, value: Value) -> Held {
        let [condition, if_true, if_false] = [0, 1, 2].map(|index| self.operand(value, index));
        let constants = (self.function.constant(if_true), self.function.constant(if_false));
        if let (Some(one @ (0 | 1)), Some(other)) = constants
            && other == 1 - one
        {
            let holds = self.flags(condition, Fusion::Select);
            let low = self.flag(holds.holding(one == 1));
            return if self.is_pair(value) { Held::pair([low, self.constant(0)]) } else { Held::general(low) };
        }
        self.select_between(condition, [if_true, if_false], self.state.notes[value.index()].is_vector)
    }

    pub fn select_between(&mut self, condition: Value, arms: [Value; 2], is_vector: bool) -> Held {
        let [if_true, if_false] = arms.map(|arm| self.in_class(arm, is_vector));
        let holds = self.flags(condition, Fusion::Select);
        if is_vector {
            Held::vector(self.choose(holds, if_true.vector, if_false.vector, false))
        } else if self.is_pair(arms[0]) {
            Held::pair([0, 1].map(|half| self.choose(holds, if_true.general[half], if_false.general[half], false)))
        } else {
            Held::general(self.choose(holds, if_true.general[0], if_false.general[0], self.is_wide(arms[0])))
        }
    }

    fn compare_values(&mut self, compare: Value) -> Condition {
        let op = self.function.op(compare);
        let [a, b] = self.two_operands(compare);
        let holds = match op {
            Op::Ieq => Condition::EQUAL,
            Op::Ine => Condition::NOT_EQUAL,
            Op::Ilt => Condition::LESS,
            Op::Ige => Condition::GREATER_OR_EQUAL,
            Op::Ult => Condition::BELOW,
            Op::Uge => Condition::ABOVE_OR_EQUAL,
            _ => return self.compare_floats(op, a, b),
        };
        if self.is_pair(a) {
            self.compare_pairs(a, b, matches!(op, Op::Ieq | Op::Ine));
            return holds;
        }
        let is_constant = |value| self.function.op(value) == Op::Const;
        let swaps = is_constant(a) || self.can_fold(a) && !is_constant(b);
        let ([a, b], holds) = if swaps { ([b, a], holds.swapped()) } else { ([a, b], holds) };
        let is_wide = self.is_wide(a);
        let is_equality = matches!(op, Op::Ieq | Op::Ine);
        let constant = self.function.constant(b).filter(|&bits| !is_wide || i64::from(bits as i32) == bits as i64);
        if is_equality
            && constant == Some(0)
            && self.can_look_through(a, Op::Iand)
            && self.function.ty(a) != Type::BOOL
            && self.state.fusions.take(Fusion::Test)
        {
            let [bits, mask] = self.two_operands(a).map(|operand| self.general(operand));
            match self.immediate_of(mask.into(), is_wide) {
                Some(mask) => self.effect_with(isa::TEST_IMMEDIATE.wide(is_wide), bits, mask),
                None => self.effect(isa::TEST.wide(is_wide), bits, mask),
            }
        } else if let Some(constant) = constant
            && let Some(bytes) = self.comparable_bytes(a, constant, is_equality)
        {
            let place = self.fold(a);
            self.effect_with(Alu::Compare.immediate().sized(bytes), place, constant as i32);
        } else {
            let first = self.general(a);
            let operand = self.foldable(b, Class::General);
            self.compare(is_wide, first, operand);
        }
        holds
    }

    /// `ucomis` sets the carry for NaN, so only "above" is false then, as an ordered compare must be.
    fn compare_floats(&mut self, op: Op, a: Value, b: Value) -> Condition {
        let bits = self.function.ty(a).bits;
        let [a, b] = if op == Op::Flt { [b, a] } else { [a, b] };
        let first = self.vector(a);
        let operand = self.foldable(b, Class::Vector);
        if matches!(op, Op::Flt | Op::Fge) || a == b {
            self.effect(isa::UCOMI.packed(bits), first, operand);
            return match op {
                Op::Flt => Condition::ABOVE,
                Op::Fge => Condition::ABOVE_OR_EQUAL,
                _ => Condition::PARITY.holding(op == Op::Fneu),
            };
        }
        // Equality would take two flags.
        let mask = self.tied_with(isa::CMP.scalar(bits), first, operand, Predicate::Equal as i32);
        let mask = self.outward(isa::MOVD_FROM_VECTOR, mask, 0);
        self.effect(isa::TEST, mask, mask);
        Condition::NOT_EQUAL.holding(op == Op::Feq)
    }
}
