//! The instructions of a function.

use std::fmt;

use bevy_ecs::component::Component;
use bitflags::bitflags;

use super::{Link, Op, Packed, Properties};

/// An instruction and its result: a position in a function.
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
#[repr(C, align(2))]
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
        /// In the vector form, a `mediump` integer: the result may be cut to 16 bits and extended by its sign.
        /// No rule passes this or the next one on, since a replacement's steps may need all their bits.
        const RELAXED_SIGNED = 1 << 9;
        /// The same, extended by zeros.
        const RELAXED_UNSIGNED = 1 << 10;
    }
}

impl Flags {
    /// Every float permission.
    pub const FAST_FLOAT: Flags = Flags::from_bits_retain(0b11_1111);

    /// Those of the flags that mean something on `op`.
    #[inline]
    pub fn on(self, op: Op) -> Flags {
        const MEANINGFUL: [Flags; Op::ALL.len()] = {
            let (mut table, mut index) = ([Flags::empty(); Op::ALL.len()], 0);
            while index < table.len() {
                table[index] = Flags::meaningful_on(Op::ALL[index]);
                index += 1;
            }
            table
        };
        self & MEANINGFUL[op as usize]
    }

    const fn meaningful_on(op: Op) -> Flags {
        let relaxed = Flags::RELAXED.union(Flags::RELAXED_SIGNED).union(Flags::RELAXED_UNSIGNED);
        match op {
            Op::Iadd | Op::Isub | Op::Imul | Op::Ishl => Flags::NO_UNSIGNED_WRAP.union(relaxed),
            Op::Descriptor => Flags::NON_UNIFORM,
            Op::Opaque | Op::OpaqueConvergent | Op::OpaqueEffect => Flags::all(),
            Op::Image => Flags::RELAXED,
            _ if op.is(Properties::FLOAT_OPERANDS.union(Properties::FLOAT_RESULT)) => Flags::FAST_FLOAT.union(relaxed),
            _ if op.is(Properties::ARITHMETIC) => relaxed,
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

/// The operands that a row holds itself.
const INLINE: usize = 4;
/// The count of a row whose operands are in `Function::long_lists`.
const LONG: u8 = u8::MAX;

/// All that makes two instructions the same. Whoever reads one of these fields reads most of them, so they share half a
/// cache line and one bounds check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(32))]
pub(super) struct Row {
    pub op: Op,
    pub count: u8,
    pub ty: Type,
    pub flags: Flags,
    pub immediate: u64,
    /// Filled up with `NONE`. Of a long list, its start and its end.
    pub operands: [Value; INLINE],
}

impl Row {
    /// `None` if the operands do not fit.
    #[inline(always)]
    pub fn new(Instruction { op, ty, flags, immediate, operands }: Instruction) -> Option<Row> {
        const NONE: Value = Value::NONE;
        let inline = match *operands {
            [] => [NONE; INLINE],
            [a] => [a, NONE, NONE, NONE],
            [a, b] => [a, b, NONE, NONE],
            [a, b, c] => [a, b, c, NONE],
            [a, b, c, d] => [a, b, c, d],
            _ => return None,
        };
        Some(Row { op, count: operands.len() as u8, ty, flags, immediate, operands: inline })
    }

    /// A row without an immediate. The operands are filled up with `NONE`.
    #[inline(always)]
    pub fn plain(op: Op, ty: Type, flags: Flags, [a, b, c]: [Value; 3], count: usize) -> Row {
        Row { op, count: count as u8, ty, flags, immediate: 0, operands: [a, b, c, Value::NONE] }
    }
}

/// A function's instructions, indexed by [`Value`].
#[derive(Clone, Debug, Default, Component)]
pub struct Function {
    rows: Vec<Row>,
    locations: Vec<Location>,
    long_lists: Vec<Value>,
    /// The control instructions, in order. A phi finds its marker here, without a walk past all the other phis.
    markers: Vec<Value>,
}

impl Function {
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The position after the last instruction.
    #[inline]
    pub fn end(&self) -> Value {
        Value(self.rows.len() as u32)
    }

    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.rows.len() as u32).map(Value)
    }

    /// The markers and breaks, in order.
    #[inline]
    pub fn markers(&self) -> &[Value] {
        &self.markers
    }

    #[inline]
    pub(super) fn row(&self, value: Value) -> &Row {
        &self.rows[value.index()]
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.row(value).op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.row(value).ty
    }

    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        self.row(value).flags
    }

    #[inline]
    pub fn immediate(&self, value: Value) -> u64 {
        self.row(value).immediate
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
        let row = self.row(value);
        match row.operands.get(..row.count.into()) {
            Some(inline) => inline,
            None => &self.long_lists[row.operands[0].index()..row.operands[1].index()],
        }
    }

    /// The operands of an instruction that has at most four, filled up with `NONE`.
    #[inline]
    pub fn few_operands(&self, value: Value) -> [Value; INLINE] {
        self.row(value).operands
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

    /// The phis at the heads of all loops: the only values that use later ones.
    pub fn loop_phis(&self) -> impl Iterator<Item = Value> + '_ {
        self.markers.iter().filter(|&&marker| self.op(marker) == Op::Loop).flat_map(|&opening| self.phis(opening))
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
            self.rows[phi.index()].immediate = least << 32 | (greatest + 1);
        }
    }

    /// Takes permissions away from every instruction.
    pub fn clear_flags(&mut self, flags: Flags) {
        self.rows.iter_mut().for_each(|row| row.flags.remove(flags));
    }

    /// Empties the function and keeps its buffers.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.locations.clear();
        self.long_lists.clear();
        self.markers.clear();
    }

    pub(super) fn push(&mut self, instruction: Instruction, location: Location) -> Value {
        let row = Row::new(instruction).unwrap_or_else(|| {
            let Instruction { op, ty, flags, immediate, operands } = instruction;
            let start = Value(self.long_lists.len() as u32);
            self.long_lists.extend_from_slice(operands);
            let operands = [start, Value(self.long_lists.len() as u32), Value::NONE, Value::NONE];
            Row { op, count: LONG, ty, flags, immediate, operands }
        });
        if row.op.is(Properties::CONTROL) {
            self.markers.push(self.end());
        }
        self.push_row(row, location)
    }

    /// The row must not be a marker's.
    #[inline(always)]
    pub(super) fn push_row(&mut self, row: Row, location: Location) -> Value {
        let value = self.end();
        self.rows.push(row);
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
        self.rows[marker.index()].immediate = link.pack();
    }

    pub(super) fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        match &mut self.rows[value.index()] {
            Row { count: LONG, operands, .. } => self.long_lists[operands[0].index() + index] = operand,
            row => row.operands[index] = operand,
        }
    }
}

/// An instruction that is not in a function yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Instruction<'a> {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub immediate: u64,
    pub operands: &'a [Value],
}
