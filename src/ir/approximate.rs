//! The one definition of each primitive that hardware only approximates.
//!
//! The folder, the interpreter and the emulator all call these and round the result to the
//! operand's size, so they agree bit for bit. Real hardware may differ in the last place.

use std::f64::consts::TAU;

/// A result that is a denormal double is rounded twice.
pub fn rcp(x: f64) -> f64 {
    if x.abs() > 1.0 / f64::MIN_POSITIVE { 0.25 * (4.0 / x) } else { 1.0 / x }
}

/// A double with the error of 2^29 units in the last place that AMD's manuals allow its reciprocals and roots.
pub fn estimate(exact: f64) -> f64 {
    f64::from_bits(exact.to_bits() & !0 << 29)
}

pub fn rsq(x: f64) -> f64 {
    1.0 / x.sqrt()
}

pub fn sqrt(x: f64) -> f64 {
    x.sqrt()
}

pub fn exp2(x: f64) -> f64 {
    libm::exp2(x)
}

pub fn log2(x: f64) -> f64 {
    libm::log2(x)
}

/// The sine of `x` whole turns.
pub fn sin_turns(x: f64) -> f64 {
    let turn = x % 1.0;
    if turn.abs() == 0.5 { 0.0 } else { libm::sin(turn * TAU) }
}

/// The cosine of `x` whole turns.
pub fn cos_turns(x: f64) -> f64 {
    let turn = (x % 1.0).abs();
    if turn == 0.25 || turn == 0.75 { 0.0 } else { libm::cos(turn * TAU) }
}
