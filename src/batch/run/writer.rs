//! Writes a run so that it can be interrupted at any moment.
//!
//! At a checkpoint each table closes a part, and then the journal says which parts there are. Resuming removes any
//! others, and the code of the units that have no row yet.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::disk::{Disk, UNFINISHED};
use super::seal::{self, Checksums, Expected, PARTS_KEY, StoredJson};
use super::{JOURNAL, MANIFEST, Plan, Row, TABLES, is_run, owned};
use crate::batch::discover::Corpus;
use crate::stats::TableBuffer;

/// A part is held in memory until it is whole.
const ROWS_PER_PART: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Journal {
    #[serde(flatten)]
    plan: Plan,
    /// In the order of [`TABLES`].
    parts: [usize; TABLES.len()],
    part_checksums: Checksums,
    /// The caller's, and null before the first checkpoint.
    progress: Value,
}

/// Where a run goes, and what it reads and so must not replace.
pub struct Destination<'a> {
    pub folder: &'a Path,
    /// That of all shards.
    pub corpus: &'a Corpus,
    /// Rule files, and the folders of `-I`.
    pub other_inputs: Vec<PathBuf>,
}

pub struct RunWriter {
    disk: Disk,
    journal: Journal,
    tables: [TableBuffer; TABLES.len()],
}

pub enum Resumed<Progress> {
    /// With what the last checkpoint was given, if there was one.
    Unfinished(Box<RunWriter>, Option<Progress>),
    /// With its `run.json`.
    Complete(Value),
}

impl RunWriter {
    /// Starts a run in a folder that is new or empty, or with `force` holds another run.
    pub fn create(destination: &Destination, force: bool, plan: Plan) -> Result<Self> {
        let folder = destination.folder;
        let disk = Disk::lock(folder)?;
        if is_run(folder) && !force {
            let complete = "a run; pass --force to replace it";
            let incomplete = "an incomplete run; pass --resume to finish it or --force to replace it";
            let what = if folder.join(MANIFEST).exists() { complete } else { incomplete };
            bail!("{} already holds {what}, or choose another folder with -o", folder.display());
        }
        Self::start(destination, plan, disk)
    }

    /// Goes on from a run's last checkpoint, or starts one if there is none. It must have the same plan, and be
    /// undamaged. Nothing is changed unless `check` then accepts what is there.
    pub fn resume<Progress: DeserializeOwned>(
        destination: &Destination,
        plan: Plan,
        check: impl FnOnce(&Resumed<Progress>) -> Result<()>,
    ) -> Result<Resumed<Progress>> {
        let folder = destination.folder;
        let disk = Disk::lock(folder)?;
        if !is_run(folder) {
            return Ok(Resumed::Unfinished(Self::start(destination, plan, disk)?.into(), None));
        }
        let go_on = || {
            let is_complete = !folder.join(JOURNAL).exists();
            let path = folder.join(if is_complete { MANIFEST } else { JOURNAL });
            let json = StoredJson::read(&path)?.checked(&path)?;
            let unclear = || format!("{} does not say how it was started", path.display());
            plan.check_continues(&Plan::deserialize(&json).ok().with_context(unclear)?, destination.corpus)?;
            check_parts(folder, &Checksums::deserialize(&json[PARTS_KEY]).ok().with_context(unclear)?)?;
            if is_complete {
                let resumed = Resumed::Complete(json);
                return check(&resumed).map(|()| resumed);
            }
            let journal = Journal::deserialize(&json).ok().with_context(unclear)?;
            let Some(progress) = Option::deserialize(&journal.progress).ok().with_context(unclear)? else {
                return Ok(Resumed::Unfinished(Self::start(destination, plan, disk)?.into(), None));
            };
            let resumed = Resumed::Unfinished(Self::new(disk, journal)?.into(), Some(progress));
            check(&resumed)?;
            if let Resumed::Unfinished(writer, _) = &resumed {
                writer.return_to_checkpoint()?;
            }
            Ok(resumed)
        };
        go_on().map_err(|error: anyhow::Error| {
            anyhow!("cannot resume {}: {error:#}; --force starts anew", folder.display())
        })
    }

    fn new(disk: Disk, journal: Journal) -> Result<Self> {
        let tables = TABLES.into_iter().map(TableBuffer::new).collect::<Result<Vec<_>>>()?;
        let tables = tables.try_into().ok().expect("there is one for each");
        Ok(Self { disk, journal, tables })
    }

    fn start(destination: &Destination, plan: Plan, disk: Disk) -> Result<Self> {
        let folder = destination.folder;
        let name = folder.display();
        let cannot_replace = || format!("cannot replace the run in {name}");
        let mut entries = fs::read_dir(folder).with_context(|| format!("cannot read {name}"))?;
        let is_empty = entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == UNFINISHED));
        if !is_empty {
            ensure!(is_run(folder), "{name} holds files and is not a run; choose a new or empty folder with -o");
            owned::check_inputs(folder, destination.corpus, &destination.other_inputs).with_context(cannot_replace)?;
            owned::check_strangers(folder).with_context(cannot_replace)?;
        }
        let journal =
            Journal { plan, parts: Default::default(), part_checksums: Checksums::new(), progress: Value::Null };
        disk.write(JOURNAL, &seal::seal_json(json!(journal)))?;
        if !is_empty {
            disk.remove(MANIFEST).and_then(|()| owned::clear(folder)).with_context(cannot_replace)?;
        }
        for table in TABLES.map(|table| folder.join(table.name)) {
            fs::create_dir_all(&table).with_context(|| format!("cannot create {}", table.display()))?;
        }
        Self::new(disk, journal)
    }

    fn return_to_checkpoint(&self) -> Result<()> {
        let folder = &self.disk.folder;
        owned::check_strangers(folder)?;
        self.disk.remove(MANIFEST)?;
        let is_kept = |part: &Path| self.journal.part_checksums.keys().any(|name| part.ends_with(name));
        for table in TABLES {
            owned::remove_parts(&folder.join(table.name), is_kept)?;
        }
        owned::remove_unfinished_code(folder)
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        row.add_to(&mut self.tables);
        self.close_parts(ROWS_PER_PART)
    }

    /// Makes the rows so far last, along with `progress`.
    pub fn checkpoint(&mut self, progress: &impl Serialize) -> Result<()> {
        self.close_parts(1)?;
        self.journal.progress = serde_json::to_value(progress)?;
        self.disk.commit(JOURNAL, &seal::seal_json(json!(self.journal)))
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
        manifest[PARTS_KEY] = json!(self.journal.part_checksums);
        if let (Some(all), Value::Object(plan)) = (manifest.as_object_mut(), json!(self.journal.plan)) {
            all.extend(plan);
        }
        self.disk.commit(MANIFEST, &seal::seal_json(manifest))?;
        self.disk.remove(JOURNAL)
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
        let path = format!("{}/{name}", TABLES[table].name);
        let mut bytes = self.tables[table].take_part(seal::part_author(&path))?;
        let checksum = seal::seal_part(&mut bytes);
        self.disk.write_part(TABLES[table].name, &name, &bytes)?;
        self.journal.part_checksums.insert(path, checksum);
        self.journal.parts[table] += 1;
        Ok(())
    }
}

fn check_parts(run: &Path, checksums: &Checksums) -> Result<()> {
    let check = |(name, checksum): (&String, &String)| {
        seal::read_part(&run.join(name), &Expected::Checksum(checksum.clone())).err()
    };
    checksums.par_iter().find_map_first(check).map_or(Ok(()), Err)
}
