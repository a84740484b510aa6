//! Atomic accesses, all sequentially consistent: a load is a plain one, and whatever writes is locked or fenced.

use super::call::OUTGOING;
use super::{Held, Selector};
use crate::back::x86::abi::{AX, DX, SI};
use crate::back::x86::isa;
use crate::back::x86::isa::Alu;
use crate::back::x86::mir::{Callee, Class, Reg, Shape};
use crate::ir::Value;
use crate::ir::module::{Kind, Linear, Update};

impl Selector<'_> {
    /// A locked instruction orders all accesses, and takes less time than `mfence`.
    pub fn fence(&mut self) {
        self.effect_with(Alu::Or.immediate().locked(), OUTGOING, 0);
    }

    pub fn linear_atomic(&mut self, access: Value) -> Held {
        let Linear { bytes, update, .. } = self.function.fields(access);
        // On x86-32 only a vector register moves eight bytes at once.
        let is_double = i32::from(bytes) > self.machine.pointer_bytes();
        match update {
            Update::Load if is_double => {
                let place = self.address(access);
                let whole = self.load(Kind::F64, place).vector;
                Held::pair(self.vector_to_general(whole, 64))
            }
            Update::Load => self.linear_load(access),
            Update::Store => {
                let data = self.in_class(self.operand(access, 1), is_double);
                let place = self.address(access);
                self.store(data, bytes, place);
                self.fence();
                Held::NONE
            }
            Update::Add | Update::Exchange if bytes >= 4 && !is_double => {
                let data = self.general(self.operand(access, 1));
                let place = self.address(access);
                let opcode = if update == Update::Add { isa::XADD.locked() } else { isa::XCHG };
                let old = self.tied(opcode.wide(bytes == 8), data, place);
                self.extended(access, old)
            }
            _ => self.compare_and_exchange(access, is_double),
        }
    }

    /// The new value, or what it is made with, goes by the exchange. The expected one goes in `ax` and `dx`.
    fn compare_and_exchange(&mut self, access: Value, is_double: bool) -> Held {
        let Linear { bytes, update, .. } = self.function.fields(access);
        let data = self.in_class(self.operand(access, update.operands()), false);
        self.store(data, bytes.max(4), self.exchange(0));
        let place = self.address(access);
        let mut arguments = vec![(self.lea(self.machine.is_64(), place), SI)];
        if update == Update::CompareExchange {
            let [low, high] = self.halves(self.operand(access, 1));
            arguments.push((low, AX));
            arguments.extend(is_double.then_some((high, DX)));
        }
        self.transfer(Shape::Call, Callee::Atomic(update, bytes), &arguments);
        let low = self.receive(AX, Class::General);
        if is_double { Held::pair([low, self.receive(DX, Class::General)]) } else { self.extended(access, low) }
    }

    fn extended(&mut self, access: Value, low: Reg) -> Held {
        if self.is_pair(access) { Held::pair([low, self.constant(0)]) } else { Held::general(low) }
    }
}
