//! Tells a run's own files from those of anyone else, so that replacing a run destroys nothing but the run.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::code::{CODE, code_path, extensions_of, hash_path, is_code_name};
use super::seal::{self, Expected};
use super::shard::is_part_name;
use super::{JOURNAL, MANIFEST, TABLES, parts};
use crate::corpus::discover::Corpus;
use crate::run::stats::{UNIT_KEY, UNITS};

/// A `run.json` or a journal has four of these keys, and three are left if one is damaged.
const OWN_KEYS: [&str; 5] = ["\"digests\"", "\"parts\"", "\"shard\"", "\"progress\"", "\"units_ok\""];
const MOST_BYTES_SEARCHED: u64 = 64 << 20;

/// Whether `folder` holds a run, complete or not. Other programs name files `run.json` and `INCOMPLETE` too.
pub fn is_run(folder: &Path) -> bool {
    let present =
        Vec::from_iter([MANIFEST, JOURNAL].map(|name| folder.join(name)).into_iter().filter(|it| it.is_file()));
    let is_sealed = |part: &PathBuf| fs::read(part).is_ok_and(|bytes| seal::is_sealed_part(&bytes));
    let has_own_part = || parts(&folder.join(UNITS.name)).iter().find(|part| is_own_part(part)).is_some_and(is_sealed);
    present.iter().any(|path| is_own_json(path)) || !present.is_empty() && has_own_part()
}

fn is_own_json(path: &Path) -> bool {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES_SEARCHED).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    read.is_ok() && OWN_KEYS.iter().filter(|key| text.contains(*key)).count() >= 3
}

fn is_own_part(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_part_name)
}

fn own_folders(run: &Path) -> impl Iterator<Item = PathBuf> {
    TABLES.iter().map(|table| table.name).chain([CODE]).map(|name| run.join(name))
}

/// Whether writing to `path` would change the run: its `run.json`, its tables or its code. The file need not exist.
#[cfg(feature = "report")]
pub fn is_in_run(run: &Path, path: &Path) -> bool {
    let in_real_folder =
        || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let Some(path) = path.canonicalize().ok().or_else(in_real_folder) else { return false };
    let own = own_folders(run).chain([run.join(MANIFEST)]);
    own.filter_map(|own| own.canonicalize().ok()).any(|own| path.starts_with(own))
}

/// All under a folder, which comes last. No link is followed.
fn entries(folder: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let walk = folder.symlink_metadata().is_ok().then(|| WalkDir::new(folder));
    walk.into_iter().flat_map(|walk| walk.follow_root_links(false).contents_first(true))
}

/// Fails if the new run reads something from the folders of the one that it replaces, even through a link.
pub fn check_inputs(run: &Path, corpus: &Corpus, other_inputs: &[PathBuf]) -> Result<()> {
    let doomed = Vec::from_iter(own_folders(run).filter_map(|folder| folder.canonicalize().ok()));
    let is_doomed =
        |path: &PathBuf| path.canonicalize().is_ok_and(|path| doomed.iter().any(|folder| path.starts_with(folder)));
    let include_paths = corpus.inputs.iter().flat_map(|input| &input.recipe.source.include_paths);
    let include_paths = FxHashSet::from_iter(include_paths);
    let mut found = corpus.searched.iter().chain(other_inputs).chain(include_paths).find(|it| is_doomed(it)).cloned();
    // Tables hold no shaders, so a run without code spares a million inputs this.
    if found.is_none() && run.join(CODE).exists() {
        found = corpus.inputs.par_iter().map(|input| input.path()).find_first(is_doomed);
    }
    match found {
        Some(path) => bail!("the input {} is inside it; choose another folder with -o", path.display()),
        None => Ok(()),
    }
}

/// Fails for a stranger's file that a new run would destroy, write through, or be read together with.
pub fn check_strangers(run: &Path) -> Result<()> {
    let refuse = |path: &Path| bail!("{} is not part of it; move that away, or choose another folder", path.display());
    let journal = run.join(JOURNAL);
    let has_journal = journal.symlink_metadata().is_ok();
    let is_complete = is_own_json(&run.join(MANIFEST));
    if is_complete && has_journal && !is_own_json(&journal) {
        return refuse(&journal);
    }
    // An incomplete run has code for which it has no rows yet, and a damaged one cannot say which rows it has.
    let has_rows_for_code = is_complete && !has_journal && run.join(CODE).exists();
    let written = has_rows_for_code.then(|| CodeFiles::of(run).ok()).flatten();
    for folder in own_folders(run) {
        for entry in entries(&folder) {
            let entry = entry?;
            let path = entry.path();
            let is_stranger = if entry.file_type().is_dir() {
                false
            } else if entry.depth() == 0 || entry.path_is_symlink() && path.is_dir() {
                true
            } else if folder.ends_with(CODE) {
                is_code_name(run, path) && written.as_ref().is_some_and(|written| !written.has(path))
            } else {
                path.extension().is_some_and(|extension| extension == "parquet")
                    && (entry.depth() > 1 || !is_own_part(path))
            };
            if is_stranger {
                return refuse(path);
            }
        }
    }
    Ok(())
}

/// Removes the parts and the code of a run, and leaves whatever else is among them.
pub fn clear(run: &Path) -> Result<()> {
    for table in TABLES {
        remove_parts(&run.join(table.name), |_| false)?;
    }
    remove_code(run, |_| false)
}

pub fn remove_parts(table: &Path, is_kept: impl Fn(&Path) -> bool) -> Result<()> {
    parts(table).iter().filter(|part| is_own_part(part) && !is_kept(part)).try_for_each(|part| remove(part))
}

/// Removes the code of the units that have no row.
pub fn remove_unfinished_code(run: &Path) -> Result<()> {
    if !run.join(CODE).exists() {
        return Ok(());
    }
    let finished = CodeFiles::of(run)?;
    remove_code(run, |path| finished.has(path))
}

fn remove_code(run: &Path, is_kept: impl Fn(&Path) -> bool) -> Result<()> {
    for entry in entries(&run.join(CODE)) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            // One that is not empty stays.
            _ = fs::remove_dir(entry.path());
        } else if is_code_name(run, entry.path()) && !is_kept(entry.path()) {
            remove(entry.path())?;
        }
    }
    Ok(())
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
}

/// The paths that the code of a run's units may have, as sorted hashes.
struct CodeFiles(Vec<u64>);

impl CodeFiles {
    fn of(run: &Path) -> Result<Self> {
        let mut hashes = Vec::new();
        let parts = parts(&run.join(UNITS.name));
        ensure!(!parts.is_empty(), "{} has no units", run.display());
        for part in parts.iter().filter(|part| is_own_part(part)) {
            let bytes = Bytes::from(seal::read_part(part, &Expected::Nothing)?);
            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
            let key = ProjectionMask::columns(reader.parquet_schema(), UNIT_KEY);
            for batch in reader.with_projection(key).build()? {
                let batch = batch?;
                let columns = UNIT_KEY.iter().map(|name| batch.column_by_name(name)?.as_string_opt::<i32>());
                let columns = columns.collect::<Option<Vec<_>>>().context("its units lack their key")?;
                for row in 0..batch.num_rows() {
                    let key = std::array::from_fn(|column| columns[column].value(row));
                    hashes.extend(extensions_of(key[4]).map(|extension| hash_path(&code_path(run, key, extension))));
                }
            }
        }
        hashes.sort_unstable();
        Ok(Self(hashes))
    }

    fn has(&self, path: &Path) -> bool {
        self.0.binary_search(&hash_path(path)).is_ok()
    }
}
