//! Conditions that fail a report: limits on a change, and budgets.
//!
//! A gate sees every shader, also those that the statistics set aside. Unrolling a loop is no excuse for lost occupancy.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::delta::figure;
use super::input::Measure;
use super::key::Key;
use super::pairs::Pairs;
use super::speed::pass_of;
use super::summary::{change, totals, worsening};
use crate::corpus::budget::Budget;

/// A total has as many offenders as shaders were hurt. The report's lists have the rest.
const OFFENDERS_OF_A_TOTAL: usize = 10;

#[derive(Clone, Debug)]
pub enum Gate {
    Limit(Limit),
    Budget(Budget),
    /// Only what every gate implies: that no shader stopped compiling, and no new one fails.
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

#[derive(Serialize)]
pub struct Offender<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub detail: String,
}

/// What one gate found on one target.
#[derive(Serialize)]
pub struct Outcome<'a> {
    pub gate: String,
    pub tripped: bool,
    /// It has neither passed nor tripped, since it had no shader to look at.
    pub skipped: bool,
    /// How many shaders it has looked at, and for how many it lacked a figure or a counterpart.
    pub compared: usize,
    pub not_compared: usize,
    pub detail: String,
    /// The worst first.
    pub offenders: Vec<Offender<'a>>,
    /// Whether the target has the measure. SPIR-V has no registers.
    #[serde(skip)]
    pub applies: bool,
    /// Those of a budget that it could not check, and that trip it unless it has checked others.
    #[serde(skip)]
    unchecked: Vec<Offender<'a>>,
}

/// What a gate has to say, and who tripped it.
#[derive(Default)]
struct Findings<'a> {
    detail: String,
    compared: usize,
    not_compared: usize,
    offenders: Vec<Offender<'a>>,
    unchecked: Vec<Offender<'a>>,
    lacks_measure: bool,
}

impl Findings<'_> {
    fn without_measure(name: &str, not_compared: usize) -> Self {
        Self { detail: format!("no shader has {name}"), not_compared, lacks_measure: true, ..Self::default() }
    }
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

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit(limit) => f.write_str(&limit.text),
            Self::Lost => f.write_str("lost"),
            Self::Budget(budget) => budget.fmt(f),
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

    pub(super) fn check<'a>(&self, pairs: &Pairs<'a>) -> Result<Outcome<'a>> {
        let name = self.measure().unwrap_or_default();
        let measure = pairs.after.side.measures.iter().find(|each| each.is_named(name));
        let findings = match (self, measure) {
            (Self::Limit(limit), _) if pass_of(name) == Some("*") => limit.check_each_pass(pairs)?,
            (Self::Limit(limit), Some(measure)) if pairs.have(&measure.name) => limit.check(pairs, measure)?,
            (Self::Budget(budget), Some(measure)) => budget.check(pairs, measure)?,
            (Self::Lost, _) => failed_to_compile(pairs),
            _ => Findings::without_measure(name, shaders_in(pairs)),
        };
        let Findings { mut detail, compared, not_compared, offenders, unchecked, lacks_measure } = findings;
        if not_compared > 0 {
            detail += &format!("; {not_compared} not compared");
        }
        Ok(Outcome {
            gate: self.to_string(),
            tripped: !offenders.is_empty(),
            skipped: offenders.is_empty() && compared == 0,
            compared,
            not_compared,
            detail,
            offenders,
            applies: !lacks_measure,
            unchecked,
        })
    }
}

/// Trips each budget that has found no figure on any target: its shaders are gone, or have no such measure. One whose
/// measure no shader at all has is the caller's to refuse.
pub(super) fn fail_unchecked_budgets(mut outcomes: Vec<&mut Outcome>) {
    outcomes.sort_by(|one, other| one.gate.cmp(&other.gate));
    for of_gate in outcomes.chunk_by_mut(|one, other| one.gate == other.gate) {
        if of_gate.iter().all(|outcome| outcome.skipped) && of_gate.iter().any(|outcome| outcome.applies) {
            for outcome in of_gate.iter_mut().filter(|outcome| !outcome.unchecked.is_empty()) {
                outcome.offenders = std::mem::take(&mut outcome.unchecked);
                outcome.tripped = true;
                outcome.skipped = false;
            }
        }
    }
}

/// Those of either side.
fn shaders_in(pairs: &Pairs) -> usize {
    pairs.shared.len() + pairs.unmatched.count()
}

fn failed_to_compile<'a>(pairs: &Pairs<'a>) -> Findings<'a> {
    let unmatched = &pairs.unmatched;
    let lost = unmatched.lost.iter().filter(|lost| !lost.removed);
    let mut offenders = Vec::from_iter(
        lost.map(|lost| Offender { shader: lost.shader, detail: lost.reason.unwrap_or("missing").to_owned() }),
    );
    let mut detail = format!("{} stopped compiling", offenders.len());
    if !unmatched.new_failures.is_empty() {
        detail += &format!(", {} new and failing", unmatched.new_failures.len());
    }
    offenders
        .extend(unmatched.new_failures.iter().map(|new| Offender { shader: &new.key, detail: new.reason.clone() }));
    let not_compared = unmatched.still_failing.len() + unmatched.not_rerun;
    Findings { detail, compared: shaders_in(pairs) - not_compared, not_compared, offenders, ..Findings::default() }
}

impl Limit {
    fn check_each_pass<'a>(&self, pairs: &Pairs<'a>) -> Result<Findings<'a>> {
        let mut all = Findings::default();
        let mut checked = 0;
        let mut details = Vec::new();
        let is_pass = |measure: &&Measure| pass_of(&measure.name).is_some() && pairs.have(&measure.name);
        for measure @ Measure { name, .. } in pairs.after.side.measures.iter().filter(is_pass) {
            let Findings { detail, compared, offenders, .. } = self.check(pairs, measure)?;
            checked += usize::from(compared > 0);
            all.compared = all.compared.max(compared);
            details.extend((!offenders.is_empty()).then(|| format!("{name} {detail}")));
            all.offenders.extend(
                offenders.into_iter().map(|each| Offender { detail: format!("{name} {}", each.detail), ..each }),
            );
        }
        if checked == 0 {
            return Ok(Findings::without_measure(&self.measure, shaders_in(pairs)));
        }
        let detail = if details.is_empty() { format!("{checked} passes within the limit") } else { details.join("; ") };
        Ok(Findings { detail, not_compared: shaders_in(pairs) - all.compared, ..all })
    }

    fn check<'a>(&self, pairs: &Pairs<'a>, measure: &Measure) -> Result<Findings<'a>> {
        if self.sign.is_some_and(|sign| sign != measure.worse()) && self.allowed != 0.0 {
            let (better, sign) = if measure.higher_is_better { ("higher", '-') } else { ("lower", '+') };
            bail!(
                "--fail-on {}: {better} is better for {}, so its limit is written with {sign}",
                self.text,
                measure.name
            );
        }
        let known = Vec::from_iter(pairs.figures(&measure.name, &pairs.shared));
        if known.is_empty() {
            return Ok(Findings::without_measure(&format!("{} on both sides", measure.name), shaders_in(pairs)));
        }
        let hurt = known.iter().filter(|figures| worsening(measure, figures) > 0.0);
        let mut hurt = Vec::from_iter(hurt.map(|figures| change(pairs, figures)));
        hurt.sort_by(|one, other| other.delta.weight().abs().total_cmp(&one.delta.weight().abs()));
        // Without a division, 100 -> 101 is exactly 1%.
        let is_too_much = |before: f64, after: f64| {
            let worse = (after - before) * measure.worse();
            if self.is_percent { worse * 100.0 > before.abs() * self.allowed } else { worse > self.allowed }
        };
        let detail = if self.each_shader {
            hurt.retain(|change| is_too_much(change.delta.before, change.delta.after));
            format!("{} of {} past the limit", hurt.len(), known.len())
        } else {
            let total = totals(&known);
            hurt.truncate(if is_too_much(total.before, total.after) { OFFENDERS_OF_A_TOTAL } else { 0 });
            format!("total {total}")
        };
        let offenders = hurt.iter().map(|change| Offender { shader: change.shader, detail: change.delta.to_string() });
        Ok(Findings {
            detail,
            compared: known.len(),
            not_compared: shaders_in(pairs) - known.len(),
            offenders: offenders.collect(),
            ..Findings::default()
        })
    }
}

impl Budget {
    fn check<'a>(&self, pairs: &Pairs<'a>, measure: &Measure) -> Result<Findings<'a>> {
        let side = pairs.after.side;
        let name = &measure.name;
        let covers = self.matcher();
        let is_covered = |key: &Key| covers(&key.file);
        let values = side.values.figures(name);
        let rows = pairs.current.iter().map(|&row| (&side.keys[row], values[row]));
        let mut shaders = Vec::from_iter(rows);
        let lacks_measure = !shaders.is_empty() && shaders.iter().all(|(_, value)| value.is_nan());
        if !lacks_measure {
            let matches = Budget { exempt: Vec::new(), ..self.clone() }.matcher();
            self.check_glob(pairs, |key| matches(&key.file))?;
        }
        shaders.retain(|(key, _)| is_covered(key));

        // A pass that has not run on a shader has done no work there.
        let blank = shaders.iter().filter(|(_, value)| value.is_nan() && pass_of(name).is_none());
        let mut without_figures =
            Vec::from_iter(blank.map(|&(shader, _)| Offender { shader, detail: format!("it has no {name}") }));
        let failed = pairs.failures.iter().filter(|failure| is_covered(&failure.key));
        without_figures.extend(failed.map(|failure| Offender { shader: &failure.key, detail: failure.reason.clone() }));
        if lacks_measure {
            let findings = Findings::without_measure(name, without_figures.len());
            return Ok(Findings { unchecked: without_figures, ..findings });
        }

        let mut unchecked = gone(pairs, is_covered);
        if self.excuses_old_failures {
            let old = FxHashSet::from_iter(pairs.unmatched.still_failing.iter().map(|failure| &failure.key));
            unchecked.extend(without_figures.extract_if(.., |offender| old.contains(offender.shader)));
        }
        let not_compared = without_figures.len() + unchecked.len();

        shaders.retain(|(_, value)| !value.is_nan());
        let compared = shaders.len();
        shaders.retain(|&(_, value)| !self.relation.holds(value, self.bound));
        shaders.sort_by(|one, other| (other.1 - self.bound).abs().total_cmp(&(one.1 - self.bound).abs()));
        let mut detail = format!("{} of {compared} outside the budget", shaders.len());
        if !without_figures.is_empty() {
            detail += &format!(", {} without a figure", without_figures.len());
        }
        let offender = |&(shader, value)| Offender { shader, detail: format!("{name} {}", figure(value)) };
        let offenders = shaders.iter().map(offender).chain(without_figures).collect();
        Ok(Findings { detail, compared, not_compared, offenders, unchecked, lacks_measure })
    }

    /// A misspelt glob would pass for ever. One that only a rerun leaves out is fine.
    fn check_glob(&self, pairs: &Pairs, is_covered: impl Fn(&Key) -> bool) -> Result<()> {
        let keys = || {
            let sides = [pairs.after.side, pairs.before.side].into_iter();
            sides.flat_map(|side| side.keys.iter().chain(side.failures.iter().map(|failure| &failure.key)))
        };
        ensure!(
            keys().any(is_covered),
            "the budget {} matches no file; files have names such as {}",
            Gate::Budget(self.clone()),
            crate::support::printable(keys().next().map_or("", |key| &key.file))
        );
        Ok(())
    }
}

/// The shaders that a budget covered in the earlier side, and that have left it.
fn gone<'a>(pairs: &Pairs<'a>, is_covered: impl Fn(&Key) -> bool) -> Vec<Offender<'a>> {
    let removed = pairs.unmatched.lost.iter().filter(|lost| lost.reason.is_none() && is_covered(lost.shader));
    let removed = removed.map(|lost| Offender { shader: lost.shader, detail: "it is gone".to_owned() });
    let moved = pairs.unmatched.renamed.iter().filter(|it| is_covered(it.before) && !is_covered(it.after));
    let moved = moved.map(|it| Offender { shader: it.before, detail: format!("it is now {}", it.after) });
    removed.chain(moved).collect()
}
