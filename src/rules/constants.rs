//! Constants that a rule computes from those that it matched.

use crate::ir::{Type, float, sign_extend};

/// A function of one argument. The magic numbers have their argument's size; the others fit where they stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// The size in bits of any value.
    Width,
    /// The position of the highest one.
    Log2,
    /// For `b` no power of two: `a / b = umul_high(a, short_magic(b)) >> log2(b)`, if `has_short_magic(b)`.
    ShortMagic,
    /// Otherwise, with `t = umul_high(a, long_magic(b))`: `a / b = ((a - t >> 1) + t) >> log2(b)`.
    LongMagic,
    /// For positive `b` no power of two, and signed `a`: `(imul_high(a, signed_magic(b)) + a) >> log2(b)`, plus 1 if `a < 0`.
    SignedMagic,
}

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("width", Function::Width),
    ("log2", Function::Log2),
    ("short_magic", Function::ShortMagic),
    ("long_magic", Function::LongMagic),
    ("signed_magic", Function::SignedMagic),
];

/// `2^(bits + log2(divisor)) / divisor`, rounded up, and how far its multiple overshoots.
fn reciprocal(divisor: u64, bits: u8) -> Option<(u128, u128)> {
    let power = 1u128 << (u32::from(bits) + divisor.checked_ilog2()?);
    let magic = power.div_ceil(divisor.into());
    Some((magic, magic * u128::from(divisor) - power))
}

/// Whether rounding the reciprocal up errs by too little to change any quotient.
pub fn has_short_magic(divisor: u64, bits: u8) -> bool {
    !divisor.is_power_of_two() && reciprocal(divisor, bits).is_some_and(|(_, error)| error <= 1 << divisor.ilog2())
}

impl Function {
    pub fn keeps_size(self) -> bool {
        !matches!(self, Function::Width | Function::Log2)
    }

    /// The result before it is cut to size, for an argument of `bits` bits.
    pub fn evaluate(self, argument: u64, bits: u8) -> Option<u64> {
        Some(match self {
            Function::Width => bits.into(),
            Function::Log2 => argument.checked_ilog2()?.into(),
            Function::ShortMagic | Function::SignedMagic => reciprocal(argument, bits)?.0 as u64,
            Function::LongMagic => {
                let excess = (2u128 << argument.checked_ilog2()?) - u128::from(argument);
                (((excess << bits) / u128::from(argument)) as u64).wrapping_add(1)
            }
        })
    }
}

/// Whether an integer is one of the signed or unsigned numbers of `bits` bits.
pub fn fits(integer: i128, bits: u8) -> bool {
    let low = integer as u64 & Type::scalar(bits).mask();
    integer == i128::from(low) || integer == i128::from(sign_extend(low, bits))
}

/// Whether a number neither overflows nor vanishes when it is rounded to a float of `bits` bits.
pub fn is_in_range(number: f64, bits: u8) -> bool {
    let rounded = float::decode(float::encode(number, bits), bits);
    rounded == number || rounded.is_finite() && rounded != 0.0
}
