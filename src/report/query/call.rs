//! Translates calls: of scalar functions, of aggregates and of window functions.

use anyhow::{Context, Result, bail, ensure};
use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    NamedWindowExpr, OrderByExpr, OrderByOptions, WindowFrameUnits, WindowSpec, WindowType,
};

use super::cell::NAN_SQL;
use super::expression::{Aggregates, Lookup, Scope, compare, plain_name};
use super::from::Unnest;
use super::scalars::{self, Gives};
use super::select::{clause, direction};
use super::term::{Term, Type, join, unify};

/// Other names of functions.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("bit_and", &["bitand"]),
    ("bit_count", &["bitcount"]),
    ("bit_not", &["bitnot"]),
    ("bit_or", &["bitor"]),
    ("bit_xor", &["bitxor", "xor"]),
    ("ceil", &["ceiling"]),
    ("coalesce", &["ifnull"]),
    ("covar_samp", &["covar"]),
    ("length", &["char_length", "character_length"]),
    ("pow", &["power"]),
    ("stddev", &["stdev", "stdev_samp", "stddev_samp"]),
    ("string_agg", &["listagg", "group_concat"]),
    ("trunc", &["truncate"]),
    ("variance", &["var", "var_samp"]),
];

const AGGREGATES: &[&str] = &[
    "array_agg",
    "avg",
    "corr",
    "count",
    "covar_pop",
    "covar_samp",
    "first",
    "last",
    "max",
    "median",
    "min",
    "quantile_cont",
    "quantile_disc",
    "stddev",
    "string_agg",
    "sum",
    "total",
    "variance",
];

/// Those that exist only with `OVER`.
const WINDOW_FUNCTIONS: &[&str] = &["dense_rank", "first_value", "lag", "last_value", "lead", "rank", "row_number"];

/// `OVER ()`
const WHOLE: WindowSpec =
    WindowSpec { window_name: None, partition_by: Vec::new(), order_by: Vec::new(), window_frame: None };

/// What stands between a call's parentheses.
#[derive(Default)]
struct Arguments<'a> {
    /// None for `*`.
    values: Vec<&'a Expr>,
    is_distinct: bool,
    order: &'a [OrderByExpr],
}

impl<'a> Arguments<'a> {
    fn of(function: &'a Function) -> Option<Self> {
        let FunctionArguments::List(list) = &function.args else { return None };
        let is_plain = function.null_treatment.is_none() && function.parameters == FunctionArguments::None;
        let mut arguments = Self::default();
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => arguments.values.push(value),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if list.args.len() == 1 => {}
                _ => return None,
            }
        }
        match &list.clauses[..] {
            [] => {}
            [FunctionArgumentClause::OrderBy(order)] => arguments.order = order,
            _ => return None,
        }
        arguments.is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        (is_plain && function.within_group.is_empty()).then_some(arguments)
    }
}

impl Scope<'_, '_> {
    pub fn call(&mut self, function: &Function) -> Result<Term> {
        let written = plain_name(&function.name)?.to_lowercase();
        let name = SYNONYMS.iter().find(|(_, others)| others.contains(&&*written)).map_or(&*written, |(name, _)| name);
        let arguments = Arguments::of(function).with_context(|| format!("`{function}` is not supported"))?;
        if AGGREGATES.contains(&name) {
            return self.aggregate(name, function, &arguments);
        }
        let is_plain = !arguments.is_distinct && arguments.order.is_empty() && function.filter.is_none();
        let is_window = WINDOW_FUNCTIONS.contains(&name);
        ensure!(!is_window || function.over.is_some(), "`{function}` needs OVER");
        ensure!(is_plain && is_window == function.over.is_some(), "`{function}` is not supported");
        let terms = self.terms(arguments.values)?;
        match (&function.over, name, &terms[..]) {
            (Some(window), ..) => window_function(name, terms, &self.window(name, window)?),
            (None, "unnest", [list]) => self.unnest(list),
            _ => scalar(name, terms),
        }
    }

    fn is_after_filter(&self) -> bool {
        matches!(self.aggregates, Aggregates::Allowed | Aggregates::OverAllRows)
    }

    fn unnest(&mut self, list: &Term) -> Result<Term> {
        ensure!(self.is_after_filter(), "`unnest` cannot stand here; put it in FROM");
        if self.unnests.is_empty() {
            self.unnests.push(Unnest::new(list, &self.catalog.new_alias())?);
        }
        ensure!(self.unnests[0].list == list.sql, "a SELECT can unnest one list; put the others in FROM");
        Ok(self.unnests[0].item.clone())
    }

    fn aggregate(&mut self, name: &str, function: &Function, arguments: &Arguments) -> Result<Term> {
        let outer = self.aggregates;
        ensure!(outer != Aggregates::Refused, "`{function}` cannot stand here; use HAVING, or a subquery");
        let lookup = self.lookup;
        let loose = self.loose.len();
        if function.over.is_none() {
            self.aggregates = Aggregates::Refused;
            self.lookup = Lookup::Inputs;
        }
        let terms = self.terms(arguments.values.iter().copied())?;
        let order = self.sort_keys(arguments.order, |key| key.options)?;
        let filter = function.filter.as_ref().map(|filter| self.condition(filter, "FILTER")).transpose()?;
        self.aggregates = outer;
        self.lookup = lookup;

        let mut suffix = filter.map(|filter| format!(" FILTER (WHERE {filter})")).unwrap_or_default();
        match &function.over {
            Some(window) => suffix += &self.window(name, window)?,
            None if outer == Aggregates::OverAllRows => suffix += &self.frame(name, WHOLE)?,
            None if outer == Aggregates::InFilter => {}
            None => {
                self.loose.truncate(loose);
                self.aggregate_count += 1;
            }
        }
        let is_window = function.over.is_some() || outer == Aggregates::OverAllRows;
        // SQLite has no DISTINCT in windows.
        if name == "count" && arguments.is_distinct && is_window && terms.len() == 1 {
            return Ok(terms[0].derive(format!("aggregate_count_distinct({}){suffix}", terms[0]), Type::Int));
        }
        let distinct = if arguments.is_distinct { "DISTINCT " } else { "" };
        let apply = |function: &str, operand: &str| format!("{function}({distinct}{operand}{order}){suffix}");
        let mut term =
            aggregate(name, &terms, &apply)?.with_context(|| format!("`{function}` has the wrong arguments"))?;
        if outer == Aggregates::InFilter {
            term.sql = format!("(SELECT {term}{})", clause(" FROM ", [&self.from]));
        }
        Ok(term)
    }

    fn sort_keys(&mut self, keys: &[OrderByExpr], options: impl Fn(&OrderByExpr) -> OrderByOptions) -> Result<String> {
        let mut all = Vec::new();
        for key in keys {
            let term = self.term(&key.expr)?;
            term.ensure_ordered()?;
            all.push(format!("{term} {}", direction(&options(key))));
        }
        Ok(clause(" ORDER BY ", all))
    }

    fn window(&mut self, function: &str, window: &WindowType) -> Result<String> {
        ensure!(self.is_after_filter(), "`{function}` with OVER cannot stand here; use QUALIFY");
        let window = match window {
            WindowType::WindowSpec(window) => window.clone(),
            WindowType::NamedWindow(name) => {
                match self.windows.iter().find(|it| it.0.value == name.value).map(|it| &it.1) {
                    Some(NamedWindowExpr::WindowSpec(window)) => window.clone(),
                    _ => bail!("there is no window `{name}`"),
                }
            }
        };
        self.frame(function, window)
    }

    fn frame(&mut self, function: &str, window: WindowSpec) -> Result<String> {
        let WindowSpec { window_name, partition_by, order_by, window_frame } = window;
        self.window_count += 1;
        ensure!(window_name.is_none(), "a window that extends another is not supported");
        let partition = clause("PARTITION BY ", self.terms(&partition_by)?);
        let mut order = self.sort_keys(&order_by, |key| {
            let nulls_first = order_by.len() == 1 || key.options.asc != Some(false);
            OrderByOptions { nulls_first: key.options.nulls_first.or(Some(nulls_first)), ..key.options }
        })?;
        // Rows that tie keep the table's order, except where ties count.
        let has_peers = function.ends_with("rank")
            || window_frame.as_ref().is_some_and(|frame| frame.units != WindowFrameUnits::Rows);
        if let Some(place) = self.row_place().filter(|_| !has_peers) {
            order += &format!("{} {place}", if order_by.is_empty() { " ORDER BY" } else { "," });
        }
        let frame = match window_frame {
            Some(frame) => {
                let end = frame.end_bound.map_or("CURRENT ROW".to_owned(), |end| end.to_string());
                let bounds = format!(" {} BETWEEN {} AND {end}", frame.units, frame.start_bound);
                ensure!(
                    bounds.chars().all(|it| it.is_ascii_alphanumeric() || it == ' '),
                    "a frame takes whole numbers"
                );
                bounds
            }
            None if order_by.is_empty() => {
                ensure!(
                    function != "last_value",
                    "`last_value` needs ORDER BY or a frame; `last` gives a partition's last"
                );
                " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING".to_owned()
            }
            None => {
                let is_running = ["count", "max", "min", "sum", "total"].contains(&function);
                ensure!(
                    is_running || WINDOW_FUNCTIONS.contains(&function),
                    "`{function}` over an ordered window needs a frame, such as ROWS UNBOUNDED PRECEDING; leave out \
                     ORDER BY for that of the whole partition"
                );
                " ROWS UNBOUNDED PRECEDING".to_owned()
            }
        };
        Ok(format!(" OVER ({partition}{order}{frame})"))
    }
}

/// `apply` writes the call of a function that SQLite knows. Gives `None` if the arguments do not fit.
fn aggregate(name: &str, terms: &[Term], apply: &dyn Fn(&str, &str) -> String) -> Result<Option<Term>> {
    let Some((first, rest)) = terms.split_first() else {
        return Ok((name == "count").then(|| Term { sql: apply("count", "*"), ty: Type::Int, name: "len".to_owned() }));
    };
    let own = |operand: &Term| apply(&format!("aggregate_{name}"), &operand.sql);
    // DISTINCT allows one argument, so two go as a list.
    let pair = |first: &Term, second: &Term| own(&first.call("list", std::slice::from_ref(second), first.ty));
    let number = |term: &Term| term.expect(Type::Float, name);
    let (sql, ty) = match (name, rest) {
        ("count", []) if first.sql == Term::integer(1).sql => return aggregate(name, &[], apply),
        ("count", []) => (apply(name, &first.sql), Type::Int),
        ("min" | "max", []) => {
            first.ensure_ordered()?;
            let extreme = match first.ty {
                // NaN sorts above all numbers, and is the largest only where there is no other.
                Type::Float if name == "max" => {
                    format!(
                        "coalesce({}, {})",
                        apply(name, &format!("nullif({first}, {NAN_SQL})")),
                        apply(name, &first.sql)
                    )
                }
                _ => apply(name, &first.sql),
            };
            (extreme, first.ty)
        }
        ("sum" | "avg", []) if first.ty == Type::UInt => {
            (own(first), if name == "sum" { Type::UInt } else { Type::Float })
        }
        ("sum" | "avg", []) if first.ty == Type::Float => {
            let largest = apply("max", &first.sql);
            (format!("CASE {largest} WHEN {NAN_SQL} THEN {NAN_SQL} ELSE {} END", apply(name, &first.sql)), Type::Float)
        }
        ("sum", []) => (apply(name, &number(first)?.sql), Type::Int),
        ("avg", []) => (apply(name, &number(first)?.sql), Type::Float),
        ("total", []) => {
            let sum = aggregate("sum", terms, apply)?;
            return sum.map(|sum| scalar("coalesce", vec![sum, Term::integer(0)])).transpose();
        }
        ("first" | "last", []) => (own(first), first.ty),
        ("array_agg", []) => (own(first), first.ty.list()?),
        ("median" | "stddev" | "variance", []) => (own(&number(first)?), Type::Float),
        ("quantile_cont" | "quantile_disc" | "corr" | "covar_pop" | "covar_samp", [second]) => {
            (pair(&number(first)?, &number(second)?), Type::Float)
        }
        ("string_agg", [] | [_]) => {
            let separator = rest.first().map_or(Ok(Term::text(",")), |separator| separator.expect(Type::Text, name))?;
            (pair(&first.widen(first.ty.common(Type::Text)?), &separator), Type::Text)
        }
        _ => return Ok(None),
    };
    Ok(Some(first.derive(sql, ty)))
}

fn window_function(name: &str, mut terms: Vec<Term>, window: &str) -> Result<Term> {
    let ty = match (name, &mut terms[..]) {
        ("row_number" | "rank" | "dense_rank", []) => return Ok(Term::literal(format!("{name}(){window}"), Type::Int)),
        ("first_value" | "last_value" | "lag" | "lead", [value]) => value.ty,
        ("lag" | "lead", [value, offset, otherwise @ ..]) if otherwise.len() <= 1 => {
            offset.expect(Type::Int, name)?;
            let ty = otherwise.iter().try_fold(value.ty, |ty, term| ty.common(term.ty))?;
            otherwise.iter_mut().chain([value]).for_each(|term| *term = term.widen(ty));
            ty
        }
        _ => bail!("`{name}` has the wrong number of arguments"),
    };
    Ok(terms[0].derive(format!("{name}({}){window}", join(&terms)), ty))
}

pub fn scalar(name: &str, mut terms: Vec<Term>) -> Result<Term> {
    let null = Term::literal("NULL", Type::Null);
    Ok(match (name, &mut terms[..]) {
        ("pi", []) => Term::text(&std::f64::consts::PI.to_string()).call("to_float", &[], Type::Float),
        ("coalesce", all @ [_, ..]) => {
            let ty = unify(all)?;
            all[0].derive(format!("coalesce({}, {null})", join(&*all)), ty)
        }
        ("nullif", [value, other]) => {
            let is_equal = compare(value.clone(), "=", other.clone())?;
            Term::literal(format!("CASE WHEN {is_equal} THEN NULL ELSE {value} END"), value.ty)
        }
        ("if", [condition, results @ ..]) if results.len() == 2 => {
            let ty = unify(results)?;
            let condition = condition.expect(Type::Bool, name)?;
            results[0].derive(format!("CASE WHEN {condition} THEN {} ELSE {} END", results[0], results[1]), ty)
        }
        ("greatest" | "least", all @ [_, ..]) => {
            let ty = unify(all)?;
            all[0].ensure_ordered()?;
            all[0].call(name, &all[1..], ty)
        }
        ("concat", all @ [_, ..]) => scalar("concat_ws", [&[Term::text("")], &*all].concat())?,
        ("concat_ws", all @ [_, _, ..]) => {
            all[0].expect(Type::Text, name)?;
            unify(all)?;
            all[1].derive(format!("scalar_concat_ws({})", join(&*all)), Type::Text)
        }
        ("array_contains", [list, item]) => {
            let ty = list.item_type(name)?;
            compare(list.derive(String::new(), ty), "=", item.clone())?;
            list.call(name, &[item.widen(ty)], Type::Bool)
        }
        _ => call_by_signature(name, &terms)?,
    })
}

fn call_by_signature(name: &str, terms: &[Term]) -> Result<Term> {
    let signature = scalars::signature(name).with_context(|| format!("there is no function `{name}`"))?;
    let most = signature.takes.len();
    ensure!((most - signature.optional..=most).contains(&terms.len()), "`{name}` has the wrong number of arguments");
    for (term, &ty) in terms.iter().zip(signature.takes) {
        match ty {
            Type::List(Type::Float) => ensure!(term.item_type(name)?.is_number(), "{name} takes a list of numbers"),
            Type::List(_) => _ = term.item_type(name)?,
            _ => _ = term.expect(ty, name)?,
        }
    }
    let first = &terms[0];
    let ty = match signature.gives {
        Gives::Always(ty) => ty,
        Gives::First if first.ty != Type::Bool => first.ty,
        Gives::Item => first.item_type(name)?,
        Gives::Total => first.item_type(name)?.common(Type::Int)?,
        Gives::Bits => terms.iter().try_fold(Type::Bool, |ty, term| ty.common(term.ty))?,
        Gives::First | Gives::Widest => terms.iter().try_fold(Type::Int, |ty, term| ty.common(term.ty))?,
    };
    Ok(first.call(name, &terms[1..], ty))
}
