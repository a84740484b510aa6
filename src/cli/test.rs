//! `shadermill test`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::inputs::{CorpusArgs, SourceArgs, progress_bar};
use super::options::CompilerArgs;
use super::summary::plural;
use super::warnings::Warnings;
use crate::back::Target;
use crate::check::module::Runners;
use crate::check::tester::{Device, Tester, Verdict};
use crate::corpus::discover::{Format, Input};
use crate::run::recovery::for_each_input;
use crate::support::printable;

const EXAMPLES: &str = "Examples:
  shadermill test tests/cases
  shadermill test blur.shader_test -t interp,gfx1030 --wave 32 -v";

/// Run the .shader_test scripts of VkRunner and piglit, and WebAssembly's .wast scripts
///
/// A script passes if it has probes and all of them hold. One that needs more than compute, triangles, buffers and
/// uniforms is skipped, with the reason. Each script counts once for each target.
/// A .wast script runs in a child process, which `cc` builds, and each of its assertions counts.
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("inputs", |arg| arg.value_name("SCRIPT").help("Scripts (.shader_test, .vk_shader_test, .wast) and folders to search for them")),
    mut_arg("strict", |arg| arg.help("Exit with 1 for skipped scripts too"))
)]
pub struct Args {
    /// What to run on: interp, an emulated AMD target, spirv (on a Vulkan driver), x86-64 or x86-32; may be repeated [default: gfx1030, and x86-64 for .wast]
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<Device>,
    /// Print a line for every script, and not only for those that fail
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    #[command(flatten)]
    compiler: CompilerArgs,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: BTreeMap<String, usize>,
}

impl Tally {
    /// Gives the verdict's line.
    fn add(&mut self, file: &str, device: Device, verdict: Verdict) -> String {
        let (word, detail) = match verdict {
            Verdict::Passed(probes) => {
                self.passed += 1;
                ("passed", plural(probes, "probe"))
            }
            Verdict::Failed(message) => {
                self.failed += 1;
                ("failed", message)
            }
            Verdict::Skipped(reason, message) => {
                *self.skipped.entry(printable(&reason)).or_default() += 1;
                ("skipped", message.map_or(reason.clone(), |message| format!("{reason}: {message}")))
            }
        };
        printable(&format!("{word}: {file} ({}): {detail}", device.name()))
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let targets = Vec::from_iter(args.targets.iter().map(|device| Target::Amd(device.generation())));
    let options = args.compiler.options(&targets)?;
    let mut corpus = args.corpus.discover(&args.source)?;
    let is_script = |input: &Input| matches!(input.format, Format::Script | Format::Wast | Format::Folder);
    if let Some(input) = corpus.inputs.iter().find(|it| !is_script(it) && args.corpus.inputs.contains(&it.path())) {
        bail!("{} is not a script; `shadermill verify` checks shaders that have none", input.name);
    }
    corpus.inputs.retain(is_script);
    if corpus.inputs.is_empty() {
        bail!("found no scripts: no file's name ends in .shader_test, .vk_shader_test or .wast");
    }
    let mut devices = args.targets.clone();
    devices.sort_unstable();
    devices.dedup();
    if devices.contains(&Device::Driver) {
        super::verify::announce_driver()?;
    }

    let progress = progress_bar(&corpus);
    let mut tally = Tally::default();
    let runners = Runners::default();
    let mut warnings = Warnings::default();
    let crashes = args.corpus.crashes.clone().unwrap_or_default();
    let mut done = 0;
    for_each_input(
        &corpus.inputs,
        0,
        Some(&crashes),
        || Tester::new(args.source.loader(), &options, &runners),
        |tester, batch| {
            let mut test = |input, flight| (tester.test(input, flight, &devices), std::mem::take(&mut tester.remarks));
            Ok(batch.iter().map(|(input, flight)| test(input, flight)).collect())
        },
        |input, (verdicts, remarks)| {
            let is_unprinted = crashes.is_unprinted(done);
            done += 1;
            remarks.iter().for_each(|remarks| warnings.add(&input.name, remarks));
            for (device, line, verdict) in verdicts {
                let place = line.map_or_else(|| input.name.clone(), |line| format!("{}:{line}", input.name));
                let is_shown = args.verbose || matches!(verdict, Verdict::Failed(_));
                let line = tally.add(&place, device, verdict);
                if is_shown && is_unprinted {
                    progress.suspend(|| writeln!(io::stdout(), "{line}"))?;
                }
            }
            progress.inc(input.size);
            Ok(())
        },
    )?;
    progress.finish_and_clear();
    warnings.print(&options);

    let mut out = io::stdout().lock();
    let skipped = tally.skipped.values().sum::<usize>();
    for (reason, count) in &tally.skipped {
        writeln!(out, "Skipped {count}: {reason}")?;
    }
    writeln!(out, "{} passed, {} failed, {skipped} skipped", tally.passed, tally.failed)?;
    Ok(ExitCode::from(u8::from(tally.failed > 0 || (args.corpus.strict && skipped > 0))))
}
