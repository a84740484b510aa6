//! From a file to the SPIR-V modules that it stands for.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;

use super::both_ways::flips;
use super::command;
use super::discover::{Format, Input};
use super::module::{Module, decode_spirv, failed};
use super::outside::{Job, Tool};
use super::skim::{kind_named, skim};
use super::units::units;
use crate::front::fossilize::{self, Pipeline};
use crate::front::glsl::{self, Frontend, ShaderKind};
use crate::front::shader_test::Script;
use crate::front::spirv::{Constant, specialize_named};
use crate::front::{
    Environment, HlslCompiler, Place, SOURCE_SIZE_LIMIT, SPIRV_SIZE_LIMIT, SourceOptions, read_source, source_text,
    wasm, wgsl,
};
use crate::ir;
use crate::pipeline::Options;
use crate::support::error::{Error, Result};
use crate::support::guarded;
use crate::support::helper::Helper;
use crate::support::paths;

/// One worker's reader. Its buffer serves every file.
pub struct Loader {
    frontend: Frontend,
    naga: Helper,
    options: SourceOptions,
    timeout: Option<Duration>,
    /// `--specialize`, for WGSL. The compiler applies it to SPIR-V.
    specialization: Vec<(u32, String)>,
    /// Whether WGSL with very many entry points may become several modules, which compile sooner.
    may_split: bool,
    bytes: Vec<u8>,
    /// A hash of the last input's file, if that was read whole.
    pub digest: Option<u64>,
}

impl Loader {
    pub fn new(options: &SourceOptions, use_cache: bool) -> Self {
        Self {
            frontend: Frontend::new(use_cache),
            naga: wgsl::helper(),
            options: options.clone(),
            timeout: None,
            specialization: Vec::new(),
            may_split: true,
            bytes: Vec::new(),
            digest: None,
        }
    }

    pub fn with_whole_modules(self) -> Self {
        Self { may_split: false, ..self }
    }

    /// A file that cannot be read is one failed module.
    pub fn load(&mut self, input: &Input) -> Vec<Module> {
        self.frontend.includes.clear();
        self.digest = None;
        let mut modules = guarded(|| self.modules(input)).unwrap_or_else(|error| vec![failed(input, error)]);
        if let Some(environment) = self.options.environment {
            modules.iter_mut().for_each(|module| module.check_version(environment, input));
        }
        if self.options.both_ways || input.recipe.source.both_ways {
            // The parts of one WGSL source are translated again together.
            let distinct = if input.format == Format::Wgsl { 1 } else { modules.len() };
            let flipped = Vec::from_iter(modules.iter().take(distinct).flat_map(|module| self.flipped(input, module)));
            modules.extend(flipped);
        }
        modules
    }

    /// The variants of a module in which its open booleans have their other values.
    fn flipped(&mut self, input: &Input, module: &Module) -> Vec<Module> {
        let Some((unit, words)) = units(module).into_iter().next().zip(module.words()) else { return Vec::new() };
        let own = if unit.variant.is_empty() { &input.recipe.variant } else { unit.variant };
        let mut open = unit.constants().unwrap_or_default();
        open.retain(|constant| self.specialization.iter().all(|&(id, _)| constant.id != Some(id)));
        let mut all = Vec::new();
        for flip in flips(&open) {
            let made = match input.format {
                Format::Wgsl => self.by_naga(input, &flip.values),
                _ => specialize_named(words, &flip.values).map(|words| vec![module.with_words(words)]),
            };
            let variant = if own.is_empty() { flip.label } else { format!("{own}-{}", flip.label) };
            let made = made.unwrap_or_else(|error| vec![failed(input, error)]);
            all.extend(made.into_iter().map(|module| Module::Flipped(variant.clone(), module.into())));
        }
        all
    }

    /// Stands for reading an input that is known to fail.
    pub fn skip(&mut self, input: &Input, error: Error) -> Vec<Module> {
        self.frontend.includes.clear();
        self.digest = None;
        vec![failed(input, error.at(&input.name))]
    }

    /// Applies `--specialize` to WGSL, and `--timeout` to glslang, naga and a manifest's commands.
    pub fn for_compiler(mut self, options: &Options) -> Self {
        self.specialization.clone_from(&options.specialization);
        self.timeout = options.timeout;
        self.frontend.helper.timeout = options.timeout;
        self.naga.timeout = options.timeout;
        self
    }

    /// Where `#include` looked for the last input.
    pub fn includes(&self) -> &[PathBuf] {
        &self.frontend.includes
    }

    /// The contents of a file. Text must be UTF-8.
    pub fn bytes(&mut self, input: &Input) -> Result<&[u8]> {
        if input.format == Format::Folder {
            let cause = fs::read_dir(input.path()).err().map_or_else(String::new, |error| format!(": {error}"));
            return Err(Error::invalid(format!("cannot search the folder{cause}")).at(&input.name));
        }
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
    pub fn compile_script(&mut self, input: &Input, script: &Script) -> Result<Vec<Module>> {
        let program = self.frontend.compile_script(&setting(input, &self.options)?, script);
        Ok(program.into_iter().map(Module::of_stage).collect())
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
        let place = |error: Error| error.at(&input.name);
        match input.format {
            Format::Wasm | Format::Wat | Format::Wast => Ok(vec![Module::Wasm(self.wasm(input))]),
            Format::Archive => {
                let whole = || fossilize::index(&input.path(), input.size, &Default::default());
                let stages = match &input.pipeline {
                    Some(pipeline) => pipeline.stages(),
                    None => whole()?.pipelines.iter().flat_map(Pipeline::stages).collect(),
                };
                Ok(stages.into_iter().map(Module::Recorded).collect())
            }
            Format::Spirv | Format::Folder => {
                let words = decode_spirv(self.bytes(input)?).map_err(place)?;
                let words = specialized(words, input)?;
                // The file has been hashed already, and mostly holds these very words.
                Ok(vec![match self.digest.filter(|_| self.bytes == bytemuck::cast_slice::<u32, u8>(&words)) {
                    Some(hash) => Module::Binary { words, hash },
                    None => Module::binary(words),
                }])
            }
            Format::Ir => {
                let parsed = ir::text::parse(&glsl::decode(self.bytes(input)?)).map_err(place)?;
                Ok(vec![Module::Ir(std::mem::take(&mut self.bytes), Box::new(parsed))])
            }
            Format::Command => self.by_command(input).map(|module| vec![module]),
            Format::Wgsl => self.by_naga(input, &[]),
            Format::Slang(kind) => self.by_tool(input, Tool::Slangc, kind),
            Format::Hlsl(kind) => match self.options.hlsl_compiler.or(input.recipe.source.hlsl_compiler) {
                Some(HlslCompiler::Dxc) => self.by_tool(input, Tool::Dxc, Some(kind)),
                Some(HlslCompiler::Slangc) => self.by_tool(input, Tool::Slangc, Some(kind)),
                Some(HlslCompiler::Glslang) | None => self.by_glslang(input),
            },
            Format::Glsl(_) | Format::Script => self.by_glslang(input),
        }
    }

    fn by_command(&mut self, input: &Input) -> Result<Module> {
        let recipe = &input.recipe;
        let command = recipe.command.as_ref().expect("that is what gives the format");
        let made = command::run(command, &input.path(), recipe, &recipe.source.with(&self.options), self.timeout);
        let words = made.and_then(|bytes| decode_spirv(&bytes)).map_err(|error| error.at(&input.name))?;
        Ok(Module::Generated { words: specialized(named_from_root(&words, input), input)?, overrides: Vec::new() })
    }

    fn by_tool(&mut self, input: &Input, tool: Tool, kind: Option<ShaderKind>) -> Result<Vec<Module>> {
        self.bytes(input)?;
        let source = input.path();
        let options = input.recipe.source.with(&self.options);
        let entry = input.recipe.entry.as_deref();
        let mut kind = kind.or_else(|| kind_named(input.recipe.stage?.name()));
        // Entry points that say their stage need not be called `main`.
        if matches!(input.format, Format::Slang(_))
            && skim(&source, "main", &options.include_paths).has_shader_attribute
        {
            kind = None;
        }
        let job = Job { tool, source: &source, kind, entry: entry.or(kind.map(|_| "main")), options: &options };
        let root = format!("{}/", input.origin.root.display());
        let made = job.compile(self.frontend.cache, self.timeout).map_err(|error| {
            let message = if root == "//" { error.message } else { error.message.replace(&root, "") };
            Error { message, ..error }.at(&input.name)
        })?;
        let is_header = |path: &PathBuf| input.name_of(path).is_some_and(|name| name != input.name);
        self.frontend.includes = made.includes.into_iter().map(|include| include.path).filter(is_header).collect();
        let words = self.with_source(named_from_root(&made.words, input), input);
        Ok(vec![Module::Generated { words: specialized(words, input)?, overrides: Vec::new() }])
    }

    /// `flipped` are values besides those of the manifest.
    fn by_naga(&mut self, input: &Input, flipped: &[(String, Constant)]) -> Result<Vec<Module>> {
        self.bytes(input)?;
        let fixed = || input.recipe.specialization.iter().chain(flipped);
        // A manifest's values hold over the command line's, and of those the last.
        let of_manifest = fixed().map(|(name, value)| (name.clone(), value.to_string()));
        let of_flags = self.specialization.iter().rev().map(|(id, value)| (id.to_string(), value.clone()));
        let values = of_manifest.chain(of_flags).collect();
        let translation = wgsl::compile(
            &mut self.naga,
            &input.name,
            &glsl::decode(&self.bytes),
            values,
            &self.options,
            self.may_split,
        )?;

        let wgsl::Translation { modules, failures, mut overrides } = translation;
        overrides.retain(|constant| !fixed().any(|(key, _)| constant.is_called(key)));
        let generated =
            |words| Module::Generated { words: self.with_source(words, input), overrides: overrides.clone() };
        let failed = |failure: wgsl::Failure| Module::Failed {
            stage: failure.stage().name(),
            entry: Some(failure.entry),
            error: failure.error,
        };
        Ok(modules.into_iter().map(generated).chain(failures.into_iter().map(failed)).collect())
    }

    fn by_glslang(&mut self, input: &Input) -> Result<Vec<Module>> {
        self.bytes(input)?;
        let setting = setting(input, &self.options)?;
        let text = glsl::decode(&self.bytes);
        let entry = input.recipe.entry.as_deref().unwrap_or("main");
        let mut program = match input.format {
            Format::Hlsl(kind) => self.frontend.compile_hlsl(&setting, kind, entry, &text),
            Format::Glsl(kind) => self.frontend.compile_file(&setting, kind, &text),
            _ => self.frontend.compile_script(&setting, &Script::parse(&input.name, &text)?),
        };
        if program.is_empty() {
            return Err(Error::invalid("the script has no shader section").at(&input.name));
        }
        for shader in program.iter_mut().flat_map(|(_, shader)| shader) {
            let words = self.with_source(std::mem::take(&mut shader.words), input);
            shader.words = specialized(words, input)?;
        }
        Ok(program.into_iter().map(Module::of_stage).collect())
    }

    /// Puts the text of the source and its headers into a module, if that is asked for.
    fn with_source(&self, words: Vec<u32>, input: &Input) -> Vec<u32> {
        if !self.options.embed_source {
            return words;
        }
        source_text::with_text(&words, |name| source_of(input, name))
    }

    /// Discovery knows the size, which saves two of five system calls. It is 0 for a pipe or a device, and with
    /// `NONBLOCK` opening one does not wait.
    fn read(&mut self, input: &Input) -> io::Result<()> {
        self.bytes.resize(input.size as usize, 0);
        let mut file = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(input.path())?;
        file.read_exact(&mut self.bytes)
    }
}

fn setting(input: &Input, options: &SourceOptions) -> Result<glsl::Setting> {
    let SourceOptions { include_paths, defines, environment, .. } = input.recipe.source.with(options);
    let folder = |path: PathBuf| match paths::name_from(&input.origin.root, &path) {
        Ok(name) => Ok(Place { path, name }),
        Err(error) => Err(Error::invalid(format!("cannot search `{}` for headers: {error}", path.display()))),
    };
    Ok(glsl::Setting {
        file: Place { path: input.path(), name: input.name.clone() },
        include_folders: include_paths.into_iter().map(folder).collect::<Result<_>>()?,
        defines,
        environment: environment.unwrap_or(Environment::VULKAN_1_2),
    })
}

/// Another program is given absolute paths, and its debug information repeats them.
fn named_from_root(words: &[u32], input: &Input) -> Vec<u32> {
    source_text::with_names(words, |text| {
        input.name_of(Some(Path::new(text)).filter(|path| path.is_absolute() && path.is_file())?)
    })
}

/// The text of an input or of one of its headers, by the name that its lines have.
pub fn source_of(input: &Input, name: &str) -> Option<String> {
    let path = if name == input.name { input.path() } else { paths::simplified(&input.origin.root.join(name)) };
    Some(glsl::decode(&read_source(&path)?).into_owned())
}

/// The module with a manifest's values for its specialization constants.
fn specialized(words: Vec<u32>, input: &Input) -> Result<Vec<u32>> {
    if input.recipe.specialization.is_empty() {
        return Ok(words);
    }
    specialize_named(&words, &input.recipe.specialization).map_err(|error| error.at(&input.name))
}
