//! The hardware's floats. Arithmetic is done on `f64` and rounded once to the result's size.

use half::f16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Precision {
    pub bits: u32,
    /// Whether denormals become zeros of their sign.
    pub flushes: bool,
}

pub(super) const HALF: Precision = Precision { bits: 16, flushes: false };

impl Precision {
    #[inline]
    pub fn fraction_bits(self) -> u32 {
        match self.bits {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub fn least_normal(self) -> f64 {
        self.read(1 << self.fraction_bits())
    }

    #[inline]
    pub fn flushed(self, pattern: u64) -> u64 {
        let denormal = (pattern & (self.sign() - 1)) >> self.fraction_bits() == 0;
        if self.flushes && denormal { pattern & self.sign() } else { pattern }
    }

    /// Ignores the bits above the number.
    #[inline]
    pub fn read(self, pattern: u64) -> f64 {
        let pattern = self.flushed(pattern);
        match self.bits {
            32 => f32::from_bits(pattern as u32).into(),
            16 => f16::from_bits(pattern as u16).to_f64_const(),
            _ => f64::from_bits(pattern),
        }
    }

    /// Rounds to nearest even. Hardware passes on the payload of a NaN; here there is one NaN.
    #[inline]
    pub fn write(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.sign() - (1 << (self.fraction_bits() - 1));
        }
        self.flushed(match self.bits {
            32 => (value as f32).to_bits().into(),
            16 => to_half(value, f64::round_ties_even).min(0x7c00) | (value.to_bits() >> 48 & 0x8000),
            _ => value.to_bits(),
        })
    }

    pub fn round(self, value: f64) -> f64 {
        self.read(self.write(value))
    }

    /// For 16 bits only. It never overflows.
    pub fn write_toward_zero(self, value: f64) -> u64 {
        match value.is_finite() {
            true => self.flushed(to_half(value, f64::trunc).min(0x7bff) | (value.to_bits() >> 48 & 0x8000)),
            false => self.write(value),
        }
    }

    /// Rounds `a * b + c` once. For 32 bits the sum in `f64` would round a first time.
    #[inline]
    pub fn fused(self, a: f64, b: f64, c: f64) -> f64 {
        if self.bits == 32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) }
    }

    /// The bit of `v_cmp_class` for a number: two NaNs, then from negative infinity to positive.
    pub fn class(self, pattern: u64) -> u32 {
        let value = Self { flushes: false, ..self }.read(pattern);
        let size = match value.abs() {
            _ if value.is_nan() => return (pattern >> (self.fraction_bits() - 1)) as u32 & 1,
            0.0 => 0,
            f64::INFINITY => 3,
            magnitude => 1 + u32::from(magnitude >= self.least_normal()),
        };
        if value.is_sign_negative() { 5 - size } else { 6 + size }
    }

    /// `v_div_scale`: scales one of the operands of a division that would overflow or underflow on the way.
    /// The flag tells `v_div_fmas` to scale the quotient back.
    pub fn divide_scale(self, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
        let (step, gap) = if self.bits == 32 { (64, 96) } else { (128, 768) };
        let denormal = |x: f64| x.abs() < self.least_normal();
        let scaled = |applies: bool, step: i32| if applies { libm::ldexp(value, step) } else { value };
        match (denormal(1.0 / denominator), denormal(numerator / denominator)) {
            _ if numerator == 0.0 || denominator == 0.0 => (f64::NAN, false),
            _ if exponent(numerator) - exponent(denominator) >= gap => (scaled(value == denominator, step), true),
            _ if denormal(denominator) => (scaled(true, step), false),
            (true, true) => (scaled(value == denominator, -step), true),
            (true, false) => (scaled(true, -step), false),
            (false, true) => (scaled(value == numerator, step), true),
            _ => (scaled(denormal(libm::ldexp(numerator, -(self.fraction_bits() as i32))), step), false),
        }
    }

    pub fn divide_fused(self, a: f64, b: f64, c: f64, rescale: bool) -> f64 {
        let step = if self.bits == 32 { 64 } else { 128 };
        if rescale {
            libm::ldexp(a.mul_add(b, c), if c.abs() >= 2.0 { step } else { -step })
        } else {
            self.fused(a, b, c)
        }
    }
}

/// The magnitude as a half: its count of last places, on top of the exponent's bits, into which it may carry.
fn to_half(value: f64, round: fn(f64) -> f64) -> u64 {
    let magnitude = value.abs().min(65536.0);
    let exponent = (magnitude.to_bits() >> 52).max(1023 - 14);
    let places = round(magnitude * f64::from_bits((2 * 1023 + 10 - exponent) << 52));
    ((exponent - (1023 - 14)) << 10) + places as u64
}

/// That of `frexp`, and 0 for what has none.
pub(super) fn exponent(value: f64) -> i32 {
    if value.is_finite() { libm::frexp(value).1 } else { 0 }
}

/// Ignores a NaN, and puts -0 below +0.
#[inline]
pub(super) fn min(a: f64, b: f64) -> f64 {
    if a == b { f64::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }
}

#[inline]
pub(super) fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

pub(super) fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
}

/// NaN becomes 0.
#[inline]
pub(super) fn saturate(value: f64) -> f64 {
    min(max(value, 0.0), 1.0)
}

/// `v_div_fixup`: the special cases of a division.
pub(super) fn divide_fixup(quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let exact = numerator / denominator;
    let ordinary = |x: f64| x.is_finite() && x != 0.0;
    if ordinary(numerator) && ordinary(denominator) && !quotient.is_nan() { quotient.copysign(exact) } else { exact }
}

/// The face of a cube map, the coordinates on it, and twice the major axis.
pub(super) fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    let flipped = |value: f64, by: f64| if by < 0.0 { -value } else { value };
    let (axis, major, s, t) = match (x.abs(), y.abs(), z.abs()) {
        (along_x, along_y, along_z) if along_z >= along_x && along_z >= along_y => (4.0, z, flipped(x, z), -y),
        (along_x, along_y, _) if along_y >= along_x => (2.0, y, x, flipped(z, y)),
        _ => (0.0, x, flipped(-z, x), -y),
    };
    [axis + f64::from(major < 0.0), s, t, 2.0 * major]
}
