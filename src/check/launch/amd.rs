//! Plays the driver and the fixed-function hardware around the AMD emulator.

use std::collections::BTreeMap;

use super::{Certainty, Descriptor, Engine, Fault, Launch, Outcome, WaveStart, Word, Work};
use crate::back::Output;
use crate::back::amd::Executable;
use crate::back::amd::abi;
use crate::back::amd::abi::{Abi, Argument};
use crate::back::amd::isa::{BufferFormat, Flags, Generation, Machine, Numeric, export};
use crate::check::amd;
use crate::check::amd::{DecodedProgram, Emulator, Export, FaultKind, Resources, Wave, descriptor};
use crate::check::memory::Memory;
use crate::ir::{Binding, Code, Dimension, Op, Shader, Slot, Space, Stage};

/// Where the attribute ring is among the driver's tables, and a group's offset there in units of 512 bytes.
const RING: u32 = 0xf000_0000;
const RING_OFFSET: u32 = 5;
/// An NGG wave is given each of this many places in its group in turn.
const NGG_WAVES: u32 = 4;
/// Any bits will do, as long as the shader passes them on to m0.
const PRIMITIVE_MASK: u32 = 0x7fff_0100;

/// AMD machine code, ready to run.
pub struct Emulated<'a> {
    shader: &'a Shader,
    abi: &'a Abi,
    machine: Machine,
    program: DecodedProgram,
}

impl From<amd::Fault> for Fault {
    fn from(fault: amd::Fault) -> Self {
        if fault.kind == FaultKind::Budget { Self::Budget } else { Self::Error(fault.message) }
    }
}

/// The low halves of the addresses that a shader gets as arguments.
#[derive(Default)]
struct Tables {
    /// The start of the 4 GiB that hold them, and no buffer of a launch.
    base: u64,
    rings: u32,
    next: u32,
    sets: [u32; 32],
    set_table: u32,
    push_constants: u32,
    vertex_buffers: u32,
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

impl<'a> Emulated<'a> {
    /// `output` must have been compiled with `Options::snapshots`. Fails if an instruction is illegal.
    pub fn new(shader: &'a Shader, output: &'a Output) -> Result<Self, Fault> {
        let executable = Executable::of(output).ok_or_else(|| Fault::Error("it is not AMD code".to_owned()))?;
        let abi = &executable.abi;
        let machine = executable.code.machine;
        let resources = Resources {
            sgprs: abi.sgprs,
            vgprs: abi.vgprs,
            shared_vgprs: abi.shared_vgprs,
            lds: output.statistics.lds.unwrap_or(0),
            scratch: output.statistics.scratch.unwrap_or(0) / u32::from(machine.wave_size),
            denormals: shader.denormals,
        };
        Ok(Self { shader, abi, machine, program: DecodedProgram::new(&executable.code, resources)? })
    }

    fn encode(&self, space: Space, element: &Descriptor, memory: &Memory, dwords: &mut [u32]) {
        let generation = self.machine.generation;
        let mut put = |at: u32, part: &[u32]| dwords[at as usize / 4..][..part.len()].copy_from_slice(part);
        match (space, element.image.map(|index| (index, &memory.images[index]))) {
            (Space::Uniform | Space::Storage, _) => {
                put(0, &descriptor::buffer(generation, element.buffer.address, element.buffer.size))
            }
            (Space::Sampler, _) => put(0, &descriptor::sampler(element.sampler)),
            (_, Some((index, image))) if image.dimension == Dimension::Buffer => {
                put(0, &descriptor::texel_buffer(generation, index, image))
            }
            (_, Some((index, image))) => put(0, &descriptor::image(generation, index, image)),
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
            let spaces = || aliases.iter().map(|&(index, _)| abi::binding_space(self.shader, index));
            let bound = launch.bindings.get(&(set, variable.binding)).map_or(&[][..], Vec::as_slice);
            let count = if variable.count == 0 { abi::RUNTIME_ARRAY_LENGTH } else { variable.count };
            let bound = &bound[..bound.len().min(count as usize)];
            let size = self.abi.strides[index] as usize / 4;
            let mut dwords = vec![0; bound.len() * size];
            for (element, dwords) in bound.iter().zip(dwords.chunks_mut(size)) {
                let space = spaces().max_by_key(|&space| fitness(space, element)).unwrap_or(variable.space);
                self.encode(space, element, memory, dwords);
            }
            let address = start + self.abi.offsets[index];
            tables.next = tables.next.max(address + 4 * dwords.len() as u32).next_multiple_of(4096);
            memory.global.map(tables.base + u64::from(address), bytemuck::cast_slice(&dwords).to_vec(), false);
        }
        start
    }

    fn write_tables(&self, launch: &Launch, memory: &mut Memory) -> Tables {
        let limits = self.machine.generation.limits();
        let mut tables = Tables { base: u64::from(limits.address_high) << 32, ..Tables::default() };
        let sets = std::array::from_fn(|set| self.write_set(set as u32, launch, &mut tables, memory));
        tables.sets = sets;
        tables.set_table = tables.add(memory, bytemuck::cast_slice(&sets));
        let mut push_constants = launch.push_constants.clone();
        push_constants.resize(push_constants.len().next_multiple_of(4), 0);
        tables.push_constants = tables.add(memory, &push_constants);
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
        if self.is_ngg() {
            let mut rings = vec![0; abi::ATTRIBUTE_RING_OFFSET as usize / 4];
            rings.extend(descriptor::attribute_ring(tables.base + u64::from(RING)));
            tables.rings = tables.add(memory, bytemuck::cast_slice(&rings));
        }
        tables
    }

    fn is_ngg(&self) -> bool {
        self.machine.generation.limits().ngg && self.shader.stage == Stage::Vertex
    }

    /// An NGG wave's index in its group, and how many primitives it has.
    fn ngg_wave(&self, start: &WaveStart) -> (u32, u32) {
        ((start.first as u32 / u32::from(self.machine.wave_size) + 1) % NGG_WAVES, start.lanes as u32 / 3)
    }

    /// Runs a wave with an attribute ring of its own, checks its primitives, and reads the varyings from the ring.
    fn run_ngg(
        &self,
        emulator: &mut Emulator,
        wave: &mut Wave,
        tables: &Tables,
        start: &WaveStart,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let (index, primitives) = self.ngg_wave(start);
        let wave_size = u32::from(self.machine.wave_size);
        let ring = tables.base + u64::from(RING + 512 * RING_OFFSET);
        let parameters = self.abi.parameters.len() as u32;
        let size = descriptor::ring_offset(NGG_WAVES * wave_size, 0, parameters);
        outcome.memory.global.map(ring, vec![0xcd; size as usize], true);
        emulator.run_workgroup(std::slice::from_mut(wave), &mut outcome.memory)?;
        let bytes = outcome.memory.global.bytes(ring).to_vec();
        outcome.memory.global.unmap(ring, 1);
        let read = |parameter: u32, lane: u32, component: u8| {
            let at =
                descriptor::ring_offset(index * wave_size + lane, parameter, parameters) + 4 * u32::from(component);
            bytemuck::pod_read_unaligned::<u32>(&bytes[at as usize..][..4])
        };

        let sent: Vec<_> = wave.exports.extract_if(.., |export| export.target == export::PRIMITIVE).collect();
        let is_as_given = |export: &Export| {
            export.flags.contains(Flags::DONE)
                && export.lanes == (1 << primitives) - 1
                && export.channels[0]
                    .is_some_and(|given| (0..primitives).all(|lane| given[lane as usize] == connectivity(lane)))
        };
        if sent.len() != usize::from(primitives > 0) || !sent.iter().all(is_as_given) {
            return Err(Fault::Error("it does not export its primitives as they came".to_owned()));
        }
        if sent.iter().chain(&wave.exports).any(|export| export.flags.contains(Flags::DONE) && export.passes_stores) {
            return Err(Fault::Error("it finishes an export before its varyings are in the ring".to_owned()));
        }
        for (parameter, &location) in (0..).zip(&self.abi.parameters) {
            if location == Slot::PRIMITIVE_ID {
                if (0..primitives).any(|lane| read(parameter, lane, 0) != start.first as u32 / 3 + lane) {
                    return Err(Fault::Error("the ring lacks the id of a primitive".to_owned()));
                }
                continue;
            }
            for (component, lane) in (0..4).flat_map(|component| (0..start.lanes).map(move |lane| (component, lane))) {
                let word = Word { bits: read(parameter, lane as u32, component), certainty: Certainty::Exact };
                outcome.output_mut(location, component)[start.first + lane] = word;
            }
        }
        Ok(())
    }

    fn argument(&self, argument: Argument, launch: &Launch, tables: &Tables, start: &WaveStart, lane: usize) -> u32 {
        use Argument::*;
        let wave_size = u32::from(self.machine.wave_size);
        match (argument, &launch.work, launch.work.fragment(start.first + lane)) {
            (VertexBuffers, ..) => tables.vertex_buffers,
            (SetTable, ..) => tables.set_table,
            (Set(set), ..) => tables.sets[usize::from(set)],
            (PushConstants, ..) => tables.push_constants,
            (PushConstant(dword), ..) => u32::from_le_bytes(std::array::from_fn(|byte| {
                launch.push_constants.get(4 * usize::from(dword) + byte).copied().unwrap_or(0)
            })),
            (ViewIndex, ..) => launch.view_index,
            (PrimitiveMask, ..) => PRIMITIVE_MASK,
            (BaseVertex, Work::Vertices(draw), _) => draw.base_vertex,
            (BaseInstance, Work::Vertices(draw), _) => draw.base_instance,
            (DrawIndex, Work::Vertices(draw), _) => draw.draw_index,
            (InstanceId, Work::Vertices(draw), _) => draw.instance,
            (VertexId, ..) => (start.first + lane) as u32,
            (Rings(half), ..) => ((tables.base + u64::from(tables.rings)) >> (32 * half)) as u32,
            (Counts, ..) => {
                let (index, primitives) = self.ngg_wave(start);
                NGG_WAVES << 28 | index << 24 | primitives << 8 | start.lanes as u32
            }
            // The bits above the offset are other fields.
            (RingOffset, ..) => 0xffff_8000 | RING_OFFSET,
            (Connectivity, ..) => connectivity(lane as u32),
            (PrimitiveId, ..) if self.is_ngg() => (start.first / 3 + lane) as u32,
            (PrimitiveId, ..) => (start.first + lane) as u32 / 3,
            (WorkgroupCount(axis), Work::Dispatch(count), _) => count[usize::from(axis)],
            (WorkgroupId(axis), ..) => start.workgroup[usize::from(axis)],
            (WaveInfo, ..) => {
                (start.first as u32 / wave_size) << 6 | self.shader.workgroup_invocations().div_ceil(wave_size)
            }
            (LocalId(_), ..) if self.machine.generation.limits().packed_local_ids => {
                (0..3).map(|axis| start.local_id(lane, axis, self.shader.workgroup_size) << (10 * axis)).sum()
            }
            (LocalId(axis), ..) => start.local_id(lane, axis, self.shader.workgroup_size),
            (Barycentric(kind, component), _, Some((fragment, _))) => {
                let pair = fragment.barycentrics(abi::BARYCENTRICS[usize::from(kind)]).unwrap_or_default();
                pair[usize::from(component)].to_bits()
            }
            (FragCoord(axis), _, Some((fragment, _))) => fragment.frag_coord[usize::from(axis)].to_bits(),
            (FrontFace, _, Some((_, triangle))) => (if triangle.front_facing { 1f32 } else { -1.0 }).to_bits(),
            (Ancillary, _, Some((fragment, _))) => fragment.sample << 8,
            (SampleCoverage, _, Some((fragment, _))) => fragment.coverage,
            _ => 0,
        }
    }

    fn start_wave(&self, launch: &Launch, tables: &Tables, start: &WaveStart) -> Wave {
        let mut wave = Wave::new(&self.program, if self.is_ngg() { 1 } else { launch.work.covered(start) });
        // The emulator gives each wave its own scratch memory, whatever the base.
        wave.set_sgprs(0, &[0, 0]);
        for &(argument, reg) in &self.abi.arguments {
            let value = |lane| self.argument(argument, launch, tables, start, lane);
            if reg.is_vgpr() { wave.set_vgpr(reg.0 % 256, value) } else { wave.set_sgprs(reg.0, &[value(0)]) }
        }
        wave.primitive_mask = PRIMITIVE_MASK;
        for (_, triangle) in (0..start.lanes).step_by(4).filter_map(|lane| launch.work.fragment(start.first + lane)) {
            let planes = |&location| [0, 1, 2, 3].map(|component| triangle.plane(Slot { location, component }));
            wave.attributes.push(self.abi.parameters.iter().map(planes).collect());
        }
        wave
    }

    /// The output that one channel of an export stands for, if it has one to itself.
    fn slot(&self, export: &Export, channel: u8) -> Result<Option<(u8, u8)>, Fault> {
        let listed = |list: &[u8], first: i32| list.get((export.target - first) as usize).copied();
        let location = match (self.shader.stage, export.target) {
            (Stage::Fragment, export::DEPTH) if channel == 0 && !self.abi.writes_depth => return Ok(None),
            (Stage::Fragment, export::DEPTH) => return Ok(Some((Slot::DEPTH + channel, 0))),
            (Stage::Fragment, 1) if self.abi.is_dual_source => Some(Slot::SECOND_COLOR),
            (Stage::Fragment, target @ export::COLOR..export::DEPTH) => {
                let has_halves = self.abi.half_colors >> target & 1 != 0;
                let is_marked = export.flags.contains(Flags::COMPRESSED) == has_halves
                    || self.machine.generation >= Generation::Gfx1100;
                is_marked.then_some(target as u8 + u8::from(has_halves) * Slot::HALF_COLORS)
            }
            (Stage::Vertex, export::PARAMETER..) => listed(&self.abi.parameters, export::PARAMETER),
            (Stage::Vertex, export::POSITION..) => listed(&self.abi.positions, export::POSITION),
            _ => None,
        };
        match location {
            // The layer and the viewport are parameters too.
            Some(Slot::POINT_SIZE) if channel != 0 => Ok(None),
            Some(location) => Ok(Some((location, channel))),
            None => Err(Fault::Error(format!("it exports to target {}, which it doesn't have", export.target))),
        }
    }

    fn collect(&self, wave: &Wave, start: &WaveStart, covered: u64, outcome: &mut Outcome) -> Result<(), Fault> {
        let is_final = |export: &&Export| export.flags.contains(Flags::DONE);
        let finals = wave.exports.iter().filter(is_final).count();
        if finals != 1 {
            return Err(Fault::Error(format!("{finals} of a wave's exports are marked as done")));
        }
        let has_mask = |export: &&Export| {
            export.flags.contains(Flags::VALID_MASK) || self.machine.generation >= Generation::Gfx1100
        };
        // The mask can only take fragments away: RADV too exports with its helper lanes on.
        let alive =
            wave.exports.iter().filter(is_final).find(has_mask).map_or(covered, |export| covered & export.lanes);
        for lane in 0..start.lanes {
            outcome.alive[start.first + lane] = alive >> lane & 1 != 0;
        }
        for export in &wave.exports {
            for (channel, values) in (0..4).filter_map(|channel| Some((channel, export.channels[channel].as_ref()?))) {
                let Some((location, component)) = self.slot(export, channel as u8)? else {
                    continue;
                };
                let words = &mut outcome.output_mut(location, component)[start.first..];
                for lane in (0..start.lanes).filter(|lane| (export.lanes & !export.undefined[channel]) >> lane & 1 != 0)
                {
                    let word = Word { bits: values[lane], certainty: Certainty::Exact };
                    if ![Word::UNDEFINED, word].contains(&std::mem::replace(&mut words[lane], word)) {
                        return Err(Fault::Error(format!("it exports two values for location {location}")));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The three vertices of a lane's triangle, in ten bits each.
fn connectivity(lane: u32) -> u32 {
    (0..3).map(|corner| (3 * lane + corner) << (10 * corner)).sum()
}

/// Turns gfx1100's exports for the even and the odd pixels into one for each colour.
fn separate_dual_source(exports: &mut [Export]) {
    let Some(at) = exports.iter().position(|export| export.target == export::DUAL_SOURCE) else { return };
    let [even, odd, ..] = &mut exports[at..] else { return };
    even.target = export::COLOR;
    odd.target -= export::DUAL_SOURCE;
    for channel in 0..4 {
        if let (Some(first), Some(second)) = (&mut even.channels[channel], &mut odd.channels[channel]) {
            (0..64).step_by(2).for_each(|lane| std::mem::swap(&mut first[lane + 1], &mut second[lane]));
            let moved = (even.undefined[channel] >> 1 ^ odd.undefined[channel]) & (u64::MAX / 3);
            even.undefined[channel] ^= moved << 1;
            odd.undefined[channel] ^= moved;
        }
    }
}

/// How well a kind of descriptor can hold an element. Entry points may use one binding for different kinds.
fn fitness(space: Space, element: &Descriptor) -> u8 {
    match space {
        Space::Uniform | Space::Storage if element.buffer.address != 0 => 4,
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

impl Engine for Emulated<'_> {
    fn run(&self, launch: &Launch) -> Outcome {
        let mut outcome = Outcome::start(launch);
        let tables = self.write_tables(launch, &mut outcome.memory);
        let mut emulator = Emulator::new(&self.program, launch.budget);
        // Whether the source may store an undefined value is for the interpreter to say.
        emulator.allow_undefined_output = true;
        let mut workgroups = launch.work.workgroups(self.shader.workgroup_invocations(), self.machine.wave_size);
        let result = workgroups.try_for_each(|starts| {
            let mut waves: Vec<Wave> = starts.iter().map(|start| self.start_wave(launch, &tables, start)).collect();
            if self.is_ngg() {
                self.run_ngg(&mut emulator, &mut waves[0], &tables, &starts[0], &mut outcome)?;
            } else {
                emulator.run_workgroup(&mut waves, &mut outcome.memory)?;
            }
            separate_dual_source(&mut waves[0].exports);
            match launch.work {
                Work::Dispatch(_) => Ok(()),
                _ => self.collect(&waves[0], &starts[0], launch.work.covered(&starts[0]), &mut outcome),
            }
        });
        outcome.memory.global.unmap(tables.base, 1 << 32);
        outcome.executed = emulator.executed.into_iter().map(u32::from).collect();
        Outcome { fault: result.err(), steps: launch.budget - emulator.budget, ..outcome }
    }
}
