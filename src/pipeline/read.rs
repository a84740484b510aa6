//! The front ends as systems.

use bevy_ecs::prelude::*;

use super::Options;
use super::entities::Job;
use super::options::has_waves_of;
use super::source::{Input, Source, Sources, Task};
use crate::analysis::Uses;
use crate::back::amd::isa::Machine;
use crate::back::{Target, x86};
use crate::front::{spirv, wasm};
use crate::ir::{self, Builder, CodeMut, Shader};
use crate::opt::Rounds;
use crate::rules::{Phase, Rewriting, RuleUse};
use crate::support::error::{Error, Result};
use crate::support::{Functions, Seat};

#[derive(Resource)]
pub struct Given(pub std::sync::Arc<Options>);

pub fn no_entry_point() -> Error {
    Error::unsupported("the module has no entry point")
}

type ShaderColumns<'a> = (
    &'a Seat,
    &'a Job,
    CodeMut<'a>,
    &'a mut Shader,
    &'a mut Uses,
    &'a mut RuleUse,
    &'a mut Rounds,
    Option<&'a mut Machine>,
);

pub fn read_shader(
    sources: Sources,
    functions: Functions<ShaderColumns>,
    given: Res<Given>,
    mut rewriting: ResMut<Rewriting>,
    mut reader: Local<spirv::Reader>,
) -> Result<()> {
    let Given(options) = &*given;
    for (&seat, job, mut code, shader, uses, rules, rounds, machine) in functions {
        let Source::Shader(input) = sources.of(seat) else { unreachable!("it is a shader") };
        check_subgroup_size(job, options)?;
        let generation = machine.as_ref().map(|machine| machine.generation);
        let matrices = |shader: &Shader| {
            let generation = generation.ok_or_else(|| Error::unsupported("cooperative matrices"))?;
            options.machine(generation, shader, job.subgroup_size).matrix_layout()
        };
        let reading = spirv::Options {
            matrices: &matrices,
            form: job.target.form(),
            specialization: &options.specialization,
            exact_float: options.exact_float,
        };
        match input {
            Input::Whole(words) => return Err(spirv::entry_points(words).err().unwrap_or_else(no_entry_point)),
            Input::Spirv(words, entry) | Input::Linked(words, entry, _) => {
                rewriting.with_rules(rules, Phase::Early, |builder| {
                    reader.read(words, entry, &reading, builder, shader)?;
                    builder.finish_into(&mut code);
                    let Input::Linked(.., linkage) = input else { return Ok(()) };
                    linkage.apply(shader, &mut code, uses, builder)
                })?;
            }
            Input::Ir(given, _) if given.form != reading.form => {
                let form = given.form.name();
                return Err(Error::unsupported(format!("IR in the {form} form, for {}", job.target.name())));
            }
            Input::Ir(given_shader, given_code) => {
                shader.clone_from(given_shader);
                code.copy_from(given_code);
                if options.exact_float {
                    code.clear_flags(ir::Flags::FAST_FLOAT | ir::Flags::RELAXED);
                }
            }
        }
        // The wave size depends on the workgroup's, which is known only now.
        if let Some(machine) = machine {
            *machine = options.machine(machine.generation, shader, job.subgroup_size);
            rounds.subgroup_size = (!options.analysis_only).then_some(machine.wave_size.into());
        }
    }
    Ok(())
}

fn check_subgroup_size(job: &Job, options: &Options) -> Result<()> {
    match (job.target, job.subgroup_size) {
        (Target::Amd(generation), Some(lanes)) if !has_waves_of(generation, lanes) && !options.analysis_only => {
            let name = generation.name();
            Err(Error::unsupported(format!("the pipeline requires subgroups of {lanes}, which {name} does not have")))
        }
        _ => Ok(()),
    }
}

pub fn read_module(
    sources: Sources,
    functions: Functions<(&Seat, &x86::Context, CodeMut, &mut RuleUse)>,
    mut rewriting: ResMut<Rewriting>,
    mut reader: Local<wasm::Reader>,
) -> Result<()> {
    for (&seat, context, mut code, rules) in functions {
        let Source::Module(task) = sources.of(seat) else { unreachable!("it is a module's") };
        rewriting.with_rules(rules, Phase::Main, |builder: &mut Builder| {
            match task {
                Task::Body(body) => reader.read(&context.module, body, builder)?,
                Task::Thunk(thunk) => thunk.build(&context.module, builder),
                Task::Ir(given) => {
                    code.copy_from(given);
                    return Ok(());
                }
            }
            builder.finish_into(&mut code);
            Ok(())
        })?;
    }
    Ok(())
}
