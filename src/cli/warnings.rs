//! Gathers what there is to say about units that have not failed, and prints it once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::summary::with_file;
use crate::batch::pipeline::Options;
use crate::batch::remarks::Remarks;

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
