//! Gives one instruction its registers, and encodes it.

use super::lifetimes::RESULT_IS_DEAD;
use super::{Allocator, bit, registers};
use crate::back::x86::abi::{AX, CX, DX, Mask, NO_REGISTER, Physical, SP};
use crate::back::x86::encode::{Address, Rm};
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Opcode, Shift, Trait};
use crate::back::x86::mir::{Base, Instruction, Origin, Reg, Shape};

impl Allocator<'_> {
    pub fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { shape, mut opcode, result, immediate, .. } = *instruction;
        let mut sources = instruction.sources();
        let mut deaths = self.data.lifetimes.deaths[self.position as usize];
        let has_vex = self.encoder.has_vex(opcode);
        let overwrites_first =
            matches!(shape, Shape::Tied | Shape::InPlace) && !has_vex || matches!(shape, Shape::VectorIf(_));
        if opcode.is(Trait::COMMUTES | Trait::CHOOSES)
            && instruction.operand.base == Base::Direct
            && self.should_swap(sources, deaths, result)
        {
            sources.swap(0, 1);
            opcode.code ^= u8::from(opcode.is(Trait::CHOOSES));
            deaths = deaths & !3 | (deaths & 1) << 1 | deaths >> 1 & 1;
        }
        let (mut places, rm) = self.fetch_sources(instruction, sources, deaths, overwrites_first);
        let locked = bit(places[1]) | bit(places[2]);

        let mut target = NO_REGISTER;
        if overwrites_first {
            target = places[0];
            if target == NO_REGISTER || deaths & 1 == 0 {
                let mask = self.class_mask(result) & !locked;
                target = self.take(mask, [self.preference(result), 0], locked);
                // If it gave way itself, it is still there.
                if target != places[0] {
                    self.copy_to(target, sources[0], opcode.is(Trait::READS_FLAGS));
                }
            }
            places[0] = target;
        }
        self.finish_sources(instruction, sources, deaths);
        if result != Reg::NONE {
            if let Shape::Receive(register) = shape {
                target = register;
            } else if !overwrites_first {
                let mask =
                    if shape == Shape::Flag { self.encoder.machine.byte_registers() } else { self.class_mask(result) };
                // What gives way moves before the instruction, and must not land on a source that has just died.
                let read = locked | bit(places[0]);
                target = self.take(mask, [self.preference(result), read], read);
            }
            self.define(result, target, deaths & RESULT_IS_DEAD != 0);
        }

        let encoder = &mut *self.encoder;
        match (shape, rm) {
            (Shape::Fresh, Rm::Memory(address)) if opcode.code == isa::LEA.code => self.sum(opcode, target, address),
            (Shape::Fresh, _) => encoder.encode(opcode, target, 0, rm, immediate),
            (Shape::Tied, _) => encoder.encode(opcode, target, places[0], rm, immediate),
            (Shape::InPlace, _) if places[1] != NO_REGISTER => {
                encoder.encode(opcode, places[1], 0, Rm::Register(target), immediate)
            }
            (Shape::InPlace, _) => encoder.encode(opcode, opcode.digit, target, Rm::Register(places[0]), immediate),
            (Shape::Outward, _) => encoder.encode(opcode, places[0], 0, Rm::Register(target), immediate),
            (Shape::Effect, _) if places[0] == NO_REGISTER => encoder.emit_digit(opcode, rm, immediate),
            (Shape::Effect, _) => encoder.emit(opcode, places[0], rm),
            (Shape::Accumulate, _) => {
                let is_wide = opcode.is(Trait::WIDE);
                if opcode == isa::IDIV.wide(is_wide) {
                    encoder.extend_accumulator(is_wide);
                } else if opcode == isa::DIV.wide(is_wide) {
                    encoder.integer(DX, 0, false);
                }
                encoder.emit_digit(opcode, rm, 0);
            }
            (Shape::Flag, _) => {
                encoder.emit_digit(opcode, Rm::Register(target), 0);
                encoder.emit(isa::MOVZX_8, target, Rm::Register(target));
            }
            (Shape::VectorIf(condition), _) => {
                encoder.unless(condition.holding(false), |encoder| encoder.load(target, rm))
            }
            _ => {}
        }
    }

    /// Whether the second source is the better one to overwrite, or the first the better one to read from memory.
    #[inline]
    fn should_swap(&self, [a, b, _]: [Reg; 3], deaths: u8, result: Reg) -> bool {
        let preferred = self.preference(result);
        let merit = |value: Reg, is_dead: bool| match self.location(value) {
            NO_REGISTER => 1,
            register if is_dead => 2 + u8::from(bit(register) == preferred),
            _ => 1,
        };
        merit(b, deaths & 2 != 0) > merit(a, deaths & 1 != 0)
    }

    /// Gives the register of each source, and the operand. A first source that will be overwritten may stay in memory.
    #[inline]
    fn fetch_sources(
        &mut self,
        instruction: &Instruction,
        sources: [Reg; 3],
        deaths: u8,
        overwrites_first: bool,
    ) -> ([Physical; 3], Rm) {
        let Instruction { shape, opcode, operand, .. } = *instruction;
        let keeps_flags = opcode.is(Trait::READS_FLAGS);
        let is_direct = operand.base == Base::Direct;
        let mut folded = None;
        if opcode.is(Trait::COUNTED | Trait::BYTE_REG | Trait::BYTE_RM) || shape == Shape::Accumulate {
            self.meet_constraints(instruction, deaths);
        }
        let mut places = sources.map(|source| if source == Reg::NONE { NO_REGISTER } else { self.location(source) });
        let mut locked = bit(places[0]) | bit(places[1]) | bit(places[2]);
        for (index, &source) in sources.iter().enumerate() {
            if source == Reg::NONE
                || places[index] != NO_REGISTER
                || index == 0 && (overwrites_first || shape == Shape::Accumulate)
            {
                continue;
            }
            let mask = self.class_mask(source);
            if index == 1 && is_direct && !opcode.is(Trait::NO_MEMORY) && self.location(source) == NO_REGISTER {
                folded = match self.program.registers[source.index()].1 {
                    Origin::Pooled(constant) => Some(self.pooled(constant)),
                    Origin::Computed if deaths & 2 != 0 || mask & !self.state.occupied == 0 => {
                        self.data.reloads += 1;
                        Some(Rm::at(SP, self.slot(source)))
                    }
                    _ => None,
                };
                if folded.is_some() {
                    continue;
                }
            }
            let mask = if index == 1 && is_direct && opcode.is(Trait::BYTE_RM) {
                self.encoder.machine.byte_registers()
            } else {
                mask
            };
            places[index] = self.fetch(source, mask, locked, keeps_flags);
            locked |= 1 << places[index];
        }
        if overwrites_first {
            places[0] = self.location(sources[0]);
        }
        let rm = match folded {
            Some(memory) => memory,
            None if is_direct => Rm::Register(places[1]),
            None => Rm::Memory(self.address(operand, places[1], places[2])),
        };
        (places, rm)
    }

    /// Puts the source that needs particular registers there. Nothing is locked yet, so any may be taken.
    fn meet_constraints(&mut self, instruction: &Instruction, deaths: u8) {
        let opcode = instruction.opcode;
        let [first, second, third] = instruction.sources();
        let bytes = self.encoder.machine.byte_registers();
        if opcode.is(Trait::COUNTED) {
            self.fetch(third, 1 << CX, 0, false);
        } else if opcode.is(Trait::BYTE_REG) {
            self.fetch(first, bytes, 0, false);
        } else if instruction.shape == Shape::Accumulate {
            let pair: Mask = 1 << AX | 1 << DX;
            let kept = bit(self.fetch(second, self.allocatable[0] & !pair, 0, false));
            let dying = if deaths & 1 != 0 { bit(self.location(first)) } else { 0 };
            let was_in_place = self.location(first) == AX;
            registers(pair & !dying).for_each(|register| self.vacate(register, pair | kept));
            if !was_in_place {
                self.copy_to(AX, first, false);
            }
        } else if second != Reg::NONE
            && instruction.operand.base == Base::Direct
            && self.location(second) != NO_REGISTER
        {
            self.fetch(second, bytes, 0, false);
        }
    }

    #[inline]
    pub fn finish_sources(&mut self, instruction: &Instruction, sources: [Reg; 3], deaths: u8) {
        let next_uses = self.data.lifetimes.next_uses[self.position as usize];
        for (original, next_use) in instruction.sources().into_iter().zip(next_uses) {
            if original != Reg::NONE {
                self.data.lifetimes.lives[original.index()].next_use = next_use;
                self.data.whereabouts[original.index()].last_use = self.position;
            }
        }
        for source in registers((deaths & 7).into()).map(|index| sources[usize::from(index)]) {
            self.live.remove(self.life(source).number.into());
            if self.location(source) != NO_REGISTER {
                self.release(self.location(source));
            }
        }
    }

    #[inline]
    fn define(&mut self, value: Reg, register: Physical, is_dead: bool) {
        if !is_dead {
            self.begin(value, super::NONE);
            self.occupy(register, value, true);
            let root = self.life(value).root;
            let preferred = &mut self.data.lifetimes.lives[root.index()].preferred;
            *preferred = if *preferred == NO_REGISTER { register } else { *preferred };
        }
    }

    /// `lea`, or a shorter instruction where the result takes the register of a source.
    fn sum(&mut self, opcode: Opcode, target: Physical, address: Address) {
        let is_wide = opcode.is(Trait::WIDE);
        let own = Rm::Register(target);
        let Address { base, index, scale, offset, .. } = address;
        match (base, index, scale, offset) {
            (_, NO_REGISTER, _, _) if base == target => {
                self.encoder.emit_digit(Alu::Add.immediate().wide(is_wide), own, offset)
            }
            (NO_REGISTER, _, 1, _) => {
                self.encoder.emit(opcode, target, Rm::Memory(Address { base: index, scale: 0, ..address }))
            }
            (NO_REGISTER, _, _, 0) if index == target => {
                self.encoder.emit_digit(Shift::Left.immediate().wide(is_wide), own, scale.into())
            }
            (_, _, 0, 0) if index != NO_REGISTER && (base == target || index == target) => {
                self.encoder.emit(Alu::Add.reading().wide(is_wide), target, Rm::Register(base ^ index ^ target))
            }
            _ => self.encoder.emit(opcode, target, Rm::Memory(address)),
        }
    }
}
