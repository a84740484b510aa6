//! Front ends: from the user's files to IR.

pub mod fossilize;
pub mod glsl;
mod pipeline_state;
pub mod shader_test;
pub mod spirv;
pub mod wasm;
pub mod wgsl;
