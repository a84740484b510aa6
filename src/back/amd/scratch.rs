//! Scratch memory on each generation.
//!
//! Selection and spilling write every access as a scratch instruction that may have no address register. What an older
//! generation needs instead is put in after allocation, with SGPRs above all that the program uses.

use super::abi::{Abi, Argument, SCRATCH_INTERLEAVES};
use super::isa::Opcode::*;
use super::isa::{Flags, Format, Generation, Instruction, Machine, Operand, Reg, Scratch, Wait};
use super::mir::{Arg, Inst};
use super::program::MachineProgram;

/// The largest constant offset of a buffer instruction.
pub const MAX_BUFFER_OFFSET: u32 = 4095;

/// The SGPRs that a program with scratch memory sets aside: a descriptor, or an address of zero.
pub fn reserved_sgprs(generation: Generation, abi: &Abi) -> u16 {
    match generation.limits().scratch {
        Scratch::Buffer => 4,
        // The prologue must leave the address of the table as it is.
        Scratch::Sgprs | Scratch::Setreg { .. } if abi.reads_rings() => 2,
        Scratch::Sgprs | Scratch::Setreg { needs_address: true } => 1,
        _ => 0,
    }
}

pub fn max_offset(generation: Generation) -> u32 {
    let limits = generation.limits();
    if limits.scratch == Scratch::Buffer { MAX_BUFFER_OFFSET } else { *limits.global_offset.end() as u32 }
}

/// What the scalar address of an access holds for an offset. A buffer's counts the bytes of all lanes.
pub fn scalar_address(machine: Machine, offset: u32) -> u32 {
    if machine.generation.limits().scratch == Scratch::Buffer { offset * u32::from(machine.wave_size) } else { offset }
}

/// Makes the accesses of a program with physical registers use the SGPRs from `reserved` on.
pub fn use_reserved_sgprs(program: &mut MachineProgram, reserved: Reg) {
    let limits = program.machine.generation.limits();
    let is_buffer = limits.scratch == Scratch::Buffer;
    let instructions = program.opcodes.iter_mut().zip(program.rows.iter_mut());
    for (opcode, inst) in instructions.filter(|(opcode, _)| opcode.format() == Format::Scratch) {
        let last = opcode.sources().len() - 1;
        let vector = inst.sources[0];
        let scalar = inst.sources[last];
        if is_buffer {
            *opcode = opcode.in_format(Format::Mubuf).expect("buffers have every access");
            let sources =
                [inst.sources[1], vector, Arg::Fixed(reserved), if scalar == Arg::None { Arg::ZERO } else { scalar }];
            inst.sources = Inst::new(*opcode, Arg::None, &sources[usize::from(!opcode.writes_memory())..]).sources;
            inst.flags.set(Flags::OFFEN, vector != Arg::None);
            inst.flags.set(Flags::GLC, opcode.is_narrow_store() && limits.narrow_store_glc);
        } else if (vector, scalar) == (Arg::None, Arg::None) {
            inst.sources[last] = Arg::Fixed(reserved);
        }
    }
}

/// What a wave with scratch memory runs first. The base address arrives in s[0:1], or the address of that does.
pub fn prologue(generation: Generation, abi: &Abi) -> Vec<Instruction> {
    // The ids of FLAT_SCR_LO and FLAT_SCR_HI, with a field of all 32 bits.
    const HARDWARE_REGISTERS: [i32; 2] = [31 << 11 | 20, 31 << 11 | 21];
    // Adds the lane to the index, and interleaves 64 lanes by dwords. The driver has set the bit for that in the base.
    const INTERLEAVED: u64 = 0x00e8_7000;
    // The first two generations drop an access whose descriptor has no data format.
    const DWORD_FORMAT: u64 = 4 << 15;

    let Some(wave_offset) = abi.register(Argument::ScratchOffset) else { return Vec::new() };
    let kind = generation.limits().scratch;
    let table = Reg::sgpr(0);
    let given = abi.scratch_sgprs.filter(|_| abi.reads_rings()).unwrap_or(table);
    let base = match (kind, abi.scratch_sgprs) {
        (Scratch::Sgprs, _) => Reg::FLAT_SCRATCH,
        (Scratch::Buffer, Some(descriptor)) => descriptor,
        (_, Some(pair)) if abi.reads_rings() => pair,
        _ => given,
    };
    let set = |reg: Reg, bits| Instruction::new(s_mov_b32, &[reg], &[Operand::Constant(bits)]);
    let mut code = Vec::new();
    if abi.register(Argument::Rings(0)).is_some() {
        code.push(Instruction::new(s_load_dwordx2, &[given], &[table.into()]));
        code.extend(Wait { lgkm: 0, ..Wait::NONE }.instructions(generation));
    }
    // An address has 48 bits and is extended by its sign, and scratch memory is in the upper half.
    let to_address = if kind == Scratch::Buffer { 0 } else { 0xffff_0000 - SCRATCH_INTERLEAVES };
    code.push(Instruction::new(s_add_u32, &[base], &[given.into(), wave_offset.into()]));
    code.push(Instruction::new(
        s_addc_u32,
        &[base.plus(1)],
        &[given.plus(1).into(), Operand::Constant(to_address.into())],
    ));
    if kind == Scratch::Buffer {
        let format = if generation < Generation::Gfx803 { DWORD_FORMAT } else { 0 };
        code.extend([set(base.plus(2), u32::MAX.into()), set(base.plus(3), INTERLEAVED | format)]);
        return code;
    }
    if kind != Scratch::Sgprs {
        code.extend((0..).zip(HARDWARE_REGISTERS).map(|(half, register)| {
            Instruction::new(s_setreg_b32, &[], &[base.plus(half).into()]).with_immediate(register)
        }));
    }
    code.extend(abi.scratch_sgprs.map(|zero| set(zero, 0)));
    code
}
