//! The components of a function's entity, for each kind of target.

use bevy_ecs::prelude::*;

use super::values::ValueRecords;
use super::{Options, Statistic};
use crate::analysis::{Divergent, Labels, Uses};
use crate::back::{Output, Target, amd, spirv, x86};
use crate::ir::module::environment;
use crate::ir::{CodeColumns, Shader};
use crate::opt::{Loops, PlanColumns, Rounds};
use crate::rules::{Phase, RuleUse, Setting, Traits};
use crate::support::Seat;

/// The functions that go through each pass together. A small one spends much of its time fetching the pass's code and
/// training the branch predictor, which the others then find done. More than this gain nothing.
pub const BATCH: usize = 8;

/// What a function is compiled for.
#[derive(Clone, Copy, Component)]
pub struct Job {
    pub target: Target,
    /// The lanes that a shader's pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
}

/// The seats of a kind of target. Each has entities of its own, so that none ever gains or loses a component.
pub fn seats_for(target: Target) -> impl Iterator<Item = Seat> {
    let kind = match target {
        Target::Amd(_) => 0,
        Target::Spirv => 1,
        Target::X86(_) => 2,
        Target::Radv(_) | Target::Driver => not_ours(),
    };
    (kind * BATCH..(kind + 1) * BATCH).map(Seat)
}

fn not_ours() -> ! {
    unreachable!("a driver's units do not come into the pipeline")
}

pub const SEATS: usize = 3 * BATCH;

/// Spawns an entity with empty buffers. A module's function still lacks its `x86::Context`.
pub fn spawn(world: &mut World, seat: Seat, job: Job, options: &Options) -> Entity {
    let mut loops = Loops::default();
    loops.describes = options.describe_loops;
    let analyses = <(Uses, Labels)>::default();
    let optimizer = (PlanColumns::default(), Rounds::default(), loops, rule_use(job.target));
    let measures = <(Statistic, ValueRecords)>::default();
    let common = (seat, job, CodeColumns::default(), analyses, optimizer, measures);
    let shader = <(Shader, Output)>::default();
    match job.target {
        Target::Amd(generation) => {
            world.spawn((common, shader, Divergent::default(), amd::Components::new(generation, &options.disabled)))
        }
        Target::Spirv => world.spawn((common, shader, spirv::Share::WHOLE)),
        Target::X86(_) => {
            let fusions = x86::Fusions::new(|name| !options.runs("combine") || !options.runs(name));
            world.spawn((common, environment(), fusions, x86::Components::default()))
        }
        Target::Radv(_) | Target::Driver => not_ours(),
    }
    .id()
}

/// Readies an entity for another function. Its buffers stay.
pub fn reset(mut function: EntityWorldMut, job: Job) {
    let found = function.get_components_mut::<(&mut Job, &mut Rounds, &mut RuleUse)>();
    let (mut old_job, mut rounds, mut rules) = found.expect("it has them all");
    if old_job.target != job.target {
        *rules = rule_use(job.target);
    }
    *old_job = job;
    *rounds = Rounds::default();
    if let Target::Amd(generation) = job.target {
        function.get_mut::<amd::isa::Machine>().expect("that is its marker").generation = generation;
    }
}

fn rule_use(target: Target) -> RuleUse {
    let setting = |phase| {
        let allows = match (target, phase) {
            (Target::Spirv, _) => spirv::is_native,
            (Target::X86(width), _) => x86::rule_filter(width),
            (Target::Amd(generation), Phase::Late) => amd::rule_filter(generation),
            _ => |_, _, _| true,
        };
        Setting { phase, traits: traits(target, phase), allows }
    };
    RuleUse {
        early: setting(Phase::Early),
        main: setting(Phase::Main),
        late: setting(Phase::Late),
        firings: Vec::new(),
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
        Target::Radv(_) | Target::Driver => not_ours(),
    }
}
