//! `shadermill extract`

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::xxh3_128;

use super::inputs::{CorpusArgs, SourceArgs, progress_bar};
use super::summary::{Summary, check_any_unit, plural};
use crate::corpus::discover::{Format, Input};
use crate::corpus::load::Loader;
use crate::corpus::module::Module;
use crate::corpus::units::units;
use crate::front::fossilize::PipelineStage;
use crate::front::words::without_lines;
use crate::ir::Stage;
use crate::pipeline::Options;
use crate::run::names::output_path;
use crate::run::recovery::{Flight, for_each_input};
use crate::run::remarks::Remarks;
use crate::support::error;
use crate::support::error::Error;
use crate::support::guarded;
use crate::support::output::FileId;
use crate::support::output::write_file;

/// Write each shader's SPIR-V, unoptimized, for other tools
///
/// A stage of a source file becomes DIR/FILE.STAGE.spv, with any variant before the stage, for Vulkan 1.2 or --target-env. A .spv file is copied to DIR/FILE.
/// A stage in a Fossilize archive becomes DIR/FILE.PIPELINE.ENTRY.STAGE.spv, specialized as the pipeline has it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shadermill extract datasets/shaders --root datasets/shaders -o spirv")]
pub struct Args {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write into a folder that is not empty, over any files of the same names that are no inputs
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
    let corpus = args.corpus.discover(&args.source)?;
    // After a crash, the files that are there are this command's own.
    if !args.force
        && args.corpus.crashes.is_none()
        && fs::read_dir(&args.output).is_ok_and(|mut entries| entries.next().is_some())
    {
        bail!("{} is not empty; pass --force to write into it", args.output.display());
    }
    fs::create_dir_all(&args.output).with_context(|| format!("cannot create {}", args.output.display()))?;
    let progress = progress_bar(&corpus);
    let mut summary = Summary::new(usize::MAX);
    let mut folder = Folder::new(args, &corpus.inputs);
    for_each_input(
        &corpus.inputs,
        0,
        args.corpus.crashes.as_ref(),
        || args.source.loader().with_whole_modules(),
        |loader, batch| Ok(batch.iter().map(|(input, flight)| extract(args, loader, input, flight)).collect()),
        |input, shaders: Vec<Extracted>| {
            for Extracted { stage, remarks, files } in shaders {
                summary.warnings.add(&input.name, &remarks);
                match files.and_then(|files| folder.claim(input, files)) {
                    Ok(files) => {
                        files.iter().try_for_each(|file| write_file(&file.path, &file.bytes))?;
                        summary.ok += 1;
                    }
                    Err(error) => summary.fail(&input.name, stage, &error),
                }
            }
            progress.inc(input.size);
            Ok(())
        },
    )?;
    progress.finish_and_clear();
    check_any_unit(summary.total())?;
    summary.warnings.print(&Options::default());
    summary.print_failures();
    let shaders = plural(summary.total(), "shader");
    let files = plural(corpus.files, "file");
    writeln!(
        std::io::stdout(),
        "{shaders} from {files}: {}\n{}Wrote {}",
        summary.counts(),
        corpus.describe_ignored(),
        args.output.display()
    )?;
    Ok(summary.exit_code(args.corpus.strict))
}

/// One module of an input.
struct Extracted {
    stage: &'static str,
    remarks: Remarks,
    files: error::Result<Vec<File>>,
}

struct File {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// Keeps each output from the place of an input, and of another output.
struct Folder<'a> {
    inputs: HashSet<FileId>,
    /// By the hash of each path so far: that of the bytes there, and where they came from.
    written: HashMap<u128, (u128, &'a Input)>,
}

impl<'a> Folder<'a> {
    fn new(args: &Args, inputs: &[Input]) -> Self {
        // Without --force the folder is empty.
        let endangered = inputs.iter().filter(|_| args.force);
        Self { inputs: endangered.filter_map(|input| FileId::of(&input.path())).collect(), written: HashMap::new() }
    }

    /// Those of the files that are still to be written. Fails if one would replace something else.
    fn claim(&mut self, input: &'a Input, files: Vec<File>) -> error::Result<Vec<File>> {
        let mut new = Vec::new();
        for file in files {
            let name = file.path.display();
            let key = xxh3_128(file.path.as_os_str().as_encoded_bytes());
            let content = xxh3_128(&file.bytes);
            let is_input =
                !self.inputs.is_empty() && FileId::of(&file.path).is_some_and(|id| self.inputs.contains(&id));
            match self.written.get(&key) {
                Some(&(earlier, _)) if earlier == content => {}
                Some((_, other)) => {
                    return Err(Error::invalid(format!(
                        "its output {name} is that of {} too; rename one, or --exclude it",
                        other.name
                    )));
                }
                None if is_input && fs::read(&file.path).is_ok_and(|bytes| bytes == file.bytes) => {}
                None if is_input => return Err(Error::invalid(format!("its output {name} would replace an input"))),
                None => {
                    self.written.insert(key, (content, input));
                    new.push(file);
                }
            }
        }
        Ok(new)
    }
}

fn extract(args: &Args, loader: &mut Loader, input: &Input, flight: &Flight) -> Vec<Extracted> {
    let extracted = |module: &Module| {
        let unit =
            units(module).into_iter().find(|unit| unit.fits(input.recipe.stage, input.recipe.entry.as_deref()))?;
        let remarks = Remarks::of(&unit, None, &Options::default());
        Some(Extracted {
            stage: unit.stage,
            remarks,
            files: guarded(|| files(args, input, &input.recipe.variant, module)),
        })
    };
    flight.load(loader, input).iter().filter_map(extracted).collect()
}

fn files(args: &Args, input: &Input, variant: &str, module: &Module) -> error::Result<Vec<File>> {
    // Entry points of one source need names of their own.
    let entry = input.recipe.entry.as_deref().filter(|&entry| entry != "main" && input.format != Format::Archive);
    let own = Vec::from_iter([variant].into_iter().chain(entry).filter(|part| !part.is_empty()));
    let file = |parts: &[&str], bytes: &[u8]| File {
        path: args.output.join(output_path(&input.name, &[&own, parts].concat())),
        bytes: bytes.to_vec(),
    };
    let from_source = |parts: &[&str], words: &[u32]| match args.lines || args.source.embed_source {
        true => file(parts, bytemuck::cast_slice(words)),
        false => file(parts, bytemuck::cast_slice(&without_lines(words))),
    };
    match module {
        Module::Binary { words, .. } => {
            Ok(vec![file(if own.is_empty() { &[] } else { &["spv"] }, bytemuck::cast_slice(words))])
        }
        Module::Generated { words, .. } => {
            let parts = Vec::from_iter(input.recipe.stage.map(Stage::name).into_iter().chain(["spv"]));
            Ok(vec![from_source(&parts, words)])
        }
        Module::Compiled(kind, shader) => {
            let mut files = vec![from_source(&[kind.name(), "spv"], &shader.words)];
            if args.reflect {
                let json = serde_json::to_vec_pretty(&shader.reflect()).expect("its keys are text");
                files.push(file(&[kind.name(), "json"], &json));
            }
            Ok(files)
        }
        Module::Recorded(PipelineStage { variant, entry, stage, words, .. }) => {
            let words = words.as_ref().map_err(|error| error.clone().at(variant))?;
            Ok(vec![file(&[variant, entry, stage, "spv"], bytemuck::cast_slice(words))])
        }
        Module::Flipped(variant, module) => files(args, input, variant, module),
        Module::Failed { error, .. } => Err(error.clone()),
        Module::Wasm(_) => Err(Error::unsupported("WebAssembly holds no SPIR-V")),
        Module::Ir(..) => Err(Error::unsupported("IR text holds no SPIR-V")),
    }
}
