//! Translates `FROM`: tables, subqueries, `unnest` and joins.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, TableAlias, TableFactor, TableWithJoins,
};

use super::expression::{Scope, plain_name};
use super::select::{Heading, numbered, rename, translate};
use super::term::{Term, Type, join, make_comparable};

/// This keeps SQLite, which knows nothing of the tables' sizes, from choosing another order.
const INNER_JOIN: &str = "CROSS JOIN";

/// A column of something in `FROM`.
pub struct Column {
    /// The table's name or alias, as the user wrote it.
    pub table: String,
    pub term: Term,
    /// `file:b`, if an earlier table has a `file` too.
    pub unique_name: String,
    pub reach: Reach,
    /// The numbers of the run's table and of its column.
    pub origin: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Plain,
    /// A join has made it equal to an earlier column of its name, which the bare name therefore means.
    Joined,
    /// As `Joined`, and `*` leaves it out too.
    Hidden,
}

/// Something in `FROM`, translated.
pub struct FromItem {
    sql: String,
    alias: String,
    /// It refers to the sources before it.
    is_lateral: bool,
}

impl FromItem {
    /// With `keys` as further columns. The offset makes SQLite store the rows, and it readily indexes stored rows.
    fn stored(&self, keys: &[Term]) -> String {
        if self.is_lateral {
            return self.sql.clone();
        }
        let columns = join(["*".to_owned()].into_iter().chain(numbered("k", keys)));
        format!("(SELECT {columns} FROM {} LIMIT -1 OFFSET 0) AS {}", self.sql, self.alias)
    }
}

/// The items of a list, as rows.
pub struct Unnest {
    pub list: String,
    /// What to put in `FROM`.
    pub source: String,
    pub item: Term,
    /// From 1.
    place: Term,
}

impl Unnest {
    pub fn new(list: &Term, alias: &str) -> Result<Self> {
        let place = Term::literal(format!("({alias}.key + 1)"), Type::Int);
        Ok(Self {
            list: list.sql.clone(),
            source: format!("json_each(scalar_places({list})) AS {alias}"),
            item: list.call("array_get", std::slice::from_ref(&place), list.item_type("unnest")?),
            place,
        })
    }
}

impl Scope<'_, '_> {
    /// Adds their columns to the scope, and their translations to `from`.
    pub fn add_sources(&mut self, from: &[TableWithJoins]) -> Result<()> {
        for table in from {
            let source = self.add_source(&table.relation)?;
            if self.first_source.is_none() {
                self.from = source.sql.clone();
                self.first_source = Some(source);
            } else {
                self.from += &format!(" {INNER_JOIN} {}", source.stored(&[]));
            }
            for join in &table.joins {
                let sql = self.add_join(join)?;
                self.from += &sql;
            }
        }
        Ok(())
    }

    /// The place of a row in the first table, unless the rows are groups. It needs `number_rows`.
    pub fn row_place(&self) -> Option<String> {
        let source = self.first_source.as_ref().filter(|source| !source.is_lateral && self.groups.is_empty())?;
        Some(format!("{}.place", source.alias))
    }

    pub fn number_rows(&mut self) {
        if let Some(FromItem { sql, alias, .. }) = &self.first_source {
            let numbered = format!("(SELECT *, row_number() OVER () AS place FROM {sql}) AS {alias}");
            self.from.replace_range(..sql.len(), &numbered);
        }
    }

    fn add_source(&mut self, factor: &TableFactor) -> Result<FromItem> {
        let alias = self.catalog.new_alias();
        let mut stored = None;
        let (sql, name, mut headings, written_alias) = match factor {
            TableFactor::Table {
                name, alias, args: None, version: None, sample: None, with_ordinality: false, ..
            } => {
                let name = plain_name(name)?;
                match self.catalog.views.iter().rfind(|(view, _)| view == name) {
                    Some((_, view)) => (format!("({})", view.sql), name, view.columns.clone(), alias),
                    None => {
                        let (number, headings) = self.catalog.open(name)?;
                        stored = Some(number);
                        (format!("table{number}"), name, headings, alias)
                    }
                }
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let relation = translate(self.catalog, subquery)?;
                (format!("({})", relation.sql), "", relation.columns, alias)
            }
            TableFactor::UNNEST { alias: written, array_exprs, with_offset: false, with_ordinality, .. }
                if array_exprs.len() == 1 =>
            {
                return self.add_unnest(&array_exprs[0], *with_ordinality, written.as_ref(), alias);
            }
            other => bail!("`{other}` is not supported in FROM"),
        };
        written_alias.iter().try_for_each(|written| rename(&mut headings, written))?;
        let table = written_alias.as_ref().map_or(name, |written| &written.name.value);
        ensure!(
            table.is_empty() || self.columns.iter().all(|it| it.table != table),
            "FROM has `{table}` twice; give one an alias"
        );
        for (index, Heading { name, ty }) in headings.into_iter().enumerate() {
            let term = Term { sql: format!("{alias}.c{index}"), ty, name };
            self.add_column(table, term, stored.map(|number| (number, index)));
        }
        Ok(FromItem { sql: format!("{sql} AS {alias}"), alias, is_lateral: false })
    }

    fn add_unnest(
        &mut self,
        list: &Expr,
        has_place: bool,
        written: Option<&TableAlias>,
        alias: String,
    ) -> Result<FromItem> {
        let unnest = Unnest::new(&self.term(list)?, &alias)?;
        let table = written.map_or("unnest", |written| &written.name.value);
        let mut headings = vec![Heading { name: table.to_owned(), ty: unnest.item.ty }];
        headings.extend(has_place.then(|| Heading { name: "ordinality".to_owned(), ty: Type::Int }));
        written.iter().try_for_each(|written| rename(&mut headings, written))?;
        for (Heading { name, .. }, term) in headings.into_iter().zip([unnest.item, unnest.place]) {
            self.add_column(table, Term { name, ..term }, None);
        }
        Ok(FromItem { sql: unnest.source, alias, is_lateral: true })
    }

    fn add_column(&mut self, table: &str, term: Term, origin: Option<(usize, usize)>) {
        let mut unique_name = term.name.clone();
        if self.columns.iter().any(|column| column.term.name == term.name) {
            _ = write!(unique_name, ":{table}");
        }
        self.columns.push(Column { table: table.to_owned(), term, unique_name, reach: Reach::Plain, origin });
    }

    fn add_join(&mut self, written: &Join) -> Result<String> {
        let (keyword, constraint) = match &written.join_operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => (INNER_JOIN, on),
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => ("LEFT JOIN", on),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => ("RIGHT JOIN", on),
            JoinOperator::FullOuter(on) => ("FULL JOIN", on),
            _ => bail!("`{}` is not supported", written.to_string().trim()),
        };
        let first = self.columns.len();
        let source = self.add_source(&written.relation)?;
        let mut keys = Vec::new();
        let mut conditions = Vec::new();
        match constraint {
            JoinConstraint::On(condition) => self.join_on(condition, first, &source, &mut keys, &mut conditions)?,
            JoinConstraint::Using(names) => {
                for name in names {
                    conditions.push(self.join_by_name(plain_name(name)?, first, Reach::Joined)?);
                }
            }
            JoinConstraint::Natural => {
                let shared = self.columns[first..].iter().filter(|column| column.unique_name != column.term.name);
                for name in Vec::from_iter(shared.map(|column| column.term.name.clone())) {
                    conditions.push(self.join_by_name(&name, first, Reach::Hidden)?);
                }
                ensure!(!conditions.is_empty(), "the tables of a NATURAL JOIN have no column in common");
            }
            JoinConstraint::None => {
                ensure!(matches!(written.join_operator, JoinOperator::CrossJoin(_)), "a JOIN needs ON or USING");
                conditions.push("1".to_owned());
            }
        }
        Ok(format!(" {keyword} {} ON {}", source.stored(&keys), conditions.join(" AND ")))
    }

    /// The joined table's columns start at `first`.
    fn join_by_name(&mut self, name: &str, first: usize, reach: Reach) -> Result<String> {
        let is_named = |index: &usize| self.columns[*index].term.name == name;
        let (Some(left), Some(right)) = ((0..first).find(is_named), (first..self.columns.len()).find(is_named)) else {
            bail!("both sides of the join need the column `{name}`{}", self.list_columns());
        };
        self.columns[right].reach = reach;
        let mut sides = [self.read(left), self.read(right)];
        make_comparable(&mut sides)?;
        Ok(format!("{} = {}", sides[0], sides[1]))
    }

    /// An index covers only columns. So in `a.id = b.operands[1]`, the right side becomes one of `keys`, which are
    /// further columns of `b`.
    fn join_on(
        &mut self,
        on: &Expr,
        first: usize,
        source: &FromItem,
        keys: &mut Vec<Term>,
        conditions: &mut Vec<String>,
    ) -> Result<()> {
        match on {
            Expr::Nested(inner) => self.join_on(inner, first, source, keys, conditions)?,
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.join_on(left, first, source, keys, conditions)?;
                self.join_on(right, first, source, keys, conditions)?;
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                let prefix = format!("{}.", source.alias);
                let mut sides = Vec::new();
                let mut are_own = Vec::new();
                for side in [left, right] {
                    self.loose.clear();
                    sides.push(self.term(side)?);
                    are_own.push(!self.loose.is_empty() && self.loose.iter().all(|it| it.sql.starts_with(&prefix)));
                }
                let is_side = |column: &Column| sides.iter().any(|side| side.sql == column.term.sql);
                if sides[0].name == sides[1].name && self.columns[..first].iter().any(is_side) {
                    self.columns[first..].iter_mut().filter(|it| is_side(it)).for_each(|it| it.reach = Reach::Joined);
                }
                make_comparable(&mut sides)?;
                for (side, is_own) in sides.iter_mut().zip(are_own) {
                    if is_own && !source.is_lateral && !side.sql.starts_with(&prefix) {
                        keys.push(side.clone());
                        side.sql = format!("{prefix}k{}", keys.len() - 1);
                    }
                }
                conditions.push(format!("{} = {}", sides[0], sides[1]));
            }
            other => conditions.push(self.condition(other, "ON")?.sql),
        }
        Ok(())
    }
}
