//! Runs shaders, to check the compiler.

pub mod amd;
pub mod image;
pub mod interpret;
pub mod launch;
pub mod memory;
pub mod module;
pub mod script;
pub mod verify;
pub mod vulkan;
