//! Copies the live part of a function through the builder, carrying out a [`Plan`].

mod control;
mod loops;

use super::Plan;
use crate::analysis::Liveness;
use crate::error::{Error, Result};
use crate::ir::{Access, Builder, Form, Function, Op, Properties, Shader, Space, Value, Values};
use crate::work;
use control::Frame;

/// The most instructions that a function may grow to.
const MAX_INSTRUCTIONS: usize = 4_000_000;

/// Emits what stands for one instruction of the old function, given its operands in the new one.
pub trait Rewrite: FnMut(&mut Builder, &Function, Value, &[Value]) -> Value {}

impl<F: FnMut(&mut Builder, &Function, Value, &[Value]) -> Value> Rewrite for F {}

/// One worker's buffers.
#[derive(Default)]
pub struct Sweep {
    /// The new value of each old one. At the marker of a block or loop, the depth of its frame; at an `if`, its edge.
    map: Vec<Value>,
    /// The value in each of the promotion's cells.
    cells: Vec<Value>,
    frames: Vec<Frame>,
    /// The products of the open loops that have become variables, and those variables.
    replaced: Vec<(Value, Value)>,
}

/// A sweep under way.
struct Copier<'a> {
    sweep: &'a mut Sweep,
    shader: &'a Shader,
    old: &'a Function,
    liveness: &'a Liveness,
    plan: &'a Plan,
    builder: &'a mut Builder,
    /// The next old instruction. It moves back to unroll a loop or to take arms in another order.
    cursor: Value,
}

impl Sweep {
    /// The rewrite that changes nothing.
    #[inline(always)]
    pub fn copy(builder: &mut Builder, old: &Function, value: Value, operands: &[Value]) -> Value {
        builder.emit(old.op(value), old.ty(value), operands, old.immediate(value))
    }

    pub fn run(
        &mut self,
        shader: &Shader,
        function: &mut Function,
        liveness: &Liveness,
        plan: &Plan,
        builder: &mut Builder,
        rewrite: &mut impl Rewrite,
    ) -> Result<()> {
        self.map.clear();
        self.map.resize(function.len(), Value::NONE);
        self.cells.clear();
        self.cells.resize(plan.promotion.cell_count(), Value::NONE);
        self.frames.clear();
        self.replaced.clear();
        builder.start(shader, function.len());
        // Uses that go through a variable are not counted.
        builder.knows_uses = plan.promotion.is_empty();
        let mut copier = Copier { sweep: self, shader, old: function, liveness, plan, builder, cursor: Value(0) };
        let (mut operands, mut run_start) = (Vec::new(), Value(0));
        loop {
            if copier.sweep.replaced.is_empty() {
                copier.cursor =
                    copy_plain(function, liveness, &mut copier.sweep.map, copier.builder, copier.cursor, rewrite);
            }
            let value = copier.cursor;
            if value == function.end() {
                break;
            }
            let op = function.op(value);
            copier.cursor = value.next();
            if op.is(Properties::CONTROL) {
                work::spend(copier.cursor.index() - run_start.index());
                copier.control(value);
                run_start = copier.cursor;
                if copier.builder.function().len() > MAX_INSTRUCTIONS {
                    return Err(Error::limit(format!("the shader grows past {MAX_INSTRUCTIONS} instructions")));
                }
            } else if liveness.is_live(value) && op != Op::Phi && !op.is(Properties::FLOATING) {
                operands.clear();
                for &operand in function.operands(value) {
                    operands.push(copier.get(operand));
                }
                copier.instruction(value, &mut operands, rewrite);
            }
        }
        work::spend(function.len() - run_start.index());
        builder.finish(function);
        Ok(())
    }
}

/// Copies from `from` on for as long as no plan has a say, which is most of the way. Gives the place where it stopped.
#[inline(never)]
fn copy_plain(
    old: &Function,
    liveness: &Liveness,
    map: &mut [Value],
    builder: &mut Builder,
    from: Value,
    rewrite: &mut impl Rewrite,
) -> Value {
    for value in (from.0..old.end().0).map(Value) {
        let (op, uses) = (old.op(value), liveness.uses(value));
        if op.is(Properties::CONTROL) {
            return value;
        } else if uses == 0 || op.is(Properties::FLOATING) {
            continue;
        }
        let (count, mut operands) = (old.operands(value).len(), old.few_operands(value));
        let Some(operands) = operands.get_mut(..count).filter(|_| op.is(Properties::PURE)) else { return value };
        for operand in operands.iter_mut() {
            *operand = mapped(old, map, builder, *operand);
        }
        (builder.flags, builder.location) = (old.flags(value), old.location(value));
        let new = rewrite(builder, old, value, operands);
        map[value.index()] = new;
        builder.add_uses(new, uses);
    }
    old.end()
}

/// The new value of an old one. Floating values are copied when they are first needed.
#[inline(always)]
fn mapped(old: &Function, map: &mut [Value], builder: &mut Builder, value: Value) -> Value {
    let mapped = &mut map[value.index()];
    if *mapped == Value::NONE {
        debug_assert!(old.op(value).is(Properties::FLOATING), "{value:?} is used before it is copied");
        *mapped = builder.floating(old.op(value), old.ty(value), old.immediate(value));
    }
    *mapped
}

impl Copier<'_> {
    #[inline]
    fn get(&mut self, value: Value) -> Value {
        mapped(self.old, &mut self.sweep.map, self.builder, value)
    }

    #[inline]
    fn set(&mut self, old: Value, new: Value) {
        self.sweep.map[old.index()] = new;
        if new != Value::NONE {
            self.builder.add_uses(new, self.liveness.uses(old));
        }
    }

    #[inline]
    fn instruction(&mut self, value: Value, operands: &mut [Value], rewrite: &mut impl Rewrite) {
        let old = self.old;
        (self.builder.flags, self.builder.location) = (old.flags(value), old.location(value));
        let special = match old.op(value) {
            Op::Load | Op::Store if self.plan.promotion.covers(old, value) => {
                Some(self.plan.promotion.access(self.shader, old, value, operands, &mut self.sweep.cells, self.builder))
            }
            Op::Imul => {
                self.sweep.replaced.iter().rfind(|&&(product, _)| product == value).map(|&(_, variable)| variable)
            }
            Op::Load => self.read_table(value, operands),
            Op::Terminate | Op::Demote => {
                operands[0] = self.under_flattened_ifs(operands[0]);
                None
            }
            _ => None,
        };
        let new = special.unwrap_or_else(|| rewrite(self.builder, old, value, operands));
        self.set(value, new);
    }

    /// Folds a load from a constant table, at a place that has become constant.
    fn read_table(&mut self, load: Value, operands: &[Value]) -> Option<Value> {
        let (access, ty): (Access, _) = (self.old.fields(load), self.old.ty(load));
        if access.space != Space::Constant || self.shader.form != Form::Scalar {
            return None;
        }
        let new = self.builder.function();
        let start = (new.constant(operands[1])? as u32).wrapping_add(access.offset) as usize;
        let bytes =
            self.shader.variables[new.immediate(operands[0]) as usize].data.get(start..start + ty.bytes() as usize)?;
        let little_endian = |lane: &[u8]| lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let lanes: Values = bytes
            .chunks(ty.lane_bytes() as usize)
            .map(|lane| self.builder.constant(ty.lane(), little_endian(lane)))
            .collect();
        Some(self.builder.vector(&lanes))
    }
}
