//! Replacements for single instructions: the decisions of a user's pass.

use bevy_ecs::component::Component;
use rustc_hash::FxHashMap;

use crate::ir::{Op, Properties, Type, Value, Values};
use crate::support::work;

/// The number of the first new instruction. No function has this many values.
const FIRST_NEW: u32 = 1 << 31;

/// The column in which a pass says what is to take an instruction's place.
///
/// Nothing changes until the round's sweep, which builds each replacement where the instruction stood, and folds and
/// simplifies it like any other code. What is left without a use goes away.
#[derive(Default, Component)]
pub struct Edits {
    new: Vec<NewInstruction>,
    replacements: FxHashMap<Value, Value>,
}

pub(super) struct NewInstruction {
    pub op: Op,
    pub ty: Type,
    pub operands: Values,
    pub immediate: u64,
}

impl Edits {
    /// A constant with these bits in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.emit(Op::Const, ty, &[], bits & ty.mask())
    }

    /// A new instruction, for use in [`replace`](Self::replace) or as an operand of another new one.
    ///
    /// The immediate of arithmetic is 0. Other operands must be live, and visible at the instruction that is replaced.
    ///
    /// # Panics
    ///
    /// For a phi or control flow.
    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u64) -> Value {
        assert!(op != Op::Phi && !op.is(Properties::CONTROL), "an edit cannot make `{}`", op.name());
        let next = Value(FIRST_NEW + self.new.len() as u32);
        assert!(operands.iter().all(|&operand| operand < next), "an operand is no value");
        self.new.push(NewInstruction { op, ty, operands: operands.into(), immediate });
        next
    }

    /// Puts `new`, an earlier value or a new instruction, in the place of `old`, which is no constant, phi or control
    /// flow. New instructions get the line and the float permissions of `old`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replacements.insert(old, new);
        work::count_decisions(1);
    }

    /// Drops an effect that gives no value.
    pub(super) fn remove(&mut self, effect: Value) {
        self.replace(effect, Value::NONE);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// The instructions that are to be replaced.
    pub(super) fn replaced(&self) -> impl Iterator<Item = Value> {
        self.replacements.keys().copied()
    }

    pub(super) fn replacement(&self, old: Value) -> Option<Value> {
        self.replacements.get(&old).copied()
    }

    /// `None` for a value of the function.
    pub(super) fn new_instruction(&self, value: Value) -> Option<&NewInstruction> {
        self.new.get(value.0.checked_sub(FIRST_NEW)? as usize)
    }

    pub(super) fn clear(&mut self) {
        self.new.clear();
        self.replacements.clear();
    }
}
