//! On which trip one exit condition first holds.

use super::guards::Order;
use super::trips::Count;
use super::{Class, Expr, Loop, Node, solve};
use crate::analysis::Facts;
use crate::ir::{Op, sign_extend};
use crate::support::work;

/// How many trips are run when there is no closed form.
const MAX_SIMULATED: u64 = 1024;

/// The condition for going on.
#[derive(Clone, Copy)]
struct Test {
    /// Both sides on the first trip.
    first: Order,
    /// How far the low side rises on each trip, and how far the high side falls.
    rise: Expr,
    fall: Expr,
}

impl Loop<'_> {
    pub(super) fn facts(&mut self, expr: Expr) -> Facts {
        self.state.expressions.facts(expr, self.function, self.labels)
    }

    /// Adds a count for each way that `condition` can come to equal `wanted`.
    pub(super) fn solve_exit(&mut self, condition: Expr, wanted: bool, counts: &mut Vec<Count>) {
        let count = match (self.expressions().node(condition).clone(), wanted) {
            (Node::Op(Op::Inot, operands), _) => return self.solve_exit(operands[0], !wanted, counts),
            (Node::Op(Op::Ior, operands), true) | (Node::Op(Op::Iand, operands), false) => {
                return operands.into_iter().for_each(|operand| self.solve_exit(operand, wanted, counts));
            }
            (Node::Op(op @ (Op::Ieq | Op::Ine | Op::Ult | Op::Uge | Op::Ilt | Op::Ige), operands), _)
                if self.expressions().bits(operands[0]) > 1 =>
            {
                let sides = [operands[0], operands[1]];
                self.solve_compare(op, sides, wanted).or_else(|| self.solve_widened(op, sides, wanted))
            }
            _ => None,
        };
        let count = count.or_else(|| self.simulate(condition, wanted));
        let count = count.or_else(|| self.bound_by_shifts(condition, wanted));
        let count = count.or_else(|| self.bound_by_limit(condition, wanted));
        counts.push(count.unwrap_or(Count::Unknown));
    }

    fn solve_compare(&mut self, op: Op, [a, b]: [Expr; 2], wanted: bool) -> Option<Count> {
        if matches!(op, Op::Ieq | Op::Ine) {
            let difference = self.expressions().subtract(a, b);
            return self.solve_equality(difference, (op == Op::Ieq) == wanted);
        }
        let order = Order::new(op, [a, b], !wanted);
        let (low, rise) = self.linear(order.low)?;
        let (high, step) = self.linear(order.high)?;
        let test = Test { first: Order { low, high, ..order }, rise, fall: self.expressions().scale(step, u64::MAX) };
        self.solve_constant(test).or_else(|| self.solve_symbolic(test))
    }

    /// A narrow counter that is widened for the compare. Where the limit fits the counter's size, so does the compare.
    fn solve_widened(&mut self, op: Op, mut sides: [Expr; 2], wanted: bool) -> Option<Count> {
        let moving = usize::from(self.is_invariant(sides[0]));
        let limit = Some(sides[1 - moving]).filter(|&limit| self.is_invariant(limit))?;
        let (mut widening, counter) = match self.class_of(sides[moving]) {
            Class::Narrowed { widening, start, .. } => {
                let bits = self.expressions().bits(start);
                (widening, self.expressions().op(Op::U2u, bits, &[sides[moving]]))
            }
            _ => self.expressions().as_extension(sides[moving])?,
        };
        // Both conversions are the same for a counter that is never negative, and the limit's own fits best.
        if self.facts(counter).signed.0 >= 0 {
            widening = self.expressions().as_widening(limit).map_or(widening, |(own, _)| own);
        }
        let facts = self.facts(limit);
        let expressions = self.expressions();
        let narrowed = expressions.op(Op::U2u, expressions.bits(counter), &[limit]);
        sides[moving] = counter;
        sides[1 - moving] = narrowed;
        let restored = expressions.op(widening, expressions.bits(limit), &[narrowed]);
        let room = Facts::unknown(expressions.bits(counter));
        let (op, surely_fits) = match (widening, op) {
            (Op::I2i, _) => (op, room.signed.0 <= facts.signed.0 && facts.signed.1 <= room.signed.1),
            (_, Op::Ilt) => (Op::Ult, facts.unsigned.1 <= room.unsigned.1),
            (_, Op::Ige) => (Op::Uge, facts.unsigned.1 <= room.unsigned.1),
            _ => (op, facts.unsigned.1 <= room.unsigned.1),
        };
        let count = self.solve_compare(op, sides, wanted)?;
        let expressions = self.expressions();
        match count {
            _ if surely_fits || restored == limit => Some(count),
            Count::Symbolic { count, entered, finite, .. } if expressions.as_constant(limit).is_none() => {
                let [fits, overflows] = [Op::Ieq, Op::Ine].map(|op| expressions.binary(op, restored, limit));
                let entered = expressions.binary(Op::Ior, entered, overflows);
                Some(Count::Symbolic { count, entered, finite: expressions.binary(Op::Iand, finite, fits), most: None })
            }
            _ => None,
        }
    }

    fn linear(&mut self, expr: Expr) -> Option<(Expr, Expr)> {
        self.class_of(expr).as_linear(self.expressions())
    }

    fn solve_equality(&mut self, difference: Expr, leaves_at_zero: bool) -> Option<Count> {
        let (start, step) = self.linear(difference)?;
        let expressions = self.expressions();
        let bits = expressions.bits(start);
        let step = expressions.as_constant(step)?;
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
        let odd = (sign_extend(step, bits) >> zeros) as u64;
        let mask = expressions.mask(start);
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

    /// One side moves and all is constant, so the count is exact however often that side wraps.
    fn solve_constant(&mut self, Test { first, rise, fall }: Test) -> Option<Count> {
        let expressions = self.expressions();
        let bits = expressions.bits(first.low);
        let mask = expressions.mask(first.low);
        // Flipping the sign bit makes a signed order unsigned, and flipping all bits reverses it.
        let sign = u64::from(first.is_signed) << (bits - 1);
        let (start, limit, step) = match [first.low, first.high, rise, fall].map(|expr| expressions.as_constant(expr)) {
            [Some(low), Some(high), Some(rise), Some(0)] => (low ^ sign, high ^ sign, rise),
            [Some(low), Some(high), Some(0), Some(fall)] => (high ^ sign ^ mask, low ^ sign ^ mask, fall),
            _ => return None,
        };
        let end = u128::from(limit) + u128::from(first.is_inclusive);
        let count = solve::first_in_range(start, step, end as u64, (1 << bits) - end, bits);
        Some(count.map_or(Count::Infinite, Count::Exact))
    }

    fn solve_symbolic(&mut self, Test { first, rise, fall }: Test) -> Option<Count> {
        let Order { low, high, is_signed, is_inclusive } = first;
        let expressions = self.expressions();
        let bits = expressions.bits(low);
        let mask = expressions.mask(low);
        // The sides must approach each other, by a sum that does not wrap.
        match [rise, fall].map(|step| expressions.as_constant(step)) {
            [None, Some(0)] | [Some(0), None] => {}
            [Some(rise), Some(fall)] if (1..=mask / 2).contains(&(rise | fall)) => {}
            _ => return None,
        }
        let stride = expressions.add(rise, fall);
        let (less, at_least) = if is_signed { (Op::Ilt, Op::Ige) } else { (Op::Ult, Op::Uge) };
        let entered =
            if is_inclusive { expressions.binary(at_least, high, low) } else { expressions.binary(less, low, high) };
        let span = expressions.subtract(high, low);
        let gap = u64::from(!is_inclusive);
        let last = expressions.offset(span, gap.wrapping_neg());
        let strides = expressions.binary(Op::Udiv, last, stride);
        let count = expressions.offset(strides, 1);

        // The last step takes a side past where the other began by less than a step, and there must be room for that.
        let least = if is_signed { mask / 2 + 1 } else { 0 };
        let below = expressions.offset(low, least);
        let top = expressions.constant(bits, least ^ mask);
        let above = expressions.subtract(top, high);
        let mut finite = expressions.with_constant(Op::Ine, stride, 0);
        // Ranges are distances from the least number.
        let [lowest, highest] = [low, high].map(|side| match self.facts(side) {
            facts if is_signed => (facts.signed.0 as u64 & mask ^ least, facts.signed.1 as u64 & mask ^ least),
            facts => facts.unsigned,
        });
        let shortest = self.facts(stride).unsigned.0;
        // A limit that is a multiple of the stride away is hit exactly.
        let lands = !is_inclusive
            && (self.expressions().as_constant(stride))
                .is_some_and(|stride| stride.is_power_of_two() && self.facts(span).possible & (stride - 1) == 0);
        if shortest > 0 {
            finite = self.expressions().constant(1, 1);
        }
        for (step, room, least_room) in [(rise, above, mask - highest.1), (fall, below, lowest.0)] {
            if !lands && least_room < self.facts(step).unsigned.1.saturating_sub(gap) {
                let overshoot = self.expressions().offset(step, gap.wrapping_neg());
                let fits = self.expressions().binary(Op::Uge, room, overshoot);
                finite = self.expressions().binary(Op::Iand, finite, fits);
            }
        }
        let widest = highest.1.saturating_sub(lowest.0).min(self.facts(span).unsigned.1);
        let widest = self.guarded_span(first).map_or(widest, |guarded| guarded.min(widest));
        let constants = [entered, finite, count].map(|expr| self.expressions().as_constant(expr));
        let most = (constants[1] == Some(1) && shortest > 0)
            .then_some(widest)
            .and_then(|widest| widest.checked_sub(gap).map_or(Some(0), |last| (last / shortest).checked_add(1)));
        match constants {
            [Some(0), ..] => Some(Count::Exact(0)),
            [Some(1), Some(1), Some(count)] => Some(Count::Exact(count)),
            [_, Some(0), _] => None,
            _ => Some(Count::Symbolic { count, entered, finite, most }),
        }
    }

    /// Runs the loop's phis, if they and the condition need nothing but constants. A float counter has no other answer.
    fn simulate(&mut self, condition: Expr, wanted: bool) -> Option<Count> {
        let (mut needed, mut has_others) = self.phis_in(condition);
        let mut updates = Vec::new();
        let mut state = Vec::new();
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
        let expressions = &self.state.expressions;
        let mut landmark = state.clone();
        for trip in 0..MAX_SIMULATED {
            work::spend(1 + updates.len());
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

    /// A loop that would leave at the furthest limit that it can have leaves no later at any other.
    fn bound_by_limit(&mut self, condition: Expr, wanted: bool) -> Option<Count> {
        let Node::Op(op @ (Op::Ult | Op::Uge | Op::Ilt | Op::Ige), operands) =
            self.expressions().node(condition).clone()
        else {
            return None;
        };
        let staying = Order::new(op, [operands[0], operands[1]], !wanted);
        let limit = [staying.high, staying.low].into_iter().find(|&side| self.is_invariant(side))?;
        let facts = self.facts(limit);
        let (least, most) =
            if staying.is_signed { (facts.signed.0 as u64, facts.signed.1 as u64) } else { facts.unsigned };
        let expressions = self.expressions();
        let furthest = expressions.constant(expressions.bits(limit), if limit == staying.high { most } else { least });
        let [a, b] = [operands[0], operands[1]].map(|side| if side == limit { furthest } else { side });
        let lenient = Some(expressions.binary(op, a, b)).filter(|&lenient| lenient != condition)?;
        self.simulate(lenient, wanted)?.most().map(Count::AtMost)
    }

    /// A value that is divided or shifted on each trip reaches 0 or -1, whatever it starts from.
    fn bound_by_shifts(&mut self, condition: Expr, wanted: bool) -> Option<Count> {
        let (phis, false) = self.phis_in(condition) else { return None };
        let &[index] = &phis[..] else { return None };
        let Class::Geometric { op, start, factor, offset } = self.class(self.phis[index]) else { return None };
        let facts = self.facts(start);
        let expressions = self.expressions();
        let bits = u32::from(expressions.bits(start));
        let factor = expressions.as_constant(factor)?;
        let significant = 64 - facts.unsigned.1.leading_zeros();
        let (digits, lost) = match op {
            Op::Ushr => (significant, factor as u32 % bits),
            Op::Ishr if facts.signed.0 >= 0 => (significant, factor as u32 % bits),
            Op::Ishr => (bits, factor as u32 % bits),
            Op::Udiv => (significant, factor.checked_ilog2()?),
            Op::Idiv => (bits, sign_extend(factor, bits as u8).unsigned_abs().checked_ilog2()?),
            Op::Imul => (bits, factor.trailing_zeros()),
            _ => return None,
        };
        let may_keep_sign = op == Op::Ishr && facts.signed.0 < 0;
        let ends = [0, if may_keep_sign { expressions.mask(start) } else { 0 }];
        let leaves_at = |end| expressions.evaluate(condition, &|_| Some(end)) == Some(wanted.into());
        (lost > 0 && expressions.as_constant(offset) == Some(0) && ends.into_iter().all(leaves_at))
            .then(|| Count::AtMost(digits.div_ceil(lost).into()))
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::induction::tests::TestColumns;
    use crate::ir::{Denormals, Op, Value, evaluate, text};

    /// Runs `for (i = a, k = b; compare(i, k); i += rise, k -= fall)`, where `i` has 8 bits. It is widened for the
    /// compare if `k` has more. Gives the share of the runs that are counted.
    fn check(compare: Op, inverted: bool, [rise, fall]: [u64; 2], widening: Op, bits: u8) -> f64 {
        let tested = if bits == 8 { "iadd %i 0:8".to_owned() } else { format!("{} %i", widening.name()) };
        let source = format!(
            "shadermill-ir 1\nvariable space=push\nvariable space=shared size=8
            %a:8 = load @0 0:32 space=push read_only=true\n%b:{bits} = load @0 8:32 space=push read_only=true
            loop\n%i:8 = phi %a %j\n%k:{bits} = phi %b %l\n%t:{bits} = {tested}\n%c:1 = {} %t %k
            if %c\n{}break 0\nend_if\nstore @1 0:32 %i space=shared
            %j:8 = iadd %i {rise}:8\n%l:{bits} = isub %k {fall}:{bits}\nend_loop",
            compare.name(),
            if inverted { "" } else { "else\n" }
        );
        let source = if bits == 8 { source } else { source.replace("%t %k", "%t %b") };
        let (shader, function) = text::parse(&source).unwrap();
        let mut columns = TestColumns::of(&function);
        let mut analyzer = columns.analyzer(&shader, &function);
        let mut analysis = analyzer.analyze_first();
        let count = analysis.trips().count;
        let Some((claimed, finite)) = analysis.as_expression(count) else { return 0.0 };

        let apply = |op, to, from, a, b| evaluate(op, to, from, [a, b, 0], Denormals(0)).unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        let mut counted = 0;
        for _ in 0..2000 {
            let a = random.u64(..256);
            let b = random.u64(..800).wrapping_sub(400) & ((1 << bits) - 1);
            let input = |leaf: Value| Some(if function.constant(function.operand(leaf, 1)) == Some(0) { a } else { b });
            let value = |expr| analysis.state.expressions.evaluate(expr, &input).unwrap();
            let trips = (0..256).find(|n| {
                let tested = apply(widening, bits, 8, (a + n * rise) & 255, 0);
                let limit = if bits == 8 { b.wrapping_sub(n * fall) & 255 } else { b };
                (apply(compare, 1, bits, tested, limit) == 1) == inverted
            });
            assert!(count.most().is_none_or(|most| trips.is_some_and(|trips| trips <= most)), "{source}\n{a} {b}");
            if value(finite) == 1 {
                assert_eq!(Some(value(claimed)), trips, "{source}\n{a} {b}");
                counted += 1;
            }
        }
        f64::from(counted) / 2000.0
    }

    #[test]
    fn counts_hold_where_both_sides_move_and_where_the_counter_is_widened() {
        for compare in [Op::Ult, Op::Uge, Op::Ilt, Op::Ige, Op::Ine] {
            let most_counted = |steps, widening, bits| {
                f64::max(check(compare, false, steps, widening, bits), check(compare, true, steps, widening, bits))
            };
            for steps in [[1, 1], [3, 2], [2, 2], [1, 7], [255, 255], [253, 254]] {
                assert!(most_counted(steps, Op::U2u, 8) > 0.4, "{compare:?} {steps:?}");
            }
            for (widening, rise) in [Op::U2u, Op::I2i].into_iter().flat_map(|op| [1, 3, 254].map(|rise| (op, rise))) {
                assert!(most_counted([rise, 0], widening, 16) > 0.25, "{compare:?} {widening:?} {rise}");
            }
        }
    }
}
