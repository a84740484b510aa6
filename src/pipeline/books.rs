//! What is recorded of a function on its way through the passes.

use super::pass::Kind;
use super::{Compiled, PassRecord, Schedule, Snapshot, ValueRecord};
use crate::back::Output;
use crate::opt::LoopRecord;
use crate::support::error::Result;

/// One pass's share of a function, over all rounds.
#[derive(Clone, Copy, Default)]
pub struct PassTotal {
    pub has_run: bool,
    pub size: u32,
    pub decisions: u32,
    pub nanoseconds: u64,
    pub work: u64,
}

/// The figures that add up over the functions of a module.
#[derive(Clone, Default)]
pub struct Totals {
    /// In the order of `Schedule::passes`.
    pub passes: Vec<PassTotal>,
    /// Places in `Schedule::firing_names`, with counts. One may be here several times.
    pub firings: Vec<(u32, u32)>,
    /// In the order of the users' statistics.
    pub statistics: Vec<Option<u32>>,
}

#[derive(Clone, Default)]
pub struct Books {
    pub totals: Totals,
    pub loops: Vec<LoopRecord>,
    pub snapshots: Vec<Snapshot>,
    pub values: Vec<ValueRecord>,
}

impl Totals {
    /// Moves the figures of another function into these.
    pub fn absorb(&mut self, other: &mut Totals) {
        self.passes.resize(self.passes.len().max(other.passes.len()), PassTotal::default());
        for (total, part) in self.passes.iter_mut().zip(&other.passes).filter(|(_, part)| part.has_run) {
            total.has_run = true;
            total.size += part.size;
            total.decisions += part.decisions;
            total.nanoseconds += part.nanoseconds;
            total.work += part.work;
        }
        self.statistics.resize(self.statistics.len().max(other.statistics.len()), None);
        for (total, part) in self.statistics.iter_mut().zip(&other.statistics) {
            *total = part.map(|part| part.saturating_add(total.unwrap_or(0))).or(*total);
        }
        self.firings.append(&mut other.firings);
        // This keeps the list short, however many functions there are.
        if self.firings.len() > 4096 {
            self.merge_firings();
        }
    }

    fn merge_firings(&mut self) {
        self.firings.sort_unstable();
        self.firings.dedup_by(|(name, count), (kept_name, kept_count)| {
            *kept_count += if name == kept_name { *count } else { 0 };
            name == kept_name
        });
    }
}

impl Books {
    /// Puts names to the figures.
    pub fn close(self, result: Result<Output>, schedule: &Schedule) -> Compiled {
        let Books { mut totals, loops, snapshots, values } = self;
        let mut passes = Vec::with_capacity(totals.passes.len());
        for (index, (total, pass)) in totals.passes.iter().zip(&schedule.passes).enumerate() {
            if total.has_run {
                passes.push(PassRecord {
                    name: pass.name,
                    nanoseconds: total.nanoseconds,
                    size: total.size,
                    work: total.work,
                });
            }
            if pass.kind == Kind::Plan && total.decisions > 0 {
                totals.firings.push(((schedule.first_pass() + index) as u32, total.decisions));
            }
        }
        totals.merge_firings();
        let named = |&(index, count): &(u32, u32)| (schedule.firing_names[index as usize].clone(), count);
        Compiled {
            result,
            passed_through: None,
            passes,
            firings: totals.firings.iter().map(named).collect(),
            statistics: totals.statistics,
            loops,
            snapshots,
            values,
            functions: Vec::new(),
        }
    }
}
