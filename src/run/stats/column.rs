//! One column of a table, as an Arrow array that grows cell by cell.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, UInt64Builder};

use super::schema::Kind;
use super::texts::TextBuilder;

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
    Text(TextBuilder),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Real(Float64Builder),
    Flag(BooleanBuilder),
    List(ListBuilder<Int64Builder>),
}

impl ColumnBuilder {
    pub fn new(kind: Kind, rows: usize) -> Self {
        match kind {
            Kind::String => Self::Text(TextBuilder::with_capacity(rows)),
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
            (Self::Text(column), Cell::Text(Some(text))) => column.push(text),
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
            (Self::Text(column), Cell::Text(Some(text))) => column.repeat(text, count),
            (column, _) => (0..count).for_each(|_| column.push(cell)),
        }
    }

    fn push_null(&mut self) {
        match self {
            Self::Text(column) => column.push_null(),
            Self::Signed(column) => column.append_null(),
            Self::Unsigned(column) => column.append_null(),
            Self::Real(column) => column.append_null(),
            Self::Flag(column) => column.append_null(),
            Self::List(column) => column.append_null(),
        }
    }

    /// The cells so far, which are then forgotten. There is room for a few more than that afterwards.
    pub fn take(&mut self, kind: Kind, rows: usize) -> ArrayRef {
        match std::mem::replace(self, Self::new(kind, rows + rows / 8)) {
            Self::Text(column) => column.finish(),
            Self::Signed(mut column) => Arc::new(column.finish()),
            Self::Unsigned(mut column) => Arc::new(column.finish()),
            Self::Real(mut column) => Arc::new(column.finish()),
            Self::Flag(mut column) => Arc::new(column.finish()),
            Self::List(mut column) => Arc::new(column.finish()),
        }
    }
}
