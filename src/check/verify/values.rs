//! Random numbers of the kinds that shaders expect.

use fastrand::Rng;

use super::usage::Use;
use crate::ir::{Type, float};

/// Sizes, strides and counts. Loops over them are short, and their products stay within a buffer.
const SIZES: [u64; 20] = [0, 0, 1, 1, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 16, 32, 33, 64, 128, 256];

/// How a launch draws floats that are far from 1. A clamp or a threshold does nothing until a value passes it.
pub struct Wide {
    /// Those of the shader's constants, and 1.
    magnitudes: Vec<f64>,
    /// Half of the floats are a little beyond this.
    lean: f64,
    /// Whether all uniforms are, since a launch has only one value for each.
    uniforms_lean: bool,
}

impl Wide {
    pub fn new(constants: &[f64], turn: u64) -> Self {
        let magnitudes = [constants, &[1.0]].concat();
        let largest = magnitudes.iter().copied().fold(1.0, f64::max);
        let smallest = magnitudes.iter().copied().fold(1.0, f64::min);
        let lean = [largest, -largest, smallest / 64.0, 16.0 * largest][turn as usize % 4];
        Self { magnitudes, lean, uniforms_lean: turn < 4 }
    }

    fn draw(&self, rng: &mut Rng, bits: u8, is_uniform: bool) -> u64 {
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let constant = self.magnitudes[rng.usize(..self.magnitudes.len())];
        let leaning = self.lean * (1.25 + 7.0 * rng.f64());
        let number = match rng.u32(..16) {
            _ if is_uniform && self.uniforms_lean => leaning,
            0 => sign * constant,
            1..5 => sign * constant * (4.0 * rng.f64() - 2.0).exp2(),
            5..8 => sign * (32.0 * rng.f64() - 16.0).exp2(),
            _ => leaning,
        };
        let largest = float::decode(float::infinity(bits) - 1, bits);
        float::encode(number.clamp(-largest, largest), bits)
    }
}

/// The draws for one launch, which share a style.
pub struct Values {
    pub rng: Rng,
    /// Mixes in zeros, infinities, NaNs, denormals and the extreme integers.
    pub has_edges: bool,
    pub wide: Option<Wide>,
    /// Ordinary floats are this far from 0 at most.
    reach: f64,
    is_signed: bool,
    /// The size that most sizes equal, since shaders often need theirs to agree.
    common_size: u64,
    /// The addresses that pointers can hold.
    pub heaps: Vec<u64>,
}

impl Values {
    pub fn new(seed: u64, has_edges: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let reach = [1.0, 1.0, 2.0, 8.0][rng.usize(..4)];
        let is_signed = rng.bool();
        let common_size = [1, 1, 1, 2, 4, 8, 32, 64, 256][rng.usize(..9)];
        Self { rng, has_edges, wide: None, reach, is_signed, common_size, heaps: Vec::new() }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn float(&mut self, bits: u8, uses: Use) -> u64 {
        let sign = float::sign_bit(bits);
        let infinity = float::infinity(bits);
        if self.has_edges && self.one_in(12) && !uses.contains(Use::INDEX) {
            let least_normal = infinity & infinity.wrapping_neg();
            let nan = float::encode(f64::NAN, bits);
            let edges =
                [0, 0, 0, 1, least_normal - 1, least_normal, infinity - 1, infinity, nan, float::encode(1.0, bits)];
            return self.pick(&edges) | self.pick(&[0, sign]);
        }
        if let Some(wide) = self.wide.as_ref().filter(|_| !uses.contains(Use::INDEX)) {
            return wide.draw(&mut self.rng, bits, false);
        }
        if uses.intersects(Use::STEERS) && self.one_in(6) {
            return float::encode(self.pick(&[0.0, 0.0, 1.0, 1.0, 2.0, 0.5]), bits);
        }
        let is_negative = self.is_signed && !uses.contains(Use::INDEX) && self.rng.bool();
        float::encode(self.rng.f64() * self.reach, bits) | if is_negative { sign } else { 0 }
    }

    /// One of many: an element of an array, or a vertex's attribute.
    pub fn element(&mut self, bits: u8, uses: Use) -> u64 {
        let mask = Type::scalar(bits).mask();
        if uses.intersects(Use::POINTER | Use::POINTER_HIGH) && !self.heaps.is_empty() {
            // The heaps differ in the high half alone.
            let address = self.heaps[self.rng.usize(..self.heaps.len())];
            return mask & if uses.contains(Use::POINTER) { address } else { address >> 32 };
        }
        match () {
            _ if uses.contains(Use::HALVES) && bits == 32 => self.float(16, uses) << 16 | self.float(16, uses),
            _ if bits >= 16 && (uses.contains(Use::FLOAT) || !uses.contains(Use::INTEGER)) => self.float(bits, uses),
            _ if uses.intersects(Use::STEERS) && !uses.contains(Use::PACKED) => {
                self.rng.u64(..=self.common_size.min(8))
            }
            _ if self.has_edges && self.one_in(4) => self.pick(&[0, 1, mask, mask >> 1, mask ^ mask >> 1, 31, 32]),
            _ => self.rng.u64(..) & mask,
        }
    }

    /// A value that all invocations share, which may be compared with `constants`.
    pub fn parameter(&mut self, bits: u8, uses: Use, constants: &[u64]) -> u64 {
        if let Some(wide) = self.wide.as_ref().filter(|_| uses & (Use::FLOAT | Use::INDEX) == Use::FLOAT && bits >= 16)
        {
            return wide.draw(&mut self.rng, bits, true);
        }
        let is_size = uses.intersects(Use::STEERS) && !uses.intersects(Use::FLOAT | Use::POINTER | Use::POINTER_HIGH);
        let drawn = match () {
            _ if !constants.is_empty() && self.one_in(2) => {
                let step = if uses.contains(Use::FLOAT) { 0 } else { self.pick(&[0, 0, 1]) };
                self.pick(constants).wrapping_add(step)
            }
            _ if is_size && self.one_in(3) => self.pick(&SIZES),
            _ if is_size => self.common_size,
            _ => self.element(bits, uses),
        };
        drawn & Type::scalar(bits).mask()
    }

    /// Another value for a parameter that had `old`.
    pub fn changed(&mut self, old: u64, bits: u8, uses: Use, constants: &[u64]) -> u64 {
        if uses.intersects(Use::FLOAT | Use::POINTER | Use::POINTER_HIGH) || !constants.is_empty() && self.one_in(2) {
            return self.parameter(bits, uses, constants);
        }
        let packed = if uses.contains(Use::PACKED) { 1 << self.rng.u8(..bits) } else { 1 };
        let size = self.pick(&SIZES);
        let scale = self.rng.u32(6..16);
        let large = (self.rng.u64(4..8) << scale >> 2) + self.pick(&[0, 0, 1, 3]);
        self.pick(&[size, size, size, size, old ^ packed, old.wrapping_mul(4), old / 2, large, large])
            & Type::scalar(bits).mask()
    }
}
