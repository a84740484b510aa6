//! What a WebAssembly module declares around its functions, and the immediates of the ops that name those things.
//!
//! A module's functions are in [`Form::Module`](super::Form::Module). There a reference is a 64-bit
//! integer that is zero for null, and a 128-bit vector is always `32x4`, whatever lanes an op sees in it.

use super::packed::{named, packed};
use super::{Builder, Code, Form, Op, Properties, Shader, Type, Value};
use crate::support::error::{Error, Result};

/// The bytes in a page of linear memory.
pub const PAGE_BYTES: u64 = 1 << 16;

/// The type of every vector.
pub const V128: Type = Type::new(32, 4);

/// The declarations that every function of a module is built under. No denormal is flushed.
pub fn environment() -> Shader {
    Shader { form: Form::Module, workgroup_size: [1; 3], ..Shader::default() }
}

named! {
    /// The type of a parameter, a result, a global or a table's elements.
    pub enum Kind {
        I32 "i32",
        I64 "i64",
        F32 "f32",
        F64 "f64",
        V128 "v128",
        FuncRef "funcref",
        ExternRef "externref",
        ExnRef "exnref",
        NullExnRef "nullexnref",
    }
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Kind::I32 | Kind::F32 => Type::B32,
            Kind::V128 => V128,
            _ => Type::B64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Kind::F32 | Kind::F64)
    }

    pub fn is_reference(self) -> bool {
        self as u8 >= Kind::FuncRef as u8
    }

    /// The kind of a value that is no reference.
    pub fn of(ty: Type, is_float: bool) -> Kind {
        match (ty.bits, is_float) {
            _ if ty.lanes > 1 => Kind::V128,
            (64, true) => Kind::F64,
            (64, false) => Kind::I64,
            (_, true) => Kind::F32,
            (_, false) => Kind::I32,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: Vec<Kind>,
    pub results: Vec<Kind>,
}

/// The size of a memory in pages, or of a table in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub minimum: u32,
    pub maximum: Option<u32>,
    /// Whether several threads may use the memory.
    pub is_shared: bool,
}

/// A value that is known when the module is instantiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Initial {
    Bits(u128),
    Global(u32),
    Function(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub kind: Kind,
    pub is_mutable: bool,
    /// Absent from an import.
    pub initial: Option<Initial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Function,
    Table,
    Memory,
    Global,
    Tag,
}

/// An import or an export: the `index`th thing of its sort. An export has no `module`.
#[derive(Clone, Debug)]
pub struct External {
    pub module: String,
    pub name: String,
    pub sort: Sort,
    pub index: u32,
}

/// Elements or bytes.
#[derive(Clone, Debug)]
pub struct Segment<T> {
    /// The table or memory, and the offset, that instantiation copies it to.
    pub destination: Option<(u32, Initial)>,
    pub items: Vec<T>,
}

/// Imports come first in each list.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub signatures: Vec<Signature>,
    /// The signature of each function.
    pub functions: Vec<u32>,
    pub imported_functions: u32,
    pub tables: Vec<(Kind, Limits)>,
    pub memory: Option<Limits>,
    pub globals: Vec<Global>,
    /// For each sort of exception, the signature whose parameters it carries.
    pub tags: Vec<u32>,
    /// The functions that make tail calls, in order.
    pub tail_callers: Vec<u32>,
    pub imports: Vec<External>,
    pub exports: Vec<External>,
    pub start: Option<u32>,
    pub elements: Vec<Segment<Initial>>,
    pub data: Vec<Segment<u8>>,
    /// By function, what the name section or an export calls it, or nothing.
    pub names: Vec<String>,
}

impl Module {
    pub fn signature(&self, function: u32) -> &Signature {
        &self.signatures[self.functions[function as usize] as usize]
    }

    /// What an exception with this tag carries.
    pub fn payload(&self, tag: u32) -> &[Kind] {
        &self.signatures[self.tags[tag as usize] as usize].parameters
    }

    /// A name that no other function has: the index, then the module's own name for it.
    pub fn function_name(&self, function: u32) -> String {
        match self.names.get(function as usize).filter(|name| !name.is_empty()) {
            Some(name) => format!("{function}:{name}"),
            None => function.to_string(),
        }
    }
}

named! {
    /// Why execution stops.
    pub enum Trap {
        Unreachable "unreachable",
        Memory "memory",
        DivideByZero "divide_by_zero",
        Overflow "overflow",
        Conversion "conversion",
        Table "table",
        UndefinedElement "undefined_element",
        NullElement "null_element",
        Signature "signature",
        Stack "stack",
        Unaligned "unaligned",
        Unshared "unshared",
        NullException "null_exception",
    }
}

impl Trap {
    /// In the words of the specification's tests.
    pub fn message(self) -> &'static str {
        match self {
            Trap::Unreachable => "unreachable",
            Trap::Memory => "out of bounds memory access",
            Trap::DivideByZero => "integer divide by zero",
            Trap::Overflow => "integer overflow",
            Trap::Conversion => "invalid conversion to integer",
            Trap::Table => "out of bounds table access",
            Trap::UndefinedElement => "undefined element",
            Trap::NullElement => "uninitialized element",
            Trap::Signature => "indirect call type mismatch",
            Trap::Stack => "call stack exhausted",
            Trap::Unaligned => "unaligned atomic",
            Trap::Unshared => "expected shared memory",
            Trap::NullException => "null exception reference",
        }
    }

    /// Its `shadermill_status` in the C runtime, where five others come after that of the stack.
    pub fn status(self) -> u32 {
        self as u32 + if self as u32 <= Trap::Stack as u32 { 1 } else { 6 }
    }
}

packed! {
    /// The immediate of `trap`.
    pub struct Cause {
        cause: Trap = 4,
    }
}

packed! {
    /// The immediate of `linear_load`, `linear_store` and `linear_atomic`, which reach `address + offset`. That sum does not wrap.
    pub struct Linear {
        offset: u32 = 32,
        /// The bytes in memory. A load extends them to its type, and a store drops the rest.
        bytes: u8 = 5,
        signed: bool = 1,
        /// A hint: the value is used as a float.
        float: bool = 1,
        update: Update = 3,
    }
}

named! {
    /// What `linear_atomic` does. All but a store give the old value, extended with zeros.
    pub enum Update {
        Load "load",
        Store "store",
        Add "add",
        And "and",
        Or "or",
        Xor "xor",
        Exchange "exchange",
        /// Takes the expected value, and then the new one.
        CompareExchange "compare_exchange",
    }
}

impl Update {
    /// How many follow the address.
    pub fn operands(self) -> usize {
        match self {
            Update::Load => 0,
            Update::CompareExchange => 2,
            _ => 1,
        }
    }
}

named! {
    pub enum Region {
        Global "global",
        /// The cells of one call.
        Frame "frame",
        /// The cells through which the host passes arguments and results.
        Exchange "exchange",
    }
}

packed! {
    /// The immediate of `parameter`, `get` and `set`. A parameter has no region.
    pub struct Cell {
        index: u32 = 32,
        region: Region = 2,
        float: bool = 1,
    }
}

packed! {
    /// The immediate of `call_indirect`.
    pub struct Indirect {
        signature: u32 = 32,
        table: u32 = 24,
    }
}

named! {
    /// What the runtime does for compiled code. The C runtime numbers these in this order.
    pub enum Service {
        MemorySize "memory_size",
        MemoryGrow "memory_grow",
        MemoryCopy "memory_copy",
        MemoryFill "memory_fill",
        /// `first` is the segment, here and in the next.
        MemoryInit "memory_init",
        DataDrop "data_drop",
        /// `first` is the table, in all that start with `table`.
        TableGet "table_get",
        TableSet "table_set",
        TableSize "table_size",
        TableGrow "table_grow",
        TableFill "table_fill",
        /// `second` is the source table, and in the next the segment.
        TableCopy "table_copy",
        TableInit "table_init",
        ElementDrop "element_drop",
        /// A reference to the function `first`.
        Reference "reference",
        /// Calls the host's function for the import `first`.
        Host "host",
        /// A 64-bit address, the value of `first` bytes that is expected there, and a timeout in nanoseconds.
        Wait "wait",
        /// A 64-bit address, and how many threads to wake.
        Notify "notify",
        /// Makes an exception of the tag `first` the current one. If `second` is 1, that then leaves the function.
        Throw "throw",
        /// The same with the exception that a reference names.
        Rethrow "rethrow",
        /// The current exception leaves the function.
        Unwind "unwind",
        /// Whether the current exception has the tag `first`.
        HasTag "has_tag",
        /// What it carries, if it has the tag `first`.
        Payload "payload",
        /// A reference to it.
        Capture "capture",
        /// Tells the runtime that a reference to an exception is going into a global.
        Keep "keep",
    }
}

packed! {
    /// The immediate of `service`.
    pub struct Request {
        name: Service = 5,
        first: u32 = 24,
        second: u32 = 24,
    }
}

named! {
    /// What `simd` does. `super::simd::evaluate` defines each.
    pub enum VectorOp {
        /// From a low and a high 64-bit half.
        Join "join",
        Splat "splat",
        Extract "extract",
        Replace "replace",
        /// Two vectors, then the halves of a constant that names a byte of them for each byte of the result.
        Shuffle "shuffle",
        Swizzle "swizzle",
        /// By one boolean.
        Select "select",
        Not "not",
        And "and",
        /// The first without the second.
        AndNot "and_not",
        Or "or",
        Xor "xor",
        /// By the bits of the third.
        BitSelect "bit_select",
        AnyTrue "any_true",
        AllTrue "all_true",
        Bitmask "bitmask",
        Equal "equal",
        Greater "greater",
        Add "add",
        Subtract "subtract",
        Multiply "multiply",
        Abs "abs",
        Min "min",
        Max "max",
        AddSaturating "add_saturating",
        SubtractSaturating "subtract_saturating",
        Average "average",
        BitCount "bit_count",
        /// By one scalar, modulo the size of a lane.
        ShiftLeft "shift_left",
        ShiftRight "shift_right",
        /// Saturates the signed lanes of two vectors to half their size.
        Narrow "narrow",
        /// Doubles the size of the lanes in the half that `lane` names.
        Extend "extend",
        Dot "dot",
        /// The saturated sums of neighbouring products, of signed bytes with unsigned ones.
        DotBytes "dot_bytes",
        MultiplyQ15 "multiply_q15",
        Feq "feq",
        Flt "flt",
        Fle "fle",
        Fadd "fadd",
        Fsub "fsub",
        Fmul "fmul",
        Fdiv "fdiv",
        Fsqrt "fsqrt",
        Fminimum "fminimum",
        Fmaximum "fmaximum",
        /// The second if it is less than the first, else the first.
        PseudoMin "pseudo_min",
        PseudoMax "pseudo_max",
        Fceil "fceil",
        Ffloor "ffloor",
        Ftrunc "ftrunc",
        FroundEven "fround_even",
        /// From floats of the lane size to saturated 32-bit integers, and in the next back.
        ToInteger "to_integer",
        ToFloat "to_float",
        Demote "demote",
        Promote "promote",
    }
}

packed! {
    /// The immediate of `simd`.
    pub struct Simd {
        op: VectorOp = 6,
        /// The size of the operands' lanes.
        bits: u8 = 7,
        signed: bool = 1,
        lane: u8 = 4,
        /// A hint: the scalar is a float.
        float: bool = 1,
    }
}

impl Code {
    /// The `thrown` that belongs to a call.
    #[inline]
    pub fn thrown_after(&self, call: Value) -> Option<Value> {
        let is_own = |op: Op| op == Op::Result || op.is(Properties::FLOATING);
        let next = (call.0 + 1..self.end().0).map(Value).find(|&value| !is_own(self.op(value)))?;
        (self.op(next) == Op::Thrown).then_some(next)
    }
}

impl Builder {
    /// Emits a call of any of the three sorts, and adds its results to `values`.
    pub fn call(&mut self, op: Op, immediate: u64, operands: &[Value], results: &[Kind], values: &mut Vec<Value>) {
        let call = self.emit(op, results.first().map_or(Type::VOID, |kind| kind.ty()), operands, immediate);
        for (index, kind) in (0..).zip(results) {
            values.push(if index == 0 { call } else { self.emit(Op::Result, kind.ty(), &[call], index) });
        }
    }
}

impl Module {
    /// The module of a function that came as IR text. It exports that as `main`, and one page as `memory`.
    pub fn around(function: &Code) -> Result<Module> {
        let mut parameters = Vec::new();
        let mut results = None;
        for value in function.values() {
            let kind = |value: Value| {
                let is_float = match function.op(value) {
                    Op::Parameter => function.fields::<Cell>(value).float,
                    op => op.is(Properties::FLOAT_RESULT),
                };
                let kind = Kind::of(function.ty(value), is_float);
                if kind.ty() == function.ty(value) {
                    Ok(kind)
                } else {
                    Err(Error::invalid("a parameter or a result has 32, 64 or 32x4 bits"))
                }
            };
            match function.op(value) {
                Op::Parameter if function.fields::<Cell>(value).index as usize == parameters.len() => {
                    parameters.push(kind(value)?)
                }
                Op::Parameter => return Err(Error::invalid("the parameters must stand in the order of their indices")),
                Op::Return => {
                    let kinds: Vec<_> = function.operands(value).iter().copied().map(kind).collect::<Result<_>>()?;
                    if !results
                        .get_or_insert_with(|| kinds.clone())
                        .iter()
                        .map(|kind| kind.ty())
                        .eq(kinds.iter().map(|kind| kind.ty()))
                    {
                        return Err(Error::invalid("two `return`s give other types"));
                    }
                }
                Op::Trap
                | Op::Progress
                | Op::LinearLoad
                | Op::LinearStore
                | Op::Fence
                | Op::Simd
                | Op::Phi
                | Op::Const
                | Op::Undef => {}
                op if op.is(Properties::CONTROL) => {}
                op if op.is(Properties::ARITHMETIC) && function.ty(value).lanes == 1 => {}
                op => return Err(Error::unsupported(format!("`{}` in a function without a module", op.name()))),
            }
            if !matches!(function.ty(value), Type::VOID | Type::BOOL | Type::B32 | Type::B64 | V128) {
                return Err(Error::unsupported(format!(
                    "a value of {} bits, in the module form",
                    function.ty(value).bits
                )));
            }
        }
        let export = |name: &str, sort| External { module: String::new(), name: name.to_owned(), sort, index: 0 };
        Ok(Module {
            signatures: vec![Signature { parameters, results: results.unwrap_or_default() }],
            functions: vec![0],
            memory: Some(Limits { minimum: 1, maximum: Some(1), is_shared: false }),
            exports: vec![export("main", Sort::Function), export("memory", Sort::Memory)],
            names: vec!["main".to_owned()],
            ..Module::default()
        })
    }
}
