//! `shadermill extract`

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::inputs::{CorpusArgs, SourceArgs, progress_bar};
use super::summary::{Summary, plural};
use crate::batch::discover::{Format, Input};
use crate::batch::load::{Loader, Module};
use crate::batch::names::output_path;
use crate::batch::units::units;
use crate::batch::workers::for_each_batch;
use crate::batch::write_file;
use crate::error::Error;
use crate::front::fossilize::PipelineStage;
use crate::front::glsl::{ShaderKind, without_lines};
use crate::ir::Stage;

/// Write each shader's SPIR-V, unoptimized, for other tools
///
/// A stage of a source file becomes DIR/FILE.STAGE.spv, with any variant before the stage, valid for Vulkan 1.2. A .spv file is copied to DIR/FILE.
/// A stage in a Fossilize archive becomes DIR/FILE.PIPELINE.ENTRY.STAGE.spv, specialized as the pipeline has it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shadermill extract datasets/shaders --root datasets/shaders -o spirv")]
pub struct Args {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write into a folder that is not empty, over any files of the same names
    #[arg(long)]
    force: bool,
    /// Keep the source's file names and line numbers (OpLine)
    #[arg(short = 'g', long)]
    lines: bool,
    /// Also write each GLSL stage's inputs, outputs, bindings and uniform offsets to FILE.STAGE.json
    #[arg(long)]
    reflect: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let corpus = args.corpus.discover()?;
    if !args.force && fs::read_dir(&args.output).is_ok_and(|mut entries| entries.next().is_some()) {
        bail!("{} is not empty; pass --force to write into it", args.output.display());
    }
    fs::create_dir_all(&args.output).with_context(|| format!("cannot create {}", args.output.display()))?;
    let progress = progress_bar(&corpus);
    let mut summary = Summary::new(usize::MAX);
    let work = |loader: &mut Loader, batch: &[Input]| {
        let mut outcomes = Vec::new();
        for (index, input) in batch.iter().enumerate() {
            for module in loader.load(input).into_iter().filter(|module| {
                units(module).iter().any(|unit| unit.fits(input.recipe.stage, input.recipe.entry.as_deref()))
            }) {
                write(args, input, &module)?;
                outcomes.push(match module {
                    Module::Failed(kind, error) => Err((index, kind, error)),
                    Module::Wasm(_) => Err((index, None, Error::unsupported("WebAssembly holds no SPIR-V"))),
                    Module::Recorded(PipelineStage { variant, words: Err(error), .. }) => {
                        Err((index, None, error.at(variant)))
                    }
                    Module::Ir(..) => Err((index, None, Error::unsupported("IR text holds no SPIR-V"))),
                    _ => Ok(()),
                });
            }
        }
        Ok(outcomes)
    };
    for_each_batch(
        &corpus.inputs,
        || args.source.loader(),
        work,
        |batch, outcomes| {
            for outcome in outcomes {
                match outcome {
                    Ok(()) => summary.ok += 1,
                    Err((index, kind, error)) => {
                        summary.fail(&batch[index].name, kind.map_or("", ShaderKind::name), &error)
                    }
                }
            }
            progress.inc(batch.iter().map(|input| input.size).sum());
            Ok(())
        },
    )?;
    progress.finish_and_clear();
    summary.print_failures();
    let (shaders, files) = (plural(summary.total(), "shader"), plural(corpus.files, "file"));
    writeln!(
        std::io::stdout(),
        "{shaders} from {files}: {}\n{}Wrote {}",
        summary.counts(),
        corpus.describe_ignored(),
        args.output.display()
    )?;
    Ok(summary.exit_code(args.corpus.strict))
}

fn write(args: &Args, input: &Input, module: &Module) -> Result<()> {
    let variant = input.recipe.variant.as_str();
    // Entry points of one source need names of their own.
    let entry = input.recipe.entry.as_deref().filter(|&entry| entry != "main" && input.format != Format::Archive);
    let own = Vec::from_iter([variant].into_iter().chain(entry).filter(|part| !part.is_empty()));
    let path = |parts: &[&str]| args.output.join(output_path(&input.name, &[&own, parts].concat()));
    let write_words = |parts: &[&str], words: &[u32]| match args.lines {
        true => write_file(&path(parts), bytemuck::cast_slice(words)),
        false => write_file(&path(parts), bytemuck::cast_slice(&without_lines(words))),
    };
    match module {
        Module::Binary(words) => {
            write_file(&path(if own.is_empty() { &[] } else { &["spv"] }), bytemuck::cast_slice(words))
        }
        Module::Generated(words) => {
            write_words(&Vec::from_iter(input.recipe.stage.map(Stage::name).into_iter().chain(["spv"])), words)
        }
        Module::Compiled(kind, shader) => {
            if args.reflect {
                write_file(&path(&[kind.name(), "json"]), &serde_json::to_vec_pretty(&shader.reflect())?)?;
            }
            write_words(&[kind.name(), "spv"], &shader.words)
        }
        Module::Recorded(PipelineStage { variant, entry, stage, words: Ok(words) }) => {
            write_file(&path(&[variant, entry, stage, "spv"]), bytemuck::cast_slice(words))
        }
        Module::Recorded(_) | Module::Ir(..) | Module::Wasm(_) | Module::Failed(..) => Ok(()),
    }
}
