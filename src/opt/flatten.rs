//! Turns small `if`s into selects, and a discard under an `if` into a conditional one.

use super::{Action, Plan};
use crate::analysis::Liveness;
use crate::ir::{Access, Function, Hint, Op, Properties, Space, Value};

/// The work that both arms together may hold. A divergent `if` with an `else` itself takes about five instructions.
const BUDGET: u32 = 14;
/// The cost of what must not run when its arm is not taken.
const FORBIDDEN: u32 = u32::MAX;

impl Plan {
    pub(super) fn flatten(&mut self, function: &Function, liveness: &Liveness) {
        // The cost so far of each construct around the current one, then of the current one.
        let (mut outer, mut cost) = (Vec::new(), 0u32);
        let mut since = Value(0);
        for &marker in function.markers() {
            for value in (since.0..marker.0).map(Value) {
                if outer.is_empty() || cost == FORBIDDEN {
                    break;
                } else if liveness.is_live(value) {
                    cost = cost.saturating_add(self.cost(function, value));
                }
            }
            since = marker.next();
            let op = function.op(marker);
            match op {
                Op::If | Op::Block | Op::Loop => outer.push(std::mem::take(&mut cost)),
                Op::EndIf | Op::EndBlock | Op::EndLoop => {
                    let opening = function.link(marker).target;
                    let budget = match function.link(opening).hint {
                        Hint::None => BUDGET,
                        Hint::Always => FORBIDDEN - 1,
                        Hint::Never => 0,
                    };
                    if liveness.is_live(opening) {
                        if op == Op::EndIf && cost <= budget && self.action(opening) == Action::Keep {
                            self.set(opening, Action::Flatten);
                        } else {
                            cost = FORBIDDEN;
                        }
                    }
                    cost = cost.saturating_add(outer.pop().expect("the function is valid"));
                }
                _ if liveness.is_live(marker) => cost = FORBIDDEN,
                _ => {}
            }
        }
    }

    fn cost(&self, function: &Function, value: Value) -> u32 {
        let is_constant = |&operand: &Value| function.op(operand).is(Properties::FLOATING);
        let operands = function.operands(value);
        match function.op(value) {
            Op::Const | Op::Undef | Op::Variable | Op::Vec | Op::Extract | Op::Fneg | Op::Fabs | Op::Fsat => 0,
            Op::Terminate | Op::Demote | Op::Builtin => 0,
            Op::Load | Op::Store if self.promotion.covers(function, value) => 0,
            _ if self.needs_its_guard(function, value) => FORBIDDEN,
            // The `if` may be what keeps an index in bounds, or a divisor from being zero.
            Op::Descriptor if operands.iter().all(is_constant) => 0,
            Op::Descriptor | Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => FORBIDDEN,
            Op::Load => {
                let access: Access = function.fields(value);
                let is_safe =
                    matches!(access.space, Space::Push | Space::Uniform) && operands[1..].iter().all(is_constant);
                if is_safe && !access.coherent { 1 } else { FORBIDDEN }
            }
            op if op == Op::Phi || op.is(Properties::PURE) => 1,
            _ => FORBIDDEN,
        }
    }
}
