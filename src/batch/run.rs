//! The folder that `compile` leaves: tables, code and `run.json`.
//!
//! `run.json` appears last, by a rename. Until then a marker stands in its place, so a run that was interrupted never
//! looks complete, and is still known for a run that `--force` may replace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::xxh3_64;

use super::module::FunctionRecord;
use super::names::output_path;
use super::pipeline::{Compiled, PassRecord, Program};
use super::units::Unit;
use super::write_file;
use crate::error::Error;
use crate::ir::Location;
use crate::stats::{self, Cell, TableWriter};
use crate::target::{Statistics, Target};

/// Goes up when a reader of older runs would misread a new one.
pub const FORMAT_VERSION: u32 = 1;

pub const MANIFEST: &str = "run.json";
const MARKER: &str = "INCOMPLETE";
pub const CODE: &str = "code";

/// What a run keeps of one unit on one target.
pub struct Row<'a> {
    pub file: &'a str,
    pub variant: String,
    pub entry: String,
    pub stage: &'static str,
    pub target: Target,
    input_hash: Option<u64>,
    pub cpu_time: Option<Duration>,
    /// The code's hash and figures.
    pub outcome: Result<(u64, Statistics), Error>,
    pub passes: Vec<PassRecord>,
    functions: Vec<FunctionRecord>,
    /// The source files, and the instructions of each line.
    files: Vec<String>,
    lines: BTreeMap<Location, u32>,
    loops: Vec<crate::opt::LoopRecord>,
    firings: Vec<(std::sync::Arc<str>, u32)>,
}

impl<'a> Row<'a> {
    pub fn new(file: &'a str, unit: &Unit, target: Target, compiled: Compiled, cpu_time: Option<Duration>) -> Self {
        let (mut files, mut lines) = (Vec::new(), BTreeMap::new());
        let outcome = compiled.result.map(|output| {
            output.lines.iter().for_each(|&(location, count)| *lines.entry(location).or_default() += count);
            files = output.files;
            (xxh3_64(bytemuck::cast_slice(&output.code)), output.statistics)
        });
        let Unit { ref entry, stage, input_hash, .. } = *unit;
        Self {
            file,
            variant: unit.variant.to_owned(),
            entry: entry.clone(),
            stage,
            target,
            input_hash,
            cpu_time,
            outcome,
            passes: compiled.passes,
            functions: compiled.functions,
            firings: compiled.firings,
            loops: compiled.loops,
            files,
            lines,
        }
    }

    /// What tells it from the other rows of its file.
    pub fn label(&self, with_target: bool) -> String {
        let entry = if self.entry == "main" { "" } else { &self.entry };
        let parts = [self.variant.as_str(), self.stage, entry, if with_target { self.target.name() } else { "" }];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

/// Whether `folder` holds a run, complete or not.
pub fn is_run(folder: &Path) -> bool {
    folder.join(MARKER).exists() || (folder.join(stats::UNITS.name).is_dir() && folder.join(MANIFEST).exists())
}

/// The Parquet files of a table, in order.
pub fn parts(table: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(table).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    paths
}

/// The folders of a run that hold parts, and how many each holds.
pub fn tables(run: &Path) -> BTreeMap<String, usize> {
    let entries = fs::read_dir(run).into_iter().flatten().flatten();
    let counted = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), parts(&entry.path()).len()));
    counted.filter(|&(_, count)| count > 0).collect()
}

/// Where one form of a unit's code is, given the five columns of the unit's key.
pub fn code_path(run: &Path, [file, variant, entry, stage, target]: [&str; 5], extension: &str) -> PathBuf {
    let parts = [variant, entry, stage, extension];
    run.join(CODE).join(target).join(output_path(file, &parts[usize::from(variant.is_empty())..]))
}

/// Writes whatever forms of a unit's code the compiler was asked for.
pub fn write_code(run: &Path, file: &str, unit: &Unit, target: Target, compiled: &Compiled) -> Result<()> {
    let write = |extension: &str, bytes: &[u8]| {
        write_file(&code_path(run, [file, unit.variant, &unit.entry, unit.stage, target.name()], extension), bytes)
    };
    let Ok(output) = &compiled.result else { return Ok(()) };
    let (text, binary) = if target == Target::Spirv { ("spvasm", "spv") } else { ("s", "o") };
    if let Some(assembly) = &output.assembly {
        write(text, assembly.as_bytes())?;
    }
    if let Some(bytes) = &output.binary {
        write(binary, bytes)?;
    }
    if let Some(header) = &output.header {
        write("h", header.as_bytes())?;
    }
    // The snapshots of a module are all of its IR, as text.
    let is_module = matches!(target, Target::X86(_));
    match compiled.snapshots.iter().rfind(|snapshot| is_module || matches!(snapshot.program, Program::Ir(..))) {
        Some(last) => write("ir", last.text().as_bytes()),
        None => Ok(()),
    }
}

pub struct RunWriter {
    folder: PathBuf,
    units: TableWriter,
    passes: TableWriter,
    rules: TableWriter,
    loops: TableWriter,
    functions: TableWriter,
    lines: TableWriter,
}

impl RunWriter {
    /// Starts a run in a folder that is new or empty, or with `force` holds another run.
    pub fn create(folder: &Path, force: bool) -> Result<Self> {
        let name = folder.display();
        fs::create_dir_all(folder).with_context(|| format!("cannot create {name}"))?;
        let is_empty = fs::read_dir(folder).with_context(|| format!("cannot read {name}"))?.next().is_none();
        if !is_empty && !is_run(folder) {
            bail!("{name} holds files and is not a run; choose a new or empty folder with -o");
        } else if !is_empty && !force {
            let what = if folder.join(MANIFEST).exists() { "a run" } else { "an incomplete run" };
            bail!("{name} already holds {what}; pass --force to replace it, or choose another folder with -o");
        }
        write_file(&folder.join(MARKER), b"This run is under way, or was interrupted.\n")?;
        if !is_empty {
            clear(folder).with_context(|| format!("cannot replace the run in {name}"))?;
        }
        let table = |table| TableWriter::create(folder, table);
        Ok(Self {
            folder: folder.to_owned(),
            units: table(stats::UNITS)?,
            passes: table(stats::PASSES)?,
            rules: table(stats::RULES)?,
            loops: table(stats::LOOPS)?,
            functions: table(stats::FUNCTIONS)?,
            lines: table(stats::LINES)?,
        })
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        let text = |text| Cell::Text(Some(text));
        let key = [
            ("file", text(row.file)),
            ("variant", text(&row.variant)),
            ("entry", text(&row.entry)),
            ("stage", text(row.stage)),
            ("target", text(row.target.name())),
        ];
        let (code, error) = (row.outcome.as_ref().ok(), row.outcome.as_ref().err());
        let hashes = [row.input_hash, code.map(|(hash, _)| *hash)].map(|hash| hash.map(|hash| format!("{hash:016x}")));
        let outcome = [
            ("status", text(error.map_or("ok", |error| error.status.name()))),
            ("message", Cell::Text(error.map(|error| &error.message[..]))),
            ("input_hash", Cell::Text(hashes[0].as_deref())),
            ("code_hash", Cell::Text(hashes[1].as_deref())),
            ("cpu_us", Cell::Real(row.cpu_time.map(|time| time.as_nanos() as f64 / 1e3))),
        ];
        let measures = stats::measures(code.map_or(&Statistics::default(), |(_, statistics)| statistics))
            .map(|(name, value)| (name, Cell::Integer(code.and(value))));
        self.units.push(key.into_iter().chain(outcome).chain(measures))?;
        for (step, pass) in (0..).zip(&row.passes) {
            self.passes.push(key.into_iter().chain([
                ("step", Cell::Integer(Some(step))),
                ("pass", text(pass.name)),
                ("wall_us", Cell::Real(Some(pass.nanoseconds as f64 / 1e3))),
                ("size", Cell::Integer(Some(pass.size))),
                ("work", Cell::Integer(Some(pass.work.try_into().unwrap_or(u32::MAX)))),
            ]))?;
        }
        for (number, record) in (0..).zip(&row.loops) {
            self.loops.push(key.into_iter().chain([
                ("loop", Cell::Integer(Some(number))),
                ("line", Cell::Integer(Some(record.line).filter(|&line| line != 0))),
                ("count", text(record.kind)),
                ("trips", Cell::Integer(record.trips.and_then(|trips| trips.try_into().ok()))),
                ("cost", Cell::Integer(Some(record.cost))),
                ("decision", text(record.decision)),
            ]))?;
        }
        for FunctionRecord { name, figures, cpu_time } in &row.functions {
            self.functions.push(key.into_iter().chain([
                ("function", text(name)),
                ("cpu_us", Cell::Real(Some(cpu_time.as_nanos() as f64 / 1e3))),
                ("instructions", Cell::Integer(Some(figures.instructions))),
                ("code_size", Cell::Integer(Some(figures.code_size))),
                ("loops", Cell::Integer(Some(figures.loops))),
                ("spills", Cell::Integer(Some(figures.spills))),
                ("reloads", Cell::Integer(Some(figures.reloads))),
                ("frame_size", Cell::Integer(Some(figures.frame_size))),
            ]))?;
        }
        for (location, count) in &row.lines {
            let source = row.files.get(location.file() as usize).filter(|_| location.line() != 0);
            self.lines.push(key.into_iter().chain([
                ("source", text(source.map_or("", String::as_str))),
                ("line", Cell::Integer(Some(location.line()))),
                ("instructions", Cell::Integer(Some(*count))),
            ]))?;
        }
        for (rule, count) in &row.firings {
            self.rules.push(key.into_iter().chain([("rule", text(rule)), ("firings", Cell::Integer(Some(*count)))]))?;
        }
        Ok(())
    }

    /// Closes the tables and completes the run, with `manifest` as its `run.json`.
    pub fn finish(self, mut manifest: serde_json::Value) -> Result<()> {
        let (units, passes) = rayon::join(
            || self.units.finish().and(self.rules.finish()).and(self.loops.finish()),
            || self.passes.finish().and(self.functions.finish()).and(self.lines.finish()),
        );
        units.and(passes)?;
        // By this a reader knows when a part has gone missing.
        manifest["parts"] = serde_json::json!(tables(&self.folder));
        let marker = self.folder.join(MARKER);
        write_file(&marker, format!("{manifest:#}\n").as_bytes())?;
        fs::rename(marker, self.folder.join(MANIFEST))
            .with_context(|| format!("cannot complete {}", self.folder.display()))
    }
}

/// Removes what a run wrote, and leaves anything that the user has put beside it.
fn clear(folder: &Path) -> io::Result<()> {
    let unless_missing = |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) };
    fs::remove_file(folder.join(MANIFEST)).or_else(unless_missing)?;
    [
        stats::UNITS.name,
        stats::PASSES.name,
        stats::RULES.name,
        stats::LOOPS.name,
        stats::FUNCTIONS.name,
        stats::LINES.name,
        CODE,
    ]
    .into_iter()
    .try_for_each(|name| fs::remove_dir_all(folder.join(name)).or_else(unless_missing))
}
