//! From the vertex shader's outputs to the primitives that are drawn: through tessellation and a geometry shader.

use std::collections::BTreeMap;

use super::resources::Resources;
use super::tessellator::{Point, Tessellator};
use super::{Dialect, Stage};
use crate::check::launch::{Outcome, Primitive, Vertex, Work, component};
use crate::ir::{Primitives, Shape, Slot, Spacing};
use crate::support::error::{Error, Result, require};

/// The patches that are evaluated in one launch, and the corners that all patches of a draw may have.
const PATCHES_AT_ONCE: usize = 32;
const MAX_CORNERS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    List(Shape),
    Strip(Shape),
    Fan,
    /// Of so many vertices.
    Patches(u32),
}

/// The outer and the inner levels.
pub type Levels = ([f32; 4], [f32; 2]);

impl Topology {
    /// Each primitive's vertices, in the order that a geometry shader sees them in.
    pub fn primitives(self, count: usize, dialect: Dialect) -> Vec<Vec<usize>> {
        let windows = |size: u32, step: u32| {
            let size = size as usize;
            (0..(count + 1).saturating_sub(size))
                .step_by(step as usize)
                .map(move |first| Vec::from_iter(first..first + size))
        };
        let turned = |(index, mut corners): (usize, Vec<usize>)| {
            match (index % 2, dialect) {
                (0, _) => {}
                (_, Dialect::Piglit) => corners.swap(0, 1),
                (_, Dialect::VkRunner) => corners.swap(1, 2),
            }
            corners
        };
        match self {
            Self::List(shape) => windows(shape.vertices(), shape.vertices()).collect(),
            Self::Patches(size) => windows(size, size).collect(),
            Self::Strip(Shape::Triangles) => windows(3, 1).enumerate().map(turned).collect(),
            Self::Strip(Shape::TrianglesWithAdjacency) => {
                let last = count.saturating_sub(6) / 2;
                windows(6, 2)
                    .enumerate()
                    .map(|(index, it)| in_strip_with_adjacency(it[0], index == last, dialect))
                    .collect()
            }
            Self::Strip(shape) => windows(shape.vertices(), 1).collect(),
            Self::Fan if dialect == Dialect::Piglit => windows(3, 1).map(|it| vec![0, it[1], it[2]]).collect(),
            Self::Fan => windows(3, 1).map(|it| vec![it[1], it[2], 0]).collect(),
        }
    }
}

/// The corners of the triangle that starts at `first`, each followed by the vertex beyond its next edge.
fn in_strip_with_adjacency(first: usize, is_last: bool, dialect: Dialect) -> Vec<usize> {
    let before = if first == 0 { 1 } else { first - 2 };
    let after = first + if is_last { 5 } else { 6 };
    match (first % 4, dialect) {
        (0, _) => vec![first, before, first + 2, after, first + 4, first + 3],
        (_, Dialect::Piglit) => vec![first + 2, before, first, first + 3, first + 4, after],
        (_, Dialect::VkRunner) => vec![first, first + 3, first + 4, after, first + 2, before],
    }
}

/// Every second triangle of a strip has its newest vertex in the middle, between two of the triangle before it.
fn start_at_last_emitted(primitives: &mut [Vec<Vertex>]) {
    let mut open_edge = None;
    for corners in primitives {
        let edge = open_edge.take();
        match &corners[..] {
            [first, _, last] if edge == Some([first.clone(), last.clone()]) => corners.rotate_left(1),
            [_, second, last] => {
                open_edge = Some([second.clone(), last.clone()]);
                corners.rotate_right(1);
            }
            _ => corners.rotate_right(1),
        }
    }
}

/// All that one invocation or one corner has written.
pub fn vertex_of(outcome: &Outcome, index: usize) -> Vertex {
    let mut vertex = Vertex::new();
    for (slot, word) in outcome.vertex(index) {
        vertex.entry(slot.location).or_default()[usize::from(slot.component)] = word.bits;
    }
    vertex
}

/// The stages between the vertex shader and the rasterizer.
pub struct Between<'a> {
    pub control: Option<&'a Stage<'a>>,
    pub evaluation: Option<&'a Stage<'a>>,
    pub geometry: Option<&'a Stage<'a>>,
    pub dialect: Dialect,
}

impl Between<'_> {
    /// Either stage of tessellation may say each thing.
    fn modes(&self, evaluation: &Stage) -> Primitives {
        let own = evaluation.shader.primitives;
        let other = self.control.map_or(own, |control| control.shader.primitives);
        Primitives {
            input: own.input.max(other.input),
            output: own.output.max(other.output),
            spacing: own.spacing.max(other.spacing).max(Spacing::Equal),
            clockwise: own.clockwise || other.clockwise,
            ..other
        }
    }

    /// Without a control shader, a patch stays as it is and has `levels`.
    pub fn tessellate(
        &self,
        mut patches: Vec<Primitive>,
        levels: Levels,
        resources: &mut Resources,
    ) -> Result<Vec<Primitive>> {
        let evaluation =
            self.evaluation.ok_or_else(|| Error::invalid("patches need a shader for tessellation evaluation"))?;
        let modes = self.modes(evaluation);
        require(modes.input != Shape::Unknown, "no shader names the domain of tessellation")?;
        match self.control.filter(|_| !patches.is_empty()) {
            Some(control) => {
                let outcome =
                    resources.launch(control, Work::Primitives { primitives: patches.clone(), domain: modes.input })?;
                let size = usize::from(modes.vertices);
                for (patch, first) in patches.iter_mut().zip((0..).step_by(size + 1)) {
                    patch.vertices = (first..first + size).map(|index| vertex_of(&outcome, index)).collect();
                    patch.own = vertex_of(&outcome, first + size);
                }
            }
            None => {
                let [inner, second] = levels.1;
                let own = [(Slot::OUTER_LEVELS, levels.0), (Slot::INNER_LEVELS, [inner, second, 0.0, 0.0])];
                patches
                    .iter_mut()
                    .for_each(|patch| patch.own.extend(own.map(|(at, levels)| (at, levels.map(f32::to_bits)))));
            }
        }
        let mut primitives = Vec::new();
        for some in patches.chunks(PATCHES_AT_ONCE) {
            primitives.extend(self.evaluate(evaluation, some, modes, resources)?);
            if 3 * primitives.len() > MAX_CORNERS {
                return Err(Error::limit(format!("the patches of a draw have at most {MAX_CORNERS} corners")));
            }
        }
        Ok(primitives)
    }

    fn evaluate(
        &self,
        stage: &Stage,
        patches: &[Primitive],
        modes: Primitives,
        resources: &mut Resources,
    ) -> Result<Vec<Primitive>> {
        let tessellator = Tessellator { domain: modes.input, spacing: modes.spacing };
        let mut points: Vec<(usize, Point)> = Vec::new();
        let mut indices = BTreeMap::new();
        let mut primitives = Vec::new();
        for (index, patch) in patches.iter().enumerate() {
            let level = |location, index: usize| {
                f32::from_bits(component(&patch.own, Slot { location, component: index as u8 }))
            };
            let outer = std::array::from_fn(|index| level(Slot::OUTER_LEVELS, index));
            let inner = std::array::from_fn(|index| level(Slot::INNER_LEVELS, index));
            let first = points.len();
            let corners = tessellator.corners(outer, inner).into_iter().map(|point| {
                *indices.entry((index, point.map(f32::to_bits))).or_insert_with(|| {
                    points.push((index, point));
                    points.len() - 1
                })
            });
            let corners = Vec::from_iter(corners);
            let size = modes.input.vertices().min(3) as usize;
            match modes.output {
                Shape::Points => primitives.extend((first..points.len()).map(|point| (patch.id, vec![point]))),
                _ => primitives.extend(corners.chunks(size).map(|corners| (patch.id, corners.to_vec()))),
            }
        }
        if points.is_empty() {
            return Ok(Vec::new());
        }
        let outcome = resources.launch(stage, Work::Points { patches: patches.to_vec(), points })?;
        // Vulkan's domain has its origin at the top.
        let is_turned = modes.clockwise == (self.dialect == Dialect::Piglit);
        let primitive = |(id, mut corners): (u32, Vec<usize>)| {
            if is_turned && corners.len() == 3 {
                corners.swap(1, 2);
            }
            Primitive {
                id,
                vertices: corners.into_iter().map(|index| vertex_of(&outcome, index)).collect(),
                own: Vertex::new(),
            }
        };
        Ok(primitives.into_iter().map(primitive).collect())
    }

    /// Gives each primitive's corners, from the one that flat varyings come from.
    pub fn run_geometry(
        &self,
        stage: &Stage,
        primitives: Vec<Primitive>,
        resources: &mut Resources,
    ) -> Result<Vec<Vec<Vertex>>> {
        let Primitives { input, output, .. } = stage.shader.primitives;
        let fits = primitives.iter().all(|primitive| primitive.vertices.len() == input.vertices() as usize);
        require(fits, "the geometry shader takes another kind of primitive than is drawn")?;
        let outcome = resources.launch(stage, Work::Primitives { primitives, domain: Shape::Unknown })?;
        let corners = Vec::from_iter((0..outcome.alive.len()).map(|index| vertex_of(&outcome, index)));
        let mut drawn = Vec::from_iter(corners.chunks(output.vertices() as usize).map(<[Vertex]>::to_vec));
        if self.dialect == Dialect::Piglit {
            start_at_last_emitted(&mut drawn);
        }
        Ok(drawn)
    }
}
