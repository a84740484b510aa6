//! Simplifies control flow: blocks become `if`s, and code moves out of the `else` of an exit.
//!
//! `block { if c { a; break } b }` becomes `if c { a } else { b }`. That is how early returns and
//! switches lose their blocks, and it needs neither flags nor copies of code.

use bevy_ecs::system::Local;
use rustc_hash::FxHashSet;

use super::{Action, Actions};
use crate::analysis::Uses;
use crate::ir::{Code, Op, Properties, Value};
use crate::support::Functions;
use crate::support::work;

pub fn structure(functions: Functions<(Code, &Uses, &mut Actions)>, mut ifs: Local<Vec<Value>>) {
    for (code, uses, actions) in functions {
        work::spend(code.markers().len());
        for &opening in code.markers().iter().filter(|&&marker| uses.is_live(marker)) {
            match code.op(opening) {
                Op::Block if find_absorbing_ifs(&code, uses, opening, &mut ifs) => {
                    actions.set(opening, Action::Dissolve);
                    ifs.iter().for_each(|&absorbing| actions.set(absorbing, Action::Absorb));
                }
                Op::If if actions.of(opening) == Action::Keep => plan_if(&code, opening, actions),
                Op::Loop => plan_loop(&code, uses, opening, actions),
                _ => {}
            }
        }
    }
}

fn plan_if(code: &Code, opening: Value, actions: &mut Actions) {
    let closing = code.closing(opening);
    let has_else = code.link(opening).target != closing;
    if has_else && code.link(closing).edge < 2 {
        actions.set(opening, Action::Guard);
    } else if code.constant(code.operand(opening, 0)).is_some() {
        actions.ask_for_sweep();
        work::count_decisions(1);
    }
}

fn plan_loop(code: &Code, uses: &Uses, opening: Value, actions: &mut Actions) {
    if !code.link(code.closing(opening)).falls_through {
        actions.set(opening, Action::Peel(1));
    } else if code.phis(opening).any(|phi| uses.is_live(phi) && is_invariant(code, phi)) {
        actions.ask_for_sweep();
        work::count_decisions(1);
    }
}

/// Whether a loop's phi has its first value on every trip.
pub(super) fn is_invariant(function: &Code, phi: Value) -> bool {
    let back = function.operand(phi, 1);
    back == phi || back == function.operand(phi, 0)
}

/// Collects the `if`s between a block and its breaks, and tells whether they can absorb the rest of it.
fn find_absorbing_ifs(function: &Code, liveness: &Uses, block: Value, ifs: &mut Vec<Value>) -> bool {
    ifs.clear();
    let mut later_break = Value::NONE;
    let mut idle_ends = FxHashSet::default();
    for exit in liveness.breaks(block) {
        let mut around = liveness.parent(exit);
        // An `if` that reaches the later break was seen from there, with all around it.
        while around != block && (later_break == Value::NONE || function.closing(around) < later_break) {
            let closing = function.closing(around);
            let mut copies_code =
                || function.link(closing).edge == 2 && !ends_block(function, liveness, closing, block, &mut idle_ends);
            if function.op(around) != Op::If || copies_code() {
                return false;
            }
            ifs.push(around);
            around = liveness.parent(around);
        }
        later_break = exit;
    }
    true
}

/// Whether nothing is left to do between `marker` and the end of `block`.
///
/// `idle_ends` has the ends of `if`s that earlier calls have passed. The caller stops at the first `false`.
fn ends_block(function: &Code, liveness: &Uses, marker: Value, block: Value, idle_ends: &mut FxHashSet<Value>) -> bool {
    if idle_ends.contains(&marker) {
        return true;
    }
    let mut value = marker;
    loop {
        work::spend(1);
        value = value.next();
        match function.op(value) {
            Op::EndIf if !idle_ends.insert(value) => return true,
            Op::Break | Op::EndBlock if function.link(value).target == block => return true,
            Op::Else => value = Value(function.link(value).target.0 - 1),
            Op::If | Op::Block | Op::Loop if !liveness.is_live(value) => value = function.closing(value),
            op if op == Op::Phi || op.is(Properties::FLOATING) || !liveness.is_live(value) => {}
            _ => return false,
        }
    }
}
