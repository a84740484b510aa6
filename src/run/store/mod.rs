//! The folder that `compile` leaves: tables, code and `run.json`.
//!
//! `run.json` appears last, by a rename. Until then a journal stands in its place, so a run that was interrupted never
//! looks complete, and is still known for a run that `--force` may replace and `--resume` may finish.

mod code;
mod contents;
mod disk;
mod fingerprint;
mod owned;
mod part;
mod plan;
pub mod seal;
mod shard;
mod sources;
mod tables;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

#[cfg(feature = "report")]
pub use code::{CODE, code_path};
pub use code::{check_code_names, write_code};
pub use contents::{Contents, SourceReader};
#[cfg(feature = "report")]
pub use owned::is_in_run;
pub use owned::is_run;
pub use plan::Plan;
pub use shard::Shard;
#[cfg(feature = "report")]
pub use shard::{check_shards, is_shard_part};
pub use sources::SourceLog;
pub use tables::Tables;
pub use writer::{Destination, Resumed, RunWriter};

use super::stats::TABLES;

/// Goes up when a reader of older runs would misread a new one.
pub const FORMAT_VERSION: u32 = 1;

pub const MANIFEST: &str = "run.json";
const JOURNAL: &str = "INCOMPLETE";

/// The Parquet files of a table, in order.
pub fn parts(table: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(table).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    paths
}

/// The folders of a run that hold parts, and how many each holds.
#[cfg(feature = "report")]
pub fn tables(run: &Path) -> std::collections::BTreeMap<String, usize> {
    let entries = fs::read_dir(run).into_iter().flatten().flatten();
    let counted = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), parts(&entry.path()).len()));
    counted.filter(|&(_, count)| count > 0).collect()
}
