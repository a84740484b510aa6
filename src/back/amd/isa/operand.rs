//! Registers and constants.

use super::{Generation, Type};

/// A register, by its number in gfx1030's 9-bit operand field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// The base of scratch memory on gfx803 and gfx900, where the SGPRs end before it.
    pub const FLAT_SCRATCH: Self = Self(102);
    pub const VCC: Self = Self(106);
    pub const VCC_HI: Self = Self(107);
    pub const M0: Self = Self(124);
    /// Reads as zero and discards writes. From gfx1010 on.
    pub const NULL: Self = Self(125);
    pub const EXEC: Self = Self(126);
    pub const EXEC_HI: Self = Self(127);
    /// From gfx900 to gfx1030: the id of the fragment wave whose turn it is. It can only be read.
    pub const LEAVING_WAVE: Self = Self(239);
    pub const SCC: Self = Self(253);

    #[inline]
    pub const fn sgpr(index: u16) -> Self {
        Self(index)
    }

    /// A register of the trap handler. gfx1201 starts a wave with its ids in some.
    pub const fn trap(index: u16) -> Self {
        Self(108 + index)
    }

    pub fn is_trap(self) -> bool {
        (Self::trap(0)..Self::M0).contains(&self)
    }

    #[inline]
    pub const fn vgpr(index: u16) -> Self {
        Self(256 + index)
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.0 >= 256
    }

    pub fn is_flat_scratch(self, generation: Generation) -> bool {
        self.0 & !1 == Self::FLAT_SCRATCH.0 && matches!(generation, Generation::Gfx803 | Generation::Gfx900)
    }

    /// The register `dwords` further on.
    #[inline]
    pub const fn plus(self, dwords: u16) -> Self {
        Self(self.0 + dwords)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    Reg(Reg),
    /// The bits of a constant, which the encoder makes inline if it can, else a literal.
    Constant(u64),
    /// The dword that follows the instruction, even where an inline constant would do.
    Literal(u32),
}

impl Operand {
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn is_vgpr(self) -> bool {
        matches!(self, Self::Reg(reg) if reg.is_vgpr())
    }

    /// The bits of a constant or literal that is read as `ty`.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match self {
            Self::Constant(bits) => Some(bits),
            Self::Literal(dword) => Some(literal_value(dword, ty)),
            _ => None,
        }
    }
}

impl From<Reg> for Operand {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// The operand field's value for a literal.
pub(super) const LITERAL: u32 = 255;
const FIRST_FLOAT: u32 = 240;

// ±0.5, ±1, ±2, ±4 and 1/(2π).
const FLOATS_16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const FLOATS_32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const FLOATS_64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

#[inline]
fn inline_floats(ty: Type, generation: Generation) -> &'static [u64] {
    let floats = match ty {
        // Generations disagree on what an integer instruction sees of a float constant.
        Type::B16 | Type::I16 => return &[],
        Type::F16 | Type::PackedF16 => &FLOATS_16,
        Type::B64 | Type::I64 | Type::F64 => &FLOATS_64,
        _ => &FLOATS_32,
    };
    &floats[..if generation >= Generation::Gfx803 { 9 } else { 8 }]
}

/// The bits above a constant of this type.
#[inline]
fn unused_bits(ty: Type) -> u32 {
    match ty {
        Type::B16 | Type::I16 | Type::F16 => 48,
        Type::B64 | Type::I64 | Type::F64 => 0,
        _ => 32,
    }
}

/// The operand field for a constant that needs no literal.
#[inline]
pub(super) fn inline_code(bits: u64, ty: Type, generation: Generation) -> Option<u32> {
    if bits <= 64 {
        return Some(128 + bits as u32);
    }
    match (u64::MAX >> unused_bits(ty)).checked_sub(bits)? {
        below @ 0..16 => Some(193 + below as u32),
        _ => inline_floats(ty, generation).iter().position(|&float| float == bits).map(|at| FIRST_FLOAT + at as u32),
    }
}

pub(super) fn inline_value(code: u32, ty: Type, generation: Generation) -> Option<u64> {
    match code {
        128..=192 => Some(u64::from(code - 128)),
        193..=208 => Some((u64::MAX >> unused_bits(ty)) - u64::from(code - 193)),
        _ => inline_floats(ty, generation).get(code.checked_sub(FIRST_FLOAT)? as usize).copied(),
    }
}

/// A literal is the high half of a double, and the low half of an integer.
#[inline]
pub(super) fn literal_value(dword: u32, ty: Type) -> u64 {
    match ty {
        Type::F64 => u64::from(dword) << 32,
        Type::I64 => dword as i32 as u64,
        _ if ty.is_16_bit() => u64::from(dword & 0xffff),
        _ => u64::from(dword),
    }
}

#[inline]
pub(super) fn literal_dword(bits: u64, ty: Type) -> Option<u32> {
    let dword = if ty == Type::F64 { bits >> 32 } else { bits } as u32;
    (literal_value(dword, ty) == bits).then_some(dword)
}

/// Whether a constant is free: it needs no literal and no slot on the constant bus.
///
/// A packed constant is all 32 bits, before `opsel` picks from them. For a lane mask, ask about `B32` or `B64`.
#[inline]
pub fn is_inline(bits: u64, ty: Type, generation: Generation) -> bool {
    inline_code(bits, ty, generation).is_some()
}
