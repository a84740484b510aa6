//! Checks optimized SPIR-V against the original, with both on a Vulkan driver.
//!
//! The interpreter only picks the launches, and says which results they leave undefined. A driver rounds as it likes
//! and owes nothing for NaN, so floats need only be near each other, and launches with edge values are left out.
//!
//! With the default floats a driver may drift as it likes, too. So that module is read back, and the interpreter says
//! whether rounding explains its results.

use super::compare::{Difference, compare};
use super::drift::{self, Run};
use super::inputs::{Candidate, Kind};
use super::search::search;
use super::{Differing, Drift, Mismatch, Program, Report, STEP_FACTOR, Settings, Verdict, reproducer};
use crate::check::interpret::Interpreter;
use crate::check::launch::{Engine, Launch, Outcome};
use crate::check::vulkan::{Driver, Loaded, without_contraction};
use crate::ir::{Properties, float};
use crate::support::error::Result;

/// The error that a float of 32 bits may have, and one of 16. It is relative, and below 1 absolute.
const TOLERANCES: [f64; 2] = [1.0 / 4096.0, 1.0 / 128.0];

/// The modules of one entry point.
pub struct Modules<'a> {
    pub entry: &'a str,
    pub original: &'a [u32],
    pub exact: &'a [u32],
    /// With the default floats, unless the options ask for exact ones alone, and the unoptimized IR of that.
    pub default: Option<(&'a [u32], Program<'a>)>,
}

enum Stop {
    Mismatch(Mismatch),
    Skip(String),
}

/// Whether two dwords differ by rounding alone. Small integers look like denormals or NaNs, and must be equal.
fn is_near(right: u32, found: u32, float_sizes: u8) -> bool {
    let as_floats = |shift: u32, bits: u8| {
        let infinity = float::infinity(bits);
        let magnitude = float::sign_bit(bits) - 1;
        let [a, b] = [right, found].map(|word| u64::from(word >> shift) & (2 * magnitude + 1));
        let is_denormal = |word: u64| word & infinity == 0 && word & magnitude != 0;
        let [x, y] = [a, b].map(|word| float::decode(word, bits));
        let is_within = (x - y).abs() <= TOLERANCES[usize::from(bits == 16)] * x.abs().max(1.0);
        a == b
            || [infinity, float::encode(f64::NAN, bits)].contains(&(a & magnitude))
            || is_within && (bits == 16 || !is_denormal(a) && !is_denormal(b))
    };
    float_sizes != 0 && as_floats(0, 32)
        || float_sizes & 16 != 0 && right.max(found) >> 8 != 0 && as_floats(0, 16) && as_floats(16, 16)
}

/// What the driver makes of a launch, as far as the interpreter's outcome is defined.
fn expectation(module: &Loaded, launch: &Launch, source: &Outcome) -> Result<Outcome, Stop> {
    let mut outcome = module.run(launch);
    if let Some(fault) = outcome.fault {
        return Err(Stop::Skip(format!("with the original module, {fault}")));
    }
    outcome.doubts = source.doubts.clone();
    outcome.outputs.retain(|key, _| source.outputs.contains_key(key));
    for (key, words) in &mut outcome.outputs {
        words.iter_mut().zip(&source.outputs[key]).for_each(|(word, known)| word.certainty = known.certainty);
    }
    Ok(outcome)
}

struct Judge<'a> {
    /// Each as the original and the optimized module.
    exact: [Loaded<'a>; 2],
    default: Option<[Loaded<'a>; 2]>,
    /// The same two.
    interpreters: Option<[Interpreter<'a>; 2]>,
    drift: Drift,
}

fn stop(launch: &Launch, is_exact: bool, difference: String) -> Stop {
    let inputs = reproducer::describe(launch);
    Stop::Mismatch(Mismatch { is_exact, differing: Differing::Pass("write"), difference, culprit: None, inputs })
}

impl Judge<'_> {
    fn check(&mut self, candidate: &Candidate, source: &Outcome) -> Result<(), Stop> {
        let launch = &candidate.launch;
        if candidate.kind == Kind::Ordinary {
            self.check_on_driver(launch, source)?;
        }
        let Some([original, optimized]) = &self.interpreters else { return Ok(()) };
        let source = Run { interpreter: original, outcome: source };
        let later = Run { interpreter: optimized, outcome: &optimized.run(launch) };
        let drift = drift::judge(launch, source, later).map_err(|it| stop(launch, false, it.to_string()))?;
        self.drift = self.drift.max(drift);
        Ok(())
    }

    fn check_on_driver(&mut self, launch: &Launch, source: &Outcome) -> Result<(), Stop> {
        let sizes = self.exact[0].float_sizes();
        let nearly =
            |expected: &Outcome, actual: &Outcome| compare(launch, expected, actual, |a, b| is_near(a, b, sizes));
        let mismatch =
            |is_exact, difference: Difference| stop(launch, is_exact, format!("on the driver, {difference}"));
        if let Some([original, optimized]) = &self.default {
            let expected = expectation(original, launch, source)?;
            let actual = optimized.run(launch);
            let Err(difference) = nearly(&expected, &actual) else { return Ok(()) };
            if actual.fault.is_some() {
                return Err(mismatch(false, difference));
            }
            // It is drift if the exact modules agree, and the interpreter can explain its own results.
            self.drift = Drift::Explained;
        }
        let [original, optimized] = &self.exact;
        let expected = expectation(original, launch, source)?;
        let actual = optimized.run(launch);
        let Err(difference) = nearly(&expected, &actual) else { return Ok(()) };
        Err(if nearly(&expected, &original.run(launch)).is_err() {
            Stop::Skip("the driver's results for the original module change from run to run".to_owned())
        } else if nearly(source, &actual).is_ok() {
            Stop::Skip(
                "the driver is wrong for the original module: the interpreter agrees with the optimized one".to_owned(),
            )
        } else {
            mismatch(true, difference)
        })
    }
}

/// `source` is the unoptimized IR in the scalar form, and the report counts its instructions.
pub fn verify_on_driver<'a>(
    driver: &Driver,
    source: Program<'a>,
    modules: &Modules<'a>,
    settings: Settings,
) -> Result<Report> {
    let Program { shader, function } = source;
    let counted = || function.values().filter(|&value| !function.op(value).is(Properties::FLOATING));
    let report = |verdict, executed| Ok(Report { executed, ..Report::new(verdict, counted().count() as u64) });
    let load = |original: &[u32], optimized: &[u32]| -> Result<_> {
        Ok([driver.load(original, modules.entry, shader.stage)?, driver.load(optimized, modules.entry, shader.stage)?])
    };
    let pairs = load(&without_contraction(modules.original), modules.exact).and_then(|exact| {
        Ok((exact, modules.default.map(|(default, _)| load(modules.original, default)).transpose()?))
    });
    let wave_size = driver.about()?.subgroup_size.clamp(4, 64) as u8;
    let interpreter = |program: Program<'a>| Interpreter::new(program.shader, program.function, wave_size);
    let interpreters = modules.default.map(|(_, optimized)| [source, optimized].map(interpreter));
    let mut judge = match pairs {
        Ok((exact, default)) => Judge { exact, default, interpreters, drift: Drift::None },
        Err(error) => return report(Verdict::Skipped(error.message), 0),
    };
    let mut executed = vec![false; function.len()];
    let searched = search(source, wave_size, settings, modules.default.is_some(), |candidate, outcome| {
        candidate.launch.budget = STEP_FACTOR * outcome.steps;
        if candidate.kind != Kind::Edges {
            judge.check(candidate, outcome)?;
        }
        if candidate.kind == Kind::Ordinary {
            executed.iter_mut().zip(&outcome.executed).for_each(|(ever, &now)| *ever |= now != 0);
        }
        Ok(())
    });
    match (searched, counted().filter(|value| executed[value.index()]).count() as u64) {
        (Err(Stop::Mismatch(mismatch)), _) => report(Verdict::Failed(mismatch), 0),
        (Err(Stop::Skip(reason)), _) => report(Verdict::Skipped(reason), 0),
        (Ok(Err(flaw)), _) => report(Verdict::Skipped(flaw.to_owned()), 0),
        (Ok(Ok(())), 0) => report(Verdict::Skipped("no launch without edge values can be judged".to_owned()), 0),
        (Ok(Ok(())), executed) => report(Verdict::Passed(judge.drift), executed),
    }
}
