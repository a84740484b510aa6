//! A source's stage and its version of GLSL, as its name, its script or its text give them.

use serde::{Deserialize, Serialize};

/// The stages that a file's extension or a script's section can name, in the order of a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ShaderKind {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Compute,
}

impl ShaderKind {
    pub const ALL: [Self; 6] = [
        Self::Vertex,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Geometry,
        Self::Fragment,
        Self::Compute,
    ];

    pub fn name(self) -> &'static str {
        ["vertex", "tessellation_control", "tessellation_evaluation", "geometry", "fragment", "compute"][self as usize]
    }

    pub fn extension(self) -> &'static str {
        ["vert", "tesc", "tese", "geom", "frag", "comp"][self as usize]
    }
}

/// A GLSL version as `#version` writes it: 110, or 300 with `es`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub es: bool,
}
