//! The AMD GPU back end.

pub mod isa;
