//! One of several runs that share a corpus out, and the names of parts.
//!
//! Shards merge by copying, which keeps only one `run.json`. So a shard's parts say in their names which run they
//! belong to and which of them is the last, and the names alone tell whether a table is whole.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Plan;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    index: u16,
    count: u16,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("expected I/N with I from 1 to N, such as 2/8")
    }
}

impl Shard {
    /// Keeps every Nth input. They come largest first, so the shards get equal shares of each size.
    pub fn select<T>(self, inputs: &mut Vec<T>) {
        let mut turns = (1..=self.count).cycle();
        inputs.retain(|_| turns.next() == Some(self.index));
        inputs.shrink_to_fit();
    }

    fn part_name(self, family: u32, number: usize, is_last: bool) -> String {
        let (Shard { index, count }, last) = (self, if is_last { "-last" } else { "" });
        format!("shard-{family:08x}-{index:05}-of-{count:05}-part-{number:05}{last}.parquet")
    }
}

impl Plan {
    pub(super) fn part_name(&self, number: usize, is_last: bool) -> String {
        match self.shard {
            Some(shard) => shard.part_name(self.family(), number, is_last),
            None => format!("part-{number:05}.parquet"),
        }
    }
}

/// Fails if the run has parts of shards, and they are not all parts of all shards of one run.
#[cfg(feature = "report")]
pub fn check_shards(run: &std::path::Path) -> anyhow::Result<()> {
    use std::collections::BTreeSet;

    use anyhow::ensure;

    let names = |table: &str| {
        let parts = super::parts(&run.join(table));
        BTreeSet::from_iter(parts.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())))
    };
    let tables = super::TABLES.map(|table| (table.name, names(table.name)));
    let families = BTreeSet::from_iter(tables.iter().flat_map(|(_, names)| names).filter_map(|name| {
        let ["shard", family, _, "of", count, ..] = name.split('-').collect::<Vec<_>>()[..] else { return None };
        u32::from_str_radix(family, 16).ok().zip(count.parse::<u16>().ok())
    }));
    let Some(&(family, count)) = families.first() else { return Ok(()) };
    ensure!(families.len() == 1, "its shards differ in their options, their inputs or their number");
    for (table, mut names) in tables {
        let mut take_all = |shard: Shard| {
            let before = (0..).take_while(|&number| names.remove(&shard.part_name(family, number, false))).count();
            names.remove(&shard.part_name(family, before, true))
        };
        let missing = Vec::from_iter((1..=count).filter(|&index| !take_all(Shard { index, count })));
        if let Some(first) = missing.first() {
            let more = if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
            anyhow::bail!(
                "`{table}` lacks all or some of shard {first}/{count}{more}; copy every shard into one folder"
            );
        }
        ensure!(
            names.is_empty(),
            "`{table}` has {}, which belongs to no shard",
            names.first().map_or("", String::as_str)
        );
    }
    Ok(())
}
