//! From a file to the SPIR-V modules that it stands for.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::OFlags;

use super::command;
use super::discover::{Format, Input};
use crate::error::{Error, Result};
use crate::front::fossilize::{self, Pipeline, PipelineStage};
use crate::front::glsl::{self, Frontend, Shader, ShaderKind};
use crate::front::shader_test::Script;
use crate::front::spirv::specialize_named;
use crate::front::{wasm, wgsl};
use crate::helper::Helper;
use crate::ir;

/// The largest real shaders have a few hundred kilobytes of source and a few megabytes of SPIR-V.
pub const SPIRV_SIZE_LIMIT: u64 = 256 << 20;
pub const SOURCE_SIZE_LIMIT: u64 = 16 << 20;

/// A whole `.spv`, `.wasm`, `.wat` or `.ir` file, or one stage of a source file.
pub enum Module {
    Binary(Vec<u32>),
    /// What naga or a manifest's command has made of a source.
    Generated(Vec<u32>),
    Compiled(ShaderKind, Shader),
    Recorded(PipelineStage),
    /// IR text, and what it says.
    Ir(Vec<u8>, Box<(ir::Shader, ir::Function)>),
    /// A WebAssembly module in its binary form, unless it cannot be read.
    Wasm(Result<Vec<u8>>),
    /// With the stage, where the file tells it.
    Failed(Option<ShaderKind>, Error),
}

/// One worker's reader. Its buffer serves every file.
pub struct Loader {
    frontend: Frontend,
    naga: Helper,
    options: glsl::Options,
    timeout: Option<Duration>,
    bytes: Vec<u8>,
    /// A hash of the last input's file, if that was read whole.
    pub digest: Option<u64>,
}

impl Loader {
    pub fn new(options: &glsl::Options, use_cache: bool) -> Self {
        Self {
            frontend: Frontend::new(use_cache),
            naga: wgsl::helper(),
            options: options.clone(),
            timeout: None,
            bytes: Vec::new(),
            digest: None,
        }
    }

    /// A file that cannot be read is one failed module.
    pub fn load(&mut self, input: &Input) -> Vec<Module> {
        self.frontend.includes.clear();
        self.digest = None;
        if matches!(input.format, Format::Wasm | Format::Wat | Format::Wast) {
            return vec![Module::Wasm(self.wasm(input))];
        }
        self.modules(input).unwrap_or_else(|error| vec![failed(input, error)])
    }

    /// Applies `--timeout` to glslang, naga and a manifest's commands.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
        self.frontend.helper.timeout = timeout;
        self.naga.timeout = timeout;
    }

    /// Where `#include` looked for the last input.
    pub fn includes(&self) -> &[PathBuf] {
        &self.frontend.includes
    }

    /// The contents of a file. Text must be UTF-8.
    pub fn bytes(&mut self, input: &Input) -> Result<&[u8]> {
        let is_binary = matches!(input.format, Format::Spirv | Format::Wasm);
        let limit = if is_binary || input.format == Format::Wat { SPIRV_SIZE_LIMIT } else { SOURCE_SIZE_LIMIT };
        if input.size > limit {
            return Err(Error::limit(format!("the file is larger than {} MiB", limit >> 20)).at(&input.name));
        }
        self.read(input).map_err(|error| Error::invalid(format!("cannot read the file: {error}")).at(&input.name))?;
        self.digest = Some(xxhash_rust::xxh3::xxh3_64(&self.bytes));
        if !is_binary && matches!(self.bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::invalid("the file is in UTF-16; save it as UTF-8").at(&input.name));
        }
        Ok(&self.bytes)
    }

    /// The stages of a script that the caller has read from `input`.
    pub fn compile_script(&mut self, input: &Input, script: &Script) -> Vec<Module> {
        stages(self.frontend.compile_script(&input.path(), script, &self.options))
    }

    fn wasm(&mut self, input: &Input) -> Result<Vec<u8>> {
        if input.format == Format::Wast {
            return Err(Error::unsupported("a .wast script, which `shadermill test` runs").at(&input.name));
        }
        self.bytes(input)?;
        if input.format == Format::Wat {
            return wasm::assemble(&glsl::decode(&self.bytes)).map_err(|error| error.at(&input.name));
        }
        Ok(std::mem::take(&mut self.bytes))
    }

    fn modules(&mut self, input: &Input) -> Result<Vec<Module>> {
        if !matches!(input.format, Format::Archive | Format::Command) {
            self.bytes(input)?;
        }
        let (recipe, options) = (&input.recipe, input.recipe.source.with(&self.options));
        let specialize = |words: &mut Vec<u32>| -> Result<()> {
            if !recipe.specialization.is_empty() {
                *words = specialize_named(words, &recipe.specialization).map_err(|error| error.at(&input.name))?;
            }
            Ok(())
        };
        let mut program = match input.format {
            Format::Archive => {
                let whole = || fossilize::index(&input.path(), input.size).map(|index| index.pipelines);
                let stages = match &input.pipeline {
                    Some(pipeline) => pipeline.stages(),
                    None => whole()?.iter().flat_map(Pipeline::stages).collect(),
                };
                return Ok(stages.into_iter().map(Module::Recorded).collect());
            }
            Format::Spirv | Format::Command => {
                if let Some(command) = &recipe.command {
                    self.bytes = command::run(command, &input.path(), recipe, &options, self.timeout)
                        .map_err(|error| error.at(&input.name))?;
                }
                let mut words = decode_spirv(&self.bytes).map_err(|error| error.at(&input.name))?;
                specialize(&mut words)?;
                return Ok(vec![if recipe.command.is_some() {
                    Module::Generated(words)
                } else {
                    Module::Binary(words)
                }]);
            }
            Format::Wgsl => {
                let (path, text) = (input.path(), glsl::decode(&self.bytes));
                let words = wgsl::compile(&mut self.naga, &path.to_string_lossy(), &text, &recipe.specialization)?;
                return Ok(vec![Module::Generated(words)]);
            }
            Format::Hlsl(kind) => {
                let entry = recipe.entry.as_deref().unwrap_or("main");
                self.frontend.compile_hlsl(&input.path(), kind, entry, &glsl::decode(&self.bytes), &options)
            }
            Format::Glsl(kind) => self.frontend.compile_file(&input.path(), kind, &glsl::decode(&self.bytes), &options),
            Format::Ir => {
                let parsed = ir::text::parse(&glsl::decode(&self.bytes)).map_err(|error| error.at(&input.name))?;
                return Ok(vec![Module::Ir(std::mem::take(&mut self.bytes), Box::new(parsed))]);
            }
            Format::Wasm | Format::Wat | Format::Wast => unreachable!("`load` reads these"),
            Format::Script => {
                let text = glsl::decode(&self.bytes);
                let script = Script::parse(&input.path().to_string_lossy(), &text)?;
                self.frontend.compile_script(&input.path(), &script, &options)
            }
        };
        if program.is_empty() {
            return Err(Error::invalid("the script has no shader section").at(&input.name));
        }
        program.iter_mut().flat_map(|(_, shader)| shader).try_for_each(|shader| specialize(&mut shader.words))?;
        Ok(stages(program))
    }

    /// Discovery knows the size, which saves two of five system calls. It is 0 for a pipe or a device, and with
    /// `NONBLOCK` opening one does not wait.
    fn read(&mut self, input: &Input) -> io::Result<()> {
        self.bytes.resize(input.size as usize, 0);
        let mut file = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(input.path())?;
        file.read_exact(&mut self.bytes)
    }
}

/// Stands for an input that could not be read, with as much of its units' key as is known.
pub fn failed(input: &Input, error: Error) -> Module {
    match (input.format, &input.pipeline) {
        (Format::Wasm | Format::Wat | Format::Wast, _) => Module::Wasm(Err(error)),
        (Format::Glsl(kind) | Format::Hlsl(kind), _) => Module::Failed(Some(kind), error),
        (_, Some(_)) => Module::Recorded(PipelineStage {
            variant: input.variant(),
            entry: String::new(),
            stage: "",
            words: Err(error),
        }),
        _ => Module::Failed(None, error),
    }
}

/// The words of a module in either byte order.
pub fn decode_spirv(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let words = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => {
            chunks.iter().map(|&word| u32::from_le_bytes(word)).collect()
        }
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => {
            chunks.iter().map(|&word| u32::from_be_bytes(word)).collect()
        }
        _ if bytes.is_empty() => return Err(Error::invalid("the file is empty")),
        _ => return Err(Error::invalid("not SPIR-V: the file does not start with the magic number")),
    };
    if !rest.is_empty() {
        return Err(Error::invalid(format!("truncated: {} bytes are not a whole number of words", bytes.len())));
    }
    Ok(words)
}

fn stages(program: glsl::Program) -> Vec<Module> {
    let module = |(kind, shader)| match shader {
        Ok(shader) => Module::Compiled(kind, shader),
        Err(error) => Module::Failed(Some(kind), error),
    };
    program.into_iter().map(module).collect()
}
