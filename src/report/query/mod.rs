//! SQL over a run's tables.
//!
//! SQLite does the joining, grouping and sorting, but it never sees the user's text. Its own dialect has no booleans,
//! lists, uint64 or NaN, takes `7 / 2` for 3, and answers where it should refuse. So `select`, `from`, `expression` and
//! `call` check the parsed query's names and types, and write a query for SQLite with the same meaning. They write only
//! `SELECT`, so nothing can change or create a file. `catalog` then loads the columns that were named, and `scalars`
//! and `aggregates` are the functions that SQLite calls back.

mod aggregates;
mod call;
mod catalog;
mod cell;
mod expression;
mod from;
mod output;
mod scalars;
mod select;
mod term;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::builder::{BooleanBuilder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use rusqlite::Connection;
use sqlparser::ast::Statement;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::run::Run;
use catalog::Catalog;
use cell::Cell;
pub use output::{Format, write};
use select::Relation;
use term::Type;

const SETTINGS: &str = "PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF; PRAGMA case_sensitive_like = ON";

/// Every table of the run has its folder's name.
pub fn execute(folder: &Path, sql: &str) -> Result<RecordBatch> {
    let run = Run::open(folder)?;
    let query = match &parse(sql)?[..] {
        [Statement::Query(query)] => query.clone(),
        [Statement::ShowTables { .. }] => {
            let names: ArrayRef = Arc::new(StringArray::from(run.tables()));
            return Ok(RecordBatch::try_from_iter_with_nullable([("name", names, true)])?);
        }
        _ => bail!("give one SELECT, or SHOW TABLES; a query only reads the run"),
    };
    let mut catalog = Catalog::new(&run);
    let relation = select::translate(&mut catalog, &query)?;
    let database = Connection::open_in_memory()?;
    database.execute_batch(SETTINGS)?;
    scalars::register(&database)?;
    aggregates::register(&database)?;
    catalog.load(&database)?;
    collect(&database, &relation).map_err(|error| match error.downcast() {
        // The rest would show the translated query, which the user has not written.
        Ok(rusqlite::Error::SqlInputError { msg, .. } | rusqlite::Error::SqliteFailure(_, Some(msg))) => anyhow!(msg),
        Ok(other) => other.into(),
        Err(other) => other,
    })
}

fn parse(sql: &str) -> Result<Vec<Statement>> {
    let mut tokens = Tokenizer::new(&GenericDialect, sql.trim_start_matches('\u{feff}')).tokenize_with_location()?;
    // `values` is a table's name, unless rows follow.
    let mut is_before_parenthesis = false;
    for token in tokens.iter_mut().rev().map(|token| &mut token.token) {
        if let Token::Word(word) = token
            && word.keyword == Keyword::VALUES
            && !is_before_parenthesis
        {
            word.keyword = Keyword::NoKeyword;
        }
        if !matches!(token, Token::Whitespace(_)) {
            is_before_parenthesis = *token == Token::LParen;
        }
    }
    Ok(Parser::new(&GenericDialect).with_tokens_with_locations(tokens).parse_statements()?)
}

fn collect(database: &Connection, relation: &Relation) -> Result<RecordBatch> {
    let mut builders = Vec::from_iter(relation.columns.iter().map(|column| Builder::new(column.ty)));
    let mut statement = database.prepare(&relation.sql)?;
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        for (index, (builder, column)) in builders.iter_mut().zip(&relation.columns).enumerate() {
            let cell = Cell::decode(row.get_ref(index)?);
            builder.push(&cell).with_context(|| format!("in the column `{}`", column.name))?;
        }
    }
    let columns = relation.columns.iter().zip(builders).map(|(column, builder)| (&column.name, builder.finish(), true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// One column of the result.
enum Builder {
    Bool(BooleanBuilder),
    Int(Int64Builder),
    UInt(UInt64Builder),
    Float(Float64Builder),
    /// Values of any other type become text.
    Text(StringBuilder, Type),
}

impl Builder {
    fn new(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool(BooleanBuilder::new()),
            Type::Int => Self::Int(Int64Builder::new()),
            Type::UInt => Self::UInt(UInt64Builder::new()),
            Type::Float => Self::Float(Float64Builder::new()),
            _ => Self::Text(StringBuilder::new(), ty),
        }
    }

    fn push(&mut self, cell: &Cell) -> Result<()> {
        let misfit = |ty: Type| anyhow!("{} does not fit {ty}; cast the operands to DOUBLE", cell.text(ty));
        match self {
            Self::Bool(column) => column.append_option(cell.integer().map(|value| value != 0)),
            Self::Int(column) => {
                column.append_option(cell.integer().map(i64::try_from).transpose().map_err(|_| misfit(Type::Int))?);
            }
            Self::UInt(column) => {
                column.append_option(cell.integer().map(u64::try_from).transpose().map_err(|_| misfit(Type::UInt))?);
            }
            Self::Float(column) => column.append_option(cell.float()),
            Self::Text(column, _) if cell.is_null() => column.append_null(),
            Self::Text(column, ty) => column.append_value(cell.text(*ty)),
        }
        Ok(())
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Bool(mut column) => Arc::new(column.finish()),
            Self::Int(mut column) => Arc::new(column.finish()),
            Self::UInt(mut column) => Arc::new(column.finish()),
            Self::Float(mut column) => Arc::new(column.finish()),
            Self::Text(mut column, _) => Arc::new(column.finish()),
        }
    }
}
