//! Takes one function of a module through every pass.

use std::time::{Duration, Instant};

use super::Job;
use crate::analysis::Liveness;
use crate::batch::pipeline::{Options, PassRecord};
use crate::batch::units::thread_time;
use crate::error::{Error, Result};
use crate::front::wasm;
use crate::ir::module::environment;
use crate::ir::{self, Builder, Function};
use crate::opt::{LoopRecord, Optimizer};
use crate::rules::{Phase, Rewriter, Setting, Traits};
use crate::target::x86::{self, Code, Fusions, Thunk, Width};
use crate::work;

pub const PASSES: [&str; 5] = ["read", "optimize", "select", "allocate", "assemble"];

/// Where a function's IR comes from.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    Body(&'a wasm::Body<'a>),
    Ir(&'a Function),
    Thunk(Thunk),
}

/// What became of one function.
#[derive(Default)]
pub struct Finished {
    pub code: Code,
    /// The IR after each of the first two passes, if snapshots were asked for.
    pub snapshots: Vec<Function>,
    pub loops: Vec<LoopRecord>,
    pub cpu_time: Duration,
}

/// One thread's buffers, and its totals for the module under way.
#[derive(Default)]
pub struct Worker {
    reader: wasm::Reader,
    builder: Builder,
    optimizer: Optimizer,
    function: Function,
    liveness: Liveness,
    backend: x86::Backend,
    /// By pass: time, size and work.
    totals: [(u64, u32, u64); PASSES.len()],
}

impl Worker {
    pub fn new(options: &Options) -> Self {
        let mut worker = Worker::default();
        worker.builder.optimizing = !options.unoptimized;
        if options.runs("rules") {
            worker.builder.simplifier = Some(Box::new(Rewriter::new(options.rule_set(), &options.disabled)));
        }
        worker.optimizer.describes_loops = options.describe_loops;
        worker.optimizer.disabled.clone_from(&options.disabled);
        worker.backend.selection.fusions = Fusions::new(|name| !options.runs("combine") || !options.runs(name));
        worker
    }

    fn rewriter(&mut self) -> Option<&mut Rewriter> {
        (self.builder.simplifier.as_deref_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// Adds this worker's share to the module's. `firings` has each fusion, then each rule.
    pub fn hand_over(&mut self, passes: &mut [PassRecord], firings: &mut [u32]) {
        for (pass, (nanoseconds, size, work)) in passes.iter_mut().zip(std::mem::take(&mut self.totals)) {
            (pass.nanoseconds, pass.size) = (pass.nanoseconds + nanoseconds, pass.size + size);
            pass.work += work;
        }
        let fusions = (0..).zip(std::mem::take(&mut self.backend.selection.fusions.counts));
        let rules = self.rewriter().into_iter().flat_map(Rewriter::take_firings);
        for (index, count) in fusions.chain(rules.map(|(rule, count)| (x86::FUSION_NAMES.len() + rule as usize, count)))
        {
            firings[index] += count;
        }
    }

    pub fn compile(&mut self, job: &Job, task: Task) -> Result<Finished> {
        let Job { options, machine, module, layout, .. } = *job;
        let (started, mut clock, mut finished) = (thread_time(), Instant::now(), Finished::default());
        let mut spent = 0;
        let mut close = |worker: &mut Self, pass: usize, size: usize| {
            work::spend(size);
            let (total, now) = (&mut worker.totals[pass], Instant::now());
            total.0 += (now - std::mem::replace(&mut clock, now)).as_nanos() as u64;
            total.1 += size as u32;
            total.2 += work::spent() - std::mem::replace(&mut spent, work::spent());
        };
        if let Some(rewriter) = self.rewriter() {
            let allows: fn(_, _, _) -> _ = match machine.width {
                Width::Bits64 => |op, bits, operand_bits| x86::is_native(Width::Bits64, op, bits, operand_bits),
                Width::Bits32 => |op, bits, operand_bits| x86::is_native(Width::Bits32, op, bits, operand_bits),
            };
            rewriter.setting = Setting { phase: Phase::Main, traits: Traits::X86, allows };
        }

        let signature = match task {
            Task::Body(body) => {
                self.reader.read(module, body, &mut self.builder, &mut self.function)?;
                module.signature(body.index())
            }
            Task::Ir(function) => {
                self.function.clone_from(function);
                module.signature(0)
            }
            Task::Thunk(thunk) => thunk.build(module, &mut self.builder, &mut self.function),
        };
        self.check(options, PASSES[0], &mut finished)?;
        close(self, 0, self.function.len());

        if options.unoptimized {
            self.liveness.compute(&self.function);
        } else {
            self.optimizer.run_on_module(&environment(), &mut self.function, &mut self.liveness, &mut self.builder)?;
            finished.loops = std::mem::take(&mut self.optimizer.loops);
        }
        self.check(options, PASSES[1], &mut finished)?;
        close(self, 1, self.function.len());

        if !options.front_end_only {
            let (function, liveness) = (&self.function, &self.liveness);
            let size = self.backend.select(x86::Source { machine, module, layout, signature, function, liveness })?;
            close(self, 2, size);
            let size = self.backend.allocate();
            close(self, 3, size);
            finished.code = self.backend.assemble();
            close(self, 4, finished.code.figures.instructions as usize);
        }
        Ok(Finished { cpu_time: thread_time() - started, ..finished })
    }

    /// Closes a pass over the IR.
    fn check(&mut self, options: &Options, pass: &str, finished: &mut Finished) -> Result<()> {
        self.rewriter().map_or(Ok(()), Rewriter::check_progress)?;
        if options.validate || cfg!(debug_assertions) {
            let broken =
                |(value, fault)| Error::internal(format!("the pass `{pass}` broke the IR at {value:?}: {fault}"));
            ir::validate(&environment(), &self.function).map_err(broken)?;
        }
        finished.snapshots.extend(options.snapshots.then(|| self.function.clone()));
        Ok(())
    }
}
