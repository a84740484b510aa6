//! Calls, returns, and the atomic updates that take their registers as a call does.

use super::{Allocator, registers};
use crate::back::x86::abi::{AX, BX, CX, DI, DX, MEMORY, Mask, SI, SP, instance, record};
use crate::back::x86::assemble::Piece;
use crate::back::x86::encode::{Encoder, Rm, Target};
use crate::back::x86::isa::{self, Alu, Condition};
use crate::back::x86::mir::{Callee, FRAME_CONTEXT, Instruction, Shape};
use crate::ir::module::Update;

impl Allocator<'_> {
    /// A call or a return.
    pub fn call(&mut self, instruction: &Instruction) {
        let call = &self.program.calls[instruction.immediate as usize];
        self.live = self.data.lifetimes.live_after.pop().expect("each call has a set");
        for register in registers(self.state.dirty).filter(|_| instruction.shape == Shape::Call) {
            if self.is_live(self.state.values[usize::from(register)], &self.live, self.position) {
                self.spill(register);
            }
        }
        for index in call.arguments.clone().map(|index| index as usize) {
            let (argument, register) = self.program.arguments[index];
            self.move_to_register(register, argument, self.location(argument));
            self.data.lifetimes.lives[argument.index()].next_use = self.data.lifetimes.next_argument_uses[index];
            self.data.whereabouts[argument.index()].last_use = self.position;
        }
        self.emit_moves();
        self.release_all(Mask::MAX);
        if instruction.shape == Shape::Call {
            self.call_and_come_back(call.callee)
        } else {
            self.leave_for(call.callee)
        }
    }

    fn leave_for(&mut self, callee: Callee) {
        self.add_piece(Piece::Epilogue);
        match callee {
            Callee::Function(index) | Callee::TailCaller(index) => {
                self.encoder.long_jump(None, 0, Some(Target::Function(index)))
            }
            Callee::Record => {
                let code = self.encoder.enter_record();
                self.encoder.emit_digit(isa::JMP, code, 0);
            }
            _ => self.encoder.raw(&[0xc3]),
        }
        self.add_piece(Piece::Stop);
    }

    fn call_and_come_back(&mut self, callee: Callee) {
        let encoder = &mut *self.encoder;
        let context = encoder.machine.context();
        let saved = Rm::at(SP, self.program.outgoing_bytes + FRAME_CONTEXT);
        let may_switch = matches!(callee, Callee::Record | Callee::TailCaller(_));
        if may_switch {
            encoder.store(context, saved);
        }
        match callee {
            Callee::Function(index) | Callee::TailCaller(index) => encoder.call(index),
            Callee::Record => {
                let code = encoder.enter_record();
                encoder.emit_digit(isa::CALL, code, 0);
            }
            Callee::Runtime => {
                if encoder.machine.is_64() {
                    encoder.load(DI, Rm::Register(context));
                } else {
                    encoder.store(context, Rm::at(SP, 0));
                }
                encoder.emit_digit(isa::CALL, encoder.context_field(instance::SERVE), 0);
            }
            Callee::Atomic(update, bytes) => encoder.compare_and_exchange(update, bytes),
            Callee::Caller => unreachable!("that is a return"),
        }
        self.return_address = encoder.bytes.len();
        if may_switch {
            encoder.switch_to(saved);
        }
    }
}

impl Encoder {
    fn switch_to(&mut self, context: Rm) {
        self.load(self.machine.context(), context);
        if self.machine.is_64() {
            self.load(MEMORY, self.context_field(instance::MEMORY_BASE));
        }
    }

    /// Gives the code of the record in `ax`. That may be another instance's, which then takes over the stack's limit.
    fn enter_record(&mut self) -> Rm {
        let machine = self.machine;
        let limit = self.context_field(instance::STACK_LIMIT);
        let temporary = if machine.is_64() { 10 } else { SI };
        let callee = Rm::at(AX, machine.field(record::INSTANCE));
        self.emit(Alu::Compare.reading().wide(machine.is_64()), machine.context(), callee);
        self.unless(Condition::EQUAL, |encoder| {
            encoder.load(temporary, limit);
            encoder.switch_to(callee);
            encoder.store(temporary, limit);
        });
        Rm::at(AX, machine.field(record::CODE))
    }

    /// Updates the bytes at `si` with the first cell of the exchange, and leaves their old value in `ax` and `dx`.
    ///
    /// All but a compare-exchange try again until no other thread has come between.
    fn compare_and_exchange(&mut self, update: Update, bytes: u8) {
        let machine = self.machine;
        let is_double = i32::from(bytes) > machine.pointer_bytes();
        let is_wide = bytes == 8 && !is_double;
        let place = Rm::at(SI, 0);
        let widen = match bytes {
            1 => isa::MOVZX_8,
            2 => isa::MOVZX_16,
            _ => isa::LOAD.wide(is_wide),
        };
        if update != Update::CompareExchange {
            self.emit(widen, AX, place);
            if is_double {
                self.load(DX, Rm::at(SI, 4));
            }
        }
        let again = self.bytes.len();
        for (offset, new, old) in [(0, BX, AX), (4, CX, DX)].into_iter().take(1 + usize::from(is_double)) {
            self.emit(
                isa::LOAD.wide(is_wide),
                new,
                Rm::at(machine.context(), machine.field(instance::EXCHANGE) + offset),
            );
            let alu = match update {
                Update::Add if offset == 0 => Alu::Add,
                Update::Add => Alu::AddCarry,
                Update::And => Alu::And,
                Update::Or => Alu::Or,
                Update::Xor => Alu::Xor,
                _ => continue,
            };
            self.emit(alu.reading().wide(is_wide), new, Rm::Register(old));
        }
        self.bytes.push(isa::LOCK);
        if is_double {
            self.emit_digit(isa::CMPXCHG8B, place, 0);
        } else {
            self.emit(isa::CMPXCHG.sized(bytes), BX, place);
        }
        if update != Update::CompareExchange {
            self.short_jump(Some(Condition::NOT_EQUAL), -((self.bytes.len() + 2 - again) as i8));
        } else if bytes < 8 {
            self.emit(widen, AX, Rm::Register(AX));
        }
    }
}
