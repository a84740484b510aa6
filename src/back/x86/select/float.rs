//! Scalar floats, and the sequences that they share with vectors of floats.

use super::{Held, Selector};
use crate::back::x86::Cpu;
use crate::back::x86::abi::Helper;
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Opcode, Predicate, Shift};
use crate::back::x86::mir::{Class, Reg};
use crate::ir::module::Kind;
use crate::ir::{Op, Type, Value, float};

impl Selector<'_> {
    pub fn float(&mut self, value: Value) -> Option<Held> {
        let op = self.function.op(value);
        let bits = self.function.ty(value).bits;
        let source = self.operand(value, 0);
        let from = self.function.ty(source).bits;
        let opcode = match op {
            Op::Fadd => isa::ADD,
            Op::Fsub => isa::SUBTRACT,
            Op::Fmul => isa::MULTIPLY,
            Op::Fdiv => isa::DIVIDE,
            Op::I2f | Op::U2f => return Some(self.integer_to_float(op == Op::I2f, source, bits)),
            Op::F2iInRange | Op::F2uInRange => return Some(self.float_to_integer(op == Op::F2iInRange, source, bits)),
            _ => {
                let a = self.vector(source);
                let b = if op.operand_sizes().len() > 1 { self.vector(self.operand(value, 1)) } else { a };
                return Some(Held::vector(match op {
                    Op::FsqrtExact => self.tied(isa::SQRT.scalar(bits), a, a),
                    Op::F2f if from != bits => self.tied(isa::CVT_FLOAT.scalar(from), a, a),
                    Op::Fneg => self.with_lanes(isa::XOR, a, bits, float::sign_bit(bits)),
                    Op::Fabs => self.with_lanes(isa::AND, a, bits, float::sign_bit(bits) - 1),
                    Op::Fcopysign => {
                        let magnitude = self.with_lanes(isa::AND, a, bits, float::sign_bit(bits) - 1);
                        self.with_sign_of(magnitude, b, bits)
                    }
                    Op::Fminimum | Op::Fmaximum => self.float_extreme(op == Op::Fminimum, bits, a, b),
                    Op::Ffloor | Op::Fceil | Op::Ftrunc | Op::FroundEven => self.round(op, bits, a),
                    Op::Frem => {
                        let kind = Kind::of(Type::scalar(bits), true);
                        self.helper(Helper::FloatRemainder, bits, &[a, b].map(|it| (kind, Held::vector(it))), kind)
                            .vector
                    }
                    _ => return None,
                }));
            }
        };
        let [a, b] = self.ordered_operands(value);
        let first = self.vector(a);
        let operand = self.foldable(b, Class::Vector);
        Some(Held::vector(self.tied(opcode.scalar(bits), first, operand)))
    }

    /// A constant with the same bits in every lane.
    pub fn lanes(&mut self, bits: u8, pattern: u64) -> Reg {
        let mask = Type::scalar(bits).mask();
        self.program.pooled(u128::MAX / u128::from(mask) * u128::from(pattern & mask))
    }

    pub fn with_lanes(&mut self, opcode: Opcode, vector: Reg, bits: u8, pattern: u64) -> Reg {
        let constant = self.lanes(bits, pattern);
        self.tied(opcode, vector, constant)
    }

    pub fn with_number(&mut self, opcode: Opcode, vector: Reg, bits: u8, number: f64) -> Reg {
        self.with_lanes(opcode.packed(bits), vector, bits, float::encode(number, bits))
    }

    pub fn float_mask(&mut self, predicate: Predicate, bits: u8, a: Reg, b: Reg) -> Reg {
        self.tied_with(isa::CMP.packed(bits), a, b, predicate as i32)
    }

    /// The bits of the first where the mask has ones, else those of the second.
    pub fn blend(&mut self, mask: Reg, if_set: Reg, if_clear: Reg) -> Reg {
        let set = self.tied(isa::AND, if_set, mask);
        let clear = self.tied(isa::ANDN, mask, if_clear);
        self.tied(isa::OR, set, clear)
    }

    fn with_sign_of(&mut self, magnitude: Reg, signed: Reg, bits: u8) -> Reg {
        let sign = self.with_lanes(isa::AND, signed, bits, float::sign_bit(bits));
        self.tied(isa::OR, magnitude, sign)
    }

    /// The instruction ignores the sign of zero and gives its second operand for NaN, so it is made both ways round.
    pub fn float_extreme(&mut self, is_minimum: bool, bits: u8, a: Reg, b: Reg) -> Reg {
        let (opcode, join) = if is_minimum { (isa::MIN, isa::OR) } else { (isa::MAX, isa::AND) };
        let [one_way, other_way] = [[a, b], [b, a]].map(|[a, b]| self.tied(opcode.packed(bits), a, b));
        let extreme = self.tied(join, one_way, other_way);
        let is_nan = self.float_mask(Predicate::Unordered, bits, a, b);
        let nan = self.lanes(bits, float::encode(f64::NAN, bits));
        self.blend(is_nan, nan, extreme)
    }

    /// Without SSE4.1, adding a large power of two and taking it away again leaves the nearest integer.
    pub fn round(&mut self, op: Op, bits: u8, value: Reg) -> Reg {
        if self.has(Cpu::Sse41) {
            let mode = [Op::FroundEven, Op::Ffloor, Op::Fceil, Op::Ftrunc].iter().position(|&other| other == op);
            return self.fresh_with(isa::ROUND.plus(bits / 64), Class::Vector, value, mode.unwrap_or(0) as i32);
        }
        let large = self.lanes(bits, float::encode(2f64.powi(if bits == 64 { 52 } else { 23 }), bits));
        let magnitude = self.with_lanes(isa::AND, value, bits, float::sign_bit(bits) - 1);
        let may_have_fraction = self.float_mask(Predicate::Less, bits, magnitude, large);
        let large = self.tied(isa::AND, may_have_fraction, large);
        let raised = self.tied(isa::ADD.packed(bits), magnitude, large);
        let whole = self.tied(isa::SUBTRACT.packed(bits), raised, large);
        let nearest = if op == Op::Ftrunc { whole } else { self.with_sign_of(whole, value, bits) };
        let (lesser, greater, step) = match op {
            Op::Ftrunc => (magnitude, nearest, isa::SUBTRACT),
            Op::Ffloor => (value, nearest, isa::SUBTRACT),
            Op::Fceil => (nearest, value, isa::ADD),
            _ => return nearest,
        };
        let went_too_far = self.float_mask(Predicate::Less, bits, lesser, greater);
        let one = self.with_lanes(isa::AND, went_too_far, bits, float::encode(1.0, bits));
        let corrected = self.tied(step.packed(bits), nearest, one);
        self.with_sign_of(corrected, value, bits)
    }

    /// The instruction keeps the other lanes of its result, so they are taken from a zero and wait for nothing.
    fn convert_signed(&mut self, integer: Reg, is_wide: bool, bits: u8) -> Reg {
        let zero = self.program.pooled(0);
        self.tied(isa::CVT_FROM_INTEGER.scalar(bits).wide(is_wide), zero, integer)
    }

    fn integer_to_float(&mut self, is_signed: bool, source: Value, bits: u8) -> Held {
        let halves @ [integer, _] = self.halves(source);
        let is_wide = self.is_wide(source);
        if self.is_pair(source) {
            let helper = if is_signed { Helper::SignedToFloat } else { Helper::UnsignedToFloat };
            return self.helper(helper, bits, &[(Kind::I64, Held::pair(halves))], Kind::of(Type::scalar(bits), true));
        }
        Held::vector(if is_signed || !is_wide && self.machine.is_64() {
            self.convert_signed(integer, is_wide || !is_signed, bits)
        } else if is_wide {
            // Too large to pass for signed, it is halved. The lowest bit stays, so that it still rounds the same.
            let half = self.shift_by(Shift::Right, true, integer, 1);
            let odd = self.alu_constant(Alu::And, true, integer, 1);
            let half = self.alu(Alu::Or, true, half, odd);
            let [small, half] = [integer, half].map(|it| self.convert_signed(it, true, bits));
            let large = self.tied(isa::ADD.scalar(bits), half, half);
            self.effect(isa::TEST.wide(true), integer, integer);
            self.choose(Condition::SIGN, large, small, false)
        } else {
            let lane = self.general_to_vector(halves, 32);
            let double = self.unsigned_to_doubles(lane);
            if bits == 64 { double } else { self.tied(isa::CVT_FLOAT.scalar(64), double, double) }
        })
    }

    /// The low two lanes. Under the exponent of 2^52, an integer's bits are those of its sum with that.
    pub fn unsigned_to_doubles(&mut self, vector: Reg) -> Reg {
        let raised = self.with_lanes(isa::PUNPCKL[2], vector, 32, 0x4330_0000);
        self.with_number(isa::SUBTRACT, raised, 64, 2f64.powi(52))
    }

    fn float_to_integer(&mut self, is_signed: bool, source: Value, bits: u8) -> Held {
        let value = self.vector(source);
        let from = self.function.ty(source);
        let is_wide = bits == 64;
        if is_wide && !self.machine.is_64() {
            let helper = if is_signed { Helper::FloatToSigned } else { Helper::FloatToUnsigned };
            return self.helper(helper, from.bits, &[(Kind::of(from, true), Held::vector(value))], Kind::I64);
        }
        let opcode = isa::CVTT_TO_INTEGER.scalar(from.bits).wide(is_wide);
        let small = self.fresh(opcode, Class::General, value);
        if is_signed {
            return Held::general(small);
        }
        // What is too large for a signed integer gives the sign bit alone, and the other bits come from a second try.
        let lowered = self.with_number(isa::SUBTRACT, value, from.bits, 2f64.powi(i32::from(bits) - 1));
        let rest = self.fresh(opcode, Class::General, lowered);
        let is_large = self.shift_by(Shift::Arithmetic, is_wide, small, 63);
        let rest = self.alu(Alu::And, is_wide, rest, is_large);
        Held::general(self.alu(Alu::Or, is_wide, small, rest))
    }
}
