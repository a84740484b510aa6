//! Rows of text in columns.

use std::io::{self, Write};

pub struct Table {
    /// Each column's title, and whether it stands to the right.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Each title starts with `<` or `>`, as in a format string.
    pub fn new<'a>(titles: impl IntoIterator<Item = &'a str>) -> Self {
        let column = |title: &str| (title[1..].to_owned(), title.starts_with('>'));
        Self { columns: titles.into_iter().map(column).collect(), rows: Vec::new() }
    }

    pub fn write_text(&self, out: &mut dyn Write, indent: &str) -> io::Result<()> {
        let titles: Vec<String> = self.columns.iter().map(|(title, _)| title.clone()).collect();
        let lines = || [&titles].into_iter().chain(&self.rows);
        let width = |column: usize| lines().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..titles.len()).map(width).collect();
        for cells in lines() {
            let padded = cells.iter().zip(&widths).zip(&self.columns).map(|((cell, width), (_, is_right))| {
                let padding = " ".repeat(width - cell.chars().count());
                if *is_right { padding + cell } else { format!("{cell}{padding}") }
            });
            writeln!(out, "{indent}{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
