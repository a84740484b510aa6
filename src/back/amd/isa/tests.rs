//! Sweeps every opcode through the encoder, the decoder, the printer and llvm-mc.

use std::io::{Seek, Write};
use std::process::Command;

use super::super::assemble::MachineCode;
use super::*;

pub fn machines() -> impl Iterator<Item = Machine> {
    let all =
        Generation::ALL.into_iter().flat_map(|generation| [64, 32].map(|wave_size| Machine { generation, wave_size }));
    all.filter(|machine| machine.wave_size == 64 || machine.generation.limits().wave32)
}

/// The output of a program that must succeed, or `None` if it isn't installed.
pub fn run_tool(program: &str, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let Ok(output) = Command::new(program).args(arguments).stdin(file).output() else {
        assert!(std::env::var_os("CI").is_none(), "{program} is not installed");
        eprintln!("skipped: {program} is not installed");
        return None;
    };
    assert!(output.status.success(), "{program} {arguments:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Some(output.stdout)
}

pub fn processor_arguments(machine: Machine) -> [String; 2] {
    [format!("-mcpu={}", machine.generation.name()), format!("-mattr=+wavefrontsize{}", machine.wave_size)]
}

/// The `.text` of an object.
pub fn text_section(object: &[u8]) -> Option<Vec<u32>> {
    let bytes = run_tool("llvm-objcopy-19", &["-O", "binary", "--only-section=.text", "-", "-"], object)?;
    Some(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
}

pub fn llvm_assemble(text: &str, machine: Machine) -> Option<Vec<u32>> {
    let [processor, wave] = processor_arguments(machine);
    let arguments = ["-triple=amdgcn-mesa-mesa3d", &processor, &wave, "-filetype=obj", "-o", "-"];
    text_section(&run_tool("llvm-mc-19", &arguments, text.as_bytes())?)
}

pub fn assert_llvm_agrees(code: &MachineCode, symbol: &str) {
    let Some(words) = llvm_assemble(&code.text(symbol).unwrap(), code.machine) else { return };
    let Some(first) = code.words.iter().zip(&words).position(|(ours, theirs)| ours != theirs) else {
        return assert_eq!(words.len(), code.words.len());
    };
    let (at, instruction) = code.decode().unwrap().into_iter().rfind(|(at, _)| *at <= first).unwrap();
    let text = instruction.display(code.machine);
    let end = first + 1;
    panic!("{:?}: `{text}` is {:08x?}, but {:08x?} to LLVM", code.machine, &code.words[at..end], &words[at..end]);
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    fn rarely(&mut self, bound: u32) -> u8 {
        if self.below(4) == 0 { self.below(bound) as u8 } else { 0 }
    }

    fn register(&mut self, vector: bool) -> Reg {
        let sgpr = Reg::sgpr(self.below(20) as u16 * 4);
        match vector {
            true => Reg::vgpr(self.below(240) as u16),
            false => self.pick(&[
                sgpr,
                sgpr,
                sgpr,
                sgpr,
                Reg::FLAT_SCRATCH,
                sgpr.plus(1),
                Reg::VCC,
                Reg::VCC,
                Reg::M0,
                Reg::NULL,
                Reg::EXEC,
            ]),
        }
    }

    fn constant(&mut self, ty: Type) -> u64 {
        match ty {
            _ if ty.is_16_bit() => self.pick(&[0, 64, 65, 0xfff0, 0xffef, 0x3c00, 0x3118, 0x8000]),
            _ if ty.dwords() == 2 => {
                self.pick(&[1, !0, !99, 999, 0xffff_fff0, 0x4010 << 48, 0x4059 << 48, 0x3fc45f306dc9c882])
            }
            _ => self.pick(&[
                0,
                2,
                64,
                65,
                0xffff_fff0,
                0xffff_ffef,
                0xbf00_0000,
                0x3e22_f983,
                0x3c00,
                0x1234_5678,
                0xffff_ffff,
            ]),
        }
    }

    fn extra(&mut self, format: Format) -> Extra {
        use {Dim::*, Select::*};
        let [a, b, result] = [(); 3].map(|()| self.pick(&[Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword]));
        let [first, second] = [(); 2].map(|()| self.below(3) == 0);
        match (format, self.below(6)) {
            (Format::Valu, 0) => {
                let unused = self.pick(&[Unused::Pad, Unused::SignExtend, Unused::Preserve]);
                Extra::Sdwa(Sdwa { result, unused, sources: [a, b], sext: self.rarely(4) })
            }
            (Format::Valu | Format::Vop3p, 1) => Extra::Dpp16 {
                control: self.pick(&[0x1b, 0x101, 0x11f, 0x124, 0x138, 0x140, 0x141, 0x142, 0x143, 0x153, 0x161]),
                row_mask: self.below(16) as u8,
                bank_mask: self.below(16) as u8,
                bound_control: first,
                fetch_inactive: second,
            },
            (Format::Valu | Format::Vop3p, 2) => Extra::Dpp8 { lanes: self.below(1 << 24), fetch_inactive: first },
            (Format::Vintrp | Format::Ldsdir, _) => {
                Extra::Attribute { index: self.below(32) as u8, channel: self.below(4) as u8 }
            }
            (Format::Mtbuf, _) => Extra::Format(self.below(64) as u8),
            (Format::Mimg, _) => Extra::Image(Image {
                dmask: self.pick(&[1, 2, 3, 7, 15]),
                dim: self.pick(&[D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray]),
                scattered: first.then(|| {
                    std::array::from_fn(|at| if at < 3 || second { self.below(200) } else { at as u32 } as u8)
                }),
            }),
            _ => Extra::None,
        }
    }

    /// An instruction that is often legal.
    fn instruction(&mut self, opcode: Opcode, machine: Machine) -> Instruction {
        let format = opcode.format();
        let mut instruction = Instruction::new(opcode, &[], &[]).with_extra(self.extra(format));
        let immediate = self.pick(&[0, 1, 4, 12, 20, 33, 1020, 2047, 4092, 0x1234, 0xc07f, -4, -2048]);
        if !matches!(format, Format::Valu | Format::Vop3p | Format::Mimg) && self.below(4) > 0 {
            instruction.immediate = immediate;
        }
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let alu = format.is_vector_alu();
            instruction.flags |= Flags::from_bits_retain(1 << if alu { self.below(2) } else { 2 + self.below(14) });
        }
        if format.is_vector_alu() && self.below(2) == 0 {
            let modifiers = &mut instruction.modifiers;
            [modifiers.neg, modifiers.abs, modifiers.opsel] = [8, 8, 16].map(|bound| self.rarely(bound));
            modifiers.omod = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2][usize::from(self.rarely(4))];
            if format == Format::Vop3p {
                [modifiers.opsel_hi, modifiers.neg_hi] = [self.below(8) as u8, self.rarely(8)];
            }
        }
        for (result, &ty) in instruction.results.iter_mut().zip(opcode.results()) {
            let vector = !(format.is_scalar() || ty == Type::Mask || opcode.is(Traits::SCALAR_RESULT));
            *result = Some(self.register(vector)).filter(|_| self.below(5) > 0);
        }
        for (index, &ty) in
            opcode.sources().iter().enumerate().take(opcode.sources().len() - usize::from(opcode.is(Traits::TIED)))
        {
            instruction.sources[index] = match self.below(8) {
                0 => Operand::None,
                1 => Operand::Constant(self.constant(instruction.source_type(index, machine))),
                choice => self.register(choice > 4 && !format.is_scalar() && ty != Type::Mask).into(),
            };
        }
        if opcode.is(Traits::RAY) {
            let Extra::Image(image) = &mut instruction.extra else { unreachable!() };
            image.dmask = 15;
            image.dim = Dim::D1;
            image.scattered = None;
            instruction.flags.set(Flags::UNORM, machine.generation < Generation::Gfx1201);
            if let (Some(first), true) = (instruction.sources[0].reg(), self.below(2) == 0) {
                let named = instruction.named_addresses(machine.generation).skip(1);
                let Extra::Image(image) = &mut instruction.extra else { unreachable!() };
                image.scatter(first.0 as u8, 12, named.map(|at| (at, self.below(200) as u8)));
            }
        }
        match (instruction.results, &mut instruction.sources) {
            ([Some(a), Some(b)], sources) if opcode == Opcode::v_swap_b32 => {
                sources[..2].copy_from_slice(&[b.into(), a.into()])
            }
            ([Some(result), _], sources) if opcode.atomic().is_some() => sources[0] = result.into(),
            _ => {}
        }
        instruction
    }
}

#[test]
fn every_opcode_round_trips_and_agrees_with_llvm() {
    let mut random = Random(1);
    for machine in machines() {
        let mut code = MachineCode {
            machine,
            words: Vec::new(),
            code_size: 0,
            instructions: 0,
            cost: Default::default(),
            lines: Vec::new(),
        };
        let opcodes = Opcode::ALL.iter().filter(|opcode| opcode.exists_on(machine.generation));
        for &opcode in opcodes.filter(|opcode| !opcode.is(Traits::BRANCH)) {
            let mut spelled = 0;
            let mut words = Vec::new();
            let mut again = Vec::new();
            for _ in 0..20_000 {
                let instruction = random.instruction(opcode, machine);
                words.clear();
                if encode::try_encode(&instruction, machine, &mut words).is_err() {
                    assert!(words.is_empty());
                    continue;
                }
                let (decoded, length) = decode(&words, machine).unwrap();
                again.clear();
                encode(&decoded, machine, &mut again).unwrap();
                assert_eq!((decoded.opcode, length, &again), (opcode, words.len(), &words), "{instruction:?}");
                // LLVM checks the decoded instruction, so this ties its verdict to the one that was asked for.
                assert_eq!(essence(decoded, machine), essence(instruction, machine), "{machine:?}");
                code.words.extend(&words);
                spelled += u32::from(decoded.has_spelling(machine) || opcode == Opcode::v_mov_b16);
                if spelled == 10 {
                    break;
                }
            }
            assert!(spelled > 0, "no {} was legal on {machine:?}", opcode.name());
        }
        code.code_size = code.words.len() as u32 * 4;
        assert_llvm_agrees(&code, "sweep");
    }
}

/// The text of an instruction, without the choices that the encoder makes.
fn essence(mut instruction: Instruction, machine: Machine) -> String {
    let opcode = instruction.opcode;
    instruction.flags.remove(Flags::LONG | if opcode.atomic().is_some() { Flags::GLC } else { Flags::empty() });
    if matches!(opcode.format(), Format::Sopk | Format::Sopp) {
        instruction.immediate &= 0xffff;
    }
    if opcode.format() == Format::Smem && instruction.sources[1] == Reg::NULL.into() {
        instruction.sources[1] = Operand::None;
    }
    if opcode == Opcode::s_waitcnt_vscnt && instruction.sources[0] == Operand::None {
        instruction.sources[0] = Reg::NULL.into();
    }
    if opcode.format() == Format::Mimg && machine.generation < Generation::Gfx1010 {
        let Extra::Image(image) = &mut instruction.extra else { unreachable!() };
        image.dim = if image.dim.is_layered() { Dim::D1Array } else { Dim::D1 };
        image.scattered = None;
    }
    let mut registers = Vec::new();
    instruction.for_each_read(machine, |reg, dwords| registers.extend(reg.0..reg.0 + u16::from(dwords)));
    if let Extra::Image(image) = &mut instruction.extra {
        image.scattered = None;
    }
    format!("{} {:?} {registers:?}", instruction.display(machine), instruction.results)
}

#[test]
fn illegal_instructions_are_errors() {
    use {Generation::*, Opcode::*};
    let v = |index| Operand::Reg(Reg::vgpr(index));
    let s = |index| Operand::Reg(Reg::sgpr(index));
    let v0 = [Reg::vgpr(0)];
    let s0 = [Reg::sgpr(0)];
    let literal = Operand::Constant;
    let cases = [
        (Gfx900, Instruction::new(v_add_f32, &v0, &[s(0), s(1)]), "constant bus"),
        (Gfx1030, Instruction::new(v_fma_f32, &v0, &[s(0), s(1), literal(99)]), "constant bus"),
        (Gfx1030, Instruction::new(v_lshlrev_b64, &v0, &[s(0), s(2)]), "constant bus"),
        (Gfx900, Instruction::new(v_cndmask_b32, &v0, &[s(0), v(1), Reg::VCC.into()]), "constant bus"),
        (Gfx1030, Instruction::new(v_fma_f32, &v0, &[literal(98), v(1), literal(99)]), "two different literals"),
        (Gfx900, Instruction::new(v_fma_f32, &v0, &[v(0), v(1), literal(99)]), "no literal"),
        (Gfx1030, Instruction::new(v_add_f64, &v0, &[v(0), literal(0x4059_0000_0000_0001)]), "fits no literal"),
        (Gfx1030, Instruction::new(v_add_f16, &v0, &[literal(0x1_0000), v(0)]), "fits no literal"),
        (Gfx1030, Instruction::new(v_fmac_f32, &v0, &[v(1), v(2), v(3)]), "must be the result"),
        (Gfx1030, Instruction::new(v_mad_f32, &v0, &[v(1), v(2), v(3)]), "lacks the opcode"),
        (Gfx1030, Instruction::new(s_mov_b64, &s0, &[s(3)]), "misaligned"),
        (Gfx1030, Instruction::new(s_mov_b32, &s0, &[v(0)]), "can't be a VGPR"),
        (Gfx1030, Instruction::new(s_buffer_load_dword, &s0, &[s(2)]), "misaligned"),
        (Gfx600, Instruction::new(s_load_dword, &s0, &[s(2)]).with_immediate(1024), "out of range"),
        (Gfx1030, Instruction::new(global_load_dword, &v0, &[v(0)]).with_immediate(2048), "out of range"),
        (Gfx1030, Instruction::new(buffer_load_dword, &v0, &[v(0), s(0), literal(0)]), "offen"),
    ];
    for (generation, instruction, reason) in cases {
        let error = encode(&instruction, Machine { generation, wave_size: 64 }, &mut Vec::new()).unwrap_err();
        assert!(error.message.contains(reason), "{error}");
    }
}

#[test]
fn comparisons_know_their_relatives() {
    use Opcode::*;
    assert_eq!(v_cmp_nge_f32.swapped(Generation::Gfx1030), Some(v_cmp_nle_f32));
    assert_eq!(v_cmp_lt_f16.inverse(), Some(v_cmp_nlt_f16));
    assert_eq!(v_cmp_lt_i32.inverse(), Some(v_cmp_ge_i32));
    assert_eq!(s_cmp_le_u32.swapped(Generation::Gfx600), Some(s_cmp_ge_u32));
    assert_eq!(v_lshlrev_b32.swapped(Generation::Gfx1030), None);
}
