//! Makes launches for a shader that comes with none.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::rays;
use super::usage::{Field, Layout, Resource, Usage, Use};
use super::values::{Values, Wide};
use crate::back::amd::rings::{PAYLOAD_BYTES, TessLayout};
use crate::check::image::Image;
use crate::check::launch::rays::{Rays, handed_sizes};
use crate::check::launch::{
    Buffer, Descriptor, Draw, Fragment, Launch, Primitive, Quad, Triangle, Vertex, Work, lanes_for_each,
};
use crate::check::memory::write_word;
use crate::check::rays::scene::{Scene, Structure};
use crate::ir::ray::handed;
use crate::ir::{Code, Primitives, Shader, Shape, Slot, Space, Stage};

/// The bytes that a buffer with an array is given, beyond those that it declares.
const UNIFORM_ROOM: u32 = 16 << 10;
const STORAGE_ROOM: u32 = 256 << 10;
const MAX_BUFFER: u32 = 4 << 20;
/// The elements of a descriptor array that are bound, and the different resources among them.
const MAX_ELEMENTS: u32 = 1024;
const MAX_DISTINCT: u32 = 4;
/// An array's elements repeat after so many, which is prime. Drawing all would take longer than most shaders do.
const PERIOD: usize = 251;

/// A field that all invocations share and that steers them, which makes it worth changing.
#[derive(Clone, Copy)]
struct Parameter<'a> {
    /// `None` for the push constants.
    buffer: Option<Buffer>,
    field: Field,
    uses: Use,
    constants: &'a [u64],
}

/// Which floats a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Those near 1.
    Ordinary,
    /// Also zeros, infinities, NaNs and denormals.
    Edges,
    /// Large and small ones, and those around the shader's constants.
    Wide,
}

#[derive(Clone)]
pub struct Candidate<'a> {
    pub launch: Launch,
    pub kind: Kind,
    parameters: Vec<Parameter<'a>>,
    heaps: Vec<u64>,
    /// The scene that the rays of a pipeline have hit.
    structure: Option<Rc<Structure>>,
}

pub struct Inputs<'a> {
    shader: &'a Shader,
    usage: Usage,
}

fn bytes_of(launch: &mut Launch, buffer: Option<Buffer>) -> &mut [u8] {
    match buffer {
        Some(buffer) => launch.memory.global.bytes_mut(buffer.address),
        None => &mut launch.push_constants,
    }
}

fn get(launch: &Launch, buffer: Option<Buffer>, field: Field) -> u64 {
    let bytes = buffer.map_or(&launch.push_constants[..], |buffer| launch.memory.global.bytes(buffer.address));
    let own = bytes.iter().skip(field.offset as usize).take(field.bytes as usize);
    own.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[inline]
fn put(bytes: &mut [u8], offset: u32, size: u32, bits: u64) {
    if let Some(place) = bytes.get_mut(offset as usize..offset as usize + size as usize) {
        write_word(place, bits);
    }
}

fn size_of(layout: &Layout) -> u32 {
    let ends = layout.fields.keys().map(|field| field.offset.saturating_add(field.bytes.max(64)));
    let room = match layout.space {
        _ if layout.fields.keys().all(|field| field.stride == 0) => 0,
        Space::Push => 0,
        Space::Uniform => UNIFORM_ROOM,
        _ => STORAGE_ROOM,
    };
    ends.fold(layout.size, u32::max).saturating_add(room).min(MAX_BUFFER).next_multiple_of(64)
}

impl<'a> Candidate<'a> {
    /// Gives each field a value of its kind. Where fields overlap, the one that steers wins, then the sparser.
    fn fill(&mut self, buffer: Option<Buffer>, layout: &'a Layout, values: &mut Values) {
        let bytes = bytes_of(&mut self.launch, buffer);
        values.rng.fill(bytes);
        let mut fields: Vec<_> = layout.fields.iter().filter(|(field, _)| field.bytes != 0).collect();
        // Pointers of all types lead to the heaps. So half of those are made for indices.
        let floats_win = layout.space != Space::Global || values.rng.bool();
        fields.sort_by_key(|(field, (uses, _))| {
            (field.stride == 0, uses.contains(Use::FLOAT) == floats_win, !uses.is_empty())
        });
        for (&field, &(uses, ref constants)) in fields {
            let is_either = layout.space == Space::Global && uses.contains(Use::FLOAT | Use::INDEX);
            let uses = uses
                - if !is_either {
                    Use::empty()
                } else if floats_win {
                    Use::INDEX
                } else {
                    Use::FLOAT
                };
            let bits = 8 * field.bytes as u8;
            if field.stride == 0 {
                put(bytes, field.offset, field.bytes, values.parameter(bits, uses, constants));
                if uses.intersects(Use::STEERS) {
                    self.parameters.push(Parameter { buffer, field, uses, constants });
                }
                continue;
            }

            let elements = bytes.get_mut(field.offset as usize..).unwrap_or_default();
            let stride = field.stride as usize;
            let draw = |_| {
                let is_constant = !constants.is_empty() && values.one_in(4);
                // A negative index often stands for none.
                let is_below =
                    is_constant && !uses.contains(Use::FLOAT) && layout.space == Space::Global && values.rng.bool();
                if is_constant {
                    values.pick(constants).wrapping_sub(is_below.into())
                } else {
                    values.element(bits, uses)
                }
            };
            let drawn = Vec::from_iter((0..elements.len().div_ceil(stride).min(PERIOD)).map(draw));
            for start in (0..elements.len()).step_by(PERIOD * stride) {
                for (index, &element) in drawn.iter().enumerate() {
                    put(elements, (start + index * stride) as u32, field.bytes, element);
                }
            }
        }
    }

    /// Takes over the workgroups of `parent`, and those of its parameters that `is_kept` accepts.
    fn follow(&mut self, parent: &Candidate, is_kept: impl Fn(Use) -> bool) {
        for &Parameter { buffer, field, .. } in parent.parameters.iter().filter(|it| is_kept(it.uses)) {
            let bits = get(&parent.launch, buffer, field);
            put(bytes_of(&mut self.launch, buffer), field.offset, field.bytes, bits);
        }
        if let Work::Dispatch(count) = parent.launch.work {
            self.launch.work = Work::Dispatch(count);
        }
    }

    fn add_structure(&mut self, values: &mut Values) -> Structure {
        Scene::random(&mut values.rng).build(&mut self.launch.memory.global)
    }

    fn add_descriptor(&mut self, layout: &'a Layout, values: &mut Values) -> Descriptor {
        let mut descriptor =
            Descriptor { sampler: values.rng.u32(..), is_coherent: !layout.is_cached, ..Descriptor::default() };
        if matches!(layout.space, Space::Uniform | Space::Storage) {
            descriptor.buffer = self.launch.add_buffer(vec![0; size_of(layout) as usize], layout.is_written);
            self.fill(Some(descriptor.buffer), layout, values);
        } else if layout.space == Space::Structure {
            descriptor.buffer.address = self.add_structure(values).address;
        } else if !layout.shapes.is_empty() {
            let (dimension, arrayed, multisampled) = values.pick(&layout.shapes);
            let integer = layout.has_integers.unwrap_or(layout.texels & (Use::INTEGER | Use::FLOAT) == Use::INTEGER);
            let image = Image {
                integer,
                channels: 4 - layout.lacking_channels,
                ..Image::new(values.rng.u32(..), dimension, arrayed, multisampled)
            };
            descriptor.image = Some(self.launch.add_image(image));
        }
        descriptor
    }
}

impl<'a> Inputs<'a> {
    pub fn new(shader: &'a Shader, function: &Code) -> Self {
        Self { shader, usage: Usage::of(shader, function) }
    }

    pub fn fresh(&self, seed: u64, has_edges: bool) -> Candidate<'_> {
        self.drawn(&mut Values::new(seed, has_edges), if has_edges { Kind::Edges } else { Kind::Ordinary })
    }

    fn drawn(&self, values: &mut Values, kind: Kind) -> Candidate<'_> {
        let launch = Launch { view_index: values.rng.u32(..2), ..Launch::new(Work::Dispatch([1; 3]), 0) };
        let mut candidate = Candidate { launch, kind, parameters: Vec::new(), heaps: Vec::new(), structure: None };
        let mut rays = Rays::default();
        if self.shader.stage.traces_rays() {
            rays = rays::add_buffers(&mut candidate.launch, handed_sizes(self.shader));
            candidate.structure = Some(Rc::new(candidate.add_structure(values)));
        }
        for (&resource, layout) in &self.usage.resources {
            match resource {
                Resource::Heap => {
                    let add = |_| candidate.launch.add_buffer(vec![0; STORAGE_ROOM as usize], layout.is_written);
                    let heaps: Vec<Buffer> = (0..MAX_DISTINCT).map(add).collect();
                    values.heaps = heaps.iter().map(|heap| heap.address).collect();
                    heaps.into_iter().for_each(|heap| candidate.fill(Some(heap), layout, values));
                }
                Resource::Push => {
                    candidate.launch.push_constants = vec![0; size_of(layout) as usize];
                    candidate.fill(None, layout, values);
                }
                Resource::Payload => {
                    // No dispatch has more than two workgroups.
                    let bytes = vec![0; 2 * PAYLOAD_BYTES as usize];
                    candidate.launch.payload = candidate.launch.add_buffer(bytes, layout.is_written);
                    candidate.fill(Some(candidate.launch.payload), layout, values);
                }
                Resource::Handed(handed::OUTGOING) => candidate.fill(Some(rays.answers), layout, values),
                Resource::Handed(binding) => candidate.fill(Some(rays.handed[binding as usize]), layout, values),
                Resource::Bound(set, binding) => {
                    let count = if layout.count == 0 { MAX_ELEMENTS } else { layout.count.min(MAX_ELEMENTS) };
                    let distinct: Vec<_> =
                        (0..count.min(MAX_DISTINCT)).map(|_| candidate.add_descriptor(layout, values)).collect();
                    let elements = distinct.into_iter().cycle().take(count as usize).collect();
                    candidate.launch.bindings.insert((set, binding), elements);
                }
            }
        }
        candidate.launch.work = Work::Rays(rays);
        candidate.launch.work = self.work(values, &candidate);
        candidate.heaps = std::mem::take(&mut values.heaps);
        candidate
    }

    /// A launch that differs from `parent` in a few of its parameters, or in its invocations.
    pub fn mutate<'b>(&self, parent: &Candidate<'b>, seed: u64) -> Candidate<'b> {
        let mut child = parent.clone();
        let values = &mut Values::new(seed, parent.kind == Kind::Edges);
        values.heaps.clone_from(&parent.heaps);
        if parent.parameters.is_empty() || values.one_in(3) {
            child.launch.work = self.work(values, &child);
        }
        let changes = 1 + values.rng.usize(..=parent.parameters.len() / 3);
        for _ in 0..changes.min(parent.parameters.len()) {
            let Parameter { buffer, field, uses, constants } = values.pick(&parent.parameters);
            let old = get(&parent.launch, buffer, field);
            let bytes = bytes_of(&mut child.launch, buffer);
            put(bytes, field.offset, field.bytes, values.changed(old, 8 * field.bytes as u8, uses, constants));
        }
        child
    }

    /// New data with edge values, under the parameters that steer `parent`.
    pub fn with_edges(&self, parent: &Candidate, seed: u64) -> Candidate<'_> {
        let mut child = self.fresh(seed, true);
        child.follow(parent, |_| true);
        child
    }

    /// New floats far from 1, under the sizes and indices of `parent`. Each `turn` leans another way.
    pub fn widened(&self, parent: Option<&Candidate>, seed: u64, turn: u64) -> Candidate<'_> {
        let mut values = Values::new(seed, false);
        values.wide = Some(Wide::new(&self.usage.magnitudes, turn));
        let mut child = self.drawn(&mut values, Kind::Wide);
        if let Some(parent) = parent {
            child.follow(parent, |uses| uses.contains(Use::INDEX) || !uses.contains(Use::FLOAT));
        } else if let Work::Dispatch(count) = &mut child.launch.work {
            // Nothing says that several workgroups can run without a race.
            *count = [1; 3];
        }
        child
    }

    fn vertex(&self, values: &mut Values) -> Vertex {
        drawn(&self.usage.inputs, values)
    }

    fn primitives(&self, count: usize, vertices: u32, values: &mut Values) -> Vec<Primitive> {
        let first_id = values.rng.u32(..4);
        let primitive = |id| Primitive {
            id,
            vertices: (0..vertices).map(|_| self.vertex(values)).collect(),
            own: drawn(&self.usage.patch_inputs, values),
        };
        (first_id..).take(count).map(primitive).collect()
    }

    /// Patches that mostly have the size that the shader suggests.
    fn patches(&self, count: usize, values: &mut Values) -> Vec<Primitive> {
        let Primitives { input, vertices, .. } = self.shader.primitives;
        let usual = if vertices == 0 { input.vertices() } else { vertices.into() }.max(self.usage.last_vertex + 1);
        let is_fixed = vertices != 0 && self.shader.stage == Stage::TessellationEvaluation;
        let size = if !is_fixed && values.one_in(3) { values.rng.u32(usual..=32) } else { usual };
        self.primitives(count, size, values)
    }

    /// Each view is drawn to the layer of its number.
    fn varyings(&self, values: &mut Values, view_index: u32) -> Vertex {
        let mut vertex = self.vertex(values);
        vertex.entry(Slot::LAYER).and_modify(|layer| *layer = [view_index; 4]);
        vertex
    }

    /// Other invocations for a candidate.
    fn work(&self, values: &mut Values, candidate: &Candidate) -> Work {
        let view_index = candidate.launch.view_index;
        // Enough for both halves of a wave64, and now and then for a second wave.
        let invocations = values.pick(&[36, 36, 36, 72]);
        if let (Work::Rays(before), Some(structure)) = (&candidate.launch.work, &candidate.structure) {
            return Work::Rays(rays::with_invocations(before, invocations, structure, values));
        }
        match self.shader.stage {
            Stage::Vertex => {
                let [base_vertex, base_instance, instance, draw_index] = [0; 4].map(|_| values.rng.u32(..4));
                let vertices = (1..invocations).map(|_| self.vertex(values)).collect();
                Work::Vertices(Draw { vertices, base_vertex, base_instance, instance, draw_index })
            }
            Stage::Fragment => {
                let triangle = |index| Triangle {
                    vertices: [0; 3].map(|_| self.varyings(values, view_index)),
                    front_facing: index % 2 == 0,
                    rotation: index as u32 % 3,
                    shading_rate: [0, 1, 4, 5, 0][index % 5],
                };
                let triangles = (0..invocations / 4).map(triangle).collect();
                Work::Fragments { triangles, quads: (0..invocations / 4).map(|index| quad(index, values)).collect() }
            }
            Stage::Geometry => {
                let count = (invocations / 2usize).div_ceil(lanes_for_each(self.shader));
                let primitives = self.primitives(count, self.shader.primitives.input.vertices(), values);
                Work::Primitives { primitives, domain: Shape::Unknown }
            }
            Stage::TessellationControl => {
                let named = Some(self.shader.primitives.input).filter(|&domain| domain != Shape::Unknown);
                let domain = named.unwrap_or_else(|| values.pick(&TessLayout::DOMAINS));
                Work::Primitives {
                    primitives: self.patches(invocations.div_ceil(lanes_for_each(self.shader)), values),
                    domain,
                }
            }
            Stage::TessellationEvaluation => {
                let patches = self.patches(5, values);
                let point = |index: usize| {
                    let u = if values.one_in(4) { values.pick(&[0.0, 0.5, 1.0]) } else { values.rng.f32() };
                    (index * 5 / invocations, [u, (1.0 - u) * values.rng.f32()])
                };
                Work::Points { patches, points: (1..invocations).map(point).collect() }
            }
            _ => Work::Dispatch(values.pick(&[[1, 1, 1], [1, 1, 1], [1, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2]])),
        }
    }
}

fn drawn(inputs: &BTreeMap<u8, [Use; 4]>, values: &mut Values) -> Vertex {
    inputs.iter().map(|(&location, uses)| (location, uses.map(|uses| values.element(32, uses) as u32))).collect()
}

fn quad(triangle: usize, values: &mut Values) -> Quad {
    let covered = if values.one_in(3) { values.rng.u32(1..16) } else { 15 };
    let corner = [0; 2].map(|_| 2 * values.rng.u32(..16));
    let step = values.pick(&[0.002, 0.02, 0.2]);
    // Each of the 14 smooth quantities is a plane over the quad.
    let planes: [[f32; 3]; 14] =
        std::array::from_fn(|_| [0.3, step / 2.0, step / 2.0].map(|most| most * values.rng.f32()));
    let fragments = [0, 1, 2, 3].map(|lane: u32| {
        let x = lane & 1;
        let y = lane >> 1;
        let at = |index: usize| planes[index][0] + planes[index][1] * x as f32 + planes[index][2] * y as f32;
        let pairs = |first: usize| [0, 2, 4].map(|pair| [at(first + pair), at(first + pair + 1)]);
        Fragment {
            coverage: covered >> lane & 1,
            sample: triangle as u32 % 4,
            frag_coord: [(corner[0] + x) as f32 + 0.5, (corner[1] + y) as f32 + 0.5, 2.0 * at(12), 0.75 + at(13)],
            perspective: pairs(0),
            linear: pairs(6),
        }
    });
    Quad { triangle, fragments }
}
