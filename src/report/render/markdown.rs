//! A comment for a pull request. The verdict, the edit and the gravest changes fit one screen, and the rest is folded.

use std::io::{self, Write};

use super::sections::Section;
use super::verdict::Mood;
use super::{Style, Table, edit_lines};
use crate::report::compare::{Comparison, Report};
use crate::report::gate::Outcome;

/// Outside the folds: the lines about edits, those of either side of one edit, shaders, and offenders of a gate.
const DIFF_LINES: usize = 8;
const EDITED_LINES: usize = 2;
const SHADERS_SHOWN: usize = 6;
const OFFENDERS_SHOWN: usize = 2;
/// The rows of a table in a fold, for all targets together. GitHub takes 65,536 characters in a comment.
const FOLDED_ROWS: usize = 30;

pub fn write(out: &mut dyn Write, report: &Report, style: Style) -> io::Result<()> {
    let is_alone = report.comparisons.iter().any(|comparison| comparison.overview.is_some());
    let before = if is_alone { String::new() } else { format!("{} → ", escape(report.before)) };
    writeln!(out, "## Shaders: {before}{}\n", escape(report.after))?;
    report.comparisons.iter().try_for_each(|comparison| verdict(out, comparison))?;
    if let Some(sentence) = report.comparisons.iter().find_map(|comparison| comparison.hidden_edits(style)) {
        writeln!(out, "- ⚠️ {}", escape(&sentence))?;
    }
    report.warnings.iter().try_for_each(|warning| writeln!(out, "- ⚠️ {}", escape(warning)))?;
    writeln!(out)?;
    edits(out, report)?;
    if !style.summary_only {
        gravest(out, report, style)?;
    }
    let rows = (FOLDED_ROWS / report.comparisons.len().max(1)).max(3);
    for comparison in &report.comparisons {
        let title = comparison.title();
        let title = if title.is_empty() { "Details".to_owned() } else { format!("Details for {title}") };
        writeln!(out, "<details><summary>{}</summary>\n", crate::support::html::escape(&title))?;
        details(out, comparison, style, rows)?;
        writeln!(out, "</details>")?;
    }
    let throughput = report.throughput_table();
    if !throughput.rows.is_empty() {
        writeln!(out, "<details><summary>Throughput</summary>\n")?;
        table(out, &throughput, FOLDED_ROWS)?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

/// One line, and one for each gate that has tripped.
fn verdict(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let sign = match comparison.mood() {
        Mood::Worse => "🔴",
        Mood::Mixed => "🟠",
        Mood::Better => "🟢",
        Mood::Neutral => "⚪",
    };
    let has_passed = comparison.gates.iter().all(|it| !it.tripped) && comparison.gates.iter().any(|it| !it.skipped);
    writeln!(
        out,
        "- {sign} **{}**{}",
        escape(&comparison.verdict()),
        if has_passed { " ✅ No gate tripped." } else { "" }
    )?;
    for outcome in comparison.gates.iter().filter(|outcome| outcome.tripped) {
        let worst = outcome.offenders.iter().take(OFFENDERS_SHOWN).map(|it| format!("{} ({})", it.shader, it.detail));
        let text = format!("{}: {}. The worst: {}", outcome.gate, outcome.detail, Vec::from_iter(worst).join(", "));
        writeln!(out, "  - ❌ **Failed** {}", escape(&text))?;
    }
    Ok(())
}

/// Each line starts with a sign or with `@@`, so none can end the fence.
fn edits(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let edits = report.edits();
    let mut lines = Vec::new();
    for (shown, more) in edits.iter().map(|edit| edit_lines(edit, EDITED_LINES)).enumerate() {
        if lines.len() + more.len() > DIFF_LINES {
            lines.push(format!("@@ and {} more edits @@", edits.len() - shown));
            break;
        }
        lines.extend(more);
    }
    if lines.is_empty() { Ok(()) } else { writeln!(out, "```diff\n{}\n```\n", lines.join("\n")) }
}

/// The first table of the first target that has any of failures, worse shaders, better ones, or a ranking.
fn gravest(out: &mut dyn Write, report: &Report, style: Style) -> io::Result<()> {
    let is_of_shaders = |section: &Section| section.table.columns[0].0 == "shader";
    let mut comparisons = Vec::from_iter(&report.comparisons);
    comparisons.sort_by_key(|comparison| !matches!(comparison.mood(), Mood::Worse | Mood::Mixed));
    for comparison in comparisons {
        if let Some(mut section) = comparison.sections(style).into_iter().next().filter(is_of_shaders) {
            let target =
                if report.comparisons.len() > 1 { format!(" on {}", comparison.title()) } else { String::new() };
            section.table.columns[0].0 = section.title + &target;
            return table(out, &section.table, SHADERS_SHOWN);
        }
    }
    Ok(())
}

fn details(out: &mut dyn Write, comparison: &Comparison, style: Style, rows: usize) -> io::Result<()> {
    for outcome in &comparison.gates {
        let word = match outcome {
            Outcome { tripped: true, .. } => "❌ **Failed**",
            Outcome { skipped: true, .. } => "➖ Skipped",
            _ => "✅ Passed",
        };
        writeln!(out, "{word} {}: {}\n", escape(&outcome.gate), escape(&outcome.detail))?;
        if outcome.tripped {
            let offenders = outcome.offenders.iter().map(|each| vec![each.shader.to_string(), each.detail.clone()]);
            table(out, &Table { rows: offenders.collect(), ..Table::new(["<shader", "<detail"]) }, rows)?;
        }
    }
    for section in comparison.sections(style) {
        writeln!(out, "**{}**\n", escape(&section.title))?;
        table(out, &section.table, if section.is_whole { usize::MAX } else { rows })?;
        section.footer.lines().try_for_each(|line| writeln!(out, "{}\n", escape(line)))?;
    }
    comparison.notes(style).iter().try_for_each(|line| writeln!(out, "- {}", escape(line)))?;
    writeln!(out)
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

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn names_stay_text() {
        assert_eq!(escape("tone_map.frag"), "tone_map.frag");
        assert_eq!(escape("_a_ | [b](c) <i>"), r"\_a\_ \| \[b\](c) &lt;i&gt;");
    }
}
