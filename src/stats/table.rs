//! Streams rows into a folder of Parquet parts.
//!
//! A part has a hidden name until it is whole, so whatever a reader finds under `*.parquet` it can open.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::builder::{Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::schema::{Kind, Table, arrow_schema};

/// Rows are encoded this many at a time: often, because other workers may be waiting for the writer meanwhile.
const ROWS_PER_BATCH: usize = 1024;
/// A part is held in memory, encoded, until it is whole.
const ROWS_PER_PART: usize = 256 * ROWS_PER_BATCH;

const UNFINISHED_PART: &str = ".unfinished";

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Integer(Option<u32>),
    Real(Option<f64>),
}

enum Builder {
    Text(StringBuilder),
    Integer(Int64Builder),
    Real(Float64Builder),
}

pub struct TableWriter {
    folder: PathBuf,
    schema: SchemaRef,
    builders: Vec<Builder>,
    rows: usize,
    parts: usize,
    part: Option<ArrowWriter<File>>,
}

impl TableWriter {
    pub fn create(run: &Path, table: Table) -> Result<Self> {
        let folder = run.join(table.name);
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let columns = table.columns();
        let builder = |kind| match kind {
            Kind::String => Builder::Text(StringBuilder::new()),
            Kind::Int64 => Builder::Integer(Int64Builder::new()),
            Kind::Float64 => Builder::Real(Float64Builder::new()),
        };
        let builders = columns.iter().map(|column| builder(column.kind)).collect();
        Ok(Self { folder, schema: Arc::new(arrow_schema(&columns)), builders, rows: 0, parts: 0, part: None })
    }

    /// Adds a row: each column of the schema by name, in the schema's order.
    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = (&'a str, Cell<'a>)>) -> Result<()> {
        for (index, (name, cell)) in row.into_iter().enumerate() {
            debug_assert_eq!(name, self.schema.field(index).name());
            match (&mut self.builders[index], cell) {
                (Builder::Text(column), Cell::Text(text)) => column.append_option(text),
                (Builder::Integer(column), Cell::Integer(number)) => column.append_option(number.map(i64::from)),
                (Builder::Real(column), Cell::Real(number)) => column.append_option(number),
                _ => unreachable!("the schema gives `{name}` another type"),
            }
        }
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_PER_BATCH) { self.flush(self.rows == ROWS_PER_PART) } else { Ok(()) }
    }

    /// A table without rows still gets a part, from which readers learn its columns.
    pub fn finish(mut self) -> Result<()> {
        if self.rows > 0 || self.parts == 0 { self.flush(true) } else { Ok(()) }
    }

    fn flush(&mut self, ends_part: bool) -> Result<()> {
        self.encode(ends_part).with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    fn encode(&mut self, ends_part: bool) -> Result<()> {
        let unfinished = self.folder.join(UNFINISHED_PART);
        let mut part = match self.part.take() {
            Some(part) => part,
            None => {
                ArrowWriter::try_new(File::create(&unfinished)?, self.schema.clone(), Some(properties(&self.schema)))?
            }
        };
        let array = |builder: &mut Builder| -> ArrayRef {
            match builder {
                Builder::Text(column) => Arc::new(column.finish()),
                Builder::Integer(column) => Arc::new(column.finish()),
                Builder::Real(column) => Arc::new(column.finish()),
            }
        };
        part.write(&RecordBatch::try_new(self.schema.clone(), self.builders.iter_mut().map(array).collect())?)?;
        if ends_part {
            part.close()?;
            fs::rename(unfinished, self.folder.join(format!("part-{:05}.parquet", self.parts)))?;
            (self.rows, self.parts) = (0, self.parts + 1);
        } else {
            self.part = Some(part);
        }
        Ok(())
    }
}

fn properties(schema: &Schema) -> WriterProperties {
    // Rows come in order of input size, so minima and maxima would let no reader skip anything.
    let common = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None);
    // Times seldom repeat, so a dictionary of them costs time and saves no space.
    let times = schema.fields().iter().filter(|field| *field.data_type() == DataType::Float64);
    times
        .fold(common, |properties, field| properties.set_column_dictionary_enabled(field.name().as_str().into(), false))
        .build()
}
