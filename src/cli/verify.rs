//! `shadermill verify`, which `compile --verify` runs too.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::inputs::{CorpusArgs, SourceArgs, progress_bar};
use super::options::CompilerArgs;
use super::summary::{check_any_unit, describe, plural};
use super::warnings::Warnings;
use crate::back::Target;
use crate::check::module::Runners;
use crate::check::verifier::Verifier;
use crate::check::verify::{Differing, Drift, Mismatch, NO_WITNESS, NOT_EMULATED, Report, Settings, Steps, Verdict};
use crate::check::vulkan::Driver;
use crate::check::witness::Radv;
use crate::corpus::discover::{Corpus, Input};
use crate::corpus::load::Loader;
use crate::corpus::units::Unit;
use crate::pipeline::Options;
use crate::run::names::output_path;
use crate::run::recovery::{Crashes, Flight, Step, for_each_input};
use crate::run::remarks::Remarks;
use crate::support::error;
use crate::support::error::Status;
use crate::support::guarded;
use crate::support::output::write_file;
use crate::support::printable;

const EXAMPLES: &str = "Examples:
  shadermill verify datasets/shaders
  shadermill verify datasets/shaders -t gfx1100 --against radv
  shadermill verify blur.comp -t gfx1030 --wave 32 --seed 7 --effort 10 -v";

pub const DRIVERS_ARE_WITNESSES: &str =
    "a driver is no target of this check. `verify -t gfx1030 --against radv` runs RADV's code beside ours";

/// Run each unit before and after compilation on seeded inputs, and compare
///
/// With exact floats, the unoptimized IR, the final IR and the emulated machine code must agree bit for bit. With the
/// default floats the machine code must equal the final IR, and that may drift only as far as rounding explains.
/// A unit that no input can judge is skipped, with the reason.
/// With -t spirv, the original and the optimized module run on a Vulkan driver, such as lavapipe.
/// The exported functions of a module run natively and on the interpreter.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to compile for; may be repeated [default: gfx1030 for shaders, x86-64 for modules]
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<Target>,
    /// Also run this compiler's code for each shader on the emulator, and compare what it stores and exports
    #[arg(long, value_name = "COMPILER", ignore_case = true)]
    against: Option<Peer>,
    /// The folder to save a reproducer of each mismatch in
    #[arg(short, long, value_name = "DIR", default_value = "mismatches")]
    output: PathBuf,
    /// Draw other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How long to search for inputs that reach more of each shader
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    effort: u64,
    /// Print a line for every unit, and not only for those that fail
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    #[command(flatten)]
    compiler: CompilerArgs,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Peer {
    /// Mesa's Vulkan driver for AMD, which needs no GPU
    Radv,
}

/// A verification of a corpus.
pub struct Verification<'a> {
    pub corpus: &'a Corpus,
    pub source: &'a SourceArgs,
    pub targets: &'a [Target],
    pub options: &'a Options,
    pub settings: Settings,
    pub against_radv: bool,
    pub reproducers: &'a Path,
    pub verbose: bool,
    /// Whether to print the warnings, which `compile` has printed already.
    pub warns: bool,
    pub strict: bool,
    /// What earlier starts of this process have found.
    pub crashes: Option<&'a Crashes>,
}

struct Finding<'a> {
    file: &'a str,
    /// What tells the unit from the others of its file.
    label: String,
    report: error::Result<Report>,
    reproducer: PathBuf,
    remarks: Remarks,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    unsupported: usize,
    skipped: BTreeMap<String, usize>,
    drifted: usize,
    instructions: u64,
    executed: u64,
    steps: Steps,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let options = args.compiler.options(&args.targets)?;
    if let Some(target) = args.targets.iter().find(|target| target.is_driver()) {
        bail!("-t {}: {DRIVERS_ARE_WITNESSES}", target.name());
    }
    if args.against.is_some() {
        let is_all_amd = args.targets.iter().all(|target| matches!(target, Target::Amd(_)));
        ensure!(is_all_amd, "--against radv is for the AMD targets");
        ensure!(!options.link, "--against radv compares each stage alone, so it cannot go with --link");
    }
    let corpus = args.corpus.discover(&args.source)?;
    let mut targets = args.targets.clone();
    targets.sort_unstable();
    targets.dedup();
    let job = Verification {
        corpus: &corpus,
        source: &args.source,
        targets: &targets,
        options: &options,
        settings: Settings { seed: args.seed, effort: args.effort },
        against_radv: args.against.is_some(),
        reproducers: &args.output,
        verbose: args.verbose,
        warns: true,
        strict: args.corpus.strict,
        crashes: args.corpus.crashes.as_ref(),
    };
    Ok(ExitCode::from(u8::from(!job.run()?)))
}

/// Names the Vulkan driver, or fails with how to get one.
pub fn announce_driver() -> Result<()> {
    Ok(writeln!(io::stdout(), "Driver: {}", Driver::default().about()?.name)?)
}

fn share(executed: u64, instructions: u64) -> String {
    format!("{executed} of {instructions} instructions ({:.1}%)", 100.0 * executed as f64 / instructions.max(1) as f64)
}

/// Our instructions and our modelled cycles, beside the driver's.
fn ratios(Steps { ours, theirs, our_cycles, their_cycles }: Steps) -> Option<[String; 2]> {
    let ratio = |ours: u64, theirs: u64, what: &str| format!("{:.2}x the driver's {what}", ours as f64 / theirs as f64);
    (theirs > 0).then(|| [ratio(ours, theirs, "instructions"), ratio(our_cycles, their_cycles, "cycles")])
}

impl Verification<'_> {
    /// Prints what it finds, and tells whether nothing failed.
    pub fn run(&self) -> Result<bool> {
        if self.targets.contains(&Target::Spirv) {
            announce_driver()?;
        }
        for target in if self.targets.is_empty() { &[Target::GFX1030] } else { self.targets } {
            if let (&Target::Amd(generation), true) = (target, self.against_radv) {
                writeln!(io::stdout(), "Driver: {}", Radv::name(generation)?)?;
            }
        }
        let progress = progress_bar(self.corpus);
        let runners = Runners::default();
        let crashes = self.crashes.cloned().unwrap_or_default();
        let mut tally = Tally::default();
        let mut warnings = Warnings::default();
        let mut done = 0;
        for_each_input(
            &self.corpus.inputs,
            0,
            Some(&crashes),
            || {
                let verifier = Verifier::new(self.options, self.settings, &runners).against_radv(self.against_radv);
                (self.source.loader().for_compiler(self.options), verifier)
            },
            |(loader, verifier), batch| {
                batch.iter().map(|(input, flight)| self.verify_input(loader, verifier, input, flight)).collect()
            },
            |input, findings| {
                let is_unprinted = crashes.is_unprinted(done);
                done += 1;
                for finding in findings {
                    warnings.add(&input.name, &finding.remarks);
                    let (line, has_failed) = tally.add(finding);
                    if is_unprinted && (has_failed || self.verbose) {
                        progress.suspend(|| writeln!(io::stdout(), "{}", printable(&line)))?;
                    }
                }
                progress.inc(input.size);
                Ok(())
            },
        )?;
        progress.finish_and_clear();
        check_any_unit(tally.compiled() + tally.failed + tally.unsupported)?;
        if self.warns {
            warnings.print(self.options);
        }
        tally.print()?;
        // That nothing has compiled is no success.
        let strict = self.strict || tally.compiled() == 0;
        Ok(tally.failed == 0 && !(strict && tally.unsupported > 0))
    }

    fn verify_input<'a>(
        &self,
        loader: &mut Loader,
        verifier: &mut Verifier,
        input: &'a Input,
        flight: &Flight,
    ) -> Result<Vec<Finding<'a>>> {
        let modules = flight.load(loader, input);
        verifier.linker.is_paused = flight.enter(Step::Link).is_err();
        let mut findings = Vec::new();
        for unit in verifier.linker.units(input, &modules) {
            for target in unit.targets(self.targets) {
                let entry = if unit.entry == "main" { "" } else { &unit.entry };
                let mut label = vec![unit.variant, unit.stage, entry, target.name()];
                label.retain(|part| !part.is_empty());
                let parts = [unit.variant, &unit.entry, unit.stage, target.name()];
                let parts = &parts[usize::from(unit.variant.is_empty())..];
                let reproducer = self.reproducers.join(output_path(&input.name, parts));

                let entered = flight.enter(Step::Row(findings.len()));
                let (report, mut files) = match entered.and_then(|_| guarded(|| verifier.verify(&unit, target))) {
                    Ok((report, files)) => (Ok(report), files),
                    Err(error) => (Err(error), Vec::new()),
                };
                if let Ok(Report { verdict: Verdict::Failed(mismatch), .. }) = &report {
                    let command = self.command(input, &unit, target, mismatch);
                    files.push(("mismatch.txt".to_owned(), format!("{}\n{mismatch}\n\n{command}\n", input.name)));
                }
                files.iter().try_for_each(|(name, text)| write_file(&reproducer.join(name), text.as_bytes()))?;
                let remarks = Remarks::of(&unit, None, self.options);
                findings.push(Finding { file: &input.name, label: label.join(" "), report, reproducer, remarks });
            }
        }
        Ok(findings)
    }

    /// What shows a mismatch again, from within its reproducer.
    fn command(&self, input: &Input, unit: &Unit, target: Target, mismatch: &Mismatch) -> String {
        let Settings { seed, effort } = self.settings;
        let is_module = matches!(target, Target::X86(_));
        let is_radv = mismatch.differing == Differing::Radv;
        let file = if is_module || target == Target::Spirv || is_radv {
            std::path::absolute(input.path()).unwrap_or_default()
        } else {
            "0-unoptimized.ir".into()
        };
        let mut words =
            vec![format!("shadermill verify {} -t {} --seed {seed} --effort {effort}", file.display(), target.name())];
        let cpu = clap::ValueEnum::to_possible_value(&self.options.cpu).filter(|_| is_module);
        words.extend(cpu.map(|cpu| format!("--cpu {}", cpu.get_name())));
        words.extend(is_radv.then(|| "--against radv".to_owned()));
        words.extend(mismatch.is_exact.then(|| "--exact-float".to_owned()));
        words.extend(self.options.unoptimized.then(|| "-O0".to_owned()));
        words.extend(unit.subgroup_size.or(self.options.wave_size.map(u32::from)).map(|size| format!("--wave {size}")));
        words.extend(self.options.disabled.iter().map(|name| format!("--disable {name}")));
        words.join(" ")
    }
}

impl Tally {
    fn compiled(&self) -> usize {
        self.passed + self.skipped.values().sum::<usize>()
    }

    /// Gives the finding's line, and whether it is a failure.
    fn add(&mut self, Finding { file, label, report, reproducer, .. }: Finding) -> (String, bool) {
        let report = match report {
            Ok(report) => report,
            Err(error) => {
                let has_failed = error.status != Status::Unsupported;
                self.failed += usize::from(has_failed);
                self.unsupported += usize::from(!has_failed);
                return (describe(file, &label, &error), has_failed);
            }
        };
        self.instructions += report.instructions;
        self.executed += report.executed;
        self.steps += report.steps;
        match report.verdict {
            Verdict::Passed(drift) => {
                self.passed += 1;
                self.drifted += usize::from(drift != Drift::None);
                let note = if drift == Drift::None { "" } else { "; drifts by rounding" };
                let beside =
                    |[instructions, cycles]: [String; 2]| format!("; modelled {cycles}; executed {instructions}");
                let ratio = ratios(report.steps).map_or(String::new(), beside);
                (
                    format!("passed: {file} ({label}): {}{note}{ratio}", share(report.executed, report.instructions)),
                    false,
                )
            }
            Verdict::Failed(mismatch) => {
                self.failed += 1;
                (format!("mismatch: {file} ({label}): {}; see {}", mismatch, reproducer.display()), true)
            }
            Verdict::Skipped(reason) => {
                let line = format!("skipped: {file} ({label}): {reason}");
                let kind = [NOT_EMULATED, NO_WITNESS].into_iter().find(|kind| reason.starts_with(kind));
                *self.skipped.entry(kind.map_or(reason, str::to_owned)).or_default() += 1;
                (line, false)
            }
        }
    }

    fn print(&self) -> io::Result<()> {
        let mut out = io::stdout().lock();
        let unsupported = ("the compiler doesn't support it", self.unsupported);
        let reasons = self.skipped.iter().map(|(reason, &count)| (reason.as_str(), count)).chain([unsupported]);
        for (reason, count) in reasons.filter(|&(_, count)| count > 0) {
            writeln!(out, "Skipped {}: {reason}", plural(count, "unit"))?;
        }
        if self.drifted > 0 {
            writeln!(
                out,
                "Default floats drift in {}, no further than rounding explains",
                plural(self.drifted, "unit")
            )?;
        }
        writeln!(out, "Executed {}", share(self.executed, self.instructions))?;
        if let Some([instructions, cycles]) = ratios(self.steps) {
            writeln!(out, "Modelled {cycles}\nExecuted {instructions}")?;
        }
        let skipped = self.unsupported + self.skipped.values().sum::<usize>();
        writeln!(out, "{} passed, {} failed, {skipped} skipped", self.passed, self.failed)
    }
}
