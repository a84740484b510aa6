//! Facts about a function that passes and targets read.

mod conditions;
mod dependents;
mod divergence;
mod facts;
pub mod induction;
mod labels;
mod liveness;
mod orders;

pub use conditions::Conditions;
pub use orders::{Place, Reading};

pub use dependents::Dependents;
pub use divergence::{Divergent, divergence};
pub use facts::{Facts, FloatFacts};
pub use labels::{Labels, labels};
pub use liveness::{Uses, liveness};
