//! Translates a query's clauses.

use anyhow::{Context, Result, bail, ensure};
use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, LimitClause, OrderByExpr, OrderByKind, OrderByOptions, Query,
    RenameSelectItem, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier,
    TableAlias, Values, WildcardAdditionalOptions,
};

use super::catalog::Catalog;
use super::expression::{Aggregates, Lookup, Scope, plain_name};
use super::from::Reach;
use super::term::{Term, Type, join, unify};

#[derive(Clone)]
pub struct Heading {
    pub name: String,
    pub ty: Type,
}

/// A translated query. SQLite knows its columns as `c0`, `c1` and so on.
#[derive(Clone)]
pub struct Relation {
    pub sql: String,
    pub columns: Vec<Heading>,
}

impl Relation {
    pub fn terms(&self) -> Vec<Term> {
        let term = |(index, Heading { name, ty }): (usize, &Heading)| Term {
            sql: format!("c{index}"),
            ty: *ty,
            name: name.clone(),
        };
        self.columns.iter().enumerate().map(term).collect()
    }
}

/// Gives columns the names in `t(a, b)`.
pub fn rename(columns: &mut [Heading], alias: &TableAlias) -> Result<()> {
    let count = columns.len();
    ensure!([0, count].contains(&alias.columns.len()), "{} has {count} columns, and needs a name for each", alias.name);
    columns.iter_mut().zip(&alias.columns).for_each(|(column, new)| column.name.clone_from(&new.name.value));
    Ok(())
}

pub fn translate(catalog: &mut Catalog, query: &Query) -> Result<Relation> {
    let is_plain = query.locks.is_empty() && query.for_clause.is_none() && query.settings.is_none();
    ensure!(is_plain && query.format_clause.is_none() && query.pipe_operators.is_empty(), "`{query}` is not supported");
    let outer_views = catalog.views.len();
    if let Some(with) = &query.with {
        ensure!(!with.recursive, "WITH RECURSIVE is not supported");
        for view in &with.cte_tables {
            let mut relation = translate(catalog, &view.query)?;
            rename(&mut relation.columns, &view.alias)?;
            catalog.views.push((view.alias.name.value.clone(), relation));
        }
    }
    let order = query.order_by.as_ref().map(|order| &order.kind);
    let mut relation = body(catalog, &query.body, order)?;
    relation.sql += &limit(query)?;
    catalog.views.truncate(outer_views);
    Ok(relation)
}

fn limit(query: &Query) -> Result<String> {
    let (mut limit, offset) = match &query.limit_clause {
        None => (None, None),
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            ensure!(limit_by.is_empty(), "LIMIT BY is not supported");
            (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
        }
    };
    if let Some(fetch) = &query.fetch {
        ensure!(
            !fetch.percent && !fetch.with_ties && fetch.quantity.is_some(),
            "`{fetch}` is not supported; use LIMIT"
        );
        limit = fetch.quantity.as_ref();
    }
    // SQLite drops the order of a subquery that has no limit, and `first` depends on it.
    if limit.is_none() && offset.is_none() && query.order_by.is_none() {
        return Ok(String::new());
    }
    let count = |count: &Expr| whole_number(count).with_context(|| format!("`{count}` is not a count of rows"));
    Ok(format!(" LIMIT {} OFFSET {}", limit.map_or(Ok(i64::MAX as usize), count)?, offset.map_or(Ok(0), count)?))
}

pub fn whole_number(expression: &Expr) -> Option<usize> {
    expression.to_string().parse().ok()
}

fn body(catalog: &mut Catalog, expression: &SetExpr, order: Option<&OrderByKind>) -> Result<Relation> {
    let relation = match expression {
        SetExpr::Select(select) => return translate_select(catalog, select, order),
        SetExpr::Query(query) => translate(catalog, query)?,
        SetExpr::Values(rows) => values(catalog, rows)?,
        SetExpr::SetOperation { left, op, set_quantifier, right } => {
            combine([body(catalog, left, None)?, body(catalog, right, None)?], *op, *set_quantifier)?
        }
        other => bail!("`{other}` is not a SELECT; a query only reads the run"),
    };
    let mut scope = Scope::new(catalog);
    scope.outputs = relation.terms();
    let keys = scope.order(order, &[])?;
    let order = clause(" ORDER BY ", keys.iter().map(|(key, direction)| format!("{key} {direction}")));
    Ok(Relation { sql: format!("SELECT * FROM ({}){order}", relation.sql), ..relation })
}

fn values(catalog: &mut Catalog, values: &Values) -> Result<Relation> {
    let mut scope = Scope::new(catalog);
    let mut columns = vec![Vec::new(); values.rows[0].content.len()];
    for row in &values.rows {
        ensure!(row.content.len() == columns.len(), "the rows of VALUES differ in length");
        for (column, value) in columns.iter_mut().zip(&row.content) {
            column.push(scope.term(value)?);
        }
    }
    let heading =
        |(index, terms): (usize, &mut Vec<Term>)| Ok(Heading { name: format!("column_{index}"), ty: unify(terms)? });
    let headings = columns.iter_mut().enumerate().map(heading).collect::<Result<_>>()?;
    let rows = (0..values.rows.len()).map(|row| format!("({})", join(columns.iter().map(|column| &column[row]))));
    let names = numbered("c", (1..=columns.len()).map(|place| format!("column{place}")));
    Ok(Relation { sql: format!("SELECT {} FROM (VALUES {})", join(names), join(rows)), columns: headings })
}

fn combine(sides: [Relation; 2], operator: SetOperator, quantifier: SetQuantifier) -> Result<Relation> {
    let keyword = match (operator, quantifier) {
        (SetOperator::Union, SetQuantifier::All | SetQuantifier::AllByName) => "UNION ALL",
        (SetOperator::Union, _) => "UNION",
        (SetOperator::Except, SetQuantifier::None | SetQuantifier::Distinct) => "EXCEPT",
        (SetOperator::Intersect, SetQuantifier::None | SetQuantifier::Distinct) => "INTERSECT",
        _ => bail!("{operator} {quantifier} is not supported"),
    };
    let mut left = sides[0].terms();
    let mut right = sides[1].terms();
    if matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName) {
        let null = |term: &Term| term.derive("NULL".to_owned(), Type::Null);
        let added = Vec::from_iter(right.iter().filter(|term| left.iter().all(|it| it.name != term.name)).map(null));
        left.extend(added);
        let namesake =
            |term: &Term| right.iter().find(|it| it.name == term.name).cloned().unwrap_or_else(|| null(term));
        right = left.iter().map(namesake).collect();
    }
    ensure!(left.len() == right.len(), "the two sides of {operator} have {} and {} columns", left.len(), right.len());
    for (one, other) in left.iter_mut().zip(&mut right) {
        let ty = one.ty.common(other.ty)?;
        *one = one.widen(ty);
        *other = other.widen(ty);
    }
    let select = |terms: &[Term], side: &Relation| format!("SELECT {} FROM ({})", join(numbered("c", terms)), side.sql);
    let sql = format!("{} {keyword} {}", select(&left, &sides[0]), select(&right, &sides[1]));
    Ok(Relation { sql, columns: headings(&left) })
}

fn translate_select(catalog: &mut Catalog, select: &Select, order: Option<&OrderByKind>) -> Result<Relation> {
    let others = [
        select.select_modifiers.is_some(),
        select.top.is_some(),
        select.exclude.is_some(),
        select.into.is_some(),
        select.prewhere.is_some(),
        select.value_table_mode.is_some(),
        !select.lateral_views.is_empty(),
        !select.connect_by.is_empty(),
        !select.cluster_by.is_empty(),
        !select.distribute_by.is_empty(),
        !select.sort_by.is_empty(),
        select.projection.is_empty(),
    ];
    ensure!(!others.contains(&true), "`{select}` has a clause that is not supported");
    let mut scope = Scope::new(catalog);
    scope.windows = select.named_window.clone();
    scope.add_sources(&select.from)?;
    scope.aggregates = Aggregates::InFilter;
    let filter = select.selection.as_ref().map(|filter| scope.condition(filter, "WHERE")).transpose()?;
    scope.aggregates = Aggregates::Allowed;
    scope.project_and_group(select)?;

    scope.lookup = Lookup::GroupsFirst;
    let having = select.having.as_ref().map(|having| scope.condition(having, "HAVING")).transpose()?;
    let mut conditions = Vec::from_iter(select.qualify.as_ref().map(|it| scope.condition(it, "QUALIFY")).transpose()?);
    let mut keys = scope.order(order, &select.projection)?;
    if let Some(Distinct::On(distinct)) = &select.distinct {
        ensure!(conditions.is_empty(), "DISTINCT ON beside QUALIFY is not supported; use a subquery");
        scope.window_count += 1;
        let order = keys.iter().map(|(key, direction)| format!("{key} {direction}"));
        let order = clause(" ORDER BY ", order.chain(scope.row_place()));
        let sql = format!("row_number() OVER (PARTITION BY {}{order}) = 1", join(scope.terms(distinct)?));
        conditions.push(Term::literal(sql, Type::Bool));
    }
    // SQLite would take such a column from any row of the group.
    if let Some(loose) = scope.loose.first().filter(|_| scope.is_grouped()) {
        bail!("`{}` must be in GROUP BY, or inside an aggregate such as first({0})", loose.name);
    }
    ensure!(scope.unnests.is_empty() || !scope.is_grouped(), "to group what `unnest` gives, put it in FROM");

    // SQLite leaves the rows in the order of a window.
    if let Some(place) = scope.row_place().filter(|_| scope.window_count > 0) {
        scope.number_rows();
        keys.push((Term::literal(place, Type::Int), "ASC".to_owned()));
    }

    // The inner query computes all, and the outer one applies what comes after the window functions.
    let sort_keys = numbered("o", keys.iter().map(|(key, _)| key));
    let computed = [numbered("c", &scope.outputs), sort_keys, numbered("q", &conditions)].concat();
    let inner = [
        clause("SELECT ", computed),
        clause(
            " FROM ",
            Some(&scope.from)
                .filter(|from| !from.is_empty())
                .into_iter()
                .chain(scope.unnests.first().map(|unnest| &unnest.source)),
        ),
        clause(" WHERE ", filter),
        clause(" GROUP BY ", &scope.groups),
        clause(" HAVING ", having),
    ];
    let distinct = if select.distinct == Some(Distinct::Distinct) { "SELECT DISTINCT " } else { "SELECT " };
    let outer = [
        clause(distinct, (0..scope.outputs.len()).map(|index| format!("c{index}"))),
        format!(" FROM ({})", inner.concat()),
        clause(" WHERE ", conditions.first().map(|_| "q0")),
        clause(" ORDER BY ", keys.iter().enumerate().map(|(index, (_, direction))| format!("o{index} {direction}"))),
    ];
    Ok(Relation { sql: outer.concat(), columns: headings(&scope.outputs) })
}

/// Nothing, if there are no items.
pub fn clause(keyword: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items = join(items);
    if items.is_empty() { items } else { format!("{keyword}{items}") }
}

pub fn numbered(prefix: &str, items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().enumerate().map(|(index, item)| format!("{} AS {prefix}{index}", item.to_string())).collect()
}

/// A name that comes again gets a number.
fn headings(terms: &[Term]) -> Vec<Heading> {
    let mut headings: Vec<Heading> = Vec::new();
    for term in terms {
        let mut name = term.name.clone();
        let mut number = 1;
        while headings.iter().any(|heading| heading.name == name) {
            number += 1;
            name = format!("{}_{number}", term.name);
        }
        headings.push(Heading { name, ty: term.ty });
    }
    headings
}

/// Null is larger than any value, unless the options say otherwise.
pub fn direction(options: &OrderByOptions) -> String {
    let is_descending = options.asc == Some(false);
    let nulls = if options.nulls_first.unwrap_or(is_descending) { "FIRST" } else { "LAST" };
    format!("{} NULLS {nulls}", if is_descending { "DESC" } else { "ASC" })
}

impl Scope<'_, '_> {
    /// Sets `outputs` and `groups`. The first pass finds the groups, and the second what stands outside of them.
    fn project_and_group(&mut self, select: &Select) -> Result<()> {
        self.loose.clear();
        let mut without_aggregates = Vec::new();
        for item in &select.projection {
            let aggregates = self.aggregate_count;
            let loose = self.loose.len();
            let windows = self.window_count;
            let terms = self.select_item(item)?;
            if self.aggregate_count == aggregates && self.window_count == windows && self.loose.len() > loose {
                without_aggregates.extend(terms.clone());
            }
            self.outputs.extend(terms);
        }
        let has_columns = !self.loose.is_empty();
        self.lookup = Lookup::InputsFirst;
        self.groups = match &select.group_by {
            GroupByExpr::All(modifiers) if modifiers.is_empty() => without_aggregates,
            GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => {
                keys.iter().map(|key| self.key(key)).collect::<Result<_>>()?
            }
            other => bail!("`{other}` is not supported"),
        };
        if self.groups.is_empty() && has_columns && self.aggregate_count > 0 {
            self.aggregates = Aggregates::OverAllRows;
        }
        self.lookup = Lookup::Inputs;
        self.loose.clear();
        self.aggregate_count = 0;
        self.outputs.clear();
        for item in &select.projection {
            let terms = self.select_item(item)?;
            self.outputs.extend(terms);
        }
        Ok(())
    }

    fn is_grouped(&self) -> bool {
        !self.groups.is_empty() || self.aggregate_count > 0
    }

    /// An expression, or the place of an output.
    fn key(&mut self, key: &Expr) -> Result<Term> {
        let Some(place) = whole_number(key) else { return self.term(key) };
        self.outputs.get(place.wrapping_sub(1)).cloned().with_context(|| format!("the result has no column {place}"))
    }

    /// Each key, with its direction.
    fn order(&mut self, order: Option<&OrderByKind>, items: &[SelectItem]) -> Result<Vec<(Term, String)>> {
        let all = |outputs: &[Term], options| outputs.iter().map(|term| (term.clone(), direction(options))).collect();
        let keys: Vec<_> = match order {
            None => Vec::new(),
            Some(OrderByKind::All(options)) => all(&self.outputs, options),
            Some(OrderByKind::Expressions(keys)) => match &keys[..] {
                [key] if key.expr.to_string().eq_ignore_ascii_case("all") => all(&self.outputs, &key.options),
                _ => keys.iter().map(|key| self.order_key(key, items)).collect::<Result<_>>()?,
            },
        };
        keys.iter().try_for_each(|(key, _)| key.ensure_ordered())?;
        Ok(keys)
    }

    fn order_key(&mut self, key: &OrderByExpr, items: &[SelectItem]) -> Result<(Term, String)> {
        // In `SELECT lds % 8 ... ORDER BY lds % 8`, the output is named `lds` too.
        let is_repeated = |item: &SelectItem| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => *expr == key.expr,
            _ => false,
        };
        let means_inputs = !matches!(key.expr, Expr::Identifier(_)) && items.iter().any(is_repeated);
        self.lookup = if means_inputs { Lookup::Inputs } else { Lookup::OutputsFirst };
        Ok((self.key(&key.expr)?, direction(&key.options)))
    }

    fn select_item(&mut self, item: &SelectItem) -> Result<Vec<Term>> {
        match item {
            SelectItem::UnnamedExpr(expr) => Ok(vec![self.term(expr)?]),
            SelectItem::ExprWithAlias { expr, alias } => {
                Ok(vec![Term { name: alias.value.clone(), ..self.term(expr)? }])
            }
            SelectItem::Wildcard(options) => self.wildcard(None, options),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                self.wildcard(Some(plain_name(table)?), options)
            }
            other => bail!("`{other}` is not supported"),
        }
    }

    fn wildcard(&mut self, table: Option<&str>, options: &WildcardAdditionalOptions) -> Result<Vec<Term>> {
        ensure!(options.opt_ilike.is_none() && options.opt_alias.is_none(), "`*{options}` is not supported");
        let mut chosen = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            match table {
                Some(table) if column.table == table => chosen.push((index, column.term.name.clone())),
                None if column.reach != Reach::Hidden => chosen.push((index, column.unique_name.clone())),
                _ => {}
            }
        }
        ensure!(!chosen.is_empty(), "`*` needs a table, and FROM has no {}", table.unwrap_or("table"));
        let place = |chosen: &[(usize, String)], name: &str| {
            chosen.iter().position(|(_, known)| known == name).with_context(|| format!("`*` has no column `{name}`"))
        };
        let mut excluded: Vec<&str> = match &options.opt_exclude {
            None => Vec::new(),
            Some(ExcludeSelectItem::Single(name)) => vec![plain_name(name)?],
            Some(ExcludeSelectItem::Multiple(names)) => names.iter().map(plain_name).collect::<Result<_>>()?,
        };
        if let Some(except) = &options.opt_except {
            excluded.extend(
                [&except.first_element].into_iter().chain(&except.additional_elements).map(|it| it.value.as_str()),
            );
        }
        for name in excluded {
            chosen.remove(place(&chosen, name)?);
        }
        let mut terms =
            Vec::from_iter(chosen.iter().map(|(index, name)| Term { name: name.clone(), ..self.read(*index) }));
        for item in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            let name = item.column_name.value.clone();
            let place = place(&chosen, &name)?;
            terms[place] = Term { name, ..self.term(&item.expr)? };
        }
        let renamed = match &options.opt_rename {
            None => &[],
            Some(RenameSelectItem::Single(one)) => std::slice::from_ref(one),
            Some(RenameSelectItem::Multiple(all)) => &all[..],
        };
        for item in renamed {
            terms[place(&chosen, &item.ident.value)?].name.clone_from(&item.alias.value);
        }
        Ok(terms)
    }
}
