//! Plays the driver and the fixed-function hardware around the AMD emulator.
//!
//! [`tables`] writes what the driver would put into memory, [`arguments`] fills a wave's registers, and [`exports`]
//! reads its results. [`ngg`] has what only vertex shaders from gfx1010 on need.

mod arguments;
mod exports;
mod ngg;
mod tables;

pub use tables::has_fixed_descriptors;

use super::{Engine, Fault, Launch, Outcome, WaveStart, Work};
use crate::back::Output;
use crate::back::amd::Executable;
use crate::back::amd::abi::Abi;
use crate::back::amd::isa::Machine;
use crate::check::amd::{self, Coherent, DecodedProgram, Emulator, FaultKind, Resources, Wave};
use crate::ir::{Shader, Stage};
use tables::Tables;

/// AMD machine code, ready to run.
pub struct Emulated<'a> {
    shader: &'a Shader,
    abi: &'a Abi,
    machine: Machine,
    program: DecodedProgram,
    /// What `Argument::FrontFace` holds on a back face.
    pub back_face: u32,
    /// Whether each access to coherent memory must go past the caches.
    pub checks_coherence: bool,
}

impl From<amd::Fault> for Fault {
    fn from(fault: amd::Fault) -> Self {
        match fault.kind {
            FaultKind::Budget => Self::Budget,
            FaultKind::Unsupported => Self::Unsupported(fault.message),
            _ => Self::Error(fault.message),
        }
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Error(reason.into()))
}

impl<'a> Emulated<'a> {
    /// `output` must have been compiled with `Options::snapshots`. Fails if an instruction is illegal.
    pub fn new(shader: &'a Shader, output: &'a Output) -> Result<Self, Fault> {
        Executable::of(output).map_or_else(|| refuse("it is not AMD code"), |it| Self::of_executable(shader, it))
    }

    pub fn of_executable(shader: &'a Shader, Executable { code, abi }: &'a Executable) -> Result<Self, Fault> {
        let &Abi { sgprs, vgprs, shared_vgprs, lds, scratch, denormals, .. } = abi;
        let program = DecodedProgram::new(code, Resources { sgprs, vgprs, shared_vgprs, lds, scratch, denormals })?;
        Ok(Self { shader, abi, machine: code.machine, program, back_face: (-1f32).to_bits(), checks_coherence: true })
    }

    fn is_ngg(&self) -> bool {
        self.machine.generation.limits().ngg && self.shader.stage == Stage::Vertex
    }

    fn run_workgroup(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let mut waves: Vec<Wave> = starts.iter().map(|start| self.start_wave(run, start)).collect();
        run.emulator.run_workgroup(&mut waves, &mut run.outcome.memory)?;
        match run.launch.work {
            Work::Dispatch(_) => Ok(()),
            _ => self.collect(run, &mut waves[0], &starts[0]),
        }
    }
}

/// One launch under way.
struct Run<'a> {
    launch: &'a Launch,
    tables: Tables,
    emulator: Emulator<'a>,
    outcome: Outcome,
}

fn coherent_memory(launch: &Launch) -> Coherent {
    let mut coherent = Coherent::default();
    for element in launch.bindings.values().flatten().filter(|element| element.is_coherent) {
        coherent.buffers.extend((element.buffer.size > 0).then_some(element.buffer.address));
        coherent.images.extend(element.image);
    }
    coherent
}

impl Engine for Emulated<'_> {
    fn run(&self, launch: &Launch) -> Outcome {
        self.run_for(launch, launch.budget)
    }
}

impl Emulated<'_> {
    /// With another budget than the launch's own.
    pub fn run_for(&self, launch: &Launch, budget: u64) -> Outcome {
        let mut outcome = Outcome::start(launch);
        let tables = self.write_tables(launch, &mut outcome.memory);
        let mut emulator = Emulator::new(&self.program, budget);
        // Whether the source may store an undefined value is for the interpreter to say.
        emulator.allow_undefined_output = true;
        if self.checks_coherence {
            emulator.coherent = coherent_memory(launch);
        }
        let mut run = Run { launch, tables, emulator, outcome };
        let mut workgroups = launch.work.workgroups(self.shader.workgroup_invocations(), self.machine.wave_size);
        let result = match self.is_ngg() {
            true => self.run_ngg(&mut run, &Vec::from_iter(workgroups.flatten())),
            false => workgroups.try_for_each(|starts| self.run_workgroup(&mut run, &starts)),
        };
        let Run { tables, emulator, mut outcome, .. } = run;
        outcome.memory.global.unmap(tables.base, 1 << 32);
        outcome.executed = emulator.executed.into_iter().map(u32::from).collect();
        Outcome { fault: result.err(), steps: budget - emulator.budget, ..outcome }
    }
}
