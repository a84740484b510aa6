//! `shadermill opt`

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::options::parse_specialization;
use super::summary::describe;
use super::warnings::Warnings;
use crate::corpus::module::decode_spirv;
use crate::front::Environment;
use crate::front::SPIRV_SIZE_LIMIT;
use crate::front::spirv::open_constants;
use crate::pipeline::{Options, ShaderCompiler};
use crate::run::remarks::Remarks;
use crate::support::error;
use crate::support::error::Error;
use crate::support::output::replace_file;

const EXAMPLES: &str = "Examples:
  shadermill opt shader.spv -o small.spv
  glslc shader.frag -o - | shadermill opt -O --strip-debug --target-env=vulkan1.2 - -o small.spv";

/// Optimize one SPIR-V module, in place of spirv-opt
///
/// All entry points and the whole interface are kept. A valid module that cannot be optimized is written unchanged, with
/// a warning. Nothing is written for an invalid one.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The module; `-` is the standard input
    #[arg(value_name = "IN.spv", default_value = "-")]
    input: PathBuf,
    /// Where to write the result; `-` is the standard output
    #[arg(short, long, value_name = "OUT.spv")]
    output: PathBuf,
    /// Drop names, lines and source text
    #[arg(long, visible_alias = "strip-debug")]
    strip: bool,
    /// Refuse a module that is too new for this environment. The output has the input's version
    #[arg(long, value_name = "ENV", value_parser = Environment::parser())]
    target_env: Option<Environment>,
    /// Give a specialization constant a value: 0=64, 1=0.5 or 2=true
    #[arg(long, value_name = "ID=VALUE", value_parser = parse_specialization)]
    specialize: Vec<(u32, String)>,
    /// Keep every floating-point result as the source computes it
    #[arg(long)]
    exact_float: bool,
    /// -O and -Os are accepted, and change nothing: the one optimizer always runs
    #[arg(short = 'O')]
    optimize: bool,
    #[arg(short = 's', hide = true, requires = "optimize")]
    for_size: bool,
    /// Accepted, and changes nothing: the interface is always kept, and layouts are not validated
    #[arg(long, visible_aliases = [
        "preserve-bindings", "preserve-spec-constants", "skip-validation", "skip-block-layout", "relax-block-layout",
        "scalar-block-layout", "uniform-buffer-standard-layout", "workgroup-scalar-block-layout",
    ])]
    preserve_interface: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let is_piped = |path: &Path| path.as_os_str() == "-";
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(SPIRV_SIZE_LIMIT + 1).read_to_end(&mut bytes);
    let (name, result) = match is_piped(&args.input) {
        true => ("the standard input".into(), read(&mut io::stdin())),
        false => (args.input.to_string_lossy(), fs::File::open(&args.input).and_then(|mut file| read(&mut file))),
    };
    result.with_context(|| format!("cannot read {name}"))?;
    let words = match optimize(args, &name, &bytes) {
        Ok(words) => words,
        Err(error) => {
            eprintln!("{}", describe(&name, "", &error));
            return Ok(ExitCode::FAILURE);
        }
    };
    if is_piped(&args.output) {
        let mut out = io::stdout().lock();
        out.write_all(bytemuck::cast_slice(&words)).and_then(|()| out.flush())?;
    } else {
        replace_file(&args.output, bytemuck::cast_slice(&words))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn optimize(args: &Args, name: &str, bytes: &[u8]) -> error::Result<Vec<u32>> {
    if bytes.len() as u64 > SPIRV_SIZE_LIMIT {
        return Err(Error::limit(format!("the module is larger than {} MiB", SPIRV_SIZE_LIMIT >> 20)));
    }
    let words = decode_spirv(bytes)?;
    args.target_env.map_or(Ok(()), |environment| environment.check(&words))?;
    let Args { strip, exact_float, .. } = *args;
    let options = Options {
        strip,
        exact_float,
        specialization: args.specialize.clone(),
        extensions: super::options::extensions(),
        ..Options::default()
    };
    let compiled = ShaderCompiler::new(options.clone().into()).optimize_module(&words);
    let specialized = open_constants(&words).iter().filter_map(|it| it.id).collect();
    let remarks = Remarks { warnings: Vec::from_iter(compiled.warning()), specialized, ..Remarks::default() };
    let output = compiled.result?;
    let mut warnings = Warnings::default();
    warnings.add(name, &remarks);
    warnings.print(&options);
    Ok(output.code)
}
