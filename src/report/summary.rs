//! What happened to one measure: totals, the helped and the hurt, and whether the change is more than chance.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::delta::Delta;
use super::input::Measure;
use super::key::Key;
use super::pairs::{Figures, Pairs};
use super::sample;
use super::suspect::Suspect;

/// Fewer changes give no interval.
const SMALLEST_SAMPLE: usize = 4;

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

/// One measure's totals in one application.
#[derive(Serialize)]
pub struct Application<'a> {
    pub name: String,
    pub shaders: usize,
    pub helped: usize,
    pub hurt: usize,
    #[serde(flatten)]
    pub total: Delta,
    pub best: Option<Change<'a>>,
    pub worst: Option<Change<'a>>,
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
    pub fn new(pairs: &Pairs<'a>, measure: &'a Measure, counted: &[Figures]) -> Self {
        let affected = Vec::from_iter(counted.iter().copied().filter(|figures| figures.before != figures.after));
        let (hurt, helped): (Vec<_>, Vec<_>) = affected.iter().partition(|figures| worsening(measure, figures) > 0.0);
        Self {
            name: &measure.name,
            higher_is_better: measure.higher_is_better,
            shared: totals(counted),
            affected: totals(&affected),
            helped: group(pairs, &helped, -1.0),
            hurt: group(pairs, &hurt, 1.0),
            confidence: (affected.len() >= SMALLEST_SAMPLE).then(|| confidence(&affected, measure)),
            applications: Vec::new(),
            suspects: Vec::new(),
        }
    }

    pub fn has_changes(&self) -> bool {
        self.helped.count + self.hurt.count > 0
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change<'a>> {
        self.helped.shaders.iter().chain(&self.hurt.shaders)
    }
}

/// By how much a shader got worse.
pub fn worsening(measure: &Measure, figures: &Figures) -> f64 {
    difference(figures) * measure.worse()
}

fn difference(figures: &Figures) -> f64 {
    figures.after - figures.before
}

/// As in shader-db, a change from zero counts as none.
fn fraction(figures: &Figures) -> f64 {
    if figures.before == 0.0 { 0.0 } else { difference(figures) / figures.before }
}

pub fn totals(shaders: &[Figures]) -> Delta {
    Delta {
        before: sample::sum(&Vec::from_iter(shaders.iter().map(|figures| figures.before))),
        after: sample::sum(&Vec::from_iter(shaders.iter().map(|figures| figures.after))),
    }
}

pub fn change<'a>(pairs: &Pairs<'a>, &Figures { row, before, after, .. }: &Figures) -> Change<'a> {
    Change { shader: pairs.key(row), row, delta: Delta { before, after } }
}

fn group<'a>(pairs: &Pairs<'a>, members: &[Figures], order: f64) -> Group<'a> {
    if members.is_empty() {
        return Group::default();
    }
    let spread = |size: fn(&Figures) -> f64| {
        let mut sizes = Vec::from_iter(members.iter().map(|figures| size(figures).abs()));
        Some(Spread {
            min: sizes.iter().copied().fold(f64::INFINITY, f64::min),
            max: sizes.iter().copied().fold(0.0, f64::max),
            mean: sample::mean(&sizes),
            median: sample::quantile(&mut sizes, 0.5),
        })
    };
    let mut shaders = Vec::from_iter(members.iter().map(|figures| change(pairs, figures)));
    let rank = |Change { delta, .. }: &Change| if delta.before == 0.0 { delta.after } else { order * delta.weight() };
    shaders.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
    Group {
        count: shaders.len(),
        distinct: members.iter().filter(|figures| figures.is_first).count(),
        absolute: spread(difference),
        relative: spread(fraction),
        shaders,
    }
}

fn confidence(affected: &[Figures], measure: &Measure) -> Confidence {
    let count = affected.len() as f64;
    let quantile = StudentsT::new(0.0, 1.0, count - 1.0).expect("a sample has several values").inverse_cdf(0.975);
    let interval = |change: fn(&Figures) -> f64| {
        let changes = Vec::from_iter(affected.iter().map(change));
        let mean = sample::mean(&changes);
        let margin = quantile * sample::variance(&changes).sqrt() / count.sqrt();
        [mean - margin, mean + margin]
    };
    let value = interval(difference);
    let relative = interval(fraction);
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
    Confidence { value, relative, verdict }
}
