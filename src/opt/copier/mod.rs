//! Copies the live part of a function through the builder, carrying out a [`Plan`].

mod control;
mod edits;
mod loops;

use super::{Plan, PlanColumns};
use crate::analysis::Uses;
use crate::ir::{Access, Builder, Code, Column, Form, Op, Properties, Shader, Space, Value, Values};
use crate::support::error::{Error, Result};
use crate::support::work;
use control::Frame;

/// The most instructions that a function may grow to.
const MAX_INSTRUCTIONS: usize = 4_000_000;

/// Emits what stands for one instruction of the old function, given its operands in the new one.
pub trait Rewrite: FnMut(&mut Builder, &Code, Value, &[Value]) -> Value {}

impl<F: FnMut(&mut Builder, &Code, Value, &[Value]) -> Value> Rewrite for F {}

/// One worker's buffers.
#[derive(Default)]
pub struct Sweep {
    /// The new value of each old one. At the marker of a block or loop, the depth of its frame; at an `if`, its edge.
    map: Column<Value>,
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
    old: &'a Code,
    liveness: &'a Uses,
    plan: Plan<'a>,
    builder: &'a mut Builder,
    /// The next old instruction. It moves back to unroll a loop or to take arms in another order.
    cursor: Value,
}

impl Sweep {
    /// The rewrite that changes nothing.
    #[inline(always)]
    pub fn copy(builder: &mut Builder, old: &Code, value: Value, operands: &[Value]) -> Value {
        builder.emit(old.op(value), old.ty(value), operands, old.immediate(value))
    }

    /// Leaves in the builder a copy with no change but those of `rewrite`.
    pub fn run(
        &mut self,
        shader: &Shader,
        function: &Code,
        liveness: &Uses,
        builder: &mut Builder,
        rewrite: &mut impl Rewrite,
    ) -> Result<()> {
        self.carry_out(shader, function, liveness, PlanColumns::default().read(), builder, rewrite)
    }

    /// The same, after what the builder has emitted already.
    pub fn append(
        &mut self,
        shader: &Shader,
        function: &Code,
        liveness: &Uses,
        builder: &mut Builder,
        rewrite: &mut impl Rewrite,
    ) -> Result<()> {
        self.copy_all(shader, function, liveness, PlanColumns::default().read(), builder, rewrite)
    }

    /// The same as `run`, with the changes of a plan too.
    pub(super) fn carry_out(
        &mut self,
        shader: &Shader,
        function: &Code,
        liveness: &Uses,
        plan: Plan,
        builder: &mut Builder,
        rewrite: &mut impl Rewrite,
    ) -> Result<()> {
        builder.start(shader, function.len());
        self.copy_all(shader, function, liveness, plan, builder, rewrite)
    }

    fn copy_all(
        &mut self,
        shader: &Shader,
        function: &Code,
        liveness: &Uses,
        plan: Plan,
        builder: &mut Builder,
        rewrite: &mut impl Rewrite,
    ) -> Result<()> {
        edits::check(function, plan.edits)?;
        self.map.reset(function.len(), Value::NONE);
        self.cells.clear();
        self.cells.resize(plan.promotion.cell_count(), Value::NONE);
        self.frames.clear();
        self.replaced.clear();
        // Uses that go through a variable are not counted.
        builder.knows_uses = plan.promotion.is_empty();
        let mut copier = Copier { sweep: self, shader, old: function, liveness, plan, builder, cursor: Value(0) };
        let mut operands = Vec::new();
        let mut run_start = Value(0);
        let has_edits = !plan.edits.is_empty();
        loop {
            if copier.sweep.replaced.is_empty() && !has_edits {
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
                if has_edits && let Some(replacement) = plan.edits.replacement(value) {
                    copier.replace(value, replacement)?;
                    continue;
                }
                operands.clear();
                for &operand in function.operands(value) {
                    operands.push(copier.get(operand));
                }
                copier.instruction(value, &mut operands, rewrite);
            }
        }
        work::spend(function.len() - run_start.index());
        Ok(())
    }
}

/// Copies from `from` on for as long as no plan has a say, which is most of the way. Gives the place where it stopped.
#[inline(never)]
fn copy_plain(
    old: &Code,
    liveness: &Uses,
    map: &mut Column<Value>,
    builder: &mut Builder,
    from: Value,
    rewrite: &mut impl Rewrite,
) -> Value {
    for value in (from.0..old.end().0).map(Value) {
        let op = old.op(value);
        let uses = liveness[value];
        if op.is(Properties::CONTROL) {
            return value;
        } else if uses == 0 || op.is(Properties::FLOATING) {
            continue;
        }
        let count = old.operands(value).len();
        let mut operands = old.few_operands(value);
        let Some(operands) = operands.get_mut(..count).filter(|_| op.is(Properties::PURE)) else { return value };
        for operand in operands.iter_mut() {
            *operand = mapped(old, map, builder, *operand);
        }
        builder.imitate(old, value);
        let new = rewrite(builder, old, value, operands);
        map[value] = new;
        builder.add_uses(new, uses);
    }
    old.end()
}

/// The new value of an old one. Floating values are copied when they are first needed.
#[inline(always)]
fn mapped(old: &Code, map: &mut Column<Value>, builder: &mut Builder, value: Value) -> Value {
    let mapped = &mut map[value];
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
        self.sweep.map[old] = new;
        if new != Value::NONE {
            self.builder.add_uses(new, self.liveness[old]);
        }
    }

    #[inline]
    fn instruction(&mut self, value: Value, operands: &mut [Value], rewrite: &mut impl Rewrite) {
        let old = self.old;
        self.builder.imitate(old, value);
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
        let access: Access = self.old.fields(load);
        let ty = self.old.ty(load);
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
