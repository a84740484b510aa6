//! The text of the source lines that a unit's code comes from.

use std::fmt::Write;

use super::discover::Input;
use super::load::source_of;
use super::units::Unit;
use crate::back::Output;
use crate::front::spirv::embedded_sources;
use crate::ir::Location;
use crate::support::printable;

/// The characters of a line that are shown.
const MAX_WIDTH: usize = 160;

/// Each of a unit's files, as its name and its lines.
pub struct Sources(Vec<(String, Vec<String>)>);

impl Sources {
    /// A module may name any file, so the disk is read only if we have compiled it from source ourselves.
    pub fn new(input: &Input, unit: &Unit, files: &[String]) -> Self {
        let words = unit.as_spirv().unwrap_or_default();
        let reads_disk = input.format.has_text();
        let embedded = if files.is_empty() { Vec::new() } else { embedded_sources(words) };
        let from_disk = |file: &str| reads_disk.then(|| source_of(input, file)).flatten();
        // A control character could end a comment in assembly, or command a terminal.
        let plain = |text: &str| {
            text.trim_end().chars().take(MAX_WIDTH).map(|it| if it.is_control() { ' ' } else { it }).collect::<String>()
        };
        let file = |file: &String| {
            let carried = embedded.iter().find(|(name, _)| name == file).map(|(_, text)| text.clone());
            let text = from_disk(file).or(carried).unwrap_or_default();
            (printable(file), text.lines().map(plain).collect())
        };
        Self(files.iter().map(file).collect())
    }

    /// In the order in which locations number them.
    pub fn files(&self) -> &[(String, Vec<String>)] {
        &self.0
    }

    /// `file:line`, and the text there if it is known.
    pub fn describe(&self, location: Location) -> Option<String> {
        let (file, lines) = self.0.get(location.file() as usize)?;
        let line = location.line();
        let text = lines.get(line.checked_sub(1)? as usize).map(|text| text.trim()).filter(|text| !text.is_empty());
        Some(text.map_or_else(|| format!("{file}:{line}"), |text| format!("{file}:{line}: {text}")))
    }

    /// Puts a comment before each run of instructions from one line.
    pub fn interleave(&self, output: &mut Output) {
        if self.0.is_empty() || output.assembly.is_none() {
            return;
        }
        let mut text = String::new();
        let mut last = None;
        for (line, location) in located_assembly(output) {
            if let Some(place) = location.filter(|&it| last.replace(it) != Some(it)).and_then(|it| self.describe(it)) {
                _ = writeln!(text, "; {place}");
            }
            _ = writeln!(text, "{line}");
        }
        output.assembly = Some(text);
    }
}

/// Each line of the assembly, and for an instruction where it comes from.
pub fn located_assembly(output: &Output) -> impl Iterator<Item = (&str, Option<Location>)> {
    let runs = output.lines.iter();
    let mut locations = runs.flat_map(|&(location, count)| std::iter::repeat_n(location, count as usize));
    // The code follows its label, and each instruction is a line with a tab.
    let mut is_code = false;
    output.assembly.as_deref().unwrap_or_default().lines().map(move |line| {
        let location = if is_code && line.starts_with('\t') { locations.next() } else { None };
        is_code |= line.ends_with(':');
        (line, location)
    })
}
