//! Puts `s_clause` before each run of loads that the hardware can issue together.
//!
//! A clause may hold nothing but its loads, so this comes after all that adds waits and hints.

use super::assemble::Assembler;
use super::isa::{Format, Generation, Instruction, Machine, Opcode, Traits};
use crate::ir::Location;
use crate::support::error::Result;

pub struct Clauses {
    machine: Machine,
    assembler: Assembler,
    /// The run so far. Each load comes with its line, if that is another than the one before.
    loads: Vec<(Instruction, Option<Location>)>,
    next_location: Option<Location>,
}

/// Loads can share a clause if this is the same for them.
#[inline]
fn kind(instruction: &Instruction, machine: Machine) -> Option<(Format, usize)> {
    let opcode = instruction.opcode;
    let format = opcode.format();
    let is_load = (format == Format::Smem || format.is_vector_memory())
        && instruction.results[0].is_some()
        && !opcode.writes_memory()
        && !opcode.is(Traits::RAY);
    let may_hang = || machine.generation == Generation::Gfx1010 && instruction.has_scattered_address();
    // Images that are sampled have one more source than those that are fetched from.
    (is_load && machine.generation.limits().clause > 0 && !may_hang()).then(|| (format, opcode.sources().len()))
}

impl Clauses {
    pub fn new(machine: Machine) -> Self {
        Self { machine, assembler: Assembler::new(machine), loads: Vec::new(), next_location: None }
    }

    pub fn locate(&mut self, location: Location) {
        self.next_location = Some(location);
    }

    #[inline]
    pub fn push(&mut self, instruction: &Instruction) -> Result<()> {
        let Some(own) = kind(instruction, self.machine) else { return self.assembler()?.push(instruction) };
        let is_full = self.loads.len() == self.machine.generation.limits().clause;
        if is_full || self.loads.last().is_some_and(|(last, _)| kind(last, self.machine) != Some(own)) {
            self.end_run()?;
        }
        self.loads.push((*instruction, self.next_location.take()));
        Ok(())
    }

    /// For anything but a load. That ends the run.
    #[inline]
    pub fn assembler(&mut self) -> Result<&mut Assembler> {
        if !self.loads.is_empty() {
            self.end_run()?;
        }
        if let Some(location) = self.next_location.take() {
            self.assembler.locate(location);
        }
        Ok(&mut self.assembler)
    }

    pub fn into_assembler(mut self) -> Result<Assembler> {
        self.end_run()?;
        Ok(self.assembler)
    }

    fn end_run(&mut self) -> Result<()> {
        let count = self.loads.len() as i32;
        for (index, (load, location)) in self.loads.iter().enumerate() {
            location.iter().for_each(|&location| self.assembler.locate(location));
            if index == 0 && count > 1 {
                self.assembler.push(&Instruction::new(Opcode::s_clause, &[], &[]).with_immediate(count - 1))?;
            }
            self.assembler.push(load)?;
        }
        self.loads.clear();
        Ok(())
    }
}
