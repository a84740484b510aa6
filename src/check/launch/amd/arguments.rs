//! What a wave finds in its registers when it starts.

use super::ngg::{Group, RING_OFFSET};
use super::tables::{SCRATCH, scratch_base};
use super::tessellation::{PATCH_OFFSET, evaluation_layout};
use super::{Emulated, OwnArguments, Run};
use crate::back::amd::abi::{self, Argument};
use crate::back::amd::isa::{Generation, Reg};
use crate::back::amd::stage::HardwareStage;
use crate::check::amd::Wave;
use crate::check::launch::{Fragment, Launch, Triangle, WaveStart, Work};
use crate::ir::{Slot, Stage};

/// Any bits will do, as long as the shader passes them on to m0. The highest would say that centroids are centres.
const PRIMITIVE_MASK: u32 = 0x7fff_0100;
/// In the word that tells RADV's fragment shaders the state of their pipeline.
const DRAWS_TRIANGLES: u32 = 2 << 22;
/// The emulator gives each wave scratch memory of its own, so all can have one offset.
const SCRATCH_OFFSET: u32 = 0x2_0000;

impl Emulated<'_> {
    pub(super) fn start_wave(&self, run: &Run, start: &WaveStart, own: OwnArguments) -> Wave {
        let work = &run.launch.work;
        // The second half of a merged shader finds all lanes on.
        let is_second_half = matches!(self.shader.stage, Stage::TessellationControl | Stage::Geometry);
        let exec = match self.hardware_stage().is_merged() {
            true if is_second_half => u64::MAX,
            true => 1,
            false => work.covered(start),
        };
        let mut wave = Wave::new(&self.program, exec);
        for &(argument, reg) in &self.abi.arguments {
            let value = |lane| own(argument, start, lane).unwrap_or_else(|| self.argument(argument, run, start, lane));
            if reg.is_vgpr() { wave.set_vgpr(reg.0 % 256, value) } else { wave.set_sgprs(reg.0, &[value(0)]) }
        }
        wave.scratch_base = Some(SCRATCH + u64::from(SCRATCH_OFFSET));
        wave.primitive_mask = PRIMITIVE_MASK;
        wave.set_sgprs(Reg::LEAVING_WAVE.0, &[super::interlock::LEAVING]);
        for (_, triangle) in (0..start.lanes).step_by(4).filter_map(|lane| work.fragment(start.first + lane)) {
            let planes = |(index, &location): (usize, &u8)| {
                let values = if self.abi.explicit >> index & 1 != 0 { Triangle::corners } else { Triangle::plane };
                [0, 1, 2, 3].map(|component| values(triangle, Slot { location, component }))
            };
            wave.attributes.push(self.abi.parameters.iter().enumerate().map(planes).collect());
        }
        wave
    }

    fn argument(&self, argument: Argument, run: &Run, start: &WaveStart, lane: usize) -> u32 {
        use Argument::*;
        let Run { launch, tables, .. } = run;
        let half_of = |low: u32, half: u8| ((tables.base + u64::from(low)) >> (32 * half)) as u32;
        let group = || Group::of(start, launch.work.invocations());
        match (argument, &launch.work) {
            (ScratchBase(half), _) => scratch_base()[usize::from(half)],
            (ScratchOffset, _) => SCRATCH_OFFSET,
            (Rings(half) | TaskRings(half), _) => half_of(tables.rings, half),
            (VertexBuffers, _) => tables.vertex_buffers,
            (SetTable, _) => tables.set_table,
            (Set(set), _) => tables.sets[usize::from(set)],
            (PushConstants, _) => tables.push_constants,
            (PushConstant(dword), _) => u32::from_le_bytes(std::array::from_fn(|byte| {
                launch.push_constants.get(4 * usize::from(dword) + byte).copied().unwrap_or(0)
            })),
            (ViewIndex, _) => launch.view_index,
            (PrimitiveMask, _) => PRIMITIVE_MASK,
            (Setting, Work::Fragments { .. }) => DRAWS_TRIANGLES,
            (Collision, _) => self.collision(),
            (BaseVertex, Work::Vertices(draw)) => draw.base_vertex,
            (BaseInstance, Work::Vertices(draw)) => draw.base_instance,
            (DrawIndex, Work::Vertices(draw)) => draw.draw_index,
            (InstanceId, Work::Vertices(draw)) => draw.instance,
            (DrawIndex, _) => Work::DRAW_OF_MESHES,
            (PatchOffset, _) => PATCH_OFFSET,
            (TessLayout, Work::Points { patches, .. }) => evaluation_layout(patches),
            (TessCoord(axis), Work::Points { points, .. }) => {
                points.get(start.first + lane).map_or(0, |it| it.1[usize::from(axis)].to_bits())
            }
            (PatchIndex, Work::Points { points, .. }) => points.get(start.first + lane).map_or(0, |it| it.0 as u32),
            (PatchId, work) => work.primitive(self.shader, start, lane).map_or(0, |patch| patch.id),
            (Rotations, work) => {
                let quads = (0..16).filter_map(|quad| Some((quad, work.fragment(start.first + 4 * quad)?.1)));
                quads.map(|(quad, triangle)| triangle.rotation << (2 * quad)).sum()
            }
            (VertexId, _) => (start.first + lane) as u32,
            (GroupCounts, _) => group().counts(),
            (Counts, _) => group().counts_of_wave(start, self.machine.wave_size),
            // The bits above the offset are other fields.
            (RingOffset, _) => 0xffff_8000 | RING_OFFSET,
            (Connectivity(part), _) => {
                group().connectivity(start, lane, self.abi.is_passthrough, self.machine.generation)[usize::from(part)]
            }
            (PrimitiveId, _) if self.hardware_stage() == HardwareStage::Ngg => Group::primitive_id(start, lane),
            (PrimitiveId, _) => (start.first + lane) as u32 / 3,
            (WorkgroupCount(axis), Work::Dispatch(count)) => count[usize::from(axis)],
            (WorkgroupCountAddress(half), _) => half_of(tables.workgroup_counts, half),
            (WorkgroupId(1 | 2), _) if self.machine.generation >= Generation::Gfx1201 => {
                let z = if self.abi.register(WorkgroupId(2)).is_some() { start.workgroup[2] } else { 0 };
                z << 16 | start.workgroup[1]
            }
            (WorkgroupId(axis), _) => start.workgroup[usize::from(axis)],
            (WaveInfo, _) => self.wave_info(start),
            (LocalId(_), _) if self.machine.generation.limits().packed_local_ids => {
                (0..3).map(|axis| start.local_id(lane, axis, self.shader.workgroup_size) << (10 * axis)).sum()
            }
            (LocalId(axis), _) => start.local_id(lane, axis, self.shader.workgroup_size),
            (_, work) => {
                let shaded = work.fragment(start.first + lane);
                shaded.map_or(0, |(fragment, triangle)| self.of_fragment(argument, fragment, triangle, launch))
            }
        }
    }

    /// The field for ordered appends counts the waves. From gfx1030 on their index also has a field of its own.
    fn wave_info(&self, start: &WaveStart) -> u32 {
        let wave_size = u32::from(self.machine.wave_size);
        let index = start.first as u32 / wave_size;
        let waves = self.shader.workgroup_invocations().div_ceil(wave_size);
        if self.machine.generation >= Generation::Gfx1201 {
            // The other bits are the trap handler's. Mesa 25.0 still reads the number of waves from an SGPR.
            return 0xc1ff_ffc0 | index << 25 | waves;
        }
        let own_field = if self.machine.generation >= Generation::Gfx1030 { index << 20 } else { 0 };
        own_field | index << 6 | waves
    }

    fn of_fragment(&self, argument: Argument, fragment: &Fragment, triangle: &Triangle, launch: &Launch) -> u32 {
        match argument {
            Argument::Barycentric(kind, component) => {
                let pair = fragment.barycentrics(abi::BARYCENTRICS[usize::from(kind)]).unwrap_or_default();
                pair[usize::from(component)].to_bits()
            }
            Argument::FragCoord(axis) => fragment.frag_coord[usize::from(axis)].to_bits(),
            Argument::FrontFace if triangle.front_facing => 1f32.to_bits(),
            Argument::FrontFace => self.back_face,
            Argument::Ancillary => {
                let layer = triangle.vertices[0].get(&Slot::LAYER).map_or(launch.view_index, |layer| layer[0]);
                let rate = triangle.shading_rate;
                layer << 16 | fragment.sample << 8 | (rate & 1) << 4 | rate & 4
            }
            Argument::SampleCoverage => fragment.coverage,
            Argument::Pixel => (fragment.frag_coord[1] as u32) << 16 | fragment.frag_coord[0] as u32,
            _ => 0,
        }
    }
}
