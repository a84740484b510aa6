//! Replaces the values that leave a loop by expressions. That leaves a loop without effects dead.

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use super::Loops;
use crate::analysis::induction::{Analyzer, Expr, Loop};
use crate::ir::{Form, Op, Value};
use crate::opt::{Actions, Edits};
use crate::support::Functions;
use crate::support::work;

/// Phis after loops, with their closed forms.
#[derive(Default, Component)]
pub struct LastValues(pub(in crate::opt) FxHashMap<Value, Expr>);

/// Replaces the current loop, if each value that leaves it has a closed form. If it stays, it loses those that pay.
pub fn closed_forms(functions: Functions<(Analyzer, &mut Loops, &mut LastValues, &mut Actions, &mut Edits)>) {
    for (mut analyzer, loops, last_values, actions, edits) in functions {
        let Some(current) = loops.current.filter(|current| current.trips.only_exit.is_some()) else { continue };
        let analysis = &mut analyzer.latest();
        let Loop { shader, function, liveness, opening, .. } = *analysis;
        let Some((count, is_finite)) = analysis.as_expression(current.trips.count) else { continue };
        if analysis.expressions().as_constant(is_finite) != Some(1) {
            continue;
        }
        let leaving = Vec::from_iter(function.phis(function.closing(opening)).filter(|&phi| liveness.is_live(phi)));
        let mut found =
            Vec::from_iter(leaving.iter().filter_map(|&phi| Some((phi, last_value(analysis, phi, count)?))));
        // In a module, an inner loop that never ends is an effect.
        let may_hang = shader.form == Form::Module && current.body.levels > 0;
        if found.len() == leaving.len() && !current.body.has_effects && !may_hang {
            let body = (opening.0..function.closing(opening).0).map(Value);
            body.filter(|&value| function.op(value) == Op::Progress).for_each(|marker| edits.remove(marker));
            loops.replace_current("replaced by its closed form");
            actions.ask_for_sweep();
        } else {
            found.retain(|&(phi, last)| pays(analysis, phi, last));
        }
        if !found.is_empty() {
            work::count_decisions(found.len());
            last_values.0.extend(found);
            actions.ask_for_sweep();
        }
    }
}

fn last_value(analysis: &mut Loop, phi: Value, count: Expr) -> Option<Expr> {
    let form = analysis.shader.form;
    let last = analysis.class(analysis.function.operand(phi, 0)).at(count, analysis.expressions())?;
    let may_fault = form != Form::Scalar && analysis.expressions().may_be_undefined(last);
    let can_compute = form != Form::Module || analysis.expressions().has_only(last, &is_in_modules);
    (!may_fault && can_compute && analysis.is_available_outside(last)).then_some(last)
}

fn is_in_modules(op: Op, bits: u8) -> bool {
    use Op::*;
    match bits {
        1 => matches!(op, Iadd | Ieq | Ine | Ilt | Ige | Ult | Uge),
        32 | 64 => matches!(op, Iadd | Imul | Iand | Ior | Ixor | Ushr | Udiv | Umod | Bcsel | U2u | I2i),
        _ => false,
    }
}

/// Whether a closed form takes no instruction, or frees the loop of a variable that it has no other use for.
fn pays(analysis: &mut Loop, phi: Value, last: Expr) -> bool {
    let Loop { function, liveness, .. } = *analysis;
    let leaving = function.operand(phi, 0);
    // Its update, its phi and its way out are its three uses.
    let is_only_carried = |&variable: &Value| {
        let next = function.operand(variable, 1);
        [variable, next].contains(&leaving) && liveness[variable].saturating_add(liveness[next]) == 3
    };
    analysis.phis().iter().any(is_only_carried) || analysis.expressions().children(last).is_empty()
}
