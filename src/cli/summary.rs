//! Counts outcomes, and turns them into the closing lines and the exit code.

use std::path::Path;
use std::process::ExitCode;

use serde_json::Value;

use super::warnings::{Warnings, with_file};
use crate::run::row::Row;
use crate::support::error::{Error, Status};
use crate::support::printable;

/// Of a run, whose `units` table has the rest.
pub const FAILURES_SHOWN_PER_STATUS: usize = 10;

const STATUSES: [Status; 4] = [Status::Internal, Status::Invalid, Status::Limit, Status::Unsupported];

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    pub ok: usize,
    failed: [usize; STATUSES.len()],
    /// The first failures of each status.
    examples: [Vec<String>; STATUSES.len()],
    examples_per_status: usize,
    pub warnings: Warnings,
}

impl Summary {
    pub fn new(examples_per_status: usize) -> Self {
        Self { examples_per_status, ..Self::default() }
    }

    /// The counts in a `run.json`.
    pub fn of_run(manifest: &Value) -> Self {
        let count = |count: &Value| count.as_u64().unwrap_or_default() as usize;
        let failed = STATUSES.map(|status| count(&manifest["units_failed"][status.name()]));
        Self { ok: count(&manifest["units_ok"]), failed, ..Self::default() }
    }

    pub fn failures_by_status(&self) -> Value {
        STATUSES.iter().map(|status| status.name()).zip(self.failed).collect()
    }

    /// `unit` tells the failed unit from the others of its file.
    pub fn fail(&mut self, file: &str, unit: &str, error: &Error) {
        let index = STATUSES.iter().position(|&status| status == error.status).expect("all are listed");
        self.failed[index] += 1;
        if self.failed[index] <= self.examples_per_status {
            let mut text = describe(file, unit, error);
            // A run has the rest of a long message in its table.
            if self.examples_per_status == usize::MAX {
                text.extend(error.message.lines().skip(1).map(|line| format!("\n  {}", printable(line))));
            }
            self.examples[index].push(text);
        }
    }

    pub fn count(&mut self, row: &Row, with_target: bool) {
        self.warnings.add(row.file, &row.remarks);
        match &row.outcome {
            Ok(_) => self.ok += 1,
            Err(error) => self.fail(row.file, &row.label(with_target), error),
        }
    }

    pub fn total(&self) -> usize {
        self.ok + self.failed.iter().sum::<usize>()
    }

    /// Prints the failures that were kept, and returns how many were not.
    pub fn print_failures(&self) -> usize {
        let lines = self.examples.concat();
        lines.iter().for_each(|line| eprintln!("{line}"));
        self.total() - self.ok - lines.len()
    }

    pub fn print_failures_of_run(&self, run: &Path) {
        let unshown = self.print_failures();
        if unshown > 0 {
            eprintln!("... and {unshown} more, in the status and message columns of {}", run.join("units").display());
        }
    }

    /// `7 ok, 1 invalid`
    pub fn counts(&self) -> String {
        let failures = STATUSES.iter().zip(self.failed).filter(|&(_, count)| count > 0);
        failures.fold(format!("{} ok", self.ok), |text, (status, count)| format!("{text}, {count} {}", status.name()))
    }

    /// A run in which nothing has compiled is no success, even if all of it is only `unsupported`.
    pub fn exit_code(&self, strict: bool) -> ExitCode {
        let strict = strict || self.ok == 0;
        let fails = |(&status, count)| count > 0 && (strict || status != Status::Unsupported);
        ExitCode::from(u8::from(STATUSES.iter().zip(self.failed).any(fails)))
    }
}

/// One line about a failure.
pub fn describe(file: &str, unit: &str, error: &Error) -> String {
    let unit = if unit.is_empty() { String::new() } else { format!(" ({unit})") };
    let message = error.message.lines().next().unwrap_or_default();
    format!("{}: {}", error.status.name(), with_file(file, &format!("{message}{unit}")))
}

/// Fails a command that has found files, and no unit in them.
pub fn check_any_unit(units: usize) -> anyhow::Result<()> {
    anyhow::ensure!(units > 0, "no unit of the inputs has the --stage and the --entry that were given");
    Ok(())
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
