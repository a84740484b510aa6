//! Machine IR: the hardware's instructions on virtual registers, in the order that the wave runs them.
//!
//! A [`Temp`] is one dword. Temps made together form a *group*, which gets consecutive registers,
//! and an operand names a run of a group. So taking a vector apart costs nothing, each dword has a
//! life of its own, and building a vector is plain copies that the allocator can coalesce.
//!
//! A temp has one definition, unless it stands for a phi, a saved exec mask or a tied operand.

use std::fmt;

use super::isa::{Extra, Flags, Format, Modifiers, Opcode, Reg, Traits};
use crate::ir::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bank {
    Scalar,
    Vector,
}

/// A virtual register of one dword. The top bit is its bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Temp(u32);

impl Temp {
    #[inline]
    pub fn new(index: usize, bank: Bank) -> Temp {
        Temp(index as u32 | (bank as u32) << 31)
    }
    #[inline]
    pub fn index(self) -> usize {
        (self.0 & !(1 << 31)) as usize
    }

    #[inline]
    pub fn bank(self) -> Bank {
        if self.0 >> 31 == 0 { Bank::Scalar } else { Bank::Vector }
    }

    #[inline]
    pub fn plus(self, dwords: u8) -> Temp {
        Temp(self.0 + u32::from(dwords))
    }
}

/// An operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    None,
    /// The first temp and the length of a run.
    Temp(Temp, u8),
    Fixed(Reg),
    /// A 64-bit integer operand sign-extends it, and a double takes it for its high half.
    Constant(u32),
    /// An image address in separate VGPRs: a start and a length in `MachineProgram::scattered`.
    Scattered(u32, u8),
    /// A VGPR that both halves of a wave64 see, numbered from the end of the ordinary ones.
    Shared(u8),
}

impl Arg {
    pub const EXEC: Arg = Arg::Fixed(Reg::EXEC);
    pub const ZERO: Arg = Arg::Constant(0);
    pub const ONES: Arg = Arg::Constant(u32::MAX);

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Arg::Temp(temp, _) if temp.bank() == Bank::Vector) || matches!(self, Arg::Shared(_))
    }

    /// Part of a run.
    #[inline]
    pub fn slice(self, start: u8, length: u8) -> Arg {
        let Arg::Temp(first, _) = self else { unreachable!("{self:?} is not a run of temps") };
        Arg::Temp(first.plus(start), length)
    }

    /// The temps of a run, or none.
    #[inline]
    pub fn temps(self) -> impl Iterator<Item = Temp> {
        match self {
            Arg::Temp(first, length) => first.0..first.0 + u32::from(length),
            _ => 0..0,
        }
        .map(Temp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The instruction that the opcode names.
    Real,
    /// Moves a dword or a lane mask. From a VGPR to an SGPR it reads the first active lane.
    Copy,
    /// No code: its result starts to live here, as a phi does at its merge.
    Define,
    /// No code: its operand lives up to here, as a phi does on an edge.
    Keep,
    /// The immediate is the label, here and in the next three.
    Label,
    /// A label that a later branch comes back to.
    LoopHeader,
    /// No code: the last branch to the header is before this.
    LoopEnd,
    /// The opcode says on what condition.
    Branch,
    /// The address of the constant data. Clobbers SCC.
    DataAddress,
    /// Waits for the earlier memory accesses that the immediate names, as `Fence` bits.
    Fence,
    /// Dropped by the next pass that copies the list.
    Removed,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Fence: i32 {
        const LDS = 1 << 0;
        const LOADS = 1 << 1;
        const STORES = 1 << 2;
    }
}

bitflags::bitflags! {
    /// What selection knows about an instruction, and later passes could not tell.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Notes: u8 {
        /// Its float result may skip a rounding.
        const CONTRACTS = 1 << 0;
        /// Only the low 16 bits of its result matter.
        const NARROW = 1 << 1;
        /// All lanes agree on its first operand.
        const UNIFORM = 1 << 2;
        /// It is there only to set SCC if its first operand, a mask without inactive lanes, is not zero.
        const ONLY_TESTS = 1 << 3;
        /// No store changes what it loads.
        const READ_ONLY = 1 << 4;
    }
}

/// Operands are as in [`super::isa`], with a tied source always given. An instruction that leaves
/// some lanes or bits of its result as they were has those as one more source, past the opcode's own.
/// From `legalize` on, that source is the result itself.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Inst<O = Opcode> {
    pub results: [Arg; 2],
    pub sources: [Arg; 4],
    pub immediate: i32,
    pub location: Location,
    pub flags: Flags,
    pub modifiers: Modifiers,
    pub extra: Extra,
    pub kind: Kind,
    pub notes: Notes,
    /// It is last, so that an instruction and its row are alike up to here, and one is a plain copy of the other.
    pub opcode: O,
}

/// An instruction as a program stores it: its opcode is in a column of its own.
pub type Row = Inst<()>;

impl Inst {
    #[inline]
    pub fn new(opcode: Opcode, result: Arg, sources: &[Arg]) -> Inst {
        let is_packed = opcode.format() == Format::Vop3p && !opcode.is(Traits::MIXED);
        Inst {
            kind: Kind::Real,
            opcode,
            results: [result, Arg::None],
            sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Arg::None)),
            flags: Flags::empty(),
            modifiers: Modifiers { opsel_hi: if is_packed { 0b111 } else { 0 }, ..Modifiers::default() },
            immediate: 0,
            extra: Extra::None,
            notes: Notes::empty(),
            location: Location::default(),
        }
    }

    #[inline]
    pub fn pseudo(kind: Kind, result: Arg, source: Arg) -> Inst {
        Inst { kind, ..Inst::new(Opcode::s_nop, result, &[source]) }
    }

    #[inline]
    pub fn copy(result: Arg, source: Arg) -> Inst {
        Inst::pseudo(Kind::Copy, result, source)
    }

    /// What the rest of its result is, if it writes only a part.
    #[inline]
    pub fn kept(&self) -> Option<Arg> {
        self.kept_as(self.opcode)
    }

    #[inline]
    pub fn writes_scc(&self) -> bool {
        self.writes_scc_as(self.opcode)
    }

    #[inline]
    pub fn writes_exec(&self) -> bool {
        self.writes_exec_as(self.opcode)
    }

    /// Whether it does anything but compute its temps and SCC.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.has_effect_as(self.opcode)
    }
}

/// A row answers the same questions as an instruction, given its opcode.
impl<O: Copy> Inst<O> {
    #[inline(always)]
    pub fn with_opcode<New>(&self, opcode: New) -> Inst<New> {
        let Inst { results, sources, immediate, location, flags, modifiers, extra, kind, notes, opcode: _ } = *self;
        Inst { results, sources, immediate, location, flags, modifiers, extra, kind, notes, opcode }
    }

    #[inline]
    pub fn kept_as(&self, opcode: Opcode) -> Option<Arg> {
        self.sources.get(opcode.sources().len()).copied().filter(|&kept| kept != Arg::None && self.kind == Kind::Real)
    }

    #[inline]
    pub fn writes_scc_as(&self, opcode: Opcode) -> bool {
        opcode.is(Traits::WRITES_SCC) || self.kind == Kind::DataAddress
    }

    #[inline]
    pub fn writes_exec_as(&self, opcode: Opcode) -> bool {
        opcode.is(Traits::WRITES_EXEC) || matches!(self.results[0], Arg::Fixed(Reg::EXEC | Reg::EXEC_HI))
    }

    #[inline]
    pub fn has_effect_as(&self, opcode: Opcode) -> bool {
        let is_outside =
            matches!(self.results[0], Arg::Fixed(reg) if reg != Reg::NULL) || matches!(self.results[0], Arg::Shared(_));
        is_outside
            || match self.kind {
                Kind::Real => {
                    self.results[0] == Arg::None && !self.writes_scc_as(opcode)
                        || opcode.writes_memory()
                        || opcode.is(Traits::WRITES_EXEC)
                }
                Kind::Copy | Kind::Define | Kind::DataAddress | Kind::Removed => false,
                _ => true,
            }
    }

    /// Calls `visit` with each temp that is read.
    #[inline(always)]
    pub fn for_each_use(&self, scattered: &[Temp], mut visit: impl FnMut(Temp)) {
        // A sparse load may leave its result as it was.
        if self.flags.contains(Flags::TFE) {
            self.results[0].temps().for_each(&mut visit);
        }
        for source in &self.sources {
            if let Arg::Temp(first, length) = *source {
                for_each_in_run(first, length, &mut visit);
            } else if let Arg::Scattered(start, length) = *source {
                for &temp in &scattered[start as usize..][..length.into()] {
                    visit(temp);
                }
            }
        }
    }

    /// What `definitions` gives, in a form that compiles to less.
    #[inline(always)]
    pub fn for_each_definition(&self, mut visit: impl FnMut(Temp)) {
        for result in &self.results {
            if let Arg::Temp(first, length) = *result {
                for_each_in_run(first, length, &mut visit);
            }
        }
    }

    #[inline]
    pub fn definitions(&self) -> impl Iterator<Item = Temp> + use<O> {
        self.results[0].temps().chain(self.results[1].temps())
    }
}

/// Most runs are one temp long, and none is empty.
#[inline(always)]
fn for_each_in_run(mut temp: Temp, length: u8, visit: &mut impl FnMut(Temp)) {
    debug_assert!(length > 0);
    let end = temp.0 + u32::from(length);
    loop {
        visit(temp);
        temp.0 += 1;
        if temp.0 >= end {
            break;
        }
    }
}

/// A temp's group and its place there.
#[derive(Clone, Copy, Debug)]
pub struct Membership {
    pub first: Temp,
    pub length: u8,
    /// Written in lanes that wait in another arm, so it shares its register with nothing.
    pub whole_wave: bool,
    /// Spilling it would gain nothing, or would lose lanes that are switched off at a use.
    pub stays: bool,
    /// It is written only on the edges into its merge, so wherever it can be read it has one value.
    pub is_phi: bool,
    /// It is written by both steps of an interpolation, and nothing reads it between them.
    pub is_interpolated: bool,
    /// Its copies stay, so that it need not have the register of their other side.
    pub is_split: bool,
}

impl fmt::Display for Temp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", if self.bank() == Bank::Vector { 'v' } else { 's' }, self.index())
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Arg::None | Arg::Scattered(..) => f.write_str("off"),
            Arg::Temp(temp, 1) => temp.fmt(f),
            Arg::Temp(temp, length) => write!(f, "{temp}x{length}"),
            Arg::Fixed(Reg::EXEC) => f.write_str("exec"),
            Arg::Fixed(Reg::EXEC_HI) => f.write_str("exec_hi"),
            Arg::Fixed(Reg::M0) => f.write_str("m0"),
            Arg::Fixed(Reg::NULL) => f.write_str("null"),
            Arg::Fixed(reg) if reg.is_vgpr() => write!(f, "v{}", reg.0 - 256),
            Arg::Fixed(reg) => write!(f, "s{}", reg.0),
            Arg::Constant(bits @ 0..=64) => bits.fmt(f),
            Arg::Constant(bits) => write!(f, "{bits:#x}"),
            Arg::Shared(index) => write!(f, "shared{index}"),
        }
    }
}
