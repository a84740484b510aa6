//! How a sweep copies, peels and unrolls loops.

use super::control::{Frame, Kind};
use super::{Copier, Sweep};
use crate::analysis::induction::Expr;
use crate::ir::{Flags, Hint, Op, Value, Values};
use crate::opt::Action;
use crate::opt::structure::is_invariant;

impl Copier<'_> {
    /// Opens a loop whose phis start with what they take on `edge`.
    pub(super) fn enter_loop(&mut self, opening: Value, edge: u32) {
        let Self { old, plan, .. } = *self;
        // Value numbering finds these again when the body is copied.
        for value in plan.hoisted.before(opening) {
            let operands: Values = old.operands(value).iter().map(|&operand| self.get(operand)).collect();
            self.builder.imitate(old, value);
            self.sweep.map[value] = Sweep::copy(self.builder, old, value, &operands);
        }
        self.builder.location = old.location(opening);
        for phi in old.phis(opening).filter(|&phi| self.liveness.is_live(phi) && is_invariant(old, phi)) {
            let first = self.get(old.operand(phi, 0));
            self.set(phi, first);
        }
        let mut row = self.header_row(opening, edge);
        let own = row.len();
        let reduced = plan.reduced.0.get(&opening).map_or(&[][..], Vec::as_slice);
        let steps: Values = reduced.iter().map(|new| self.emit_expression(new.step)).collect();
        row.extend(reduced.iter().map(|new| self.emit_expression(new.start)));

        // What is left of a loop after its copies must not be unrolled again.
        let (copies, hint) = match plan.actions.of(opening) {
            Action::Repeat(copies, _) => (copies - 1, Hint::Never),
            Action::Peel(_) => (0, Hint::Never),
            _ => (0, old.link(opening).hint),
        };
        let label = self.builder.begin_loop(hint, &mut row);
        self.assign(opening, opening, &row[..own]);
        for phi in old.phis(opening).filter(|&phi| self.is_merged(opening, phi)).collect::<Values>() {
            old.range(phi).into_iter().for_each(|range| self.builder.set_range(self.sweep.map[phi], range));
        }
        self.sweep.replaced.extend(reduced.iter().zip(&row[own..]).map(|(new, &variable)| (new.product, variable)));
        let added = row[own..].iter().zip(steps).flat_map(|(&variable, step)| [variable, step]).collect();
        self.push(opening, Kind::Loop(label, copies, added));
        self.cursor = opening.next();
    }

    pub(super) fn take_back_edge(&mut self, opening: Value) {
        let Some(Frame { kind: Kind::Loop(_, copies, added), .. }) = self.sweep.frames.last_mut() else {
            unreachable!("the loop is open")
        };
        if *copies > 0 {
            *copies -= 1;
            return self.start_trip(opening, 1);
        }
        let added = std::mem::take(added);
        self.sweep.replaced.truncate(self.sweep.replaced.len() - added.len() / 2);
        let mut row = self.header_row(opening, 1);
        row.extend(added.chunks(2).map(|variable_and_step| self.builder.op(Op::Iadd, variable_and_step)));
        self.end_arm(row);
    }

    pub(super) fn next_peeled_trip(&mut self, opening: Value, edge: u32) {
        if let Some(Frame { kind: Kind::Peeled(_, trips @ 1..), .. }) = self.sweep.frames.last_mut() {
            *trips -= 1;
            return self.start_trip(opening, edge);
        }
        let Action::Unroll(..) = self.plan.actions.of(opening) else { return self.enter_loop(opening, edge) };
        // No lane gets here, although the builder cannot tell.
        let old = self.old;
        let promotion = self.plan.promotion;
        let mut row: Values = old
            .phis(old.closing(opening))
            .filter(|&phi| self.liveness.is_live(phi))
            .map(|phi| self.builder.undef(old.ty(phi)))
            .collect();
        row.extend(promotion.carried(opening).map(|cell| promotion.read(&self.sweep.cells, cell, self.builder)));
        self.end_arm(row);
    }

    /// Goes to the top of the body, with the phis as they are on `edge`.
    fn start_trip(&mut self, opening: Value, edge: u32) {
        // Phis may feed each other, so all are read before any is set.
        let Self { old, liveness, .. } = *self;
        let phis = || old.phis(opening).filter(|&phi| liveness.is_live(phi));
        let values: Values = phis().map(|phi| self.get(old.operand(phi, edge as usize))).collect();
        phis().zip(values).for_each(|(phi, value)| self.set(phi, value));
        self.cursor = opening.next();
    }

    /// Whether an `if` is the exit test of a loop that is being repeated, in a copy that cannot leave.
    pub(super) fn is_dropped_exit_test(&self, test: Value) -> bool {
        let frames = self.frames_of_loop();
        let Some(&Frame { opening, kind: Kind::Loop(_, copies_left, _), .. }) = frames.first() else { return false };
        let is_passed = |frame: &Frame| {
            matches!(frame.kind, Kind::Block(_) | Kind::Dissolved | Kind::Second { action: Action::Absorb, .. })
        };
        matches!(self.plan.actions.of(opening), Action::Repeat(copies, exit) if exit == test && copies_left + 1 < copies)
            && frames[1..].iter().all(is_passed)
    }

    /// The frame of the innermost loop and those inside it, or none outside loops.
    fn frames_of_loop(&self) -> &[Frame] {
        let frames = &self.sweep.frames;
        frames.last().and_then(|frame| frames.get(frame.innermost_loop as usize..)).unwrap_or_default()
    }

    /// The `break` in an `if`, if this is the last copy of a loop and so all lanes that get here take it.
    pub(super) fn certain_exit(&self, test: Value) -> Option<Value> {
        let innermost = self.frames_of_loop().first()?;
        match (&innermost.kind, self.plan.actions.of(innermost.opening)) {
            (Kind::Peeled(_, 0), Action::Unroll(_, exit)) if exit != Value::NONE => {
                (self.liveness.parent(exit) == test).then_some(exit)
            }
            _ => None,
        }
    }

    pub(super) fn emit_expression(&mut self, expr: Expr) -> Value {
        let old = self.old;
        let map = &self.sweep.map;
        self.builder.flags = Flags::empty();
        self.plan.induction.expressions.emit(expr, self.builder, &mut |builder, leaf| match map[leaf] {
            Value::NONE => Sweep::copy(builder, old, leaf, &[]),
            mapped => mapped,
        })
    }
}
