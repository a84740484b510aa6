//! Writes instructions on real registers as bytes.

use super::abi::{AX, BP, NO_REGISTER, Physical, SP, XMM};
use super::isa::{self, Alu, Condition, Opcode, Trait};
use super::{Cpu, Machine};
use crate::ir::module::Trap;

/// What a 32-bit field still lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The size of the frame and the return address, to be added.
    Incoming,
    /// The offset in the context of the function's pooled constant, or of its jump target, of this index.
    Pooled(u32),
    JumpTargets(u32),
    /// The distance to a function, or to the stub of a trap.
    Function(u32),
    Trap(Trap),
}

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// This and the index may be `NO_REGISTER`.
    pub base: Physical,
    pub index: Physical,
    pub scale: u8,
    pub offset: i32,
    pub fixup: Option<Target>,
}

/// What stands in the `r/m` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(Physical),
    Memory(Address),
}

impl Rm {
    #[inline]
    pub fn at(base: Physical, offset: i32) -> Rm {
        Rm::Memory(Address { base, index: NO_REGISTER, scale: 0, offset, fixup: None })
    }
}

#[derive(Default, bevy_ecs::component::Component)]
pub struct Encoder {
    pub machine: Machine,
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    pub instructions: u32,
}

impl Encoder {
    pub fn reset(&mut self, machine: Machine) {
        self.bytes.clear();
        self.fixups.clear();
        self.machine = machine;
        self.instructions = 0;
    }

    /// Whether an instruction gets a VEX prefix, and so a source apart from its result.
    #[inline]
    pub fn has_vex(&self, opcode: Opcode) -> bool {
        opcode.is(Trait::VEX) || opcode.is(Trait::SSE) && self.machine.cpu == Cpu::Avx2
    }

    /// An instruction without a `r/m` field.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.instructions += 1;
    }

    #[inline]
    fn word(&mut self, word: i32, fixup: Option<Target>) {
        if let Some(target) = fixup {
            self.fixups.push(Fixup { offset: self.bytes.len() as u32, target });
        }
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub fn emit(&mut self, opcode: Opcode, reg: Physical, rm: Rm) {
        self.encode(opcode, reg, 0, rm, 0);
    }

    /// An instruction whose `reg` field holds its digit.
    #[inline]
    pub fn emit_digit(&mut self, opcode: Opcode, rm: Rm, immediate: i32) {
        self.encode(opcode, opcode.digit, 0, rm, immediate);
    }

    /// `extra` is the register in a VEX prefix, where none is written as 0.
    pub fn encode(&mut self, opcode: Opcode, reg: Physical, extra: Physical, rm: Rm, immediate: i32) {
        let high = |register: Physical| u8::from(register != NO_REGISTER && register & 8 != 0);
        let (index, base) = match rm {
            Rm::Register(register) => (0, high(register)),
            Rm::Memory(address) => (high(address.index), high(address.base)),
        };
        let extension = high(reg) << 2 | index << 1 | base;
        let wide = u8::from(opcode.is(Trait::WIDE));
        let has_vex = self.has_vex(opcode);
        self.instructions += 1;
        self.bytes.reserve(16);
        let out = &mut self.bytes;
        if has_vex {
            let prefix = match opcode.prefix {
                0 => 0,
                0x66 => 1,
                0xf3 => 2,
                _ => 3,
            };
            let last = (!extra & 15) << 3 | prefix;
            if opcode.map == 1 && extension & 3 == 0 && wide == 0 {
                out.extend_from_slice(&[0xc5, (!extension & 4) << 5 | last]);
            } else {
                out.extend_from_slice(&[0xc4, !extension << 5 | opcode.map, wide << 7 | last]);
            }
        } else {
            if opcode.prefix != 0 {
                out.push(opcode.prefix);
            }
            // Without a REX prefix, the bytes of registers 4 to 7 would be `ah` to `bh`.
            let names_byte =
                opcode.is(Trait::BYTE_REG) && reg >= 4 || opcode.is(Trait::BYTE_RM) && matches!(rm, Rm::Register(4..));
            if extension | wide != 0 || names_byte {
                debug_assert!(self.machine.is_64());
                out.push(0x40 | wide << 3 | extension);
            }
            match opcode.map {
                0 => {}
                1 => out.push(0x0f),
                map => out.extend_from_slice(&[0x0f, 0x34 + 2 * map]),
            }
        }
        let is_short = opcode.is(Trait::HAS_SHORT_FORM) && i32::from(immediate as i8) == immediate;
        out.push(opcode.code + 2 * u8::from(is_short));
        match rm {
            Rm::Register(register) => out.push(0xc0 | (reg & 7) << 3 | register & 7),
            Rm::Memory(address) => self.address((reg & 7) << 3, address),
        }
        if is_short || opcode.is(Trait::IMMEDIATE_8) {
            self.bytes.push(immediate as u8);
        } else if opcode.is(Trait::IMMEDIATE) && opcode.prefix == 0x66 {
            self.bytes.extend_from_slice(&(immediate as u16).to_le_bytes());
        } else if opcode.is(Trait::IMMEDIATE) {
            self.word(immediate, None);
        }
    }

    #[inline]
    fn address(&mut self, reg: u8, Address { base, index, scale, offset, fixup }: Address) {
        let scaled = scale << 6 | (if index == NO_REGISTER { SP } else { index & 7 }) << 3;
        if base == NO_REGISTER {
            self.bytes.extend_from_slice(&[reg | SP, scaled | BP]);
            return self.word(offset, fixup);
        }
        let mode = match offset {
            _ if fixup.is_some() => 0x80,
            0 if base & 7 != BP => 0,
            -128..128 => 0x40,
            _ => 0x80,
        };
        if index == NO_REGISTER && base & 7 != SP {
            self.bytes.push(mode | reg | base & 7);
        } else {
            self.bytes.extend_from_slice(&[mode | reg | SP, scaled | base & 7]);
        }
        match mode {
            0 => {}
            0x40 => self.bytes.push(offset as u8),
            _ => self.word(offset, fixup),
        }
    }

    /// An instruction with a register in its last opcode byte, such as `push`.
    pub fn short(&mut self, code: u8, register: Physical, is_wide: bool) {
        if is_wide || register >= 8 {
            self.bytes.push(0x40 | u8::from(is_wide) << 3 | register >> 3);
        }
        self.raw(&[code | register & 7]);
    }

    /// Fills a whole register, of either class.
    #[inline]
    pub fn load(&mut self, register: Physical, from: Rm) {
        self.emit(if register >= XMM { isa::MOVAPS } else { isa::LOAD.wide(self.machine.is_64()) }, register, from);
    }

    #[inline]
    pub fn store(&mut self, register: Physical, to: Rm) {
        self.emit(if register >= XMM { isa::STORE_FLOAT } else { isa::STORE.wide(self.machine.is_64()) }, register, to);
    }

    pub fn integer(&mut self, register: Physical, bits: u64, keeps_flags: bool) {
        match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(0), _) if !keeps_flags => self.emit(Alu::Xor.reading(), register, Rm::Register(register)),
            (Ok(word), _) => {
                self.short(0xb8, register, false);
                self.word(word as i32, None);
            }
            (_, Ok(word)) => self.emit_digit(isa::STORE_IMMEDIATE.wide(true), Rm::Register(register), word),
            _ => {
                self.short(0xb8, register, true);
                self.bytes.extend_from_slice(&bits.to_le_bytes());
            }
        }
    }

    /// One of the pointers that the context starts with.
    #[inline]
    pub fn context_field(&self, field: u8) -> Rm {
        Rm::at(self.machine.context(), self.machine.field(field))
    }

    /// Moves the stack pointer up.
    pub fn release_stack(&mut self, bytes: i32) {
        let alu = if bytes < 0 { Alu::Subtract } else { Alu::Add };
        self.emit_digit(alu.immediate().wide(self.machine.is_64()), Rm::Register(SP), bytes.abs());
    }

    /// Fills `dx` with the sign of `ax`.
    pub fn extend_accumulator(&mut self, is_wide: bool) {
        self.short(0x99, AX, is_wide);
    }

    pub fn call(&mut self, function: u32) {
        self.raw(&[0xe8]);
        self.word(0, Some(Target::Function(function)));
    }

    /// A jump with a 32-bit distance.
    pub fn long_jump(&mut self, condition: Option<Condition>, distance: i32, fixup: Option<Target>) {
        match condition {
            Some(Condition(code)) => self.raw(&[0x0f, 0x80 | code]),
            None => self.raw(&[0xe9]),
        }
        self.word(distance, fixup);
    }

    pub fn short_jump(&mut self, condition: Option<Condition>, distance: i8) {
        self.raw(&[condition.map_or(0xeb, |Condition(code)| 0x70 | code), distance as u8]);
    }

    /// Emits what `body` does, to be skipped if the condition holds.
    pub fn unless(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        self.short_jump(Some(condition), 0);
        let start = self.bytes.len();
        body(self);
        self.bytes[start - 1] = (self.bytes.len() - start) as u8;
    }

    /// Pads with instructions that do nothing.
    pub fn pad(&mut self, mut bytes: usize) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while bytes > 0 {
            let length = bytes.min(NOPS.len());
            self.raw(NOPS[length - 1]);
            bytes -= length;
        }
    }
}
