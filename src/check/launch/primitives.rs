//! What the engines agree on about primitives and patches: how invocations are grouped, and how strips are cut up.

use super::Vertex;
use crate::back::amd::rings::{lds_stride, vertex_slot};
use crate::ir::{Shader, Shape, Slot, Stage};

/// Every generation has this much LDS, and more.
const LDS_BYTES: usize = 30 << 10;
/// The most lanes of a group that exports.
const MAX_EMITTED: usize = 256;

/// A primitive or a patch.
#[derive(Clone, Debug, Default)]
pub struct Primitive {
    pub id: u32,
    pub vertices: Vec<Vertex>,
    /// What belongs to a patch as a whole.
    pub own: Vertex,
}

impl Primitive {
    /// The slots that a vertex takes between stages, if it is to hold what any of these has.
    pub fn slots(all: &[Self]) -> u32 {
        let locations = all.iter().flat_map(|primitive| &primitive.vertices).flat_map(Vertex::keys);
        locations.filter_map(|&location| vertex_slot(location)).max().map_or(0, |last| last + 1)
    }
}

/// The invocations that each primitive or patch has.
pub fn lanes_for_each(shader: &Shader) -> usize {
    match shader.stage {
        Stage::TessellationControl => shader.primitives.vertices.into(),
        _ => shader.primitives.invocations.max(1).into(),
    }
}

/// The invocations of a group: no more than a wave64, and as many as LDS has room for whatever they write.
pub(super) fn group_size(shader: &Shader, primitives: &[Primitive]) -> usize {
    let stride = lds_stride(Primitive::slots(primitives)) as usize;
    let inputs = primitives.first().map_or(0, |first| first.vertices.len()) * stride;
    let vertices = usize::from(shader.primitives.vertices.max(1));
    let outputs = (vertices + 1) * (Slot::POINT_COORD as usize * Slot::BYTES as usize + 4);
    let fitting = LDS_BYTES / (inputs + outputs);
    match shader.stage {
        Stage::TessellationControl => fitting.min(64 / vertices).max(1) * vertices,
        _ => fitting.min(MAX_EMITTED / vertices).clamp(1, 64),
    }
}

/// The corners of the primitives in a strip of so many vertices, one primitive after another. Each starts with the
/// vertex that flat varyings come from.
pub fn corners_of_strip(shape: Shape, length: usize) -> impl Iterator<Item = usize> {
    let corners = shape.vertices() as usize;
    (0..(length + 1).saturating_sub(corners)).flat_map(move |first| {
        let is_turned = shape == Shape::Triangles && first % 2 == 1;
        (if is_turned { [0, 2, 1] } else { [0, 1, 2] }).into_iter().take(corners).map(move |corner| first + corner)
    })
}

/// What a task asks for. If there is no mesh along one axis, the others do not matter.
pub fn mesh_counts(counts: [u32; 3]) -> [u32; 3] {
    if counts.contains(&0) { [0; 3] } else { counts }
}
