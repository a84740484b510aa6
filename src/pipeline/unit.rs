//! What comes out of the compiler for one unit.

use std::sync::Arc;
use std::time::Duration;

use super::ValueRecord;
use crate::analysis::Uses;
use crate::back::Output;
use crate::back::x86::Figures;
use crate::ir::{self, Function, Shader};
use crate::opt::LoopRecord;
use crate::support::error::{Error, Result};

/// One pass's share of one unit, over all rounds.
#[derive(Clone, Copy, Debug)]
pub struct PassRecord {
    pub name: &'static str,
    /// By the clock on the wall: asking for a thread's CPU time costs more than many passes do.
    pub nanoseconds: u64,
    /// The instructions after it, dead ones included.
    pub size: u32,
    /// Its steps, as [`crate::support::work`] counts them.
    pub work: u64,
}

/// The program after one pass.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub pass: &'static str,
    /// False if the pass has changed nothing.
    pub has_acted: bool,
    pub program: Program,
}

#[derive(Clone, Debug)]
pub enum Program {
    Ir(Box<Shader>, Box<Function>),
    /// The text of a back end's own IR.
    Machine(String),
}

impl Snapshot {
    /// The IR's is without dead code.
    pub fn text(&self) -> String {
        match &self.program {
            Program::Ir(shader, function) => {
                let uses = Uses::of(function);
                ir::text::print_part(shader, function, |value| uses.is_kept(function, value))
            }
            Program::Machine(text) => text.clone(),
        }
    }
}

/// A row of the `functions` table.
pub struct FunctionRecord {
    pub name: String,
    pub figures: Figures,
    pub cpu_time: Duration,
}

/// What became of one unit on one target.
pub struct Compiled {
    pub result: Result<Output>,
    /// Why it could not be optimized, if the result is the input as it was.
    pub passed_through: Option<Error>,
    pub passes: Vec<PassRecord>,
    /// Each rule and combine that fired, and how often.
    pub firings: Vec<(Arc<str>, u32)>,
    /// The figures of the users' statistics, in their order.
    pub statistics: Vec<Option<u32>>,
    pub loops: Vec<LoopRecord>,
    pub values: Vec<ValueRecord>,
    pub snapshots: Vec<Snapshot>,
    /// Those of a module.
    pub functions: Vec<FunctionRecord>,
}

impl Compiled {
    pub fn warning(&self) -> Option<String> {
        let cause = self.passed_through.as_ref()?;
        Some(format!("passed through unchanged: {}: {cause}", cause.status.name()))
    }

    /// The source files that its lines are in. A unit that has failed knows them only from its snapshots.
    pub fn files(&self) -> &[String] {
        match (&self.result, self.snapshots.first().map(|snapshot| &snapshot.program)) {
            (Ok(output), _) if !output.files.is_empty() => &output.files,
            (_, Some(Program::Ir(shader, _))) => &shader.files,
            _ => &[],
        }
    }

    pub fn failed(error: Error) -> Self {
        Self::without_records(Err(error))
    }

    pub fn without_records(result: Result<Output>) -> Self {
        Compiled {
            result,
            statistics: Vec::new(),
            values: Vec::new(),
            passed_through: None,
            passes: Vec::new(),
            firings: Vec::new(),
            loops: Vec::new(),
            snapshots: Vec::new(),
            functions: Vec::new(),
        }
    }
}
