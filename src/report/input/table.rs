//! A table of a run. Its fields say which columns are the key, and which are measures.

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use rayon::prelude::*;

use super::{CODE_HASH, Failure, INPUT_HASH, Measure, OPEN_CONSTANTS, Origin, Side, Values, WAVE_SIZE};
use crate::report::cells::{self, column, numbers, text_column};
use crate::report::key::Key;
use crate::report::run::Run;
use crate::run::stats::schema::Better;
use crate::run::stats::{UNIT_KEY, UNITS};
use crate::support::printable;

/// Some of a batch's rows.
struct Rows {
    batch: RecordBatch,
    chosen: Vec<usize>,
}

/// What a table's columns are for.
#[derive(Default)]
struct Roles<'a> {
    measures: Vec<Measure>,
    figures: Vec<&'a str>,
    hashes: Vec<&'a str>,
    /// Those of the key that a unit's key lacks.
    items: Vec<&'a str>,
}

pub fn read(run: Run, table: &str) -> Result<Side> {
    let path = run.folder.display().to_string();
    let units = read_all(&run, UNITS.name)?;
    let found: usize = units.iter().map(|rows| rows.chosen.len()).sum();
    let expected = run.manifest.units;
    ensure!(found >= expected, "{path}/units is missing a part: it has {found} rows, and run.json counts {expected}");
    let damaged = || format!("{path}/{table} is damaged");
    let mut compiled = Vec::new();
    let mut failures = Vec::new();
    for Rows { batch, chosen } in units {
        let statuses = text_column(&batch, "status").with_context(damaged)?;
        let (ok, failed) = chosen.into_iter().partition(|&row| statuses.value(row) == "ok");
        failures.extend(read_failures(&Rows { batch: batch.clone(), chosen: failed }).with_context(damaged)?);
        compiled.push(Rows { batch, chosen: ok });
    }
    let rows = if table == UNITS.name { compiled } else { read_all(&run, table)? };

    let roles = Roles::new(rows[0].batch.schema_ref(), table);
    ensure!(!roles.measures.is_empty(), "{path}/{table} has no measure: none of its columns has a direction");
    let keys: Result<Vec<_>> = rows.par_iter().map(|rows| read_keys(rows, &roles.items)).collect();
    Ok(Side {
        name: printable(run.manifest.label.as_ref().unwrap_or(&path)),
        keys: keys.with_context(damaged)?.into_iter().flatten().collect(),
        values: read_values(&rows, &roles).with_context(damaged)?,
        measures: roles.measures,
        failures,
        source: Origin::Run(Box::new(run)),
        written: None,
    })
}

fn read_all(run: &Run, table: &str) -> Result<Vec<Rows>> {
    let mut all = Vec::new();
    run.read(table, &|_| true, &mut |batch| {
        all.push(Rows { batch: batch.clone(), chosen: (0..batch.num_rows()).collect() });
        Ok(())
    })?;
    Ok(all)
}

impl<'a> Roles<'a> {
    fn new(schema: &'a Schema, table: &str) -> Self {
        let mut roles = Self::default();
        // A part that another program has saved again may have lost its metadata.
        let defined = if table == UNITS.name { UNITS.columns() } else { Vec::new() };
        for field in schema.fields() {
            let name = field.name().as_str();
            let definition = defined.iter().find(|column| column.name == name);
            let note = |key: &str| field.metadata().get(key).map(String::as_str);
            if let Some(better) = note("better").or(definition.and_then(|column| column.better).map(Better::name)) {
                let unit = note("unit").or(definition.and_then(|column| column.unit.as_deref()));
                roles.measures.push(Measure {
                    name: name.to_owned(),
                    higher_is_better: better == Better::Higher.name(),
                    is_time: unit.is_some_and(|unit| unit.ends_with("seconds")),
                    meaning: note("meaning").unwrap_or_default().to_owned(),
                });
                roles.figures.push(name);
            } else if name == WAVE_SIZE {
                roles.figures.push(name);
            } else if [INPUT_HASH, CODE_HASH, OPEN_CONSTANTS].contains(&name) {
                roles.hashes.push(name);
            } else if !field.is_nullable() && !UNIT_KEY.contains(&name) && definition.is_none() {
                roles.items.push(name);
            }
        }
        roles
    }
}

fn read_values(all: &[Rows], roles: &Roles) -> Result<Values> {
    let count = all.iter().map(|rows| rows.chosen.len()).sum();
    let figures = |&name: &&str| {
        let mut figures = Vec::with_capacity(count);
        for Rows { batch, chosen } in all {
            let numbers = numbers(batch, name)?;
            figures.extend(chosen.iter().map(|&row| numbers[row]));
        }
        Ok((name.to_owned(), figures))
    };
    let hashes = |&name: &&str| {
        let mut hashes = Vec::with_capacity(count);
        for Rows { batch, chosen } in all {
            let array = column(batch, name)?;
            hashes.extend(chosen.iter().map(|&row| cells::text(array.as_ref(), row).map(String::from)));
        }
        Ok((name.to_owned(), hashes))
    };
    Ok(Values {
        figures: roles.figures.par_iter().map(figures).collect::<Result<_>>()?,
        hashes: roles.hashes.par_iter().map(hashes).collect::<Result<_>>()?,
    })
}

fn read_keys(Rows { batch, chosen }: &Rows, items: &[&str]) -> Result<Vec<Key>> {
    let mut keys = vec![Key::default(); chosen.len()];
    for &name in UNIT_KEY.iter().chain(items) {
        let part: fn(&mut Key) -> &mut String = match name {
            "file" => |key| &mut key.file,
            "variant" => |key| &mut key.variant,
            "entry" => |key| &mut key.entry,
            "stage" => |key| &mut key.stage,
            "target" => |key| &mut key.target,
            _ => |key| &mut key.item,
        };
        let array = column(batch, name)?.as_ref();
        for (key, &row) in keys.iter_mut().zip(chosen) {
            let cell = cells::text(array, row).unwrap_or_default();
            let text = part(key);
            *text = if text.is_empty() { cell.into_owned() } else { format!("{text} {cell}") };
        }
    }
    Ok(keys)
}

fn read_failures(rows: &Rows) -> Result<Vec<Failure>> {
    let statuses = text_column(&rows.batch, "status")?;
    let messages = text_column(&rows.batch, "message")?;
    let hashes = text_column(&rows.batch, INPUT_HASH)?;
    let failure = |(key, &row): (Key, &usize)| {
        let message = cells::text(messages, row).unwrap_or_default();
        Failure {
            key,
            reason: printable(&format!("{}: {}", statuses.value(row), message.lines().next().unwrap_or_default())),
            input_hash: cells::text(hashes, row).map(String::from),
        }
    };
    Ok(read_keys(rows, &[])?.into_iter().zip(&rows.chosen).map(failure).collect())
}
