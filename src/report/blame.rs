//! For each shader that changed, what the compiler did differently; and which of those differences go with most changes.
//!
//! This is a correlation. One rule's firing feeds or starves others, so they differ too.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::delta::Delta;
use super::events::{self, Event, FIRINGS, Kind, Names, PASS_SIZES, Units, by_unit};
use super::input::INPUT_HASH;
use super::key::Key;
use super::pairs::{Pair, Pairs};
use super::run::Run;
use super::summary::Summary;
use super::suspect::{Culprit, Evidence, Suspect};
use crate::pipeline::Roles;

#[derive(Serialize)]
pub struct Cause {
    #[serde(flatten)]
    pub culprit: Culprit,
    #[serde(skip)]
    number: usize,
    /// Firings or sizes. Zeros for the input.
    #[serde(flatten)]
    pub delta: Delta,
}

#[derive(Serialize)]
pub struct Explanation<'a> {
    #[serde(flatten)]
    shader: &'a Key,
    /// The likeliest first.
    causes: Vec<Cause>,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Blame<'a> {
    shaders: Vec<Explanation<'a>>,
    #[serde(skip)]
    by_row: FxHashMap<usize, usize>,
}

impl<'a> Blame<'a> {
    /// Explains the shared shaders that have `changed`.
    pub fn new(pairs: &Pairs<'a>, runs: [&Run; 2], changed: &[Pair]) -> Result<Self> {
        if changed.is_empty() {
            return Ok(Self::default());
        }
        let rows: [Vec<usize>; 2] =
            [changed.iter().map(|pair| pair.before).collect(), changed.iter().map(|pair| pair.after).collect()];
        let units = |side: usize| -> Units {
            let keys = [pairs.before.side, pairs.after.side][side].written_keys();
            (0..).zip(&rows[side]).map(|(unit, &row)| (keys[row].unit(), unit)).collect()
        };
        let units = rayon::join(|| units(0), || units(1));
        let read = |kind: Kind, evidence| -> Result<_> {
            let names = Names::default();
            let read = |run, units| events::read(run, kind, units, &names);
            let (before, after) = rayon::join(|| read(runs[0], &units.0), || read(runs[1], &units.1));
            let culprit = |name: String| Culprit {
                kind: evidence,
                is_switched: runs[0].disables(&name) != runs[1].disables(&name),
                name: name.into(),
            };
            Ok((before?, after?, names.into_list().into_iter().map(culprit).collect::<Vec<_>>()))
        };

        let mut shaders: Vec<_> =
            rows[0].iter().map(|&row| Explanation { shader: pairs.key(row), causes: Vec::new() }).collect();
        let count = shaders.len();
        let (mut before, mut after, rules) = read(FIRINGS, Evidence::Firings)?;
        let mut firings = vec![Delta { before: 0.0, after: 0.0 }; rules.len()];
        for ((shader, before), after) in
            shaders.iter_mut().zip(by_unit(&mut before, count)).zip(by_unit(&mut after, count))
        {
            before.iter().for_each(|event| firings[event.name as usize].before += event.value);
            after.iter().for_each(|event| firings[event.name as usize].after += event.value);
            for number in before.iter().chain(after).map(|event| event.name as usize) {
                let delta = std::mem::replace(&mut firings[number], Delta { before: 0.0, after: 0.0 });
                if delta.before != delta.after {
                    shader.causes.push(Cause { culprit: rules[number].clone(), number, delta });
                }
            }
        }
        drop((before, after));
        let (mut before, mut after, passes) = read(PASS_SIZES, Evidence::Size)?;
        // Any other pass has only the size that it found, which may be that of a later round.
        let roles = Roles::standard();
        let writes_code = Vec::from_iter(passes.iter().map(|pass| roles.writes_code(&pass.name)));
        before.retain(|event| writes_code[event.name as usize]);
        after.retain(|event| writes_code[event.name as usize]);
        for ((shader, before), after) in
            shaders.iter_mut().zip(by_unit(&mut before, count)).zip(by_unit(&mut after, count))
        {
            shader.causes.extend(first_divergence(before, after).map(|(pass, delta)| Cause {
                culprit: passes[pass].clone(),
                number: rules.len() + pass,
                delta,
            }));
        }
        // An edit explains whatever else differs.
        let edit = Culprit { kind: Evidence::Input, name: "input".into(), is_switched: false };
        let is_edited = pairs.hashes_differ(INPUT_HASH);
        for (shader, _) in shaders.iter_mut().zip(changed).filter(|(_, pair)| is_edited(pair)) {
            let delta = Delta { before: 0.0, after: 0.0 };
            shader.causes = vec![Cause { culprit: edit.clone(), number: rules.len() + passes.len(), delta }];
        }

        let ranking = rank(shaders.iter().flat_map(|shader| &shader.causes).map(|cause| (cause, 0.0, false)));
        let mut places = vec![0; rules.len() + passes.len() + 1];
        ranking.iter().enumerate().for_each(|(place, &(number, _))| places[number] = place);
        shaders.iter_mut().for_each(|shader| shader.causes.sort_unstable_by_key(|cause| places[cause.number]));
        Ok(Self { shaders, by_row: rows[0].iter().copied().zip(0..).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.shaders.is_empty()
    }

    /// Of the shader in that row of the earlier side.
    pub fn causes(&self, row: usize) -> &[Cause] {
        self.by_row.get(&row).map_or(&[], |&index| &self.shaders[index].causes)
    }

    /// All that differs in the shaders whose measure changed, the likeliest cause first.
    pub fn suspects(&self, summary: &Summary) -> Vec<Suspect> {
        let groups = [(&summary.helped, true), (&summary.hurt, false)];
        let changes =
            groups.into_iter().flat_map(|(group, helped)| group.shaders.iter().map(move |each| (each, helped)));
        let causes = changes.flat_map(|(change, helped)| {
            self.causes(change.row).iter().map(move |cause| (cause, change.delta.after - change.delta.before, helped))
        });
        rank(causes).into_iter().map(|(_, suspect)| suspect).collect()
    }
}

fn first_divergence(before: &[Event], after: &[Event]) -> Option<(usize, Delta)> {
    let mut steps = before.iter().zip(after).take_while(|(one, other)| one.name == other.name);
    let (one, other) = steps.find(|(one, other)| one.value != other.value)?;
    Some((one.name as usize, Delta { before: one.value, after: other.value }))
}

/// Takes causes, each with its shader's change and whether that helped. A true cause differs in every shader that it
/// changed. Of those that differ in as many, the likelier is one that an option switched, and then one that never
/// fires on one side.
fn rank<'a>(causes: impl Iterator<Item = (&'a Cause, f64, bool)>) -> Vec<(usize, Suspect)> {
    let mut suspects = FxHashMap::default();
    for (cause, change, helped) in causes {
        let suspect = suspects.entry(cause.number).or_insert_with(|| {
            let delta = Delta { before: 0.0, after: 0.0 };
            Suspect { culprit: cause.culprit.clone(), helped: 0, hurt: 0, delta, change: 0.0 }
        });
        *if helped { &mut suspect.helped } else { &mut suspect.hurt } += 1;
        suspect.delta.before += cause.delta.before;
        suspect.delta.after += cause.delta.after;
        suspect.change += change;
    }
    let mut ranking: Vec<_> = suspects.into_iter().collect();
    ranking.sort_by_cached_key(|(_, Suspect { culprit, helped, hurt, delta, .. })| {
        let fires_on_both = delta.before != 0.0 && delta.after != 0.0;
        let size = (delta.after - delta.before).abs() as u64;
        (Reverse(helped + hurt), !culprit.is_switched, culprit.kind, fires_on_both, Reverse(size), culprit.name.clone())
    });
    ranking
}
