//! For the shaders whose source has changed: what was edited, and which lines cost more or less.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::cells::{numbers, text_column};
use super::delta::Delta;
use super::events::Units;
use super::key::Key;
use super::pairs::{Pair, Pairs};
use super::revision::{Line, Revision};
use super::run::Run;
use super::texts::{self, Source};
use crate::run::stats::{LINES, UNIT_KEY};
use crate::support::printable;

#[derive(Serialize)]
pub struct Edit {
    pub source: String,
    /// In the later text, from 1.
    pub line: usize,
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// How many of the edited shaders are made from that file.
    pub shaders: usize,
    /// Those of its own lines. An edit to a macro or a constant shows in others.
    pub instructions: Delta,
}

#[derive(Serialize)]
pub struct LineCost {
    pub source: String,
    /// In the later text, from 1; or in the earlier one if it has been removed.
    pub line: usize,
    pub removed: bool,
    pub text: String,
    /// Those in which its cost differs, and its instructions in them.
    pub shaders: usize,
    pub instructions: Delta,
}

/// Both lists have the largest change first.
#[derive(Default, Serialize)]
pub struct Edits {
    pub edits: Vec<Edit>,
    pub lines: Vec<LineCost>,
}

/// A source of one shader, by its name on each side.
struct Revised<'a> {
    names: [Option<&'a str>; 2],
    revision: usize,
}

/// The instructions of a line of a revision.
type Costs = FxHashMap<(usize, Line), Delta>;

impl Edits {
    pub fn find(pairs: &Pairs, runs: [&Run; 2], edited: &[Pair]) -> Result<Self> {
        if edited.is_empty() {
            return Ok(Self::default());
        }
        let keys: [Vec<&Key>; 2] = [
            edited.iter().map(|pair| &pairs.before.side.written_keys()[pair.before]).collect(),
            edited.iter().map(|pair| &pairs.after.side.written_keys()[pair.after]).collect(),
        ];
        let read =
            |side: usize| texts::read(runs[side], &FxHashSet::from_iter(keys[side].iter().map(|key| &*key.file)));
        let texts = [read(0)?, read(1)?];

        let mut revisions = Vec::new();
        let mut known = FxHashMap::default();
        let mut of_shaders = Vec::new();
        for (old, new) in keys[0].iter().zip(&keys[1]) {
            let both = texts[0].get(&*old.file).zip(texts[1].get(&*new.file));
            let matched = both.map_or(Vec::new(), |(before, after)| match_up(before, after, [&old.file, &new.file]));
            let revised = |sources: [Option<&'_ Source>; 2]| {
                sources.map(|it| it.map(|it| (it.name.clone(), Arc::clone(&it.text))))
            };
            let mut of_shader = Vec::new();
            for sources in matched {
                let revision = *known.entry(revised(sources)).or_insert_with(|| {
                    revisions.push(Revision::new(sources[0], sources[1]));
                    revisions.len() - 1
                });
                of_shader.push(Revised { names: sources.map(|it| it.map(|it| it.name.as_str())), revision });
            }
            of_shaders.push(of_shader);
        }

        let mut costs = vec![Costs::default(); edited.len()];
        for side in 0..2 {
            each_line(runs[side], &keys[side], |shader, source, line, instructions| {
                let Some(found) = of_shaders[shader].iter().find(|it| it.names[side] == Some(source)) else { return };
                let line = if side == 0 { revisions[found.revision].follow(line) } else { Line::Present(line) };
                let cost = costs[shader].entry((found.revision, line)).or_default();
                *if side == 0 { &mut cost.before } else { &mut cost.after } += instructions;
            })?;
        }
        let mut users = vec![0; revisions.len()];
        of_shaders.iter().flatten().for_each(|revised| users[revised.revision] += 1);
        Ok(Self::sum_up(&revisions, &users, &costs))
    }

    /// `users` has the number of shaders for each revision, and `costs` has an item for each shader.
    fn sum_up(revisions: &[Revision], users: &[usize], costs: &[Costs]) -> Self {
        let mut totals: Vec<FxHashMap<Line, (usize, Delta)>> = vec![FxHashMap::default(); revisions.len()];
        for (&(revision, line), &cost) in costs.iter().flatten().filter(|(_, cost)| cost.before != cost.after) {
            let (shaders, total) = totals[revision].entry(line).or_default();
            *shaders += 1;
            *total = total.plus(cost);
        }
        let mut all = Self::default();
        for ((revision, totals), &shaders) in revisions.iter().zip(&totals).zip(users) {
            let source = printable(revision.name);
            for hunk in revision.hunks() {
                let own = totals.iter().filter(|(line, _)| hunk.has(**line));
                all.edits.push(Edit {
                    source: source.clone(),
                    line: hunk.added.start + 1,
                    removed: hunk.removed.clone().map(|line| revision.text(Line::Removed(line))).collect(),
                    added: hunk.added.clone().map(|line| revision.text(Line::Present(line))).collect(),
                    shaders,
                    instructions: own.fold(Delta::default(), |sum, (_, &(_, cost))| sum.plus(cost)),
                });
            }
            for (&line, &(shaders, instructions)) in totals.iter().filter(|(_, (_, it))| it.before != it.after) {
                let (Line::Present(number) | Line::Removed(number)) = line;
                all.lines.push(LineCost {
                    source: source.clone(),
                    line: number + 1,
                    removed: line == Line::Removed(number),
                    text: revision.text(line),
                    shaders,
                    instructions,
                });
            }
        }
        let size = |cost: Delta| Reverse((cost.after - cost.before).abs() as u64);
        all.edits.sort_by_cached_key(|it| (size(it.instructions), Reverse(it.shaders), it.source.clone(), it.line));
        all.lines.sort_by_cached_key(|it| (size(it.instructions), it.source.clone(), it.line, it.removed));
        all
    }
}

/// Pairs the sources of a shader whose own file has these names: by their paths, or else by the last part of those.
fn match_up<'a>(before: &'a [Source], after: &'a [Source], own: [&str; 2]) -> Vec<[Option<&'a Source>; 2]> {
    let base = |name: &'a str| name.rsplit('/').next();
    let tests: [&dyn Fn(&'a str, &'a str) -> bool; 3] =
        [&|old, new| [old, new] == own, &|old, new| old == new, &|old, new| base(old) == base(new)];
    let mut unmatched = Vec::from_iter(before);
    let mut matched = Vec::from_iter(after.iter().map(|source| [None, Some(source)]));
    for is_same in tests {
        for [old, new] in matched.iter_mut().filter(|[old, _]| old.is_none()) {
            let place = unmatched.iter().position(|old| new.is_some_and(|new| is_same(&old.name, &new.name)));
            *old = place.map(|place| unmatched.remove(place));
        }
    }
    matched.extend(unmatched.into_iter().map(|source| [Some(source), None]));
    matched
}

/// Gives `visit` a shader's place among `keys`, a source, a line from 0 and its instructions.
fn each_line(run: &Run, keys: &[&Key], mut visit: impl FnMut(usize, &str, usize, f64)) -> Result<()> {
    if !run.has_table(LINES.name) {
        return Ok(());
    }
    let units: Units = keys.iter().map(|key| key.unit()).zip(0..).collect();
    run.read(LINES.name, &|_| true, &mut |batch| {
        let key = UNIT_KEY.iter().map(|name| text_column(batch, name)).collect::<Result<Vec<_>>>()?;
        let sources = text_column(batch, "source")?;
        let instructions = numbers(batch, "instructions")?;
        for (row, &line) in numbers(batch, "line")?.iter().enumerate().filter(|&(_, &line)| line >= 1.0) {
            if let Some(&shader) = units.get(&std::array::from_fn(|part| key[part].value(row))) {
                visit(shader as usize, sources.value(row), line as usize - 1, instructions[row]);
            }
        }
        Ok(())
    })
}
