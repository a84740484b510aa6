//! Replaces all that leaves a loop without effects by expressions, which leaves the loop dead.

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use super::Loops;
use super::state::Current;
use crate::analysis::induction::{Analyzer, Expr, Loop};
use crate::ir::{Form, Value};
use crate::opt::Actions;
use crate::support::Functions;
use crate::support::work;

/// Phis after loops, with their closed forms.
#[derive(Default, Component)]
pub struct LastValues(pub(in crate::opt) FxHashMap<Value, Expr>);

/// Replaces the current loop, if each value that leaves it has a closed form.
pub fn closed_forms(functions: Functions<(Analyzer, &mut Loops, &mut LastValues, &mut Actions)>) {
    for (mut analyzer, loops, last_values, actions) in functions {
        let Some(current) = loops.current else { continue };
        let Some(found) = find(&mut analyzer.latest(), current) else { continue };
        work::count_decisions(found.len());
        last_values.0.extend(found);
        actions.ask_for_sweep();
        loops.replace_current("replaced by its closed form");
    }
}

fn find(analysis: &mut Loop, Current { body, trips }: Current) -> Option<Vec<(Value, Expr)>> {
    let Loop { shader, function, liveness, opening, .. } = *analysis;
    let (count, is_finite) = analysis.as_expression(trips.count)?;
    if body.has_effects || trips.only_exit.is_none() {
        return None;
    }
    let last_value = |phi: Value| {
        let last = analysis.class(function.operand(phi, 0)).at(count, analysis.expressions())?;
        let may_fault = shader.form == Form::Vector && analysis.expressions().may_be_undefined(last);
        (!may_fault && analysis.is_available_outside(last)).then_some((phi, last))
    };
    let leaving = function.phis(function.closing(opening)).filter(|&phi| liveness.is_live(phi));
    let found = leaving.map(last_value).collect::<Option<_>>()?;
    (analysis.expressions().as_constant(is_finite) == Some(1)).then_some(found)
}
