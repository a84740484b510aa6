//! What goes into the compiler for one unit, and what comes out.

use std::sync::Arc;

use crate::batch::module::FunctionRecord;
use crate::error::{Error, Result};
use crate::ir::{self, Function, Shader};
use crate::opt::LoopRecord;
use crate::opt::link::Linkage;
use crate::target::Output;

/// What to compile.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A module, and the index of one of its entry points.
    Spirv(&'a [u32], usize),
    /// The same, as a stage of a program.
    Linked(&'a [u32], usize, &'a Linkage),
    /// A module without an entry point that we can read, such as a library. It can only be passed through.
    Whole(&'a [u32]),
    Ir(&'a Shader, &'a Function),
}

impl<'a> Input<'a> {
    pub fn words(self) -> Option<&'a [u32]> {
        match self {
            Self::Spirv(words, _) | Self::Linked(words, ..) | Self::Whole(words) => Some(words),
            Self::Ir(..) => None,
        }
    }
}

/// One pass's share of one unit.
#[derive(Clone, Copy, Debug)]
pub struct PassRecord {
    pub name: &'static str,
    /// By the clock on the wall: asking for a thread's CPU time costs more than many passes do.
    pub nanoseconds: u64,
    /// The instructions after it, dead ones included.
    pub size: u32,
    /// Its steps, as [`crate::work`] counts them.
    pub work: u64,
}

/// The program after one pass.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub pass: &'static str,
    pub program: Program,
}

#[derive(Clone, Debug)]
pub enum Program {
    Ir(Box<Shader>, Box<Function>),
    /// The text of a back end's own IR.
    Machine(String),
}

impl Snapshot {
    pub fn text(&self) -> String {
        match &self.program {
            Program::Ir(shader, function) => ir::text::print(shader, function),
            Program::Machine(text) => text.clone(),
        }
    }
}

/// What became of one unit on one target.
pub struct Compiled {
    pub result: Result<Output>,
    /// Why it could not be optimized, if the result is the input as it was.
    pub passed_through: Option<Error>,
    pub passes: Vec<PassRecord>,
    /// Each rule and combine that fired, and how often.
    pub firings: Vec<(Arc<str>, u32)>,
    pub loops: Vec<LoopRecord>,
    pub snapshots: Vec<Snapshot>,
    /// Those of a module.
    pub functions: Vec<FunctionRecord>,
}

impl Compiled {
    pub fn warning(&self) -> Option<String> {
        let cause = self.passed_through.as_ref()?;
        Some(format!("passed through unchanged: {}: {cause}", cause.status.name()))
    }
    pub fn failed(error: Error) -> Self {
        Compiled {
            result: Err(error),
            passed_through: None,
            passes: Vec::new(),
            firings: Vec::new(),
            loops: Vec::new(),
            snapshots: Vec::new(),
            functions: Vec::new(),
        }
    }
}
