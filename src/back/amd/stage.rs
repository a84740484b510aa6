//! The stages that the hardware has, and where each finds its arguments.

use super::abi::{Argument, trap_register};
use super::isa::{Generation, Reg};
use crate::ir::{Shader, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareStage {
    Compute,
    Fragment,
    /// Up to gfx900, the stage that exports vertices.
    Vertex,
    /// From gfx1010 on, the one that exports vertices and primitives.
    Ngg,
    /// From gfx900 on these two are merged: they share their waves with the stage before, and run as the second half.
    Control {
        is_merged: bool,
    },
    Geometry {
        is_merged: bool,
    },
    /// Code that a compute wave jumps to.
    Ray,
}

/// Whether the shader needs `wrap` to run on the hardware.
pub fn is_wrapped(stage: Stage) -> bool {
    !matches!(stage, Stage::Vertex | Stage::Fragment | Stage::Compute)
}

/// The invocations that share LDS and barriers. Where the driver picks that, it is the least that fills a wave64.
pub fn group_invocations(generation: Generation, shader: &Shader) -> u32 {
    let primitives = shader.primitives;
    match shader.stage {
        Stage::Compute | Stage::Task => shader.workgroup_invocations(),
        // Each vertex and each primitive needs a lane to export it.
        Stage::Mesh => shader.workgroup_invocations().max(primitives.vertices.max(primitives.count).into()),
        Stage::Geometry if generation.limits().ngg => primitives.vertices.max(64).into(),
        Stage::Geometry | Stage::TessellationControl => 64,
        _ => 1,
    }
}

impl HardwareStage {
    pub fn of(generation: Generation, stage: Stage) -> Self {
        let is_merged = generation >= Generation::Gfx900;
        match stage {
            Stage::Fragment => Self::Fragment,
            Stage::TessellationControl => Self::Control { is_merged },
            Stage::Vertex | Stage::TessellationEvaluation | Stage::Geometry | Stage::Mesh
                if generation.limits().ngg =>
            {
                Self::Ngg
            }
            Stage::Vertex | Stage::TessellationEvaluation => Self::Vertex,
            Stage::Geometry => Self::Geometry { is_merged },
            _ if stage.traces_rays() => Self::Ray,
            _ => Self::Compute,
        }
    }

    /// Whether its waves start with eight SGPRs of the hardware's, and no meaning in exec.
    pub fn is_merged(self) -> bool {
        matches!(self, Self::Ngg | Self::Control { is_merged: true } | Self::Geometry { is_merged: true })
    }

    /// Whether a second program takes its vertices from a ring and exports them.
    pub fn has_copy_shader(self) -> bool {
        matches!(self, Self::Geometry { .. })
    }

    /// The first user SGPR that is not the scratch base or the table of rings.
    pub fn first_user_sgpr(self, stage: Stage) -> u16 {
        match stage {
            _ if !self.is_merged() => 2,
            // The six before these are those of a vertex shader in the first half.
            Stage::TessellationControl | Stage::Geometry => 14,
            _ => 8,
        }
    }

    /// The user SGPRs that are left for descriptor sets and push constants, whatever else the shader uses.
    pub fn free_user_sgprs(self, generation: Generation, stage: Stage) -> u32 {
        let all = if generation >= Generation::Gfx900 && self != Self::Compute { 32 } else { 16 };
        let others = match stage {
            Stage::Vertex => 5,
            Stage::Mesh => 6,
            Stage::Task => 8,
            Stage::TessellationControl | Stage::Geometry if self.is_merged() => 9,
            _ => 3,
        };
        all - 2 - others
    }

    /// The SGPRs that are passed whether or not they are used, and that others follow.
    pub fn system_sgprs(self, stage: Stage) -> &'static [Argument] {
        match (self, stage) {
            (Self::Control { is_merged: false }, _) => &[Argument::PatchOffset, Argument::LevelOffset],
            (Self::Geometry { is_merged: false }, _) => &[Argument::GeometryOffset, Argument::GeometryWave],
            (Self::Vertex, Stage::TessellationEvaluation) => &[Argument::Streamout, Argument::PatchOffset],
            (_, Stage::Task) => &[Argument::TaskRings(0), Argument::TaskRings(1)],
            _ => &[],
        }
    }

    /// The register of an argument, unless that depends on which others there are.
    pub fn fixed_register(self, generation: Generation, argument: Argument) -> Option<Reg> {
        use Argument::*;
        let is_control = matches!(self, Self::Control { .. });
        let sgpr = match argument {
            _ if self == Self::Ray => return super::tracing::register(argument),
            ScratchBase(half) | Rings(half) => half.into(),
            _ if argument.is_vector() => return self.fixed_vgpr(generation, argument).map(Reg::vgpr),
            _ if !self.is_merged() => return trap_register(argument, generation),
            GroupCounts | GeometryOffset => 2,
            PatchOffset if is_control => 2,
            Counts => 3,
            PatchOffset | LevelOffset | MeshId => 4,
            RingOffset | ScratchOffset => 5,
            _ => return None,
        };
        Some(Reg::sgpr(sgpr))
    }

    fn fixed_vgpr(self, generation: Generation, argument: Argument) -> Option<u16> {
        use Argument::*;
        let limits = generation.limits();
        let is_control = matches!(self, Self::Control { .. });
        let [first, instance] = if self == Self::Ngg { limits.vertex_ids } else { [0, 1] };
        Some(match argument {
            PatchId if is_control => 0,
            PatchIndex if is_control => 1,
            VertexId => first,
            InstanceId => instance,
            TessCoord(axis) => first + u16::from(axis),
            PatchIndex => first + 2,
            PatchId => first + 3,
            PrimitiveId => limits.primitive_id,
            InvocationId if self.is_merged() => 3,
            InvocationId => 7,
            // The primitive's id comes between them, and so does the invocation if the stage is merged.
            Connectivity(part) if u16::from(part) < limits.primitive_id => part.into(),
            Connectivity(2) if self.is_merged() => 4,
            Connectivity(part) => u16::from(part) + 1,
            LocalId(axis) => axis.into(),
            _ => return None,
        })
    }
}
