//! Gathers the rows of a table, and hands them out as Arrow record batches.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};

use super::column::{Cell, ColumnBuilder};
use super::schema::{Column, Kind, Table, arrow_schema};

/// Some rows of a table.
pub struct Batch {
    /// The table's, in which text is plain.
    pub schema: SchemaRef,
    /// Each column of text is a dictionary here.
    pub packed: RecordBatch,
}

impl Batch {
    pub fn unpack(&self) -> Result<RecordBatch> {
        let plain = |array: &ArrayRef| match array
            .as_dictionary_opt::<UInt32Type>()
            .and_then(|it| it.downcast_dict::<StringArray>())
        {
            Some(texts) => Arc::new(StringArray::from_iter(texts)),
            None => array.clone(),
        };
        Ok(RecordBatch::try_new(self.schema.clone(), self.packed.columns().iter().map(plain).collect())?)
    }
}

pub struct TableBuffer {
    schema: SchemaRef,
    kinds: Vec<Kind>,
    columns: Vec<ColumnBuilder>,
    /// How many of the columns `schemas/` defines.
    built_in: usize,
    rows: usize,
}

impl TableBuffer {
    /// The `extra` columns follow the table's own. Fails if one has a name that cannot be used.
    pub fn new(table: Table, extra: &[Column]) -> Result<Self> {
        let mut columns = table.columns();
        let built_in = columns.len();
        for column in extra {
            column.check_name(&columns)?;
            columns.push(column.clone());
        }
        Ok(Self {
            schema: Arc::new(arrow_schema(&columns)),
            kinds: columns.iter().map(|column| column.kind).collect(),
            columns: columns.iter().map(|column| ColumnBuilder::new(column.kind, 0)).collect(),
            built_in,
            rows: 0,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds rows that all start with the cells `shared`. Cells come by name, in the schema's order. A row may end
    /// after the table's own columns, and is then null in the extra ones.
    #[inline]
    pub fn push<'a, Row: IntoIterator<Item = (&'a str, Cell<'a>)>>(
        &mut self,
        shared: &[(&str, Cell)],
        rows: impl IntoIterator<Item = Row>,
    ) {
        let fields = self.schema.fields();
        let mut count = 0;
        for row in rows {
            let mut place = shared.len();
            for (name, cell) in row {
                debug_assert_eq!(name, fields[place].name());
                self.columns[place].push(cell);
                place += 1;
            }
            assert!(place >= self.built_in, "a row has every column");
            self.columns[place..].iter_mut().for_each(|column| column.push(Cell::NULL));
            count += 1;
        }
        if count == 0 {
            return;
        }
        for (place, &(name, cell)) in shared.iter().enumerate() {
            debug_assert_eq!(name, fields[place].name());
            self.columns[place].repeat(cell, count);
        }
        self.rows += count;
    }

    /// The rows so far, which are then forgotten. A batch without rows still tells the columns.
    pub fn take_batch(&mut self) -> Result<Batch> {
        let rows = std::mem::take(&mut self.rows);
        let arrays =
            Vec::from_iter(self.columns.iter_mut().zip(&self.kinds).map(|(column, &kind)| column.take(kind, rows)));
        let fields = self.schema.fields().iter().zip(&arrays);
        let fields =
            fields.map(|(field, array)| Field::new(field.name(), array.data_type().clone(), field.is_nullable()));
        let packed = RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), arrays)?;
        Ok(Batch { schema: self.schema.clone(), packed })
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int64Type;
    use arrow_array::{BooleanArray, Float64Array, Int64Array, ListArray, UInt64Array};

    use super::*;
    use crate::run::stats::schema::Better;

    const ALL_KINDS: Table = Table {
        name: "all",
        definition: r#"column = [
            { name = "key", type = "string", key = true, meaning = "" },
            { name = "count", type = "int64", meaning = "" },
            { name = "bits", type = "uint64", meaning = "" },
            { name = "flag", type = "boolean", meaning = "" },
            { name = "list", type = "list<int64>", meaning = "" },
        ]"#,
    };

    fn ratio(name: &str) -> Column {
        Column::measure(name, Kind::Float64, "loads a store", Better::Higher, "Mine.")
    }

    #[test]
    fn a_batch_has_every_cell_and_the_extra_columns() {
        let mut table = TableBuffer::new(ALL_KINDS, &[ratio("ratio")]).unwrap();
        let own = |count, list| {
            [("count", count), ("bits", Cell::Unsigned(Some(u64::MAX))), ("flag", Cell::Flag(true)), ("list", list)]
        };
        let with_ratio = |value| {
            own(Cell::Integer(Some(u32::MAX)), Cell::List(Some(&[3, 4])))
                .into_iter()
                .chain([("ratio", Cell::Real(Some(value)))])
        };
        table.push(&[("key", Cell::Text(Some("a")))], [0.5, f64::NAN].map(with_ratio));
        table.push(&[("key", Cell::Text(Some("b")))], [own(Cell::Integer(Some(7)), Cell::NULL)]);

        let batch = table.take_batch().unwrap().unpack().unwrap();
        let list = Some([Some(3), Some(4)]);
        let expected: [ArrayRef; 6] = [
            Arc::new(StringArray::from(vec!["a", "a", "b"])),
            Arc::new(Int64Array::from(vec![u32::MAX.into(), u32::MAX.into(), 7])),
            Arc::new(UInt64Array::from(vec![u64::MAX; 3])),
            Arc::new(BooleanArray::from(vec![true; 3])),
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([list, list, None])),
            Arc::new(Float64Array::from(vec![Some(0.5), None, None])),
        ];
        assert_eq!(batch.columns(), expected);
        let notes = batch.schema_ref().field(5).metadata();
        assert_eq!(["unit", "better", "meaning"].map(|key| notes[key].as_str()), ["loads a store", "higher", "Mine."]);
        assert_eq!(table.take_batch().unwrap().packed.num_rows(), 0);
    }

    #[test]
    fn an_extra_column_has_a_name_that_gates_and_sql_can_use() {
        for name in ["count", "", "Loads", "a:b", "work", "lost", "9lives"] {
            assert!(TableBuffer::new(ALL_KINDS, &[ratio(name)]).is_err(), "{name}");
        }
        assert!(TableBuffer::new(ALL_KINDS, &[ratio("twice"), ratio("twice")]).is_err());
    }
}
