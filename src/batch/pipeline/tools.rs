//! The buffers that passes reuse from unit to unit.

use bevy_ecs::prelude::*;

use super::Options;
use super::clock::Clock;
use super::job::Job;
use crate::error::Result;
use crate::front::spirv;
use crate::ir::Builder;
use crate::opt::Optimizer;
use crate::rules::{Phase, Rewriter, Setting, Traits};
use crate::target::spirv::{self as spirv_target, Writer};
use crate::target::{Target, amd};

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

/// They hold nothing about a unit from one pass to the next, since other units come between.
#[derive(Resource)]
pub struct Tools {
    pub clock: Clock,
    pub reader: spirv::Reader,
    pub builder: Builder,
    pub optimizer: Optimizer,
    pub lowering: amd::Lowering,
    pub selection: amd::Selection,
    pub combiner: amd::Combiner,
    pub scheduler: amd::Scheduler,
    pub allocation: amd::Allocation,
    pub writer: Writer,
}

impl Tools {
    pub fn new(options: &Options) -> Self {
        let (mut builder, mut optimizer) = (Builder::default(), Optimizer::default());
        builder.optimizing = !options.unoptimized;
        if options.runs("rules") {
            builder.simplifier = Some(Box::new(Rewriter::new(options.rule_set(), &options.disabled)));
        }
        optimizer.describes_loops = options.describe_loops;
        optimizer.disabled.clone_from(&options.disabled);
        let (reader, lowering, selection, combiner, scheduler, allocation, writer) = Default::default();
        let clock = Clock::start();
        Tools { clock, reader, builder, optimizer, lowering, selection, combiner, scheduler, allocation, writer }
    }

    fn rewriter(&mut self) -> Option<&mut Rewriter> {
        (self.builder.simplifier.as_deref_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// Runs a pass whose builder applies the rules of one phase.
    pub fn with_rules(
        &mut self,
        job: &mut Job,
        phase: Phase,
        pass: impl FnOnce(&mut Tools) -> Result<()>,
    ) -> Result<()> {
        if let Some(rewriter) = self.rewriter() {
            let allows = match (job.target, phase) {
                (Target::Spirv, _) => spirv_target::is_native,
                (Target::Amd(generation), Phase::Late) => amd::rule_filter(generation),
                _ => |_, _, _| true,
            };
            rewriter.setting = Setting { phase, traits: traits(job.target, phase), allows };
            rewriter.restore_firings(job.books.rule_firings.drain(..));
        }
        let result = pass(self);
        let Some(rewriter) = self.rewriter() else { return result };
        job.books.rule_firings.extend(rewriter.take_firings());
        rewriter.check_progress().and(result)
    }
}
