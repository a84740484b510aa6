//! Control flow: branches where the wave stays together, and exec masks where it does not.
//!
//! A divergent construct saves exec on entry and restores it at its end. Lanes that break across it
//! are taken out of what it saved. No code runs with an empty exec, where a scalar loop might never
//! end: whenever exec may have emptied, a branch skips to the next place where lanes are waiting.

use super::boolean::{AND, AND_NOT, AND_SAVE_EXEC, NOT, OR, WHOLE_QUADS};
use super::{Args, Selector};
use crate::error::Result;
use crate::ir::{ImageAccess, Op, Properties, Stage, Value};
use crate::target::amd::isa::Opcode::{self, *};
use crate::target::amd::mir::{Arg, Bank, Inst, Kind};

/// An open construct.
pub struct Scope {
    opening: Value,
    /// Of a divergent construct, the lanes that will go on after it.
    saved: Option<Arg>,
    /// The condition of a divergent `if`.
    condition: Arg,
    /// Whether lanes have left across it.
    has_escapes: bool,
    /// The label at the end of the current arm, and that after the construct.
    next: u32,
    end: u32,
    header: u32,
}

/// The state of a fragment shader's helper lanes.
#[derive(Default)]
pub struct Helpers {
    /// While helpers run, the lanes that are not helpers.
    live: Option<Arg>,
    /// Helpers run up to here, which is outside all constructs.
    needed_until: Option<Value>,
    last_loop_end: Option<Value>,
    /// Where a wave goes when it has no lane left.
    exit: Option<u32>,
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
        self.state.scopes.iter().any(|scope| scope.saved.is_some())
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
        self.state.scopes.push(Scope { opening, saved, condition, has_escapes: false, next: end, end, header: end });
    }

    /// The live instructions between two markers.
    fn between(&self, from: Value, to: Value) -> impl Iterator<Item = Value> {
        let is_code =
            |&value: &Value| self.liveness.is_live(value) && !self.function.op(value).is(Properties::FLOATING);
        (from.0 + 1..to.0).map(Value).filter(is_code)
    }

    fn begin_if(&mut self, opening: Value) -> Value {
        let function = self.function;
        let (condition, middle, closing) =
            (function.operand(opening, 0), function.link(opening).target, function.closing(opening));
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
        if self.function.op(opening) == Op::Loop {
            self.make_phis(opening);
            self.edge(opening, 0, Arg::None);
            let header = self.program.label();
            self.scope().header = header;
            self.bind(Kind::LoopHeader, header);
            self.define_phis(opening);
            self.program.loops += 1;
        }
    }

    fn end(&mut self, closing: Value) {
        self.close_pointers();
        let scope = self.state.scopes.pop().expect("a construct is open");
        self.bind(Kind::Label, scope.end);
        self.define_phis(closing);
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
    fn skip_ahead(&mut self, opcode: Opcode) {
        let waiting = self.state.scopes.iter().rev().find(|scope| scope.saved.is_some());
        let label = waiting.map(|scope| scope.next).unwrap_or_else(|| self.exit_label());
        self.branch(opcode, label);
    }

    fn exit_label(&mut self) -> u32 {
        *self.helpers.exit.get_or_insert_with(|| self.program.label())
    }

    fn depth_of(&self, opening: Value) -> usize {
        self.state.scopes.partition_point(|scope| scope.opening < opening)
    }

    /// Takes lanes out of the constructs from `depth` inwards.
    fn escape(&mut self, depth: usize, lanes: Arg) {
        for index in depth..self.state.scopes.len() {
            self.state.scopes[index].has_escapes = true;
            if let Some(saved) = self.state.scopes[index].saved {
                self.set_mask(saved, AND_NOT, &[saved, lanes]);
            }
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
        self.escape(depth + 1, Arg::EXEC);
        self.skip_ahead(s_branch);
    }

    /// An `if` with nothing in it but a break.
    fn leave_if(&mut self, exit: Value, condition: Value) {
        let link = self.function.link(exit);
        let (depth, closing) = (self.depth_of(link.target), self.function.closing(link.target));
        if self.state.scopes[depth].saved.is_none() {
            self.edge(closing, link.edge, Arg::None);
            let opcode = if self.condition(condition) { s_cbranch_scc1 } else { s_cbranch_scc0 };
            self.keep_phis(closing);
            return self.branch(opcode, self.state.scopes[depth].end);
        }
        let lanes = self.mask_op(AND, &[self.get(condition), Arg::EXEC]);
        self.edge(closing, link.edge, lanes);
        self.escape(depth + 1, lanes);
        self.remove_from_exec(condition);
        self.skip_ahead(s_cbranch_execz);
    }

    fn remove_from_exec(&mut self, condition: Value) {
        match self.function.op(condition) {
            Op::Inot => self.set_mask(Arg::EXEC, AND, &[Arg::EXEC, self.get(self.function.operand(condition, 0))]),
            _ => self.set_mask(Arg::EXEC, AND_NOT, &[Arg::EXEC, self.get(condition)]),
        }
    }

    // Phis. The copies of an edge may be made early, by lanes that will not take it: those never read them.

    fn live_phis(&self, marker: Value) -> smallvec::SmallVec<[Value; 16]> {
        self.function.phis(marker).filter(|&phi| self.liveness.is_live(phi)).collect()
    }

    /// Whether a phi is a lane mask that each edge adds its own lanes to.
    fn accumulates(&self, phi: Value) -> bool {
        let construct = self.liveness.parent(phi);
        self.function.ty(phi).bits == 1
            && self.divergence.is_divergent(construct)
            && phi > self.function.closing(construct)
    }

    fn make_phis(&mut self, marker: Value) {
        for phi in self.live_phis(marker) {
            if self.function.ty(phi).bits != 1 {
                let run = self.program.group(self.bank(phi), self.width(phi) as u8);
                run.temps().for_each(|temp| self.program.temps[temp.index()].is_phi = true);
                self.define_run(phi, run);
                continue;
            }
            let mask = self.new_mask();
            self.define(phi, &[mask]);
            if self.accumulates(phi) {
                self.push(Inst::copy(mask, Arg::ZERO));
            }
        }
    }

    /// Gives the phis after `marker` their values on one edge, which `lanes` take.
    fn edge(&mut self, marker: Value, edge: u32, lanes: Arg) {
        let phis = self.live_phis(marker);
        let own_temps = phis
            .first()
            .zip(phis.last())
            .map(|(&first, &last)| (self.get(first), self.dword(last, self.width(last) - 1)));
        let is_own = |source: Arg| matches!((own_temps, source), (Some((Arg::Temp(first, _), Arg::Temp(last, _))), Arg::Temp(temp, _)) if (first.index()..=last.index()).contains(&temp.index()));
        let (mut results, mut sources) = (Args::new(), Args::new());
        for phi in phis {
            let operand = self.function.operand(phi, edge as usize);
            if self.accumulates(phi) {
                let (mask, value) = (self.get(phi), self.get(operand));
                if value != Arg::ZERO {
                    let set = if value == Arg::ONES { lanes } else { self.mask_op(AND, &[value, lanes]) };
                    self.set_mask(mask, OR, &[mask, set]);
                }
                continue;
            }
            for index in 0..self.width(phi) {
                let (result, mut source) = (self.dword(phi, index), self.dword(operand, index));
                // The phis of a loop may feed each other, and all are read before any is written.
                if let (Arg::Temp(temp, length), true) = (source, source != result && is_own(source)) {
                    let old = std::mem::replace(&mut source, self.program.group(temp.bank(), length));
                    self.push(Inst::copy(source, old));
                }
                results.push(result);
                sources.push(if self.function.op(operand) == Op::Undef && result.is_vector() {
                    Arg::None
                } else {
                    source
                });
            }
        }
        for (&result, source) in results.iter().zip(sources).filter(|(result, source)| *result != source) {
            self.push(if source == Arg::None {
                Inst::pseudo(Kind::Define, result, source)
            } else {
                Inst::copy(result, source)
            });
        }
        self.keep_phis(marker);
    }

    fn keep_phis(&mut self, marker: Value) {
        self.for_each_phi_temp(marker, |temp| Inst::pseudo(Kind::Keep, Arg::None, temp));
    }

    fn define_phis(&mut self, marker: Value) {
        self.for_each_phi_temp(marker, |temp| Inst::pseudo(Kind::Define, temp, Arg::None));
    }

    fn for_each_phi_temp(&mut self, marker: Value, make: impl Fn(Arg) -> Inst) {
        for phi in self.live_phis(marker) {
            for index in 0..if self.accumulates(phi) { 0 } else { self.width(phi) } {
                self.push(make(self.dword(phi, index)));
            }
        }
    }

    // Helper lanes and discards.

    /// Turns the helper lanes on, if anything takes a derivative.
    pub(super) fn begin_helpers(&mut self) {
        let (function, liveness) = (self.function, self.liveness);
        if self.shader.stage != Stage::Fragment {
            return;
        }
        let needs_helpers = |&value: &Value| match function.op(value) {
            Op::QuadSwizzle | Op::IsHelper => liveness.is_live(value),
            Op::Image => liveness.is_live(value) && function.fields::<ImageAccess>(value).has_implicit_lod(),
            _ => false,
        };
        let Some(last) = function.values().rfind(needs_helpers) else { return };
        let around = std::iter::successors(Some(last), |&inner| {
            Some(liveness.parent(inner)).filter(|&outer| outer != Value::NONE)
        });
        let end = around.skip(1).last().map_or(last, |outermost| function.closing(outermost));
        self.helpers.needed_until = Some(end);
        self.helpers.last_loop_end = (0..=end.0).map(Value).rfind(|&value| function.op(value) == Op::EndLoop);
        self.helpers.live = Some(self.save_exec());
        self.set_mask(Arg::EXEC, WHOLE_QUADS, &[Arg::EXEC]);
    }

    /// Turns the helper lanes off, if nothing from `next` on needs them.
    #[inline]
    pub(super) fn leave_whole_quad_mode(&mut self, next: Value) {
        if self.helpers.needed_until.is_some_and(|end| next > end) {
            self.helpers.needed_until = None;
            let live = self.helpers.live.take().expect("helpers were running");
            self.push(Inst::copy(Arg::EXEC, live));
        }
    }

    /// Runs `emit` without the helper lanes.
    pub(super) fn exactly<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let saved = self.helpers.live.map(|live| self.mask_op(AND_SAVE_EXEC, &[live]));
        let result = emit(self);
        if let Some(saved) = saved {
            self.push(Inst::copy(Arg::EXEC, saved));
        }
        result
    }

    /// The active lanes that are not helpers.
    pub(super) fn real_lanes(&mut self) -> Arg {
        self.helpers.live.map_or(Arg::EXEC, |live| self.mask_op(AND, &[live, Arg::EXEC]))
    }

    pub(super) fn is_helper(&mut self, value: Value) {
        let mask = self.helpers.live.map_or(Arg::ZERO, |live| self.mask_op(NOT, &[live]));
        self.define(value, &[mask]);
    }

    pub(super) fn discard(&mut self, value: Value) -> Result<()> {
        if self.shader.stage != Stage::Fragment {
            return Err(self.unsupported(value));
        }
        let condition = self.function.operand(value, 0);
        let mut lanes = self.get(condition);
        if self.is_in_divergent_scope() {
            lanes = self.mask_op(AND, &[lanes, Arg::EXEC]);
        }
        if let Some(live) = self.helpers.live {
            self.set_mask(live, AND_NOT, &[live, lanes]);
            let exit = self.exit_label();
            self.branch(s_cbranch_scc0, exit);
            // Shaders do take derivatives after a discard, so its lanes go on as helpers. Not into
            // a loop, though, which the discard may have been keeping them out of.
            if self.function.op(value) == Op::Demote || self.helpers.last_loop_end.is_none_or(|end| end < value) {
                return Ok(());
            }
        }
        self.escape(0, lanes);
        self.remove_from_exec(condition);
        self.skip_ahead(s_cbranch_execz);
        Ok(())
    }

    pub(super) fn end_program(&mut self) {
        self.op(s_endpgm, &[]);
        if let Some(exit) = self.helpers.exit {
            self.bind(Kind::Label, exit);
            if self.shader.stage == Stage::Fragment {
                self.push(Inst::copy(Arg::EXEC, Arg::ZERO));
                self.null_export();
            }
            self.op(s_endpgm, &[]);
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
        self.program.loops += 1;
        result
    }
}
