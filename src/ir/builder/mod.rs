//! Emits instructions, and simplifies each as it arrives.

mod control;
mod numbering;

pub use control::{Label, check_merged, check_nesting};

use self::control::Nesting;
use self::numbering::{Entry, Numbering};
use super::instruction::{Instruction, Row};
use super::{
    Access, Code, CodeMut, Column, Denormals, Flags, Form, Function, ImageAccess, Location, Op, Packed, Properties,
    Shader, Space, Type, Value, Values, evaluate, float,
};

/// The algebra that a builder applies.
pub trait Simplifier: std::any::Any + Send + Sync {
    /// Offers a replacement, made with `builder`, for an arithmetic instruction that is about to be emitted.
    ///
    /// Its flags are `builder.flags`. Its operands are not all constant, and a commutative op has
    /// its constant second. They are filled up with `NONE`.
    fn simplify(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: [Value; 3]) -> Option<Value>;

    /// A new function begins, so what was known about the old one's values is void. Says whether it has any rule for it.
    fn reset(&mut self, shader: &Shader) -> bool;
}

/// The only way to make a function.
///
/// It scalarizes (in the scalar form), folds constants, asks the [`Simplifier`], numbers values
/// and forwards loads. So what `emit` returns may be an older value, or a constant.
#[derive(Default)]
pub struct Builder {
    /// The flags of the instructions to come. Each takes those that apply to its op.
    pub flags: Flags,
    /// The location of the instructions to come.
    pub location: Location,
    /// Off for `-O0`: then only constants are folded, which a front end may rely on.
    pub optimizing: bool,
    /// Whether `add_uses` is given true counts.
    pub knows_uses: bool,
    /// Absent while it runs: it emits through `arithmetic_with`.
    pub simplifier: Option<Box<dyn Simplifier>>,
    function: Function,
    nesting: Nesting,
    simplifies: bool,
    /// Whether an undefined value has been made. Most functions have none, and need not look for one.
    has_undefined: bool,
    form: Form,
    denormals: Denormals,
    numbering: Numbering,
    /// The 32-bit constants from 0 on, or `NONE`. Lanes and offsets ask for these so often that hashing would show.
    small_numbers: [Value; 32],
    /// For each class of writable memory, the first position that no write to it follows.
    unchanged_since: [Value; CLASSES],
    /// The first position after the last change in which lanes are active.
    converged_since: Value,
    uses: Column<u8>,
}

const CLASSES: usize = 3;

impl Space {
    /// Accesses of different classes never overlap.
    pub fn class(self) -> usize {
        match self {
            Space::Private => 0,
            Space::Shared | Space::VertexOutput | Space::PrimitiveOutput => 1,
            _ => 2,
        }
    }
}

impl Default for Value {
    fn default() -> Self {
        Value::NONE
    }
}

impl Builder {
    /// Starts a function of about `expected` instructions.
    pub fn start(&mut self, shader: &Shader, expected: usize) {
        self.function.clear();
        self.nesting.reset();
        self.numbering.reset(expected);
        self.small_numbers.fill(Value::NONE);
        self.uses.clear();
        self.form = shader.form;
        self.denormals = shader.denormals;
        self.flags = Flags::empty();
        self.location = Location::default();
        self.knows_uses = false;
        self.has_undefined = false;
        self.unchanged_since = [Value(0); CLASSES];
        self.converged_since = Value(0);
        self.simplifies = self.simplifier.as_mut().is_some_and(|simplifier| simplifier.reset(shader));
    }

    /// Hands the function over.
    pub fn finish(&mut self) -> Function {
        debug_assert!(self.nesting.is_empty());
        std::mem::take(&mut self.function)
    }

    /// Puts the function in the place of an entity's, and keeps the buffers of that.
    pub fn finish_into(&mut self, code: &mut CodeMut) {
        debug_assert!(self.nesting.is_empty());
        code.take_from(&mut self.function);
    }

    /// What has been emitted so far.
    #[inline]
    pub fn function(&self) -> &Code {
        &self.function
    }

    pub fn form(&self) -> Form {
        self.form
    }

    pub fn denormals(&self) -> Denormals {
        self.denormals
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// Gives the instructions to come the flags and the location of one in another function.
    #[inline(always)]
    pub fn imitate(&mut self, other: &Code, value: Value) {
        self.flags = other.flags(value);
        self.location = other.location(value);
    }

    /// Notes that `value` stands for a value that had `count` uses before this sweep.
    #[inline]
    pub fn add_uses(&mut self, value: Value, count: u8) {
        if self.uses.len() <= value.index() {
            self.uses.grow(self.function.len() + 64, 0);
        }
        self.uses[value] = self.uses[value].saturating_add(count);
    }

    /// Whether `value` is new in this sweep, or stands for a value that had one use before it.
    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.knows_uses && self.uses.get(value).is_none_or(|uses| uses <= 1)
    }

    /// Emits any instruction but a phi or control flow. An instruction without a result has the type `VOID`.
    #[inline]
    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u64) -> Value {
        debug_assert!(op != Op::Phi && !op.is(Properties::CONTROL));
        if ty.lanes > 1 && self.form == Form::Scalar && op.is(Properties::LANEWISE) {
            self.scalarize(op, ty, operands, immediate)
        } else if op.is(Properties::ARITHMETIC) {
            self.arithmetic(op, ty, operands)
        } else if op == Op::Extract {
            self.extract(operands[0], immediate as u8)
        } else if op == Op::Vec {
            self.vector(operands)
        } else {
            self.emit_other(op, ty, operands, immediate)
        }
    }

    fn emit_other(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u64) -> Value {
        let instruction = Instruction { op, ty, flags: self.flags.on(op), immediate, operands };
        match op {
            Op::Load => self.load(instruction),
            Op::Image => {
                let access = ImageAccess::unpack(immediate);
                let unchanged = self.stable_since(Space::StorageImage, access.read_only, access.coherent);
                let converged = if access.has_implicit_lod() { self.converged_since } else { Value(0) };
                self.number(instruction, unchanged.max(converged))
            }
            Op::Terminate | Op::Demote if self.function.constant(operands[0]) == Some(0) => Value::NONE,
            // It reads memory that never changes, and may fault where it is not meant to run.
            Op::Intersect => self.number(instruction, Value(0)),
            _ if op.is(Properties::FLOATING) => self.floating(op, ty, immediate),
            _ if op.is(Properties::PURE) => self.number(instruction, Value(0)),
            _ if op.is(Properties::CONVERGENT) => self.number(instruction, self.converged_since),
            _ => self.effect(instruction),
        }
    }

    /// Emits an arithmetic op whose result size follows from its operands. Scalar operands are spread over the lanes.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        let shared = op.shared_size(|index| self.ty(operands[index]).bits);
        let bits = op.result_size().resolve(shared).expect("a conversion needs its size");
        let lanes = operands.iter().fold(1, |lanes, &operand| self.ty(operand).lanes.max(lanes));
        if lanes > 1 && self.form == Form::Vector {
            let spread: Values = operands.iter().map(|&operand| self.splat(operand, lanes)).collect();
            return self.arithmetic(op, Type::new(bits, lanes), &spread);
        }
        self.emit(op, Type::new(bits, lanes), operands, 0)
    }

    /// Emits a binary op with a constant for its second operand.
    pub fn op_constant(&mut self, op: Op, value: Value, constant: u64) -> Value {
        let bits = op.operand_sizes()[1].resolve(self.ty(value).bits).expect("only results have a free size");
        let constant = self.constant(Type::scalar(bits), constant);
        self.op(op, &[value, constant])
    }

    /// Emits a conversion to `bits`.
    pub fn convert(&mut self, op: Op, bits: u8, value: Value) -> Value {
        self.emit(op, Type::new(bits, self.ty(value).lanes), &[value], 0)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Bcsel, &[condition, if_true, if_false])
    }

    /// The low bits of `pattern`, in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, pattern: u64) -> Value {
        self.floating(Op::Const, ty, pattern & ty.mask())
    }

    pub fn u32(&mut self, number: u32) -> Value {
        self.constant(Type::B32, number.into())
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, float::encode(number, ty.bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.floating(Op::Undef, ty, 0)
    }

    /// The base of one of the shader's variables.
    pub fn variable(&mut self, index: u32) -> Value {
        self.floating(Op::Variable, Type::B32, index.into())
    }

    /// A vector of scalars. One scalar is returned as it is.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let first = lanes[0];
        let function = &self.function;
        let ty = Type::new(function.ty(first).bits, lanes.len() as u8);
        match function.op(first) {
            _ if lanes.len() == 1 => return first,
            op @ (Op::Const | Op::Undef) if lanes.iter().all(|&lane| lane == first) => {
                return self.floating(op, ty, function.immediate(first));
            }
            Op::Extract => {
                let whole = function.operand(first, 0);
                let in_place = |(index, &lane): (usize, &Value)| {
                    function.op(lane) == Op::Extract
                        && function.operand(lane, 0) == whole
                        && function.immediate(lane) == index as u64
                };
                if function.ty(whole) == ty && lanes.iter().enumerate().all(in_place) {
                    return whole;
                }
            }
            _ => {}
        }
        let instruction = Instruction { op: Op::Vec, ty, flags: Flags::empty(), immediate: 0, operands: lanes };
        match Row::new(instruction) {
            Some(row) => self.number_row(row, Value(0)),
            None => self.number(instruction, Value(0)),
        }
    }

    /// Spreads a scalar over `lanes`. A vector is returned as it is.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        if self.ty(value).lanes > 1 { value } else { self.vector(&[value; 16][..lanes.into()]) }
    }

    /// One lane of a vector. A scalar is returned as it is.
    #[inline(always)]
    pub fn extract(&mut self, vector: Value, lane: u8) -> Value {
        match self.function.op(vector) {
            _ if self.ty(vector).lanes == 1 => vector,
            Op::Vec => self.function.operand(vector, lane.into()),
            _ => self.extract_from_whole(vector, lane),
        }
    }

    fn extract_from_whole(&mut self, vector: Value, lane: u8) -> Value {
        let ty = self.ty(vector);
        match self.function.op(vector) {
            op @ (Op::Const | Op::Undef) => self.floating(op, ty.lane(), self.function.immediate(vector)),
            _ => {
                let row = Row::plain(Op::Extract, ty.lane(), Flags::empty(), [vector, Value::NONE, Value::NONE], 1);
                self.number_row(Row { immediate: lane.into(), ..row }, Value(0))
            }
        }
    }

    /// Every lane of a value.
    pub fn lanes(&mut self, vector: Value) -> Values {
        let mut lanes = Values::new();
        for lane in 0..self.ty(vector).lanes {
            lanes.push(self.extract(vector, lane));
        }
        lanes
    }

    fn scalarize(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u64) -> Value {
        let mut lanes = [Value::NONE; 16];
        let mut scalars = [Value::NONE; 3];
        for lane in 0..ty.lanes {
            for (scalar, &operand) in scalars.iter_mut().zip(operands) {
                *scalar = self.extract(operand, lane);
            }
            lanes[usize::from(lane)] = self.emit(op, ty.lane(), &scalars[..operands.len()], immediate);
        }
        self.vector(&lanes[..ty.lanes.into()])
    }

    #[inline(never)]
    fn arithmetic(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        if self.has_undefined
            && let Some(folded) = self.without_undefined(op, ty, operands)
        {
            return folded;
        }
        self.arithmetic_with(op, ty, operands, |builder, operands| {
            if !builder.simplifies {
                return None;
            }
            let mut simplifier = builder.simplifier.take()?;
            let replacement = simplifier.simplify(builder, op, ty, operands);
            // It is `None`, and asking would take a test.
            std::mem::forget(builder.simplifier.replace(simplifier));
            replacement
        })
    }

    /// An undefined operand may as well be zero, which folds. A select and a pair make better use of one as it is.
    fn without_undefined(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let index = operands.iter().position(|&operand| self.function.op(operand) == Op::Undef)?;
        let is_divisor = index == 1 && matches!(op, Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod);
        if !self.optimizing || is_divisor || matches!(op, Op::Bcsel | Op::Pack | Op::PackHalf) {
            return None;
        }
        let mut operands = Values::from_slice(operands);
        operands[index] = self.constant(self.ty(operands[index]), 0);
        Some(self.arithmetic(op, ty, &operands))
    }

    /// Emits an arithmetic op, unless it folds or `simplify` has a replacement for it.
    ///
    /// `simplify` gets the operands filled up with `NONE`.
    #[inline(always)]
    pub fn arithmetic_with(
        &mut self,
        op: Op,
        ty: Type,
        given: &[Value],
        simplify: impl FnOnce(&mut Self, [Value; 3]) -> Option<Value>,
    ) -> Value {
        let is_constant = |value| self.function.op(value) == Op::Const;
        let (mut operands, may_fold) = match *given {
            [a] => ([a, Value::NONE, Value::NONE], true),
            [a, b] => ([a, b, Value::NONE], is_constant(b)),
            _ => ([given[0], given[1], given[2]], is_constant(given[1])),
        };
        let first_is_constant = is_constant(operands[0]);
        if (first_is_constant && may_fold || ty.lanes > 1 || matches!(op, Op::Bcsel | Op::U2u | Op::I2i | Op::F2f))
            && let Some(folded) = self.fold(op, ty, given)
        {
            return folded;
        }
        // A constant goes second, and of two others the younger one.
        if op.is(Properties::COMMUTATIVE) && (first_is_constant, operands[0]) > (may_fold, operands[1]) {
            operands.swap(0, 1);
        }
        let flags = self.flags;
        let replacement = simplify(self, operands);
        self.flags = flags;
        match replacement {
            Some(replacement) => replacement,
            None => self.number_row(Row::plain(op, ty, flags.on(op), operands, given.len()), Value(0)),
        }
    }

    /// What an arithmetic op comes to without any rule.
    fn fold(&mut self, op: Op, ty: Type, given: &[Value]) -> Option<Value> {
        let constant = |index: usize| given.get(index).map_or(Some(0), |&operand| self.function.constant(operand));
        let first = constant(0);
        if let (Some(a), Some(b), Some(c)) = (first, constant(1), constant(2)) {
            if let Some(result) = evaluate(op, ty.bits, self.ty(given[0]).bits, [a, b, c], self.denormals) {
                return Some(self.constant(ty, result));
            }
        } else if ty.lanes > 1 && given.iter().all(|&operand| self.is_constant_vector(operand)) {
            return Some(self.scalarize(op, ty, given, 0));
        }
        Some(match op {
            Op::Bcsel if let Some(condition) = first => given[2 - condition as usize],
            Op::Bcsel if given[1] == given[2] => given[1],
            Op::Bcsel if self.optimizing && self.function.op(given[2]) == Op::Undef => given[1],
            Op::Bcsel if self.optimizing && self.function.op(given[1]) == Op::Undef => given[2],
            Op::U2u | Op::I2i | Op::F2f if self.ty(given[0]) == ty => given[0],
            _ => return None,
        })
    }

    fn is_constant_vector(&self, value: Value) -> bool {
        let is_constant = |&value: &Value| self.function.op(value) == Op::Const;
        is_constant(&value)
            || self.function.op(value) == Op::Vec && self.function.operands(value).iter().all(is_constant)
    }

    /// The first position from which a read of `space` gives what it would give now.
    fn stable_since(&self, space: Space, read_only: bool, coherent: bool) -> Value {
        match (coherent, read_only) {
            (true, _) => self.function.end(),
            (false, true) => Value(0),
            (false, false) => self.unchanged_since[space.class()],
        }
    }

    fn load(&mut self, load: Instruction) -> Value {
        let access = Access::unpack(load.immediate);
        let since = self.stable_since(access.space, access.read_only, access.coherent);
        if self.optimizing && !access.coherent && since.0 > 0 {
            let last_write = Value(since.0 - 1);
            let store = self.function.instruction(last_write);
            if let (Op::Store, Some((&data, place))) = (store.op, store.operands.split_last())
                && (store.immediate, place, self.ty(data)) == (load.immediate, load.operands, load.ty)
                && self.nesting.is_visible(last_write)
            {
                return data;
            }
        }
        self.number(load, since)
    }

    fn effect(&mut self, instruction: Instruction) -> Value {
        let value = self.push(instruction);
        match instruction.op {
            Op::Store | Op::Atomic => {
                self.unchanged_since[Access::unpack(instruction.immediate).space.class()] = value.next()
            }
            Op::ImageWrite => self.unchanged_since[Space::StorageImage.class()] = value.next(),
            Op::Output | Op::Clock => {}
            Op::Terminate | Op::Demote => self.diverge(),
            // Tracing a ray may deal the invocations out to new subgroups.
            Op::OpaqueEffect | Op::CallShader => {
                self.diverge();
                self.forget_memory();
            }
            _ => self.forget_memory(),
        }
        value
    }

    /// From here on, any writable memory may hold something else.
    fn forget_memory(&mut self) {
        self.unchanged_since = [self.function.end(); CLASSES];
    }

    /// From here on, other lanes may be active.
    fn diverge(&mut self) {
        self.converged_since = self.function.end();
    }

    /// Emits an op that is visible everywhere.
    #[inline]
    pub fn floating(&mut self, op: Op, ty: Type, immediate: u64) -> Value {
        if op != Op::Const || ty != Type::B32 || immediate >= self.small_numbers.len() as u64 {
            return self.number_floating(op, ty, immediate);
        }
        if self.small_numbers[immediate as usize] == Value::NONE {
            self.small_numbers[immediate as usize] = self.number_floating(op, ty, immediate);
        }
        self.small_numbers[immediate as usize]
    }

    #[inline(never)]
    fn number_floating(&mut self, op: Op, ty: Type, immediate: u64) -> Value {
        self.has_undefined |= op == Op::Undef;
        let row = Row { op, count: 0, ty, flags: Flags::empty(), immediate, operands: [Value::NONE; 4] };
        match self.numbering.find_row(&self.function, row) {
            (_, Some(same)) => same,
            (entry, None) => self.push_numbered(entry, row),
        }
    }

    /// Emits the instruction, unless the same one is visible and no older than `since`.
    #[inline(never)]
    fn number(&mut self, instruction: Instruction, since: Value) -> Value {
        if let Some(row) = Row::new(instruction) {
            return self.number_row(row, since);
        }
        match self.numbering.find_long(&self.function, instruction) {
            (_, Some(same)) if self.may_reuse(same, since) => same,
            (entry, _) => {
                let value = self.push(instruction);
                self.numbering.set(entry, value);
                value
            }
        }
    }

    #[inline(always)]
    fn number_row(&mut self, row: Row, since: Value) -> Value {
        match self.numbering.find_row(&self.function, row) {
            (_, Some(same)) if self.may_reuse(same, since) => same,
            (entry, _) => self.push_numbered(entry, row),
        }
    }

    #[inline(always)]
    fn may_reuse(&self, same: Value, since: Value) -> bool {
        self.optimizing && same >= since && self.nesting.is_visible(same)
    }

    #[inline(always)]
    fn push_numbered(&mut self, entry: Entry, row: Row) -> Value {
        self.nesting.place_next_value();
        let value = self.function.push_row(row, self.location);
        self.numbering.set(entry, value);
        value
    }

    fn push(&mut self, instruction: Instruction) -> Value {
        self.nesting.place_next_value();
        self.function.push(instruction, self.location)
    }
}
