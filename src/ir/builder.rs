//! Emits instructions, and simplifies each as it arrives.

use super::control::Nesting;
use super::function::Instruction;
use super::numbering::Numbering;
use super::{
    Access, Denormals, Flags, Form, Function, ImageAccess, Location, Op, Packed, Properties, Shader, Space, Type,
    Value, Values, evaluate, float,
};

/// The algebra that a builder applies.
pub trait Simplifier: std::any::Any + Send + Sync {
    /// Offers a replacement, made with `builder`, for an arithmetic instruction that is about to be emitted.
    ///
    /// Its flags are `builder.flags`. Its operands are not all constant, and a commutative op has
    /// its constant second.
    fn simplify(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: &[Value]) -> Option<Value>;

    /// A new function begins, so what was known about the old one's values is void.
    fn reset(&mut self, shader: &Shader);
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
    pub(super) function: Function,
    pub(super) nesting: Nesting,
    form: Form,
    denormals: Denormals,
    numbering: Numbering,
    /// For each class of writable memory, the first position that no write to it follows.
    unchanged_since: [Value; CLASSES],
    /// The first position after the last change in which lanes are active.
    converged_since: Value,
    uses: Vec<u8>,
}

const CLASSES: usize = 3;

impl Space {
    /// Accesses of different classes never overlap.
    pub fn class(self) -> usize {
        match self {
            Space::Private => 0,
            Space::Shared => 1,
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
        self.uses.clear();
        (self.form, self.denormals) = (shader.form, shader.denormals);
        (self.flags, self.location, self.knows_uses) = Default::default();
        self.unchanged_since = [Value(0); CLASSES];
        self.converged_since = Value(0);
        if let Some(simplifier) = &mut self.simplifier {
            simplifier.reset(shader);
        }
    }

    /// Hands the function over, and keeps the buffers of the one that it replaces.
    pub fn finish(&mut self, function: &mut Function) {
        debug_assert!(self.nesting.is_empty());
        std::mem::swap(&mut self.function, function);
    }

    /// What has been emitted so far.
    #[inline]
    pub fn function(&self) -> &Function {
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

    /// Notes that `value` stands for a value that had `count` uses before this sweep.
    #[inline]
    pub fn add_uses(&mut self, value: Value, count: u8) {
        if self.uses.len() <= value.index() {
            self.uses.resize(self.function.len() + 64, 0);
        }
        self.uses[value.index()] = self.uses[value.index()].saturating_add(count);
    }

    /// Whether `value` is new in this sweep, or stands for a value that had one use before it.
    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.knows_uses && self.uses.get(value.index()).is_none_or(|&uses| uses <= 1)
    }

    /// Emits any instruction but a phi or control flow. An instruction without a result has the type `VOID`.
    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u64) -> Value {
        debug_assert!(op != Op::Phi && !op.is(Properties::CONTROL));
        if ty.lanes > 1 && self.form == Form::Scalar && op.is(Properties::LANEWISE) {
            return self.scalarize(op, ty, operands, immediate);
        }
        if op.is(Properties::ARITHMETIC) {
            return self.arithmetic(op, ty, operands);
        }
        let instruction = Instruction { op, ty, flags: self.flags.on(op), immediate, operands };
        match op {
            Op::Vec => self.vector(operands),
            Op::Extract => self.extract(operands[0], immediate as u8),
            Op::Load => self.load(instruction),
            Op::Image => {
                let access = ImageAccess::unpack(immediate);
                let unchanged = self.stable_since(Space::StorageImage, access.read_only, access.coherent);
                let converged = if access.has_implicit_lod() { self.converged_since } else { Value(0) };
                self.number(instruction, unchanged.max(converged))
            }
            Op::Terminate | Op::Demote if self.function.constant(operands[0]) == Some(0) => Value::NONE,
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
        let (first, function) = (lanes[0], &self.function);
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
        self.number(instruction, Value(0))
    }

    /// Spreads a scalar over `lanes`. A vector is returned as it is.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        if self.ty(value).lanes > 1 { value } else { self.vector(&[value; 16][..lanes.into()]) }
    }

    /// One lane of a vector. A scalar is returned as it is.
    #[inline]
    pub fn extract(&mut self, vector: Value, lane: u8) -> Value {
        let ty = self.ty(vector);
        match self.function.op(vector) {
            _ if ty.lanes == 1 => vector,
            Op::Vec => self.function.operand(vector, lane.into()),
            op @ (Op::Const | Op::Undef) => self.floating(op, ty.lane(), self.function.immediate(vector)),
            _ => {
                let (flags, immediate) = (Flags::empty(), lane.into());
                self.number(
                    Instruction { op: Op::Extract, ty: ty.lane(), flags, immediate, operands: &[vector] },
                    Value(0),
                )
            }
        }
    }

    /// Every lane of a value.
    pub fn lanes(&mut self, vector: Value) -> Values {
        (0..self.ty(vector).lanes).map(|lane| self.extract(vector, lane)).collect()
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

    fn arithmetic(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.arithmetic_with(op, ty, operands, |builder, operands| {
            let mut simplifier = builder.simplifier.take()?;
            let replacement = simplifier.simplify(builder, op, ty, operands);
            builder.simplifier = Some(simplifier);
            replacement
        })
    }

    /// Emits an arithmetic op, unless it folds or `simplify` has a replacement for it.
    #[inline]
    pub fn arithmetic_with(
        &mut self,
        op: Op,
        ty: Type,
        given: &[Value],
        simplify: impl FnOnce(&mut Self, &[Value]) -> Option<Value>,
    ) -> Value {
        let mut buffer = [Value::NONE; 3];
        let mut constants = [0; 3];
        let mut constant_mask = 0u32;
        for (index, &operand) in given.iter().enumerate() {
            buffer[index] = operand;
            if let Some(constant) = self.function.constant(operand) {
                constants[index] = constant;
                constant_mask |= 1 << index;
            }
        }
        if constant_mask + 1 == 1 << given.len() {
            if let Some(result) = evaluate(op, ty.bits, self.ty(given[0]).bits, constants, self.denormals) {
                return self.constant(ty, result);
            }
        } else if ty.lanes > 1 && given.iter().all(|&operand| self.is_constant_vector(operand)) {
            return self.scalarize(op, ty, given, 0);
        }
        match op {
            Op::Bcsel if constant_mask & 1 != 0 => return given[2 - constants[0] as usize],
            Op::Bcsel if given[1] == given[2] => return given[1],
            Op::Bcsel if self.optimizing && self.function.op(given[2]) == Op::Undef => return given[1],
            Op::Bcsel if self.optimizing && self.function.op(given[1]) == Op::Undef => return given[2],
            Op::U2u | Op::I2i | Op::F2f if self.ty(given[0]) == ty => return given[0],
            _ => {}
        }
        if op.is(Properties::COMMUTATIVE) && (constant_mask & 1, buffer[0]) > (constant_mask >> 1 & 1, buffer[1]) {
            buffer.swap(0, 1);
        }
        let operands = &buffer[..given.len()];
        let flags = self.flags;
        let replacement = simplify(self, operands);
        self.flags = flags;
        replacement.unwrap_or_else(|| {
            self.number(Instruction { op, ty, flags: flags.on(op), immediate: 0, operands }, Value(0))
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
            Op::Output => {}
            Op::Terminate | Op::Demote => self.diverge(),
            // Tracing a ray may deal the invocations out to new subgroups.
            Op::OpaqueEffect => {
                self.diverge();
                self.forget_memory();
            }
            _ => self.forget_memory(),
        }
        value
    }

    /// From here on, any writable memory may hold something else.
    pub(super) fn forget_memory(&mut self) {
        self.unchanged_since = [self.function.end(); CLASSES];
    }

    /// From here on, other lanes may be active.
    pub(super) fn diverge(&mut self) {
        self.converged_since = self.function.end();
    }

    #[inline]
    fn floating(&mut self, op: Op, ty: Type, immediate: u64) -> Value {
        self.number(Instruction { op, ty, flags: Flags::empty(), immediate, operands: &[] }, Value(0))
    }

    /// Emits the instruction, unless the same one is visible and no older than `since`.
    #[inline]
    fn number(&mut self, instruction: Instruction, since: Value) -> Value {
        let (entry, same) = self.numbering.find(&self.function, instruction);
        if let Some(same) = same
            && (instruction.op.is(Properties::FLOATING)
                || self.optimizing && same >= since && self.nesting.is_visible(same))
        {
            return same;
        }
        let value = self.push(instruction);
        self.numbering.set(entry, value);
        value
    }

    #[inline]
    pub(super) fn push(&mut self, instruction: Instruction) -> Value {
        self.nesting.place_next_value();
        self.function.push(instruction, self.location)
    }
}
