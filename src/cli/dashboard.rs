//! `shadermill dashboard`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rayon::prelude::*;

use super::summary::plural;
use crate::report::{Side, add_work, align, dashboard};
use crate::run::stats::UNITS;
use crate::support::output::write_page;

const EXAMPLES: &str = "Examples:
  shadermill dashboard run -o run.html
  shadermill dashboard before after -o change.html
  shadermill dashboard nightly/* --by-time -o history.html";

/// Write one offline HTML page about a run, or about a history of runs
///
/// The page compares any two of the runs. Those compiled with `--emit asm` also get their assembly side by side.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Runs, the oldest first; or files of one kind that `report` reads
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "dashboard.html")]
    output: PathBuf,
    /// Order the runs by when they were compiled
    #[arg(long)]
    by_time: bool,
    /// The table of the runs to show, such as functions
    #[arg(long, value_name = "NAME", default_value = UNITS.name)]
    table: String,
    /// Take this folder off the front of file names; may be repeated
    #[arg(long, value_name = "DIR")]
    strip_prefix: Vec<String>,
    /// The most assembly to put in the page, before compression. Shaders that changed come first
    #[arg(long, value_name = "MEGABYTES", default_value_t = 64)]
    assembly_limit: u32,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let open = |path: &PathBuf| {
        let mut side = Side::open(path, &args.table)?;
        if args.table == UNITS.name {
            add_work(&mut side, false)?;
        }
        Ok(side)
    };
    let opened: Vec<_> = args.runs.par_iter().map(open).collect();
    let mut sides = opened.into_iter().collect::<Result<Vec<_>>>()?;
    if args.by_time {
        sides.sort_by_key(|side| side.run().map(|run| run.manifest.finished_unix_time));
    }
    align(&mut sides, &args.strip_prefix);
    let page = dashboard::build(&sides, u64::from(args.assembly_limit) * 1_000_000)?;
    page.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    write_page(&args.output, &page.html)?;
    let runs = plural(sides.len(), "run");
    let shaders = plural(page.shaders, "shader");
    writeln!(
        io::stdout(),
        "Wrote {}: {runs}, {shaders}, {:.1} MB",
        args.output.display(),
        page.html.len() as f64 / 1e6
    )?;
    Ok(ExitCode::SUCCESS)
}
