//! A source's stage and its version of GLSL, as its name, its script or its text give them.

use serde::{Deserialize, Serialize};

/// Declares the stages, each with its name and with glslang's file extension for it.
macro_rules! kinds {
    ($($kind:ident $name:literal $extension:literal,)*) => {
        /// The stages that a file's extension or a script's section can name, in the order of a pipeline.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum ShaderKind { $($kind),* }

        impl ShaderKind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn extension(self) -> &'static str {
                [$($extension),*][self as usize]
            }
        }
    };
}

kinds! {
    Vertex "vertex" "vert",
    TessellationControl "tessellation_control" "tesc",
    TessellationEvaluation "tessellation_evaluation" "tese",
    Geometry "geometry" "geom",
    Task "task" "task",
    Mesh "mesh" "mesh",
    Fragment "fragment" "frag",
    Compute "compute" "comp",
    RayGeneration "ray_generation" "rgen",
    Intersection "intersection" "rint",
    AnyHit "any_hit" "rahit",
    ClosestHit "closest_hit" "rchit",
    Miss "miss" "rmiss",
    Callable "callable" "rcall",
}

/// A GLSL version as `#version` writes it: 110, or 300 with `es`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub es: bool,
}
