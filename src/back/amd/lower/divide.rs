//! Integer division, which the hardware lacks.

use super::absolute;
use crate::ir::{Builder, Hint, Op, Type, Value};

pub fn lower(builder: &mut Builder, op: Op, dividend: Value, divisor: Value) -> Value {
    let bits = builder.ty(dividend).bits;
    let divide = if bits == 64 { divide_64 } else { divide_32 };
    if matches!(op, Op::Udiv | Op::Umod) {
        return divide(builder, dividend, divisor)[usize::from(op == Op::Umod)];
    }
    let [a, b] = [dividend, divisor].map(|value| absolute(builder, value));
    let [quotient, remainder] = divide(builder, a, b);
    let signs = builder.op(Op::Ixor, &[dividend, divisor]);
    let (magnitude, sign) = if op == Op::Idiv { (quotient, signs) } else { (remainder, dividend) };
    let sign = builder.op_constant(Op::Ishr, sign, u64::from(bits) - 1);
    let flipped = builder.op(Op::Ixor, &[magnitude, sign]);
    let result = builder.op(Op::Isub, &[flipped, sign]);
    if op != Op::Imod {
        return result;
    }
    let signs_differ = builder.op_constant(Op::Ilt, signs, 0);
    let is_inexact = builder.op_constant(Op::Ine, remainder, 0);
    let crosses = builder.op(Op::Iand, &[signs_differ, is_inexact]);
    let crossed = builder.op(Op::Iadd, &[result, divisor]);
    builder.select(crosses, crossed, result)
}

/// The quotient and remainder, from a float reciprocal that one Newton step and two corrections make exact.
fn divide_32(builder: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    let as_float = builder.convert(Op::U2f, 32, divisor);
    let reciprocal = builder.op(Op::Frcp, &[as_float]);
    // Two places below 2^32, so that the estimate is never too large.
    let scaled = builder.op_constant(Op::Fmul, reciprocal, 0x4f7f_fffe);
    let estimate = builder.convert(Op::F2u, 32, scaled);
    let negated = builder.op(Op::Ineg, &[divisor]);
    let error = builder.op(Op::Imul, &[estimate, negated]);
    let step = builder.op(Op::UmulHigh, &[estimate, error]);
    let inverse = builder.op(Op::Iadd, &[estimate, step]);

    let mut quotient = builder.op(Op::UmulHigh, &[dividend, inverse]);
    let product = builder.op(Op::Imul, &[quotient, divisor]);
    let mut remainder = builder.op(Op::Isub, &[dividend, product]);
    for _ in 0..2 {
        [quotient, remainder] = subtract_if_it_fits(builder, quotient, remainder, divisor, None);
    }
    [quotient, remainder]
}

fn subtract_if_it_fits(
    builder: &mut Builder,
    quotient: Value,
    remainder: Value,
    divisor: Value,
    carry: Option<Value>,
) -> [Value; 2] {
    let fits = builder.op(Op::Uge, &[remainder, divisor]);
    let fits = carry.map_or(fits, |carry| builder.op(Op::Ior, &[fits, carry]));
    let larger = builder.op_constant(Op::Iadd, quotient, 1);
    let smaller = builder.op(Op::Isub, &[remainder, divisor]);
    [builder.select(fits, larger, quotient), builder.select(fits, smaller, remainder)]
}

/// Long division, a bit for each trip. The quotient takes the place of the dividend as that shifts out.
fn divide_64(builder: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    let mut carried = [dividend, builder.constant(Type::B64, 0), builder.u32(64)];
    let exit = builder.begin_loop(Hint::Never, &mut carried);
    let [quotient, remainder, trips] = carried;
    let carry = builder.op_constant(Op::Ilt, remainder, 0);
    let next_bit = builder.op_constant(Op::Ushr, quotient, 63);
    let [quotient, remainder] = [quotient, remainder].map(|value| builder.op_constant(Op::Ishl, value, 1));
    let remainder = builder.op(Op::Ior, &[remainder, next_bit]);
    let [quotient, remainder] = subtract_if_it_fits(builder, quotient, remainder, divisor, Some(carry));
    let trips = builder.op_constant(Op::Isub, trips, 1);
    let is_done = builder.op_constant(Op::Ieq, trips, 0);
    builder.begin_if(is_done, Hint::None);
    builder.break_to(exit, &[quotient, remainder]);
    builder.end(&[]);
    let results = builder.end(&[quotient, remainder, trips]);
    [results[0], results[1]]
}
