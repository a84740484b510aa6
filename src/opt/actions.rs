//! The column of what becomes of each construct.

use bevy_ecs::component::Component;

use crate::ir::{Column, Value};
use crate::support::work;

/// What becomes of one construct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    /// An `if` whose arms both run, and whose phis become selects.
    Flatten,
    /// An `if` whose condition always has this value.
    Decided(bool),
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

/// By opening marker.
#[derive(Default, Component)]
pub struct Actions {
    /// It ends after the last action that is set.
    actions: Column<Action>,
    wants_sweep: bool,
}

impl Actions {
    #[inline]
    pub fn of(&self, opening: Value) -> Action {
        self.actions.get(opening).unwrap_or(Action::Keep)
    }

    pub(super) fn set(&mut self, opening: Value, action: Action) {
        self.actions.grow(opening.index() + 1, Action::Keep);
        self.actions[opening] = action;
        self.wants_sweep = true;
        work::count_decisions(1);
    }

    /// For what any sweep does by itself, such as to drop the dead arm of a constant `if`.
    pub(super) fn ask_for_sweep(&mut self) {
        self.wants_sweep = true;
    }

    pub(super) fn wants_sweep(&self) -> bool {
        self.wants_sweep
    }

    pub(super) fn clear(&mut self) {
        self.actions.clear();
        self.wants_sweep = false;
    }
}
