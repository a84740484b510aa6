//! One column of a table, as an Arrow array that grows cell by cell.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, StringBuilder, UInt64Builder};

use super::schema::Kind;

/// `None` is null, and fits a column of any type.
#[derive(Clone, Copy)]
#[cfg_attr(not(test), allow(dead_code, reason = "no built-in table has 64-bit figures or lists"))]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    /// A count, for `int64`.
    Integer(Option<u32>),
    /// Any other `int64`.
    Signed(Option<i64>),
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
    Text(StringBuilder),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Real(Float64Builder),
    Flag(BooleanBuilder),
    List(ListBuilder<Int64Builder>),
}

impl ColumnBuilder {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::String => Self::Text(StringBuilder::new()),
            Kind::Int64 => Self::Signed(Int64Builder::new()),
            Kind::UInt64 => Self::Unsigned(UInt64Builder::new()),
            Kind::Float64 => Self::Real(Float64Builder::new()),
            Kind::Boolean => Self::Flag(BooleanBuilder::new()),
            Kind::List => Self::List(ListBuilder::new(Int64Builder::new())),
        }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Text(column), Cell::Text(text)) => column.append_option(text),
            (Self::Signed(column), Cell::Integer(count)) => column.append_option(count.map(i64::from)),
            (Self::Signed(column), Cell::Signed(number)) => column.append_option(number),
            (Self::Unsigned(column), Cell::Unsigned(number)) => column.append_option(number),
            (Self::Real(column), Cell::Real(number)) => column.append_option(number.filter(|it| it.is_finite())),
            (Self::Flag(column), Cell::Flag(flag)) => column.append_value(flag),
            (Self::List(column), Cell::List(Some(items))) => {
                column.append_value(items.iter().map(|&item| Some(i64::from(item))));
            }
            (
                column,
                Cell::Text(None)
                | Cell::Integer(None)
                | Cell::Signed(None)
                | Cell::Unsigned(None)
                | Cell::Real(None)
                | Cell::List(None),
            ) => column.push_null(),
            _ => unreachable!("the schema gives the column another type"),
        }
    }

    /// Adds a cell `count` times.
    pub fn repeat(&mut self, cell: Cell, count: usize) {
        match (self, cell) {
            (Self::Text(column), Cell::Text(Some(text))) => column.append_value_n(text, count),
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

    /// The cells so far, which are then forgotten.
    pub fn take(&mut self) -> ArrayRef {
        match self {
            // A new builder has a buffer, and a finished one has none. In a column of empty texts, such as `variant`,
            // `memcmp` then gets an unmapped address for each cell, which is very slow with AVX-512.
            Self::Text(column) => Arc::new(std::mem::take(column).finish()),
            Self::Signed(column) => Arc::new(column.finish()),
            Self::Unsigned(column) => Arc::new(column.finish()),
            Self::Real(column) => Arc::new(column.finish()),
            Self::Flag(column) => Arc::new(column.finish()),
            Self::List(column) => Arc::new(column.finish()),
        }
    }
}
