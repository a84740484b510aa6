//! Where the time goes: sums by pass, and the units' times.

use std::collections::BTreeSet;

use crate::back::Target;
use crate::run::row::Row;
use crate::support::printable;

#[derive(Default)]
pub struct Profile {
    pub targets: BTreeSet<Target>,
    pub instructions: u64,
    /// In the order in which they first ran.
    pub passes: Vec<PassTotal>,
    /// Of the units that compiled.
    pub cpu_us: Vec<f64>,
    /// The slowest first.
    pub slowest: Vec<SlowUnit>,
    slowest_kept: usize,
}

pub struct PassTotal {
    pub target: Target,
    pub name: &'static str,
    pub nanoseconds: u64,
    pub work: u64,
}

pub struct SlowUnit {
    pub name: String,
    pub cpu_us: f64,
    pub instructions: u32,
    pub work: u64,
    pub slowest_pass: &'static str,
}

impl Profile {
    pub fn new(slowest_kept: usize) -> Self {
        Self { slowest_kept, ..Self::default() }
    }

    pub fn add(&mut self, row: &Row, with_target: bool) {
        self.targets.insert(row.target);
        let (Ok((_, statistics)), Some(cpu_time)) = (&row.outcome, row.cpu_time) else { return };
        for pass in &row.passes {
            let is_it = |total: &PassTotal| total.target == row.target && total.name == pass.name;
            let index = self.passes.iter().position(is_it).unwrap_or_else(|| {
                self.passes.push(PassTotal { target: row.target, name: pass.name, nanoseconds: 0, work: 0 });
                self.passes.len() - 1
            });
            self.passes[index].nanoseconds += pass.nanoseconds;
            self.passes[index].work += pass.work;
        }
        let cpu_us = cpu_time.as_nanos() as f64 / 1e3;
        self.cpu_us.push(cpu_us);
        self.instructions += u64::from(statistics.instructions);
        let place = self.slowest.partition_point(|unit| unit.cpu_us >= cpu_us);
        if place < self.slowest_kept {
            let unit = SlowUnit {
                // Names come from the input, and a terminal would obey the control characters in them.
                name: printable(&format!("{} {}", row.file, row.label(with_target))),
                cpu_us,
                instructions: statistics.instructions,
                work: row.passes.iter().map(|pass| pass.work).sum(),
                slowest_pass: row.passes.iter().max_by_key(|pass| pass.nanoseconds).map_or("", |pass| pass.name),
            };
            self.slowest.insert(place, unit);
            self.slowest.truncate(self.slowest_kept);
        }
    }
}
