//! The one definition of each primitive that hardware only approximates.
//!
//! The folder, the interpreter and the emulator all call these and round the result to the
//! operand's size, so they agree bit for bit. Real hardware may differ in the last place.

use std::f64::consts::TAU;

pub fn rcp(x: f64) -> f64 {
    1.0 / x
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
