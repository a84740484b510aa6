//! `shadermill compile`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::inputs::{CorpusArgs, progress_bar};
use super::run_args::RunArgs;
use super::summary::{FAILURES_SHOWN_PER_STATUS, Summary, plural};
use super::watch::Watch;
use crate::batch::discover::{Input, discover};
use crate::batch::link::Linker;
use crate::batch::load::Loader;
use crate::batch::pipeline::Options;
use crate::batch::run::{Row, RunWriter, write_code};
use crate::batch::sources::Sources;
use crate::batch::units::UnitCompiler;
use crate::batch::workers::for_each_batch;
use crate::exec::verify::Settings;
use crate::target::Target;

const EXAMPLES: &str = "Examples:
  shadermill compile datasets/shaders
  shadermill compile shaders -t gfx1030 -t spirv -o after --emit asm,bin
  shadermill compile blur.comp -I include -D RADIUS=4 --specialize 0=64 --force";

/// Compile shaders on every core, and leave a run: Parquet statistics and, if asked, the code
///
/// Each entry point is a unit, and gets one row for each target in RUN/units. A shader that fails gets a row with the
/// cause, and the others still compile.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also write each unit's code under RUN/code
    #[arg(long, value_name = "FORM", value_delimiter = ',')]
    emit: Vec<Form>,
    /// Then check each unit as `verify` does, with reproducers in RUN/mismatches
    #[arg(long)]
    verify: bool,
    /// Then compile again what each saved file affects, and print the change in cost; the run stays as it is
    #[arg(long, conflicts_with = "verify")]
    watch: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    /// Assembly text
    Asm,
    /// An ELF object, with a C header for a module, or a SPIR-V module
    Bin,
    /// The optimized IR
    Ir,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let started = Instant::now();
    let options = Arc::new(Options {
        assembly: args.emit.contains(&Form::Asm),
        binary: args.emit.contains(&Form::Bin),
        snapshots: args.emit.contains(&Form::Ir),
        ..args.run.compiler.options(&args.run.targets)?
    });
    let targets = args.run.distinct_targets();
    let corpus = args.run.corpus.discover()?;
    let mut run = RunWriter::create(&args.run.output, args.run.force)?;

    let mut watch = args.watch.then(Watch::default);
    let progress = progress_bar(&corpus);
    let mut summary = Summary::new(FAILURES_SHOWN_PER_STATUS);
    let mut instructions: BTreeMap<Target, u64> = targets.iter().map(|&target| (target, 0)).collect();
    for_each_batch(
        &corpus.inputs,
        || Worker::new(args.run.source.loader(), &options, &targets, Some(args.run.output.clone())),
        Worker::compile_all,
        |batch, outcomes| {
            if let Some(watch) = &mut watch {
                batch.iter().zip(&outcomes).for_each(|(input, outcome)| drop(watch.record(input, outcome)));
            }
            for row in outcomes.iter().flat_map(|outcome| &outcome.rows) {
                run.push(row)?;
                summary.count(row, targets.len() > 1);
                *instructions.entry(row.target).or_default() +=
                    row.outcome.as_ref().map_or(0, |(_, statistics)| u64::from(statistics.instructions));
            }
            progress.inc(batch.iter().map(|input| input.size).sum());
            Ok(())
        },
    )?;
    progress.finish_and_clear();
    let seconds = started.elapsed().as_secs_f64();
    let mut manifest =
        args.run.manifest(&corpus.budgets, &Vec::from_iter(instructions.keys().copied()), &summary, seconds);
    manifest["emit"] = json!(args.emit);
    run.finish(manifest)?;

    summary.print_failures_of_run(&args.run.output);
    let mut out = io::stdout().lock();
    let (units, files) = (plural(summary.total(), "unit"), plural(corpus.files, "file"));
    writeln!(out, "{units} from {files} in {seconds:.2} s: {}", summary.counts())?;
    for (target, count) in instructions {
        writeln!(out, "{}: {count} instructions", target.name())?;
    }
    writeln!(out, "{}Wrote {}", corpus.describe_ignored(), args.run.output.display())?;
    drop(out);
    if let Some(watch) = watch {
        let options = Arc::new(args.run.compiler.options(&args.run.targets)?);
        let CorpusArgs { inputs, root, selection, .. } = &args.run.corpus;
        let start = || Worker::new(Loader::new(&args.run.source.options(), false), &options, &targets, None);
        return watch.run(corpus, || discover(inputs, root, selection), start).map(|()| ExitCode::SUCCESS);
    }
    let verification = super::verify::Job {
        corpus: &corpus,
        source: &args.run.source,
        targets: &targets,
        options: &options,
        settings: Settings { seed: 0, effort: 2 },
        reproducers: &args.run.output.join("mismatches"),
        verbose: false,
        strict: args.run.corpus.strict,
    };
    if args.verify && !verification.run()? {
        return Ok(ExitCode::FAILURE);
    }
    Ok(summary.exit_code(args.run.corpus.strict))
}

/// What one input came to.
pub struct Outcome<'a> {
    pub rows: Vec<Row<'a>>,
    /// Where `#include` looked.
    pub includes: Vec<PathBuf>,
}

/// One thread's tools.
pub struct Worker {
    loader: Loader,
    linker: Linker,
    compiler: UnitCompiler,
    targets: Vec<Target>,
    /// The run that code is written to, if any.
    run: Option<PathBuf>,
}

impl Worker {
    pub fn new(loader: Loader, options: &Arc<Options>, targets: &[Target], run: Option<PathBuf>) -> Self {
        let (linker, compiler) = (Linker::new(options), UnitCompiler::new(options.clone()));
        Worker { loader, linker, compiler, targets: targets.to_vec(), run }
    }

    /// Gives each unit one row for each of the targets that takes it, in their order.
    pub fn compile<'a>(&mut self, input: &'a Input) -> Result<Outcome<'a>> {
        let mut rows = Vec::new();
        self.compiler.file.clone_from(&input.name);
        for unit in self.linker.units(input, &self.loader.load(input)) {
            for (target, mut compiled, cpu_time) in self.compiler.compile_each(&unit, &unit.targets(&self.targets)) {
                if let Some((run, output)) = self.run.as_ref().zip(compiled.result.as_mut().ok()) {
                    if output.assembly.is_some() {
                        Sources::new(input, &unit, output).interleave(output);
                    }
                    write_code(run, &input.name, &unit, target, &compiled)?;
                }
                rows.push(Row::new(&input.name, &unit, target, compiled, cpu_time));
            }
        }
        Ok(Outcome { rows, includes: self.loader.includes().to_vec() })
    }

    pub fn compile_all<'a>(&mut self, batch: &'a [Input]) -> Result<Vec<Outcome<'a>>> {
        batch.iter().map(|input| self.compile(input)).collect()
    }
}
