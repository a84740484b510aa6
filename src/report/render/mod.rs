//! A report as text, as Markdown, in shader-db's layout or as JSON, and what those share.

mod markdown;
mod sections;
mod shader_db;
mod text;
mod verdict;

use std::fmt;
use std::io::{self, Write};

use super::blame::Cause;
use super::compare::{Comparison, Report};
use super::delta::Delta;
use super::delta::figure;
use super::edits::Edit;
use super::gate::Outcome;
use super::summary::{Change, Summary, Verdict};
use super::suspect::{Culprit, Evidence};
use crate::support::text_table::Table;
use sections::difference;
use verdict::shaders;

/// Beside a shader, and in a ranking. JSON has all.
const CAUSES_SHOWN: usize = 3;
const SUSPECTS_SHOWN: usize = 10;

const CAVEAT: &str = "This is a correlation: a rule that fires differently makes others do so. To confirm one, compile \
                      both sides with --disable NAME and see the change vanish.";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// The verdict, and the first rows of each list
    Text,
    /// The layout of shader-db's report.py with every shader, and more below it
    ShaderDb,
    /// A comment for a pull request
    Markdown,
    /// Everything, for a program
    Json,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub summary_only: bool,
    pub changes_only: bool,
    /// How many rows of a list the text shows.
    pub top: usize,
}

pub fn write(out: &mut dyn Write, report: &Report, format: Format, style: Style) -> io::Result<()> {
    match format {
        Format::Text => text::write(out, report, style),
        Format::ShaderDb => shader_db::write(out, report, style),
        Format::Markdown => markdown::write(out, report, style),
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, report)?;
            writeln!(out)
        }
    }
}

fn percent(fraction: f64) -> String {
    if fraction != 0.0 && fraction.abs() < 1e-4 { "<.01%".to_owned() } else { format!("{:.2}%", fraction * 100.0) }
}

/// With a sign, or empty for a change from zero.
fn signed_percent(delta: Delta) -> String {
    match delta.after / delta.before - 1.0 {
        _ if delta.before == delta.after => "0.00%".to_owned(),
        _ if delta.before == 0.0 => String::new(),
        fraction if fraction.abs() < 1e-4 => percent(fraction),
        fraction => format!("{:+.2}%", fraction * 100.0),
    }
}

/// The same, but a change from zero is given as a number.
fn signed_change(delta: Delta) -> String {
    if delta.before == 0.0 { difference(delta) } else { signed_percent(delta) }
}

/// `824 -> 823 (-0.12%)`
impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", figure(self.before), figure(self.after))?;
        if self.before == 0.0 || self.after == 0.0 {
            return Ok(());
        }
        write!(f, " ({})", percent(self.after / self.before - 1.0))
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Evidence::Input => f.write_str("input changed"),
            Evidence::Firings => f.write_str(&self.name),
            Evidence::Size => write!(f, "size after {}", self.name),
        }
    }
}

/// `fuse_fma -3, size after lower +3`
fn describe_causes(causes: &[Cause]) -> String {
    let describe = |Cause { culprit, delta, .. }: &Cause| match culprit.kind {
        Evidence::Input => culprit.to_string(),
        _ => format!("{culprit} {:+}", (delta.after - delta.before) as i64),
    };
    let rest = causes.len().checked_sub(CAUSES_SHOWN).filter(|&rest| rest > 0).map(|rest| format!("{rest} more"));
    causes.iter().take(CAUSES_SHOWN).map(describe).chain(rest).collect::<Vec<_>>().join(", ")
}

fn describe_verdict(verdict: Verdict, measure: &str) -> String {
    let mut letters = measure.chars();
    let name: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    match verdict {
        Verdict::Helped => format!("{name} are helped."),
        Verdict::Hurt => format!("{name} are HURT."),
        Verdict::ValueIncludesZero => "Inconclusive result (value mean confidence interval includes 0).".to_owned(),
        Verdict::RelativeIncludesZero => {
            "Inconclusive result (%-change mean confidence interval includes 0).".to_owned()
        }
        Verdict::IntervalsDisagree => {
            "Inconclusive result (value mean confidence interval and %-change mean confidence interval disagree)."
                .to_owned()
        }
    }
}

impl Report<'_> {
    /// Those of the first target that has the most. Its instructions are counted.
    fn edits(&self) -> &[Edit] {
        let all = self.comparisons.iter().rev().map(|comparison| &comparison.source_blame);
        all.max_by_key(|blame| (blame.edits.len(), !blame.lines.is_empty())).map_or(&[], |blame| &blame.edits)
    }

    fn throughput_table(&self) -> Table {
        let mut table = Table::new([">threads", ">units/s before", ">after", ">change", ">spread", ">peak MB"]);
        table.rows.extend(self.throughput.iter().map(|each| {
            let megabytes = |peak: Delta| format!("{:.0} -> {:.0}", peak.before / 1e6, peak.after / 1e6);
            vec![
                each.threads.to_string(),
                figure(each.units_per_second.before),
                figure(each.units_per_second.after),
                signed_percent(each.units_per_second),
                each.spread.map_or("unknown".to_owned(), percent),
                each.peak_memory_bytes.map(megabytes).unwrap_or_default(),
            ]
        }));
        table
    }
}

impl Comparison<'_> {
    /// The passes whose work changed, the largest change first.
    fn work_table(&self) -> Table {
        let mut table = Table::new(["<measure", ">before", ">after", ">change"]);
        let mut changed = Vec::from_iter(self.work.iter().filter(|work| work.total.before != work.total.after));
        changed.sort_by_key(|work| std::cmp::Reverse((work.total.after - work.total.before).abs() as u64));
        table.rows.extend(changed.iter().map(|work| {
            vec![work.name.to_owned(), figure(work.total.before), figure(work.total.after), signed_percent(work.total)]
        }));
        table
    }

    fn title(&self) -> String {
        let targets = [self.before_target, self.after_target];
        let mut names: Vec<_> = targets.into_iter().filter(|name| !name.is_empty()).collect();
        names.dedup();
        crate::support::printable(&names.join(" -> "))
    }

    fn has_changes(&self) -> bool {
        self.measures.iter().any(Summary::has_changes) || self.has_other_shaders() || !self.code_only.is_empty()
    }

    fn has_other_shaders(&self) -> bool {
        self.lost.len() + self.gained.len() + self.new_failures.len() > 0
    }

    /// What there is to say besides the tables.
    fn notes(&self, style: Style) -> Vec<String> {
        if self.overview.is_some() {
            return Vec::new();
        }
        let mut notes = if self.leading_changes().next().is_none() && self.has_changes() {
            self.other_measures(style)
        } else {
            Vec::new()
        };
        notes.extend(self.population());
        notes.extend(
            self.cpu_seconds.filter(|_| self.edited == 0).map(|seconds| format!("CPU time in seconds: {seconds}")),
        );
        notes
    }

    /// Sentences on which shaders the figures count.
    fn population(&self) -> Vec<String> {
        let Self { shared, distinct, loops_changed, not_rerun, .. } = *self;
        let copies = match (shared > distinct, self.unique) {
            (false, _) => "",
            (true, true) => " The figures count each once.",
            (true, false) => " --unique counts copies once.",
        };
        let mut lines = vec![format!("Shared programs: {shared} ({distinct} distinct).{copies}")];
        let mut add =
            |count: usize, what: &str, hint: &str| lines.extend((count > 0).then(|| format!("{what}: {count}{hint}")));
        add(self.new_failures.len(), "New and failing", "");
        add(self.renamed.len(), "Compared under a new name", "");
        add(
            loops_changed,
            "Set aside from the totals because their loop count changed",
            " (--ignore-loops counts them)",
        );
        add(
            self.wave_size_changed.len(),
            "Set aside because their wave size changed",
            " (--ignore-wave-size counts them)",
        );
        add(not_rerun, "Left out because they were not compiled again", "");
        add(self.code_only.len(), "Changed in their code and in no measure", "");
        lines
    }
}

impl Summary<'_> {
    fn application_table(&self) -> Table {
        let extreme = |change: Option<Change>| {
            let name = |change: &Change| change.shader.to_string().rsplit('/').next().unwrap_or_default().to_owned();
            let size = |delta: Delta| if delta.before == 0.0 { delta.to_string() } else { signed_percent(delta) };
            change.map(|change| format!("{} {}", size(change.delta), name(&change))).unwrap_or_default()
        };
        let mut table = Table::new([
            "<application",
            ">shaders",
            ">helped",
            ">HURT",
            ">before",
            ">after",
            ">change",
            "<best",
            "<worst",
        ]);
        table.rows.extend(self.applications.iter().map(|application| {
            let counts = [application.shaders, application.helped, application.hurt].map(|count| count.to_string());
            let total = application.total;
            let rest = [
                figure(total.before),
                figure(total.after),
                signed_percent(total),
                extreme(application.best),
                extreme(application.worst),
            ];
            [application.name.clone()].into_iter().chain(counts).chain(rest).collect()
        }));
        table
    }

    fn suspect_table(&self) -> Table {
        let change = format!(">{}", self.name);
        let mut table = Table::new(["<rule or pass", ">differs in", ">helped", ">HURT", ">before", ">after", &change]);
        let changes = (self.helped.count + self.hurt.count) as f64;
        table.rows.extend(self.suspects.iter().take(SUSPECTS_SHOWN).map(|suspect| {
            let count = |value| if suspect.culprit.kind == Evidence::Input { String::new() } else { figure(value) };
            vec![
                suspect.culprit.to_string(),
                format!("{}%", ((suspect.helped + suspect.hurt) as f64 * 100.0 / changes).floor()),
                suspect.helped.to_string(),
                suspect.hurt.to_string(),
                count(suspect.delta.before),
                count(suspect.delta.after),
                format!("{}{}", if suspect.change > 0.0 { "+" } else { "" }, figure(suspect.change)),
            ]
        }));
        table
    }
}

/// An edit as in a diff, with at most `shown` lines of either side.
fn edit_lines(edit: &Edit, shown: usize) -> Vec<String> {
    let own = edit.instructions;
    let cost = if own.before == own.after { String::new() } else { format!(", {} instructions", difference(own)) };
    let mut lines = vec![format!("@@ {}:{}, in {}{cost} @@", edit.source, edit.line, shaders(edit.shaders))];
    for (sign, texts) in [('-', &edit.removed), ('+', &edit.added)] {
        lines.extend(texts.iter().take(shown).map(|text| format!("{sign} {text}")));
        lines.extend((texts.len() > shown).then(|| format!("{sign} ... and {} more lines", texts.len() - shown)));
    }
    lines
}

fn titled(out: &mut dyn Write, title: &str, table: &Table) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{title}:")?;
    table.write_text(out, "  ")
}

fn write_gates(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    if !comparison.gates.is_empty() {
        writeln!(out)?;
    }
    for outcome in &comparison.gates {
        let word = match outcome {
            Outcome { tripped: true, .. } => "FAILED",
            Outcome { skipped: true, .. } => "skipped",
            _ => "passed",
        };
        writeln!(out, "{word} {}: {}", outcome.gate, outcome.detail)?;
        outcome
            .offenders
            .iter()
            .try_for_each(|offender| writeln!(out, "  {}: {}", offender.shader, offender.detail))?;
    }
    Ok(())
}
