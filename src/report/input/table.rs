//! A table of a run. Its fields say which columns are the key, and which are measures.

use anyhow::{Context, Result, ensure};
use polars::prelude::{DataFrame, DataType, IntoLazy, col, lit};

use super::{CODE_HASH, Failure, INPUT_HASH, Measure, Side, Source, WAVE_SIZE};
use crate::report::key::{Key, printable};
use crate::report::run::Run;
use crate::stats::schema::Better;
use crate::stats::{UNIT_KEY, UNITS};

pub fn read(run: Run, table: &str) -> Result<Side> {
    let path = run.folder.display().to_string();
    let (schema, units) = run.read(UNITS.name, &|_| true)?;
    let (found, expected) = (units.height(), run.manifest.units);
    ensure!(found >= expected, "{path}/units is missing a part: it has {found} rows, and run.json counts {expected}");
    let damaged = || format!("{path}/{table} is damaged");
    let is_ok = col("status").eq(lit("ok"));
    let failed = units.clone().lazy().filter(is_ok.clone().not()).collect().with_context(damaged)?;
    let (schema, rows) = match table == UNITS.name {
        true => (schema, units.lazy().filter(is_ok).collect()?),
        false => run.read(table, &|_| true)?,
    };

    let (mut measures, mut columns, mut more_keys) = (Vec::new(), Vec::new(), Vec::new());
    // A part that another program has saved again may have lost its metadata.
    let defined = if table == UNITS.name { UNITS.columns() } else { Vec::new() };
    for field in schema.fields() {
        let (name, definition) = (field.name().as_str(), defined.iter().find(|column| column.name == *field.name()));
        let note = |key: &str| field.metadata().get(key).map(String::as_str);
        if let Some(better) = note("better").or(definition.and_then(|column| column.better).map(Better::name)) {
            let unit = note("unit").or(definition.and_then(|column| column.unit.as_deref()));
            measures.push(Measure {
                name: name.to_owned(),
                higher_is_better: better == Better::Higher.name(),
                is_time: unit.is_some_and(|unit| unit.ends_with("seconds")),
                meaning: note("meaning").unwrap_or_default().to_owned(),
            });
            columns.push(rows.column(name)?.cast(&DataType::Float64)?);
        } else if name == WAVE_SIZE {
            columns.push(rows.column(name)?.cast(&DataType::Float64)?);
        } else if name == INPUT_HASH || name == CODE_HASH {
            columns.push(rows.column(name)?.clone());
        } else if !field.is_nullable() && !UNIT_KEY.contains(&name) && definition.is_none() {
            more_keys.push(name);
        }
    }
    ensure!(!measures.is_empty(), "{path}/{table} has no measure: none of its columns has a direction");
    let mut values = DataFrame::new(rows.height(), columns)?;
    values.rechunk_mut();
    Ok(Side {
        name: printable(run.manifest.label.as_ref().unwrap_or(&path)),
        keys: keys(&rows, &more_keys).with_context(damaged)?,
        values,
        measures,
        failures: failures(&failed).with_context(damaged)?,
        source: Source::Run(Box::new(run)),
        written: None,
    })
}

fn keys(rows: &DataFrame, more: &[&str]) -> Result<Vec<Key>> {
    let mut keys = vec![Key::default(); rows.height()];
    for &name in UNIT_KEY.iter().chain(more) {
        let part: fn(&mut Key) -> &mut String = match name {
            "file" => |key| &mut key.file,
            "variant" => |key| &mut key.variant,
            "entry" => |key| &mut key.entry,
            "stage" => |key| &mut key.stage,
            "target" => |key| &mut key.target,
            _ => |key| &mut key.item,
        };
        for (key, cell) in keys.iter_mut().zip(rows.column(name)?.cast(&DataType::String)?.str()?.iter()) {
            let (text, cell) = (part(key), cell.unwrap_or_default());
            *text = if text.is_empty() { cell.to_owned() } else { format!("{text} {cell}") };
        }
    }
    Ok(keys)
}

fn failures(rows: &DataFrame) -> Result<Vec<Failure>> {
    let statuses = rows.column("status")?.str()?;
    let messages = rows.column("message")?.str()?;
    let hashes = rows.column(INPUT_HASH)?.str()?;
    let failure = |(row, key)| {
        let status = statuses.get(row).unwrap_or_default();
        let message = messages.get(row).unwrap_or_default();
        Failure {
            key,
            reason: printable(&format!("{status}: {message}")),
            input_hash: hashes.get(row).map(str::to_owned),
        }
    };
    Ok(keys(rows, &[])?.into_iter().enumerate().map(failure).collect())
}
