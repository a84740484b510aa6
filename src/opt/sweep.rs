//! Ends a round: carries out all of its decisions at once.

use bevy_ecs::prelude::*;

use super::plan::PlanMut;
use super::{Plan, Sweep};
use crate::analysis::Uses;
use crate::ir::{Builder, Builtin, Code, CodeMut, CodeRef, Form, Function, Op, Properties, Shader, SystemValue, Value};
use crate::rules::{Phase, Rewriting, RuleUse};
use crate::support::Functions;
use crate::support::error::Result;

/// A shader that still has work after this many sweeps is left as it is.
const MAX_SWEEPS: u32 = 24;

/// How far a function is with the optimizer's rounds.
#[derive(Clone, Copy, Default, Component)]
pub struct Rounds {
    /// The lanes in a subgroup, if the target fixes that. Loops over the subgroups need it for their counts.
    pub subgroup_size: Option<u32>,
    /// Whether the last round has ended in a sweep.
    pub was_swept: bool,
    /// Whether another round is to follow.
    pub goes_on: bool,
    sweeps: u32,
    /// Whether the last sweep had true counts of uses to give the rules.
    knew_uses: bool,
}

/// Copies each function that has work through the builder.
pub fn sweep(
    functions: Functions<(CodeMut, &Shader, &Uses, PlanMut, &mut Rounds, &mut RuleUse)>,
    mut rewriting: ResMut<Rewriting>,
    mut sweep: Local<Sweep>,
) -> Result<()> {
    for (mut code, shader, uses, mut plan, rounds, rules) in functions {
        rounds.was_swept = plan.read().has_work() || rules_want_sweep(&code.read(), shader, rounds);
        rounds.goes_on = false;
        if rounds.was_swept {
            rewriting.with_rules(rules, Phase::Main, |builder| {
                copy(&mut sweep, &code.read(), shader, uses, plan.read(), rounds, builder)?;
                builder.finish_into(&mut code);
                rounds.knew_uses = builder.knows_uses;
                Ok(())
            })?;
            rounds.sweeps += 1;
            // Whatever made a module has optimized it, so a second round would find little.
            rounds.goes_on = shader.form != Form::Module && rounds.sweeps < MAX_SWEEPS;
        }
        plan.clear(rounds.goes_on);
    }
    Ok(())
}

/// What a sweep would make of a function, with the decisions that have been taken so far. The function stays as it is.
pub fn preview(function: EntityRef, rewriting: &mut Rewriting) -> Result<Function> {
    let (shader, uses, rounds, rules) = function.components::<(&Shader, &Uses, &Rounds, &RuleUse)>();
    rewriting.with_rules(&mut rules.clone(), Phase::Main, |builder| {
        copy(&mut Sweep::default(), &CodeRef::of(function), shader, uses, Plan::of(function), rounds, builder)?;
        Ok(builder.finish())
    })
}

/// The rules need one sweep that knows the uses.
fn rules_want_sweep(code: &Code, shader: &Shader, rounds: &Rounds) -> bool {
    match shader.form {
        // It gets one when it is lowered. That is soon enough for floats, but divisions and addresses must be simple by then.
        Form::Scalar => rounds.sweeps == 0 && !code.values().all(|value| is_float_work(code.op(value))),
        Form::Vector => !rounds.knew_uses,
        // The front end has applied them.
        Form::Module => false,
    }
}

fn is_float_work(op: Op) -> bool {
    op.is(Properties::FLOAT_OPERANDS) || !op.is(Properties::ARITHMETIC | Properties::CONTROL) || op == Op::Bcsel
}

fn copy(
    sweep: &mut Sweep,
    code: &Code,
    shader: &Shader,
    uses: &Uses,
    plan: Plan,
    rounds: &Rounds,
    builder: &mut Builder,
) -> Result<()> {
    let subgroup_size = rounds.subgroup_size;
    let mut rewrite = |builder: &mut Builder, old: &Code, value: Value, operands: &[Value]| match subgroup_size {
        Some(size)
            if old.op(value) == Op::Builtin && old.fields::<SystemValue>(value).name == Builtin::SubgroupSize =>
        {
            builder.u32(size)
        }
        _ => Sweep::copy(builder, old, value, operands),
    };
    sweep.carry_out(shader, code, uses, plan, builder, &mut rewrite)
}
