//! Gathers the rows of a table, and turns them into Parquet one part at a time.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::SchemaDescriptor;

use super::column::{Cell, ColumnBuffer, PageSink};
use super::schema::{Table, arrow_schema};

pub struct TableBuffer {
    schema: SchemaDescriptor,
    arrow_schema: Schema,
    columns: Vec<ColumnBuffer>,
    rows: usize,
}

impl TableBuffer {
    pub fn new(table: Table) -> Result<Self> {
        let columns = table.columns();
        let schema = arrow_schema(&columns);
        Ok(Self {
            schema: ArrowSchemaConverter::new().convert(&schema)?,
            arrow_schema: schema,
            columns: columns.iter().map(|column| ColumnBuffer::new(column.kind)).collect(),
            rows: 0,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds rows that all start with the cells `shared`. Cells come by name, in the schema's order.
    #[inline]
    pub fn push<'a, const N: usize>(
        &mut self,
        shared: &[(&str, Cell)],
        rows: impl IntoIterator<Item = [(&'a str, Cell<'a>); N]>,
    ) {
        let (first, rest) = self.columns.split_at_mut(shared.len());
        let rest: &mut [ColumnBuffer; N] = rest.try_into().expect("a row has every column");
        let mut count = 0;
        for row in rows {
            let names = shared.iter().map(|cell| cell.0).chain(row.iter().map(|cell| cell.0));
            debug_assert!(names.eq(self.schema.columns().iter().map(|column| column.name())));
            rest.iter_mut().zip(row).for_each(|(column, (_, cell))| column.push(cell, 1));
            count += 1;
        }
        if count > 0 {
            first.iter_mut().zip(shared).for_each(|(column, &(_, cell))| column.push(cell, count));
        }
        self.rows += count as usize;
    }

    /// A Parquet file with the rows so far, which are then forgotten. One without rows still tells the columns.
    pub fn take_part(&mut self, author: String) -> Result<Vec<u8>> {
        let mut properties = WriterProperties::builder().set_created_by(author).build();
        add_encoded_arrow_schema_to_metadata(&self.arrow_schema, &mut properties);
        let mut file = SerializedFileWriter::new(Vec::new(), self.schema.root_schema_ptr(), Arc::new(properties))?;
        if std::mem::take(&mut self.rows) > 0 {
            let mut pages = TrackedWrite::new(Vec::new());
            let mut sink = PageSink::new(SerializedPageWriter::new(&mut pages));
            let columns = self.columns.iter_mut().zip(self.schema.columns());
            let chunks =
                columns.map(|(cells, column)| cells.drain(column.clone(), &mut sink)).collect::<Result<Vec<_>>>()?;
            drop(sink);
            let (pages, mut group) = (Bytes::from(pages.into_inner()?), file.next_row_group()?);
            chunks.into_iter().try_for_each(|chunk| group.append_column(&pages, chunk))?;
            group.close()?;
        }
        Ok(file.into_inner()?)
    }
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::Field;

    use super::*;

    const ALL_KINDS: Table = Table {
        name: "all",
        definition: r#"column = [
            { name = "key", type = "string", key = true, meaning = "" },
            { name = "text", type = "string", meaning = "" },
            { name = "integer", type = "int64", meaning = "" },
            { name = "real", type = "float64", meaning = "" },
            { name = "flag", type = "boolean", meaning = "" },
        ]"#,
    };

    #[test]
    fn the_parquet_crate_reads_back_every_cell() {
        let (mut random, mut table) = (fastrand::Rng::with_seed(1), TableBuffer::new(ALL_KINDS).unwrap());
        // Each part has its own number of rows, width of codes, length of runs and share of nulls.
        for (units, distinct) in
            [0, 1, 2, 7, 40, 900].into_iter().flat_map(|it| [1, 2, 5, 300, u32::MAX].map(|of| (it, of)))
        {
            let (nulls, changes, mut number) = (random.u32(..=4), random.u32(1..=40), 0);
            let mut expected = Vec::new();
            for key in (0..units).map(|unit| format!("unit {}", unit % distinct)) {
                let mut cell = || {
                    number = if random.u32(..changes) == 0 { random.u32(..distinct) } else { number };
                    (random.u32(..4) >= nulls).then(|| (number, "é".repeat(number as usize % 300)))
                };
                let cells = Vec::from_iter((0..expected.len() % 11 + 1).map(|_| cell()));
                table.push(
                    &[("key", Cell::Text(Some(&key)))],
                    cells.iter().map(|cell| {
                        let number = cell.as_ref().map(|cell| cell.0);
                        [
                            ("text", Cell::Text(cell.as_ref().map(|cell| &cell.1[..]))),
                            ("integer", Cell::Integer(number)),
                            ("real", Cell::Real(number.map(f64::from))),
                            ("flag", Cell::Flag(number.is_some_and(|number| number % 2 == 1))),
                        ]
                    }),
                );
                expected.extend(cells.into_iter().map(|cell| {
                    let key = Field::Str(key.clone());
                    let Some((number, text)) = cell else {
                        return vec![key, Field::Null, Field::Null, Field::Null, Field::Bool(false)];
                    };
                    let flag = Field::Bool(number % 2 == 1);
                    vec![key, Field::Str(text), Field::Long(number.into()), Field::Double(number.into()), flag]
                }));
            }
            let reader = SerializedFileReader::new(Bytes::from(table.take_part(String::new()).unwrap())).unwrap();
            let rows = reader.get_row_iter(None).unwrap();
            let cells = rows.map(|row| Vec::from_iter(row.unwrap().into_columns().into_iter().map(|cell| cell.1)));
            assert!(cells.eq(expected), "{units} units of {distinct} values");
        }
    }
}
