//! What a sweep is to do.

use super::promote::Promotion;
use crate::analysis::induction::{Expr, Induction};
use crate::ir::{Access, Form, Function, Op, Space, Value};

/// What becomes of one construct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    /// An `if` whose arms both run, and whose phis become selects.
    Flatten,
    /// An `if` with an arm that breaks. The other arm moves out, after it.
    Guard,
    /// A block whose breaks are all in `Absorb` ifs. It vanishes.
    Dissolve,
    /// An `if` that takes the rest of its dissolved block into the arm that goes on.
    Absorb,
    /// A loop whose first trips, up to this many, are copied out in front of it.
    /// The loop itself remains only if the last copy can still reach the back edge.
    Peel(u16),
    /// A loop that is sure to have left by the end of this many copies of its body.
    /// The last copy takes the given `break`, if there is one, without its test.
    Unroll(u16, Value),
    /// A loop that gets this many copies of its body, of which only the first keeps the given exit test.
    Repeat(u16, Value),
}

/// The decisions of all passes about one function.
#[derive(Default)]
pub struct Plan {
    pub(super) form: Form,
    /// By opening marker.
    actions: Vec<Action>,
    /// How many of them are set.
    pub(super) decisions: usize,
    /// Whether something other than the promotion is to change.
    pub(super) restructures: bool,
    pub(super) promotion: Promotion,
    /// Holds the expressions below.
    pub(super) induction: Induction,
    /// Each loop with each value to compute in front of it, sorted.
    pub(super) hoisted: Vec<(Value, Value)>,
    /// Phis after loops, with their closed forms, sorted.
    pub(super) last_values: Vec<(Value, Expr)>,
    /// A loop, a value in it that becomes a variable of its own, and that variable's start and step. Sorted by loop.
    pub(super) reduced: Vec<(Value, Value, [Expr; 2])>,
}

impl Plan {
    /// Plans a plain copy.
    pub fn reset(&mut self, function: &Function) {
        self.actions.clear();
        self.actions.resize(function.len(), Action::Keep);
        (self.decisions, self.restructures) = (0, false);
        self.promotion.clear();
        self.hoisted.clear();
        self.last_values.clear();
        self.reduced.clear();
    }

    /// Whether an instruction that is harmless on a machine is undefined behaviour in SPIR-V where the source skips it.
    /// The float may be out of range there, and the descriptor unbound.
    pub(super) fn needs_its_guard(&self, function: &Function, value: Value) -> bool {
        self.form == Form::Vector
            && match function.op(value) {
                Op::Load => function.fields::<Access>(value).space == Space::Uniform,
                op => matches!(op, Op::F2u | Op::F2i),
            }
    }

    pub fn has_work(&self) -> bool {
        self.restructures || !self.promotion.is_empty()
    }

    #[inline]
    pub fn action(&self, opening: Value) -> Action {
        self.actions[opening.index()]
    }

    pub(super) fn set(&mut self, opening: Value, action: Action) {
        self.actions[opening.index()] = action;
        self.decisions += 1;
        self.restructures = true;
    }
}
