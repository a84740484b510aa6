//! Facts about a function that passes and targets read.

mod divergence;
mod liveness;

pub use divergence::Divergence;
pub use liveness::Liveness;
