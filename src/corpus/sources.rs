//! The text of the source lines that a unit's code comes from.

use std::fmt::Write;

use super::discover::{Format, Input};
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
    pub fn new(input: &Input, unit: &Unit, output: &Output) -> Self {
        let files = &output.files;
        let words = unit.as_spirv().unwrap_or_default();
        let reads_disk = input.format.is_source() || input.format == Format::Script;
        let embedded = if files.is_empty() { Vec::new() } else { embedded_sources(words) };
        let from_disk = |file: &str| reads_disk.then(|| source_of(input, file)).flatten();
        // A control character could end a comment in assembly, or command a terminal.
        let plain = |text: &str| {
            text.trim().chars().take(MAX_WIDTH).map(|it| if it.is_control() { ' ' } else { it }).collect::<String>()
        };
        let file = |file: &String| {
            let carried = embedded.iter().find(|(name, _)| name == file).map(|(_, text)| text.clone());
            let text = from_disk(file).or(carried).unwrap_or_default();
            (printable(file), text.lines().map(plain).collect())
        };
        Self(files.iter().map(file).collect())
    }

    /// `file:line`, and the text there if it is known.
    pub fn describe(&self, location: Location) -> Option<String> {
        let (file, lines) = self.0.get(location.file() as usize)?;
        let line = location.line();
        let text = lines.get(line.checked_sub(1)? as usize).filter(|text| !text.is_empty());
        Some(text.map_or_else(|| format!("{file}:{line}"), |text| format!("{file}:{line}: {text}")))
    }

    /// Puts a comment before each run of instructions from one line.
    pub fn interleave(&self, output: &mut Output) {
        let Some(assembly) = output.assembly.as_mut().filter(|_| !self.0.is_empty()) else { return };
        let mut runs = output.lines.iter();
        let mut left = 0;
        let mut text = String::with_capacity(2 * assembly.len());
        // The code follows its label, and each instruction is a line with a tab.
        let mut is_code = false;
        for line in assembly.lines() {
            if is_code && line.starts_with('\t') {
                if left == 0
                    && let Some(&(location, count)) = runs.next()
                {
                    left = count;
                    _ = self.describe(location).map(|place| writeln!(text, "; {place}"));
                }
                left = left.saturating_sub(1);
            }
            is_code |= line.ends_with(':');
            _ = writeln!(text, "{line}");
        }
        *assembly = text;
    }
}
