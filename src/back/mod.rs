//! Back ends, and what they hand back.

pub mod amd;
pub mod output;
pub mod spirv;
mod target;
pub mod x86;

pub use output::{Output, Statistics, Wanted};
pub use target::Target;
