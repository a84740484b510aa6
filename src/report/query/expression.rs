//! Translates names, literals and operators.

use anyhow::{Context, Result, bail, ensure};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DataType, DateTimeField, Expr,
    NamedWindowDefinition, ObjectName, ObjectNamePart, Query, Subscript, TrimWhereField, UnaryOperator, Value,
};

use super::call::scalar;
use super::catalog::Catalog;
use super::from::{Column, FromItem, Reach, Unnest};
use super::select::translate;
use super::term::{Term, Type, join, make_comparable, unify};

/// What one `SELECT`'s expressions can name, and what they have used so far.
pub struct Scope<'a, 'run> {
    pub catalog: &'a mut Catalog<'run>,
    /// What follows `FROM`, translated.
    pub from: String,
    pub first_source: Option<FromItem>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Term>,
    pub groups: Vec<Term>,
    pub windows: Vec<NamedWindowDefinition>,
    pub lookup: Lookup,
    pub aggregates: Aggregates,
    /// The columns that were read outside of any aggregate and any of `groups`.
    pub loose: Vec<Term>,
    pub aggregate_count: usize,
    pub window_count: usize,
    /// Those in the list of outputs. There is at most one.
    pub unnests: Vec<Unnest>,
}

/// Whether a name means a column of the tables, or one of the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Inputs,
    InputsFirst,
    /// An input that is grouped by, else an output, else any input.
    GroupsFirst,
    OutputsFirst,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregates {
    Refused,
    Allowed,
    /// Without `GROUP BY`, `SELECT lds / sum(lds)` sets each row against the total.
    OverAllRows,
    /// So does `WHERE lds = max(lds)`.
    InFilter,
}

pub fn plain_name(name: &ObjectName) -> Result<&str> {
    let [ObjectNamePart::Identifier(name)] = &name.0[..] else { bail!("`{name}` must be a name without a dot") };
    Ok(&name.value)
}

impl<'a, 'run> Scope<'a, 'run> {
    pub fn new(catalog: &'a mut Catalog<'run>) -> Self {
        Self {
            catalog,
            from: String::new(),
            first_source: None,
            columns: Vec::new(),
            outputs: Vec::new(),
            groups: Vec::new(),
            windows: Vec::new(),
            lookup: Lookup::Inputs,
            aggregates: Aggregates::Refused,
            loose: Vec::new(),
            aggregate_count: 0,
            window_count: 0,
            unnests: Vec::new(),
        }
    }

    pub fn term(&mut self, expression: &Expr) -> Result<Term> {
        let loose = self.loose.len();
        let term = self.translate(expression)?;
        if self.is_group(&term) {
            self.loose.truncate(loose);
        }
        Ok(term)
    }

    pub fn terms<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Term>> {
        expressions.into_iter().map(|expression| self.term(expression)).collect()
    }

    pub fn condition(&mut self, expression: &Expr, user: &str) -> Result<Term> {
        self.term(expression)?.expect(Type::Bool, user)
    }

    fn is_group(&self, term: &Term) -> bool {
        self.groups.iter().any(|group| group.sql == term.sql)
    }

    /// The term for one of `columns`, which is then loaded.
    pub fn read(&mut self, index: usize) -> Term {
        let Column { term, origin, .. } = &self.columns[index];
        if let Some((table, column)) = *origin {
            self.catalog.mark_read(table, column);
        }
        if !self.is_group(term) {
            self.loose.push(term.clone());
        }
        term.clone()
    }

    /// A line for each table, to end an error with.
    pub fn list_columns(&self) -> String {
        let line = |columns: &[Column]| {
            let table = if columns[0].table.is_empty() { "the subquery" } else { &columns[0].table };
            format!("\n{table} has {}", join(columns.iter().map(|column| &column.term.name)))
        };
        self.columns.chunk_by(|one, other| one.table == other.table).map(line).collect()
    }

    fn column(&mut self, table: Option<&str>, name: &str) -> Result<Term> {
        let is_meant = |Column { term, reach, unique_name, table: owner, .. }: &Column| match table {
            Some(table) => owner == table && term.name == name,
            None => unique_name == name || (term.name == name && *reach == Reach::Plain),
        };
        let inputs = Vec::from_iter((0..self.columns.len()).filter(|&index| is_meant(&self.columns[index])));
        let prefers_output = match self.lookup {
            Lookup::Inputs => false,
            Lookup::InputsFirst => inputs.len() != 1,
            Lookup::GroupsFirst => !inputs.iter().any(|&index| self.is_group(&self.columns[index].term)),
            Lookup::OutputsFirst => true,
        };
        if let Some(output) =
            self.outputs.iter().find(|it| it.name == name).filter(|_| prefers_output && table.is_none())
        {
            return Ok(output.clone());
        }
        match inputs[..] {
            [index] => Ok(Term { name: name.to_owned(), ..self.read(index) }),
            [] => {
                let table = table.map(|table| format!("{table}.")).unwrap_or_default();
                bail!("there is no column `{table}{name}`{}", self.list_columns())
            }
            _ => {
                let choices = inputs.iter().map(|&index| format!("{}.{name}", self.columns[index].table));
                bail!("the column `{name}` is ambiguous; write one of {}", join(choices))
            }
        }
    }

    fn translate(&mut self, expression: &Expr) -> Result<Term> {
        match expression {
            Expr::Identifier(name) => self.column(None, &name.value),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 => self.column(Some(&parts[0].value), &parts[1].value),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let (list, index) = match (&**root, &access_chain[..]) {
                    (Expr::Identifier(table), [AccessExpr::Dot(Expr::Identifier(name)), index]) => {
                        (self.column(Some(&table.value), &name.value)?, index)
                    }
                    (list, [index]) => (self.term(list)?, index),
                    _ => bail!("`{expression}` is not supported"),
                };
                let AccessExpr::Subscript(Subscript::Index { index }) = index else {
                    bail!("`{expression}` is not supported");
                };
                scalar("array_get", vec![list, self.term(index)?])
            }
            Expr::Nested(inner) => self.term(inner),
            Expr::Value(value) => literal(&value.value),
            Expr::Array(array) => {
                let mut items = self.terms(&array.elem)?;
                let ty = unify(&mut items)?.list()?;
                Ok(Term::literal(format!("scalar_list({})", join(items)), ty))
            }
            Expr::Function(function) => self.call(function),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => Ok(negate(self.condition(expr, "NOT")?, true)),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                Ok(Term { name: "literal".to_owned(), ..scalar("negate", vec![self.term(expr)?])? })
            }
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.term(expr)?.expect(Type::Float, "+"),
            Expr::BinaryOp { left, op, right } => binary(self.term(left)?, op, self.term(right)?),
            Expr::IsNull(operand) | Expr::IsUnknown(operand) => Ok(test(&self.term(operand)?, "IS NULL")),
            Expr::IsNotNull(operand) | Expr::IsNotUnknown(operand) => Ok(test(&self.term(operand)?, "IS NOT NULL")),
            Expr::IsTrue(operand) | Expr::IsNotFalse(operand) => self.condition(operand, "IS"),
            Expr::IsFalse(operand) | Expr::IsNotTrue(operand) => Ok(negate(self.condition(operand, "IS")?, true)),
            Expr::IsDistinctFrom(left, right) => compare(self.term(left)?, "IS NOT", self.term(right)?),
            Expr::IsNotDistinctFrom(left, right) => compare(self.term(left)?, "IS", self.term(right)?),
            Expr::Between { expr, negated, low, high } => {
                let mut terms = self.terms([&**expr, low, high])?;
                make_comparable(&mut terms)?;
                terms[0].ensure_ordered()?;
                Ok(negate(test(&terms[0], &format!("BETWEEN {} AND {}", terms[1], terms[2])), *negated))
            }
            Expr::InList { expr, list, negated } => {
                let mut terms = self.terms([&**expr].into_iter().chain(list))?;
                make_comparable(&mut terms)?;
                Ok(negate(test(&terms[0], &format!("IN ({})", join(&terms[1..]))), *negated))
            }
            Expr::InSubquery { expr, subquery, negated } => {
                let (column, rows) = self.subquery(subquery)?;
                let mut terms = [self.term(expr)?, column];
                make_comparable(&mut terms)?;
                Ok(negate(test(&terms[0], &format!("IN (SELECT {} FROM ({rows}))", terms[1])), *negated))
            }
            Expr::Subquery(subquery) => {
                let (column, rows) = self.subquery(subquery)?;
                Ok(column.derive(format!("(SELECT aggregate_only({column}) FROM ({rows}))"), column.ty))
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                let item = self.term(left)?;
                Ok(Term { name: item.name.clone(), ..scalar("array_contains", vec![self.term(right)?, item])? })
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let mut terms = self.terms([&**expr, pattern])?;
                terms.extend(escape_char.as_ref().map(|escape| literal(&escape.value)).transpose()?);
                Ok(negate(like(terms, matches!(expression, Expr::ILike { .. }))?, *negated))
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                Ok(negate(scalar("regexp_like", self.terms([&**expr, pattern])?)?, *negated))
            }
            Expr::Cast { kind, expr, data_type, array: false, format: None } => {
                cast(&self.term(expr)?, data_type, matches!(kind, CastKind::TryCast | CastKind::SafeCast))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                scalar("ceil", vec![self.term(expr)?])
            }
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                scalar("floor", vec![self.term(expr)?])
            }
            Expr::Position { expr, r#in } => scalar("strpos", self.terms([&**r#in, expr])?),
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                let text = self.term(expr)?;
                let start = substring_from.as_ref().map_or(Ok(Term::integer(1)), |start| self.term(start))?;
                scalar("substr", [vec![text, start], self.terms(substring_for.as_deref())?].concat())
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                scalar(name, self.terms([&**expr].into_iter().chain(characters))?)
            }
            other => bail!("`{other}` is not supported"),
        }
    }

    /// Its one column, and its translation.
    fn subquery(&mut self, query: &Query) -> Result<(Term, String)> {
        let relation = translate(self.catalog, query)?;
        ensure!(relation.columns.len() == 1, "the subquery `{query}` must have one column");
        Ok((relation.terms().remove(0), relation.sql))
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> Result<Term> {
        let mut results = self.terms(branches.iter().map(|branch| &branch.result).chain(otherwise))?;
        let ty = unify(&mut results)?;
        let mut sql = "CASE".to_owned();
        for (branch, result) in branches.iter().zip(&results) {
            let condition = match operand {
                Some(operand) => compare(self.term(operand)?, "=", self.term(&branch.condition)?)?,
                None => self.condition(&branch.condition, "WHEN")?,
            };
            sql += &format!(" WHEN {condition} THEN {result}");
        }
        let otherwise = results.get(branches.len()).map_or("NULL", |result| &result.sql);
        Ok(results[0].derive(format!("{sql} ELSE {otherwise} END"), ty))
    }
}

fn literal(value: &Value) -> Result<Term> {
    Ok(match value {
        Value::Null => Term::literal("NULL", Type::Null),
        Value::Boolean(value) => Term::integer(i64::from(*value)).widen(Type::Bool),
        Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => Term::text(text),
        Value::Number(digits, _) if digits.contains(['.', 'e', 'E']) => {
            // Rust reads the digits, so that they give the nearest float.
            Term::text(digits).call("to_float", &[], Type::Float)
        }
        Value::Number(digits, _) => whole_literal(digits, 10)?,
        Value::HexStringLiteral(digits) => whole_literal(digits, 16)?,
        other => bail!("the literal {other} is not supported"),
    })
}

fn whole_literal(digits: &str, radix: u32) -> Result<Term> {
    let value = u64::from_str_radix(digits, radix).ok().with_context(|| format!("{digits} does not fit uint64"))?;
    match i64::try_from(value) {
        Ok(value) => Ok(Term::integer(value)),
        Err(_) => {
            Ok(Term::text(&value.to_string()).call("to_integer", &[Term::integer(64), Term::integer(0)], Type::UInt))
        }
    }
}

fn test(operand: &Term, rest: &str) -> Term {
    operand.derive(format!("({operand} {rest})"), Type::Bool)
}

fn negate(condition: Term, is_negated: bool) -> Term {
    if is_negated { condition.derive(format!("(NOT {condition})"), Type::Bool) } else { condition }
}

pub fn compare(left: Term, operator: &str, right: Term) -> Result<Term> {
    let mut sides = [left, right];
    make_comparable(&mut sides)?;
    if operator.starts_with(['<', '>']) {
        sides[0].ensure_ordered()?;
    }
    Ok(test(&sides[0], &format!("{operator} {}", sides[1])))
}

/// Takes the text, the pattern and perhaps the escape character.
fn like(mut terms: Vec<Term>, ignores_case: bool) -> Result<Term> {
    for term in &mut terms {
        term.expect(Type::Text, "LIKE")?;
        if ignores_case {
            *term = term.call("lower", &[], Type::Text);
        }
    }
    let escape = terms.get(2).map(|escape| format!(" ESCAPE {escape}")).unwrap_or_default();
    Ok(test(&terms[0], &format!("LIKE {}{escape}", terms[1])))
}

fn binary(left: Term, operator: &BinaryOperator, right: Term) -> Result<Term> {
    use BinaryOperator as Op;
    let function = match operator {
        Op::Eq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => return compare(left, &operator.to_string(), right),
        Op::NotEq => return compare(left, "!=", right),
        Op::Spaceship => return compare(left, "IS", right),
        Op::And | Op::Or | Op::Xor => {
            let name = operator.to_string();
            let sql = if *operator == Op::Xor { "!=" } else { &name };
            return Ok(test(&left.expect(Type::Bool, &name)?, &format!("{sql} {}", right.expect(Type::Bool, &name)?)));
        }
        Op::StringConcat => {
            let mut sides = [left, right, Term::text("")];
            unify(&mut sides)?;
            return Ok(sides[0].derive(format!("({} || {})", sides[0], sides[1]), Type::Text));
        }
        Op::PGLikeMatch | Op::PGNotLikeMatch | Op::PGILikeMatch | Op::PGNotILikeMatch => {
            let matches = like(vec![left, right], matches!(operator, Op::PGILikeMatch | Op::PGNotILikeMatch))?;
            return Ok(negate(matches, matches!(operator, Op::PGNotLikeMatch | Op::PGNotILikeMatch)));
        }
        Op::PGRegexMatch | Op::PGRegexNotMatch | Op::PGRegexIMatch | Op::PGRegexNotIMatch => {
            let flags = if matches!(operator, Op::PGRegexIMatch | Op::PGRegexNotIMatch) { "i" } else { "" };
            let matches = scalar("regexp_like", vec![left, right, Term::text(flags)])?;
            return Ok(negate(matches, matches!(operator, Op::PGRegexNotMatch | Op::PGRegexNotIMatch)));
        }
        Op::Plus => "add",
        Op::Minus => "subtract",
        Op::Multiply => "multiply",
        Op::Divide => "divide",
        Op::DuckIntegerDivide => "div",
        Op::Modulo => "mod",
        Op::BitwiseAnd => "bit_and",
        Op::BitwiseOr => "bit_or",
        Op::PGStartsWith => "starts_with",
        other => bail!("the operator {other} is not supported"),
    };
    scalar(function, vec![left, right])
}

/// With `is_lenient`, a value that does not convert becomes null.
fn cast(operand: &Term, target: &DataType, is_lenient: bool) -> Result<Term> {
    let name = target.to_string().to_lowercase();
    ensure!(operand.ty.item().is_none(), "cannot cast a list; `array_to_string` makes text of one");
    let strict = |converted: Term| match is_lenient {
        true => converted,
        false => converted.call("converted", &[operand.clone(), Term::text(&name)], converted.ty),
    };
    let integer = |bits: i64, is_signed: bool| {
        let ty = if bits == 64 && !is_signed { Type::UInt } else { Type::Int };
        strict(operand.call("to_integer", &[Term::integer(bits), Term::integer(is_signed.into())], ty))
    };
    Ok(match name.as_str() {
        "tinyint" => integer(8, true),
        "smallint" | "int2" => integer(16, true),
        "int" | "integer" | "int4" => integer(32, true),
        "bigint" | "int8" | "int64" | "hugeint" => integer(64, true),
        "utinyint" | "tinyint unsigned" => integer(8, false),
        "usmallint" | "smallint unsigned" => integer(16, false),
        "uinteger" | "int unsigned" | "integer unsigned" => integer(32, false),
        "ubigint" | "bigint unsigned" | "uint64" => integer(64, false),
        "double" | "double precision" | "float" | "float8" | "float64" => {
            strict(operand.call("to_float", &[], Type::Float))
        }
        "bool" | "boolean" => test(&operand.expect(Type::Float, "a cast to boolean")?, "!= 0"),
        _ if ["text", "string", "varchar", "char"].iter().any(|text| name.starts_with(text))
            && !name.ends_with(']') =>
        {
            operand.widen(Type::Text)
        }
        _ => bail!("a cast to {target} is not supported; write DOUBLE, BIGINT, UBIGINT, BOOLEAN or TEXT"),
    })
}
