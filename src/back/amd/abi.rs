//! How a shader meets the driver and the hardware. `docs/amd-abi.md` has it in prose.

use bevy_ecs::component::Component;

use super::isa::{Generation, Reg, Scratch};
use crate::ir::{Builtin, Shader, Slot, Space, Stage};
use crate::support::error::{Error, Result};

/// Where the table of rings has the descriptor of the attribute ring.
pub const ATTRIBUTE_RING_OFFSET: u32 = 0xa0;
/// One vertex buffer holds all attributes, each at this many bytes times its location.
pub const ATTRIBUTE_STRIDE: u32 = 16;
/// Where a combined image and sampler keeps the sampler.
pub const COMBINED_SAMPLER_OFFSET: u32 = 80;
/// The descriptors that a runtime array of them is laid out for.
pub const RUNTIME_ARRAY_LENGTH: u32 = 1024;

/// What a register holds when the wave starts. Registers are given out in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Argument {
    // The first eight SGPRs of an NGG shader. In any other, s[0:1] is the base address of scratch memory.
    /// One half of the address of the table of rings.
    Rings(u8),
    /// Bytes 0 and 1 count the wave's vertices and primitives. Bits 24 to 27 are its index in its group.
    Counts,
    /// The low 15 bits are the group's offset in the attribute ring, in units of 512 bytes.
    RingOffset,

    // User SGPRs, which follow those.
    /// The address of one vertex buffer descriptor.
    VertexBuffers,
    /// The address of a table with the address of each set, if the sets are too many for an SGPR each.
    SetTable,
    /// The address of a descriptor set.
    Set(u8),
    BaseVertex,
    DrawIndex,
    BaseInstance,
    ViewIndex,
    /// The address of the push constants.
    PushConstants,
    /// One dword of the push constants.
    PushConstant(u8),
    WorkgroupCount(u8),

    // System SGPRs.
    WorkgroupId(u8),
    /// Bits 6 to 11 are the wave's index in its workgroup.
    WaveInfo,
    /// Goes to m0 for interpolation.
    PrimitiveMask,
    /// The wave's offset from the scratch base. It is the last SGPR, and there only if scratch is used.
    ScratchOffset,

    // VGPRs.
    /// Without the base vertex.
    VertexId,
    /// The primitive that the vertex belongs to, or in an NGG shader, the lane's own.
    PrimitiveId,
    /// The vertices of the lane's primitive, as an NGG shader exports them.
    Connectivity,
    /// Without the base instance.
    InstanceId,
    /// Where `Limits::packed_local_ids` holds, the first has all three.
    LocalId(u8),
    /// The index of the kind in `BARYCENTRICS`, and 0 for i or 1 for j.
    Barycentric(u8, u8),
    FragCoord(u8),
    /// A float that is positive on a front face.
    FrontFace,
    /// Bits 8 to 11 are the sample's index.
    Ancillary,
    SampleCoverage,
}

/// The hardware's order of barycentric coordinates.
pub const BARYCENTRICS: [Builtin; 6] = [
    Builtin::PerspectiveSample,
    Builtin::PerspectiveCenter,
    Builtin::PerspectiveCentroid,
    Builtin::LinearSample,
    Builtin::LinearCenter,
    Builtin::LinearCentroid,
];

impl Argument {
    pub fn is_vector(self) -> bool {
        self >= Argument::VertexId
    }
}

/// What the driver must know to run one compiled shader.
#[derive(Clone, Debug, Default, Component)]
pub struct Abi {
    pub arguments: Vec<(Argument, Reg)>,
    /// For each variable, its offset in its descriptor set, in LDS, in scratch or in the constant data.
    pub offsets: Vec<u32>,
    /// For each variable with descriptors, the bytes from one to the next.
    pub strides: Vec<u32>,
    /// The location of each parameter that a vertex shader exports, or each attribute that a fragment shader reads.
    pub parameters: Vec<u8>,
    /// The location of each position export; `Slot::POINT_SIZE` stands for size, edge flag, layer and viewport.
    pub positions: Vec<u8>,
    /// A bit for each parameter that a fragment shader reads without interpolation.
    pub flat: u64,
    /// Colour target 1 is the second colour of dual-source blending.
    pub is_dual_source: bool,
    /// A bit for each colour that is exported as two pairs of halves.
    pub half_colors: u8,
    /// Whether the first channel of the depth export means anything.
    pub writes_depth: bool,
    /// The registers that the code names, before rounding.
    pub vgprs: u16,
    pub sgprs: u16,
    /// VGPRs that both halves of a wave64 see. They are numbered from `vgprs` rounded up to the unit of allocation.
    pub shared_vgprs: u8,
    /// The first of the SGPRs that `scratch.rs` keeps for itself, if it needs any.
    pub scratch_sgprs: Option<Reg>,
}

/// The bytes of one descriptor in its set.
fn descriptor_size(space: Space) -> u32 {
    match space {
        Space::CombinedSampler => 96,
        Space::SampledImage => 64,
        Space::StorageImage => 32,
        _ => 16,
    }
}

/// What a variable's binding holds. An image and a sampler that share a binding make a combined one.
pub fn binding_space(shader: &Shader, variable: usize) -> Space {
    let is_sampling = |space| matches!(space, Space::SampledImage | Space::Sampler | Space::CombinedSampler);
    let this = &shader.variables[variable];
    let combines = |other: &crate::ir::Variable| {
        (other.set, other.binding) == (this.set, this.binding) && other.space != this.space && is_sampling(other.space)
    };
    if is_sampling(this.space) && shader.variables.iter().any(combines) { Space::CombinedSampler } else { this.space }
}

/// The user SGPRs that a stage can have.
pub fn user_sgprs(generation: Generation, stage: Stage) -> usize {
    if generation >= Generation::Gfx900 && stage != Stage::Compute { 32 } else { 16 }
}

/// The offset of a variable that has not been placed.
pub const UNPLACED: u32 = u32::MAX;

impl Abi {
    /// Starts a shader, and lays out its descriptor sets: bindings in order, without gaps.
    pub fn reset(&mut self, shader: &Shader) -> Result<()> {
        self.arguments.clear();
        self.parameters.clear();
        self.positions.clear();
        self.flat = 0;
        self.is_dual_source = false;
        self.writes_depth = false;
        self.scratch_sgprs = None;
        self.half_colors = 0;
        self.offsets.clear();
        self.offsets.resize(shader.variables.len(), UNPLACED);
        self.strides.resize(shader.variables.len(), 0);
        let key = |&index: &usize| (shader.variables[index].set, shader.variables[index].binding);
        let mut bound: smallvec::SmallVec<[usize; 16]> =
            (0..shader.variables.len()).filter(|&index| shader.variables[index].space.has_descriptor()).collect();
        bound.sort_unstable_by_key(key);
        for set in bound.chunk_by(|a, b| key(a).0 == key(b).0) {
            let mut offset = 0u32;
            for aliases in set.chunk_by(|a, b| key(a) == key(b)) {
                // Arrays of buffers and of images may be views of the same mutable descriptors.
                let space = |index: usize| {
                    if aliases.len() > 1 { binding_space(shader, index) } else { shader.variables[index].space }
                };
                let stride = aliases.iter().fold(0, |stride, &index| descriptor_size(space(index)).max(stride));
                let mut size = 0;
                for &index in aliases {
                    let variable = &shader.variables[index];
                    let count = if variable.count == 0 { RUNTIME_ARRAY_LENGTH } else { variable.count };
                    size = size.max(stride.saturating_mul(count));
                    self.offsets[index] = offset;
                    self.strides[index] = stride;
                }
                offset = offset.saturating_add(size);
            }
            if key(&set[0]).0 >= 32 || offset >= 1 << 31 {
                return Err(Error::limit(format!(
                    "descriptor set {} is past the limit of 32 sets of 2 GiB",
                    key(&set[0]).0
                )));
            }
        }
        Ok(())
    }

    /// The index of a varying among the parameters.
    pub fn parameter(&mut self, slot: Slot) -> u8 {
        let known = self.parameters.iter().position(|&location| location == slot.location);
        known.unwrap_or_else(|| {
            self.parameters.push(slot.location);
            self.parameters.len() - 1
        }) as u8
    }

    /// Gives a register to each argument in `used`, and to those that the hardware passes with them.
    pub fn assign_registers(&mut self, generation: Generation, stage: Stage, used: impl Iterator<Item = Argument>) {
        let mut all: smallvec::SmallVec<[Argument; 32]> = used.collect();
        for index in 0..all.len() {
            if let Argument::Barycentric(kind, component) = all[index] {
                all.push(Argument::Barycentric(kind, 1 - component));
            }
        }
        if stage == Stage::Fragment {
            all.push(Argument::PrimitiveMask);
            // The hardware needs a pair, and a perspective one if it is to give w.
            let kinds = if all.contains(&Argument::FragCoord(3)) { 3 } else { 6 };
            if !all.iter().any(|argument| matches!(*argument, Argument::Barycentric(kind, _) if kind < kinds)) {
                all.extend([Argument::Barycentric(1, 0), Argument::Barycentric(1, 1)]);
            }
        }
        let limits = generation.limits();
        all.extend((limits.scratch != Scratch::Given).then_some(Argument::ScratchOffset));
        all.sort_unstable();
        all.dedup();
        let mut sgprs = if limits.ngg && stage == Stage::Vertex { 8.. } else { 2.. };
        let mut vgprs = 0..;
        self.arguments.extend(all.into_iter().map(|argument| {
            let reg = match argument {
                Argument::Rings(half) => Reg::sgpr(half.into()),
                Argument::Counts => Reg::sgpr(3),
                Argument::RingOffset => Reg::sgpr(5),
                Argument::Connectivity => Reg::vgpr(0),
                Argument::VertexId => Reg::vgpr(limits.vertex_ids[0]),
                Argument::PrimitiveId => Reg::vgpr(2),
                Argument::InstanceId => Reg::vgpr(limits.vertex_ids[1]),
                Argument::LocalId(axis) => Reg::vgpr(axis.into()),
                _ if argument.is_vector() => Reg::vgpr(vgprs.next().expect("the range has no end")),
                _ => Reg::sgpr(sgprs.next().expect("the range has no end")),
            };
            (argument, reg)
        }));
    }

    pub fn register(&self, argument: Argument) -> Option<Reg> {
        self.arguments.iter().find(|(other, _)| *other == argument).map(|&(_, reg)| reg)
    }
}
