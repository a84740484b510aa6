//! The forms that a query's result can take.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, anyhow};
use arrow_array::{Array, ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::report::cells;
use crate::support::printable;
use crate::support::text_table::Table;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Columns of text
    Table,
    Csv,
    /// An Arrow IPC file
    #[value(alias = "ipc", alias = "feather")]
    Arrow,
    Parquet,
}

pub fn write(out: &mut (dyn Write + Send), batch: &RecordBatch, format: Format) -> Result<()> {
    let titles = batch.schema_ref().fields().iter().map(|field| field.name());
    match format {
        Format::Table => {
            let is_number = |array: &ArrayRef| array.data_type().is_numeric();
            let columns = titles.map(|title| printable(title)).zip(batch.columns().iter().map(is_number)).collect();
            let cells = |row| {
                batch
                    .columns()
                    .iter()
                    .map(|array| printable(&cells::text(array, row).unwrap_or("null".into())))
                    .collect()
            };
            Table { columns, rows: (0..batch.num_rows()).map(cells).collect() }.write_text(out, "")?;
        }
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(out);
            let mut record = |cells: Vec<Cow<str>>| {
                // The reader's going away must stay an `io::Error`, which ends the program quietly.
                writer.write_record(cells.iter().map(|cell| cell.as_bytes())).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => anyhow!(error),
                    other => anyhow!("{other:?}"),
                })
            };
            record(titles.map(|title| defuse(title.into())).collect())?;
            for row in 0..batch.num_rows() {
                let safe = batch.columns().iter().map(|array| {
                    let text = cells::text(array, row).unwrap_or_default();
                    if array.data_type().is_numeric() { text } else { defuse(text) }
                });
                record(safe.collect())?;
            }
            writer.flush()?;
        }
        Format::Arrow => {
            let mut writer = arrow_ipc::writer::FileWriter::try_new(out, batch.schema_ref())?;
            writer.write(batch)?;
            writer.finish()?;
        }
        Format::Parquet => {
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            let mut writer = ArrowWriter::try_new(out, batch.schema(), Some(properties))?;
            writer.write(batch)?;
            writer.close()?;
        }
    }
    Ok(())
}

/// A spreadsheet would run `=1+1.frag` as a formula, quoted or not. An apostrophe in front makes it text.
fn defuse(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text }
}
