//! Where each format keeps its fields. The encoder and the decoder both read this.
//!
//! Bits are numbered through the first two dwords. Vector arithmetic has only its tag and opcode here, and
//! gfx1201's vector memory instructions, which have three dwords, are in `wide.rs`.

use super::Generation::{self, *};
use super::{Flags, Format, Opcode, Reg};

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub shift: u8,
    pub width: u8,
}

pub(super) const fn bits(high: u8, low: u8) -> Field {
    Field { shift: low, width: high - low + 1 }
}

impl Field {
    #[inline]
    pub fn get(self, word: u64) -> u32 {
        (word >> self.shift) as u32 & ((1 << self.width) - 1)
    }

    pub fn get_signed(self, word: u64) -> i32 {
        (self.get(word) << (32 - self.width)) as i32 >> (32 - self.width)
    }

    /// Drops the bits that don't fit.
    #[inline]
    pub fn put(self, value: u32) -> u64 {
        u64::from(value & ((1 << self.width) - 1)) << self.shift
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The bits of the first dword that identify the format, and their mask.
    pub tag: u32,
    pub tag_mask: u32,
    pub dwords: u8,
    pub opcode: Field,
    pub flags: &'static [(Flags, u8)],
}

const fn layout(tag: u32, width: u32, dwords: u8, opcode: Field, flags: &'static [(Flags, u8)]) -> Layout {
    Layout { tag: tag << (32 - width), tag_mask: !0 << (32 - width), dwords, opcode, flags }
}

const GLC: Flags = Flags::GLC;
const SLC: Flags = Flags::SLC;
const DLC: Flags = Flags::DLC;
const TFE: Flags = Flags::TFE;
const OFFEN: Flags = Flags::OFFEN;
const IDXEN: Flags = Flags::IDXEN;
const UNORM: Flags = Flags::UNORM;
const A16: Flags = Flags::A16;
const D16: Flags = Flags::D16;

/// In the order in which to try their tags: SOP2's is a prefix of SOPK's, which is one of the first three.
pub(super) const FORMATS: [Format; 19] = {
    use Format::*;
    [
        Sop1, Sopc, Sopp, Sopk, Sop2, Smem, Vop3p, Valu, Vintrp, Vinterp, Ldsdir, Ds, Mubuf, Mtbuf, Flat, Global,
        Scratch, Mimg, Exp,
    ]
};

#[inline]
pub(super) fn layout_of(format: Format, generation: Generation) -> &'static Layout {
    const COUNT: usize = Generation::COUNT;
    static LAYOUTS: [[Layout; FORMATS.len()]; COUNT] = {
        let mut all = [[describe(Format::Sop1, Gfx600); FORMATS.len()]; COUNT];
        let mut index = 0;
        while index < COUNT * FORMATS.len() {
            let format = FORMATS[index / COUNT];
            all[index % COUNT][format as usize] = describe(format, Generation::ALL[index % COUNT]);
            index += 1;
        }
        all
    };
    &LAYOUTS[generation as usize][format as usize]
}

const fn describe(format: Format, generation: Generation) -> Layout {
    match (format, generation) {
        (Format::Sop1, _) => layout(0b1_0111_1101, 9, 1, bits(15, 8), &[]),
        (Format::Sopc, _) => layout(0b1_0111_1110, 9, 1, bits(22, 16), &[]),
        (Format::Sopp, _) => layout(0b1_0111_1111, 9, 1, bits(22, 16), &[]),
        (Format::Sopk, _) => layout(0b1011, 4, 1, bits(27, 23), &[]),
        (Format::Sop2, _) => layout(0b10, 2, 1, bits(29, 23), &[]),

        (Format::Smem, Gfx600 | Gfx700) => layout(0b11000, 5, 1, bits(26, 22), &[]),
        (Format::Smem, Gfx803 | Gfx900) => layout(0b110000, 6, 2, bits(25, 18), &[(GLC, 16)]),
        (Format::Smem, Gfx1010 | Gfx1030) => layout(0b111101, 6, 2, bits(25, 18), &[(GLC, 16), (DLC, 14)]),
        (Format::Smem, Gfx1100 | Gfx1150) => layout(0b111101, 6, 2, bits(25, 18), &[(GLC, 14), (DLC, 13)]),
        (Format::Smem, Gfx1201) => layout(0b111101, 6, 2, bits(18, 13), &[(Flags::DEVICE_SCOPE, 22)]),

        (Format::Valu, Gfx600 | Gfx700) => layout(0b110100, 6, 2, bits(25, 17), &[]),
        (Format::Valu, Gfx803 | Gfx900) => layout(0b110100, 6, 2, bits(25, 16), &[]),
        (Format::Valu, _) => layout(0b110101, 6, 2, bits(25, 16), &[]),
        (Format::Vop3p, Gfx900) => layout(0b1_1010_0111, 9, 2, bits(22, 16), &[]),
        (Format::Vop3p, _) => layout(0xcc, 8, 2, bits(22, 16), &[]),
        (Format::Vinterp, _) => layout(0xcd, 8, 2, bits(22, 16), &[(Flags::CLAMP, 15)]),
        (Format::Ldsdir, _) => layout(0xce, 8, 1, bits(21, 20), &[]),
        (Format::Vintrp, Gfx803 | Gfx900) => layout(0b110101, 6, 1, bits(17, 16), &[]),
        (Format::Vintrp, _) => layout(0b110010, 6, 1, bits(17, 16), &[]),

        (Format::Ds, Gfx803 | Gfx900) => layout(0b110110, 6, 2, bits(24, 17), &[]),
        (Format::Ds, _) => layout(0b110110, 6, 2, bits(25, 18), &[]),
        (Format::Mubuf | Format::Mtbuf, _) => buffer(matches!(format, Format::Mtbuf), generation),
        (Format::Flat, _) => flat(0, generation),
        (Format::Scratch, _) => flat(1, generation),
        (Format::Global, _) => flat(2, generation),
        (Format::Mimg, _) => image(generation),

        (Format::Exp, _) => {
            let tag = if matches!(generation, Gfx803 | Gfx900) { 0b110001 } else { 0b111110 };
            let flags: &[_] = match generation {
                Gfx1100 | Gfx1150 | Gfx1201 => &[(Flags::DONE, 11)],
                _ => &[(Flags::DONE, 11), (Flags::COMPRESSED, 10), (Flags::VALID_MASK, 12)],
            };
            layout(tag, 6, 2, Field { shift: 0, width: 0 }, flags)
        }
    }
}

const fn buffer(typed: bool, generation: Generation) -> Layout {
    let flags: &[_] = match generation {
        Gfx600 | Gfx700 => &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (Flags::ADDR64, 15), (SLC, 54), (TFE, 55)],
        Gfx803 | Gfx900 if typed => &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (SLC, 54), (TFE, 55)],
        Gfx803 | Gfx900 => &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (SLC, 17), (TFE, 55)],
        Gfx1010 | Gfx1030 => &[(OFFEN, 12), (IDXEN, 13), (GLC, 14), (DLC, 15), (SLC, 54), (TFE, 55)],
        Gfx1100 | Gfx1150 | Gfx1201 => &[(SLC, 12), (DLC, 13), (GLC, 14), (TFE, 53), (OFFEN, 54), (IDXEN, 55)],
    };
    match generation {
        _ if !typed => layout(0b111000, 6, 2, bits(25, 18), flags),
        Gfx803 | Gfx900 | Gfx1100 | Gfx1150 | Gfx1201 => layout(0b111010, 6, 2, bits(18, 15), flags),
        _ => layout(0b111010, 6, 2, bits(18, 16), flags),
    }
}

const fn flat(segment: u32, generation: Generation) -> Layout {
    let (shift, flags): (u32, &[_]) = match generation {
        Gfx1100 | Gfx1150 | Gfx1201 => (16, &[(DLC, 13), (GLC, 14), (SLC, 15)]),
        Gfx1010 | Gfx1030 => (14, &[(DLC, 12), (GLC, 16), (SLC, 17)]),
        _ => (14, &[(GLC, 16), (SLC, 17)]),
    };
    let flat = layout(0b110111, 6, 2, bits(24, 18), flags);
    Layout { tag: flat.tag | segment << shift, tag_mask: flat.tag_mask | 3 << shift, ..flat }
}

const fn image(generation: Generation) -> Layout {
    let flags: &[_] = match generation {
        Gfx600 | Gfx700 => &[(UNORM, 12), (GLC, 13), (TFE, 16), (SLC, 25)],
        Gfx803 => &[(UNORM, 12), (GLC, 13), (TFE, 16), (SLC, 25), (D16, 63)],
        Gfx900 => &[(UNORM, 12), (GLC, 13), (A16, 15), (TFE, 16), (SLC, 25), (D16, 63)],
        Gfx1010 | Gfx1030 => &[(DLC, 7), (UNORM, 12), (GLC, 13), (TFE, 16), (SLC, 25), (A16, 62), (D16, 63)],
        Gfx1100 | Gfx1150 | Gfx1201 => &[(UNORM, 7), (SLC, 12), (DLC, 13), (GLC, 14), (A16, 16), (D16, 17), (TFE, 53)],
    };
    layout(0b111100, 6, 2, bits(if generation as u8 >= Gfx1100 as u8 { 25 } else { 24 }, 18), flags)
}

/// The bit in which gfx10 keeps the part of an opcode that outgrew its field.
#[inline]
pub(super) fn opcode_high_bit(format: Format, generation: Generation) -> Option<u8> {
    match (format, generation) {
        (Format::Mtbuf, Gfx1010 | Gfx1030) => Some(53),
        (Format::Mimg, Gfx1010 | Gfx1030) => Some(0),
        _ => None,
    }
}

/// How an operand is kept, and at which bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// Not at all, or by a rule of the format's own.
    Special,
    Vgpr(u8),
    /// A VGPR in the 9-bit numbering.
    WideVgpr(u8),
    Sgpr(u8),
    /// A scalar register or a constant.
    Scalar(u8),
    /// An SGPR pair or a descriptor, without the low bits of its number.
    Pair(u8),
    Descriptor(u8),
}

/// The slots of the result and the sources.
#[inline]
pub(super) fn slots(opcode: Opcode, generation: Generation) -> (Slot, [Slot; 4]) {
    use Slot::*;
    const NO: Slot = Special;
    let writes = opcode.writes_memory();
    match opcode.format() {
        Format::Sop2 if opcode == Opcode::s_fmamk_f32 => (Sgpr(16), [Scalar(0), NO, Scalar(8), NO]),
        Format::Sop1 | Format::Sop2 | Format::Sopc => (Sgpr(16), [Scalar(0), Scalar(8), NO, NO]),
        Format::Sopk if opcode == Opcode::s_setreg_imm32_b32 => (NO, [NO; 4]),
        Format::Sopk => (Sgpr(16), [Sgpr(16), NO, NO, NO]),
        Format::Smem if generation <= Gfx700 => (Sgpr(15), [Pair(9), NO, NO, NO]),
        Format::Smem => (Sgpr(6), [Pair(0), NO, NO, NO]),
        Format::Vintrp if opcode == Opcode::v_interp_mov_f32 => (Vgpr(18), [NO; 4]),
        Format::Vintrp => (Vgpr(18), [Vgpr(0), NO, NO, NO]),
        Format::Vinterp => (Vgpr(0), [WideVgpr(32), WideVgpr(41), WideVgpr(50), NO]),
        Format::Ldsdir => (Vgpr(0), [NO; 4]),
        Format::Ds => (Vgpr(56), [Vgpr(32), Vgpr(40), Vgpr(48), NO]),
        Format::Mubuf | Format::Mtbuf if writes => (Vgpr(40), [Vgpr(40), Vgpr(32), Descriptor(48), Scalar(56)]),
        Format::Mubuf | Format::Mtbuf => (Vgpr(40), [Vgpr(32), Descriptor(48), Scalar(56), NO]),
        Format::Flat | Format::Global | Format::Scratch if writes => (Vgpr(56), [Vgpr(32), Vgpr(40), NO, NO]),
        Format::Flat | Format::Global | Format::Scratch => (Vgpr(56), [Vgpr(32), NO, NO, NO]),
        Format::Mimg if writes => (Vgpr(40), [Vgpr(40), Vgpr(32), Descriptor(48), NO]),
        Format::Mimg => {
            (Vgpr(40), [Vgpr(32), Descriptor(48), Descriptor(if generation >= Gfx1100 { 58 } else { 53 }), NO])
        }
        Format::Exp => (NO, [Vgpr(32), Vgpr(40), Vgpr(48), Vgpr(56)]),
        Format::Sopp | Format::Valu | Format::Vop3p => (NO, [NO; 4]),
    }
}

/// Turns our register number into the generation's, and back: gfx1100 exchanged m0 and null.
#[inline]
pub(super) fn renumber(number: u16, generation: Generation) -> u16 {
    number ^ u16::from(generation >= Gfx1100 && number | 1 == Reg::NULL.0)
}

/// The constant offset of a scalar load, from gfx803 on.
pub(super) fn scalar_offset(generation: Generation) -> Field {
    bits(if generation >= Gfx1201 { 55 } else { 52 }, 32)
}

/// The offset of flat, global and scratch instructions.
pub(super) fn flat_offset(generation: Generation) -> Field {
    bits(if matches!(generation, Gfx1010 | Gfx1030) { 11 } else { 12 }, 0)
}

/// An image's dimension, and how many dwords of addresses follow. From gfx1010 on.
pub(super) fn image_fields(generation: Generation) -> (Field, Field) {
    if generation >= Gfx1100 { (bits(4, 2), bits(0, 0)) } else { (bits(5, 3), bits(2, 1)) }
}

// The values of a first source that announce one more dword.
pub(super) const DPP8: u32 = 233;
pub(super) const DPP8_FETCH_INACTIVE: u32 = 234;
pub(super) const SDWA: u32 = 249;
pub(super) const DPP16: u32 = 250;
