//! A draw, from its vertices to the window's pixels.
//!
//! Only the quads that some probe looks at are shaded, unless the fragment shader writes memory. Where all fragments of
//! a triangle get the same inputs, one quad stands for them all.

use super::assembly::{Between, Levels, Topology, vertex_of};
use super::raster::{Primitive, Region};
use super::resources::Resources;
use super::surface::{Color, Surface};
use super::vertices::{VertexData, default_attribute};
use super::{Dialect, Stage};
use crate::check::launch;
use crate::check::launch::{Outcome, Quad, Triangle, Vertex, Work};
use crate::ir::Slot;
use crate::support::error::{Error, Result, require};

/// Of all instances together.
const MAX_VERTICES: u64 = 1 << 16;

/// What the script has set for a draw.
#[derive(Clone, Copy)]
pub struct State {
    /// Those of a patch without a control shader.
    pub levels: Levels,
    /// A bit for each distance that clips.
    pub clip_planes: u8,
    /// Whether a point has the size that the shader gives it, and not 1.
    pub has_point_size: bool,
}

impl State {
    /// OpenGL has switches for what Vulkan always does.
    pub fn new(dialect: Dialect) -> Self {
        let is_vulkan = dialect == Dialect::VkRunner;
        Self {
            levels: ([1.0; 4], [1.0; 2]),
            clip_planes: if is_vulkan { u8::MAX } else { 0 },
            has_point_size: is_vulkan,
        }
    }
}

pub enum VertexSource {
    /// The corner, width and height of the rectangle, and of its texture coordinates.
    Rectangle {
        place: [f32; 4],
        in_pixels: bool,
        texture: Option<[f32; 4]>,
    },
    Arrays,
    Indexed,
}

pub struct Draw {
    pub source: VertexSource,
    pub topology: Topology,
    pub first: u32,
    pub count: u32,
    pub instances: u32,
    pub state: State,
}

pub struct Pipeline<'a> {
    pub dialect: Dialect,
    pub vertex: Option<&'a Stage<'a>>,
    pub between: Between<'a>,
    pub fragment: Option<&'a Stage<'a>>,
    pub data: &'a VertexData<'a>,
    pub probed: Region,
}

fn floats(vertex: &Vertex, location: u8) -> Color {
    vertex.get(&location).copied().unwrap_or_default().map(f32::from_bits)
}

/// Two triangles for a point or a line, which is a rectangle of `width` pixels.
fn widened(ends: [&Vertex; 2], width: f32, size: [u32; 2]) -> Vec<[Vertex; 3]> {
    let halves = size.map(|side| side as f32 / 2.0);
    let [from, to] = ends.map(|end| floats(end, Slot::POSITION));
    let [x, y] = [0, 1].map(|axis| (to[axis] / to[3] - from[axis] / from[3]) * halves[axis]);
    let length = x.hypot(y);
    let (along, across) =
        if std::ptr::eq(ends[0], ends[1]) { ([1.0, 0.0], [0.0, 1.0]) } else { ([0.0; 2], [-y / length, x / length]) };
    let corner = |(end, side): (usize, f32)| {
        let mut position = floats(ends[end], Slot::POSITION);
        for axis in 0..2 {
            let pixels = width / 2.0 * (across[axis] * side + along[axis] * (2.0 * end as f32 - 1.0));
            position[axis] += pixels / halves[axis] * position[3];
        }
        let mut vertex = ends[end].clone();
        vertex.insert(Slot::POSITION, position.map(f32::to_bits));
        vertex
    };
    vec![[(0, -1.0), (1, -1.0), (1, 1.0)].map(corner), [(0, -1.0), (1, 1.0), (0, 1.0)].map(corner)]
}

fn output(outcome: &Outcome, location: u8, invocation: usize) -> Color {
    [0, 1, 2, 3].map(|component| f32::from_bits(outcome.output(location, component, invocation).bits))
}

impl Pipeline<'_> {
    pub fn draw(&self, draw: &Draw, resources: &mut Resources, window: &mut Surface) -> Result<()> {
        let stage = self.vertex.ok_or_else(|| Error::invalid("the script has no vertex shader"))?;
        let first = draw.first as usize;
        let count = draw.count as usize;
        let too_many = || Error::limit(format!("a draw has at most {MAX_VERTICES} vertices"));
        if u64::from(draw.first) + u64::from(draw.count.max(1)) * u64::from(draw.instances) > MAX_VERTICES {
            return Err(too_many());
        }
        let indices = match draw.source {
            VertexSource::Indexed => self.data.indices.get(first..first + count).map(<[u32]>::to_vec),
            _ => Some((0..draw.count).take(MAX_VERTICES as usize).map(|index| draw.first + index).collect()),
        };
        let indices = indices.ok_or_else(|| Error::invalid("it draws more indices than [indices] has"))?;
        let (Some(&base_vertex), Some(&last)) = (indices.iter().min(), indices.iter().max()) else { return Ok(()) };
        if u64::from(last) >= MAX_VERTICES {
            return Err(too_many());
        }
        let attributes = |index| self.attributes(stage, &draw.source, index, resources.color, window.size);
        let vertices: Vec<Vertex> = (base_vertex..=last).map(attributes).collect::<Result<_>>()?;
        for instance in 0..draw.instances {
            let work = launch::Draw { vertices: vertices.clone(), base_vertex, instance, ..launch::Draw::default() };
            let shaded = resources.launch(stage, Work::Vertices(work))?;
            let assemble = |(id, corners): (u32, Vec<usize>)| {
                let vertices =
                    corners.into_iter().map(|corner| vertex_of(&shaded, (indices[corner] - base_vertex) as usize));
                launch::Primitive { id, vertices: vertices.collect(), own: Vertex::new() }
            };
            let mut primitives = Vec::from_iter((0..).zip(draw.topology.primitives(count, self.dialect)).map(assemble));
            if self.between.evaluation.is_some() || matches!(draw.topology, Topology::Patches(_)) {
                require(matches!(draw.topology, Topology::Patches(_)), "tessellation needs a draw of patches")?;
                primitives = self.between.tessellate(primitives, draw.state.levels, resources)?;
            }
            let drawn = match self.between.geometry {
                Some(geometry) => self.between.run_geometry(geometry, primitives, resources)?,
                None => primitives.into_iter().map(|primitive| self.corners(primitive)).collect(),
            };
            let last = self.between.geometry.or(self.between.evaluation).unwrap_or(stage);
            drawn.into_iter().try_for_each(|corners| self.rasterize(last, corners, draw.state, resources, window))?;
        }
        Ok(())
    }

    /// The corners of a primitive that no geometry shader has seen, from the one that flat varyings come from.
    fn corners(&self, launch::Primitive { id, mut vertices, .. }: launch::Primitive) -> Vec<Vertex> {
        match vertices.len() {
            4 => vertices = vertices[1..3].to_vec(),
            6 => vertices = vertices.into_iter().step_by(2).collect(),
            _ => {}
        }
        vertices.rotate_right(usize::from(self.dialect == Dialect::Piglit));
        vertices.iter_mut().for_each(|vertex| _ = vertex.insert(Slot::PRIMITIVE_ID, [id, 0, 0, 0]));
        vertices
    }

    /// `last` has made the corners.
    fn rasterize(
        &self,
        last: &Stage,
        mut corners: Vec<Vertex>,
        state: State,
        resources: &mut Resources,
        window: &mut Surface,
    ) -> Result<()> {
        let Some(fragment) = self.fragment else { return Ok(()) };
        let crate::ir::Primitives { clip_distances: clipping, cull_distances: culling, .. } = last.shader.primitives;
        let distance = |vertex: &Vertex, index: u8| floats(vertex, Slot::DISTANCES + index / 4)[usize::from(index % 4)];
        if (clipping..clipping + culling).any(|index| corners.iter().all(|corner| distance(corner, index) < 0.0)) {
            return Ok(());
        }
        corners.iter_mut().for_each(|corner| clamp_colors(last, corner));
        let triangles = match &corners[..] {
            [point] => {
                let given = point.get(&Slot::POINT_SIZE).filter(|_| state.has_point_size);
                widened([point; 2], given.map_or(1.0, |size| f32::from_bits(size[0])), window.size)
            }
            [from, to] => widened([from, to], 1.0, window.size),
            _ => vec![[0, 1, 2].map(|corner| corners[corner].clone())],
        };
        for mut vertices in triangles {
            let positions = vertices.each_ref().map(|vertex| floats(vertex, Slot::POSITION));
            let near = if self.dialect == Dialect::Piglit { -1.0 } else { 0.0 };
            let Some(mut primitive) = Primitive::new(positions, window.size, near)? else { continue };
            let planes = (0..clipping).filter(|index| state.clip_planes >> index & 1 != 0);
            primitive.distances =
                planes.map(|index| vertices.each_ref().map(|vertex| distance(vertex, index).into())).collect();
            // Counter-clockwise is the front, and Vulkan's y points down.
            let front_facing = corners.len() < 3 || (primitive.area > 0) == (self.dialect == Dialect::Piglit);
            vertices.iter_mut().for_each(|vertex| {
                vertex.retain(|&location, _| !matches!(location, Slot::POSITION | Slot::POINT_SIZE))
            });
            self.shade(
                fragment,
                &primitive,
                Triangle { vertices, front_facing, ..Triangle::default() },
                resources,
                window,
            )?;
        }
        Ok(())
    }

    fn attributes(
        &self,
        stage: &Stage,
        source: &VertexSource,
        index: u32,
        color: Color,
        size: [u32; 2],
    ) -> Result<Vertex> {
        let inputs = &stage.reflection.inputs;
        let mut vertex = Vertex::new();
        for input in inputs {
            let locations = (input.location..Slot::GENERIC.into()).take(input.locations as usize);
            let value = if input.name == "gl_Color" { color.map(f32::to_bits) } else { default_attribute(input.shape) };
            vertex.extend(locations.map(|location| (location as u8, value)));
        }
        let &VertexSource::Rectangle { place, in_pixels, texture } = source else {
            return self.data.fill(index, inputs, &mut vertex).map(|()| vertex);
        };
        let corner = |place: [f32; 4], in_pixels: bool| {
            let [x, y] = [0, 1].map(|axis| {
                let side = place[axis] + if index >> axis & 1 != 0 { place[axis + 2] } else { 0.0 };
                if in_pixels { 2.0 * side / size[axis] as f32 - 1.0 } else { side }
            });
            [x, y, 0.0, 1.0].map(f32::to_bits)
        };
        let located = |names: [&'static str; 2]| inputs.iter().filter(move |it| names.contains(&it.name.as_str()));
        let mut positions = located(["piglit_vertex", "gl_Vertex"]).map(|input| input.location as u8).peekable();
        let unnamed = positions.peek().is_none().then_some(0);
        vertex.extend(positions.chain(unnamed).map(|location| (location, corner(place, in_pixels))));
        for input in located(["piglit_texcoord", "gl_MultiTexCoord0"]) {
            vertex.extend(texture.map(|texture| (input.location as u8, corner(texture, false))));
        }
        Ok(vertex)
    }

    fn shade(
        &self,
        stage: &Stage,
        primitive: &Primitive,
        triangle: Triangle,
        resources: &mut Resources,
        window: &mut Surface,
    ) -> Result<()> {
        let writes_memory = stage.writes_memory();
        let is_even = triangle.vertices.iter().all(|vertex| *vertex == triangle.vertices[0])
            && primitive.is_unclipped()
            && !writes_memory
            && !stage.knows_its_place();
        let is_flipped = self.dialect == Dialect::Piglit && stage.reflection.origin_upper_left;
        let pixel = |[x, y]: [u32; 2], lane: usize| [x + lane as u32 % 2, y + lane as u32 / 2];
        let rows = primitive.rows();
        let height = window.size[1] as f32;
        let quads = (rows.start & !1..rows.end).step_by(2).flat_map(|y| {
            let spans = [y, y + 1].map(|row| primitive.span(row));
            let start = spans.iter().filter(|span| !span.is_empty()).map(|span| span.start).min().unwrap_or(0);
            let corners = (start & !1..spans[0].end.max(spans[1].end)).step_by(2).map(move |x| [x, y]);
            corners.filter(|&corner| writes_memory || self.probed.has(corner)).map(move |corner| {
                let fragments = std::array::from_fn(|lane| {
                    let [x, y] = pixel(corner, lane);
                    let mut fragment = primitive.fragment([x, y], spans[lane / 2].contains(&x));
                    if is_flipped {
                        fragment.frag_coord[1] = height - fragment.frag_coord[1];
                    }
                    fragment
                });
                (corner, Quad { triangle: 0, fragments })
            })
        });
        let covered = quads.filter(|(_, quad)| quad.fragments.iter().any(|fragment| fragment.coverage != 0));
        let (corners, quads): (Vec<_>, Vec<_>) = covered.take(if is_even { 1 } else { usize::MAX }).unzip();
        if quads.is_empty() {
            return Ok(());
        }
        let outcome = resources.launch(stage, Work::Fragments { triangles: vec![triangle], quads })?;
        if !outcome.outputs.keys().any(|&(location, _)| location == 0) {
            return Ok(());
        }
        for invocation in (0..outcome.alive.len()).filter(|&invocation| outcome.alive[invocation]) {
            let color = output(&outcome, 0, invocation);
            if is_even {
                primitive.rows().for_each(|row| window.fill(primitive.span(row), row, color));
                break;
            }
            let [x, y] = pixel(corners[invocation / 4], invocation % 4);
            window.fill(x..x + 1, y, color);
        }
        Ok(())
    }
}

/// OpenGL clamps its own colours between the stages.
fn clamp_colors(stage: &Stage, vertex: &mut Vertex) {
    for color in stage.reflection.outputs.iter().filter(|it| it.name.starts_with("gl_") && it.name.ends_with("Color")) {
        let clamp = |bits: &mut [u32; 4]| *bits = bits.map(|it| f32::from_bits(it).clamp(0.0, 1.0).to_bits());
        vertex.entry(color.location as u8).and_modify(clamp);
    }
}
