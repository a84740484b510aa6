//! One column of a table, as an Arrow array that grows cell by cell.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, StringDictionaryBuilder, UInt64Builder,
};
use arrow_array::types::UInt32Type;

use super::schema::Kind;

/// `None` is null, and fits a column of any type.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    /// A count, for `int64`.
    Integer(Option<u32>),
    /// For `uint64`, such as a mask of bits.
    Unsigned(Option<u64>),
    /// What is not finite becomes null, since it would spoil every sum.
    Real(Option<f64>),
    Flag(bool),
    /// For `list<int64>`.
    List(Option<&'a [u32]>),
}

impl Cell<'_> {
    pub const NULL: Self = Self::Integer(None);
}

pub enum ColumnBuilder {
    /// Most texts repeat, as a unit's key does in each of its rows, and Parquet's writer takes each only once.
    Text(StringDictionaryBuilder<UInt32Type>),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Real(Float64Builder),
    Flag(BooleanBuilder),
    List(ListBuilder<Int64Builder>),
}

impl ColumnBuilder {
    pub fn new(kind: Kind, rows: usize) -> Self {
        match kind {
            // The texts always get a buffer. In a column of empty ones, such as `variant`, `memcmp` would otherwise
            // get an unmapped address for each cell, which is very slow with AVX-512.
            Kind::String => Self::Text(StringDictionaryBuilder::with_capacity(rows, 64, 1024)),
            Kind::Int64 => Self::Signed(Int64Builder::with_capacity(rows)),
            Kind::UInt64 => Self::Unsigned(UInt64Builder::with_capacity(rows)),
            Kind::Float64 => Self::Real(Float64Builder::with_capacity(rows)),
            Kind::Boolean => Self::Flag(BooleanBuilder::with_capacity(rows)),
            Kind::List => Self::List(ListBuilder::new(Int64Builder::new())),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Text(column), Cell::Text(text)) => column.append_option(text),
            (Self::Signed(column), Cell::Integer(Some(count))) => column.append_value(count.into()),
            (Self::Unsigned(column), Cell::Unsigned(number)) => column.append_option(number),
            (Self::Real(column), Cell::Real(number)) => column.append_option(number.filter(|it| it.is_finite())),
            (Self::Flag(column), Cell::Flag(flag)) => column.append_value(flag),
            (Self::List(column), Cell::List(Some(items))) => {
                column.append_value(items.iter().map(|&item| Some(i64::from(item))));
            }
            (
                column,
                Cell::Text(None) | Cell::Integer(None) | Cell::Unsigned(None) | Cell::Real(None) | Cell::List(None),
            ) => column.push_null(),
            _ => unreachable!("the schema gives the column another type"),
        }
    }

    /// Adds a cell `count` times.
    pub fn repeat(&mut self, cell: Cell, count: usize) {
        match (self, cell) {
            (Self::Text(column), Cell::Text(Some(text))) => column.append_values(text, count),
            (column, _) => (0..count).for_each(|_| column.push(cell)),
        }
    }

    fn push_null(&mut self) {
        match self {
            Self::Text(column) => column.append_null(),
            Self::Signed(column) => column.append_null(),
            Self::Unsigned(column) => column.append_null(),
            Self::Real(column) => column.append_null(),
            Self::Flag(column) => column.append_null(),
            Self::List(column) => column.append_null(),
        }
    }

    /// The cells so far, which are then forgotten. There is room for a few more than that afterwards.
    pub fn take(&mut self, kind: Kind, rows: usize) -> ArrayRef {
        match &mut std::mem::replace(self, Self::new(kind, rows + rows / 8)) {
            Self::Text(column) => Arc::new(column.finish()),
            Self::Signed(column) => Arc::new(column.finish()),
            Self::Unsigned(column) => Arc::new(column.finish()),
            Self::Real(column) => Arc::new(column.finish()),
            Self::Flag(column) => Arc::new(column.finish()),
            Self::List(column) => Arc::new(column.finish()),
        }
    }
}
