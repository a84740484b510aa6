//! The layout of shader-db's `report.py`, line for line, so that it can go into a Mesa commit. The rest follows below.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::{CAVEAT, Style, describe_causes, describe_verdict, percent, titled, write_gates};
use crate::report::compare::{Comparison, Report};
use crate::report::delta::Delta;
use crate::report::delta::figure;
use crate::report::summary::{Group, Summary};

/// Where a shader's figures start, after its name.
const NAME_WIDTH: usize = 50;

pub fn write(out: &mut dyn Write, report: &Report, style: Style) -> io::Result<()> {
    for (index, comparison) in report.comparisons.iter().enumerate() {
        if report.comparisons.len() > 1 || comparison.before_target != comparison.after_target {
            writeln!(out, "{}==== {} ====\n", if index > 0 { "\n" } else { "" }, comparison.title())?;
        }
        if !style.summary_only {
            lists(out, comparison)?;
        }
        for summary in comparison.measures.iter().filter(|summary| summary.has_changes() || !style.changes_only) {
            statistics(out, summary)?;
        }
        if comparison.has_other_shaders() || !style.changes_only {
            writeln!(out, "LOST:   {}\nGAINED: {}\n", comparison.lost.len(), comparison.gained.len())?;
        } else if !comparison.has_changes() {
            writeln!(out, "No changes.\n")?;
        }
        if let Some(seconds) = comparison.cpu_seconds {
            writeln!(out, "Total CPU time (seconds): {seconds}\n")?;
        }
        writeln!(out, "{}", comparison.population().join("\n"))?;
        comparison.measures.iter().try_for_each(|summary| breakdown(out, summary))?;
        titled(out, "Work by pass", &comparison.work_table())?;
        write_gates(out, comparison)?;
    }
    titled(out, "Throughput", &report.throughput_table())
}

fn is_spill(summary: &Summary) -> bool {
    summary.name.starts_with("spill") || summary.name == "fills"
}

fn paragraph(out: &mut dyn Write, lines: impl Iterator<Item = String>) -> io::Result<()> {
    let mut lines = lines.peekable();
    let has_any = lines.peek().is_some();
    lines.try_for_each(|line| writeln!(out, "{line}"))?;
    if has_any { writeln!(out) } else { Ok(()) }
}

fn lists(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    // Spills explain most large changes, so they stand beside the others.
    let mut spills: FxHashMap<usize, Vec<(&str, Delta)>> = FxHashMap::default();
    for summary in comparison.measures.iter().filter(|summary| is_spill(summary)) {
        summary.changes().for_each(|change| spills.entry(change.row).or_default().push((summary.name, change.delta)));
    }
    // A shader is on the lists of many measures.
    let mut texts: FxHashMap<usize, [String; 2]> = FxHashMap::default();
    let remark = |row: usize| match comparison.blame.causes(row) {
        [] => String::new(),
        causes => format!("  [{}]", describe_causes(causes)),
    };
    for summary in &comparison.measures {
        for (group, word) in [(&summary.helped, "helped"), (&summary.hurt, "HURT")] {
            let lines = group.shaders.iter().map(|change| {
                let spills = spills.get(&change.row).filter(|_| !is_spill(summary)).map_or(String::new(), |spills| {
                    let each: Vec<_> = spills.iter().map(|(name, delta)| format!("{name}: {delta}")).collect();
                    format!(" ({})", each.join("; "))
                });
                let describe = || [format!("{:NAME_WIDTH$}", format!("{}: ", change.shader)), remark(change.row)];
                let [name, remark] = texts.entry(change.row).or_insert_with(describe);
                format!("{} {word}:   {name}{}{spills}{remark}", summary.name, change.delta)
            });
            paragraph(out, lines)?;
        }
    }
    paragraph(
        out,
        comparison.code_only.iter().map(|each| format!("code changed:   {}{}", each.shader, remark(each.row))),
    )?;
    paragraph(out, comparison.wave_size_changed.iter().map(|shader| format!("wave size changed:   {shader}")))?;
    let lost =
        comparison.lost.iter().map(|lost| match lost.reason.or(lost.removed.then_some("removed from the input")) {
            Some(reason) => format!("LOST:   {} ({reason})", lost.shader),
            None => format!("LOST:   {}", lost.shader),
        });
    paragraph(out, lost)?;
    paragraph(out, comparison.gained.iter().map(|shader| format!("GAINED: {shader}")))?;
    paragraph(out, comparison.new_failures.iter().map(|new| format!("NEW AND FAILING: {} ({})", new.key, new.reason)))?;
    paragraph(out, comparison.renamed.iter().map(|each| format!("renamed:   {} -> {}", each.before, each.after)))
}

fn statistics(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let Summary { name, helped, hurt, .. } = summary;
    writeln!(out, "total {name} in shared programs: {}", summary.shared)?;
    writeln!(out, "{name} in affected programs: {}", summary.affected)?;
    writeln!(out, "helped: {}\nHURT: {}", helped.count, hurt.count)?;
    if helped.distinct + hurt.distinct < helped.count + hurt.count {
        writeln!(out, "distinct: {} helped, {} HURT", helped.distinct, hurt.distinct)?;
    }
    // Most shaders have no spills, so their means say little.
    if is_spill(summary) {
        return writeln!(out);
    }
    spread(out, ["helped stats (abs)", "helped stats (rel)"], helped, hurt)?;
    spread(out, ["HURT stats (abs)  ", "HURT stats (rel)  "], hurt, helped)?;
    if let Some(confidence) = &summary.confidence {
        let [low, high] = confidence.value;
        let relative = confidence.relative.map(percent).join(" ");
        writeln!(out, "95% mean confidence interval for {name} value: {low:.2} {high:.2}")?;
        writeln!(out, "95% mean confidence interval for {name} %-change: {relative}")?;
        writeln!(out, "{}", describe_verdict(confidence.verdict, name))?;
    }
    writeln!(out)
}

fn spread(out: &mut dyn Write, titles: [&str; 2], group: &Group, other: &Group) -> io::Result<()> {
    let (Some(absolute), Some(relative)) = (&group.absolute, &group.relative) else { return Ok(()) };
    if group.count <= 2 && other.count == 0 {
        return Ok(());
    }
    // shader-db rounds the median of counts down.
    let median = if absolute.min.fract() == 0.0 { absolute.median.floor() } else { absolute.median };
    let absolute = [figure(absolute.min), figure(absolute.max), format!("{:.2}", absolute.mean), figure(median)];
    let relative = [relative.min, relative.max, relative.mean, relative.median].map(percent);
    for (title, [min, max, mean, median]) in titles.into_iter().zip([absolute, relative]) {
        writeln!(out, "{title} min: {min} max: {max} x\u{304}: {mean} x\u{303}: {median}")?;
    }
    Ok(())
}

fn breakdown(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    titled(out, &format!("{} by application", summary.name), &summary.application_table())?;
    titled(out, &format!("What differs where {} changed", summary.name), &summary.suspect_table())?;
    if !summary.suspects.is_empty() {
        writeln!(out, "{}", CAVEAT.replace(". ", ".\n"))?;
    }
    Ok(())
}
