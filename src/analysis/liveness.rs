//! Which instructions matter, and how often each value is used.

use std::ops::Index;

use bevy_ecs::component::Component;

use crate::ir::{Access, Code, Column, Op, Properties, Value};
use crate::support::Functions;

/// Marks what is live, and counts uses.
pub fn liveness(functions: Functions<(Code, &mut Uses)>) {
    for (code, uses) in functions {
        uses.compute(&code);
    }
}

/// The column of how often live instructions use each value, up to 255. It is 0 for a dead value.
///
/// An instruction is live if it has an effect, or a live one uses it or is inside it. An effect counts as used once.
#[derive(Default, Component)]
pub struct Uses {
    states: Column<State>,
    /// From a block or loop to its last `break`, and from each `break` to the one before.
    breaks: Column<Value>,
    pending: Vec<Value>,
}

impl Index<Value> for Uses {
    type Output = u8;

    #[inline]
    fn index(&self, value: Value) -> &u8 {
        &self.states[value].uses
    }
}

#[derive(Clone, Copy)]
struct State {
    /// Zero for a dead instruction. A live effect or marker counts as used once.
    uses: u8,
    lanes: u16,
    parent: Value,
}

impl Uses {
    pub(crate) fn of(function: &Code) -> Self {
        let mut uses = Self::default();
        uses.compute(function);
        uses
    }

    /// Whether the value is needed.
    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self[value] != 0
    }

    /// Whether it is live, or is a later marker of a live construct. Those values are a function by themselves.
    pub(crate) fn is_kept(&self, function: &Code, value: Value) -> bool {
        let is_later_marker = matches!(function.op(value), Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop);
        self.is_live(if is_later_marker { self.parent(value) } else { value })
    }

    /// A bit for each lane that is used. Bits past the last lane mean nothing.
    #[inline]
    pub(crate) fn used_lanes(&self, value: Value) -> u16 {
        self.states[value].lanes
    }

    /// The opening marker of the innermost construct around `value`, or `NONE`.
    /// A construct's own phis and later markers count as inside it.
    #[inline]
    pub(crate) fn parent(&self, value: Value) -> Value {
        self.states[value].parent
    }

    /// The breaks out of a block or loop, last first.
    pub(crate) fn breaks(&self, opening: Value) -> impl Iterator<Item = Value> + '_ {
        let next = |&value: &Value| Some(self.breaks[value]).filter(|&next| next != Value::NONE);
        std::iter::successors(next(&opening), next)
    }

    pub(crate) fn compute(&mut self, function: &Code) {
        crate::support::work::spend(function.len());
        self.find_roots(function);
        // Uses follow definitions, except along back edges and from a construct to its breaks.
        let mut end = function.end();
        while let Some(cursor) = self.propagate_backwards(function, end) {
            self.propagate(function, cursor, cursor);
            while let Some(value) = self.pending.pop() {
                self.propagate(function, value, cursor);
            }
            end = cursor;
        }
    }

    fn find_roots(&mut self, function: &Code) {
        self.states.clear();
        self.breaks.reset(function.markers().last().map_or(0, |last| last.index() + 1), Value::NONE);
        let mut parent = Value::NONE;
        let mut phi_owner = Value::NONE;
        for &marker in function.markers().iter().chain([&function.end()]) {
            let start = self.states.len() as u32;
            self.states.extend((start..marker.0).map(Value).map(|value| {
                let op = function.op(value);
                // A loop that polls memory waits for another invocation.
                let is_root = op.is(Properties::EFFECT) || op == Op::Load && function.fields::<Access>(value).coherent;
                State { uses: is_root.into(), lanes: 0, parent: if op == Op::Phi { phi_owner } else { parent } }
            }));
            if marker == function.end() {
                break;
            }
            self.states.push(State { uses: 0, lanes: 0, parent });
            match function.op(marker) {
                Op::If | Op::Block | Op::Loop => {
                    parent = marker;
                    phi_owner = marker;
                }
                op @ (Op::EndIf | Op::EndBlock | Op::EndLoop) => {
                    // What follows a loop without an exit is unreachable, and must stay so.
                    self.states[parent].uses = u8::from(op == Op::EndLoop && function.link(marker).edge == 0);
                    phi_owner = parent;
                    parent = self.parent(parent);
                }
                Op::Break => {
                    let target = function.link(marker).target;
                    self.breaks[marker] = std::mem::replace(&mut self.breaks[target], marker);
                }
                _ => {}
            }
        }
    }

    /// Goes back from `end` as far as the first live instruction that may bring a later one to life, and gives that.
    fn propagate_backwards(&mut self, function: &Code, end: Value) -> Option<Value> {
        let states = &mut self.states;
        for value in (0..end.0).rev().map(Value) {
            let State { uses, parent, .. } = states[value];
            let op = function.op(value);
            if uses == 0 || op.is(Properties::FLOATING) {
                continue;
            } else if matches!(op, Op::Phi | Op::Block | Op::Loop) {
                return Some(value);
            }
            let lanes = lanes_read(function, value);
            for &operand in function.operands(value) {
                let state = &mut states[operand];
                state.uses = state.uses.saturating_add(1);
                state.lanes |= lanes;
            }
            if let Some(parent) = states.get_mut(parent) {
                parent.uses |= 1;
            }
        }
        None
    }

    /// Counts a use. What comes after `cursor` has been passed by, so it is queued.
    #[inline]
    fn mark(&mut self, value: Value, cursor: Value) {
        let uses = &mut self.states[value].uses;
        if *uses == 0 && value > cursor {
            self.pending.push(value);
        }
        *uses = uses.saturating_add(1);
    }

    fn propagate(&mut self, function: &Code, value: Value, cursor: Value) {
        let op = function.op(value);
        if op.is(Properties::FLOATING) {
            return;
        }
        for &operand in function.operands(value) {
            self.states[operand].lanes |= lanes_read(function, value);
            self.mark(operand, cursor);
        }
        let parent = self.parent(value);
        if parent != Value::NONE && !self.is_live(parent) {
            self.mark(parent, cursor);
        }
        if matches!(op, Op::Block | Op::Loop) {
            let mut exit = self.breaks[value];
            while exit != Value::NONE {
                self.mark(exit, cursor);
                exit = self.breaks[exit];
            }
        }
    }
}

#[inline]
fn lanes_read(function: &Code, user: Value) -> u16 {
    if function.op(user) == Op::Extract { 1 << function.immediate(user) } else { u16::MAX }
}
