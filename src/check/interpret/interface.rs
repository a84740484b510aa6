//! A stage's inputs and outputs.

use super::Execution;
use super::registers::Lane;
use crate::check::lanes_of;
use crate::check::launch::{Word, Work, lanes_for_each};
use crate::ir::{Builtin, Op, Slot, SystemValue, Value, evaluate};

impl Execution<'_> {
    pub(super) fn input(&mut self, value: Value) {
        let function = self.function;
        let known = |word: Option<u32>| word.map_or(Lane::POISON, |word| Lane::exact(word.into()));
        match function.op(value) {
            Op::Builtin => self.define(value, |this, lane| known(this.builtin(function.fields(value), lane))),
            Op::IsHelper => self.define(value, |this, lane| Lane::exact(!this.wave.live >> lane & 1)),
            Op::Corner => self.define(value, |this, lane| {
                let corner = function.immediate(function.operand(value, 0)) as usize;
                let shaded = this.launch.work.fragment(this.wave.start.first + lane);
                known(shaded.map(|(_, triangle)| triangle.corners(function.fields(value))[corner]))
            }),
            Op::Input => {
                self.define(value, |this, lane| known(this.plane(function.fields(value), lane).map(|it| it[0])))
            }
            _ => self.define(value, |this, lane| this.interpolate(value, lane).unwrap_or(Lane::POISON)),
        }
    }

    /// A varying's plane, or an attribute as the plane that has it everywhere.
    fn plane(&self, slot: Slot, lane: usize) -> Option<[u32; 3]> {
        let invocation = self.wave.start.first + lane;
        if let Work::Vertices(draw) = &self.launch.work {
            let attribute = draw.vertices[invocation].get(&slot.location).copied().unwrap_or_default();
            return Some([attribute[usize::from(slot.component)], 0, 0]);
        }
        self.launch.work.fragment(invocation).map(|(_, triangle)| triangle.plane(slot))
    }

    fn interpolate(&self, value: Value, lane: usize) -> Option<Lane> {
        let [mut bits, first, second] = self.plane(self.function.fields(value), lane)?.map(u64::from);
        let [i, j] = [0, 1].map(|index| self.register(self.function.operand(value, index), 0).get(lane));
        for (weight, slope) in [(i, first), (j, second)] {
            bits = evaluate(Op::Ffma, 32, 32, [weight.bits, slope, bits], self.program.shader.denormals)?;
        }
        Some(Lane { bits, poison: i.poison || j.poison, nan: f32::from_bits(bits as u32).is_nan() })
    }

    /// `None` if the stage lacks it.
    fn builtin(&self, SystemValue { name, component }: SystemValue, lane: usize) -> Option<u32> {
        let start = &self.wave.start;
        let wave_size = u32::from(self.program.wave_size);
        let axis = usize::from(component);
        let invocation = start.first + lane;
        Some(match (name, &self.launch.work, self.launch.work.fragment(invocation)) {
            (Builtin::ViewIndex, ..) => self.launch.view_index,
            (Builtin::SubgroupLane, ..) => lane as u32,
            (Builtin::PrimitiveId, work, _) => work.primitive(self.program.shader, start, lane)?.id,
            (Builtin::PatchVertices, work, _) => {
                work.primitive(self.program.shader, start, lane)?.vertices.len() as u32
            }
            (Builtin::InvocationId, ..) => ((start.earlier + invocation) % lanes_for_each(self.program.shader)) as u32,
            (Builtin::TessCoord, Work::Points { points, .. }, _) => points[invocation].1.get(axis)?.to_bits(),
            (Builtin::Ray, Work::Rays(rays), _) => rays.invocations[invocation].words[axis],
            (Builtin::LaunchId, Work::Rays(rays), _) => rays.invocations[invocation].id[axis],
            (Builtin::LaunchSize, Work::Rays(rays), _) => rays.size[axis],
            (Builtin::DrawIndex, Work::Dispatch(_), _) => Work::DRAW_OF_MESHES,
            (Builtin::Rotation, _, Some((_, triangle))) => triangle.rotation,
            (Builtin::ShadingRate, _, Some((_, triangle))) => triangle.shading_rate,
            (Builtin::SubgroupSize, ..) => wave_size,
            (Builtin::SubgroupId, Work::Dispatch(_), _) => start.first as u32 / wave_size,
            (Builtin::LocalId, Work::Dispatch(_), _) if axis < 3 => {
                start.local_id(lane, component, self.program.shader.workgroup_size)
            }
            (Builtin::WorkgroupId, Work::Dispatch(_), _) => *start.workgroup.get(axis)?,
            (Builtin::WorkgroupCount, Work::Dispatch(count), _) => *count.get(axis)?,
            (Builtin::VertexIndex, Work::Vertices(draw), _) => draw.base_vertex.wrapping_add(invocation as u32),
            (Builtin::InstanceIndex, Work::Vertices(draw), _) => draw.base_instance.wrapping_add(draw.instance),
            (Builtin::BaseVertex, Work::Vertices(draw), _) => draw.base_vertex,
            (Builtin::BaseInstance, Work::Vertices(draw), _) => draw.base_instance,
            (Builtin::DrawIndex, Work::Vertices(draw), _) => draw.draw_index,
            (Builtin::FragCoord, _, Some((fragment, _))) => fragment.frag_coord[axis].to_bits(),
            (Builtin::FrontFacing, _, Some((_, triangle))) => triangle.front_facing.into(),
            (Builtin::SampleId, _, Some((fragment, _))) => fragment.sample,
            (Builtin::SampleMask, _, Some((fragment, _))) => fragment.coverage,
            (_, _, fragment) => fragment?.0.barycentrics(name)?.get(axis)?.to_bits(),
        })
    }

    pub(super) fn output(&mut self, value: Value) {
        let (slot, mut data): (Slot, _) =
            (self.function.fields(value), *self.register(self.function.operand(value, 0), 0));
        data.poison |= self.wave.lost;
        // Only these bits of a stencil reference count, on any hardware.
        let kept = if slot.location == Slot::STENCIL { 0xff } else { u32::MAX };
        let words = self.outcome.output_mut(slot.location, slot.component);
        for lane in lanes_of(self.wave.active) {
            if let Some(word) = words.get_mut(self.wave.start.first + lane) {
                *word = Word { bits: data.bits(lane) as u32 & kept, certainty: data.get(lane).certainty(32) };
            }
        }
    }
}
