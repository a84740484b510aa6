//! Two vector instructions that a wave32 issues at once (VOPD). Each half has the fields of a short form.

use super::Opcode::{self, *};
use super::encode::try_encode;
use super::operand::LITERAL;
use super::{Extra, Instruction, Machine, Operand, Traits, fits_short_form};

pub(super) const TAG: u32 = 0b11_0010;

/// By their numbers as halves. Those from 16 on can only be the second.
const HALVES: [(u32, Opcode); 16] = [
    (0, v_fmac_f32),
    (1, v_fmaak_f32),
    (2, v_fmamk_f32),
    (3, v_mul_f32),
    (4, v_add_f32),
    (5, v_sub_f32),
    (6, v_subrev_f32),
    (7, v_mul_legacy_f32),
    (8, v_mov_b32),
    (9, v_cndmask_b32),
    (10, v_max_f32),
    (11, v_min_f32),
    (12, v_dot2c_f32_f16),
    (16, v_add_nc_u32),
    (17, v_lshlrev_b32),
    (18, v_and_b32),
];

pub(super) fn opcode_of(number: u32) -> Option<Opcode> {
    HALVES.iter().find(|(other, _)| *other == number).map(|&(_, opcode)| opcode)
}

/// An instruction that can be half of a pair.
#[derive(Clone, Copy)]
pub struct Half {
    number: u32,
    result: u32,
    /// The 17 bits of its sources.
    sources: u32,
    literal: Option<u32>,
    /// The register banks that it reads through each of the three ports: four bits, four, and two.
    banks: u16,
}

impl Half {
    pub fn of(instruction: &Instruction, machine: Machine, words: &mut Vec<u32>) -> Option<Self> {
        let opcode = instruction.opcode;
        let &(number, _) = HALVES.iter().find(|(_, other)| *other == opcode)?;
        words.clear();
        let is_short = instruction.extra == Extra::None && fits_short_form(instruction, machine);
        is_short.then(|| try_encode(instruction, machine, words).ok())??;
        // Each half has one place on the constant bus.
        let first = words[0] & 0x1ff;
        let is_place_taken = opcode == v_cndmask_b32 || opcode.is(Traits::LITERAL);
        if is_place_taken && (first < 128 || first == LITERAL && opcode == v_cndmask_b32) {
            return None;
        }
        let result = instruction.results[0]?;
        let [a, b, c, _] = instruction.sources;
        let bank = |source: Operand, banks: u16| {
            source.reg().filter(|reg| reg.is_vgpr()).map_or(0, |reg| 1 << (reg.0 % banks))
        };
        let third = if opcode.is(Traits::TIED) { result.into() } else { c };
        // Compilers disagree on the port that the addend of `v_fmamk` takes, so it gets both.
        let second = if opcode == v_fmamk_f32 { c } else { b };
        Some(Self {
            number,
            result: u32::from(result.0 % 256),
            sources: words[0] & if opcode == v_mov_b32 { 0x1ff } else { 0x1_ffff },
            literal: words.get(1).copied(),
            banks: bank(a, 4) | bank(second, 4) << 4 | bank(third, 2) << 8,
        })
    }

    /// Whether the hardware can issue them in this order.
    pub fn goes_with(self, second: Self) -> bool {
        let shares_literal = self.literal.zip(second.literal).is_none_or(|(ours, theirs)| ours == theirs);
        self.number < 16 && (self.result ^ second.result) & 1 != 0 && self.banks & second.banks == 0 && shares_literal
    }
}

/// Appends a pair, unless the hardware cannot issue those two together.
pub fn encode_pair(pair: &[Instruction; 2], machine: Machine, out: &mut Vec<u32>) -> Option<()> {
    let mut words = Vec::new();
    let [first, second] = pair.each_ref().map(|half| Half::of(half, machine, &mut words));
    let (first, second) = first.zip(second).filter(|(first, second)| first.goes_with(*second))?;
    out.push(TAG << 26 | first.number << 22 | second.number << 17 | first.sources);
    out.push(first.result << 24 | (second.result >> 1) << 17 | second.sources);
    out.extend(first.literal.or(second.literal));
    Some(())
}
