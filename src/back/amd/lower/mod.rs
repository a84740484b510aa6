//! Rewrites, in one sweep, the IR that the hardware has no instruction for.
//!
//! After it, 8- and 16-bit integers see only ops that ignore the bits above them, and memory is
//! accessed in whole dwords or as one byte or word.

mod convert;
pub(super) mod divide;
mod doubles;
mod float;
mod memory;

use bevy_ecs::system::{Local, ResMut};

use super::isa::{Generation, Machine, Opcode};
use crate::analysis::Uses;
use crate::ir::{
    Builder, Builtin, Code, CodeMut, Combiner, Flags, Op, Packed, Properties, Reduction, Scan, Shader, SystemValue,
    Type, Value, Values,
};
use crate::opt::Sweep;
use crate::rules::{Phase, Rewriting, RuleUse};
use crate::support::Functions;
use crate::support::error::Result;

pub fn lower(
    functions: Functions<(CodeMut, &Shader, &Uses, &Machine, &mut RuleUse)>,
    mut rewriting: ResMut<Rewriting>,
    mut lowering: Local<Lowering>,
) -> Result<()> {
    for (mut code, shader, liveness, &machine, rules) in functions {
        rewriting.with_rules(rules, Phase::Late, |builder| {
            lowering.run(machine, shader, &code.read(), liveness, builder)?;
            builder.finish_into(&mut code);
            Ok(())
        })?;
    }
    Ok(())
}

/// One worker's buffers.
#[derive(Default)]
pub struct Lowering {
    sweep: Sweep,
    windows: memory::Windows,
}

impl Lowering {
    fn run(
        &mut self,
        machine: Machine,
        shader: &Shader,
        function: &Code,
        liveness: &Uses,
        builder: &mut Builder,
    ) -> Result<()> {
        let windows = &mut self.windows;
        let generation = machine.generation;
        windows.find(shader, function, liveness, builder.optimizing);
        self.sweep.run(shader, function, liveness, builder, &mut |builder, old, value, operands| {
            let op = old.op(value);
            let ty = old.ty(value);
            let immediate = old.immediate(value);
            match op {
                // Only a constant's sum folds into an address. Without the promise, equal sums become one.
                Op::Iadd
                    if builder
                        .function()
                        .constant(operands[1])
                        .or(builder.function().constant(operands[0]))
                        .is_none() =>
                {
                    builder.flags = Flags::empty();
                    arithmetic(builder, generation, op, ty.bits, operands)
                }
                _ if op.is(Properties::ARITHMETIC) => arithmetic(builder, generation, op, ty.bits, operands),
                Op::Load => windows.load(builder, old, value, operands),
                Op::Store => windows.store(builder, old, value, operands),
                Op::Atomic => memory::atomic(builder, generation, shader.stage, old.fields(value), ty, operands),
                Op::Builtin => match old.fields::<SystemValue>(value).name {
                    Builtin::SubgroupSize => builder.u32(machine.wave_size.into()),
                    Builtin::SubgroupId if shader.workgroup_invocations() <= machine.wave_size.into() => builder.u32(0),
                    _ => builder.emit(op, ty, operands, immediate),
                },
                Op::DdxCoarse => derivative(builder, generation, operands[0], [0, 0, 0, 0], 1),
                Op::DdyCoarse => derivative(builder, generation, operands[0], [0, 0, 0, 0], 2),
                Op::DdxFine => derivative(builder, generation, operands[0], [0, 0, 2, 2], 1),
                Op::DdyFine => derivative(builder, generation, operands[0], [0, 1, 0, 1], 2),
                Op::Reduce => reduce(builder, machine, old.fields(value), operands[0]),
                Op::ReadFirst | Op::ReadLane | Op::Shuffle | Op::QuadSwizzle if ty.bits == 1 => {
                    let mut operands = Values::from_slice(operands);
                    operands[0] = bool_to_int(builder, operands[0]);
                    let moved = builder.emit(op, Type::B32, &operands, immediate);
                    builder.op_constant(Op::Ine, moved, 0)
                }
                _ => builder.emit(op, ty, operands, immediate),
            }
        })
    }
}

/// The difference between the lanes `step` past those in `from`, and those in `from`.
fn derivative(builder: &mut Builder, generation: Generation, value: Value, from: [u64; 4], step: u64) -> Value {
    let [near, far] = [0, step].map(|step| {
        let pattern = from.iter().rev().fold(0, |pattern, lane| pattern << 2 | (lane + step));
        builder.emit(Op::QuadSwizzle, builder.ty(value), &[value], pattern)
    });
    arithmetic(builder, generation, Op::Fsub, builder.ty(value).bits, &[far, near])
}

fn reduce(builder: &mut Builder, machine: Machine, mut reduction: Reduction, value: Value) -> Value {
    if reduction.cluster >= machine.wave_size {
        reduction.cluster = 0;
    }
    let bits = builder.ty(value).bits;
    let op = reduction.combiner.op();
    if bits >= 32 || op.is(Properties::FLOAT_RESULT) {
        return builder.emit(Op::Reduce, builder.ty(value), &[value], reduction.pack());
    }
    let is_signed = matches!(reduction.combiner, Combiner::Imin | Combiner::Imax);
    let wide = if bits == 1 { bool_to_int(builder, value) } else { extend(builder, value, is_signed) };
    let mut result = builder.emit(Op::Reduce, Type::B32, &[wide], reduction.pack());
    if is_signed && reduction.scan == Scan::Exclusive {
        // The first lane gets the 32-bit identity, whose low bits are not the narrow one.
        let identity = crate::ir::sign_extend(reduction.combiner.identity(bits), bits);
        result = builder.op_constant(op, result, identity as u64);
    }
    if bits == 1 { builder.op_constant(Op::Ine, result, 0) } else { builder.convert(Op::U2u, bits, result) }
}

fn bool_to_int(builder: &mut Builder, condition: Value) -> Value {
    let one = builder.u32(1);
    let zero = builder.u32(0);
    builder.select(condition, one, zero)
}

fn extend(builder: &mut Builder, value: Value, is_signed: bool) -> Value {
    builder.convert(if is_signed { Op::I2i } else { Op::U2u }, 32, value)
}

/// The low and high half of a value.
fn halves(builder: &mut Builder, value: Value) -> [Value; 2] {
    [builder.convert(Op::U2u, builder.ty(value).bits / 2, value), builder.op(Op::HighHalf, &[value])]
}

/// Which ops the rules of this sweep may make, given the size of the result and of the first operand.
pub fn rule_filter(generation: Generation) -> fn(Op, u8, u8) -> bool {
    fn allows<const INDEX: usize>(op: Op, to: u8, from: u8) -> bool {
        let generation = Generation::ALL[INDEX];
        is_native(generation, op, to, from) && (op != Op::Ffma || generation.limits().fast_fma & to != 0)
    }
    const FILTERS: [fn(Op, u8, u8) -> bool; Generation::COUNT] = [
        allows::<0>,
        allows::<1>,
        allows::<2>,
        allows::<3>,
        allows::<4>,
        allows::<5>,
        allows::<6>,
        allows::<7>,
        allows::<8>,
    ];
    FILTERS[generation as usize]
}

/// Whether selection takes an arithmetic op as it is, given the size of its result and of its first operand.
#[inline]
fn is_native(generation: Generation, op: Op, to: u8, from: u8) -> bool {
    use Op::*;
    let has_halves = || Opcode::v_add_f16.exists_on(generation);
    match op {
        Fneg | Fabs => true,
        F2f => from == 32 || to == 32 || from == to,
        U2f | I2f => from == 32 && to >= 32 || (from, to) == (16, 16) && has_halves(),
        F2u | F2i => to == 32 && from >= 32,
        Ldexp => from != 16,
        Frcp | Frsq | Fsqrt if from == 64 => false,
        FsinTurns | FcosTurns => generation.limits().wide_sine,
        Ffloor | Fceil | Ftrunc | FroundEven | Ffract if from == 64 => Opcode::v_floor_f64.exists_on(generation),
        Udiv | Umod | Idiv | Irem | Imod => false,
        Imin | Imax | Umin | Umax if from == 16 => Opcode::v_pk_min_u16.exists_on(generation),
        Iabs | UmulHigh | ImulHigh | BitCount | BitReverse | FindLsb | UfindMsb | IfindMsb => from == 32,
        Iadd | Isub | Imul | Ineg | Iand | Ior | Ixor | Inot | BitSelect | Pack | HighHalf | U2u | I2i => true,
        _ => !matches!(from, 8 | 16) || op.is(Properties::FLOAT_OPERANDS) && has_halves(),
    }
}

/// Emits an arithmetic op, or what stands for it.
fn arithmetic(builder: &mut Builder, generation: Generation, op: Op, result_bits: u8, operands: &[Value]) -> Value {
    let bits = builder.ty(operands[0]).bits;
    let flags = builder.flags;
    if generation == Generation::Gfx1010
        && let Some(fused) = float::fuse_with_halves(builder, op, operands)
    {
        return fused;
    }
    // A product and a sum become one instruction again later, which rounds twice and knows no denormals.
    if op == Op::Ffma
        && bits == 32
        && generation.limits().fast_fma & 32 == 0
        && flags.contains(Flags::CONTRACT)
        && builder.denormals().flushes(32)
    {
        let product = builder.op(Op::Fmul, &operands[..2]);
        return builder.op(Op::Fadd, &[product, operands[2]]);
    }
    if is_native(generation, op, result_bits, bits) {
        return builder.emit(op, Type::scalar(result_bits), operands, 0);
    }
    builder.flags = Flags::empty();
    match op {
        Op::F2f | Op::U2f | Op::I2f | Op::F2u | Op::F2i => {
            convert::lower(builder, generation, op, result_bits, operands[0])
        }
        Op::Frcp | Op::Frsq | Op::Fsqrt if bits == 64 => doubles::lower(builder, op, operands[0]),
        _ if op.is(Properties::FLOAT_OPERANDS) => float::lower(builder, generation, op, flags, operands),
        _ if bits < 32 => narrow(builder, generation, op, result_bits, operands),
        Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => divide::lower(builder, op, operands[0], operands[1]),
        _ => wide(builder, op, operands),
    }
}

fn absolute(builder: &mut Builder, value: Value) -> Value {
    if builder.ty(value).bits == 64 { wide(builder, Op::Iabs, &[value]) } else { builder.op(Op::Iabs, &[value]) }
}

/// Does an 8- or 16-bit op at 32 bits.
fn narrow(builder: &mut Builder, generation: Generation, op: Op, result_bits: u8, operands: &[Value]) -> Value {
    use Op::*;
    let bits = builder.ty(operands[0]).bits;
    let is_signed = matches!(op, ImulHigh | Iabs | Idiv | Irem | Imod | Imin | Imax | Ishr | IfindMsb | Ilt | Ige);
    let mut wide: Values = operands.iter().map(|&operand| extend(builder, operand, is_signed)).collect();
    if matches!(op, Ishl | Ishr | Ushr) {
        wide[1] = builder.op_constant(Iand, wide[1], u64::from(bits) - 1);
    }
    let result = match op {
        UmulHigh | ImulHigh => {
            let product = builder.op(Imul, &wide);
            builder.op_constant(Ushr, product, bits.into())
        }
        BitReverse => {
            let reversed = builder.op(op, &wide);
            builder.op_constant(Ushr, reversed, 32 - u64::from(bits))
        }
        _ => arithmetic(builder, generation, op, if result_bits == 1 { 1 } else { 32 }, &wide),
    };
    if result_bits == 1 { result } else { builder.convert(U2u, result_bits, result) }
}

/// Does a 64-bit op on halves.
fn wide(builder: &mut Builder, op: Op, operands: &[Value]) -> Value {
    use Op::*;
    let value = operands[0];
    let mut on_halves = |op| halves(builder, value).map(|half| builder.op(op, &[half]));
    match op {
        BitCount => {
            let counts = on_halves(op);
            builder.op(Iadd, &counts)
        }
        BitReverse => {
            let [low, high] = on_halves(op);
            builder.op(Pack, &[high, low])
        }
        FindLsb | UfindMsb => {
            // Setting bit 5 adds 32 to a position, and leaves -1 as it is.
            let [low, high] = on_halves(op);
            let high = builder.op_constant(Ior, high, 32);
            builder.op(if op == FindLsb { Umin } else { Imax }, &[low, high])
        }
        IfindMsb | Iabs => {
            let sign = builder.op_constant(Ishr, value, 63);
            let flipped = builder.op(Ixor, &[value, sign]);
            if op == Iabs { builder.op(Isub, &[flipped, sign]) } else { wide(builder, UfindMsb, &[flipped]) }
        }
        _ => multiply_high(builder, op == ImulHigh, value, operands[1]),
    }
}

/// The high 64 bits of a 128-bit product.
fn multiply_high(builder: &mut Builder, is_signed: bool, a: Value, b: Value) -> Value {
    let [a0, a1] = halves(builder, a);
    let [b0, b1] = halves(builder, b);
    // Neither sum can carry out: (2^32 - 1)^2 + 2 (2^32 - 1) < 2^64.
    let mut multiply_add = |x, y, addends: &[Value]| {
        let product = [Op::Imul, Op::UmulHigh].map(|op| builder.op(op, &[x, y]));
        let mut sum = builder.op(Op::Pack, &product);
        for &addend in addends {
            let addend = builder.convert(Op::U2u, 64, addend);
            sum = builder.op(Op::Iadd, &[sum, addend]);
        }
        (halves(builder, sum), sum)
    };
    let ([_, carry], _) = multiply_add(a0, b0, &[]);
    let ([middle, first_carry], _) = multiply_add(a1, b0, &[carry]);
    let ([_, second_carry], _) = multiply_add(a0, b1, &[middle]);
    let (_, mut high) = multiply_add(a1, b1, &[first_carry, second_carry]);
    for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| is_signed) {
        let sign = builder.op_constant(Op::Ishr, factor, 63);
        let correction = builder.op(Op::Iand, &[other, sign]);
        high = builder.op(Op::Isub, &[high, correction]);
    }
    high
}
