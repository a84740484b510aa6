//! The arguments of RADV's code for geometry, tessellation, tasks and meshes, each compiled alone.
//!
//! The driver passes such a shader all that any pipeline could need, so no probe can tell those user SGPRs apart. They
//! are known by their order instead.

use super::convention::Reader;
use crate::back::amd::abi::Argument::{self, *};
use crate::back::amd::isa::{Generation, Reg};
use crate::back::amd::rings::PAYLOAD_BYTES;
use crate::back::amd::stage::HardwareStage;
use crate::ir::{Slot, Stage};
use crate::support::error::Result;

/// No statistics come with a shader object. These are more than any can use.
const VGPRS: u16 = 256;
const LDS_BYTES: u32 = 1 << 16;
const SCRATCH_BYTES: u32 = 1 << 14;

impl Reader<'_> {
    fn add_fixed(&mut self, hardware: HardwareStage, arguments: impl IntoIterator<Item = Argument>) {
        for argument in arguments {
            self.abi.arguments.extend(hardware.fixed_register(self.generation, argument).map(|reg| (argument, reg)));
        }
    }

    /// `first_free` is the SGPR after the user's.
    pub fn for_stage_alone(&mut self, hardware: HardwareStage, first_free: u16) -> Result<()> {
        self.abi.vgprs = VGPRS - u16::from(self.abi.shared_vgprs);
        self.abi.lds = LDS_BYTES;
        self.abi.scratch = SCRATCH_BYTES;
        self.name_other_user_sgprs(hardware);
        if self.stage == Stage::Task {
            self.for_workgroups(first_free);
            return Ok(());
        }

        if hardware.is_merged() {
            let has_wave_index = self.stage == Stage::TessellationControl && self.generation >= Generation::Gfx1100;
            let has_ring = hardware == HardwareStage::Ngg && self.generation.limits().attribute_ring;
            self.add_fixed(hardware, [Counts, if has_ring { RingOffset } else { ScratchOffset }]);
            self.abi.arguments.extend(has_wave_index.then_some((WaveInfo, Reg::sgpr(5))));
        } else {
            self.system_sgprs(first_free, hardware.system_sgprs(self.stage).iter().copied());
        }
        match self.stage {
            Stage::TessellationControl => self.for_control(hardware),
            Stage::TessellationEvaluation => {
                self.add_fixed(hardware, [TessCoord(0), TessCoord(1), PatchIndex, PatchId, PatchOffset]);
                if hardware == HardwareStage::Ngg {
                    self.for_primitives_passed_on();
                }
            }
            Stage::Geometry => self.for_geometry(hardware),
            _ => {
                let has_ids = self.generation >= Generation::Gfx1100;
                self.add_fixed(hardware, [GroupCounts, MeshId, if has_ids { LocalId(0) } else { VertexId }]);
                self.abi.group_size = self.ours.group_size;
            }
        }
        if matches!(hardware, HardwareStage::Ngg | HardwareStage::Vertex) { self.read_exports() } else { Ok(()) }
    }

    fn name_other_user_sgprs(&mut self, hardware: HardwareStage) {
        let mut others = self.other_user_sgprs();
        if hardware.is_merged() {
            others.retain(|reg| reg.0 >= hardware.first_user_sgpr(self.stage));
        }
        let names: Vec<Argument> = match self.stage {
            Stage::Task if others.len() > 3 => vec![TaskRings(0), TaskRings(1), DrawIndex, RingEntry],
            Stage::Task => vec![TaskRings(0), TaskRings(1), RingEntry],
            Stage::Mesh => Vec::from_iter(self.ours.register(RingEntry).map(|_| RingEntry)),
            // The address of the next stage is the last of all.
            Stage::Geometry if hardware.is_merged() => {
                others.reverse();
                vec![Setting, LdsLayout, VertexStride]
            }
            Stage::Geometry => Vec::new(),
            _ => vec![TessLayout],
        };
        self.abi.arguments.extend(names.into_iter().zip(others));
    }

    fn for_control(&mut self, hardware: HardwareStage) {
        self.add_fixed(hardware, [PatchId, PatchIndex, PatchOffset, LevelOffset, WaveInfo]);
        self.abi.vertex_slots = self.ours.vertex_slots;
        self.abi.patch_lds = PAYLOAD_BYTES;
    }

    fn for_geometry(&mut self, hardware: HardwareStage) {
        let parts = match self.generation {
            Generation::Gfx1201 => 2,
            _ if hardware.is_merged() => 3,
            _ => 6,
        };
        self.add_fixed(hardware, (0..parts).map(Connectivity).chain([PrimitiveId, InvocationId]));
        self.add_fixed(hardware, [if hardware == HardwareStage::Ngg { GroupCounts } else { GeometryOffset }]);
        self.abi.emitted.clone_from(&self.ours.emitted);
        if hardware == HardwareStage::Ngg {
            // It keeps whole locations in LDS.
            self.abi.emitted.resize(4 * self.ours.emitted.len(), Slot::default());
        }
    }

    pub fn for_copy(&mut self, first_free: u16) -> Result<()> {
        self.abi.vgprs = VGPRS - u16::from(self.abi.shared_vgprs);
        self.system_sgprs(first_free, std::iter::empty());
        self.add_fixed(HardwareStage::Vertex, [VertexId]);
        self.read_exports()
    }
}
