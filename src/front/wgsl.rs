//! WGSL to SPIR-V, through naga.
//!
//! It runs in a [`helper`] process, where its time and memory can be limited.

use std::error::Error as _;
use std::time::Duration;

use naga::back::{PipelineConstants, pipeline_constants, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::spirv::Constant;
use crate::error::{Error, Result};
use crate::helper::{self, Helper};
use crate::watchdog;

/// The argument that makes this program naga's helper.
pub const HELPER_COMMAND: &str = "naga-helper";

const TIME_LIMIT: Duration = Duration::from_secs(30);

pub fn serve() -> std::io::Result<()> {
    watchdog::start();
    helper::serve(|(path, text, overrides): (String, String, Vec<(String, f64)>)| translate(&path, &text, &overrides))
}

/// One thread's way to naga. The process starts with the first source.
pub fn helper() -> Helper {
    Helper::new("naga", HELPER_COMMAND, TIME_LIMIT)
}

/// A module with every entry point of the source, and with lines. `overrides` are by id or by name.
pub fn compile(naga: &mut Helper, path: &str, text: &str, overrides: &[(String, Constant)]) -> Result<Vec<u32>> {
    let overrides = Vec::from_iter(overrides.iter().map(|(name, value)| (name, value.number())));
    naga.ask(&(path, text, overrides)).map_err(|error| error.at(path))?
}

fn translate(path: &str, text: &str, overrides: &[(String, f64)]) -> Result<Vec<u32>> {
    let invalid = |place: Option<naga::SourceLocation>, message: String| {
        Error::invalid(message)
            .at(place.map_or_else(|| path.to_owned(), |place| format!("{path}:{}", place.line_number)))
    };
    let module = naga::front::wgsl::parse_str(text).map_err(|error| {
        let place = error.location(text);
        let is_directive =
            place.is_some_and(|place| text.get(place.offset as usize..).is_some_and(|rest| rest.starts_with('#')));
        let advice = "WGSL has no directives with `#`; a `command` in a shadermill.toml can run your preprocessor";
        match error.message() {
            _ if is_directive => invalid(place, advice.to_owned()),
            // The second is what naga says when its parser has recursed too deep.
            "brace nesting limit reached" | "internal WGSL front end error" => {
                Error::limit("it nests too deep for naga").at(path)
            }
            message => invalid(place, message.to_owned()),
        }
    })?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(|error| {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        invalid(error.location(text), causes.fold(error.to_string(), |all, cause| format!("{all}: {cause}")))
    })?;

    let key = |it: &naga::Override| it.id.map(|id| id.to_string()).or(it.name.clone());
    let value = |(_, it): (_, &naga::Override)| {
        let given =
            overrides.iter().find(|(name, _)| Some(name) == it.name.as_ref() || Some(name) == key(it).as_ref())?;
        Some((key(it)?, given.1))
    };
    let constants: PipelineConstants = module.overrides.iter().filter_map(value).collect();
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &constants)
        .map_err(|error| invalid(None, format!("{error}; `specialize` in a shadermill.toml gives values")))?;

    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        debug_info: Some(spv::DebugInfo { source_code: text, file_name: path, language: spv::SourceLanguage::WGSL }),
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None)
        .map_err(|error| Error::unsupported(format!("naga: {error}")).at(path))
}
