//! Values, and the small properties of each: its type, its flags and its line.

use std::fmt;

use bitflags::bitflags;

use super::{Op, Properties};

/// An instruction and its result: a position in a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    /// No value: a filler for dense maps, and the result of an instruction that has none.
    pub(crate) const NONE: Value = Value(u32::MAX);

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    /// The next position in the stream.
    #[inline]
    pub(crate) fn next(self) -> Value {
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
    /// Of one lane.
    pub bits: u8,
    /// 1 for a scalar.
    pub lanes: u8,
}

impl Type {
    /// That of an instruction without a result.
    pub const VOID: Type = Type { bits: 0, lanes: 0 };
    pub(crate) const BOOL: Type = Type::scalar(1);
    pub(crate) const B16: Type = Type::scalar(16);
    pub(crate) const B32: Type = Type::scalar(32);
    pub(crate) const B64: Type = Type::scalar(64);

    pub(crate) const fn scalar(bits: u8) -> Type {
        Type { bits, lanes: 1 }
    }

    pub(crate) const fn new(bits: u8, lanes: u8) -> Type {
        Type { bits, lanes }
    }

    /// The type of one lane.
    pub(crate) const fn lane(self) -> Type {
        Type::scalar(self.bits)
    }

    /// Ones in the bits of a lane.
    #[inline]
    pub(crate) const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits as u32)
    }

    /// The bytes that one lane takes in memory. A boolean takes four.
    pub(crate) const fn lane_bytes(self) -> u32 {
        if self.bits == 1 { 4 } else { self.bits as u32 / 8 }
    }

    pub(crate) const fn bytes(self) -> u32 {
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
    pub(crate) const FAST_FLOAT: Flags = Flags::from_bits_retain(0b11_1111);

    /// Those of the flags that mean something on `op`.
    #[inline]
    pub(crate) fn on(self, op: Op) -> Flags {
        const MEANINGFUL: [Flags; Op::ALL.len()] = {
            let mut table = [Flags::empty(); Op::ALL.len()];
            let mut index = 0;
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
    pub(crate) fn new(file: u32, line: u32) -> Location {
        let fits = line >> Self::LINE_BITS == 0 && file >> (32 - Self::LINE_BITS) == 0;
        Location(if fits && line != 0 { file << Self::LINE_BITS | line } else { 0 })
    }

    /// The number of its file among the shader's.
    pub fn file(self) -> u32 {
        self.0 >> Self::LINE_BITS
    }

    /// From 1.
    pub fn line(self) -> u32 {
        self.0 & ((1 << Self::LINE_BITS) - 1)
    }
}
