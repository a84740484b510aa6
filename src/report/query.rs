//! SQL over a run's tables, and the forms that its result can take.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use polars::prelude::{DataFrame, IntoLazy, PolarsError};
use polars::sql::SQLContext;

use super::frame::to_arrow;
use super::key::printable;
use super::run::Run;
use crate::text_table::Table;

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

/// Every table of the run has its folder's name.
pub fn execute(folder: &Path, sql: &str) -> Result<RecordBatch> {
    let (run, mut context) = (Run::open(folder)?, SQLContext::new());
    let (tables, lower) = (run.tables(), sql.to_lowercase());
    let mut columns = Vec::new();
    for table in &tables {
        // A table of millions of rows is read only if it is named. `SHOW TABLES` needs no more than its name.
        if !lower.contains(&table.to_lowercase()) {
            context.register(table, DataFrame::empty().lazy());
            continue;
        }
        let (_, rows) = run.read(table, &|_| true)?;
        let names: Vec<_> = rows.get_column_names().into_iter().map(|name| name.as_str()).collect();
        columns.push(format!("\n{table} has {}", names.join(", ")));
        context.register(table, rows.lazy());
    }
    let result = context.execute(sql).and_then(|plan| plan.collect()).map_err(|error| {
        // Polars goes on with its plan, which is no help to whoever wrote SQL.
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default();
        match error {
            PolarsError::SQLInterface(_) if message.starts_with("relation") => {
                anyhow!("{message}; the tables are {}", tables.join(", "))
            }
            _ if message.contains("column") => {
                anyhow!("{}{}", message.split("; valid").next().unwrap_or(message), columns.concat())
            }
            _ => anyhow!("{message}"),
        }
    })?;
    to_arrow(&result)
}

pub fn write(out: &mut (dyn Write + Send), batch: &RecordBatch, format: Format) -> Result<()> {
    let titles = batch.schema_ref().fields().iter().map(|field| field.name());
    match format {
        Format::Table => {
            let is_number = |array: &ArrayRef| array.data_type().is_numeric();
            let columns = titles.map(|title| printable(title)).zip(batch.columns().iter().map(is_number)).collect();
            let cells = |row| {
                batch.columns().iter().map(|array| printable(&cell(array, row).unwrap_or("null".into()))).collect()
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
                let text = |array| cell(array, row).unwrap_or_default();
                let safe = |array| if Array::data_type(array).is_numeric() { text(array) } else { defuse(text(array)) };
                record(batch.columns().iter().map(safe).collect())?;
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

fn cell(array: &ArrayRef, row: usize) -> Option<Cow<'_, str>> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).to_string().into(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).to_string().into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).to_string().into(),
        DataType::Boolean => array.as_boolean().value(row).to_string().into(),
        _ => array.as_string::<i32>().value(row).into(),
    })
}

/// A spreadsheet would run `=1+1.frag` as a formula, quoted or not. An apostrophe in front makes it text.
fn defuse(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text }
}
