//! The text of each column of the page, with the source line that each of its lines comes from.

use std::collections::{BTreeSet, HashMap};

use crate::back::Output;
use crate::corpus::sources::{Sources, located_assembly};
use crate::ir::Location;
use crate::pipeline::{Compiled, Program, Snapshot};
use crate::run::stats::measures;

/// The lines that IR text starts with, before its instructions.
const DECLARATIONS: [&str; 5] = ["shadermill-ir ", "shader ", "primitives ", "file ", "variable "];

#[derive(PartialEq)]
pub struct Line {
    pub text: String,
    pub location: Option<Location>,
}

pub struct Column {
    pub title: String,
    pub note: String,
    pub lines: Vec<Line>,
}

pub struct Unit {
    pub title: String,
    pub failure: Option<String>,
    pub columns: Vec<Column>,
}

impl Unit {
    /// One that failed still shows the passes before its failure.
    pub fn new(title: String, compiled: &Compiled, sources: &Sources) -> Self {
        let mut columns = Vec::from_iter(compiled.snapshots.iter().map(|snapshot| after_pass(snapshot, sources)));
        if let Ok(output) = &compiled.result {
            columns.extend([assembly(output, sources), figures(output, compiled)]);
        }
        let used = columns.iter().flat_map(|column| &column.lines).filter_map(|line| line.location).collect();
        columns.splice(..0, source(sources, &used));
        Self { title, failure: compiled.result.as_ref().err().map(ToString::to_string), columns }
    }
}

/// The files that any instruction comes from. Only the lines that are `used` can be followed.
fn source(sources: &Sources, used: &BTreeSet<Location>) -> Option<Column> {
    let mut lines = Vec::new();
    let mut names = Vec::new();
    for (file, (name, texts)) in (0..).zip(sources.files()) {
        if texts.is_empty() || used.iter().all(|location| location.file() != file) {
            continue;
        }
        names.push(name.as_str());
        lines.push(Line { text: format!("── {name}"), location: None });
        lines.extend((1..).zip(texts).map(|(line, text)| Line {
            text: format!("{line:>4}  {text}"),
            location: Some(Location::new(file, line)).filter(|location| used.contains(location)),
        }));
    }
    let note = if let [name] = names[..] { name.to_owned() } else { format!("{} files", names.len()) };
    (!lines.is_empty()).then(|| Column { title: "source".to_owned(), note, lines })
}

/// Takes the ` line=0:12` off the end of an instruction.
fn located(text: &str) -> Line {
    let parse = || {
        let (text, place) = text.rsplit_once(" line=")?;
        let (file, line) = place.split_once(':')?;
        Some(Line { text: text.to_owned(), location: Some(Location::new(file.parse().ok()?, line.parse().ok()?)) })
    };
    parse().unwrap_or_else(|| Line { text: text.to_owned(), location: None })
}

fn after_pass(snapshot: &Snapshot, sources: &Sources) -> Column {
    let text = snapshot.text();
    let title = snapshot.pass.to_owned();
    if text.starts_with("; SPIR-V") {
        return Column { title, note: String::new(), lines: spirv_lines(&text, sources) };
    }
    let is_instruction = |line: &&str| match snapshot.program {
        _ if line.is_empty() || line.starts_with(['#', ';']) => false,
        Program::Ir(..) => !DECLARATIONS.iter().any(|start| line.starts_with(start)),
        Program::Machine(_) => line.starts_with([' ', '\t']),
    };
    let note = format!("{} instructions", text.lines().filter(is_instruction).count());
    Column { title, note, lines: text.lines().map(located).collect() }
}

/// An `OpLine` holds to the end of its block.
fn spirv_lines(text: &str, sources: &Sources) -> Vec<Line> {
    let mut files = HashMap::new();
    let mut location = None;
    let line = |text: &str| {
        match Vec::from_iter(text.splitn(4, ' '))[..] {
            [id, "=", "OpString", quoted] => {
                let file = sources.files().iter().position(|(name, _)| format!("{name:?}") == quoted);
                files.insert(id.to_owned(), file);
            }
            ["OpLine", id, line, _] => {
                let place = files.get(id).copied().flatten().zip(line.parse().ok());
                location = place.map(|(file, line)| Location::new(file as u32, line));
            }
            [_, "=", "OpLabel"] | ["OpNoLine" | "OpFunctionEnd"] => location = None,
            _ => {}
        }
        Line { text: text.to_owned(), location }
    };
    text.lines().map(line).collect()
}

fn assembly(output: &Output, sources: &Sources) -> Column {
    let line = |(text, location): (&str, Option<Location>)| Line {
        text: text.to_owned(),
        location: location.filter(|location| location.line() != 0),
    };
    let lines = match output.assembly.as_deref() {
        Some(text) if text.starts_with("; SPIR-V") => spirv_lines(text, sources),
        _ => located_assembly(output).map(line).collect(),
    };
    Column { title: "assembly".to_owned(), note: format!("{} instructions", output.statistics.instructions), lines }
}

fn figures(output: &Output, compiled: &Compiled) -> Column {
    let line = |(name, value): (&str, Option<u32>)| Some(format!("{name:<24}{:>7}", value?));
    let mut texts = Vec::from_iter(measures(&output.statistics).into_iter().filter_map(line));
    texts.extend([String::new(), "firings".to_owned()]);
    texts.extend(compiled.firings.iter().filter_map(|(rule, count)| line((rule, Some(*count)))));
    let lines = texts.into_iter().map(|text| Line { text, location: None }).collect();
    Column { title: "figures".to_owned(), note: String::new(), lines }
}
