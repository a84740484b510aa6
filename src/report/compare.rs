//! Puts a report together: one comparison for each target.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::applications::Applications;
use super::blame::Blame;
use super::delta::Delta;
use super::edits::Edits;
use super::gate::{Gate, Outcome, fail_unchecked_budgets};
use super::input::{CODE_HASH, CPU_TIME, Failure, INPUT_HASH, Measure, OPEN_CONSTANTS, Origin, Side, WAVE_SIZE};
use super::key::Key;
use super::overview::Overview;
use super::pairs::{Figures, Pair, Pairs};
use super::sample;
use super::selection::Selection;
use super::speed::{Throughput, Work, compare_throughput, compare_work};
use super::standing::{Standing, leading_measures};
use super::summary::Summary;
use super::unmatched::{Lost, Renamed};

const LOOPS: &str = "loops";

#[derive(Default)]
pub struct Settings {
    /// None, one for both sides, or one for each.
    pub targets: Vec<String>,
    /// All but times, if it is empty.
    pub measures: Vec<String>,
    pub stage: Option<String>,
    pub ignore_loops: bool,
    pub ignore_wave_size: bool,
    pub unique: bool,
    pub partial: bool,
    pub blame: bool,
    pub gates: Vec<Gate>,
    /// How many of the last gates are a manifest's budgets. Those hold only for the targets that have their measure.
    pub budgets: usize,
    /// For a run alone: how long its rankings are.
    pub overview: Option<usize>,
}

#[derive(Serialize)]
pub struct Report<'a> {
    pub before: &'a str,
    pub after: &'a str,
    pub passed: bool,
    /// What may make the comparison unfair.
    pub warnings: Vec<String>,
    pub comparisons: Vec<Comparison<'a>>,
    /// Empty unless both sides are runs of `bench`.
    pub throughput: Vec<Throughput>,
}

#[derive(Serialize)]
pub struct Comparison<'a> {
    pub before_target: &'a str,
    pub after_target: &'a str,
    /// Shaders that compile on both sides, and how many of them are not copies.
    pub shared: usize,
    pub distinct: usize,
    /// Whether the figures count copies once.
    pub unique: bool,
    pub not_rerun: usize,
    /// Set aside from every measure but `loops`.
    pub loops_changed: usize,
    /// Set aside from every measure.
    pub wave_size_changed: Vec<&'a Key>,
    /// How many have other code or figures, and how many another source.
    pub changed: usize,
    pub edited: usize,
    #[serde(flatten)]
    pub standing: Standing<'a>,
    /// The measures that were asked for, or else the usual ones that both sides have.
    #[serde(skip)]
    pub leading: Vec<&'a str>,
    pub measures: Vec<Summary<'a>>,
    pub lost: Vec<Lost<'a>>,
    pub gained: Vec<&'a Key>,
    /// Shaders that are new, and do not compile.
    pub new_failures: Vec<&'a Failure>,
    /// Shared shaders whose file has moved, or whose variant has another name.
    pub renamed: Vec<Renamed<'a>>,
    /// Other code with the same figures.
    pub code_only: Vec<Recoded<'a>>,
    /// Another source with the same code.
    pub edited_only: Vec<Unaffected<'a>>,
    #[serde(flatten)]
    pub source_blame: Edits,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overview: Option<Overview<'a>>,
    pub cpu_seconds: Option<Delta>,
    /// For each pass, and then in all.
    pub work: Vec<Work<'a>>,
    pub blame: Blame<'a>,
    pub gates: Vec<Outcome<'a>>,
}

#[derive(Serialize)]
pub struct Recoded<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    #[serde(skip)]
    pub row: usize,
}

#[derive(Serialize)]
pub struct Unaffected<'a> {
    #[serde(flatten)]
    pub shader: &'a Key,
    pub open_constants: Option<&'a str>,
}

pub fn compare<'a>(before: &'a Side, after: &'a Side, settings: &Settings) -> Result<Report<'a>> {
    let mut warnings = differing_options(before, after);
    let selections = super::targets::choose(before, after, &settings.targets, &mut warnings)?;
    let pair = |[one, other]: [Selection<'a>; 2]| Pairs::new(one, other, settings.stage.as_deref(), settings.partial);
    let mut all: Vec<Pairs> = selections.into_iter().map(pair).collect();
    if !all.iter().any(|pairs| has_something_to_say(pairs, settings)) {
        bail!(nothing_in_common(before, after, settings));
    }
    if settings.gates.is_empty() && all.len() > 1 {
        let earlier_targets = before.targets();
        all.retain(|pairs| earlier_targets.contains(pairs.before.target) || !pairs.unmatched.new_failures.is_empty());
    }
    let mut comparisons: Vec<_> =
        all.into_iter().map(|pairs| Comparison::new(pairs, settings, &mut warnings)).collect::<Result<_>>()?;

    let known = || {
        let shared = before.measures.iter().filter(|measure| after.has(&measure.name));
        shared.map(|measure| measure.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let measured = || comparisons.iter().filter(|comparison| comparison.shared > 0);
    if measured().next().is_some() {
        for name in &settings.measures {
            let measure = before.measures.iter().find(|measure| measure.is_named(name));
            let is_there = |summary: &Summary| measure.is_some_and(|measure| measure.name == summary.name);
            let is_reported = measured().any(|comparison| comparison.measures.iter().any(is_there));
            ensure!(is_reported, "-m: no shader has `{name}` on both sides; the measures are {}", known());
        }
        for (index, gate) in settings.gates.iter().enumerate() {
            let mut outcomes = comparisons.iter().flat_map(|each| &each.gates);
            let is_checked = outcomes.any(|each| each.gate == gate.to_string() && each.applies);
            let name = gate.measure().unwrap_or_default();
            let is_budget = index + settings.budgets >= settings.gates.len();
            if is_budget && !is_checked && after.measures.iter().any(|measure| measure.is_named(name)) {
                warnings.push(format!("the budget {gate} is not checked: no shader that is compared has `{name}`"));
                continue;
            }
            ensure!(is_checked, "--fail-on {gate}: no shader has `{name}`; the measures are {}", known());
        }
        let has_measures = measured().any(|comparison| !comparison.measures.is_empty());
        ensure!(has_measures, "{} and {} have no measure in common", before.name, after.name);
    }
    fail_unchecked_budgets(comparisons.iter_mut().flat_map(|comparison| &mut comparison.gates).collect());
    let passed = !comparisons.iter().flat_map(|comparison| &comparison.gates).any(|outcome| outcome.tripped);
    let throughput = compare_throughput(before, after);
    let instructions = |side: &Side| Some(side.run()?.manifest.bench.as_ref()?.input_instructions);
    if !throughput.is_empty() && (instructions(before), before.targets()) != (instructions(after), after.targets()) {
        warnings.push("the runs have other inputs or targets, so their throughputs do not compare".to_owned());
    }
    Ok(Report { before: &before.name, after: &after.name, passed, warnings, comparisons, throughput })
}

/// If everything stopped compiling, that is the news. Two runs that only name their shaders differently have none.
fn has_something_to_say(pairs: &Pairs, settings: &Settings) -> bool {
    let has_losses = pairs.unmatched.lost.iter().any(|lost| lost.reason.is_some());
    let has_budget = settings.gates.iter().any(|gate| matches!(gate, Gate::Budget(_)));
    let failures =
        if has_budget || settings.overview.is_some() { &pairs.failures } else { &pairs.unmatched.new_failures };
    let has_only_failures = pairs.current.is_empty() && !failures.is_empty();
    !pairs.shared.is_empty() || has_losses || has_only_failures
}

/// Other options are often the point of a comparison, so they are no error.
pub fn differing_options(before: &Side, after: &Side) -> Vec<String> {
    let (Some(one), Some(other)) = (before.run(), after.run()) else { return Vec::new() };
    let one = &one.manifest.options;
    let other = &other.manifest.options;
    let describe = |(name, old): (&String, &serde_json::Value)| {
        let new = other.get(name).filter(|&new| new != old)?;
        Some(format!("the runs have different options: {name} is {old} in {} and {new} in {}", before.name, after.name))
    };
    one.iter().filter(|(name, _)| !["validate", "timeout"].contains(&name.as_str())).filter_map(describe).collect()
}

fn nothing_in_common(before: &Side, after: &Side, settings: &Settings) -> String {
    let keys = || before.keys.iter().chain(&after.keys);
    if let Some(stage) = settings.stage.as_ref().filter(|stage| !keys().any(|key| key.has_stage(stage))) {
        let stages: BTreeSet<_> = keys().map(|key| crate::support::printable(&key.stage)).collect();
        return format!("-S: no shader has the stage `{stage}`; the stages are {}", Vec::from_iter(stages).join(", "));
    }
    let example = |side: &Side| match side.keys.iter().min() {
        Some(key) => format!("{} has names such as `{key}`", side.name),
        None => format!("{} has nothing that compiled", side.name),
    };
    format!(
        "{} and {} have no shader in common: {}, and {}. If only the folders differ, compile with --root, or pass \
         --strip-prefix",
        before.name,
        after.name,
        example(before),
        example(after)
    )
}

impl<'a> Comparison<'a> {
    fn new(mut pairs: Pairs<'a>, settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let before = pairs.before.side;
        let after = pairs.after.side;
        for (side, count) in [before, after].into_iter().zip(pairs.repeated).filter(|&(_, count)| count > 0) {
            warnings
                .push(format!("{} repeats the name of a shader in {count} of its rows; one of each counts", side.name));
        }
        let implied = Some(&Gate::Lost).filter(|_| !settings.gates.is_empty());
        let gates = settings.gates.iter().filter(|gate| !matches!(gate, Gate::Lost)).chain(implied);
        let gates = gates.map(|gate| gate.check(&pairs)).collect::<Result<_>>()?;
        let shared = pairs.shared.len();
        let cpu_seconds = cpu_seconds(&pairs);
        let work = compare_work(&pairs);

        mark_copies(&mut pairs);
        let distinct = pairs.shared.iter().filter(|pair| pair.is_first).count();
        let wave_size_changed = set_aside_wave_sizes(&mut pairs, settings, warnings)?;
        if settings.unique {
            pairs.shared.retain(|pair| pair.is_first);
        }

        let has_figures = |side: &Side, name: &str, row: fn(&Pair) -> usize| {
            let figures = side.values.figures(name);
            !figures.is_empty() && pairs.shared.iter().any(|pair| !figures[row(pair)].is_nan())
        };
        let in_both = |Measure { name, .. }: &&Measure| {
            has_figures(before, name, |pair| pair.before) && has_figures(after, name, |pair| pair.after)
        };
        let counts: Vec<&Measure> = before.measures.iter().filter(in_both).filter(|measure| !measure.is_time).collect();
        let named = |name: &String| before.measures.iter().filter(in_both).find(|measure| measure.is_named(name));
        let chosen = if settings.measures.is_empty() {
            counts.clone()
        } else {
            settings.measures.iter().filter_map(named).collect()
        };

        let tests = Vec::from_iter(counts.iter().map(|measure| pairs.figures_differ(&measure.name)));
        let has_other_figures = |pair: &Pair| tests.iter().any(|differ| differ(pair));
        let hashes_differ = pairs.hashes_differ(CODE_HASH);
        // Two tools hash in two ways.
        let has_other_code = |pair: &Pair| before.is_same_kind(after) && hashes_differ(pair);
        let has_changed = |pair: &Pair| has_other_code(pair) || has_other_figures(pair);
        let changed = Vec::from_iter(pairs.shared.iter().copied().filter(has_changed));
        let code_only = changed.iter().filter(|pair| !has_other_figures(pair)).map(|pair| pair.before);
        let inputs_differ = pairs.hashes_differ(INPUT_HASH);
        let edited = Vec::from_iter(
            pairs.shared.iter().copied().filter(|pair| before.is_same_kind(after) && inputs_differ(pair)),
        );
        let constants = after.values.hashes(OPEN_CONSTANTS);
        let unaffected = |pair: &Pair| Unaffected {
            shader: pairs.key(pair.before),
            open_constants: constants.get(pair.after).and_then(Option::as_deref),
        };
        let edited_only = edited.iter().filter(|pair| !has_changed(pair)).map(unaffected).collect();
        let (blame, source_blame) = match (before.run(), after.run()) {
            (Some(one), Some(other)) if settings.blame => {
                let both = || {
                    anyhow::Ok((
                        Blame::new(&pairs, [one, other], &changed)?,
                        Edits::find(&pairs, [one, other], &edited)?,
                    ))
                };
                both().context("cannot tell what differs; --no-blame does without")?
            }
            _ => Default::default(),
        };
        // An unrolled loop is more instructions and less work.
        let loops_differ = pairs.figures_differ(LOOPS);
        let mut comparable = pairs.shared.clone();
        comparable.retain(|pair| settings.ignore_loops || !loops_differ(pair));
        let measures = summarize(&pairs, &comparable, &chosen, &blame, settings);
        let is_asked_for = !settings.measures.is_empty();
        let usual = leading_measures().filter_map(|name| counts.iter().copied().find(|measure| measure.name == name));
        let mut leading = if is_asked_for { chosen } else { usual.collect() };
        if leading.is_empty() {
            leading = counts.clone();
        }
        let standing =
            Standing::new(&pairs, &leading, is_asked_for, |pair| !settings.ignore_loops && loops_differ(pair));
        Ok(Self {
            changed: changed.len(),
            edited: edited.len(),
            standing,
            leading: leading.iter().map(|measure| measure.name.as_str()).collect(),
            edited_only,
            source_blame,
            overview: settings.overview.map(|top| Overview::new(&pairs, top)),
            before_target: pairs.before.target,
            after_target: pairs.after.target,
            shared,
            distinct,
            unique: settings.unique,
            not_rerun: pairs.unmatched.not_rerun,
            loops_changed: pairs.shared.len() - comparable.len(),
            wave_size_changed,
            measures,
            code_only: code_only.map(|row| Recoded { shader: pairs.key(row), row }).collect(),
            lost: pairs.unmatched.lost,
            gained: pairs.unmatched.gained,
            new_failures: pairs.unmatched.new_failures,
            renamed: pairs.unmatched.renamed,
            cpu_seconds,
            work,
            blame,
            gates,
        })
    }
}

/// The report goes into the measures that were asked for, or else into the first that changed.
fn summarize<'a>(
    pairs: &Pairs<'a>,
    comparable: &[Pair],
    measures: &[&'a Measure],
    blame: &Blame,
    settings: &Settings,
) -> Vec<Summary<'a>> {
    let counted = |measure: &Measure| -> Vec<Figures> {
        pairs.figures(&measure.name, if measure.name == LOOPS { &pairs.shared } else { comparable }).collect()
    };
    let summary = |&measure: &&'a Measure| Summary::new(pairs, measure, &counted(measure));
    let mut summaries: Vec<Summary> = measures.par_iter().map(summary).collect();
    let applications = Applications::new(pairs.before.side.keys.iter());
    let changed = summaries.iter_mut().zip(measures).filter(|(summary, _)| summary.has_changes());
    for (summary, measure) in changed.take(settings.measures.len().max(1)) {
        if applications.names.len() > 1 {
            summary.applications = applications.table(measure, summary, &counted(measure));
        }
        summary.suspects = blame.suspects(summary);
    }
    summaries
}

/// The instructions and registers of a wave of 32 say little about those of a wave of 64.
fn set_aside_wave_sizes<'a>(
    pairs: &mut Pairs<'a>,
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<Vec<&'a Key>> {
    let sizes_differ = pairs.figures_differ(WAVE_SIZE);
    let rows = Vec::from_iter(pairs.shared.iter().filter(|pair| sizes_differ(pair)).map(|pair| pair.before));
    if rows.is_empty() || settings.ignore_wave_size {
        return Ok(Vec::new());
    }
    let count = rows.len();
    let all = pairs.shared.len();
    let hint = "--ignore-wave-size compares them all the same";
    let before = &pairs.before.side.name;
    let after = &pairs.after.side.name;
    ensure!(count < all, "every shader has another wave size in {after} than in {before}; {hint}");
    warnings.push(format!("the wave size differs in {count} of {all} shaders, which are set aside; {hint}"));
    pairs.shared.retain(|pair| !sizes_differ(pair));
    Ok(rows.into_iter().map(|row| pairs.key(row)).collect())
}

/// Clears `is_first` in all but the first of a shader's copies.
fn mark_copies(pairs: &mut Pairs) {
    let earlier = identity(pairs.before.side);
    let later = identity(pairs.after.side);
    let mut seen = FxHashSet::with_capacity_and_hasher(pairs.shared.len(), Default::default());
    for pair in &mut pairs.shared {
        pair.is_first = seen.insert([earlier(pair.before), later(pair.after)]);
    }
}

/// What the copies of a shader have in common.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    hashes: [Option<&'a str>; 2],
    /// Their bits. Where a side has no hash of the input, equal figures stand in for it.
    figures: Vec<u64>,
}

fn identity<'a>(side: &'a Side) -> impl Fn(usize) -> Identity<'a> {
    let hashes = [INPUT_HASH, CODE_HASH].map(|name| side.values.hashes(name));
    let measures = side.measures.iter().filter(|measure| !measure.is_time && !side.has(INPUT_HASH));
    let figures = Vec::from_iter(measures.map(|measure| side.values.figures(&measure.name)));
    move |row| Identity {
        hashes: hashes.map(|column| column.get(row)?.as_deref()),
        figures: figures.iter().map(|column| column[row].to_bits()).collect(),
    }
}

/// Of the shared shaders that neither run has reused. shader-db gives only that of the whole run.
fn cpu_seconds(pairs: &Pairs) -> Option<Delta> {
    let earlier = pairs.before.side.values.figures(CPU_TIME);
    let later = pairs.after.side.values.figures(CPU_TIME);
    let is_blank = |times: &[f64], row: usize| times.get(row).is_some_and(|time| time.is_nan());
    let timed = || pairs.shared.iter().filter(|pair| !is_blank(earlier, pair.before) && !is_blank(later, pair.after));
    let seconds = |side: &Side, times: Vec<f64>| match side.source {
        Origin::ShaderDb { cpu_seconds } => cpu_seconds,
        _ => (!times.is_empty()).then(|| sample::sum(&times) / 1e6),
    };
    Some(Delta {
        before: seconds(pairs.before.side, timed().filter_map(|pair| earlier.get(pair.before).copied()).collect())?,
        after: seconds(pairs.after.side, timed().filter_map(|pair| later.get(pair.after).copied()).collect())?,
    })
}
