//! The classes of induction values, and how ops make them of each other.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Expr, Expressions};
use crate::ir::Op;

/// The highest degree of a polynomial, and order of a wrap-around.
const MAX_DEGREE: usize = 3;
const MAX_ORDER: usize = 8;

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
    /// A linear value of fewer bits, widened to `bits`.
    Narrowed {
        widening: Op,
        bits: u8,
        start: Expr,
        step: Expr,
    },
}

impl Class {
    pub(super) fn invariant(expr: Expr) -> Class {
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

    pub(super) fn as_invariant(&self) -> Option<Expr> {
        if let Class::Polynomial(coefficients) = self {
            (coefficients.len() == 1).then_some(coefficients[0])
        } else {
            None
        }
    }

    fn order(&self) -> usize {
        if let Class::WrapAround(_, rest) = self { 1 + rest.order() } else { 0 }
    }

    pub(super) fn polynomial(mut coefficients: Exprs, expressions: &Expressions) -> Class {
        while coefficients.len() > 1 && expressions.as_constant(coefficients[coefficients.len() - 1]) == Some(0) {
            coefficients.pop();
        }
        if coefficients.len() > MAX_DEGREE + 1 { Class::Unknown } else { Class::Polynomial(coefficients) }
    }

    pub(super) fn wrap_around(first: Expr, rest: Class, expressions: &mut Expressions) -> Class {
        match rest.as_linear(expressions) {
            // The first value may be just what the rest would have been a trip earlier.
            Some((start, step)) if expressions.add(first, step) == start => {
                Class::polynomial(smallvec![first, step], expressions)
            }
            _ if rest == Class::Unknown || rest.order() == MAX_ORDER => Class::Unknown,
            _ => Class::WrapAround(first, Arc::new(rest)),
        }
    }

    /// The value on trip 0, and the class of the trips after it.
    fn split_first(&self, expressions: &mut Expressions) -> Option<(Expr, Class)> {
        match self {
            Class::Polynomial(coefficients) => {
                let mut later = coefficients.clone();
                later
                    .iter_mut()
                    .zip(&coefficients[1..])
                    .for_each(|(sum, &growth)| *sum = expressions.add(*sum, growth));
                Some((coefficients[0], Class::Polynomial(later)))
            }
            Class::WrapAround(first, rest) => Some((*first, Class::clone(rest))),
            Class::Periodic(values) => {
                let mut later = values.clone();
                later.rotate_left(1);
                Some((values[0], Class::Periodic(later)))
            }
            _ => None,
        }
    }

    /// A sum or a product with a wrap-around, whose first trip is worked out alone.
    fn past_first_trip(&self, op: Op, other: &Class, expressions: &mut Expressions) -> Class {
        let Some(((a, after_a), (b, after_b))) = self.split_first(expressions).zip(other.split_first(expressions))
        else {
            return Class::Unknown;
        };
        let rest =
            if op == Op::Iadd { after_a.add(&after_b, expressions) } else { after_a.multiply(&after_b, expressions) };
        Class::wrap_around(expressions.binary(op, a, b), rest, expressions)
    }

    /// The class of a variable that starts at `first` and grows by this one.
    pub(super) fn summed(&self, first: Expr, expressions: &mut Expressions) -> Class {
        match self {
            Class::Polynomial(steps) => {
                Class::polynomial([first].into_iter().chain(steps.clone()).collect(), expressions)
            }
            Class::WrapAround(step, rest) => {
                let second = expressions.add(first, *step);
                Class::wrap_around(first, rest.summed(second, expressions), expressions)
            }
            _ => Class::Unknown,
        }
    }

    /// Applies a function to the value of each trip. If `is_linear`, it distributes over sums and keeps products.
    pub(super) fn map(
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

    pub(super) fn add(&self, other: &Class, expressions: &mut Expressions) -> Class {
        match (self, other, other.as_invariant()) {
            (Class::Polynomial(a), Class::Polynomial(b), _) => {
                let (mut sum, shorter) = if a.len() < b.len() { (b.clone(), a) } else { (a.clone(), b) };
                sum.iter_mut().zip(shorter).for_each(|(sum, &term)| *sum = expressions.add(*sum, term));
                Class::polynomial(sum, expressions)
            }
            (&Class::Geometric { op, start, factor, offset }, _, Some(term)) => {
                Class::Geometric { op, start, factor, offset: expressions.add(offset, term) }
            }
            _ if self.order() + other.order() > 0 => self.past_first_trip(Op::Iadd, other, expressions),
            (_, _, Some(term)) => self.map(false, expressions, &|expressions, value| expressions.add(value, term)),
            _ if self.as_invariant().is_some() => other.add(self, expressions),

            (Class::Periodic(a), Class::Periodic(b), _) if a.len() == b.len() => {
                Class::Periodic(a.iter().zip(b).map(|(&a, &b)| expressions.add(a, b)).collect())
            }
            _ => Class::Unknown,
        }
    }

    pub(super) fn multiply(&self, other: &Class, expressions: &mut Expressions) -> Class {
        if let Some((class, factor)) =
            other.as_invariant().map(|factor| (self, factor)).or(self.as_invariant().map(|factor| (other, factor)))
        {
            return class.map(true, expressions, &|expressions, value| expressions.binary(Op::Imul, value, factor));
        }
        if self.order() + other.order() > 0 {
            return self.past_first_trip(Op::Imul, other, expressions);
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
            &Class::Narrowed { widening, bits, start, step } => {
                let narrow = Class::Polynomial(smallvec![start, step]).at(trip, expressions)?;
                Some(expressions.op(widening, bits, &[narrow]))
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
            Class::Narrowed { start, step, .. } => format!("narrowed: from {} by {}", text(*start), text(*step)),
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
