//! `shadermill report`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::back::Target;
use crate::corpus::budget::Budget;
use crate::report::render::{self, Format, Style};
use crate::report::{Gate, Run, Settings, Side, add_work, align, compare, is_work};
use crate::run::stats::UNITS;

const EXAMPLES: &str = "Gates:
  instructions:+1%       the total rose by more than 1%
  any:vgprs:+8           some shader's rose by more than 8
  any:waves_per_simd     some shader's got worse at all
  'ui/**:vgprs<=64'      a budget: each matching shader must meet it, new ones too
  'work.*:+2%'           some pass of the compiler took over 2% more steps
  lost                   a shader stopped compiling, or is new and fails; every gate implies this one

Examples:
  shadermill report run
  shadermill report before after
  shadermill report before.txt after.txt -m instructions,cycles -S FS --format shader-db
  shadermill report run -t gfx1030 -t spirv -s
  shadermill report main pr --format markdown --fail-on any:waves_per_simd --fail-on 'vgprs<=128'";

/// Compare two runs: what got better, what got worse, and why; or sum up one run
///
/// Either side may also be shader-db's text output, or the CSV of fossilize-replay or of aco-stats.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The baseline
    before: PathBuf,
    /// What to compare with it. Leave it out to sum up one run and check its budgets, or to compare two of its targets
    after: Option<PathBuf>,
    /// Only these measures, each with its tables of applications and of blame
    #[arg(short, long, alias = "measures", value_name = "NAME", value_delimiter = ',')]
    measurements: Vec<String>,
    /// Leave out the lists of shaders
    #[arg(short, long)]
    summary_only: bool,
    /// Leave out the measures that did not change
    #[arg(short, long)]
    changes_only: bool,
    /// How many rows of each list the text shows
    #[arg(long, value_name = "N", default_value_t = 8)]
    top: usize,
    /// Only this stage, such as fragment or FS
    #[arg(short = 'S', long)]
    stage: Option<String>,
    /// Only this target; given twice, the first is compared with the second
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// The table of the runs to compare, such as functions
    #[arg(long, value_name = "NAME", default_value = UNITS.name)]
    table: String,
    /// Count the shaders whose loop count changed, too
    #[arg(long)]
    ignore_loops: bool,
    /// Count the shaders whose wave size changed, too
    #[arg(long)]
    ignore_wave_size: bool,
    /// Count the copies of a shader once
    #[arg(long)]
    unique: bool,
    /// AFTER is a rerun of some shaders, so the others are not lost. A run says so itself
    #[arg(long)]
    partial: bool,
    /// Take this folder off the front of file names; may be repeated
    #[arg(long, value_name = "DIR")]
    strip_prefix: Vec<String>,
    /// Do not look for the rules and passes behind the changes, or at the passes' work
    #[arg(long)]
    no_blame: bool,
    #[arg(long, default_value = "text")]
    format: Format,
    /// Exit with 1 if this gate trips, and name the offenders; may be repeated
    #[arg(long, visible_alias = "budget", value_name = "GATE")]
    fail_on: Vec<Gate>,
}

/// The name that a run has for a target, which may be given by an alias.
pub fn target_name(name: &str) -> String {
    name.parse().map_or(name, |target: Target| target.name()).to_owned()
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut gates = args.fail_on.clone();
    let last = args.after.as_ref().unwrap_or(&args.before);
    if last.is_dir() && args.table == UNITS.name {
        for budget in Run::open(last)?.manifest.budgets {
            // Nobody asked for these, and a shader that has never compiled must not fail every comparison.
            gates.push(Gate::Budget(Budget { excuses_old_failures: args.after.is_some(), ..budget.parse()? }));
        }
    }
    let is_alone = args.after.is_none() && args.targets.len() < 2;
    if let Some(gate) = gates.iter().find(|gate| is_alone && !matches!(gate, Gate::Budget(_))) {
        bail!("--fail-on {gate} is about a change: give a second run to compare with, or two targets with -t");
    }
    let mut named = gates.iter().filter_map(Gate::measure).chain(args.measurements.iter().map(String::as_str));
    let wants_work = args.table == UNITS.name && (!args.no_blame && !is_alone || named.any(is_work));
    let open = |path: &PathBuf| {
        let mut side = Side::open(path, &args.table)?;
        if wants_work {
            add_work(&mut side, true)?;
        }
        Ok(side)
    };
    let (before, after) = rayon::join(|| open(&args.before), || args.after.as_ref().map(open));
    // The process ends with the report, and freeing millions of names one by one would only delay that.
    let sides = [before].into_iter().chain(after).collect::<Result<Vec<_>>>()?.leak();
    align(sides, &args.strip_prefix);

    let settings = Settings {
        targets: args.targets.iter().map(|name| target_name(name)).collect(),
        overview: is_alone.then_some(args.top),
        measures: args.measurements.clone(),
        stage: args.stage.clone(),
        ignore_loops: args.ignore_loops,
        ignore_wave_size: args.ignore_wave_size,
        unique: args.unique,
        partial: args.partial,
        blame: !args.no_blame && args.table == UNITS.name,
        budgets: gates.len() - args.fail_on.len(),
        gates,
    };
    let report = compare(&sides[0], &sides[sides.len() - 1], &settings)?;
    report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let changes_only = args.changes_only || args.after.is_none();
    let style = Style { summary_only: args.summary_only, changes_only, top: args.top };
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = render::write(&mut out, &report, args.format, style).and_then(|()| out.flush());
    // A gate has tripped even if `head` has closed the pipe.
    if report.passed || written.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        written?;
    }
    for outcome in report.comparisons.iter().flat_map(|comparison| &comparison.gates).filter(|each| each.tripped) {
        eprintln!("gate {} failed: {}; the worst is {}", outcome.gate, outcome.detail, outcome.offenders[0].shader);
    }
    Ok(ExitCode::from(u8::from(!report.passed)))
}
