//! Shadermill is a batch optimizing compiler for shaders and WebAssembly.
//!
//! The command line does corpora, source languages and reports; see the README. The library compiles what is in memory:
//!
//! - [`Compiler`] takes SPIR-V to AMD machine code or SPIR-V, and WebAssembly to x86, with the code's figures.
//! - [`optimize_spirv`] optimizes a whole module, in place of spirv-opt.
//!
//! ```
//! use shadermill::{Compiler, Options, Target};
//!
//! let empty_module = b"\0asm\x01\0\0\0";
//! let units = Compiler::new(&Options::default()).compile("empty.wasm", empty_module, Target::X86_64)?;
//! assert!(units[0].binary.starts_with(b"\x7fELF"));
//! assert_eq!(units[0].statistics["instructions"], 0);
//! # Ok::<(), shadermill::Error>(())
//! ```
//!
//! With `default-features = false` the crate leaves out the reports, and builds much sooner.

#![warn(missing_docs)]

mod analysis;
mod api;
mod batch;
mod cache;
mod cli;
mod error;
mod exec;
mod front;
mod helper;
mod html;
mod ir;
mod opt;
mod output;
mod paths;
#[cfg(feature = "report")]
mod report;
mod rules;
mod stats;
mod target;
mod text_table;
mod watchdog;
mod work;

pub use api::{Compiler, Error, Options, Status, Target, Unit, optimize_spirv};
/// For `src/main.rs` alone.
#[doc(hidden)]
pub use cli::main as __main;
