//! A figure before and after, and how figures are written.

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Delta {
    #[serde(serialize_with = "number")]
    pub before: f64,
    #[serde(serialize_with = "number")]
    pub after: f64,
}

impl Delta {
    pub fn plus(self, other: Self) -> Self {
        Self { before: self.before + other.before, after: self.after + other.after }
    }

    /// The change as a fraction. One from zero has none, and counts by its size.
    pub fn weight(self) -> f64 {
        if self.before == 0.0 { self.after } else { (self.after - self.before) / self.before }
    }
}

/// Writes a count as `824`, not `824.0`.
pub fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 { serializer.serialize_i64(*value as i64) } else { serializer.serialize_f64(*value) }
}

pub fn figure(value: f64) -> String {
    if value.fract() == 0.0 { format!("{}", value as i64) } else { format!("{value:.2}") }
}
