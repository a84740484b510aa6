//! Linear memory, globals and other cells.
//!
//! On x86-64 a memory has 8 GiB of addresses to itself, so every access that is out of bounds faults. On x86-32 it has
//! a smaller reservation and a guard after that, and the address is checked against the reservation.

use super::fusion::Fusion;
use super::integer::alu_of;
use super::survey::reads_same_place;
use super::{Held, Selection, Selector, Source};
use crate::back::x86::abi::{CELL_BYTES, GUARD_BYTES, instance};
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Shift};
use crate::back::x86::mir::{Base, Class, FRAME_CELLS, Operand, Reg};
use crate::ir::module::{Cell, Kind, Linear, PAGE_BYTES, Region, Trap, environment};
use crate::ir::{Op, Value};

impl Selection {
    /// Looks at the addresses that are made from an index, as in `if (i < 100) table[i]`.
    pub(super) fn find_bounded_addresses(&mut self, Source { function, liveness, .. }: Source) {
        let is_indexed = |address: Value| match function.op(address) {
            Op::Iadd => {
                function.op(function.operand(address, 1)) == Op::Const
                    && function.op(function.operand(address, 0)) == Op::Ishl
            }
            op => op == Op::Ishl,
        };
        self.conditions.walk(&environment(), function, liveness, |place, value| {
            if matches!(function.op(value), Op::LinearLoad | Op::LinearStore) && is_indexed(function.operand(value, 0))
            {
                self.bounded.push((value, place.facts(function.operand(value, 0)).unsigned.1));
            }
        });
    }
}

impl Selector<'_> {
    fn greatest(&mut self, value: Value) -> u64 {
        self.state.knowledge.facts(self.function, value).unsigned.1
    }

    /// The place of a load or a store, once its bounds are checked.
    pub fn address(&mut self, access: Value) -> Operand {
        let whole = self.operand(access, 0);
        let mut offset = u64::from(self.function.fields::<Linear>(access).offset);
        let mut base = Operand::fixed(Base::Memory, 0);
        let is_64 = self.machine.is_64();
        if !is_64 {
            base = Operand::at(self.memory_base, 0);
            let mapped = self.source.module.memory.map_or(0, |limits| u64::from(limits.minimum) * PAGE_BYTES);
            let greatest = match self.state.bounded.binary_search_by_key(&access, |&(other, _)| other) {
                Ok(index) => self.state.bounded[index].1,
                Err(_) => self.greatest(whole),
            };
            let is_in_range = greatest + offset + 16 <= (mapped + GUARD_BYTES).min(1 << 31);
            if !(is_in_range && self.state.fusions.take(Fusion::InRange)) {
                return self.checked_address(whole, offset);
            }
        }
        // The sum of an address wraps at 32 bits, and that of an operand does not.
        let mut index = whole;
        let mut scale = 0;
        if let Some(constant) = self.function.constant(index) {
            index = Value::NONE;
            offset += constant;
        } else if let op @ (Op::Iadd | Op::Ior) = self.function.op(index)
            && let Some(constant @ ..0x8000_0000) = self.function.constant(self.operand(index, 1))
            && !self.is_deferred(self.operand(index, 0))
            && match op {
                Op::Ior => self.is_disjoint(index) && self.state.fusions.take(Fusion::OrAsAdd),
                _ => {
                    (self.greatest(self.operand(index, 0)) + constant) >> 32 == 0
                        && self.state.fusions.take(Fusion::Offset)
                }
            }
        {
            index = self.operand(index, 0);
            offset += constant;
        } else if let Some((minuend, subtracted)) = self.difference_within(index, offset) {
            index = minuend;
            offset -= subtracted;
        }
        if let Some((unscaled, count)) =
            Some(index).filter(|&index| index != Value::NONE).and_then(|it| self.scaled(it))
            && (self.greatest(unscaled) << count) >> 32 == 0
            && self.state.fusions.take(Fusion::Scale)
        {
            index = unscaled;
            scale = count;
        }
        let index = if index == Value::NONE { Reg::NONE } else { self.general(index) };
        match i32::try_from(offset) {
            Ok(offset) => base.plus(offset).indexed(index, scale),
            Err(_) => {
                let offset = self.constant(offset);
                base.indexed(self.lea(true, Operand::at(offset, 0).indexed(index, scale)), 0)
            }
        }
    }

    /// An address as a value less a constant, if that cannot wrap and is no more than the access's own offset.
    fn difference_within(&mut self, address: Value, offset: u64) -> Option<(Value, u64)> {
        let [minuend, constant] = (self.function.op(address) == Op::Iadd).then(|| self.two_operands(address))?;
        let subtracted = u64::from((self.function.constant(constant)? as u32).wrapping_neg());
        let fits = subtracted <= offset
            && !self.is_deferred(minuend)
            && self.state.knowledge.facts(self.function, minuend).unsigned.0 >= subtracted;
        (fits && self.state.fusions.take(Fusion::Offset)).then_some((minuend, subtracted))
    }

    fn checked_address(&mut self, address: Value, mut offset: u64) -> Operand {
        let mut index = self.general(address);
        let is_far = offset + 16 > GUARD_BYTES;
        if is_far {
            index = self.alu_constant(Alu::Add, false, index, std::mem::take(&mut offset));
            self.trap_if(Condition::BELOW, Trap::Memory);
        }
        if is_far || !(self.state.control.note_check(address) && self.state.fusions.take(Fusion::Checked)) {
            self.compare(false, index, Operand::fixed(Base::Context, self.machine.field(instance::MEMORY_RESERVED)));
            self.trap_if(Condition::ABOVE_OR_EQUAL, Trap::Memory);
        }
        Operand::at(self.memory_base, offset as i32).indexed(index, 0)
    }

    #[inline]
    pub fn can_fold(&self, value: Value) -> bool {
        self.is_deferred(value)
            && self.function.op(value) == Op::LinearLoad
            && u32::from(self.function.fields::<Linear>(value).bytes) == self.function.ty(value).bytes()
    }

    /// The size of a deferred load that can be compared with a constant where it is.
    pub fn comparable_bytes(&self, value: Value, constant: u64, is_equality: bool) -> Option<u8> {
        let is_load = self.is_deferred(value) && self.function.op(value) == Op::LinearLoad;
        let Linear { bytes, signed, .. } = self.function.fields(value);
        (self.can_fold(value) || is_load && is_equality && bytes == 1 && !signed && constant < 256).then_some(bytes)
    }

    /// The place of a deferred load, for its user to read.
    pub fn fold(&mut self, load: Value) -> Operand {
        self.state.fusions.take(Fusion::Load);
        self.address(load)
    }

    pub fn linear_load(&mut self, load: Value) -> Held {
        let Linear { bytes, signed, float, .. } = self.function.fields(load);
        let ty = self.function.ty(load);
        let place = self.address(load);
        let opcode = match (bytes, signed) {
            _ if u32::from(bytes) == ty.bytes() => return self.load(Kind::of(ty, float), place),
            (1, false) => isa::MOVZX_8,
            (1, true) => isa::MOVSX_8,
            (2, false) => isa::MOVZX_16,
            (2, true) => isa::MOVSX_16,
            (_, true) if self.machine.is_64() => isa::MOVSX_32,
            _ => isa::LOAD,
        };
        let low = self.fresh(opcode.wide(signed && ty.bits == 64 && self.machine.is_64()), Class::General, place);
        match (self.is_pair(load), signed) {
            (false, _) => Held::general(low),
            (true, false) => Held::pair([low, self.constant(0)]),
            (true, true) => Held::pair([low, self.shift_by(Shift::Arithmetic, false, low, 31)]),
        }
    }

    pub fn load(&mut self, kind: Kind, place: Operand) -> Held {
        let bits = kind.ty().bits;
        match kind {
            Kind::V128 => Held::vector(self.fresh(isa::LOAD_FLOAT, Class::Vector, place)),
            Kind::F32 | Kind::F64 => Held::vector(self.fresh(isa::LOAD_FLOAT.scalar(bits), Class::Vector, place)),
            _ if self.machine.is_pair(kind) => {
                Held::pair([0, 4].map(|offset| self.fresh(isa::LOAD, Class::General, place.plus(offset))))
            }
            _ => Held::general(self.fresh(isa::LOAD.wide(bits == 64), Class::General, place)),
        }
    }

    /// A value in the class that it already has, if a store of this many bytes can take it from there.
    pub fn storable(&mut self, value: Value, bytes: u8) -> Held {
        self.in_class(value, bytes == 16 || bytes >= 4 && self.state.notes[value.index()].is_vector)
    }

    pub fn store(&mut self, data: Held, bytes: u8, place: Operand) {
        let [low, high] = data.general;
        if data.vector != Reg::NONE {
            let opcode = if bytes == 16 { isa::STORE_FLOAT } else { isa::STORE_FLOAT.scalar(8 * bytes) };
            return self.effect(opcode, data.vector, place);
        }
        if bytes == 8 && high != Reg::NONE {
            // A store that traps must write nothing, and it is the high half that is out of bounds first.
            self.store(Held::general(high), 4, place.plus(4));
            return self.store(Held::general(low), 4, place);
        }
        match self.immediate_of(low.into(), bytes == 8) {
            Some(immediate) => self.effect_with(isa::STORE_IMMEDIATE.sized(bytes), place, immediate),
            None => self.effect(isa::STORE.sized(bytes), low, place),
        }
    }

    pub fn linear_store(&mut self, store: Value) {
        let bytes = self.function.fields::<Linear>(store).bytes;
        let data = self.operand(store, 1);
        let Some(alu) = alu_of(self.function.op(data)).filter(|_| self.is_deferred(data)) else {
            let data = self.storable(data, bytes);
            let place = self.address(store);
            return self.store(data, bytes, place);
        };
        self.state.fusions.take(Fusion::Update);
        let [a, b] = self.two_operands(data);
        let is_old = self.is_deferred(a) && reads_same_place(self.function, a, store);
        let [low, high] = self.halves(if is_old { b } else { a });
        let place = self.address(store);
        match alu {
            _ if bytes < 8 || high == Reg::NONE => self.update(alu, bytes, place, low),
            // A store that traps must write nothing, and it is the high half that is out of bounds first.
            Alu::Add | Alu::Subtract => {
                self.effect(isa::TEST, high, place.plus(4));
                self.update(alu, 4, place, low);
                self.update(if alu == Alu::Add { Alu::AddCarry } else { Alu::SubtractBorrow }, 4, place.plus(4), high);
            }
            _ => {
                self.update(alu, 4, place.plus(4), high);
                self.update(alu, 4, place, low);
            }
        }
    }

    pub fn update(&mut self, alu: Alu, bytes: u8, place: Operand, change: Reg) {
        match self.immediate_of(change.into(), bytes == 8) {
            Some(immediate) => self.effect_with(alu.immediate().sized(bytes), place, immediate),
            None => self.effect(alu.writing().sized(bytes), change, place),
        }
    }

    pub fn exchange(&self, index: usize) -> Operand {
        Operand::fixed(Base::Context, self.machine.field(instance::EXCHANGE) + index as i32 * CELL_BYTES)
    }

    fn cell(&mut self, Cell { index, region, .. }: Cell) -> Operand {
        let offset = index as i32 * CELL_BYTES;
        match region {
            Region::Exchange => self.exchange(index as usize),
            Region::Frame => self.frame(FRAME_CELLS + offset, CELL_BYTES),
            Region::Global => {
                let own = Operand::fixed(Base::Context, self.source.layout.globals + offset);
                // The cell of an import points to the exporter's.
                let is_import = self.source.module.globals[index as usize].initial.is_none();
                if is_import { Operand::at(self.load_pointer(own), 0) } else { own }
            }
        }
    }

    pub fn get(&mut self, value: Value) -> Held {
        let cell: Cell = self.function.fields(value);
        let place = self.cell(cell);
        self.load(Kind::of(self.function.ty(value), cell.float), place)
    }

    pub fn set(&mut self, value: Value) {
        let source = self.operand(value, 0);
        let bytes = self.function.ty(source).bytes() as u8;
        let data = self.storable(source, bytes);
        let place = self.cell(self.function.fields(value));
        self.store(data, bytes, place);
    }
}
