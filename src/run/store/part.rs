//! One Parquet file of a table, while it grows in memory.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use parquet::schema::types::ColumnPath;

use super::seal;
use crate::run::stats::UNITS;

/// A page's cells wait in memory until it is full.
const ROWS_PER_PAGE: usize = 8 << 10;

pub struct OpenPart {
    writer: ArrowWriter<Vec<u8>>,
    pub rows: usize,
}

pub struct SealedPart {
    pub bytes: Vec<u8>,
    pub checksum: String,
}

impl OpenPart {
    pub fn new(table: &str, name: &str, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(seal::part_author(&format!("{table}/{name}")))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false)
            .set_write_batch_size(ROWS_PER_PAGE)
            .set_data_page_row_count_limit(ROWS_PER_PAGE);
        for field in schema.fields() {
            let column = || ColumnPath::from(field.name().as_str());
            properties = match field.data_type() {
                DataType::Utf8 => {
                    // Comparing a unit's key in each of its rows would take 2% of a compile, and let no reader skip any.
                    let statistics =
                        if table == UNITS.name { EnabledStatistics::Chunk } else { EnabledStatistics::None };
                    properties
                        .set_column_dictionary_enabled(column(), true)
                        .set_column_statistics_enabled(column(), statistics)
                }
                // Packed counts and times shrink little more.
                DataType::Int64 => properties
                    .set_column_encoding(column(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_compression(column(), Compression::UNCOMPRESSED),
                DataType::Float64 => properties.set_column_compression(column(), Compression::UNCOMPRESSED),
                _ => properties,
            };
        }
        let properties = properties.build();
        Ok(Self { writer: ArrowWriter::try_new(Vec::new(), schema, Some(properties))?, rows: 0 })
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        Ok(self.writer.write(batch)?)
    }

    pub fn close(self) -> Result<SealedPart> {
        let mut bytes = self.writer.into_inner()?;
        let checksum = seal::seal_part(&mut bytes);
        Ok(SealedPart { bytes, checksum })
    }
}
