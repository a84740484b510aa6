//! What a run keeps of a unit, and the cells that it becomes in each table.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::product::Product;
use super::remarks::Remarks;
use super::stats;
use super::stats::TABLES;
use super::stats::schema::{Better, Kind};
use super::stats::{Cell, Column, TableBuffer};
use crate::back::output::LaunchItem;
use crate::back::{Statistics, Target};
use crate::corpus::units::Unit;
use crate::ir::Location;
use crate::opt::LoopRecord;
use crate::pipeline::FunctionRecord;
use crate::pipeline::PassRecord;
use crate::pipeline::{Options, ValueRecord};
use crate::support::error::Error;

/// A product without its code, and with its key.
pub struct Row<'a> {
    pub file: &'a str,
    pub variant: String,
    pub entry: String,
    pub stage: &'static str,
    pub target: Target,
    input_hash: Option<u64>,
    pub cpu_time: Option<Duration>,
    pub is_reused: bool,
    /// The code's hash and figures.
    pub outcome: Result<(u64, Statistics), Error>,
    pub remarks: Remarks,
    has_passed_through: bool,
    pub passes: Vec<PassRecord>,
    functions: Vec<FunctionRecord>,
    /// The source files, and the instructions of each line.
    files: Vec<String>,
    lines: BTreeMap<Location, u32>,
    launch: Vec<LaunchItem>,
    loops: Vec<LoopRecord>,
    firings: Vec<(Arc<str>, u32)>,
    /// The users' own.
    statistics: Vec<(&'static str, Option<u32>)>,
    values: Vec<ValueRecord>,
}

/// The columns that the users' statistics add to `units`.
pub fn users_columns(options: &Options) -> Vec<Column> {
    let column = |name| {
        Column::measure(name, Kind::Int64, "count", Better::Lower, "A statistic that was added to the pipeline.")
    };
    options.extensions.statistic_names().map(column).collect()
}

impl<'a> Row<'a> {
    pub fn new(file: &'a str, unit: &Unit, target: Target, product: Product, options: &Options) -> Self {
        let remarks = Remarks::of(unit, Some(&product.compiled), options);
        let Product { compiled, code_hash, cpu_time, is_reused, .. } = product;
        let mut files = Vec::new();
        let mut lines = BTreeMap::new();
        let mut launch = Vec::new();
        let outcome = compiled.result.map(|output| {
            output.lines.iter().for_each(|&(location, count)| *lines.entry(location).or_default() += count);
            files = output.files;
            launch = output.launch;
            (code_hash, output.statistics)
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
            is_reused,
            outcome,
            remarks,
            has_passed_through: compiled.passed_through.is_some(),
            statistics: options.extensions.statistic_names().zip(compiled.statistics).collect(),
            values: compiled.values,
            passes: compiled.passes,
            functions: compiled.functions,
            firings: compiled.firings,
            loops: compiled.loops,
            files,
            lines,
            launch,
        }
    }

    /// What tells it from the other rows of its file.
    pub fn label(&self, with_target: bool) -> String {
        let entry = if self.entry == "main" { "" } else { &self.entry };
        let parts = [self.variant.as_str(), self.stage, entry, if with_target { self.target.name() } else { "" }];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn cells_of<'b>(&'b self, value: &'b ValueRecord) -> [(&'static str, Cell<'b>); 12] {
        let function = self.functions.get(value.function as usize).map_or("", |function| &function.name);
        [
            ("function", Cell::Text(Some(function))),
            ("id", Cell::Integer(Some(value.id))),
            ("op", Cell::Text(Some(value.op().name()))),
            ("operands", Cell::List(Some(&value.operands))),
            ("bit_size", Cell::Integer(Some(value.bit_size.into()))),
            ("lanes", Cell::Integer(Some(value.lanes.into()))),
            ("immediate", Cell::Unsigned(Some(value.immediate))),
            ("labels", Cell::Text(Some(&value.labels))),
            ("uses", Cell::Integer(Some(value.uses.into()))),
            ("divergent", value.divergent.map_or(Cell::NULL, Cell::Flag)),
            ("source", Cell::Text(value.source.as_deref())),
            ("line", Cell::Integer(Some(value.line).filter(|&line| line != 0))),
        ]
    }

    /// The tables are in the order of [`TABLES`]. `added` are the columns that follow the built-in ones of `units`.
    pub(super) fn add_to(
        &self,
        [units, passes, rules, loops, functions, lines, values, launch, _sources]: &mut [TableBuffer; TABLES.len()],
        added: &[Column],
    ) {
        let text = |text| Cell::Text(Some(text));
        let integer = |number| Cell::Integer(Some(number));
        // What was not spent in this run is null, and so counts in no sum and no median.
        let time = |nanoseconds: u64| Cell::Real((!self.is_reused).then_some(nanoseconds as f64 / 1e3));
        let code = self.outcome.as_ref().ok();
        let error = self.outcome.as_ref().err();
        let reported = code.and_then(|(_, statistics)| statistics.reported.as_deref());
        let code_hash = reported.map_or(code.map(|(hash, _)| *hash), |reported| reported.code_hash);
        let hashes = [self.input_hash, code_hash].map(|hash| hash.map(hexadecimal));
        let [input_hash, code_hash] = hashes.each_ref().map(|hash| str::from_utf8(hash.as_ref()?).ok());
        let warning = self.remarks.warnings.join("\n");
        let unit = [
            ("file", text(self.file)),
            ("variant", text(&self.variant)),
            ("entry", text(&self.entry)),
            ("stage", text(self.stage)),
            ("target", text(self.target.name())),
            ("status", text(error.map_or("ok", |error| error.status.name()))),
            ("message", Cell::Text(error.map(|error| &error.message[..]))),
            ("warning", Cell::Text(Some(&warning[..]).filter(|warning| !warning.is_empty()))),
            ("passed_through", Cell::Flag(self.has_passed_through)),
            ("input_hash", Cell::Text(input_hash)),
            ("code_hash", Cell::Text(code_hash)),
            ("reused", Cell::Flag(self.is_reused)),
            ("open_constants", Cell::Text(Some(&self.remarks.open_constants[..]).filter(|list| !list.is_empty()))),
            ("bound", Cell::Text(code.and_then(|(_, statistics)| statistics.bound.as_deref()))),
            ("cpu_us", self.cpu_time.map_or(Cell::Real(None), |spent| time(spent.as_nanos() as u64))),
        ];
        let key = &unit[..5];
        let measures: [(&str, _); _] =
            stats::measures(code.map_or(&Statistics::default(), |(_, statistics)| statistics));
        let of_driver =
            reported.into_iter().flat_map(|it| added.iter().map(|column| (&*column.name, it.figure(&column.name))));
        let of_users = self.statistics.iter().map(|&(name, value)| (name, value));
        let measures = measures.into_iter().chain(of_users).chain(of_driver);
        units.push(&unit, [measures.map(|(name, value)| (name, Cell::Integer(code.and(value))))]);
        values.push(key, self.values.iter().filter(|_| code.is_some()).map(|value| self.cells_of(value)));
        passes.push(
            key,
            (0..).zip(&self.passes).map(|(step, pass)| {
                [
                    ("step", integer(step)),
                    ("pass", text(pass.name)),
                    ("wall_us", time(pass.nanoseconds)),
                    ("size", integer(pass.size)),
                    ("work", integer(pass.work.try_into().unwrap_or(u32::MAX))),
                ]
            }),
        );
        launch.push(
            key,
            self.launch.iter().map(|item| {
                [
                    ("kind", text(&item.kind)),
                    ("name", text(&item.name)),
                    ("register", Cell::Text(item.register.as_deref())),
                    ("value", Cell::Integer(item.value)),
                ]
            }),
        );
        rules.push(key, self.firings.iter().map(|(rule, count)| [("rule", text(rule)), ("firings", integer(*count))]));
        loops.push(
            key,
            (0..).zip(&self.loops).map(|(number, record)| {
                [
                    ("loop", integer(number)),
                    ("line", Cell::Integer(Some(record.line).filter(|&line| line != 0))),
                    ("count", text(record.kind)),
                    ("trips", Cell::Integer(record.trips.and_then(|trips| trips.try_into().ok()))),
                    ("cost", integer(record.cost)),
                    ("decision", text(record.decision)),
                ]
            }),
        );
        functions.push(
            key,
            self.functions.iter().map(|FunctionRecord { name, figures, cpu_time }| {
                [
                    ("function", text(name)),
                    ("cpu_us", time(cpu_time.as_nanos() as u64)),
                    ("instructions", integer(figures.instructions)),
                    ("code_size", integer(figures.code_size)),
                    ("loops", integer(figures.loops)),
                    ("spills", integer(figures.spills)),
                    ("reloads", integer(figures.reloads)),
                    ("frame_size", integer(figures.frame_size)),
                ]
            }),
        );
        lines.push(
            key,
            self.lines.iter().map(|(location, &count)| {
                let source = self.files.get(location.file() as usize).filter(|_| location.line() != 0);
                [
                    ("source", text(source.map_or("", String::as_str))),
                    ("line", integer(location.line())),
                    ("instructions", integer(count)),
                ]
            }),
        );
    }
}

fn hexadecimal(hash: u64) -> [u8; 16] {
    std::array::from_fn(|place| b"0123456789abcdef"[(hash >> (60 - 4 * place)) as usize & 15])
}

/// What one input came to.
pub struct Outcome<'a> {
    pub rows: Vec<Row<'a>>,
    /// Where `#include` looked.
    pub includes: Vec<PathBuf>,
    /// A hash of the file, if it was read whole.
    pub digest: Option<u64>,
    /// The names and texts of the sources that its SPIR-V carries.
    pub embedded: Vec<(String, String)>,
}
