//! Emits one machine instruction of each shape.

use super::Selector;
use crate::back::x86::Cpu;
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Opcode, Shift, Trait};
use crate::back::x86::mir::{Base, Class, Instruction, Operand, Origin, Reg, Shape};

impl Selector<'_> {
    #[inline]
    pub fn push(&mut self, shape: Shape, opcode: Opcode, [result, first]: [Reg; 2], operand: Operand, immediate: i32) {
        if self.is_reachable {
            self.opcodes.0.push(opcode);
            self.program.instructions.push(Instruction { shape, opcode: (), result, first, operand, immediate });
        }
    }

    /// An instruction that has no opcode of its own.
    pub fn marker(&mut self, shape: Shape, immediate: u32) {
        self.push(shape, isa::JMP, [Reg::NONE; 2], Operand::NONE, immediate as i32);
    }

    #[inline]
    pub fn compute(
        &mut self,
        shape: Shape,
        opcode: Opcode,
        class: Class,
        first: Reg,
        operand: Operand,
        immediate: i32,
    ) -> Reg {
        let result = self.program.register(class, Origin::Computed);
        self.push(shape, opcode, [result, first], operand, immediate);
        result
    }

    #[inline]
    pub fn class(&self, register: Reg) -> Class {
        self.program.registers[register.index()].0
    }

    #[inline]
    pub fn constant(&mut self, bits: u64) -> Reg {
        self.program.register(Class::General, Origin::Integer(bits))
    }

    #[inline]
    pub fn bits_of(&self, operand: Operand) -> Option<u64> {
        let register = Some(operand.register).filter(|_| operand.base == Base::Direct)?;
        if let Origin::Integer(bits) = self.program.registers[register.index()].1 { Some(bits) } else { None }
    }

    /// An operand as an immediate, which a wide instruction extends by its sign.
    #[inline]
    pub fn immediate_of(&self, operand: Operand, is_wide: bool) -> Option<i32> {
        self.bits_of(operand).filter(|&bits| !is_wide || i64::from(bits as i32) == bits as i64).map(|bits| bits as i32)
    }

    #[inline]
    pub fn fresh(&mut self, opcode: Opcode, class: Class, operand: impl Into<Operand>) -> Reg {
        self.fresh_with(opcode, class, operand, 0)
    }

    #[inline]
    pub fn fresh_with(&mut self, opcode: Opcode, class: Class, operand: impl Into<Operand>, immediate: i32) -> Reg {
        self.compute(Shape::Fresh, opcode, class, Reg::NONE, operand.into(), immediate)
    }

    #[inline]
    pub fn tied(&mut self, opcode: Opcode, first: Reg, operand: impl Into<Operand>) -> Reg {
        self.tied_with(opcode, first, operand, 0)
    }

    #[inline]
    pub fn tied_with(&mut self, opcode: Opcode, first: Reg, operand: impl Into<Operand>, immediate: i32) -> Reg {
        self.compute(Shape::Tied, opcode, self.class(first), first, operand.into(), immediate)
    }

    #[inline]
    pub fn in_place(&mut self, opcode: Opcode, first: Reg, immediate: i32) -> Reg {
        self.compute(Shape::InPlace, opcode, self.class(first), first, Operand::NONE, immediate)
    }

    pub fn outward(&mut self, opcode: Opcode, vector: Reg, immediate: i32) -> Reg {
        self.compute(Shape::Outward, opcode, Class::General, vector, Operand::NONE, immediate)
    }

    #[inline]
    pub fn effect(&mut self, opcode: Opcode, first: Reg, operand: impl Into<Operand>) {
        self.push(Shape::Effect, opcode, [Reg::NONE, first], operand.into(), 0);
    }

    #[inline]
    pub fn effect_with(&mut self, opcode: Opcode, operand: impl Into<Operand>, immediate: i32) {
        self.push(Shape::Effect, opcode, [Reg::NONE; 2], operand.into(), immediate);
    }

    pub fn receive(&mut self, register: u8, class: Class) -> Reg {
        self.compute(Shape::Receive(register), isa::LOAD, class, Reg::NONE, Operand::NONE, 0)
    }

    pub fn flag(&mut self, condition: Condition) -> Reg {
        self.compute(Shape::Flag, isa::SET.on(condition), Class::General, Reg::NONE, Operand::NONE, 0)
    }

    /// Chooses by the flags, between registers of either class.
    pub fn choose(&mut self, condition: Condition, if_true: Reg, if_false: Reg, is_wide: bool) -> Reg {
        if self.class(if_true) == Class::General {
            return self.tied(isa::CMOV.on(condition).wide(is_wide), if_false, if_true);
        }
        let opcode = isa::MOVAPS.with(Trait::READS_FLAGS);
        self.compute(Shape::VectorIf(condition), opcode, Class::Vector, if_false, if_true.into(), 0)
    }

    #[inline]
    pub fn alu(&mut self, alu: Alu, is_wide: bool, first: Reg, operand: impl Into<Operand>) -> Reg {
        self.alu_with(alu, if is_wide { Trait::WIDE } else { Trait::empty() }, first, operand.into())
    }

    #[inline]
    pub fn alu_with(&mut self, alu: Alu, traits: Trait, first: Reg, operand: Operand) -> Reg {
        match self.immediate_of(operand, traits.contains(Trait::WIDE)) {
            Some(immediate) => self.in_place(alu.immediate().with(traits), first, immediate),
            None => self.tied(alu.reading().with(traits), first, operand),
        }
    }

    pub fn alu_constant(&mut self, alu: Alu, is_wide: bool, first: Reg, bits: u64) -> Reg {
        let constant = self.constant(if is_wide { bits } else { bits & 0xffff_ffff });
        self.alu(alu, is_wide, first, constant)
    }

    /// Sets the flags as `first - operand` would.
    pub fn compare(&mut self, is_wide: bool, first: Reg, operand: Operand) {
        match self.immediate_of(operand, is_wide) {
            Some(0) => self.effect(isa::TEST.wide(is_wide).with(Trait::NO_MEMORY), first, first),
            Some(immediate) => self.effect_with(Alu::Compare.immediate().wide(is_wide), first, immediate),
            None => self.effect(Alu::Compare.reading().wide(is_wide), first, operand),
        }
    }

    pub fn shift_by(&mut self, shift: Shift, is_wide: bool, value: Reg, count: u64) -> Reg {
        let mask = if is_wide { 63 } else { 31 };
        match count as i32 & mask {
            0 => value,
            count if shift == Shift::Rotate && self.has(Cpu::Avx2) => {
                self.fresh_with(isa::RORX.wide(is_wide), Class::General, value, -count & mask)
            }
            count @ 1..=3 if shift == Shift::Left => {
                self.lea(is_wide, Operand::at(Reg::NONE, 0).indexed(value, count as u8))
            }
            count => self.in_place(shift.immediate().wide(is_wide), value, count),
        }
    }

    pub fn shift(&mut self, shift: Shift, is_wide: bool, value: Reg, count: Reg) -> Reg {
        match (self.bits_of(count.into()), shift.three_address()) {
            (Some(count), _) => self.shift_by(shift, is_wide, value, count),
            (_, Some(opcode)) if self.has(Cpu::Avx2) => self.tied(opcode.wide(is_wide), count, value),
            _ => {
                let count = Operand::NONE.indexed(count, 0);
                self.compute(Shape::InPlace, shift.counted().wide(is_wide), Class::General, value, count, 0)
            }
        }
    }

    /// The allocator makes an `add` or a `shl` of it, where the result takes a source's register.
    #[inline]
    pub fn lea(&mut self, is_wide: bool, address: Operand) -> Reg {
        self.fresh(isa::LEA.wide(is_wide), Class::General, address)
    }

    pub fn load_pointer(&mut self, address: Operand) -> Reg {
        self.fresh(isa::LOAD.wide(self.machine.is_64()), Class::General, address)
    }

    /// Some bytes of the frame.
    pub fn frame(&mut self, offset: i32, bytes: i32) -> Operand {
        self.program.frame_bytes = self.program.frame_bytes.max(offset + bytes);
        Operand::fixed(Base::Frame, offset)
    }
}
