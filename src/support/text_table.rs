//! Rows of text in columns.

use std::io::{self, Write};

use comfy_table::CellAlignment;
use comfy_table::presets::NOTHING;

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
        let mut table = comfy_table::Table::new();
        table.load_preset(NOTHING);
        table.set_header(self.columns.iter().map(|(title, _)| title));
        table.add_rows(&self.rows);
        for (column, &(_, is_right)) in table.column_iter_mut().zip(&self.columns) {
            column.set_padding((0, 2));
            column.set_cell_alignment(if is_right { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.lines().try_for_each(|line| writeln!(out, "{indent}{}", line.trim_end()))
    }
}
