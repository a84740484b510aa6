//! Control flow: branches where the wave stays together, and exec masks where it does not.
//!
//! A divergent construct saves exec on entry and restores it at its end. Lanes that break across it
//! are taken out of what it saved. No code runs with an empty exec, where a scalar loop might never
//! end: whenever exec may have emptied, a branch skips to the next place where lanes are waiting.

use super::boolean::{AND, AND_NOT, AND_SAVE_EXEC, OR};
use super::{Args, Selector};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Bank, Inst, Kind};
use crate::ir::{Op, Properties, Value};
use crate::support::work;

/// A break across more constructs than this is *far*. Taking its lanes out of each would make the code grow as a square.
const MAX_CROSSED: usize = 16;

/// An open construct.
pub struct Scope {
    opening: Value,
    /// Of a divergent construct, the lanes that will go on after it.
    saved: Option<Arg>,
    /// The condition of a divergent `if`.
    condition: Arg,
    /// Whether lanes have left across it.
    has_escapes: bool,
    /// Of a divergent block or loop with far breaks, the lanes that have taken one.
    gone: Option<Arg>,
    /// The depths of the constructs that far breaks inside it lead to.
    far_targets: Vec<usize>,
    /// The depth of the innermost divergent construct, which may be this one.
    divergent_depth: Option<usize>,
    /// The label at the end of the current arm, and that after the construct.
    next: u32,
    end: u32,
    header: u32,
}

impl Selector<'_> {
    pub(super) fn bind(&mut self, kind: Kind, label: u32) {
        self.push(Inst { immediate: label as i32, ..Inst::pseudo(kind, Arg::None, Arg::None) });
    }

    pub(super) fn branch(&mut self, opcode: Opcode, label: u32) {
        self.push(Inst { opcode, immediate: label as i32, ..Inst::pseudo(Kind::Branch, Arg::None, Arg::None) });
    }

    pub(super) fn save_exec(&mut self) -> Arg {
        let saved = self.new_mask();
        self.push(Inst::copy(saved, Arg::EXEC));
        saved
    }

    pub(super) fn is_in_divergent_scope(&self) -> bool {
        self.divergent_scope().is_some()
    }

    fn divergent_scope(&self) -> Option<&Scope> {
        Some(&self.state.scopes[self.state.scopes.last()?.divergent_depth?])
    }

    /// Selects a marker or a break, and gives the last instruction that it has dealt with.
    pub(super) fn control(&mut self, marker: Value) -> Value {
        let function = self.function;
        let link = function.link(marker);
        match function.op(marker) {
            Op::If | Op::Block | Op::Loop if !self.liveness.is_live(marker) => return function.closing(marker),
            Op::If => return self.begin_if(marker),
            Op::Block | Op::Loop => self.begin_block_or_loop(marker),
            Op::Break => self.leave(marker),
            Op::Else => return self.begin_else(marker),
            Op::EndLoop => {
                let header = self.scope().header;
                if link.falls_through {
                    self.stop_idle_helpers(marker);
                    self.edge(link.target, 1, Arg::None);
                    self.branch(s_branch, header);
                }
                self.bind(Kind::LoopEnd, header);
                self.end(marker);
            }
            op => {
                let has_else = op == Op::EndIf && function.link(link.target).target != marker;
                if link.falls_through {
                    self.edge(marker, if op == Op::EndIf && !has_else { 0 } else { link.edge - 1 }, Arg::EXEC);
                }
                self.end(marker);
            }
        }
        marker
    }

    fn scope(&mut self) -> &mut Scope {
        self.state.scopes.last_mut().expect("a construct is open")
    }

    fn open(&mut self, opening: Value, saved: Option<Arg>, condition: Arg) {
        let end = self.program.label();
        let scopes = &mut self.state.scopes;
        let divergent_depth = saved.map(|_| scopes.len()).or_else(|| scopes.last()?.divergent_depth);
        scopes.push(Scope {
            opening,
            saved,
            condition,
            has_escapes: false,
            gone: None,
            far_targets: Vec::new(),
            divergent_depth,
            next: end,
            end,
            header: end,
        });
    }

    /// The live instructions between two markers.
    fn between(&self, from: Value, to: Value) -> impl Iterator<Item = Value> {
        let is_code =
            |&value: &Value| self.liveness.is_live(value) && !self.function.op(value).is(Properties::FLOATING);
        (from.0 + 1..to.0).map(Value).filter(is_code)
    }

    fn begin_if(&mut self, opening: Value) -> Value {
        let function = self.function;
        let condition = function.operand(opening, 0);
        let middle = function.link(opening).target;
        let closing = function.closing(opening);
        let is_divergent = self.divergence.is_divergent(opening);
        let first = self.between(opening, middle).next();
        if let Some(exit) = first.filter(|&first| function.op(first) == Op::Break && middle == closing)
            && is_divergent == self.divergence.is_divergent(function.link(exit).target)
            && function.phis(closing).next().is_none()
        {
            self.leave_if(exit, condition);
            return closing;
        }
        self.make_phis(closing);
        let has_else = self.between(middle, closing).next().is_some();
        let mask = self.get(condition);
        if !has_else {
            let lanes = if is_divergent { self.mask_op(AND_NOT, &[Arg::EXEC, mask]) } else { Arg::None };
            self.edge(closing, function.link(closing).edge - 1, lanes);
        }
        let (saved, skip) = match is_divergent {
            true => (Some(self.mask_op(AND_SAVE_EXEC, &[mask])), s_cbranch_execz),
            false => (None, if self.condition(condition) { s_cbranch_scc0 } else { s_cbranch_scc1 }),
        };
        if !has_else {
            self.keep_phis(closing);
        }
        self.open(opening, saved, mask);
        if has_else {
            self.scope().next = self.program.label();
        }
        let next = self.scope().next;
        self.branch(skip, next);
        opening
    }

    fn begin_else(&mut self, marker: Value) -> Value {
        let link = self.function.link(marker);
        if link.falls_through {
            self.edge(link.target, 0, Arg::EXEC);
        }
        let Scope { saved, condition, has_escapes, next, end, .. } = *self.scope();
        if next == end {
            self.end(link.target);
            return link.target;
        }
        self.close_pointers();
        if saved.is_none() && link.falls_through {
            self.branch(s_branch, end);
        }
        self.bind(Kind::Label, next);
        self.scope().next = end;
        if let Some(saved) = saved {
            self.set_mask(Arg::EXEC, AND_NOT, &[saved, if has_escapes { condition } else { Arg::EXEC }]);
            self.branch(s_cbranch_execz, end);
        }
        marker
    }

    fn begin_block_or_loop(&mut self, opening: Value) {
        self.make_phis(self.function.closing(opening));
        let saved = self.divergence.is_divergent(opening).then(|| self.save_exec());
        self.open(opening, saved, Arg::None);
        if saved.is_some() && self.liveness.breaks(opening).any(|exit| self.is_far(exit)) {
            let gone = self.new_mask();
            self.push(Inst::copy(gone, Arg::ZERO));
            self.scope().gone = Some(gone);
        }
        if self.function.op(opening) == Op::Loop {
            self.make_phis(opening);
            self.edge(opening, 0, Arg::None);
            let header = self.program.label();
            self.scope().header = header;
            self.bind(Kind::LoopHeader, header);
            self.define_phis(opening);
            self.program.counts.loops += 1;
        }
    }

    fn end(&mut self, closing: Value) {
        self.close_pointers();
        let scope = self.state.scopes.pop().expect("a construct is open");
        self.bind(Kind::Label, scope.end);
        self.define_phis(closing);
        self.settle_far_breaks(&scope);
        if self.function.link(closing).edge == 0 {
            self.skip_ahead(s_branch);
        } else if let Some(saved) = scope.saved {
            self.push(Inst::copy(Arg::EXEC, saved));
            if scope.has_escapes {
                self.skip_ahead(s_cbranch_execz);
            }
        }
    }

    /// Branches to the next place where lanes may be waiting.
    pub(super) fn skip_ahead(&mut self, opcode: Opcode) {
        let label = self.divergent_scope().map(|scope| scope.next).unwrap_or_else(|| self.exit_label());
        self.branch(opcode, label);
    }

    fn depth_of(&self, opening: Value) -> usize {
        self.state.scopes.partition_point(|scope| scope.opening < opening)
    }

    /// Takes lanes out of the constructs from `depth` inwards.
    pub(super) fn escape(&mut self, depth: usize, lanes: Arg) {
        work::spend(self.state.scopes.len() - depth);
        for index in depth..self.state.scopes.len() {
            self.state.scopes[index].has_escapes = true;
            if let Some(saved) = self.state.scopes[index].saved {
                self.set_mask(saved, AND_NOT, &[saved, lanes]);
            }
        }
    }

    fn is_far(&self, exit: Value) -> bool {
        let target = self.function.link(exit).target;
        let around = std::iter::successors(Some(exit), |&inner| Some(self.liveness.parent(inner))).skip(1);
        around.take_while(|&outer| outer != target).nth(MAX_CROSSED).is_some()
    }

    /// Takes lanes out of the constructs that a break crosses, or if it is far leaves that to their ends.
    fn escape_by(&mut self, exit: Value, depth: usize, lanes: Arg) {
        let Some(gone) = self.state.scopes[depth].gone.filter(|_| self.is_far(exit)) else {
            return self.escape(depth + 1, lanes);
        };
        self.set_mask(gone, OR, &[gone, lanes]);
        self.note_far_break(depth);
    }

    fn note_far_break(&mut self, depth: usize) {
        let is_crossed = depth + 1 < self.state.scopes.len();
        let scope = self.scope();
        if is_crossed && !scope.far_targets.contains(&depth) {
            scope.has_escapes = true;
            scope.far_targets.push(depth);
        }
    }

    /// Takes the lanes that have left by far breaks out of what a construct that is ending saved.
    fn settle_far_breaks(&mut self, ending: &Scope) {
        work::spend(ending.far_targets.len().pow(2));
        for &depth in &ending.far_targets {
            if let Some((saved, gone)) = ending.saved.zip(self.state.scopes[depth].gone) {
                self.set_mask(saved, AND_NOT, &[saved, gone]);
            }
            self.note_far_break(depth);
        }
    }

    /// A break by all active lanes.
    fn leave(&mut self, exit: Value) {
        let link = self.function.link(exit);
        let depth = self.depth_of(link.target);
        self.edge(self.function.closing(link.target), link.edge, Arg::EXEC);
        if self.state.scopes[depth].saved.is_none() {
            return self.branch(s_branch, self.state.scopes[depth].end);
        }
        self.escape_by(exit, depth, Arg::EXEC);
        self.skip_ahead(s_branch);
    }

    /// An `if` with nothing in it but a break.
    fn leave_if(&mut self, exit: Value, condition: Value) {
        let link = self.function.link(exit);
        let depth = self.depth_of(link.target);
        let closing = self.function.closing(link.target);
        if self.state.scopes[depth].saved.is_none() {
            self.edge(closing, link.edge, Arg::None);
            let opcode = if self.condition(condition) { s_cbranch_scc1 } else { s_cbranch_scc0 };
            self.keep_phis(closing);
            return self.branch(opcode, self.state.scopes[depth].end);
        }
        let lanes = self.mask_op(AND, &[self.get(condition), Arg::EXEC]);
        self.edge(closing, link.edge, lanes);
        self.escape_by(exit, depth, lanes);
        self.remove_from_exec(condition);
        self.skip_ahead(s_cbranch_execz);
    }

    pub(super) fn remove_from_exec(&mut self, condition: Value) {
        match self.function.op(condition) {
            Op::Inot => self.set_mask(Arg::EXEC, AND, &[Arg::EXEC, self.get(self.function.operand(condition, 0))]),
            _ => self.set_mask(Arg::EXEC, AND_NOT, &[Arg::EXEC, self.get(condition)]),
        }
    }

    /// Forgets the pointers that were made in the arm that is ending.
    fn close_pointers(&mut self) {
        let depth = self.state.scopes.len();
        self.state.pointers.retain(|&(.., made_at)| made_at < depth);
    }

    /// Runs `emit` once for each value that the lanes have in `indices`, with the lanes that have it.
    pub(super) fn waterfall<T>(&mut self, indices: &[Arg], emit: impl FnOnce(&mut Self, &[Arg]) -> T) -> T {
        let saved = self.save_exec();
        let header = self.program.label();
        self.bind(Kind::LoopHeader, header);
        let firsts: Args = indices.iter().map(|&index| self.copy_of(Bank::Scalar, &[index])).collect();
        let equal: Args =
            indices.iter().zip(&firsts).map(|(&index, &first)| self.op(v_cmp_eq_u32, &[first, index])).collect();
        let all_equal = equal.into_iter().reduce(|a, b| self.mask_op(AND, &[a, b])).expect("there is an index");
        let waiting = self.mask_op(AND_SAVE_EXEC, &[all_equal]);
        let result = emit(self, &firsts);
        self.set_mask(Arg::EXEC, AND_NOT, &[waiting, Arg::EXEC]);
        self.branch(s_cbranch_execnz, header);
        self.bind(Kind::LoopEnd, header);
        self.push(Inst::copy(Arg::EXEC, saved));
        self.program.counts.loops += 1;
        result
    }
}
