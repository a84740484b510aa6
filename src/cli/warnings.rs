//! Gathers what there is to say about units that have not failed, and prints it once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::pipeline::Options;
use crate::run::remarks::Remarks;
use crate::support::printable;

const SHOWN: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Warnings {
    /// The first ones. A header's comes with each unit that includes it, and is here once.
    lines: Vec<String>,
    has_more: bool,
    /// The ids of `--specialize` that some unit has.
    specialized: BTreeSet<u32>,
}

impl Warnings {
    pub fn add(&mut self, file: &str, remarks: &Remarks) {
        self.specialized.extend(&remarks.specialized);
        for warning in &remarks.warnings {
            let line = with_file(file, warning);
            if self.lines.contains(&line) {
                continue;
            } else if self.lines.len() < SHOWN {
                self.lines.push(line);
            } else {
                self.has_more = true;
            }
        }
    }

    pub fn print(&self, options: &Options) {
        for line in &self.lines {
            eprintln!("warning: {line}");
        }
        if self.has_more {
            eprintln!("... and more warnings, which a run has in the warning column of its units");
        }
        let given = BTreeSet::from_iter(options.specialization.iter().map(|&(id, _)| id));
        for id in given.difference(&self.specialized) {
            eprintln!("warning: --specialize {id}: no unit has an open constant with that id");
        }
    }
}

/// A message as one line, which names the file unless the message already does.
pub fn with_file(file: &str, message: &str) -> String {
    let has_file = message.contains(&format!("{}:", file.rsplit('/').next().unwrap_or(file)));
    let place = if has_file { String::new() } else { format!("{file}: ") };
    // Names come from the input, and a terminal would obey the control characters in them.
    printable(&format!("{place}{message}"))
}
