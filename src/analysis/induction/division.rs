//! Recognizes a division by a constant in the products and shifts that the rules have made of it.

use super::{Expr, Expressions, Loop, Node};
use crate::ir::Op;

impl Expressions {
    /// The operand of a binary op whose other operand is a constant, and that constant.
    fn by_constant(&self, op: Op, expr: Expr) -> Option<(Expr, u64)> {
        let Node::Op(found, operands) = self.node(expr) else { return None };
        (*found == op).then(|| Some((operands[0], self.as_constant(operands[1])?)))?
    }

    /// The constant factor of the high product that is one of an expression's terms, with that product.
    fn high_product_in(&self, op: Op, sum: Expr, dividend: Expr) -> Option<(Expr, u64)> {
        let (_, terms) = self.as_sum(sum);
        terms.iter().find_map(|&(term, _)| {
            let (operand, factor) = self.by_constant(op, term)?;
            (operand == dividend).then_some((term, factor))
        })
    }

    fn sign_of(&mut self, value: Expr) -> Expr {
        self.with_constant(Op::Ishr, value, u64::from(self.bits(value)) - 1)
    }
}

/// The divisor for which `a * factor >> shift` is the quotient of every `a` up to `most`, and whether it is exact.
fn divisor(factor: u128, shift: u64, most: u64) -> Option<(u64, bool)> {
    let scale = 1u128.checked_shl(shift.try_into().ok()?).filter(|_| factor > 0)?;
    let divisor = scale.div_ceil(factor);
    let excess = divisor.checked_mul(factor)? - scale;
    (excess.checked_mul(most.into())? < scale).then_some((divisor.try_into().ok()?, excess == 0))
}

impl Loop<'_> {
    /// `expr` as a quotient or a remainder of `dividend`, if it is one. Otherwise it stays as it is.
    pub(super) fn as_division(&mut self, expr: Expr, dividend: Expr) -> Expr {
        let found = self.quotient(expr, dividend).or_else(|| self.remainder(expr, dividend));
        match found.or_else(|| self.modulo(expr, dividend)) {
            Some((op, divisor)) => self.expressions().with_constant(op, dividend, divisor),
            None => expr,
        }
    }

    fn quotient(&mut self, expr: Expr, dividend: Expr) -> Option<(Op, u64)> {
        let facts = self.facts(dividend);
        let expressions = self.expressions();
        let bits = u64::from(expressions.bits(dividend));
        let mask = expressions.mask(dividend);
        if let Some((shifted, shift)) = expressions.by_constant(Op::Ushr, expr) {
            let (product, factor) = expressions.high_product_in(Op::UmulHigh, shifted, dividend)?;
            // A factor with one bit too many is applied as ((a - p) / 2 + p) / 2^shift.
            let rest = expressions.subtract(dividend, product);
            let half = expressions.with_constant(Op::Ushr, rest, 1);
            let is_long = expressions.add(half, product) == shifted;
            let factor = u128::from(factor) + (u128::from(is_long) << bits);
            let (divisor, _) = divisor(factor, bits + shift % bits + u64::from(is_long), facts.unsigned.1)?;
            return ((is_long || shifted == product) && divisor <= mask).then_some((Op::Udiv, divisor));
        }
        let sign = expressions.sign_of(dividend);
        if let Some((raised, shift)) = expressions.by_constant(Op::Ishr, expr).filter(|&(_, shift)| shift < bits - 1) {
            let bias = expressions.with_constant(Op::Iand, sign, (1 << shift) - 1);
            if expressions.add(dividend, bias) == raised {
                return Some((Op::Idiv, 1 << shift));
            }
        }
        // The rules drop the sign of a dividend that is known to have none.
        let is_shift = expressions.by_constant(Op::Ishr, expr).is_some();
        let floor = if is_shift && facts.signed.0 >= 0 { expr } else { expressions.add(expr, sign) };
        let (shifted, shift) = expressions.by_constant(Op::Ishr, floor)?;
        let (product, factor) = expressions.high_product_in(Op::ImulHigh, shifted, dividend)?;
        // Adding the dividend makes up for reading the factor as a negative number.
        let is_whole = factor > mask / 2 && expressions.add(product, dividend) == shifted;
        let (divisor, is_exact) = divisor(factor.into(), bits + shift % bits, mask / 2 + 1)?;
        (is_whole && !is_exact && divisor <= mask / 2).then_some((Op::Idiv, divisor))
    }

    /// `a - a / c * c`.
    fn remainder(&mut self, expr: Expr, dividend: Expr) -> Option<(Op, u64)> {
        let taken = self.expressions().subtract(dividend, expr);
        let sign = self.expressions().sign_of(dividend);
        let (_, terms) = self.expressions().as_sum(taken);
        terms.into_iter().find_map(|(term, multiple)| {
            let candidates = [term, self.expressions().subtract(term, sign)];
            let quotient = candidates.into_iter().find(|&it| self.expressions().scale(it, multiple) == taken)?;
            let (op, divisor) = self.quotient(quotient, dividend)?;
            (divisor == multiple).then_some((if op == Op::Udiv { Op::Umod } else { Op::Irem }, divisor))
        })
    }

    /// A remainder that is raised by the divisor where it is negative.
    fn modulo(&mut self, expr: Expr, dividend: Expr) -> Option<(Op, u64)> {
        let (_, terms) = self.expressions().as_sum(expr);
        terms.into_iter().find_map(|(term, _)| {
            let (sign, divisor) = self.expressions().by_constant(Op::Iand, term)?;
            let remainder = self.expressions().subtract(expr, term);
            let is_modulo = self.expressions().sign_of(remainder) == sign
                && self.remainder(remainder, dividend) == Some((Op::Irem, divisor));
            is_modulo.then_some((Op::Imod, divisor))
        })
    }
}
