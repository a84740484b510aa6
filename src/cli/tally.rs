//! How far `compile` has come. Each checkpoint saves it, and `--resume` goes on from it.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::summary::{FAILURES_SHOWN_PER_STATUS, Summary, plural};
use crate::back::Target;
use crate::corpus::discover::Input;
use crate::run::row::Outcome;
use crate::run::store::{Contents, SourceLog};

/// The first checkpoint comes after this much of `Input::effort`, about a third of a second on one core. The nth comes
/// n times as long after the one before, so a long run has few parts and still loses only a small share.
const FIRST_EFFORT: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub inputs: usize,
    pub summary: Summary,
    pub reused: usize,
    /// The time of the earlier starts.
    pub seconds: f64,
    /// By target.
    instructions: Vec<Option<u64>>,
    pub contents: Contents,
    pub sources: SourceLog,
    checkpoints: u64,
    effort: u64,
}

impl Tally {
    pub fn new(targets: &[Target]) -> Self {
        Self {
            inputs: 0,
            summary: Summary::new(FAILURES_SHOWN_PER_STATUS),
            reused: 0,
            seconds: 0.0,
            instructions: Target::all().map(|target| targets.contains(&target).then_some(0)).collect(),
            contents: Contents::default(),
            sources: SourceLog::default(),
            checkpoints: 0,
            effort: 0,
        }
    }

    /// Says whether a checkpoint is due. That depends on the inputs alone, so the parts are always cut alike.
    pub fn add(&mut self, input: &Input, outcome: &Outcome, with_target: bool) -> bool {
        for row in &outcome.rows {
            self.summary.count(row, with_target);
            self.reused += usize::from(row.is_reused);
            let target = Target::all().position(|target| target == row.target).expect("all are listed");
            *self.instructions[target].get_or_insert(0) +=
                row.outcome.as_ref().map_or(0, |(_, statistics)| u64::from(statistics.instructions));
        }
        self.inputs += 1;
        self.effort += input.effort();
        let is_due = self.effort >= (self.checkpoints + 1) * FIRST_EFFORT;
        if is_due {
            self.checkpoints += 1;
            self.effort = 0;
        }
        is_due
    }

    /// Those that were asked for or have rows, with their instructions.
    pub fn targets(&self) -> impl Iterator<Item = (Target, u64)> {
        Target::all().zip(&self.instructions).filter_map(|(target, &count)| Some((target, count?)))
    }

    pub fn print(&self, files: usize) -> io::Result<()> {
        let mut out = io::stdout().lock();
        let units = plural(self.summary.total(), "unit");
        let files = plural(files, "file");
        writeln!(out, "{units} from {files} in {:.2} s: {}", self.seconds, self.summary.counts())?;
        self.targets().try_for_each(|(target, count)| writeln!(out, "{}: {count} instructions", target.name()))?;
        if self.reused > 0 {
            writeln!(out, "Reused {} from copies or from the cache", plural(self.reused, "unit"))?;
        }
        Ok(())
    }
}
