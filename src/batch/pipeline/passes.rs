//! The passes after the front end, as systems.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleConfigs, SingleThreadedExecutor};
use bevy_ecs::system::ScheduleSystem;

use super::resources::{Job, Tools};
use super::{Options, Program};
use crate::analysis::{Divergence, Liveness};
use crate::error::Result;
use crate::ir::{Function, Shader};
use crate::rules::Phase;
use crate::target::amd::{self, abi::Abi};
use crate::target::spirv::disassemble;
use crate::target::{Output, Target};

/// What every target runs, and then what each does.
pub fn schedules() -> [Schedule; 3] {
    let optimize = schedule([ir_pass("optimize", optimize)]);
    let amd = schedule([
        ir_pass("lower", lower),
        ir_pass("divergence", divergence),
        machine_pass("select", select),
        machine_pass("combine", combine),
        machine_pass("schedule", schedule_loads),
        machine_pass("legalize", legalize),
        machine_pass("allocate", allocate),
        machine_pass("encode", encode),
    ]);
    let spirv = schedule([write_spirv.into_configs()]);
    [optimize, amd, spirv]
}

/// Runs passes in order, until one fails.
fn schedule(passes: impl IntoIterator<Item = ScheduleConfigs<ScheduleSystem>>) -> Schedule {
    let mut schedule = Schedule::default();
    schedule.set_executor(SingleThreadedExecutor::new());
    if let Some(all) = passes.into_iter().reduce(|earlier, next| (earlier, next).chain_ignore_deferred()) {
        schedule.add_systems(all.distributive_run_if(|job: Res<Job>| job.failure.is_none()));
    }
    schedule
}

fn ir_pass<M>(name: &'static str, system: impl IntoSystem<(), Result<()>, M>) -> ScheduleConfigs<ScheduleSystem> {
    let record = move |In(result): In<Result<()>>, mut job: ResMut<Job>, function: Single<(&Shader, &Function)>| {
        job.record(name, result, function.0, function.1);
    };
    system.pipe(record).into_configs()
}

fn optimize(
    job: Res<Job>,
    mut tools: ResMut<Tools>,
    function: Single<(&Shader, &mut Function, &mut Liveness)>,
) -> Result<()> {
    let (shader, mut function, mut liveness) = function.into_inner();
    if job.options.unoptimized {
        liveness.compute(&function);
        return Ok(());
    }
    tools.optimizer.subgroup_size = (matches!(job.target, Target::Amd(_)) && !job.options.analysis_only)
        .then(|| job.machine(shader).wave_size.into());
    tools.with_rules(&job, Phase::Main, |tools| {
        tools.optimizer.run(shader, &mut function, &mut liveness, &mut tools.builder)
    })
}

fn machine_pass<M>(name: &'static str, system: impl IntoSystem<(), Result<()>, M>) -> ScheduleConfigs<ScheduleSystem> {
    let record = move |In(result): In<Result<()>>, mut job: ResMut<Job>, program: Single<&amd::Program>| {
        let is_wanted = !job.options.ir_snapshots_only;
        let text = || if is_wanted { program.text() } else { String::new() };
        job.close_pass(name, result, program.instructions.len(), || Program::Machine(text()));
    };
    system.pipe(record).into_configs()
}

fn lower(
    job: Res<Job>,
    mut tools: ResMut<Tools>,
    function: Single<(&Shader, &mut Function, &mut Liveness)>,
) -> Result<()> {
    let (shader, mut function, mut liveness) = function.into_inner();
    let machine = job.machine(shader);
    tools.with_rules(&job, Phase::Late, |tools| {
        tools.lowering.run(machine, shader, &mut function, &mut liveness, &mut tools.builder)
    })
}

fn divergence(function: Single<(&Function, &Liveness, &mut Divergence)>) -> Result<()> {
    let (function, liveness, mut divergence) = function.into_inner();
    divergence.compute(function, liveness);
    Ok(())
}

fn select(
    job: Res<Job>,
    mut tools: ResMut<Tools>,
    source: Single<(&Shader, &Function, &Liveness, &Divergence)>,
    made: Single<(&mut amd::Program, &mut Abi)>,
) -> Result<()> {
    let ((shader, function, liveness, divergence), (mut program, mut abi)) = (*source, made.into_inner());
    let source = amd::Source { shader, function, liveness, divergence };
    tools.selection.run(source, job.machine(shader), &mut program, &mut abi)
}

fn combine(
    job: Res<Job>,
    function: Single<(&Shader, &mut amd::Program, &mut amd::Uses, &mut amd::Combiner)>,
) -> Result<()> {
    let (shader, mut program, mut uses, mut combiner) = function.into_inner();
    uses.remove_dead_code(&mut program);
    if job.options.runs("combine") {
        combiner.run(&mut program, &mut uses, shader.denormals);
    }
    Ok(())
}

fn schedule_loads(
    job: Res<Job>,
    function: Single<(&Shader, &amd::Uses, &mut amd::Program, &mut amd::Scheduler)>,
) -> Result<()> {
    let (shader, uses, mut program, mut scheduler) = function.into_inner();
    scheduler.measure_pressure(&mut program, uses);
    if job.options.runs("schedule") {
        scheduler.run(shader, &mut program);
    }
    Ok(())
}

fn legalize(mut job: ResMut<Job>, mut program: Single<&mut amd::Program>) -> Result<()> {
    amd::legalize(&mut program);
    if job.options.pressure {
        job.output.peaks = amd::peaks(&program);
    }
    Ok(())
}

fn allocate(function: Single<(&Shader, &amd::Uses, &mut amd::Program, &mut Abi, &mut amd::Allocation)>) -> Result<()> {
    let (shader, uses, mut program, mut abi, mut allocation) = function.into_inner();
    amd::allocate(shader, &mut program, &mut abi, uses, &mut allocation)
}

fn encode(mut job: ResMut<Job>, function: Single<(&Shader, &amd::Program, &Abi, &amd::Allocation)>) -> Result<()> {
    let (shader, program, abi, allocation) = *function;
    let Options { assembly, binary, snapshots, .. } = *job.options;
    job.firings.extend(program.combines.firings());
    let output =
        amd::encode(shader, program, abi, allocation, amd::Wanted { assembly, binary, executable: snapshots })?;
    job.output = Output { peaks: std::mem::take(&mut job.output.peaks), ..output };
    Ok(())
}

fn write_spirv(mut job: ResMut<Job>, mut tools: ResMut<Tools>, function: Single<(&Shader, &Function, &Liveness)>) {
    let (shader, function, liveness) = *function;
    let writer = &mut tools.writer;
    writer.start(job.options.strip);
    let written = writer.add_entry_point(shader, function, liveness).and_then(|()| {
        let output = writer.finish(shader, job.options.binary)?;
        let assembly = job.options.assembly.then(|| disassemble(&output.code)).transpose()?;
        job.output = Output { assembly, ..output };
        Ok(())
    });
    let (size, code) = (job.output.statistics.instructions as usize, std::mem::take(&mut job.output.code));
    let is_wanted = !job.options.ir_snapshots_only;
    let text = || if is_wanted { disassemble(&code).unwrap_or_else(|error| error.message) } else { String::new() };
    job.close_pass("write", written, size, || Program::Machine(text()));
    job.output.code = code;
}
