//! Bytes to instructions.
//!
//! Whatever the encoder made decodes to an instruction that encodes to the same bytes. The decoder doesn't judge
//! whether an instruction is legal: encoding it again does.

use std::sync::LazyLock;

use super::Generation::{self, *};
use super::encode::{Checked, require};
use super::encode_vector::{literal_index, moves_one_lane};
use super::layout::{self, DPP8, DPP8_FETCH_INACTIVE, DPP16, FORMATS, SDWA, Slot, bits};
use super::opcode::first_vop1;
use super::operand::{LITERAL, inline_value, literal_dword, literal_value};
use super::{
    Dim, Extra, Flags, Format, Image, Instruction, Machine, Omod, Opcode, Operand, Reg, Sdwa, Select, Traits, Type,
    Unused, WAITS_FOR_MEMORY, is_inline, pair, wide,
};
use crate::support::error::{Error, Result};

/// Decodes the instruction at the start of `words`, and gives its length in dwords.
pub fn decode(words: &[u32], machine: Machine) -> Result<(Instruction, usize)> {
    let mut decoder = Decoder { words, machine, length: 0, literal: None };
    let instruction = decoder.decode();
    decoder.finish(instruction)
}

/// Decodes two vector instructions that issue together, if `words` starts with such a pair (VOPD).
pub fn decode_pair(words: &[u32], machine: Machine) -> Option<Result<([Instruction; 2], usize)>> {
    let is_pair = machine.generation >= Gfx1100 && words.first()? >> 26 == pair::TAG;
    let mut decoder = Decoder { words, machine, length: 0, literal: None };
    is_pair.then(|| decoder.pair()).map(|pair| decoder.finish(pair))
}

/// By generation, format and number. A format that a generation lacks is empty.
static OPCODES: LazyLock<[[Vec<Option<Opcode>>; FORMATS.len()]; Generation::COUNT]> = LazyLock::new(|| {
    Generation::ALL.map(|generation| {
        let mut formats: [Vec<_>; FORMATS.len()] = Default::default();
        for &opcode in Opcode::ALL {
            if let Some(number) = opcode.number(generation).map(usize::from) {
                let opcodes = &mut formats[opcode.format() as usize];
                opcodes.resize(opcodes.len().max(number + 1), None);
                opcodes[number] = Some(opcode);
            }
        }
        formats
    })
});

const OMODS: [Omod; 4] = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2];

struct Decoder<'a> {
    words: &'a [u32],
    machine: Machine,
    length: usize,
    literal: Option<u32>,
}

fn bit(word: u64, index: u8) -> bool {
    word >> index & 1 != 0
}

fn vgpr(word: u64, shift: u8) -> Reg {
    Reg::vgpr((word >> shift) as u16 & 255)
}

impl Decoder<'_> {
    fn next(&mut self) -> Checked<u32> {
        self.length += 1;
        self.words.get(self.length - 1).copied().ok_or("the code ends inside the instruction")
    }

    fn finish<T>(&self, decoded: Checked<T>) -> Result<(T, usize)> {
        let words = &self.words[..self.words.len().min(2)];
        let generation = self.machine.generation.name();
        let decoded =
            decoded.map_err(|reason| Error::internal(format!("can't decode {words:08x?} for {generation}: {reason}")));
        Ok((decoded?, self.length))
    }

    /// Each half has the fields of a short form, and they share one literal.
    fn pair(&mut self) -> Checked<[Instruction; 2]> {
        let first = self.next()?;
        let second = self.next()?;
        let result = second >> 24;
        let other_result = (second >> 17 & 127) << 1 | !result & 1;
        let mut half = |number: u32, sources: u32, result: u32| {
            let opcode = pair::opcode_of(number).ok_or("unknown opcode")?;
            let number = u32::from(opcode.number(self.machine.generation).ok_or("unknown opcode")?);
            let fields = match number.checked_sub(first_vop1(self.machine.generation)) {
                Some(number) => 0x3f << 25 | number << 9 | sources & 0x1ff,
                None => (number - 256) << 25 | sources & 0x1_ffff,
            };
            self.short(fields | result << 17).map(tie)
        };
        Ok([half(first >> 22 & 15, first, result)?, half(first >> 17 & 31, second, other_result)?])
    }

    fn literal(&mut self) -> Checked<u32> {
        if self.literal.is_none() {
            self.literal = Some(self.next()?);
        }
        Ok(self.literal.unwrap_or_default())
    }

    fn start(&self, format: Format, number: u32) -> Checked<Instruction> {
        let opcode = OPCODES[self.machine.generation as usize][format as usize].get(number as usize);
        Ok(Instruction::new(opcode.copied().flatten().ok_or("unknown opcode")?, &[], &[]))
    }

    fn reg(&self, code: u32) -> Reg {
        Reg(layout::renumber(code as u16, self.machine.generation))
    }

    fn source(&mut self, code: u32, ty: Type) -> Checked<Operand> {
        let generation = self.machine.generation;
        match code {
            0..128 | 239 | 253 | 256.. => Ok(self.reg(code).into()),
            LITERAL => {
                let dword = self.literal()?;
                let bits = literal_value(dword, ty);
                let usual = !is_inline(bits, ty, generation) && literal_dword(bits, ty) == Some(dword);
                Ok(if usual { Operand::Constant(bits) } else { Operand::Literal(dword) })
            }
            _ => inline_value(code, ty, generation).map(Operand::Constant).ok_or("unknown source"),
        }
    }

    fn decode(&mut self) -> Checked<Instruction> {
        let generation = self.machine.generation;
        let first = self.next()?;
        let instruction = if first >> 31 == 0 {
            self.short(first)?
        } else if generation >= Gfx1201 && wide::is_wide(first) {
            let dwords = [first, self.next()?, self.next()?];
            wide::decode(dwords, self.machine, |format, number| self.start(format, number))?
        } else {
            let formats = FORMATS.iter().filter(|&&format| !OPCODES[generation as usize][format as usize].is_empty());
            let (format, layout) = formats
                .map(|&format| (format, layout::layout_of(format, generation)))
                .find(|(_, layout)| first & layout.tag_mask == layout.tag)
                .ok_or("unknown format")?;
            let word = u64::from(first) | if layout.dwords == 2 { u64::from(self.next()?) << 32 } else { 0 };
            let high = layout::opcode_high_bit(format, generation).is_some_and(|index| bit(word, index));
            let mut instruction =
                self.start(format, layout.opcode.get(word) | u32::from(high) << layout.opcode.width)?;
            for &(flag, index) in layout.flags {
                instruction.flags.set(flag, bit(word, index));
            }
            if matches!(format, Format::Valu | Format::Vop3p) {
                self.long(word, &mut instruction)?;
            } else {
                self.operands(word, &mut instruction)?;
                self.fields(word, &mut instruction)?;
            }
            instruction
        };
        Ok(tie(instruction))
    }

    fn short(&mut self, first: u32) -> Checked<Instruction> {
        let generation = self.machine.generation;
        let word = u64::from(first);
        let number = match first >> 25 {
            0x3f => first_vop1(generation) + bits(16, 9).get(word),
            0x3e => bits(24, 17).get(word),
            number => 256 + number,
        };
        let mut instruction = self.start(Format::Valu, number)?;
        let opcode = instruction.opcode;
        require(opcode.has_short_form(generation), "unknown opcode")?;
        let second = bits(16, 9).get(word) + if moves_one_lane(opcode) { 0 } else { 256 };
        let mut codes = [bits(8, 0).get(word), second, Reg::VCC.0.into()];
        let result = if number < 256 { Reg::VCC.0.into() } else { bits(24, 17).get(word) };
        self.vector_results(result, Reg::VCC, &mut instruction);
        if opcode.is(Traits::LITERAL) {
            codes[2] = second;
            codes[literal_index(opcode)] = LITERAL;
        } else if opcode == Opcode::v_swap_b32 {
            (codes[1], instruction.results[1]) = (256 + result, Some(Reg(codes[0] as u16)));
        }
        self.vector_sources(codes, &mut instruction)?;
        if opcode.is(Traits::LITERAL) {
            let index = literal_index(opcode);
            let dword = self.literal()?;
            instruction.sources[index] = Operand::Constant(literal_value(dword, opcode.sources()[index]));
        }
        if generation >= Gfx1100 {
            select_halves(&mut instruction);
        }
        Ok(instruction)
    }

    fn long(&mut self, word: u64, instruction: &mut Instruction) -> Checked {
        let opcode = instruction.opcode;
        let generation = self.machine.generation;
        let carries = opcode.results().len() == 2;
        let modifiers = &mut instruction.modifiers;
        let abs = if carries { 0 } else { bits(10, 8).get(word) as u8 };
        modifiers.neg = bits(63, 61).get(word) as u8;
        if opcode.format() == Format::Vop3p {
            *(if opcode.is(Traits::MIXED) { &mut modifiers.abs } else { &mut modifiers.neg_hi }) = abs;
            modifiers.opsel = bits(13, 11).get(word) as u8;
            modifiers.opsel_hi = bits(60, 59).get(word) as u8 | u8::from(bit(word, 14)) << 2;
        } else {
            modifiers.abs = abs;
            modifiers.opsel = if carries || generation < Gfx900 { 0 } else { bits(14, 11).get(word) as u8 };
            modifiers.omod = OMODS[bits(60, 59).get(word) as usize];
        }
        let clamp = if generation <= Gfx700 { !carries && bit(word, 11) } else { bit(word, 15) };
        instruction.flags.set(Flags::CLAMP, clamp);
        instruction.flags.set(Flags::LONG, opcode.has_short_form(generation));
        self.vector_results(bits(7, 0).get(word), self.reg(bits(14, 8).get(word)), instruction);
        self.vector_sources([32, 41, 50].map(|low| bits(low + 8, low).get(word)), instruction)
    }

    fn vector_results(&self, code: u32, carry: Reg, instruction: &mut Instruction) {
        let opcode = instruction.opcode;
        instruction.results = match opcode.results() {
            [] => [None; 2],
            [Type::Mask] if opcode.is(Traits::WRITES_EXEC) && self.machine.generation >= Gfx1010 => [None; 2],
            [ty] if *ty == Type::Mask || opcode.is(Traits::SCALAR_RESULT) => [Some(self.reg(code)), None],
            types => [Some(Reg::vgpr(code as u16)), Some(carry).filter(|_| types.len() == 2)],
        };
    }

    fn vector_sources(&mut self, mut codes: [u32; 3], instruction: &mut Instruction) -> Checked {
        let count = instruction.opcode.sources().len() - usize::from(instruction.opcode.is(Traits::TIED));
        if count > 0 && matches!(codes[0], SDWA | DPP16 | DPP8 | DPP8_FETCH_INACTIVE) {
            let kind = codes[0];
            let dword = u64::from(self.next()?);
            codes[0] = 256 + bits(7, 0).get(dword);
            instruction.extra = match kind {
                SDWA => self.sdwa(dword, count, &mut codes, instruction)?,
                DPP16 => {
                    instruction.modifiers.neg |= u8::from(bit(dword, 20)) | u8::from(bit(dword, 22)) << 1;
                    instruction.modifiers.abs |= u8::from(bit(dword, 21)) | u8::from(bit(dword, 23)) << 1;
                    Extra::Dpp16 {
                        control: bits(16, 8).get(dword) as u16,
                        row_mask: bits(31, 28).get(dword) as u8,
                        bank_mask: bits(27, 24).get(dword) as u8,
                        bound_control: bit(dword, 19),
                        fetch_inactive: bit(dword, 18),
                    }
                }
                _ => Extra::Dpp8 { lanes: bits(31, 8).get(dword), fetch_inactive: kind == DPP8_FETCH_INACTIVE },
            };
        }
        for (index, &code) in codes.iter().enumerate().take(count) {
            instruction.sources[index] = self.source(code, instruction.source_type(index, self.machine))?;
        }
        Ok(())
    }

    fn sdwa(&self, dword: u64, count: usize, codes: &mut [u32; 3], instruction: &mut Instruction) -> Checked<Extra> {
        use Select::*;
        let select = |low| {
            let all = [Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword];
            all.get(bits(low + 2, low).get(dword) as usize).copied().ok_or("unknown SDWA selection")
        };
        let mut sdwa = Sdwa { result: Dword, unused: Unused::Pad, sources: [Dword; 2], sext: 0 };
        for (index, low) in [16, 24].into_iter().enumerate().take(count) {
            sdwa.sources[index] = select(low)?;
            sdwa.sext |= u8::from(bit(dword, low + 3)) << index;
            instruction.modifiers.neg |= u8::from(bit(dword, low + 4)) << index;
            instruction.modifiers.abs |= u8::from(bit(dword, low + 5)) << index;
            codes[index] &= if bit(dword, low + 7) { 255 } else { 511 };
        }
        if instruction.opcode.results() != [Type::Mask] {
            let unused = [Unused::Pad, Unused::SignExtend, Unused::Preserve].get(bits(12, 11).get(dword) as usize);
            sdwa.result = select(8)?;
            sdwa.unused = *unused.ok_or("unknown SDWA selection")?;
            instruction.flags.set(Flags::CLAMP, bit(dword, 13));
            instruction.modifiers.omod = OMODS[bits(15, 14).get(dword) as usize];
        } else if bit(dword, 15) && instruction.results[0].is_some() {
            instruction.results[0] = Some(self.reg(bits(14, 8).get(dword)));
        }
        Ok(Extra::Sdwa(sdwa))
    }

    fn operands(&mut self, word: u64, instruction: &mut Instruction) -> Checked {
        let opcode = instruction.opcode;
        let (result, sources) = layout::slots(opcode, self.machine.generation);
        let mut read = |slot, ty| -> Checked<Operand> {
            Ok(match slot {
                Slot::Special => Operand::None,
                Slot::Vgpr(shift) | Slot::WideVgpr(shift) => vgpr(word, shift).into(),
                Slot::Sgpr(shift) => self.reg(bits(shift + 6, shift).get(word)).into(),
                Slot::Scalar(shift) => self.source(bits(shift + 7, shift).get(word), ty)?,
                Slot::Pair(shift) => Reg(bits(shift + 5, shift).get(word) as u16 * 2).into(),
                Slot::Descriptor(shift) => Reg(bits(shift + 4, shift).get(word) as u16 * 4).into(),
            })
        };
        let silent =
            opcode.atomic().is_some() && opcode.format() != Format::Ds && !instruction.flags.contains(Flags::GLC);
        if !opcode.results().is_empty() && !silent {
            instruction.results[0] = read(result, Type::B32)?.reg();
        }
        let count = opcode.sources().len() - usize::from(opcode.is(Traits::TIED));
        for (index, &slot) in sources.iter().enumerate().take(count) {
            instruction.sources[index] = read(slot, opcode.sources()[index])?;
        }
        Ok(())
    }

    fn fields(&mut self, word: u64, instruction: &mut Instruction) -> Checked {
        let opcode = instruction.opcode;
        let generation = self.machine.generation;
        match opcode.format() {
            Format::Sopk | Format::Sopp => {
                let signed = opcode.is(Traits::BRANCH)
                    || opcode.sources() == [Type::I32]
                    || matches!(
                        opcode,
                        Opcode::s_movk_i32 | Opcode::s_cmovk_i32 | Opcode::s_addk_i32 | Opcode::s_mulk_i32
                    );
                instruction.immediate =
                    if signed { bits(15, 0).get_signed(word) } else { bits(15, 0).get(word) as i32 };
                if opcode.is(Traits::LITERAL) {
                    instruction.sources[0] = Operand::Constant(self.literal()?.into());
                }
            }
            Format::Sop2 if opcode.is(Traits::LITERAL) => {
                instruction.sources[literal_index(opcode)] = Operand::Constant(self.literal()?.into());
            }
            Format::Smem if !opcode.sources().is_empty() => self.scalar_offset(word, instruction)?,
            Format::Ds => {
                require(!bit(word, if matches!(generation, Gfx803 | Gfx900) { 16 } else { 17 }), "GDS is unknown")?;
                instruction.immediate = bits(15, 0).get(word) as i32;
            }
            Format::Mubuf | Format::Mtbuf => {
                instruction.immediate = bits(11, 0).get(word) as i32;
                if !instruction.flags.intersects(Flags::OFFEN | Flags::IDXEN | Flags::ADDR64) {
                    instruction.sources[instruction.address_index()] = Operand::None;
                }
                if opcode.format() == Format::Mtbuf {
                    instruction.extra = Extra::Format(bits(25, 19).get(word) as u8);
                } else {
                    require(!bit(word, 16), "loads into LDS are unknown")?;
                }
            }
            Format::Flat => instruction.immediate = layout::flat_offset(generation).get(word) as i32,
            Format::Global | Format::Scratch => {
                instruction.immediate = layout::flat_offset(generation).get_signed(word);
                let base = self.reg(bits(54, 48).get(word));
                if !matches!(base, Reg::NULL | Reg::EXEC_HI) {
                    instruction.sources[opcode.sources().len() - 1] = base.into();
                }
                let has_vgpr = match generation {
                    _ if generation >= Gfx1100 => bit(word, 55),
                    Gfx900 => base == Reg::EXEC_HI,
                    _ => base == Reg::NULL,
                };
                if opcode.format() == Format::Scratch && !has_vgpr {
                    instruction.sources[0] = Operand::None;
                }
            }
            Format::Vintrp | Format::Ldsdir => {
                let index = bits(15, 10).get(word) as u8;
                let channel = bits(9, 8).get(word) as u8;
                instruction.extra = Extra::Attribute { index, channel };
                if opcode == Opcode::v_interp_mov_f32 {
                    instruction.sources[0] = Operand::Constant(word & 255);
                } else if opcode.format() == Format::Ldsdir {
                    let memory = if generation >= Gfx1201 && !bit(word, 23) { WAITS_FOR_MEMORY } else { 0 };
                    instruction.immediate = bits(19, 16).get(word) as i32 | memory;
                }
            }
            Format::Vinterp => {
                instruction.immediate = bits(10, 8).get(word) as i32;
                instruction.modifiers.neg = bits(63, 61).get(word) as u8;
            }
            Format::Mimg => self.image(word, instruction)?,
            Format::Exp => {
                instruction.immediate = bits(9, 4).get(word) as i32;
                let masks = if instruction.flags.contains(Flags::COMPRESSED) { [3, 12, 0, 0] } else { [1, 2, 4, 8] };
                for (source, mask) in instruction.sources.iter_mut().zip(masks) {
                    if word & mask == 0 {
                        *source = Operand::None;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn scalar_offset(&mut self, word: u64, instruction: &mut Instruction) -> Checked {
        let offset = layout::scalar_offset(self.machine.generation).get_signed(word);
        let register = bits(63, 57).get(word);
        let (offset, register) = match self.machine.generation {
            Gfx600 | Gfx700 => match bits(7, 0).get(word) {
                dwords if bit(word, 8) => (dwords as i32 * 4, None),
                LITERAL => (self.literal()?.wrapping_mul(4) as i32, None),
                register => (0, Some(register)),
            },
            Gfx803 | Gfx900 if bit(word, 17) => (offset, bit(word, 14).then_some(register)),
            Gfx803 | Gfx900 => (0, Some(if bit(word, 14) { register } else { offset as u32 & 127 })),
            _ => (offset, Some(register)),
        };
        instruction.immediate = offset;
        let register = register.map(|code| self.reg(code)).filter(|&reg| reg != Reg::NULL);
        instruction.sources[1] = register.map_or(Operand::None, Operand::Reg);
        Ok(())
    }

    fn image(&mut self, word: u64, instruction: &mut Instruction) -> Checked {
        use Dim::*;
        let mut image = Image { dmask: bits(11, 8).get(word) as u8, dim: D1, scattered: None };
        if self.machine.generation < Gfx1010 {
            // The descriptor has the rest.
            image.dim = if bit(word, 14) { D1Array } else { D1 };
        } else {
            let (dim, length) = layout::image_fields(self.machine.generation);
            image.dim = Dim::ALL[dim.get(word) as usize];
            let named = length.get(word) as usize * 4;
            instruction.extra = Extra::Image(image);
            let count = usize::from(instruction.source_dwords(instruction.address_index(), self.machine)) - 1;
            if named > 0 {
                require(count <= named || self.machine.generation >= Gfx1100, "too few addresses")?;
                let mut given = [0; 12];
                for at in (0..named).step_by(4) {
                    given[at..at + 4].copy_from_slice(&self.next()?.to_le_bytes());
                }
                let others = instruction.named_addresses(self.machine.generation).skip(1).zip(given);
                image.scatter((word >> 32) as u8, count + 1, others);
            }
        }
        instruction.extra = Extra::Image(image);
        Ok(())
    }
}

/// Names the result as the last source of an instruction that reads it.
fn tie(mut instruction: Instruction) -> Instruction {
    if let (true, Some(result)) = (instruction.opcode.is(Traits::TIED), instruction.results[0]) {
        instruction.sources[instruction.opcode.sources().len() - 1] = result.into();
    }
    instruction
}

/// Turns the half-registers of gfx1100's short forms into `opsel`.
fn select_halves(instruction: &mut Instruction) {
    let mut lower = |ty: &Type, reg: &mut Reg, index: usize| {
        if ty.is_16_bit() && *reg >= Reg::vgpr(128) {
            reg.0 -= 128;
            instruction.modifiers.opsel |= 1 << index;
        }
    };
    for (index, (ty, source)) in instruction.opcode.sources().iter().zip(&mut instruction.sources).enumerate() {
        if let Operand::Reg(reg) = source {
            lower(ty, reg, index);
        }
    }
    if let (Some(ty), Some(reg)) = (instruction.opcode.results().first(), &mut instruction.results[0]) {
        lower(ty, reg, 3);
    }
}
