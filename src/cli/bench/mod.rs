//! `shadermill bench`

mod clock;
mod fastest;
mod profile;
mod tables;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;

use super::drivers::DriverTargets;
use super::inputs::{cores, progress_bar};
use super::run_args::RunArgs;
use super::summary::{FAILURES_SHOWN_PER_STATUS, Summary, check_any_unit, plural};
use crate::back::Target;
use crate::corpus::discover::Corpus;
use crate::corpus::floor::count_instructions;
use crate::pipeline::Options;
use crate::run::recovery::for_each_input;
use crate::run::row::Row;
use crate::run::stats::{Rounds, Scale, Throughput};
use crate::run::store::{Plan, RunWriter};
use crate::run::threads::threads;
use crate::run::worker::Worker;
use fastest::Fastest;
use profile::Profile;

const EXAMPLES: &str = "Examples:
  shadermill bench datasets/shaders
  shadermill bench shaders -t gfx1030 -j 1,8 --repeats 9 -o after
  shadermill report before after -c --fail-on 'work.*:+2%'";

/// Measure the compiler's throughput, by pass and by number of threads, and leave a run
///
/// A round reads and compiles every unit, copies too, and reuses no result. Only glslang's output comes from its cache,
/// unless --no-cache is given. The run has each unit's and each pass's fastest time.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |output| output.default_value("bench-run")))]
#[command(mut_arg("jobs", |jobs| jobs.action(clap::ArgAction::Append).value_delimiter(',').help(JOBS)))]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// Rounds that are not timed, for each number of threads
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Measuring")]
    warmup: u32,
    /// Rounds that are timed, for each number of threads
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Measuring")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// How many of the slowest units to list
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Measuring")]
    slowest: usize,
}

const JOBS: &str = "The numbers of threads to try, such as 1,8 [default: 1, 2, 4 and so on, up to one for each core]";

pub fn run(args: &Args) -> Result<ExitCode> {
    let started = Instant::now();
    let counts = thread_counts(&args.run.corpus.jobs);
    let options = Arc::new(args.run.compiler.options(&args.run.targets)?);
    let corpus = args.run.corpus.discover(&args.run.source)?;
    // After a crash, the run that is there is this command's own.
    let replaces = args.run.force || args.run.corpus.crashes.is_some();
    let drivers = DriverTargets::find(&args.run.targets)?;
    let plan = Plan::for_one_start(&options).with_drivers(&drivers.summaries, &drivers.columns);
    let mut run = RunWriter::create(&args.run.destination(&corpus), replaces, plan)?;
    let progress = progress_bar(&corpus);
    let rounds = (u64::from(args.warmup) + u64::from(args.repeats)) * counts.len() as u64 + 1;
    progress.set_length(progress.length().unwrap_or_default().saturating_mul(rounds));
    let bench = Bench { args, corpus: &corpus, options, targets: args.run.distinct_targets(), progress };

    let mut fastest = Fastest::default();
    let mut throughput = bench.measure(&counts, &mut fastest)?;
    // One more round gives the rows, so that the timed ones need not hold them.
    let mut summary = Summary::new(FAILURES_SHOWN_PER_STATUS);
    let mut profile = Profile::new(args.slowest);
    let mut round = fastest.round();
    threads(counts[counts.len() - 1]).build()?.install(|| {
        bench.compile(|row| {
            round.merge(row);
            summary.count(row, bench.targets.len() > 1);
            profile.add(row, bench.targets.len() > 1);
            run.push(row)
        })
    })?;
    bench.progress.finish_and_clear();
    throughput.instructions = profile.instructions;
    for scale in &mut throughput.scaling {
        let seconds = scale.rounds.median_wall_seconds();
        scale.units_per_second = summary.ok as f64 / seconds;
        scale.instructions_per_second = profile.instructions as f64 / seconds;
    }
    let seconds = started.elapsed().as_secs_f64();
    let mut manifest =
        args.run.manifest(&corpus.budgets, &Vec::from_iter(profile.targets.clone()), &drivers, &summary, seconds);
    manifest["bench"] = serde_json::to_value(&throughput)?;
    run.finish(manifest)?;

    summary.warnings.print(&bench.options);
    summary.print_failures_of_run(&args.run.output);
    let mut out = io::stdout().lock();
    writeln!(out, "{} from {}: {}", plural(summary.total(), "unit"), plural(corpus.files, "file"), summary.counts())?;
    if summary.ok > 0 {
        tables::write(&mut out, &throughput, &profile)?;
    }
    writeln!(out, "{}Wrote {}", corpus.describe_ignored(), args.run.output.display())?;
    check_any_unit(summary.total())?;
    Ok(summary.exit_code(args.run.corpus.strict))
}

/// In rising order.
fn thread_counts(given: &[u16]) -> Vec<u16> {
    let mut counts = given.to_vec();
    if counts.is_empty() {
        counts.extend((0..u16::BITS).map(|power| 1 << power).take_while(|&count| count < cores()).chain([cores()]));
    }
    counts.sort_unstable();
    counts.dedup();
    counts
}

struct Bench<'a> {
    args: &'a Args,
    corpus: &'a Corpus,
    options: Arc<Options>,
    targets: Vec<Target>,
    progress: ProgressBar,
}

impl Bench<'_> {
    /// The numbers of threads and the floor take turns, so that a change in the machine's load meets them all.
    fn measure(&self, counts: &[u16], fastest: &mut Fastest) -> Result<Throughput> {
        let Args { warmup, repeats, .. } = *self.args;
        let mut scaling = Vec::from_iter(counts.iter().map(|&threads| Scale { threads, ..Scale::default() }));
        let mut floor = Rounds::default();
        let mut input_instructions = 0;
        for is_timed in (0..warmup).map(|_| false).chain((0..repeats).map(|_| true)) {
            for scale in &mut scaling {
                let mut round = is_timed.then(|| fastest.round());
                let each = |row: &mut Row| {
                    round.iter_mut().for_each(|round| round.merge(row));
                    Ok(())
                };
                clock::time(scale.threads, is_timed.then_some(&mut scale.rounds), || self.compile(each))?;
                // The peak only rises, so it says something about few threads only until more have run.
                scale.peak_memory_bytes = scale.peak_memory_bytes.or_else(clock::peak_memory_bytes);
            }
            input_instructions = clock::time(counts[0], is_timed.then_some(&mut floor), || self.decode())?;
        }
        Ok(Throughput { warmup, repeats, input_instructions, instructions: 0, floor, scaling })
    }

    /// Hands over each row in the inputs' order.
    fn compile(&self, mut each: impl FnMut(&mut Row) -> Result<()> + Send) -> Result<()> {
        for_each_input(
            &self.corpus.inputs,
            0,
            self.args.run.corpus.crashes.as_ref(),
            || Worker::new(self.args.run.source.loader(), &self.options, &self.targets, None),
            Worker::compile_in_flight,
            |input, mut outcome| {
                self.progress.inc(input.size);
                outcome.rows.iter_mut().try_for_each(&mut each)
            },
        )
    }

    /// Gives the number of instructions.
    fn decode(&self) -> Result<u64> {
        let mut total = 0;
        for_each_input(
            &self.corpus.inputs,
            0,
            self.args.run.corpus.crashes.as_ref(),
            || self.args.run.source.loader().for_compiler(&self.options),
            |loader, batch| {
                let count = |modules: Vec<_>| modules.iter().map(count_instructions).sum::<u64>();
                Ok(batch.iter().map(|(input, flight)| count(flight.load(loader, input))).collect())
            },
            |_, count| {
                total += count;
                Ok(())
            },
        )?;
        Ok(total)
    }
}
