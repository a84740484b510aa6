//! The AMD GPU back end.

pub mod assemble;
pub mod elf;
pub mod isa;
