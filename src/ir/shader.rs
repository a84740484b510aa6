//! What a shader declares around its function.

use bevy_ecs::component::Component;

use super::packed::{named, packed};
use super::{Carried, Location, Type};
use crate::support::error::{Error, Result, require};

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

impl Stage {
    pub fn has_workgroups(self) -> bool {
        matches!(self, Stage::Compute | Stage::Task | Stage::Mesh)
    }

    /// Whether it is one of a ray tracing pipeline's.
    pub fn traces_rays(self) -> bool {
        self >= Stage::RayGeneration
    }

    /// Whether each invocation makes one vertex.
    pub fn shades_vertices(self) -> bool {
        matches!(self, Stage::Vertex | Stage::TessellationEvaluation)
    }
}

named! {
    /// A kind of primitive, or the domain of a patch.
    pub enum Shape {
        Unknown "unknown",
        Points "points",
        Lines "lines",
        LinesWithAdjacency "lines_with_adjacency",
        Triangles "triangles",
        TrianglesWithAdjacency "triangles_with_adjacency",
        Quads "quads",
    }
}

impl Shape {
    pub fn vertices(self) -> u32 {
        match self {
            Shape::Unknown => 0,
            Shape::Points => 1,
            Shape::Lines => 2,
            Shape::Triangles => 3,
            Shape::LinesWithAdjacency | Shape::Quads => 4,
            Shape::TrianglesWithAdjacency => 6,
        }
    }

    /// The outer and the inner levels that a domain has.
    pub fn levels(self) -> [u8; 2] {
        match self {
            Shape::Lines => [2, 0],
            Shape::Triangles => [3, 1],
            _ => [4, 2],
        }
    }
}

named! {
    /// How a tessellator divides an edge.
    pub enum Spacing {
        Unknown "unknown",
        Equal "equal",
        FractionalEven "fractional_even",
        FractionalOdd "fractional_odd",
    }
}

packed! {
    /// What a stage before the rasterizer says about its primitives.
    pub struct Primitives {
        /// Those that a geometry shader takes, or the domain of tessellation.
        input: Shape = 3,
        output: Shape = 3,
        /// The vertices of a patch that is made, or else the most that can be.
        vertices: u16 = 9,
        /// The most primitives of a mesh.
        count: u16 = 9,
        /// How often a geometry shader runs for each primitive.
        invocations: u8 = 8,
        spacing: Spacing = 2,
        clockwise: bool = 1,
        /// How many of the distances that a vertex is given clip, and how many after those cull.
        clip_distances: u8 = 4,
        cull_distances: u8 = 4,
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
        Structure "acceleration_structure",
        /// The vector form's inputs, outputs and other storage classes.
        Interface "interface",
        /// What the stage before has written for each vertex of a primitive or a patch, and for a patch as a whole.
        VertexInput "vertex_input",
        PatchInput "patch_input",
        /// What a shader of geometry, tessellation control or meshes writes for each vertex, and for each primitive or
        /// for the patch.
        VertexOutput "vertex_output",
        PrimitiveOutput "primitive_output",
        /// What a task hands to its meshes.
        Payload "payload",
        /// A buffer through which the hardware's stages hand data on.
        Ring "ring",
        /// One invocation's own, which the shaders of a ray tracing pipeline hand to each other: see `ray::handed`.
        Stack "stack",
    }
}

impl Space {
    pub fn has_descriptor(self) -> bool {
        (Self::Uniform..=Self::Structure).contains(&self) && self != Self::Global
    }

    /// Whether it is one of inputs or outputs, which have locations.
    pub fn has_locations(self) -> bool {
        (Self::VertexInput..=Self::PrimitiveOutput).contains(&self)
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
    pub primitives: Primitives,
    pub denormals: Denormals,
    /// Every descriptor of the module is here, used or not, since each takes room in its set.
    pub variables: Vec<Variable>,
    /// The source files that locations name.
    pub files: Vec<String>,
    /// Whether it was read for one generation's cooperative matrices, and suits no other.
    pub has_matrices: bool,
    /// Empty in the scalar form.
    pub carried: Carried,
}

impl Shader {
    pub fn workgroup_invocations(&self) -> u32 {
        self.workgroup_size.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    /// Fails unless `primitives` says all that the stage needs, within what Vulkan's devices have.
    pub fn check_primitives(&self) -> Result<()> {
        let Primitives { input, output, vertices, count, invocations, .. } = self.primitives;
        let has_output = matches!(output, Shape::Points | Shape::Lines | Shape::Triangles);
        let (is_whole, is_within) = match self.stage {
            Stage::Geometry => {
                (has_output && input != Shape::Unknown && invocations > 0, vertices <= 256 && invocations <= 32)
            }
            Stage::Mesh => (has_output, vertices <= 256 && count <= 256 && self.workgroup_invocations() <= 256),
            Stage::TessellationControl => (vertices > 0, vertices <= 32),
            _ => (true, true),
        };
        require(is_whole, "the shader does not say which primitives it takes and makes")?;
        let limits = "a patch has 32 vertices, a geometry shader 256 vertices and 32 invocations, \
                      and a mesh 256 vertices, primitives and invocations";
        if is_within { Ok(()) } else { Err(Error::limit(limits)) }
    }

    /// `file:line`, if the location is known.
    pub fn describe(&self, location: Location) -> Option<String> {
        let file = self.files.get(location.file() as usize).filter(|_| location.line() != 0)?;
        Some(format!("{file}:{}", location.line()))
    }
}
