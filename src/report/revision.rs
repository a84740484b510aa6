//! How the lines of one source differ between two runs.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use super::texts::Source;
use crate::support::printable;

/// After this, what is left of two long texts counts as replaced.
const PATIENCE: Duration = Duration::from_secs(5);
/// The characters of a line that are shown.
const MAX_WIDTH: usize = 160;

/// The steps from one list of lines to another.
pub fn align<T: Eq + std::hash::Hash>(before: &[T], after: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, before, after, Some(Instant::now() + PATIENCE))
}

/// `None` for a comment and for a blank line.
fn code_of(line: &str) -> Option<&str> {
    line.split("//").next().map(str::trim_end).filter(|code| !code.is_empty())
}

/// A line of the later text, or one of the earlier text that nothing has replaced. It counts from 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Line {
    Present(usize),
    Removed(usize),
}

pub struct Revision<'a> {
    /// The later one.
    pub name: &'a str,
    before: Vec<&'a str>,
    after: Vec<&'a str>,
    steps: Vec<DiffOp>,
}

/// Some lines that have taken the place of others.
pub struct Hunk {
    pub removed: Range<usize>,
    pub added: Range<usize>,
}

impl Hunk {
    pub fn has(&self, line: Line) -> bool {
        match line {
            Line::Present(line) => self.added.contains(&line),
            Line::Removed(line) => self.removed.contains(&line),
        }
    }
}

impl<'a> Revision<'a> {
    /// A file that one side lacks is empty there.
    pub fn new(before: Option<&'a Source>, after: Option<&'a Source>) -> Self {
        let name = after.or(before).map_or("", |source| &source.name);
        let lines =
            |source: Option<&'a Source>| Vec::from_iter(source.iter().flat_map(|it| it.text.lines().map(str::trim)));
        let before = lines(before);
        let after = lines(after);
        Self { name, steps: align(&before, &after), before, after }
    }

    /// Where a line of the earlier text is now.
    pub fn follow(&self, line: usize) -> Line {
        let Some(step) = self.steps.get(self.steps.partition_point(|step| step.old_range().end <= line)) else {
            return Line::Removed(line);
        };
        let place = line - step.old_range().start;
        if step.tag() == DiffTag::Equal {
            return Line::Present(step.new_range().start + place);
        }
        // The nth line of code takes the place of the nth.
        let earlier = self.before[line - place..line].iter().filter_map(|line| code_of(line)).count();
        let heirs = step.new_range().filter(|&line| code_of(self.after[line]).is_some());
        heirs.take(earlier + 1).last().map_or(Line::Removed(line), Line::Present)
    }

    pub fn text(&self, line: Line) -> String {
        let text = match line {
            Line::Present(line) => self.after.get(line),
            Line::Removed(line) => self.before.get(line),
        };
        printable(&String::from_iter(text.unwrap_or(&"").replace('\t', " ").chars().take(MAX_WIDTH)))
    }

    /// Those that change more than comments and blank lines, in a file that both sides have.
    pub fn hunks(&self) -> Vec<Hunk> {
        let code = |lines: &[&'a str]| Vec::from_iter(lines.iter().filter_map(|line| code_of(line)));
        let changes = self.steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        let hunks = changes.map(|step| Hunk { removed: step.old_range(), added: step.new_range() });
        let is_real = |hunk: &Hunk| code(&self.before[hunk.removed.clone()]) != code(&self.after[hunk.added.clone()]);
        hunks.filter(|hunk| !self.before.is_empty() && !self.after.is_empty() && is_real(hunk)).collect()
    }
}
