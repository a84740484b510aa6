//! Every run's figures, as columns over one list of all the shaders.

use std::collections::BTreeSet;
use std::hash::Hash;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::Blob;
use super::encoding::{Encoding, NONE};
use super::roster::Roster;
use crate::report::applications::Applications;
use crate::report::input::{CODE_HASH, Failures, INPUT_HASH, Measure, Side, WAVE_SIZE};
use crate::report::key::Key;
use crate::support::printable;

/// The status of a shader that compiled. Any other is the number of its message, plus one.
const OK: u32 = 0;

/// Gives things numbers, from 0.
struct Numbering<T>(FxHashMap<T, u32>, Vec<T>);

impl<T: Copy + Eq + Hash> Numbering<T> {
    fn new() -> Self {
        Self(FxHashMap::default(), Vec::new())
    }

    fn number(&mut self, thing: T) -> u32 {
        *self.0.entry(thing).or_insert_with(|| {
            self.1.push(thing);
            self.1.len() as u32 - 1
        })
    }
}

/// One run. The page gets the columns in this order.
pub struct Columns {
    status: Vec<u32>,
    input: Vec<u32>,
    code: Vec<u32>,
    wave_size: Vec<u32>,
    pub measures: Vec<Vec<u32>>,
}

pub struct History<'a> {
    pub sides: &'a [Side],
    pub keys: Vec<&'a Key>,
    /// For each side, the shader in each of its rows.
    pub shaders: Vec<Vec<u32>>,
    pub runs: Vec<Columns>,
    pub targets: Vec<&'a str>,
    pub target_of: Vec<u32>,
    pub measures: Vec<(&'a Measure, Encoding)>,
    messages: Vec<&'a str>,
}

impl<'a> History<'a> {
    pub fn new(sides: &'a [Side]) -> Self {
        let mut roster = Roster::new(&sides[0]);
        let mut shaders: Vec<Vec<u32>> = Vec::new();
        for (index, side) in sides.iter().enumerate() {
            if let Some(earlier) = index.checked_sub(1) {
                roster.follow_renames(&sides[earlier], side);
            }
            shaders.push(side.keys.iter().map(|key| roster.number(key)).collect());
        }
        // The failure of a whole file or module is told by its shaders, if it ever had any.
        let files: FxHashSet<&str> = sides.iter().flat_map(|side| &side.keys).map(|key| key.file.as_str()).collect();
        let has_items = sides.iter().any(|side| side.keys.first().is_some_and(|key| !key.item.is_empty()));
        let failed = sides.iter().flat_map(|side| &side.failures).map(|failure| &failure.key);
        let is_told = |key: &Key| (key.stage.is_empty() || has_items) && files.contains(key.file.as_str());
        failed.filter(|key| !is_told(key)).for_each(|key| _ = roster.number(key));
        let keys = roster.keys;

        let mut measures: Vec<(&Measure, Encoding)> = Vec::new();
        for measure in sides.iter().rev().flat_map(|side| &side.measures) {
            if !measures.iter().any(|(known, _)| known.name == measure.name) {
                measures.push((measure, Encoding::fitting(sides, &measure.name)));
            }
        }
        measures.sort_by_key(|(measure, _)| measure.is_time);

        let mut messages = Numbering::new();
        let mut inputs = Numbering::new();
        let mut codes = Numbering::new();
        let mut runs = Vec::new();
        for (side, shaders) in sides.iter().zip(&shaders) {
            let spread = |values: Vec<u32>| {
                let mut column = vec![NONE; keys.len()];
                shaders.iter().zip(values).for_each(|(&shader, value)| column[shader as usize] = value);
                column
            };
            let figures = |name: &str, encoding: Encoding| {
                spread(side.values.figures(name).iter().map(|&figure| encoding.encode(figure)).collect())
            };
            let hashes = |name: &str, numbering: &mut Numbering<&'a str>| {
                let number = |hash: &'a Option<String>| hash.as_deref().map_or(NONE, |hash| numbering.number(hash));
                spread(side.values.hashes(name).iter().map(number).collect())
            };
            let mut status = spread(vec![OK; shaders.len()]);
            let failures = Failures::new(&side.failures, |key| &key.file);
            for (status, key) in status.iter_mut().zip(&keys).filter(|(status, _)| **status == NONE) {
                let failure = failures.explain(&key.file, key, &key.target);
                *status = failure.map_or(NONE, |failure| messages.number(failure.reason.as_str()) + 1);
            }
            runs.push(Columns {
                status,
                input: hashes(INPUT_HASH, &mut inputs),
                code: hashes(CODE_HASH, &mut codes),
                wave_size: figures(WAVE_SIZE, Encoding::WHOLE),
                measures: measures.par_iter().map(|(measure, encoding)| figures(&measure.name, *encoding)).collect(),
            });
        }
        let mut targets = Numbering::new();
        let target_of = keys.iter().map(|key| targets.number(key.target.as_str())).collect();
        Self { sides, keys, shaders, runs, targets: targets.1, target_of, measures, messages: messages.1 }
    }

    /// Refuses neighbours with nothing in common, and warns of those whose wave sizes differ.
    pub fn check(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (sides, runs) in self.sides.windows(2).zip(self.runs.windows(2)) {
            let one = &sides[0].name;
            let other = &sides[1].name;
            let in_both = |&(&before, &after): &(&u32, &u32)| before != NONE && after != NONE;
            let targets = |side: &'a Side| Vec::from_iter(side.targets()).join(", ");
            ensure!(
                runs[0].status.iter().zip(&runs[1].status).any(|pair| in_both(&pair)),
                "{one} and {other} have no shader in common; {}",
                match BTreeSet::is_disjoint(&sides[0].targets(), &sides[1].targets()) {
                    true => printable(&format!(
                        "one is for {} and the other for {}",
                        targets(&sides[0]),
                        targets(&sides[1])
                    )),
                    false => "if only the folders differ, compile with --root, or pass --strip-prefix".to_owned(),
                }
            );
            let sizes = runs[0].wave_size.iter().zip(&runs[1].wave_size).filter(in_both);
            let count = sizes.filter(|(before, after)| before != after).count();
            warnings.extend(
                (count > 0).then(|| format!("the wave size differs between {one} and {other} in {count} shaders")),
            );
        }
        Ok(warnings)
    }

    /// Whether a shader compiled to more than one code.
    pub fn has_changed(&self, shader: usize) -> bool {
        let mut codes = self.runs.iter().map(|run| run.code[shader]).filter(|&code| code != NONE);
        codes.next().is_some_and(|first| codes.any(|code| code != first))
    }

    /// The page's `DATA` as far as it is about shaders, and the blobs to go with it.
    pub fn describe(&self) -> (Value, Vec<Blob>) {
        let applications = Applications::new(self.keys.iter().copied());
        let mut stages = Numbering::new();
        let stage_of: Vec<u32> = self.keys.iter().map(|key| stages.number(key.stage.as_str())).collect();
        let names: Vec<String> = self.keys.par_iter().map(|key| key.to_string()).collect();
        let mut blobs = vec![
            Blob("names".to_owned(), names.join("\n").into_bytes()),
            Blob::of_words("groups".to_owned(), &[&self.target_of[..], &stage_of, &applications.of_shader].concat()),
        ];
        // Runs differ little, so each comes as the bits in which it differs from the last.
        let last = self.runs.last().expect("there is a run").words();
        for (index, run) in self.runs.iter().enumerate() {
            let mut words = run.words();
            if index + 1 < self.runs.len() {
                words.iter_mut().zip(&last).for_each(|(word, last)| *word ^= last);
            }
            blobs.push(Blob::of_words(format!("run-{index}"), &words));
        }
        let measure = |(measure, Encoding { scale, least }): &(&Measure, Encoding)| {
            let Measure { name, meaning, is_time, .. } = measure;
            json!({ "name": name, "meaning": meaning, "worse": measure.worse(), "isTime": is_time, "scale": scale, "least": least })
        };
        let data = json!({
            "shaders": self.keys.len(),
            "targets": self.targets,
            "stages": stages.1,
            "applications": applications.names,
            "messages": self.messages,
            "measures": self.measures.iter().map(measure).collect::<Vec<_>>(),
        });
        (data, blobs)
    }
}

impl Columns {
    fn words(&self) -> Vec<u32> {
        let columns = [&self.status, &self.input, &self.code, &self.wave_size].into_iter().chain(&self.measures);
        columns.map(Vec::as_slice).collect::<Vec<_>>().concat()
    }
}
