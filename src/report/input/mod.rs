//! One side of a comparison: a run, or what another tool printed.

mod shader_db;
mod spreadsheet;
mod table;
mod values;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::key::{Key, agree, common_stage};
use super::run::Run;
use crate::run::stats::UNITS;
use crate::run::stats::schema::Better;
use crate::support::printable;
use values::Values;

pub const INPUT_HASH: &str = "input_hash";
pub const CODE_HASH: &str = "code_hash";
pub const OPEN_CONSTANTS: &str = "open_constants";
pub const WAVE_SIZE: &str = "wave_size";
pub const CPU_TIME: &str = "cpu_us";

/// Other tools' measures of which more is better. They give no direction themselves.
const HIGHER_IS_BETTER: [&str; 5] = ["waves", "threads", "max_waves", "maxwaves", "vopd"];

#[derive(Clone)]
pub struct Measure {
    pub name: String,
    pub higher_is_better: bool,
    /// Time and work say nothing about the code, so they are compared only when they are asked for.
    pub is_time: bool,
    pub meaning: String,
}

impl Measure {
    /// The measures of another tool. One that `schemas/units.toml` knows has the direction given there.
    fn foreign<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let columns = UNITS.columns();
        let measure = |name: &str| {
            let known = columns.iter().find(|column| column.name == name);
            Self {
                name: name.to_owned(),
                higher_is_better: known
                    .map_or(HIGHER_IS_BETTER.contains(&name), |column| column.better == Some(Better::Higher)),
                is_time: name == CPU_TIME,
                meaning: known.map(|column| column.meaning.clone()).unwrap_or_default(),
            }
        };
        names.into_iter().map(measure).collect()
    }

    /// The sign of a change for the worse.
    pub fn worse(&self) -> f64 {
        if self.higher_is_better { -1.0 } else { 1.0 }
    }

    /// Takes any letter case, and shader-db's `inst`.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(if name == "inst" { "instructions" } else { name })
    }
}

pub enum Origin {
    Run(Box<Run>),
    ShaderDb { cpu_seconds: Option<f64> },
    AcoStats,
    Fossilize,
}

/// A shader that did not compile. If a whole file failed, the key has no stage.
#[derive(Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub key: Key,
    /// It starts with the status.
    pub reason: String,
    #[serde(skip)]
    pub input_hash: Option<String>,
}

impl Failure {
    pub fn is_invalid(&self) -> bool {
        self.reason.starts_with("invalid")
    }
}

pub struct Side {
    /// A run's label, or else the path.
    pub name: String,
    pub source: Origin,
    /// The shaders that compiled.
    pub keys: Vec<Key>,
    /// A row for each key.
    pub values: Values,
    pub measures: Vec<Measure>,
    pub failures: Vec<Failure>,
    /// The keys as the run's other tables have them, if `align` has changed any.
    written: Option<Vec<Key>>,
}

impl Side {
    /// Reads one table of a run, or a file whose kind its contents tell.
    pub fn open(path: &Path, table: &str) -> Result<Self> {
        let name = printable(&path.display().to_string());
        if path.is_dir() {
            return table::read(Run::open(path)?, table);
        }
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        ensure!(table == UNITS.name, "{name} is not a run, so it has no table `{table}`");
        ensure!(!bytes.starts_with(b"PAR1"), "{name} is a Parquet file; name the run's folder");
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| format!("{name} is not UTF-8 text; save it as text or CSV in UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');
        let side = spreadsheet::read(&name, text).or_else(|| shader_db::read(&name, text).map(Ok));
        side.with_context(|| {
            format!(
                "{name} has no statistics: it has neither shader-db's lines (`FILE - STAGE shader: ...`), nor a CSV \
                 header of aco-stats (`path,stage,status,...`) or of fossilize-replay (`Pipeline hash`, `Executable name`)"
            )
        })?
    }

    pub fn run(&self) -> Option<&Run> {
        if let Origin::Run(run) = &self.source { Some(run) } else { None }
    }

    pub fn has(&self, column: &str) -> bool {
        self.values.has(column)
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.source) == std::mem::discriminant(&other.source)
    }

    /// The targets for which something compiled. Other tools' output has one, whose name is empty.
    pub fn targets(&self) -> BTreeSet<&str> {
        let mut targets = BTreeSet::new();
        self.keys.iter().for_each(|key| _ = targets.insert(key.target.as_str()));
        targets
    }

    pub fn written_keys(&self) -> &[Key] {
        self.written.as_deref().unwrap_or(&self.keys)
    }

    fn keys_mut(&mut self) -> impl Iterator<Item = &mut Key> {
        self.keys.iter_mut().chain(self.failures.iter_mut().map(|failure| &mut failure.key))
    }
}

/// Makes the sides name a shader alike.
pub fn align(sides: &mut [Side], prefixes: &[String]) {
    let is_mixed = sides.iter().any(|side| !side.is_same_kind(&sides[0]));
    for side in sides.iter_mut().filter(|side| side.run().is_some() && (is_mixed || !prefixes.is_empty())) {
        side.written = Some(side.keys.clone());
    }
    for key in sides.iter_mut().flat_map(Side::keys_mut) {
        let mut under =
            prefixes.iter().map(|prefix| key.file.strip_prefix(prefix.trim_end_matches('/'))?.strip_prefix('/'));
        if let Some(rest) = under.find_map(|rest| rest).or_else(|| key.file.strip_prefix("./")) {
            key.file = rest.to_owned();
        }
        if is_mixed {
            key.stage = common_stage(&key.stage);
            // What `extract` adds, for the tools that read only SPIR-V.
            if let Some(source) = key.file.strip_suffix(&format!(".{}.spv", key.stage)) {
                key.file.truncate(source.len());
            }
        }
    }
}

/// Finds why a shader has no row.
pub struct Failures<'a>(FxHashMap<&'a str, Vec<&'a Failure>>);

impl<'a> Failures<'a> {
    /// Files the failures under their `name`: the file, or the pipeline's hash.
    pub fn new(failures: &'a [Failure], name: impl Fn(&'a Key) -> &'a str) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        failures.iter().for_each(|failure| by_name.entry(name(&failure.key)).or_default().push(failure));
        Self(by_name)
    }

    pub fn explain(&self, name: &str, key: &Key, target: &str) -> Option<&'a Failure> {
        self.0.get(name)?.iter().copied().find(|failure| agree(&failure.key.target, target) && failure.key.may_be(key))
    }
}
