//! Turns what RADV has stored about a shader into an ABI: where its arguments go, and what its exports mean.

use ash::vk::DescriptorType as Kind;

use super::fields::{FIRST_GENERIC, Fields, SETS};
use super::stored::{Place, Stored};
use crate::back::amd::abi::{self, Abi, Argument, SetEntry};
use crate::back::amd::isa::{Format, Generation, Reg, Scratch, export};
use crate::back::amd::stage::HardwareStage;
use crate::driver::Order;
use crate::driver::reflect::EntryPoint;
use crate::ir::{Denormals, Shader, Slot, Space, Stage};
use crate::support::error::{Error, Result};

/// Mesa's numbers for the built-in varyings that can be parameters, and our locations.
const BUILT_IN_OUTPUTS: [(isize, u8); 5] = [
    (17, Slot::DISTANCES),
    (18, Slot::DISTANCES + 1),
    (21, Slot::PRIMITIVE_ID),
    (22, Slot::LAYER),
    (23, Slot::VIEWPORT),
];

pub struct Reader<'a> {
    fields: &'a Fields,
    stored: &'a Stored,
    hardware: HardwareStage,
    pub stage: Stage,
    pub generation: Generation,
    /// Ours says which built-in inputs and outputs the shader has. RADV stores those as flags that no probe can find.
    pub ours: &'a Abi,
    pub abi: Abi,
}

pub fn abi(
    fields: &Fields,
    stored: &Stored,
    order: &Order,
    shader: &Shader,
    hardware: HardwareStage,
    ours: &Abi,
) -> Result<Abi> {
    let machine = stored.code.machine;
    let figure = |name| stored.reported.statistic(name).unwrap_or(0) as u32;
    let float_mode = stored.word(fields.float_mode);
    let flushed = |bits: u32, sizes: u8| if float_mode & bits == 0 { sizes } else { 0 };
    let has_shared_vgprs =
        matches!(machine.generation, Generation::Gfx1010 | Generation::Gfx1030) && machine.wave_size == 64;
    let abi = Abi {
        vgprs: figure("VGPRs") as u16,
        sgprs: machine.generation.limits().sgprs,
        shared_vgprs: if has_shared_vgprs { 8 } else { 0 },
        lds: figure("LDS size"),
        scratch: figure("Scratch size") / u32::from(machine.wave_size),
        denormals: Denormals(flushed(0x30, 32) | flushed(0xc0, 16 | 64)),
        ..Abi::default()
    };
    let stage = shader.stage;
    let mut reader = Reader { fields, stored, hardware, stage, generation: machine.generation, ours, abi };
    reader.place_descriptors(order, shader)?;
    let first_free = reader.user_sgprs();
    match stage {
        Stage::Compute => reader.for_workgroups(first_free),
        Stage::Vertex => reader.for_vertices(first_free)?,
        Stage::Fragment => reader.for_fragments(first_free)?,
        Stage::Geometry if hardware == HardwareStage::Vertex => reader.for_copy(first_free)?,
        _ => reader.for_stage_alone(hardware, first_free)?,
    }
    Ok(reader.abi)
}

fn bits_of(mask: u64) -> impl Iterator<Item = u8> {
    (0..64).filter(move |bit| mask >> bit & 1 != 0)
}

impl Reader<'_> {
    fn add(&mut self, argument: Argument, reg: Reg) {
        self.abi.arguments.push((argument, reg));
    }

    /// The sets are those that the driver was given, laid out by our rule. So its code checks that rule.
    fn place_descriptors(&mut self, order: &Order, shader: &Shader) -> Result<()> {
        let variables = &shader.variables;
        self.abi.offsets = vec![0; variables.len()];
        self.abi.strides = vec![0; variables.len()];
        let bindings = EntryPoint::read(&order.words, &order.entry, self.stage)?.bindings();
        for set in bindings.chunk_by(|a, b| a.set == b.set) {
            let entries = Vec::from_iter(set.iter().map(|binding| {
                let space = match Kind::from_raw(binding.kind) {
                    Kind::COMBINED_IMAGE_SAMPLER => Space::CombinedSampler,
                    Kind::SAMPLED_IMAGE | Kind::INPUT_ATTACHMENT => Space::SampledImage,
                    Kind::STORAGE_IMAGE => Space::StorageImage,
                    _ => Space::Storage,
                };
                SetEntry { stride: abi::descriptor_size(space), count: binding.count }
            }));
            for ((binding, entry), offset) in set.iter().zip(&entries).zip(abi::lay_out_set(&entries).0) {
                for index in (0..variables.len())
                    .filter(|&it| (variables[it].set, variables[it].binding) == (binding.set, binding.binding))
                {
                    self.abi.offsets[index] = offset;
                    self.abi.strides[index] = entry.stride;
                }
            }
        }
        Ok(())
    }

    fn count(&self, entry: Place) -> u8 {
        self.stored.read::<2>(entry)[1]
    }

    /// The numbers in the table leave out the eight SGPRs that the hardware puts before those of a merged shader.
    fn skipped(&self) -> u16 {
        if self.hardware.is_merged() { 8 } else { 0 }
    }

    /// The user SGPRs that have no meaning yet, in order.
    pub fn other_user_sgprs(&self) -> Vec<Reg> {
        let entries = (SETS + 1..SETS + self.fields.other_entries).map(|index| self.fields.sets.plus(2 * index));
        let indices =
            entries.map(|entry| self.stored.read(entry).map(u16::from)).flat_map(|[first, count]| first..first + count);
        let is_named = |reg: &Reg| self.abi.arguments.iter().any(|&(it, own)| own == *reg && it != Argument::Setting);
        let mut others =
            Vec::from_iter(indices.map(|index| Reg::sgpr(self.skipped() + index)).filter(|it| !is_named(it)));
        others.sort_unstable();
        others
    }

    /// Gives the first SGPR after them.
    fn user_sgprs(&mut self) -> u16 {
        let Self { fields, stored, .. } = *self;
        let skipped = self.skipped();
        let is_compute = self.hardware == HardwareStage::Compute;
        let resources = stored.word(fields.resources);
        let highest_bit = if is_compute || self.generation < Generation::Gfx900 { 0 } else { resources >> 27 & 1 };
        let end = skipped + (resources >> 1 & 31 | highest_bit << 5) as u16;
        (skipped..end).for_each(|index| self.add(Argument::Setting, Reg::sgpr(index)));
        let base = if is_compute { Argument::ScratchBase } else { Argument::Rings };
        (0..2).for_each(|half| self.add(base(half), Reg::sgpr(half.into())));

        let inline = bits_of(u64::from_le_bytes(stored.read(fields.inline_mask))).map(Argument::PushConstant);
        let mut entries = vec![
            (fields.set_table, vec![Argument::SetTable]),
            (fields.push_constants, vec![Argument::PushConstants]),
            (fields.inline_push_constants, inline.collect()),
            (fields.view_index, vec![Argument::ViewIndex]),
        ];
        entries.extend((0..SETS).map(|set| (fields.sets.plus(2 * set), vec![Argument::Set(set as u8)])));
        if is_compute {
            let part = if self.count(fields.workgroup_counts) == 2 {
                Argument::WorkgroupCountAddress
            } else {
                Argument::WorkgroupCount
            };
            entries.push((fields.workgroup_counts, (0..3).map(part).collect()));
        } else if self.stage == Stage::Vertex {
            let mut draw = vec![Argument::BaseVertex, Argument::DrawIndex, Argument::BaseInstance];
            if self.count(fields.draw) == 2 && self.ours.register(Argument::DrawIndex).is_none() {
                draw.remove(1);
            }
            entries.extend([(fields.vertex_buffers, vec![Argument::VertexBuffers]), (fields.draw, draw)]);
        } else if self.stage == Stage::Mesh {
            let counts = (0..3).map(Argument::WorkgroupCount).filter(|_| self.count(fields.draw) >= 3);
            entries.push((fields.draw, counts.chain([Argument::DrawIndex]).collect()));
        }
        for (entry, arguments) in entries {
            let [first, count] = stored.read(entry).map(u16::from);
            for (index, argument) in (first..first + count).zip(arguments) {
                self.add(argument, Reg::sgpr(skipped + index));
            }
        }
        end
    }

    fn is_ngg(&self) -> bool {
        self.hardware == HardwareStage::Ngg
    }

    /// Those that the hardware adds, with the scratch offset after them.
    pub fn system_sgprs(&mut self, first: u16, arguments: impl Iterator<Item = Argument>) {
        let offset = (self.generation.limits().scratch != Scratch::Given).then_some(Argument::ScratchOffset);
        (first..).zip(arguments.chain(offset)).for_each(|(index, argument)| self.add(argument, Reg::sgpr(index)));
    }

    pub fn for_workgroups(&mut self, first_free: u16) {
        let resources = self.stored.word(self.fields.resources);
        let all = [0, 1, 2].map(Argument::WorkgroupId).into_iter().chain([Argument::WaveInfo]);
        let enabled = all.zip(7..).filter(|(_, bit)| resources >> bit & 1 != 0).map(|(it, _)| it);
        if self.generation.limits().ids_in_trap_registers {
            self.system_sgprs(first_free, enabled.clone().filter(|&argument| argument == Argument::WaveInfo));
            for argument in enabled.chain([Argument::WaveInfo]) {
                self.abi.arguments.extend(abi::trap_register(argument, self.generation).map(|reg| (argument, reg)));
            }
        } else {
            self.system_sgprs(first_free, enabled);
        }
        let axes = if self.generation.limits().packed_local_ids { 1 } else { 1 + (resources >> 11 & 3) as u8 };
        (0..axes).for_each(|axis| self.add(Argument::LocalId(axis), Reg::vgpr(axis.into())));
    }

    /// The targets that the code exports to.
    fn targets(&self) -> Result<Vec<i32>> {
        let exports = self.stored.instructions()?.into_iter().filter(|it| it.opcode.format() == Format::Exp);
        Ok(exports.map(|export| export.immediate).collect())
    }

    /// Those of an NGG shader whose primitives come from the hardware.
    pub fn for_primitives_passed_on(&mut self) {
        self.abi.is_passthrough = self.stored.read(self.fields.is_passthrough) != [0];
        self.add(Argument::GroupCounts, Reg::sgpr(2));
        (0..2).for_each(|part| self.add(Argument::Connectivity(part), Reg::vgpr(part.into())));
        // Edge flags, which Vulkan has no use for.
        if self.generation < Generation::Gfx1201 {
            self.add(Argument::Setting, Reg::vgpr(3));
        }
    }

    fn for_vertices(&mut self, first_free: u16) -> Result<()> {
        let limits = self.generation.limits();
        if self.is_ngg() {
            self.for_primitives_passed_on();
            self.add(Argument::Counts, Reg::sgpr(3));
            self.add(if limits.attribute_ring { Argument::RingOffset } else { Argument::ScratchOffset }, Reg::sgpr(5));
        } else {
            self.system_sgprs(first_free, std::iter::empty());
        }
        self.add(Argument::VertexId, Reg::vgpr(limits.vertex_ids[0]));
        self.add(Argument::InstanceId, Reg::vgpr(limits.vertex_ids[1]));
        self.add(Argument::PrimitiveId, Reg::vgpr(limits.primitive_id));
        self.read_exports()
    }

    /// What the exports of vertices and primitives mean.
    pub fn read_exports(&mut self) -> Result<()> {
        let limits = self.generation.limits();
        let targets = self.targets()?;
        if self.stage.shades_vertices() && targets.contains(&export::PRIMITIVE) != self.is_ngg() {
            return Err(Error::unsupported("it runs vertex shaders without NGG"));
        }

        let generic = (0..Slot::GENERIC).map(|location| (FIRST_GENERIC + isize::from(location), location));
        let parameter =
            |(varying, location)| (self.stored.read::<1>(self.fields.parameters.plus(varying))[0], location);
        let mut parameters =
            Vec::from_iter(generic.chain(BUILT_IN_OUTPUTS).map(parameter).filter(|&(index, _)| index < 64));
        parameters.sort_unstable();
        self.abi.parameters = parameters.into_iter().map(|(_, location)| location).collect();
        self.abi.per_primitive = self.ours.per_primitive;
        if limits.attribute_ring {
            self.abi.keep_first_parameter_for_vertices();
        }

        // The driver leaves the point size out of a pipeline that draws triangles.
        let last = targets.into_iter().filter(|target| (export::POSITION..export::PRIMITIVE).contains(target)).max();
        let count = last.map_or(0, |last| last + 1 - export::POSITION) as usize;
        let distances = Vec::from_iter(self.ours.positions.iter().copied().filter(|&it| it >= Slot::DISTANCES));
        self.abi.positions = vec![Slot::POSITION];
        self.abi.positions.extend((count > 1 + distances.len()).then_some(Slot::POINT_SIZE));
        self.abi.positions.extend(distances);
        Ok(())
    }

    fn for_fragments(&mut self, first_free: u16) -> Result<()> {
        let Self { fields, stored, ours, .. } = *self;
        let optional = [Argument::Collision, Argument::Rotations].into_iter().filter(|&it| ours.register(it).is_some());
        self.system_sgprs(first_free, [Argument::PrimitiveMask].into_iter().chain(optional));
        self.abi.interlocks = ours.interlocks;
        let pairs = (0..6).flat_map(|kind| [0, 1].map(|part| Argument::Barycentric(kind, part)));
        let others = [Argument::FrontFace, Argument::Ancillary, Argument::SampleCoverage, Argument::Pixel];
        let all = Vec::from_iter(pairs.chain((0..4).map(Argument::FragCoord)).chain(others));
        // The next register gives each input its place, whether or not the hardware fills that.
        let [enabled, placed] = [0, 4].map(|offset| stored.word(fields.input_enable.plus(offset)));
        let mut next = 0;
        for bit in bits_of(placed.into()).map(u32::from) {
            let parts = Vec::from_iter(all.iter().filter(|argument| argument.input_bit() == Some(bit)));
            if parts.is_empty() {
                return Err(Error::unsupported("it takes an input that the emulator lacks"));
            }
            for &argument in parts {
                self.abi.arguments.extend((enabled >> bit & 1 != 0).then_some((argument, Reg::vgpr(next))));
                next += 1;
            }
        }

        let reads = |location: u8| ours.parameters.contains(&location);
        let reads_layer = ours.register(Argument::Ancillary).is_some() || ours.register(Argument::ViewIndex).is_some();
        let built_in = |order: &[u8]| {
            let with_second = |&location: &u8| location..=location + u8::from(location == Slot::DISTANCES);
            Vec::from_iter(
                order.iter().flat_map(with_second).filter(|&it| reads(it) || it == Slot::LAYER && reads_layer),
            )
        };
        let generic = bits_of(stored.word(fields.inputs).into()).collect();
        self.abi.parameters = [built_in(&fields.inputs_before), generic, built_in(&fields.inputs_after)].concat();

        let is_explicit = |location: &u8| {
            ours.parameters.iter().position(|it| it == location).is_some_and(|it| ours.explicit >> it & 1 != 0)
        };
        self.abi.explicit = self.abi.parameters.iter().rev().fold(0, |mask, it| mask << 1 | u64::from(is_explicit(it)));
        let written = stored.word(fields.colors);
        self.abi.colors =
            (0..8).filter(|location| written >> (4 * location) & 15 != 0 || !fields.compacts_colors).collect();
        if ours.colors.contains(&Slot::SECOND_COLOR) {
            self.abi.colors = ours.colors.clone();
        }
        self.abi.depth = ours.depth;
        Ok(())
    }
}
