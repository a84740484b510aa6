//! The inputs and outputs that invocations share, and the primitives that they make.
//!
//! Outputs are kept after the workgroup's shared variables, so that races on them are found in the same way. They are
//! an array of *elements*: the vertices of each patch and then the patch, the vertices that each invocation may emit,
//! or a mesh's vertices and then its primitives.

use super::registers::Lane;
use super::{Execution, Interpreter};
use crate::back::amd::rings::PAYLOAD_BYTES;
use crate::check::lanes_of;
use crate::check::launch::{Certainty, Launch, Outcome, WaveStart, Word, component, corners_of_strip, mesh_counts};
use crate::ir::{Access, Code, Op, Shader, Slot, Space, Stage, Value};

pub struct Outputs {
    start: u32,
    /// Those that an element has room for.
    locations: Vec<u8>,
}

/// What a workgroup has said about its primitives.
#[derive(Default)]
pub struct Made {
    /// For each invocation of a geometry shader, the length of each strip.
    strips: Vec<Vec<usize>>,
    /// The vertices and the primitives of a mesh, or the meshes of a task.
    counts: [u32; 3],
}

impl Outputs {
    pub fn new(shader: &Shader, function: &Code, start: u32) -> Self {
        let mut locations = Vec::new();
        let has_any = matches!(shader.stage, Stage::TessellationControl | Stage::Geometry | Stage::Mesh);
        for store in function.values().filter(|&value| has_any && function.op(value) == Op::Store) {
            let access: Access = function.fields(store);
            let last =
                (access.offset + function.ty(function.operand(store, 2)).bytes() - 1).max(4 * u32::from(access.reach));
            let reached = access.offset / Slot::BYTES..=(last / Slot::BYTES).min(Slot::LOCATIONS as u32);
            locations.extend(reached.map(|location| location as u8).filter(|_| access.space.has_locations()));
        }
        locations.sort_unstable();
        locations.dedup();
        Self { start: start.next_multiple_of(4), locations }
    }

    fn element_bytes(&self) -> u32 {
        self.locations.len() as u32 * Slot::BYTES
    }

    /// The bytes of shared memory for a group of so many invocations.
    pub fn end(&self, shader: &Shader, invocations: usize) -> u32 {
        let vertices = u32::from(shader.primitives.vertices);
        let elements = match shader.stage {
            Stage::TessellationControl => invocations as u32 / vertices * (vertices + 1),
            Stage::Geometry => invocations as u32 * vertices,
            _ => vertices + u32::from(shader.primitives.count),
        };
        self.start + elements * self.element_bytes()
    }

    fn address(&self, element: u32, slot: Slot) -> Option<u64> {
        let index = self.locations.binary_search(&slot.location).ok()? as u32;
        Some((self.start + element * self.element_bytes() + index * Slot::BYTES + 4 * u32::from(slot.component)).into())
    }

    /// All that an element holds.
    fn read(&self, element: u32, certainties: &[Certainty], outcome: &Outcome) -> Vec<(Slot, Word)> {
        let slots =
            self.locations.iter().flat_map(|&location| (0..4).map(move |component| Slot { location, component }));
        let word = |slot| {
            let at = self.address(element, slot)?;
            let bits = bytemuck::pod_read_unaligned(&outcome.memory.shared.bytes(at)[..4]);
            Some((slot, Word { bits, certainty: certainties[at as usize] }))
                .filter(|(_, it)| it.certainty != Certainty::Undefined)
        };
        slots.filter_map(word).collect()
    }
}

impl Interpreter<'_> {
    /// The address of the payload that a workgroup has.
    pub(super) fn payload(&self, launch: &Launch, start: &WaveStart) -> u64 {
        let index = if self.shader.stage == Stage::Task { launch.work.workgroup_index(start.workgroup) } else { 0 };
        launch.payload.address + u64::from(index * PAYLOAD_BYTES)
    }

    /// A task's payload starts undefined.
    pub(super) fn forget_payload(&self, launch: &Launch, start: &WaveStart, outcome: &mut Outcome) {
        let payloads =
            self.shader.variables.iter().filter(|it| it.space == Space::Payload && self.shader.stage == Stage::Task);
        let address = self.payload(launch, start);
        let size = payloads.map(|payload| payload.size.min(PAYLOAD_BYTES)).max().unwrap_or(0);
        outcome.doubts.bytes.extend((address..address + u64::from(size)).map(|at| (at, Certainty::Undefined)));
    }

    /// Adds what a workgroup has made to the outcome.
    pub(super) fn collect(&self, made: &Made, invocations: usize, certainties: &[Certainty], outcome: &mut Outcome) {
        let primitives = self.shader.primitives;
        let vertices = u32::from(primitives.vertices);
        let copy = |element: u32, outcome: &mut Outcome| outcome.add(self.outputs.read(element, certainties, outcome));
        match self.shader.stage {
            Stage::TessellationControl => {
                (0..invocations as u32 / vertices * (vertices + 1)).for_each(|it| copy(it, outcome))
            }
            Stage::Geometry => {
                for (invocation, strips) in (0..).zip(&made.strips) {
                    let mut first = invocation * vertices;
                    for &length in strips {
                        corners_of_strip(primitives.output, length)
                            .for_each(|corner| copy(first + corner as u32, outcome));
                        first += length as u32;
                    }
                }
            }
            Stage::Task => {
                let counts = (0..).zip(mesh_counts(made.counts));
                outcome.add(counts.map(|(component, count)| (Slot { location: 0, component }, Word::exact(count))));
            }
            Stage::Mesh if self.collect_mesh(made, certainties, outcome).is_none() => {
                outcome.doubts.whole_run.get_or_insert("a mesh is too large, or has a primitive that is not defined");
            }
            _ => {}
        }
    }

    fn collect_mesh(&self, made: &Made, certainties: &[Certainty], outcome: &mut Outcome) -> Option<()> {
        let primitives = self.shader.primitives;
        let [vertex_count, primitive_count, _] = made.counts;
        (vertex_count <= primitives.vertices.into() && primitive_count <= primitives.count.into()).then_some(())?;
        let can_cull = self.outputs.locations.contains(&Slot::CULLED);
        for primitive in (0..primitive_count).filter(|_| vertex_count > 0) {
            let mut own = self.outputs.read(u32::from(primitives.vertices) + primitive, certainties, outcome);
            let mut take = |location, component| {
                let index = own.iter().position(|&(slot, _)| slot == Slot { location, component })?;
                Some(own.remove(index).1).filter(|word| word.certainty == Certainty::Exact).map(|word| word.bits)
            };
            if can_cull && take(Slot::CULLED, 0)? != 0 {
                continue;
            }
            let corners = (0..primitives.output.vertices() as u8)
                .map(|it| take(Slot::INDICES, it).filter(|&it| it < vertex_count));
            for corner in corners.collect::<Option<Vec<_>>>()? {
                outcome.add(self.outputs.read(corner, certainties, outcome).into_iter().chain(own.iter().copied()));
            }
        }
        Some(())
    }
}

impl Execution<'_> {
    /// The element that a lane means by an index, unless that is out of bounds.
    fn element(&self, space: Space, index: u32, lane: usize) -> Option<u32> {
        let shader = self.program.shader;
        let invocation = (self.wave.start.first + lane) as u32;
        let vertices = u32::from(shader.primitives.vertices);
        let (first, count) = match (shader.stage, space) {
            (Stage::TessellationControl, Space::VertexOutput) => (invocation / vertices * (vertices + 1), vertices),
            (Stage::TessellationControl, _) => (invocation / vertices * (vertices + 1) + vertices, 1),
            (Stage::Geometry, _) => (invocation * vertices, vertices),
            (_, Space::VertexOutput) => (0, vertices),
            _ => (vertices, shader.primitives.count.into()),
        };
        (index < count).then(|| first + index)
    }

    fn read_input(&self, space: Space, index: u32, slot: Slot, lane: usize) -> Option<Lane> {
        let primitive = self.launch.work.primitive(self.program.shader, &self.wave.start, lane)?;
        let vertex =
            if space == Space::PatchInput { &primitive.own } else { primitive.vertices.get(index as usize)? };
        Some(Lane::exact(component(vertex, slot).into()))
    }

    pub(super) fn varying(&mut self, value: Value) {
        let function = self.function;
        let (access, operands): (Access, _) = (function.fields(value), function.operands(value));
        let data = operands.get(2).copied();
        let is_input = matches!(access.space, Space::VertexInput | Space::PatchInput);
        if (self.register(operands[0], 0).inexact() | self.register(operands[1], 0).inexact()) & self.wave.active != 0 {
            self.doubt("an address depends on an undefined value");
        }
        self.wave.unreleased[0] |= data.is_some();
        let last = if access.reach == 0 { 4 * Slot::LOCATIONS as u64 - 1 } else { access.reach.into() };
        for lane in lanes_of(self.wave.active) {
            let [index, place] = [0, 1].map(|operand| self.register(operands[operand], 0).bits(lane));
            for part in 0..usize::from(function.ty(data.unwrap_or(value)).lanes) {
                let dword = (place + u64::from(access.offset)) / 4 + part as u64;
                let slot = (dword <= last).then(|| Slot::at(4 * dword as u32));
                let element = self.element(access.space, index as u32, lane).filter(|_| !is_input);
                let address = element.zip(slot).and_then(|(element, slot)| self.program.outputs.address(element, slot));
                let loaded = match (data, address) {
                    (Some(data), Some(at)) => {
                        self.write(Space::Shared, at, 32, lane, self.register(data, part).get(lane), false);
                        continue;
                    }
                    (Some(_), None) => return self.doubt("a store is out of bounds"),
                    (None, Some(at)) => Some(self.read(Space::Shared, at, 32, lane, true)),
                    (None, None) if is_input => {
                        slot.and_then(|slot| self.read_input(access.space, index as u32, slot, lane))
                    }
                    // An output that nothing writes.
                    (None, None) => element.and(slot).map(|_| Lane::POISON),
                };
                self.outcome.doubts.read_outside |= loaded.is_none();
                self.register_mut(value, part).set(lane, loaded.unwrap_or(Lane::POISON));
            }
        }
    }

    /// A geometry shader's own counters are for the back end. Its strips are counted anew here.
    pub(super) fn make(&mut self, value: Value) {
        let op = self.function.op(value);
        if self.program.shader.stage == Stage::Geometry {
            let first = self.wave.start.first;
            let strips = &mut self.made.strips;
            strips.resize(strips.len().max(first + self.wave.start.lanes), vec![0]);
            for lane in lanes_of(self.wave.active) {
                match op {
                    Op::EmitVertex => *strips[first + lane].last_mut().expect("a strip is open") += 1,
                    Op::EndPrimitive => strips[first + lane].push(0),
                    _ => {}
                }
            }
            return;
        }
        let is_first_wave = self.wave.start.first == 0;
        for (index, &operand) in self.function.operands(value).iter().enumerate() {
            let register = *self.register(operand, 0);
            if is_first_wave {
                self.made.counts[index] = register.bits(0) as u32;
            }
            let differs = lanes_of(self.wave.active).any(|lane| register.bits(lane) as u32 != self.made.counts[index]);
            if differs || self.wave.active != self.wave.live || register.inexact() & self.wave.active != 0 {
                self.doubt("the invocations of a workgroup disagree on what it makes");
            }
        }
    }
}
