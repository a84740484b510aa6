//! WGSL to SPIR-V, through naga.
//!
//! It runs in a [`helper`] process, where its time and memory can be limited.

#[cfg(feature = "sources")]
mod translate;

use serde::{Deserialize, Serialize};

use super::SourceOptions;
use super::spirv::OpenConstant;
use crate::ir::Stage;
use crate::support::error::{Error, Result};
use crate::support::helper::{self, Helper};
use crate::support::watchdog;

/// The argument that makes this program naga's helper.
pub const HELPER_COMMAND: &str = "naga-helper";

/// The minor version of the SPIR-V, unless the user names an environment.
const DEFAULT_VERSION: u8 = 3;

pub fn serve() -> std::io::Result<()> {
    watchdog::start();
    helper::serve(|request: Request| watchdog::compiling(|| request.translate()))
}

/// One thread's way to naga. The process starts with the first source.
pub fn helper() -> Helper {
    Helper::new("naga", HELPER_COMMAND, watchdog::STALLED)
}

#[derive(Serialize, Deserialize)]
struct Request {
    file: String,
    text: String,
    /// By id or by name, as text. The first for an override holds.
    values: Vec<(String, String)>,
    version: u8,
    checks_indices: bool,
    may_split: bool,
}

/// What a source has come to.
#[derive(Serialize, Deserialize)]
pub struct Translation {
    /// Modules with lines, and the entry points that have not failed. Only very many of those take several.
    pub modules: Vec<Vec<u32>>,
    pub failures: Vec<Failure>,
    pub overrides: Vec<OpenConstant>,
}

/// An entry point whose overrides cannot be resolved.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub entry: String,
    /// Its place in `Stage::ALL`.
    stage: usize,
    pub error: Error,
}

impl Failure {
    pub fn stage(&self) -> Stage {
        Stage::ALL[self.stage]
    }
}

/// `values` are for overrides, by id or by name. The first for each holds. Without `may_split` there is one module at most.
pub fn compile(
    naga: &mut Helper,
    file: &str,
    text: &str,
    values: Vec<(String, String)>,
    options: &SourceOptions,
    may_split: bool,
) -> Result<Translation> {
    let version = match options.environment {
        Some(environment) => environment.vulkan().map(|_| environment.spirv).map_err(|error| error.at(file))?,
        None => DEFAULT_VERSION,
    };
    let checks_indices = !options.unchecked_indices;
    let request = Request { file: file.to_owned(), text: text.to_owned(), values, version, checks_indices, may_split };
    naga.ask_or_answer(&request, Request::translate).map_err(|error| error.at(file))?
}

#[cfg(not(feature = "sources"))]
impl Request {
    fn translate(&self) -> Result<Translation> {
        Err(Error::unsupported("WGSL, in a build without the cargo feature `sources`").at(&self.file))
    }
}
