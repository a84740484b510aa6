//! What the passes share besides the function: the unit's books, and their buffers.

use std::sync::Arc;
use std::time::Instant;

use bevy_ecs::prelude::*;

use super::{Options, PassRecord, Program, Snapshot};
use crate::error::{Error, Result};
use crate::front::spirv;
use crate::ir::{self, Builder, Function, Shader};
use crate::opt::Optimizer;
use crate::rules::{Phase, Rewriter, Setting, Traits};
use crate::target::amd::{self, isa::Machine};
use crate::target::spirv::{self as spirv_target, Writer};
use crate::target::{Output, Target};
use crate::work;

/// The unit under way.
#[derive(Resource)]
pub struct Job {
    pub options: Arc<Options>,
    pub target: Target,
    pub failure: Option<Error>,
    pub output: Output,
    pub passes: Vec<PassRecord>,
    /// The combines that fired, with counts.
    pub firings: Vec<(usize, u32)>,
    pub snapshots: Vec<Snapshot>,
    pub pass_started: Instant,
}

impl Job {
    /// Closes the books on a pass over the IR.
    pub fn record(&mut self, pass: &'static str, result: Result<()>, shader: &Shader, function: &Function) {
        self.close_pass(pass, result, function.len(), || Program::Ir(shader.clone().into(), function.clone().into()));
        if self.failure.is_none() && (self.options.validate || cfg!(debug_assertions)) {
            let broken =
                |(value, fault)| Error::internal(format!("the pass `{pass}` broke the IR at {value:?}: {fault}"));
            self.failure = ir::validate(shader, function).err().map(broken);
        }
    }

    pub fn close_pass(
        &mut self,
        pass: &'static str,
        result: Result<()>,
        size: usize,
        program: impl FnOnce() -> Program,
    ) {
        let started = std::mem::replace(&mut self.pass_started, Instant::now());
        let nanoseconds = (self.pass_started - started).as_nanos() as u64;
        work::spend(size);
        let work = work::spent() - self.passes.iter().map(|earlier| earlier.work).sum::<u64>();
        self.passes.push(PassRecord { name: pass, nanoseconds, size: size as u32, work });
        self.failure = result.err();
        if self.failure.is_none() && self.options.snapshots {
            self.snapshots.push(Snapshot { pass, program: program() });
        }
    }

    pub fn machine(&self, shader: &Shader) -> Machine {
        let Target::Amd(generation) = self.target else { unreachable!("only AMD's passes ask") };
        self.options.machine(generation, shader)
    }
}

/// What the rules of a phase may take for granted about a target.
pub fn traits(target: Target, phase: Phase) -> Traits {
    match target {
        // Every generation fuses at some size, and `amd::rule_filter` keeps the late rules to those.
        Target::Amd(generation) if phase == Phase::Late || generation.limits().fast_fma & 32 != 0 => {
            Traits::AMD | Traits::FAST_FMA
        }
        Target::Amd(_) => Traits::AMD,
        Target::Spirv => Traits::SPIRV,
        Target::X86(_) => Traits::X86,
    }
}

/// Buffers that passes reuse from unit to unit.
#[derive(Default, Resource)]
pub struct Tools {
    pub reader: spirv::Reader,
    pub builder: Builder,
    pub optimizer: Optimizer,
    pub lowering: amd::Lowering,
    pub selection: amd::Selection,
    pub writer: Writer,
}

impl Tools {
    pub fn rewriter(&mut self) -> Option<&mut Rewriter> {
        (self.builder.simplifier.as_deref_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// Runs a pass whose builder applies the rules of one phase.
    pub fn with_rules(&mut self, job: &Job, phase: Phase, pass: impl FnOnce(&mut Tools) -> Result<()>) -> Result<()> {
        let Some(before) = self.rewriter() else { return pass(self) };
        let traits = traits(job.target, phase);
        before.setting = match (job.target, phase) {
            (Target::Spirv, _) => Setting { phase, traits, allows: spirv_target::is_native },
            (Target::Amd(generation), Phase::Late) => Setting { phase, traits, allows: amd::rule_filter(generation) },
            _ => Setting { phase, traits, allows: |_, _, _| true },
        };
        let result = pass(self);
        self.rewriter().map_or(Ok(()), Rewriter::check_progress).and(result)
    }
}
