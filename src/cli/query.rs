//! `shadermill query`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use crate::report::query::{self, Format};
use crate::run::store::is_in_run;

const EXAMPLES: &str = "Examples:
  shadermill query run 'SELECT file, stage, vgprs FROM units ORDER BY vgprs DESC LIMIT 10'
  shadermill query run 'SELECT rule, sum(firings) AS n FROM rules GROUP BY rule ORDER BY n DESC' --format csv
  shadermill query run \"SELECT * FROM units WHERE status <> 'ok'\" -o failures.parquet
  shadermill query run 'SHOW TABLES'";

/// Run SQL over a run's tables
///
/// Each folder of Parquet parts in the run is a table: units, passes, rules, loops and so on.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that `compile` left
    run: PathBuf,
    /// A SELECT statement, or SHOW TABLES
    sql: String,
    /// [default: what the extension of -o says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let by_extension = || Format::from_str(args.output.as_ref()?.extension()?.to_str()?, true).ok();
    let format = args.format.or_else(by_extension).unwrap_or(Format::Table);
    let is_readable = matches!(format, Format::Table | Format::Csv);
    ensure!(is_readable || args.output.is_some() || !io::stdout().is_terminal(), "that format is binary; pass -o FILE");
    if let Some(path) = args.output.as_ref().filter(|path| is_in_run(&args.run, path)) {
        bail!("{} is part of the run; choose another file with -o", path.display());
    }
    let result = query::execute(&args.run, &args.sql)?;
    let write = |out: Box<dyn Write + Send>| -> Result<()> {
        let mut out = BufWriter::new(out);
        query::write(&mut out, &result, format)?;
        Ok(out.flush()?)
    };
    match &args.output {
        Some(path) => (File::create(path).map_err(Into::into).and_then(|file| write(Box::new(file))))
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => write(Box::new(io::stdout()))?,
    }
    Ok(ExitCode::SUCCESS)
}
