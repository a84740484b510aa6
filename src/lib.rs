//! Shadermill is a batch optimizing compiler for shader corpora.
//!
//! The command line is the product; see the README and `docs/`.

mod analysis;
mod batch;
mod cli;
mod error;
mod exec;
mod front;
mod html;
mod ir;
mod opt;
#[cfg(feature = "report")]
mod report;
mod rules;
mod stats;
mod target;

pub use cli::main;
