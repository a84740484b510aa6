//! A draw, from its vertices to the window's pixels.
//!
//! Only the quads that some probe looks at are shaded, unless the fragment shader writes memory. Where all fragments of
//! a triangle get the same inputs, one quad stands for them all.

use super::raster::{Primitive, Region};
use super::resources::Resources;
use super::surface::{Color, Surface};
use super::vertices::{VertexData, default_attribute};
use super::{Dialect, Stage};
use crate::check::launch;
use crate::check::launch::{Outcome, Quad, Triangle, Vertex, Work};
use crate::ir::Slot;
use crate::support::error::{Error, Result};

/// Of all instances together.
const MAX_VERTICES: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub enum Topology {
    List,
    Strip,
    Fan,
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
}

pub struct Pipeline<'a> {
    pub dialect: Dialect,
    pub vertex: Option<&'a Stage<'a>>,
    pub fragment: Option<&'a Stage<'a>>,
    pub data: &'a VertexData<'a>,
    pub probed: Region,
}

impl Topology {
    /// Each triangle's vertices, in their winding and starting with the one that flat varyings come from.
    fn triangles(self, count: usize, dialect: Dialect) -> impl Iterator<Item = [usize; 3]> {
        let triangles = if let Self::List = self { count / 3 } else { count.saturating_sub(2) };
        (0..triangles).map(move |index| {
            let (mut vertices, last) = match self {
                Self::List => ([0, 1, 2].map(|corner| 3 * index + corner), 2),
                Self::Strip => ([index, index + 1 + index % 2, index + 2 - index % 2], 2 - index % 2),
                Self::Fan => ([index + 1, index + 2, 0], 1),
            };
            vertices.rotate_left(if dialect == Dialect::Piglit { last } else { 0 });
            vertices
        })
    }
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
            if shaded.outputs.keys().any(|&(location, _)| (Slot::DISTANCES..Slot::LAYER).contains(&location)) {
                return Err(Error::unsupported("it writes clip or cull distances"));
            }
            for (number, corners) in (0..).zip(draw.topology.triangles(count, self.dialect)) {
                let invocations = corners.map(|corner| (indices[corner] - base_vertex) as usize);
                let positions = invocations.map(|invocation| output(&shaded, Slot::POSITION, invocation));
                let near = if self.dialect == Dialect::Piglit { -1.0 } else { 0.0 };
                if let (Some(primitive), Some(fragment)) =
                    (Primitive::new(positions, window.size, near)?, self.fragment)
                {
                    // Counter-clockwise is the front, and Vulkan's y points down.
                    let front_facing = (primitive.area > 0) == (self.dialect == Dialect::Piglit);
                    let vertices = invocations.map(|invocation| varyings(stage, &shaded, invocation, number));
                    self.shade(
                        fragment,
                        &primitive,
                        Triangle { vertices, front_facing, ..Triangle::default() },
                        resources,
                        window,
                    )?;
                }
            }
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
            && primitive.is_within_depth_range()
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
fn varyings(stage: &Stage, outcome: &Outcome, invocation: usize, primitive: u32) -> Vertex {
    let colors = stage.reflection.outputs.iter().filter(|it| it.name.starts_with("gl_") && it.name.ends_with("Color"));
    let locations = outcome.outputs.keys().map(|&(location, _)| location).filter(|&location| location < Slot::GENERIC);
    let varying = |location: u8| {
        let is_color = colors.clone().any(|it| it.location == u32::from(location));
        let value = output(outcome, location, invocation);
        (location, value.map(|component| if is_color { component.clamp(0.0, 1.0) } else { component }.to_bits()))
    };
    locations.map(varying).chain([(Slot::PRIMITIVE_ID, [primitive, 0, 0, 0])]).collect()
}
