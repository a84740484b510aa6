//! A strict emulator of encoded GCN and RDNA programs. `docs/emulator.md` lists what it checks and what it assumes.
//!
//! A [`DecodedProgram`] is decoded and checked once. The caller makes each [`Wave`] of a workgroup, fills in the registers
//! that the hardware would, and hands them to [`Emulator::run_workgroup`]. Waves run one after another from barrier to
//! barrier. Every instruction takes effect at once; `waits` and `hazards` check that the program doesn't rely on that.
//!
//! The semantics follow AMD's manuals. They share nothing with the IR's evaluator but the approximate primitives.

mod arithmetic;
mod buffer;
pub mod descriptor;
mod float;
mod graphics;
mod hazards;
mod image;
mod integer;
mod lanes;
mod lds;
mod matrix;
mod memory;
mod program;
mod scalar;
mod scalar_float;
mod sequences;
#[cfg(test)]
mod tests;
mod vector;
mod waits;
mod wave;

use std::fmt;

pub use graphics::{Attributes, Export};
pub use program::{DecodedProgram, Resources};
pub use wave::{Message, Wave};

use super::memory::Memory;
use super::{lanes_of, whole_quads};
use crate::back::amd::cost::{Clock, Timing};
use crate::back::amd::isa::{Format, Instruction, Machine, Opcode, Traits};
use wave::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The hardware can't run this: a bad encoding, descriptor or jump, or more registers than were declared.
    Illegal,
    /// A value that was never written decided something. The source program may be to blame.
    Undefined,
    Wait,
    Hazard,
    /// The steps ran out.
    Budget,
    /// The hardware has it and the emulator doesn't.
    Unsupported,
}

/// Why a run stopped. The message names the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

type Outcome<T = ()> = Result<T, Fault>;

impl FaultKind {
    #[cold]
    fn because<T>(self, message: impl Into<String>) -> Outcome<T> {
        Err(Fault { kind: self, message: message.into() })
    }
}

pub struct Emulator<'a> {
    program: &'a DecodedProgram,
    /// The instructions that may still run, over all waves and workgroups.
    pub budget: u64,
    /// If time is kept, the cycles that the waves have taken, each as if it were alone.
    pub cycles: Option<u64>,
    /// Whether each instruction has run, a vector one with at least one lane.
    pub executed: Vec<bool>,
    /// Lets undefined values be stored and exported, for a source program that does so.
    pub allow_undefined_output: bool,
    pub coherent: Coherent,
    /// What the stage before has left in LDS for the next workgroup. It is as long as all that the group is given.
    pub lds: Option<Vec<u8>>,
}

/// What other workgroups see or change while the shader runs. No cache near the wave may keep it.
#[derive(Default)]
pub struct Coherent {
    /// By address.
    pub buffers: Vec<u64>,
    pub images: Vec<usize>,
}

/// One instruction at work on one wave.
struct Execution<'a> {
    program: &'a DecodedProgram,
    machine: Machine,
    instruction: &'a Instruction,
    wave: &'a mut Wave,
    exec: u64,
    memory: &'a mut Memory,
    /// The wave's number in its workgroup.
    accessor: u32,
    allow_undefined_output: bool,
    coherent: &'a Coherent,
}

impl<'a> Emulator<'a> {
    pub fn new(program: &'a DecodedProgram, budget: u64) -> Self {
        let executed = vec![false; program.steps.len()];
        let coherent = Coherent::default();
        Self { program, budget, cycles: None, executed, allow_undefined_output: false, coherent, lds: None }
    }

    /// Runs the waves to their end, with fresh shared memory. A fragment wave is a workgroup by itself.
    pub fn run_workgroup(&mut self, waves: &mut [Wave], memory: &mut Memory) -> Outcome {
        let given = self.lds.take();
        memory.begin_workgroup(given.as_ref().map_or(self.program.resources.lds, |bytes| bytes.len() as u32));
        given.inspect(|bytes| memory.shared.bytes_mut(0).copy_from_slice(bytes));
        self.resume(waves, memory)
    }

    /// Runs waves to their end, as part of the workgroup that has run last.
    pub fn resume(&mut self, waves: &mut [Wave], memory: &mut Memory) -> Outcome {
        let mut work = Box::new(vector::Work::new());
        while waves.iter().any(|wave| wave.state != State::Ended) {
            for (accessor, wave) in (0..).zip(&mut *waves).filter(|(_, wave)| wave.state != State::Ended) {
                wave.state = State::Running;
                while wave.state == State::Running {
                    let at = wave.next;
                    self.issue(wave, accessor, memory, &mut work).map_err(|fault| self.program.blame(at, fault))?;
                }
            }
            // A store that was not waited for may land after the barrier, so it still races with what follows.
            let waiting = || waves.iter().filter(|wave| wave.state == State::AtBarrier).map(|wave| &wave.waits);
            if !waiting().any(waits::Waits::is_writing_shared) {
                memory.shared.barrier();
            }
            if !waiting().any(waits::Waits::is_writing_global) {
                memory.global.barrier();
            }
        }
        Ok(())
    }

    /// Runs one instruction, or a pair. The second of a pair reads what was there before the first.
    #[inline]
    fn issue(&mut self, wave: &mut Wave, accessor: u32, memory: &mut Memory, work: &mut vector::Work) -> Outcome {
        let first = self.program.steps.get(wave.next).filter(|step| step.length == 0);
        let Some(result) = first.and_then(|step| step.instruction.results[0]) else {
            return self.step(wave, accessor, memory, work);
        };
        let old = *wave.vector(result);
        self.step(wave, accessor, memory, work)?;
        // The second half stands for the pair.
        self.executed[wave.next - 1] = false;
        let new = std::mem::replace(wave.vector_mut(result), old);
        self.budget += 1;
        self.step(wave, accessor, memory, work)?;
        *wave.vector_mut(result) = new;
        Ok(())
    }

    #[inline]
    fn step(&mut self, wave: &mut Wave, accessor: u32, memory: &mut Memory, work: &mut vector::Work) -> Outcome {
        let program = self.program;
        let at = wave.next;
        let Some(step) = program.steps.get(at) else { return FaultKind::Illegal.because("the wave ran off the code") };
        let Some(budget) = self.budget.checked_sub(1) else { return FaultKind::Budget.because("out of steps") };
        let instruction = &step.instruction;
        let machine = program.machine;
        let exec = wave.exec();
        self.budget = budget;
        self.executed[at] |= exec != 0 || instruction.opcode.format().is_scalar();
        wave.next += 1;
        wave.hazards.issue(step, machine)?;
        wave.waits.issue(program, at, exec)?;

        let shared = step.instruction.results[0]
            .filter(|reg| program.resources.shared_vgprs != 0 && program.shared_vgprs().contains(&reg.index()))
            .map(|reg| (reg, Box::new(*wave.vector(reg))));
        let allow_undefined_output = self.allow_undefined_output;
        let coherent = &self.coherent;
        let mut execution =
            Execution { program, machine, instruction, wave, exec, memory, accessor, allow_undefined_output, coherent };
        match instruction.opcode.format() {
            _ if let Some(twin) = scalar_float::twin(instruction.opcode) => execution.scalar_float(twin, work),
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc => execution.scalar(),
            Format::Sopp => execution.control(step),
            Format::Smem => execution.scalar_load(),
            Format::Valu if lanes::moves_lanes(instruction.opcode) => execution.move_lanes(),
            Format::Vop3p if instruction.opcode.is(Traits::MATRIX) => execution.multiply_matrices(),
            Format::Valu | Format::Vop3p => execution.vector(work),
            Format::Vintrp | Format::Vinterp | Format::Ldsdir => execution.interpolate(),
            Format::Ds => execution.lds(),
            Format::Mubuf | Format::Mtbuf => execution.buffer(),
            Format::Flat | Format::Global | Format::Scratch => execution.flat(),
            Format::Mimg => execution.image(),
            Format::Exp => execution.export(),
        }?;
        if let Some((reg, before)) = shared {
            wave.vector_mut(reg).mirror(&before);
        }
        if let Some(cycles) = self.cycles.as_mut().filter(|_| step.length > 0) {
            let clock = wave.clock.get_or_insert_with(|| Box::new(Clock::new(machine)));
            let before = clock.now();
            clock.issue(instruction, Timing::of(instruction, machine), wave.next != at + 1);
            *cycles += clock.now() - before;
        }
        wave.check_exec()
    }
}

impl Execution<'_> {
    fn opcode(&self) -> Opcode {
        self.instruction.opcode
    }

    fn unsupported<T>(&self) -> Outcome<T> {
        FaultKind::Unsupported.because("the emulator lacks this instruction")
    }
}

/// The low `bits` set.
#[inline]
fn ones(bits: u32) -> u64 {
    !(!0u64).unbounded_shl(bits)
}

#[inline]
fn signed(value: u64, bits: u32) -> i64 {
    (value as i64).unbounded_shl(64 - bits).unbounded_shr(64 - bits)
}
