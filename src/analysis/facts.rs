//! What is known about a value's bits, its range, and its class as a float.

use bitflags::bitflags;

use crate::ir::{Op, Properties, Type, float, sign_extend};

bitflags! {
    /// What is known about a value, if it is read as a float.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FloatFacts: u8 {
        /// The sign bit is clear.
        const NOT_NEGATIVE = 1 << 0;
        /// It is a number, or infinite.
        const NOT_NAN = 1 << 1;
        /// It is finite, or NaN.
        const NOT_INFINITE = 1 << 2;
        /// At most 1 in magnitude, or NaN.
        const SMALL = 1 << 3;
        /// A whole number, infinite or NaN.
        const INTEGRAL = 1 << 4;
        /// Neither NaN nor infinite.
        const FINITE = Self::NOT_NAN.bits() | Self::NOT_INFINITE.bits();
        /// From +0 to 1.
        const UNIT = Self::FINITE.bits() | Self::NOT_NEGATIVE.bits() | Self::SMALL.bits();
    }
}

/// True of every lane of a value. Ranges include both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// The bits that can be one.
    pub possible: u64,
    /// The bits that must be one.
    pub ones: u64,
    /// The least and the greatest value, as an unsigned number.
    pub unsigned: (u64, u64),
    /// The same as a signed number.
    pub signed: (i64, i64),
    /// Its class as a float.
    pub float: FloatFacts,
}

pub(super) fn low_ones(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

impl Facts {
    #[inline]
    pub(crate) fn unknown(bits: u8) -> Facts {
        let mask = Type::scalar(bits).mask();
        let most = low_ones(u32::from(bits) - 1) as i64;
        Facts { possible: mask, ones: 0, unsigned: (0, mask), signed: (!most, most), float: FloatFacts::empty() }
    }

    pub(crate) fn constant(pattern: u64, bits: u8) -> Facts {
        let signed = sign_extend(pattern, bits);
        let mut facts = FloatFacts::empty();
        if bits >= 16 {
            let number = float::decode(pattern, bits);
            facts.set(FloatFacts::NOT_NEGATIVE, signed >= 0);
            facts.set(FloatFacts::NOT_NAN, !number.is_nan());
            facts.set(FloatFacts::NOT_INFINITE, !number.is_infinite());
            facts.set(FloatFacts::SMALL, number.abs() <= 1.0);
            facts.set(FloatFacts::INTEGRAL, number.trunc() == number);
        }
        Facts { possible: pattern, ones: pattern, unsigned: (pattern, pattern), signed: (signed, signed), float: facts }
    }

    /// What is true of both.
    pub(super) fn either(self, other: Facts) -> Facts {
        Facts {
            possible: self.possible | other.possible,
            ones: self.ones & other.ones,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
            float: self.float & other.float,
        }
    }

    /// Lets the bits and the two ranges sharpen each other.
    pub(super) fn tightened(mut self, bits: u8) -> Facts {
        let mask = Type::scalar(bits).mask();
        self.possible &= mask;
        self.ones &= mask;
        if self.signed.0 >= 0 {
            self.unsigned = (self.unsigned.0.max(self.signed.0 as u64), self.unsigned.1.min(self.signed.1 as u64));
        }
        self.unsigned = (self.unsigned.0.max(self.ones), self.unsigned.1.min(self.possible));
        self.possible &= low_ones(64 - self.unsigned.1.leading_zeros());
        if self.unsigned.1 <= mask >> 1 {
            self.signed = (self.signed.0.max(self.unsigned.0 as i64), self.signed.1.min(self.unsigned.1 as i64));
        } else if self.unsigned.0 > mask >> 1 {
            let low = sign_extend(self.unsigned.0, bits);
            let high = sign_extend(self.unsigned.1, bits);
            self.signed = (self.signed.0.max(low), self.signed.1.min(high));
        }
        self
    }

    fn constant_bits(self) -> Option<u64> {
        (self.possible == self.ones).then_some(self.ones)
    }

    /// What follows for an arithmetic op's result from what is known about its operands.
    pub(crate) fn of(op: Op, bits: u8, operand_bits: u8, [a, b, c]: &[Facts; 3]) -> Facts {
        let mut facts = Facts::unknown(bits);
        if op.is(Properties::FLOAT_RESULT) {
            facts.float = float_facts(op, bits, [a, b, c]);
            return facts;
        }
        let any = facts;
        let mask = facts.possible;
        let unsigned =
            |low: Option<u64>, high: Option<u64>| low.zip(high.filter(|&high| high <= mask)).unwrap_or(any.unsigned);
        let signed = |low: Option<i64>, high: Option<i64>| {
            low.zip(high).filter(|&(low, high)| low >= any.signed.0 && high <= any.signed.1).unwrap_or(any.signed)
        };
        let zeros_a = a.possible.trailing_zeros();
        let zeros_b = b.possible.trailing_zeros();
        let count = b.constant_bits().map(|count| count as u32 % u32::from(bits));
        match (op, count) {
            (Op::Bcsel, _) => return b.either(*c),
            (Op::Iadd, _) => {
                facts.unsigned =
                    unsigned(a.unsigned.0.checked_add(b.unsigned.0), a.unsigned.1.checked_add(b.unsigned.1));
                facts.signed = signed(a.signed.0.checked_add(b.signed.0), a.signed.1.checked_add(b.signed.1));
                // A carry can reach a bit only if it does so when every possible bit is set.
                facts.possible =
                    a.possible | b.possible | a.possible.wrapping_add(b.possible) ^ a.possible ^ b.possible;
            }
            (Op::Isub, _) => {
                facts.unsigned =
                    unsigned(a.unsigned.0.checked_sub(b.unsigned.1), a.unsigned.1.checked_sub(b.unsigned.0));
                facts.signed = signed(a.signed.0.checked_sub(b.signed.1), a.signed.1.checked_sub(b.signed.0));
                facts.possible = !low_ones(zeros_a.min(zeros_b));
            }
            (Op::Imul | Op::Umul24, _) => {
                facts.unsigned = unsigned(Some(0), a.unsigned.1.checked_mul(b.unsigned.1));
                facts.possible = !low_ones(zeros_a + zeros_b);
            }
            (Op::UmulHigh, _) => {
                facts.unsigned.1 = ((u128::from(a.unsigned.1) * u128::from(b.unsigned.1)) >> bits) as u64
            }
            // A result that is undefined may be anything, so also something that these allow.
            (Op::Udiv, _) if b.unsigned.0 > 0 => facts.unsigned.1 = a.unsigned.1 / b.unsigned.0,
            (Op::Umod, _) if b.unsigned.0 > 0 => facts.unsigned.1 = a.unsigned.1.min(b.unsigned.1 - 1),
            (Op::Imod, _) if b.signed.0 > 0 => facts.signed = (0, b.signed.1 - 1),
            (Op::Irem, _) if b.signed.0 > 0 => {
                facts.signed = (a.signed.0.clamp(1 - b.signed.1, 0), a.signed.1.clamp(0, b.signed.1 - 1))
            }
            (Op::Umin, _) => facts.unsigned = (a.unsigned.0.min(b.unsigned.0), a.unsigned.1.min(b.unsigned.1)),
            (Op::Umax, _) => facts.unsigned = (a.unsigned.0.max(b.unsigned.0), a.unsigned.1.max(b.unsigned.1)),
            (Op::Imin, _) => facts.signed = (a.signed.0.min(b.signed.0), a.signed.1.min(b.signed.1)),
            (Op::Imax, _) => facts.signed = (a.signed.0.max(b.signed.0), a.signed.1.max(b.signed.1)),
            (Op::Iand, _) => {
                (facts.possible, facts.ones, facts.unsigned.1) =
                    (a.possible & b.possible, a.ones & b.ones, a.unsigned.1.min(b.unsigned.1))
            }
            (Op::Ior, _) => (facts.possible, facts.ones) = (a.possible | b.possible, a.ones | b.ones),
            (Op::Ixor, _) => facts.possible = (a.possible | b.possible) & !(a.ones & b.ones),
            (Op::Inot, _) => (facts.possible, facts.ones) = (!a.ones, !a.possible),
            (Op::Ishl, Some(count)) => {
                facts.possible = a.possible << count;
                facts.ones = a.ones << count;
                facts.unsigned = unsigned(a.unsigned.0.checked_mul(1 << count), a.unsigned.1.checked_mul(1 << count));
            }
            (Op::Ishl, None) => facts.possible = !low_ones(zeros_a),
            (Op::Ushr, Some(count)) => {
                (facts.possible, facts.ones, facts.unsigned) =
                    (a.possible >> count, a.ones >> count, (a.unsigned.0 >> count, a.unsigned.1 >> count))
            }
            (Op::Ushr, None) => facts.unsigned.1 = a.unsigned.1,
            (Op::Ishr, Some(count)) => facts.signed = (a.signed.0 >> count, a.signed.1 >> count),
            (Op::Ubfe, _) if c.unsigned.1 < 32 => {
                facts.possible = low_ones(c.unsigned.1 as u32) & count.map_or(mask, |count| a.possible >> count)
            }
            (Op::Ibfe, _) if c.unsigned.1 < 32 => {
                facts.signed =
                    (-1 << c.unsigned.1.saturating_sub(1), low_ones(c.unsigned.1.saturating_sub(1) as u32) as i64)
            }
            (Op::BitCount, _) => facts.unsigned.1 = a.possible.count_ones().into(),
            (Op::LeadingZeros | Op::TrailingZeros, _) => facts.unsigned.1 = operand_bits.into(),
            (Op::FindLsb | Op::UfindMsb | Op::IfindMsb, _) => facts.signed = (-1, i64::from(operand_bits) - 1),
            (Op::U2u, _) => {
                (facts.possible, facts.ones, facts.unsigned) =
                    (a.possible, a.ones, unsigned(Some(a.unsigned.0), Some(a.unsigned.1)))
            }
            (Op::I2i, _) => facts.signed = signed(Some(a.signed.0), Some(a.signed.1)),
            (Op::Pack, _) => {
                (facts.possible, facts.ones) =
                    (a.possible | b.possible << operand_bits, a.ones | b.ones << operand_bits)
            }
            (Op::HighHalf, _) => (facts.possible, facts.ones) = (a.possible >> bits, a.ones >> bits),
            _ => {}
        }
        facts.tightened(bits)
    }
}

/// Arithmetic gives a NaN whose sign bit is clear.
fn float_facts(op: Op, bits: u8, [a, b, c]: [&Facts; 3]) -> FloatFacts {
    use FloatFacts as F;
    let when = |condition: bool, facts: F| if condition { facts } else { F::empty() };
    let both = a.float & b.float;
    let is_whole_range = bits > 16 || a.unsigned.1 <= 65504;
    let a = a.float;
    let b = b.float;
    match op {
        Op::Fneg => a - F::NOT_NEGATIVE,
        Op::Fabs => a | F::NOT_NEGATIVE,
        Op::Fsat => F::UNIT | a & F::INTEGRAL,
        Op::Fadd => both & (F::NOT_NEGATIVE | F::INTEGRAL) | when(both.contains(F::FINITE), F::NOT_NAN),
        Op::Fsub => {
            both & F::INTEGRAL
                | when(both.contains(F::FINITE), F::NOT_NAN)
                | when(both.contains(F::UNIT), F::UNIT - F::NOT_NEGATIVE)
        }
        Op::Fmul => {
            both & (F::NOT_NEGATIVE | F::INTEGRAL | F::SMALL)
                | when(both.contains(F::FINITE), F::NOT_NAN | when((a | b).contains(F::SMALL), F::FINITE))
        }
        Op::Ffma => both & c.float & (F::NOT_NEGATIVE | F::INTEGRAL),
        Op::Fmin => {
            both | (a | b) & F::NOT_NAN
                | when(both.contains(F::NOT_NEGATIVE) && (a.contains(F::UNIT) || b.contains(F::UNIT)), F::UNIT)
        }
        Op::Fmax => {
            both | when([a, b].iter().any(|side| side.contains(F::NOT_NEGATIVE | F::NOT_NAN)), F::NOT_NEGATIVE)
                | (a | b) & F::NOT_NAN
        }
        Op::Ffloor | Op::Fceil | Op::Ftrunc | Op::FroundEven => a | F::INTEGRAL,
        Op::Ffract => F::NOT_NEGATIVE | F::SMALL | F::NOT_INFINITE | when(a.contains(F::FINITE), F::NOT_NAN),
        Op::Fsqrt => {
            a & (F::NOT_NEGATIVE | F::SMALL | F::NOT_INFINITE) | when(a.contains(F::NOT_NEGATIVE), a & F::NOT_NAN)
        }
        Op::Frcp | Op::Frsq => a & F::NOT_NEGATIVE,
        Op::Fexp2 => F::NOT_NEGATIVE | a & F::NOT_NAN,
        Op::F2f => a - F::NOT_INFINITE,
        Op::U2f => F::NOT_NEGATIVE | F::NOT_NAN | F::INTEGRAL | when(is_whole_range, F::FINITE),
        Op::I2f => F::NOT_NAN | F::INTEGRAL | when(is_whole_range, F::FINITE),
        _ => F::empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Denormals, evaluate};

    fn allows(facts: Facts, value: u64, bits: u8) -> bool {
        let exact = Facts::constant(value, bits);
        // These two say nothing of a NaN or an infinity.
        let is_special = bits >= 16 && !float::decode(value, bits).is_finite();
        let is_nan = is_special && float::decode(value, bits).is_nan();
        let mut float = exact.float;
        float.set(FloatFacts::INTEGRAL, is_special || float.contains(FloatFacts::INTEGRAL));
        float.set(FloatFacts::SMALL, is_nan || float.contains(FloatFacts::SMALL));
        facts.either(Facts { float, ..exact }) == facts
    }

    #[test]
    fn facts_hold_for_every_result_of_every_op() {
        let mut random = fastrand::Rng::with_seed(7);
        let numbers = [0.0, -0.0, 0.25, 1.0, -1.0, 3.0, 65504.0, 1e38, 1e-40, f64::INFINITY, f64::NAN];
        for op in Op::ALL.iter().copied().filter(|op| op.is(Properties::ARITHMETIC)) {
            for _ in 0..3000 {
                let is_float = op.is(Properties::FLOAT_OPERANDS);
                let shared = [16, 32, if is_float { 32 } else { 8 }][random.usize(..3)];
                let bits = op.result_size().resolve(shared).unwrap_or(16 << random.u8(..3));
                let sizes = op.operand_sizes();
                let size = |index: usize| sizes.get(index).map_or(32, |size| size.resolve(shared).unwrap());
                let pairs = [0, 1, 2].map(|index| {
                    let shift = random.u32(..64);
                    [(); 2].map(|()| match random.u8(..4) {
                        _ if is_float => float::encode(numbers[random.usize(..numbers.len())], size(index)),
                        0 => !(random.u64(..) >> shift),
                        _ => random.u64(..) >> shift,
                    } & Type::scalar(size(index)).mask())
                });
                let known = [0, 1, 2].map(|index| {
                    Facts::constant(pairs[index][0], size(index))
                        .either(Facts::constant(pairs[index][random.usize(..2)], size(index)))
                });
                let facts = Facts::of(op, bits, size(0), &known);
                let operands = pairs.map(|pair| pair[0]);
                let result = evaluate(op, bits, size(0), operands, Denormals::FLUSH_32);
                assert!(
                    result.is_none_or(|result| allows(facts, result, bits)),
                    "{op:?} {operands:x?} gives {result:x?}, not {facts:x?}"
                );
            }
        }
    }
}
