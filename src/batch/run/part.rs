//! One Parquet file of a table, while it grows in memory.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::seal;

pub struct OpenPart {
    writer: ArrowWriter<Vec<u8>>,
    pub rows: usize,
}

pub struct SealedPart {
    pub bytes: Vec<u8>,
    pub checksum: String,
}

impl OpenPart {
    /// `name` is `TABLE/PART`.
    pub fn new(name: &str, schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_created_by(seal::part_author(name))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .build();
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
