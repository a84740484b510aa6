//! Float arithmetic that some generation lacks. Unless an op's permissions say otherwise, the result is the same.

use super::{arithmetic, halves};
use crate::back::amd::isa::{Generation, Opcode};
use crate::ir::{Builder, Flags, Op, Properties, Type, Value, Values, float};

/// `permissions` are those of the op. What is emitted has none.
pub fn lower(builder: &mut Builder, generation: Generation, op: Op, permissions: Flags, operands: &[Value]) -> Value {
    let value = operands[0];
    let mut operands = Values::from_slice(operands);
    let has_instruction = builder.ty(value).bits != 16 || Opcode::v_add_f16.exists_on(generation);
    if op == Op::Ldexp {
        // At 16 bits the instruction reads only 16 bits of the exponent.
        let low = builder.op_constant(Op::Imax, operands[1], -64i64 as u64);
        operands[1] = builder.op_constant(Op::Imin, low, 64);
    }
    match op {
        _ if !has_instruction => half(builder, generation, op, permissions, operands),
        Op::FsinTurns | Op::FcosTurns => {
            let turn = within_one_turn(builder, value, permissions);
            builder.op(op, &[turn])
        }
        Op::Ffloor | Op::Fceil | Op::Ftrunc | Op::FroundEven => round_double(builder, op, value),
        Op::Ffract => {
            // The instruction of gfx600 can give 1.
            let whole = round_double(builder, Op::Ffloor, value);
            let rest = builder.op(Op::Fsub, &[value, whole]);
            keep_below_one(builder, rest)
        }
        _ => builder.op(op, &operands),
    }
}

/// An op on halves, at a size that is wide enough for rounding twice to give what rounding once does.
fn half(builder: &mut Builder, generation: Generation, op: Op, permissions: Flags, mut operands: Values) -> Value {
    let bits = if op == Op::Ffma && !permissions.contains(Flags::CONTRACT) { 64 } else { 32 };
    let floats = if op == Op::Ldexp { 1 } else { operands.len() };
    for operand in &mut operands[..floats] {
        *operand = arithmetic(builder, generation, Op::F2f, bits, &[*operand]);
    }
    if !op.is(Properties::FLOAT_RESULT) {
        return builder.op(op, &operands);
    }
    builder.flags = permissions & (Flags::CONTRACT | Flags::REASSOCIATE);
    let wide = arithmetic(builder, generation, op, bits, &operands);
    builder.flags = Flags::empty();
    let result = arithmetic(builder, generation, Op::F2f, 16, &[wide]);
    if op == Op::Ffract { keep_below_one(builder, result) } else { result }
}

/// Replaces 1 by the number before it.
fn keep_below_one(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value);
    let one = float::encode(1.0, ty.bits);
    let bits = if ty.bits == 16 { builder.convert(Op::U2u, 32, value) } else { value };
    let is_one = builder.op_constant(Op::Ieq, bits, one);
    let below = builder.constant(ty, one - 1);
    builder.select(is_one, below, value)
}

fn within_one_turn(builder: &mut Builder, turns: Value, permissions: Flags) -> Value {
    // The fraction of a negative number is rounded: that of -1e-9 is a whole turn.
    if permissions.contains(Flags::REASSOCIATE) {
        return builder.op(Op::Ffract, &[turns]);
    }
    let whole = builder.op(Op::Ftrunc, &[turns]);
    let rest = builder.op(Op::Fsub, &[turns, whole]);
    let sign = builder.op_constant(Op::Iand, turns, 1 << (builder.ty(turns).bits - 1));
    builder.op(Op::Ior, &[rest, sign])
}

/// Rounds the magnitude to the nearest integer by adding 2^52, steps if that went the wrong way, and puts the sign back.
fn round_double(builder: &mut Builder, op: Op, value: Value) -> Value {
    let [zero, one, minus_one, large] = [0.0, 1.0, -1.0, 2f64.powi(52)].map(|number| builder.float(Type::B64, number));
    let magnitude = builder.op(Op::Fabs, &[value]);
    let has_fraction = builder.op(Op::Flt, &[magnitude, large]);
    let bias = builder.select(has_fraction, large, zero);
    let biased = builder.op(Op::Fadd, &[magnitude, bias]);
    let mut rounded = builder.op(Op::Fsub, &[biased, bias]);
    let [_, high] = halves(builder, value);
    let is_negative = builder.op_constant(Op::Ilt, high, 0);
    let sign = builder.select(is_negative, minus_one, one);
    if op != Op::FroundEven {
        let is_directed = op != Op::Ftrunc;
        let (result, exact) =
            if is_directed { (builder.op(Op::Fmul, &[rounded, sign]), value) } else { (rounded, magnitude) };
        let is_wrong = builder.op(Op::Flt, &if op == Op::Fceil { [result, exact] } else { [exact, result] });
        let step = builder.select(is_wrong, if is_directed { sign } else { one }, zero);
        rounded = builder.op(if op == Op::Fceil { Op::Fadd } else { Op::Fsub }, &[rounded, step]);
    }
    builder.op(Op::Fmul, &[rounded, sign])
}

/// Fuses a product into a sum, if an operand is a widened half. Only the fused instruction can take that as it is.
pub fn fuse_with_halves(builder: &mut Builder, op: Op, operands: &[Value]) -> Option<Value> {
    let function = builder.function();
    let is_product = |value| function.op(value) == Op::Fmul && function.flags(value).contains(Flags::CONTRACT);
    let parts = match (op, operands) {
        (Op::Ffma, &[a, b, c]) => [a, b, c],
        (Op::Fadd, &[a, b]) if builder.flags.contains(Flags::CONTRACT) => {
            let (product, addend) = [(a, b), (b, a)].into_iter().find(|&(product, _)| is_product(product))?;
            [function.operand(product, 0), function.operand(product, 1), addend]
        }
        _ => return None,
    };
    let is_widened = |&part: &Value| function.op(part) == Op::F2f && function.ty(function.operand(part, 0)).bits == 16;
    parts.iter().any(is_widened).then(|| builder.op(Op::Ffma, &parts))
}
