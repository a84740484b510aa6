//! Encodes vector arithmetic: VOP1, VOP2, VOPC, VOP3 and VOP3P, with SDWA and DPP.

use std::sync::LazyLock;

use super::Generation::{self, *};
use super::encode::{Checked, Encoder, require};
use super::layout::{self, DPP8, DPP8_FETCH_INACTIVE, DPP16, SDWA};
use super::opcode::ShortForm;
use super::operand::LITERAL;
use super::{Extra, Flags, Format, Instruction, Machine, Modifiers, Omod, Opcode, Operand, Reg, Sdwa, Traits, Type};

/// Whether the encoder will use VOP1, VOP2 or VOPC (with SDWA or DPP, if asked) rather than VOP3.
#[inline]
pub fn fits_short_form(instruction: &Instruction, machine: Machine) -> bool {
    let Instruction { opcode, results, sources, flags, modifiers, extra, .. } = instruction;
    let Some(form) = opcode.short_form(machine.generation) else { return false };
    let (sdwa, plain) = match extra {
        Extra::Sdwa(_) => (true, modifiers.opsel == 0),
        Extra::Dpp16 { .. } => (false, Modifiers { neg: 0, abs: 0, ..*modifiers }.is_empty()),
        _ => (false, modifiers.is_empty()),
    };
    if !plain || flags.contains(Flags::LONG) || flags.contains(Flags::CLAMP) && !sdwa {
        return false;
    }
    let scalar_sdwa = sdwa && machine.generation >= Gfx900;
    let second = sources[1].is_vgpr() || scalar_sdwa || opcode.is(Traits::LITERAL) || moves_one_lane(*opcode);
    let registers = match form {
        ShortForm::Vop1(_) => true,
        ShortForm::Vopc(_) => second && (results[0].is_none_or(|mask| mask == Reg::VCC) || scalar_sdwa),
        ShortForm::Vop2(_) => {
            second
                && results[1].is_none_or(|carry| carry == Reg::VCC)
                && (opcode.sources().get(2) != Some(&Type::Mask) || sources[2] == Operand::Reg(Reg::VCC))
        }
    };
    registers && (machine.generation < Gfx1100 || !has_high_half_register(instruction))
}

/// In gfx1100's short forms, the top bit of a 16-bit operand's VGPR picks the half.
fn has_high_half_register(instruction: &Instruction) -> bool {
    let high = |ty: &Type, reg: Option<Reg>| ty.is_16_bit() && reg >= Some(Reg::vgpr(128));
    let opcode = instruction.opcode;
    opcode.results().iter().zip(instruction.results).any(|(ty, reg)| high(ty, reg))
        || opcode.sources().iter().zip(instruction.sources).any(|(ty, source)| high(ty, source.reg()))
}

/// These have a scalar in the place of VOP2's second VGPR.
#[inline]
pub(super) fn moves_one_lane(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::v_readlane_b32 | Opcode::v_writelane_b32)
}

/// The index of the constant of `v_fmaak` and its like.
pub(super) fn literal_index(opcode: Opcode) -> usize {
    if opcode.is(Traits::COMMUTATIVE) { 2 } else { 1 }
}

/// A VOP1 or VOP2 opcode with 32-bit operands and no rule of its own.
#[derive(Clone, Copy)]
struct Plain {
    word: u32,
    sources: u8,
}

/// By generation and opcode.
static PLAIN: LazyLock<[Vec<Option<Plain>>; Generation::COUNT]> = LazyLock::new(|| {
    let harmless = Traits::COMMUTATIVE | Traits::TIED | Traits::SATURATES | Traits::TRANSCENDENTAL;
    let plain = |opcode: Opcode, generation| {
        let narrow = opcode.results().iter().chain(opcode.sources()).all(|ty| matches!(ty, Type::B32 | Type::F32));
        let word = short_word(opcode.short_form(generation)?, 0, 0, 0);
        let ordinary = narrow && opcode.results().len() == 1 && harmless.contains(opcode.traits());
        (ordinary && !moves_one_lane(opcode)).then_some(Plain { word, sources: opcode.sources().len() as u8 })
    };
    Generation::ALL.map(|generation| Opcode::ALL.iter().map(|&opcode| plain(opcode, generation)).collect())
});

#[inline]
fn short_word(form: ShortForm, result: u32, first: u32, second: u32) -> u32 {
    match form {
        ShortForm::Vop1(number) => 0x3f << 25 | result << 17 | number << 9 | first,
        ShortForm::Vop2(number) => number << 25 | result << 17 | second << 9 | first,
        ShortForm::Vopc(number) => 0x3e << 25 | number << 17 | second << 9 | first,
    }
}

impl Encoder<'_> {
    /// A short cut for half of all instructions. Whatever it declines, legal or not, takes the long way.
    #[inline]
    pub(super) fn plain_vector(&mut self) -> Option<u32> {
        let Instruction { opcode, results, sources, flags, modifiers, immediate, extra } = self.instruction;
        let plain = PLAIN[self.machine.generation as usize][*opcode as usize]?;
        let bare = flags.is_empty() & modifiers.is_empty() & (*immediate == 0) & matches!(extra, Extra::None);
        let second = match (plain.sources, sources) {
            (1, [_, Operand::None, Operand::None, Operand::None]) => 0,
            (2.., [_, Operand::Reg(second), Operand::None, Operand::None]) => self.vgpr(Some(*second), 1).ok()?,
            (3, [_, Operand::Reg(second), tied, Operand::None]) if tied.reg().is_some() && tied.reg() == results[0] => {
                self.vgpr(Some(*second), 1).ok()?
            }
            _ => return None,
        };
        let result = self.vgpr(results[0], 1).ok().filter(|_| bare && results[1].is_none())?;
        Some(plain.word | result << 17 | second << 9 | self.source(0).ok()?)
    }

    #[inline]
    pub(super) fn vector(&mut self, number: u32, out: &mut Vec<u32>) -> Checked {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        require(instruction.immediate == 0, "the format has no immediate")?;
        require((Flags::LONG | Flags::CLAMP).contains(instruction.flags), "the format lacks one of the flags")?;
        if !instruction.modifiers.is_empty() || instruction.flags.contains(Flags::CLAMP) || opcode.is(Traits::MATRIX) {
            self.check_modifiers()?;
        }
        let mut codes = [0; 3];
        let mut scalars = 0;
        let count = self.named_sources();
        for (index, code) in codes.iter_mut().enumerate().take(count) {
            let fixed = opcode.is(Traits::LITERAL) && index == literal_index(opcode);
            *code = if fixed { self.fixed_literal(index)? } else { self.source(index)? };
            scalars += u32::from(*code < 256);
        }
        if scalars > 0 || opcode.is(Traits::SCALAR_RESULT | Traits::TIED) {
            self.check_scalar_sources(&codes[..count])?;
        }
        let result = self.vector_result()?;
        let short = opcode.short_form(machine.generation).filter(|_| fits_short_form(instruction, machine));
        let suffix = match instruction.extra {
            Extra::None => None,
            _ => Some(self.suffix(&mut codes, result, short)?),
        };
        match short {
            Some(form) => {
                let second = match opcode.is(Traits::LITERAL) {
                    true => self.vgpr(instruction.sources[3 - literal_index(opcode)].reg(), 1)?,
                    false => codes[1] & 255,
                };
                out.push(short_word(form, result, codes[0], second));
            }
            None => out.extend(self.long(number, codes, result)?),
        }
        if let Some(suffix) = suffix {
            out.push(suffix);
        }
        Ok(())
    }

    #[inline]
    fn vector_result(&self) -> Checked<u32> {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        let [first, second] = instruction.results;
        match opcode.results() {
            [] => Ok(0),
            [Type::Mask] if opcode.is(Traits::WRITES_EXEC) && machine.generation >= Gfx1010 => {
                require(first.is_none(), "v_cmpx writes only exec")?;
                Ok(Reg::EXEC.0.into())
            }
            [Type::Mask] => self.sgpr(first, machine.mask_dwords()),
            _ if opcode.is(Traits::SCALAR_RESULT) => {
                let is_exec = matches!(first, Some(Reg::EXEC | Reg::EXEC_HI));
                require(!(is_exec && opcode.is(Traits::TRANSCENDENTAL)), "it can't write exec")?;
                self.sgpr(first, 1)
            }
            [Type::Variable] => self.matrix_result(),
            [ty] => self.vgpr(first, ty.dwords()),
            [ty, Type::Mask] => self.sgpr(second, machine.mask_dwords()).and(self.vgpr(first, ty.dwords())),
            _ => {
                let crossed = [instruction.sources[1].reg(), instruction.sources[0].reg()] == [first, second];
                require(crossed, "a swap's sources are its results, exchanged")?;
                self.vgpr(second, 1).and(self.vgpr(first, 1))
            }
        }
    }

    /// It is written while the sources are still being read.
    fn matrix_result(&self) -> Checked<u32> {
        let instruction = self.instruction;
        let dwords = instruction.result_dwords(0, self.machine);
        let first = self.vgpr(instruction.results[0], dwords)?;
        for (index, source) in instruction.sources[..3].iter().enumerate() {
            if index == 2 && source.reg().is_none() {
                return require(*source == Operand::Constant(0), "a matrix is in VGPRs or is zero").map(|()| first);
            }
            let length = instruction.source_dwords(index, self.machine);
            let start = self.vgpr(source.reg(), length)?;
            let is_apart = start + u32::from(length) <= first || first + u32::from(dwords) <= start;
            require(is_apart || index == 2 && start == first, "the result overlaps a source")?;
        }
        Ok(first)
    }

    fn check_modifiers(&self) -> Checked {
        let Instruction { opcode, modifiers, flags, .. } = *self.instruction;
        let generation = self.machine.generation;
        let mask = |test: fn(Type) -> bool| {
            let types = opcode.sources().iter().take(self.named_sources());
            types.enumerate().fold(0, |mask, (index, &ty)| mask | u8::from(test(ty)) << index)
        };
        let packed = opcode.format() == Format::Vop3p;
        // v_dot4_i32_iu8 says with neg which of its sources are signed.
        let floats = if matches!(opcode, Opcode::v_dot4_i32_iu8 | Opcode::v_wmma_i32_16x16x16_iu8) {
            3
        } else {
            mask(Type::is_float)
        };
        require((modifiers.neg | modifiers.abs | modifiers.neg_hi) & !floats == 0, "only floats take neg and abs")?;
        let float_result = opcode.results().first().is_some_and(|ty| ty.is_float());
        require(modifiers.omod == Omod::None || float_result && !packed, "the opcode takes no omod")?;
        let clamps = float_result || opcode.is(Traits::SATURATES) && generation >= Gfx803;
        let has_bit = generation >= Gfx803 || opcode.results().len() == 1;
        require(!flags.contains(Flags::CLAMP) || clamps && has_bit, "the opcode takes no clamp")?;
        if packed {
            require(modifiers.opsel < 1 << opcode.sources().len() && modifiers.opsel_hi < 8, "opsel is out of range")?;
            let is_plain = modifiers.opsel_hi == 0b111 && modifiers.opsel | modifiers.neg_hi == 0;
            let is_integer = opcode == Opcode::v_wmma_i32_16x16x16_iu8;
            let has_no_signs = modifiers.neg == 0 && !flags.contains(Flags::CLAMP);
            let fits = is_plain && if is_integer { modifiers.neg < 4 } else { has_no_signs };
            require(fits || !opcode.is(Traits::MATRIX), "a product of matrices takes no such modifier")?;
            let lacking = if opcode.is(Traits::MIXED) { modifiers.neg_hi } else { modifiers.abs };
            return require(lacking == 0, "packed arithmetic has no abs, and mixed no neg_hi");
        }
        require(modifiers.opsel_hi | modifiers.neg_hi == 0, "only packed arithmetic has a high result")?;
        require(modifiers.abs == 0 || opcode.results().len() == 1, "an opcode with a carry takes no abs")?;
        if modifiers.opsel != 0 {
            let halves = match opcode {
                Opcode::v_permlane16_b32 | Opcode::v_permlanex16_b32 => 3,
                _ => mask(Type::is_16_bit) | u8::from(opcode.results().iter().any(|ty| ty.is_16_bit())) << 3,
            };
            require(opcode.takes_opsel(generation) && modifiers.opsel & !halves == 0, "an operand takes no opsel")?;
        }
        Ok(())
    }

    /// The constant bus, and the operands that must be on it or off it.
    fn check_scalar_sources(&self, codes: &[u32]) -> Checked {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        let mut limit = machine.generation.limits().constant_bus;
        // Bit `i` says whether source `i` must be a VGPR, or must not.
        let (vector, mut scalar) = match opcode {
            Opcode::v_readlane_b32 | Opcode::v_permlane16_b32 | Opcode::v_permlanex16_b32 => (1, 6),
            Opcode::v_readfirstlane_b32 | Opcode::v_permlane64_b32 | Opcode::v_movrels_b32 => (1, 0),
            Opcode::v_writelane_b32 => (0, 3),
            _ if opcode.is(Traits::SCALAR_RESULT) => (0, 1),
            Opcode::v_lshlrev_b64 | Opcode::v_lshrrev_b64 | Opcode::v_ashrrev_i64 => {
                limit = 1;
                (0, 0)
            }
            _ => (0, 0),
        };
        let mut used = u8::from(self.literal.is_some()) + u8::from(opcode.is(Traits::READS_VCC | Traits::READS_M0));
        for (index, &code) in codes.iter().enumerate() {
            let ty = opcode.sources()[index];
            if ty == Type::Mask {
                scalar |= 1 << index;
                require(instruction.sources[index].reg().is_some(), "a lane mask must be a register")?;
            }
            let wrong = if code < 256 { vector } else { scalar };
            require(wrong >> index & 1 == 0, "a source is in the wrong register file")?;
            let half = opcode.is(Traits::MIXED) && instruction.modifiers.opsel_hi >> index & 1 != 0;
            require(!half || !(240..=248).contains(&code), "an inline float can't be read as f16")?;
            let lane_select = moves_one_lane(opcode) && index == 1;
            require(!lane_select || code != LITERAL, "a lane number can't be a literal")?;
            let Some(reg) = instruction.sources[index].reg().filter(|&reg| code < 256 && reg != Reg::NULL) else {
                continue;
            };
            let dwords = instruction.source_dwords(index, machine);
            let again = (0..index).any(|at| codes[at] == code && instruction.source_dwords(at, machine) == dwords);
            // LLVM counts a lane mask even if it is also read as a number.
            used += u8::from(!(again && ty != Type::Mask || lane_select && reg == Reg::M0));
        }
        require(used <= limit, "it breaks the constant bus limit")
    }

    fn long(&self, number: u32, codes: [u32; 3], result: u32) -> Checked<[u32; 2]> {
        let Instruction { opcode, modifiers, flags, results, .. } = *self.instruction;
        let generation = self.machine.generation;
        let short_only = opcode.is(Traits::SHORT_ONLY) || moves_one_lane(opcode) && generation <= Gfx700;
        require(!short_only, "the opcode has no VOP3 form")?;
        require(self.literal.is_none() || generation.limits().vop3_literal, "VOP3 takes no literal")?;
        let layout = layout::layout_of(opcode.format(), generation);
        let clamp = u32::from(flags.contains(Flags::CLAMP)) << if generation <= Gfx700 { 11 } else { 15 };
        let mut low = layout.tag | layout.opcode.put(number) as u32 | clamp | result;
        let mut high = codes[0] | codes[1] << 9 | codes[2] << 18 | u32::from(modifiers.neg) << 29;
        low |= u32::from(modifiers.abs | modifiers.neg_hi) << 8 | u32::from(modifiers.opsel) << 11;
        if opcode.format() == Format::Vop3p {
            low |= u32::from(modifiers.opsel_hi >> 2 != 0 || opcode.sources().len() < 3) << 14;
            high |= u32::from(modifiers.opsel_hi & 3) << 27;
        } else {
            high |= (modifiers.omod as u32) << 27;
            if results[1].is_some() {
                low |= self.sgpr(results[1], self.machine.mask_dwords())? << 8;
            }
        }
        Ok([low, high])
    }

    /// The dword of SDWA or DPP, which takes over the first source.
    fn suffix(&self, codes: &mut [u32; 3], result: u32, short: Option<ShortForm>) -> Checked<u32> {
        let Instruction { opcode, modifiers, extra, .. } = *self.instruction;
        let generation = self.machine.generation;
        let narrow = opcode.sources().iter().chain(opcode.results()).all(|&ty| ty.dwords() < 2 && ty != Type::Variable);
        let special = opcode.is(Traits::SCALAR_RESULT | Traits::READS_M0)
            || opcode.sources().is_empty()
            || moves_one_lane(opcode)
            || matches!(opcode, Opcode::v_swap_b32 | Opcode::v_permlane64_b32 | Opcode::v_pk_fmac_f16)
            || matches!(opcode, Opcode::v_permlane16_b32 | Opcode::v_permlanex16_b32)
            || matches!(opcode, Opcode::v_mac_legacy_f32 | Opcode::v_fmac_legacy_f32 | Opcode::v_fma_legacy_f32);
        require(narrow && !special, "the opcode takes neither SDWA nor DPP")?;
        require(self.literal.is_none(), "SDWA and DPP take no literal")?;
        let first = codes[0];
        if let Extra::Sdwa(sdwa) = extra {
            require(generation.limits().sdwa && short.is_some(), "it has no SDWA form")?;
            let dword = self.sdwa(sdwa, codes, result, matches!(short, Some(ShortForm::Vopc(_))))?;
            codes[0] = SDWA;
            return Ok(dword);
        }
        let long_form = generation >= Gfx1100
            && (opcode.format() == Format::Valu || opcode.is(Traits::MIXED))
            && !matches!(opcode, Opcode::v_mul_lo_u32 | Opcode::v_mul_hi_u32 | Opcode::v_mul_hi_i32)
            && !matches!(opcode, Opcode::v_div_scale_f32 | Opcode::v_div_fmas_f32 | Opcode::v_div_fixup_f32);
        require(generation.limits().dpp && (short.is_some() || long_form), "it has no DPP form")?;
        require(first >= 256 && (codes[1] >= 256 || self.named_sources() < 2), "DPP reads VGPRs")?;
        match extra {
            Extra::Dpp16 { control, row_mask, bank_mask, bound_control, fetch_inactive } => {
                let exists = match control {
                    0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
                    0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => generation < Gfx1010,
                    0x150..=0x16f => generation >= Gfx1010,
                    _ => false,
                };
                let in_range = row_mask | bank_mask < 16 && (!fetch_inactive || generation >= Gfx1010);
                require(exists && in_range, "no such DPP control")?;
                codes[0] = DPP16;
                let (neg, abs) =
                    if short.is_some() { (modifiers.neg.into(), modifiers.abs.into()) } else { (0u32, 0u32) };
                let signs = neg & 1 | (abs & 1) << 1 | (neg & 2) << 1 | (abs & 2) << 2;
                let switches = u32::from(fetch_inactive) | u32::from(bound_control) << 1 | signs << 2;
                Ok(first & 255 | u32::from(control) << 8 | switches << 18 | u32::from(bank_mask | row_mask << 4) << 24)
            }
            Extra::Dpp8 { lanes, fetch_inactive } if generation >= Gfx1010 && lanes < 1 << 24 => {
                codes[0] = if fetch_inactive { DPP8_FETCH_INACTIVE } else { DPP8 };
                Ok(first & 255 | lanes << 8)
            }
            _ => Err("its extra fields don't suit the format"),
        }
    }

    fn sdwa(&self, sdwa: Sdwa, codes: &[u32; 3], result: u32, compares: bool) -> Checked<u32> {
        let Instruction { opcode, modifiers, flags, .. } = *self.instruction;
        let modern = self.machine.generation >= Gfx900;
        require(!opcode.is(Traits::TIED), "an accumulating opcode takes no SDWA")?;
        require(modern || codes[0] >= 256 && modifiers.omod == Omod::None, "SDWA has only VGPRs, and no omod")?;
        let mut dword = codes[0] & 255;
        for (index, ty) in opcode.sources().iter().enumerate().take(2) {
            let bit = |mask: u8| u32::from(mask >> index & 1);
            require(bit(sdwa.sext) == 0 || !ty.is_float(), "a float can't be sign-extended")?;
            let signs = bit(sdwa.sext) | bit(modifiers.neg) << 1 | bit(modifiers.abs) << 2;
            dword |= (sdwa.sources[index] as u32 | signs << 3 | u32::from(codes[index] < 256) << 7) << (16 + 8 * index);
        }
        if !compares {
            let clamp = u32::from(flags.contains(Flags::CLAMP));
            dword |=
                (sdwa.result as u32) << 8 | (sdwa.unused as u32) << 11 | clamp << 13 | (modifiers.omod as u32) << 14;
        } else if self.instruction.results[0].is_some_and(|mask| mask != Reg::VCC) {
            dword |= 1 << 15 | result << 8;
        }
        Ok(dword)
    }
}
