//! A comment for a pull request: the gates and one table first, and the rest folded away.

use std::io::{self, Write};

use super::{CAVEAT, Style, Table, describe_causes, percent, signed_percent};
use crate::report::compare::{Comparison, Report};
use crate::report::delta::figure;
use crate::report::gate::Outcome;
use crate::report::summary::{Group, Summary, Verdict};

/// GitHub takes 65,536 characters in a comment.
const ROWS_SHOWN: usize = 20;
const CHANGES_SHOWN: usize = 5;

pub fn write(out: &mut dyn Write, report: &Report, style: Style) -> io::Result<()> {
    writeln!(out, "## Shader statistics: {} → {}\n", escape(report.before), escape(report.after))?;
    report.warnings.iter().try_for_each(|warning| writeln!(out, "> **Warning:** {}\n", escape(warning)))?;
    for comparison in &report.comparisons {
        if !comparison.title().is_empty() {
            writeln!(out, "### {}\n", escape(&comparison.title()))?;
        }
        gates(out, comparison)?;
        overview(out, comparison, style)?;
        for summary in &comparison.measures {
            folded(out, &format!("{} by application", summary.name), &summary.application_table(), "")?;
            folded(out, &format!("What differs where {} changed", summary.name), &summary.suspect_table(), CAVEAT)?;
        }
        folded(out, "Work by pass", &comparison.work_table(), "")?;
        if !style.summary_only {
            lists(out, comparison)?;
        }
    }
    folded(out, "Throughput", &report.throughput_table(), "")
}

/// Keeps text from becoming markup, a link or a mention.
fn escape(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let is_in_word =
        |at: usize| [at.wrapping_sub(1), at + 1].iter().all(|&at| letters.get(at).is_some_and(|c| c.is_alphanumeric()));
    let escaped = letters.iter().enumerate().map(|(at, &letter)| match letter {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // GitHub finds mentions after it has read the escapes.
        '@' => "@&#8203;".to_owned(),
        '_' if is_in_word(at) => "_".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => format!("\\{letter}"),
        _ if letter.is_control() => "?".to_owned(),
        _ => letter.to_string(),
    });
    escaped.collect()
}

fn table(out: &mut dyn Write, table: &Table, limit: usize) -> io::Result<()> {
    let mut line = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    line(table.columns.iter().map(|(title, _)| escape(title)).collect())?;
    line(table.columns.iter().map(|&(_, is_right)| if is_right { "--:" } else { "---" }.to_owned()).collect())?;
    table.rows.iter().take(limit).try_for_each(|cells| line(cells.iter().map(|cell| escape(cell)).collect()))?;
    if table.rows.len() > limit {
        writeln!(out, "\n... and {} more.", table.rows.len() - limit)?;
    }
    writeln!(out)
}

fn folded(out: &mut dyn Write, title: &str, rows: &Table, footer: &str) -> io::Result<()> {
    if rows.rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "<details><summary>{}</summary>\n", crate::support::html::escape(title))?;
    table(out, rows, ROWS_SHOWN)?;
    writeln!(out, "{footer}{}</details>\n", if footer.is_empty() { "" } else { "\n\n" })
}

fn gates(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for outcome in &comparison.gates {
        let word = match outcome {
            Outcome { tripped: true, .. } => "❌ **Failed**",
            Outcome { skipped: true, .. } => "➖ Skipped",
            _ => "✅ Passed",
        };
        writeln!(out, "{word} {}: {}\n", escape(&outcome.gate), escape(&outcome.detail))?;
        if outcome.tripped {
            let mut offenders = Table::new(["<shader", "<detail"]);
            offenders
                .rows
                .extend(outcome.offenders.iter().map(|each| vec![each.shader.to_string(), each.detail.clone()]));
            table(out, &offenders, ROWS_SHOWN)?;
        }
    }
    Ok(())
}

fn overview(out: &mut dyn Write, comparison: &Comparison, style: Style) -> io::Result<()> {
    let titles =
        ["<measure", ">before", ">after", ">change", ">in affected", ">helped", ">HURT", ">95% interval", "<verdict"];
    let mut totals = Table::new(titles);
    let count = |group: &Group| match group.distinct < group.count {
        true => format!("{} ({} distinct)", group.count, group.distinct),
        false => group.count.to_string(),
    };
    let (changed, unchanged): (Vec<&Summary>, Vec<_>) = comparison.measures.iter().partition(|each| each.has_changes());
    for summary in changed {
        let verdict = summary.confidence.as_ref().map_or("too few to tell", |confidence| match confidence.verdict {
            Verdict::Helped => "🟢 helped",
            Verdict::Hurt => "🔴 HURT",
            _ => "inconclusive",
        });
        // Changes from zero have no percentage.
        let interval = summary.confidence.as_ref().filter(|_| summary.affected.before != 0.0);
        totals.rows.push(vec![
            summary.name.to_owned(),
            figure(summary.shared.before),
            figure(summary.shared.after),
            signed_percent(summary.shared),
            signed_percent(summary.affected),
            count(&summary.helped),
            count(&summary.hurt),
            interval.map(|each| each.relative.map(percent).join(" to ")).unwrap_or_default(),
            verdict.to_owned(),
        ]);
    }
    if !totals.rows.is_empty() {
        table(out, &totals, usize::MAX)?;
    } else if !comparison.has_changes() {
        writeln!(out, "No changes.\n")?;
    }
    let mut lines = vec![format!("Lost: {}. Gained: {}.", comparison.lost.len(), comparison.gained.len())];
    if !unchanged.is_empty() && !style.changes_only {
        lines.push(format!("Unchanged: {}.", unchanged.iter().map(|each| each.name).collect::<Vec<_>>().join(", ")));
    }
    lines.extend(comparison.population());
    lines.extend(comparison.cpu_seconds.map(|seconds| format!("CPU seconds: {seconds}")));
    lines.iter().try_for_each(|line| writeln!(out, "- {}", escape(line)))?;
    writeln!(out)
}

fn lists(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let causes = |row| describe_causes(comparison.blame.causes(row));
    let mut lost = Table::new(["<shader", "<why"]);
    lost.rows.extend(comparison.lost.iter().map(|lost| {
        let reason = lost.reason.unwrap_or(if lost.removed { "removed from the input" } else { "missing" });
        vec![lost.shader.to_string(), reason.to_owned()]
    }));
    folded(out, "Lost", &lost, "")?;
    let mut gained = Table::new(["<shader"]);
    gained.rows.extend(comparison.gained.iter().map(|shader| vec![shader.to_string()]));
    folded(out, "Gained", &gained, "")?;
    let mut failing = Table::new(["<shader", "<why"]);
    failing.rows.extend(comparison.new_failures.iter().map(|new| vec![new.key.to_string(), new.reason.clone()]));
    folded(out, "New and failing", &failing, "")?;
    let mut renamed = Table::new(["<before", "<after"]);
    renamed.rows.extend(comparison.renamed.iter().map(|each| vec![each.before.to_string(), each.after.to_string()]));
    folded(out, "Renamed", &renamed, "")?;

    for summary in &comparison.measures {
        let mut largest = Table::new(["<", "<shader", ">before", ">after", ">change", "<what differs"]);
        for (group, word) in [(&summary.hurt, "HURT"), (&summary.helped, "helped")] {
            largest.rows.extend(group.largest_first().iter().take(CHANGES_SHOWN).map(|change| {
                let name = change.shader.to_string();
                let delta = change.delta;
                vec![
                    word.to_owned(),
                    name,
                    figure(delta.before),
                    figure(delta.after),
                    signed_percent(delta),
                    causes(change.row),
                ]
            }));
        }
        folded(out, &format!("Largest changes in {}", summary.name), &largest, "")?;
    }
    let mut recoded = Table::new(["<shader", "<what differs"]);
    recoded.rows.extend(comparison.code_only.iter().map(|each| vec![each.shader.to_string(), causes(each.row)]));
    folded(out, "Changed in their code and in no measure", &recoded, "")
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn names_stay_text() {
        assert_eq!(escape("tone_map.frag"), "tone_map.frag");
        assert_eq!(escape("_a_ | [b](c) <i>"), r"\_a\_ \| \[b\](c) &lt;i&gt;");
    }
}
