//! What the command line and manifests say about reading sources.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Environment;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceOptions {
    pub include_paths: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub environment: Option<Environment>,
    /// Whether the SPIR-V holds the text of its source.
    pub embed_source: bool,
    /// Whether WGSL's indices go without their checks.
    pub unchecked_indices: bool,
    pub hlsl_compiler: Option<HlslCompiler>,
    /// Whether each open boolean constant is also compiled with its other value.
    pub both_ways: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum HlslCompiler {
    Glslang,
    Dxc,
    Slangc,
}

impl SourceOptions {
    /// These and then `other`'s folders, `other`'s value for a macro that both define, and its other choices.
    pub fn with(&self, other: &Self) -> Self {
        let name = |define: &'_ String| define.split('=').next().map(str::to_owned);
        let kept = self.defines.iter().filter(|own| other.defines.iter().all(|define| name(define) != name(own)));
        Self {
            include_paths: [&self.include_paths[..], &other.include_paths].concat(),
            defines: kept.chain(&other.defines).cloned().collect(),
            ..*other
        }
    }
}

/// A file or a folder: where it is, and what messages and the SPIR-V call it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    /// Its path from the root, which is the same in each copy of a tree.
    pub name: String,
}
