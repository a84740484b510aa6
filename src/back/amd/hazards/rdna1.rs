//! gfx1010, where a hazard lasts until a certain kind of instruction ends it.
//!
//! Two more are avoided elsewhere: the assembler keeps branches off the offset 0x3f, and `Limits::image_addresses`
//! keeps image instructions too short to upset a buffer access after them.

use super::{Dependency, EXEC, Step, Tracker, merge_each};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Instruction, Machine, Operand, Reg, Traits};

#[derive(Clone, Default, PartialEq)]
pub struct Rdna1 {
    /// By `Step::memory_kind`, the SGPRs that an access may not have read yet.
    memory_sources: [u128; 3],
    scalar_load_sources: u128,
    has_scalar_read_exec: bool,
    /// Whether vector memory and LDS have been accessed, and whether a branch has followed that.
    accessed: [bool; 2],
    accessed_before_branch: [bool; 2],
    is_after_cmpx: bool,
    is_after_writelane: bool,
}

impl Tracker for Rdna1 {
    fn separator(&self, next: &Step, _: Machine) -> Option<Instruction> {
        let format = next.format();
        let written = next.writes.sgprs;
        if format.is_scalar() && self.memory_sources.iter().any(|sources| sources & written != 0) {
            Some(Dependency::MemorySources.wait())
        } else if next.memory_kind().is_some() && self.accessed_before_branch[usize::from(format != Format::Ds)] {
            Some(Instruction::new(s_waitcnt_vscnt, &[], &[Reg::NULL.into()]))
        } else if self.is_after_writelane && next.instruction.has_scattered_address() {
            Some(Instruction::new(s_nop, &[], &[]))
        } else if !format.is_vector_alu() {
            None
        } else if written & self.scalar_load_sources != 0 {
            Some(Instruction::new(s_mov_b32, &[Reg::NULL], &[Operand::Constant(0)]))
        } else if written & EXEC != 0 && self.has_scalar_read_exec {
            Some(Dependency::ScalarResults.wait())
        } else {
            next.move_before_permlane().filter(|_| self.is_after_cmpx)
        }
    }

    fn pass(&mut self, step: &mut Step, machine: Machine) {
        let opcode = step.instruction.opcode;
        let format = step.format();
        let drains = step.drains(machine);
        for (sources, drains) in self.memory_sources.iter_mut().zip(drains) {
            if drains || format.is_vector_alu() || step.waits_for(Dependency::MemorySources) {
                *sources = 0;
            }
        }
        if let Some(kind) = step.memory_kind() {
            self.memory_sources[kind] |= step.reads.sgprs | EXEC;
            self.accessed[usize::from(format == Format::Ds)] = true;
        } else if opcode.is(Traits::BRANCH) {
            merge_each(&mut self.accessed_before_branch, &self.accessed);
        } else if drains[1] {
            (self.accessed, self.accessed_before_branch) = Default::default();
        } else if format == Format::Smem {
            self.scalar_load_sources |= step.reads.sgprs;
        } else if format.is_vector_alu() {
            self.has_scalar_read_exec &= step.writes.sgprs == 0;
            self.is_after_cmpx = step.is_cmpx();
        } else if drains[2] || format.is_scalar_alu() && opcode != s_waitcnt_vscnt {
            self.scalar_load_sources = 0;
        }
        self.has_scalar_read_exec &= !step.waits_for(Dependency::ScalarResults);
        self.has_scalar_read_exec |= format.is_scalar_alu() && step.reads.sgprs & EXEC != 0;
        self.is_after_writelane = opcode == v_writelane_b32;
    }

    fn merge(&mut self, other: &Self) {
        merge_each(&mut self.memory_sources, &other.memory_sources);
        merge_each(&mut self.accessed, &other.accessed);
        merge_each(&mut self.accessed_before_branch, &other.accessed_before_branch);
        self.scalar_load_sources |= other.scalar_load_sources;
        self.has_scalar_read_exec |= other.has_scalar_read_exec;
        self.is_after_cmpx |= other.is_after_cmpx;
        self.is_after_writelane |= other.is_after_writelane;
    }
}
