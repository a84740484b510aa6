//! What a sweep is to do: the columns of all passes' decisions, together.

use bevy_ecs::prelude::*;

use super::loops::{Hoisted, LastValues, Reduced};
use super::{Actions, Edits, Promotion};
use crate::analysis::induction::Induction;
use crate::support::{Columns, view};

/// The components of a plan without decisions.
#[derive(Default, Bundle)]
pub struct PlanColumns {
    actions: Actions,
    promotion: Promotion,
    hoisted: Hoisted,
    last_values: LastValues,
    reduced: Reduced,
    edits: Edits,
    induction: Induction,
}

impl PlanColumns {
    pub(super) fn read(&self) -> Plan<'_> {
        let Self { actions, promotion, hoisted, last_values, reduced, edits, induction } = self;
        Plan { actions, promotion, hoisted, last_values, reduced, edits, induction }
    }
}

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub actions: &'a Actions,
    pub promotion: &'a Promotion,
    pub hoisted: &'a Hoisted,
    pub last_values: &'a LastValues,
    pub reduced: &'a Reduced,
    pub edits: &'a Edits,
    /// Holds the expressions of `last_values` and `reduced`.
    pub induction: &'a Induction,
}

view!(Plan {
    actions: &'static Actions,
    promotion: &'static Promotion,
    hoisted: &'static Hoisted,
    last_values: &'static LastValues,
    reduced: &'static Reduced,
    edits: &'static Edits,
    induction: &'static Induction,
});

impl<'a> Plan<'a> {
    pub(super) fn of(function: EntityRef<'a>) -> Self {
        Self::item(function.components::<<Self as Columns>::Query>())
    }

    pub fn has_work(self) -> bool {
        self.actions.wants_sweep()
            || !self.promotion.is_empty()
            || !self.hoisted.values.is_empty()
            || !self.reduced.0.is_empty()
            || !self.edits.is_empty()
    }
}

pub struct PlanMut<'a> {
    pub(super) actions: &'a mut Actions,
    pub promotion: &'a mut Promotion,
    hoisted: &'a mut Hoisted,
    last_values: &'a mut LastValues,
    reduced: &'a mut Reduced,
    pub(super) edits: &'a mut Edits,
    induction: &'a Induction,
}

view!(PlanMut {
    actions: &'static mut Actions,
    promotion: &'static mut Promotion,
    hoisted: &'static mut Hoisted,
    last_values: &'static mut LastValues,
    reduced: &'static mut Reduced,
    edits: &'static mut Edits,
    induction: &'static Induction,
});

impl PlanMut<'_> {
    pub fn read(&self) -> Plan<'_> {
        let Self { actions, promotion, hoisted, last_values, reduced, edits, induction } = self;
        Plan { actions, promotion, hoisted, last_values, reduced, edits, induction }
    }

    /// Forgets the decisions, for the function's next round if it `goes_on`, and else for another function.
    pub(super) fn clear(&mut self, goes_on: bool) {
        self.actions.clear();
        self.promotion.clear();
        self.hoisted.values.clear();
        self.hoisted.is_done &= goes_on;
        self.last_values.0.clear();
        self.reduced.0.clear();
        self.edits.clear();
    }
}
