//! gfx600 to gfx900, where every hazard passes after a number of instructions.

use super::{EXEC, Step, Tracker, Vgprs, merge_each, remember};
use crate::back::amd::isa::Generation::*;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Format, Instruction, Machine, Reg, Traits};

/// Each history has an entry for each of the last instructions, the latest first.
#[derive(Clone, Default, PartialEq)]
pub struct Gcn {
    sgprs_by_vector: [u128; 5],
    sgprs_by_scalar: [u128; 4],
    vgprs_by_vector: [Vgprs; 2],
    /// The data of the last instruction, if that stores more than two dwords.
    store_data: Vgprs,
    /// The result of the last instruction, if that interpolates.
    interpolated: Vgprs,
}

/// How many more instructions must pass, if `distance` must be between a write of one of `sgprs` and the next.
#[inline]
fn missing(history: &[u128], sgprs: u128, distance: usize) -> usize {
    history[..distance].iter().position(|written| written & sgprs != 0).map_or(0, |age| distance - age)
}

impl Tracker for Gcn {
    fn separator(&self, next: &Step, machine: Machine) -> Option<Instruction> {
        let opcode = next.instruction.opcode;
        let format = next.format();
        let generation = machine.generation;
        let mut count = 0;
        let mut need = |more: usize| count = count.max(more);
        if format.is_vector_memory() {
            need(missing(&self.sgprs_by_vector, next.reads.sgprs, 5));
        } else if format == Format::Smem && generation == Gfx600 {
            need(missing(&self.sgprs_by_vector, next.reads.sgprs, 4));
            if next.source(0, machine).sgprs.count_ones() == 4 {
                need(missing(&self.sgprs_by_scalar, next.source(0, machine).sgprs, 4));
            }
        } else if format.is_vector_alu() {
            need(next.writes.vgprs.meets(self.store_data).into());
            if matches!(opcode, v_readlane_b32 | v_writelane_b32) {
                need(missing(&self.sgprs_by_vector, next.source(1, machine).sgprs, 4));
            }
            if opcode.is(Traits::SCALAR_RESULT) && generation == Gfx600 {
                need(next.reads.vgprs.meets(self.interpolated).into());
            }
            if opcode.is(Traits::READS_VCC) {
                need(missing(&self.sgprs_by_vector, 3 << Reg::VCC.0, 4));
            }
            if matches!(next.instruction.extra, Extra::Dpp16 { .. }) {
                let moved = next.source(0, machine).vgprs;
                need(self.vgprs_by_vector.iter().position(|written| written.meets(moved)).map_or(0, |age| 2 - age));
                need(missing(&self.sgprs_by_vector, EXEC, 5));
            }
        }
        if opcode == s_sendmsg && generation >= Gfx803 || opcode.is(Traits::READS_M0) && generation == Gfx900 {
            need(missing(&self.sgprs_by_scalar, 1 << Reg::M0.0, 1));
        }
        (count > 0).then(|| Instruction::new(s_nop, &[], &[]).with_immediate(count as i32 - 1))
    }

    fn pass(&mut self, step: &mut Step, machine: Machine) {
        let instruction = &step.instruction;
        let format = step.format();
        let by_vector = if format.is_vector_alu() { step.writes } else { Default::default() };
        for _ in 0..=if instruction.opcode == s_nop { instruction.immediate } else { 0 } {
            remember(&mut self.sgprs_by_vector, by_vector.sgprs);
            remember(&mut self.vgprs_by_vector, by_vector.vgprs);
            remember(&mut self.sgprs_by_scalar, if format.is_scalar_alu() { step.writes.sgprs } else { 0 });
        }
        self.interpolated = if format == Format::Vintrp { step.writes.vgprs } else { Vgprs::default() };
        let data = match format {
            _ if !instruction.opcode.writes_memory() || machine.generation == Gfx600 => None,
            // With an SGPR for its offset, a buffer store takes long enough by itself.
            Format::Mubuf | Format::Mtbuf if instruction.sources[3].reg().is_none() => Some(0),
            Format::Flat | Format::Global | Format::Scratch => Some(1),
            _ => None,
        };
        let wide = data.filter(|&data| instruction.source_dwords(data, machine) > 2);
        self.store_data = wide.map_or(Vgprs::default(), |data| step.source(data, machine).vgprs);
    }

    fn merge(&mut self, other: &Self) {
        merge_each(&mut self.sgprs_by_vector, &other.sgprs_by_vector);
        merge_each(&mut self.sgprs_by_scalar, &other.sgprs_by_scalar);
        merge_each(&mut self.vgprs_by_vector, &other.vgprs_by_vector);
        self.store_data |= other.store_data;
        self.interpolated |= other.interpolated;
    }
}
