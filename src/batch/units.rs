//! From a module to its units, each compiled for each target.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use xxhash_rust::xxh3::xxh3_64;

use super::load::Module;
use super::module::{self, ModuleCompiler};
use super::pipeline::{Compiled, Compiler, Input, Options, Order, Shared};
use super::recovery::Mark;
use crate::error::{Error, Result, Status};
use crate::front::fossilize::PipelineStage;
use crate::front::glsl::without_lines;
use crate::front::spirv::{Constant, entry_points};
use crate::ir::{Form, Stage};
use crate::opt::link::Linkage;
use crate::target::Target;

/// One entry point. Its name and stage are empty where the file could not be read that far.
pub struct Unit<'a> {
    pub variant: &'a str,
    pub entry: String,
    pub stage: &'static str,
    pub input_hash: Option<u64>,
    pub linkage: Option<Arc<Linkage>>,
    /// The lanes that its pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
    /// Those of the program that read its source.
    pub warnings: &'a [String],
    /// Those of its WGSL overrides.
    override_ids: &'a [u32],
    input: Result<Source<'a>>,
    /// What IR was parsed from.
    text: &'a [u8],
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Shader(Input<'a>),
    Module(module::Source<'a>),
}

/// The `stage` of a WebAssembly module.
const MODULE: &str = "module";

impl<'a> Unit<'a> {
    pub fn failed(variant: &'a str, entry: &str, stage: &'static str, error: Error) -> Self {
        Unit { variant, ..Unit::new(entry, stage, None, Err(error)) }
    }

    fn new(entry: impl Into<String>, stage: &'static str, input_hash: Option<u64>, input: Result<Source<'a>>) -> Self {
        Unit {
            variant: "",
            entry: entry.into(),
            stage,
            input_hash,
            linkage: None,
            subgroup_size: None,
            warnings: &[],
            override_ids: &[],
            input,
            text: &[],
        }
    }

    /// The ids for which it takes a value from `--specialize`. `None` if it could not be read.
    pub fn constant_ids(&self) -> Option<Vec<u32>> {
        self.input.as_ref().ok()?;
        Some([&Constant::ids(self.as_spirv().unwrap_or_default()), self.override_ids].concat())
    }

    /// The language and the bytes that it is compiled from.
    pub fn content(&self) -> Option<(&'static str, &'a [u8])> {
        Some(match *self.input.as_ref().ok()? {
            Source::Shader(Input::Spirv(words, _) | Input::Linked(words, ..) | Input::Whole(words)) => {
                ("spirv", bytemuck::cast_slice(words))
            }
            Source::Module(module::Source::Wasm(bytes)) => ("wasm", bytes),
            Source::Shader(Input::Ir(..)) | Source::Module(module::Source::Ir(_)) => ("ir", self.text),
        })
    }

    /// Whether it has these names. One that has failed may not know its own, and its error is wanted.
    pub fn fits(&self, stage: Option<Stage>, entry: Option<&str>) -> bool {
        stage.is_none_or(|stage| self.stage.is_empty() || stage.name() == self.stage)
            && entry.is_none_or(|entry| {
                entry == self.entry || self.stage.is_empty() || self.input.is_err() && self.entry == "main"
            })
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
            (Err(_) | Ok(Source::Module(_)), ..) | (_, Target::X86(_), _) => return None,
            (&Ok(Source::Shader(Input::Spirv(words, entry))), Target::Amd(_), Some(linkage)) => {
                Input::Linked(words, entry, linkage)
            }
            (&Ok(Source::Shader(input)), ..) => input,
        };
        Some(Order { input, target, subgroup_size: self.subgroup_size, shared, mark })
    }

    pub fn as_spirv(&self) -> Option<&'a [u32]> {
        if let Ok(Source::Shader(input)) = self.input { input.words() } else { None }
    }

    pub fn as_module(&self) -> Option<module::Source<'a>> {
        if let Ok(Source::Module(source)) = self.input { Some(source) } else { None }
    }
}

/// The units of a module. One that cannot be read gives one unit, which fails to compile.
pub fn units(module: &Module) -> Vec<Unit<'_>> {
    let hash = |words: &[u32]| Some(xxh3_64(bytemuck::cast_slice(words)));
    match module {
        Module::Binary(words) => entries(words, hash(words)),
        Module::Generated { words, override_ids } => {
            entries(words, hash(&without_lines(words))).into_iter().map(|unit| Unit { override_ids, ..unit }).collect()
        }
        Module::Compiled(kind, shader) => {
            let mut units = entries(&shader.words, hash(&without_lines(&shader.words)));
            for unit in &mut units {
                unit.warnings = &shader.warnings;
                if unit.stage.is_empty() {
                    unit.entry = "main".to_owned();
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
                Ok(Source::Shader(Input::Spirv(words, index.ok_or_else(missing)?)))
            });
            vec![Unit { variant, subgroup_size: *subgroup_size, ..Unit::new(entry, stage, input_hash, input) }]
        }
        Module::Failed { entry, stage, error } => vec![Unit::new(entry, stage, None, Err(error.clone()))],
        Module::Wasm(bytes) => {
            let (input_hash, input) =
                (bytes.as_deref().ok().map(xxh3_64), bytes.as_deref().map(module::Source::Wasm).map_err(Clone::clone));
            vec![Unit::new("main", MODULE, input_hash, input.map(Source::Module))]
        }
        Module::Ir(text, parsed) => {
            let (stage, source) = match parsed.0.form {
                Form::Module => (MODULE, Source::Module(module::Source::Ir(&parsed.1))),
                _ => (parsed.0.stage.name(), Source::Shader(Input::Ir(&parsed.0, &parsed.1))),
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
        _ => return unnamed(Ok(Source::Shader(Input::Whole(words)))),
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
            Unit::new(entry.name, entry.stage.name(), input_hash, Ok(Source::Shader(Input::Spirv(words, index))))
        })
        .collect()
}

thread_local! {
    /// Whether a panic on this thread will become a unit's failure.
    static COMPILING: Cell<bool> = const { Cell::new(false) };
    static PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// From now on, the place of a panic while compiling is told in the unit's message, and not on the terminal. The hook
/// is the whole process's, so the library leaves it alone.
pub fn keep_panics_quiet() {
    let print = panic::take_hook();
    let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
    panic::set_hook(Box::new(move |panic| {
        PANIC_PLACE.set(panic.location().map(ToString::to_string));
        if wants_backtrace || !COMPILING.get() {
            print(panic);
        }
    }));
}

/// Compiles shaders and modules alike. A panic costs one unit.
pub struct UnitCompiler {
    shaders: Compiler,
    modules: ModuleCompiler,
    /// The name of the file that the units come from. A module's symbols are named after it.
    pub file: String,
}

impl UnitCompiler {
    pub fn new(options: Arc<Options>) -> Self {
        Self { shaders: Compiler::new(options.clone()), modules: ModuleCompiler::new(options), file: String::new() }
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
            (&Ok(Source::Module(source)), Target::X86(width)) => {
                let (compiled, cpu_time) = self.modules.compile(source, &self.file, width);
                (compiled, Some(cpu_time))
            }
            _ => {
                let what = if unit.stage == MODULE { "a WebAssembly module" } else { "a shader" };
                (Compiled::failed(Error::unsupported(format!("{what}, for {}", target.name()))), None)
            }
        }
    }
}

/// Runs work of which a panic, or the end of its budget, is the unit's failure.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = COMPILING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    COMPILING.set(before);
    result.unwrap_or_else(|panic| {
        let mut error = Error::from_panic(&*panic);
        let place = PANIC_PLACE.take().filter(|_| !panic.is::<Error>());
        error.message.extend(place.map(|place| format!(" (at {place})")));
        Err(error)
    })
}

pub(super) fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
