//! What the compiler did in each run: time and work by pass, and the rules that fired.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::Blob;
use super::history::History;
use crate::report::events::{self, Event, FIRINGS, Names, PASS_TIMES, PASS_WORK, Units, by_unit};
use crate::report::speed::WORK;

pub struct Activity {
    /// Sums by run, target and name.
    pub totals: Value,
    /// For each run, the shader, rule and count of the firings that are not alike in all runs; and the shader,
    /// pass and difference of the work that is not as in the last run.
    pub blobs: Vec<Blob>,
}

pub fn gather(history: &History) -> Result<Activity> {
    let rules = Names::default();
    let passes = Names::default();
    let mut firings = Vec::new();
    let mut times = Vec::new();
    let mut of_changed = Vec::new();
    let mut work = Vec::new();
    let has_changed: Vec<bool> = (0..history.keys.len()).map(|shader| history.has_changed(shader)).collect();
    let sum = |events: &[Event]| {
        let mut totals = vec![Vec::new(); history.targets.len()];
        for event in events {
            let totals = &mut totals[history.target_of[event.unit as usize] as usize];
            let name = event.name as usize;
            if totals.len() <= name {
                totals.resize(name + 1, 0.0);
            }
            totals[name] += event.value;
        }
        totals
    };
    let mut last_work = None;
    let mut work_blobs = Vec::new();
    for (index, (side, shaders)) in history.sides.iter().zip(&history.shaders).enumerate().rev() {
        // Only whole units have passes and firings.
        let Some(run) = side.run().filter(|_| history.keys.iter().all(|key| key.item.is_empty())) else {
            return Ok(Activity { totals: Value::Null, blobs: Vec::new() });
        };
        let units: Units = side.written_keys().iter().map(|key| key.unit()).zip(shaders.iter().copied()).collect();
        let (fired, timed) = rayon::join(
            || events::read(run, FIRINGS, &units, &rules),
            || events::read(run, PASS_TIMES, &units, &passes).map(|events| sum(&events)),
        );
        let mut fired = fired?;
        firings.push(sum(&fired));
        times.push(timed?);
        let mut steps = if side.has(WORK) { events::read(run, PASS_WORK, &units, &passes)? } else { Vec::new() };
        work.push(sum(&steps));
        let differences = last_work.as_mut().map(|last: &mut Vec<_>| differences(&mut steps, last, history.keys.len()));
        work_blobs.push(Blob::of_words(format!("work-{index}"), &differences.unwrap_or_default()));
        last_work.get_or_insert(steps);
        fired.retain(|event| has_changed[event.unit as usize]);
        fired.shrink_to_fit();
        of_changed.push(fired);
    }

    for totals in [&mut firings, &mut times, &mut work] {
        totals.reverse();
    }
    of_changed.reverse();
    let lists: Vec<_> = of_changed.iter_mut().map(|events| by_unit(events, history.keys.len())).collect();
    let blob = |(index, run): (usize, &Vec<&[Event]>)| {
        let is_in_all = |event: &Event| lists.iter().all(|other| other[event.unit as usize].contains(event));
        let differing = run.iter().copied().flatten().filter(|event| !is_in_all(event));
        let words: Vec<u32> = differing.flat_map(|event| [event.unit, event.name, event.value as u32]).collect();
        Blob::of_words(format!("firings-{index}"), &words)
    };
    Ok(Activity {
        blobs: lists.iter().enumerate().map(blob).chain(work_blobs).collect(),
        totals: json!({
            "rules": rules.into_list(),
            "passes": passes.into_list(),
            "firings": firings,
            "times": times,
            "work": work,
        }),
    })
}

/// A shader, a name, and by how much its value is above that in `last`, over and over.
fn differences(events: &mut [Event], last: &mut [Event], shaders: usize) -> Vec<u32> {
    let mut words = Vec::new();
    let both = by_unit(events, shaders).into_iter().zip(by_unit(last, shaders));
    for (shader, (own, last)) in (0..).zip(both).filter(|(_, (own, last))| own != last) {
        let mut sums = BTreeMap::<u32, f64>::new();
        own.iter().for_each(|event| *sums.entry(event.name).or_default() += event.value);
        last.iter().for_each(|event| *sums.entry(event.name).or_default() -= event.value);
        words.extend(
            sums.into_iter().filter(|&(_, sum)| sum != 0.0).flat_map(|(name, sum)| [shader, name, sum as i32 as u32]),
        );
    }
    words
}
