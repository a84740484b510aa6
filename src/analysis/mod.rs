//! Facts about a function that passes and targets read.

mod dependents;
mod divergence;
mod facts;
pub mod induction;
mod liveness;

pub use dependents::Dependents;
pub use divergence::Divergence;
pub use facts::{Facts, FloatFacts, Knowledge};
pub use liveness::Liveness;
