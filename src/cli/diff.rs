//! `shadermill diff`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::styling::{AnsiColor, Style};
use globset::Glob;

use super::report::target_name;
use crate::report::diff::{Settings, diffs};
use crate::report::{Key, Side, align};
use crate::run::stats::UNITS;

const EXAMPLES: &str = "Examples:
  shadermill diff before after blur.frag
  shadermill diff before after water.shader_test --stage fragment --ir
  shadermill diff run run blur.frag -t gfx1030 -t gfx1100";

/// Show how one shader's code differs between two runs, whatever its registers' numbers
///
/// The runs must have been compiled with `--emit asm`, or with `--emit ir` for --ir.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The earlier run
    before: PathBuf,
    /// The later run
    after: PathBuf,
    /// The shader's file: its path in the run, the end of that, or a glob
    shader: String,
    /// Compare the optimized IR instead of the assembly
    #[arg(long)]
    ir: bool,
    /// Count other numbers of registers, values and labels as differences
    #[arg(long)]
    exact: bool,
    /// The equal lines to show on either side of a change
    #[arg(short = 'U', long, value_name = "LINES", default_value_t = 3)]
    context: u16,
    /// Only this target; given twice, the first is compared with the second
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// Only this stage
    #[arg(short = 'S', long)]
    stage: Option<String>,
    /// Only this variant
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Only this entry point
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Take this folder off the front of file names; may be repeated
    #[arg(long, value_name = "DIR")]
    strip_prefix: Vec<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut sides = [Side::open(&args.before, UNITS.name)?, Side::open(&args.after, UNITS.name)?];
    align(&mut sides, &args.strip_prefix);
    let name = args.shader.trim_start_matches("./");
    let glob = Glob::new(name).ok().map(|glob| glob.compile_matcher());
    let is_wanted = |key: &Key| {
        let ends_so = key.file.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        (ends_so || glob.as_ref().is_some_and(|glob| glob.is_match(&key.file)))
            && args.stage.as_ref().is_none_or(|stage| key.has_stage(stage))
            && args.variant.as_ref().is_none_or(|variant| *variant == key.variant)
            && args.entry.as_ref().is_none_or(|entry| *entry == key.entry)
    };
    let targets = args.targets.iter().map(|name| target_name(name)).collect();
    let settings = Settings { targets, ir: args.ir, exact: args.exact, context: args.context.into() };
    let texts = diffs([&sides[0], &sides[1]], &is_wanted, &settings)?;
    if texts.is_empty() {
        let example =
            sides[1].keys.iter().min().map_or(String::new(), |key| format!("; they have names such as `{key}`"));
        bail!("no shader of both runs matches `{name}`{example}");
    }
    // It drops the colours unless stdout is a terminal.
    let mut out = anstream::stdout().lock();
    for line in texts.join("\n").lines() {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] => Style::new().bold(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        writeln!(out, "{style}{line}{style:#}")?;
    }
    Ok(ExitCode::SUCCESS)
}
