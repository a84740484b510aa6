//! Front ends: from the user's files to IR.

pub mod spirv;
pub mod glsl;
pub mod shader_test;
