//! Front ends: from the user's files to IR.

mod dialect;
mod environment;
pub mod fossilize;
pub mod glsl;
mod options;
mod pipeline_state;
pub mod shader_test;
pub mod source_text;
pub mod spirv;
pub mod wasm;
pub mod wgsl;
pub mod words;

pub use environment::Environment;
pub use options::{HlslCompiler, Place, SourceOptions};

/// The largest real shaders have a few megabytes of SPIR-V.
pub const SPIRV_SIZE_LIMIT: u64 = 256 << 20;

/// The largest real shaders have a few hundred kilobytes of source.
pub const SOURCE_SIZE_LIMIT: u64 = 16 << 20;

/// The bytes of a source, unless it is too large, or is a device or a pipe, whose reading might never end.
pub fn read_source(path: &std::path::Path) -> Option<Vec<u8>> {
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= SOURCE_SIZE_LIMIT)?;
    std::fs::read(path).ok()
}
