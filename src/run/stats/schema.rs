//! The tables' columns, as `schemas/` defines them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use arrow_schema::{DataType, Field, Schema};
use serde::Deserialize;

pub const UNITS: Table = Table { name: "units", definition: include_str!("../../../schemas/units.toml") };
pub const PASSES: Table = Table { name: "passes", definition: include_str!("../../../schemas/passes.toml") };
pub const LOOPS: Table = Table { name: "loops", definition: include_str!("../../../schemas/loops.toml") };
pub const LINES: Table = Table { name: "lines", definition: include_str!("../../../schemas/lines.toml") };
pub const RULES: Table = Table { name: "rules", definition: include_str!("../../../schemas/rules.toml") };
pub const FUNCTIONS: Table = Table { name: "functions", definition: include_str!("../../../schemas/functions.toml") };

pub const VALUES: Table = Table { name: "values", definition: include_str!("../../../schemas/values.toml") };

pub const LAUNCH: Table = Table { name: "launch", definition: include_str!("../../../schemas/launch.toml") };

pub const SOURCES: Table = Table { name: "sources", definition: include_str!("../../../schemas/sources.toml") };

pub const TABLES: [Table; 9] = [UNITS, PASSES, RULES, LOOPS, FUNCTIONS, LINES, VALUES, LAUNCH, SOURCES];

/// The columns that join every table but `sources` to `units`.
pub const UNIT_KEY: [&str; 5] = ["file", "variant", "entry", "stage", "target"];

#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    pub(super) definition: &'static str,
}

#[derive(Deserialize)]
struct Definition {
    column: Vec<Column>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub key: bool,
    pub unit: Option<String>,
    pub better: Option<Better>,
    pub meaning: String,
}

/// Counts are signed, so that the difference between two runs does not wrap in pandas or Polars.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    String,
    Int64,
    UInt64,
    Float64,
    Boolean,
    #[serde(rename = "list<int64>")]
    List,
}

/// The direction in which a measure improves.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
}

impl Better {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lower => "lower",
            Self::Higher => "higher",
        }
    }
}

/// These mean something else in a gate.
const RESERVED: [&str; 4] = ["any", "inst", "lost", "work"];

impl Column {
    /// A numeric column that is known only at run time. Its direction makes it a measure for all that read the run.
    pub fn measure(name: &str, kind: Kind, unit: &str, better: Better, meaning: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            key: false,
            unit: Some(unit.to_owned()),
            better: Some(better),
            meaning: meaning.to_owned(),
        }
    }

    /// Fails unless gates and SQL can use the name as it is, and none of `others` has it.
    pub(super) fn check_name(&self, others: &[Column]) -> Result<()> {
        let name = &self.name;
        let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
        ensure!(is_plain, "`{name}` cannot name a column: use a to z, and after the first also digits and `_`");
        let is_taken = RESERVED.contains(&name.as_str()) || others.iter().any(|other| other.name == *name);
        ensure!(!is_taken, "the name `{name}` is taken; give the column another");
        Ok(())
    }
}

impl Table {
    pub fn columns(self) -> Vec<Column> {
        toml::from_str::<Definition>(self.definition).expect("the schema is valid").column
    }
}

/// Each field carries its unit, direction and meaning, so a run explains itself.
pub fn arrow_schema(columns: &[Column]) -> Schema {
    let field = |column: &Column| {
        let kind = match column.kind {
            Kind::String => DataType::Utf8,
            Kind::Int64 => DataType::Int64,
            Kind::UInt64 => DataType::UInt64,
            Kind::List => DataType::new_list(DataType::Int64, true),
            Kind::Float64 => DataType::Float64,
            Kind::Boolean => DataType::Boolean,
        };
        let notes = [
            ("unit", column.unit.as_deref()),
            ("better", column.better.map(Better::name)),
            ("meaning", Some(column.meaning.as_str())),
        ];
        let notes: HashMap<_, _> =
            notes.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.to_owned()))).collect();
        Field::new(&column.name, kind, !column.key).with_metadata(notes)
    };
    Schema::new(columns.iter().map(field).collect::<Vec<_>>())
}
