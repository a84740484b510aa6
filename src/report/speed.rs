//! What compiling cost: the work of each pass, which any machine counts alike, and the throughput that `bench` found.

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::delta::Delta;
use super::events::{self, Names, PASS_WORK, Units};
use super::input::{Measure, Side};
use super::pairs::Pairs;
use super::summary::totals;
use crate::pipeline::{OPTIMIZER, Roles};
use crate::run::stats::{PASSES, Scale};

/// The measure of all passes. That of one pass is `work.PASS`.
pub const WORK: &str = "work";

/// The pass in `work.PASS`.
pub fn pass_of(measure: &str) -> Option<&str> {
    measure.strip_prefix("work.")
}

pub fn is_work(measure: &str) -> bool {
    measure.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(WORK))
}

/// Sums a run's `passes` into measures of its units: `work`, and with `by_pass` one for each pass and one for the
/// optimizer's passes together.
pub fn add_work(side: &mut Side, by_pass: bool) -> Result<()> {
    let Some(run) = side.run() else { return Ok(()) };
    if run.schema(PASSES.name)?.index_of(WORK).is_err() {
        return Ok(());
    }
    let units: Units = side.written_keys().iter().map(|key| key.unit()).zip(0..).collect();
    let names = Names::default();
    let events = events::read(run, PASS_WORK, &units, &names).context("cannot read the passes' work")?;
    let mut passes = if by_pass { names.into_list() } else { Vec::new() };
    let roles = Roles::standard();
    let is_in_optimizer = Vec::from_iter(passes.iter().map(|pass| pass != OPTIMIZER && roles.is_in_optimizer(pass)));
    if is_in_optimizer.contains(&true) && !passes.iter().any(|pass| pass == OPTIMIZER) {
        passes.push(OPTIMIZER.to_owned());
    }
    let optimizer = passes.iter().position(|pass| pass == OPTIMIZER);
    // The last is the total. A pass that did not run on a unit has no figure there.
    let mut sums = vec![vec![f64::NAN; side.keys.len()]; passes.len() + 1];
    for event in events {
        let own = by_pass.then_some(event.name as usize);
        let group = optimizer.filter(|_| is_in_optimizer[event.name as usize]);
        for column in own.into_iter().chain(group).chain([passes.len()]) {
            let sum = &mut sums[column][event.unit as usize];
            *sum = sum.max(0.0) + event.value;
        }
    }
    for (name, sums) in passes.iter().map(|pass| format!("{WORK}.{pass}")).chain([WORK.to_owned()]).zip(sums) {
        side.values.figures.insert(name.clone(), sums);
        let meaning = "The steps that compiling took. The same on any machine.".to_owned();
        side.measures.push(Measure { name, higher_is_better: false, is_time: true, meaning });
    }
    Ok(())
}

/// One measure of work, over the shared shaders.
#[derive(Serialize)]
pub struct Work<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub total: Delta,
}

pub fn compare_work<'a>(pairs: &Pairs<'a>) -> Vec<Work<'a>> {
    let work = |Measure { name, .. }: &'a Measure| {
        let known = Vec::from_iter(pairs.figures(name, &pairs.shared));
        (!known.is_empty()).then(|| Work { name, total: totals(&known) })
    };
    pairs.after.side.measures.par_iter().filter(|measure| is_work(&measure.name)).filter_map(work).collect()
}

/// Two runs of `bench` on one number of threads.
#[derive(Serialize)]
pub struct Throughput {
    pub threads: u16,
    pub units_per_second: Delta,
    /// The larger of the two, as a fraction. A change within it may be noise. A run of one round has none.
    pub spread: Option<f64>,
    pub peak_memory_bytes: Option<Delta>,
}

pub fn compare_throughput(before: &Side, after: &Side) -> Vec<Throughput> {
    fn scaling(side: &Side) -> &[Scale] {
        side.run().and_then(|run| run.manifest.bench.as_ref()).map_or(&[], |bench| &bench.scaling)
    }
    let compare = |one: &Scale| {
        let other = scaling(after).iter().find(|other| other.threads == one.threads)?;
        let peaks = one.peak_memory_bytes.zip(other.peak_memory_bytes);
        Some(Throughput {
            threads: one.threads,
            units_per_second: Delta { before: one.units_per_second, after: other.units_per_second },
            spread: one.rounds.spread().zip(other.rounds.spread()).map(|(one, other)| one.max(other)),
            peak_memory_bytes: peaks.map(|(before, after)| Delta { before: before as f64, after: after as f64 }),
        })
    };
    // Two targets of one run share its rounds.
    if std::ptr::eq(before, after) { Vec::new() } else { scaling(before).iter().filter_map(compare).collect() }
}
