//! The builder, made safe for operands of any type.
//!
//! A damaged module can give an instruction operands that do not fit. Rather than make each step
//! of an expansion fallible, the emitter notes the fault and hands back some existing value; the
//! translator looks after each instruction.

use std::ops::{Deref, DerefMut};

use crate::ir::{Builder, Flags, Op, Properties, Size, Type, Value, Values};

pub struct Emitter<'a> {
    builder: &'a mut Builder,
    pub mistyped: bool,
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    #[inline]
    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Emitter<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

macro_rules! shorthands {
    ($($name:ident $op:ident ($($operand:ident),*);)*) => {$(
        #[inline]
        pub fn $name(&mut self, $($operand: Value),*) -> Value {
            self.op(Op::$op, &[$($operand),*])
        }
    )*};
}

impl<'a> Emitter<'a> {
    pub fn new(builder: &'a mut Builder) -> Self {
        Emitter { builder, mistyped: false }
    }

    #[cold]
    fn fault(&mut self, stand_in: Value) -> Value {
        self.mistyped = true;
        stand_in
    }

    /// `value` if it has the type, else a stand-in that does.
    #[inline]
    pub fn expect(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty {
            return value;
        }
        let stand_in = self.undef(ty);
        self.fault(stand_in)
    }

    /// An arithmetic op. Scalar operands are spread over the lanes.
    #[inline]
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        if let (&[a, b], [Size::T, Size::T], Size::T) = (operands, op.operand_sizes(), op.result_size())
            && let ty @ Type { bits: 32, .. } = self.ty(a)
            && ty == self.ty(b)
        {
            return self.builder.emit(op, ty, operands, 0);
        }
        self.any_op(op, operands)
    }

    fn any_op(&mut self, op: Op, operands: &[Value]) -> Value {
        let shared = op.shared_size(|index| self.ty(operands[index]).bits);
        let mut fits = match shared {
            0 | 4 => false,
            1 => matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Ieq | Op::Ine | Op::Bcsel),
            8 => !op.is(Properties::FLOAT_OPERANDS),
            64 => op != Op::Pack,
            _ => true,
        };
        let mut lanes = 1;
        for (&operand, size) in operands.iter().zip(op.operand_sizes()) {
            let ty = self.ty(operand);
            fits &= size.resolve(shared) == Some(ty.bits) && (ty.lanes == 1 || lanes == 1 || ty.lanes == lanes);
            lanes = lanes.max(ty.lanes);
        }
        if fits { self.builder.op(op, operands) } else { self.fault(operands[0]) }
    }

    pub fn op_constant(&mut self, op: Op, value: Value, constant: u64) -> Value {
        let bits = op.operand_sizes()[1].resolve(self.ty(value).bits).unwrap_or(32);
        let constant = self.constant(Type::scalar(bits), constant);
        self.op(op, &[value, constant])
    }

    /// A binary float op with a number for its second operand.
    pub fn op_number(&mut self, op: Op, value: Value, number: f64) -> Value {
        let number = self.number(value, number);
        self.op(op, &[value, number])
    }

    /// A scalar float as wide as `like`.
    pub fn number(&mut self, like: Value, number: f64) -> Value {
        let ty = self.ty(like).lane();
        self.float(ty, number)
    }

    pub fn convert(&mut self, op: Op, bits: u8, value: Value) -> Value {
        let least = |property| if op.is(property) { 16 } else { 8 };
        let fits = self.ty(value).bits >= least(Properties::FLOAT_OPERANDS) && bits >= least(Properties::FLOAT_RESULT);
        if fits { self.builder.convert(op, bits, value) } else { self.fault(value) }
    }

    #[inline]
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        if lane < self.ty(vector).lanes.into() { self.builder.extract(vector, lane as u8) } else { self.fault(vector) }
    }

    /// `lanes` must not be empty.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let lane = self.ty(lanes[0]).lane();
        let fits = lanes.len() <= 16 && lanes.iter().all(|&value| self.ty(value) == lane);
        if fits { self.builder.vector(lanes) } else { self.fault(lanes[0]) }
    }

    /// The vector of what `lane` gives for each number below `count`, which must not be 0.
    pub fn vector_of(&mut self, count: u8, mut lane: impl FnMut(&mut Self, u32) -> Value) -> Value {
        let mut lanes = Values::new();
        for index in 0..count.into() {
            lanes.push(lane(self, index));
        }
        self.vector(&lanes)
    }

    /// Applies a function of scalars to each lane of its operands, so that its steps make no vectors.
    pub fn lanewise<const N: usize>(
        &mut self,
        operands: [Value; N],
        f: impl Fn(&mut Self, [Value; N]) -> Value,
    ) -> Value {
        match operands.iter().fold(1, |lanes, &operand| self.ty(operand).lanes.max(lanes)) {
            1 => f(self, operands),
            lanes => self.vector_of(lanes, |e, lane| {
                let scalars = operands.map(|value| if e.ty(value).lanes == 1 { value } else { e.extract(value, lane) });
                f(e, scalars)
            }),
        }
    }

    /// Combines the lanes of a vector, from the first to the last.
    pub fn fold_lanes(&mut self, op: Op, vector: Value) -> Value {
        let lanes = self.lanes(vector);
        lanes[1..].iter().fold(lanes[0], |total, &lane| self.op(op, &[total, lane]))
    }

    /// The candidate that `index` names; the first if it names none.
    pub fn choose(&mut self, candidates: &[Value], index: Value) -> Value {
        (1..).zip(&candidates[1..]).fold(candidates[0], |chosen, (position, &candidate)| {
            let is_named = self.op_constant(Op::Ieq, index, position);
            self.select(is_named, candidate, chosen)
        })
    }

    pub fn extract_dynamic(&mut self, vector: Value, index: Value) -> Value {
        if let Some(lane) = self.function().constant(index) {
            let last = self.ty(vector).lanes - 1;
            return self.builder.extract(vector, lane.min(last.into()) as u8);
        }
        let lanes = self.lanes(vector);
        self.choose(&lanes, index)
    }

    pub fn insert_dynamic(&mut self, vector: Value, scalar: Value, index: Value) -> Value {
        let constant = self.function().constant(index);
        self.vector_of(self.ty(vector).lanes, |e, lane| match constant {
            Some(named) if named == u64::from(lane) => scalar,
            Some(_) => e.extract(vector, lane),
            None => {
                let is_named = e.op_constant(Op::Ieq, index, lane.into());
                let old = e.extract(vector, lane);
                e.select(is_named, scalar, old)
            }
        })
    }

    /// 1 or 0, in 32 bits.
    pub fn bool_to_word(&mut self, condition: Value) -> Value {
        let one = self.u32(1);
        let zero = self.u32(0);
        self.select(condition, one, zero)
    }

    /// Runs `f` with other flags.
    pub fn with_flags<T>(&mut self, flags: Flags, f: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.builder.flags, flags);
        let result = f(self);
        self.builder.flags = outer;
        result
    }

    /// `index * stride + sum` for an index that is in bounds. Either value can be `NONE`, which is 0.
    pub fn scaled_sum(&mut self, index: Value, stride: u32, sum: Value) -> Value {
        self.with_flags(Flags::NO_UNSIGNED_WRAP, |e| {
            let scaled = match stride {
                _ if index == Value::NONE => return sum,
                1 => index,
                _ => e.op_constant(Op::Imul, index, stride.into()),
            };
            if sum == Value::NONE { scaled } else { e.iadd(sum, scaled) }
        })
    }

    pub fn or_zero(&mut self, value: Value) -> Value {
        if value == Value::NONE { self.u32(0) } else { value }
    }

    pub fn divide(&mut self, dividend: Value, divisor: Value) -> Value {
        let reciprocal = self.op(Op::Frcp, &[divisor]);
        self.fmul(dividend, reciprocal)
    }

    shorthands! {
        fadd Fadd (a, b);
        fsub Fsub (a, b);
        fmul Fmul (a, b);
        fneg Fneg (a);
        fabs Fabs (a);
        flt Flt (a, b);
        iadd Iadd (a, b);
        isub Isub (a, b);
        iand Iand (a, b);
        ior Ior (a, b);
        inot Inot (a);
        select Bcsel (condition, if_true, if_false);
    }
}
