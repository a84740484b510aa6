//! gfx1201, where a new value of an SGPR that the vector unit has ever read can be missed by the next reader.

use super::rdna3::Rdna3;
use super::{Dependency, Step, Tracker, merge_each, remember};
use crate::back::amd::isa::{Format, Instruction, Machine, Reg};

const VCC: u128 = 3 << Reg::VCC.0;
/// All but m0, null and exec.
const AT_RISK: u128 = (1 << Reg::M0.0) - 1;
const EVEN: u128 = u128::MAX / 3;
/// The scalar instructions after which a write by the scalar unit is safe to read.
const DISTANCE: usize = 11;

#[derive(Clone, Default, PartialEq)]
pub struct Rdna4 {
    /// What it has in common with gfx1100.
    older: Rdna3,
    /// Whole pairs.
    read_by_vector: u128,
    /// Which of those each recent scalar instruction has written, the latest first.
    written_by_scalar: [u128; DISTANCE],
    written_by_vector: u128,
}

impl Tracker for Rdna4 {
    fn separator(&self, next: &Step, machine: Machine) -> Option<Instruction> {
        let is_vector = next.format().is_vector_alu();
        let read = if is_vector || next.format().is_scalar_alu() { next.reads.sgprs } else { 0 };
        let by_vector = if is_vector { read & self.written_by_vector } else { 0 };
        let needs = [
            (Dependency::ScalarResults, self.written_by_scalar.iter().any(|written| written & read != 0)),
            (Dependency::VectorVcc, by_vector & VCC != 0),
            (Dependency::VectorSgprs, by_vector & !VCC != 0),
        ];
        let waits = needs.into_iter().filter(|&(_, is_needed)| is_needed).map(|(dependency, _)| dependency.wait());
        let joined = waits.reduce(|all, wait| all.with_immediate(all.immediate & wait.immediate));
        joined.or_else(|| self.older.separator(next, machine))
    }

    fn pass(&mut self, step: &mut Step, machine: Machine) {
        let format = step.format();
        // These wait by themselves for what the vector unit writes to vcc, or to all other SGPRs.
        let touched = match format {
            _ if format == Format::Smem || format.is_vector_memory() => AT_RISK,
            _ if format.is_scalar_alu() => (step.reads.sgprs | step.writes.sgprs) & ((4 << Reg::VCC.0) - 1),
            _ => 0,
        };
        if step.waits_for(Dependency::VectorVcc) || touched & VCC != 0 {
            self.written_by_vector &= !VCC;
        }
        if step.waits_for(Dependency::VectorSgprs) || touched & !VCC != 0 {
            self.written_by_vector &= VCC;
        }
        if step.waits_for(Dependency::ScalarResults) {
            self.written_by_scalar = [0; DISTANCE];
        } else if format.is_scalar_alu() {
            remember(&mut self.written_by_scalar, step.writes.sgprs & self.read_by_vector);
        } else if format.is_vector_alu() {
            let read = step.reads.sgprs & AT_RISK;
            self.read_by_vector |= ((read | read >> 1) & EVEN) * 3;
            self.written_by_vector |= step.writes.sgprs & self.read_by_vector;
        }
        self.older.pass(step, machine);
    }

    fn merge(&mut self, other: &Self) {
        self.older.merge(&other.older);
        self.read_by_vector |= other.read_by_vector;
        merge_each(&mut self.written_by_scalar, &other.written_by_scalar);
        self.written_by_vector |= other.written_by_vector;
    }
}
