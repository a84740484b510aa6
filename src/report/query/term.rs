//! A translated expression, its type, and the conversions between types.

use std::fmt;

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// That of the literal `NULL`, which converts to any other.
    Null,
    Bool,
    Int,
    UInt,
    Float,
    Text,
    List(&'static Type),
}

impl Type {
    pub fn list(self) -> Result<Self> {
        Ok(Self::List(match self {
            Self::Null | Self::Int => &Self::Int,
            Self::Bool => &Self::Bool,
            Self::UInt => &Self::UInt,
            Self::Float => &Self::Float,
            Self::Text => &Self::Text,
            Self::List(_) => bail!("a list of lists is not supported"),
        }))
    }

    pub fn item(self) -> Option<Self> {
        if let Self::List(&item) = self { Some(item) } else { None }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Self::Text | Self::List(_))
    }

    /// The type that holds the values of both.
    pub fn common(self, other: Self) -> Result<Self> {
        let widest_first = [Self::Text, Self::Float, Self::UInt, Self::Int];
        match (self, other) {
            (Self::Null, only) | (only, Self::Null) => Ok(only),
            _ if self == other => Ok(self),
            (Self::List(_), _) | (_, Self::List(_)) => bail!("cannot mix {self} and {other}"),
            _ => Ok(widest_first.into_iter().find(|ty| [self, other].contains(ty)).unwrap_or(Self::Bool)),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool => f.write_str("boolean"),
            Self::Int => f.write_str("int64"),
            Self::UInt => f.write_str("uint64"),
            Self::Float => f.write_str("float64"),
            Self::Text => f.write_str("text"),
            Self::List(item) => write!(f, "list of {item}"),
        }
    }
}

#[derive(Clone)]
pub struct Term {
    /// In SQLite's dialect. It needs no parentheses around it.
    pub sql: String,
    pub ty: Type,
    /// What a result calls it: the name of its first operand.
    pub name: String,
}

impl Term {
    pub fn literal(sql: impl Into<String>, ty: Type) -> Self {
        Self { sql: sql.into(), ty, name: "literal".to_owned() }
    }

    pub fn integer(value: i64) -> Self {
        // After `ORDER BY` or `GROUP BY`, SQLite would take a bare number for a column's place.
        Self::literal(format!("({value} + 0)"), Type::Int)
    }

    pub fn text(text: &str) -> Self {
        Self::literal(format!("'{}'", text.replace('\'', "''")), Type::Text)
    }

    /// An expression whose first operand this is.
    pub fn derive(&self, sql: String, ty: Type) -> Self {
        Self { sql, ty, name: self.name.clone() }
    }

    /// A call of one of `scalars`, with this as its first argument.
    pub fn call(&self, function: &str, more: &[Term], ty: Type) -> Self {
        self.derive(format!("scalar_{function}({})", join([self].into_iter().chain(more))), ty)
    }

    /// Converts to a type that `Type::common` has given.
    pub fn widen(&self, ty: Type) -> Self {
        match (self.ty, ty) {
            (Type::Bool, Type::Text) => {
                self.derive(format!("CASE {self} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"), ty)
            }
            (Type::Int | Type::UInt | Type::Float, Type::Text) => self.call("to_text", &[], ty),
            (Type::Bool | Type::Int | Type::UInt, Type::Float) => self.call("to_float", &[], ty),
            _ => self.derive(self.sql.clone(), ty),
        }
    }

    /// Checks that it can stand where `user` takes `ty`.
    pub fn expect(&self, ty: Type, user: &str) -> Result<Self> {
        let fits = match ty {
            Type::Float => self.ty.is_number(),
            Type::Int => self.ty.is_number() && self.ty != Type::Float,
            _ => self.ty == ty || self.ty == Type::Null,
        };
        ensure!(fits, "{user} takes {ty}, and `{}` is {}", self.name, self.ty);
        Ok(self.clone())
    }

    pub fn item_type(&self, user: &str) -> Result<Type> {
        let Some(item) = self.ty.item() else { bail!("{user} takes a list, and `{}` is {}", self.name, self.ty) };
        Ok(item)
    }

    pub fn ensure_ordered(&self) -> Result<()> {
        ensure!(
            self.ty.item().is_none(),
            "`{}` is a list, and lists have no order; take an item, as in x[1]",
            self.name
        );
        Ok(())
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

/// With commas between them.
pub fn join(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// Converts all to their common type, and gives that.
pub fn unify(terms: &mut [Term]) -> Result<Type> {
    let ty = terms.iter().try_fold(Type::Null, |ty, term| ty.common(term.ty))?;
    terms.iter_mut().for_each(|term| *term = term.widen(ty));
    Ok(ty)
}

/// Readies terms for being compared with each other. SQLite would find any text larger than any number.
pub fn make_comparable(terms: &mut [Term]) -> Result<()> {
    let text = terms.iter().find(|term| term.ty == Type::Text);
    let number = terms.iter().find(|term| term.ty.is_number() && term.ty != Type::Null);
    if let (Some(text), Some(number)) = (text, number) {
        bail!("cannot compare text with a number: `{}` is text, and `{}` is {}", text.name, number.name, number.ty);
    }
    unify(terms).map(drop)
}
