//! What a sweep is to do.

use super::promote::Promotion;
use crate::ir::{Function, Value};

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
}

/// The decisions of all passes about one function.
#[derive(Default)]
pub struct Plan {
    /// By opening marker.
    actions: Vec<Action>,
    /// Whether something other than the promotion is to change.
    pub(super) restructures: bool,
    pub(super) promotion: Promotion,
}

impl Plan {
    /// Plans a plain copy.
    pub fn reset(&mut self, function: &Function) {
        self.actions.clear();
        self.actions.resize(function.len(), Action::Keep);
        self.restructures = false;
        self.promotion.clear();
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
        self.restructures = true;
    }
}
