//! Which instructions matter, and how often each value is used.

use bevy_ecs::component::Component;

use crate::ir::{Access, Function, Op, Properties, Value};

/// An instruction is live if it has an effect, or a live one uses it or is inside it.
#[derive(Default, Component)]
pub struct Liveness {
    states: Vec<State>,
    /// From a block or loop to its last `break`, and from each `break` to the one before.
    breaks: Vec<Value>,
    pending: Vec<Value>,
}

#[derive(Clone, Copy)]
struct State {
    /// Zero for a dead instruction. A live effect or marker counts as used once.
    uses: u8,
    lanes: u16,
    parent: Value,
}

impl Liveness {
    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.uses(value) != 0
    }

    /// The uses by live instructions, saturating.
    #[inline]
    pub fn uses(&self, value: Value) -> u8 {
        self.states[value.index()].uses
    }

    /// A bit for each lane that is used. Bits past the last lane mean nothing.
    #[inline]
    pub fn used_lanes(&self, value: Value) -> u16 {
        self.states[value.index()].lanes
    }

    /// The opening marker of the innermost construct around `value`, or `NONE`.
    /// A construct's own phis and later markers count as inside it.
    #[inline]
    pub fn parent(&self, value: Value) -> Value {
        self.states[value.index()].parent
    }

    /// The breaks out of a block or loop, last first.
    pub fn breaks(&self, opening: Value) -> impl Iterator<Item = Value> + '_ {
        let next = |value: &Value| Some(self.breaks[value.index()]).filter(|&next| next != Value::NONE);
        std::iter::successors(next(&opening), next)
    }

    pub fn compute(&mut self, function: &Function) {
        crate::work::spend(function.len());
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

    fn find_roots(&mut self, function: &Function) {
        self.states.clear();
        self.breaks.clear();
        self.breaks.resize(function.markers().last().map_or(0, |last| last.index() + 1), Value::NONE);
        let (mut parent, mut phi_owner) = (Value::NONE, Value::NONE);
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
                Op::If | Op::Block | Op::Loop => (parent, phi_owner) = (marker, marker),
                op @ (Op::EndIf | Op::EndBlock | Op::EndLoop) => {
                    // What follows a loop without an exit is unreachable, and must stay so.
                    self.states[parent.index()].uses = u8::from(op == Op::EndLoop && function.link(marker).edge == 0);
                    (parent, phi_owner) = (self.parent(parent), parent);
                }
                Op::Break => {
                    let target = function.link(marker).target.index();
                    self.breaks[marker.index()] = std::mem::replace(&mut self.breaks[target], marker);
                }
                _ => {}
            }
        }
    }

    /// Goes back from `end` as far as the first live instruction that may bring a later one to life, and gives that.
    fn propagate_backwards(&mut self, function: &Function, end: Value) -> Option<Value> {
        let states = &mut self.states[..function.len()];
        for value in (0..end.0).rev().map(Value) {
            let (State { uses, parent, .. }, op) = (states[value.index()], function.op(value));
            if uses == 0 || op.is(Properties::FLOATING) {
                continue;
            } else if matches!(op, Op::Phi | Op::Block | Op::Loop) {
                return Some(value);
            }
            let lanes = lanes_read(function, value);
            for operand in function.operands(value) {
                let state = &mut states[operand.index()];
                (state.uses, state.lanes) = (state.uses.saturating_add(1), state.lanes | lanes);
            }
            if let Some(parent) = states.get_mut(parent.index()) {
                parent.uses |= 1;
            }
        }
        None
    }

    /// Counts a use. What comes after `cursor` has been passed by, so it is queued.
    #[inline]
    fn mark(&mut self, value: Value, cursor: Value) {
        let uses = &mut self.states[value.index()].uses;
        if *uses == 0 && value > cursor {
            self.pending.push(value);
        }
        *uses = uses.saturating_add(1);
    }

    fn propagate(&mut self, function: &Function, value: Value, cursor: Value) {
        let op = function.op(value);
        if op.is(Properties::FLOATING) {
            return;
        }
        for &operand in function.operands(value) {
            self.states[operand.index()].lanes |= lanes_read(function, value);
            self.mark(operand, cursor);
        }
        let parent = self.parent(value);
        if parent != Value::NONE && !self.is_live(parent) {
            self.mark(parent, cursor);
        }
        if matches!(op, Op::Block | Op::Loop) {
            let mut exit = self.breaks[value.index()];
            while exit != Value::NONE {
                self.mark(exit, cursor);
                exit = self.breaks[exit.index()];
            }
        }
    }
}

#[inline]
fn lanes_read(function: &Function, user: Value) -> u16 {
    if function.op(user) == Op::Extract { 1 << function.immediate(user) } else { u16::MAX }
}
