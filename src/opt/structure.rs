//! Simplifies control flow: blocks become `if`s, and code moves out of the `else` of an exit.
//!
//! `block { if c { a; break } b }` becomes `if c { a } else { b }`. That is how early returns and
//! switches lose their blocks, and it needs neither flags nor copies of code.

use rustc_hash::FxHashSet;

use super::{Action, Plan};
use crate::analysis::Liveness;
use crate::ir::{Function, Op, Properties, Value};
use crate::work;

impl Plan {
    pub(super) fn restructure(&mut self, function: &Function, liveness: &Liveness) {
        let mut ifs = Vec::new();
        for &opening in function.markers().iter().filter(|&&marker| liveness.is_live(marker)) {
            match function.op(opening) {
                Op::Block if find_absorbing_ifs(function, liveness, opening, &mut ifs) => {
                    self.set(opening, Action::Dissolve);
                    ifs.iter().for_each(|&absorbing| self.set(absorbing, Action::Absorb));
                }
                Op::If if self.action(opening) == Action::Keep => {
                    let closing = function.closing(opening);
                    let has_else = function.link(opening).target != closing;
                    if has_else && function.link(closing).edge < 2 {
                        self.set(opening, Action::Guard);
                    }
                    self.restructures |= function.constant(function.operand(opening, 0)).is_some();
                }
                Op::Loop if !function.link(function.closing(opening)).falls_through => {
                    self.set(opening, Action::Peel(1))
                }
                Op::Loop => {
                    self.restructures |=
                        function.phis(opening).any(|phi| liveness.is_live(phi) && is_invariant(function, phi))
                }
                _ => {}
            }
        }
    }
}

/// Whether a loop's phi has its first value on every trip.
pub(super) fn is_invariant(function: &Function, phi: Value) -> bool {
    let back = function.operand(phi, 1);
    back == phi || back == function.operand(phi, 0)
}

/// Collects the `if`s between a block and its breaks, and tells whether they can absorb the rest of it.
fn find_absorbing_ifs(function: &Function, liveness: &Liveness, block: Value, ifs: &mut Vec<Value>) -> bool {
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
fn ends_block(
    function: &Function,
    liveness: &Liveness,
    marker: Value,
    block: Value,
    idle_ends: &mut FxHashSet<Value>,
) -> bool {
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
