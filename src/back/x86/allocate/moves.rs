//! Moves that happen at once, between registers, stack slots and constants.

use super::Allocator;
use crate::back::x86::abi::{NO_REGISTER, Physical, SP, XMM};
use crate::back::x86::encode::Rm;
use crate::back::x86::isa;
use crate::back::x86::mir::{Class, Origin, Reg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Register(Physical),
    Slot(i32),
    Constant(Origin),
}

#[derive(Clone, Copy)]
pub(super) struct Move {
    to: Place,
    from: Place,
    class: Class,
}

impl Allocator<'_> {
    fn add_move(&mut self, to: Place, value: Reg, held: Physical) {
        let (class, origin) = self.program.registers[value.index()];
        let from = match (held, origin) {
            (NO_REGISTER, Origin::Computed) => Place::Slot(self.slot(value)),
            (NO_REGISTER, _) => Place::Constant(origin),
            _ => Place::Register(held),
        };
        if from != to {
            self.data.moves.push(Move { to, from, class });
        }
    }

    /// `held` is where the value is, if that is a register.
    pub fn move_to_register(&mut self, register: Physical, value: Reg, held: Physical) {
        self.add_move(Place::Register(register), value, held);
    }

    pub fn move_to_home(&mut self, owner: Reg, value: Reg, held: Physical) {
        let slot = self.slot(owner);
        self.add_move(Place::Slot(slot), value, held);
    }

    /// Emits the moves so far, each after all those that read what it writes.
    pub fn emit_moves(&mut self) {
        let mut moves = std::mem::take(&mut self.data.moves);
        while !moves.is_empty() {
            let before = moves.len();
            let mut index = 0;
            while let Some(&next) = moves.get(index) {
                if moves.iter().any(|other| other.from == next.to) {
                    index += 1;
                } else {
                    self.emit_move(next);
                    moves.remove(index);
                }
            }
            if moves.len() == before {
                self.break_cycle(&mut moves);
            }
        }
        self.data.moves = moves;
    }

    /// Only cycles are left, so each place has one reader.
    fn break_cycle(&mut self, moves: &mut Vec<Move>) {
        let Move { to, from, class } = moves[0];
        if let (Place::Register(a @ ..XMM), Place::Register(b)) = (to, from) {
            self.encoder.emit(isa::XCHG.wide(self.encoder.machine.is_64()), a, Rm::Register(b));
            moves.swap_remove(0);
            moves.iter_mut().filter(|other| other.from == to).for_each(|other| other.from = from);
            return moves.retain(|other| other.from != other.to);
        }
        let spare = self.spare_slot.unwrap_or_else(|| self.new_slot(Class::Vector));
        self.spare_slot = Some(spare);
        self.emit_move(Move { to: Place::Slot(spare), from, class });
        moves[0].from = Place::Slot(spare);
    }

    fn emit_move(&mut self, Move { to, from, class }: Move) {
        let machine = self.encoder.machine;
        self.data.spills += u32::from(matches!(to, Place::Slot(_)));
        self.data.reloads += u32::from(matches!(from, Place::Slot(_)));
        match (to, from) {
            (Place::Register(to), Place::Register(from)) => self.encoder.load(to, Rm::Register(from)),
            (Place::Register(to), Place::Slot(from)) => self.encoder.load(to, Rm::at(SP, from)),
            (Place::Register(to), Place::Constant(origin)) => self.make_constant(to, origin, false),
            (Place::Slot(to), Place::Register(from)) => self.encoder.store(from, Rm::at(SP, to)),
            (Place::Slot(to), Place::Constant(Origin::Integer(bits))) if bits as i32 as u64 == bits => {
                self.encoder.emit_digit(isa::STORE_IMMEDIATE.wide(machine.is_64()), Rm::at(SP, to), bits as i32)
            }
            (Place::Slot(to), Place::Constant(Origin::Integer(bits))) => {
                for offset in (0..machine.pointer_bytes()).step_by(4) {
                    self.encoder.emit_digit(
                        isa::STORE_IMMEDIATE,
                        Rm::at(SP, to + offset),
                        (bits >> (8 * offset)) as i32,
                    );
                }
            }
            (Place::Slot(to), _) => {
                let sized = |opcode: isa::Opcode| match class {
                    Class::General => opcode.scalar(8 * machine.pointer_bytes() as u8),
                    Class::Vector => opcode,
                };
                match from {
                    Place::Slot(from) => self.encoder.emit(sized(isa::LOAD_FLOAT), machine.scratch(), Rm::at(SP, from)),
                    _ => self.emit_move(Move { to: Place::Register(machine.scratch()), from, class }),
                }
                self.encoder.emit(sized(isa::STORE_FLOAT), machine.scratch(), Rm::at(SP, to));
            }
            (Place::Constant(_), _) => unreachable!("nothing moves to a constant"),
        }
    }
}
