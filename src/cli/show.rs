//! `shadermill show`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use globset::Glob;

use super::drivers::DriverTargets;
use super::inputs::SourceArgs;
use super::options::CompilerArgs;
use super::passes_page;
use super::summary::Summary;
use crate::back::output::Peak;
use crate::back::{Output, Target};
use crate::corpus::discover::{Selection, discover};
use crate::corpus::recipe::{Language, parse_stage};
use crate::corpus::sources::Sources;
use crate::corpus::units::UnitCompiler;
use crate::driver::OWN_PREFIX;
use crate::ir::Stage;
use crate::pipeline::OPTIMIZER;
use crate::pipeline::{Compiled, Options, Schedule, Watch};
use crate::run::link::Linker;
use crate::run::remarks::Remarks;
use crate::run::stats::measures;
use crate::run::store::is_run;
use crate::support::output::write_page;

const EXAMPLES: &str = "Examples:
  shadermill show datasets/shaders/tone_map.frag
  shadermill show program.shader_test --stage fragment --after optimize
  shadermill show datasets/shaders/blur.frag --html blur.html";

/// Print a shader's assembly and statistics
///
/// Every entry point of the file is shown, unless --stage or --entry picks some.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A shader file, or a manifest
    input: PathBuf,
    /// What to compile for [default: gfx1030 for a shader, x86-64 for a module]
    #[arg(short, long)]
    target: Option<Target>,
    /// Only this stage, such as vertex, fragment, compute or mesh
    #[arg(long, value_parser = parse_stage)]
    stage: Option<Stage>,
    /// The language of a source, where its name doesn't tell
    #[arg(long, ignore_case = true)]
    language: Option<Language>,
    /// Of a manifest, the file whose path or name matches
    #[arg(long, value_name = "GLOB")]
    include: Vec<Glob>,
    /// The variant of this name, or of a Fossilize archive, the pipeline with this hash
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Only the entry point of this name
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Only this function of a module, by its name or its index
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Print the IR after this pass instead; `all` prints it after each
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Print each loop's variables and trip count instead, and what was done to it
    #[arg(long, conflicts_with = "after")]
    loops: bool,
    /// Print the line where the registers peak instead, and where each live value was defined
    #[arg(long, conflicts_with_all = ["after", "loops", "html"])]
    pressure: bool,
    /// Write a page with the source and the program after each pass, side by side, instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["after", "loops"])]
    html: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.input.is_dir() {
        bail!("{} is a folder; `show` takes one file, and `compile` takes many", args.input.display());
    }
    let options = Options {
        assembly: args.after.is_none(),
        snapshots: args.after.is_some() || args.html.is_some(),
        watch: match args.after.as_deref() {
            None if args.html.is_none() => Watch::Nothing,
            None | Some("all") => Watch::All,
            Some(pass) => Watch::Pass(pass.to_owned()),
        },
        describe_loops: args.loops,
        pressure: args.pressure,
        function: args.function.clone(),
        ..args.compiler.options(args.target.as_slice())?
    };
    if let Watch::Pass(pass) = &options.watch {
        let names = Schedule::new(&options).pass_names();
        if !names.contains(&pass.as_str()) {
            bail!("--after: no pass is named `{pass}`; the passes are {}", names.join(", "));
        }
    }
    if let Some(target) = args.target.filter(|target| target.is_driver()) {
        let wants_ir = args.after.is_some() || args.html.is_some() || args.loops;
        ensure!(!wants_ir, "{} gives only its assembly and statistics", target.name());
        DriverTargets::find(&[target])?;
    }
    let selection = Selection {
        stage: args.stage,
        entry: args.entry.clone(),
        language: args.language,
        include: args.include.clone(),
        ..Selection::default()
    };
    let mut inputs = discover(std::slice::from_ref(&args.input), Path::new("."), &selection, is_run)?.inputs;
    let example = inputs[0].variant();
    if let Some(wanted) = &args.variant {
        // One that flips constants is made of the variant whose name its own starts with.
        let is_flipped = wanted.ends_with("=true") || wanted.ends_with("=false");
        let fits = |variant: &String| variant == wanted || is_flipped && wanted.starts_with(variant.as_str());
        let best = inputs.iter().map(|input| input.variant()).filter(fits).max_by_key(String::len);
        inputs.retain(|input| Some(input.variant()) == best);
    }
    let input = match &inputs[..] {
        [input] => input,
        [] if example.is_empty() => bail!("--variant: {} has no variants", args.input.display()),
        [] => bail!("--variant: {} has no such variant; it has {example}, for example", args.input.display()),
        [first, rest @ ..] if rest.iter().any(|other| other.name != first.name) => {
            bail!("choose one of the manifest's files with --include, such as {}", first.name)
        }
        [first, ..] => bail!(
            "choose one of the {} variants with --variant, --stage or --entry, such as {}",
            inputs.len(),
            first.variant()
        ),
    };
    let mut loader = args.source.loader().for_compiler(&options);
    let modules = loader.load(input);
    let all = Linker::new(&options).all_units(input, &modules);
    let mut chosen =
        Vec::from_iter(all.iter().filter(|unit| unit.fits(input.recipe.stage, input.recipe.entry.as_deref())));
    if let Some(wanted) = &args.variant {
        let is_own = *wanted == input.variant();
        chosen.retain(|unit| if is_own { !unit.is_flipped } else { unit.variant == wanted });
    }
    if chosen.is_empty() {
        let names: Vec<_> = all.iter().map(|unit| format!("{} {:?}", unit.stage, unit.entry)).collect();
        bail!("{} has no such unit; it has {}", input.name, names.join(", "));
    }

    let options = Arc::new(options);
    let mut compiler = UnitCompiler::new(options.clone());
    let mut summary = Summary::new(usize::MAX);
    let mut page = Vec::new();
    for unit in chosen {
        let target = unit.targets(args.target.as_slice())[0];
        let (mut compiled, _) = compiler.compile(unit, target);
        let sources = Sources::new(input, unit, compiled.files());
        if let Some(output) = compiled.result.as_mut().ok().filter(|_| args.html.is_none()) {
            sources.interleave(output);
        }
        let flips = if unit.is_flipped { format!(" with {:?}", unit.variant) } else { String::new() };
        let title = format!("{:?}{flips}, {} {:?}, for {}", input.name, unit.stage, unit.entry, target.name());
        match &args.after {
            Some(pass) => print_snapshots(&compiled, pass)?,
            None if args.html.is_some() => page.push(passes_page::Unit::new(title, &compiled, &sources)),
            None if args.pressure && !matches!(target, Target::Amd(_)) => bail!("--pressure is for the AMD targets"),
            None if args.pressure => {
                compiled.result.iter().try_for_each(|output| print_pressure(output, &sources, &title))?
            }
            None if args.loops => print_loops(&compiled, &title)?,
            None => print_code(&compiled, &options, &title, if let Target::X86(_) = target { '#' } else { ';' })?,
        }
        summary.warnings.add(&input.name, &Remarks::of(unit, Some(&compiled), &options));
        if let Err(error) = &compiled.result {
            summary.fail(&input.name, unit.stage, error);
        }
    }
    if let Some(path) = &args.html {
        write_page(path, &passes_page::page(&input.name, &page))?;
        writeln!(io::stdout(), "Wrote {}", path.display())?;
    }
    summary.warnings.print(&options);
    summary.print_failures();
    Ok(summary.exit_code(true))
}

/// All that is not code is a comment, so the output can go to an assembler.
fn print_code(compiled: &Compiled, options: &Options, title: &str, comment: char) -> io::Result<()> {
    let Ok(output) = &compiled.result else { return Ok(()) };
    let mut out = io::stdout().lock();
    writeln!(out, "{comment} {title}\n{}", output.assembly.as_deref().unwrap_or_default())?;
    for item in output.launch.iter().filter(|item| item.register.is_some()) {
        writeln!(out, "{comment} {:<4} holds {}", item.register.as_deref().unwrap_or_default(), item.name)?;
    }
    let reported = output.statistics.reported.iter().flat_map(|reported| &reported.figures);
    let of_users = options.extensions.statistic_names().zip(compiled.statistics.iter().copied());
    let mut print = |name: &str, value| writeln!(out, "{comment} {name:<17}{value:>7}");
    for (name, value) in measures(&output.statistics).into_iter().chain(of_users) {
        value.map_or(Ok(()), |value| print(name, value))?;
    }
    for (name, value) in reported.filter(|(name, _)| name.starts_with(OWN_PREFIX)) {
        print(name, *value)?;
    }
    writeln!(out)
}

fn print_pressure(output: &Output, sources: &Sources, title: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{title}")?;
    if output.files.is_empty() {
        writeln!(out, "It has no line information: compile its source, or make the SPIR-V with -g.")?;
    }
    let place = |location| sources.describe(location).unwrap_or_else(|| "no line".to_owned());
    for Peak { bank, registers, location, values } in &output.peaks {
        writeln!(out, "\n{bank} peak at {registers}, at {}", place(*location))?;
        let mut lines =
            Vec::from_iter(values.iter().map(|(location, made)| (made.values().sum::<u32>(), location, made)));
        lines.sort_by_key(|&(count, ..)| std::cmp::Reverse(count));
        for (count, &location, made) in lines {
            writeln!(
                out,
                "{count:>6} from {}  ({})",
                place(location),
                Vec::from_iter(made.keys().copied()).join(", ")
            )?;
        }
    }
    writeln!(out)
}

fn print_loops(compiled: &Compiled, title: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{title}: {} loops", compiled.loops.len())?;
    for (number, record) in compiled.loops.iter().enumerate() {
        let line = if record.line == 0 { String::new() } else { format!(" at line {}", record.line) };
        write!(out, "loop {number}{line}, cost {}: {}\n{}", record.cost, record.decision, record.description)?;
    }
    Ok(())
}

/// A unit that failed still shows the passes before its failure.
fn print_snapshots(compiled: &Compiled, pass: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    let named = |name: &str| {
        Vec::from_iter(compiled.snapshots.iter().filter(|snapshot| name == "all" || snapshot.pass == name))
    };
    let mut snapshots = named(pass);
    if snapshots.is_empty() && compiled.result.is_ok() {
        eprintln!("note: `{pass}` does not run for this unit, so this is the optimized IR");
        snapshots = named(OPTIMIZER);
    }
    for snapshot in snapshots {
        if pass == "all" {
            writeln!(out, "# after {}", snapshot.pass)?;
        }
        writeln!(out, "{}", snapshot.text())?;
    }
    Ok(())
}
