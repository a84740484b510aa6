//! Shadermill is a batch optimizing compiler for shader corpora.
//!
//! The command line is the product; see the README and `docs/`. The library offers one part of it,
//! [`optimize_spirv`], for build scripts.

mod analysis;
mod batch;
mod cli;
mod error;
mod exec;
mod front;
mod helper;
mod html;
mod ir;
mod opt;
#[cfg(feature = "report")]
mod report;
mod rules;
mod stats;
mod target;
mod text_table;
mod work;

pub use cli::main;

/// How [`optimize_spirv`] works. The default keeps names and lines, and leaves specialization constants open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SpirvOptions {
    /// Drops names, lines and source text.
    pub strip: bool,
    /// Keeps every floating-point result as the source computes it.
    pub exact_float: bool,
    /// Values for specialization constants by their ids, such as `64`, `0.5` or `true`.
    pub specialize: Vec<(u32, String)>,
}

/// Optimizes the bytes of a SPIR-V module, as `shadermill opt` does. All entry points and the interface are kept.
///
/// It starts no thread and no process.
///
/// ```no_run
/// let module = std::fs::read("shader.spv")?;
/// let optimized = shadermill::optimize_spirv(&module, &shadermill::SpirvOptions::default())?;
/// std::fs::write("small.spv", optimized)?;
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
///
/// # Errors
///
/// If the module is invalid, is past a limit or uses what Shadermill lacks. The message names the cause and its place.
pub fn optimize_spirv(
    module: &[u8],
    options: &SpirvOptions,
) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let (SpirvOptions { strip, exact_float, specialize }, mut words) = (options.clone(), Vec::new());
    batch::load::decode_spirv(module, &mut words)?;
    let options = batch::pipeline::Options { strip, exact_float, specialization: specialize, ..Default::default() };
    let optimized = batch::pipeline::Compiler::new(options.into()).optimize_module(&words)?;
    Ok(bytemuck::cast_slice(&optimized).to_vec())
}
