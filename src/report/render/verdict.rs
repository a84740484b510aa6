//! The sentences that a report opens with.

use super::{Style, signed_change};
use crate::report::compare::Comparison;
use crate::report::overview::Overview;
use crate::report::summary::Summary;
use crate::support::printable;

/// So many names stand in a sentence.
const NAMES_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Worse,
    Mixed,
    Better,
    Neutral,
}

pub fn shaders(count: usize) -> String {
    format!("{count} shader{}", if count == 1 { "" } else { "s" })
}

fn is(count: usize) -> &'static str {
    if count > 1 { "are" } else { "is" }
}

impl Comparison<'_> {
    pub(super) fn mood(&self) -> Mood {
        let has_failures = !self.new_failures.is_empty() || self.lost.iter().any(|lost| !lost.removed);
        match (self.standing.worse.is_empty() && !has_failures, self.standing.better.is_empty()) {
            (true, true) => Mood::Neutral,
            (true, false) => Mood::Better,
            (false, true) => Mood::Worse,
            (false, false) => Mood::Mixed,
        }
    }

    /// Those that are named or lead, and that have changed.
    pub(super) fn leading_changes(&self) -> impl Iterator<Item = &Summary<'_>> {
        let summaries = self.leading.iter().filter_map(|name| self.measures.iter().find(|it| it.name == *name));
        summaries.filter(|summary| summary.has_changes())
    }

    /// It starts with the target.
    pub(super) fn verdict(&self) -> String {
        let mut sentences = self.overview.as_ref().map_or_else(|| self.changes_in_words(), Overview::in_words);
        let totals =
            self.leading_changes().map(|summary| format!("{} {}", summary.name, signed_change(summary.shared)));
        let totals = Vec::from_iter(totals);
        if !totals.is_empty() {
            sentences.push(format!("In total: {}.", totals.join(", ")));
        }
        let title = self.title();
        format!("{title}{}{}", if title.is_empty() { "" } else { ": " }, sentences.join(" "))
    }

    fn changes_in_words(&self) -> Vec<String> {
        let worse = self.standing.worse.len();
        let better = self.standing.better.len();
        let all = shaders(self.shared);
        let first = match (worse, better) {
            (0, 0) if !self.has_changes() && self.edited_only.is_empty() => "No changes.".to_owned(),
            (0, 0) => format!("None of {all} is worse or better."),
            (_, 0) => format!("{worse} of {all} {} worse, and none is better.", is(worse)),
            (0, _) => format!("{better} of {all} {} better, and none is worse.", is(better)),
            _ => format!("{worse} of {all} {} worse, and {better} {} better.", is(worse), is(better)),
        };
        let removed = self.lost.iter().filter(|lost| lost.removed).count();
        let failing = self.new_failures.len();
        let others = [
            (self.lost.len() - removed, "stopped compiling".to_owned()),
            (failing, format!("{} new and failing", is(failing))),
            (self.gained.len(), "gained".to_owned()),
            (removed, "removed".to_owned()),
        ];
        let others = others.into_iter().filter(|&(count, _)| count > 0);
        [first].into_iter().chain(others.map(|(count, what)| format!("{} {what}.", shaders(count)))).collect()
    }

    /// About the edits that the figures do not show.
    pub(super) fn hidden_edits(&self, style: Style) -> Option<String> {
        let count = self.edited_only.len();
        let shown = if style.summary_only { 0 } else { NAMES_SHOWN };
        let mut names = Vec::from_iter(self.edited_only.iter().take(shown).map(|it| it.shader.to_string()));
        names.extend((count > shown && shown > 0).then(|| format!("{} more", count - shown)));
        let list = if names.is_empty() { String::new() } else { format!(": {}", names.join(", ")) };
        let advice = self.edited_only.iter().find_map(|it| it.open_constants).map_or(String::new(), |constants| {
            let constants = printable(constants);
            format!(" Open constants ({constants}) may hide the edit: compile with --both-ways or --specialize.")
        });
        (count > 0).then(|| format!("The source of {} changed, and the code did not{list}.{advice}", shaders(count)))
    }
}

impl Overview<'_> {
    fn in_words(&self) -> Vec<String> {
        let failed = if self.failed.is_empty() { "none".to_owned() } else { self.failed.len().to_string() };
        let mut sentences = vec![format!("{} compiled, and {failed} failed.", shaders(self.compiled))];
        if self.largest.first().is_some_and(|profile| profile.figures.contains_key("waves_per_simd")) {
            let Self { below_best_occupancy: below, spilling, .. } = self;
            sentences
                .push(format!("With fewer waves than the best: {below}. With spills or scratch memory: {spilling}."));
        }
        sentences
    }
}
