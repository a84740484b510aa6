//! Compiles a unit in the ways that `check::verify` compares, and gathers a reproducer if they differ.

use std::sync::Arc;

use super::module::Runners;
use super::module_verifier::verify_module;
use super::verify::{
    Build, Differing, Mismatch, Modules, NO_WITNESS, Program, Report, Settings, Verdict, verify, verify_on_driver,
};
use super::vulkan::Driver;
use super::witness::{Radv, Witness};
use crate::back::Target;
use crate::back::amd::Executable;
use crate::back::spirv::disassemble;
use crate::corpus::module::Module;
use crate::corpus::units::{Unit, UnitCompiler, units};
use crate::front::spirv::specialize;
use crate::pipeline::{self, Compiled, Options, Snapshot};
use crate::run::link::Linker;
use crate::support::error::{Error, Result};

/// The names and contents of files that show a mismatch.
pub type Reproducer = Vec<(String, String)>;

/// One worker's compilers.
pub struct Verifier<'a> {
    runners: &'a Runners,
    pub linker: Linker,
    driver: Driver,
    /// If its code is to run too.
    radv: Option<Radv>,
    options: Options,
    settings: Settings,
    reader: UnitCompiler,
    /// With exact floats and, unless the options ask for those alone, without.
    compilers: Vec<(bool, UnitCompiler)>,
}

fn program(snapshot: &Snapshot) -> Option<(&'static str, Program<'_>)> {
    let pipeline::Program::Ir(shader, function) = &snapshot.program else { return None };
    // What that pass makes has a meaning only on the hardware, and is checked as machine code.
    (snapshot.pass != crate::back::amd::WRAP).then_some((snapshot.pass, Program { shader, function }))
}

fn build(is_exact: bool, compiled: &Compiled) -> Result<Build<'_>> {
    let output = compiled.result.as_ref().map_err(Clone::clone)?;
    Ok(Build { is_exact, passes: compiled.snapshots.iter().filter_map(program).collect(), output, witness: None })
}

fn compiler(options: Options) -> UnitCompiler {
    UnitCompiler::new(Arc::new(Options { snapshots: true, ..options }))
}

fn reader(options: &Options, exact_float: bool) -> UnitCompiler {
    compiler(Options { unoptimized: true, front_end_only: true, exact_float, ..options.clone() })
}

/// A unit's module with no change but `--specialize`, and the optimized one. `compiler` must take snapshots.
pub fn before_and_after(compiler: &mut UnitCompiler, unit: &Unit) -> Result<[Vec<u32>; 2]> {
    let Compiled { result, snapshots, passed_through, .. } = compiler.compile(unit, Target::Spirv).0;
    if let Some(cause) = passed_through {
        return Err(Error::unsupported(format!("it is passed through: {cause}")));
    }
    let optimized = result?.code;
    let words = unit.as_spirv().ok_or_else(|| Error::unsupported("it holds no SPIR-V"))?;
    let given = snapshots.iter().find_map(program).map_or(&[][..], |(_, read)| &read.shader.carried.specialized);
    let value = |_, id| given.iter().find(|&&(constant, _)| constant == id).map(|&(_, bits)| bits);
    Ok([specialize(words, value)?, optimized])
}

/// The reproducer for a shader on which RADV and we disagree.
fn both_codes(unit: &Unit, read: &Compiled, ours: &Build, theirs: &Witness, mismatch: &mut Mismatch) -> Reproducer {
    let listing = |executable: &Executable| executable.code.text("main").unwrap_or_else(|error| error.message);
    let files = [
        ("inputs.txt", Some(std::mem::take(&mut mismatch.inputs))),
        ("original.spvasm", unit.as_spirv().and_then(|words| disassemble(words).ok())),
        ("0-unoptimized.ir", read.snapshots.first().map(Snapshot::text)),
        ("code.s", Executable::of(ours.output).map(listing)),
        ("radv.s", Some(listing(&theirs.executable))),
    ];
    files.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
}

impl<'a> Verifier<'a> {
    pub fn new(options: &Options, settings: Settings, runners: &'a Runners) -> Self {
        let options = Options { assembly: false, binary: false, ir_snapshots_only: true, ..options.clone() };
        let modes = [true, false].into_iter().filter(|&is_exact| is_exact || !options.exact_float);
        let compilers = modes.map(|exact_float| (exact_float, compiler(Options { exact_float, ..options.clone() })));
        Self {
            compilers: compilers.collect(),
            reader: reader(&options, true),
            linker: Linker::new(&options),
            options,
            settings,
            runners,
            driver: Driver::default(),
            radv: None,
        }
    }

    pub fn against_radv(self, is_wanted: bool) -> Self {
        Self { radv: is_wanted.then(|| Radv::new(self.options.timeout)), ..self }
    }

    fn witness(&mut self, unit: &Unit, ours: &Build) -> Option<Result<Witness>> {
        let radv = self.radv.as_mut()?;
        let executable = Executable::of(ours.output)?;
        let &(_, program) = ours.passes.last()?;
        Some(unit.order_for_driver(&self.options).and_then(|order| radv.witness(&order, program.shader, executable)))
    }

    /// Fails if the unit doesn't compile.
    pub fn verify(&mut self, unit: &Unit, target: Target) -> Result<(Report, Reproducer)> {
        if let (Some(source), Target::X86(width)) = (unit.as_module(), target) {
            return Ok((verify_module(source, width, &self.options, self.settings, self.runners)?, Vec::new()));
        } else if target == Target::Spirv {
            return self.verify_spirv(unit);
        }
        let read = self.reader.compile(unit, target).0;
        let source = build(true, &read)?.passes[0].1;
        let compiled: Vec<_> =
            self.compilers.iter_mut().map(|(is_exact, it)| (*is_exact, it.compile(unit, target).0)).collect();
        let mut builds: Vec<_> = compiled.iter().map(|(is_exact, it)| build(*is_exact, it)).collect::<Result<_>>()?;
        // The same code needs no second run, though it counts twice.
        let copies = builds.len();
        builds.dedup_by(|a, b| a.output.code == b.output.code);
        // The last build has the floats that the driver has.
        let last = builds.len() - 1;
        let witness = self.witness(unit, &builds[last]);
        builds[last].witness = witness.as_ref().and_then(|witness| witness.as_ref().ok());
        let mut report = verify(source, &builds, self.settings);
        if let (Some(Err(error)), Verdict::Passed(_)) = (&witness, &report.verdict) {
            report.verdict = Verdict::Skipped(format!("{NO_WITNESS}: {error}"));
        }
        let weight = (copies / builds.len()) as u64;
        report.instructions *= weight;
        report.executed *= weight;
        let Verdict::Failed(mismatch) = &mut report.verdict else { return Ok((report, Vec::new())) };
        let reproducer = match builds[last].witness.filter(|_| mismatch.differing == Differing::Radv) {
            Some(witness) => both_codes(unit, &read, &builds[last], witness, mismatch),
            None => self.investigate(unit, target, source, mismatch),
        };
        Ok((report, reproducer))
    }

    fn verify_spirv(&mut self, unit: &Unit) -> Result<(Report, Reproducer)> {
        let pairs = self.compilers.iter_mut().map(|(_, compiler)| before_and_after(compiler, unit));
        let pairs: Vec<_> = pairs.collect::<Result<_>>()?;
        let [original, exact] = &pairs[0];
        let default = pairs.get(1).map(|[_, optimized]| &optimized[..]);
        // The launches come from the interpreter, which runs the scalar form.
        let read = self.reader.compile(unit, Target::GFX1030).0;
        let skipped = |reason: &str| Ok((Report::new(Verdict::Skipped(reason.to_owned()), 0), Vec::new()));
        let Some((_, source)) = read.snapshots.first().and_then(program) else {
            return skipped("the interpreter, which picks the inputs, lacks its stage or an instruction");
        };
        let read_back = default.map_or(Vec::new(), |words| self.read_back(words, unit));
        let optimized = read_back.first().and_then(program).map(|(_, program)| program);
        if default.is_some() && optimized.is_none() {
            return skipped("the interpreter, which judges drift, lacks an instruction of the optimized module");
        }
        let modules = Modules { entry: &unit.entry, original, exact, default: default.zip(optimized) };
        let mut report = verify_on_driver(&self.driver, source, &modules, self.settings)?;
        let Verdict::Failed(mismatch) = &mut report.verdict else { return Ok((report, Vec::new())) };
        let text = |words| disassemble(words).unwrap_or_else(|error| error.message);
        let files = [
            ("inputs.txt", std::mem::take(&mut mismatch.inputs)),
            ("original.spvasm", text(original)),
            ("optimized.spvasm", text(default.filter(|_| !mismatch.is_exact).unwrap_or(exact))),
        ];
        Ok((report, files.map(|(name, text)| (name.to_owned(), text)).into()))
    }

    /// Reads the entry point of `unit` from a module that was written for it.
    fn read_back(&mut self, words: &[u32], unit: &Unit) -> Vec<Snapshot> {
        let module = Module::binary(words.to_vec());
        let same = units(&module).into_iter().find(|it| it.entry == unit.entry && it.stage == unit.stage);
        same.map_or(Vec::new(), |same| self.reader.compile(&same, Target::GFX1030).0.snapshots)
    }

    fn investigate(&self, unit: &Unit, target: Target, source: Program, mismatch: &mut Mismatch) -> Reproducer {
        let options = Options { exact_float: mismatch.is_exact, ..self.options.clone() };
        let passes_without = |names: &[String]| {
            let disabled = [&options.disabled[..], names].concat();
            let compiled = compiler(Options { disabled, ..options.clone() }).compile(unit, target).0;
            let report = build(mismatch.is_exact, &compiled).map(|build| verify(source, &[build], self.settings));
            matches!(report, Ok(Report { verdict: Verdict::Passed(_), .. }))
        };
        let read = reader(&options, mismatch.is_exact).compile(unit, target).0;
        let complete =
            Options { assembly: true, ir_snapshots_only: false, watch: pipeline::Watch::All, ..options.clone() };
        let compiled = compiler(complete).compile(unit, target).0;
        // With a snapshot for each decision, the first pass whose IR differs is one within the optimizer's rounds.
        if let Ok(Verdict::Failed(Mismatch { differing: closer @ Differing::Pass(_), .. })) =
            build(mismatch.is_exact, &compiled).map(|build| verify(source, &[build], self.settings).verdict)
        {
            mismatch.differing = closer;
        }

        // Finds the first name that must be left out along with all before it.
        let fired = compiled.firings.iter().map(|(name, _)| &**name);
        let passes = fired.chain(pipeline::Schedule::new(&options).suspects());
        let suspects: Vec<String> = passes.map(str::to_owned).collect();
        let lengths: Vec<usize> = (1..=suspects.len()).collect();
        let first = lengths.partition_point(|&length| !passes_without(&suspects[..length]));
        mismatch.culprit = suspects.get(first).filter(|&name| passes_without(std::slice::from_ref(name))).cloned();

        let mut files = vec![("inputs.txt".to_owned(), std::mem::take(&mut mismatch.inputs))];
        files.extend(read.snapshots.iter().map(|snapshot| ("0-unoptimized.ir".to_owned(), snapshot.text())));
        for (number, snapshot) in (1..).zip(&compiled.snapshots) {
            let extension = if program(snapshot).is_some() { "ir" } else { "txt" };
            files.push((format!("{number}-{}.{extension}", snapshot.pass), snapshot.text()));
        }
        files.extend(compiled.result.ok().and_then(|output| output.assembly).map(|text| ("code.s".to_owned(), text)));
        files
    }
}
