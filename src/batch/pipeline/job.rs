//! One unit's way through the passes: where it is, and what has been recorded of it.

use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;

use super::tools::Tools;
use super::{Options, PassRecord, Program, Snapshot};
use crate::batch::recovery::Mark;
use crate::batch::units::guarded;
use crate::error::{Error, Result};
use crate::ir::{self, Function, Shader};
use crate::opt::{self, LoopRecord};
use crate::target::amd::{self, isa::Machine};
use crate::target::spirv::disassemble;
use crate::target::{Output, Target};
use crate::work;

/// A stretch of the pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Read,
    Optimize,
    Amd,
    Spirv,
    /// The unit has failed or is done, or the entity has none.
    None,
}

/// What the passes so far have recorded.
#[derive(Clone, Default)]
pub struct Books {
    pub passes: Vec<PassRecord>,
    /// Each rule that has fired, and how often.
    pub rule_firings: Vec<(u32, u32)>,
    pub pass_firings: [u32; opt::PASSES.len()],
    pub loops: Vec<LoopRecord>,
    pub snapshots: Vec<Snapshot>,
}

#[derive(Component)]
pub struct Job {
    pub options: Arc<Options>,
    pub target: Target,
    pub subgroup_size: Option<u32>,
    pub part: Part,
    pub mark: Mark,
    pub result: Result<Output>,
    pub books: Books,
    /// The combines that fired, with counts.
    pub combines: Vec<(usize, u32)>,
    pub cpu_time: Duration,
    /// Whether a pass was cut short, and so may have left the entity's buffers in any state.
    pub has_unwound: bool,
}

/// What a pass has left.
pub enum Left<'a> {
    Ir(&'a Shader, &'a Function),
    Machine(&'a amd::Program),
    /// The job's output.
    Spirv,
}

impl Job {
    pub fn new(options: Arc<Options>) -> Self {
        Job {
            options,
            target: Target::Spirv,
            subgroup_size: None,
            part: Part::None,
            mark: Mark::default(),
            result: Ok(Output::default()),
            books: Books::default(),
            combines: Vec::new(),
            cpu_time: Duration::ZERO,
            has_unwound: false,
        }
    }

    pub fn machine(&self, shader: &Shader) -> Machine {
        let Target::Amd(generation) = self.target else { unreachable!("only AMD's passes ask") };
        self.options.machine(generation, shader, self.subgroup_size)
    }

    /// Runs a pass if the unit is in its part of the pipeline, and keeps the books on it. A panic costs this unit alone.
    #[inline]
    pub fn run<'a>(
        &mut self,
        part: Part,
        name: &'static str,
        tools: &mut Tools,
        pass: impl FnOnce(&mut Job, &mut Tools) -> Result<Left<'a>>,
    ) {
        if self.part == part {
            let mut pass = Some(pass);
            self.run_pass(name, tools, &mut |job, tools| pass.take().expect("it is called once")(job, tools));
        }
    }

    /// It is not generic, so that all passes share its code in the cache.
    fn run_pass<'a>(
        &mut self,
        name: &'static str,
        tools: &mut Tools,
        pass: &mut dyn FnMut(&mut Job, &mut Tools) -> Result<Left<'a>>,
    ) {
        self.mark.set();
        let (spent, nanoseconds) =
            self.books.passes.iter().fold((0, 0), |(work, time), pass| (work + pass.work, time + pass.nanoseconds));
        let deadline = self.options.deadline().map(|deadline| deadline.sooner_by(Duration::from_nanos(nanoseconds)));
        self.has_unwound = true;
        let result = guarded(|| {
            work::metered(deadline, || {
                work::spend(spent as usize);
                let result = pass(self, tools).map(|left| (self.size(&left), left));
                work::spend(result.as_ref().map_or(0, |&(size, _)| size));
                self.has_unwound = false;
                result
            })
        });
        let (wall_time, cpu_time) = tools.clock.lap();
        self.cpu_time += cpu_time;
        self.books.passes.push(PassRecord {
            name,
            nanoseconds: wall_time.as_nanos() as u64,
            size: result.as_ref().map_or(0, |&(size, _)| size as u32),
            work: work::spent() - spent,
        });
        if let Err(error) = result.and_then(|(_, left)| self.inspect(name, &left, tools)) {
            (self.result, self.part) = (Err(error), Part::None);
        }
        if self.has_unwound {
            *tools = Tools::new(&self.options);
        }
    }

    fn size(&self, left: &Left) -> usize {
        match left {
            Left::Ir(_, function) => function.len(),
            Left::Machine(program) => program.instructions.len(),
            Left::Spirv => self.result.as_ref().map_or(0, |output| output.statistics.instructions as usize),
        }
    }

    /// Takes the snapshot and runs the validator, if they are wanted. Their time is the unit's, and no pass's.
    #[inline]
    fn inspect(&mut self, pass: &'static str, left: &Left, tools: &mut Tools) -> Result<()> {
        let validates = self.options.validate || cfg!(debug_assertions);
        if !(self.options.snapshots || validates) {
            return Ok(());
        }
        let result = guarded(|| {
            if self.options.snapshots {
                self.books.snapshots.push(Snapshot { pass, program: self.snapshot(left) });
            }
            let broken =
                |(value, fault)| Error::internal(format!("the pass `{pass}` broke the IR at {value:?}: {fault}"));
            match left {
                Left::Ir(shader, function) if validates => ir::validate(shader, function).map_err(broken),
                _ => Ok(()),
            }
        });
        self.cpu_time += tools.clock.lap().1;
        result
    }

    fn snapshot(&self, left: &Left) -> Program {
        match (left, &self.result) {
            (&Left::Ir(shader, function), _) => Program::Ir(shader.clone().into(), function.clone().into()),
            (Left::Machine(program), _) if !self.options.ir_snapshots_only => Program::Machine(program.text()),
            (Left::Spirv, Ok(output)) if !self.options.ir_snapshots_only => {
                Program::Machine(disassemble(&output.code).unwrap_or_else(|error| error.message))
            }
            _ => Program::Machine(String::new()),
        }
    }
}
