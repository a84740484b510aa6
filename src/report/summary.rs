//! What happened to one measure: totals, the helped and the hurt, and whether the change is more than chance.

use anyhow::Result;
use polars::prelude::{DataFrame, Expr, IntoLazy, col, lit, when};
use serde::{Serialize, Serializer};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::applications::Application;
use super::blame::Suspect;
use super::frame::{indices, numbers};
use super::input::Measure;
use super::key::Key;
use super::pairs::{Pairs, ROW};

/// The columns of the frame that a summary is made from, beside `ROW`.
pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";
/// False for all but one of a shader's copies.
pub const IS_FIRST: &str = "#first";

/// Fewer changes give no interval.
const SMALLEST_SAMPLE: usize = 4;

#[derive(Clone, Copy, Serialize)]
pub struct Delta {
    #[serde(serialize_with = "number")]
    pub before: f64,
    #[serde(serialize_with = "number")]
    pub after: f64,
}

impl Delta {
    /// The change as a fraction. One from zero has none, and counts by its size.
    pub fn weight(self) -> f64 {
        if self.before == 0.0 { self.after } else { (self.after - self.before) / self.before }
    }
}

/// Writes a count as `824`, not `824.0`.
pub fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 { serializer.serialize_i64(*value as i64) } else { serializer.serialize_f64(*value) }
}

#[derive(Clone, Copy, Serialize)]
pub struct Change<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    /// In the earlier side.
    #[serde(skip)]
    pub row: usize,
    #[serde(flatten)]
    pub delta: Delta,
}

#[derive(Serialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub median: f64,
}

/// The helped, or the hurt.
#[derive(Default, Serialize)]
pub struct Group<'a> {
    pub count: usize,
    pub distinct: usize,
    pub absolute: Option<Spread>,
    /// As fractions.
    pub relative: Option<Spread>,
    /// In shader-db's order: of a measure that should be low, the largest change is last.
    pub shaders: Vec<Change<'a>>,
}

impl<'a> Group<'a> {
    pub fn largest_first(&self) -> Vec<Change<'a>> {
        let mut changes = self.shaders.clone();
        changes.sort_by(|one, other| other.delta.weight().abs().total_cmp(&one.delta.weight().abs()));
        changes
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Helped,
    Hurt,
    ValueIncludesZero,
    RelativeIncludesZero,
    IntervalsDisagree,
}

/// 95% Student-t intervals for the mean change of the affected shaders.
#[derive(Serialize)]
pub struct Confidence {
    pub value: [f64; 2],
    pub relative: [f64; 2],
    pub verdict: Verdict,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    pub name: &'a str,
    pub higher_is_better: bool,
    pub shared: Delta,
    pub affected: Delta,
    pub helped: Group<'a>,
    pub hurt: Group<'a>,
    pub confidence: Option<Confidence>,
    /// These two are filled in for the measures that the report goes into.
    pub applications: Vec<Application<'a>>,
    pub suspects: Vec<Suspect>,
}

impl<'a> Summary<'a> {
    pub fn new(pairs: &Pairs<'a>, measure: &'a Measure, counted: &DataFrame) -> Result<Self> {
        let affected = counted.clone().lazy().filter(col(BEFORE).neq(col(AFTER))).collect()?;
        let confidence = (affected.height() >= SMALLEST_SAMPLE).then(|| confidence(&affected, measure));
        Ok(Self {
            name: &measure.name,
            higher_is_better: measure.higher_is_better,
            shared: totals(counted)?,
            affected: totals(&affected)?,
            helped: group(pairs, &affected, worsening(measure).lt(lit(0.0)), -1.0)?,
            hurt: group(pairs, &affected, worsening(measure).gt(lit(0.0)), 1.0)?,
            confidence: confidence.transpose()?,
            applications: Vec::new(),
            suspects: Vec::new(),
        })
    }

    pub fn has_changes(&self) -> bool {
        self.helped.count + self.hurt.count > 0
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change<'a>> {
        self.helped.shaders.iter().chain(&self.hurt.shaders)
    }
}

/// By how much a shader got worse.
pub fn worsening(measure: &Measure) -> Expr {
    difference() * lit(measure.worse())
}

fn difference() -> Expr {
    col(AFTER) - col(BEFORE)
}

/// As in shader-db, a change from zero counts as none.
fn fraction() -> Expr {
    when(col(BEFORE).eq(lit(0.0))).then(lit(0.0)).otherwise(difference() / col(BEFORE))
}

/// Evaluates aggregates.
pub fn aggregate<const N: usize>(frame: &DataFrame, expressions: [Expr; N]) -> Result<[f64; N]> {
    let named: Vec<Expr> = (0..).zip(expressions).map(|(index, each)| each.alias(format!("{index}"))).collect();
    let row = frame.clone().lazy().select(named).collect()?;
    let mut values = [0.0; N];
    for (index, value) in values.iter_mut().enumerate() {
        *value = numbers(&row, &index.to_string())?[0];
    }
    Ok(values)
}

pub fn totals(frame: &DataFrame) -> Result<Delta> {
    let [before, after] = aggregate(frame, [col(BEFORE).sum(), col(AFTER).sum()])?;
    Ok(Delta { before, after })
}

pub fn changes<'a>(pairs: &Pairs<'a>, frame: &DataFrame) -> Result<Vec<Change<'a>>> {
    let values = numbers(frame, BEFORE)?.into_iter().zip(numbers(frame, AFTER)?);
    let change = |(row, (before, after))| Change { shader: pairs.key(row), row, delta: Delta { before, after } };
    Ok(indices(frame, ROW)?.into_iter().zip(values).map(change).collect())
}

fn group<'a>(pairs: &Pairs<'a>, affected: &DataFrame, condition: Expr, order: f64) -> Result<Group<'a>> {
    let members = affected.clone().lazy().filter(condition).collect()?;
    if members.height() == 0 {
        return Ok(Group::default());
    }
    let spread = |size: Expr| -> Result<Option<Spread>> {
        let sizes = members.clone().lazy().select([size.abs().alias("size")]).collect()?;
        let size = || col("size");
        let [min, max, mean, median] = aggregate(&sizes, [size().min(), size().max(), size().mean(), size().median()])?;
        Ok(Some(Spread { min, max, mean, median }))
    };
    let mut shaders = changes(pairs, &members)?;
    let rank = |Change { delta, .. }: &Change| if delta.before == 0.0 { delta.after } else { order * delta.weight() };
    shaders.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
    Ok(Group {
        count: shaders.len(),
        distinct: aggregate(&members, [col(IS_FIRST).sum()])?[0] as usize,
        absolute: spread(difference())?,
        relative: spread(fraction())?,
        shaders,
    })
}

fn confidence(affected: &DataFrame, measure: &Measure) -> Result<Confidence> {
    let count = affected.height() as f64;
    let quantile = StudentsT::new(0.0, 1.0, count - 1.0)?.inverse_cdf(0.975);
    let interval = |change: Expr| -> Result<[f64; 2]> {
        let [mean, deviation] = aggregate(affected, [change.clone().mean(), change.std(1)])?;
        let margin = quantile * deviation / count.sqrt();
        Ok([mean - margin, mean + margin])
    };
    let (value, relative) = (interval(difference())?, interval(fraction())?);
    let includes_zero = |[low, high]: [f64; 2]| low < 0.0 && high > 0.0;
    let verdict = if includes_zero(value) {
        Verdict::ValueIncludesZero
    } else if includes_zero(relative) {
        Verdict::RelativeIncludesZero
    } else if (value[0] < 0.0) != (relative[0] < 0.0) {
        Verdict::IntervalsDisagree
    } else if (value[0] < 0.0) == measure.higher_is_better {
        Verdict::Hurt
    } else {
        Verdict::Helped
    };
    Ok(Confidence { value, relative, verdict })
}
