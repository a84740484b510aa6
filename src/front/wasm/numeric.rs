//! Translates scalar arithmetic. The IR's own ops never trap, so each trap is a check in front of one.

use wasmparser::Operator;

use super::function::Translator;
use crate::ir::module::Trap;
use crate::ir::{Op, Type, Value, float};

impl Translator<'_> {
    /// The result, unless it is some other operator.
    #[inline]
    pub fn numeric(&mut self, operator: &Operator) -> Option<Value> {
        use Operator::*;
        Some(match operator {
            I32Eqz | I64Eqz | RefIsNull => match self.pop_as_is() {
                value if self.builder.ty(value) == Type::BOOL => self.builder.op(Op::Inot, &[value]),
                value => self.builder.op_constant(Op::Ieq, value, 0),
            },
            I32Eq | I64Eq => self.binary(Op::Ieq),
            I32Ne | I64Ne => self.binary(Op::Ine),
            I32LtS | I64LtS => self.binary(Op::Ilt),
            I32LtU | I64LtU => self.binary(Op::Ult),
            I32GeS | I64GeS => self.binary(Op::Ige),
            I32GeU | I64GeU => self.binary(Op::Uge),
            I32GtS | I64GtS => self.swapped(Op::Ilt),
            I32GtU | I64GtU => self.swapped(Op::Ult),
            I32LeS | I64LeS => self.swapped(Op::Ige),
            I32LeU | I64LeU => self.swapped(Op::Uge),
            F32Eq | F64Eq => self.binary(Op::Feq),
            F32Ne | F64Ne => self.binary(Op::Fneu),
            F32Lt | F64Lt => self.binary(Op::Flt),
            F32Ge | F64Ge => self.binary(Op::Fge),
            F32Gt | F64Gt => self.swapped(Op::Flt),
            F32Le | F64Le => self.swapped(Op::Fge),

            I32Add | I64Add => self.binary(Op::Iadd),
            I32Sub | I64Sub => self.binary(Op::Isub),
            I32Mul | I64Mul => self.binary(Op::Imul),
            I32DivS | I64DivS => self.divide(Op::Idiv),
            I32DivU | I64DivU => self.divide(Op::Udiv),
            I32RemS | I64RemS => self.divide(Op::Irem),
            I32RemU | I64RemU => self.divide(Op::Umod),
            I32And | I64And => self.logic(Op::Iand),
            I32Or | I64Or => self.logic(Op::Ior),
            I32Xor | I64Xor => self.logic(Op::Ixor),
            I32Shl | I64Shl => self.shift(Op::Ishl, false),
            I32ShrS | I64ShrS => self.shift(Op::Ishr, false),
            I32ShrU | I64ShrU => self.shift(Op::Ushr, false),
            I32Rotl | I64Rotl => self.shift(Op::RotateLeft, false),
            I32Rotr | I64Rotr => self.shift(Op::RotateLeft, true),
            I32Clz | I64Clz => self.count(Op::LeadingZeros),
            I32Ctz | I64Ctz => self.count(Op::TrailingZeros),
            I32Popcnt | I64Popcnt => self.count(Op::BitCount),
            I32Extend8S | I64Extend8S => self.extend(8),
            I32Extend16S | I64Extend16S => self.extend(16),
            I64Extend32S => self.extend(32),

            F32Add | F64Add => self.binary(Op::Fadd),
            F32Sub | F64Sub => self.binary(Op::Fsub),
            F32Mul | F64Mul => self.binary(Op::Fmul),
            F32Div | F64Div => self.binary(Op::Fdiv),
            F32Min | F64Min => self.binary(Op::Fminimum),
            F32Max | F64Max => self.binary(Op::Fmaximum),
            F32Copysign | F64Copysign => self.binary(Op::Fcopysign),
            F32Abs | F64Abs => self.unary(Op::Fabs),
            F32Neg | F64Neg => self.unary(Op::Fneg),
            F32Ceil | F64Ceil => self.unary(Op::Fceil),
            F32Floor | F64Floor => self.unary(Op::Ffloor),
            F32Trunc | F64Trunc => self.unary(Op::Ftrunc),
            F32Nearest | F64Nearest => self.unary(Op::FroundEven),
            F32Sqrt | F64Sqrt => self.unary(Op::FsqrtExact),

            I32WrapI64 => self.convert(Op::U2u, 32),
            I64ExtendI32S => self.convert(Op::I2i, 64),
            I64ExtendI32U => self.convert(Op::U2u, 64),
            F32ConvertI32S | F32ConvertI64S => self.convert(Op::I2f, 32),
            F32ConvertI32U | F32ConvertI64U => self.convert(Op::U2f, 32),
            F64ConvertI32S | F64ConvertI64S => self.convert(Op::I2f, 64),
            F64ConvertI32U | F64ConvertI64U => self.convert(Op::U2f, 64),
            F32DemoteF64 => self.convert(Op::F2f, 32),
            F64PromoteF32 => self.convert(Op::F2f, 64),
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => self.pop(),
            I32TruncF32S | I32TruncF64S => self.truncate(Op::F2iInRange, 32, false),
            I32TruncF32U | I32TruncF64U => self.truncate(Op::F2uInRange, 32, false),
            I64TruncF32S | I64TruncF64S => self.truncate(Op::F2iInRange, 64, false),
            I64TruncF32U | I64TruncF64U => self.truncate(Op::F2uInRange, 64, false),
            I32TruncSatF32S | I32TruncSatF64S => self.truncate(Op::F2iInRange, 32, true),
            I32TruncSatF32U | I32TruncSatF64U => self.truncate(Op::F2uInRange, 32, true),
            I64TruncSatF32S | I64TruncSatF64S => self.truncate(Op::F2iInRange, 64, true),
            I64TruncSatF32U | I64TruncSatF64U => self.truncate(Op::F2uInRange, 64, true),
            _ => return None,
        })
    }

    fn unary(&mut self, op: Op) -> Value {
        let value = self.pop();
        self.builder.op(op, &[value])
    }

    fn binary(&mut self, op: Op) -> Value {
        let operands = self.pop_two();
        self.builder.op(op, &operands)
    }

    fn swapped(&mut self, op: Op) -> Value {
        let [a, b] = self.pop_two();
        self.builder.op(op, &[b, a])
    }

    fn convert(&mut self, op: Op, bits: u8) -> Value {
        let value = self.pop();
        self.builder.convert(op, bits, value)
    }

    fn logic(&mut self, op: Op) -> Value {
        if self.state.stack.iter().rev().take(2).all(|&value| self.builder.ty(value) == Type::BOOL) {
            let operands = [self.pop_as_is(), self.pop_as_is()];
            return self.builder.op(op, &operands);
        }
        self.binary(op)
    }

    fn shift(&mut self, op: Op, is_negated: bool) -> Value {
        let [value, count] = self.pop_two();
        let count = self.builder.convert(Op::U2u, 32, count);
        let count = if is_negated { self.builder.op(Op::Ineg, &[count]) } else { count };
        self.builder.op(op, &[value, count])
    }

    fn count(&mut self, op: Op) -> Value {
        let value = self.pop();
        let count = self.builder.op(op, &[value]);
        self.builder.convert(Op::U2u, self.builder.ty(value).bits, count)
    }

    /// Copies the highest of the low `bits` into the rest. No value narrower than 32 bits comes of it.
    fn extend(&mut self, bits: u32) -> Value {
        let value = self.pop();
        let mut low = self.builder.convert(Op::U2u, 32, value);
        if bits < 32 {
            let operands = [low, self.builder.u32(0), self.builder.u32(bits)];
            low = self.builder.op(Op::Ibfe, &operands);
        }
        self.builder.convert(Op::I2i, self.builder.ty(value).bits, low)
    }

    fn divide(&mut self, op: Op) -> Value {
        let [dividend, mut divisor] = self.pop_two();
        let ty = self.builder.ty(divisor);
        let is_zero = self.builder.op_constant(Op::Ieq, divisor, 0);
        self.trap_if(is_zero, Trap::DivideByZero);
        if matches!(op, Op::Idiv | Op::Irem) {
            let is_minus_one = self.builder.op_constant(Op::Ieq, divisor, u64::MAX);
            if op == Op::Irem {
                // The least integer leaves 0 by -1, as by 1.
                let one = self.builder.constant(ty, 1);
                divisor = self.builder.select(is_minus_one, one, divisor);
            } else {
                let is_least = self.builder.op_constant(Op::Ieq, dividend, 1 << (ty.bits - 1));
                let overflows = self.builder.op(Op::Iand, &[is_minus_one, is_least]);
                self.trap_if(overflows, Trap::Overflow);
            }
        }
        self.builder.op(op, &[dividend, divisor])
    }

    fn truncate(&mut self, op: Op, bits: u8, saturates: bool) -> Value {
        let value = self.pop();
        let from = self.builder.ty(value);
        let to = Type::scalar(bits);
        let is_signed = op == Op::F2iInRange;
        let limit = 2f64.powi(i32::from(bits) - i32::from(is_signed));
        // The greatest float that is too low. Where `-limit - 1` rounds to `-limit`, it is the next one down.
        let mut below = float::encode(if is_signed { -limit - 1.0 } else { -1.0 }, from.bits);
        below += u64::from(is_signed && below == float::encode(-limit, from.bits));
        let below = self.builder.constant(from, below);
        let limit = self.builder.float(from, limit);
        let is_nan = self.builder.op(Op::Fneu, &[value, value]);
        let is_low = self.builder.op(Op::Fge, &[below, value]);
        let is_high = self.builder.op(Op::Fge, &[value, limit]);
        if !saturates {
            self.trap_if(is_nan, Trap::Conversion);
            self.trap_if(is_low, Trap::Overflow);
            self.trap_if(is_high, Trap::Overflow);
            return self.builder.convert(op, bits, value);
        }
        let greatest = to.mask() >> u32::from(is_signed);
        let converted = self.builder.convert(op, bits, value);
        [(is_low, !greatest), (is_high, greatest), (is_nan, 0)].into_iter().fold(
            converted,
            |result, (is_out, bound)| {
                let bound = self.builder.constant(to, bound);
                self.builder.select(is_out, bound, result)
            },
        )
    }
}
