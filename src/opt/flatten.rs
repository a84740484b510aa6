//! Turns small `if`s into selects, and a discard under an `if` into a conditional one.

use bevy_ecs::system::Local;

use super::{Action, Actions, Promotion};
use crate::analysis::Uses;
use crate::ir::{Access, Code, Form, Hint, Op, Properties, Shader, Space, Value};
use crate::support::Functions;
use crate::support::work;

/// The work that both arms together may hold, in the simplest instructions. A wave64 runs so many in the time of a taken branch.
const BUDGET: u32 = 16;
/// The cost of what must not run when its arm is not taken.
const FORBIDDEN: u32 = u32::MAX;

pub fn flatten(functions: Functions<(Code, &Shader, &Uses, &Promotion, &mut Actions)>, mut outer: Local<Vec<u32>>) {
    for (code, shader, uses, promotion, actions) in functions {
        work::spend(code.markers().len());
        Costs { function: &code, form: shader.form, promotion }.plan(uses, actions, &mut outer);
    }
}

/// What it would cost to run an instruction in lanes that would have skipped it.
struct Costs<'a> {
    function: &'a Code,
    form: Form,
    promotion: &'a Promotion,
}

impl Costs<'_> {
    /// `outer` is for the cost so far of each construct around the current one.
    fn plan(&self, liveness: &Uses, actions: &mut Actions, outer: &mut Vec<u32>) {
        let function = self.function;
        let mut cost = 0u32;
        let mut since = Value(0);
        for &marker in function.markers() {
            for value in (since.0..marker.0).map(Value) {
                if outer.is_empty() || cost == FORBIDDEN {
                    break;
                } else if liveness.is_live(value) {
                    cost = cost.saturating_add(self.of(value));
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
                        if op == Op::EndIf && cost <= budget && actions.of(opening) == Action::Keep {
                            actions.set(opening, Action::Flatten);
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

    /// Whether an instruction that is harmless on a machine is undefined behaviour in SPIR-V where the source skips it.
    /// The float may be out of range there, and the descriptor unbound.
    fn needs_its_guard(&self, value: Value) -> bool {
        self.form == Form::Vector
            && match self.function.op(value) {
                Op::Load => self.function.fields::<Access>(value).space == Space::Uniform,
                op => matches!(op, Op::F2u | Op::F2i),
            }
    }

    fn of(&self, value: Value) -> u32 {
        let function = self.function;
        let is_constant = |&operand: &Value| function.op(operand).is(Properties::FLOATING);
        let operands = function.operands(value);
        match function.op(value) {
            Op::Const | Op::Undef | Op::Variable | Op::Vec | Op::Extract | Op::Fneg | Op::Fabs | Op::Fsat => 0,
            Op::Terminate | Op::Demote | Op::Builtin => 0,
            Op::Load | Op::Store if self.promotion.covers(function, value) => 0,
            _ if self.needs_its_guard(value) => FORBIDDEN,
            // The `if` may be what keeps an index in bounds, or a divisor from being zero.
            Op::Descriptor if operands.iter().all(is_constant) => 0,
            Op::Descriptor | Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => FORBIDDEN,
            Op::Load => {
                let access: Access = function.fields(value);
                let is_safe =
                    matches!(access.space, Space::Push | Space::Uniform) && operands[1..].iter().all(is_constant);
                if is_safe && !access.coherent { 1 } else { FORBIDDEN }
            }
            // These hold their unit for longer, as `docs/amd-statistics.md` lists.
            op if op.is(Properties::FLOAT_RESULT) && op.is(Properties::PURE) && function.ty(value).bits == 64 => 8,
            Op::Frcp | Op::Frsq | Op::Fsqrt | Op::Fexp2 | Op::Flog2 | Op::FsinTurns | Op::FcosTurns => 2,
            Op::UmulHigh | Op::ImulHigh => 4,
            op if op == Op::Phi || op.is(Properties::PURE) => 1,
            _ => FORBIDDEN,
        }
    }
}
