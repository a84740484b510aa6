//! How a sweep follows and rebuilds control flow, with a stack of frames and no recursion.
//!
//! A construct's *row* on an edge is what its live phis take there, then the promoted cells that it
//! carries. An `if` without a frame is one that the cursor simply runs through by one arm: because
//! its condition is constant, or because its other arm is dealt with.

use super::Copier;
use crate::ir::{Flags, Label, Op, Properties, Type, Value, Values};
use crate::opt::Action;
use crate::opt::structure::is_invariant;

/// How many constructs out a test is still remembered. Without a bound, deep nesting would take quadratic time.
const MAX_TESTS_SEEN: usize = 8;

pub(super) struct Frame {
    /// The opening marker in the old function.
    pub opening: Value,
    pub kind: Kind,
    /// The depth of the frame of the innermost loop, which may be this one. Outside loops, `u32::MAX`.
    pub innermost_loop: u32,
}

pub(super) enum Kind {
    /// An `if` in the first arm to be copied. `cells` has the carried cells as they were before it.
    First {
        action: Action,
        condition: Value,
        then_first: bool,
        cells: Values,
    },
    /// An `if` in its other arm. `first_row` is for flattening.
    Second {
        action: Action,
        condition: Value,
        first_row: Values,
    },
    Block(Label),
    Dissolved,
    /// With the copies of the body that are still to come, and the variables that strength reduction adds.
    Loop(Label, u16, Values),
    /// The block around the peeled trips of a loop, with the number still to come.
    Peeled(Label, u16),
}

impl Copier<'_> {
    pub(super) fn control(&mut self, marker: Value) {
        let old = self.old;
        let link = old.link(marker);
        self.builder.flags = Flags::empty();
        self.builder.location = old.location(marker);
        match old.op(marker) {
            Op::If | Op::Block | Op::Loop if !self.liveness.is_live(marker) => self.cursor = old.closing(marker).next(),
            Op::If => self.enter_if(marker),
            Op::Block if self.plan.actions.of(marker) == Action::Dissolve => self.push(marker, Kind::Dissolved),
            Op::Block => {
                let label = self.builder.begin_block();
                self.push(marker, Kind::Block(label));
            }
            Op::Loop => match self.plan.actions.of(marker) {
                Action::Peel(trips) | Action::Unroll(trips, _) => {
                    let label = self.builder.begin_block();
                    self.push(marker, Kind::Peeled(label, trips));
                    self.next_peeled_trip(marker, 0);
                }
                _ => self.enter_loop(marker, 0),
            },
            Op::Break => {
                let row = self.exit_row(link.target, link.edge);
                if let Kind::Block(label) | Kind::Loop(label, ..) | Kind::Peeled(label, _) =
                    self.sweep.frames[self.sweep.map[link.target].index()].kind
                {
                    self.builder.break_to(label, &row);
                }
                self.end_arm(row);
            }
            Op::Else => self.leave_if(old.link(link.target).target),
            Op::EndIf => self.leave_if(link.target),
            Op::EndBlock => {
                let row = self.exit_row(link.target, link.edge - 1);
                self.end_arm(row);
            }
            _ if matches!(self.sweep.frames.last(), Some(Frame { kind: Kind::Peeled(..), .. })) => {
                self.next_peeled_trip(link.target, 1)
            }
            _ => self.take_back_edge(link.target),
        }
    }

    /// Restricts `condition` to the lanes that the flattened `if`s around it would have let in.
    pub(super) fn under_flattened_ifs(&mut self, mut condition: Value) -> Value {
        for frame in self.sweep.frames.iter().rev() {
            let taken = match frame.kind {
                Kind::First { action: Action::Flatten, condition, .. } => condition,
                Kind::Second { action: Action::Flatten, condition, .. } => self.builder.op(Op::Inot, &[condition]),
                _ => break,
            };
            crate::support::work::spend(1);
            let always = self.builder.function().constant(condition) == Some(1);
            condition = if always { taken } else { self.builder.op(Op::Iand, &[condition, taken]) };
        }
        condition
    }

    pub(super) fn push(&mut self, opening: Value, kind: Kind) {
        if self.old.op(opening) != Op::If {
            self.sweep.map[opening] = Value(self.sweep.frames.len() as u32);
        }
        let innermost_loop = match kind {
            Kind::Loop(..) | Kind::Peeled(..) => self.sweep.frames.len() as u32,
            _ => self.sweep.frames.last().map_or(u32::MAX, |outer| outer.innermost_loop),
        };
        self.sweep.frames.push(Frame { opening, kind, innermost_loop });
    }

    fn enter_if(&mut self, opening: Value) {
        let old = self.old;
        let action = self.plan.actions.of(opening);
        if let Action::Decided(is_true) = action {
            return self.enter_arm(opening, is_true);
        }
        let mut condition = self.get(old.operand(opening, 0));
        if let Some(is_true) = self.known_truth(condition) {
            return self.enter_arm(opening, is_true);
        }
        if self.is_dropped_exit_test(opening) {
            return self.enter_arm(opening, false);
        }
        if let Some(exit) = self.certain_exit(opening) {
            return self.enter_arm(opening, exit < old.link(opening).target);
        }
        let middle = old.link(opening).target;
        let closing = old.closing(opening);
        let then_first = match action {
            Action::Flatten => true,
            // The arm that breaks goes first: the other may run on into code that stores to cells.
            _ if old.link(closing).edge < 2 => !old.link(middle).falls_through,
            _ => middle == closing || !self.is_empty(opening, middle),
        };
        if !then_first {
            condition = self.builder.op(Op::Inot, &[condition]);
        }
        if action != Action::Flatten {
            self.builder.begin_if(condition, old.link(opening).hint);
        }
        let cells = self.plan.promotion.carried(opening).map(|cell| self.sweep.cells[cell]).collect();
        self.push(opening, Kind::First { action, condition, then_first, cells });
        self.enter_arm(opening, then_first);
    }

    /// The value of a condition that is constant, or that an `if` close around the cursor has tested.
    fn known_truth(&self, condition: Value) -> Option<bool> {
        let new = self.builder.function();
        let is_negation = |a: Value, b: Value| new.op(a) == Op::Inot && new.operand(a, 0) == b;
        let from_frame = |frame: &Frame| {
            let (tested, is_true) = match frame.kind {
                Kind::First { condition, .. } => (condition, true),
                Kind::Second { condition, .. } => (condition, false),
                _ => return None,
            };
            let is_opposite = is_negation(tested, condition) || is_negation(condition, tested);
            (tested == condition || is_opposite).then_some(is_true != is_opposite)
        };
        let mut around = self.sweep.frames.iter().rev().take(MAX_TESTS_SEEN).filter(|_| self.builder.optimizing);
        new.constant(condition).map(|constant| constant != 0).or_else(|| around.find_map(from_frame))
    }

    /// Whether nothing between two markers is copied.
    fn is_empty(&self, from: Value, to: Value) -> bool {
        (from.0 + 1..to.0)
            .map(Value)
            .all(|value| !self.liveness.is_live(value) || self.old.op(value).is(Properties::FLOATING))
    }

    /// Moves the cursor into an arm, and notes the edge by which that arm ends.
    fn enter_arm(&mut self, opening: Value, then: bool) {
        let middle = self.old.link(opening).target;
        let closing = self.old.closing(opening);
        self.sweep.map[opening] = Value(if then { 0 } else { self.old.link(closing).edge.saturating_sub(1) });
        self.cursor = if then { opening.next() } else { middle.next().min(closing) };
    }

    /// The cursor has run into the end of an arm.
    fn leave_if(&mut self, opening: Value) {
        let row = self.exit_row(opening, self.sweep.map[opening].0);
        match self.sweep.frames.last() {
            Some(Frame { opening: framed, kind: Kind::First { action, .. } | Kind::Second { action, .. }, .. })
                if *framed == opening && *action != Action::Absorb =>
            {
                self.end_arm(row)
            }
            _ => self.continue_after(opening, &row),
        }
    }

    /// Ends the current arm of the innermost frame, and of each one that ends with it.
    ///
    /// In an absorbing `if` the row is that of its dissolved block.
    pub(super) fn end_arm(&mut self, mut row: Values) {
        while let Some(Frame { opening, kind, .. }) = self.sweep.frames.pop() {
            match kind {
                Kind::First { action, condition, then_first, cells } => {
                    for (cell, value) in self.plan.promotion.carried(opening).zip(cells) {
                        self.sweep.cells[cell] = value;
                    }
                    let middle = self.old.link(opening).target;
                    let closing = self.old.closing(opening);
                    let other_is_empty = || !then_first || self.is_empty(middle, closing);
                    let leaves = !self.builder.is_reachable();
                    match action {
                        Action::Flatten => {}
                        // What follows needs no `else`, so it stays visible after the `if`.
                        _ if leaves || action == Action::Keep && row.is_empty() && other_is_empty() => {
                            self.builder.end(&[]);
                            return self.enter_arm(opening, !then_first);
                        }
                        _ => self.builder.begin_else(&row),
                    }
                    self.push(opening, Kind::Second { action, condition, first_row: row });
                    return self.enter_arm(opening, !then_first);
                }
                Kind::Second { action: Action::Flatten, condition, first_row } => {
                    self.builder.flags = Flags::empty();
                    for (second, first) in row.iter_mut().zip(first_row) {
                        // `a || b` arrives as `!a ? b : a`, where the negation may have become another compare.
                        if self.builder.ty(*second) == Type::BOOL && self.builder.op(Op::Inot, &[condition]) == *second
                        {
                            *second = self.builder.constant(Type::BOOL, 1);
                        }
                        *second = self.builder.select(condition, first, *second);
                    }
                }
                Kind::Dissolved => {}
                Kind::Second { action: Action::Absorb, .. } => {
                    row = self.builder.end(&row);
                    continue;
                }
                Kind::Second { .. } | Kind::Block(_) | Kind::Loop(..) | Kind::Peeled(..) => {
                    row = self.builder.end(&row)
                }
            }
            // A loop that remains after peeling leaves through the block around the peeled trips.
            let is_peeled = self.sweep.frames.last().is_some_and(|frame| frame.opening == opening);
            if self.builder.is_reachable() && !is_peeled {
                return self.continue_after(opening, &row);
            }
        }
        self.cursor = self.old.end();
    }

    fn continue_after(&mut self, opening: Value, row: &[Value]) {
        let closing = self.old.closing(opening);
        self.assign(opening, closing, row);
        self.cursor = closing.next();
    }

    fn exit_row(&mut self, opening: Value, edge: u32) -> Values {
        self.row(opening, self.old.closing(opening), edge)
    }

    pub(super) fn header_row(&mut self, opening: Value, edge: u32) -> Values {
        self.row(opening, opening, edge)
    }

    /// Whether a phi after `marker` has a place in the row.
    pub(super) fn is_merged(&self, marker: Value, phi: Value) -> bool {
        self.liveness.is_live(phi) && !(self.old.op(marker) == Op::Loop && is_invariant(self.old, phi))
    }

    fn row(&mut self, opening: Value, marker: Value, edge: u32) -> Values {
        let old = self.old;
        let promotion = self.plan.promotion;
        let mut row = Values::new();
        for phi in old.phis(marker) {
            if self.is_merged(marker, phi) {
                row.push(self.get(old.operand(phi, edge as usize)));
            }
        }
        row.extend(promotion.carried(opening).map(|cell| promotion.read(&self.sweep.cells, cell, self.builder)));
        row
    }

    pub(super) fn assign(&mut self, opening: Value, marker: Value, row: &[Value]) {
        let mut row = row.iter().copied();
        for phi in self.old.phis(marker) {
            if self.is_merged(marker, phi) {
                let merged = row.next().expect("a value for each phi");
                let closed = self.plan.last_values.0.get(&phi);
                let value = closed.map_or(merged, |&closed| self.emit_expression(closed));
                self.set(phi, value);
            }
        }
        for (cell, value) in self.plan.promotion.carried(opening).zip(row) {
            self.sweep.cells[cell] = value;
        }
    }
}
