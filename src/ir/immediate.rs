//! What each op keeps in its immediate.

use super::packed::{named, packed};
use super::{Op, Space, Value};

named! {
    /// The source's wish to unroll a loop or to flatten an `if`.
    pub enum Hint {
        None "none",
        Always "always",
        Never "never",
    }
}

packed! {
    /// How a marker or a `break` is tied to its construct. The builder fills it in.
    pub struct Link {
        /// From `if`, `else`, `block` and `loop`, the construct's next marker; from the others, its first.
        target: Value = 32,
        /// On a `break`, its edge: the operand that it gives to each phi. On a closing marker, the number of edges.
        edge: u32 = 28,
        /// On `else` and a closing marker, whether the code before it can run into it.
        falls_through: bool = 1,
        hint: Hint = 2,
    }
}

named! {
    pub enum AtomicOp {
        Add "add",
        Imin "imin",
        Imax "imax",
        Umin "umin",
        Umax "umax",
        And "and",
        Or "or",
        Xor "xor",
        Exchange "exchange",
        CompareExchange "compare_exchange",
        Fadd "fadd",
        Fmin "fmin",
        Fmax "fmax",
    }
}

packed! {
    /// The immediate of `load`, `store` and `atomic`.
    ///
    /// The first operand is the base: a `variable`, a `descriptor`, or in the global space a 64-bit
    /// address. In the scalar form the place is one 32-bit operand, and the access is at
    /// `base + (place + offset)` bytes, the inner sum wrapping at 32 bits. In the vector form the
    /// place is a typed access path, one operand for each step, and `offset` is the SPIR-V target's.
    ///
    /// In the spaces of inputs and outputs the base is the index of a vertex or a primitive, and 0 for a patch. Each
    /// location has 16 bytes, and all accesses are of whole dwords.
    ///
    /// A private variable is always accessed a whole scalar or vector at a time, each with one type.
    pub struct Access {
        offset: u32 = 32,
        space: Space = 5,
        /// `place + offset`, and a global address, is a multiple of two to this power.
        align_log2: u8 = 3,
        /// Nothing writes these bytes while the shader runs.
        read_only: bool = 1,
        /// Volatile or coherent: made every time, and seen by other workgroups.
        coherent: bool = 1,
        atomic: AtomicOp = 4,
        /// The place may be negative, so that `place + offset` does wrap. Without this it may be assumed not to.
        wraps: bool = 1,
        /// Among inputs or outputs, the last dword that an access can reach if its place is not constant.
        reach: u8 = 8,
        /// Fixed-function hardware reads what is stored.
        for_hardware: bool = 1,
    }
}

packed! {
    /// The immediate of `descriptor`.
    pub struct Binding {
        variable: u32 = 32,
        /// The sampler, of a variable that is one or combines one with an image.
        sampler: bool = 1,
    }
}

named! {
    pub enum Scope {
        Invocation "invocation",
        Subgroup "subgroup",
        Workgroup "workgroup",
        Device "device",
    }
}

packed! {
    /// The immediate of `barrier`. It both releases and acquires the memory that it names.
    pub struct Barrier {
        /// Who waits for each other.
        execution: Scope = 2,
        /// Who sees the accesses in order.
        memory: Scope = 2,
        shared: bool = 1,
        /// Buffers and images.
        buffers: bool = 1,
        /// It releases, and does not acquire.
        only_releases: bool = 1,
/// It is an end of the section in which overlapping fragments take turns.
interlocks: bool = 1,
    }
}

named! {
    pub enum ImageOp {
        /// Takes its level from derivatives, unless it has a `Lod` or gradients. With `Compare` it gives one lane.
        Sample "sample",
        /// One channel of four texels, from level 0 unless it has a `Lod` or a `Bias`.
        Gather "gather",
        /// One texel, at integer coordinates.
        Fetch "fetch",
        /// The size at a level: a lane for each dimension (two for a cube), then the layers (whole cubes).
        Size "size",
        Levels "levels",
        Samples "samples",
        /// The level that sampling would use, clamped and unclamped.
        QueryLod "query_lod",
        Store "store",
        Atomic "atomic",
    }
}

named! {
    pub enum Dimension {
        D2 "2d",
        D1 "1d",
        D3 "3d",
        Cube "cube",
        Buffer "buffer",
    }
}

impl Dimension {
    /// The coordinates that have a size in texels. For a cube, they are those of one face.
    pub fn axes(self) -> u8 {
        match self {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D2 | Dimension::Cube => 2,
            Dimension::D3 => 3,
        }
    }
}

named! {
    /// The operands that an image instruction can have, in their order.
    pub enum ImageOperand {
        Image "image",
        Sampler "sampler",
        /// A vector, the layer last. In the scalar form a sampled layer is already rounded, and a
        /// sampled cube takes s and t in [1, 2] and `face + 8 * layer`, with gradients on that face.
        Coordinates "coordinates",
        Compare "compare",
        Bias "bias",
        /// A float when sampling, else an integer.
        Lod "lod",
        GradientX "gradient_x",
        GradientY "gradient_y",
        /// A vector of texel offsets. In the scalar form a fetch has it added to its coordinates.
        Offset "offset",
        MinLod "min_lod",
        SampleIndex "sample_index",
        Data "data",
        Expected "expected",
    }
}

packed! {
    /// The immediate of `image` and `image_write`. In the scalar form all operands and texels are 32-bit.
    pub struct ImageAccess {
        op: ImageOp = 4,
        dimension: Dimension = 3,
        arrayed: bool = 1,
        multisampled: bool = 1,
        /// The channel that a gather reads. For a store, how many channels the image lacks, whose data is zero.
        channel: u8 = 2,
        atomic: AtomicOp = 4,
        /// Nothing writes the image while the shader runs.
        read_only: bool = 1,
        coherent: bool = 1,
        /// A bit for each `ImageOperand` that is present.
        operands: u16 = 15,
        /// A gather reads integers, which some hardware treats differently.
        integer: bool = 1,
        /// The SPIR-V target's, in the vector form.
        source: u32 = 31,
    }
}

impl ImageAccess {
    /// A sample, a gather or a fetch with this many lanes is sparse. The last is 0 if all its texels are in memory.
    pub const SPARSE_LANES: u8 = 5;
    /// The channels that a store's image has.
    pub fn stored_channels(self) -> u8 {
        4 - self.channel
    }
    /// The lanes of the image's size: those of one face, and the layers.
    pub fn size_lanes(self) -> u8 {
        self.dimension.axes() + u8::from(self.arrayed)
    }

    pub fn has(self, operand: ImageOperand) -> bool {
        self.operands >> operand as u16 & 1 != 0
    }

    /// Picks one operand from those of the instruction.
    pub fn find(self, operand: ImageOperand, operands: &[Value]) -> Option<Value> {
        let before = self.operands & ((1 << operand as u16) - 1);
        self.has(operand).then(|| operands[before.count_ones() as usize])
    }

    /// Whether it takes derivatives of its coordinates, which makes it convergent.
    pub fn has_implicit_lod(self) -> bool {
        match self.op {
            ImageOp::Sample => !self.has(ImageOperand::Lod) && !self.has(ImageOperand::GradientX),
            ImageOp::Gather => self.has(ImageOperand::Bias),
            ImageOp::QueryLod => true,
            _ => false,
        }
    }
}

named! {
    /// What the hardware or the driver tells an invocation. Other built-in variables are computed from these.
    pub enum Builtin {
        /// Includes the base vertex.
        VertexIndex "vertex_index",
        /// Includes the base instance.
        InstanceIndex "instance_index",
        BaseVertex "base_vertex",
        BaseInstance "base_instance",
        DrawIndex "draw_index",
        ViewIndex "view_index",
        /// Four components. The last is w, not its reciprocal.
        FragCoord "frag_coord",
        FrontFacing "front_facing",
        SampleId "sample_id",
        SampleMask "sample_mask",
        /// Barycentric coordinates, as are the next five: two components.
        PerspectiveCenter "perspective_center",
        PerspectiveCentroid "perspective_centroid",
        PerspectiveSample "perspective_sample",
        LinearCenter "linear_center",
        LinearCentroid "linear_centroid",
        LinearSample "linear_sample",
        /// Three components, as have the next two.
        LocalId "local_id",
        WorkgroupId "workgroup_id",
        WorkgroupCount "workgroup_count",
        /// Waves are filled in the order of the local index, which is `subgroup_id * subgroup_size + subgroup_lane`.
        SubgroupId "subgroup_id",
        SubgroupLane "subgroup_lane",
        SubgroupSize "subgroup_size",
        /// Of the patch or the primitive, before the rasterizer. A fragment shader has it as an input.
        PrimitiveId "primitive_id",
        InvocationId "invocation_id",
        /// The vertices of the patch that the stage reads.
        PatchVertices "patch_vertices",
        /// Two components.
        TessCoord "tess_coord",
        /// As SPIR-V has it: 4 for two pixels across, plus 1 for two pixels down.
        ShadingRate "shading_rate",
        /// How far the triangle's first vertex is from the one that the barycentric coordinates start at: 0 to 2.
        Rotation "rotation",
        /// Three components each.
        LaunchId "launch_id",
        LaunchSize "launch_size",
        /// Its components are those of `ray::word`.
        Ray "ray",
    }
}

packed! {
    /// The immediate of `builtin`.
    pub struct SystemValue {
        name: Builtin = 8,
        component: u8 = 5,
    }
}

packed! {
    /// The immediate of `argument`.
    pub struct Passed {
        /// Its place among those that the back end has listed.
        index: u8 = 8,
        /// Whether each lane has its own.
        varies: bool = 1,
    }
}

packed! {
    /// One 32-bit component of an attribute, a varying or a colour. Built-in ones have the locations below.
    pub struct Slot {
        component: u8 = 2,
        location: u8 = 6,
    }
}

impl Slot {
    /// The number of locations that the user can name.
    pub const GENERIC: u8 = 32;
    pub const POSITION: u8 = 32;
    pub const POINT_SIZE: u8 = 33;
    /// Two locations: the clip distances, then the cull distances.
    pub const DISTANCES: u8 = 34;
    pub const LAYER: u8 = 36;
    pub const VIEWPORT: u8 = 37;
    /// An undefined output here says that the next stage does not read it.
    pub const PRIMITIVE_ID: u8 = 38;
    pub const POINT_COORD: u8 = 39;
    pub const DEPTH: u8 = 40;
    pub const STENCIL: u8 = 41;
    pub const SAMPLE_MASK: u8 = 42;
    /// The second colour of dual-source blending.
    pub const SECOND_COLOR: u8 = 43;
    /// Eight locations: the colours once more, each as two pairs of halves.
    pub const HALF_COLORS: u8 = 44;
    /// The levels of tessellation.
    pub const OUTER_LEVELS: u8 = 52;
    pub const INNER_LEVELS: u8 = 53;
    /// The vertices of a mesh's primitive, and whether it is culled.
    pub const INDICES: u8 = 54;
    pub const CULLED: u8 = 55;
    /// Has only the bits of `Builtin::ShadingRate`.
    pub const SHADING_RATE: u8 = 56;
    pub const LOCATIONS: usize = 57;
    /// Those that a location takes in the spaces of inputs and outputs.
    pub const BYTES: u32 = 16;

    /// The one at a byte of those spaces.
    pub fn at(offset: u32) -> Slot {
        Slot { location: (offset / Self::BYTES) as u8, component: (offset / 4 % 4) as u8 }
    }
}

named! {
    pub enum Scan {
        /// Every lane of a cluster gets the cluster's total.
        Total "total",
        Inclusive "inclusive",
        Exclusive "exclusive",
    }
}

named! {
    pub enum Combiner {
        Iadd "iadd",
        Imul "imul",
        Imin "imin",
        Imax "imax",
        Umin "umin",
        Umax "umax",
        Iand "iand",
        Ior "ior",
        Ixor "ixor",
        Fadd "fadd",
        Fmul "fmul",
        Fmin "fmin",
        Fmax "fmax",
    }
}

impl Combiner {
    pub fn op(self) -> Op {
        use Op::*;
        [Iadd, Imul, Imin, Imax, Umin, Umax, Iand, Ior, Ixor, Fadd, Fmul, Fmin, Fmax][self as usize]
    }

    /// The value that inactive lanes stand in with, and the first lane of an exclusive scan gets.
    pub fn identity(self, bits: u8) -> u64 {
        let ones = u64::MAX >> (64 - bits);
        match self {
            Self::Iadd | Self::Umax | Self::Ior | Self::Ixor | Self::Fadd => 0,
            Self::Imul => 1,
            Self::Umin | Self::Iand => ones,
            Self::Imin => ones >> 1,
            Self::Imax => ones ^ ones >> 1,
            Self::Fmul => super::float::encode(1.0, bits),
            Self::Fmin => super::float::encode(f64::INFINITY, bits),
            Self::Fmax => super::float::encode(f64::NEG_INFINITY, bits),
        }
    }
}

packed! {
    /// The immediate of `reduce`.
    ///
    /// The order is fixed, so that floats round alike everywhere. Inactive lanes hold the identity.
    /// A total combines each lane with lane `n ^ 1`, then `n ^ 2`, and so on. An inclusive scan
    /// combines each lane with the one 1, 2, 4 and then 8 below it in its row of 16 (or the
    /// identity), then rows 1 and 3 with the last lane of the row before, then the upper 32 lanes
    /// with lane 31. An exclusive scan first moves every value one lane up.
    pub struct Reduction {
        combiner: Combiner = 4,
        scan: Scan = 2,
        /// The lanes in a cluster of a total: a power of two, or 0 for the whole wave.
        cluster: u8 = 8,
    }
}
