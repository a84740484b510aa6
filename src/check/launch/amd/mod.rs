//! Plays the driver and the fixed-function hardware around the AMD emulator.
//!
//! [`tables`] writes what the driver would put into memory, [`arguments`] fills a wave's registers, and [`exports`]
//! reads its results. [`ngg`] has the groups that export from gfx1010 on. [`tessellation`], [`geometry`] and [`mesh`]
//! also stand in for the stages before and after theirs, and [`rays`] for the rest of a ray tracing pipeline.

mod arguments;
mod exports;
mod geometry;
mod interlock;
mod mesh;
mod ngg;
mod rays;
mod tables;
mod tessellation;

pub use tables::has_fixed_descriptors;

use super::{Engine, Fault, Launch, Outcome, WaveStart, Work};
use crate::back::Output;
use crate::back::amd::Executable;
use crate::back::amd::abi::{Abi, Argument};
use crate::back::amd::isa::{Generation, Machine};
use crate::back::amd::stage::HardwareStage;
use crate::check::amd::{self, Coherent, DecodedProgram, Emulator, FaultKind, Resources, Wave};
use crate::ir::{Shader, Stage};
use tables::Tables;

/// AMD machine code, ready to run.
pub struct Emulated<'a> {
    shader: &'a Shader,
    abi: &'a Abi,
    machine: Machine,
    program: DecodedProgram,
    copy: Option<Box<Emulated<'a>>>,
    /// What `Argument::FrontFace` holds on a back face.
    pub back_face: u32,
    /// Whether each access to coherent memory must go past the caches.
    pub checks_coherence: bool,
    /// Whether exports must wait for the stores to the attribute ring.
    pub checks_ring_order: bool,
    pub keeps_time: bool,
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

    pub fn of_executable(shader: &'a Shader, Executable { code, abi, copy }: &'a Executable) -> Result<Self, Fault> {
        let &Abi { sgprs, vgprs, shared_vgprs, lds, denormals, .. } = abi;
        let scratch = abi.scratch + rays::stack_size(shader, abi.stack_frame);
        let program = DecodedProgram::new(code, Resources { sgprs, vgprs, shared_vgprs, lds, scratch, denormals })?;
        let copy = copy.as_ref().map(|copy| Self::of_executable(shader, copy).map(Box::new)).transpose()?;
        Ok(Self {
            shader,
            abi,
            machine: code.machine,
            program,
            copy,
            back_face: (-1f32).to_bits(),
            checks_coherence: true,
            checks_ring_order: true,
            keeps_time: false,
        })
    }

    fn hardware_stage(&self) -> HardwareStage {
        match self.copy {
            Some(_) => HardwareStage::Geometry { is_merged: self.machine.generation >= Generation::Gfx900 },
            // A copy shader exports, and has no mask for its lanes.
            None if self.shader.stage == Stage::Geometry && self.abi.register(Argument::VertexId).is_some() => {
                HardwareStage::Vertex
            }
            None => HardwareStage::of(self.machine.generation, self.shader.stage),
        }
    }

    /// Runs a group. `own` gives the arguments that are particular to it.
    fn run_waves(&self, run: &mut Run, starts: &[WaveStart], own: OwnArguments) -> Result<Vec<Wave>, Fault> {
        let mut waves: Vec<Wave> = starts.iter().map(|start| self.start_wave(run, start, own)).collect();
        run.emulator.run_workgroup(&mut waves, &mut run.outcome.memory)?;
        Ok(waves)
    }

    fn run_workgroup(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        match self.shader.stage {
            _ if let Work::Rays(rays) = &run.launch.work => self.run_rays(run, rays, &starts[0]),
            Stage::TessellationControl => self.run_control(run, starts),
            Stage::Geometry => self.run_geometry(run, starts),
            Stage::Task => self.run_task(run, starts),
            Stage::Mesh => self.run_mesh(run, starts[0].workgroup),
            Stage::Compute => self.run_waves(run, starts, &|_, _, _| None).map(drop),
            _ => {
                let mut waves = self.run_waves(run, starts, &|_, _, _| None)?;
                self.collect(run, &mut waves[0], &starts[0])
            }
        }
    }
}

/// The value of an argument in a lane of a wave.
type OwnArguments<'a> = &'a dyn Fn(Argument, &WaveStart, usize) -> Option<u32>;

/// One launch under way.
struct Run<'a> {
    launch: &'a Launch,
    tables: Tables,
    emulator: Emulator<'a>,
    outcome: Outcome,
}

impl Run<'_> {
    /// Gives the outputs of so many vertices as `gather` collects them, apart from those of the launch.
    fn apart(&mut self, count: usize, gather: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<Outcome, Fault> {
        let mut vertices = Outcome { alive: vec![false; count], ..Outcome::default() };
        let mut swap = |outcome: &mut Outcome| {
            std::mem::swap(&mut outcome.outputs, &mut vertices.outputs);
            std::mem::swap(&mut outcome.alive, &mut vertices.alive);
        };
        swap(&mut self.outcome);
        let result = gather(self);
        swap(&mut self.outcome);
        result.map(|()| vertices)
    }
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
        emulator.cycles = self.keeps_time.then_some(0);
        if self.checks_coherence {
            emulator.coherent = coherent_memory(launch);
        }
        let mut run = Run { launch, tables, emulator, outcome };
        if let Work::Points { patches, .. } = &launch.work {
            run.write_patches(patches);
        }
        let mut workgroups = launch.work.workgroups(self.shader, self.machine.wave_size);
        let result = match self.hardware_stage() == HardwareStage::Ngg && self.shader.stage.shades_vertices() {
            true => self.run_ngg(&mut run, &Vec::from_iter(workgroups.flatten())),
            false => workgroups.try_for_each(|starts| self.run_workgroup(&mut run, &starts)),
        };
        let Run { tables, emulator, mut outcome, .. } = run;
        outcome.memory.global.unmap(tables.base, 1 << 32);
        outcome.executed = emulator.executed.into_iter().map(u32::from).collect();
        Outcome {
            fault: result.err(),
            steps: budget - emulator.budget,
            cycles: emulator.cycles.unwrap_or(0),
            ..outcome
        }
    }
}
