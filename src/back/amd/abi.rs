//! How a shader meets the driver and the hardware. `docs/amd-abi.md` has it in prose.

use bevy_ecs::component::Component;

use super::isa::{Generation, Reg, Scratch};
use super::stage::HardwareStage;
use crate::ir::{Builtin, Denormals, Shader, Slot, Space, Stage};
use crate::support::error::{Error, Result};

/// Where the table of rings has the descriptor of the attribute ring.
pub const ATTRIBUTE_RING_OFFSET: u32 = 0xa0;
/// One vertex buffer holds all attributes, each at this many bytes times its location.
pub const ATTRIBUTE_STRIDE: u32 = 16;
/// Where a combined image and sampler keeps the sampler.
pub const COMBINED_SAMPLER_OFFSET: u32 = 80;
/// Where a sampled image keeps the descriptor of its FMASK.
pub const FMASK_OFFSET: u32 = 32;
/// The bit in a sampler's first dword that makes it truncate coordinates. A gather must run without it.
pub const TRUNC_COORD: u32 = 1 << 27;
/// The bit in the high half of the scratch base that interleaves the lanes, where the base is part of a descriptor.
pub const SCRATCH_INTERLEAVES: u32 = 1 << 31;
/// The most vertices in a group of NGG waves.
pub const GROUP_VERTICES: u32 = 128;
/// The descriptors that a runtime array of them is laid out for.
pub const RUNTIME_ARRAY_LENGTH: u32 = 1024;

/// What a register holds when the wave starts. Registers are given out in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Argument {
    // The first SGPRs: two, and in an NGG shader eight.
    /// In a compute shader, one half of the base address of scratch memory.
    ScratchBase(u8),
    /// In the other stages, one half of the address of the table of rings. That starts with the scratch base.
    Rings(u8),
    /// Bits 12 to 20 count the vertices of an NGG group, and bits 22 to 30 its primitives.
    GroupCounts,
    /// Bytes 0 and 1 count the wave's vertices and primitives. Bits 24 to 27 are its index in its group.
    Counts,
    /// The low 15 bits are the group's offset in the attribute ring, in units of 512 bytes.
    RingOffset,
    /// From gfx1100 on, a mesh's workgroup: x and y in its halves. The high half of `RingOffset` is z.
    MeshId,
    // User SGPRs, which follow those.
    /// One half of the address of a task's table of rings.
    TaskRings(u8),
    /// The address of one vertex buffer descriptor.
    VertexBuffers,
    BaseVertex,
    DrawIndex,
    BaseInstance,
    /// The address of a table with the address of each set, if the sets are too many for an SGPR each.
    SetTable,
    /// The address of a descriptor set.
    Set(u8),
    /// The address of the push constants.
    PushConstants,
    /// One dword of the push constants.
    PushConstant(u8),
    ViewIndex,
    WorkgroupCount(u8),
    /// One half of the address of the three counts.
    WorkgroupCountAddress(u8),
    /// How patches are laid out. [`super::rings::TessLayout`] has its fields.
    TessLayout,
    /// The dwords from one input vertex of a geometry shader to the next, in LDS.
    VertexStride,
    /// Where in LDS a geometry shader has its outputs, in the low half, and eight bytes for its own use.
    LdsLayout,
    /// The entry of the task rings that a mesh reads, or that the first workgroup of tasks writes.
    RingEntry,
    /// A setting that only the driver's code has, such as that of culling. Zero turns it off.
    Setting,

    // The SGPRs of a ray tracing shader. `super::tracing` says more.
    /// One dword of the handle that is running.
    CurrentHandle(u8),
    /// One half of the mask of all lanes that have a ray. Exec has those that are running this handle.
    Lanes(u8),
    /// The two halves of the address of the table of callable shaders, and its stride.
    Callables(u8),
    /// The address of the code that traces rays and takes reports.
    Traversal,
    LaunchSize(u8),

    // System SGPRs.
    WorkgroupId(u8),
    /// Holds the wave's index in its workgroup, at `Limits::wave_index`.
    WaveInfo,
    /// Goes to m0 for interpolation.
    PrimitiveMask,
    /// Up to gfx1030: the wave's id, the last wave that it overlaps, and their packer.
    Collision,
    /// Two bits for each quad: its `Builtin::Rotation`.
    Rotations,
    /// The state of transform feedback, which tessellation evaluation gets even without that.
    Streamout,
    /// The group's offsets in the ring of patches and in that of levels.
    PatchOffset,
    LevelOffset,
    /// A geometry shader's offset in the ring of its outputs, and the id that its messages carry.
    GeometryOffset,
    GeometryWave,
    /// The wave's offset from the scratch base. It is there only if scratch is used: in `s5` if the stage is merged,
    /// or else last.
    ScratchOffset,

    // VGPRs.
    /// Without the base vertex.
    VertexId,
    /// The primitive that the vertex belongs to, or in an NGG shader, the lane's own.
    PrimitiveId,
    /// The vertices of the lane's primitive. In pass-through mode the first has all three as they are exported, ten
    /// bits apart, or on gfx1201 nine. Otherwise it has two of 16 bits, and the second has the third.
    Connectivity(u8),
    /// Which run of a geometry shader this is, in the low five bits. gfx1201 has that in `Connectivity(0)`.
    InvocationId,
    /// The patch's index in its group. In tessellation control, bits 8 to 12 are the invocation.
    PatchIndex,
    TessCoord(u8),
    PatchId,
    /// Without the base instance.
    InstanceId,
    /// Where `Limits::packed_local_ids` holds, the first has all three.
    LocalId(u8),
    /// The index of the kind in `BARYCENTRICS`, and 0 for i or 1 for j.
    Barycentric(u8, u8),
    FragCoord(u8),
    /// A float that is positive on a front face.
    FrontFace,
    /// Bits 8 to 11 are the sample's index, and bits 16 to 28 the layer.
    Ancillary,
    SampleCoverage,
    /// The pixel's column and row, in 16 bits each.
    Pixel,
    LaunchId(u8),
    /// The place in the lane's scratch memory of the handle to return to. All above that is free.
    StackPointer,
    /// One dword of the handle that the lane is to run.
    Handle(u8),
    /// The places there of the payload or the callable data, and of the hit's attributes.
    Data,
    Attributes,
    RayWord(u8),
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

    /// Whether the driver sets it, and not the hardware.
    pub fn is_user_sgpr(self) -> bool {
        (Argument::TaskRings(0)..=Argument::Setting).contains(&self)
    }

    /// The bit of `SPI_PS_INPUT_ENA` that makes the hardware give it to a fragment shader.
    pub fn input_bit(self) -> Option<u32> {
        Some(match self {
            // Bit 3 is for the pull model.
            Argument::Barycentric(kind, _) => u32::from(kind) + u32::from(kind >= 3),
            Argument::FragCoord(axis) => 8 + u32::from(axis),
            Argument::FrontFace => 12,
            Argument::Ancillary => 13,
            Argument::SampleCoverage => 14,
            Argument::Pixel => 15,
            _ => return None,
        })
    }
}

/// What the export of depth, stencil and sample mask holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DepthExport {
    pub depth: bool,
    pub stencil: bool,
    pub sample_mask: bool,
}

impl DepthExport {
    pub fn exists(self) -> bool {
        self != Self::default()
    }

    /// Without a depth it has halves: the stencil in the second, and the mask in the third.
    pub fn has_halves(self) -> bool {
        self.exists() && !self.depth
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
    /// A bit for each parameter that it reads at the vertices, as they are.
    pub explicit: u64,
    /// A bit for each location whose parameter belongs to a primitive, and not to a vertex.
    pub per_primitive: u64,
    /// What `argument` names in a wrapped shader.
    pub passed: Vec<Argument>,
    /// The bytes at the start of LDS that the wrapping takes.
    pub reserved_lds: u32,
    /// The slots that a control shader writes for each vertex, and the bytes of LDS that it needs for each patch.
    pub vertex_slots: u32,
    pub patch_lds: u32,
    /// The lanes that a mesh is launched with.
    pub group_size: u32,
    /// The bytes of stack that a ray tracing shader takes during a call, and whether it ends with a jump.
    pub stack_frame: u32,
    pub hands_on: bool,
    /// Whether fragments that overlap take turns.
    pub interlocks: bool,
    /// What a geometry shader stores for each vertex, in order.
    pub emitted: Vec<Slot>,
    /// The location of each colour target. Those that are not written take none.
    pub colors: Vec<u8>,
    /// A bit for each location whose colour is exported as two pairs of halves.
    pub half_colors: u8,
    pub depth: DepthExport,
    /// Whether a fragment shader can discard.
    pub discards: bool,
    /// Whether an NGG shader gets its primitives in the form that it exports.
    pub is_passthrough: bool,
    pub denormals: Denormals,
    /// Bytes of LDS for a workgroup, and of scratch memory for a lane.
    pub lds: u32,
    pub scratch: u32,
    /// The registers that the code names, before rounding.
    pub vgprs: u16,
    pub sgprs: u16,
    /// VGPRs that both halves of a wave64 see. They are numbered from `vgprs` rounded up to the unit of allocation.
    pub shared_vgprs: u8,
    /// The first of the SGPRs that `scratch.rs` keeps for itself, if it needs any.
    pub scratch_sgprs: Option<Reg>,
}

/// The bytes of one descriptor in its set.
pub fn descriptor_size(space: Space) -> u32 {
    match space {
        Space::CombinedSampler => 96,
        Space::SampledImage => 64,
        Space::StorageImage => 32,
        _ => 16,
    }
}

/// One binding of a descriptor set.
#[derive(Clone, Copy)]
pub struct SetEntry {
    /// The bytes of one descriptor.
    pub stride: u32,
    pub count: u32,
}

/// The offset of each binding of a set, given in the order of their numbers, and the size of the set.
///
/// Images are aligned to 32 bytes and all else to 16. Those of the same kind as the last binding go last, so that
/// it can be an array of any length.
pub fn lay_out_set(entries: &[SetEntry]) -> (smallvec::SmallVec<[u32; 16]>, u32) {
    let alignment = |entry: &SetEntry| entry.stride.min(32);
    let last = entries.last().map_or(0, alignment);
    let mut offsets = smallvec::smallvec![0; entries.len()];
    let mut size = 0u32;
    for goes_last in [false, true] {
        for (entry, offset) in entries.iter().zip(&mut offsets) {
            if (alignment(entry) == last) == goes_last {
                *offset = size.checked_next_multiple_of(alignment(entry)).unwrap_or(u32::MAX);
                size = u32::saturating_add(*offset, entry.stride.saturating_mul(entry.count));
            }
        }
    }
    (offsets, size)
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

/// The binding that these variables share. Arrays of buffers and of images may be views of the same mutable descriptors.
fn set_entry(shader: &Shader, aliases: &[usize]) -> SetEntry {
    let mut entry = SetEntry { stride: 0, count: 0 };
    for &index in aliases {
        let variable = &shader.variables[index];
        let space = if aliases.len() > 1 { binding_space(shader, index) } else { variable.space };
        entry.stride = entry.stride.max(descriptor_size(space));
        entry.count = entry.count.max(if variable.count == 0 { RUNTIME_ARRAY_LENGTH } else { variable.count });
    }
    entry
}

/// Where gfx1201 has an argument that is no SGPR. The workgroup's y and z are the halves of one register.
pub fn trap_register(argument: Argument, generation: Generation) -> Option<Reg> {
    let index = match argument {
        Argument::WorkgroupId(0) => 9,
        Argument::WorkgroupId(_) => 7,
        Argument::WaveInfo => 8,
        _ => return None,
    };
    generation.limits().ids_in_trap_registers.then_some(Reg::trap(index))
}

/// The offset of a variable that has not been placed.
pub const UNPLACED: u32 = u32::MAX;

/// Fills the first parameter in the attribute ring, which the hardware always takes for a vertex's, if none does.
pub const SPARE_PARAMETER: u8 = Slot::POINT_COORD;

impl Abi {
    /// Whether a wrapped shader has a use for the table of rings.
    pub fn reads_rings(&self) -> bool {
        self.passed.contains(&Argument::Rings(0))
    }

    pub fn is_per_primitive(&self, location: u8) -> bool {
        self.per_primitive >> location & 1 != 0
    }

    /// Moves the parameters of primitives off the first place in the attribute ring.
    pub fn keep_first_parameter_for_vertices(&mut self) {
        if self.parameters.first().is_some_and(|&first| self.is_per_primitive(first)) {
            self.parameters.insert(0, SPARE_PARAMETER);
        }
    }
    /// Starts a shader, and lays out its descriptor sets.
    pub fn reset(&mut self, shader: &Shader) -> Result<()> {
        self.arguments.clear();
        self.parameters.clear();
        self.positions.clear();
        self.flat = 0;
        self.explicit = 0;
        self.per_primitive = 0;
        self.passed.clear();
        self.reserved_lds = 0;
        self.hands_on = false;
        self.interlocks = false;
        self.emitted.clear();
        self.colors.clear();
        self.depth = DepthExport::default();
        self.discards = false;
        self.is_passthrough = false;
        self.denormals = shader.denormals;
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
            let bindings = || set.chunk_by(|a, b| key(a) == key(b));
            let entries: smallvec::SmallVec<[_; 16]> = bindings().map(|aliases| set_entry(shader, aliases)).collect();
            let (offsets, size) = lay_out_set(&entries);
            for ((aliases, entry), offset) in bindings().zip(entries).zip(offsets) {
                for &index in aliases {
                    self.offsets[index] = offset;
                    self.strides[index] = entry.stride;
                }
            }
            if key(&set[0]).0 >= 32 || size >= 1 << 31 {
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
        let hardware = HardwareStage::of(generation, stage);
        let mut all: smallvec::SmallVec<[Argument; 32]> = used.collect();
        all.extend_from_slice(hardware.system_sgprs(stage));
        for index in 0..all.len() {
            match all[index] {
                Argument::Barycentric(kind, component) => all.push(Argument::Barycentric(kind, 1 - component)),
                Argument::WorkgroupCount(_) => all.extend([0, 1, 2].map(Argument::WorkgroupCount)),
                _ => {}
            }
        }
        if stage == Stage::Vertex {
            all.push(Argument::BaseVertex);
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
        // What starts a ray tracing pipeline has found its scratch memory.
        if limits.scratch != Scratch::Given && !stage.traces_rays() {
            let base = if hardware == HardwareStage::Compute { Argument::ScratchBase } else { Argument::Rings };
            all.extend([base(0), base(1), Argument::ScratchOffset]);
        }
        if limits.ids_in_trap_registers && hardware == HardwareStage::Compute {
            all.extend([0, 1, 2].map(Argument::WorkgroupId).into_iter().chain([Argument::WaveInfo]));
        }
        all.sort_unstable();
        all.dedup();
        let mut sgprs = hardware.first_user_sgpr(stage)..;
        let mut vgprs = 0..;
        self.arguments.extend(all.into_iter().map(|argument| {
            let reg = hardware.fixed_register(generation, argument).unwrap_or_else(|| match argument.is_vector() {
                true => Reg::vgpr(vgprs.next().expect("the range has no end")),
                false => Reg::sgpr(sgprs.next().expect("the range has no end")),
            });
            (argument, reg)
        }));
    }

    /// Forgets the arguments that only code with scratch memory reads.
    pub fn drop_scratch_arguments(&mut self, generation: Generation) {
        let has_ring = generation.limits().attribute_ring || self.reads_rings();
        self.arguments.retain(|(argument, _)| match argument {
            Argument::Rings(_) => has_ring,
            Argument::ScratchBase(_) | Argument::ScratchOffset => false,
            _ => true,
        });
    }

    pub fn register(&self, argument: Argument) -> Option<Reg> {
        self.arguments.iter().find(|(other, _)| *other == argument).map(|&(_, reg)| reg)
    }
}
