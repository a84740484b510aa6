//! How registers and LDS limit the waves that a SIMD holds.

use super::isa::{Generation, Machine, Scratch};
use super::stage::group_invocations;
use crate::ir::{Shader, Space, Stage};

/// A workgroup's waves spread over the four SIMDs of a compute unit, or from gfx1010 on, of a pair of them.
const SIMDS: u32 = 4;

/// The wave size that RADV would choose.
pub fn wave_size(generation: Generation, shader: &Shader) -> u8 {
    let is_compute = matches!(shader.stage, Stage::Compute | Stage::Task);
    let is_small = is_compute && shader.workgroup_invocations() <= 32;
    // Rays diverge, so fewer to a wave are better. From gfx1100 on a wave64 issues twice as fast, which outweighs that.
    let has_queries = is_compute && shader.variables.iter().any(|variable| variable.space == Space::Structure);
    let has_few_rays = (shader.stage.traces_rays() || has_queries) && generation < Generation::Gfx1100;
    if generation.limits().wave32 && (is_small || has_few_rays) { 32 } else { 64 }
}

fn waves_per_workgroup(machine: Machine, shader: &Shader) -> u32 {
    group_invocations(machine.generation, shader).div_ceil(machine.wave_size.into()).max(1)
}

/// The VGPRs of a SIMD, and their unit of allocation.
fn vgpr_file(machine: Machine) -> (u16, u16) {
    let limits = machine.generation.limits();
    let factor = u16::from(64 / machine.wave_size);
    (limits.physical_vgprs * factor, limits.vgpr_granule * factor)
}

/// The VGPRs that a wave is given if it names this many.
pub fn allocated_vgprs(machine: Machine, vgprs: u16) -> u16 {
    vgprs.max(1).next_multiple_of(vgpr_file(machine).1)
}

/// The most VGPRs with which a whole workgroup still fits.
pub fn max_vgprs(machine: Machine, shader: &Shader) -> u16 {
    let (file, granule) = vgpr_file(machine);
    (file / waves_per_workgroup(machine, shader).div_ceil(SIMDS) as u16 / granule * granule).min(256)
}

/// The SGPRs that a wave is given if it names this many, and vcc. `flat_scratch` is two pairs below that.
pub fn allocated_sgprs(machine: Machine, sgprs: u16, has_scratch: bool) -> u16 {
    let limits = machine.generation.limits();
    let special = if has_scratch && limits.scratch == Scratch::Sgprs { 6 } else { 2 };
    (sgprs + special).next_multiple_of(limits.sgpr_granule)
}

pub fn allocated_lds(machine: Machine, bytes: u32) -> u32 {
    bytes.next_multiple_of(machine.generation.limits().lds_granule)
}

/// The occupancy, counted in waves of 32 lanes from gfx1010 on, as RADV counts it.
pub fn waves_per_simd(machine: Machine, shader: &Shader, vgprs: u16, sgprs: u16, lds: u32) -> u32 {
    let limits = machine.generation.limits();
    let by_registers = (vgpr_file(machine).0 / vgprs).min(limits.physical_sgprs / sgprs);
    let mut waves = u32::from(by_registers).min(limits.waves_per_simd.into());
    let lds_for_simds = if limits.wave32 { 2 * 65536 } else { 65536 };
    let lds = if machine.generation >= Generation::Gfx1030 { lds.next_multiple_of(1024) } else { lds };
    if let Some(workgroups) = u32::checked_div(lds_for_simds, lds) {
        waves = waves.min((workgroups * waves_per_workgroup(machine, shader)).div_ceil(SIMDS));
    }
    if limits.wave32 { waves * u32::from(machine.wave_size / 32) } else { waves }
}

/// The most registers with which a SIMD holds some number of waves.
#[derive(Clone, Copy)]
pub struct Step {
    pub vgprs: u16,
    pub sgprs: u16,
}

/// The step of a shader that needs this many VGPRs and bytes of LDS.
pub fn step(machine: Machine, shader: &Shader, vgprs: u16, lds: u32) -> Step {
    let limits = machine.generation.limits();
    let (file, granule) = vgpr_file(machine);
    let allocated = allocated_vgprs(machine, vgprs.min(256));
    let waves =
        machine.whole_waves(waves_per_simd(machine, shader, allocated, 1, allocated_lds(machine, lds))).max(1) as u16;
    let sgprs = limits.physical_sgprs / waves / limits.sgpr_granule * limits.sgpr_granule;
    Step { vgprs: (file / waves / granule * granule).min(max_vgprs(machine, shader)), sgprs: sgprs.min(limits.sgprs) }
}
