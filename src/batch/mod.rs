//! Runs a corpus through the compiler: discovery, workers and the pipeline.

mod command;
pub mod compile;
pub mod discover;
pub mod floor;
mod format;
mod identity;
mod input;
pub mod link;
pub mod load;
mod manifest;
pub mod module;
pub mod names;
pub mod pipeline;
pub mod recipe;
pub mod recovery;
pub mod remarks;
pub mod reuse;
pub mod run;
pub mod script;
mod skim;
pub mod sources;
pub mod units;
pub mod verify;
pub mod workers;

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

/// Writes a file, and the folders above it if they are missing.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let result = match (fs::write(path, bytes), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| fs::write(path, bytes))
        }
        (result, _) => result,
    };
    result.with_context(|| format!("cannot write {}", path.display()))
}
