//! Floats of 16, 32 and 64 bits, as bit patterns.

use half::f16;

use super::Op;

/// The number that `pattern` stands for. Exact.
#[inline(always)]
pub fn decode(pattern: u64, bits: u8) -> f64 {
    match bits {
        16 => decode_half(pattern),
        32 => f32::from_bits(pattern as u32).into(),
        _ => f64::from_bits(pattern),
    }
}

/// Rounds to nearest even. Every NaN becomes the positive quiet one.
#[inline(always)]
pub fn encode(number: f64, bits: u8) -> u64 {
    match (bits, number.is_nan()) {
        (16, true) => 0x7e00,
        (32, true) => 0x7fc0_0000,
        (_, true) => 0x7ff8 << 48,
        (16, _) => encode_half(number),
        (32, _) => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

fn decode_half(pattern: u64) -> f64 {
    f16::from_bits(pattern as u16).to_f64()
}

fn encode_half(number: f64) -> u64 {
    f16::from_f32(round_to_odd(number)).to_bits().into()
}

/// Rounds so that a second rounding, to fewer bits, gives what a single one would.
fn round_to_odd(number: f64) -> f32 {
    let nearest = number as f32;
    if f64::from(nearest) == number || nearest.is_infinite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > number.abs());
    f32::from_bits(toward_zero | 1)
}

/// Rounds toward zero to 16 bits.
pub fn encode_half_toward_zero(number: f64) -> u64 {
    let nearest = encode(number, 16);
    nearest - u64::from(decode(nearest, 16).abs() > number.abs())
}

/// Whether an op from floats to a float can round its result.
pub fn rounds(op: Op) -> bool {
    (Op::Fadd..=Op::Ffma).contains(&op)
        || (Op::Frcp..=Op::FcosTurns).contains(&op)
        || matches!(op, Op::Ffract | Op::F2f | Op::FsqrtExact)
}

#[inline]
pub fn sign_bit(bits: u8) -> u64 {
    1 << (bits - 1)
}

/// The pattern of positive infinity, which is also the mask of the exponent.
#[inline]
pub fn infinity(bits: u8) -> u64 {
    match bits {
        16 => 0x7c00,
        32 => 0x7f80_0000,
        _ => 0x7ff0 << 48,
    }
}

/// Replaces a denormal by a zero of its sign.
#[inline]
pub fn flush(pattern: u64, bits: u8) -> u64 {
    if pattern & infinity(bits) == 0 { pattern & sign_bit(bits) } else { pattern }
}
