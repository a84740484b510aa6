//! Which instructions matter, and how often each value is used.

use bevy_ecs::component::Component;

use crate::ir::{Access, Function, Op, Properties, Value};

/// An instruction is live if it has an effect, or a live one uses it or is inside it.
#[derive(Default, Component)]
pub struct Liveness {
    /// Zero for a dead instruction. A live effect or marker counts as used once.
    uses: Vec<u8>,
    lanes: Vec<u16>,
    parents: Vec<Value>,
    /// From a block or loop to its last `break`, and from each `break` to the one before.
    breaks: Vec<Value>,
    pending: Vec<Value>,
}

impl Liveness {
    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.uses[value.index()] != 0
    }

    /// The uses by live instructions, saturating.
    #[inline]
    pub fn uses(&self, value: Value) -> u8 {
        self.uses[value.index()]
    }

    /// A bit for each lane that is used. Bits past the last lane mean nothing.
    #[inline]
    pub fn used_lanes(&self, value: Value) -> u16 {
        self.lanes[value.index()]
    }

    /// The opening marker of the innermost construct around `value`, or `NONE`.
    /// A construct's own phis and later markers count as inside it.
    #[inline]
    pub fn parent(&self, value: Value) -> Value {
        self.parents[value.index()]
    }

    /// The breaks out of a block or loop, last first.
    pub fn breaks(&self, opening: Value) -> impl Iterator<Item = Value> + '_ {
        let next = |value: &Value| Some(self.breaks[value.index()]).filter(|&next| next != Value::NONE);
        std::iter::successors(next(&opening), next)
    }

    pub fn compute(&mut self, function: &Function) {
        crate::work::spend(function.len());
        self.uses.clear();
        self.uses.resize(function.len(), 0);
        self.lanes.clear();
        self.lanes.resize(function.len(), 0);
        self.breaks.clear();
        self.breaks.resize(function.len(), Value::NONE);
        self.find_roots(function);
        // Uses follow definitions, except along back edges and from a construct to its breaks.
        for cursor in function.values().rev() {
            if self.is_live(cursor) {
                self.propagate(function, cursor, cursor);
                while let Some(value) = self.pending.pop() {
                    self.propagate(function, value, cursor);
                }
            }
        }
    }

    fn find_roots(&mut self, function: &Function) {
        self.parents.clear();
        let (mut parent, mut phi_owner) = (Value::NONE, Value::NONE);
        for value in function.values() {
            let op = function.op(value);
            self.parents.push(if op == Op::Phi { phi_owner } else { parent });
            match op {
                Op::If | Op::Block | Op::Loop => (parent, phi_owner) = (value, value),
                Op::EndIf | Op::EndBlock | Op::EndLoop => {
                    // What follows a loop without an exit is unreachable, and must stay so.
                    self.uses[parent.index()] = u8::from(op == Op::EndLoop && function.link(value).edge == 0);
                    (parent, phi_owner) = (self.parent(parent), parent);
                }
                Op::Break => {
                    let target = function.link(value).target.index();
                    self.breaks[value.index()] = std::mem::replace(&mut self.breaks[target], value);
                }
                // A loop that polls memory waits for another invocation.
                Op::Load => self.uses[value.index()] = function.fields::<Access>(value).coherent.into(),
                _ => self.uses[value.index()] = op.is(Properties::EFFECT).into(),
            }
        }
    }

    /// Counts a use. What comes after `cursor` has been passed by, so it is queued.
    #[inline]
    fn mark(&mut self, value: Value, cursor: Value) {
        let uses = &mut self.uses[value.index()];
        if *uses == 0 && value > cursor {
            self.pending.push(value);
        }
        *uses = uses.saturating_add(1);
    }

    #[inline]
    fn propagate(&mut self, function: &Function, value: Value, cursor: Value) {
        let op = function.op(value);
        if op.is(Properties::FLOATING) {
            return;
        }
        let lanes = if op == Op::Extract { 1 << function.immediate(value) } else { u16::MAX };
        for &operand in function.operands(value) {
            self.lanes[operand.index()] |= lanes;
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
