//! A value while a query runs, and how SQLite holds it.
//!
//! A boolean is 0 or 1. What SQLite has no type for is a blob, whose first byte says what it is. SQLite sorts blobs
//! after all numbers, byte by byte, which is the right place both for NaN and for a uint64 beyond the range of int64.

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Context, Result};
use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Serialize};

use super::term::Type;
use crate::report::sample;

const LARGE: u8 = 0;
const NAN: u8 = 1;
const LIST: u8 = 2;

/// `NAN` as a literal.
pub const NAN_SQL: &str = "x'01'";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Null,
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Cell>),
}

impl Cell {
    pub fn decode(value: ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(value) => Self::Int(value.into()),
            ValueRef::Real(value) => Self::Float(value),
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text).into_owned()),
            ValueRef::Blob([LARGE, bytes @ ..]) => {
                Self::Int(u64::from_be_bytes(bytes.try_into().expect("`encode` wrote it")).into())
            }
            ValueRef::Blob([LIST, bytes @ ..]) => Self::List(postcard::from_bytes(bytes).expect("`encode` wrote it")),
            ValueRef::Blob(_) => Self::Float(f64::NAN),
        }
    }

    pub fn encode(self) -> Result<Value> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Int(value) => match i64::try_from(value) {
                Ok(value) => Value::Integer(value),
                Err(_) => {
                    let value = u64::try_from(value).ok().context(super::scalars::OVERFLOW)?;
                    Value::Blob([&[LARGE][..], &value.to_be_bytes()].concat())
                }
            },
            Self::Float(value) if value.is_nan() => Value::Blob(vec![NAN]),
            Self::Float(value) => Value::Real(value),
            Self::Text(text) => Value::Text(text),
            Self::List(items) => Value::Blob(postcard::to_extend(&items, vec![LIST])?),
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn integer(&self) -> Option<i128> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn float(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    /// Of two values of one type. NaN is the largest number.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(one), Self::Int(other)) => one.cmp(other),
            (Self::Float(one), Self::Float(other)) => sample::order(one, other),
            (Self::Text(one), Self::Text(other)) => one.cmp(other),
            _ => Ordering::Equal,
        }
    }

    pub fn text(&self, ty: Type) -> Cow<'_, str> {
        match self {
            Self::Null => "null".into(),
            Self::Int(value) if ty == Type::Bool => (*value != 0).to_string().into(),
            Self::Int(value) => value.to_string().into(),
            // A whole number keeps its `.0`.
            Self::Float(value) if value.is_finite() => serde_json::Value::from(*value).to_string().into(),
            Self::Float(value) => value.to_string().into(),
            Self::Text(text) => text.into(),
            Self::List(items) => {
                let items = Vec::from_iter(items.iter().map(|item| item.text(ty.item().unwrap_or(ty))));
                format!("[{}]", items.join(", ")).into()
            }
        }
    }
}

/// Hands a function's result to SQLite.
pub fn answer(result: Result<Cell>) -> rusqlite::Result<Value> {
    result.and_then(Cell::encode).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
}
