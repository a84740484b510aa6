//! Instructions as text, in LLVM's syntax.

use std::fmt::{self, Display, Formatter};

use super::Generation::{self, *};
use super::operand::{inline_code, literal_dword};
use super::{
    Extra, Flags, Format, Image, Instruction, Machine, Omod, Opcode, Operand, Reg, Sdwa, Traits, Type,
    WAITS_FOR_MEMORY, Wait, export, fits_short_form, is_inline,
};

impl Reg {
    /// The tuple of `dwords` registers that starts here.
    pub fn display(self, dwords: u8, generation: Generation) -> impl Display {
        fmt::from_fn(move |f| {
            let (file, index) = if self.is_vgpr() { ('v', self.0 - 256) } else { ('s', self.0) };
            match (self, dwords) {
                (Self::VCC, 2) => f.write_str("vcc"),
                (Self::VCC, 1) => f.write_str("vcc_lo"),
                (Self::VCC_HI, 1) => f.write_str("vcc_hi"),
                (Self::EXEC, 2) => f.write_str("exec"),
                (Self::EXEC, 1) => f.write_str("exec_lo"),
                (Self::EXEC_HI, 1) => f.write_str("exec_hi"),
                (Self::M0, 1) => f.write_str("m0"),
                (Self::NULL, _) => f.write_str("null"),
                (Self::SCC, _) => f.write_str("scc"),
                (Self::LEAVING_WAVE, _) => f.write_str("src_pops_exiting_wave_id"),
                _ if self.is_trap() => write!(f, "ttmp{}", self.0 - Self::trap(0).0),
                (_, 2) if self.is_flat_scratch(generation) => f.write_str("flat_scratch"),
                _ if self.is_flat_scratch(generation) => {
                    f.write_str(["flat_scratch_lo", "flat_scratch_hi"][self.index() % 2])
                }
                (_, 0 | 1) => write!(f, "{file}{index}"),
                _ => write!(f, "{file}[{index}:{}]", index + u16::from(dwords) - 1),
            }
        })
    }
}

impl Instruction {
    /// The assembly text. A branch shows its offset. An illegal instruction prints too, for error messages.
    pub fn display(&self, machine: Machine) -> impl Display {
        fmt::from_fn(move |f| Printer { instruction: self, machine, f, separator: " " }.print())
    }

    /// The text of one half of a pair that issues together.
    pub fn display_as_half(&self, machine: Machine) -> String {
        let text = self.display(machine).to_string().replacen("v_", "v_dual_", 1).replacen("_e32", "", 1);
        text.strip_suffix(", vcc_lo").filter(|_| self.opcode == Opcode::v_cndmask_b32).unwrap_or(&text).to_owned()
    }

    /// Whether LLVM 19 assembles the text to this instruction. The hardware has a few forms that it can't spell.
    pub fn has_spelling(&self, machine: Machine) -> bool {
        let opcode = self.opcode;
        let generation = machine.generation;
        let spelled = |index: usize| {
            let ty = self.source_type(index, machine);
            match self.sources[index] {
                Operand::Literal(_) => false,
                Operand::Constant(_) if ty == Type::F16 && generation < Gfx803 => false,
                Operand::Constant(bits) if !is_inline(bits, ty, generation) => match ty {
                    // LLVM takes these sources for f16, and a double's literal for a whole double.
                    _ if opcode.is(Traits::MIXED) => bits <= 0xffff && !is_inline(bits, Type::F16, generation),
                    Type::F64 => bits >> 32 > 64 && (self.modifiers.neg | self.modifiers.abs) >> index & 1 == 0,
                    _ if opcode == Opcode::v_ldexp_f16 => !is_inline(bits, Type::F16, generation),
                    _ => true,
                },
                _ => true,
            }
        };
        let mut into_vcc = false;
        let mut visit = |reg: Reg, dwords| into_vcc |= reg < Reg::VCC && reg.plus(u16::from(dwords)) > Reg::VCC;
        self.for_each_read(machine, &mut visit);
        self.for_each_write(machine, &mut visit);
        let dpp = matches!(self.extra, Extra::Dpp16 { .. } | Extra::Dpp8 { .. });
        (0..opcode.sources().len()).all(spelled)
            && (self.modifiers.opsel == 0 || opcode.format() == Format::Vop3p || spells_opsel(opcode))
            && !(opcode.is(Traits::GATHER) && self.flags.contains(Flags::TFE | Flags::D16))
            && !into_vcc
            && opcode != Opcode::v_mov_b16
            && !(dpp && opcode.results() == [Type::Mask] && generation < Gfx1100)
    }
}

/// The 16-bit opcodes that were born with VOP3's `opsel`.
fn spells_opsel(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.exists_on(Gfx900) && !opcode.has_short_form(Gfx900)
        || matches!(opcode, v_add_nc_u16 | v_sub_nc_u16 | v_permlane16_b32 | v_permlanex16_b32)
}

struct Printer<'a, 'b> {
    instruction: &'a Instruction,
    machine: Machine,
    f: &'a mut Formatter<'b>,
    separator: &'static str,
}

impl Printer<'_, '_> {
    fn operand(&mut self, text: impl Display) -> fmt::Result {
        write!(self.f, "{}{text}", std::mem::replace(&mut self.separator, ", "))
    }

    fn print(&mut self) -> fmt::Result {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        let format = instruction.opcode.format();
        write!(self.f, "{}{}", opcode.mnemonic(machine.generation), self.suffix())?;
        match format {
            Format::Sopp => return self.program_control(),
            Format::Exp => return self.export(),
            _ => {}
        }
        let sets_register = matches!(opcode, Opcode::s_setreg_b32 | Opcode::s_setreg_imm32_b32);
        if sets_register {
            self.hardware_register()?;
        }
        // A buffer or image atomic names its data register once.
        if instruction.address_index() == 0 {
            for (index, result) in instruction.results.iter().enumerate().take(opcode.results().len()) {
                if let Some(reg) = result {
                    self.operand(reg.display(instruction.result_dwords(index, machine), machine.generation))?;
                }
            }
        }
        let named = match opcode {
            Opcode::v_swap_b32 => 0,
            _ => opcode.sources().len() - usize::from(opcode.is(Traits::TIED)),
        };
        (0..named).try_for_each(|index| self.source(index))?;

        let immediate = instruction.immediate;
        match format {
            Format::Sop1 if opcode == Opcode::s_sendmsg_rtn_b64 => self.operand("sendmsg(MSG_RTN_GET_REALTIME)")?,
            Format::Sopk if opcode == Opcode::s_getreg_b32 => self.hardware_register()?,
            Format::Sopk if !sets_register => self.operand(format_args!("{:#x}", immediate as u16))?,
            Format::Valu | Format::Vop3p => return self.modifiers(),
            Format::Ds if opcode.is(Traits::PAIRED) => {
                self.number("offset0", immediate & 255)?;
                self.number("offset1", immediate >> 8)?;
            }
            Format::Ds | Format::Flat | Format::Global | Format::Scratch => self.number("offset", immediate)?,
            _ => {}
        }
        match instruction.extra {
            Extra::Attribute { index, channel } => {
                self.operand(format_args!("attr{index}.{}", ['x', 'y', 'z', 'w'][usize::from(channel & 3)]))?;
                if machine.generation >= Gfx1201 {
                    let memory = u8::from(immediate & WAITS_FOR_MEMORY == 0);
                    write!(self.f, " wait_va_vdst:{} wait_vm_vsrc:{memory}", immediate & 15)?;
                } else {
                    self.number("wait_vdst", immediate)?;
                }
            }
            Extra::Format(format) => write!(self.f, " format:{format}")?,
            Extra::Image(_) if opcode.is(Traits::RAY) => return Ok(()),
            Extra::Image(image) => self.image(image)?,
            _ => {}
        }
        self.flags(&[(Flags::IDXEN, "idxen"), (Flags::OFFEN, "offen"), (Flags::ADDR64, "addr64")])?;
        if matches!(format, Format::Mubuf | Format::Mtbuf) {
            self.number("offset", immediate)?;
        }
        self.flags(&[(Flags::UNORM, "unorm")])?;
        self.cache_policy()?;
        self.flags(&[(Flags::A16, "a16"), (Flags::TFE, "tfe")])?;
        if matches!(instruction.extra, Extra::Image(image) if image.dim.is_layered() && machine.generation < Gfx1010) {
            self.f.write_str(" da")?;
        }
        self.flags(&[(Flags::D16, "d16"), (Flags::CLAMP, "clamp")])?;
        if format == Format::Vinterp {
            write!(self.f, " wait_exp:{immediate}")?;
        }
        Ok(())
    }

    fn cache_policy(&mut self) -> fmt::Result {
        if !self.machine.generation.limits().has_scopes {
            return self.flags(&[(Flags::GLC, "glc"), (Flags::SLC, "slc"), (Flags::DLC, "dlc")]);
        }
        let Instruction { opcode, flags, .. } = *self.instruction;
        let hint = match opcode.atomic() {
            Some(_) => "th:TH_ATOMIC_RETURN",
            None if opcode.is(Traits::STORE) => "th:TH_STORE_NT",
            None => "th:TH_LOAD_NT",
        };
        self.flags(&[(Flags::GLC, hint)])?;
        let scope = 2 * usize::from(flags.contains(Flags::DEVICE_SCOPE)) + usize::from(flags.contains(Flags::DLC));
        self.f.write_str(["", " scope:SCOPE_SE", " scope:SCOPE_DEV", " scope:SCOPE_SYS"][scope])
    }

    fn suffix(&self) -> &'static str {
        let opcode = self.instruction.opcode;
        let generation = self.machine.generation;
        let short = fits_short_form(self.instruction, self.machine);
        match self.instruction.extra {
            Extra::Sdwa(_) => "_sdwa",
            Extra::Dpp16 { .. } | Extra::Dpp8 { .. } if short => "_dpp",
            Extra::Dpp16 { .. } | Extra::Dpp8 { .. } => "_e64_dpp",
            _ if opcode.format() == Format::Vintrp && generation >= Gfx803 => "_e32",
            _ if !opcode.has_short_form(generation) || opcode.is(Traits::SHORT_ONLY) => "",
            _ if !short => "_e64",
            _ if opcode.sources().is_empty() || super::encode_vector::moves_one_lane(opcode) => "",
            _ => "_e32",
        }
    }

    fn number(&mut self, name: &str, value: i32) -> fmt::Result {
        if value == 0 { Ok(()) } else { write!(self.f, " {name}:{value}") }
    }

    fn flags(&mut self, names: &[(Flags, &str)]) -> fmt::Result {
        let mut set = names.iter().filter(|(flag, _)| self.instruction.flags.contains(*flag));
        set.try_for_each(|(_, name)| write!(self.f, " {name}"))
    }

    fn list(&mut self, name: &str, items: impl Iterator<Item = u32>) -> fmt::Result {
        write!(self.f, " {name}:")?;
        for (index, item) in items.enumerate() {
            write!(self.f, "{}{item}", if index == 0 { '[' } else { ',' })?;
        }
        self.f.write_str("]")
    }

    fn source(&mut self, index: usize) -> fmt::Result {
        let instruction = self.instruction;
        let machine = self.machine;
        let opcode = instruction.opcode;
        let source = instruction.sources[index];
        let ty = instruction.source_type(index, machine);
        let dwords = instruction.source_dwords(index, machine);
        match (instruction.extra, source) {
            (_, Operand::None) if opcode.format() == Format::Smem => {
                return self
                    .operand(signed_hex(instruction.immediate / if machine.generation <= Gfx700 { 4 } else { 1 }));
            }
            (_, Operand::Reg(reg)) if opcode.format() == Format::Smem && index == 1 && instruction.immediate != 0 => {
                return self.operand(format_args!(
                    "{} offset:{}",
                    reg.display(1, machine.generation),
                    signed_hex(instruction.immediate)
                ));
            }
            (_, Operand::Constant(0)) if opcode.format().is_vector_memory() && machine.generation >= Gfx1201 => {
                return self.operand("null");
            }
            (Extra::Attribute { .. }, Operand::Constant(which @ 0..3)) => {
                return self.operand(["p10", "p20", "p0"][which as usize]);
            }
            (Extra::Image(image @ Image { scattered: Some(_), .. }), Operand::Reg(reg))
                if index == instruction.address_index() =>
            {
                let named = instruction.named_addresses(machine.generation);
                let ends = named.clone().skip(1).chain([dwords.into()]);
                for (first, end) in named.zip(ends) {
                    let vgpr = Reg::vgpr(image.vgpr((reg.0 - 256).into(), first) as u16);
                    let opening = if first == 0 { "[" } else { "" };
                    self.operand(format_args!("{opening}{}", vgpr.display((end - first) as u8, machine.generation)))?;
                }
                return self.f.write_str("]");
            }
            _ => {}
        }
        let plain = fmt::from_fn(|f| match source {
            Operand::None => f.write_str("off"),
            // LLVM has no tuples of 13 to 15 registers.
            Operand::Reg(reg) => reg.display(if dwords > 12 { 16 } else { dwords }, machine.generation).fmt(f),
            Operand::Literal(dword) => write!(f, "{dword:#x}"),
            Operand::Constant(bits) => match inline_code(bits, ty, machine.generation) {
                Some(code @ ..=192) => write!(f, "{}", code - 128),
                Some(code @ ..=208) => write!(f, "-{}", code - 192),
                Some(_) if opcode == Opcode::s_setreg_imm32_b32 => write!(f, "{bits:#x}"),
                Some(248) if ty.dwords() == 2 => f.write_str("0.15915494309189532"),
                Some(code) => f.write_str(
                    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"][code as usize - 240],
                ),
                None => write!(f, "{:#x}", literal_dword(bits, ty).map_or(bits, u64::from)),
            },
        });
        let has = |mask: u8| mask >> index & 1 != 0;
        let packed = opcode.format() == Format::Vop3p && !opcode.is(Traits::MIXED);
        let bar = if has(instruction.modifiers.abs) { "|" } else { "" };
        let (open, close) = match instruction.extra {
            Extra::Sdwa(sdwa) if has(sdwa.sext) => ("sext(", ")"),
            _ if !has(instruction.modifiers.neg) || packed => ("", ""),
            // -1.0 is another constant than 1.0 with neg.
            _ if source.reg().is_none() => ("neg(", ")"),
            _ => ("-", ""),
        };
        self.operand(format_args!("{open}{bar}{plain}{bar}{close}"))
    }

    fn modifiers(&mut self) -> fmt::Result {
        let Instruction { opcode, modifiers, extra, .. } = *self.instruction;
        let count = opcode.sources().len();
        let each = |mask: u8| (0..count).map(move |index| u32::from(mask >> index & 1));
        if opcode.format() == Format::Vop3p {
            let mixed = opcode.is(Traits::MIXED);
            let masks = [
                ("op_sel", modifiers.opsel, 0),
                ("op_sel_hi", modifiers.opsel_hi, if mixed { 0 } else { 7 }),
                ("neg_lo", if mixed { 0 } else { modifiers.neg }, 0),
                ("neg_hi", modifiers.neg_hi, 0),
            ];
            for (name, mask, _) in masks.into_iter().filter(|&(_, mask, usual)| each(mask).ne(each(usual))) {
                self.list(name, each(mask))?;
            }
        } else if modifiers.opsel != 0 && count == 4 {
            self.list("op_sel", each(modifiers.opsel).take(2))?;
        } else if modifiers.opsel != 0 {
            self.list("op_sel", each(modifiers.opsel).chain([u32::from(modifiers.opsel >> 3)]))?;
        }
        self.flags(&[(Flags::CLAMP, "clamp")])?;
        self.f.write_str(match modifiers.omod {
            Omod::None => "",
            Omod::Mul2 => " mul:2",
            Omod::Mul4 => " mul:4",
            Omod::Div2 => " div:2",
        })?;
        match extra {
            Extra::Sdwa(sdwa) => self.sdwa(sdwa),
            Extra::Dpp16 { control, row_mask, bank_mask, bound_control, fetch_inactive } => {
                self.dpp_control(control.into())?;
                write!(self.f, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                self.number("bound_ctrl", bound_control.into())?;
                self.number("fi", fetch_inactive.into())
            }
            Extra::Dpp8 { lanes, fetch_inactive } => {
                self.list("dpp8", (0..8).map(|lane| lanes >> (3 * lane) & 7))?;
                self.number("fi", fetch_inactive.into())
            }
            _ => Ok(()),
        }
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        const SELECTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
        let opcode = self.instruction.opcode;
        if opcode.results() != [Type::Mask] {
            let unused = ["PAD", "SEXT", "PRESERVE"][sdwa.unused as usize];
            write!(self.f, " dst_sel:{} dst_unused:UNUSED_{unused}", SELECTS[sdwa.result as usize])?;
        }
        let mut sources = sdwa.sources.iter().take(opcode.sources().len()).enumerate();
        sources.try_for_each(|(index, &select)| write!(self.f, " src{index}_sel:{}", SELECTS[select as usize]))
    }

    fn dpp_control(&mut self, control: u32) -> fmt::Result {
        let (name, amount) = match control {
            0..=0xff => return self.list("quad_perm", (0..4).map(|lane| control >> (2 * lane) & 3)),
            0x140 => return self.f.write_str(" row_mirror"),
            0x141 => return self.f.write_str(" row_half_mirror"),
            0x142 => ("row_bcast", 15),
            0x143 => ("row_bcast", 31),
            0x130..=0x13f => (["wave_shl", "wave_rol", "wave_shr", "wave_ror"][control as usize >> 2 & 3], 1),
            0x100..=0x12f => (["row_shl", "row_shr", "row_ror"][control as usize >> 4 & 3], control & 15),
            0x150..=0x15f => ("row_share", control & 15),
            _ => ("row_xmask", control - 0x160),
        };
        write!(self.f, " {name}:{amount}")
    }

    fn image(&mut self, image: Image) -> fmt::Result {
        const DIMS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
        write!(self.f, " dmask:{:#x}", image.dmask)?;
        if self.machine.generation >= Gfx1010 {
            write!(self.f, " dim:SQ_RSRC_IMG_{}", DIMS[image.dim as usize])?;
        }
        Ok(())
    }

    fn hardware_register(&mut self) -> fmt::Result {
        let field = self.instruction.immediate;
        self.operand(format_args!("hwreg({}, {}, {})", field & 63, field >> 6 & 31, (field >> 11 & 31) + 1))
    }

    fn program_control(&mut self) -> fmt::Result {
        let Instruction { opcode, immediate, .. } = *self.instruction;
        let generation = self.machine.generation;
        let wait = Wait::unpack(immediate, generation);
        let most = generation.limits().no_wait;
        match opcode {
            Opcode::s_waitcnt if wait != most && wait.pack(generation) == immediate => {
                let counters = [("vm", wait.vm, most.vm), ("exp", wait.exp, most.exp), ("lgkm", wait.lgkm, most.lgkm)];
                let mut waited = counters.into_iter().filter(|(_, count, most)| count != most);
                waited.try_for_each(|(name, count, _)| write!(self.f, " {name}cnt({count})"))
            }
            Opcode::s_endpgm | Opcode::s_barrier | Opcode::s_code_end | Opcode::s_icache_inv if immediate == 0 => {
                Ok(())
            }
            _ if immediate < 10 || opcode.is(Traits::BRANCH) => self.operand(immediate),
            _ => self.operand(format_args!("{immediate:#x}")),
        }
    }

    fn export(&mut self) -> fmt::Result {
        match self.instruction.immediate {
            export::DEPTH => self.f.write_str(" mrtz")?,
            export::NULL => self.f.write_str(" null")?,
            export::PRIMITIVE => self.f.write_str(" prim")?,
            target @ 21..=22 => write!(self.f, " dual_src_blend{}", target - 21)?,
            target @ export::PARAMETER.. => write!(self.f, " param{}", target - export::PARAMETER)?,
            target @ export::POSITION.. => write!(self.f, " pos{}", target - export::POSITION)?,
            target => write!(self.f, " mrt{}", target - export::COLOR)?,
        }
        let compressed = self.instruction.flags.contains(Flags::COMPRESSED);
        (0..4).try_for_each(|index| self.source(if compressed { index / 2 } else { index }))?;
        self.flags(&[(Flags::DONE, "done"), (Flags::COMPRESSED, "compr"), (Flags::VALID_MASK, "vm")])
    }
}

fn signed_hex(value: i32) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs()))
}
