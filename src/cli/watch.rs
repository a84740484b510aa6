//! `compile --watch`: compiles again what a saved file affects, and prints the change in cost.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use notify::{RecursiveMode, Watcher};

use super::summary::{describe, plural};
use crate::back::Statistics;
use crate::corpus::discover::{Corpus, Input};
use crate::corpus::recipe::Recipe;
use crate::run::row::Outcome;
use crate::run::stats::measures;
use crate::run::threads::for_each_batch;
use crate::run::worker::Worker;
use crate::support::error::Error;
use crate::support::printable;

/// An editor saves in several steps, which this long a quiet ends.
const QUIET: Duration = Duration::from_millis(10);
/// Up to this many inputs go to the worker that is warm, and more to all threads.
const FEW: usize = 3;
/// Besides the instructions, these are shown when they change.
const SHOWN: [&str; 10] = [
    "code_size",
    "loops",
    "vgprs",
    "sgprs",
    "spilled_vgprs",
    "spilled_sgprs",
    "lds",
    "scratch",
    "waves_per_simd",
    "latency",
];

/// What an input came to when it was last compiled.
struct Known {
    recipe: Arc<Recipe>,
    /// The files that it read or looked for, each as the watcher would name it.
    files: Vec<PathBuf>,
    /// By what tells its rows apart.
    costs: BTreeMap<String, Result<Statistics, Error>>,
}

#[derive(Default)]
pub struct Watch {
    known: HashMap<String, Known>,
}

/// A file without links in the path to it, and with none at all. It need not exist.
fn spellings(file: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = std::path::absolute(file).ok().and_then(|file| file.parent()?.canonicalize().ok());
    folder.zip(file.file_name()).map(|(folder, name)| folder.join(name)).into_iter().chain(file.canonicalize().ok())
}

fn key(input: &Input) -> String {
    format!("{}\0{}\0{:?}{:?}", input.name, input.variant(), input.recipe.stage, input.recipe.entry)
}

fn change(before: Option<&Statistics>, after: &Statistics) -> String {
    let Some(before) = before else { return format!("{} instructions", after.instructions) };
    let difference = i64::from(after.instructions) - i64::from(before.instructions);
    let mut text = format!("instructions {} -> {} ({difference:+})", before.instructions, after.instructions);
    for ((name, old), (_, new)) in measures(before).into_iter().zip(measures(after)) {
        if let Some((old, new)) = old.zip(new).filter(|(old, new)| old != new && SHOWN.contains(&name)) {
            text += &format!(", {name} {old} -> {new}");
        }
    }
    text
}

impl Watch {
    /// Notes what an input has come to, and gives a line for each of its rows that has changed.
    pub fn record(&mut self, input: &Input, outcome: &Outcome) -> Vec<String> {
        let costs = BTreeMap::from_iter(
            outcome.rows.iter().map(|row| (row.label(true), row.outcome.clone().map(|(_, cost)| cost))),
        );
        let before = self.known.get(&key(input)).map(|known| &known.costs);
        let line = |(label, cost): (&String, &Result<Statistics, Error>)| match (
            before.and_then(|costs| costs.get(label)),
            cost,
        ) {
            (Some(Ok(old)), Ok(new)) if old == new => None,
            (old, Ok(new)) => {
                let change = change(old.and_then(|old| old.as_ref().ok()), new);
                Some(printable(&format!("{} ({label}): {change}", input.name)))
            }
            (_, Err(error)) => Some(describe(&input.name, label, error)),
        };
        let lines = costs.iter().filter_map(line).collect();
        let files = outcome.includes.iter().chain([&input.path()]).flat_map(|file| spellings(file)).collect();
        self.known.insert(key(input), Known { recipe: input.recipe.clone(), files, costs });
        lines
    }

    /// Runs until it is interrupted. `start` makes a worker that uses no cache and writes no code.
    pub fn run(
        mut self,
        mut corpus: Corpus,
        discover: impl Fn() -> Result<Corpus>,
        start: impl Fn() -> Worker + Sync,
    ) -> Result<()> {
        let (sender, events) = mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender).context("cannot watch files")?;
        let mut watched = BTreeSet::new();
        // glslang takes longer to set itself up for a stage than to compile a shader.
        let mut worker = start();
        let mut formats = Vec::new();
        for input in corpus.inputs.iter().rev() {
            if !formats.contains(&input.format) && input.recipe.command.is_none() {
                formats.push(input.format);
                worker.compile(input)?;
            }
        }
        for round in 0.. {
            let (trees, manifests): (Vec<_>, Vec<_>) =
                corpus.searched.iter().flat_map(|path| spellings(path)).partition(|path| path.is_dir());
            let files = self.known.values().flat_map(|known| &known.files).chain(&manifests);
            let folders = files
                .filter_map(|file| file.parent())
                .filter(|folder| !trees.iter().any(|tree| folder.starts_with(tree)));
            let all = folders.map(|folder| (folder, false)).chain(trees.iter().map(|tree| (tree.as_path(), true)));
            for (folder, is_tree) in all.filter(|&(folder, is_tree)| watched.insert((folder.to_owned(), is_tree))) {
                let mode = if is_tree { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
                watcher.watch(folder, mode).with_context(|| format!("cannot watch {}", folder.display()))?;
            }
            if round == 0 {
                writeln!(io::stdout(), "Watching {}; Ctrl-C stops", plural(corpus.files, "file"))?;
            }
            let mut saved = BTreeSet::new();
            let mut started = Instant::now();
            while let Ok(event) = events.recv_timeout(if saved.is_empty() { Duration::MAX } else { QUIET }) {
                let event = event.context("cannot watch files")?;
                if saved.is_empty() {
                    started = Instant::now();
                }
                saved.extend(event.paths.into_iter().filter(|_| !event.kind.is_access()));
            }
            match discover() {
                Ok(found) => corpus = found,
                Err(error) => {
                    writeln!(io::stdout(), "error: {error:#}")?;
                    continue;
                }
            }
            self.update(std::mem::take(&mut corpus.inputs), &saved, &mut worker, &start, started)?;
        }
        Ok(())
    }

    fn update(
        &mut self,
        mut inputs: Vec<Input>,
        saved: &BTreeSet<PathBuf>,
        worker: &mut Worker,
        start: &(impl Fn() -> Worker + Sync),
        started: Instant,
    ) -> Result<()> {
        let present = BTreeSet::from_iter(inputs.iter().map(key));
        self.known.retain(|key, _| present.contains(key));
        inputs.retain(|input| {
            let known = self.known.get(&key(input));
            known
                .is_none_or(|known| known.recipe != input.recipe || known.files.iter().any(|file| saved.contains(file)))
        });
        let mut units = 0;
        let mut changed = 0;
        let mut show = |input: &Input, outcome: Outcome| -> Result<()> {
            let lines = self.record(input, &outcome);
            units += outcome.rows.len();
            changed += lines.len();
            Ok(lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
        };
        match inputs.len() {
            0 => return Ok(()),
            1..=FEW => inputs.iter().try_for_each(|input| show(input, worker.compile(input)?))?,
            _ => for_each_batch(&inputs, start, Worker::compile_all, |batch, outcomes| {
                batch.iter().zip(outcomes).try_for_each(|(input, outcome)| show(input, outcome))
            })?,
        }
        let milliseconds = started.elapsed().as_millis();
        Ok(writeln!(io::stdout(), "{} compiled in {milliseconds} ms, {changed} changed", plural(units, "unit"))?)
    }
}
