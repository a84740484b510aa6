//! Arithmetic on 128-bit vectors. Where a level lacks an instruction, a few of SSE2's stand for it.

use super::{Held, Selector};
use crate::back::x86::Cpu;
use crate::back::x86::isa;
use crate::back::x86::isa::{Alu, Condition, Opcode, Predicate, Shift};
use crate::back::x86::mir::{Class, Reg};
use crate::ir::module::{Simd, VectorOp};
use crate::ir::{Op, Type, Value, float};

/// The place of a lane size in a list of opcodes.
pub(super) fn size_index(bits: u8) -> usize {
    bits.trailing_zeros() as usize - 3
}

impl Selector<'_> {
    pub fn simd(&mut self, value: Value) -> Held {
        use VectorOp::*;
        let simd @ Simd { op, bits, signed, .. } = self.function.fields(value);
        if op <= Select {
            return self.move_lanes(value, simd);
        }
        let size = size_index(bits);
        let sign = usize::from(signed);
        let a = self.vector(self.operand(value, 0));
        let is_binary = self.function.operands(value).len() > 1 && !matches!(op, ShiftLeft | ShiftRight);
        let b = if is_binary { self.vector(self.operand(value, 1)) } else { a };
        Held::vector(match op {
            AnyTrue | AllTrue | Bitmask => return Held::general(self.summarize(op, bits, a)),
            Not => self.with_lanes(isa::XOR, a, 8, 0xff),
            And => self.tied(isa::AND, a, b),
            AndNot => self.tied(isa::ANDN, b, a),
            Or => self.tied(isa::OR, a, b),
            Xor => self.tied(isa::XOR, a, b),
            BitSelect => {
                let mask = self.vector(self.operand(value, 2));
                self.blend(mask, a, b)
            }
            Equal => self.equal(bits, a, b),
            Greater => self.greater(bits, signed, a, b),
            Add => self.tied(isa::PADD[size], a, b),
            Subtract => self.tied(isa::PSUB[size], a, b),
            Multiply => self.multiply_lanes(bits, a, b),
            Abs if bits < 64 && self.has(Cpu::Sse41) => self.fresh(isa::PABS[size], Class::Vector, a),
            Abs => {
                let signs = self.signs(bits, a);
                let flipped = self.tied(isa::XOR, a, signs);
                self.tied(isa::PSUB[size], flipped, signs)
            }
            Min | Max => match if op == Min { isa::PMIN } else { isa::PMAX }[sign][size] {
                opcode if self.has_opcode(opcode) => self.tied(opcode, a, b),
                _ => {
                    let is_greater = self.greater(bits, signed, a, b);
                    if op == Min { self.blend(is_greater, b, a) } else { self.blend(is_greater, a, b) }
                }
            },
            AddSaturating => self.tied(isa::PADD_SATURATING[sign].plus(size as u8), a, b),
            SubtractSaturating => self.tied(isa::PSUB_SATURATING[sign].plus(size as u8), a, b),
            Average => self.tied(isa::PAVG[size], a, b),
            BitCount => [(1, 0x55), (2, 0x33), (4, 0x0f)].into_iter().fold(a, |counts, (step, mask)| {
                let shifted = self.shift_lanes_by(Shift::Right, 16, counts, step);
                let [even, odd] = [counts, shifted].map(|half| self.with_lanes(isa::AND, half, 8, mask));
                self.tied(isa::PADD[0], even, odd)
            }),
            ShiftLeft | ShiftRight => {
                let right = if signed { Shift::Arithmetic } else { Shift::Right };
                let count = self.general(self.operand(value, 1));
                self.shift_lanes(if op == ShiftLeft { Shift::Left } else { right }, bits, a, count)
            }
            Narrow if bits == 16 => self.tied(isa::PACK_WORDS[sign], a, b),
            Narrow if self.has_opcode(isa::PACK_DWORDS[sign]) => self.tied(isa::PACK_DWORDS[sign], a, b),
            Narrow => {
                let [a, b] = [a, b].map(|half| {
                    let signs = self.signs(32, half);
                    let positive = self.tied(isa::ANDN, signs, half);
                    self.with_lanes(isa::PSUB[2], positive, 32, 0x8000)
                });
                let packed = self.tied(isa::PACK_DWORDS[1], a, b);
                self.with_lanes(isa::XOR, packed, 16, 0x8000)
            }
            Extend if simd.lane == 0 && self.has(Cpu::Sse41) => self.fresh(isa::PMOVX[sign][size], Class::Vector, a),
            Extend => {
                let upper = if signed { self.signs(bits, a) } else { self.program.pooled(0) };
                self.tied(if simd.lane == 0 { isa::PUNPCKL } else { isa::PUNPCKH }[size], a, upper)
            }
            Dot => self.tied(isa::PMADDWD, a, b),
            DotBytes if self.has(Cpu::Sse41) => self.tied(isa::PMADDUBSW, b, a),
            DotBytes => {
                let raised = [a, b].map(|bytes| self.shift_lanes_by(Shift::Left, 16, bytes, 8));
                let [even, odd] = [raised, [a, b]].map(|[signed, unsigned]| {
                    let signed = self.shift_lanes_by(Shift::Arithmetic, 16, signed, 8);
                    let unsigned = self.shift_lanes_by(Shift::Right, 16, unsigned, 8);
                    self.tied(isa::PMULLW, signed, unsigned)
                });
                self.tied(isa::PADD_SATURATING[1].plus(1), even, odd)
            }
            MultiplyQ15 => self.multiply_q15(a, b),
            Feq => self.float_mask(Predicate::Equal, bits, a, b),
            Flt => self.float_mask(Predicate::Less, bits, a, b),
            Fle => self.float_mask(Predicate::LessOrEqual, bits, a, b),
            Fadd => self.tied(isa::ADD.packed(bits), a, b),
            Fsub => self.tied(isa::SUBTRACT.packed(bits), a, b),
            Fmul => self.tied(isa::MULTIPLY.packed(bits), a, b),
            Fdiv => self.tied(isa::DIVIDE.packed(bits), a, b),
            Fsqrt => self.fresh(isa::SQRT.packed(bits), Class::Vector, a),
            Fminimum | Fmaximum => self.float_extreme(op == Fminimum, bits, a, b),
            PseudoMin => self.tied(isa::MIN.packed(bits), b, a),
            PseudoMax => self.tied(isa::MAX.packed(bits), b, a),
            Fceil => self.round(Op::Fceil, bits, a),
            Ffloor => self.round(Op::Ffloor, bits, a),
            Ftrunc => self.round(Op::Ftrunc, bits, a),
            FroundEven => self.round(Op::FroundEven, bits, a),
            ToInteger if bits == 32 => self.singles_to_integers(signed, a),
            ToInteger => self.doubles_to_integers(signed, a),
            ToFloat if signed => self.fresh(if bits == 32 { isa::CVTDQ2PS } else { isa::CVTDQ2PD }, Class::Vector, a),
            ToFloat if bits == 64 => self.unsigned_to_doubles(a),
            ToFloat => {
                // Each half converts exactly, so only their sum rounds.
                let halves = [self.with_lanes(isa::AND, a, 32, 0xffff), self.shift_lanes_by(Shift::Right, 32, a, 16)];
                let [low, high] = halves.map(|half| self.fresh(isa::CVTDQ2PS, Class::Vector, half));
                let high = self.with_number(isa::MULTIPLY, high, 32, 65536.0);
                self.tied(isa::ADD, high, low)
            }
            Demote | Promote => self.fresh(isa::CVT_FLOAT.packed(bits), Class::Vector, a),
            Join | Splat | Extract | Replace | Shuffle | Swizzle | Select => unreachable!("these move lanes"),
        })
    }

    /// Whatever has the escape `0f 38` came after SSE2.
    fn has_opcode(&self, opcode: Opcode) -> bool {
        opcode.map == 1 || self.has(Cpu::Sse41)
    }

    pub fn permute(&mut self, vector: Reg, [a, b, c, d]: [i32; 4]) -> Reg {
        self.fresh_with(isa::PSHUFD, Class::Vector, vector, a | b << 2 | c << 4 | d << 6)
    }

    fn summarize(&mut self, op: VectorOp, bits: u8, vector: Reg) -> Reg {
        let zero = self.program.pooled(0);
        let (opcode, signs) = match (op, bits) {
            (VectorOp::Bitmask, 8) => (isa::PMOVMSKB, vector),
            (VectorOp::Bitmask, 16) => (isa::PMOVMSKB, self.tied(isa::PACK_WORDS[1], vector, zero)),
            (VectorOp::Bitmask, _) => (isa::MOVMSK.packed(bits), vector),
            _ => (isa::PMOVMSKB, self.equal(bits, vector, zero)),
        };
        let mask = self.fresh(opcode, Class::General, signs);
        if op == VectorOp::Bitmask {
            return mask;
        }
        self.effect_with(Alu::Compare.immediate(), mask, if op == VectorOp::AnyTrue { 0xffff } else { 0 });
        self.flag(Condition::EQUAL.holding(op == VectorOp::AllTrue))
    }

    fn equal(&mut self, bits: u8, a: Reg, b: Reg) -> Reg {
        if self.has_opcode(isa::PCMPEQ[size_index(bits)]) {
            return self.tied(isa::PCMPEQ[size_index(bits)], a, b);
        }
        let halves = self.tied(isa::PCMPEQ[2], a, b);
        let swapped = self.permute(halves, [1, 0, 3, 2]);
        self.tied(isa::AND, halves, swapped)
    }

    fn greater(&mut self, bits: u8, is_signed: bool, a: Reg, b: Reg) -> Reg {
        let [a, b] =
            [a, b].map(|it| if is_signed { it } else { self.with_lanes(isa::XOR, it, bits, float::sign_bit(bits)) });
        if bits < 64 || self.has(Cpu::Avx2) {
            return self.tied(isa::PCMPGT[size_index(bits)], a, b);
        }
        // Where the high halves are equal, the borrow of the low ones fills the high half of the difference.
        let difference = self.tied(isa::PSUB[3], b, a);
        let are_equal = self.tied(isa::PCMPEQ[2], a, b);
        let by_low = self.tied(isa::AND, difference, are_equal);
        let by_high = self.tied(isa::PCMPGT[2], a, b);
        let either = self.tied(isa::OR, by_low, by_high);
        self.permute(either, [1, 1, 3, 3])
    }

    /// Each lane filled with its sign.
    fn signs(&mut self, bits: u8, vector: Reg) -> Reg {
        let zero = self.program.pooled(0);
        let signs = self.tied(isa::PCMPGT[size_index(bits).min(2)], zero, vector);
        if bits == 64 { self.permute(signs, [1, 1, 3, 3]) } else { signs }
    }

    fn multiply_lanes(&mut self, bits: u8, a: Reg, b: Reg) -> Reg {
        match bits {
            16 => return self.tied(isa::PMULLW, a, b),
            32 if self.has(Cpu::Sse41) => return self.tied(isa::PMULLD, a, b),
            _ => {}
        }
        let [high_a, high_b] = [a, b].map(|factor| self.permute(factor, [1, 1, 3, 3]));
        let low = self.tied(isa::PMULUDQ, a, b);
        if bits == 32 {
            let high = self.tied(isa::PMULUDQ, high_a, high_b);
            let [even, odd] = [low, high].map(|products| self.permute(products, [0, 2, 0, 0]));
            return self.tied(isa::PUNPCKL[2], even, odd);
        }
        let crossed = [self.tied(isa::PMULUDQ, high_a, b), self.tied(isa::PMULUDQ, high_b, a)];
        let crossed = self.tied(isa::PADD[3], crossed[0], crossed[1]);
        let high = self.shift_lanes_by(Shift::Left, 64, crossed, 32);
        self.tied(isa::PADD[3], low, high)
    }

    fn multiply_q15(&mut self, a: Reg, b: Reg) -> Reg {
        if self.has(Cpu::Sse41) {
            // Only -1 times -1 overflows, and nothing else gives 0x8000.
            let product = self.tied(isa::PMULHRSW, a, b);
            let overflowed = self.with_lanes(isa::PCMPEQ[1], product, 16, 0x8000);
            return self.tied(isa::XOR, product, overflowed);
        }
        let low = self.tied(isa::PMULLW, a, b);
        let high = self.tied(isa::PMULHW, a, b);
        let [first, second] = [isa::PUNPCKL[1], isa::PUNPCKH[1]].map(|unpack| {
            let products = self.tied(unpack, low, high);
            let rounded = self.with_lanes(isa::PADD[2], products, 32, 0x4000);
            self.shift_lanes_by(Shift::Arithmetic, 32, rounded, 15)
        });
        self.tied(isa::PACK_DWORDS[1], first, second)
    }

    fn shift_lanes_by(&mut self, shift: Shift, bits: u8, vector: Reg, count: i32) -> Reg {
        self.in_place(shift.packed(bits)[1], vector, count)
    }

    fn shift_lanes(&mut self, shift: Shift, bits: u8, vector: Reg, count: Reg) -> Reg {
        let count = match self.bits_of(count.into()) {
            Some(constant) => Ok(constant as i32 & (i32::from(bits) - 1)),
            None => {
                let masked = self.alu_constant(Alu::And, false, count, u64::from(bits) - 1);
                Err(self.fresh(isa::MOVD_TO_VECTOR, Class::Vector, masked))
            }
        };
        let apply = |selector: &mut Self, shift: Shift, bits: u8, vector: Reg| match count {
            Ok(constant) => selector.shift_lanes_by(shift, bits, vector, constant),
            Err(register) => selector.tied(shift.packed(bits)[0], vector, register),
        };
        match (bits, shift) {
            // Bytes are shifted as words.
            (8, _) => {
                let is_signed = shift == Shift::Arithmetic;
                let upper = if is_signed { self.signs(8, vector) } else { self.program.pooled(0) };
                let [low, high] = [isa::PUNPCKL[0], isa::PUNPCKH[0]].map(|unpack| {
                    let words = self.tied(unpack, vector, upper);
                    let shifted = apply(self, shift, 16, words);
                    if shift == Shift::Left { self.with_lanes(isa::AND, shifted, 16, 0xff) } else { shifted }
                });
                self.tied(isa::PACK_WORDS[usize::from(is_signed)], low, high)
            }
            (64, Shift::Arithmetic) => {
                let signs = self.signs(64, vector);
                let flipped = self.tied(isa::XOR, vector, signs);
                let shifted = apply(self, Shift::Right, 64, flipped);
                self.tied(isa::XOR, shifted, signs)
            }
            _ => apply(self, shift, bits, vector),
        }
    }

    /// With zero for NaN, and for an unsigned conversion also for what is negative.
    fn without_nan(&mut self, is_signed: bool, bits: u8, vector: Reg) -> Reg {
        if !is_signed {
            return self.with_number(isa::MAX, vector, bits, 0.0);
        }
        let is_number = self.float_mask(Predicate::Ordered, bits, vector, vector);
        self.tied(isa::AND, vector, is_number)
    }

    /// The instruction gives the sign bit alone for whatever is out of range.
    fn singles_to_integers(&mut self, is_signed: bool, vector: Reg) -> Reg {
        let numbers = self.without_nan(is_signed, 32, vector);
        let converted = self.fresh(isa::CVTTPS2DQ, Class::Vector, numbers);
        let limit = self.lanes(32, float::encode(2f64.powi(32 - i32::from(is_signed)), 32));
        let overflows = self.float_mask(Predicate::LessOrEqual, 32, limit, numbers);
        if is_signed {
            return self.tied(isa::XOR, converted, overflows);
        }
        let lowered = self.with_number(isa::SUBTRACT, numbers, 32, 2f64.powi(31));
        let rest = self.fresh(isa::CVTTPS2DQ, Class::Vector, lowered);
        let is_large = self.signs(32, converted);
        let rest = self.tied(isa::AND, rest, is_large);
        let whole = self.tied(isa::OR, converted, rest);
        self.tied(isa::OR, whole, overflows)
    }

    fn doubles_to_integers(&mut self, is_signed: bool, vector: Reg) -> Reg {
        let numbers = self.without_nan(is_signed, 64, vector);
        let clamped = self.with_number(isa::MIN, numbers, 64, (Type::B32.mask() >> u32::from(is_signed)) as f64);
        if is_signed {
            return self.fresh(isa::CVTTPD2DQ, Class::Vector, clamped);
        }
        let whole = self.round(Op::Ftrunc, 64, clamped);
        let raised = self.with_number(isa::ADD, whole, 64, 2f64.powi(52));
        let zero = self.program.pooled(0);
        self.tied_with(isa::SHUFPS, raised, zero, 0b1000)
    }
}
