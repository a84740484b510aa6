//! The instructions that selection uses, by their encoding.
//!
//! A vector instruction is listed once, in its SSE form. With AVX the encoder gives it a VEX prefix instead.

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Trait: u16 {
        /// Works on 64 bits.
        const WIDE = 1 << 0;
        const SSE = 1 << 1;
        /// Has a VEX prefix at every level.
        const VEX = 1 << 2;
        const COMMUTES = 1 << 3;
        const IMMEDIATE_8 = 1 << 4;
        /// As wide as the operands, but at most 32 bits.
        const IMMEDIATE = 1 << 5;
        /// The opcode two higher takes a sign-extended byte for the immediate.
        const HAS_SHORT_FORM = 1 << 6;
        /// Reads the low byte of the register in the `reg` field, and of that in the `r/m` field.
        const BYTE_REG = 1 << 7;
        const BYTE_RM = 1 << 8;
        /// Its `r/m` operand must be a register.
        const NO_MEMORY = 1 << 9;
        /// Nothing in front of it may change the flags.
        const READS_FLAGS = 1 << 10;
        /// Takes a count in `cl`.
        const COUNTED = 1 << 11;
        /// May be dropped if its result is unused and it reads no memory.
        const REMOVABLE = 1 << 12;
        /// Commutes if its condition is inverted.
        const CHOOSES = 1 << 13;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    /// 0x66, 0xf2, 0xf3, [`LOCK`] or 0.
    pub prefix: u8,
    /// 1 for the escape `0f`, 2 for `0f 38`, 3 for `0f 3a`.
    pub map: u8,
    pub code: u8,
    /// What stands in the `reg` field if no register does.
    pub digit: u8,
    pub traits: Trait,
}

impl Opcode {
    #[inline]
    pub const fn with(self, traits: Trait) -> Opcode {
        Opcode { traits: self.traits.union(traits), ..self }
    }

    #[inline]
    pub const fn is(self, traits: Trait) -> bool {
        self.traits.intersects(traits)
    }

    #[inline]
    pub const fn wide(self, is_wide: bool) -> Opcode {
        if is_wide { self.with(Trait::WIDE) } else { self }
    }

    pub const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit, ..self }
    }

    /// The same with a condition in its low bits.
    pub const fn on(self, condition: Condition) -> Opcode {
        Opcode { code: self.code + condition.0, ..self }
    }

    /// The form for an operand of this many bytes, of an instruction whose byte form is one opcode lower.
    pub const fn sized(self, bytes: u8) -> Opcode {
        match bytes {
            1 if self.is(Trait::IMMEDIATE) => Opcode { code: self.code - 1, traits: Trait::IMMEDIATE_8, ..self },
            1 => Opcode { code: self.code - 1, ..self }.with(Trait::BYTE_REG),
            2 => Opcode { prefix: 0x66, ..self },
            _ => self.wide(bytes == 8),
        }
    }

    /// The form for one float of this size, of an instruction on four singles.
    pub const fn scalar(self, bits: u8) -> Opcode {
        Opcode { prefix: if bits == 64 { 0xf2 } else { 0xf3 }, ..self }
    }

    /// The form for a vector of such floats.
    pub const fn packed(self, bits: u8) -> Opcode {
        Opcode { prefix: if bits == 64 { 0x66 } else { 0 }, ..self }
    }

    /// The instruction this many opcodes on, where the forms for lane sizes follow each other.
    pub const fn plus(self, steps: u8) -> Opcode {
        Opcode { code: self.code + steps, ..self }
    }

    /// The atomic form, of an instruction on 32 or 64 bits.
    pub const fn locked(self) -> Opcode {
        Opcode { prefix: LOCK, ..self }
    }

    const fn commutes(self) -> Opcode {
        self.with(Trait::COMMUTES)
    }

    const fn byte_immediate(self) -> Opcode {
        self.with(Trait::IMMEDIATE_8)
    }
}

const fn opcode(prefix: u8, map: u8, code: u8) -> Opcode {
    Opcode { prefix, map, code, digit: 0, traits: Trait::empty() }
}

const fn plain(code: u8) -> Opcode {
    opcode(0, 0, code)
}

const fn escaped(code: u8) -> Opcode {
    opcode(0, 1, code)
}

const fn sse(prefix: u8, code: u8) -> Opcode {
    opcode(prefix, 1, code).with(Trait::SSE)
}

const fn sse_38(code: u8) -> Opcode {
    opcode(0x66, 2, code).with(Trait::SSE)
}

const fn sse_3a(code: u8) -> Opcode {
    opcode(0x66, 3, code).with(Trait::SSE).byte_immediate()
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const SIGN: Self = Self(8);
    pub const PARITY: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER_OR_EQUAL: Self = Self(13);
    pub const LESS_OR_EQUAL: Self = Self(14);
    pub const GREATER: Self = Self(15);
    /// No flag tells this: the call just before has thrown, and the runtime takes the edge.
    pub const THROWN: Self = Self(16);

    /// Itself, or else its opposite.
    pub const fn holding(self, holds: bool) -> Self {
        Self(self.0 ^ !holds as u8)
    }

    /// What holds when the operands of the compare change places.
    pub const fn swapped(self) -> Self {
        match self {
            Self::BELOW => Self::ABOVE,
            Self::ABOVE_OR_EQUAL => Self::BELOW_OR_EQUAL,
            Self::LESS => Self::GREATER,
            Self::GREATER_OR_EQUAL => Self::LESS_OR_EQUAL,
            _ => self,
        }
    }
}

/// The eight instructions that share their encodings, by their number in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Or,
    AddCarry,
    SubtractBorrow,
    And,
    Subtract,
    Xor,
    Compare,
}

impl Alu {
    const fn traits(self) -> Trait {
        match self {
            Alu::AddCarry | Alu::SubtractBorrow => Trait::READS_FLAGS,
            _ => Trait::empty(),
        }
    }

    pub const fn commutes(self) -> bool {
        matches!(self, Alu::Add | Alu::AddCarry | Alu::Or | Alu::And | Alu::Xor)
    }

    /// `reg = reg op r/m`.
    pub const fn reading(self) -> Opcode {
        let opcode = plain(self as u8 * 8 + 3).with(self.traits());
        if self.commutes() { opcode.commutes() } else { opcode }
    }

    /// `r/m = r/m op reg`.
    pub const fn writing(self) -> Opcode {
        plain(self as u8 * 8 + 1)
    }

    /// `r/m = r/m op immediate`.
    pub const fn immediate(self) -> Opcode {
        plain(0x81).digit(self as u8).with(Trait::IMMEDIATE).with(Trait::HAS_SHORT_FORM).with(self.traits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rotate = 0,
    Left = 4,
    Right = 5,
    Arithmetic = 7,
}

impl Shift {
    pub const fn immediate(self) -> Opcode {
        plain(0xc1).digit(self as u8).byte_immediate().with(Trait::REMOVABLE)
    }

    pub const fn counted(self) -> Opcode {
        plain(0xd3).digit(self as u8).with(Trait::COUNTED)
    }

    /// BMI2's form, with the count in any register.
    pub const fn three_address(self) -> Option<Opcode> {
        let prefix = match self {
            Shift::Rotate => return None,
            Shift::Left => 0x66,
            Shift::Right => 0xf2,
            Shift::Arithmetic => 0xf3,
        };
        Some(opcode(prefix, 2, 0xf7).with(Trait::VEX))
    }

    /// The forms for lanes of 16, 32 or 64 bits: with the count in a vector, and with an immediate.
    pub const fn packed(self, bits: u8) -> [Opcode; 2] {
        let (by_vector, digit) = match self {
            Shift::Left => (0xf0, 6),
            Shift::Arithmetic => (0xe0, 4),
            _ => (0xd0, 2),
        };
        let size = bits.trailing_zeros() as u8 - 3;
        [sse(0x66, by_vector + size), sse(0x66, 0x70 + size).digit(digit).byte_immediate()]
    }
}

pub const LOAD: Opcode = plain(0x8b);
pub const STORE: Opcode = plain(0x89);
pub const STORE_IMMEDIATE: Opcode = plain(0xc7).with(Trait::IMMEDIATE);
pub const LEA: Opcode = plain(0x8d).with(Trait::REMOVABLE);
pub const LOCK: u8 = 0xf0;
pub const XCHG: Opcode = plain(0x87);
pub const XADD: Opcode = escaped(0xc1);
pub const CMPXCHG: Opcode = escaped(0xb1);
pub const CMPXCHG8B: Opcode = escaped(0xc7).digit(1);
pub const MOVZX_8: Opcode = escaped(0xb6).with(Trait::BYTE_RM);
pub const MOVZX_16: Opcode = escaped(0xb7);
pub const MOVSX_8: Opcode = escaped(0xbe).with(Trait::BYTE_RM);
pub const MOVSX_16: Opcode = escaped(0xbf);
pub const MOVSX_32: Opcode = plain(0x63).wide(true);
pub const TEST: Opcode = plain(0x85);
pub const TEST_IMMEDIATE: Opcode = plain(0xf7).with(Trait::IMMEDIATE);
pub const NOT: Opcode = plain(0xf7).digit(2);
pub const NEG: Opcode = plain(0xf7).digit(3);
pub const MUL: Opcode = plain(0xf7).digit(4);
pub const IMUL_WIDENING: Opcode = plain(0xf7).digit(5);
pub const DIV: Opcode = plain(0xf7).digit(6);
pub const IDIV: Opcode = plain(0xf7).digit(7);
pub const IMUL: Opcode = escaped(0xaf).commutes();
pub const IMUL_IMMEDIATE: Opcode = plain(0x69).with(Trait::IMMEDIATE).with(Trait::HAS_SHORT_FORM);
/// By an immediate. The opcode after each takes `cl`.
pub const SHLD: Opcode = escaped(0xa4);
pub const SHRD: Opcode = escaped(0xac);
pub const RORX: Opcode = opcode(0xf2, 3, 0xf0).with(Trait::VEX).byte_immediate();
pub const BSF: Opcode = escaped(0xbc);
pub const BSR: Opcode = escaped(0xbd);
pub const TZCNT: Opcode = opcode(0xf3, 1, 0xbc);
pub const LZCNT: Opcode = opcode(0xf3, 1, 0xbd);
pub const POPCNT: Opcode = opcode(0xf3, 1, 0xb8);
pub const CMOV: Opcode = escaped(0x40).with(Trait::READS_FLAGS).with(Trait::CHOOSES);
pub const SET: Opcode = escaped(0x90).with(Trait::READS_FLAGS).with(Trait::BYTE_RM);
pub const CALL: Opcode = plain(0xff).digit(2);
pub const JMP: Opcode = plain(0xff).digit(4);

// Floats, in the form for four singles.
pub const LOAD_FLOAT: Opcode = sse(0, 0x10);
pub const STORE_FLOAT: Opcode = sse(0, 0x11);
pub const MOVAPS: Opcode = sse(0, 0x28);
pub const MOVLHPS: Opcode = sse(0, 0x16).with(Trait::NO_MEMORY);
pub const UCOMI: Opcode = sse(0, 0x2e);
pub const MOVMSK: Opcode = sse(0, 0x50).with(Trait::NO_MEMORY);
pub const SQRT: Opcode = sse(0, 0x51);
pub const AND: Opcode = sse(0, 0x54).commutes();
/// The second without the first.
pub const ANDN: Opcode = sse(0, 0x55);
pub const OR: Opcode = sse(0, 0x56).commutes();
pub const XOR: Opcode = sse(0, 0x57).commutes();
pub const ADD: Opcode = sse(0, 0x58).commutes();
pub const MULTIPLY: Opcode = sse(0, 0x59).commutes();
/// To the other size.
pub const CVT_FLOAT: Opcode = sse(0, 0x5a);
pub const SUBTRACT: Opcode = sse(0, 0x5c);
/// These two give the second operand unless the first is strictly on its side.
pub const MIN: Opcode = sse(0, 0x5d);
pub const MAX: Opcode = sse(0, 0x5f);
pub const DIVIDE: Opcode = sse(0, 0x5e);
pub const CMP: Opcode = sse(0, 0xc2).byte_immediate();
pub const SHUFPS: Opcode = sse(0, 0xc6).byte_immediate();
pub const CVT_FROM_INTEGER: Opcode = sse(0, 0x2a);
pub const CVTT_TO_INTEGER: Opcode = sse(0, 0x2c);
pub const CVTDQ2PS: Opcode = sse(0, 0x5b);
pub const CVTTPS2DQ: Opcode = sse(0xf3, 0x5b);
pub const CVTDQ2PD: Opcode = sse(0xf3, 0xe6);
pub const CVTTPD2DQ: Opcode = sse(0x66, 0xe6);
/// Then for two doubles, one single and one double.
pub const ROUND: Opcode = sse_3a(0x08);
pub const INSERTPS: Opcode = sse_3a(0x21).with(Trait::NO_MEMORY);

/// The immediate of `CMP`.
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal,
    Less,
    LessOrEqual,
    Unordered,
    Ordered = 7,
}

// Integer lanes. A list has the forms for 8, 16, 32 and 64 bits, as far as they exist.
pub const MOVD_TO_VECTOR: Opcode = sse(0x66, 0x6e);
pub const MOVD_FROM_VECTOR: Opcode = sse(0x66, 0x7e);
pub const MOVQ: Opcode = sse(0xf3, 0x7e);
pub const PADD: [Opcode; 4] = commuting([sse(0x66, 0xfc), sse(0x66, 0xfd), sse(0x66, 0xfe), sse(0x66, 0xd4)]);
pub const PSUB: [Opcode; 4] = [sse(0x66, 0xf8), sse(0x66, 0xf9), sse(0x66, 0xfa), sse(0x66, 0xfb)];
pub const PCMPEQ: [Opcode; 4] = commuting([sse(0x66, 0x74), sse(0x66, 0x75), sse(0x66, 0x76), sse_38(0x29)]);
pub const PCMPGT: [Opcode; 4] = [sse(0x66, 0x64), sse(0x66, 0x65), sse(0x66, 0x66), sse_38(0x37)];
pub const PUNPCKL: [Opcode; 4] = [sse(0x66, 0x60), sse(0x66, 0x61), sse(0x66, 0x62), sse(0x66, 0x6c)];
pub const PUNPCKH: [Opcode; 4] = [sse(0x66, 0x68), sse(0x66, 0x69), sse(0x66, 0x6a), sse(0x66, 0x6d)];
pub const PBROADCAST: [Opcode; 4] = [sse_38(0x78), sse_38(0x79), sse_38(0x58), sse_38(0x59)];
pub const PABS: [Opcode; 3] = [sse_38(0x1c), sse_38(0x1d), sse_38(0x1e)];
pub const PAVG: [Opcode; 2] = commuting([sse(0x66, 0xe0), sse(0x66, 0xe3)]);
// These have the unsigned forms, then the signed.
pub const PMIN: [[Opcode; 3]; 2] = [
    commuting([sse(0x66, 0xda), sse_38(0x3a), sse_38(0x3b)]),
    commuting([sse_38(0x38), sse(0x66, 0xea), sse_38(0x39)]),
];
pub const PMAX: [[Opcode; 3]; 2] = [
    commuting([sse(0x66, 0xde), sse_38(0x3e), sse_38(0x3f)]),
    commuting([sse_38(0x3c), sse(0x66, 0xee), sse_38(0x3d)]),
];
pub const PMOVX: [[Opcode; 3]; 2] =
    [[sse_38(0x30), sse_38(0x33), sse_38(0x35)], [sse_38(0x20), sse_38(0x23), sse_38(0x25)]];
/// For bytes, then words.
pub const PADD_SATURATING: [Opcode; 2] = commuting([sse(0x66, 0xdc), sse(0x66, 0xec)]);
pub const PSUB_SATURATING: [Opcode; 2] = [sse(0x66, 0xd8), sse(0x66, 0xe8)];
pub const PACK_WORDS: [Opcode; 2] = [sse(0x66, 0x67), sse(0x66, 0x63)];
pub const PACK_DWORDS: [Opcode; 2] = [sse_38(0x2b), sse(0x66, 0x6b)];
pub const PMULLW: Opcode = sse(0x66, 0xd5).commutes();
pub const PMULHW: Opcode = sse(0x66, 0xe5).commutes();
pub const PMULHRSW: Opcode = sse_38(0x0b).commutes();
pub const PMULLD: Opcode = sse_38(0x40).commutes();
pub const PMULUDQ: Opcode = sse(0x66, 0xf4).commutes();
pub const PMADDWD: Opcode = sse(0x66, 0xf5).commutes();
/// Unsigned bytes with signed ones.
pub const PMADDUBSW: Opcode = sse_38(0x04);
pub const PMOVMSKB: Opcode = sse(0x66, 0xd7).with(Trait::NO_MEMORY);
pub const PSHUFB: Opcode = sse_38(0x00);
pub const PSHUFD: Opcode = sse(0x66, 0x70).byte_immediate();
pub const PSHUFLW: Opcode = sse(0xf2, 0x70).byte_immediate();
pub const PINSRB: Opcode = sse_3a(0x20);
pub const PINSRW: Opcode = sse(0x66, 0xc4).byte_immediate();
pub const PEXTRB: Opcode = sse_3a(0x14);
pub const PEXTRW: Opcode = sse(0x66, 0xc5).byte_immediate().with(Trait::NO_MEMORY);

const fn commuting<const N: usize>(mut opcodes: [Opcode; N]) -> [Opcode; N] {
    let mut index = 0;
    while index < N {
        opcodes[index] = opcodes[index].commutes();
        index += 1;
    }
    opcodes
}
