//! One measure, by application.

use anyhow::Result;
use polars::prelude::{Column, DataFrame, IntoLazy, col, len, lit};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::frame::{indices, numbers};
use super::input::Measure;
use super::key::{Key, printable};
use super::pairs::ROW;
use super::summary::{AFTER, BEFORE, Change, Delta, Group, Summary, worsening};

#[derive(Serialize)]
pub struct Application<'a> {
    pub name: String,
    pub shaders: usize,
    pub helped: usize,
    pub hurt: usize,
    #[serde(flatten)]
    pub total: Delta,
    pub best: Option<Change<'a>>,
    pub worst: Option<Change<'a>>,
}

/// Which application each shader is from: the first folder in which the files differ.
pub struct Applications {
    pub names: Vec<String>,
    pub of_shader: Vec<u32>,
}

impl Applications {
    pub fn new<'a>(keys: impl Iterator<Item = &'a Key> + Clone) -> Self {
        fn parent(path: &str) -> &str {
            &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
        }
        let mut common = keys.clone().next().map_or("", |key| parent(&key.file));
        for key in keys.clone() {
            while !key.file.starts_with(common) {
                common = parent(&common[..common.len() - 1]);
            }
        }
        let here = common.rsplit('/').nth(1).unwrap_or(".");
        let (mut names, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut of_shader = Vec::new();
        for key in keys {
            let rest = &key.file[common.len()..];
            // An archive or a module holds a whole application.
            let loose = if rest.ends_with(".foz") || !key.item.is_empty() { rest } else { here };
            let name = rest.split_once('/').map_or(loose, |(folder, _)| folder);
            of_shader.push(*numbers.entry(name).or_insert_with(|| {
                names.push(printable(name));
                names.len() as u32 - 1
            }));
        }
        Self { names, of_shader }
    }

    /// The applications in which `summary`'s measure changed, from the best to the worst.
    pub fn table<'a>(
        &self,
        measure: &Measure,
        summary: &Summary<'a>,
        counted: &DataFrame,
    ) -> Result<Vec<Application<'a>>> {
        let owners: Vec<u32> = indices(counted, ROW)?.into_iter().map(|row| self.of_shader[row]).collect();
        let totals =
            [len().alias("shaders"), col("helped").sum(), col("hurt").sum(), col(BEFORE).sum(), col(AFTER).sum()];
        let groups = (counted.hstack(&[Column::new("application".into(), owners)])?.lazy())
            .with_columns([
                worsening(measure).lt(lit(0.0)).alias("helped"),
                worsening(measure).gt(lit(0.0)).alias("hurt"),
            ])
            .group_by([col("application")])
            .agg(totals)
            .filter((col("helped") + col("hurt")).gt(lit(0)))
            .collect()?;
        let extremes = |group: &Group<'a>| {
            let mut largest = vec![None; self.names.len()];
            for change in group.largest_first() {
                largest[self.of_shader[change.row] as usize].get_or_insert(change);
            }
            largest
        };
        let (best, worst) = (extremes(&summary.helped), extremes(&summary.hurt));
        let (shaders, helped, hurt) =
            (indices(&groups, "shaders")?, indices(&groups, "helped")?, indices(&groups, "hurt")?);
        let (before, after) = (numbers(&groups, BEFORE)?, numbers(&groups, AFTER)?);
        let application = |(group, number): (usize, usize)| Application {
            name: self.names[number].clone(),
            shaders: shaders[group],
            helped: helped[group],
            hurt: hurt[group],
            total: Delta { before: before[group], after: after[group] },
            best: best[number],
            worst: worst[number],
        };
        let mut table: Vec<_> = indices(&groups, "application")?.into_iter().enumerate().map(application).collect();
        let rank = |application: &Application| application.total.weight() * measure.worse();
        table.sort_by(|one, other| rank(one).total_cmp(&rank(other)).then_with(|| one.name.cmp(&other.name)));
        Ok(table)
    }
}
