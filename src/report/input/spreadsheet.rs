//! The CSV of `aco-stats` and of `fossilize-replay --enable-pipeline-stats`, also after a spreadsheet has saved it.
//!
//! Another separator, a title above the header and empty rows change nothing. A number that a spreadsheet may have
//! changed the meaning of is refused, with its line.

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::{CODE_HASH, CPU_TIME, Failure, Measure, Origin, Side, Values, WAVE_SIZE};
use crate::report::key::Key;
use crate::support::printable;

/// The header is among the first of so many rows.
const TITLE_ROWS: usize = 20;

const STAGE_NANOSECONDS: &str = "stage_duration_ns";

/// RADV's names for what `aco-stats` and a run name otherwise.
const RENAMED: [(&str, &str); 13] = [
    ("database", "path"),
    ("executable_name", "stage"),
    ("subgroup_size", WAVE_SIZE),
    ("hash", CODE_HASH),
    ("lds_size", "lds"),
    ("scratch_size", "scratch"),
    ("subgroups_per_simd", "waves_per_simd"),
    ("inverse_throughput", "inv_throughput"),
    ("vmem_clause", "vmem_clauses"),
    ("smem_clause", "smem_clauses"),
    ("pre_sched_vgprs", "presched_vgprs"),
    ("pre_sched_sgprs", "presched_sgprs"),
    ("instruction_count", "instructions"),
];

const NOT_FIGURES: [&str; 9] = [
    "",
    "path",
    "stage",
    "status",
    "pipeline_type",
    "pipeline_hash",
    "driver_pipeline_hash",
    "pso_wall_duration_ns",
    "pso_duration_ns",
];

/// `None` if the text has no header of either kind.
pub fn read(name: &str, text: &str) -> Option<Result<Side>> {
    b",;\t|".iter().find_map(|&separator| {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = builder.from_reader(text.as_bytes()).into_records();
        let (header, source) = records.by_ref().take(TITLE_ROWS).flatten().find_map(|record| {
            let header: Vec<String> = record.iter().map(column_name).collect();
            let has = |names: &[&str]| names.iter().all(|name| header.iter().any(|column| column == name));
            let source = has(&["pipeline_hash", "stage"]).then_some(Origin::Fossilize);
            let source = source.or(has(&["path", "stage", "status"]).then_some(Origin::AcoStats))?;
            Some((header, source))
        })?;
        Some(parse(name, source, &header, records).with_context(|| name.to_owned()))
    })
}

/// `Pre-Sched VGPRs` is `presched_vgprs`.
fn column_name(title: &str) -> String {
    let words: Vec<_> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_lowercase();
    RENAMED.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| (*ours).to_owned())
}

fn parse(
    name: &str,
    source: Origin,
    header: &[String],
    records: impl Iterator<Item = csv::Result<StringRecord>>,
) -> Result<Side> {
    let is_repeated = |(index, name): &(usize, &String)| !name.is_empty() && header[..*index].contains(name);
    if let Some((_, name)) = header.iter().enumerate().find(is_repeated) {
        bail!("the header has two columns named `{name}`");
    }
    let mut keys = Vec::new();
    let mut rows = Vec::new();
    let mut failures = Vec::new();
    for record in records {
        let record = record?;
        let cell = |name| header.iter().position(|column| column == name).and_then(|at| record.get(at)).unwrap_or("");
        // The header comes again where files were put end to end.
        if record.iter().all(str::is_empty) || column_name(cell("stage")) == "stage" {
            continue;
        }
        let checked = check_length(&record, header, &source).and_then(|()| identify(&source, cell));
        match checked.with_context(|| format!("line {}", line(&record)))? {
            (key, Some(reason)) => failures.push(Failure { key, reason, input_hash: None }),
            (key, None) => {
                keys.push(key);
                rows.push(record);
            }
        }
    }
    ensure!(!keys.is_empty() || !failures.is_empty(), "it has a header and no rows");

    let known = crate::run::stats::UNITS.columns();
    let mut values = Values::default();
    let mut measures = Vec::new();
    for (index, name) in header.iter().enumerate().filter(|(_, name)| !NOT_FIGURES.contains(&name.as_str())) {
        let cells = || rows.iter().map(|row| (row, row.get(index).unwrap_or_default()));
        // A column of remarks that someone added, or one of a driver's flags.
        let is_text = !cells().any(|(_, cell)| cell.starts_with(|c: char| c.is_ascii_digit()));
        if is_text && !known.iter().any(|column| column.name == *name) {
            continue;
        }
        let parse = |(row, cell)| number(cell).with_context(|| format!("line {}, column `{name}`", line(row)));
        let numbers = cells().map(parse).collect::<Result<Vec<_>>>()?.into_iter();
        if name == CODE_HASH {
            values.hashes.insert(name.clone(), numbers.map(|hash| Some(hash?.to_string())).collect());
            continue;
        }
        let (name, divisor) = if name == STAGE_NANOSECONDS { (CPU_TIME, 1e3) } else { (name.as_str(), 1.0) };
        let figures = numbers.map(|number| number.unwrap_or(f64::NAN) / divisor).collect();
        ensure!(values.figures.insert(name.to_owned(), figures).is_none(), "two of its columns give `{name}`");
        if name != WAVE_SIZE {
            measures.push(name);
        }
    }
    Ok(Side {
        name: name.to_owned(),
        source,
        values,
        keys,
        measures: Measure::foreign(measures),
        failures,
        written: None,
    })
}

fn line(record: &StringRecord) -> u64 {
    record.position().map_or(0, csv::Position::line)
}

/// A row may end early where its last cells are empty, which in `aco-stats` only a failure's are.
fn check_length(record: &StringRecord, header: &[String], source: &Origin) -> Result<()> {
    let named = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let is_long = record.iter().skip(header.len()).any(|cell| !cell.is_empty());
    let is_ok = matches!(source, Origin::AcoStats) && record.iter().any(|cell| cell.eq_ignore_ascii_case("ok"));
    let is_short = is_ok && record.len() < named;
    ensure!(!is_long && !is_short, "it has {} cells, and the header has {named}", record.len());
    Ok(())
}

/// A row's key, and why it failed if it did.
fn identify<'a>(source: &Origin, cell: impl Fn(&'static str) -> &'a str) -> Result<(Key, Option<String>)> {
    let key = Key { file: cell("path").to_owned(), stage: cell("stage").to_lowercase(), ..Key::default() };
    if let Origin::AcoStats = source {
        let status = cell("status").to_lowercase();
        ensure!(!key.file.is_empty() && !status.is_empty(), "it lacks a path or a status; remove totals and remarks");
        let is_consistent = status == "ok" || cell("instructions").is_empty();
        ensure!(is_consistent, "it has figures, and its status is `{}` and not `ok`", printable(&status));
        return Ok((key, (status != "ok").then(|| printable(&status))));
    }
    let hash = cell("pipeline_hash").trim_start_matches("0x");
    ensure!(!hash.is_empty() && !key.stage.is_empty(), "it lacks a hash or an executable; remove totals and remarks");
    ensure!(
        hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()),
        "the pipeline hash `{}` is not 16 hex digits; a spreadsheet takes some hashes for numbers, unless the column \
         is imported as text",
        printable(hash)
    );
    Ok((Key { variant: hash.to_lowercase(), ..key }, None))
}

/// Takes a point or a comma before decimals, unless it may as well stand before thousands.
fn number(cell: &str) -> Result<Option<f64>> {
    if cell.is_empty() {
        return Ok(None);
    }
    let (whole, decimals) = cell.split_once(['.', ',']).unwrap_or((cell, "0"));
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit());
    let fix = "save numbers in full, without thousands separators or exponents";
    ensure!(are_digits(whole) && are_digits(decimals), "`{}` is not a plain number; {fix}", printable(cell));
    ensure!(decimals.len() != 3 || whole.len() > 3 || whole == "0", "`{cell}` may mean thousands or decimals; {fix}");
    Ok(Some(format!("{whole}.{decimals}").parse()?))
}
