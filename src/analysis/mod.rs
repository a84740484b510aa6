//! Facts about a function that passes and targets read.

mod divergence;
mod facts;
mod liveness;

pub use divergence::Divergence;
pub use facts::{Facts, FloatFacts, Knowledge};
pub use liveness::Liveness;
