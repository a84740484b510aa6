//! Conversions between sizes that no single instruction joins. Each still rounds once.

use super::{absolute, arithmetic, bool_to_int, extend, halves};
use crate::back::amd::isa::Generation;
use crate::ir::{Builder, Op, Type, Value};

pub fn lower(builder: &mut Builder, generation: Generation, op: Op, to: u8, value: Value) -> Value {
    let from = builder.ty(value).bits;
    let is_signed = matches!(op, Op::I2f | Op::F2i);
    let (through, last) = match (op, from, to) {
        (Op::F2f, 64, _) => (narrow_to_odd(builder, value), Op::F2f),
        (Op::F2f | Op::F2u | Op::F2i, 16, _) => (builder.convert(Op::F2f, 32, value), op),
        (Op::F2u | Op::F2i, _, 64) => return float_to_64(builder, generation, op, value),
        (Op::F2u | Op::F2i, ..) => (builder.convert(op, 32, value), Op::U2u),
        (_, 8 | 16, _) => (extend(builder, value, is_signed), op),
        // An integer that a float cannot hold exactly is infinite as a half.
        (_, _, 16) => (arithmetic(builder, generation, op, 32, &[value]), Op::F2f),
        (_, _, 32) => return float_from_64(builder, is_signed, value),
        _ => {
            let [low, high] = halves(builder, value);
            let low = builder.convert(Op::U2f, 64, low);
            let high = builder.convert(op, 64, high);
            let scale = builder.float(Type::B64, 2f64.powi(32));
            return builder.op(Op::Ffma, &[high, scale, low]);
        }
    };
    arithmetic(builder, generation, last, to, &[through])
}

/// A double as a float whose last bit says that it is inexact, so that rounding it again is right.
fn narrow_to_odd(builder: &mut Builder, value: Value) -> Value {
    let nearest = builder.convert(Op::F2f, 32, value);
    let back = builder.convert(Op::F2f, 64, nearest);
    let [exact, rounded] = [value, back].map(|value| builder.op(Op::Fabs, &[value]));
    let went_up = builder.op(Op::Flt, &[exact, rounded]);
    let is_inexact = builder.op(Op::Fneu, &[exact, rounded]);
    let [went_up, is_inexact] = [went_up, is_inexact].map(|condition| bool_to_int(builder, condition));
    let toward_zero = builder.op(Op::Isub, &[nearest, went_up]);
    builder.op(Op::Ior, &[toward_zero, is_inexact])
}

fn float_to_64(builder: &mut Builder, generation: Generation, op: Op, value: Value) -> Value {
    let value = builder.convert(Op::F2f, 64, value);
    let whole = arithmetic(builder, generation, Op::Ftrunc, 64, &[value]);
    let down = builder.float(Type::B64, 2f64.powi(-32));
    let up = builder.float(Type::B64, -(2f64.powi(32)));
    let scaled = builder.op(Op::Fmul, &[whole, down]);
    let high = arithmetic(builder, generation, Op::Ffloor, 64, &[scaled]);
    let low = builder.op(Op::Ffma, &[high, up, whole]);
    let parts = [builder.convert(Op::F2u, 32, low), builder.convert(op, 32, high)];
    builder.op(Op::Pack, &parts)
}

/// Converts the top 32 significant bits, with a last bit that stands for all below them.
fn float_from_64(builder: &mut Builder, is_signed: bool, value: Value) -> Value {
    let magnitude = if is_signed { absolute(builder, value) } else { value };
    let high = builder.op(Op::HighHalf, &[magnitude]);
    let top = builder.op(Op::UfindMsb, &[high]);
    let dropped = builder.op_constant(Op::Iadd, top, 1);
    let thirty_two = builder.u32(32);
    let spare = builder.op(Op::Isub, &[thirty_two, dropped]);
    let normalized = builder.op(Op::Ishl, &[magnitude, spare]);
    let [rest, kept] = halves(builder, normalized);
    let sticky = builder.op_constant(Op::Umin, rest, 1);
    let kept = builder.op(Op::Ior, &[kept, sticky]);
    let rounded = builder.convert(Op::U2f, 32, kept);
    let result = builder.op(Op::Ldexp, &[rounded, dropped]);
    if !is_signed {
        return result;
    }
    let high = builder.op(Op::HighHalf, &[value]);
    let sign = builder.op_constant(Op::Iand, high, 1 << 31);
    builder.op(Op::Ior, &[result, sign])
}
