//! Plays the driver and the fixed-function hardware around the AMD emulator.

use super::{Certainty, Descriptor, Engine, Fault, Launch, Outcome, WaveStart, Word, Work};
use crate::exec::amd::{self, Emulator, Export, FaultKind, Program, Resources, Wave, descriptor};
use crate::exec::memory::Memory;
use crate::ir::{Dimension, Shader, Slot, Space, Stage};
use crate::target::Output;
use crate::target::amd::abi::{self, Abi, Argument};
use crate::target::amd::isa::{BufferFormat, Flags, Generation, Machine, Numeric, export};

/// Where the driver's own tables start: above every buffer of a launch.
const TABLES: u64 = (abi::ADDRESS_HIGH as u64) << 32;
/// Any bits will do, as long as the shader passes them on to m0.
const PRIMITIVE_MASK: u32 = 0x7fff_0100;

/// AMD machine code, ready to run.
pub struct Emulated<'a> {
    shader: &'a Shader,
    abi: &'a Abi,
    machine: Machine,
    program: Program,
}

impl From<amd::Fault> for Fault {
    fn from(fault: amd::Fault) -> Self {
        if fault.kind == FaultKind::Budget { Self::Budget } else { Self::Error(fault.message) }
    }
}

/// The low halves of the addresses that a shader gets as arguments.
#[derive(Default)]
struct Tables {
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
        memory.global.map(TABLES + u64::from(start), bytes.to_vec(), false);
        start
    }
}

impl<'a> Emulated<'a> {
    /// `output` must have been compiled with `Options::snapshots`. Fails if an instruction is illegal.
    pub fn new(shader: &'a Shader, output: &'a Output) -> Result<Self, Fault> {
        let executable = output.executable.as_ref().ok_or_else(|| Fault::Error("it is not AMD code".to_owned()))?;
        let (abi, machine) = (&executable.abi, executable.code.machine);
        let resources = Resources {
            sgprs: abi.sgprs,
            vgprs: abi.vgprs,
            shared_vgprs: abi.shared_vgprs,
            lds: output.statistics.lds.unwrap_or(0),
            scratch: output.statistics.scratch.unwrap_or(0) / u32::from(machine.wave_size),
            denormals: shader.denormals,
        };
        Ok(Self { shader, abi, machine, program: Program::new(&executable.code, resources)? })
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
        members.dedup_by_key(|(_, variable)| variable.binding);
        let start = tables.reserve(0);
        for (index, variable) in members {
            let space = abi::binding_space(self.shader, index);
            let bound = launch.bindings.get(&(set, variable.binding)).map_or(&[][..], Vec::as_slice);
            let count = if variable.count == 0 { abi::RUNTIME_ARRAY_LENGTH } else { variable.count };
            let (bound, size) = (&bound[..bound.len().min(count as usize)], abi::descriptor_size(space) as usize / 4);
            let mut dwords = vec![0; bound.len() * size];
            for (element, dwords) in bound.iter().zip(dwords.chunks_mut(size)) {
                self.encode(space, element, memory, dwords);
            }
            let address = start + self.abi.offsets[index];
            tables.next = tables.next.max(address + 4 * dwords.len() as u32).next_multiple_of(4096);
            memory.global.map(TABLES + u64::from(address), bytemuck::cast_slice(&dwords).to_vec(), false);
        }
        start
    }

    fn write_tables(&self, launch: &Launch, memory: &mut Memory) -> Tables {
        let mut tables = Tables::default();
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
            let first = TABLES + u64::from(data) - u64::from(draw.base_vertex) * u64::from(stride);
            let (count, format) =
                (draw.base_vertex + draw.vertices.len() as u32, BufferFormat { bits: [32; 4], numeric: Numeric::Uint });
            let dwords = descriptor::vertex_buffer(self.machine.generation, first, stride, count, format);
            tables.vertex_buffers = tables.add(memory, bytemuck::cast_slice(&dwords));
        }
        tables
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
            (PrimitiveId, ..) => (start.first + lane) as u32 / 3,
            (WorkgroupCount(axis), Work::Dispatch(count), _) => count[usize::from(axis)],
            (WorkgroupId(axis), ..) => start.workgroup[usize::from(axis)],
            (WaveInfo, ..) => {
                (start.first as u32 / wave_size) << 6 | self.shader.workgroup_invocations().div_ceil(wave_size)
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
        let mut wave = Wave::new(&self.program, launch.work.covered(start));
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
            (Stage::Fragment, export::DEPTH) => return Ok(Some((Slot::DEPTH + channel, 0))),
            (Stage::Fragment, 1) if self.abi.is_dual_source => Some(Slot::SECOND_COLOR),
            (Stage::Fragment, target @ export::COLOR..export::DEPTH) => Some(target as u8),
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
        if finals != usize::from(self.shader.stage == Stage::Vertex || !wave.exports.is_empty()) {
            return Err(Fault::Error(format!("{finals} of a wave's exports are marked as done")));
        }
        let has_mask = |export: &&Export| {
            export.flags.contains(Flags::VALID_MASK) || self.machine.generation >= Generation::Gfx1100
        };
        let alive = wave.exports.iter().filter(is_final).find(has_mask).map_or(covered, |export| export.lanes);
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
            emulator.run_workgroup(&mut waves, &mut outcome.memory)?;
            match launch.work {
                Work::Dispatch(_) => Ok(()),
                _ => self.collect(&waves[0], &starts[0], launch.work.covered(&starts[0]), &mut outcome),
            }
        });
        outcome.memory.global.unmap_from(TABLES);
        outcome.executed = emulator.executed.into_iter().map(u32::from).collect();
        Outcome { fault: result.err(), steps: launch.budget - emulator.budget, ..outcome }
    }
}
