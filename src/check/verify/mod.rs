//! Checks one compiled shader against its unoptimized IR, with no script. `docs/verify.md` has the rules.
//!
//! `usage` guesses what the inputs mean, `inputs` and `values` draw them, `search` picks the launches worth running,
//! and this module runs each on every engine and has `compare` judge the outcomes. Where float permissions let them
//! differ, `drift` says how far.

mod compare;
mod drift;
mod driver;
mod inputs;
mod reproducer;
mod search;
#[cfg(test)]
mod tests;
mod usage;
mod values;

pub use drift::Drift;
pub use driver::{Modules, verify_on_driver};

use compare::{Difference, compare};
use drift::Run;
use inputs::{Candidate, Kind};
use search::{flaw, search};

use super::interpret::Interpreter;
use super::launch::{Emulated, Engine, Launch, Outcome, has_fixed_descriptors};
use crate::back::Output;
use crate::ir::{Code, Op, Properties, Shader};

/// How many times the steps of the unoptimized IR a later form may take. A 64-bit division is some 200 instructions.
const STEP_FACTOR: u64 = 256;

#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub shader: &'a Shader,
    pub function: &'a Code,
}

/// What one compilation made of a shader.
pub struct Build<'a> {
    /// Whether every pass had to keep every bit.
    pub is_exact: bool,
    /// The IR after each pass, in order.
    pub passes: Vec<(&'static str, Program<'a>)>,
    pub output: &'a Output,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub seed: u64,
    /// Multiplies the limits of the search for launches.
    pub effort: u64,
}

pub struct Mismatch {
    pub is_exact: bool,
    /// The first pass over the IR that differs; `None` if only the machine code does.
    pub pass: Option<&'static str>,
    pub difference: String,
    /// A rule or an optional pass without which the shader passes.
    pub culprit: Option<String>,
    /// The launch, as text.
    pub inputs: String,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let floats = if self.is_exact { "exact" } else { "default" };
        let place = self.pass.map_or("in the machine code".to_owned(), |pass| format!("after the pass `{pass}`"));
        write!(f, "with {floats} floats, {place}: {}", self.difference)?;
        self.culprit.iter().try_for_each(|name| write!(f, "; it passes with --disable {name}"))
    }
}

pub enum Verdict {
    Passed(Drift),
    Failed(Mismatch),
    Skipped(String),
}

pub struct Report {
    pub verdict: Verdict,
    /// The machine instructions of all builds, and those that ran in a launch that was judged.
    pub instructions: u64,
    pub executed: u64,
}

/// The engines of one build.
struct Judge<'a> {
    build: &'a Build<'a>,
    wave_size: u8,
    source: &'a Interpreter<'a>,
    last: Interpreter<'a>,
    machine: Emulated<'a>,
    executed: Vec<bool>,
}

fn exactly(launch: &Launch, expected: &Outcome, actual: &Outcome) -> Result<(), Difference> {
    compare(launch, expected, actual, |_, _| false)
}

/// The pass to blame, and what is wrong.
type Failure = (Option<&'static str>, Difference);

impl Judge<'_> {
    /// Compares a later form of the IR with the source.
    fn compare_ir(&self, candidate: &Candidate, source: &Outcome, later: Run) -> Result<Drift, Difference> {
        let launch = &candidate.launch;
        if self.build.is_exact {
            exactly(launch, source, later.outcome).map(|()| Drift::None)
        } else if candidate.kind == Kind::Edges {
            // The permissions promise nothing for such values.
            Ok(exactly(launch, source, later.outcome).map_or(Drift::Explained, |()| Drift::None))
        } else {
            drift::judge(launch, Run { interpreter: self.source, outcome: source }, later)
        }
    }

    fn check(&mut self, candidate: &Candidate, source: &Outcome) -> Result<Drift, Failure> {
        let launch = &candidate.launch;
        if self.build.is_exact && candidate.kind == Kind::Wide {
            return Ok(Drift::None);
        }
        let last = self.last.run(launch);
        let drift = (self.compare_ir(candidate, source, Run { interpreter: &self.last, outcome: &last }))
            .map_err(|difference| self.blame(candidate, source, difference))?;
        // Drift can lead the final IR where the source never goes: into a race, say.
        let expected = if self.build.is_exact { source } else { &last };
        if flaw(expected).is_some() || candidate.kind == Kind::Wide {
            return Ok(drift);
        }
        let machine = self.machine.run(launch);
        exactly(launch, expected, &machine).map_err(|difference| (None, difference))?;
        if machine.memory.events().raced && !last.memory.events().raced {
            return Err((None, Difference::new("its waves race, and those of the IR don't")));
        }
        self.executed.resize(machine.executed.len(), false);
        self.executed.iter_mut().zip(machine.executed).for_each(|(ever, now)| *ever |= now != 0);
        Ok(drift)
    }

    fn blame(&self, candidate: &Candidate, source: &Outcome, last: Difference) -> Failure {
        let differs = |&(pass, program): &(&'static str, Program)| {
            let interpreter = &Interpreter::new(program.shader, program.function, self.wave_size);
            let later = Run { interpreter, outcome: &interpreter.run(&candidate.launch) };
            self.compare_ir(candidate, source, later).err().map(|difference| (Some(pass), difference))
        };
        self.build.passes.iter().find_map(differs).unwrap_or((None, last))
    }
}

/// `source` is the unoptimized IR with exact floats. The builds have one wave size.
pub fn verify(source: Program, builds: &[Build], settings: Settings) -> Report {
    let instructions = builds.iter().map(|build| u64::from(build.output.statistics.instructions)).sum();
    let report = |verdict| Report { verdict, instructions, executed: 0 };
    let Some(wave_size) = builds.first().and_then(|build| build.output.statistics.wave_size).map(|it| it as u8) else {
        return report(Verdict::Skipped("there is no emulator for the target".to_owned()));
    };
    let interpreter = Interpreter::new(source.shader, source.function, wave_size);
    let mut judges = Vec::new();
    for build in builds {
        let Program { shader, function } = build.passes.last().map_or(source, |&(_, program)| program);
        let machine = match Emulated::new(shader, build.output) {
            Ok(machine) => machine,
            Err(fault) => {
                let is_exact = build.is_exact;
                let difference = fault.to_string();
                return report(Verdict::Failed(Mismatch {
                    is_exact,
                    pass: None,
                    difference,
                    culprit: None,
                    inputs: String::new(),
                }));
            }
        };
        let last = Interpreter::new(shader, function, wave_size);
        judges.push(Judge { build, wave_size, source: &interpreter, last, machine, executed: Vec::new() });
    }
    let has_effect = |op: Op| op.is(Properties::EFFECT) && op != Op::Barrier;
    if !source.function.values().any(|value| has_effect(source.function.op(value))) {
        return report(Verdict::Skipped("it has no store, output or discard".to_owned()));
    } else if !has_fixed_descriptors(source.shader, source.function) {
        return report(Verdict::Skipped("descriptors of different kinds share a binding".to_owned()));
    }

    let mut drift = Drift::None;
    let may_drift = builds.iter().any(|build| !build.is_exact);
    let searched = search(source, wave_size, settings, may_drift, |candidate, outcome| {
        candidate.launch.budget = STEP_FACTOR * outcome.steps;
        for judge in &mut judges {
            let found = judge.check(candidate, outcome).map_err(|(pass, difference)| {
                let inputs = reproducer::describe(&candidate.launch);
                Mismatch {
                    is_exact: judge.build.is_exact,
                    pass,
                    difference: difference.to_string(),
                    culprit: None,
                    inputs,
                }
            })?;
            drift = found.max(drift);
        }
        Ok(())
    });
    match searched {
        Err(mismatch) => report(Verdict::Failed(mismatch)),
        Ok(Err(flaw)) => report(Verdict::Skipped(flaw.to_owned())),
        Ok(Ok(())) if judges.iter().any(|judge| judge.executed.is_empty()) => {
            report(Verdict::Skipped("with inexact floats, no launch can be judged".to_owned()))
        }
        Ok(Ok(())) => {
            let executed = judges.iter().flat_map(|judge| &judge.executed).filter(|&&ran| ran).count() as u64;
            Report { verdict: Verdict::Passed(drift), instructions, executed }
        }
    }
}
