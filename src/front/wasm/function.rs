//! Translates one body: the operand stack, locals, globals, calls and memory.

use wasmparser::{MemArg, Operator};

use super::Body;
use super::control::Frame;
use super::declarations::kind;
use super::exceptions::Handler;
use super::locals::{Home, Survey};
use crate::ir::module::{
    Cause, Cell, Global, Indirect, Initial, Kind, Linear, Module, Region, Request, Service, Trap, environment,
};
use crate::ir::{Builder, Op, Packed, Type, Value};
use crate::support::error::{Error, Result};
use crate::support::work;

/// The values that the calls, returns and branches of one function may pass.
const MAX_PASSED: usize = 4_000_000;

/// One worker's buffers.
#[derive(Default)]
pub struct Reader {
    pub(super) survey: Survey,
    kinds: Vec<Kind>,
    /// The value of each local, or `NONE` while it is still zero.
    pub(super) locals: Vec<Value>,
    /// An `i32` that a compare made stays a boolean here, until something needs the number.
    pub(super) stack: Vec<Value>,
    pub(super) frames: Vec<Frame>,
    /// Those of the constructs that are open and would catch an exception now.
    pub(super) handlers: Vec<Handler>,
    /// What the open `if`s give back to their second arms, and the open `try`s to their next clauses.
    pub(super) saved: Vec<Value>,
    /// The operands of the instruction, or the row of the edge, that is being made.
    pub(super) row: Vec<Value>,
}

/// A translation under way.
pub(super) struct Translator<'a> {
    pub state: &'a mut Reader,
    pub builder: &'a mut Builder,
    pub module: &'a Module,
    /// The constructs that have been opened so far, the function included.
    pub opened: usize,
    passed: usize,
}

pub(super) fn linear(place: MemArg) -> Linear {
    Linear { offset: place.offset as u32, bytes: 1 << place.max_align, ..Linear::default() }
}

impl Reader {
    /// Translates a valid body, and leaves it in the builder.
    pub fn read(&mut self, module: &Module, body: &Body, builder: &mut Builder) -> Result<()> {
        let signature = module.signature(body.index());
        self.kinds.clone_from(&signature.parameters);
        for group in body.code.get_locals_reader()? {
            let (count, ty) = group?;
            self.kinds.extend(std::iter::repeat_n(kind(ty), count as usize));
        }
        let mut reader = body.code.get_operators_reader()?;
        let mut operators = Vec::with_capacity(body.size() * 5 / 8 + 8);
        while !reader.eof() {
            operators.push(reader.read()?);
        }

        self.survey.run(&operators, self.kinds.len());
        self.locals.clear();
        self.locals.resize(self.kinds.len(), Value::NONE);
        self.stack.clear();
        self.saved.clear();
        self.handlers.clear();

        builder.start(&environment(), operators.len() / 2);
        let mut translator = Translator { state: self, builder, module, opened: 0, passed: 0 };
        for local in 0..translator.state.kinds.len() {
            if let Some(kind) = signature.parameters.get(local) {
                let cell = Cell { index: local as u32, float: kind.is_float(), ..Cell::default() };
                let value = translator.builder.emit(Op::Parameter, kind.ty(), &[], cell.pack());
                translator.set_local(local, value);
            } else if let Home::Frame(_) = translator.state.survey.homes[local] {
                let zero = translator.local_value(local);
                translator.set_local(local, zero);
            }
        }
        translator.body(&operators, signature.results.len());
        Ok(())
    }
}

impl Translator<'_> {
    #[inline]
    pub fn push(&mut self, value: Value) {
        self.state.stack.push(value);
    }

    /// The top of the stack, which may be a boolean.
    #[inline]
    pub fn pop_as_is(&mut self) -> Value {
        self.state.stack.pop().expect("the body is valid")
    }

    #[inline]
    pub fn pop(&mut self) -> Value {
        let value = self.pop_as_is();
        self.number(value)
    }

    #[inline]
    pub fn pop_two(&mut self) -> [Value; 2] {
        let second = self.pop();
        [self.pop(), second]
    }

    pub fn pop_condition(&mut self) -> Value {
        let value = self.pop_as_is();
        if self.builder.ty(value) == Type::BOOL { value } else { self.builder.op_constant(Op::Ine, value, 0) }
    }

    #[inline]
    pub fn number(&mut self, value: Value) -> Value {
        if self.builder.ty(value) != Type::BOOL {
            return value;
        }
        let one = self.builder.u32(1);
        let zero = self.builder.u32(0);
        self.builder.select(value, one, zero)
    }

    /// Adds the top `count` values of the stack to the row, and leaves them there.
    pub fn add_to_row(&mut self, count: usize) {
        self.count_passed(count);
        for index in self.state.stack.len() - count..self.state.stack.len() {
            let value = self.number(self.state.stack[index]);
            self.state.row.push(value);
        }
    }

    pub fn count_passed(&mut self, count: usize) {
        self.passed += count;
        if self.passed > MAX_PASSED {
            work::stop(Error::limit(format!("its calls and branches pass over {MAX_PASSED} values")));
        }
    }

    pub fn trap_if(&mut self, condition: Value, cause: Trap) {
        if self.builder.function().constant(condition) != Some(0) {
            self.builder.emit(Op::Trap, Type::VOID, &[condition], Cause { cause }.pack());
        }
    }

    fn constant(&mut self, kind: Kind, bits: u128) -> Value {
        if kind == Kind::V128 { self.vector_constant(bits) } else { self.builder.constant(kind.ty(), bits as u64) }
    }

    #[inline]
    pub fn local_value(&mut self, local: usize) -> Value {
        match self.state.locals[local] {
            Value::NONE => self.constant(self.state.kinds[local], 0),
            value => value,
        }
    }

    #[inline]
    fn set_local(&mut self, local: usize, value: Value) {
        match self.state.survey.homes[local] {
            Home::Frame(index) => self.set(Region::Frame, index, self.state.kinds[local], value),
            _ => self.state.locals[local] = value,
        }
    }

    fn get(&mut self, region: Region, index: u32, kind: Kind) -> Value {
        self.builder.emit(Op::Get, kind.ty(), &[], Cell { index, region, float: kind.is_float() }.pack())
    }

    fn set(&mut self, region: Region, index: u32, kind: Kind, value: Value) {
        self.builder.emit(Op::Set, Type::VOID, &[value], Cell { index, region, float: kind.is_float() }.pack());
    }

    pub fn call(&mut self, op: Op, immediate: u64, operands: usize, results: &[Kind]) {
        self.state.row.clear();
        self.add_to_row(operands);
        self.count_passed(results.len());
        let Reader { stack, row, .. } = self.state;
        stack.truncate(stack.len() - operands);
        self.builder.call(op, immediate, row, results, stack);
    }

    /// Calls with operands from the stack. A tail call gives no results here.
    pub fn call_function(&mut self, op: Op, index: u32) {
        let signature = self.module.signature(index);
        let results = if op == Op::Call { &signature.results[..] } else { &[] };
        self.call(op, index.into(), signature.parameters.len(), results);
    }

    pub fn call_through_table(&mut self, op: Op, callee: Indirect) {
        let signature = &self.module.signatures[callee.signature as usize];
        let results = if op == Op::CallIndirect { &signature.results[..] } else { &[] };
        self.call(op, callee.pack(), signature.parameters.len() + 1, results);
    }

    pub fn service(&mut self, name: Service, [first, second]: [u32; 2], operands: usize, results: &[Kind]) {
        self.call(Op::Service, Request { name, first, second }.pack(), operands, results);
    }

    /// Loads from the address on the stack.
    pub fn load(&mut self, place: MemArg, kind: Kind, signed: bool) -> Value {
        let access = Linear { signed, float: kind.is_float(), ..linear(place) };
        let address = self.pop();
        self.builder.emit(Op::LinearLoad, kind.ty(), &[address], access.pack())
    }

    /// Stores to the address on the stack.
    pub fn store(&mut self, place: MemArg, data: Value) {
        let access = linear(place);
        let address = self.pop();
        self.builder.emit(Op::LinearStore, Type::VOID, &[address, data], access.pack());
    }

    /// Any operator but those of control flow.
    #[inline]
    pub fn operator(&mut self, operator: &Operator) {
        use Operator::*;
        let module = self.module;
        let result = match *operator {
            LocalGet { local_index } => match self.state.survey.homes[local_index as usize] {
                Home::Frame(index) => self.get(Region::Frame, index, self.state.kinds[local_index as usize]),
                _ => self.local_value(local_index as usize),
            },
            LocalSet { local_index } => {
                let value = self.pop();
                return self.set_local(local_index as usize, value);
            }
            LocalTee { local_index } => {
                let given = self.pop_as_is();
                let value = self.number(given);
                self.set_local(local_index as usize, value);
                given
            }
            GlobalGet { global_index } => match module.globals[global_index as usize] {
                Global { kind, is_mutable: false, initial: Some(Initial::Bits(bits)) } => self.constant(kind, bits),
                Global { kind, .. } => self.get(Region::Global, global_index, kind),
            },
            GlobalSet { global_index } => {
                let value = self.pop();
                let kind = module.globals[global_index as usize].kind;
                if kind == Kind::ExnRef {
                    self.push(value);
                    self.service(Service::Keep, [0, 0], 1, &[]);
                }
                return self.set(Region::Global, global_index, kind, value);
            }
            I32Const { value } => self.builder.u32(value as u32),
            I64Const { value } => self.builder.constant(Type::B64, value as u64),
            F32Const { value } => self.builder.u32(value.bits()),
            F64Const { value } => self.builder.constant(Type::B64, value.bits()),
            RefNull { .. } => self.builder.constant(Type::B64, 0),
            Nop => return,
            Drop => return self.state.stack.truncate(self.state.stack.len() - 1),
            Select | TypedSelect { .. } => {
                let condition = self.pop_condition();
                let [if_true, if_false] = self.pop_two();
                match self.builder.ty(if_true).lanes {
                    1 => self.builder.select(condition, if_true, if_false),
                    _ => self.select_vector(condition, if_true, if_false),
                }
            }

            I32Load { memarg } | I32Load8U { memarg } | I32Load16U { memarg } => self.load(memarg, Kind::I32, false),
            I32Load8S { memarg } | I32Load16S { memarg } => self.load(memarg, Kind::I32, true),
            I64Load { memarg } | I64Load8U { memarg } | I64Load16U { memarg } | I64Load32U { memarg } => {
                self.load(memarg, Kind::I64, false)
            }
            I64Load8S { memarg } | I64Load16S { memarg } | I64Load32S { memarg } => self.load(memarg, Kind::I64, true),
            F32Load { memarg } => self.load(memarg, Kind::F32, false),
            F64Load { memarg } => self.load(memarg, Kind::F64, false),
            V128Load { memarg } => self.load(memarg, Kind::V128, false),
            I32Store { memarg }
            | I32Store8 { memarg }
            | I32Store16 { memarg }
            | I64Store { memarg }
            | I64Store8 { memarg }
            | I64Store16 { memarg }
            | I64Store32 { memarg }
            | F32Store { memarg }
            | F64Store { memarg }
            | V128Store { memarg } => {
                let data = self.pop();
                return self.store(memarg, data);
            }

            Call { function_index } => {
                self.call_function(Op::Call, function_index);
                return self.catch_what_was_thrown();
            }
            CallIndirect { type_index, table_index } => {
                self.call_through_table(Op::CallIndirect, Indirect { signature: type_index, table: table_index });
                return self.catch_what_was_thrown();
            }
            MemorySize { .. } => return self.service(Service::MemorySize, [0, 0], 0, &[Kind::I32]),
            MemoryGrow { .. } => return self.service(Service::MemoryGrow, [0, 0], 1, &[Kind::I32]),
            MemoryCopy { .. } => return self.service(Service::MemoryCopy, [0, 0], 3, &[]),
            MemoryFill { .. } => return self.service(Service::MemoryFill, [0, 0], 3, &[]),
            MemoryInit { data_index, .. } => return self.service(Service::MemoryInit, [data_index, 0], 3, &[]),
            DataDrop { data_index } => return self.service(Service::DataDrop, [data_index, 0], 0, &[]),
            TableGet { table } => return self.service(Service::TableGet, [table, 0], 1, &[Kind::FuncRef]),
            TableSet { table } => return self.service(Service::TableSet, [table, 0], 2, &[]),
            TableSize { table } => return self.service(Service::TableSize, [table, 0], 0, &[Kind::I32]),
            TableGrow { table } => return self.service(Service::TableGrow, [table, 0], 2, &[Kind::I32]),
            TableFill { table } => return self.service(Service::TableFill, [table, 0], 3, &[]),
            TableCopy { dst_table, src_table } => {
                return self.service(Service::TableCopy, [dst_table, src_table], 3, &[]);
            }
            TableInit { elem_index, table } => return self.service(Service::TableInit, [table, elem_index], 3, &[]),
            ElemDrop { elem_index } => return self.service(Service::ElementDrop, [elem_index, 0], 0, &[]),
            RefFunc { function_index } => {
                return self.service(Service::Reference, [function_index, 0], 0, &[Kind::FuncRef]);
            }
            _ => match self.numeric(operator) {
                Some(result) => result,
                None if self.atomic(operator).is_some() => return,
                None => return self.vector(operator),
            },
        };
        self.push(result);
    }
}
