//! Reads the cells of Arrow arrays, of the types that a run's tables and a query's results have.

use std::borrow::Cow;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, StringViewArray};
use arrow_schema::DataType;

pub fn column<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).with_context(|| format!("it has no column `{name}`"))
}

pub fn text_column<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a StringViewArray> {
    column(batch, name)?.as_string_view_opt().with_context(|| format!("its column `{name}` is not text"))
}

/// A column of numbers of any type, with NaN for null.
pub fn numbers(batch: &RecordBatch, name: &str) -> Result<Vec<f64>> {
    fn convert<T>(cells: impl Iterator<Item = Option<T>>, to_float: impl Fn(T) -> f64) -> Vec<f64> {
        cells.map(|cell| cell.map_or(f64::NAN, &to_float)).collect()
    }
    let array = column(batch, name)?;
    Ok(match array.data_type() {
        DataType::Int64 => convert(array.as_primitive::<Int64Type>().iter(), |number| number as f64),
        DataType::UInt64 => convert(array.as_primitive::<UInt64Type>().iter(), |number| number as f64),
        DataType::Float64 => convert(array.as_primitive::<Float64Type>().iter(), |number| number),
        DataType::Boolean => convert(array.as_boolean().iter(), f64::from),
        _ => convert(text_column(batch, name)?.iter(), |text| text.parse().unwrap_or(f64::NAN)),
    })
}

/// A cell as text, unless it is null.
pub fn text(array: &dyn Array, row: usize) -> Option<Cow<'_, str>> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).to_string().into(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).to_string().into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).to_string().into(),
        DataType::Boolean => array.as_boolean().value(row).to_string().into(),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            let items = Vec::from_iter((0..items.len()).map(|place| text(&items, place).unwrap_or("null".into())));
            format!("[{}]", items.join(", ")).into()
        }
        _ => array.as_string::<i32>().value(row).into(),
    })
}
