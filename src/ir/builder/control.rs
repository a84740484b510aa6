//! The builder's control flow.
//!
//! Callers never write phis. Each edge carries a row of values, the same types on every edge of a
//! construct, and closing the construct gives one merged value for each column. The row of an edge
//! that cannot be taken is ignored.

use crate::ir::columns::pack_range;
use crate::ir::instruction::Instruction;
use crate::ir::{Builder, Column, Flags, Form, Hint, Link, Op, Packed, Properties, Type, Value, Values};
use crate::support::error::Error;
use crate::support::work;

/// The constructs that may be open at once. esbuild nests 3,289.
const MAX_NESTING: usize = 100_000;
/// The values that all edges of a function together may carry. Variables times constructs grows as a square.
const MAX_MERGED: usize = 4_000_000;

/// Ends a unit that has this many constructs open, if that is too many.
#[inline]
pub fn check_nesting(depth: usize) {
    if depth > MAX_NESTING {
        work::stop(Error::limit(format!("control flow nests over {MAX_NESTING} deep")));
    }
}

/// Ends a unit whose edges carry this many values, if that is too many.
#[inline]
pub fn check_merged(values: usize) {
    if values > MAX_MERGED {
        work::stop(Error::limit(format!("control flow merges over {MAX_MERGED} values")));
    }
}

/// An open block or loop, to break out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// The open constructs, and the arm that each value is in.
#[derive(Default)]
pub(super) struct Nesting {
    /// The open constructs are the first `depth`; the others keep their buffers for reuse.
    frames: Vec<Frame>,
    depth: usize,
    arm_of_value: Column<u32>,
    arm_is_open: Vec<bool>,
    arm: u32,
    unreachable: bool,
    /// The values in all rows so far.
    merged: usize,
}

#[derive(Default)]
struct Frame {
    opening: Value,
    /// The last marker so far: the opening one, or `else`.
    latest: Value,
    outer_arm: u32,
    edges: u32,
    /// The rows of the edges so far, one after another. In the scalar form each lane is a column.
    rows: Vec<Value>,
    /// The lanes that each merged value is put together from.
    widths: Vec<u8>,
    loop_phis: Vec<Value>,
}

impl Nesting {
    pub fn reset(&mut self) {
        self.arm_of_value.clear();
        self.arm_is_open.clear();
        self.arm_is_open.push(true);
        self.depth = 0;
        self.arm = 0;
        self.unreachable = false;
        self.merged = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.depth == 0
    }

    #[inline]
    pub fn place_next_value(&mut self) {
        self.arm_of_value.push(self.arm);
    }

    #[inline]
    pub fn is_visible(&self, value: Value) -> bool {
        self.arm_is_open[self.arm_of_value[value] as usize]
    }

    fn open_arm(&mut self) {
        self.arm = self.arm_is_open.len() as u32;
        self.arm_is_open.push(true);
        self.unreachable = false;
    }

    fn close_arm(&mut self) {
        self.arm_is_open[self.arm as usize] = false;
        self.arm = self.frames[self.depth - 1].outer_arm;
    }

    fn count_row(&mut self, values: usize) {
        work::spend(values);
        self.merged += values;
        check_merged(self.merged);
    }

    fn top(&mut self) -> &mut Frame {
        &mut self.frames[self.depth - 1]
    }
}

impl Builder {
    /// False after a `break`, or a construct that nothing leaves by its end. Then only `begin_else` and `end` may follow.
    #[inline]
    pub fn is_reachable(&self) -> bool {
        !self.nesting.unreachable
    }

    /// Whether `value` may be used here.
    #[inline]
    pub fn is_visible(&self, value: Value) -> bool {
        self.nesting.is_visible(value) || self.function.op(value).is(Properties::FLOATING)
    }

    pub fn begin_if(&mut self, condition: Value, hint: Hint) {
        self.open(Op::If, &[condition], hint);
    }

    /// Ends the first arm, whose edge carries `row`. An `if` that merges values needs both arms.
    pub fn begin_else(&mut self, row: &[Value]) {
        let falls_through = self.is_reachable();
        self.add_edge(self.nesting.depth - 1, row);
        self.nesting.close_arm();
        let marker = self.marker(Op::Else, &[], Link { falls_through, ..Link::default() });
        self.link_latest_to(marker);
        self.nesting.open_arm();
    }

    pub fn begin_block(&mut self) -> Label {
        self.open(Op::Block, &[], Hint::None)
    }

    /// Opens a loop. `carried` holds the values for the first trip, and is changed to those of the current one.
    pub fn begin_loop(&mut self, hint: Hint, carried: &mut [Value]) -> Label {
        let mut entry = Vec::new();
        self.split_into(carried, &mut entry);
        self.nesting.count_row(entry.len());
        let label = self.open(Op::Loop, &[], hint);
        self.forget_memory();
        for value in &mut entry {
            *value = self.phi(&[*value, *value]);
        }
        let mut rest = entry.as_slice();
        for value in carried {
            let lanes = rest.split_off(..usize::from(self.width(*value))).expect("a phi for each lane");
            *value = self.vector(lanes);
        }
        self.nesting.top().loop_phis = entry;
        label
    }

    /// Notes the range of one of the values that `begin_loop` has just given.
    pub fn set_range(&mut self, carried: Value, range: (u64, u64)) {
        if let (Op::Phi, Some(packed)) = (self.function.op(carried), pack_range(range)) {
            self.function.set_immediate(carried, packed);
        }
    }

    /// Leaves the block or loop `label` by an edge that carries `row`.
    pub fn break_to(&mut self, label: Label, row: &[Value]) {
        debug_assert!(self.is_reachable());
        let frame = &self.nesting.frames[label.0 as usize];
        let link = Link { target: frame.opening, edge: frame.edges, ..Link::default() };
        self.add_edge(label.0 as usize, row);
        self.marker(Op::Break, &[], link);
        self.nesting.unreachable = true;
    }

    /// Closes the innermost construct and gives the merged values, or none if nothing comes out.
    ///
    /// `row` is for the edge that runs into the end. In a loop that is the back edge, with the next trip's values.
    pub fn end(&mut self, row: &[Value]) -> Values {
        let depth = self.nesting.depth - 1;
        let Frame { opening, latest, .. } = self.nesting.frames[depth];
        let falls_through = self.is_reachable();
        let op = match self.function.op(opening) {
            Op::If => Op::EndIf,
            Op::Block => Op::EndBlock,
            _ => Op::EndLoop,
        };
        if op != Op::EndLoop {
            self.add_edge(depth, row);
        } else if falls_through {
            let mut back = Vec::new();
            self.split_into(row, &mut back);
            for (&phi, value) in self.nesting.frames[depth].loop_phis.iter().zip(back) {
                self.function.set_operand(phi, 1, value);
            }
        }
        if op == Op::EndIf && latest == opening {
            debug_assert!(row.is_empty() || !falls_through, "an `if` that merges values needs both arms");
            self.nesting.top().edges += 1;
        }
        self.nesting.close_arm();
        let edges = self.nesting.top().edges;
        let marker = self.marker(op, &[], Link { target: opening, edge: edges, falls_through, hint: Hint::None });
        self.link_latest_to(marker);
        self.nesting.depth = depth;
        self.nesting.unreachable = edges == 0;
        self.merge(depth)
    }

    fn open(&mut self, op: Op, operands: &[Value], hint: Hint) -> Label {
        debug_assert!(self.is_reachable());
        let opening = self.marker(op, operands, Link { hint, ..Link::default() });
        let nesting = &mut self.nesting;
        if nesting.depth == nesting.frames.len() {
            nesting.frames.push(Frame::default());
        }
        let frame = &mut nesting.frames[nesting.depth];
        frame.opening = opening;
        frame.latest = opening;
        frame.outer_arm = nesting.arm;
        frame.edges = 0;
        frame.rows.clear();
        frame.widths.clear();
        nesting.depth += 1;
        check_nesting(nesting.depth);
        nesting.open_arm();
        Label(nesting.depth as u32 - 1)
    }

    fn marker(&mut self, op: Op, operands: &[Value], link: Link) -> Value {
        let marker =
            self.push(Instruction { op, ty: Type::VOID, flags: Flags::empty(), immediate: link.pack(), operands });
        self.diverge();
        marker
    }

    fn link_latest_to(&mut self, marker: Value) {
        let latest = std::mem::replace(&mut self.nesting.top().latest, marker);
        let link = Link { target: marker, ..self.function.link(latest) };
        self.function.set_immediate(latest, link.pack());
    }

    /// The columns that a value takes in a row.
    fn width(&self, value: Value) -> u8 {
        if self.form() == Form::Scalar { self.ty(value).lanes } else { 1 }
    }

    fn split_into(&mut self, row: &[Value], columns: &mut Vec<Value>) {
        for &value in row {
            match self.width(value) {
                1 => columns.push(value),
                lanes => columns.extend((0..lanes).map(|lane| self.extract(value, lane))),
            }
        }
    }

    fn add_edge(&mut self, depth: usize, row: &[Value]) {
        if !self.is_reachable() {
            return;
        }
        self.nesting.count_row(row.len());
        let mut frame = std::mem::take(&mut self.nesting.frames[depth]);
        if frame.edges == 0 {
            frame.widths.extend(row.iter().map(|&value| self.width(value)));
        }
        debug_assert_eq!(frame.widths.len(), row.len());
        frame.edges += 1;
        self.split_into(row, &mut frame.rows);
        self.nesting.frames[depth] = frame;
    }

    fn merge(&mut self, depth: usize) -> Values {
        if self.nesting.frames[depth].rows.is_empty() {
            return Values::new();
        }
        let mut frame = std::mem::take(&mut self.nesting.frames[depth]);
        let columns = frame.rows.len() / frame.edges as usize;
        for column in 0..columns {
            let operands: Values = frame.rows[column..].iter().step_by(columns).copied().collect();
            frame.rows[column] = self.common_value(&operands).unwrap_or_else(|| self.phi(&operands));
        }
        let mut rest = frame.rows.as_slice();
        let mut next = |width: &u8| rest.split_off(..usize::from(*width)).expect("a column for each lane");
        let merged = frame.widths.iter().map(|width| self.vector(next(width))).collect();
        self.nesting.frames[depth] = frame;
        merged
    }

    /// The one visible value that every edge gives, if there is one.
    fn common_value(&self, operands: &[Value]) -> Option<Value> {
        let mut defined = operands.iter().filter(|&&value| !self.optimizing || self.function.op(value) != Op::Undef);
        let first = *defined.next().unwrap_or(&operands[0]);
        (self.is_visible(first) && defined.all(|&value| value == first)).then_some(first)
    }

    fn phi(&mut self, operands: &[Value]) -> Value {
        self.push(Instruction { op: Op::Phi, ty: self.ty(operands[0]), flags: Flags::empty(), immediate: 0, operands })
    }
}
