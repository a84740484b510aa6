//! Reciprocals and roots of doubles. The hardware gives about 23 bits, and each of Newton's steps doubles that.

use super::halves;
use crate::ir::{Builder, Op, Type, Value};

pub fn lower(builder: &mut Builder, op: Op, value: Value) -> Value {
    match op {
        Op::Frcp => reciprocal(builder, value),
        Op::Fsqrt => root(builder, value),
        _ => {
            let root = root(builder, value);
            reciprocal(builder, root)
        }
    }
}

/// `minuend - a * b`, rounded once.
fn residual(builder: &mut Builder, minuend: Value, a: Value, b: Value) -> Value {
    let negated = builder.op(Op::Fneg, &[a]);
    builder.op(Op::Ffma, &[negated, b, minuend])
}

/// It works on the significand, so that no step overflows.
fn reciprocal(builder: &mut Builder, value: Value) -> Value {
    let one = builder.float(Type::B64, 1.0);
    let significand = builder.op(Op::FrexpSignificand, &[value]);
    let mut result = builder.op(Op::FrcpEstimate, &[significand]);
    // Two steps give all the bits, and the third rounds them rightly.
    for _ in 0..3 {
        let error = residual(builder, one, significand, result);
        result = builder.op(Op::Ffma, &[result, error, result]);
    }
    // But for the double just below 1, where the last step is a tie that falls to 1 and not to the double above.
    let magnitude = builder.op(Op::Fabs, &[significand]);
    let below_one = builder.float(Type::B64, 1f64.next_down());
    let is_tie = builder.op(Op::Feq, &[magnitude, below_one]);
    let [low, high] = halves(builder, result);
    let last_place = builder.u32(1);
    let low = builder.select(is_tie, last_place, low);
    let result = builder.op(Op::Pack, &[low, high]);

    let exponent = builder.op(Op::FrexpExponent, &[value]);
    let negated = builder.op(Op::Ineg, &[exponent]);
    let scaled = builder.op(Op::Ldexp, &[result, negated]);
    // The steps make a NaN of zero and of infinity, whose estimates are exact.
    let is_ordinary = builder.op(Op::Feq, &[scaled, scaled]);
    let special = builder.op(Op::FrcpEstimate, &[value]);
    builder.select(is_ordinary, scaled, special)
}

/// Goldschmidt's step refines the root and half its reciprocal together. Two of Newton's then round the root rightly.
fn root(builder: &mut Builder, value: Value) -> Value {
    /// The residuals of a smaller number would underflow.
    const LEAST_EXPONENT: i32 = -767;
    const SCALE: i32 = 256;
    let [zero, half, least, infinity] =
        [0.0, 0.5, 2f64.powi(LEAST_EXPONENT), f64::INFINITY].map(|number| builder.float(Type::B64, number));
    let is_small = builder.op(Op::Flt, &[value, least]);
    let scale = |builder: &mut Builder, value: Value, exponent: i32| {
        let exponents = [exponent, 0].map(|exponent| builder.u32(exponent as u32));
        let exponent = builder.select(is_small, exponents[0], exponents[1]);
        builder.op(Op::Ldexp, &[value, exponent])
    };
    let square = scale(builder, value, SCALE);

    let estimate = builder.op(Op::FrsqEstimate, &[square]);
    let first_root = builder.op(Op::Fmul, &[square, estimate]);
    let first_slope = builder.op(Op::Fmul, &[estimate, half]);
    let error = residual(builder, half, first_slope, first_root);
    let slope = builder.op(Op::Ffma, &[first_slope, error, first_slope]);
    let mut root = builder.op(Op::Ffma, &[first_root, error, first_root]);
    for _ in 0..2 {
        let rest = residual(builder, square, root, root);
        root = builder.op(Op::Ffma, &[rest, slope, root]);
    }

    let root = scale(builder, root, -SCALE / 2);
    let own_roots = [zero, infinity].map(|special| builder.op(Op::Feq, &[square, special]));
    let is_own_root = builder.op(Op::Ior, &own_roots);
    builder.select(is_own_root, square, root)
}
