//! Front ends: from the user's files to IR.

pub mod fossilize;
pub mod glsl;
pub mod shader_test;
pub mod spirv;
pub mod wasm;
