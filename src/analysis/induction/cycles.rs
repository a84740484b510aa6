//! Finds the class of each value: that of a phi from its cycle, and that of any other from its expression.

use smallvec::{SmallVec, smallvec};

use super::class::Exprs;
use super::{Class, Expr, Expressions, Loop, Node};
use crate::analysis::Facts;
use crate::ir::{Op, Properties, Value};

/// The longest period.
const MAX_PERIOD: usize = 16;

impl Loop<'_> {
    /// The class of a value in the loop.
    pub fn class(&mut self, value: Value) -> Class {
        let expr = self.read(value);
        self.class_of(expr)
    }

    pub(super) fn class_of(&mut self, expr: Expr) -> Class {
        if self.is_invariant(expr) {
            return Class::invariant(expr);
        }
        if let Some(known) = self.state.classes.get(&expr) {
            return known.clone();
        }
        if let Some(class) = self.class_of_narrowing(expr) {
            return class;
        }
        let inner: SmallVec<[Class; 3]> =
            self.expressions().children(expr).into_iter().map(|child| self.class_of(child)).collect();
        let expressions = &mut self.state.expressions;
        let bits = expressions.bits(expr);
        let class = match expressions.node(expr).clone() {
            // A phi has no class yet while its own cycle is looked at, so this is not kept.
            _ if inner.is_empty() || inner.contains(&Class::Unknown) => return Class::Unknown,
            Node::Sum(constant, terms) => terms.iter().zip(&inner).fold(
                Class::invariant(expressions.constant(bits, constant)),
                |sum, (&(_, multiple), term)| {
                    let scaled = if multiple == 1 {
                        term.clone()
                    } else {
                        term.map(true, expressions, &|expressions, value| expressions.scale(value, multiple))
                    };
                    sum.add(&scaled, expressions)
                },
            ),
            Node::Op(Op::Imul, _) => inner[0].multiply(&inner[1], expressions),
            Node::Op(op, operands) => {
                let mut varying = inner.iter().enumerate().filter(|(_, class)| class.as_invariant().is_none());
                let (index, class) = varying.next().unwrap_or((0, &inner[0]));
                let is_linear = index == 0
                    && (op == Op::Ishl || matches!(op, Op::U2u | Op::I2i) && bits < expressions.bits(operands[0]));
                let apply = |expressions: &mut Expressions, value: Expr| {
                    let mut operands: Exprs = inner.iter().map(|class| class.as_invariant().unwrap_or(value)).collect();
                    operands[index] = value;
                    expressions.op(op, bits, &operands)
                };
                if varying.next().is_none() { class.map(is_linear, expressions, &apply) } else { Class::Unknown }
            }
            Node::Value(_) => Class::Unknown,
        };
        self.state.classes.insert(expr, class.clone());
        class
    }

    /// The low bits of a sum with a narrowed counter in it are linear.
    fn class_of_narrowing(&mut self, expr: Expr) -> Option<Class> {
        let bits = self.expressions().bits(expr);
        let Node::Op(Op::U2u | Op::I2i, operands) = self.expressions().node(expr) else { return None };
        let wide = operands[0];
        let (_, terms) = self.expressions().as_sum(wide);
        terms.into_iter().find_map(|(term, multiple)| {
            let &Class::Narrowed { start, step, .. } = self.state.classes.get(&term)? else { return None };
            let rest = self.expressions().add_multiple(wide, term, multiple.wrapping_neg());
            if self.expressions().bits(start) != bits || !self.is_invariant(rest) {
                return None;
            }
            let expressions = self.expressions();
            let rest = expressions.op(Op::U2u, bits, &[rest]);
            let start = expressions.add_multiple(rest, start, multiple);
            Some(Class::polynomial(smallvec![start, expressions.scale(step, multiple)], expressions))
        })
    }

    /// `i = int(short(i + 1))`, from a start that fits.
    fn narrowed_counter(&mut self, phi: Expr, first: Expr, next: Expr) -> Option<Class> {
        let (widening, narrow) = self.expressions().as_extension(next)?;
        let Node::Op(Op::U2u | Op::I2i, operands) = self.expressions().node(narrow) else { return None };
        let sum =
            Some(operands[0]).filter(|&sum| self.state.expressions.bits(sum) == self.state.expressions.bits(phi))?;
        let step = self.expressions().subtract(sum, phi);
        let facts = self.facts(first);
        let is_invariant = self.is_invariant(step);
        let expressions = self.expressions();
        let room = Facts::unknown(expressions.bits(narrow));
        let fits = match widening {
            Op::I2i => room.signed.0 <= facts.signed.0 && facts.signed.1 <= room.signed.1,
            _ => facts.unsigned.1 <= room.unsigned.1,
        };
        let [start, step] = [first, step].map(|wide| expressions.op(Op::U2u, expressions.bits(narrow), &[wide]));
        (fits && is_invariant).then(|| Class::Narrowed { widening, bits: expressions.bits(phi), start, step })
    }

    /// The indices of the loop's phis that an expression is made of, and whether it has other values too.
    pub(super) fn phis_in(&self, expr: Expr) -> (Vec<usize>, bool) {
        let mut leaves = Vec::new();
        self.state.expressions.leaves(expr, &mut leaves);
        let phis: Vec<usize> = leaves.iter().filter_map(|leaf| self.phis.binary_search(leaf).ok()).collect();
        let has_others = phis.len() < leaves.len();
        (phis, has_others)
    }

    /// A phi, its first value and its next one.
    pub(super) fn recurrence(&mut self, index: usize) -> [Expr; 3] {
        let phi = self.phis[index];
        [phi, self.function.operand(phi, 0), self.function.operand(phi, 1)].map(|value| self.read(value))
    }

    /// Finds the strongly connected components of the phis by Tarjan's method, which gives each after those that it needs.
    pub(super) fn classify_phis(&mut self) {
        const UNSEEN: usize = usize::MAX;
        let count = self.phis.len();
        let needs: Vec<Vec<usize>> = (0..count)
            .map(|index| self.recurrence(index)[2])
            .collect::<Vec<_>>()
            .into_iter()
            .map(|next| self.phis_in(next).0)
            .collect();
        // A phi's height on the stack, and the lowest that it reaches. Those of a finished one are `count`.
        let mut height = vec![UNSEEN; count];
        let mut lowest = vec![0; count];
        let mut stack = Vec::new();
        for root in 0..count {
            let mut path = Vec::from_iter((height[root] == UNSEEN).then_some((root, 0)));
            while let Some((phi, edge)) = path.pop() {
                if edge == 0 {
                    height[phi] = stack.len();
                    lowest[phi] = stack.len();
                    stack.push(phi);
                } else {
                    lowest[phi] = lowest[phi].min(lowest[needs[phi][edge - 1]]);
                }
                if let Some(&needed) = needs[phi].get(edge) {
                    path.push((phi, edge + 1));
                    path.extend((height[needed] == UNSEEN).then_some((needed, 0)));
                } else if lowest[phi] == height[phi] {
                    let component = stack.split_off(height[phi]);
                    component.iter().for_each(|&member| (height[member], lowest[member]) = (count, count));
                    self.classify_component(&component, needs[phi].contains(&phi));
                }
            }
        }
    }

    fn classify_component(&mut self, component: &[usize], needs_itself: bool) {
        let all: Vec<[Expr; 3]> = component.iter().map(|&index| self.recurrence(index)).collect();
        for &[phi, first, next] in all.iter().filter(|_| all.len() <= MAX_PERIOD) {
            let class = match all.len() {
                1 if needs_itself => self.classify_cycle(phi, first, next),
                1 => Class::wrap_around(first, self.class_of(next), self.expressions()),
                // Variables that rotate.
                period => {
                    let round = std::iter::successors(Some([phi, first, next]), |&[.., next]| {
                        all.iter().copied().find(|&[phi, ..]| phi == next)
                    });
                    let values: Exprs = round.take(period).map(|[_, first, _]| first).collect();
                    if all.iter().all(|[.., next]| all.iter().any(|[phi, ..]| phi == next)) {
                        Class::Periodic(values)
                    } else {
                        Class::Unknown
                    }
                }
            };
            self.state.classes.insert(phi, class);
        }
    }

    fn classify_cycle(&mut self, phi: Expr, first: Expr, next: Expr) -> Class {
        let bits = self.expressions().bits(phi);
        if let Some(class) = self.narrowed_counter(phi, first, next) {
            return class;
        }
        let next = if bits > 1 { self.as_division(next, phi) } else { next };
        let (_, terms) = self.expressions().as_sum(next);
        let multiple = terms.iter().find(|&&(term, _)| term == phi).map_or(0, |&(_, multiple)| multiple);
        let rest = self.expressions().add_multiple(next, phi, multiple.wrapping_neg());
        let growth = self.class_of(rest);
        let zero = self.expressions().constant(bits, 0);
        let other = match self.expressions().node(next).clone() {
            Node::Op(op, operands) if operands.len() == 2 => {
                let is_second = operands[1] == phi && op.is(Properties::COMMUTATIVE);
                Some((op, operands[usize::from(!is_second)]))
                    .filter(|&(_, other)| self.is_invariant(other) && (operands[0] == phi || is_second))
            }
            _ => None,
        };
        let expressions = &mut self.state.expressions;
        match (multiple, growth, other) {
            (1, growth @ (Class::Polynomial(_) | Class::WrapAround(..)), _) => growth.summed(first, expressions),
            (2.., Class::Polynomial(steps), _) if steps.len() == 1 && multiple == expressions.mask(phi) => {
                Class::Periodic(smallvec![first, expressions.subtract(rest, first)])
            }
            (2.., ..) if rest == zero => Class::Geometric {
                op: Op::Imul,
                start: first,
                factor: expressions.constant(bits, multiple),
                offset: zero,
            },
            // k = 2 k + c, where k + c doubles.
            (2, Class::Polynomial(steps), _) if steps.len() == 1 => Class::Geometric {
                op: Op::Imul,
                start: expressions.add(first, rest),
                factor: expressions.constant(bits, 2),
                offset: expressions.scale(rest, u64::MAX),
            },
            (.., Some((op @ (Op::Imul | Op::Ishl | Op::Udiv | Op::Idiv | Op::Ushr | Op::Ishr), factor))) => {
                Class::Geometric { op, start: first, factor, offset: zero }
            }
            (.., Some((Op::Ixor, other))) => {
                Class::Periodic(smallvec![first, expressions.binary(Op::Ixor, first, other)])
            }
            (.., Some((op @ (Op::Ieq | Op::Ine), other))) if bits == 1 => {
                Class::Periodic(smallvec![first, expressions.binary(op, first, other)])
            }
            (
                ..,
                Some((
                    op @ (Op::Umod
                    | Op::Irem
                    | Op::Imod
                    | Op::Iand
                    | Op::Ior
                    | Op::Umin
                    | Op::Umax
                    | Op::Imin
                    | Op::Imax),
                    other,
                )),
            ) => Class::wrap_around(first, Class::invariant(expressions.binary(op, first, other)), expressions),
            _ if *expressions.node(next) == Node::Op(Op::Inot, smallvec![phi]) => {
                Class::Periodic(smallvec![first, expressions.op(Op::Inot, bits, &[first])])
            }
            _ => self.find_period(phi, first, next).unwrap_or(Class::Unknown),
        }
    }

    /// Runs an update that needs nothing but constants, to see whether it soon comes back to its start.
    fn find_period(&mut self, phi: Expr, first: Expr, next: Expr) -> Option<Class> {
        let expressions = &mut self.state.expressions;
        let (&Node::Value(own), start) = (expressions.node(phi), expressions.as_constant(first)?) else { return None };
        let mut values = vec![start];
        while values.len() <= MAX_PERIOD {
            match expressions.evaluate(next, &|leaf| values.last().copied().filter(|_| leaf == own))? {
                value if value == start => {
                    return Some(Class::Periodic(
                        values.iter().map(|&value| expressions.constant(expressions.bits(phi), value)).collect(),
                    ));
                }
                value => values.push(value),
            }
        }
        None
    }
}
