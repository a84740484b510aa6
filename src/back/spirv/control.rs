//! Structured control flow.
//!
//! A block is a switch with only a default. SPIR-V can break out of the innermost switch or the
//! innermost loop; a `break` that goes further does so in hops, and phis at each merge block say
//! where it is bound and carry its values.
//!
//! Nothing follows a discard in SPIR-V, so the edges that are really taken are gathered as they are written.

use spirv::{LoopControl, Op as Spv, SelectionControl};

use super::typing::Sort;
use super::{Scribe, Words};
use crate::ir::{Hint, Location, Op, Type, Value, Values};
use crate::support::spirv::put;

/// The basic block being written.
pub struct Block {
    pub label: u32,
    pub is_open: bool,
    /// Whether it has its `DebugScope`.
    pub has_scope: bool,
    /// A loop's header, whose `OpLoopMerge` is still to come.
    is_header: bool,
    is_merge: bool,
}

impl Block {
    pub fn entry(label: u32) -> Block {
        Block { label, is_open: true, has_scope: false, is_header: false, is_merge: false }
    }
}

pub struct Frame {
    opening: Value,
    /// 0 for a block that the function ends with, which is left by returning.
    merge: u32,
    /// Of an `if`, the label of its second arm if that is written; of a loop, its header.
    label: u32,
    outer_arm: u32,
    /// The depths of the innermost loop and the innermost switch, either of which may be this frame.
    breakable: [Option<usize>; 2],
    edges: Vec<Edge>,
    /// Of a loop, the word offsets of its continue target and of each phi's operands for the back edge.
    continue_target: usize,
    back_edges: Vec<usize>,
}

/// A branch to a frame's merge block.
struct Edge {
    from: u32,
    /// The depth of the frame that it is bound for, and the values for that one's phis.
    target: usize,
    ids: Words,
}

impl Scribe<'_> {
    /// Writes a marker or a `break`, and gives the last instruction that is dealt with.
    pub(super) fn control(&mut self, marker: Value) -> Value {
        let function = self.function;
        let link = self.function.link(marker);
        match function.op(marker) {
            Op::If | Op::Block | Op::Loop if !self.block.is_open || !self.liveness.is_live(marker) => {
                return function.closing(marker);
            }
            Op::If => return self.begin_if(marker),
            Op::Block => self.begin_block(marker),
            Op::Loop => self.begin_loop(marker),
            Op::Break if self.block.is_open => {
                let ids = self.edge_ids(function.closing(link.target), link.edge);
                self.leave(self.depth_of(link.target), ids);
            }
            Op::Break => {}
            Op::Else => {
                self.end_arm(0);
                self.begin_second_arm();
            }
            Op::EndLoop => {
                self.end_trip();
                self.merge();
            }
            _ => {
                self.end_arm(link.edge.saturating_sub(1));
                self.merge();
            }
        }
        marker
    }

    fn depth_of(&self, opening: Value) -> usize {
        self.out.frames.partition_point(|frame| frame.opening < opening)
    }

    fn start_block(&mut self, label: u32) {
        self.statement(Spv::Label, &[label]);
        self.block = Block::entry(label);
        self.location = Location::default();
    }

    /// Ends the open block, if there is one, with any instruction that ends blocks.
    pub(super) fn end_block(&mut self, op: Spv, operands: &[u32]) {
        if !self.block.is_open {
            return;
        }
        if !matches!(op, Spv::Branch | Spv::BranchConditional) {
            self.leave_header();
        } else if self.block.is_header {
            let depth =
                self.out.frames.iter().rposition(|frame| frame.label == self.block.label).expect("its loop is open");
            let frame = &mut self.out.frames[depth];
            let control = match self.function.link(frame.opening).hint {
                Hint::None => LoopControl::NONE,
                Hint::Always => LoopControl::UNROLL,
                Hint::Never => LoopControl::DONT_UNROLL,
            };
            frame.continue_target = self.out.body.len() + 2;
            put(&mut self.out.body, Spv::LoopMerge, &[frame.merge, 0, control.bits()], &[]);
        }
        self.statement(op, operands);
        self.block.is_open = false;
    }

    /// A loop's header can end only in a branch that opens no construct.
    fn leave_header(&mut self) {
        if self.block.is_header {
            let label = self.declarations.new_id();
            self.end_block(Spv::Branch, &[label]);
            self.start_block(label);
        }
    }

    fn open_arm(&mut self) {
        self.arm = self.out.arm_is_open.len() as u32;
        self.out.arm_is_open.push(true);
    }

    fn push_frame(&mut self, opening: Value, merge: u32, label: u32) {
        let (edges, back_edges) = Default::default();
        let mut breakable = self.out.frames.last().map_or([None; 2], |outer| outer.breakable);
        if let op @ (Op::Loop | Op::Block) = self.function.op(opening)
            && merge != 0
        {
            breakable[usize::from(op == Op::Block)] = Some(self.out.frames.len());
        }
        self.out.frames.push(Frame {
            opening,
            merge,
            label,
            outer_arm: self.arm,
            breakable,
            edges,
            continue_target: 0,
            back_edges,
        });
    }

    fn phis(&self, marker: Value) -> Values {
        self.function.phis(marker).filter(|&phi| self.liveness.is_live(phi)).collect()
    }

    fn phi_type(&mut self, phi: Value) -> u32 {
        self.type_id(self.typing.settled(self.function, phi), phi)
    }

    /// What one edge gives to the phis after `marker`.
    fn edge_ids(&mut self, marker: Value, edge: u32) -> Words {
        let function = self.function;
        let phis = self.phis(marker).into_iter();
        phis.map(|phi| self.operand(function.operand(phi, edge as usize), self.typing.settled(function, phi))).collect()
    }

    /// The next instruction after `value` that is written where it stands, or the end.
    fn next_written(&self, mut value: Value) -> Value {
        let function = self.function;
        loop {
            value = value.next();
            match (value < function.end()).then(|| function.op(value)) {
                None | Some(Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop | Op::Break) => return value,
                _ if self.takes_place(value) => return value,
                Some(Op::If | Op::Block | Op::Loop) => value = function.closing(value),
                _ => {}
            }
        }
    }

    /// Notes an edge from this block that is bound for the frame at `target`, and gives the label of its first hop.
    fn hop(&mut self, target: usize, ids: Words) -> u32 {
        let breakable = self.out.frames[self.out.frames.len() - 1].breakable;
        let depth = breakable.into_iter().flatten().find(|&depth| depth >= target).unwrap_or(target);
        self.out.frames[depth].edges.push(Edge { from: self.block.label, target, ids });
        self.out.frames[depth].merge
    }

    fn leave(&mut self, target: usize, ids: Words) {
        if self.out.frames[target].merge == 0 {
            return self.end_block(Spv::Return, &[]);
        }
        let label = self.hop(target, ids);
        self.end_block(Spv::Branch, &[label]);
    }

    /// A conditional break needs no construct of its own.
    fn leave_if(&mut self, target: usize, ids: Words, condition: u32, inverted: bool) {
        let exit = self.hop(target, ids);
        let next = self.declarations.new_id();
        self.end_block(
            Spv::BranchConditional,
            &if inverted { [condition, next, exit] } else { [condition, exit, next] },
        );
        self.start_block(next);
    }

    fn begin_if(&mut self, opening: Value) -> Value {
        let function = self.function;
        let middle = function.link(opening).target;
        let closing = function.closing(opening);
        let first = self.next_written(opening);
        let (condition, [inverted, _]) = self.choice(function.operand(opening, 0), [false, true]);
        if middle == closing && function.op(first) == Op::Break {
            let link = function.link(first);
            let target = self.depth_of(link.target);
            if self.out.frames[target].merge != 0 {
                let ids = self.edge_ids(function.closing(link.target), link.edge);
                self.leave_if(target, ids, condition, inverted);
                return closing;
            }
        }
        self.leave_header();
        // An empty arm is an edge straight to the merge block, but only one can be.
        let second_is_empty = middle == closing || self.next_written(middle) == closing;
        let first_is_empty = first == middle && !second_is_empty;
        let merge = self.declarations.new_id();
        let labels =
            [first_is_empty, second_is_empty].map(|is_empty| if is_empty { merge } else { self.declarations.new_id() });
        self.push_frame(opening, merge, if second_is_empty { 0 } else { labels[1] });
        if first_is_empty || second_is_empty {
            let ids = self.edge_ids(closing, if first_is_empty { 0 } else { function.link(closing).edge - 1 });
            self.hop(self.out.frames.len() - 1, ids);
        }
        let control = match function.link(opening).hint {
            Hint::None => SelectionControl::NONE,
            Hint::Always => SelectionControl::FLATTEN,
            Hint::Never => SelectionControl::DONT_FLATTEN,
        };
        self.statement(Spv::SelectionMerge, &[merge, control.bits()]);
        self.end_block(
            Spv::BranchConditional,
            &[condition, labels[usize::from(inverted)], labels[usize::from(!inverted)]],
        );
        self.open_arm();
        if !first_is_empty {
            self.start_block(labels[0]);
        }
        opening
    }

    /// With no block open, what is left of an arm that is not written is passed over.
    fn begin_second_arm(&mut self) {
        self.open_arm();
        if let label @ 1.. = self.out.frames[self.out.frames.len() - 1].label {
            self.start_block(label);
        }
    }

    fn begin_block(&mut self, opening: Value) {
        if self.next_written(self.function.closing(opening)) == self.function.end() {
            self.push_frame(opening, 0, 0);
            return self.open_arm();
        }
        self.leave_header();
        let [merge, body] = [(); 2].map(|()| self.declarations.new_id());
        let zero = self.declarations.constant(self.typing.usual_integer(), Type::B32, 0);
        self.statement(Spv::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.end_block(Spv::Switch, &[zero, body]);
        self.push_frame(opening, merge, 0);
        self.open_arm();
        self.start_block(body);
    }

    fn begin_loop(&mut self, opening: Value) {
        let ids = self.edge_ids(opening, 0);
        let from = self.block.label;
        let [merge, header] = [(); 2].map(|()| self.declarations.new_id());
        self.end_block(Spv::Branch, &[header]);
        self.push_frame(opening, merge, header);
        self.open_arm();
        self.start_block(header);
        self.block.is_header = true;
        for (phi, id) in self.phis(opening).into_iter().zip(ids) {
            let ty = self.phi_type(phi);
            self.out.ids[phi.index()] = self.relaxing(phi, |this| this.expression(Spv::Phi, ty, &[id, from, 0, 0]));
            let depth = self.out.frames.len() - 1;
            self.out.frames[depth].back_edges.push(self.out.body.len() - 2);
        }
    }

    /// Writes the back edge. The last block of the body is the continue target if it can be.
    fn end_trip(&mut self) {
        let depth = self.out.frames.len() - 1;
        let Frame { opening, label: header, .. } = self.out.frames[depth];
        let ids: Words = if self.block.is_open {
            self.edge_ids(opening, 1)
        } else {
            let types: Words = self.phis(opening).into_iter().map(|phi| self.phi_type(phi)).collect();
            types.into_iter().map(|ty| self.declarations.undef(ty)).collect()
        };
        if !self.block.is_open || self.block.is_merge {
            let label = self.declarations.new_id();
            self.end_block(Spv::Branch, &[label]);
            self.start_block(label);
        }
        self.end_block(Spv::Branch, &[header]);
        let frame = &self.out.frames[depth];
        let body = &mut self.out.body;
        body[frame.continue_target] = self.block.label;
        for (&at, id) in frame.back_edges.iter().zip(ids) {
            body[at..at + 2].copy_from_slice(&[id, self.block.label]);
        }
        self.out.arm_is_open[self.arm as usize] = false;
    }

    /// Ends an arm of an `if` or a block, whose end is this edge of the construct.
    fn end_arm(&mut self, edge: u32) {
        let depth = self.out.frames.len() - 1;
        if self.block.is_open {
            let ids = self.edge_ids(self.function.closing(self.out.frames[depth].opening), edge);
            self.leave(depth, ids);
        }
        self.out.arm_is_open[self.arm as usize] = false;
    }

    /// Closes the innermost frame, and sends on the edges that are bound further out.
    fn merge(&mut self) {
        let Frame { opening, merge, outer_arm, edges, .. } = self.out.frames.pop().expect("the function is valid");
        let depth = self.out.frames.len();
        self.arm = outer_arm;
        if merge == 0 {
            return;
        }
        self.start_block(merge);
        self.block.is_merge = true;
        let mut targets: Vec<usize> = edges.iter().map(|edge| edge.target).collect();
        targets.sort_unstable();
        targets.dedup();
        let Some(&last) = targets.last() else { return self.end_block(Spv::Unreachable, &[]) };
        let mut onward = Vec::new();
        for &target in &targets {
            let phis =
                self.phis(self.function.closing(self.out.frames.get(target).map_or(opening, |frame| frame.opening)));
            crate::support::work::spend(edges.len() * (1 + phis.len()));
            let merged = phis.iter().enumerate().map(|(column, &phi)| {
                let ty = self.phi_type(phi);
                let incoming = |this: &mut Self, edge: &Edge| {
                    if edge.target == target { edge.ids[column] } else { this.declarations.undef(ty) }
                };
                self.relaxing(phi, |this| this.phi(ty, &edges, incoming))
            });
            let ids: Words = merged.collect();
            if target == depth {
                phis.iter().zip(ids).for_each(|(phi, id)| self.out.ids[phi.index()] = id);
                continue;
            }
            let ty = self.declarations.type_id(Sort::Bool, Type::BOOL);
            let is_bound = |this: &mut Self, edge: &Edge| {
                this.declarations.constant(Sort::Bool, Type::BOOL, (edge.target == target).into())
            };
            onward.push((target, ids, (target != last).then(|| self.phi(ty, &edges, is_bound))));
        }
        for (target, ids, condition) in onward {
            match condition {
                Some(condition) => self.leave_if(target, ids, condition, false),
                None => self.leave(target, ids),
            }
        }
    }

    fn phi(&mut self, ty: u32, edges: &[Edge], id: impl Fn(&mut Self, &Edge) -> u32) -> u32 {
        let operands: Words = edges.iter().flat_map(|edge| [id(self, edge), edge.from]).collect();
        if operands.iter().step_by(2).all(|&id| id == operands[0]) {
            operands[0]
        } else {
            self.expression(Spv::Phi, ty, &operands)
        }
    }

    /// Chooses between two values of a type that `OpSelect` does not take.
    pub(super) fn select_by_branch(&mut self, ty: u32, [condition, yes, no]: [u32; 3]) -> u32 {
        self.leave_header();
        let from = self.block.label;
        let [merge, arm] = [(); 2].map(|()| self.declarations.new_id());
        self.statement(Spv::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.end_block(Spv::BranchConditional, &[condition, arm, merge]);
        self.start_block(arm);
        self.end_block(Spv::Branch, &[merge]);
        self.start_block(merge);
        self.block.is_merge = true;
        self.expression(Spv::Phi, ty, &[yes, arm, no, from])
    }

    pub(super) fn discard(&mut self, value: Value) -> u32 {
        let condition = self.function.operand(value, 0);
        let merge = self.function.constant(condition).is_none().then(|| {
            let [merge, body] = [(); 2].map(|()| self.declarations.new_id());
            let (condition, [yes, no]) = self.choice(condition, [body, merge]);
            self.leave_header();
            self.statement(Spv::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
            self.end_block(Spv::BranchConditional, &[condition, yes, no]);
            self.start_block(body);
            merge
        });
        match self.function.op(value) {
            Op::Demote => self.statement(Spv::DemoteToHelperInvocation, &[]),
            _ => self.end_block(if self.shader.carried.terminates { Spv::TerminateInvocation } else { Spv::Kill }, &[]),
        }
        if let Some(merge) = merge {
            self.end_block(Spv::Branch, &[merge]);
            self.start_block(merge);
            self.block.is_merge = true;
        }
        0
    }
}
