//! Writes a run so that it can be interrupted at any moment.
//!
//! Every file is written under a hidden name and then renamed. At a checkpoint each table closes a part, and then the
//! journal says how many parts there are. Resuming removes any others.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::code::CODE;
use super::{JOURNAL, MANIFEST, Plan, Row, TABLES, is_run, parts};
use crate::stats::TableBuffer;

/// A part is held in memory until it is whole.
const ROWS_PER_PART: usize = 256 << 10;

const UNFINISHED: &str = ".unfinished";

#[derive(Serialize, Deserialize)]
struct Journal {
    #[serde(flatten)]
    plan: Plan,
    /// In the order of [`TABLES`].
    parts: [usize; TABLES.len()],
    /// The caller's, and null before the first checkpoint.
    progress: Value,
}

pub struct RunWriter {
    folder: PathBuf,
    journal: Journal,
    tables: [TableBuffer; TABLES.len()],
    /// The folder, locked against other processes.
    _lock: File,
}

pub enum Resumed<Progress> {
    /// With what the last checkpoint was given, if there was one.
    Unfinished(Box<RunWriter>, Option<Progress>),
    /// With its `run.json`.
    Complete(Value),
}

impl RunWriter {
    /// Starts a run in a folder that is new or empty, or with `force` holds another run.
    pub fn create(folder: &Path, force: bool, plan: Plan) -> Result<Self> {
        let (name, lock) = (folder.display(), lock(folder)?);
        if is_run(folder) && !force {
            let complete = "a run; pass --force to replace it";
            let incomplete = "an incomplete run; pass --resume to finish it or --force to replace it";
            let what = if folder.join(MANIFEST).exists() { complete } else { incomplete };
            bail!("{name} already holds {what}, or choose another folder with -o");
        }
        Self::start(folder, plan, lock)
    }

    /// Goes on from a run's last checkpoint, or starts one if there is none. It must have the same plan.
    pub fn resume<Progress: DeserializeOwned>(folder: &Path, plan: Plan) -> Result<Resumed<Progress>> {
        let lock = lock(folder)?;
        if !is_run(folder) {
            return Ok(Resumed::Unfinished(Self::start(folder, plan, lock)?.into(), None));
        }
        let go_on = || {
            let is_complete = !folder.join(JOURNAL).exists();
            let name = if is_complete { MANIFEST } else { JOURNAL };
            let damaged = || format!("its {name} does not say how it was started");
            let json: Value = serde_json::from_slice(&fs::read(folder.join(name))?).ok().with_context(damaged)?;
            plan.check_continues(&Plan::deserialize(&json).ok().with_context(damaged)?)?;
            if is_complete {
                return Ok(Resumed::Complete(json));
            }
            let journal = Journal::deserialize(&json).ok().with_context(damaged)?;
            let Some(progress) = Option::deserialize(&journal.progress).ok().with_context(damaged)? else {
                return Ok(Resumed::Unfinished(Self::start(folder, plan, lock)?.into(), None));
            };
            let writer = Self::new(folder, journal, lock)?;
            writer.return_to_checkpoint()?;
            Ok(Resumed::Unfinished(writer.into(), Some(progress)))
        };
        go_on().map_err(|error: anyhow::Error| {
            anyhow::anyhow!("cannot resume {}: {error:#}; --force starts anew", folder.display())
        })
    }

    fn new(folder: &Path, journal: Journal, lock: File) -> Result<Self> {
        let tables = TABLES.into_iter().map(TableBuffer::new).collect::<Result<Vec<_>>>()?;
        let tables = tables.try_into().ok().expect("there is one for each");
        Ok(Self { folder: folder.to_owned(), journal, tables, _lock: lock })
    }

    fn start(folder: &Path, plan: Plan, lock: File) -> Result<Self> {
        let name = folder.display();
        let mut entries = fs::read_dir(folder).with_context(|| format!("cannot read {name}"))?;
        let is_empty = entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == UNFINISHED));
        ensure!(
            is_empty || is_run(folder),
            "{name} holds files and is not a run; choose a new or empty folder with -o"
        );
        let writer = Self::new(folder, Journal { plan, parts: Default::default(), progress: Value::Null }, lock)?;
        writer.write_journal()?;
        if !is_empty {
            clear(folder).with_context(|| format!("cannot replace the run in {name}"))?;
        }
        for table in TABLES.map(|table| folder.join(table.name)) {
            fs::create_dir(&table).with_context(|| format!("cannot create {}", table.display()))?;
        }
        Ok(writer)
    }

    fn return_to_checkpoint(&self) -> Result<()> {
        fs::remove_file(self.folder.join(MANIFEST)).or_else(unless_missing)?;
        for (table, count) in TABLES.into_iter().zip(self.journal.parts) {
            let folder = self.folder.join(table.name);
            let kept = Vec::from_iter((0..count).map(|number| folder.join(self.journal.plan.part_name(number, false))));
            if let Some(lost) = kept.iter().find(|part| !part.exists()) {
                bail!("{} is gone", lost.display());
            }
            parts(&folder).into_iter().filter(|part| !kept.contains(part)).try_for_each(fs::remove_file)?;
        }
        Ok(())
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        row.add_to(&mut self.tables);
        self.close_parts(ROWS_PER_PART)
    }

    /// Makes the rows so far last, along with `progress`.
    pub fn checkpoint(&mut self, progress: &impl Serialize) -> Result<()> {
        self.close_parts(1)?;
        self.journal.progress = serde_json::to_value(progress)?;
        self.write_journal()
    }

    /// Closes the tables and completes the run, with `manifest` as its `run.json`.
    pub fn finish(mut self, mut manifest: Value) -> Result<()> {
        for table in 0..TABLES.len() {
            // From a part without rows readers learn the columns, or that a shard is whole.
            if self.tables[table].rows() > 0 || self.journal.parts[table] == 0 || self.journal.plan.shard.is_some() {
                self.close_part(table, true)?;
            }
        }
        // By this a reader knows when a part has gone missing.
        manifest["parts"] =
            json!(BTreeMap::from_iter(TABLES.map(|table| table.name).into_iter().zip(self.journal.parts)));
        if let (Some(all), Value::Object(plan)) = (manifest.as_object_mut(), json!(self.journal.plan)) {
            all.extend(plan);
        }
        self.write(Path::new(MANIFEST), format!("{manifest:#}\n").as_bytes())?;
        fs::remove_file(self.folder.join(JOURNAL)).with_context(|| format!("cannot complete {}", self.folder.display()))
    }

    /// Those with at least this many rows.
    fn close_parts(&mut self, rows: usize) -> Result<()> {
        for table in 0..TABLES.len() {
            if self.tables[table].rows() >= rows {
                self.close_part(table, false)?;
            }
        }
        Ok(())
    }

    fn close_part(&mut self, table: usize, is_last: bool) -> Result<()> {
        let name = self.journal.plan.part_name(self.journal.parts[table], is_last);
        let bytes = self.tables[table].take_part()?;
        self.write(&Path::new(TABLES[table].name).join(name), &bytes)?;
        self.journal.parts[table] += 1;
        Ok(())
    }

    fn write_journal(&self) -> Result<()> {
        self.write(Path::new(JOURNAL), &serde_json::to_vec(&self.journal)?)
    }

    /// The file is there in full, or is as it was.
    fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let (unfinished, path) = (self.folder.join(UNFINISHED), self.folder.join(name));
        let write = || {
            let mut file = File::create(&unfinished)?;
            file.write_all(bytes)?;
            // NFS may tell of a full disk only here, and dropping the file would not pass that on.
            // SAFETY: the descriptor is ours, and is not used again.
            if unsafe { libc::close(file.into_raw_fd()) } != 0 {
                return Err(io::Error::last_os_error());
            }
            fs::rename(&unfinished, &path)
        };
        write()
            .inspect_err(|_| _ = fs::remove_file(&unfinished))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Makes the folder, and keeps other runs out of it. A file system without locks is taken as it is.
fn lock(folder: &Path) -> Result<File> {
    let name = folder.display();
    fs::create_dir_all(folder).with_context(|| format!("cannot create {name}"))?;
    let handle = File::open(folder).with_context(|| format!("cannot read {name}"))?;
    // A process that was just killed may take a moment to let go.
    let is_held = (0..50).all(|_| {
        let is_held = matches!(handle.try_lock(), Err(TryLockError::WouldBlock));
        is_held.then(|| std::thread::sleep(Duration::from_millis(20))).is_some()
    });
    ensure!(!is_held, "another process is writing a run to {name}");
    Ok(handle)
}

fn unless_missing(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Removes what a run wrote, and leaves anything that the user has put beside it.
fn clear(folder: &Path) -> io::Result<()> {
    fs::remove_file(folder.join(MANIFEST)).or_else(unless_missing)?;
    let mut names = TABLES.iter().map(|table| table.name).chain([CODE]);
    names.try_for_each(|name| fs::remove_dir_all(folder.join(name)).or_else(unless_missing))
}
