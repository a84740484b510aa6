//! Checks one compiled shader against its unoptimized IR, with no script. `docs/verify.md` has the rules.
//!
//! `usage` guesses what the inputs mean, `inputs` and `values` draw them, `search` picks the launches worth running,
//! and this module runs each on every engine and has `compare` judge the outcomes. Where float permissions let them
//! differ, `drift` says how far. `against` adds RADV's code to the engines.

mod against;
mod compare;
mod drift;
mod driver;
mod inputs;
mod rays;
mod reproducer;
mod search;
#[cfg(test)]
mod tests;
mod usage;
mod values;

pub use drift::Drift;
pub use driver::{Modules, verify_on_driver};

use against::Against;
use compare::{Difference, compare};
use drift::Run;
use inputs::{Candidate, Kind};
use search::{flaw, search};

use super::interpret::Interpreter;
use super::launch::{Emulated, Engine, Fault, Launch, Outcome, has_fixed_descriptors};
use super::witness::Witness;
use crate::back::Output;
use crate::ir::{Code, Op, Properties, Shader};

/// How many times the steps of the unoptimized IR a later form may take. A 64-bit division is some 200 instructions.
const STEP_FACTOR: u64 = 256;

/// Reasons for a skip that go on, after a colon, with what is particular to the unit.
pub const NOT_EMULATED: &str = "the emulator lacks an instruction of RADV's code";
pub const NO_WITNESS: &str = "RADV gives no code to run";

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
    /// RADV's code, if that is to run beside this build's.
    pub witness: Option<&'a Witness>,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub seed: u64,
    /// Multiplies the limits of the search for launches.
    pub effort: u64,
}

/// What differs from the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Differing {
    /// The IR, from this pass on.
    Pass(&'static str),
    MachineCode,
    /// Our code agrees with the source as we have read it, and RADV's does not.
    Radv,
}

pub struct Mismatch {
    pub is_exact: bool,
    pub differing: Differing,
    pub difference: String,
    /// A rule or an optional pass without which the shader passes.
    pub culprit: Option<String>,
    /// The launch, as text.
    pub inputs: String,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let floats = if self.is_exact { "exact" } else { "default" };
        match self.differing {
            Differing::Pass(pass) => write!(f, "with {floats} floats, after the pass `{pass}`: ")?,
            Differing::MachineCode => write!(f, "with {floats} floats, in the machine code: ")?,
            Differing::Radv => write!(f, "in RADV's code: ")?,
        }
        f.write_str(&self.difference)?;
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
    pub steps: Steps,
}

/// The instructions that our code and the driver's have run, on the launches where both were judged.
#[derive(Clone, Copy, Default)]
pub struct Steps {
    pub ours: u64,
    pub theirs: u64,
    /// What those take by the cost model.
    pub our_cycles: u64,
    pub their_cycles: u64,
}

impl std::ops::AddAssign for Steps {
    fn add_assign(&mut self, other: Steps) {
        self.ours += other.ours;
        self.theirs += other.theirs;
        self.our_cycles += other.our_cycles;
        self.their_cycles += other.their_cycles;
    }
}

impl Report {
    /// One in which nothing has run.
    pub fn new(verdict: Verdict, instructions: u64) -> Self {
        Self { verdict, instructions, executed: 0, steps: Steps::default() }
    }
}

/// The engines of one build.
struct Judge<'a> {
    build: &'a Build<'a>,
    wave_size: u8,
    source: &'a Interpreter<'a>,
    last: Interpreter<'a>,
    machine: Emulated<'a>,
    against: Option<Against<'a>>,
    executed: Vec<bool>,
}

fn exactly(launch: &Launch, expected: &Outcome, actual: &Outcome) -> Result<(), Difference> {
    compare(launch, expected, actual, |_, _| false)
}

type Failure = (Differing, Difference);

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
        exactly(launch, expected, &machine).map_err(|difference| (Differing::MachineCode, difference))?;
        if machine.memory.events().raced && !last.memory.events().raced {
            return Err((Differing::MachineCode, Difference::new("its waves race, and those of the IR don't")));
        }
        if let Some(against) = &mut self.against {
            let source = Run { interpreter: self.source, outcome: source };
            let last = Run { interpreter: &self.last, outcome: &last };
            against.check(candidate, source, last, &machine).map_err(|difference| (Differing::Radv, difference))?;
        }
        self.executed.resize(machine.executed.len(), false);
        self.executed.iter_mut().zip(machine.executed).for_each(|(ever, now)| *ever |= now != 0);
        Ok(drift)
    }

    fn blame(&self, candidate: &Candidate, source: &Outcome, last: Difference) -> Failure {
        let differs = |&(pass, program): &(&'static str, Program)| {
            let interpreter = &Interpreter::new(program.shader, program.function, self.wave_size);
            let later = Run { interpreter, outcome: &interpreter.run(&candidate.launch) };
            self.compare_ir(candidate, source, later).err().map(|difference| (Differing::Pass(pass), difference))
        };
        self.build.passes.iter().find_map(differs).unwrap_or((Differing::MachineCode, last))
    }
}

/// `source` is the unoptimized IR with exact floats. The builds have one wave size.
pub fn verify(source: Program, builds: &[Build], settings: Settings) -> Report {
    let instructions = builds.iter().map(|build| u64::from(build.output.statistics.instructions)).sum();
    let report = |verdict| Report::new(verdict, instructions);
    let Some(wave_size) = builds.first().and_then(|build| build.output.statistics.wave_size).map(|it| it as u8) else {
        return report(Verdict::Skipped("there is no emulator for the target".to_owned()));
    };
    let interpreter = Interpreter::new(source.shader, source.function, wave_size);
    let mut judges = Vec::new();
    for build in builds {
        let Program { shader, function } = build.passes.last().map_or(source, |&(_, program)| program);
        let refused = |differing, fault: Fault| {
            let difference = fault.to_string();
            let mismatch =
                Mismatch { is_exact: build.is_exact, differing, difference, culprit: None, inputs: String::new() };
            report(Verdict::Failed(mismatch))
        };
        let mut machine = match Emulated::new(shader, build.output) {
            Ok(machine) => machine,
            Err(fault) => return refused(Differing::MachineCode, fault),
        };
        machine.keeps_time = build.witness.is_some();
        let against = match build.witness.map(|witness| Against::new(source, witness)).transpose() {
            Ok(against) => against,
            Err(Fault::Unsupported(lacking)) => return report(Verdict::Skipped(format!("{NOT_EMULATED}: {lacking}"))),
            Err(fault) => return refused(Differing::Radv, fault),
        };
        let last = Interpreter::new(shader, function, wave_size);
        judges.push(Judge { build, wave_size, source: &interpreter, last, machine, against, executed: Vec::new() });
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
            let found = judge.check(candidate, outcome).map_err(|(differing, difference)| {
                let inputs = reproducer::describe(&candidate.launch);
                Mismatch {
                    is_exact: judge.build.is_exact,
                    differing,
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
            let against = judges.iter().find_map(|judge| judge.against.as_ref());
            let verdict = match against {
                Some(Against { lacking: Some(lacking), .. }) => Verdict::Skipped(format!("{NOT_EMULATED}: {lacking}")),
                Some(against) if against.steps.theirs == 0 => {
                    Verdict::Skipped("no launch can judge RADV's code".to_owned())
                }
                _ => Verdict::Passed(drift),
            };
            let is_compared = matches!(verdict, Verdict::Passed(_));
            let steps = against.filter(|_| is_compared).map_or(Steps::default(), |against| against.steps);
            Report { verdict, instructions, executed, steps }
        }
    }
}
