//! On which trip one exit condition first holds.

use super::trips::Count;
use super::{Class, Expr, Loop, Node, solve};
use crate::analysis::Facts;
use crate::ir::{Op, sign_extend};

/// How many trips are run when there is no closed form.
const MAX_SIMULATED: u64 = 1024;

/// `value < limit` or the like, as the condition for going on.
#[derive(Clone, Copy)]
struct Test {
    start: Expr,
    step: Expr,
    limit: Expr,
    is_signed: bool,
    /// The value must stay above the limit.
    is_falling: bool,
    is_inclusive: bool,
}

impl Loop<'_> {
    pub(super) fn facts(&mut self, expr: Expr) -> Facts {
        self.state.expressions.facts(expr, self.function, &mut self.state.knowledge)
    }

    /// Adds a count for each way that `condition` can come to equal `wanted`.
    pub(super) fn solve_exit(&mut self, condition: Expr, wanted: bool, counts: &mut Vec<Count>) {
        let count = match (self.expressions().node(condition).clone(), wanted) {
            (Node::Op(Op::Inot, operands), _) => return self.solve_exit(operands[0], !wanted, counts),
            (Node::Op(Op::Ior, operands), true) | (Node::Op(Op::Iand, operands), false) => {
                return operands.into_iter().for_each(|operand| self.solve_exit(operand, wanted, counts));
            }
            (Node::Op(op @ (Op::Ieq | Op::Ine), operands), _) if self.expressions().bits(operands[0]) > 1 => {
                let difference = self.expressions().subtract(operands[0], operands[1]);
                self.solve_equality(difference, (op == Op::Ieq) == wanted)
            }
            (Node::Op(op @ (Op::Ult | Op::Uge | Op::Ilt | Op::Ige), operands), _) => self.solve_order(
                [operands[0], operands[1]],
                matches!(op, Op::Ilt | Op::Ige),
                matches!(op, Op::Ult | Op::Ilt) != wanted,
            ),
            _ => None,
        };
        let count =
            count.or_else(|| self.simulate(condition, wanted)).or_else(|| self.bound_by_shifts(condition, wanted));
        counts.push(count.unwrap_or(Count::Unknown));
    }

    fn linear(&mut self, expr: Expr) -> Option<(Expr, Expr)> {
        self.class_of(expr).as_linear(self.expressions())
    }

    fn solve_equality(&mut self, difference: Expr, leaves_at_zero: bool) -> Option<Count> {
        let (start, step) = self.linear(difference)?;
        let expressions = self.expressions();
        let (bits, step) = (expressions.bits(start), expressions.as_constant(step)?);
        if let Some(start) = expressions.as_constant(start) {
            let (low, length) = if leaves_at_zero { (0, 1) } else { (1, (1 << bits) - 1) };
            return Some(solve::first_in_range(start, step, low, length, bits).map_or(Count::Infinite, Count::Exact));
        }
        let [always, one] = [1, bits].map(|bits| expressions.constant(bits, 1));
        if !leaves_at_zero {
            let entered = expressions.with_constant(Op::Ieq, start, 0);
            return (step != 0).then_some(Count::Symbolic { count: one, entered, finite: always, most: Some(1) });
        }
        // start + n * step = 0 needs start to have the trailing zeros of step. What is left of step is odd, and has an inverse.
        let zeros = Some(step.trailing_zeros()).filter(|_| step != 0)?;
        let (odd, mask) = ((sign_extend(step, bits) >> zeros) as u64, expressions.mask(start));
        let scaled = expressions.scale(start, solve::inverse(odd).wrapping_neg());
        let count = expressions.with_constant(Op::Ushr, scaled, zeros.into());
        let divides = self.facts(start).possible.trailing_zeros() >= zeros;
        let low_bits = self.expressions().with_constant(Op::Iand, start, (1 << zeros) - 1);
        let finite = if divides { always } else { self.expressions().with_constant(Op::Ieq, low_bits, 0) };
        Some(Count::Symbolic {
            count,
            entered: always,
            finite,
            most: divides.then(|| self.facts(count).unsigned.1.min(mask)),
        })
    }

    /// The loop goes on while `a < b`, or if not `stays_while_less`, while `a >= b`.
    fn solve_order(&mut self, [a, b]: [Expr; 2], is_signed: bool, stays_while_less: bool) -> Option<Count> {
        let is_limit_first = self.is_invariant(a);
        let (value, limit) = if is_limit_first { (b, a) } else { (a, b) };
        let (start, step) = self.linear(value).filter(|_| self.is_invariant(limit))?;
        let test = Test {
            start,
            step,
            limit,
            is_signed,
            is_falling: stays_while_less == is_limit_first,
            is_inclusive: !stays_while_less,
        };
        let expressions = self.expressions();
        let [Some(start), Some(step), Some(limit)] = [start, step, limit].map(|expr| expressions.as_constant(expr))
        else {
            return self.solve_symbolic(test);
        };
        // Flipping the sign bit makes a signed order unsigned, and flipping all bits reverses it.
        let (bits, mask) = (expressions.bits(value), expressions.mask(value));
        let flip = (u64::from(is_signed) << (bits - 1)) ^ if test.is_falling { mask } else { 0 };
        let step = if test.is_falling { step.wrapping_neg() & mask } else { step };
        let low = u128::from(limit ^ flip) + u128::from(test.is_inclusive);
        Some(
            solve::first_in_range(start ^ flip, step, low as u64, (1 << bits) - low, bits)
                .map_or(Count::Infinite, Count::Exact),
        )
    }

    fn solve_symbolic(&mut self, test: Test) -> Option<Count> {
        let Test { start, limit, is_signed, is_falling, is_inclusive, .. } = test;
        let expressions = self.expressions();
        let (bits, mask) = (expressions.bits(start), expressions.mask(start));
        let stride = expressions.scale(test.step, if is_falling { u64::MAX } else { 1 });
        let known_stride = expressions.as_constant(stride);
        if known_stride.is_some_and(|stride| stride == 0 || stride > mask / 2) {
            return None;
        }
        let (less, at_least) = if is_signed { (Op::Ilt, Op::Ige) } else { (Op::Ult, Op::Uge) };
        let (near, far) = if is_falling { (limit, start) } else { (start, limit) };
        let entered =
            if is_inclusive { expressions.binary(at_least, far, near) } else { expressions.binary(less, near, far) };
        let span = expressions.subtract(far, near);
        let last = expressions.offset(span, if is_inclusive { 0 } else { u64::MAX });
        let strides = expressions.binary(Op::Udiv, last, stride);
        let count = expressions.offset(strides, 1);

        // The value that ends the loop passes the limit by less than a stride, and there must be room for that.
        let (least, most) = if is_signed { (mask / 2 + 1, mask / 2) } else { (0, mask) };
        let edge = expressions.constant(bits, if is_falling { least } else { most });
        let room = if is_falling { expressions.subtract(limit, edge) } else { expressions.subtract(edge, limit) };
        let overshoot = expressions.offset(stride, if is_inclusive { 0 } else { u64::MAX });
        let (fits, moves) =
            (expressions.binary(Op::Uge, room, overshoot), expressions.with_constant(Op::Ine, stride, 0));
        let mut finite = expressions.binary(Op::Iand, fits, moves);

        // The same in ranges, as distances from the least number.
        let mut range = |expr| match self.facts(expr) {
            facts if is_signed => (facts.signed.0 as u64 & mask ^ least, facts.signed.1 as u64 & mask ^ least),
            facts => facts.unsigned,
        };
        let (near, far, strides) = (range(near), range(far), self.facts(stride).unsigned);
        let room = if is_falling { near.0 } else { mask - far.1 };
        // A limit that is a multiple of the stride away is hit exactly.
        let lands = !is_inclusive
            && known_stride
                .is_some_and(|stride| stride.is_power_of_two() && self.facts(span).possible & (stride - 1) == 0);
        let is_finite = lands || strides.0 > 0 && room >= strides.1 - u64::from(!is_inclusive);
        if is_finite {
            finite = self.expressions().constant(1, 1);
        }
        let most = is_finite.then(|| {
            far.1
                .checked_sub(near.0)
                .and_then(|span| span.checked_sub((!is_inclusive).into()))
                .map_or(0, |last| last / strides.0 + 1)
        });
        Some(Count::Symbolic { count, entered, finite, most })
    }

    /// Runs the loop's phis, if they and the condition need nothing but constants. A float counter has no other answer.
    fn simulate(&mut self, condition: Expr, wanted: bool) -> Option<Count> {
        let (mut needed, mut has_others) = self.phis_in(condition);
        let (mut updates, mut state) = (Vec::new(), Vec::new());
        while let Some(&index) = needed.get(updates.len()).filter(|_| !has_others && needed.len() <= 8) {
            let [_, first, next] = self.recurrence(index);
            let more;
            (more, has_others) = self.phis_in(next);
            let new: Vec<usize> = more.into_iter().filter(|other| !needed.contains(other)).collect();
            needed.extend(new);
            updates.push(next);
            state.push(self.expressions().as_constant(first)?);
        }
        // A state that comes back is found by comparing with the one at the last power of two.
        let (expressions, mut landmark) = (&self.state.expressions, state.clone());
        for trip in 0..MAX_SIMULATED {
            let leaf = |leaf| state.get(needed.iter().position(|&index| self.phis[index] == leaf)?).copied();
            if expressions.evaluate(condition, &leaf)? == u64::from(wanted) {
                return Some(Count::Exact(trip));
            }
            state = updates.iter().map(|&next| expressions.evaluate(next, &leaf)).collect::<Option<_>>()?;
            if state == landmark {
                return Some(Count::Infinite);
            }
            if trip.is_power_of_two() {
                landmark.clone_from(&state);
            }
        }
        None
    }

    /// A value that is divided or shifted on each trip reaches zero, whatever it starts from.
    fn bound_by_shifts(&mut self, condition: Expr, wanted: bool) -> Option<Count> {
        let (phis, false) = self.phis_in(condition) else { return None };
        let &[index] = &phis[..] else { return None };
        let Class::Geometric { op, start, factor, offset } = self.class(self.phis[index]) else { return None };
        let (facts, expressions) = (self.facts(start), self.expressions());
        let (bits, factor) = (u32::from(expressions.bits(start)), expressions.as_constant(factor)?);
        let significant = 64 - facts.unsigned.1.leading_zeros();
        let (digits, lost) = match op {
            Op::Ushr => (significant, factor as u32 % bits),
            Op::Ishr if facts.signed.0 >= 0 => (significant, factor as u32 % bits),
            Op::Udiv => (significant, factor.checked_ilog2()?),
            Op::Idiv => (bits, sign_extend(factor, bits as u8).unsigned_abs().checked_ilog2()?),
            Op::Imul => (bits, factor.trailing_zeros()),
            _ => return None,
        };
        let at_last = expressions.as_constant(offset)?;
        (lost > 0 && expressions.evaluate(condition, &|_| Some(at_last))? == u64::from(wanted))
            .then(|| Count::AtMost(digits.div_ceil(lost).into()))
    }
}
