//! How far the passes are with a function's loops, and what they have made of each.

use bevy_ecs::component::Component;

use super::survey::Body;
use crate::analysis::induction::Trips;
use crate::ir::Value;

/// A loop with more levels of loops than this inside it is left alone, since each level reads all that is inside it.
pub(super) const MAX_LEVELS: u32 = 12;

/// What became of one loop.
#[derive(Clone, Debug)]
pub struct LoopRecord {
    /// The source line, or 0.
    pub line: u32,
    pub kind: &'static str,
    /// The count, its bound or the guess.
    pub trips: Option<u64>,
    pub cost: u32,
    pub decision: &'static str,
    /// The count and each variable's class, for people, if that was asked for.
    pub description: String,
}

/// The loop that has just been analyzed.
#[derive(Clone, Copy)]
pub(super) struct Current {
    pub body: Body,
    pub trips: Trips,
}

#[derive(Default, Component)]
pub struct Loops {
    /// Whether to fill in `LoopRecord::description`.
    pub describes: bool,
    /// The loops of this round, in program order. The first `waiting` are still to come.
    pub(super) bodies: Vec<Body>,
    pub(super) waiting: usize,
    pub(super) current: Option<Current>,
    /// The earliest loop that this round changes, or that has one inside it that does.
    pub(super) first_changed: Value,
    /// The function's live instructions, with the copies that are planned.
    pub(super) size: u64,
    /// The least and the greatest value of the loops' phis.
    pub(super) ranges: Vec<(Value, (u64, u64))>,
    /// The records of this round's loops that stay, last loop first.
    pub(super) kept: Vec<LoopRecord>,
    /// Those of the loops that have been replaced, in any round. This round's start at `replaced_before`.
    replaced: Vec<LoopRecord>,
    replaced_before: usize,
}

impl Loops {
    pub(super) fn start_round(&mut self, bodies: Vec<Body>) {
        self.waiting = bodies.len();
        self.bodies = bodies;
        self.first_changed = Value::NONE;
        self.ranges.clear();
        self.kept.clear();
        self.replaced_before = self.replaced.len();
    }

    /// Whether a loop is still to be analyzed in this round.
    pub fn has_next(&self) -> bool {
        self.waiting > 0
    }

    /// Whether the last round has left a loop. Its record is out of date until another round has looked.
    pub fn has_kept_any(&self) -> bool {
        !self.kept.is_empty()
    }

    pub(super) fn is_any_replaced(&self) -> bool {
        self.replaced.len() > self.replaced_before
    }

    /// The loops that are not too deep to look into.
    pub(crate) fn shallow(&self) -> impl Iterator<Item = Value> {
        self.bodies.iter().filter(|body| body.levels <= MAX_LEVELS).map(|body| body.opening)
    }

    /// Says why the current loop stays.
    pub(super) fn keep_current(&mut self, decision: &'static str) {
        self.kept.last_mut().expect("the current loop has a record").decision = decision;
    }

    /// Says what takes the current loop's place. No further pass looks at it.
    pub(super) fn replace_current(&mut self, decision: &'static str) {
        self.first_changed = self.current.take().expect("a loop is current").body.opening;
        self.replaced.extend(self.kept.pop().map(|record| LoopRecord { decision, ..record }));
    }

    /// The records of the loops that were replaced, and then of those that stay. It is ready for another function.
    pub fn take_records(&mut self) -> Vec<LoopRecord> {
        let mut records = std::mem::take(&mut self.replaced);
        records.extend(self.kept.drain(..).rev());
        records
    }
}
