//! The page's columns hold 32-bit words, and a measure that a user has added may be fractional, negative or huge.

use crate::report::input::{CPU_TIME, Side};

/// In any column.
pub const NONE: u32 = u32::MAX;

/// Fractions keep four decimals, if the largest figure leaves room for them.
const FINEST_SCALE: f64 = 1e4;

/// A word is a figure's distance from `least`, times `scale`.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub scale: f64,
    pub least: f64,
}

impl Encoding {
    pub const WHOLE: Self = Self { scale: 1.0, least: 0.0 };

    /// One that holds a measure's figures in all sides.
    pub fn fitting(sides: &[Side], measure: &str) -> Self {
        let mut encoding = Self::WHOLE;
        let mut most = 0.0;
        for side in sides {
            for figure in side.values.figures(measure).iter().filter(|figure| figure.is_finite()) {
                encoding.least = figure.floor().min(encoding.least);
                most = figure.max(most);
                // Parts of a microsecond are noise, which would not compress.
                if figure.fract() != 0.0 && measure != CPU_TIME {
                    encoding.scale = FINEST_SCALE;
                }
            }
        }
        while (most - encoding.least) * encoding.scale >= f64::from(NONE - 1) {
            encoding.scale /= 10.0;
        }
        encoding
    }

    pub fn encode(self, figure: f64) -> u32 {
        if figure.is_finite() { ((figure - self.least) * self.scale).round() as u32 } else { NONE }
    }
}
