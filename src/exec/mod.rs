//! Runs shaders, to check the compiler.

pub mod amd;
pub mod image;
pub mod memory;
