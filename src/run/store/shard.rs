//! One of several runs that share a corpus out, and the names of parts.
//!
//! Shards merge by copying, which keeps only one `run.json`. So a shard's parts say in their names which run they
//! belong to and which of them is the last, and the names alone tell whether a table is whole.

use std::fmt;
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

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// Keeps every Nth input. They come largest first, so the shards get equal shares of each size.
    pub fn select<T>(self, inputs: &mut Vec<T>) {
        let mut turns = (1..=self.count).cycle();
        inputs.retain(|_| turns.next() == Some(self.index));
        inputs.shrink_to_fit();
    }

    fn part_name(self, family: &str, number: usize, is_last: bool) -> String {
        let Shard { index, count } = self;
        let last = if is_last { "-last" } else { "" };
        format!("shard-{family}-{index:05}-of-{count:05}-part-{number:05}{last}.parquet")
    }
}

impl Plan {
    pub(super) fn part_name(&self, number: usize, is_last: bool) -> String {
        match self.shard {
            Some(shard) => shard.part_name(&self.family(), number, is_last),
            None => format!("part-{number:05}.parquet"),
        }
    }
}

/// What the name of a shard's part says.
#[cfg_attr(not(feature = "report"), expect(dead_code))]
struct ShardPart<'a> {
    family: &'a str,
    shard: Shard,
}

impl<'a> ShardPart<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (start, end) = name.split_at(name.find("part-")?);
        let ["shard", family, index, "of", count, ""] = start.split('-').collect::<Vec<_>>()[..] else { return None };
        let shard = Shard { index: index.parse().ok()?, count: count.parse().ok()? };
        is_numbered(end).then_some(Self { family, shard })
    }
}

/// Whether it is `part-00012.parquet` or `part-00012-last.parquet`.
fn is_numbered(name: &str) -> bool {
    let number = name.strip_prefix("part-").and_then(|rest| rest.strip_suffix(".parquet"));
    let number = number.map(|number| number.strip_suffix("-last").unwrap_or(number));
    number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|digit| digit.is_ascii_digit()))
}

/// Whether some run could have given a part this name.
pub(super) fn is_part_name(name: &str) -> bool {
    is_numbered(name) || is_shard_part(name)
}

pub fn is_shard_part(name: &str) -> bool {
    ShardPart::parse(name).is_some()
}

/// Fails if the run has parts of shards, and they are not all parts of all shards of one run. `tables` are
/// those that its release wrote.
#[cfg(feature = "report")]
pub fn check_shards(run: &std::path::Path, tables: &[&str]) -> anyhow::Result<()> {
    use std::collections::BTreeSet;

    use anyhow::ensure;

    let names = |table: &str| {
        let parts = super::parts(&run.join(table));
        BTreeSet::from_iter(parts.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())))
    };
    let tables = Vec::from_iter(tables.iter().map(|&table| (table, names(table))));
    let all = tables.iter().flat_map(|(table, names)| names.iter().map(move |name| (table, name)));
    let mut parts = all.filter_map(|(table, name)| Some((ShardPart::parse(name)?, format!("{table}/{name}"))));
    let Some((first, first_path)) = parts.next() else { return Ok(()) };
    let family = &first.family.to_owned();
    let count = first.shard.count;
    if let Some((other, path)) = parts.find(|(part, _)| part.family != family || part.shard.count != count) {
        let what = if other.family == family {
            "their number"
        } else if other.family.len() == 16 && other.family.get(..8) == family.get(..8) {
            "their sources"
        } else {
            "their options"
        };
        anyhow::bail!(
            "its shards differ in {what}: shard {} in {first_path}, and shard {} in {path}",
            first.shard,
            other.shard
        );
    }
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
