//! The tables' columns, as `schemas/` defines them.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Schema};
use serde::Deserialize;

pub const UNITS: Table = Table { name: "units", definition: include_str!("../../schemas/units.toml") };
pub const PASSES: Table = Table { name: "passes", definition: include_str!("../../schemas/passes.toml") };
pub const LOOPS: Table = Table { name: "loops", definition: include_str!("../../schemas/loops.toml") };
pub const LINES: Table = Table { name: "lines", definition: include_str!("../../schemas/lines.toml") };
pub const RULES: Table = Table { name: "rules", definition: include_str!("../../schemas/rules.toml") };
pub const FUNCTIONS: Table = Table { name: "functions", definition: include_str!("../../schemas/functions.toml") };

/// The columns that join every table to `units`.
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub key: bool,
    pub unit: Option<String>,
    pub better: Option<String>,
    pub meaning: String,
}

/// Counts are signed, so that the difference between two runs does not wrap in pandas or Polars.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    String,
    Int64,
    Float64,
    Boolean,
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
            Kind::Float64 => DataType::Float64,
            Kind::Boolean => DataType::Boolean,
        };
        let notes =
            [("unit", column.unit.as_ref()), ("better", column.better.as_ref()), ("meaning", Some(&column.meaning))];
        let notes: HashMap<_, _> =
            notes.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.clone()))).collect();
        Field::new(&column.name, kind, !column.key).with_metadata(notes)
    };
    Schema::new(columns.iter().map(field).collect::<Vec<_>>())
}
