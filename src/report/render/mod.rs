//! A report as text, as Markdown or as JSON, and what the first two share.

mod markdown;
mod text;

use std::fmt;
use std::io::{self, Write};

use super::blame::Cause;
use super::compare::{Comparison, Report};
use super::delta::Delta;
use super::delta::figure;
use super::summary::{Change, Summary, Verdict};
use super::suspect::{Culprit, Evidence};
use crate::support::text_table::Table;

/// Beside a shader, and in a ranking. JSON has all.
const CAUSES_SHOWN: usize = 3;
const SUSPECTS_SHOWN: usize = 10;

const CAVEAT: &str = "This is a correlation: a rule that fires differently makes others do so. To confirm one, compile \
                      both sides with --disable NAME and see the change vanish.";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// The layout of shader-db's report.py, and more below it
    Text,
    /// A comment for a pull request
    Markdown,
    /// Everything, for a program
    Json,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub summary_only: bool,
    pub changes_only: bool,
}

pub fn write(out: &mut dyn Write, report: &Report, format: Format, style: Style) -> io::Result<()> {
    match format {
        Format::Text => text::write(out, report, style),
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
    /// The passes whose work changed.
    fn work_table(&self) -> Table {
        let mut table = Table::new(["<measure", ">before", ">after", ">change"]);
        table.rows.extend(self.work.iter().filter(|work| work.total.before != work.total.after).map(|work| {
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

    /// Sentences on which shaders the figures count.
    fn population(&self) -> Vec<String> {
        let Self { shared, distinct, loops_changed, not_rerun, .. } = *self;
        let copies = match (shared > distinct, self.unique) {
            (false, _) => "",
            (true, true) => " The figures count each once.",
            (true, false) => " Copies make the intervals too narrow: --unique counts each once.",
        };
        let mut lines = vec![format!("Shared programs: {shared} ({distinct} distinct).{copies}")];
        let mut add =
            |count: usize, what: &str, hint: &str| lines.extend((count > 0).then(|| format!("{what}: {count}{hint}")));
        add(self.new_failures.len(), "New and failing", "");
        add(self.renamed.len(), "Compared under a new name", "");
        add(loops_changed, "Set aside because their loop count changed", " (--ignore-loops counts them)");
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
