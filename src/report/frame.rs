//! The crossing between arrow-rs, which reads and writes files, and Polars, which has an Arrow of its own.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, UInt64Array,
};
use arrow_schema::DataType as ArrowType;
use polars::prelude::{
    BooleanChunked, Column, DataFrame, DataType, Float64Chunked, Int64Chunked, IntoColumn, ListBuilderTrait,
    ListPrimitiveChunkedBuilder, NewChunkedArray, StringChunked, UInt64Chunked,
};

const TYPES: &str = "string, int64, uint64, float64, boolean and lists of int64";

/// Takes the types that a run's tables have, with text as views.
pub fn from_arrow(batch: &RecordBatch) -> Result<DataFrame> {
    let column = |(field, array): (&arrow_schema::FieldRef, &ArrayRef)| {
        let name = field.name().as_str();
        Ok(match array.data_type() {
            ArrowType::Utf8View => text_column(name, array.as_string_view().iter()),
            ArrowType::Float64 => number_column(name, array.as_primitive::<Float64Type>().iter()),
            ArrowType::Int64 => {
                Int64Chunked::from_iter_options(name.into(), array.as_primitive::<Int64Type>().iter()).into_column()
            }
            ArrowType::UInt64 => {
                UInt64Chunked::from_iter_options(name.into(), array.as_primitive::<UInt64Type>().iter()).into_column()
            }
            ArrowType::List(item) if *item.data_type() == ArrowType::Int64 => list_column(name, array.as_list()),
            ArrowType::Boolean => {
                BooleanChunked::from_iter_options(name.into(), array.as_boolean().iter()).into_column()
            }
            other => {
                bail!("the column `{name}` has the type {other}, and a run has only {TYPES}")
            }
        })
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect::<Result<_>>()?;
    Ok(DataFrame::new(batch.num_rows(), columns)?)
}

fn list_column(name: &str, lists: &ListArray) -> Column {
    let items = lists.values().as_primitive::<Int64Type>();
    let mut column = ListPrimitiveChunkedBuilder::<polars::prelude::Int64Type>::new(
        name.into(),
        lists.len(),
        items.len(),
        DataType::Int64,
    );
    for (row, bounds) in lists.value_offsets().windows(2).enumerate() {
        if lists.is_null(row) {
            column.append_null();
        } else {
            let places = bounds[0] as usize..bounds[1] as usize;
            column.append_iter(places.map(|place| items.is_valid(place).then(|| items.value(place))));
        }
    }
    column.finish().into_column()
}

/// uint64 stays as it is. Other integers become int64 and other numbers float64. Lists, dates and the like become text.
pub fn to_arrow(frame: &DataFrame) -> Result<RecordBatch> {
    let array = |column: &Column| -> Result<(String, ArrayRef, bool)> {
        let array: ArrayRef = match column.dtype() {
            DataType::String => Arc::new(column.str()?.iter().collect::<StringArray>()),
            DataType::Boolean => Arc::new(column.bool()?.iter().collect::<BooleanArray>()),
            DataType::UInt64 => Arc::new(column.u64()?.iter().collect::<UInt64Array>()),
            kind if kind.is_integer() => {
                Arc::new(column.strict_cast(&DataType::Int64)?.i64()?.iter().collect::<Int64Array>())
            }
            kind if kind.is_float() || kind.is_decimal() => {
                Arc::new(column.cast(&DataType::Float64)?.f64()?.iter().collect::<Float64Array>())
            }
            _ => {
                let cell = |row| Ok(Some(column.get(row)?).filter(|cell| !cell.is_null()).as_ref().map(in_full));
                Arc::new((0..column.len()).map(cell).collect::<Result<StringArray>>()?)
            }
        };
        Ok((column.name().to_string(), array, true))
    };
    Ok(RecordBatch::try_from_iter_with_nullable(frame.columns().iter().map(array).collect::<Result<Vec<_>>>()?)?)
}

/// Polars' own text for a list stops after three items.
fn in_full(cell: &polars::prelude::AnyValue) -> String {
    match cell {
        polars::prelude::AnyValue::List(items) => {
            format!("[{}]", items.rechunk().iter().map(|item| in_full(&item)).collect::<Vec<_>>().join(", "))
        }
        other => other.str_value().into_owned(),
    }
}

pub fn text_column<S: AsRef<str>>(name: &str, cells: impl Iterator<Item = Option<S>>) -> Column {
    StringChunked::from_iter_options(name.into(), cells).into_column()
}

pub fn number_column(name: &str, cells: impl Iterator<Item = Option<f64>>) -> Column {
    Float64Chunked::from_iter_options(name.into(), cells).into_column()
}

/// A column of numbers of any type, with NaN for null.
pub fn numbers(frame: &DataFrame, name: &str) -> Result<Vec<f64>> {
    Ok(frame.column(name)?.cast(&DataType::Float64)?.f64()?.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect())
}

/// A column of row numbers or counts.
pub fn indices(frame: &DataFrame, name: &str) -> Result<Vec<usize>> {
    Ok(frame.column(name)?.u32()?.iter().map(|cell| cell.unwrap_or_default() as usize).collect())
}
