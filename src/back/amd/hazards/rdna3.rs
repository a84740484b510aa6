//! gfx1100, where results of the vector unit can be read before they are there. Its successors keep some of that.

use super::{Dependency, EXEC, Step, Tracker, Vgprs, merge_each, remember};
use crate::back::amd::isa::{Format, Generation, Instruction, Machine, Reg, Traits, Type};

const VCC: u128 = 3 << Reg::VCC.0;

/// The vector arithmetic that may be unfinished. Histories and bit masks count such instructions, the latest first.
#[derive(Clone, Default, PartialEq)]
struct InFlight {
    written: [Vgprs; 8],
    touched: [Vgprs; 15],
    /// The results of the last transcendental, and of the one before it.
    transcendental_results: [[Vgprs; 6]; 2],
    transcendentals: u16,
    /// Bit `n` is set if the scalar unit wrote exec before the last `n`.
    exec_writes: u8,
}

#[derive(Clone, Default, PartialEq)]
pub struct Rdna3 {
    in_flight: InFlight,
    /// By `Step::memory_kind`, the VGPRs that an access may still be using.
    memory_operands: [Vgprs; 3],
    /// In wave64, the lane masks that the vector unit may still be reading, and those that each unit has overwritten
    /// meanwhile.
    masks: u128,
    overwritten_by_scalar: u128,
    overwritten_by_vector: u128,
    is_after_cmpx: bool,
    /// The result of the last vector instruction, if that multiplied matrices.
    product: Vgprs,
}

/// Whether the second half of a wave64 can see other registers than the first did.
fn runs_halves_apart(machine: Machine) -> bool {
    machine.wave_size == 64 && machine.generation < Generation::Gfx1201
}

impl InFlight {
    /// Whether two of the VGPRs were written shortly before and after a change of exec.
    fn straddles_exec_write(&self, read: Vgprs) -> bool {
        let is_read = |age: &usize| self.written[*age].meets(read);
        let has_partner = |later: usize| {
            let is_between = |earlier: usize| (later + 1..=earlier).any(|age| self.exec_writes >> age & 1 != 0);
            (later + 1..=later + 3).filter(is_read).any(is_between)
        };
        self.exec_writes != 0 && (0..5).filter(is_read).any(has_partner)
    }

    fn add(&mut self, step: &Step) {
        let is_transcendental = step.instruction.opcode.is(Traits::TRANSCENDENTAL);
        remember(&mut self.written, step.writes.vgprs);
        remember(&mut self.touched, step.reads.vgprs | step.writes.vgprs);
        if is_transcendental {
            remember(&mut self.transcendental_results, Default::default());
        }
        let [last, before] = &mut self.transcendental_results;
        remember(last, if is_transcendental { step.writes.vgprs } else { Vgprs::default() });
        remember(before, Vgprs::default());
        self.transcendentals = self.transcendentals << 1 | u16::from(is_transcendental);
        self.exec_writes <<= 1;
    }

    /// How many instructions may be unfinished when something outside the vector unit overwrites `vgprs`.
    fn allowed_before_write(&self, vgprs: Vgprs) -> usize {
        let ages = || (0..self.touched.len()).filter(|&age| self.touched[age].meets(vgprs));
        // Transcendentals finish out of order, so then the count proves nothing.
        let is_unordered = ages().any(|age| self.transcendentals.trailing_zeros() as usize <= age);
        if is_unordered { 0 } else { ages().next().unwrap_or(self.touched.len()) }
    }
}

impl Rdna3 {
    fn follow_masks(&mut self, step: &Step, machine: Machine) {
        let instruction = &step.instruction;
        let written = step.writes.sgprs;
        if step.waits_for(Dependency::ScalarResults) {
            self.overwritten_by_scalar = 0;
        }
        if step.waits_for(Dependency::VectorVcc) {
            self.overwritten_by_vector &= !VCC;
        }
        if step.waits_for(Dependency::VectorSgprs) {
            self.overwritten_by_vector &= VCC;
        }
        if step.format().is_scalar_alu() {
            self.overwritten_by_scalar |= self.masks & written;
        } else if step.format().is_vector_alu() {
            // A later read of an SGPR waits for the earlier one.
            if step.reads.sgprs & !EXEC != 0 {
                self.masks = 0;
            }
            self.overwritten_by_vector |= self.masks & written;
            if instruction.opcode.is(Traits::READS_VCC) {
                self.masks |= VCC;
            } else if instruction.opcode.sources().get(2) == Some(&Type::Mask) {
                self.masks |= step.source(2, machine).sgprs & !EXEC;
            }
        }
    }
}

impl Tracker for Rdna3 {
    fn separator(&self, next: &Step, machine: Machine) -> Option<Instruction> {
        let format = next.format();
        let read = next.reads.vgprs;
        let is_early = || {
            let transcendentals = self.in_flight.transcendental_results.as_flattened();
            machine.generation == Generation::Gfx1100 && transcendentals.iter().any(|results| results.meets(read))
                || runs_halves_apart(machine) && self.in_flight.straddles_exec_write(read)
        };
        let sgprs = if format.is_scalar_alu() || format.is_vector_alu() { next.reads.sgprs } else { 0 };
        if sgprs & self.overwritten_by_scalar != 0 {
            Some(Dependency::ScalarResults.wait())
        } else if sgprs & self.overwritten_by_vector & VCC != 0 {
            Some(Dependency::VectorVcc.wait())
        } else if sgprs & self.overwritten_by_vector != 0 {
            Some(Dependency::VectorSgprs.wait())
        } else if format.is_vector_alu() && is_early() {
            Some(Dependency::VectorResults.wait())
        } else if format == Format::Ldsdir && self.memory_operands.iter().any(|used| used.meets(next.writes.vgprs)) {
            Some(Dependency::MemorySources.wait())
        } else if next.instruction.opcode.is(Traits::MATRIX)
            && (0..2).any(|index| next.source(index, machine).vgprs.meets(self.product))
        {
            Some(Instruction::new(crate::back::amd::isa::Opcode::v_nop, &[], &[]))
        } else {
            next.move_before_permlane().filter(|_| self.is_after_cmpx)
        }
    }

    fn pass(&mut self, step: &mut Step, machine: Machine) {
        let format = step.format();
        if runs_halves_apart(machine) {
            self.follow_masks(step, machine);
        }
        for (operands, drains) in self.memory_operands.iter_mut().zip(step.drains(machine)) {
            if drains || format.is_vector_alu() || format == Format::Exp || step.waits_for(Dependency::MemorySources) {
                *operands = Vgprs::default();
            }
        }
        let mut settles = format == Format::Exp || step.waits_for(Dependency::VectorResults);
        if format.is_vector_alu() {
            self.in_flight.add(step);
            self.is_after_cmpx = step.is_cmpx();
            self.product =
                if step.instruction.opcode.is(Traits::MATRIX) { step.writes.vgprs } else { Vgprs::default() };
        } else if format == Format::Ldsdir {
            step.instruction.immediate = self.in_flight.allowed_before_write(step.writes.vgprs) as i32;
            settles = step.instruction.immediate == 0;
        } else if let Some(kind) = step.memory_kind() {
            self.memory_operands[kind] |= step.reads.vgprs | step.writes.vgprs;
            settles = true;
        } else if step.writes.sgprs & EXEC != 0 {
            self.in_flight.exec_writes |= 1;
        }
        if settles {
            self.in_flight = InFlight::default();
            self.overwritten_by_vector = 0;
        }
    }

    fn merge(&mut self, other: &Self) {
        let ours = &mut self.in_flight;
        let theirs = &other.in_flight;
        merge_each(&mut ours.written, &theirs.written);
        merge_each(&mut ours.touched, &theirs.touched);
        merge_each(ours.transcendental_results.as_flattened_mut(), theirs.transcendental_results.as_flattened());
        ours.transcendentals |= theirs.transcendentals;
        ours.exec_writes |= theirs.exec_writes;
        merge_each(&mut self.memory_operands, &other.memory_operands);
        self.masks |= other.masks;
        self.product |= other.product;
        self.overwritten_by_scalar |= other.overwritten_by_scalar;
        self.overwritten_by_vector |= other.overwritten_by_vector;
        self.is_after_cmpx |= other.is_after_cmpx;
    }
}
