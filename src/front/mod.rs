//! Front ends: from the user's files to IR.

pub mod spirv;
