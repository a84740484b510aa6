//! How one input is to be read, as far as a manifest or the command line says.

use std::path::PathBuf;

use serde::Deserialize;

use crate::front::spirv::Constant;
use crate::front::{SourceOptions, glsl};
use crate::ir::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[serde(alias = "GLSL")]
    Glsl,
    #[serde(alias = "HLSL")]
    Hlsl,
    #[serde(alias = "Slang")]
    Slang,
    #[serde(alias = "WGSL")]
    Wgsl,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipe {
    /// The `variant` of its units.
    pub variant: String,
    /// The stage of a source that holds one. Of a file with entry points, only those of this stage are units.
    pub stage: Option<Stage>,
    /// Likewise, the function of an HLSL source, or the one entry point.
    pub entry: Option<String>,
    /// Whether a manifest has asked for these, so that it is an error if the file has no such unit.
    pub is_listed: bool,
    pub source: SourceOptions,
    /// By id or by name.
    pub specialization: Vec<(String, Constant)>,
    pub command: Option<Command>,
}

/// A program that makes SPIR-V.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub arguments: Vec<String>,
    /// The manifest that gives it, and whether the user named that.
    pub manifest: PathBuf,
    pub is_trusted: bool,
}

/// A stage by its name in the tables, or by its usual extension.
pub fn parse_stage(text: &str) -> Result<Stage, String> {
    let short = glsl::ShaderKind::ALL.into_iter().find(|kind| kind.extension().eq_ignore_ascii_case(text));
    let name = short.map_or(text, |kind| kind.name());
    Stage::ALL.iter().copied().find(|stage| stage.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        format!(
            "`{text}` is no stage; the stages are {}",
            Vec::from_iter(Stage::ALL.iter().map(|it| it.name())).join(", ")
        )
    })
}
