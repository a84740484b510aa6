//! Core instructions on scalars and vectors.

use spirv::{FPRoundingMode, Op as Spv};

use super::emitter::Emitter;
use super::item::Item;
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::{Flags, Form, Op, Type, Value, float};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// How an instruction is one op of the IR.
#[derive(Clone, Copy)]
pub enum Shape {
    Plain,
    Swapped,
    Negated,
    SwappedAndNegated,
    /// The second operand is a count, of any size.
    Shift,
    /// The result has its own size.
    Conversion,
}

pub fn direct(op: Spv) -> Option<(Op, Shape)> {
    use Shape::*;
    Some(match op {
        Spv::SNegate => (Op::Ineg, Plain),
        Spv::FNegate => (Op::Fneg, Plain),
        Spv::IAdd => (Op::Iadd, Plain),
        Spv::FAdd => (Op::Fadd, Plain),
        Spv::ISub => (Op::Isub, Plain),
        Spv::FSub => (Op::Fsub, Plain),
        Spv::IMul => (Op::Imul, Plain),
        Spv::FMul | Spv::VectorTimesScalar => (Op::Fmul, Plain),
        Spv::UDiv => (Op::Udiv, Plain),
        Spv::SDiv => (Op::Idiv, Plain),
        Spv::UMod => (Op::Umod, Plain),
        Spv::SRem => (Op::Irem, Plain),
        Spv::SMod => (Op::Imod, Plain),
        Spv::BitwiseOr | Spv::LogicalOr => (Op::Ior, Plain),
        Spv::BitwiseAnd | Spv::LogicalAnd => (Op::Iand, Plain),
        Spv::BitwiseXor => (Op::Ixor, Plain),
        Spv::Not | Spv::LogicalNot => (Op::Inot, Plain),
        Spv::BitReverse => (Op::BitReverse, Plain),
        Spv::ShiftLeftLogical => (Op::Ishl, Shift),
        Spv::ShiftRightLogical => (Op::Ushr, Shift),
        Spv::ShiftRightArithmetic => (Op::Ishr, Shift),
        Spv::IEqual | Spv::LogicalEqual => (Op::Ieq, Plain),
        Spv::INotEqual | Spv::LogicalNotEqual => (Op::Ine, Plain),
        Spv::ULessThan => (Op::Ult, Plain),
        Spv::SLessThan => (Op::Ilt, Plain),
        Spv::UGreaterThan => (Op::Ult, Swapped),
        Spv::SGreaterThan => (Op::Ilt, Swapped),
        Spv::UGreaterThanEqual => (Op::Uge, Plain),
        Spv::SGreaterThanEqual => (Op::Ige, Plain),
        Spv::ULessThanEqual => (Op::Uge, Swapped),
        Spv::SLessThanEqual => (Op::Ige, Swapped),
        Spv::FOrdEqual => (Op::Feq, Plain),
        Spv::FUnordNotEqual => (Op::Fneu, Plain),
        Spv::FOrdLessThan => (Op::Flt, Plain),
        Spv::FOrdGreaterThan => (Op::Flt, Swapped),
        Spv::FOrdGreaterThanEqual => (Op::Fge, Plain),
        Spv::FOrdLessThanEqual => (Op::Fge, Swapped),
        Spv::FUnordLessThan => (Op::Fge, Negated),
        Spv::FUnordGreaterThan => (Op::Fge, SwappedAndNegated),
        Spv::FUnordGreaterThanEqual => (Op::Flt, Negated),
        Spv::FUnordLessThanEqual => (Op::Flt, SwappedAndNegated),
        Spv::ConvertFToU => (Op::F2u, Conversion),
        Spv::ConvertFToS => (Op::F2i, Conversion),
        Spv::ConvertSToF => (Op::I2f, Conversion),
        Spv::ConvertUToF => (Op::U2f, Conversion),
        Spv::UConvert | Spv::ConvertPtrToU | Spv::ConvertUToPtr => (Op::U2u, Conversion),
        Spv::SConvert => (Op::I2i, Conversion),
        Spv::FConvert => (Op::F2f, Conversion),
        _ => return None,
    })
}

impl Translator<'_> {
    #[inline]
    pub fn arithmetic(&mut self, op: Spv, ty: TypeRef, id: u32, w: &[u32]) -> Result<Value> {
        let ty = self.types[ty].leaf;
        if ty == Type::VOID {
            return Err(Error::unsupported("this target lacks the instruction"));
        }
        if op == Spv::FConvert
            && let Some(mode) = self.module.decorations_of(self.words, id).rounding
        {
            return self.rounded_conversion(mode, ty, w);
        }
        let Some((op, shape)) = direct(op) else { return self.expansion(op, ty, w) };
        let a = self.leaf(w[0])?;
        if op.operand_sizes().len() == 1 {
            return Ok(if matches!(shape, Shape::Conversion) {
                self.e.convert(op, ty.bits, a)
            } else {
                self.e.op(op, &[a])
            });
        }
        let b = self.leaf(w[1])?;
        let operands = match shape {
            Shape::Swapped | Shape::SwappedAndNegated => [b, a],
            Shape::Shift => [a, self.e.convert(Op::U2u, 32, b)],
            _ => [a, b],
        };
        let result = self.e.op(op, &operands);
        Ok(if matches!(shape, Shape::Negated | Shape::SwappedAndNegated) { self.e.inot(result) } else { result })
    }

    fn rounded_conversion(&mut self, mode: u32, ty: Type, w: &[u32]) -> Result<Value> {
        let value = self.leaf(w[0])?;
        match FPRoundingMode::from_u32(mode) {
            Some(FPRoundingMode::RTE) => Ok(self.e.with_flags(Flags::empty(), |e| e.convert(Op::F2f, ty.bits, value))),
            Some(FPRoundingMode::RTZ) if ty.bits == 16 && self.e.ty(value).bits == 32 => {
                let packed = self.e.op_constant(Op::PackHalf, value, 0);
                Ok(self.e.convert(Op::U2u, 16, packed))
            }
            _ => Err(Error::unsupported("its rounding mode")),
        }
    }

    fn expansion(&mut self, op: Spv, ty: Type, w: &[u32]) -> Result<Value> {
        Ok(match op {
            Spv::FDiv if self.form() == Form::Vector => {
                let operands = self.operands::<2>(w)?;
                self.e.op(Op::Fdiv, &operands)
            }
            Spv::FDiv => {
                let operands = self.operands(w)?;
                self.e.lanewise(operands, |e, [a, b]| e.divide(a, b))
            }
            Spv::FMod | Spv::FRem => {
                let operands = self.operands(w)?;
                let round = if op == Spv::FMod { Op::Ffloor } else { Op::Ftrunc };
                self.e.lanewise(operands, |e, [a, b]| {
                    let quotient = e.divide(a, b);
                    let whole = e.op(round, &[quotient]);
                    let product = e.fmul(b, whole);
                    e.fsub(a, product)
                })
            }
            Spv::Dot => {
                let [a, b] = self.operands(w)?;
                self.e.dot(a, b)
            }
            Spv::FmaKHR => {
                let operands = self.operands::<3>(w)?;
                self.e.op(Op::Ffma, &operands)
            }
            Spv::FOrdNotEqual | Spv::FUnordEqual => {
                let [a, b] = self.operands(w)?;
                let differ = if self.e.flags.contains(Flags::NO_NAN) {
                    self.e.op(Op::Fneu, &[a, b])
                } else {
                    let less = self.e.flt(a, b);
                    let greater = self.e.flt(b, a);
                    self.e.ior(less, greater)
                };
                if op == Spv::FOrdNotEqual { differ } else { self.e.inot(differ) }
            }
            Spv::VectorExtractDynamic => {
                let [vector, index] = self.operands(w)?;
                self.e.extract_dynamic(vector, index)
            }
            Spv::VectorInsertDynamic => {
                let [vector, scalar, index] = self.operands(w)?;
                self.e.insert_dynamic(vector, scalar, index)
            }
            Spv::BitFieldUExtract | Spv::BitFieldSExtract => {
                let operands = self.operands(w)?;
                self.e.lanewise(operands, |e, operands| e.bit_field(op == Spv::BitFieldSExtract, operands))
            }
            Spv::BitFieldInsert => {
                let operands = self.operands(w)?;
                self.e.lanewise(operands, Emitter::insert_bits)
            }
            Spv::IsHelperInvocationEXT => self.e.emit(Op::IsHelper, Type::BOOL, &[], 0),
            _ if (Spv::SDot..=Spv::SUDotAccSat).contains(&op) => self.integer_dot(op, ty, w)?,
            _ if (Spv::UCountLeadingZerosINTEL..=Spv::UMul32x16INTEL).contains(&op) => self.integer_function(op, w)?,
            _ if (Spv::DPdx..=Spv::FwidthCoarse).contains(&op) => self.derivative(op, w)?,
            Spv::Any | Spv::All | Spv::IsNan | Spv::IsInf | Spv::Bitcast | Spv::BitCount | Spv::QuantizeToF16 => {
                let value = self.leaf(w[0])?;
                self.e.unary(op, ty, value)
            }
            _ => self.subgroup(op, ty, w)?,
        })
    }

    fn derivative(&mut self, op: Spv, w: &[u32]) -> Result<Value> {
        require(self.modes.has_derivatives, "the stage has no derivatives")?;
        // They come in threes of x, y and width: of any kind, fine and coarse.
        let position = op as usize - Spv::DPdx as usize;
        let value = self.leaf(w[0])?;
        require(self.e.ty(value).bits >= 16, "its operand is not a float")?;
        let ops = if position / 3 == 1 { [Op::DdxFine, Op::DdyFine] } else { [Op::DdxCoarse, Op::DdyCoarse] };
        Ok(self.e.lanewise([value], |e, [value]| {
            let ty = e.ty(value);
            if let Some(&op) = ops.get(position % 3) {
                return e.emit(op, ty, &[value], 0);
            }
            let slopes = ops.map(|op| e.emit(op, ty, &[value], 0));
            let [x, y] = slopes.map(|slope| e.fabs(slope));
            e.fadd(x, y)
        }))
    }

    /// The instructions that give a low and a high part.
    pub fn extended_arithmetic(&mut self, op: Spv, w: &[u32]) -> Result<Item> {
        let [a, b] = self.operands(w)?;
        let e = &mut self.e;
        let parts = if let Spv::IAddCarry | Spv::ISubBorrow = op {
            let low = if op == Spv::IAddCarry { e.iadd(a, b) } else { e.isub(a, b) };
            let wraps = e.op(Op::Ult, &if op == Spv::IAddCarry { [low, a] } else { [a, b] });
            let bits = e.ty(a).bits;
            let carry = e.bool_to_word(wraps);
            [low, e.convert(Op::U2u, bits, carry)]
        } else {
            [e.op(Op::Imul, &[a, b]), e.op(if op == Spv::UMulExtended { Op::UmulHigh } else { Op::ImulHigh }, &[a, b])]
        };
        Ok(self.items.aggregate(&parts))
    }

    fn integer_dot(&mut self, op: Spv, ty: Type, w: &[u32]) -> Result<Value> {
        // They come in threes of signed, unsigned and mixed: plain, then accumulating.
        let position = op as usize - Spv::SDot as usize;
        let widen = [[Op::I2i; 2], [Op::U2u; 2], [Op::I2i, Op::U2u]][position % 3];
        let operands = self.operands::<2>(w)?;
        let bytes = Type::new(8, 4);
        let e = &mut self.e;
        let dot = if position % 3 < 2 && [Type::B32, bytes].contains(&e.ty(operands[0])) {
            let [a, b] = operands.map(|operand| e.bitcast(Type::B32, operand));
            let zero = e.u32(0);
            let dot = e.op([Op::Sdot4, Op::Udot4][position % 3], &[a, b, zero]);
            e.convert(widen[0], ty.bits, dot)
        } else {
            let wide = [0, 1].map(|side| {
                let lanes =
                    if e.ty(operands[side]).lanes == 1 { e.bitcast(bytes, operands[side]) } else { operands[side] };
                e.convert(widen[side], ty.bits, lanes)
            });
            let products = e.op(Op::Imul, &wide);
            e.fold_lanes(Op::Iadd, products)
        };
        if position < 3 {
            return Ok(dot);
        }
        let sum = self.leaf(w[2])?;
        Ok(self.e.add_saturating(position % 3 != 1, dot, sum))
    }
}

impl Emitter<'_> {
    fn unary(&mut self, op: Spv, ty: Type, value: Value) -> Value {
        match op {
            Spv::Any => self.fold_lanes(Op::Ior, value),
            Spv::All => self.fold_lanes(Op::Iand, value),
            Spv::Bitcast => self.bitcast(ty, value),
            Spv::BitCount => {
                let count = self.op(Op::BitCount, &[value]);
                self.convert(Op::U2u, ty.bits, count)
            }
            _ => self.with_flags(Flags::empty(), |e| e.lanewise([value], |e, [x]| e.exact_test(op, x))),
        }
    }

    fn exact_test(&mut self, op: Spv, x: Value) -> Value {
        if op == Spv::IsNan {
            return self.op(Op::Fneu, &[x, x]);
        }
        let magnitude = self.fabs(x);
        if op == Spv::IsInf {
            return self.op_number(Op::Feq, magnitude, f64::INFINITY);
        }
        // What would be a denormal half is a zero of its sign.
        let half = self.convert(Op::F2f, 16, x);
        let rounded = self.convert(Op::F2f, 32, half);
        let zero = self.op_constant(Op::Iand, x, float::sign_bit(32));
        let is_tiny = self.op_number(Op::Flt, magnitude, half::f16::MIN_POSITIVE.into());
        self.select(is_tiny, zero, rounded)
    }

    pub fn dot(&mut self, a: Value, b: Value) -> Value {
        let a = self.lanes(a);
        let b = self.lanes(b);
        self.mistyped |= a.len() != b.len();
        self.sum_of_products(a.into_iter().zip(b))
    }

    /// There must be at least one pair. The last goes first: its factor is often 1, and then it is only an addend.
    pub fn sum_of_products(&mut self, pairs: impl DoubleEndedIterator<Item = (Value, Value)>) -> Value {
        pairs.rfold(Value::NONE, |sum, (a, b)| {
            let product = self.fmul(a, b);
            if sum == Value::NONE { product } else { self.fadd(sum, product) }
        })
    }

    /// The same bits in lanes of another size, the first lane lowest.
    pub fn bitcast(&mut self, ty: Type, value: Value) -> Value {
        let mut bits = self.ty(value).bits;
        if bits == ty.bits || bits.min(ty.bits) == 1 || self.ty(value).bytes() != ty.bytes() {
            return self.expect(value, ty);
        }
        let mut lanes = self.lanes(value);
        while bits < ty.bits {
            lanes = lanes.chunks_exact(2).map(|halves| self.op(Op::Pack, halves)).collect();
            bits *= 2;
        }
        while bits > ty.bits {
            bits /= 2;
            lanes = lanes
                .iter()
                .flat_map(|&lane| [self.convert(Op::U2u, bits, lane), self.op(Op::HighHalf, &[lane])])
                .collect();
        }
        self.vector(&lanes)
    }

    fn bit_field(&mut self, signed: bool, [value, offset, count]: [Value; 3]) -> Value {
        let bits = self.ty(value).bits;
        let [offset, count] = [offset, count].map(|n| self.convert(Op::U2u, 32, n));
        if bits == 32 {
            let field = self.op(if signed { Op::Ibfe } else { Op::Ubfe }, &[value, offset, count]);
            let is_whole = self.op_constant(Op::Uge, count, 32);
            return self.select(is_whole, value, field);
        }
        let size = self.u32(bits.into());
        let zero = self.constant(Type::scalar(bits), 0);
        let down = self.isub(size, count);
        let up = self.isub(down, offset);
        let top = self.op(Op::Ishl, &[value, up]);
        let field = self.op(if signed { Op::Ishr } else { Op::Ushr }, &[top, down]);
        let is_empty = self.op_constant(Op::Ieq, count, 0);
        self.select(is_empty, zero, field)
    }

    fn insert_bits(&mut self, [base, insert, offset, count]: [Value; 4]) -> Value {
        let ty = self.ty(base);
        let [offset, count] = [offset, count].map(|n| self.convert(Op::U2u, 32, n));
        let one = self.constant(ty, 1);
        let limit = self.op(Op::Ishl, &[one, count]);
        let ones = self.op_constant(Op::Iadd, limit, u64::MAX);
        let mask = self.op(Op::Ishl, &[ones, offset]);
        let moved = self.op(Op::Ishl, &[insert, offset]);
        let merged = self.op(Op::BitSelect, &[mask, moved, base]);
        let is_whole = self.op_constant(Op::Uge, count, ty.bits.into());
        self.select(is_whole, insert, merged)
    }

    pub fn add_saturating(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if !signed {
            let room = self.inot(b);
            let a = self.op(Op::Umin, &[a, room]);
            return self.iadd(a, b);
        }
        // Clamps `a` to what can be added to `b`.
        let greatest = self.constant(ty, ty.mask() >> 1);
        let least = self.constant(ty, !(ty.mask() >> 1));
        let positive = self.op_constant(Op::Imax, b, 0);
        let negative = self.op_constant(Op::Imin, b, 0);
        let high = self.isub(greatest, positive);
        let low = self.isub(least, negative);
        let a = self.clamp(Op::Imax, Op::Imin, [a, low, high]);
        self.iadd(a, b)
    }

    pub fn clamp(&mut self, max: Op, min: Op, [x, low, high]: [Value; 3]) -> Value {
        let raised = self.op(max, &[x, low]);
        self.op(min, &[raised, high])
    }
}
