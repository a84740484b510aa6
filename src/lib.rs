//! Shadermill is a batch optimizing compiler for shaders and WebAssembly.
//!
//! The README describes the command line. The library has these ways in:
//!
//! - [`Compiler`] takes SPIR-V to AMD machine code or SPIR-V, and WebAssembly to x86, with the code's figures.
//! - [`optimize_spirv`] optimizes a whole module, in place of spirv-opt.
//! - [`Pipeline`] takes passes and statistics of your own, which are systems over the IR's [`columns`]. It then runs the
//!   whole command line, or compiles a corpus into Arrow record batches.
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
//! | Feature | Gives |
//! |---|---|
//! | `sources` | GLSL, HLSL and WGSL in a corpus, through glslang and naga |
//! | `cli` | `Pipeline::run_cli` and the program, with `sources` |
//! | `report` | The commands `report`, `dashboard` and `query`, with `cli`. This is the default |

#![warn(missing_docs)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "much is there for the commands alone"))]

mod analysis;
mod api;
mod back;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod cli;
mod corpus;
#[cfg(feature = "cli")]
mod driver;
mod front;
mod ir;
mod opt;
mod pipeline;
#[cfg(feature = "report")]
mod report;
mod rules;
mod run;
mod support;

pub use api::{Compiler, Error, Options, Pipeline, Status, Target, Unit, optimize_spirv};
/// The crate of the record batches that [`Pipeline::compile_corpus`] gives.
pub use arrow_array;
/// A buffer of a system's own, which it keeps from one call to the next.
pub use bevy_ecs::system::Local;
pub use pipeline::{PassSystem, Statistic};
pub use support::{Columns, Functions};

/// The columns that a pass or a statistic may ask for, and what they hold. `docs/ir.md` defines the ops.
pub mod columns {
    pub use crate::analysis::{Divergent, Facts, FloatFacts, Labels, Uses};
    pub use crate::ir::{
        BitSizes, Code, CodeRef, FlagSets, Flags, Immediates, Location, Locations, Op, Operands, Ops, Type, Value,
    };
    pub use crate::opt::Edits;
}
