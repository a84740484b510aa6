//! The tables below a report's verdict, for text and Markdown alike.

use super::{CAVEAT, Style, Table, describe_causes, percent, signed_change};
use crate::report::compare::Comparison;
use crate::report::delta::{Delta, figure};
use crate::report::overview::{Overview, Profile, SHOWN};
use crate::report::standing::{Difference, Judged};
use crate::report::summary::{Group, Summary, Verdict};

pub struct Section {
    pub title: String,
    pub table: Table,
    pub footer: String,
    /// Whether all its rows are shown, however many.
    pub is_whole: bool,
}

impl Section {
    fn new<const N: usize>(title: &str, titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Self {
        Self::of(title, Table { rows: rows.map(Vec::from).collect(), ..Table::new(titles) })
    }

    fn of(title: &str, table: Table) -> Self {
        Self { title: title.to_owned(), table, footer: String::new(), is_whole: false }
    }
}

/// `120 -> 667 (+455.83%)`
pub fn with_change(delta: Delta) -> String {
    let change = if delta.before == 0.0 { String::new() } else { format!(" ({})", signed_change(delta)) };
    format!("{} -> {}{change}", figure(delta.before), figure(delta.after))
}

pub fn difference(delta: Delta) -> String {
    format!("{}{}", if delta.after > delta.before { "+" } else { "" }, figure(delta.after - delta.before))
}

impl Comparison<'_> {
    /// Those that have rows.
    pub(super) fn sections(&self, style: Style) -> Vec<Section> {
        let mut sections = self.overview.as_ref().map_or_else(Vec::new, Overview::sections);
        if !style.summary_only {
            sections.extend(self.failures());
            sections.push(Section::of("Worse", self.judged_table(&self.standing.worse, true)));
            sections.push(Section::of("Better", self.judged_table(&self.standing.better, true)));
        }
        sections.push(self.totals(style));
        sections.push(self.line_costs());
        for summary in &self.measures {
            if self.compiler_changed() {
                let title = format!("What differs where {} changed", summary.name);
                sections.push(Section { footer: CAVEAT.to_owned(), ..Section::of(&title, summary.suspect_table()) });
            }
            let mut applications = summary.application_table();
            applications.rows.reverse();
            sections.push(Section::of(&format!("{} by application", summary.name), applications));
        }
        // The compiler's work on another source says nothing about the compiler.
        if self.edited == 0 {
            sections.push(Section::of("Work by pass", self.work_table()));
        }
        if !style.summary_only {
            sections.extend(self.other_shaders());
        }
        sections.retain(|section| !section.table.rows.is_empty());
        sections
    }

    /// Whether any shader has changed without an edit.
    fn compiler_changed(&self) -> bool {
        self.changed > self.edited - self.edited_only.len()
    }

    /// It has a column for each measure in which one of them differs.
    pub(super) fn judged_table(&self, shaders: &[Judged], with_causes: bool) -> Table {
        let has = |name: &&&str| shaders.iter().flat_map(|it| &it.differences).any(|it| it.measure == **name);
        let names = Vec::from_iter(self.leading.iter().filter(has));
        let mut table = Table::new(["<shader"]);
        table.columns.extend(names.iter().map(|name| (name.to_string(), false)));
        let with_causes = with_causes && self.compiler_changed() && !self.blame.is_empty();
        table.columns.extend(with_causes.then(|| ("what differs".to_owned(), false)));
        for Judged { shader, row, differences, .. } in shaders {
            let cell = |name: &&&str| {
                let found = differences.iter().find(|it| it.measure == **name);
                found.map_or(String::new(), |&Difference { measure, delta }| match measure {
                    "waves_per_simd" | "vgprs" | "loops" => {
                        format!("{} -> {}", figure(delta.before), figure(delta.after))
                    }
                    _ => with_change(delta),
                })
            };
            let causes = with_causes.then(|| describe_causes(self.blame.causes(*row)));
            table.rows.push([shader.to_string()].into_iter().chain(names.iter().map(cell)).chain(causes).collect());
        }
        table
    }

    pub(super) fn failures(&self) -> [Section; 2] {
        let lost = self.lost.iter().filter(|lost| !lost.removed);
        let lost = lost.map(|lost| [lost.shader.to_string(), lost.reason.unwrap_or("missing").to_owned()]);
        let failing = self.new_failures.iter().map(|new| [new.key.to_string(), new.reason.clone()]);
        [
            Section::new("Stopped compiling", ["<shader", "<why"], lost),
            Section::new("New and failing", ["<shader", "<why"], failing),
        ]
    }

    fn totals(&self, style: Style) -> Section {
        let mut table = Table::new(["<measure", ">before", ">after", ">change", ">in affected", ">helped", ">HURT"]);
        // An edit is no sample of anything: it has done what it has done.
        let has_tests = self.edited == 0 && self.leading_changes().any(|summary| summary.confidence.is_some());
        table.columns.extend(has_tests.then(|| ("mean change, with 95% confidence".to_owned(), false)));
        let count = |group: &Group| match group.distinct < group.count {
            true => format!("{} ({} distinct)", group.count, group.distinct),
            false => group.count.to_string(),
        };
        for summary in self.leading_changes() {
            let mut row = vec![
                summary.name.to_owned(),
                figure(summary.shared.before),
                figure(summary.shared.after),
                signed_change(summary.shared),
                signed_change(summary.affected),
                count(&summary.helped),
                count(&summary.hurt),
            ];
            row.extend(has_tests.then(|| significance(summary)));
            table.rows.push(row);
        }
        Section { is_whole: true, footer: self.other_measures(style).join("\n"), ..Section::of("Totals", table) }
    }

    pub(super) fn other_measures(&self, style: Style) -> Vec<String> {
        let (changed, unchanged): (Vec<&Summary>, Vec<_>) = self.measures.iter().partition(|it| it.has_changes());
        let others = changed.iter().filter(|summary| !self.leading.contains(&summary.name));
        let others = Vec::from_iter(others.map(|it| format!("{} {}", it.name, signed_change(it.shared))));
        let unchanged = Vec::from_iter(unchanged.iter().filter(|_| !style.changes_only).map(|it| it.name.to_owned()));
        let lists =
            [("Also changed", others), ("Unchanged", unchanged)].into_iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(title, list)| format!("{title}: {}.", list.join(", "))).collect()
    }

    fn line_costs(&self) -> Section {
        let rows = self.source_blame.lines.iter().map(|cost| {
            let place = format!("{}:{}{}", cost.source, cost.line, if cost.removed { " (removed)" } else { "" });
            [difference(cost.instructions), cost.shaders.to_string(), place, cost.text.clone()]
        });
        Section::new("Lines whose cost changed", [">instructions", ">shaders", "<line", "<text"], rows)
    }

    fn other_shaders(&self) -> [Section; 6] {
        let removed = self.lost.iter().filter(|lost| lost.removed).map(|lost| [lost.shader.to_string()]);
        let renamed = self.renamed.iter().map(|each| [each.before.to_string(), each.after.to_string()]);
        let recoded =
            self.code_only.iter().map(|it| [it.shader.to_string(), describe_causes(self.blame.causes(it.row))]);
        let constants = |list: Option<&str>| crate::support::printable(list.unwrap_or_default());
        let edited = self.edited_only.iter().map(|it| [it.shader.to_string(), constants(it.open_constants)]);
        [
            Section::new("Edited, with the same code", ["<shader", "<open constants"], edited),
            Section::new("Changed in their code and in no measure", ["<shader", "<what differs"], recoded),
            Section::new(
                "With another wave size",
                ["<shader"],
                self.wave_size_changed.iter().map(|it| [it.to_string()]),
            ),
            Section::new("Gained", ["<shader"], self.gained.iter().map(|shader| [shader.to_string()])),
            Section::new("Removed from the input", ["<shader"], removed),
            Section::new("Renamed", ["<before", "<after"], renamed),
        ]
    }
}

fn significance(summary: &Summary) -> String {
    let Some(confidence) = &summary.confidence else { return "too few to tell".to_owned() };
    let word = match confidence.verdict {
        _ if summary.hurt.count == 0 => "all helped",
        _ if summary.helped.count == 0 => "all hurt",
        Verdict::Helped => "helped",
        Verdict::Hurt => "hurt",
        _ => "inconclusive",
    };
    // Changes from zero have no percentage.
    match summary.affected.before == 0.0 {
        true => word.to_owned(),
        false => format!("{}: {word}", confidence.relative.map(percent).join(" to ")),
    }
}

impl Overview<'_> {
    fn sections(&self) -> Vec<Section> {
        let ranking = |title: &str, profiles: &[Profile]| {
            let is_there = |name: &&str| profiles.iter().any(|it| it.figures.get(name).is_some_and(|it| it.0 > 0.0));
            let names = Vec::from_iter(SHOWN.into_iter().filter(is_there));
            let mut table = Table::new(["<shader"]);
            table.columns.extend(names.iter().map(|name| (name.to_string(), true)));
            for Profile { shader, figures } in profiles {
                let cells = names.iter().map(|name| figures.get(name).map_or(String::new(), |it| figure(it.0)));
                table.rows.push([shader.to_string()].into_iter().chain(cells).collect());
            }
            Section::of(title, table)
        };
        let failed = self.failed.iter().map(|failure| [failure.key.to_string(), failure.reason.clone()]);
        vec![
            Section::new("Failed", ["<shader", "<why"], failed),
            ranking("Lowest occupancy", &self.lowest_occupancy),
            ranking("Spills and scratch memory", &self.most_spills),
            ranking("Largest", &self.largest),
        ]
    }
}
