//! The tables that a query names, and the loading of those of their columns that it reads.

use anyhow::{Result, ensure};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_schema::{DataType, Field};
use rusqlite::Connection;

use super::cell::Cell;
use super::select::{Heading, Relation};
use super::term::{Type, join};
use crate::report::run::{Run, check_type};

pub struct Catalog<'a> {
    run: &'a Run,
    tables: Vec<Table>,
    /// Those that `WITH` has defined, the innermost last.
    pub views: Vec<(String, Relation)>,
    aliases: usize,
}

struct Table {
    name: String,
    columns: Vec<Heading>,
    is_read: Vec<bool>,
}

impl<'a> Catalog<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, tables: Vec::new(), views: Vec::new(), aliases: 0 }
    }

    /// A name that nothing else in the translated query has.
    pub fn new_alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    /// A table's number and its columns. SQLite knows it as `table0`, with the columns `c0`, `c1` and so on.
    pub fn open(&mut self, name: &str) -> Result<(usize, Vec<Heading>)> {
        if let Some(number) = self.tables.iter().position(|table| table.name == name) {
            return Ok((number, self.tables[number].columns.clone()));
        }
        let known = self.run.tables();
        ensure!(known.iter().any(|known| known == name), "there is no table `{name}`; the tables are {}", join(&known));
        let schema = self.run.schema(name)?;
        let columns: Vec<_> = schema.fields().iter().map(|field| heading(field)).collect::<Result<_>>()?;
        self.tables.push(Table {
            name: name.to_owned(),
            is_read: vec![false; columns.len()],
            columns: columns.clone(),
        });
        Ok((self.tables.len() - 1, columns))
    }

    pub fn mark_read(&mut self, table: usize, column: usize) {
        self.tables[table].is_read[column] = true;
    }

    pub fn load(&self, database: &Connection) -> Result<()> {
        database.execute_batch("BEGIN")?;
        for (number, table) in self.tables.iter().enumerate() {
            let read = Vec::from_iter((0..table.columns.len()).filter(|&column| table.is_read[column]));
            // `count(*)` reads no column, and a table must have one.
            let names = read.iter().map(|column| format!("c{column}")).chain(["unused".to_owned()]);
            database.execute_batch(&format!("CREATE TABLE table{number} ({})", join(names)))?;
            let places = join(vec!["?"; read.len() + 1]);
            let mut insert = database.prepare(&format!("INSERT INTO table{number} VALUES ({places})"))?;
            let wanted = |name: &str| read.iter().any(|&column| table.columns[column].name == name);
            self.run.read(&table.name, &wanted, &mut |batch| {
                for row in 0..batch.num_rows() {
                    for (place, array) in (1..).zip(batch.columns()) {
                        match array.as_string_view_opt().filter(|texts| texts.is_valid(row)) {
                            Some(texts) => insert.raw_bind_parameter::<usize, _>(place, texts.value(row))?,
                            None => insert.raw_bind_parameter(place, cell(array.as_ref(), row).encode()?)?,
                        }
                    }
                    insert.raw_execute()?;
                }
                Ok(())
            })?;
        }
        Ok(database.execute_batch("COMMIT")?)
    }
}

fn heading(field: &Field) -> Result<Heading> {
    let ty = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::Text,
        DataType::Boolean => Type::Bool,
        DataType::Int64 => Type::Int,
        DataType::UInt64 => Type::UInt,
        DataType::Float64 => Type::Float,
        _ => check_type(field).map(|()| Type::List(&Type::Int))?,
    };
    Ok(Heading { name: field.name().clone(), ty })
}

/// Of any type but text.
fn cell(array: &dyn Array, row: usize) -> Cell {
    match array.data_type() {
        _ if array.is_null(row) => Cell::Null,
        DataType::Boolean => Cell::Int(array.as_boolean().value(row).into()),
        DataType::Int64 => Cell::Int(array.as_primitive::<Int64Type>().value(row).into()),
        DataType::UInt64 => Cell::Int(array.as_primitive::<UInt64Type>().value(row).into()),
        DataType::Float64 => Cell::Float(array.as_primitive::<Float64Type>().value(row)),
        _ => {
            let lists = array.as_list::<i32>();
            let places = lists.value_offsets()[row]..lists.value_offsets()[row + 1];
            Cell::List(places.map(|place| cell(lists.values().as_ref(), place as usize)).collect())
        }
    }
}
