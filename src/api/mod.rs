//! The library's items. They wrap the compiler's own types, which are free to change.

mod corpus;
mod pipeline;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

pub use self::pipeline::Pipeline;
use crate::back;
use crate::back::amd::isa::Generation;
use crate::back::x86::Width;
use crate::corpus::module::{Module, decode_spirv};
use crate::corpus::units::{UnitCompiler, units};
use crate::run::stats;
use crate::support::error;

/// What to compile for. It also parses from any name that `-t` takes.
///
/// ```
/// assert_eq!("navi21".parse(), Ok(shadermill::Target::GFX1030));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target(back::Target);

impl Target {
    /// GCN 1, such as Tahiti.
    pub const GFX600: Self = Self::amd(Generation::Gfx600);
    /// GCN 2, such as Bonaire.
    pub const GFX700: Self = Self::amd(Generation::Gfx700);
    /// GCN 3 and 4, such as Polaris.
    pub const GFX803: Self = Self::amd(Generation::Gfx803);
    /// GCN 5: Vega.
    pub const GFX900: Self = Self::amd(Generation::Gfx900);
    /// RDNA 1.
    pub const GFX1010: Self = Self::amd(Generation::Gfx1010);
    /// RDNA 2.
    pub const GFX1030: Self = Self::amd(Generation::Gfx1030);
    /// RDNA 3.
    pub const GFX1100: Self = Self::amd(Generation::Gfx1100);
    /// RDNA 3.5.
    pub const GFX1150: Self = Self::amd(Generation::Gfx1150);
    /// RDNA 4.
    pub const GFX1201: Self = Self::amd(Generation::Gfx1201);
    /// Optimized SPIR-V, one module for each entry point.
    pub const SPIRV: Self = Self(back::Target::Spirv);
    /// x86-64 with SSE4.1, for WebAssembly.
    pub const X86_64: Self = Self(back::Target::X86(Width::Bits64));
    /// 32-bit x86 with SSE4.1, for WebAssembly.
    pub const X86_32: Self = Self(back::Target::X86(Width::Bits32));

    const fn amd(generation: Generation) -> Self {
        Self(back::Target::Amd(generation))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = |known| Error(error::Error::unsupported(format!("no target is named `{name}`; {known}")));
        match name.parse::<back::Target>().map_err(unknown)? {
            target if target.is_driver() => Err(Error(error::Error::unsupported(format!(
                "only the program compiles for `{name}`, not the library"
            )))),
            target => Ok(Self(target)),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How to compile. Start from `Options::default()`, which is the command line's default, and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Values for specialization constants by their ids, such as `64`, `0.5` or `true`.
    pub specialize: Vec<(u32, String)>,
    /// Keeps every floating-point result as the source computes it.
    pub exact_float: bool,
    /// Drops names, lines and source text from SPIR-V.
    pub strip: bool,
    /// Fills in [`Unit::assembly`].
    pub assembly: bool,
    /// A unit that takes longer fails with [`Status::Limit`].
    pub timeout: Option<Duration>,
    /// For a corpus: the folders to search for `#include` files.
    pub include_paths: Vec<PathBuf>,
    /// For a corpus: macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// For a corpus: the folder from which files are named, if not the working directory.
    pub root: Option<PathBuf>,
    /// For a corpus: fills in the table `values`.
    pub values: bool,
}

impl Options {
    fn of_pipeline(&self) -> crate::pipeline::Options {
        crate::pipeline::Options {
            specialization: self.specialize.clone(),
            exact_float: self.exact_float,
            strip: self.strip,
            assembly: self.assembly,
            timeout: self.timeout,
            binary: true,
            ..Default::default()
        }
    }
}

/// Compiles shaders and modules, one after another. It reuses its buffers, so keep one for each thread.
///
/// It starts no process. The functions of a large WebAssembly module are spread over all cores.
pub struct Compiler(UnitCompiler);

impl Compiler {
    /// A compiler that applies `options` to every input.
    pub fn new(options: &Options) -> Self {
        Self(UnitCompiler::new(options.of_pipeline().into()))
    }

    /// Compiles the bytes of a `.spv` or `.wasm` file, and gives a unit for each entry point, or one for a module.
    ///
    /// `name` stands for the file's name: messages start with it, and so do a module's symbols.
    ///
    /// # Errors
    ///
    /// Those of the first unit that fails. The compiler stays usable.
    pub fn compile(&mut self, name: &str, input: &[u8], target: Target) -> Result<Vec<Unit>, Error> {
        let place = |error: error::Error| Error(error.at(name));
        let words = decode_spirv(input);
        let module = match target.0 {
            _ if input.starts_with(b"\0asm") => Module::Wasm(Ok(input.to_vec())),
            back::Target::X86(_) if words.is_err() => Module::Wasm(Ok(input.to_vec())),
            _ => Module::binary(words.map_err(place)?),
        };
        name.clone_into(&mut self.0.file);
        let mut compiled = Vec::new();
        for unit in units(&module) {
            let (made, _) = self.0.compile(&unit, target.0);
            let output = made.result.map_err(place)?;
            let measures = stats::measures(&output.statistics).into_iter();
            compiled.push(Unit {
                entry: unit.entry,
                stage: unit.stage.to_owned(),
                binary: output.binary.unwrap_or_default(),
                passed_through: made.passed_through.map(place),
                header: output.header,
                assembly: output.assembly,
                statistics: measures.filter_map(|(name, value)| Some((name, value?.into()))).collect(),
            });
        }
        Ok(compiled)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").finish_non_exhaustive()
    }
}

/// One entry point of a shader, or one WebAssembly module, compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unit {
    /// The entry point's name, or `main` for a module.
    pub entry: String,
    /// `vertex`, `fragment`, `compute` and so on, or `module`.
    pub stage: String,
    /// What `--emit bin` writes: an ELF object, or a SPIR-V module.
    pub binary: Vec<u8>,
    /// Why it could not be optimized, if `binary` is the input as it was. Only [`Target::SPIRV`] does that.
    pub passed_through: Option<Error>,
    /// The C header that goes with a module's object.
    pub header: Option<String>,
    /// The code as text, if [`Options::assembly`] is set.
    pub assembly: Option<String>,
    /// The figures of the code that apply to the target, such as `instructions` and `vgprs`, under the names of their
    /// columns in a run's `units` table.
    pub statistics: std::collections::BTreeMap<&'static str, u64>,
}

/// Optimizes the bytes of a SPIR-V module, as `shadermill opt` does. All entry points and the interface are kept, and
/// specialization constants without a value stay open. A valid module that cannot be optimized comes back unchanged.
///
/// It starts no thread and no process.
///
/// ```no_run
/// let optimized = shadermill::optimize_spirv(&std::fs::read("shader.spv")?, &shadermill::Options::default())?;
/// std::fs::write("small.spv", optimized)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the module is invalid.
pub fn optimize_spirv(module: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    let words = decode_spirv(module).map_err(Error)?;
    let optimized = crate::pipeline::ShaderCompiler::new(options.of_pipeline().into())
        .optimize_module(&words)
        .result
        .map_err(Error)?;
    Ok(bytemuck::cast_slice(&optimized.code).to_vec())
}

/// Why something did not compile. Its text names the cause and, where there is one, the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(error::Error);

impl Error {
    /// The kind of the failure.
    pub fn status(&self) -> Status {
        match self.0.status {
            error::Status::Unsupported => Status::Unsupported,
            error::Status::Invalid => Status::Invalid,
            error::Status::Limit => Status::Limit,
            error::Status::Internal => Status::Internal,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

/// The kind of a failure, as in the `status` column of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The input is valid, and uses something that Shadermill lacks.
    Unsupported,
    /// The input breaks the rules of its language.
    Invalid,
    /// The input is past a stated limit, or took longer than [`Options::timeout`].
    Limit,
    /// A bug in Shadermill.
    Internal,
}
