//! The numbers of the instructions of `NonSemantic.Shader.DebugInfo` that the reader and the writer know.

/// The instruction set, and the numbers of its instructions, that tie code to its source. A version ends the set's name,
/// and each keeps the numbers of the one before.
pub const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.";
pub const DEBUG_SOURCE: u32 = 35;
pub const DEBUG_SOURCE_CONTINUED: u32 = 102;
pub const DEBUG_LINE: u32 = 103;
pub const DEBUG_NO_LINE: u32 = 104;
pub const DEBUG_SCOPE: u32 = 23;
pub const DEBUG_FUNCTION_DEFINITION: u32 = 101;

/// Whether an instruction set's name is that of any version of it.
pub fn is_debug_info(name: &str) -> bool {
    name.starts_with(DEBUG_INFO)
}
