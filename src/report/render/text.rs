//! For a terminal: the verdict for each target, what was edited, and then the first rows of each table.

use std::io::{self, Write};

use super::sections::Section;
use super::{Style, Table, edit_lines, titled, write_gates};
use crate::report::compare::Report;

/// Of each edit, the lines of either side that are shown.
const EDITED_LINES_SHOWN: usize = 6;

pub fn write(out: &mut dyn Write, report: &Report, style: Style) -> io::Result<()> {
    for comparison in &report.comparisons {
        writeln!(out, "{}", comparison.verdict())?;
        comparison.hidden_edits(style).iter().try_for_each(|sentence| writeln!(out, "  {sentence}"))?;
    }
    let edits = report.edits();
    if !edits.is_empty() {
        writeln!(out, "\nEdited:")?;
        let lines = edits.iter().take(style.top).flat_map(|edit| edit_lines(edit, EDITED_LINES_SHOWN));
        lines.into_iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        write_rest(out, edits.len(), style.top)?;
    }
    for comparison in &report.comparisons {
        if report.comparisons.len() > 1 || comparison.before_target != comparison.after_target {
            writeln!(out, "\n==== {} ====", comparison.title())?;
        }
        comparison.sections(style).into_iter().try_for_each(|section| write_section(out, section, style))?;
        let notes = comparison.notes(style);
        if !notes.is_empty() {
            writeln!(out, "\n{}", notes.join("\n"))?;
        }
        write_gates(out, comparison)?;
    }
    titled(out, "Throughput", &report.throughput_table())
}

fn write_rest(out: &mut dyn Write, all: usize, shown: usize) -> io::Result<()> {
    if all > shown { writeln!(out, "  ... and {} more; --top {all} lists them", all - shown) } else { Ok(()) }
}

fn write_section(out: &mut dyn Write, section: Section, style: Style) -> io::Result<()> {
    let Table { columns, mut rows } = section.table;
    let all = rows.len();
    let shown = if section.is_whole { all } else { style.top };
    rows.truncate(shown);
    writeln!(out, "\n{}:", section.title)?;
    Table { columns, rows }.write_text(out, "  ")?;
    write_rest(out, all, shown)?;
    section.footer.lines().try_for_each(|line| writeln!(out, "  {line}"))
}
