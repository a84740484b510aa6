//! The least and the greatest value of each class, as unsigned numbers.

use super::{Class, Count, Expr, Loop};
use crate::ir::{Op, Value};

type Range = (u64, u64);

fn union(a: Range, b: Range) -> Range {
    (a.0.min(b.0), a.1.max(b.1))
}

impl Loop<'_> {
    /// The range of a value at the head of every trip, if it cannot wrap.
    pub fn range(&mut self, value: Value, count: Count) -> Option<Range> {
        let class = self.class(value);
        self.range_of(&class, count.most())
    }

    fn range_of(&mut self, class: &Class, trips: Option<u64>) -> Option<Range> {
        match class {
            Class::Unknown => None,
            Class::Polynomial(coefficients) => self.range_of_polynomial(coefficients, trips),
            &Class::Geometric { op, start, factor, offset } => {
                let (low, high) = self.range_of_geometric(op, start, factor, trips)?;
                let (least, most) = self.facts(offset).signed;
                self.fitting(i128::from(low) + i128::from(least), i128::from(high) + i128::from(most), start)
            }
            Class::WrapAround(first, rest) => Some(union(self.facts(*first).unsigned, self.range_of(rest, trips)?)),
            Class::Periodic(values) => values.iter().map(|&value| self.facts(value).unsigned).reduce(union),
            Class::Narrowed { widening, start, step, .. } => {
                let mask = self.expressions().mask(*start);
                let range = self.range_of_polynomial(&[*start, *step], trips).unwrap_or((0, mask));
                (*widening == Op::U2u || range.1 <= mask / 2).then_some(range)
            }
        }
    }

    fn fitting(&mut self, low: i128, high: i128, like: Expr) -> Option<Range> {
        (low >= 0 && high <= self.expressions().mask(like).into()).then_some((low as u64, high as u64))
    }

    /// Each term moves one way only, so it is furthest from 0 on the last trip.
    fn range_of_polynomial(&mut self, coefficients: &[Expr], trips: Option<u64>) -> Option<Range> {
        let (low, high) = self.facts(coefficients[0]).unsigned;
        let mut low = i128::from(low);
        let mut high = i128::from(high);
        let mut ways = 1i128;
        for (degree, &coefficient) in (0..).zip(&coefficients[1..]) {
            ways = ways.checked_mul((i128::from(trips?) - degree).max(0))? / (degree + 1);
            let (least, most) = self.facts(coefficient).signed;
            low = low.checked_add(ways.checked_mul(least.min(0).into())?)?;
            high = high.checked_add(ways.checked_mul(most.max(0).into())?)?;
        }
        self.fitting(low, high, coefficients[0])
    }

    fn range_of_geometric(&mut self, op: Op, start: Expr, factor: Expr, trips: Option<u64>) -> Option<Range> {
        let first = self.facts(start);
        let factor = self.facts(factor);
        let shrinks = match op {
            Op::Ushr => true,
            Op::Udiv => factor.unsigned.0 > 0,
            Op::Ishr => first.signed.0 >= 0,
            Op::Idiv => first.signed.0 >= 0 && factor.signed.0 > 0,
            _ => false,
        };
        if shrinks {
            return Some((0, first.unsigned.1));
        }
        let growth = factor.unsigned.1.checked_pow(trips?.try_into().ok()?)?;
        let high = first.unsigned.1.checked_mul(growth).filter(|_| op == Op::Imul && factor.unsigned.0 > 0)?;
        self.fitting(first.unsigned.0.into(), high.into(), start)
    }
}
