//! Turns structured control flow into labels and edges.

use std::ops::Range;

use super::{Held, Selector};
use crate::back::x86::isa;
use crate::back::x86::isa::Condition;
use crate::back::x86::mir::{Class, Edge, Label, Operand, Origin, Reg, Shape, Table, indices};
use crate::ir::module::{Cause, Trap};
use crate::ir::{Op, Properties, Value};
use crate::support::error::{Error, Result};

const NO_LABEL: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Nesting {
    /// By marker, the label after it. By `case`, the label of its arm.
    labels: Vec<u32>,
    /// By label, its phis in `phis`, and the loop that it stands for because that has nothing more to do.
    joints: Vec<(Range<u32>, Option<Value>)>,
    phis: Vec<Value>,
    /// By address, the arm in which its bounds were checked.
    checked_in: Vec<u32>,
    arm_is_open: Vec<bool>,
    open_arms: Vec<u32>,
    open_loops: Vec<Value>,
    arguments: Vec<Reg>,
}

impl Nesting {
    pub fn reset(&mut self, values: usize) {
        self.labels.clear();
        self.labels.resize(values, NO_LABEL);
        self.joints.clear();
        self.phis.clear();
        self.checked_in.clear();
        self.arm_is_open.clear();
        self.open_arms.clear();
        self.open_loops.clear();
        self.open_arm();
    }

    fn open_arm(&mut self) {
        self.open_arms.push(self.arm_is_open.len() as u32);
        self.arm_is_open.push(true);
    }

    fn close_arm(&mut self) {
        self.arm_is_open[self.open_arms.pop().expect("the function is valid") as usize] = false;
    }

    /// Whether every path to here has checked an address. From here on it has.
    pub fn note_check(&mut self, address: Value) -> bool {
        self.checked_in.resize(self.labels.len(), u32::MAX);
        let arm = &mut self.checked_in[address.index()];
        let is_checked = self.arm_is_open.get(*arm as usize) == Some(&true);
        if !is_checked {
            *arm = self.open_arms[self.open_arms.len() - 1];
        }
        is_checked
    }

    /// Whether a value was computed outside the innermost loop, and so less often than what is in it.
    pub fn is_outside_loop(&self, value: Value) -> bool {
        self.open_loops.last().is_some_and(|&opening| value < opening)
    }
}

/// Where a branch goes.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Edge(Edge),
    Trap(Trap),
}

impl Selector<'_> {
    /// Gives the next instruction to select.
    pub fn control(&mut self, marker: Value) -> Result<Value> {
        let function = self.function;
        let link = self.function.link(marker);
        match function.op(marker) {
            Op::If | Op::Block | Op::Loop if !self.source.liveness.is_live(marker) => {
                return Ok(function.closing(marker).next());
            }
            Op::If if marker == self.taken_by_call => return Ok(link.target.next()),
            Op::If => return Ok(self.begin_if(marker)),
            Op::Block => self.state.control.open_arm(),
            Op::Loop => {
                self.go_to(marker, 0);
                self.bind_marker(marker);
                self.state.control.open_arm();
                self.state.control.open_loops.push(marker);
            }
            Op::Break => self.go_to(function.closing(link.target), link.edge),
            Op::Else => {
                self.go_to(link.target, 0);
                self.state.control.close_arm();
                self.bind_marker(marker);
                self.state.control.open_arm();
            }
            Op::EndLoop => {
                self.go_to(link.target, 1);
                self.end_loop(link.target);
                self.bind_marker(marker);
            }
            Op::EndIf if function.op(function.operand(link.target, 0)) == Op::Case => {
                // The label of the next case, or of what follows the last.
                self.state.control.close_arm();
                self.bind(self.state.control.labels[function.operand(link.target, 0).index()] + 1);
            }
            op => {
                let is_first_arm = op == Op::EndIf && function.link(link.target).target == marker;
                self.go_to(marker, if is_first_arm { 0 } else { link.edge.saturating_sub(1) });
                self.state.control.close_arm();
                self.bind_marker(marker);
            }
        }
        Ok(marker.next())
    }

    /// The first instruction after `value` that selection has to look at.
    pub fn next_live(&self, value: Value) -> Option<Value> {
        let matters = |&value: &Value| {
            let op = self.function.op(value);
            op.is(Properties::CONTROL)
                || self.source.liveness.is_live(value) && op != Op::Phi && !op.is(Properties::FLOATING)
        };
        (value.0 + 1..self.function.end().0).map(Value).find(matters)
    }

    fn begin_if(&mut self, opening: Value) -> Value {
        let function = self.function;
        let condition = self.operand(opening, 0);
        let middle = function.link(opening).target;
        if function.op(condition) != Op::Case {
            if let Some(edge) = self.edge_of_only_break(opening) {
                self.branch(condition, true, Destination::Edge(edge));
                return middle.next();
            }
            let edge = self.edge(middle, function.link(middle).edge.saturating_sub(1));
            self.branch(condition, false, Destination::Edge(edge));
        }
        self.state.control.open_arm();
        opening.next()
    }

    /// Prepares the edge of `if condition { break }`, if the `if` is just that.
    pub fn edge_of_only_break(&mut self, opening: Value) -> Option<Edge> {
        let function = self.function;
        let end = Some(function.link(opening).target).filter(|&end| function.op(end) != Op::Else)?;
        let exit = self.next_live(opening).filter(|&first| function.op(first) == Op::Break)?;
        if self.merged_phis(end).next().is_some() {
            return None;
        }
        let link = function.link(exit);
        Some(self.edge(function.closing(link.target), link.edge))
    }

    fn end_loop(&mut self, opening: Value) {
        self.state.control.close_arm();
        self.state.control.open_loops.pop();
        let label = self.state.control.labels[opening.index()] as usize;
        if self.program.labels.get(label).is_some_and(|label| label.is_reached) {
            self.program.labels[label].loop_end = self.program.instructions.len() as u32;
            self.program.loops += 1;
            self.is_reachable = true;
            self.marker(Shape::LoopEnd, label as u32);
            self.is_reachable = false;
        }
    }

    /// The phis after a marker that need registers of their own.
    fn merged_phis(&self, marker: Value) -> impl Iterator<Item = Value> {
        let is_merged = |&phi: &Value| self.source.liveness.is_live(phi) && self.state.notes[phi.index()].alias == phi;
        self.function.phis(marker).filter(is_merged)
    }

    /// A label without phis.
    pub fn label(&mut self) -> u32 {
        self.state.control.joints.push((0..0, None));
        self.program.labels.push(Label { phis: 0..0, is_reached: false, loop_end: 0 });
        self.program.labels.len() as u32 - 1
    }

    fn label_after(&mut self, marker: Value) -> u32 {
        if self.state.control.labels[marker.index()] == NO_LABEL {
            let label = self.label();
            let start = self.program.lists.len() as u32;
            let first_phi = self.state.control.phis.len() as u32;
            for phi in self.function.phis(marker) {
                let note = self.state.notes[phi.index()];
                if !self.source.liveness.is_live(phi) || note.alias != phi {
                    continue;
                }
                let is_pair = self.is_pair(phi);
                let mut register = |class| self.program.register(class, Origin::Computed);
                let held = match (note.is_vector, is_pair) {
                    (true, _) => Held::vector(register(Class::Vector)),
                    (_, true) => Held::pair([register(Class::General), register(Class::General)]),
                    _ => Held::general(register(Class::General)),
                };
                self.program.lists.extend(held.registers());
                self.state.held[phi.index()] = held;
                self.state.control.phis.push(phi);
            }
            let next = (self.function.op(marker) == Op::EndBlock).then(|| self.next_live(marker)).flatten();
            let ended =
                next.filter(|&next| self.function.op(next) == Op::EndLoop).map(|end| self.function.link(end).target);
            self.state.control.joints[label as usize] = (first_phi..self.state.control.phis.len() as u32, ended);
            self.program.labels[label as usize].phis = start..self.program.lists.len() as u32;
            self.state.control.labels[marker.index()] = label;
        }
        self.state.control.labels[marker.index()]
    }

    /// Prepares the `index`th edge into a marker. The end of a block that ends a loop stands for the loop's head.
    fn edge(&mut self, marker: Value, index: u32) -> Edge {
        let function = self.function;
        let own = self.label_after(marker);
        let ended = self.state.control.joints[own as usize].1;
        let label = ended.map_or(own, |opening| self.label_after(opening));
        let mut arguments = std::mem::take(&mut self.state.control.arguments);
        for place in indices(&self.state.control.joints[label as usize].0) {
            let phi = self.state.control.phis[place];
            let held = self.state.held[phi.index()];
            let mut source = function.operand(phi, if ended.is_some() { 1 } else { index as usize });
            if ended.is_some() && source > marker && function.op(source) == Op::Phi {
                source = function.operand(source, index as usize);
            }
            match self.state.notes[source.index()].alias {
                source if function.op(source) == Op::Undef => arguments.extend(held.registers().map(|_| Reg::NONE)),
                source => arguments.extend(self.in_class(source, held.vector != Reg::NONE).registers()),
            }
        }
        let edge = Edge { label, arguments: self.program.lists.len() as u32 };
        self.program.lists.append(&mut arguments);
        self.state.control.arguments = arguments;
        edge
    }

    fn go_to(&mut self, marker: Value, index: u32) {
        if self.is_reachable {
            let edge = self.edge(marker, index);
            self.jump(None, Destination::Edge(edge));
        }
    }

    /// Gives the index of an edge that can be taken.
    fn add_edge(&mut self, edge: Edge) -> u32 {
        self.program.labels[edge.label as usize].is_reached |= self.is_reachable;
        self.program.edges.push(edge);
        self.program.edges.len() as u32 - 1
    }

    pub fn jump(&mut self, condition: Option<Condition>, destination: Destination) {
        match destination {
            Destination::Edge(edge) => {
                let index = self.add_edge(edge);
                self.marker(Shape::Jump(condition), index);
            }
            Destination::Trap(cause) => self.marker(Shape::Trap(condition, cause), 0),
        }
        self.is_reachable &= condition.is_some();
    }

    pub fn trap_if(&mut self, condition: Condition, cause: Trap) {
        self.jump(Some(condition), Destination::Trap(cause));
    }

    pub fn trap(&mut self, value: Value) {
        let Cause { cause } = self.function.fields(value);
        self.branch(self.operand(value, 0), true, Destination::Trap(cause));
    }

    /// Only IR text can do this.
    pub fn run_off_the_end(&mut self) {
        self.jump(None, Destination::Trap(Trap::Unreachable));
    }

    fn bind_marker(&mut self, marker: Value) {
        let label = self.label_after(marker);
        self.bind(label);
    }

    /// Starts the code of a label. No code runs into it.
    pub fn bind(&mut self, label: u32) {
        self.is_reachable = self.program.labels[label as usize].is_reached;
        self.marker(Shape::Label, label);
    }

    pub fn switch(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let last = self.function.immediate(value);
        let first_label = self.program.labels.len() as u32;
        let mut cursor = value;
        for case in 0..last {
            let expect = |after: Value, op: Op| self.next_live(after).filter(|&next| function.op(next) == op);
            let is_case = |&test: &Value| (function.operand(test, 0), function.immediate(test)) == (value, case);
            let arm = expect(cursor, Op::Case).filter(is_case).and_then(|test| {
                let opening = expect(test, Op::If).filter(|&opening| function.operand(opening, 0) == test)?;
                let end = function.link(opening).target;
                (function.op(end) == Op::EndIf && !function.link(end).falls_through).then_some((test, end))
            });
            let (test, end) = arm.ok_or_else(|| Error::invalid("a `switch` lacks one of its cases"))?;
            self.state.control.labels[test.index()] = self.label();
            cursor = end;
        }
        let default = self.label();
        let mut entries: Vec<u32> =
            function.operands(value)[1..].iter().map(|&case| first_label + function.immediate(case) as u32).collect();
        let beyond = Edge { label: entries.pop().unwrap_or(default), arguments: 0 };
        let index = self.general(self.operand(value, 0));
        let count = self.constant(entries.len() as u64);
        self.compare(false, index, count.into());
        self.jump(Some(Condition::ABOVE_OR_EQUAL), Destination::Edge(beyond));
        // The table's edges have no room for moves, so a label that another edge reaches gets one in front of it.
        let first_edge = self.program.edges.len() as u32;
        let detour = self.label();
        entries.iter_mut().filter(|label| **label == beyond.label).for_each(|label| *label = detour);
        for label in (first_label..=detour).filter(|&label| label != beyond.label) {
            self.add_edge(Edge { label, arguments: 0 });
        }
        let table = self.program.tables.len() as i32;
        let edges = first_edge..self.program.edges.len() as u32;
        let first_entry = self.program.entries.len() as u32;
        self.program.tables.push(Table { edges, first_entry });
        self.program.entries.append(&mut entries);
        self.push(Shape::Table, isa::JMP, [Reg::NONE, index], Operand::NONE, table);
        self.bind(detour);
        self.jump(None, Destination::Edge(beyond));
        self.bind(first_label);
        Ok(())
    }
}
