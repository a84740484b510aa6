//! What passes ask of a function's instructions, beyond the entry of one column.

use super::instruction::Instruction;
use super::{Code, Link, Op, Packed, Properties, Value};

impl Code {
    /// The position after the last instruction.
    #[inline]
    pub(crate) fn end(&self) -> Value {
        Value(self.len() as u32)
    }

    /// Every value in program order, dead ones included.
    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.len() as u32).map(Value)
    }

    /// The immediate, as the structure that the value's op keeps there.
    #[inline]
    pub(crate) fn fields<P: Packed>(&self, value: Value) -> P {
        P::unpack(self.immediate(value))
    }

    #[inline]
    pub(crate) fn link(&self, marker: Value) -> Link {
        self.fields(marker)
    }

    /// One of an instruction's operands.
    #[inline]
    pub fn operand(&self, value: Value, index: usize) -> Value {
        self.operands(value)[index]
    }

    /// The bits in every lane of a constant, zero-extended. `None` for any other value.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        (self.op(value) == Op::Const).then(|| self.immediate(value))
    }

    /// The marker that closes the construct which `opening` opens.
    #[inline]
    pub(crate) fn closing(&self, opening: Value) -> Value {
        let next = self.link(opening).target;
        if self.op(next) == Op::Else { self.link(next).target } else { next }
    }

    /// The phis that follow a marker.
    #[inline]
    pub(crate) fn phis(&self, marker: Value) -> impl Iterator<Item = Value> + '_ {
        (marker.0 + 1..self.end().0)
            .map(Value)
            .take_while(|&value| self.op(value) == Op::Phi || self.op(value).is(Properties::FLOATING))
            .filter(|&value| self.op(value) == Op::Phi)
    }

    /// The phis at the heads of all loops: the only values that use later ones.
    pub(crate) fn loop_phis(&self) -> impl Iterator<Item = Value> + '_ {
        self.markers().iter().filter(|&&marker| self.op(marker) == Op::Loop).flat_map(|&opening| self.phis(opening))
    }

    /// The last marker or `break` before a value. For a phi, the marker that it follows.
    pub(crate) fn marker_before(&self, value: Value) -> Option<Value> {
        let markers = self.markers();
        markers[..markers.partition_point(|&marker| marker < value)].last().copied()
    }

    /// Whether a phi is at the head of a loop.
    pub(crate) fn is_loop_phi(&self, phi: Value) -> bool {
        self.marker_before(phi).is_some_and(|marker| self.op(marker) == Op::Loop)
    }

    /// The least and the greatest unsigned value of a loop's phi, if they are known.
    pub(crate) fn range(&self, phi: Value) -> Option<(u64, u64)> {
        let immediate = self.immediate(phi);
        (immediate != 0).then(|| (immediate >> 32, (immediate & 0xffff_ffff) - 1))
    }

    #[inline]
    pub(super) fn instruction(&self, value: Value) -> Instruction<'_> {
        Instruction {
            op: self.op(value),
            ty: self.ty(value),
            flags: self.flags(value),
            immediate: self.immediate(value),
            operands: self.operands(value),
        }
    }
}
