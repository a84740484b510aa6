//! The aggregates that SQLite lacks. It knows each as `aggregate_NAME`, in groups and in windows.

use std::collections::VecDeque;

use anyhow::{Context as _, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::Value;

use super::cell::Cell::{self, Float, Int, List, Null, Text};
use super::cell::answer;
use super::scalars;
use crate::report::sample;

const NAMES: &str = "array_agg avg corr count_distinct covar_pop covar_samp first last median only quantile_cont \
                     quantile_disc stddev string_agg sum variance";

pub fn register(database: &Connection) -> Result<()> {
    for name in NAMES.split(' ') {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        database.create_window_function(format!("aggregate_{name}").as_str(), 1, flags, Gatherer(name))?;
    }
    Ok(())
}

/// Keeps the values of a group or a frame, and reduces them when it is asked.
struct Gatherer(&'static str);

#[derive(Default)]
struct Gathered {
    cells: VecDeque<Cell>,
    /// A window asks again for each row.
    result: Option<Value>,
}

impl Aggregate<Gathered, Value> for Gatherer {
    fn init(&self, _: &mut Context) -> rusqlite::Result<Gathered> {
        Ok(Gathered::default())
    }

    fn step(&self, context: &mut Context, gathered: &mut Gathered) -> rusqlite::Result<()> {
        gathered.cells.push_back(Cell::decode(context.get_raw(0)));
        gathered.result = None;
        Ok(())
    }

    fn finalize(&self, _: &mut Context, mut gathered: Option<Gathered>) -> rusqlite::Result<Value> {
        self.value(gathered.as_mut())
    }
}

impl WindowAggregate<Gathered, Value> for Gatherer {
    fn value(&self, gathered: Option<&mut Gathered>) -> rusqlite::Result<Value> {
        let Some(Gathered { cells, result }) = gathered else { return answer(reduce(self.0, &[])) };
        match result {
            Some(result) => Ok(result.clone()),
            None => Ok(result.insert(answer(reduce(self.0, cells.make_contiguous()))?).clone()),
        }
    }

    fn inverse(&self, _: &mut Context, gathered: &mut Gathered) -> rusqlite::Result<()> {
        gathered.cells.pop_front();
        gathered.result = None;
        Ok(())
    }
}

/// An aggregate of two arguments gets each row as a list.
pub fn reduce(name: &str, cells: &[Cell]) -> Result<Cell> {
    let mut numbers = Vec::from_iter(cells.iter().filter_map(Cell::float));
    Ok(match name {
        "array_agg" => List(cells.to_vec()),
        "first" => cells.first().cloned().unwrap_or_default(),
        "last" => cells.last().cloned().unwrap_or_default(),
        "only" => {
            ensure!(cells.len() <= 1, "a subquery that stands for a value gives {} rows", cells.len());
            cells.first().cloned().unwrap_or_default()
        }
        "count_distinct" => {
            let known = cells.iter().filter(|cell| !cell.is_null());
            let distinct: rustc_hash::FxHashSet<_> = known.map(postcard::to_stdvec).collect::<Result<_, _>>()?;
            Int(distinct.len() as i128)
        }
        "sum" | "avg" | "median" if numbers.is_empty() => Null,
        "sum" if cells.iter().any(|cell| matches!(cell, Float(_))) => Float(sample::sum(&numbers)),
        "sum" => Int(cells.iter().filter_map(Cell::integer).sum()),
        "avg" => Float(sample::mean(&numbers)),
        "median" => Float(sample::quantile(&mut numbers, 0.5)),
        "variance" | "stddev" if numbers.len() < 2 => Null,
        "variance" => Float(sample::variance(&numbers)),
        "stddev" => Float(sample::variance(&numbers).sqrt()),
        _ => reduce_pairs(name, cells)?,
    })
}

fn reduce_pairs(name: &str, rows: &[Cell]) -> Result<Cell> {
    let mut firsts = Vec::new();
    let mut seconds = Vec::new();
    for row in rows {
        if let List(pair) = row
            && !pair.iter().any(Cell::is_null)
        {
            firsts.push(pair[0].clone());
            seconds.push(&pair[1]);
        }
    }
    let Some(parameter) = seconds.first() else { return Ok(Null) };
    let mut xs = Vec::from_iter(firsts.iter().filter_map(Cell::float));
    let ys = Vec::from_iter(seconds.iter().filter_map(|cell| cell.float()));
    let count = xs.len() as f64;
    let fraction = || {
        let fraction = parameter.float().filter(|fraction| (0.0..=1.0).contains(fraction));
        fraction.with_context(|| format!("`{name}` takes a fraction between 0 and 1"))
    };
    Ok(match (name, parameter) {
        ("string_agg", Text(separator)) => scalars::join(&firsts, separator),
        ("quantile_cont", _) => Float(sample::quantile(&mut xs, fraction()?)),
        ("quantile_disc", _) => {
            let place = ((count * fraction()?).ceil() as usize).saturating_sub(1);
            Float(*xs.select_nth_unstable_by(place, sample::order).1)
        }
        ("covar_pop", _) => Float(comoment(&xs, &ys) / count),
        ("covar_samp", _) if xs.len() < 2 => Null,
        ("covar_samp", _) => Float(comoment(&xs, &ys) / (count - 1.0)),
        ("corr", _) => Float(comoment(&xs, &ys) / (comoment(&xs, &xs) * comoment(&ys, &ys)).sqrt()),
        _ => bail!("`{name}` cannot take these arguments"),
    })
}

/// The sum of the products of the distances from the two means.
fn comoment(xs: &[f64], ys: &[f64]) -> f64 {
    let x_mean = sample::mean(xs);
    let y_mean = sample::mean(ys);
    sample::sum(&Vec::from_iter(xs.iter().zip(ys).map(|(x, y)| (x - x_mean) * (y - y_mean))))
}
