//! All of a run's tables in memory, whether they are then written or returned.

use anyhow::Result;

use super::TABLES;
use super::sources::SourceRow;
use crate::run::row::Row;
use crate::run::stats::{Batch, Cell, Column, TableBuffer, UNITS};

pub struct Tables {
    /// In the order of [`TABLES`].
    buffers: [TableBuffer; TABLES.len()],
    unit_columns: Vec<Column>,
}

impl Tables {
    /// `unit_columns` follow the built-in columns of `units`.
    pub fn new(unit_columns: &[Column]) -> Result<Self> {
        let buffers =
            TABLES.map(|table| TableBuffer::new(table, if table.name == UNITS.name { unit_columns } else { &[] }));
        let buffers = buffers.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self {
            buffers: buffers.try_into().ok().expect("there is one for each"),
            unit_columns: unit_columns.to_vec(),
        })
    }

    pub fn push(&mut self, row: &Row) {
        row.add_to(&mut self.buffers, &self.unit_columns);
    }

    pub fn push_source(&mut self, SourceRow { file, source, text }: &SourceRow) {
        let [.., sources] = &mut self.buffers;
        let cells = [("source", Cell::Text(Some(source))), ("text", Cell::Text(text.as_deref()))];
        sources.push(&[("file", Cell::Text(Some(file)))], [cells]);
    }

    /// Takes the rows out of each table that has at least `least` of them, and gives them with the table's name.
    pub fn take_batches(&mut self, least: usize) -> Result<Vec<(&'static str, Batch)>> {
        let ready = TABLES.iter().zip(&mut self.buffers).filter(|(_, buffer)| buffer.rows() >= least);
        ready.map(|(table, buffer)| Ok((table.name, buffer.take_batch()?))).collect()
    }
}
