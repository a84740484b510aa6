//! Streams the tables that have many rows for each unit, `rules` and `passes`, and keeps them as numbers.
//!
//! Such a table has millions of rows, each with five columns of text for its key. A unit's rows stand together, so the
//! key is looked up only where it changes, which comparing the columns' views tells without reading any text.

use std::sync::Mutex;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cells::{column, text_column};
use super::run::{Part, Run};
use crate::run::stats::{PASSES, RULES, UNIT_KEY};
use crate::support::printable;

/// A table, and its columns that say what happened and how much.
#[derive(Clone, Copy)]
pub struct Kind {
    table: &'static str,
    name: &'static str,
    value: &'static str,
}

pub const FIRINGS: Kind = Kind { table: RULES.name, name: "rule", value: "firings" };
pub const PASS_SIZES: Kind = Kind { table: PASSES.name, name: "pass", value: "size" };
pub const PASS_WORK: Kind = Kind { table: PASSES.name, name: "pass", value: "work" };
pub const PASS_TIMES: Kind = Kind { table: PASSES.name, name: "pass", value: "wall_us" };

#[derive(Clone, Copy, PartialEq)]
pub struct Event {
    pub unit: u32,
    /// In `Names`.
    pub name: u32,
    pub value: f64,
}

/// The units to keep, by their keys, with the numbers to give them.
pub type Units<'a> = FxHashMap<[&'a str; 5], u32>;

/// Numbers the names of rules or passes, alike in every run that is read.
#[derive(Default)]
pub struct Names(Mutex<FxHashMap<String, u32>>);

impl Names {
    fn number(&self, name: &str) -> u32 {
        let mut numbers = self.0.lock().expect("no holder panics");
        let next = numbers.len() as u32;
        *numbers.entry(name.to_owned()).or_insert(next)
    }

    pub fn into_list(self) -> Vec<String> {
        let mut names: Vec<_> = self.0.into_inner().expect("no holder panics").into_iter().collect();
        names.sort_unstable_by_key(|&(_, number)| number);
        names.iter().map(|(name, _)| printable(name)).collect()
    }
}

/// The events of `units`, in the table's order.
pub fn read(run: &Run, kind: Kind, units: &Units, names: &Names) -> Result<Vec<Event>> {
    let wanted = |column: &str| UNIT_KEY.contains(&column) || column == kind.name || column == kind.value;
    let read = |part: &Part| {
        let mut events = Vec::new();
        part.read(&wanted, &mut |batch| keep(batch, kind, units, names, &mut events))?;
        Ok(events)
    };
    Ok(run.parts(kind.table)?.par_iter().map(read).collect::<Result<Vec<_>>>()?.concat())
}

fn keep(batch: &RecordBatch, kind: Kind, units: &Units, names: &Names, events: &mut Vec<Event>) -> Result<()> {
    let keys = UNIT_KEY.iter().map(|name| text_column(batch, name)).collect::<Result<Vec<_>>>()?;
    let labels = text_column(batch, kind.name)?;
    let values = column(batch, kind.value)?;
    let values: Vec<f64> = match values.as_primitive_opt::<Int64Type>() {
        Some(counts) => counts.values().iter().map(|&count| count as f64).collect(),
        None => {
            let times = values.as_primitive_opt::<Float64Type>().context("its figures are not numbers")?;
            // A unit that was reused took no time.
            times.iter().map(Option::unwrap_or_default).collect()
        }
    };
    let mut starts_unit = vec![false; batch.num_rows()];
    for key in &keys {
        let views: &[u128] = key.views();
        for row in 1..views.len() {
            starts_unit[row] |= views[row] != views[row - 1];
        }
    }
    let mut unit = None;
    let mut known = FxHashMap::default();
    for (row, &view) in labels.views().iter().enumerate() {
        if row == 0 || starts_unit[row] {
            unit = units.get(&std::array::from_fn(|part| keys[part].value(row))).copied();
        }
        if let Some(unit) = unit {
            let name = *known.entry(view).or_insert_with(|| names.number(labels.value(row)));
            events.push(Event { unit, name, value: values[row] });
        }
    }
    Ok(())
}

/// The events of each of `count` units. Those of a unit keep their order.
pub fn by_unit(events: &mut [Event], count: usize) -> Vec<&[Event]> {
    events.sort_by_key(|event| event.unit);
    let mut lists = vec![&[][..]; count];
    events.chunk_by(|one, other| one.unit == other.unit).for_each(|list| lists[list[0].unit as usize] = list);
    lists
}
