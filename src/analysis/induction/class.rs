//! The classes of induction values, and how ops and cycles make them.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Expr, Expressions, Loop, Node};
use crate::ir::{Op, Properties, Value};

/// The highest degree of a polynomial, order of a wrap-around and length of a period.
const MAX_DEGREE: usize = 3;
const MAX_ORDER: usize = 8;
const MAX_PERIOD: usize = 16;

pub type Exprs = SmallVec<[Expr; 4]>;

/// What a value is on trip n of a loop, counting from 0. All the expressions in it are invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    Unknown,
    /// `c0 + c1 C(n, 1) + c2 C(n, 2) ...`: each coefficient is what the one before it grows by.
    /// With one coefficient it is invariant, and with two linear.
    Polynomial(Exprs),
    /// `start`, with `op factor` applied n times, plus `offset`.
    Geometric {
        op: Op,
        start: Expr,
        factor: Expr,
        offset: Expr,
    },
    /// The given value on trip 0, and on later trips what the other class is one trip earlier.
    WrapAround(Expr, Arc<Class>),
    Periodic(Exprs),
}

impl Class {
    fn invariant(expr: Expr) -> Class {
        Class::Polynomial(smallvec![expr])
    }

    /// The start and the step of a linear or invariant value.
    pub fn as_linear(&self, expressions: &mut Expressions) -> Option<(Expr, Expr)> {
        match self {
            Class::Polynomial(coefficients) if coefficients.len() <= 2 => Some((
                coefficients[0],
                coefficients
                    .get(1)
                    .copied()
                    .unwrap_or_else(|| expressions.constant(expressions.bits(coefficients[0]), 0)),
            )),
            _ => None,
        }
    }

    fn as_invariant(&self) -> Option<Expr> {
        if let Class::Polynomial(coefficients) = self {
            (coefficients.len() == 1).then_some(coefficients[0])
        } else {
            None
        }
    }

    fn order(&self) -> usize {
        if let Class::WrapAround(_, rest) = self { 1 + rest.order() } else { 0 }
    }

    fn polynomial(mut coefficients: Exprs, expressions: &Expressions) -> Class {
        while coefficients.len() > 1 && expressions.as_constant(coefficients[coefficients.len() - 1]) == Some(0) {
            coefficients.pop();
        }
        if coefficients.len() > MAX_DEGREE + 1 { Class::Unknown } else { Class::Polynomial(coefficients) }
    }

    fn wrap_around(first: Expr, rest: Class, expressions: &mut Expressions) -> Class {
        match rest.as_linear(expressions) {
            // The first value may be just what the rest would have been a trip earlier.
            Some((start, step)) if expressions.add(first, step) == start => {
                Class::polynomial(smallvec![first, step], expressions)
            }
            _ if rest == Class::Unknown || rest.order() == MAX_ORDER => Class::Unknown,
            _ => Class::WrapAround(first, Arc::new(rest)),
        }
    }

    /// Applies a function to the value of each trip. If `is_linear`, it distributes over sums and keeps products.
    fn map(
        &self,
        is_linear: bool,
        expressions: &mut Expressions,
        function: &impl Fn(&mut Expressions, Expr) -> Expr,
    ) -> Class {
        match self {
            Class::Polynomial(coefficients) if is_linear || coefficients.len() == 1 => Class::polynomial(
                coefficients.iter().map(|&coefficient| function(expressions, coefficient)).collect(),
                expressions,
            ),
            &Class::Geometric { op: Op::Imul, start, factor, offset } if is_linear => {
                let start = function(expressions, start);
                let offset = function(expressions, offset);
                Class::Geometric {
                    op: Op::Imul,
                    start,
                    factor: expressions.op(Op::U2u, expressions.bits(start), &[factor]),
                    offset,
                }
            }
            Class::WrapAround(first, rest) => Class::wrap_around(
                function(expressions, *first),
                rest.map(is_linear, expressions, function),
                expressions,
            ),
            Class::Periodic(values) => {
                Class::Periodic(values.iter().map(|&value| function(expressions, value)).collect())
            }
            _ => Class::Unknown,
        }
    }

    fn add(&self, other: &Class, expressions: &mut Expressions) -> Class {
        match (self, other, other.as_invariant()) {
            (Class::Polynomial(a), Class::Polynomial(b), _) => {
                let (mut sum, shorter) = if a.len() < b.len() { (b.clone(), a) } else { (a.clone(), b) };
                sum.iter_mut().zip(shorter).for_each(|(sum, &term)| *sum = expressions.add(*sum, term));
                Class::polynomial(sum, expressions)
            }
            (&Class::Geometric { op, start, factor, offset }, _, Some(term)) => {
                Class::Geometric { op, start, factor, offset: expressions.add(offset, term) }
            }
            (_, _, Some(term)) => self.map(false, expressions, &|expressions, value| expressions.add(value, term)),
            _ if self.as_invariant().is_some() => other.add(self, expressions),
            _ => Class::Unknown,
        }
    }

    fn multiply(&self, other: &Class, expressions: &mut Expressions) -> Class {
        if let Some((class, factor)) =
            other.as_invariant().map(|factor| (self, factor)).or(self.as_invariant().map(|factor| (other, factor)))
        {
            return class.map(true, expressions, &|expressions, value| expressions.binary(Op::Imul, value, factor));
        }
        // (a + b n)(c + d n) = a c + (a d + b c + b d) n + 2 b d C(n, 2)
        let Some(((a, b), (c, d))) = self.as_linear(expressions).zip(other.as_linear(expressions)) else {
            return Class::Unknown;
        };
        let [ac, ad, bc, bd] = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| expressions.binary(Op::Imul, x, y));
        let cross = expressions.add(ad, bc);
        Class::polynomial(smallvec![ac, expressions.add(cross, bd), expressions.scale(bd, 2)], expressions)
    }

    /// The value on one trip, where there is a closed form for it.
    pub fn at(&self, trip: Expr, expressions: &mut Expressions) -> Option<Expr> {
        let known = expressions.as_constant(trip);
        match self {
            Class::Unknown => None,
            Class::Polynomial(coefficients) => {
                (0..).zip(coefficients).skip(1).try_fold(coefficients[0], |sum, (degree, &coefficient)| {
                    let ways = binomial(trip, degree, expressions.bits(sum), expressions)?;
                    let term = expressions.binary(Op::Imul, coefficient, ways);
                    Some(expressions.add(sum, term))
                })
            }
            &Class::Geometric { op, start, factor, offset } => {
                let value = match (op, expressions.as_constant(factor)?, known?) {
                    (Op::Imul, factor, trips) => expressions.scale(start, super::solve::power(factor, trips)),
                    (Op::Idiv, factor, 65..) if factor == expressions.mask(start) => return None,
                    // By now nothing is left to divide.
                    (.., trips) => (0..trips.min(64)).fold(start, |value, _| expressions.binary(op, value, factor)),
                };
                Some(expressions.add(value, offset))
            }
            Class::WrapAround(first, _) if known == Some(0) => Some(*first),
            Class::WrapAround(first, rest) => {
                let is_first = expressions.with_constant(Op::Ieq, trip, 0);
                let before = expressions.offset(trip, u64::MAX);
                let later = rest.at(before, expressions)?;
                Some(expressions.select(is_first, *first, later))
            }
            Class::Periodic(values) => {
                let place = expressions.with_constant(Op::Umod, trip, values.len() as u64);
                Some((0..).zip(values).skip(1).fold(values[0], |chosen, (index, &value)| {
                    let is_here = expressions.with_constant(Op::Ieq, place, index);
                    expressions.select(is_here, value, chosen)
                }))
            }
        }
    }

    /// For people. `text` spells an expression.
    pub fn text(&self, text: &impl Fn(Expr) -> String) -> String {
        let list = |exprs: &[Expr]| Vec::from_iter(exprs.iter().map(|&expr| text(expr))).join(", ");
        match self {
            Class::Unknown => "unknown".to_owned(),
            Class::Polynomial(coefficients) => match coefficients[..] {
                [value] => format!("invariant: {}", text(value)),
                [start, step] => format!("linear: from {} by {}", text(start), text(step)),
                _ => {
                    format!("polynomial: from {} with differences {}", text(coefficients[0]), list(&coefficients[1..]))
                }
            },
            Class::Geometric { op, start, factor, offset } => {
                format!("geometric: from {} by {} {}, plus {}", text(*start), op.name(), text(*factor), text(*offset))
            }
            Class::WrapAround(first, rest) => format!("wrap-around: {}, then {}", text(*first), rest.text(text)),
            Class::Periodic(values) => format!("periodic: {}", list(values)),
        }
    }
}

/// `C(n, degree)` in `bits` bits. Factors are divided before they are multiplied, since the product may wrap.
fn binomial(n: Expr, degree: u64, bits: u8, expressions: &mut Expressions) -> Option<Expr> {
    let before = expressions.offset(n, u64::MAX);
    let factors = match (degree, expressions.as_constant(n)) {
        (1, _) => return Some(expressions.op(Op::U2u, bits, &[n])),
        (2, _) => [expressions.with_constant(Op::Ushr, n, 1), expressions.with_constant(Op::Ior, before, 1)],
        (3, Some(n @ ..0x400_0000_0000)) => {
            return Some(expressions.constant(
                bits,
                (u128::from(n) * u128::from(n.saturating_sub(1)) * u128::from(n.saturating_sub(2)) / 6) as u64,
            ));
        }
        _ => return None,
    };
    let [a, b] = factors.map(|factor| expressions.op(Op::U2u, bits, &[factor]));
    Some(expressions.binary(Op::Imul, a, b))
}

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
            (1, Class::Polynomial(steps), _) => {
                Class::polynomial([first].into_iter().chain(steps).collect(), expressions)
            }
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
