//! Slang and HLSL to SPIR-V, through `slangc` or `dxc` from the path.
//!
//! An entry in the cache lists the files that the compiler has read, and is a hit only while those are as they were.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};
use spirv::{Capability, Decoration, Op};
use xxhash_rust::xxh3::xxh3_128;

use super::dependencies;
use super::module::decode_spirv;
use super::process::Process;
use crate::front::glsl::{self, Include, ShaderKind};
use crate::front::words::instructions;
use crate::front::{Environment, SourceOptions, read_source, source_text};
use crate::support::cache::Cache;
use crate::support::error::{Error, Result};
use crate::support::paths::simplified;
use crate::support::spirv::HEADER_WORDS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Dxc,
    Slangc,
}

#[derive(Debug)]
pub struct Job<'a> {
    pub tool: Tool,
    pub source: &'a Path,
    /// Without these, slangc compiles every function that has a `[shader]` attribute.
    pub kind: Option<ShaderKind>,
    pub entry: Option<&'a str>,
    pub options: &'a SourceOptions,
}

#[derive(Serialize, Deserialize)]
pub struct Made {
    /// It names its files by their absolute paths.
    pub words: Vec<u32>,
    /// The source is among them.
    pub includes: Vec<Include>,
}

/// Their names for a stage: slangc's, and the start of DXC's profile.
fn stage_names(kind: ShaderKind) -> (&'static str, &'static str) {
    match kind {
        ShaderKind::Vertex => ("vertex", "vs"),
        ShaderKind::TessellationControl => ("hull", "hs"),
        ShaderKind::TessellationEvaluation => ("domain", "ds"),
        ShaderKind::Geometry => ("geometry", "gs"),
        ShaderKind::Fragment => ("fragment", "ps"),
        ShaderKind::Compute => ("compute", "cs"),
        ShaderKind::Task => ("amplification", "as"),
        ShaderKind::Mesh => ("mesh", "ms"),
        ShaderKind::RayGeneration => ("raygeneration", "lib"),
        ShaderKind::Intersection => ("intersection", "lib"),
        ShaderKind::AnyHit => ("anyhit", "lib"),
        ShaderKind::ClosestHit => ("closesthit", "lib"),
        ShaderKind::Miss => ("miss", "lib"),
        ShaderKind::Callable => ("callable", "lib"),
    }
}

impl Job<'_> {
    fn name(&self) -> &'static str {
        if self.tool == Tool::Dxc { "dxc" } else { "slangc" }
    }

    pub fn compile(&self, cache: Option<&Cache>, timeout: Option<Duration>) -> Result<Made> {
        let name = self.name();
        let cannot_run = |error: io::Error| Error::invalid(format!("cannot run {name}: {error}"));
        let (program, file) =
            find(name).ok_or_else(|| Error::unsupported(format!("it needs {name}, which is not on the path")))?;
        let vulkan = self.options.environment.unwrap_or(Environment::VULKAN_1_2).vulkan()?;
        let arguments = self.arguments(vulkan).map_err(cannot_run)?;
        let identity = (&program, file.len(), file.modified().ok(), &arguments, env!("CARGO_PKG_VERSION"));
        let key = xxh3_128(format!("{identity:?}").as_bytes());
        let cached = cache.and_then(|cache| postcard::from_bytes::<Made>(&cache.get(key)?).ok());
        if let Some(made) = cached.filter(|made| made.includes.iter().all(Include::is_current)) {
            return Ok(made);
        }

        let started = SystemTime::now();
        let made = self.run(&program, &arguments, timeout).map_err(cannot_run)??;
        // A file that was saved meanwhile may not be what the compiler has read.
        let is_settled = |it: &Include| fs::metadata(&it.path).and_then(|it| it.modified()).ok() < Some(started);
        if let Some(cache) = cache.filter(|_| !made.includes.is_empty() && made.includes.iter().all(is_settled)) {
            postcard::to_stdvec(&made).ok().and_then(|bytes| cache.put(key, &bytes));
        }
        Ok(made)
    }

    /// All but those that name outputs.
    fn arguments(&self, vulkan: u8) -> io::Result<Vec<OsString>> {
        let source = path::absolute(self.source)?;
        let stage = self.kind.map(stage_names);
        let mut flags: Vec<String> = Vec::new();
        let mut add = |more: &[&str]| flags.extend(more.iter().map(|&flag| flag.to_owned()));
        let source = match self.tool {
            Tool::Dxc => {
                add(&["-spirv", "-fspv-debug=line", &format!("-fspv-target-env=vulkan1.{}", vulkan.min(3))]);
                stage.inspect(|(_, profile)| add(&["-T", &format!("{profile}_6_6")]));
                self.entry.inspect(|entry| add(&["-E", entry]));
                // DXC would take `/Data` for its flag `/D`.
                [OsString::from("/."), source.into()].into_iter().collect()
            }
            Tool::Slangc => {
                // Its optimizer is spirv-opt, which not every package has. The warnings are about registers.
                add(&[
                    "-target",
                    "spirv",
                    "-O0",
                    "-g1",
                    "-fvk-use-entrypoint-name",
                    "-warnings-disable",
                    "39001,39029",
                ]);
                self.options.environment.inspect(|it| add(&["-profile", &format!("spirv_1_{}", it.spirv)]));
                self.entry.inspect(|entry| add(&["-entry", entry]));
                stage.inspect(|(stage, _)| add(&["-stage", stage]));
                OsString::from(source)
            }
        };
        flags.extend(self.options.defines.iter().map(|define| match define.contains('=') {
            true => format!("-D{define}"),
            false => format!("-D{define}="),
        }));
        // slangc knows a language by the file's extension.
        let is_known = self.source.extension().is_some_and(|it| it == "hlsl" || it == "slang");
        let language = ["-lang", "slang"].into_iter().filter(|_| self.tool == Tool::Slangc && !is_known);
        let mut arguments = Vec::from_iter(language.map(OsString::from).chain([source]));
        arguments.extend(flags.into_iter().map(OsString::from));
        for folder in self.include_paths()? {
            arguments.extend(["-I".into(), folder.into()]);
        }
        Ok(arguments)
    }

    fn include_paths(&self) -> io::Result<Vec<PathBuf>> {
        self.options.include_paths.iter().map(path::absolute).collect()
    }

    fn run(&self, program: &Path, arguments: &[OsString], timeout: Option<Duration>) -> io::Result<Result<Made>> {
        let process = Process::new(self.name(), timeout)?;
        let output = process.file("output.spv")?;
        let rule = process.file("output.d")?;
        let run = |outputs: &[(&str, &Path)]| {
            let mut command = Command::new(program);
            command.args(arguments);
            outputs.iter().for_each(|(flag, path)| _ = command.arg(flag).arg(path));
            process.run(&mut command)
        };
        let ran = match self.tool {
            Tool::Slangc => run(&[("-o", &output), ("-depfile", &rule)])?,
            Tool::Dxc => run(&[("-Fo", &output)])?,
        };
        let words = match ran.and(process.read_output(&output)?).and_then(|bytes| decode_spirv(&bytes)) {
            Ok(words) => with_sample_rate(source_text::without_text(&words)),
            Err(error) => return Ok(Err(error)),
        };
        // DXC may leave the code out when it lists the files. Without the list, the result is just not cached.
        if self.tool == Tool::Dxc {
            _ = run(&[("-MF", &rule)])?;
        }
        let listed = dependencies::parse(&fs::read_to_string(rule).unwrap_or_default());
        let read = Vec::from_iter(listed.iter().map(|path| simplified(path)));
        let places = dependencies::with_rivals(&read, &self.include_paths()?);
        let includes = Vec::from_iter(places.iter().map(|place| Include::read(place).0));
        let texts = read.iter().map(PathBuf::as_path).chain([self.source]).filter_map(read_source);
        let text = String::from_iter(texts.map(|bytes| glsl::decode(&bytes).into_owned() + "\n"));
        Ok(Ok(Made { words: glsl::with_registers_apart(words, &text), includes }))
    }
}

/// slangc leaves out the capability that an input with `sample` needs.
fn with_sample_rate(mut words: Vec<u32>) -> Vec<u32> {
    let capability = [2 << 16 | Op::Capability as u32, Capability::SampleRateShading as u32];
    let is_per_sample =
        |(op, words): (Op, &[u32])| op == Op::Decorate && words.get(2) == Some(&(Decoration::Sample as u32));
    if instructions(&words).any(is_per_sample) && instructions(&words).all(|(_, words)| words != capability) {
        words.splice(HEADER_WORDS..HEADER_WORDS, capability);
    }
    words
}

/// A relative folder in the path could be that of a stranger's corpus, so it is passed over.
fn find(name: &str) -> Option<(PathBuf, fs::Metadata)> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).filter(|folder| folder.is_absolute()).find_map(|folder| {
        let program = folder.join(name);
        let file = fs::metadata(&program).ok()?;
        (file.is_file() && file.permissions().mode() & 0o111 != 0).then_some((program, file))
    })
}
