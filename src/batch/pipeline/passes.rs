//! The passes after the front end, as systems. Each takes all units of a batch before the next one starts.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;

use super::Options;
use super::job::{Job, Left, Part};
use super::tools::Tools;
use crate::analysis::{Divergence, Liveness};
use crate::ir::{Function, Shader};
use crate::rules::Phase;
use crate::target::amd::{self, Program, Uses, abi::Abi};
use crate::target::spirv::disassemble;
use crate::target::{Output, Target};

/// What every target runs, and then what each does.
pub fn schedules() -> [Schedule; 2] {
    let mut schedules = [Schedule::default(), Schedule::default()];
    schedules.iter_mut().for_each(|schedule| _ = schedule.set_executor(SingleThreadedExecutor::new()));
    schedules[0].add_systems(optimize);
    schedules[1].add_systems(
        (lower, divergence, select, combine, schedule, legalize, allocate, encode, write_spirv).chain_ignore_deferred(),
    );
    schedules
}

fn optimize(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &mut Function, &mut Liveness)>) {
    for (mut job, shader, mut function, mut liveness) in units {
        let (function, liveness) = (&mut *function, &mut *liveness);
        job.run(Part::Optimize, "optimize", &mut tools, move |job, tools| {
            if job.options.unoptimized {
                liveness.compute(function);
                return Ok(Left::Ir(shader, function));
            }
            tools.optimizer.subgroup_size = (matches!(job.target, Target::Amd(_)) && !job.options.analysis_only)
                .then(|| job.machine(shader).wave_size.into());
            let run = |tools: &mut Tools| tools.optimizer.run(shader, function, liveness, &mut tools.builder);
            let result = tools.with_rules(job, Phase::Main, run);
            job.books.loops = std::mem::take(&mut tools.optimizer.loops);
            job.books.pass_firings = std::mem::take(&mut tools.optimizer.firings);
            result.map(|()| Left::Ir(shader, function))
        });
    }
}

fn lower(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &mut Function, &mut Liveness)>) {
    for (mut job, shader, mut function, mut liveness) in units {
        let (function, liveness) = (&mut *function, &mut *liveness);
        job.run(Part::Amd, "lower", &mut tools, move |job, tools| {
            let machine = job.machine(shader);
            let run = |tools: &mut Tools| tools.lowering.run(machine, shader, function, liveness, &mut tools.builder);
            tools.with_rules(job, Phase::Late, run)?;
            Ok(Left::Ir(shader, function))
        });
    }
}

fn divergence(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &Function, &Liveness, &mut Divergence)>) {
    for (mut job, shader, function, liveness, mut divergence) in units {
        job.run(Part::Amd, "divergence", &mut tools, |_, _| {
            divergence.compute(function, liveness);
            Ok(Left::Ir(shader, function))
        });
    }
}

/// What selection reads.
type Analyzed<'a> = (&'a Shader, &'a Function, &'a Liveness, &'a Divergence);

fn select(mut tools: ResMut<Tools>, units: Query<(&mut Job, Analyzed, &mut Program, &mut Abi)>) {
    for (mut job, (shader, function, liveness, divergence), mut program, mut abi) in units {
        let (source, program) = (amd::Source { shader, function, liveness, divergence }, &mut *program);
        job.run(Part::Amd, "select", &mut tools, move |job, tools| {
            tools.selection.run(source, job.machine(shader), program, &mut abi)?;
            Ok(Left::Machine(program))
        });
    }
}

fn combine(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &mut Program, &mut Uses)>) {
    for (mut job, shader, mut program, mut uses) in units {
        let program = &mut *program;
        job.run(Part::Amd, "combine", &mut tools, move |job, tools| {
            uses.remove_dead_code(program);
            if job.options.runs("combine") {
                tools.combiner.run(program, &mut uses, shader.denormals);
            }
            Ok(Left::Machine(program))
        });
    }
}

fn schedule(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &Uses, &mut Program)>) {
    for (mut job, shader, uses, mut program) in units {
        let program = &mut *program;
        job.run(Part::Amd, "schedule", &mut tools, move |job, tools| {
            tools.scheduler.measure_pressure(program, uses);
            if job.options.runs("schedule") {
                tools.scheduler.run(shader, program);
            }
            Ok(Left::Machine(program))
        });
    }
}

fn legalize(mut tools: ResMut<Tools>, units: Query<(&mut Job, &mut Program)>) {
    for (mut job, mut program) in units {
        let program = &mut *program;
        job.run(Part::Amd, "legalize", &mut tools, move |job, _| {
            amd::legalize(program);
            if let (true, Ok(output)) = (job.options.pressure, &mut job.result) {
                output.peaks = amd::peaks(program);
            }
            Ok(Left::Machine(program))
        });
    }
}

fn allocate(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &Uses, &mut Program, &mut Abi)>) {
    for (mut job, shader, uses, mut program, mut abi) in units {
        let program = &mut *program;
        job.run(Part::Amd, "allocate", &mut tools, move |_, tools| {
            amd::allocate(shader, program, &mut abi, uses, &mut tools.allocation)?;
            Ok(Left::Machine(program))
        });
    }
}

fn encode(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &Program, &Abi)>) {
    for (mut job, shader, program, abi) in units {
        job.run(Part::Amd, "encode", &mut tools, |job, _| {
            let Options { assembly, binary, snapshots, .. } = *job.options;
            job.combines.extend(program.combines.firings());
            let encoded = amd::encode(shader, program, abi, amd::Wanted { assembly, binary, executable: snapshots })?;
            if let Ok(output) = &mut job.result {
                *output = Output { peaks: std::mem::take(&mut output.peaks), ..encoded };
            }
            Ok(Left::Machine(program))
        });
    }
}

fn write_spirv(mut tools: ResMut<Tools>, units: Query<(&mut Job, &Shader, &Function, &Liveness)>) {
    for (mut job, shader, function, liveness) in units {
        job.run(Part::Spirv, "write", &mut tools, |job, Tools { writer, .. }| {
            writer.start(job.options.strip);
            writer.add_entry_point(shader, function, liveness)?;
            let output = writer.finish(shader, job.options.binary)?;
            let assembly = job.options.assembly.then(|| disassemble(&output.code)).transpose()?;
            job.result = Ok(Output { assembly, ..output });
            Ok(Left::Spirv)
        });
    }
}
