//! From a module to its units, each compiled for each target.

use std::sync::Arc;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::module::Module;
use crate::back::Target;
#[cfg(feature = "cli")]
use crate::driver::{self, Drivers};
use crate::front::fossilize::PipelineStage;
#[cfg(feature = "cli")]
use crate::front::spirv::specialize_by_id;
use crate::front::spirv::{OpenConstant, entry_points, open_constants};
use crate::front::words::without_lines;
use crate::ir::{Form, Stage};
use crate::opt::link::Linkage;
use crate::pipeline::{Compiled, Input, Options, Order, ShaderCompiler, Shared};
use crate::pipeline::{ModuleCompiler, ModuleSource};
use crate::support::Mark;
use crate::support::error::{Error, Result, Status};

/// One entry point. Its name and stage are empty where the file could not be read that far.
pub struct Unit<'a> {
    pub variant: &'a str,
    pub entry: String,
    is_entry_guessed: bool,
    pub stage: &'static str,
    pub input_hash: Option<u64>,
    pub linkage: Option<Arc<Linkage>>,
    /// The lanes that its pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
    /// Those of the program that read its source.
    pub warnings: &'a [String],
    /// Whether it is a variant that `--both-ways` has added.
    pub is_flipped: bool,
    /// Its WGSL overrides.
    overrides: &'a [OpenConstant],
    input: Result<Content<'a>>,
    /// What IR was parsed from.
    text: &'a [u8],
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Shader(Input<'a>),
    Module(ModuleSource<'a>),
}

/// The `stage` of a WebAssembly module.
const MODULE: &str = "module";

impl<'a> Unit<'a> {
    pub fn failed(variant: &'a str, entry: &str, stage: &'static str, error: Error) -> Self {
        Unit { variant, ..Unit::new(entry, stage, None, Err(error)) }
    }

    fn new(entry: impl Into<String>, stage: &'static str, input_hash: Option<u64>, input: Result<Content<'a>>) -> Self {
        Unit {
            variant: "",
            entry: entry.into(),
            is_entry_guessed: false,
            stage,
            input_hash,
            linkage: None,
            subgroup_size: None,
            warnings: &[],
            is_flipped: false,
            overrides: &[],
            input,
            text: &[],
        }
    }

    /// The constants that no manifest or pipeline has set. `None` if it could not be read.
    pub fn constants(&self) -> Option<Vec<OpenConstant>> {
        self.input.as_ref().ok()?;
        let mut constants = open_constants(self.as_spirv().unwrap_or_default());
        constants.extend_from_slice(self.overrides);
        Some(constants)
    }

    /// The language and the bytes that it is compiled from.
    pub fn content(&self) -> Option<(&'static str, &'a [u8])> {
        Some(match *self.input.as_ref().ok()? {
            Content::Shader(Input::Spirv(words, _) | Input::Linked(words, ..) | Input::Whole(words)) => {
                ("spirv", bytemuck::cast_slice(words))
            }
            Content::Module(ModuleSource::Wasm(bytes)) => ("wasm", bytes),
            Content::Shader(Input::Ir(..)) | Content::Module(ModuleSource::Ir(_)) => ("ir", self.text),
        })
    }

    /// Whether it has these names. One that has failed may not know its own, and its error is wanted.
    pub fn fits(&self, stage: Option<Stage>, entry: Option<&str>) -> bool {
        stage.is_none_or(|stage| self.stage.is_empty() || stage.name() == self.stage)
            && entry.is_none_or(|entry| entry == self.entry || self.stage.is_empty() || self.is_entry_guessed)
    }

    /// Those of the targets that take such a unit. If none is given, the default one; if none takes it, all.
    pub fn targets(&self, given: &[Target]) -> Vec<Target> {
        let is_module = self.stage == MODULE;
        let fitting =
            Vec::from_iter(given.iter().copied().filter(|target| matches!(target, Target::X86(_)) == is_module));
        match (given, &fitting[..]) {
            ([], _) => vec![if is_module { Target::X86_64 } else { Target::GFX1030 }],
            (_, []) => given.to_vec(),
            _ => fitting,
        }
    }

    /// What the shader compiler takes, if this is a shader and the target is for shaders.
    pub fn order<'b>(&'b self, target: Target, shared: &'b mut Shared, mark: Mark) -> Option<Order<'b>> {
        let input = match (&self.input, target, &self.linkage) {
            (Err(_) | Ok(Content::Module(_)), ..) | (_, Target::X86(_) | Target::Radv(_) | Target::Driver, _) => {
                return None;
            }
            (&Ok(Content::Shader(Input::Spirv(words, entry))), Target::Amd(_), Some(linkage)) => {
                Input::Linked(words, entry, linkage)
            }
            (&Ok(Content::Shader(input)), ..) => input,
        };
        Some(Order { input, target, subgroup_size: self.subgroup_size, shared, mark })
    }

    pub fn as_spirv(&self) -> Option<&'a [u32]> {
        if let Ok(Content::Shader(input)) = self.input { input.words() } else { None }
    }

    /// What a driver is given, with the user's specialization.
    #[cfg(feature = "cli")]
    pub fn order_for_driver(&self, options: &Options) -> Result<driver::Order> {
        let lacking = || Error::unsupported("a driver takes only an entry point in SPIR-V");
        let words = self.as_spirv().ok_or_else(lacking)?;
        let stage = Stage::ALL.iter().find(|stage| stage.name() == self.stage).ok_or_else(lacking)?;
        Ok(driver::Order {
            required_lanes: self.subgroup_size,
            preferred_lanes: options.wave_size.map(u32::from),
            wants_listing: options.assembly,
            ..driver::Order::new(specialize_by_id(words, &options.specialization)?, &self.entry, *stage)
        })
    }

    pub fn as_module(&self) -> Option<ModuleSource<'a>> {
        if let Ok(Content::Module(source)) = self.input { Some(source) } else { None }
    }
}

/// The units of a module. One that cannot be read gives one unit, which fails to compile.
pub fn units(module: &Module) -> Vec<Unit<'_>> {
    let hash = |words: &[u32]| Some(xxh3_64(bytemuck::cast_slice(words)));
    match module {
        Module::Binary { words, hash } => entries(words, Some(*hash)),
        Module::Generated { words, overrides } => {
            entries(words, hash(&without_lines(words))).into_iter().map(|unit| Unit { overrides, ..unit }).collect()
        }
        Module::Compiled(kind, shader) => {
            let mut units = entries(&shader.words, hash(&without_lines(&shader.words)));
            for unit in &mut units {
                unit.warnings = &shader.warnings;
                if unit.stage.is_empty() {
                    unit.entry = "main".to_owned();
                    unit.is_entry_guessed = true;
                    unit.stage = kind.name();
                }
            }
            units
        }
        Module::Recorded(PipelineStage { variant, entry, stage, words, subgroup_size }) => {
            let words = words.as_deref().map_err(Clone::clone);
            let input_hash = words.clone().ok().and_then(hash);
            let input = words.and_then(|words| {
                let index = entry_points(words)?.iter().position(|it| it.name == *entry && it.stage.name() == *stage);
                let missing = || Error::invalid(format!("the module has no {stage} entry point named `{entry}`"));
                Ok(Content::Shader(Input::Spirv(words, index.ok_or_else(missing)?)))
            });
            vec![Unit { variant, subgroup_size: *subgroup_size, ..Unit::new(entry, stage, input_hash, input) }]
        }
        Module::Failed { entry, stage, error } => {
            let guess = if stage.is_empty() { "" } else { "main" };
            let unit = Unit::new(entry.as_deref().unwrap_or(guess), stage, None, Err(error.clone()));
            vec![Unit { is_entry_guessed: entry.is_none(), ..unit }]
        }
        Module::Flipped(variant, module) => {
            units(module).into_iter().map(|unit| Unit { variant, is_flipped: true, ..unit }).collect()
        }
        Module::Wasm(bytes) => {
            let input_hash = bytes.as_deref().ok().map(xxh3_64);
            let input = bytes.as_deref().map(ModuleSource::Wasm).map_err(Clone::clone);
            vec![Unit::new("main", MODULE, input_hash, input.map(Content::Module))]
        }
        Module::Ir(text, parsed) => {
            let (stage, source) = match parsed.0.form {
                Form::Module => (MODULE, Content::Module(ModuleSource::Ir(&parsed.1))),
                _ => (parsed.0.stage.name(), Content::Shader(Input::Ir(&parsed.0, &parsed.1))),
            };
            vec![Unit { text, ..Unit::new("main", stage, Some(xxh3_64(text)), Ok(source)) }]
        }
    }
}

/// A unit for each entry point. A module that has none, or none that we can read, is one unit without names.
fn entries(words: &[u32], input_hash: Option<u64>) -> Vec<Unit<'_>> {
    let unnamed = |input| vec![Unit::new("", "", input_hash, input)];
    let entries = match entry_points(words) {
        Ok(entries) if !entries.is_empty() => entries,
        Err(error) if error.status == Status::Invalid => return unnamed(Err(error)),
        _ => return unnamed(Ok(Content::Shader(Input::Whole(words)))),
    };
    if entries.len() > 1 {
        let mut keys: Vec<_> = entries.iter().map(|entry| (&entry.name, entry.stage.name())).collect();
        keys.sort_unstable();
        if let Some([(name, stage), _]) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return unnamed(Err(Error::invalid(format!("two {stage} entry points are named `{name}`"))));
        }
    }
    (entries.into_iter().enumerate())
        .map(|(index, entry)| {
            Unit::new(entry.name, entry.stage.name(), input_hash, Ok(Content::Shader(Input::Spirv(words, index))))
        })
        .collect()
}

/// Compiles shaders and modules alike. A panic costs one unit.
pub struct UnitCompiler {
    shaders: ShaderCompiler,
    modules: ModuleCompiler,
    #[cfg(feature = "cli")]
    drivers: (Drivers, Arc<Options>),
    /// The name of the file that the units come from. A module's symbols are named after it.
    pub file: String,
}

impl UnitCompiler {
    pub fn new(options: Arc<Options>) -> Self {
        let shaders = ShaderCompiler::new(options.clone());
        Self {
            #[cfg(feature = "cli")]
            drivers: (Drivers::new(options.timeout), options.clone()),
            modules: ModuleCompiler::new(options, shaders.schedule().clone()),
            shaders,
            file: String::new(),
        }
    }

    /// Also returns the CPU time that it took, unless there was nothing to compile.
    pub fn compile(&mut self, unit: &Unit, target: Target) -> (Compiled, Option<Duration>) {
        match unit.order(target, &mut Shared::default(), Mark::default()) {
            Some(order) => self
                .compile_all(&mut [order])
                .map(|(compiled, time)| (compiled, Some(time)))
                .next()
                .expect("one for each"),
            None => self.compile_other(unit, target),
        }
    }

    /// Compiles a batch of shaders.
    pub fn compile_all(&mut self, orders: &mut [Order]) -> impl Iterator<Item = (Compiled, Duration)> + use<> {
        self.shaders.compile_all(orders).into_iter()
    }

    /// A unit that has no order for this target.
    fn compile_other(&mut self, unit: &Unit, target: Target) -> (Compiled, Option<Duration>) {
        match (&unit.input, target) {
            (Err(error), _) => (Compiled::failed(error.clone()), None),
            (&Ok(Content::Module(source)), Target::X86(width)) => {
                let (compiled, cpu_time) = self.modules.compile(source, &self.file, width);
                (compiled, Some(cpu_time))
            }
            #[cfg(feature = "cli")]
            (Ok(Content::Shader(_)), Target::Radv(_) | Target::Driver) => {
                let (drivers, options) = &mut self.drivers;
                match unit.order_for_driver(options).and_then(|order| drivers.compile(target, &order)) {
                    Ok((output, cpu_time)) => (Compiled::without_records(Ok(output)), Some(cpu_time)),
                    Err(error) => (Compiled::failed(error), None),
                }
            }
            _ => {
                let what = if unit.stage == MODULE { "a WebAssembly module" } else { "a shader" };
                (Compiled::failed(Error::unsupported(format!("{what}, for {}", target.name()))), None)
            }
        }
    }
}
