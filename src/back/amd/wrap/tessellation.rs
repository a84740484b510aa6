//! The two stages of tessellation.
//!
//! Control reads its inputs from LDS. It stores its outputs to the ring of patches, and to LDS too if it reads them
//! back. At its end the first invocation of each patch sends the levels to the tessellator.

use super::Body;
use super::varyings::{Packing, Varying, input_offset};
use super::writer::{Address, Writer};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Generation;
use crate::back::amd::rings::{self, Ring, TessLayout, patch_slot, vertex_slot};
use crate::back::amd::stage::{HardwareStage, group_invocations};
use crate::ir::{Barrier, Builtin, Hint, Op, Packed, Scope, Shape, Slot, Space, Type, Value};
use crate::support::error::Result;

fn count(writer: &mut Writer, field: [u32; 2]) -> Value {
    let less_one = writer.field(Argument::TessLayout, field);
    writer.add_constant(less_one, 1)
}

/// A group's part of the ring of patches. It has one slot of all vertices after another, and then those of the patches.
struct Patches {
    ring: Value,
    patch: Value,
    /// Where the first slot of the patch's first vertex is, and the bytes to the next slot.
    vertices: Value,
    vertex_stride: Value,
    /// The same for the patch's own slots.
    own: Value,
    own_stride: Value,
}

impl Patches {
    fn new(writer: &mut Writer, patch: Value, vertices_in_patch: Value) -> Self {
        let offset = writer.argument(Argument::PatchOffset);
        let ring = writer.ring(Argument::Rings, Ring::Patches, offset);
        let patches = count(writer, TessLayout::PATCHES);
        let patch_bytes = writer.times(vertices_in_patch, Slot::BYTES);
        let vertex_stride = writer.product(patches, patch_bytes);
        let slots = writer.field(Argument::TessLayout, TessLayout::OUTPUT_SLOTS);
        let after_vertices = writer.product(slots, vertex_stride);
        let zero = writer.u32(0);
        Self {
            ring,
            patch,
            vertices: writer.step(zero, patch, patch_bytes),
            vertex_stride,
            own: writer.step_by(after_vertices, patch, Slot::BYTES),
            own_stride: writer.times(patches, Slot::BYTES),
        }
    }

    fn access(&self, writer: &mut Writer, varying: &Varying) -> Value {
        let is_of_vertex = matches!(varying.space, Space::VertexInput | Space::VertexOutput);
        let (start, stride) = match is_of_vertex {
            true => (writer.step_by(self.vertices, varying.index, Slot::BYTES), self.vertex_stride),
            false => (self.own, self.own_stride),
        };
        varying.make(writer, |writer, slot| {
            let number = if is_of_vertex { vertex_slot(slot.location) } else { patch_slot(slot.location) }?;
            let mut offset = 4 * u32::from(slot.component);
            let mut place = start;
            let mut bytes = varying.place;
            if !varying.keeps_to_locations() {
                bytes = writer.add_constant(bytes, std::mem::take(&mut offset));
                let within = writer.op_constant(Op::Iand, bytes, (Slot::BYTES - 1).into());
                place = writer.add(place, within);
            }
            let further = writer.op_constant(Op::Ushr, bytes, Slot::BYTES.ilog2().into());
            let number = writer.add_constant(further, number);
            Some(Address { ring: Some(self.ring), place: writer.step(place, number, stride), offset })
        })
    }
}

pub fn evaluation(writer: &mut Writer, mut body: Body) -> Result<()> {
    let patch = writer.argument(Argument::PatchIndex);
    let vertices = count(writer, TessLayout::OUTPUT_VERTICES);
    let patches = Patches::new(writer, patch, vertices);
    body.copy(writer, |writer, given| match given.builtin().map(|it| (it.name, it.component)) {
        Some((Builtin::TessCoord, axis)) => Some(writer.argument(Argument::TessCoord(axis))),
        Some((Builtin::PrimitiveId, _)) => Some(writer.argument(Argument::PatchId)),
        Some((Builtin::PatchVertices, _)) => Some(vertices),
        _ => Varying::of(writer, given).map(|varying| patches.access(writer, &varying)),
    })
}

struct Control {
    patches: Patches,
    invocation: Value,
    input_vertices: Value,
    /// In LDS: the patch's first input vertex, and the bytes to the next.
    inputs: Address,
    input_stride: Value,
    /// The outputs that LDS has too: those of the patch, and after them those of each vertex.
    outputs: Address,
    own: Packing,
    of_vertex: Packing,
    /// Who must meet at a barrier for a patch's invocations to do so.
    scope: Scope,
}

pub fn control(writer: &mut Writer, mut body: Body) -> Result<()> {
    let generation = writer.machine.generation;
    let is_merged = HardwareStage::of(generation, body.shader.stage).is_merged();
    if is_merged {
        writer.begin_second_half();
    }
    let control = Control::new(writer, &body);
    body.copy(writer, |writer, given| match given.builtin().map(|it| it.name) {
        Some(Builtin::InvocationId) => Some(control.invocation),
        Some(Builtin::PrimitiveId) => Some(writer.argument(Argument::PatchId)),
        Some(Builtin::PatchVertices) => Some(control.input_vertices),
        _ if given.op == Op::Barrier => Some(control.barrier(writer, given.fields())),
        _ => Varying::of(writer, given).map(|varying| control.access(writer, &varying)),
    })?;
    if writer.is_reachable() {
        writer.barrier(control.scope);
        let is_first = writer.op_constant(Op::Ieq, control.invocation, 0);
        writer.only_if(is_first, |writer| control.send_levels(writer, body.shader.primitives.input));
    }
    if is_merged {
        writer.end(&[]);
    }
    Ok(())
}

impl Control {
    fn new(writer: &mut Writer, body: &Body) -> Self {
        let generation = writer.machine.generation;
        let vertices = u32::from(body.shader.primitives.vertices);
        let mut own = body.packing(Op::Load, Space::PrimitiveOutput);
        let mut of_vertex = body.packing(Op::Load, Space::VertexOutput);
        rings::levels_in_ring(Shape::Quads).into_iter().for_each(|level| own.add(level));
        body.widen(&mut own, Space::PrimitiveOutput);
        body.widen(&mut of_vertex, Space::VertexOutput);

        let patch_lds = own.bytes() + vertices * of_vertex.bytes();
        writer.abi.patch_lds = patch_lds;
        writer.abi.vertex_slots = body.packing(Op::Store, Space::VertexOutput).vertex_slots();
        // The driver knows better. This is for patches that keep their size, after a stage that writes no more than is read.
        let assumed_input = vertices * rings::lds_stride(body.packing(Op::Load, Space::VertexInput).vertex_slots());
        let assumed_patches = group_invocations(generation, body.shader) / vertices;
        writer.abi.reserved_lds = rings::first_input(generation) + assumed_patches * (assumed_input + patch_lds);

        let patch = writer.field(Argument::PatchIndex, [0, 8]);
        let input_vertices = count(writer, TessLayout::INPUT_VERTICES);
        let input_slots = writer.field(Argument::TessLayout, TessLayout::INPUT_SLOTS);
        let input_bytes = writer.times(input_slots, Slot::BYTES);
        let input_stride = writer.add_constant(input_bytes, rings::lds_stride(0));
        let patch_bytes = writer.product(input_vertices, input_stride);
        let patch_count = count(writer, TessLayout::PATCHES);
        let after_inputs = writer.product(patch_count, patch_bytes);
        let [zero, vertex_count] = [0, vertices].map(|number| writer.u32(number));
        // gfx600 runs a group in one wave. Elsewhere patches follow each other without gaps.
        let is_in_one_wave = generation == Generation::Gfx600 || writer.wave_size().is_multiple_of(vertices);
        Self {
            patches: Patches::new(writer, patch, vertex_count),
            invocation: writer.field(Argument::PatchIndex, [8, 5]),
            input_vertices,
            inputs: Address::lds(writer.step(zero, patch, patch_bytes), rings::first_input(generation)),
            input_stride,
            outputs: Address::lds(writer.step_by(after_inputs, patch, patch_lds), rings::first_input(generation)),
            own,
            of_vertex,
            scope: if is_in_one_wave { Scope::Subgroup } else { Scope::Workgroup },
        }
    }

    fn barrier(&self, writer: &mut Writer, barrier: Barrier) -> Value {
        let narrowed = |scope| if scope == Scope::Workgroup { self.scope } else { scope };
        let barrier = Barrier { execution: narrowed(barrier.execution), memory: narrowed(barrier.memory), ..barrier };
        writer.emit(Op::Barrier, Type::VOID, &[], barrier.pack())
    }

    fn access(&self, writer: &mut Writer, varying: &Varying) -> Value {
        // The levels go to the ring at the end, and only if the next stage reads them.
        let is_level = Slot::at(varying.access.offset).location >= Slot::OUTER_LEVELS;
        if varying.is_store() && !is_level {
            self.patches.access(writer, varying);
        }
        match varying.space {
            Space::VertexInput => {
                let place = writer.step(self.inputs.place, varying.index, self.input_stride);
                varying.make_in_lds(writer, Address { place, ..self.inputs }, input_offset)
            }
            Space::VertexOutput => {
                let place = writer.step_by(self.outputs.place, varying.index, self.of_vertex.bytes());
                let start = Address { place, ..self.outputs }.plus(self.own.bytes());
                varying.make_in_lds(writer, start, |slot| self.of_vertex.offset(slot))
            }
            _ => varying.make_in_lds(writer, self.outputs, |slot| self.own.offset(slot)),
        }
    }

    /// `known` is the domain if this shader names it.
    fn send_levels(&self, writer: &mut Writer, known: Shape) {
        let [outer, inner] = [(Slot::OUTER_LEVELS, 4), (Slot::INNER_LEVELS, 2)].map(|(location, lanes)| {
            let offset = self.own.offset(Slot { location, component: 0 }).expect("LDS has all levels");
            writer.load(Type::new(32, lanes), self.outputs.plus(offset))
        });
        let offset = writer.argument(Argument::LevelOffset);
        let ring = Some(writer.ring(Argument::Rings, Ring::Levels, offset));
        let patch = self.patches.patch;
        let mut start = Address { ring, place: writer.u32(0), offset: 0 };
        if writer.machine.generation < Generation::Gfx900 {
            let is_first = writer.op_constant(Op::Ieq, patch, 0);
            let word = writer.u32(rings::CONTROL_WORD);
            writer.only_if(is_first, |writer| writer.store_for(true, start, word));
            start = start.plus(4);
        }

        let send = |writer: &mut Writer, domain: Shape| {
            let level = |slot: Slot| {
                writer.extract(if slot.location == Slot::OUTER_LEVELS { outer } else { inner }, slot.component)
            };
            let levels = Vec::from_iter(rings::levels_in_ring(domain).into_iter().map(level));
            let place = writer.step_by(start.place, patch, 4 * levels.len() as u32);
            for (index, some) in (0..).zip(levels.chunks(4)) {
                let data = writer.vector(some);
                writer.store_for(true, Address { place, ..start }.plus(16 * index), data);
            }
        };
        if TessLayout::DOMAINS.contains(&known) {
            send(writer, known);
        } else {
            let domain = writer.field(Argument::TessLayout, TessLayout::DOMAIN);
            let [others @ .., last] = TessLayout::DOMAINS;
            for (number, shape) in (1..).zip(others) {
                let is_it = writer.op_constant(Op::Ieq, domain, number);
                writer.begin_if(is_it, Hint::None);
                send(writer, shape);
                writer.begin_else(&[]);
            }
            send(writer, last);
            others.iter().for_each(|_| _ = writer.end(&[]));
        }

        let is_read = writer.field(Argument::TessLayout, TessLayout::READS_LEVELS);
        let is_read = writer.op_constant(Op::Ine, is_read, 0);
        writer.only_if(is_read, |writer| {
            let Patches { ring, own, own_stride, .. } = self.patches;
            let places = [own, writer.add(own, own_stride)];
            for (place, levels) in places.into_iter().zip([outer, inner]) {
                writer.store(Address { ring: Some(ring), place, offset: 0 }, levels);
            }
        });
    }
}
