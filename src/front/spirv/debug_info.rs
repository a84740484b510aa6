//! The numbers of the instructions of `NonSemantic.Shader.DebugInfo` that the reader and the writer know.

use super::sources::DEBUG_INFO;
pub use super::sources::{DEBUG_LINE, DEBUG_NO_LINE, DEBUG_SOURCE};

pub const DEBUG_SCOPE: u32 = 23;
pub const DEBUG_FUNCTION_DEFINITION: u32 = 101;

/// Whether an instruction set's name is that of any version of it.
pub fn is_debug_info(name: &str) -> bool {
    name.starts_with(DEBUG_INFO)
}
