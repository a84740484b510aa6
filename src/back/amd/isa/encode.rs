//! Instructions to bytes: all but vector arithmetic, and what is common.

use super::Generation::*;
use super::encode_vector::literal_index;
use super::layout::{self, Slot};
use super::operand::{LITERAL, inline_code, literal_dword};
use super::{
    Dim, Extra, Flags, Format, Image, Instruction, Machine, Modifiers, Opcode, Operand, Reg, Traits, Type,
    WAITS_FOR_MEMORY,
};
use crate::support::error::{Error, Result};

/// Appends the shortest legal encoding. On failure, `out` is as it was.
#[inline]
pub fn encode(instruction: &Instruction, machine: Machine, out: &mut Vec<u32>) -> Result<()> {
    try_encode(instruction, machine, out).map_err(|reason| illegal(instruction, machine, reason))
}

#[inline]
pub(super) fn try_encode(instruction: &Instruction, machine: Machine, out: &mut Vec<u32>) -> Checked {
    let mut encoder = Encoder { instruction, machine, literal: None };
    match encoder.plain_vector() {
        Some(word) => out.push(word),
        None => {
            encoder.literal = None;
            encoder.encode(out)?;
        }
    }
    if let Some(literal) = encoder.literal {
        out.push(literal);
    }
    Ok(())
}

#[cold]
fn illegal(instruction: &Instruction, machine: Machine, reason: &str) -> Error {
    Error::internal(format!("`{}` is illegal on {}: {reason}", instruction.display(machine), machine.generation.name()))
}

/// A value, or why the instruction is illegal.
pub(super) type Checked<T = ()> = Result<T, &'static str>;

#[inline]
pub(super) fn require(condition: bool, reason: &'static str) -> Checked {
    if condition { Ok(()) } else { Err(reason) }
}

pub(super) struct Encoder<'a> {
    pub instruction: &'a Instruction,
    pub machine: Machine,
    pub literal: Option<u32>,
}

impl Encoder<'_> {
    fn encode(&mut self, out: &mut Vec<u32>) -> Checked {
        let Instruction { opcode, results, sources, .. } = self.instruction;
        let number = opcode.number(self.machine.generation).ok_or("the generation lacks the opcode")?;
        require(sources[opcode.sources().len()..].iter().all(|&source| source == Operand::None), "too many sources")?;
        require(results[opcode.results().len()..].iter().all(Option::is_none), "too many results")?;
        if opcode.is(Traits::TIED) {
            let tied = sources[opcode.sources().len() - 1];
            require(tied == Operand::None || tied.reg() == results[0], "the last source must be the result")?;
        }
        match opcode.format() {
            Format::Valu | Format::Vop3p => self.vector(number.into(), out),
            format if format.is_vector_memory() && self.machine.generation >= Gfx1201 => self.wide(number.into(), out),
            _ => self.by_layout(number.into(), out),
        }
    }

    /// The sources that have a field: all but a tied one.
    #[inline]
    pub fn named_sources(&self) -> usize {
        self.instruction.opcode.sources().len() - usize::from(self.instruction.opcode.is(Traits::TIED))
    }

    #[inline]
    pub fn vgpr(&self, reg: Option<Reg>, dwords: u8) -> Checked<u32> {
        let reg = reg.filter(|reg| reg.is_vgpr()).ok_or("an operand must be a VGPR")?;
        require(reg.0 + u16::from(dwords) <= 512, "a VGPR is out of range")?;
        Ok(u32::from(reg.0 - 256))
    }

    #[inline]
    pub fn sgpr(&self, reg: Option<Reg>, dwords: u8) -> Checked<u32> {
        let generation = self.machine.generation;
        let reg = reg.filter(|reg| !reg.is_vgpr()).ok_or("an operand must be an SGPR")?;
        let exists = match reg {
            Reg::VCC | Reg::EXEC => dwords <= 2,
            Reg::VCC_HI | Reg::EXEC_HI | Reg::M0 => dwords == 1,
            Reg::NULL => generation >= Gfx1010 && dwords <= 2,
            _ if reg.is_trap() => generation >= Gfx1201 && dwords == 1,
            _ => {
                require(
                    reg.0 & (u16::from(dwords.clamp(1, 4).next_power_of_two()) - 1) == 0,
                    "an SGPR tuple is misaligned",
                )?;
                // From gfx1010 on, vcc follows the last SGPR, and a tuple may run on into it.
                let end = generation.limits().sgprs + if generation >= Gfx1010 { 2 } else { 0 };
                reg.0 + u16::from(dwords) <= end || reg.is_flat_scratch(generation)
            }
        };
        require(exists, "a scalar register is out of range")?;
        Ok(layout::renumber(reg.0, generation).into())
    }

    #[inline]
    pub fn set_literal(&mut self, dword: u32) -> Checked<u32> {
        require(*self.literal.get_or_insert(dword) == dword, "it has two different literals")?;
        Ok(LITERAL)
    }

    /// The literal of an opcode that always has one.
    pub fn fixed_literal(&mut self, index: usize) -> Checked<u32> {
        let ty = self.instruction.opcode.sources()[index];
        let bits = self.instruction.sources[index].bits(ty).ok_or("an operand must be a constant")?;
        self.set_literal(literal_dword(bits, ty).ok_or("a constant is too wide")?)
    }

    /// The 9-bit field of any source.
    #[inline(always)]
    pub fn source(&mut self, index: usize) -> Checked<u32> {
        let instruction = self.instruction;
        let machine = self.machine;
        match instruction.sources[index] {
            Operand::Reg(reg) if reg.is_vgpr() => {
                Ok(256 + self.vgpr(Some(reg), instruction.source_dwords(index, machine))?)
            }
            Operand::Reg(reg @ (Reg::SCC | Reg::LEAVING_WAVE)) => Ok(reg.0.into()),
            Operand::Reg(reg) => self.sgpr(Some(reg), instruction.source_dwords(index, machine)),
            Operand::Constant(bits) => {
                let ty = instruction.source_type(index, machine);
                match inline_code(bits, ty, machine.generation) {
                    Some(code) => Ok(code),
                    None => self.set_literal(literal_dword(bits, ty).ok_or("a constant fits no literal")?),
                }
            }
            Operand::Literal(dword) => self.set_literal(dword),
            Operand::None => Err("a source is missing"),
        }
    }

    #[inline(always)]
    fn register(&self, slot: Slot, reg: Option<Reg>, dwords: u8) -> Checked<u64> {
        Ok(match slot {
            Slot::Vgpr(shift) => u64::from(self.vgpr(reg, dwords)?) << shift,
            Slot::WideVgpr(shift) => u64::from(256 + self.vgpr(reg, dwords)?) << shift,
            Slot::Sgpr(shift) | Slot::Scalar(shift) => u64::from(self.sgpr(reg, dwords)?) << shift,
            Slot::Pair(shift) => {
                require(reg != Some(Reg::NULL), "null is no address")?;
                u64::from(self.sgpr(reg, dwords)? >> 1) << shift
            }
            Slot::Descriptor(shift) => u64::from(self.sgpr(reg, dwords)? >> 2) << shift,
            Slot::Special => 0,
        })
    }

    fn by_layout(&mut self, number: u32, out: &mut Vec<u32>) -> Checked {
        let instruction = self.instruction;
        let generation = self.machine.generation;
        let format = instruction.opcode.format();
        let layout = layout::layout_of(format, generation);
        let mut word = u64::from(layout.tag) | layout.opcode.put(number) | self.operands()?;
        if let Some(bit) = layout::opcode_high_bit(format, generation) {
            word |= u64::from(number >> layout.opcode.width) << bit;
        }

        self.check_unusual()?;
        let mut flags = instruction.flags;
        if instruction.opcode.atomic().is_some() && format != Format::Ds {
            flags.set(Flags::GLC, instruction.results[0].is_some());
        }
        for &(flag, bit) in layout.flags {
            word |= u64::from(flags.contains(flag)) << bit;
            flags.remove(flag);
        }
        require(flags.is_empty(), "the format lacks one of the flags")?;
        let neg = if format == Format::Vinterp { instruction.modifiers.neg & 7 } else { 0 };
        let others = Modifiers { neg: instruction.modifiers.neg ^ neg, ..instruction.modifiers };
        require(others.is_empty(), "the format takes no modifiers")?;

        let mut addresses = [0; 3];
        let mut address_dwords = 0;
        word |= match (format, instruction.extra) {
            (Format::Sop1 | Format::Sop2 | Format::Sopc, Extra::None) => self.immediate(0, 0)?,
            (Format::Sopk | Format::Sopp, Extra::None) => self.immediate(-0x8000, 0xffff)? & 0xffff,
            (Format::Smem, Extra::None) => self.scalar_offset()?,
            (Format::Ds, Extra::None) => self.immediate(0, 0xffff)?,
            (Format::Mubuf, Extra::None) => self.buffer_offset()?,
            (Format::Mtbuf, Extra::Format(format @ 0..128)) => self.buffer_offset()? | u64::from(format) << 19,
            (Format::Flat | Format::Global | Format::Scratch, Extra::None) => self.flat_address()?,
            (Format::Vinterp, Extra::None) => self.immediate(0, 7)? << 8 | u64::from(neg) << 61,
            (Format::Vintrp | Format::Ldsdir, Extra::Attribute { index: index @ 0..33, channel: channel @ 0..4 }) => {
                let waits_for_memory = instruction.immediate & WAITS_FOR_MEMORY != 0;
                let most = if generation >= Gfx1201 { 15 | WAITS_FOR_MEMORY } else { 15 };
                let wait = self.immediate(0, if format == Format::Ldsdir { most } else { 0 })? & 15;
                u64::from(generation >= Gfx1201 && !waits_for_memory) << 23
                    | wait << 16
                    | u64::from(index) << 10
                    | u64::from(channel) << 8
            }
            (Format::Mimg, _) => self.image(&mut addresses, &mut address_dwords)?,
            (Format::Exp, Extra::None) => self.export()?,
            _ => return Err("its extra fields don't suit the format"),
        };
        out.push(word as u32);
        if layout.dwords == 2 {
            out.push((word >> 32) as u32);
            addresses[..address_dwords].iter().for_each(|&dword| out.push(dword));
        }
        Ok(())
    }

    /// Refuses what the format has room for and the opcode has no use for.
    pub fn check_unusual(&self) -> Checked {
        use Opcode::*;
        let Instruction { opcode, flags, immediate, sources, .. } = *self.instruction;
        if !flags.is_empty() {
            let useless = match opcode.format() {
                _ if opcode == global_inv => Flags::GLC,
                _ if opcode.sources().is_empty() => Flags::all(),
                _ if opcode.atomic().is_some() => Flags::DLC | Flags::TFE | Flags::D16,
                Format::Mtbuf => Flags::TFE,
                _ if opcode.is(Traits::STORE) => Flags::TFE,
                _ if !opcode.is(Traits::LOAD) => Flags::D16,
                _ => Flags::empty(),
            };
            require(!flags.intersects(useless), "the opcode lacks one of the flags")?;
        }
        match opcode {
            s_barrier | s_icache_inv | s_code_end | buffer_gl0_inv | buffer_gl1_inv | buffer_wbinvl1
            | buffer_wbinvl1_vol => require(immediate == 0, "the opcode has no immediate"),
            s_barrier_signal => {
                require(sources[0] == Operand::Constant(u32::MAX.into()), "only a workgroup has a barrier")
            }
            s_movrels_b32 | s_setpc_b64 => require(sources[0].reg().is_some(), "the source must be a register"),
            s_waitcnt_vscnt | s_waitcnt_vmcnt | s_waitcnt_expcnt | s_waitcnt_lgkmcnt => {
                require(sources[0].reg().is_none_or(|reg| reg == Reg::NULL), "a wait's register must be null")
            }
            _ => Ok(()),
        }
    }

    fn operands(&mut self) -> Checked<u64> {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        let format = instruction.opcode.format();
        let (result_slot, slots) = layout::slots(opcode, machine.generation);
        let result = instruction.results[0];
        let mut word = if opcode == Opcode::s_sendmsg_rtn_b64 { super::message::REAL_TIME as u64 } else { 0 };
        let optional_result = opcode.atomic().is_some() && format != Format::Ds;
        if !opcode.results().is_empty() && (result.is_some() || !optional_result) {
            word |= self.register(result_slot, result, instruction.result_dwords(0, machine))?;
            let shared = optional_result && result_slot == slots[0];
            require(!shared || result == instruction.sources[0].reg(), "the result must be the data register")?;
            require(format != Format::Smem || result < Some(Reg::M0), "a load can't write m0 or exec")?;
        }
        for (index, &slot) in slots[..self.named_sources().min(slots.len())].iter().enumerate() {
            let source = instruction.sources[index];
            let dwords = instruction.source_dwords(index, machine);
            word |= match (slot, source) {
                (Slot::Scalar(shift), _) => {
                    let code = self.source(index)?;
                    require(code < 256, "a scalar source can't be a VGPR")?;
                    require(code != LITERAL || format.is_scalar_alu(), "the format takes no literal")?;
                    u64::from(code) << shift
                }
                (Slot::Vgpr(_), Operand::None) if dwords == 0 || format == Format::Exp => 0,
                (Slot::Vgpr(32), Operand::None) if format == Format::Scratch => 0,
                (Slot::Vgpr(_), _) if dwords == 0 => return Err("an address needs offen or idxen"),
                // The dwords of an image address are checked one by one.
                (Slot::Vgpr(32), _) if format == Format::Mimg => self.register(slot, source.reg(), 1)?,
                (Slot::Sgpr(_), Operand::None) if opcode == Opcode::s_waitcnt_vscnt => {
                    self.register(slot, Some(Reg::NULL), 1)?
                }
                _ => self.register(slot, source.reg(), dwords)?,
            };
        }
        if opcode == Opcode::s_setreg_imm32_b32 {
            self.fixed_literal(0)?;
        } else if opcode.is(Traits::LITERAL) {
            self.fixed_literal(literal_index(opcode))?;
        } else if opcode == Opcode::v_interp_mov_f32 {
            word |= instruction.sources[0].bits(Type::B32).filter(|&which| which < 3).ok_or("no such parameter")?;
        }
        Ok(word)
    }

    #[inline]
    pub fn immediate(&self, least: i32, most: i32) -> Checked<u64> {
        let immediate = self.instruction.immediate;
        require((least..=most).contains(&immediate), "the offset or immediate is out of range")?;
        Ok(u64::from(immediate as u32))
    }

    fn scalar_offset(&mut self) -> Checked<u64> {
        let instruction = self.instruction;
        let generation = self.machine.generation;
        if instruction.opcode.sources().is_empty() {
            return self.immediate(0, 0);
        }
        let limits = generation.limits();
        let signed = generation >= Gfx900 && instruction.opcode.sources()[0] == Type::B64;
        let offset = self.immediate(if signed { -0x10_0000 } else { 0 }, limits.smem_offset as i32)?;
        require(offset % 4 == 0, "the offset is misaligned")?;
        let register = match instruction.sources[1] {
            Operand::None => None,
            source => Some(u64::from(self.sgpr(source.reg(), 1)?)),
        };
        let both = register.is_some() && offset != 0;
        require(!both || limits.smem_register_and_offset, "it has both a register and a constant offset")?;
        let wide = layout::scalar_offset(generation).put(offset as u32);
        Ok(match (generation, register) {
            (Gfx600 | Gfx700, Some(register)) => register,
            (Gfx600 | Gfx700, None) if offset < 1024 => 1 << 8 | (offset / 4),
            (Gfx600 | Gfx700, None) => self.set_literal(offset as u32 / 4)?.into(),
            (Gfx803 | Gfx900, Some(register)) if both => 1 << 17 | 1 << 14 | wide | register << 57,
            (Gfx803 | Gfx900, Some(register)) => register << 32,
            (Gfx803 | Gfx900, None) => 1 << 17 | wide,
            (_, Some(register)) => wide | register << 57,
            (_, None) => wide | u64::from(layout::renumber(Reg::NULL.0, generation)) << 57,
        })
    }

    fn buffer_offset(&self) -> Checked<u64> {
        let flags = self.instruction.flags;
        let mixed = flags.contains(Flags::ADDR64) && flags.intersects(Flags::OFFEN | Flags::IDXEN);
        require(!mixed, "addr64 excludes offen and idxen")?;
        self.immediate(0, 4095)
    }

    fn flat_address(&self) -> Checked<u64> {
        let instruction = self.instruction;
        let generation = self.machine.generation;
        let format = instruction.opcode.format();
        let range = &generation.limits().global_offset;
        let offset = self.immediate(if format == Format::Flat { 0 } else { *range.start() }, *range.end())?;
        let last = instruction.opcode.sources().len() - 1;
        let has_vgpr = instruction.sources[0] != Operand::None;
        let has_sgpr = format != Format::Flat && instruction.sources[last] != Operand::None;
        if format == Format::Scratch {
            require(!(has_vgpr && has_sgpr) || generation >= Gfx1100, "it has two addresses")?;
            require(has_vgpr || has_sgpr || generation >= Gfx1030, "it has no address")?;
        }
        let base = match generation {
            _ if has_sgpr => {
                require(instruction.sources[last].reg() < Some(Reg::M0), "the base must be an SGPR")?;
                self.sgpr(instruction.sources[last].reg(), instruction.source_dwords(last, self.machine))?
            }
            Gfx1030 if !has_vgpr => 0x7f,
            _ if generation >= Gfx1010 => layout::renumber(Reg::NULL.0, generation).into(),
            _ if format == Format::Flat => 0,
            _ => 0x7f,
        };
        let vgpr_enable = generation >= Gfx1100 && format == Format::Scratch && has_vgpr;
        Ok(layout::flat_offset(generation).put(offset as u32) | u64::from(base) << 48 | u64::from(vgpr_enable) << 55)
    }

    pub fn check_image(&self, image: Image) -> Checked {
        let instruction = self.instruction;
        require((1..16).contains(&image.dmask), "dmask is out of range")?;
        require(!instruction.opcode.is(Traits::GATHER) || image.dmask.is_power_of_two(), "a gather reads one channel")?;
        if let Some(atomic) = instruction.opcode.atomic() {
            let masks = if atomic == super::Atomic::CompareSwap { [3, 15] } else { [1, 3] };
            require(masks.contains(&image.dmask), "dmask doesn't suit the atomic")?;
        }
        let plain = if self.machine.generation >= Gfx1201 { Flags::empty() } else { Flags::UNORM };
        let is_plain = (image.dmask, image.dim, instruction.flags) == (15, Dim::D1, plain);
        require(is_plain || !instruction.opcode.is(Traits::RAY), "an intersection has no modifiers")?;
        let filters = instruction.opcode.has_sampler();
        let levels = instruction.opcode.is(Traits::LOD) && instruction.opcode != Opcode::image_get_resinfo;
        let multisampled = matches!(image.dim, Dim::D2Msaa | Dim::D2MsaaArray);
        require(!(multisampled && (filters || levels)), "a multisampled image has no sampler and no levels")
    }

    fn image(&self, addresses: &mut [u32; 3], address_dwords: &mut usize) -> Checked<u64> {
        let instruction = self.instruction;
        let generation = self.machine.generation;
        let Extra::Image(image) = instruction.extra else { return Err("it lacks its image fields") };
        self.check_image(image)?;
        let first = instruction.sources[instruction.address_index()].reg();
        let count = instruction.source_dwords(instruction.address_index(), self.machine);
        let start = self.vgpr(first, 1)?;
        let named = instruction.named_addresses(generation);
        if instruction.has_scattered_address() {
            let has_room = named.clone().count() <= generation.limits().image_addresses.into();
            require(has_room && image.fits(start, count.into(), named.clone()), "too many separate addresses")?;
            for (index, at) in named.skip(1).enumerate() {
                addresses[index / 4] |= image.vgpr(start, at) << (index % 4 * 8);
                *address_dwords = index / 4 + 1;
            }
        } else {
            self.vgpr(first, count)?;
        }
        let (dim, length) = layout::image_fields(generation);
        let shape = match generation >= Gfx1010 {
            true => dim.put(image.dim as u32) | length.put(*address_dwords as u32),
            false => u64::from(image.dim.is_layered()) << 14,
        };
        let has_short_descriptor = u64::from(instruction.opcode.is(Traits::RAY));
        Ok(self.immediate(0, 0)? | u64::from(image.dmask) << 8 | has_short_descriptor << 15 | shape)
    }

    fn export(&self) -> Checked<u64> {
        let instruction = self.instruction;
        let generation = self.machine.generation;
        let exists = match instruction.immediate {
            0..=8 | 12..=15 => true,
            9 | 32..=63 => generation < Gfx1100,
            16 | 20 => generation >= Gfx1010,
            21 | 22 => generation >= Gfx1100,
            _ => false,
        };
        require(exists, "no such export target")?;
        let [x, y, z, w] = instruction.sources.map(|source| u64::from(source != Operand::None));
        let compressed = instruction.flags.contains(Flags::COMPRESSED);
        require(!compressed || z | w == 0, "a compressed export has two sources")?;
        Ok(self.immediate(0, 63)? << 4 | if compressed { x * 3 + y * 12 } else { x | y << 1 | z << 2 | w << 3 })
    }
}
