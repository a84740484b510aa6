//! Conditions that fail a report: limits on a change, and budgets.
//!
//! A gate sees every shader, also those that the statistics set aside. Unrolling a loop is no excuse for lost occupancy.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use globset::Glob;
use polars::prelude::{IntoLazy, col, lit};
use serde::Serialize;

use super::frame::numbers;
use super::input::Measure;
use super::key::Key;
use super::pairs::{Pairs, ROW, later};
use super::render::figure;
use super::speed::pass_of;
use super::summary::{AFTER, BEFORE, changes, totals, worsening};

/// A total has as many offenders as shaders were hurt. The report's lists have the rest.
const OFFENDERS_OF_A_TOTAL: usize = 10;

#[derive(Clone, Debug)]
pub enum Gate {
    Limit(Limit),
    Budget(Budget),
    /// Only what every gate implies: that no shader stopped compiling.
    Lost,
}

/// How much worse a measure may get: `instructions:+1%`, `any:waves_per_simd`.
#[derive(Clone, Debug)]
pub struct Limit {
    text: String,
    measure: String,
    each_shader: bool,
    /// Of the change, if the text has one.
    sign: Option<f64>,
    allowed: f64,
    is_percent: bool,
}

/// A bound on a measure in each shader whose file matches: `ui/**:vgprs<=64`.
#[derive(Clone, Debug)]
pub struct Budget {
    /// All files, if there is none.
    pub files: Option<Glob>,
    pub measure: String,
    pub relation: Relation,
    pub bound: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    AtMost,
    AtLeast,
    Below,
    Above,
}

impl Relation {
    const ALL: [Self; 4] = [Self::AtMost, Self::AtLeast, Self::Below, Self::Above];

    fn symbol(self) -> &'static str {
        ["<=", ">=", "<", ">"][self as usize]
    }

    fn holds(self, value: f64, bound: f64) -> bool {
        [value <= bound, value >= bound, value < bound, value > bound][self as usize]
    }
}

#[derive(Serialize)]
pub struct Offender<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub detail: String,
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    pub gate: String,
    pub tripped: bool,
    pub detail: String,
    /// The worst first.
    pub offenders: Vec<Offender<'a>>,
}

fn amount(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}

impl FromStr for Gate {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim() {
            "lost" => Self::Lost,
            text if text.contains(['<', '>']) => Self::Budget(text.parse()?),
            text => Self::Limit(text.parse()?),
        })
    }
}

impl FromStr for Limit {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let each_shader = text.strip_prefix("any:");
        let rest = each_shader.unwrap_or(text);
        let (measure, change) = rest.split_once(':').unwrap_or((rest, "0"));
        let change = change.trim();
        let allowed = change.strip_prefix(['+', '-']).unwrap_or(change);
        let percent = allowed.strip_suffix('%');
        let allowed = amount(percent.unwrap_or(allowed)).filter(|_| !measure.is_empty() && !measure.contains('='));
        Ok(Self {
            text: text.to_owned(),
            measure: measure.trim().to_owned(),
            each_shader: each_shader.is_some(),
            sign: change.starts_with(['+', '-']).then(|| if change.starts_with('+') { 1.0 } else { -1.0 }),
            allowed: allowed.context("expected a gate such as instructions:+1%, any:vgprs:+8 or 'ui/**:vgprs<=64'")?,
            is_percent: percent.is_some(),
        })
    }
}

impl FromStr for Budget {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (files, rule) = text.rsplit_once(':').map_or((None, text), |(files, rule)| (Some(files), rule));
        // A budget is on any shader as it is.
        let files = files.filter(|&files| files != "any").map(|files| Glob::new(files.trim_start_matches("./")));
        let parse = |relation: Relation| {
            let (measure, bound) = rule.split_once(relation.symbol())?;
            Some((measure.trim().to_owned(), relation, amount(bound)?))
        };
        let parsed = Relation::ALL.into_iter().find_map(parse);
        let (measure, relation, bound) =
            parsed.context("expected a budget such as 'vgprs<=64' or 'ui/**:vgprs<=64'")?;
        Ok(Self { files: files.transpose()?, measure, relation, bound })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit(limit) => f.write_str(&limit.text),
            Self::Lost => f.write_str("lost"),
            Self::Budget(Budget { files, measure, relation, bound }) => {
                files.as_ref().map_or(Ok(()), |files| write!(f, "{files}:"))?;
                write!(f, "{measure}{}{bound}", relation.symbol())
            }
        }
    }
}

impl Gate {
    pub fn measure(&self) -> Option<&str> {
        match self {
            Self::Limit(Limit { measure, .. }) | Self::Budget(Budget { measure, .. }) => Some(measure),
            Self::Lost => None,
        }
    }

    /// `None` if the target lacks the measure, as SPIR-V lacks registers.
    pub(super) fn check<'a>(&self, pairs: &Pairs<'a>) -> Result<Option<Outcome<'a>>> {
        let measure = self.measure().and_then(|name| pairs.after.side.measures.iter().find(|each| each.is_named(name)));
        let found = match (self, measure) {
            (Self::Limit(limit), _) if pass_of(&limit.measure) == Some("*") => limit.check_each_pass(pairs)?,
            (Self::Limit(limit), Some(measure)) if pairs.have(&measure.name) => limit.check(pairs, measure)?,
            (Self::Budget(budget), Some(measure)) => budget.check(pairs, measure)?,
            (Self::Lost, _) => Some(stopped_compiling(pairs)),
            _ => None,
        };
        Ok(found.map(|(detail, offenders)| Outcome {
            gate: self.to_string(),
            tripped: !offenders.is_empty(),
            detail,
            offenders,
        }))
    }
}

/// What a gate has to say, and who tripped it.
type Findings<'a> = (String, Vec<Offender<'a>>);

fn stopped_compiling<'a>(pairs: &Pairs<'a>) -> Findings<'a> {
    let offenders: Vec<_> = (pairs.lost.iter().filter(|lost| !lost.removed))
        .map(|lost| Offender { shader: lost.shader, detail: lost.reason.unwrap_or("missing").to_owned() })
        .collect();
    (format!("{} stopped compiling", offenders.len()), offenders)
}

impl Limit {
    fn check_each_pass<'a>(&self, pairs: &Pairs<'a>) -> Result<Option<Findings<'a>>> {
        let (mut checked, mut details, mut all) = (0, Vec::new(), Vec::new());
        let is_pass = |measure: &&Measure| pass_of(&measure.name).is_some() && pairs.have(&measure.name);
        for measure @ Measure { name, .. } in pairs.after.side.measures.iter().filter(is_pass) {
            let Some((detail, offenders)) = self.check(pairs, measure)? else { continue };
            checked += 1;
            details.extend((!offenders.is_empty()).then(|| format!("{name} {detail}")));
            all.extend(
                offenders.into_iter().map(|each| Offender { detail: format!("{name} {}", each.detail), ..each }),
            );
        }
        let detail = if details.is_empty() { format!("{checked} passes within the limit") } else { details.join("; ") };
        Ok((checked > 0).then_some((detail, all)))
    }

    fn check<'a>(&self, pairs: &Pairs<'a>, measure: &Measure) -> Result<Option<Findings<'a>>> {
        if self.sign.is_some_and(|sign| sign != measure.worse()) && self.allowed != 0.0 {
            let (better, sign) = if measure.higher_is_better { ("higher", '-') } else { ("lower", '+') };
            bail!(
                "--fail-on {}: {better} is better for {}, so its limit is written with {sign}",
                self.text,
                measure.name
            );
        }
        let values = [col(ROW), col(&measure.name).alias(BEFORE), later(&measure.name).alias(AFTER)];
        let known = pairs.shared.clone().lazy().select(values).drop_nulls(None).collect()?;
        if known.height() == 0 {
            return Ok(None);
        }
        let hurt = known.clone().lazy().filter(worsening(measure).gt(lit(0.0))).collect()?;
        let mut hurt = changes(pairs, &hurt)?;
        hurt.sort_by(|one, other| other.delta.weight().abs().total_cmp(&one.delta.weight().abs()));
        // Without a division, 100 -> 101 is exactly 1%.
        let is_too_much = |before: f64, after: f64| {
            let worse = (after - before) * measure.worse();
            if self.is_percent { worse * 100.0 > before * self.allowed } else { worse > self.allowed }
        };
        let detail = if self.each_shader {
            hurt.retain(|change| is_too_much(change.delta.before, change.delta.after));
            format!("{} of {} past the limit", hurt.len(), known.height())
        } else {
            let total = totals(&known)?;
            hurt.truncate(if is_too_much(total.before, total.after) { OFFENDERS_OF_A_TOTAL } else { 0 });
            format!("total {total}")
        };
        let offenders = hurt.iter().map(|change| Offender { shader: change.shader, detail: change.delta.to_string() });
        Ok(Some((detail, offenders.collect())))
    }
}

impl Budget {
    fn check<'a>(&self, pairs: &Pairs<'a>, measure: &Measure) -> Result<Option<Findings<'a>>> {
        let (side, matcher) = (pairs.after.side, self.files.as_ref().map(Glob::compile_matcher));
        let values = numbers(&side.values, &measure.name)?;
        let rows = pairs.current.iter().flatten().map(|row| (&side.keys[row as usize], values[row as usize]));
        let mut shaders: Vec<_> = rows.filter(|(_, value)| !value.is_nan()).collect();
        if shaders.is_empty() {
            return Ok(None);
        }
        let is_covered = |key: &Key| matcher.as_ref().is_none_or(|matcher| matcher.is_match(&key.file));
        // A misspelt glob would pass for ever. One that only a rerun leaves out is fine.
        let failed = side.failures.iter().map(|failure| &failure.key);
        ensure!(
            side.keys.iter().chain(failed).chain(&pairs.before.side.keys).any(is_covered),
            "the budget {} matches no file; files have names such as {}",
            Gate::Budget(self.clone()),
            super::key::printable(&shaders[0].0.file)
        );
        shaders.retain(|(key, _)| is_covered(key));
        let covered = shaders.len();
        shaders.retain(|&(_, value)| !self.relation.holds(value, self.bound));
        shaders.sort_by(|one, other| (other.1 - self.bound).abs().total_cmp(&(one.1 - self.bound).abs()));
        let offender = |&(shader, value)| Offender { shader, detail: format!("{} {}", measure.name, figure(value)) };
        Ok(Some((format!("{} of {covered} outside the budget", shaders.len()), shaders.iter().map(offender).collect())))
    }
}
