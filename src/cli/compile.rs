//! `shadermill compile`

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::drivers::DriverTargets;
use super::inputs::progress_bar;
use super::run_args::RunArgs;
use super::summary::{Summary, check_any_unit};
use super::tally::Tally;
use super::watch::Watch;
use crate::back::Target;
use crate::check::verify::Settings;
use crate::corpus::discover::Corpus;
use crate::corpus::load::Loader;
use crate::pipeline::Options;
use crate::run::recovery::for_each_input;
use crate::run::reuse::Reuse;
use crate::run::store::{Contents, Plan, Resumed, RunWriter, Shard, SourceReader, check_code_names};
use crate::run::worker::Worker;

/// The key in `run.json` of what the sources held.
const CONTENTS: &str = "contents";

const EXAMPLES: &str = "Examples:
  shadermill compile datasets/shaders
  shadermill compile shaders -t gfx1030 -t spirv -o after --emit asm,bin
  shadermill compile shaders -t gfx1030,radv-gfx1030 -o both
  shadermill compile blur.comp -I include -D RADIUS=4 --specialize 0=64 --force
  shadermill compile corpus --shard 2/8 -o second --resume";

/// Compile shaders on every core, and leave a run: Parquet statistics and, if asked, the code
///
/// Each entry point is a unit, and gets one row for each target in RUN/units. A shader that fails gets a row with the
/// cause, and the others still compile.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also write each unit's code under RUN/code, or its IR as a table
    #[arg(long, value_name = "FORM", value_delimiter = ',')]
    emit: Vec<Form>,
    /// Keep the sources' text out of the run; a report then cannot show what was edited
    #[arg(long)]
    no_sources: bool,
    /// Then check each unit as `verify` does, with reproducers in RUN/mismatches
    #[arg(long)]
    verify: bool,
    /// Then compile again what each saved file affects, and print the change in cost; the run stays as it is
    #[arg(long, conflicts_with = "verify")]
    watch: bool,
    /// Finish the run that is there, if it was interrupted; it must have the same inputs and options
    #[arg(long, conflicts_with_all = ["force", "watch"])]
    resume: bool,
    /// Compile only the Ith of N equal shares of the inputs, from 1; the shards' folders merge by copying
    #[arg(long, value_name = "I/N", conflicts_with = "watch")]
    shard: Option<Shard>,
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
    /// The optimized IR's columns, as the table `values`
    Values,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let started = Instant::now();
    let options = Arc::new(Options {
        assembly: args.emit.contains(&Form::Asm),
        binary: args.emit.contains(&Form::Bin),
        snapshots: args.emit.contains(&Form::Ir),
        values: args.emit.contains(&Form::Values),
        ..args.run.compiler.options(&args.run.targets)?
    });
    let targets = args.run.distinct_targets();
    let only_drivers = !targets.is_empty() && targets.iter().all(|target| target.is_driver());
    ensure!(!only_drivers || args.emit.iter().all(|&form| form == Form::Asm), "--emit: a driver gives only `asm`");
    ensure!(!only_drivers || !args.verify, "--verify: {}", super::verify::DRIVERS_ARE_WITNESSES);
    let drivers = DriverTargets::find(&targets)?;
    let mut corpus = args.run.corpus.discover(&args.run.source)?;
    super::budgets::check(&corpus.budgets, &options)?;
    let source = args.run.source.options();
    if !args.emit.is_empty() {
        check_code_names(&corpus.inputs)?;
    }
    let reader = SourceReader::new(&args.run.corpus.root, &source)?;
    let mut plan = Plan::new(&corpus, &args.run.corpus.selection, &options, &source, &targets)
        .with_drivers(&drivers.summaries, &drivers.columns);
    args.shard.inspect(|&shard| plan.make_shard(shard, &corpus, &reader));
    let opened = open(args, &corpus, plan, &reader)?;
    args.shard.inspect(|&shard| corpus.narrow(|inputs| shard.select(inputs)));
    let mut watch = args.watch.then(Watch::default);
    let summary = match opened {
        Resumed::Unfinished(run, tally) => {
            let job = Compilation {
                args,
                corpus: &corpus,
                reader: &reader,
                options: &options,
                targets: &targets,
                drivers,
                started,
            };
            job.finish(*run, tally.unwrap_or_else(|| Tally::new(&targets)), &mut watch)?
        }
        Resumed::Complete(manifest) => {
            let summary = Summary::of_run(&manifest);
            writeln!(io::stdout(), "{} is complete already: {}", args.run.output.display(), summary.counts())?;
            summary
        }
    };
    // A shard may be empty where others are not.
    if args.shard.is_none() {
        check_any_unit(summary.total())?;
    }
    if let Some(watch) = watch {
        let options = Arc::new(args.run.compiler.options(&args.run.targets)?);
        let start = || Worker::new(Loader::new(&source, false), &options, &targets, None);
        return watch.run(corpus, || args.run.corpus.search(&args.run.source), start).map(|()| ExitCode::SUCCESS);
    }
    let verification = super::verify::Verification {
        corpus: &corpus,
        source: &args.run.source,
        targets: &Vec::from_iter(targets.iter().copied().filter(|target| !target.is_driver())),
        options: &options,
        settings: Settings { seed: 0, effort: 2 },
        against_radv: false,
        reproducers: &args.run.output.join("mismatches"),
        verbose: false,
        warns: false,
        strict: args.run.corpus.strict,
        crashes: args.run.corpus.crashes.as_ref(),
    };
    if args.verify && summary.total() > 0 && !verification.run()? {
        return Ok(ExitCode::FAILURE);
    }
    Ok(summary.exit_code(args.run.corpus.strict))
}

/// Starts the run, or goes on with the one that is there. `corpus` is that of all shards.
fn open(args: &Args, corpus: &Corpus, plan: Plan, reader: &SourceReader) -> Result<Resumed<Tally>> {
    let destination = args.run.destination(corpus);
    if !args.resume && args.run.corpus.crashes.is_none() {
        return Ok(Resumed::Unfinished(RunWriter::create(&destination, args.run.force, plan)?.into(), None));
    }
    RunWriter::resume(&destination, plan, |resumed: &Resumed<Tally>| {
        let mut inputs = Vec::from_iter(&corpus.inputs);
        args.shard.inspect(|shard| shard.select(&mut inputs));
        match resumed {
            Resumed::Complete(manifest) => Contents::deserialize(&manifest[CONTENTS])?.check(reader, &inputs),
            Resumed::Unfinished(_, Some(tally)) => {
                inputs.truncate(tally.inputs);
                tally.contents.check(reader, &inputs)
            }
            Resumed::Unfinished(_, None) => Ok(()),
        }
    })
}

struct Compilation<'a> {
    args: &'a Args,
    corpus: &'a Corpus,
    reader: &'a SourceReader,
    options: &'a Arc<Options>,
    targets: &'a [Target],
    drivers: DriverTargets,
    started: Instant,
}

impl Compilation<'_> {
    /// Compiles the inputs that `tally` does not count yet, completes the run and says what is in it.
    fn finish(&self, mut run: RunWriter, mut tally: Tally, watch: &mut Option<Watch>) -> Result<Summary> {
        let args = &self.args.run;
        let output = self.args.run.output.display();
        if self.args.run.corpus.crashes.is_none() && tally.inputs > 0 {
            writeln!(io::stdout(), "Resuming after {} of {} inputs", tally.inputs, self.corpus.inputs.len())?;
        }
        let interrupted = || format!("{output} is incomplete, and --resume can finish it");
        self.compile(&mut run, &mut tally, watch).with_context(interrupted)?;
        let targets = Vec::from_iter(tally.targets().map(|(target, _)| target));
        let mut manifest = args.manifest(&self.corpus.budgets, &targets, &self.drivers, &tally.summary, tally.seconds);
        manifest["emit"] = json!(self.args.emit);
        manifest["units_reused"] = json!(tally.reused);
        manifest[CONTENTS] = json!(tally.contents);
        run.finish(manifest).with_context(interrupted)?;

        tally.summary.warnings.print(self.options);
        tally.summary.print_failures_of_run(&args.output);
        tally.print(self.corpus.files)?;
        writeln!(io::stdout(), "{}Wrote {output}", self.corpus.describe_ignored())?;
        Ok(tally.summary)
    }

    fn compile(&self, run: &mut RunWriter, tally: &mut Tally, watch: &mut Option<Watch>) -> Result<()> {
        let args = &self.args.run;
        let inputs = &self.corpus.inputs;
        let earlier = tally.seconds;
        let seconds = || earlier + self.started.elapsed().as_secs_f64();
        let reuse = if args.source.no_cache { None } else { Reuse::new(self.options).map(Arc::new) };
        let worker = || {
            Worker::new(args.source.loader(), self.options, self.targets, Some(args.output.clone()))
                .reusing(reuse.clone())
        };
        let done = inputs.get(..tally.inputs).context("its journal is damaged")?;
        let progress = progress_bar(self.corpus).with_position(done.iter().map(|input| input.size).sum());
        for_each_input(
            inputs,
            done.len(),
            args.corpus.crashes.as_ref(),
            worker,
            Worker::compile_in_flight,
            |input, mut outcome| {
                progress.inc(input.size);
                watch.iter_mut().for_each(|watch| drop(watch.record(input, &outcome)));
                outcome.rows.iter().try_for_each(|row| run.push(row))?;
                tally.contents.add(self.reader, input, &outcome);
                if !self.args.no_sources {
                    tally.sources.new_rows(input, &mut outcome).iter().for_each(|row| run.push_source(row));
                }
                if tally.add(input, &outcome, self.targets.len() > 1) {
                    tally.seconds = seconds();
                    run.checkpoint(tally)?;
                }
                Ok(())
            },
        )?;
        progress.finish_and_clear();
        tally.seconds = seconds();
        Ok(())
    }
}
