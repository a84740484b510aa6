//! Runs shaders, to check the compiler.

pub mod image;
pub mod memory;
