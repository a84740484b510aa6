//! Translates the 128-bit vector operators. Those that a few others can stand for have no op of their own.

use wasmparser::{MemArg, Operator};

use super::function::Translator;
use crate::ir::module::VectorOp::{self, *};
use crate::ir::module::{Kind, Simd};
use crate::ir::{Op, Packed, Type, Value, Values};

fn lanes(op: VectorOp, bits: u8) -> Simd {
    Simd { op, bits, ..Simd::default() }
}

fn signed(op: VectorOp, bits: u8) -> Simd {
    Simd { signed: true, ..lanes(op, bits) }
}

fn floats(op: VectorOp, bits: u8) -> Simd {
    Simd { float: true, ..lanes(op, bits) }
}

impl Simd {
    fn at(self, lane: u8) -> Simd {
        Simd { lane, ..self }
    }
}

/// How a compare differs from the op that stands for it.
#[derive(PartialEq)]
enum Order {
    Swapped,
    Inverted,
    Both,
}

impl Translator<'_> {
    pub fn vector(&mut self, operator: &Operator) {
        use Operator::*;
        let result = match *operator {
            V128Const { value } => self.vector_constant(value.i128() as u128),
            V128Load8x8S { memarg } => self.load_extended(memarg, signed(Extend, 8)),
            V128Load8x8U { memarg } => self.load_extended(memarg, lanes(Extend, 8)),
            V128Load16x4S { memarg } => self.load_extended(memarg, signed(Extend, 16)),
            V128Load16x4U { memarg } => self.load_extended(memarg, lanes(Extend, 16)),
            V128Load32x2S { memarg } => self.load_extended(memarg, signed(Extend, 32)),
            V128Load32x2U { memarg } => self.load_extended(memarg, lanes(Extend, 32)),
            V128Load8Splat { memarg }
            | V128Load16Splat { memarg }
            | V128Load32Splat { memarg }
            | V128Load64Splat { memarg } => self.load_lane(memarg, Splat, None, 0),
            V128Load32Zero { memarg } | V128Load64Zero { memarg } => self.load_low(memarg),
            V128Load8Lane { memarg, lane }
            | V128Load16Lane { memarg, lane }
            | V128Load32Lane { memarg, lane }
            | V128Load64Lane { memarg, lane } => {
                let vector = self.pop();
                self.load_lane(memarg, Replace, Some(vector), lane)
            }
            V128Store8Lane { memarg, lane }
            | V128Store16Lane { memarg, lane }
            | V128Store32Lane { memarg, lane }
            | V128Store64Lane { memarg, lane } => {
                let data = self.apply(in_memory(memarg, Extract).at(lane));
                return self.store(memarg, data);
            }
            I8x16Shuffle { lanes: sources } => {
                let [a, b] = self.pop_two();
                let [low, high] = self.halves(u128::from_le_bytes(sources));
                self.simd(lanes(Shuffle, 8), &[a, b, low, high])
            }
            I8x16ExtractLaneS { lane } => self.apply(signed(Extract, 8).at(lane)),
            I8x16ExtractLaneU { lane } => self.apply(lanes(Extract, 8).at(lane)),
            I16x8ExtractLaneS { lane } => self.apply(signed(Extract, 16).at(lane)),
            I16x8ExtractLaneU { lane } => self.apply(lanes(Extract, 16).at(lane)),
            I32x4ExtractLane { lane } => self.apply(lanes(Extract, 32).at(lane)),
            I64x2ExtractLane { lane } => self.apply(lanes(Extract, 64).at(lane)),
            F32x4ExtractLane { lane } => self.apply(floats(Extract, 32).at(lane)),
            F64x2ExtractLane { lane } => self.apply(floats(Extract, 64).at(lane)),
            I8x16ReplaceLane { lane } => self.apply(lanes(Replace, 8).at(lane)),
            I16x8ReplaceLane { lane } => self.apply(lanes(Replace, 16).at(lane)),
            I32x4ReplaceLane { lane } => self.apply(lanes(Replace, 32).at(lane)),
            I64x2ReplaceLane { lane } => self.apply(lanes(Replace, 64).at(lane)),
            F32x4ReplaceLane { lane } => self.apply(floats(Replace, 32).at(lane)),
            F64x2ReplaceLane { lane } => self.apply(floats(Replace, 64).at(lane)),
            V128Not => self.apply(lanes(Not, 32)),
            V128And => self.apply(lanes(And, 32)),
            V128AndNot => self.apply(lanes(AndNot, 32)),
            V128Or => self.apply(lanes(Or, 32)),
            V128Xor => self.apply(lanes(Xor, 32)),
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => self.apply(lanes(BitSelect, 32)),
            V128AnyTrue => self.apply(lanes(AnyTrue, 8)),
            I8x16Swizzle | I8x16RelaxedSwizzle => self.apply(lanes(Swizzle, 8)),
            I8x16Splat => self.apply(lanes(Splat, 8)),
            I16x8Splat => self.apply(lanes(Splat, 16)),
            I32x4Splat => self.apply(lanes(Splat, 32)),
            I64x2Splat => self.apply(lanes(Splat, 64)),
            F32x4Splat => self.apply(floats(Splat, 32)),
            F64x2Splat => self.apply(floats(Splat, 64)),
            I8x16Eq => self.apply(lanes(Equal, 8)),
            I8x16Ne => self.compare(lanes(Equal, 8), Order::Inverted),
            I8x16LtS => self.compare(signed(Greater, 8), Order::Swapped),
            I8x16LtU => self.compare(lanes(Greater, 8), Order::Swapped),
            I8x16GtS => self.apply(signed(Greater, 8)),
            I8x16GtU => self.apply(lanes(Greater, 8)),
            I8x16LeS => self.compare(signed(Greater, 8), Order::Inverted),
            I8x16LeU => self.compare(lanes(Greater, 8), Order::Inverted),
            I8x16GeS => self.compare(signed(Greater, 8), Order::Both),
            I8x16GeU => self.compare(lanes(Greater, 8), Order::Both),
            I16x8Eq => self.apply(lanes(Equal, 16)),
            I16x8Ne => self.compare(lanes(Equal, 16), Order::Inverted),
            I16x8LtS => self.compare(signed(Greater, 16), Order::Swapped),
            I16x8LtU => self.compare(lanes(Greater, 16), Order::Swapped),
            I16x8GtS => self.apply(signed(Greater, 16)),
            I16x8GtU => self.apply(lanes(Greater, 16)),
            I16x8LeS => self.compare(signed(Greater, 16), Order::Inverted),
            I16x8LeU => self.compare(lanes(Greater, 16), Order::Inverted),
            I16x8GeS => self.compare(signed(Greater, 16), Order::Both),
            I16x8GeU => self.compare(lanes(Greater, 16), Order::Both),
            I32x4Eq => self.apply(lanes(Equal, 32)),
            I32x4Ne => self.compare(lanes(Equal, 32), Order::Inverted),
            I32x4LtS => self.compare(signed(Greater, 32), Order::Swapped),
            I32x4LtU => self.compare(lanes(Greater, 32), Order::Swapped),
            I32x4GtS => self.apply(signed(Greater, 32)),
            I32x4GtU => self.apply(lanes(Greater, 32)),
            I32x4LeS => self.compare(signed(Greater, 32), Order::Inverted),
            I32x4LeU => self.compare(lanes(Greater, 32), Order::Inverted),
            I32x4GeS => self.compare(signed(Greater, 32), Order::Both),
            I32x4GeU => self.compare(lanes(Greater, 32), Order::Both),
            I64x2Eq => self.apply(lanes(Equal, 64)),
            I64x2Ne => self.compare(lanes(Equal, 64), Order::Inverted),
            I64x2LtS => self.compare(signed(Greater, 64), Order::Swapped),
            I64x2GtS => self.apply(signed(Greater, 64)),
            I64x2LeS => self.compare(signed(Greater, 64), Order::Inverted),
            I64x2GeS => self.compare(signed(Greater, 64), Order::Both),
            F32x4Eq => self.apply(lanes(Feq, 32)),
            F32x4Ne => self.compare(lanes(Feq, 32), Order::Inverted),
            F32x4Lt => self.apply(lanes(Flt, 32)),
            F32x4Gt => self.compare(lanes(Flt, 32), Order::Swapped),
            F32x4Le => self.apply(lanes(Fle, 32)),
            F32x4Ge => self.compare(lanes(Fle, 32), Order::Swapped),
            F64x2Eq => self.apply(lanes(Feq, 64)),
            F64x2Ne => self.compare(lanes(Feq, 64), Order::Inverted),
            F64x2Lt => self.apply(lanes(Flt, 64)),
            F64x2Gt => self.compare(lanes(Flt, 64), Order::Swapped),
            F64x2Le => self.apply(lanes(Fle, 64)),
            F64x2Ge => self.compare(lanes(Fle, 64), Order::Swapped),
            I8x16Abs => self.apply(lanes(Abs, 8)),
            I8x16Neg => self.negate(8),
            I8x16Popcnt => self.apply(lanes(BitCount, 8)),
            I8x16AllTrue => self.apply(lanes(AllTrue, 8)),
            I8x16Bitmask => self.apply(lanes(Bitmask, 8)),
            I8x16NarrowI16x8S => self.apply(signed(Narrow, 16)),
            I8x16NarrowI16x8U => self.apply(lanes(Narrow, 16)),
            I8x16Shl => self.apply(lanes(ShiftLeft, 8)),
            I8x16ShrS => self.apply(signed(ShiftRight, 8)),
            I8x16ShrU => self.apply(lanes(ShiftRight, 8)),
            I8x16Add => self.apply(lanes(Add, 8)),
            I8x16AddSatS => self.apply(signed(AddSaturating, 8)),
            I8x16AddSatU => self.apply(lanes(AddSaturating, 8)),
            I8x16Sub => self.apply(lanes(Subtract, 8)),
            I8x16SubSatS => self.apply(signed(SubtractSaturating, 8)),
            I8x16SubSatU => self.apply(lanes(SubtractSaturating, 8)),
            I8x16MinS => self.apply(signed(Min, 8)),
            I8x16MinU => self.apply(lanes(Min, 8)),
            I8x16MaxS => self.apply(signed(Max, 8)),
            I8x16MaxU => self.apply(lanes(Max, 8)),
            I8x16AvgrU => self.apply(lanes(Average, 8)),
            I16x8ExtAddPairwiseI8x16S => self.add_pairs(signed(ShiftRight, 16)),
            I16x8ExtAddPairwiseI8x16U => self.add_pairs(lanes(ShiftRight, 16)),
            I16x8Abs => self.apply(lanes(Abs, 16)),
            I16x8Neg => self.negate(16),
            I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => self.apply(signed(MultiplyQ15, 16)),
            I16x8AllTrue => self.apply(lanes(AllTrue, 16)),
            I16x8Bitmask => self.apply(lanes(Bitmask, 16)),
            I16x8NarrowI32x4S => self.apply(signed(Narrow, 32)),
            I16x8NarrowI32x4U => self.apply(lanes(Narrow, 32)),
            I16x8ExtendLowI8x16S => self.apply(signed(Extend, 8).at(0)),
            I16x8ExtendHighI8x16S => self.apply(signed(Extend, 8).at(1)),
            I16x8ExtendLowI8x16U => self.apply(lanes(Extend, 8).at(0)),
            I16x8ExtendHighI8x16U => self.apply(lanes(Extend, 8).at(1)),
            I16x8Shl => self.apply(lanes(ShiftLeft, 16)),
            I16x8ShrS => self.apply(signed(ShiftRight, 16)),
            I16x8ShrU => self.apply(lanes(ShiftRight, 16)),
            I16x8Add => self.apply(lanes(Add, 16)),
            I16x8AddSatS => self.apply(signed(AddSaturating, 16)),
            I16x8AddSatU => self.apply(lanes(AddSaturating, 16)),
            I16x8Sub => self.apply(lanes(Subtract, 16)),
            I16x8SubSatS => self.apply(signed(SubtractSaturating, 16)),
            I16x8SubSatU => self.apply(lanes(SubtractSaturating, 16)),
            I16x8Mul => self.apply(lanes(Multiply, 16)),
            I16x8MinS => self.apply(signed(Min, 16)),
            I16x8MinU => self.apply(lanes(Min, 16)),
            I16x8MaxS => self.apply(signed(Max, 16)),
            I16x8MaxU => self.apply(lanes(Max, 16)),
            I16x8AvgrU => self.apply(lanes(Average, 16)),
            I16x8ExtMulLowI8x16S => self.multiply_extended(signed(Extend, 8).at(0)),
            I16x8ExtMulHighI8x16S => self.multiply_extended(signed(Extend, 8).at(1)),
            I16x8ExtMulLowI8x16U => self.multiply_extended(lanes(Extend, 8).at(0)),
            I16x8ExtMulHighI8x16U => self.multiply_extended(lanes(Extend, 8).at(1)),
            I32x4ExtAddPairwiseI16x8S => self.add_pairs(signed(ShiftRight, 32)),
            I32x4ExtAddPairwiseI16x8U => self.add_pairs(lanes(ShiftRight, 32)),
            I32x4Abs => self.apply(lanes(Abs, 32)),
            I32x4Neg => self.negate(32),
            I32x4AllTrue => self.apply(lanes(AllTrue, 32)),
            I32x4Bitmask => self.apply(lanes(Bitmask, 32)),
            I32x4ExtendLowI16x8S => self.apply(signed(Extend, 16).at(0)),
            I32x4ExtendHighI16x8S => self.apply(signed(Extend, 16).at(1)),
            I32x4ExtendLowI16x8U => self.apply(lanes(Extend, 16).at(0)),
            I32x4ExtendHighI16x8U => self.apply(lanes(Extend, 16).at(1)),
            I32x4Shl => self.apply(lanes(ShiftLeft, 32)),
            I32x4ShrS => self.apply(signed(ShiftRight, 32)),
            I32x4ShrU => self.apply(lanes(ShiftRight, 32)),
            I32x4Add => self.apply(lanes(Add, 32)),
            I32x4Sub => self.apply(lanes(Subtract, 32)),
            I32x4Mul => self.apply(lanes(Multiply, 32)),
            I32x4MinS => self.apply(signed(Min, 32)),
            I32x4MinU => self.apply(lanes(Min, 32)),
            I32x4MaxS => self.apply(signed(Max, 32)),
            I32x4MaxU => self.apply(lanes(Max, 32)),
            I32x4DotI16x8S => self.apply(lanes(Dot, 16)),
            I32x4ExtMulLowI16x8S => self.multiply_extended(signed(Extend, 16).at(0)),
            I32x4ExtMulHighI16x8S => self.multiply_extended(signed(Extend, 16).at(1)),
            I32x4ExtMulLowI16x8U => self.multiply_extended(lanes(Extend, 16).at(0)),
            I32x4ExtMulHighI16x8U => self.multiply_extended(lanes(Extend, 16).at(1)),
            I64x2Abs => self.apply(lanes(Abs, 64)),
            I64x2Neg => self.negate(64),
            I64x2AllTrue => self.apply(lanes(AllTrue, 64)),
            I64x2Bitmask => self.apply(lanes(Bitmask, 64)),
            I64x2ExtendLowI32x4S => self.apply(signed(Extend, 32).at(0)),
            I64x2ExtendHighI32x4S => self.apply(signed(Extend, 32).at(1)),
            I64x2ExtendLowI32x4U => self.apply(lanes(Extend, 32).at(0)),
            I64x2ExtendHighI32x4U => self.apply(lanes(Extend, 32).at(1)),
            I64x2Shl => self.apply(lanes(ShiftLeft, 64)),
            I64x2ShrS => self.apply(signed(ShiftRight, 64)),
            I64x2ShrU => self.apply(lanes(ShiftRight, 64)),
            I64x2Add => self.apply(lanes(Add, 64)),
            I64x2Sub => self.apply(lanes(Subtract, 64)),
            I64x2Mul => self.apply(lanes(Multiply, 64)),
            I64x2ExtMulLowI32x4S => self.multiply_extended(signed(Extend, 32).at(0)),
            I64x2ExtMulHighI32x4S => self.multiply_extended(signed(Extend, 32).at(1)),
            I64x2ExtMulLowI32x4U => self.multiply_extended(lanes(Extend, 32).at(0)),
            I64x2ExtMulHighI32x4U => self.multiply_extended(lanes(Extend, 32).at(1)),
            F32x4Ceil => self.apply(lanes(Fceil, 32)),
            F32x4Floor => self.apply(lanes(Ffloor, 32)),
            F32x4Trunc => self.apply(lanes(Ftrunc, 32)),
            F32x4Nearest => self.apply(lanes(FroundEven, 32)),
            F32x4Abs => self.with_signs(AndNot, 32),
            F32x4Neg => self.with_signs(Xor, 32),
            F32x4Sqrt => self.apply(lanes(Fsqrt, 32)),
            F32x4Add => self.apply(lanes(Fadd, 32)),
            F32x4Sub => self.apply(lanes(Fsub, 32)),
            F32x4Mul => self.apply(lanes(Fmul, 32)),
            F32x4Div => self.apply(lanes(Fdiv, 32)),
            F32x4Min => self.apply(lanes(Fminimum, 32)),
            F32x4Max => self.apply(lanes(Fmaximum, 32)),
            F32x4PMin | F32x4RelaxedMin => self.apply(lanes(PseudoMin, 32)),
            F32x4PMax | F32x4RelaxedMax => self.apply(lanes(PseudoMax, 32)),
            F64x2Ceil => self.apply(lanes(Fceil, 64)),
            F64x2Floor => self.apply(lanes(Ffloor, 64)),
            F64x2Trunc => self.apply(lanes(Ftrunc, 64)),
            F64x2Nearest => self.apply(lanes(FroundEven, 64)),
            F64x2Abs => self.with_signs(AndNot, 64),
            F64x2Neg => self.with_signs(Xor, 64),
            F64x2Sqrt => self.apply(lanes(Fsqrt, 64)),
            F64x2Add => self.apply(lanes(Fadd, 64)),
            F64x2Sub => self.apply(lanes(Fsub, 64)),
            F64x2Mul => self.apply(lanes(Fmul, 64)),
            F64x2Div => self.apply(lanes(Fdiv, 64)),
            F64x2Min => self.apply(lanes(Fminimum, 64)),
            F64x2Max => self.apply(lanes(Fmaximum, 64)),
            F64x2PMin | F64x2RelaxedMin => self.apply(lanes(PseudoMin, 64)),
            F64x2PMax | F64x2RelaxedMax => self.apply(lanes(PseudoMax, 64)),
            I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => self.apply(signed(ToInteger, 32)),
            I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => self.apply(lanes(ToInteger, 32)),
            F32x4ConvertI32x4S => self.apply(signed(ToFloat, 32)),
            F32x4ConvertI32x4U => self.apply(lanes(ToFloat, 32)),
            I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => self.apply(signed(ToInteger, 64)),
            I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => self.apply(lanes(ToInteger, 64)),
            F64x2ConvertLowI32x4S => self.apply(signed(ToFloat, 64)),
            F64x2ConvertLowI32x4U => self.apply(lanes(ToFloat, 64)),
            F32x4DemoteF64x2Zero => self.apply(lanes(Demote, 64)),
            F64x2PromoteLowF32x4 => self.apply(lanes(Promote, 32)),
            F32x4RelaxedMadd => self.multiply_and(Fadd, 32),
            F32x4RelaxedNmadd => self.multiply_and(Fsub, 32),
            F64x2RelaxedMadd => self.multiply_and(Fadd, 64),
            F64x2RelaxedNmadd => self.multiply_and(Fsub, 64),
            I16x8RelaxedDotI8x16I7x16S => self.apply(lanes(DotBytes, 8)),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let addend = self.pop();
                let pairs = self.apply(lanes(DotBytes, 8));
                let ones = self.vector_constant(u128::MAX / 0xffff);
                let sums = self.simd(lanes(Dot, 16), &[pairs, ones]);
                self.simd(lanes(Add, 32), &[sums, addend])
            }
            _ => unreachable!("the validator allows no {operator:?}"),
        };
        self.push(result);
    }

    fn simd(&mut self, simd: Simd, operands: &[Value]) -> Value {
        let (_, result) = simd.signature().expect("the op has such lanes");
        self.builder.emit(Op::Simd, result, operands, simd.pack())
    }

    /// Emits an op on the top of the stack.
    fn apply(&mut self, simd: Simd) -> Value {
        let (types, _) = simd.signature().expect("the op has such lanes");
        let mut operands: Values = types.iter().map(|_| self.pop()).collect();
        operands.reverse();
        self.simd(simd, &operands)
    }

    fn halves(&mut self, bits: u128) -> [Value; 2] {
        [0, 64].map(|shift| self.builder.constant(Type::B64, (bits >> shift) as u64))
    }

    pub fn vector_constant(&mut self, bits: u128) -> Value {
        let halves = self.halves(bits);
        self.simd(lanes(Join, 64), &halves)
    }

    pub fn select_vector(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.simd(lanes(VectorOp::Select, 32), &[condition, if_true, if_false])
    }

    fn load_lane(&mut self, place: MemArg, op: VectorOp, vector: Option<Value>, lane: u8) -> Value {
        let simd = in_memory(place, op).at(lane);
        let scalar = self.load(place, Kind::of(Type::scalar(simd.bits), simd.float), false);
        self.simd(simd, &vector.into_iter().chain([scalar]).collect::<Values>())
    }

    fn load_low(&mut self, place: MemArg) -> Value {
        let zero = self.vector_constant(0);
        self.load_lane(place, Replace, Some(zero), 0)
    }

    fn load_extended(&mut self, place: MemArg, extend: Simd) -> Value {
        let low = self.load_low(place);
        self.simd(extend, &[low])
    }

    fn compare(&mut self, simd: Simd, order: Order) -> Value {
        let [a, b] = self.pop_two();
        let result = self.simd(simd, &if order == Order::Inverted { [a, b] } else { [b, a] });
        if order == Order::Swapped { result } else { self.simd(lanes(Not, 32), &[result]) }
    }

    fn negate(&mut self, bits: u8) -> Value {
        let operands = [self.vector_constant(0), self.pop()];
        self.simd(lanes(Subtract, bits), &operands)
    }

    /// A bitwise op with the sign bit of each lane.
    fn with_signs(&mut self, op: VectorOp, bits: u8) -> Value {
        let signs = (u128::MAX / u128::from(Type::scalar(bits).mask())) << (bits - 1);
        let (op, signs) = if op == AndNot { (And, !signs) } else { (op, signs) };
        let operands = [self.pop(), self.vector_constant(signs)];
        self.simd(lanes(op, 32), &operands)
    }

    /// Adds a product to the third operand, or subtracts it. Both steps round.
    fn multiply_and(&mut self, op: VectorOp, bits: u8) -> Value {
        let addend = self.pop();
        let product = self.apply(lanes(Fmul, bits));
        self.simd(lanes(op, bits), &[addend, product])
    }

    fn multiply_extended(&mut self, extend: Simd) -> Value {
        let operands = self.pop_two().map(|operand| self.simd(extend, &[operand]));
        self.simd(lanes(Multiply, extend.bits * 2), &operands)
    }

    /// Adds the two halves of each lane, extended as `shift` does.
    fn add_pairs(&mut self, shift: Simd) -> Value {
        let vector = self.pop();
        let count = self.builder.u32(u32::from(shift.bits) / 2);
        let raised = self.simd(lanes(ShiftLeft, shift.bits), &[vector, count]);
        let halves = [raised, vector].map(|half| self.simd(shift, &[half, count]));
        self.simd(lanes(Add, shift.bits), &halves)
    }
}

/// An op on the lanes that an access has the size of. As a float, a lane goes straight to and from a vector register.
fn in_memory(place: MemArg, op: VectorOp) -> Simd {
    Simd { float: place.max_align >= 2, ..lanes(op, 8 << place.max_align) }
}
