//! Translates the operators of the threads proposal.

use wasmparser::{MemArg, Operator};

use super::function::{Translator, linear};
use crate::ir::module::{Kind, Linear, Service, Trap, Update};
use crate::ir::{Op, Packed, Type, Value, Values};

impl Translator<'_> {
    /// Gives `None` for any other operator.
    pub fn atomic(&mut self, operator: &Operator) -> Option<()> {
        use Operator::*;
        match *operator {
            I32AtomicLoad { memarg } | I32AtomicLoad8U { memarg } | I32AtomicLoad16U { memarg } => {
                self.access(memarg, Update::Load, Type::B32)
            }
            I64AtomicLoad { memarg }
            | I64AtomicLoad8U { memarg }
            | I64AtomicLoad16U { memarg }
            | I64AtomicLoad32U { memarg } => self.access(memarg, Update::Load, Type::B64),
            I32AtomicStore { memarg }
            | I32AtomicStore8 { memarg }
            | I32AtomicStore16 { memarg }
            | I64AtomicStore { memarg }
            | I64AtomicStore8 { memarg }
            | I64AtomicStore16 { memarg }
            | I64AtomicStore32 { memarg } => self.access(memarg, Update::Store, Type::VOID),
            I32AtomicRmwAdd { memarg }
            | I32AtomicRmw8AddU { memarg }
            | I32AtomicRmw16AddU { memarg }
            | I64AtomicRmwAdd { memarg }
            | I64AtomicRmw8AddU { memarg }
            | I64AtomicRmw16AddU { memarg }
            | I64AtomicRmw32AddU { memarg } => self.update(memarg, Update::Add),
            I32AtomicRmwAnd { memarg }
            | I32AtomicRmw8AndU { memarg }
            | I32AtomicRmw16AndU { memarg }
            | I64AtomicRmwAnd { memarg }
            | I64AtomicRmw8AndU { memarg }
            | I64AtomicRmw16AndU { memarg }
            | I64AtomicRmw32AndU { memarg } => self.update(memarg, Update::And),
            I32AtomicRmwOr { memarg }
            | I32AtomicRmw8OrU { memarg }
            | I32AtomicRmw16OrU { memarg }
            | I64AtomicRmwOr { memarg }
            | I64AtomicRmw8OrU { memarg }
            | I64AtomicRmw16OrU { memarg }
            | I64AtomicRmw32OrU { memarg } => self.update(memarg, Update::Or),
            I32AtomicRmwXor { memarg }
            | I32AtomicRmw8XorU { memarg }
            | I32AtomicRmw16XorU { memarg }
            | I64AtomicRmwXor { memarg }
            | I64AtomicRmw8XorU { memarg }
            | I64AtomicRmw16XorU { memarg }
            | I64AtomicRmw32XorU { memarg } => self.update(memarg, Update::Xor),
            I32AtomicRmwXchg { memarg }
            | I32AtomicRmw8XchgU { memarg }
            | I32AtomicRmw16XchgU { memarg }
            | I64AtomicRmwXchg { memarg }
            | I64AtomicRmw8XchgU { memarg }
            | I64AtomicRmw16XchgU { memarg }
            | I64AtomicRmw32XchgU { memarg } => self.update(memarg, Update::Exchange),
            I32AtomicRmwCmpxchg { memarg }
            | I32AtomicRmw8CmpxchgU { memarg }
            | I32AtomicRmw16CmpxchgU { memarg }
            | I64AtomicRmwCmpxchg { memarg }
            | I64AtomicRmw8CmpxchgU { memarg }
            | I64AtomicRmw16CmpxchgU { memarg }
            | I64AtomicRmw32CmpxchgU { memarg } => self.update(memarg, Update::CompareExchange),
            I32AtomicRmwSub { memarg }
            | I32AtomicRmw8SubU { memarg }
            | I32AtomicRmw16SubU { memarg }
            | I64AtomicRmwSub { memarg }
            | I64AtomicRmw8SubU { memarg }
            | I64AtomicRmw16SubU { memarg }
            | I64AtomicRmw32SubU { memarg } => {
                let subtracted = self.pop();
                let added = self.builder.op(Op::Ineg, &[subtracted]);
                self.push(added);
                self.update(memarg, Update::Add);
            }
            AtomicFence { .. } => _ = self.builder.emit(Op::Fence, Type::VOID, &[], 0),
            MemoryAtomicWait32 { memarg } | MemoryAtomicWait64 { memarg } => self.meet(memarg, Service::Wait, 3),
            MemoryAtomicNotify { memarg } => self.meet(memarg, Service::Notify, 2),
            _ => return None,
        }
        Some(())
    }

    fn check_alignment(&mut self, place: MemArg, address: Value) {
        let mask = (1 << place.max_align) - 1;
        if mask != 0 {
            let sum = self.builder.op_constant(Op::Iadd, address, place.offset & mask);
            let low_bits = self.builder.op_constant(Op::Iand, sum, mask);
            let is_unaligned = self.builder.op_constant(Op::Ine, low_bits, 0);
            self.trap_if(is_unaligned, Trap::Unaligned);
        }
    }

    /// An access whose result has the type of its last operand.
    fn update(&mut self, place: MemArg, update: Update) {
        let last = self.pop();
        self.push(last);
        self.access(place, update, self.builder.ty(last));
    }

    fn access(&mut self, place: MemArg, update: Update, ty: Type) {
        let mut operands: Values = (0..=update.operands()).map(|_| self.pop()).collect();
        operands.reverse();
        self.check_alignment(place, operands[0]);
        let old = self.builder.emit(Op::LinearAtomic, ty, &operands, Linear { update, ..linear(place) }.pack());
        if update != Update::Store {
            self.push(old);
        }
    }

    /// Waits or notifies. The runtime gets the address with its offset added.
    fn meet(&mut self, place: MemArg, service: Service, operands: usize) {
        let first = self.state.stack.len() - operands;
        let address = self.number(self.state.stack[first]);
        self.check_alignment(place, address);
        let wide = self.builder.convert(Op::U2u, 64, address);
        self.state.stack[first] = self.builder.op_constant(Op::Iadd, wide, place.offset);
        self.service(service, [1 << place.max_align, 0], operands, &[Kind::I32]);
    }
}
