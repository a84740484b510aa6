//! What a shader declares around its function.

use bevy_ecs::component::Component;

use super::packed::named;
use super::{Carried, Location, Type};

named! {
    pub enum Stage {
        Compute "compute",
        Vertex "vertex",
        Fragment "fragment",
        Geometry "geometry",
        TessellationControl "tessellation_control",
        TessellationEvaluation "tessellation_evaluation",
        Task "task",
        Mesh "mesh",
        RayGeneration "ray_generation",
        Intersection "intersection",
        AnyHit "any_hit",
        ClosestHit "closest_hit",
        Miss "miss",
        Callable "callable",
    }
}

named! {
    pub enum Form {
        /// What a machine runs. Arithmetic and phis are scalar, so vectors exist only around memory
        /// and image instructions; places are byte offsets; the interface is `input`, `output` and `builtin`.
        Scalar "scalar",
        /// What SPIR-V is written from. Vectors, typed access paths, interface variables,
        /// specialization constants and opaque instructions are kept.
        Vector "vector",
        /// A function of a WebAssembly module; see [`super::module`]. Its arithmetic may give any quiet NaN.
        Module "module",
    }
}

named! {
    /// Where a variable lives.
    pub enum Space {
        /// One invocation's own.
        Private "private",
        /// One workgroup's.
        Shared "shared",
        /// A table that is part of the code.
        Constant "constant",
        Push "push",
        Uniform "uniform",
        Storage "storage",
        /// Reached by address. No variable lives here.
        Global "global",
        SampledImage "sampled_image",
        Sampler "sampler",
        CombinedSampler "combined_sampler",
        StorageImage "storage_image",
        TexelBuffer "texel_buffer",
        /// The vector form's inputs, outputs and other storage classes.
        Interface "interface",
    }
}

impl Space {
    pub fn has_descriptor(self) -> bool {
        !matches!(self, Self::Private | Self::Shared | Self::Constant | Self::Push | Self::Global | Self::Interface)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub space: Space,
    /// In bytes; for a buffer, without its runtime array.
    pub size: u32,
    pub set: u32,
    pub binding: u32,
    /// The descriptors in the binding; 0 for a runtime array of them.
    pub count: u32,
    /// The one type of all of a private or constant variable's elements, if it is a dense array of them.
    pub element: Option<Type>,
    /// The bytes of a constant table.
    pub data: Vec<u8>,
    /// The id that it had in the input.
    pub source: u32,
}

/// Which float sizes flush denormal operands and results to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Denormals(pub u8);

impl Denormals {
    /// What a shader gets unless it asks.
    pub const FLUSH_32: Denormals = Denormals(32);

    #[inline]
    pub fn flushes(self, bits: u8) -> bool {
        self.0 & bits != 0
    }
}

/// One entry point's declarations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Component)]
pub struct Shader {
    pub stage: Stage,
    pub form: Form,
    pub workgroup_size: [u32; 3],
    pub denormals: Denormals,
    /// Every descriptor of the module is here, used or not, since each takes room in its set.
    pub variables: Vec<Variable>,
    /// The source files that locations name.
    pub files: Vec<String>,
    /// Empty in the scalar form.
    pub carried: Carried,
}

impl Shader {
    pub fn workgroup_invocations(&self) -> u32 {
        self.workgroup_size.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    /// `file:line`, if the location is known.
    pub fn describe(&self, location: Location) -> Option<String> {
        let file = self.files.get(location.file() as usize).filter(|_| location.line() != 0)?;
        Some(format!("{file}:{}", location.line()))
    }
}
