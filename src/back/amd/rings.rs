//! How the stages before the rasterizer hand data on, when each is compiled alone. `docs/amd-stages.md` has it in prose.

use super::isa::Generation;
use crate::ir::{Shape, Slot};

/// The entries of the table of rings, of 16 bytes each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ring {
    /// Up to gfx803, what a geometry shader reads.
    GeometryInputs = 2,
    /// What one emits without NGG: as its copy shader reads that, and as it writes that, with its lanes interleaved.
    EmittedVertices = 3,
    GeometryOutputs = 4,
    Levels = 5,
    Patches = 6,
    /// For each workgroup of tasks, the meshes that it asks for, and its payload.
    MeshCounts = 7,
    Payloads = 8,
}

impl Ring {
    pub fn offset(self) -> u32 {
        16 * self as u32
    }
}

/// The entries of the two rings of tasks, and the bytes of each.
pub const TASK_ENTRIES: u32 = 1024;
pub const MESH_COUNTS_BYTES: u32 = 16;
pub const PAYLOAD_BYTES: u32 = 16 << 10;
/// The ring of a geometry shader's inputs interleaves the dwords of this many vertices, and that of its outputs those
/// of this many lanes.
pub const INPUT_INTERLEAVE: u32 = 64;
pub const OUTPUT_INTERLEAVE: u32 = 16;
/// The bit of a primitive's export that drops it.
pub const NO_PRIMITIVE: u32 = 1 << 31;
/// Up to gfx803, what comes before the levels of a group.
pub const CONTROL_WORD: u32 = 1 << 31;

/// The first bit and the width of each field of `Argument::TessLayout`.
pub struct TessLayout;

impl TessLayout {
    /// These three count from 1: the patches of a group, and the vertices of a patch after and before control.
    pub const PATCHES: [u32; 2] = [0, 7];
    pub const OUTPUT_VERTICES: [u32; 2] = [7, 5];
    pub const INPUT_VERTICES: [u32; 2] = [12, 5];
    /// The slots of a vertex before and after control.
    pub const INPUT_SLOTS: [u32; 2] = [17, 6];
    pub const OUTPUT_SLOTS: [u32; 2] = [23, 6];
    /// One more than the index in `DOMAINS`.
    pub const DOMAIN: [u32; 2] = [29, 2];
    pub const READS_LEVELS: [u32; 2] = [31, 1];
    pub const DOMAINS: [Shape; 3] = [Shape::Triangles, Shape::Quads, Shape::Lines];
}

/// The 16 bytes that a location has in a vertex between two stages.
pub fn vertex_slot(location: u8) -> Option<u32> {
    match location {
        Slot::POSITION => Some(0),
        Slot::DISTANCES..Slot::LAYER => Some(1 + u32::from(location - Slot::DISTANCES)),
        Slot::POINT_SIZE => Some(3),
        ..Slot::GENERIC => Some(4 + u32::from(location)),
        _ => None,
    }
}

/// The same for what belongs to a whole patch.
pub fn patch_slot(location: u8) -> Option<u32> {
    match location {
        Slot::OUTER_LEVELS => Some(0),
        Slot::INNER_LEVELS => Some(1),
        ..Slot::GENERIC => Some(2 + u32::from(location)),
        _ => None,
    }
}

/// The bytes from one vertex to the next in LDS. An odd number of dwords keeps lanes out of each other's banks.
pub fn lds_stride(slots: u32) -> u32 {
    slots * Slot::BYTES + 4
}

/// Where a control shader's inputs start in LDS.
pub fn first_input(generation: Generation) -> u32 {
    if generation >= Generation::Gfx1100 { 16 } else { 0 }
}

/// The levels in the order in which the tessellator reads them.
pub fn levels_in_ring(domain: Shape) -> Vec<Slot> {
    let [outer, inner] = domain.levels();
    let mut levels = Vec::from_iter((0..outer).map(|component| Slot { location: Slot::OUTER_LEVELS, component }));
    if domain == Shape::Lines {
        levels.reverse();
    }
    levels.extend((0..inner).map(|component| Slot { location: Slot::INNER_LEVELS, component }));
    levels
}

/// The bits from one vertex of an exported primitive to the next.
pub fn corner_bits(generation: Generation) -> u32 {
    if generation >= Generation::Gfx1201 { 9 } else { 10 }
}
