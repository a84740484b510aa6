//! What the table says about an opcode.

use std::sync::LazyLock;

use super::table::TABLE;
use super::{Generation, Opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    /// VOP1, VOP2, VOPC and VOP3. Which of them an opcode has depends on the generation.
    Valu,
    Vop3p,
    Vintrp,
    Vinterp,
    Ldsdir,
    Ds,
    Mubuf,
    Mtbuf,
    Flat,
    Global,
    Scratch,
    Mimg,
    Exp,
}

impl Format {
    #[inline]
    pub fn is_scalar_alu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc)
    }

    #[inline]
    pub fn is_vector_alu(self) -> bool {
        matches!(self, Self::Valu | Self::Vop3p | Self::Vintrp | Self::Vinterp)
    }

    /// Whether it is arithmetic that neither interpolates nor waits.
    #[inline]
    pub fn is_plain_arithmetic(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopc | Self::Valu | Self::Vop3p)
    }

    #[inline]
    pub fn is_vector_memory(self) -> bool {
        matches!(self, Self::Mubuf | Self::Mtbuf | Self::Flat | Self::Global | Self::Scratch | Self::Mimg)
    }

    /// Whether the instruction runs once for the wave, whatever exec holds.
    #[inline]
    pub fn is_scalar(self) -> bool {
        self.is_scalar_alu() || matches!(self, Self::Sopp | Self::Smem)
    }
}

/// The type of an operand. `B` is bits or an unsigned number.
///
/// `I16`, `I32` and `I64` are used only where the sign matters to a comparison, or to the extension of a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B16,
    I16,
    F16,
    B32,
    I32,
    F32,
    PackedB16,
    PackedF16,
    B64,
    I64,
    F64,
    B96,
    B128,
    B256,
    B512,
    /// A bit for each lane, in one SGPR or two.
    Mask,
    /// An address or texel whose length depends on the instruction's fields.
    Variable,
}

impl Type {
    /// Whether a source takes neg and abs, and a result omod.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::PackedF16)
    }

    #[inline]
    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::I16 | Self::F16)
    }

    /// The registers that it takes, or 0 for `Mask` and `Variable`.
    #[inline]
    pub fn dwords(self) -> u8 {
        match self {
            Self::Mask | Self::Variable => 0,
            Self::B64 | Self::I64 | Self::F64 => 2,
            Self::B96 => 3,
            Self::B128 => 4,
            Self::B256 => 8,
            Self::B512 => 16,
            _ => 1,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u64 {
        /// The first two sources can be exchanged.
        const COMMUTATIVE = 1 << 0;
        const READS_SCC = 1 << 1;
        const WRITES_SCC = 1 << 2;
        /// On scalar opcodes only; see [`Opcode::reads_exec`].
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        /// Reads vcc without naming it.
        const READS_VCC = 1 << 5;
        const READS_M0 = 1 << 6;
        /// The last source is the result's register.
        const TIED = 1 << 7;
        const BRANCH = 1 << 8;
        /// One source is always a literal.
        const LITERAL = 1 << 9;
        /// Has no VOP3 encoding.
        const SHORT_ONLY = 1 << 10;
        /// A vector opcode whose first result is one SGPR.
        const SCALAR_RESULT = 1 << 11;
        const TRANSCENDENTAL = 1 << 12;
        /// `opsel_hi` says which sources are f16, and `opsel` which half.
        const MIXED = 1 << 13;
        /// An integer opcode that takes `CLAMP`, from gfx803 on.
        const SATURATES = 1 << 32;
        /// It multiplies matrices that all lanes of the wave hold.
        const MATRIX = 1 << 33;
        /// It tests a ray against a node of an acceleration structure.
        const RAY = 1 << 34;

        const LOAD = 1 << 14;
        const STORE = 1 << 15;
        const BYTE = 1 << 16;
        const SHORT = 1 << 17;
        const SIGNED = 1 << 18;
        /// Works on this half of the data register, and keeps the other.
        const LOW_HALF = 1 << 19;
        const HIGH_HALF = 1 << 20;
        /// Converts from or to the buffer's format.
        const FORMATTED = 1 << 21;
        /// Two LDS accesses, with offsets counted in elements, or in 64 elements.
        const PAIRED = 1 << 22;
        const STRIDE_64 = 1 << 23;

        // The parts of an image address, in their order. The coordinates come before `LOD`.
        const OFFSET = 1 << 24;
        const BIAS = 1 << 25;
        const COMPARE = 1 << 26;
        const DERIVATIVES = 1 << 27;
        const LOD = 1 << 28;
        const LOD_CLAMP = 1 << 29;
        const LOD_ZERO = 1 << 30;
        const GATHER = 1 << 31;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Subtract,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    /// Counts up, and wraps to 0 past the operand.
    Increment,
    /// Counts down, and wraps to the operand past 0.
    Decrement,
    AddFloat,
    MinFloat,
    MaxFloat,
}

pub(super) const MISSING: u16 = u16::MAX;

pub(super) struct Signature {
    results: &'static [Type],
    sources: &'static [Type],
}

impl Signature {
    pub(super) const fn new(results: &'static [Type], sources: &'static [Type]) -> Self {
        Self { results, sources }
    }
}

pub(super) struct Info {
    pub name: &'static str,
    pub format: Format,
    pub signature: Signature,
    pub numbers: [u16; Generation::COUNT],
    pub traits: Traits,
    pub twin: Option<Opcode>,
    pub outcomes: u8,
    pub atomic: Option<Atomic>,
    pub mnemonics: &'static [(Generation, Generation, &'static str)],
}

/// The comparisons that follow from a comparison.
#[derive(Clone, Copy, Default)]
struct Relatives {
    swapped: Option<Opcode>,
    inverse: Option<Opcode>,
    writing_exec: Option<Opcode>,
}

static RELATIVES: LazyLock<Vec<Relatives>> = LazyLock::new(|| {
    let comparisons: Vec<Opcode> = Opcode::ALL.iter().copied().filter(|opcode| opcode.outcomes() != 0).collect();
    let relatives = |opcode: &Opcode| {
        let outcomes = opcode.outcomes();
        let traits = opcode.traits();
        if outcomes == 0 {
            return Relatives::default();
        }
        let find = |outcomes, traits| {
            comparisons.iter().copied().find(|other| {
                (other.outcomes(), other.traits(), other.format()) == (outcomes, traits, opcode.format())
                    && other.sources() == opcode.sources()
            })
        };
        let mirrored = outcomes & 0b1010 | (outcomes & 1) << 2 | (outcomes & 4) >> 2;
        Relatives {
            swapped: find(mirrored, traits).filter(|_| opcode.format() != Format::Sopk),
            writing_exec: find(outcomes, traits | Traits::WRITES_EXEC),
            inverse: find(outcomes ^ if opcode.sources()[0].is_float() { 15 } else { 7 }, traits),
        }
    };
    Opcode::ALL.iter().map(relatives).collect()
});

/// By opcode, the flat and the buffer instruction for the same access as a global or scratch one.
static OLDER_ACCESSES: LazyLock<Vec<[Option<Opcode>; 2]>> = LazyLock::new(|| {
    let access = |opcode: Opcode| opcode.name().split_once('_').map(|(_, access)| access);
    let older = |&opcode: &Opcode| {
        [Format::Flat, Format::Mubuf].map(|format| {
            let candidates =
                if matches!(opcode.format(), Format::Global | Format::Scratch) { Opcode::ALL } else { &[] };
            candidates.iter().copied().find(|&other| other.format() == format && access(other) == access(opcode))
        })
    };
    Opcode::ALL.iter().map(older).collect()
});

impl Opcode {
    /// The instruction of `format` that makes the same access as this global or scratch one.
    #[inline]
    pub fn in_format(self, format: Format) -> Option<Self> {
        if format == self.format() {
            return Some(self);
        }
        OLDER_ACCESSES[self as usize][usize::from(format == Format::Mubuf)]
    }

    #[inline]
    fn info(self) -> &'static Info {
        &TABLE[self as usize]
    }

    /// The variant's name.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    pub fn mnemonic(self, generation: Generation) -> &'static str {
        let on =
            |generation| self.info().mnemonics.iter().find(|(first, last, _)| (*first..=*last).contains(&generation));
        let renamed = on(generation).or_else(|| on(generation.min(Generation::Gfx1100)));
        renamed.map_or(self.name(), |&(_, _, mnemonic)| mnemonic)
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    #[inline]
    pub fn results(self) -> &'static [Type] {
        self.info().signature.results
    }

    #[inline]
    pub fn sources(self) -> &'static [Type] {
        self.info().signature.sources
    }

    #[inline]
    pub fn traits(self) -> Traits {
        self.info().traits
    }

    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    #[inline]
    pub fn reads_exec(self) -> bool {
        self.is(Traits::READS_EXEC)
            || !(self.format().is_scalar() || matches!(self, Self::v_readlane_b32 | Self::v_writelane_b32))
    }

    #[inline]
    pub fn atomic(self) -> Option<Atomic> {
        self.info().atomic
    }

    /// Whether it is a store or an atomic.
    #[inline]
    pub fn writes_memory(self) -> bool {
        self.is(Traits::STORE) || self.atomic().is_some()
    }

    #[inline]
    pub fn has_sampler(self) -> bool {
        self.format() == Format::Mimg && self.sources().last() == Some(&Type::B128) && !self.is(Traits::RAY)
    }

    /// Whether it may store less than a dword, as all that convert to a format may.
    pub fn is_narrow_store(self) -> bool {
        let is_narrow = self.is(Traits::BYTE | Traits::SHORT | Traits::FORMATTED) || self.format() == Format::Mimg;
        self.is(Traits::STORE) && self.format().is_vector_memory() && is_narrow
    }

    /// The outcomes for which a comparison is true: 1 less, 2 equal, 4 greater, 8 unordered. 0 for other opcodes.
    #[inline]
    pub fn outcomes(self) -> u8 {
        self.info().outcomes
    }

    #[inline]
    pub(super) fn number(self, generation: Generation) -> Option<u16> {
        Some(self.info().numbers[generation as usize]).filter(|&number| number != MISSING)
    }

    #[inline]
    pub fn exists_on(self, generation: Generation) -> bool {
        self.number(generation).is_some()
    }

    /// Whether it has a VOP1, VOP2 or VOPC encoding, which SDWA needs, and DPP before gfx1100.
    #[inline]
    pub fn has_short_form(self, generation: Generation) -> bool {
        self.short_form(generation).is_some()
    }

    #[inline]
    pub(super) fn short_form(self, generation: Generation) -> Option<ShortForm> {
        let number = u32::from(self.number(generation).filter(|_| self.format() == Format::Valu)?);
        match (number, number.wrapping_sub(first_vop1(generation))) {
            (0..256, _) => Some(ShortForm::Vopc(number)),
            (256..320, _) => Some(ShortForm::Vop2(number - 256)),
            (_, number @ 0..128) => Some(ShortForm::Vop1(number)),
            _ => None,
        }
    }

    /// Whether VOP3 can pick the halves of its 16-bit operands.
    pub fn takes_opsel(self, generation: Generation) -> bool {
        let halves = self.sources().iter().any(|ty| ty.is_16_bit());
        match generation {
            _ if matches!(self, Self::v_permlane16_b32 | Self::v_permlanex16_b32) => true,
            _ if self.is(Traits::SCALAR_RESULT) => false,
            _ if generation >= Generation::Gfx1100 => halves || self.results().first().is_some_and(|ty| ty.is_16_bit()),
            _ => halves && generation >= Generation::Gfx900 && !self.has_short_form(generation),
        }
    }

    /// The opcode that gives the same result with the first two sources exchanged; itself if commutative.
    #[inline]
    pub fn swapped(self, generation: Generation) -> Option<Self> {
        if self.is(Traits::COMMUTATIVE) {
            return Some(self);
        }
        let twin = if self.outcomes() == 0 { self.info().twin } else { RELATIVES[self as usize].swapped };
        twin.filter(|twin| twin.exists_on(generation))
    }

    /// The comparison that is true exactly where this one is false, NaNs included.
    pub fn inverse(self) -> Option<Self> {
        RELATIVES[self as usize].inverse
    }

    /// The vector comparison that also writes its result to exec.
    pub fn writing_exec(self) -> Option<Self> {
        RELATIVES[self as usize].writing_exec
    }

    /// The comparison of the same kind that is true for other outcomes.
    pub fn with_outcomes(self, outcomes: u8) -> Option<Self> {
        let key = |opcode: Self| (opcode.format(), opcode.sources(), opcode.is(Traits::WRITES_EXEC));
        Self::ALL
            .iter()
            .copied()
            .find(|&other| outcomes != 0 && other.outcomes() == outcomes && key(other) == key(self))
    }

    /// The components that a `FORMATTED` opcode converts.
    pub fn components(self) -> usize {
        usize::from(self.info().numbers[Generation::Gfx1030 as usize] & 3) + 1
    }
}

/// A 32-bit encoding, and the opcode's number in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShortForm {
    Vop1(u32),
    Vop2(u32),
    Vopc(u32),
}

/// The VOP3 number of VOP1's opcode 0.
#[inline]
pub(super) fn first_vop1(generation: Generation) -> u32 {
    if matches!(generation, Generation::Gfx803 | Generation::Gfx900) { 320 } else { 384 }
}
