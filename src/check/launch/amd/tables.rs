//! What a driver puts into memory for a shader: descriptor sets, push constants, vertices and the table of rings.

use std::collections::BTreeMap;

use super::{Emulated, Run};
use crate::back::amd::abi;
use crate::back::amd::isa::{BufferFormat, Numeric};
use crate::back::amd::rings::Ring;
use crate::back::amd::stage::is_wrapped;
use crate::check::amd::descriptor::{self, Form};
use crate::check::launch::{Descriptor, Launch, Word, Work};
use crate::check::memory::Memory;
use crate::ir::{Binding, Code, Dimension, Op, Shader, Slot, Space};

/// Where the attribute ring is among the tables.
pub const RING: u32 = 0xf000_0000;
/// Where each other ring is, which leaves 16 MiB for it.
pub fn ring_start(ring: Ring) -> u32 {
    // Both of these are the same memory.
    let index = if ring == Ring::GeometryOutputs { Ring::EmittedVertices } else { ring } as u32;
    0xd000_0000 + (index << 24)
}

/// The address of all waves' scratch memory. Its low half is such that a wave's offset carries into the high one.
pub const SCRATCH: u64 = 0xffff_9abc_ffff_0000;

/// The low halves of the addresses that a shader gets as arguments.
#[derive(Default)]
pub struct Tables {
    /// The start of the 4 GiB that hold them, and no buffer of a launch.
    pub base: u64,
    next: u32,
    pub rings: u32,
    pub sets: [u32; 32],
    pub set_table: u32,
    pub push_constants: u32,
    pub vertex_buffers: u32,
    pub workgroup_counts: u32,
    pub callables: u32,
}

impl Tables {
    fn reserve(&mut self, size: u32) -> u32 {
        let start = self.next + 4096;
        self.next = (start + size).next_multiple_of(4096);
        start
    }

    fn add(&mut self, memory: &mut Memory, bytes: &[u8]) -> u32 {
        let start = self.reserve(bytes.len() as u32);
        memory.global.map(self.base + u64::from(start), bytes.to_vec(), false);
        start
    }
}

/// The scratch base as a driver gives it: the first two dwords of a descriptor.
pub fn scratch_base() -> [u32; 2] {
    [SCRATCH as u32, (SCRATCH >> 32) as u32 & 0xffff | abi::SCRATCH_INTERLEAVES]
}

/// Memory that nothing has written.
pub fn garbage(bytes: u32) -> Vec<u8> {
    Word::UNDEFINED.bits.to_le_bytes().repeat(bytes.div_ceil(4) as usize)
}

pub fn put_dword(bytes: &mut [u8], at: u32, bits: u32) {
    bytes[at as usize..][..4].copy_from_slice(&bits.to_le_bytes());
}

pub fn dword_at(bytes: &[u8], at: u32) -> u32 {
    bytemuck::pod_read_unaligned(&bytes[at as usize..][..4])
}

impl Run<'_> {
    /// Gives a ring memory from `offset` on.
    pub(super) fn map_ring(&mut self, ring: Ring, offset: u32, bytes: Vec<u8>) {
        self.outcome.memory.global.map(self.tables.base + u64::from(ring_start(ring) + offset), bytes, true);
    }

    /// Takes that memory away again.
    pub(super) fn take_ring(&mut self, ring: Ring, offset: u32) -> Vec<u8> {
        let address = self.tables.base + u64::from(ring_start(ring) + offset);
        let bytes = self.outcome.memory.global.bytes(address).to_vec();
        self.outcome.memory.global.unmap(address, 1);
        bytes
    }
}

impl Emulated<'_> {
    fn encode(&self, space: Space, element: &Descriptor, memory: &Memory, dwords: &mut [u32]) {
        let generation = self.machine.generation;
        let mut put = |at: u32, part: &[u32]| dwords[at as usize / 4..][..part.len()].copy_from_slice(part);
        match (space, element.image.map(|index| (index, &memory.images[index]))) {
            (Space::Uniform | Space::Storage, _) => {
                put(0, &descriptor::buffer(generation, element.buffer.address, element.buffer.size))
            }
            (Space::Structure, _) => put(0, &[element.buffer.address as u32, (element.buffer.address >> 32) as u32]),
            (Space::Sampler, _) => put(0, &descriptor::sampler(element.sampler)),
            (_, Some((index, image))) if image.dimension == Dimension::Buffer => {
                put(0, &descriptor::texel_buffer(generation, index, image))
            }
            // A driver compresses some multisampled images, and not others.
            (Space::SampledImage | Space::CombinedSampler, Some((index, image)))
                if generation.limits().fmask && image.samples > 1 && image.seed % 4 != 0 =>
            {
                put(0, &descriptor::image(generation, index, image, Form::Compressed));
                put(abi::FMASK_OFFSET, &descriptor::image(generation, index, image, Form::Mask));
            }
            (_, Some((index, image))) => put(0, &descriptor::image(generation, index, image, Form::Plain)),
            (_, None) => {}
        }
        if space == Space::CombinedSampler {
            put(abi::COMBINED_SAMPLER_OFFSET, &descriptor::sampler(element.sampler));
        }
    }

    /// Writes the descriptors of one set, and gives its address.
    fn write_set(&self, set: u32, launch: &Launch, tables: &mut Tables, memory: &mut Memory) -> u32 {
        let variables = self.shader.variables.iter().enumerate();
        let mut members: Vec<_> = variables.filter(|(_, it)| it.space.has_descriptor() && it.set == set).collect();
        // Of the variables that share a binding, the one with the most elements decides.
        members.sort_by_key(|(_, variable)| (variable.binding, !variable.count.wrapping_sub(1)));
        let start = tables.reserve(0);
        for aliases in members.chunk_by(|(_, a), (_, b)| a.binding == b.binding) {
            let (index, variable) = aliases[0];
            let stride = self.abi.strides[index];
            let spaces = aliases.iter().map(|&(index, _)| abi::binding_space(self.shader, index));
            let spaces = spaces.filter(|&space| abi::descriptor_size(space) <= stride);
            let bound = launch.bindings.get(&(set, variable.binding)).map_or(&[][..], Vec::as_slice);
            let count = if variable.count == 0 { abi::RUNTIME_ARRAY_LENGTH } else { variable.count };
            let bound = &bound[..bound.len().min(count as usize)];
            let size = stride as usize / 4;
            let mut dwords = vec![0; bound.len() * size];
            for (element, dwords) in bound.iter().zip(dwords.chunks_mut(size.max(1))) {
                if let Some(space) = spaces.clone().max_by_key(|&space| fitness(space, element)) {
                    self.encode(space, element, memory, dwords);
                }
            }
            let address = start + self.abi.offsets[index];
            tables.next = tables.next.max(address + 4 * dwords.len() as u32).next_multiple_of(4096);
            memory.global.map(tables.base + u64::from(address), bytemuck::cast_slice(&dwords).to_vec(), false);
        }
        start
    }

    pub(super) fn write_tables(&self, launch: &Launch, memory: &mut Memory) -> Tables {
        let limits = self.machine.generation.limits();
        let mut tables = Tables { base: u64::from(limits.address_high) << 32, ..Tables::default() };
        let sets = std::array::from_fn(|set| self.write_set(set as u32, launch, &mut tables, memory));
        tables.sets = sets;
        tables.set_table = tables.add(memory, bytemuck::cast_slice(&sets));
        let mut push_constants = launch.push_constants.clone();
        push_constants.resize(push_constants.len().next_multiple_of(4), 0);
        tables.push_constants = tables.add(memory, &push_constants);
        if let Work::Dispatch(counts) = &launch.work {
            tables.workgroup_counts = tables.add(memory, bytemuck::cast_slice(counts));
        }
        if let Work::Rays(_) = &launch.work {
            tables.callables = tables.add(memory, &super::rays::callable_table());
        }
        if let Work::Vertices(draw) = &launch.work {
            let attributes = draw.vertices.iter().flat_map(|vertex| {
                (0..Slot::GENERIC).flat_map(|location| vertex.get(&location).copied().unwrap_or_default())
            });
            let data = tables.add(memory, bytemuck::cast_slice(&attributes.collect::<Vec<u32>>()));
            let stride = abi::ATTRIBUTE_STRIDE * u32::from(Slot::GENERIC);
            let first = tables.base + u64::from(data) - u64::from(draw.base_vertex) * u64::from(stride);
            let count = draw.base_vertex + draw.vertices.len() as u32;
            let format = BufferFormat { bits: [32; 4], numeric: Numeric::Uint };
            let dwords = descriptor::vertex_buffer(self.machine.generation, first, stride, count, format);
            tables.vertex_buffers = tables.add(memory, bytemuck::cast_slice(&dwords));
        }
        let mut rings = scratch_base().to_vec();
        rings.resize(abi::ATTRIBUTE_RING_OFFSET as usize / 4, 0);
        let generation = self.machine.generation;
        let all = [
            Ring::GeometryInputs,
            Ring::EmittedVertices,
            Ring::GeometryOutputs,
            Ring::Levels,
            Ring::Patches,
            Ring::MeshCounts,
            Ring::Payloads,
        ];
        for ring in all.into_iter().filter(|_| is_wrapped(self.shader.stage)) {
            let address = tables.base + u64::from(ring_start(ring));
            let dwords = match ring {
                Ring::GeometryOutputs => descriptor::geometry_ring(generation, address),
                Ring::Payloads => descriptor::buffer(generation, super::mesh::payload_ring(launch.payload), u32::MAX),
                _ => descriptor::buffer(generation, address, u32::MAX),
            };
            rings[ring.offset() as usize / 4..][..4].copy_from_slice(&dwords);
        }
        rings.extend(descriptor::attribute_ring(tables.base + u64::from(RING)));
        tables.rings = tables.add(memory, bytemuck::cast_slice(&rings));
        tables
    }
}

/// How well a kind of descriptor can hold an element. Entry points may use one binding for different kinds.
fn fitness(space: Space, element: &Descriptor) -> u8 {
    match space {
        Space::Uniform | Space::Storage | Space::Structure if element.buffer.address != 0 => 4,
        Space::Uniform | Space::Storage => 0,
        Space::CombinedSampler => 3,
        Space::Sampler => 1,
        _ if element.image.is_some() => 2,
        _ => 0,
    }
}

/// Whether the function uses each binding for one kind of descriptor. If not, only the application knows the kind of
/// each element.
pub fn has_fixed_descriptors(shader: &Shader, function: &Code) -> bool {
    let mut kinds = BTreeMap::new();
    function.values().filter(|&value| function.op(value) == Op::Descriptor).all(|value| {
        let index = function.fields::<Binding>(value).variable as usize;
        let variable = &shader.variables[index];
        let kind = match abi::binding_space(shader, index) {
            Space::Uniform => Space::Storage,
            space => space,
        };
        *kinds.entry((variable.set, variable.binding)).or_insert(kind) == kind
    })
}
