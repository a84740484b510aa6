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
use super::part::{OpenPart, SealedPart};
use super::seal::{self, Checksums, Expected, PARTS_KEY, StoredJson};
use super::sources::SourceRow;
use super::{JOURNAL, MANIFEST, Plan, TABLES, Tables, is_run, owned};
use crate::corpus::discover::Corpus;
use crate::run::row::Row;

/// A part is held in memory until it is whole.
const ROWS_PER_PART: usize = 256 << 10;
/// Rows are encoded once there are this many.
const ROWS_PER_BATCH: usize = 2 << 10;

#[derive(Serialize, Deserialize)]
struct Journal {
    #[serde(flatten)]
    plan: Plan,
    /// How many each table has.
    parts: BTreeMap<String, usize>,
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
    tables: Tables,
    /// By table.
    open_parts: BTreeMap<&'static str, OpenPart>,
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
            let resumed = Resumed::Unfinished(Self::new(disk, Journal { plan, ..journal })?.into(), Some(progress));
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
        let tables = Tables::new(&journal.plan.unit_columns)?;
        Ok(Self { disk, journal, tables, open_parts: BTreeMap::new() })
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
        let journal = Journal { plan, parts: BTreeMap::new(), part_checksums: Checksums::new(), progress: Value::Null };
        let writer = Self::new(disk, journal)?;
        writer.disk.write(JOURNAL, &seal::seal_json(json!(writer.journal)))?;
        if !is_empty {
            writer.disk.remove(MANIFEST).and_then(|()| owned::clear(folder)).with_context(cannot_replace)?;
        }
        for table in TABLES.map(|table| folder.join(table.name)) {
            fs::create_dir_all(&table).with_context(|| format!("cannot create {}", table.display()))?;
        }
        Ok(writer)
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
        self.tables.push(row);
        self.encode(ROWS_PER_BATCH)
    }

    pub fn push_source(&mut self, row: &SourceRow) {
        self.tables.push_source(row);
    }

    /// Makes the rows so far last, along with `progress`.
    pub fn checkpoint(&mut self, progress: &impl Serialize) -> Result<()> {
        self.encode(1)?;
        while let Some((table, part)) = self.open_parts.pop_first() {
            self.close_part(table, part, false)?;
        }
        self.journal.progress = serde_json::to_value(progress)?;
        self.disk.commit(JOURNAL, &seal::seal_json(json!(self.journal)))
    }

    /// Closes the tables and completes the run, with `manifest` as its `run.json`.
    pub fn finish(mut self, mut manifest: Value) -> Result<()> {
        self.encode(0)?;
        for (table, part) in std::mem::take(&mut self.open_parts) {
            // From a part without rows readers learn the columns, or that a shard is whole.
            if part.rows > 0 || self.closed_parts(table) == 0 || self.journal.plan.shard.is_some() {
                self.close_part(table, part, true)?;
            }
        }
        // By this a reader knows when a part has gone missing.
        manifest["parts"] = json!(self.journal.parts);
        manifest[PARTS_KEY] = json!(self.journal.part_checksums);
        if let (Some(all), Value::Object(plan)) = (manifest.as_object_mut(), json!(self.journal.plan)) {
            all.extend(plan);
        }
        self.disk.commit(MANIFEST, &seal::seal_json(manifest))?;
        self.disk.remove(JOURNAL)
    }

    /// Adds the rows of each table that has at least `least` of them to its open part.
    fn encode(&mut self, least: usize) -> Result<()> {
        for (table, batch) in self.tables.take_batches(least)? {
            // A full part is closed only now, so that a table's last part is still open at the end.
            let mut part = match self.open_parts.remove(table) {
                Some(part) if part.rows + batch.packed.num_rows() <= ROWS_PER_PART => part,
                full => {
                    full.map_or(Ok(()), |full| self.close_part(table, full, false))?;
                    let name = self.journal.plan.part_name(self.closed_parts(table), false);
                    OpenPart::new(table, &name, batch.schema.clone())?
                }
            };
            part.add(&batch.packed)?;
            self.open_parts.insert(table, part);
        }
        Ok(())
    }

    fn closed_parts(&self, table: &str) -> usize {
        self.journal.parts.get(table).copied().unwrap_or(0)
    }

    fn close_part(&mut self, table: &str, part: OpenPart, is_last: bool) -> Result<()> {
        let name = self.journal.plan.part_name(self.closed_parts(table), is_last);
        let SealedPart { bytes, checksum } = part.close()?;
        self.disk.write_part(table, &name, &bytes)?;
        self.journal.part_checksums.insert(format!("{table}/{name}"), checksum);
        *self.journal.parts.entry(table.to_owned()).or_default() += 1;
        Ok(())
    }
}

fn check_parts(run: &Path, checksums: &Checksums) -> Result<()> {
    let check = |(name, checksum): (&String, &String)| {
        seal::read_part(&run.join(name), &Expected::Checksum(checksum.clone())).err()
    };
    checksums.par_iter().find_map_first(check).map_or(Ok(()), Err)
}
