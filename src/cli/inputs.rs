//! The arguments that every command over shaders shares.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::corpus::discover::{Corpus, Selection, discover};
use crate::corpus::load::Loader;
use crate::front::{Environment, HlslCompiler, SourceOptions, glsl};
use crate::run::recovery;
use crate::run::recovery::Crashes;
use crate::run::store::is_run;
use crate::run::threads::threads;

/// How to read GLSL, HLSL and WGSL.
#[derive(clap::Args)]
#[command(next_help_heading = "Sources")]
pub struct SourceArgs {
    /// Search this folder for #include files
    #[arg(short = 'I', value_name = "DIR")]
    include_paths: Vec<PathBuf>,
    /// Define a macro; without a value it is empty, as in glslc
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = glsl::parse_define)]
    defines: Vec<String>,
    /// Compile sources to this environment's SPIR-V, and refuse modules that are too new for it [default: vulkan1.2, and SPIR-V 1.3 for WGSL]
    #[arg(long, value_name = "ENV", value_parser = Environment::parser())]
    target_env: Option<Environment>,
    /// Put the text of each source and its headers into its SPIR-V, for a debugger
    #[arg(long)]
    pub embed_source: bool,
    /// Leave out the checks that WGSL requires of each index
    #[arg(long)]
    unchecked_indices: bool,
    /// What compiles HLSL: the built-in glslang, or dxc or slangc from the path [default: glslang]
    #[arg(long, value_name = "PROGRAM", ignore_case = true)]
    hlsl_compiler: Option<HlslCompiler>,
    /// Add variants in which each shader's open boolean specialization constants have their other values
    #[arg(long)]
    both_ways: bool,
    /// Neither read nor write the cache, and compile each copy of a unit
    #[arg(long)]
    pub no_cache: bool,
}

impl SourceArgs {
    pub fn options(&self) -> SourceOptions {
        SourceOptions {
            include_paths: self.include_paths.clone(),
            defines: self.defines.clone(),
            environment: self.target_env,
            embed_source: self.embed_source,
            unchecked_indices: self.unchecked_indices,
            hlsl_compiler: self.hlsl_compiler,
            both_ways: self.both_ways,
        }
    }

    pub fn loader(&self) -> Loader {
        Loader::new(&self.options(), !self.no_cache)
    }
}

/// Which files to read, and on how many threads.
#[derive(clap::Args)]
pub struct CorpusArgs {
    /// Shaders (.spv, .foz, .shader_test, GLSL, HLSL, Slang, WGSL, .ir), modules (.wasm, .wat), manifests and folders to search
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Name files by their path from this folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub root: PathBuf,
    /// Number of threads [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    #[arg(action = clap::ArgAction::Set)]
    pub jobs: Vec<u16>,
    /// Exit with 1 for unsupported shaders too
    #[arg(long)]
    pub strict: bool,
    #[arg(long = recovery::ARGUMENT, hide = true)]
    pub crashes: Option<Crashes>,
    #[command(flatten)]
    pub selection: Selection,
}

impl CorpusArgs {
    /// Starts the threads and finds the shaders.
    pub fn discover(&self, source: &SourceArgs) -> Result<Corpus> {
        let count = self.jobs.iter().copied().max().unwrap_or_else(cores);
        threads(count).build_global().context("cannot start the threads")?;
        let corpus = self.search(source)?;
        for warning in &corpus.warnings {
            eprintln!("warning: {warning}");
        }
        Ok(corpus)
    }

    pub fn search(&self, source: &SourceArgs) -> Result<Corpus> {
        let selection = Selection { include_paths: source.include_paths.clone(), ..self.selection.clone() };
        discover(&self.inputs, &self.root, &selection, is_run)
    }
}

pub fn cores() -> u16 {
    std::thread::available_parallelism().map_or(1, |count| count.get().try_into().unwrap_or(u16::MAX))
}

/// A bar that counts bytes of input, which tells the time left better than files do when the largest come first.
/// It draws to stderr, and only on a terminal.
pub fn progress_bar(corpus: &Corpus) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {elapsed}").expect("the template is valid");
    ProgressBar::new(corpus.inputs.iter().map(|input| input.size).sum()).with_style(style)
}
