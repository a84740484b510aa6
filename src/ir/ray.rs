//! Rays: the acceleration structures that they go through, and what the shaders of a ray tracing pipeline tell each other.

use super::packed::{named, packed};

/// An acceleration structure, as RADV builds it. Numbers are bytes from the start of a node, unless they say more.
///
/// A *tree* is the top level or one of the bottom ones. A node's *id* is its distance from the start of its tree, over 8,
/// plus its kind. The hardware names a node by its id plus the tree's address over 8.
pub mod node {
    pub const KIND_BITS: u32 = 7;
    /// The kinds before this are triangles.
    pub const FIRST_BOX: u32 = 4;
    pub const TRIANGLE: u32 = 0;
    pub const BOX: u32 = 5;
    pub const INSTANCE: u32 = 6;
    pub const PROCEDURAL: u32 = 7;
    /// A tree starts with its root.
    pub const ROOT: u32 = BOX;
    pub const NONE: u32 = u32::MAX;

    /// The bits that the hardware's name for a node has.
    pub const NAME_BITS: u32 = 45;

    /// Four ids come first in a box, and then the least and the greatest corner of each.
    pub const BOUNDS: u32 = 16;
    /// Three corners come first in a triangle. Here is its index, and then its geometry's. A procedural node starts with those.
    pub const TRIANGLE_INDICES: u32 = 48;
    /// In a geometry's index, and in the flags of an instance that forces it.
    pub const OPAQUE: u32 = 1 << 31;

    /// An instance starts with its tree's address over 8. Here are its custom index, and in the high byte its mask.
    pub const CUSTOM_INDEX: u32 = 8;
    /// Its offset into the binding table, and in the high byte its flags.
    pub const INSTANCE_FLAGS: u32 = 12;
    pub const MAY_BE_OPAQUE: u32 = 1 << 30;
    pub const TWO_SIDED: u32 = 1 << 29;
    pub const FLIPPED: u32 = 1 << 28;
    /// Three rows of four floats each.
    pub const WORLD_TO_OBJECT: u32 = 16;
    pub const INSTANCE_INDEX: u32 = 64;
    pub const OBJECT_TO_WORLD: u32 = 80;

    /// The bits of an index that shares its dword.
    pub const INDEX_BITS: u32 = 0xff_ffff;
}

/// The components of `Builtin::Ray`: the dwords that a shader is called with.
pub mod word {
    /// The address of the data in the shader's entry of the binding table.
    pub const RECORD: u8 = 0;
    /// The ray's flags, and in the high byte its mask.
    pub const FLAGS: u8 = 2;
    pub const HIT_KIND: u8 = 3;
    pub const ORIGIN: u8 = 4;
    pub const NEAREST: u8 = 7;
    pub const DIRECTION: u8 = 8;
    pub const FURTHEST: u8 = 11;
    /// The address of the instance's node.
    pub const INSTANCE: u8 = 12;
    pub const PRIMITIVE: u8 = 14;
    pub const GEOMETRY: u8 = 15;
    /// The id of the triangle's node.
    pub const LEAF: u8 = 16;
    pub const COUNT: usize = 17;
}

named! {
    /// What `call_shader` asks for.
    pub enum Callee {
        /// Takes the twelve words from `RECORD` to `FURTHEST`. The acceleration structure stands in for the record. For
        /// the kind of hit there are four bits each of offset and stride into the binding table, and the miss shader's
        /// index in the high half.
        Trace "trace",
        /// Takes an index into the table of callable shaders.
        Callable "callable",
        /// Takes the distance and the kind of a hit, and gives 1 if that is accepted.
        Report "report",
    }
}

impl Callee {
    pub fn operands(self) -> usize {
        [12, 1, 2][self as usize]
    }
}

packed! {
    /// The immediate of `call_shader`.
    pub struct Call {
        callee: Callee = 2,
    }
}

/// The `binding` of each variable in the stack space.
pub mod handed {
    /// The payload or the callable data that the shader is given.
    pub const INCOMING: u32 = 0;
    /// The attributes of the hit that it is called for.
    pub const ATTRIBUTES: u32 = 1;
    /// What its own calls pass on. A callee may change it, unless it holds the attributes of a report.
    pub const OUTGOING: u32 = 2;
}

/// The one output of an any-hit shader.
pub mod verdict {
    pub const ACCEPT: u32 = 0;
    pub const IGNORE: u32 = 1;
    pub const END_RAY: u32 = 2;
}
