//! Facts about a function that passes and targets read.

mod liveness;

pub use liveness::Liveness;
