//! Parameters, calls and returns.

use smallvec::SmallVec;

use super::{Held, Selector, Source};
use crate::back::x86::abi::{AX, CELL_BYTES, CX, DX, Helper, Physical, Place, SI, instance, record, table};
use crate::back::x86::isa;
use crate::back::x86::isa::Condition;
use crate::back::x86::mir::{Base, Call, Callee, Class, FRAME_CONTEXT, Operand, Reg, Shape};
use crate::ir::module::{Indirect, Kind, Request, Service, Trap};
use crate::ir::{Op, Type, Value};

type Arguments = SmallVec<[(Reg, Physical); 16]>;

pub(super) const OUTGOING: Operand = Operand::fixed(Base::Outgoing, 0);

/// The results of a call of any sort.
fn result_kinds<'a>(source: Source<'a>, call: Value) -> &'a [Kind] {
    let Source { function, module, .. } = source;
    match (function.op(call), function.fields(call)) {
        (Op::Call, _) => &module.signature(function.immediate(call) as u32).results,
        (Op::CallIndirect, _) => &module.signatures[function.fields::<Indirect>(call).signature as usize].results,
        (_, Request { name: Service::Host, first, .. }) => &module.signature(first).results,
        (_, Request { name: Service::Payload, first, .. }) => module.payload(first),
        _ => match function.ty(call) {
            Type::VOID => &[],
            Type::B32 => &[Kind::I32],
            _ => &[Kind::I64],
        },
    }
}

/// The kind of a call's first result, or of a `result`.
pub(super) fn result_kind(source: Source, value: Value) -> Option<Kind> {
    match source.function.op(value) {
        Op::Result => {
            result_kinds(source, source.function.operand(value, 0)).get(source.function.immediate(value) as usize)
        }
        _ => result_kinds(source, value).first(),
    }
    .copied()
}

fn is_vector(kind: Kind) -> bool {
    kind.is_float() || kind == Kind::V128
}

impl Selector<'_> {
    pub fn receive_parameters(&mut self) {
        let mut parameters = std::mem::take(&mut self.state.parameters);
        self.receive_all(&self.source.signature.parameters, self.exchange(0), &mut parameters);
        self.state.parameters = parameters;
    }

    /// The registers come first, before a load can take one of them.
    pub fn receive_all(&mut self, kinds: &[Kind], cells: Operand, values: &mut Vec<Held>) {
        values.clear();
        for (kind, place) in self.machine.places(kinds) {
            values.push(match place {
                Place::Cell(_) => Held::NONE,
                Place::Registers([register, _]) if is_vector(kind) => {
                    Held::vector(self.receive(register, Class::Vector))
                }
                Place::Registers([low, high]) if low == high => Held::general(self.receive(low, Class::General)),
                Place::Registers(halves) => Held::pair(halves.map(|half| self.receive(half, Class::General))),
            });
        }
        for (value, (kind, place)) in values.iter_mut().zip(self.machine.places(kinds)) {
            if let Place::Cell(offset) = place {
                let place = self.cell_at(cells, offset);
                *value = self.load(kind, place);
            }
        }
    }

    fn cell_at(&mut self, cells: Operand, offset: i32) -> Operand {
        if cells.base == Base::Outgoing {
            self.program.outgoing_bytes = self.program.outgoing_bytes.max(offset + CELL_BYTES);
        }
        cells.plus(offset)
    }

    /// Stores those of an instruction's first operands that go into cells, and gives the others.
    fn pass(&mut self, user: Value, kinds: &[Kind], cells: Operand) -> Arguments {
        let mut arguments = Arguments::new();
        for (index, (kind, place)) in self.machine.places(kinds).enumerate() {
            let held = self.in_class(self.operand(user, index), is_vector(kind));
            match place {
                Place::Registers(registers) => arguments.extend(held.registers().zip(registers)),
                Place::Cell(offset) => self.store(held, kind.ty().bytes() as u8, cells.plus(offset)),
            }
        }
        arguments
    }

    pub fn transfer(&mut self, shape: Shape, callee: Callee, arguments: &[(Reg, Physical)]) {
        self.program.has_calls |= shape == Shape::Call && !matches!(callee, Callee::Atomic(..));
        let start = self.program.arguments.len() as u32;
        self.program.arguments.extend_from_slice(arguments);
        self.program.calls.push(Call { callee, arguments: start..self.program.arguments.len() as u32 });
        self.marker(shape, self.program.calls.len() as u32 - 1);
        self.is_reachable &= shape == Shape::Call;
    }

    pub fn leave(&mut self, value: Value) {
        let results = self.pass(value, &self.source.signature.results, Operand::fixed(Base::Incoming, 0));
        self.transfer(Shape::Return, Callee::Caller, &results);
    }

    /// Gives the first result.
    pub fn call(&mut self, call: Value) -> Held {
        let kinds = result_kinds(self.source, call);
        let mut results = std::mem::take(&mut self.state.results);
        if self.function.op(call) == Op::Service {
            self.request_service(call);
            results.clear();
            results.extend(kinds.iter().enumerate().map(|(index, &kind)| self.load(kind, self.exchange(index))));
        } else if let Some(thrown) = self.function.thrown_after(call) {
            self.call_and_catch(call, thrown, kinds, &mut results);
        } else {
            self.transfer_to_function(call, Shape::Call);
            self.receive_all(kinds, OUTGOING, &mut results);
        }
        self.state.results = results;
        self.state.results.first().copied().unwrap_or(Held::NONE)
    }

    fn request_service(&mut self, call: Value) {
        for index in 0..self.function.operands(call).len() {
            let operand = self.operand(call, index);
            let bytes = self.function.ty(operand).bytes() as u8;
            let data = self.storable(operand, bytes);
            self.store(data, bytes, self.exchange(index));
        }
        let Request { name, first, second } = self.function.fields(call);
        if matches!((name, second), (Service::Host | Service::Unwind, _) | (Service::Throw | Service::Rethrow, 1)) {
            let stack = self.lea(self.machine.is_64(), OUTGOING);
            let field = Operand::fixed(Base::Context, self.machine.field(instance::FRAME));
            self.store(Held::general(stack), self.machine.pointer_bytes() as u8, field);
        }
        self.call_runtime([name as u32, first, second]);
    }

    /// Passes the arguments and goes to the callee: as a `Call`, or for good as a `Return`.
    pub fn transfer_to_function(&mut self, call: Value, shape: Shape) {
        let Source { function, module, layout, .. } = self.source;
        let index = function.immediate(call) as u32;
        let (signature, record) = match function.op(call) {
            Op::CallIndirect | Op::TailCallIndirect => {
                (&module.signatures[index as usize], Some(self.table_entry(call)))
            }
            _ if index >= module.imported_functions => (module.signature(index), None),
            _ => {
                let offset = layout.functions + index as i32 * self.machine.field(record::FIELDS);
                (module.signature(index), Some(self.lea(self.machine.is_64(), Operand::fixed(Base::Context, offset))))
            }
        };
        let mut cells = self.exchange(0);
        if let Some(record) = record
            && self.machine.places(&signature.parameters).any(|(_, place)| matches!(place, Place::Cell(_)))
        {
            let instance = self.load_pointer(Operand::at(record, self.machine.field(record::INSTANCE)));
            cells = Operand::at(instance, cells.offset);
        }
        let mut arguments = self.pass(call, &signature.parameters, cells);
        arguments.extend(record.map(|record| (record, AX)));
        let callee = match record {
            Some(_) => Callee::Record,
            None if module.tail_callers.binary_search(&index).is_ok() => Callee::TailCaller(index),
            None => Callee::Function(index),
        };
        if shape == Shape::Call && !matches!(callee, Callee::Function(_)) {
            self.frame(FRAME_CONTEXT, CELL_BYTES);
        }
        self.transfer(shape, callee, &arguments);
    }

    /// The record that an indirect call goes to, once it has passed its three checks.
    fn table_entry(&mut self, call: Value) -> Reg {
        let Indirect { signature, table } = self.function.fields(call);
        let machine = self.machine;
        let pointer =
            |list: i32, index: u32| Operand::fixed(Base::Context, list + index as i32 * machine.pointer_bytes());
        let index = self.general(self.operand(call, self.function.operands(call).len() - 1));
        let table = self.load_pointer(pointer(self.source.layout.tables, table));
        self.compare(false, index, Operand::at(table, machine.field(table::SIZE)));
        self.trap_if(Condition::ABOVE_OR_EQUAL, Trap::UndefinedElement);
        let elements = self.load_pointer(Operand::at(table, machine.field(table::ELEMENTS)));
        let record = self.load_pointer(Operand::at(elements, 0).indexed(index, machine.pointer_bytes().ilog2() as u8));
        self.effect(isa::TEST.wide(machine.is_64()), record, record);
        self.trap_if(Condition::EQUAL, Trap::NullElement);
        let expected = self.load_pointer(pointer(self.source.layout.signatures, signature));
        self.compare(machine.is_64(), expected, Operand::at(record, machine.field(record::SIGNATURE)));
        self.trap_if(Condition::NOT_EQUAL, Trap::Signature);
        record
    }

    /// Calls the runtime as C does, with the context and then three words.
    fn call_runtime(&mut self, words: [u32; 3]) {
        let words = words.map(|word| self.constant(word.into()));
        if self.machine.is_64() {
            return self.transfer(Shape::Call, Callee::Runtime, &[(words[0], SI), (words[1], DX), (words[2], CX)]);
        }
        let first = self.cell_at(OUTGOING, 0);
        (1..).zip(words).for_each(|(index, word)| self.store(Held::general(word), 4, first.plus(4 * index)));
        self.transfer(Shape::Call, Callee::Runtime, &[]);
    }

    pub fn helper(&mut self, helper: Helper, float_bits: u8, operands: &[(Kind, Held)], result: Kind) -> Held {
        for (index, &(kind, operand)) in operands.iter().enumerate() {
            self.store(operand, kind.ty().bytes() as u8, self.exchange(index));
        }
        self.call_runtime([helper as u32, float_bits.into(), 0]);
        self.load(result, self.exchange(0))
    }
}
