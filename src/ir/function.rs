//! The columns of a function.

use std::fmt;

use bevy_ecs::component::Component;
use bitflags::bitflags;

use super::{Link, Op, Packed, Properties};

/// An instruction and its result: a position in a function's columns.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    /// No value: a filler for dense maps, and the result of an instruction that has none.
    pub const NONE: Value = Value(u32::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The next position in the stream.
    #[inline]
    pub fn next(self) -> Value {
        Value(self.0 + 1)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// The bit size (1, 8, 16, 32 or 64) and lane count (1 to 16) of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub bits: u8,
    pub lanes: u8,
}

impl Type {
    pub const VOID: Type = Type { bits: 0, lanes: 0 };
    pub const BOOL: Type = Type::scalar(1);
    pub const B16: Type = Type::scalar(16);
    pub const B32: Type = Type::scalar(32);
    pub const B64: Type = Type::scalar(64);

    pub const fn scalar(bits: u8) -> Type {
        Type { bits, lanes: 1 }
    }

    pub const fn new(bits: u8, lanes: u8) -> Type {
        Type { bits, lanes }
    }

    /// The type of one lane.
    pub const fn lane(self) -> Type {
        Type::scalar(self.bits)
    }

    /// Ones in the bits of a lane.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits as u32)
    }

    /// The bytes that one lane takes in memory. A boolean takes four.
    pub const fn lane_bytes(self) -> u32 {
        if self.bits == 1 { 4 } else { self.bits as u32 / 8 }
    }

    pub const fn bytes(self) -> u32 {
        self.lane_bytes() * self.lanes as u32
    }
}

bitflags! {
    /// Permissions and promises on one instruction. With none, it means exactly what its op says.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// The sign of a zero does not matter.
        const NO_SIGNED_ZERO = 1 << 0;
        /// Operands and result may be assumed not to be NaN.
        const NO_NAN = 1 << 1;
        /// Operands and result may be assumed not to be infinite.
        const NO_INFINITY = 1 << 2;
        /// May be fused with its neighbours, skipping a rounding.
        const CONTRACT = 1 << 3;
        /// May be rewritten by the algebra of real numbers.
        const REASSOCIATE = 1 << 4;
        /// A denormal may be flushed or kept.
        const ANY_DENORMAL = 1 << 5;
        /// The sum, difference, product or left shift fits as an unsigned number.
        const NO_UNSIGNED_WRAP = 1 << 6;
        /// The source's `mediump`.
        const RELAXED = 1 << 7;
        /// A descriptor's index may differ between lanes.
        const NON_UNIFORM = 1 << 8;
    }
}

impl Flags {
    /// Every float permission.
    pub const FAST_FLOAT: Flags = Flags::from_bits_retain(0b11_1111);

    /// Those of the flags that mean something on `op`.
    #[inline]
    pub fn on(self, op: Op) -> Flags {
        self & match op {
            Op::Iadd | Op::Isub | Op::Imul | Op::Ishl => Flags::NO_UNSIGNED_WRAP | Flags::RELAXED,
            Op::Descriptor => Flags::NON_UNIFORM,
            Op::Opaque | Op::OpaqueConvergent | Op::OpaqueEffect => Flags::all(),
            _ if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) => Flags::FAST_FLOAT | Flags::RELAXED,
            _ if op.is(Properties::ARITHMETIC) || op == Op::Image => Flags::RELAXED,
            _ => Flags::empty(),
        }
    }
}

/// A line of one of the shader's source files. Line 0 is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(u32);

impl Location {
    const LINE_BITS: u32 = 22;

    /// The location is unknown past 1,023 files or 4 million lines.
    pub fn new(file: u32, line: u32) -> Location {
        let fits = line >> Self::LINE_BITS == 0 && file >> (32 - Self::LINE_BITS) == 0;
        Location(if fits && line != 0 { file << Self::LINE_BITS | line } else { 0 })
    }

    /// An index into [`super::Shader::files`].
    pub fn file(self) -> u32 {
        self.0 >> Self::LINE_BITS
    }

    pub fn line(self) -> u32 {
        self.0 & ((1 << Self::LINE_BITS) - 1)
    }
}

/// A function's instructions, as columns indexed by [`Value`].
#[derive(Clone, Debug, Default, Component)]
pub struct Function {
    ops: Vec<Op>,
    types: Vec<Type>,
    flags: Vec<Flags>,
    immediates: Vec<u64>,
    locations: Vec<Location>,
    /// Where each instruction's operands start and end in `operands`.
    operand_ranges: Vec<(u32, u32)>,
    operands: Vec<Value>,
    /// The control instructions, in order. A phi finds its marker here, without a walk past all the other phis.
    markers: Vec<Value>,
}

impl Function {
    #[inline]
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    /// The position after the last instruction.
    #[inline]
    pub fn end(&self) -> Value {
        Value(self.ops.len() as u32)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.ops.len() as u32).map(Value)
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.ops[value.index()]
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        self.flags[value.index()]
    }

    #[inline]
    pub fn immediate(&self, value: Value) -> u64 {
        self.immediates[value.index()]
    }

    /// The immediate, as the structure that the value's op keeps there.
    #[inline]
    pub fn fields<P: Packed>(&self, value: Value) -> P {
        P::unpack(self.immediate(value))
    }

    #[inline]
    pub fn link(&self, marker: Value) -> Link {
        self.fields(marker)
    }

    #[inline]
    pub fn location(&self, value: Value) -> Location {
        self.locations[value.index()]
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let (start, end) = self.operand_ranges[value.index()];
        &self.operands[start as usize..end as usize]
    }

    #[inline]
    pub fn operand(&self, value: Value, index: usize) -> Value {
        self.operands(value)[index]
    }

    /// The bits in every lane of a constant, zero-extended.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        (self.op(value) == Op::Const).then(|| self.immediate(value))
    }

    /// The marker that closes the construct which `opening` opens.
    #[inline]
    pub fn closing(&self, opening: Value) -> Value {
        let next = self.link(opening).target;
        if self.op(next) == Op::Else { self.link(next).target } else { next }
    }

    /// The phis that follow a marker.
    #[inline]
    pub fn phis(&self, marker: Value) -> impl Iterator<Item = Value> + '_ {
        (marker.0 + 1..self.end().0)
            .map(Value)
            .take_while(|&value| self.op(value) == Op::Phi || self.op(value).is(Properties::FLOATING))
            .filter(|&value| self.op(value) == Op::Phi)
    }

    /// The last marker or `break` before a value. For a phi, the marker that it follows.
    pub fn marker_before(&self, value: Value) -> Option<Value> {
        self.markers[..self.markers.partition_point(|&marker| marker < value)].last().copied()
    }

    /// Whether a phi is at the head of a loop.
    pub fn is_loop_phi(&self, phi: Value) -> bool {
        self.marker_before(phi).is_some_and(|marker| self.op(marker) == Op::Loop)
    }

    /// The least and the greatest unsigned value of a loop's phi, if they are known.
    pub fn range(&self, phi: Value) -> Option<(u64, u64)> {
        let immediate = self.immediate(phi);
        (immediate != 0).then(|| (immediate >> 32, (immediate & 0xffff_ffff) - 1))
    }

    /// Notes a range in a phi's immediate, if it fits there.
    pub fn set_range(&mut self, phi: Value, (least, greatest): (u64, u64)) {
        if greatest < u32::MAX.into() {
            self.immediates[phi.index()] = least << 32 | (greatest + 1);
        }
    }

    /// Takes permissions away from every instruction.
    pub fn clear_flags(&mut self, flags: Flags) {
        self.flags.iter_mut().for_each(|own| own.remove(flags));
    }

    /// Empties the function and keeps its buffers.
    pub fn clear(&mut self) {
        self.ops.clear();
        self.types.clear();
        self.flags.clear();
        self.immediates.clear();
        self.locations.clear();
        self.operand_ranges.clear();
        self.operands.clear();
        self.markers.clear();
    }

    #[inline]
    pub(super) fn push(&mut self, instruction: Instruction, location: Location) -> Value {
        let value = self.end();
        let start = self.operands.len() as u32;
        // Operand lists are short: a loop beats the call that `extend_from_slice` makes.
        for &operand in instruction.operands {
            self.operands.push(operand);
        }
        self.operand_ranges.push((start, self.operands.len() as u32));
        if instruction.op.is(Properties::CONTROL) {
            self.markers.push(value);
        }
        self.ops.push(instruction.op);
        self.types.push(instruction.ty);
        self.flags.push(instruction.flags);
        self.immediates.push(instruction.immediate);
        self.locations.push(location);
        value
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

    pub(super) fn set_link(&mut self, marker: Value, link: Link) {
        self.immediates[marker.index()] = link.pack();
    }

    pub(super) fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        self.operands[self.operand_ranges[value.index()].0 as usize + index] = operand;
    }
}

/// One row of the columns: all that makes two instructions the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Instruction<'a> {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub immediate: u64,
    pub operands: &'a [Value],
}
