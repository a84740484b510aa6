//! `shadermill test`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::inputs::{CorpusArgs, SourceArgs, progress_bar};
use super::options::CompilerArgs;
use super::summary::plural;
use crate::batch::discover::Format;
use crate::batch::script::{Device, Tester, Verdict};
use crate::batch::workers::for_each_batch;
use crate::target::Target;

const EXAMPLES: &str = "Examples:
  shadermill test tests/cases
  shadermill test blur.shader_test -t interp,gfx1030 --wave 32 -v";

/// Run the .shader_test scripts of VkRunner and piglit
///
/// A script passes if it has probes and all of them hold. One that needs more than compute, triangles, buffers and
/// uniforms is skipped, with the reason. Each script counts once for each target.
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("inputs", |arg| arg.value_name("SCRIPT").help("Scripts (.shader_test, .vk_shader_test) and folders to search for them")),
    mut_arg("strict", |arg| arg.help("Exit with 1 for skipped scripts too"))
)]
pub struct Args {
    #[command(flatten)]
    corpus: CorpusArgs,
    /// What to run on: interp, or an emulated AMD target; may be repeated
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',', default_value = "gfx1030")]
    targets: Vec<Device>,
    /// Print a line for every script, and not only for those that fail
    #[arg(short, long)]
    verbose: bool,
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

/// Names come from the input, and a terminal would obey the control characters in them.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let targets = Vec::from_iter(args.targets.iter().map(|device| Target::Amd(device.generation())));
    let (options, mut corpus) = (args.compiler.options(&targets)?, args.corpus.discover()?);
    if let Some(input) =
        corpus.inputs.iter().find(|it| it.format != Format::Script && args.corpus.inputs.contains(&it.path))
    {
        bail!("{} is not a script; `shadermill verify` checks shaders that have none", input.name);
    }
    corpus.inputs.retain(|input| input.format == Format::Script);
    if corpus.inputs.is_empty() {
        bail!("found no scripts: no file's name ends in .shader_test or .vk_shader_test");
    }
    let mut devices = args.targets.clone();
    devices.sort_unstable();
    devices.dedup();

    let (progress, mut tally) = (progress_bar(&corpus), Tally::default());
    for_each_batch(
        &corpus.inputs,
        || Tester::new(args.source.loader(), &options),
        |tester, batch| Ok(Vec::from_iter(batch.iter().map(|input| tester.test(input, &devices)))),
        |batch, verdicts| {
            for (input, verdicts) in batch.iter().zip(verdicts) {
                for (&device, verdict) in devices.iter().zip(verdicts) {
                    let is_shown = args.verbose || matches!(verdict, Verdict::Failed(_));
                    let line = tally.add(&input.name, device, verdict);
                    if is_shown {
                        progress.suspend(|| writeln!(io::stdout(), "{line}"))?;
                    }
                }
                progress.inc(input.size);
            }
            Ok(())
        },
    )?;
    progress.finish_and_clear();

    let (mut out, skipped) = (io::stdout().lock(), tally.skipped.values().sum::<usize>());
    for (reason, count) in &tally.skipped {
        writeln!(out, "Skipped {count}: {reason}")?;
    }
    writeln!(out, "{} passed, {} failed, {skipped} skipped", tally.passed, tally.failed)?;
    Ok(ExitCode::from(u8::from(tally.failed > 0 || (args.corpus.strict && skipped > 0))))
}
