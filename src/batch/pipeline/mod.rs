//! The compiler of one worker: a world with one function, and the schedules that run on it.

mod options;
mod passes;
mod resources;
mod shared;
mod unit;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use bevy_ecs::prelude::*;

pub use options::Options;
pub use shared::Shared;
pub use unit::{Compiled, Input, PassRecord, Program, Snapshot};

use crate::analysis::{Divergence, Liveness};
use crate::error::Error;
use crate::front::spirv;
use crate::ir::{self, Function, Shader};
use crate::rules::{Phase, Rewriter, Traits};
use crate::target::amd::{self, abi::Abi};
use crate::target::spirv::Writer;
use crate::target::{Output, Target};
use crate::work;
use resources::{Job, Tools};
use shared::Optimized;

pub struct Compiler {
    rule_names: Vec<Arc<str>>,
    early_traits: Traits,
    options: Arc<Options>,
    world: World,
    function: Entity,
    optimize: Schedule,
    amd: Schedule,
    spirv: Schedule,
}

impl Compiler {
    pub fn new(options: Arc<Options>) -> Self {
        let mut world = World::new();
        let mut tools = Tools::default();
        tools.builder.optimizing = !options.unoptimized;
        if options.runs("rules") {
            tools.builder.simplifier = Some(Box::new(Rewriter::new(options.rule_set(), &options.disabled)));
        }
        tools.optimizer.describes_loops = options.describe_loops;
        tools.optimizer.disabled.clone_from(&options.disabled);
        world.insert_resource(tools);
        world.insert_resource(Job {
            options: options.clone(),
            target: Target::Spirv,
            failure: None,
            output: Output::default(),
            passes: Vec::new(),
            firings: Vec::new(),
            snapshots: Vec::new(),
            pass_started: Instant::now(),
        });
        let ir = <(Shader, Function, Liveness, Divergence)>::default();
        let function = world
            .spawn((
                ir,
                <(Abi, amd::Uses, amd::Combiner, amd::Allocation, amd::Scheduler)>::default(),
                amd::Program::new(&options.disabled),
            ))
            .id();
        let [optimize, amd, spirv] = passes::schedules();
        Self {
            rule_names: options.rule_names(),
            early_traits: shared::early_traits(&options),
            options,
            world,
            function,
            optimize,
            amd,
            spirv,
        }
    }

    #[cfg(test)]
    pub fn compile(&mut self, input: Input, target: Target) -> Compiled {
        self.compile_sharing(input, target, &mut Shared::default())
    }

    /// Compiles one unit, which `shared` belongs to. A panic costs that unit alone.
    pub fn compile_sharing(&mut self, input: Input, target: Target, shared: &mut Shared) -> Compiled {
        let run = || work::metered(self.options.deadline(), || self.run(input, target, shared));
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            // A schedule that a panic has escaped from skips systems on its next run.
            *self = Self::new(self.options.clone());
            Compiled::failed(Error::from_panic(&*panic))
        })
    }

    /// Optimizes all entry points of a SPIR-V module into one module.
    pub fn optimize_module(mut self, words: &[u32]) -> crate::error::Result<Vec<u32>> {
        let run = || work::metered(self.options.deadline(), || self.optimize_entry_points(words));
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }

    fn optimize_entry_points(&mut self, words: &[u32]) -> crate::error::Result<Vec<u32>> {
        let mut writer = Writer::default();
        writer.start(self.options.strip);
        let entries = spirv::entry_points(words)?;
        for (index, entry) in entries.iter().enumerate() {
            let place = |error: Error| if entries.len() > 1 { error.at(&entry.name) } else { error };
            self.read(Input::Spirv(words, index), Target::Spirv);
            self.optimize.run(&mut self.world);
            self.world.resource_mut::<Job>().passes.clear();
            self.world.resource_mut::<Job>().failure.take().map_or(Ok(()), Err).map_err(place)?;
            let entity = self.world.entity(self.function);
            let (shader, function, liveness) = entity.components::<(&Shader, &Function, &Liveness)>();
            writer.add_entry_point(shader, function, liveness).map_err(place)?;
        }
        Ok(writer.finish(self.world.entity(self.function).components::<&Shader>(), false)?.code)
    }

    fn run(&mut self, input: Input, target: Target, shared: &mut Shared) -> Compiled {
        if let Some(optimized) = shared.find(target, &self.options, self.early_traits) {
            self.restore(optimized, target);
        } else {
            self.read(input, target);
            if !self.options.front_end_only {
                self.optimize.run(&mut self.world);
            }
            if shared.is_wanted && matches!(target, Target::Amd(_)) && self.world.resource::<Job>().failure.is_none() {
                shared.kept.push(self.keep(target));
            }
        }
        match target {
            _ if self.options.front_end_only || self.options.analysis_only => {}
            Target::Amd(_) => self.amd.run(&mut self.world),
            Target::Spirv => self.spirv.run(&mut self.world),
            Target::X86(_) => unreachable!("modules have a compiler of their own"),
        }
        let (mut tools, combines) = (self.world.resource_mut::<Tools>(), amd::COMBINE_NAMES.len());
        let loops = std::mem::take(&mut tools.optimizer.loops);
        let passes = std::mem::take(&mut tools.optimizer.firings);
        let rules = tools.rewriter().into_iter().flat_map(Rewriter::take_firings);
        let mut firings: Vec<_> =
            rules.map(|(rule, count)| (self.rule_names[combines + rule as usize].clone(), count)).collect();
        let passes = crate::opt::PASSES.iter().zip(passes).filter(|&(_, count)| count > 0);
        firings.extend(passes.map(|(&pass, count)| (pass.into(), count)));
        let job = &mut *self.world.resource_mut::<Job>();
        firings.extend(job.firings.drain(..).map(|(combine, count)| (self.rule_names[combine].clone(), count)));
        Compiled {
            result: job.failure.take().map_or_else(|| Ok(std::mem::take(&mut job.output)), Err),
            passes: std::mem::replace(&mut job.passes, Vec::with_capacity(16)),
            firings,
            loops,
            snapshots: std::mem::take(&mut job.snapshots),
            functions: Vec::new(),
        }
    }

    fn keep(&mut self, target: Target) -> Optimized {
        let mut tools = self.world.resource_mut::<Tools>();
        let firings = tools.rewriter().map_or_else(Vec::new, |rewriter| rewriter.firings().collect());
        let (loops, pass_firings) = (tools.optimizer.loops.clone(), tools.optimizer.firings);
        let (job, entity) = (self.world.resource::<Job>(), self.world.entity(self.function));
        let (shader, function) = entity.components::<(&Shader, &Function)>();
        // The time is that of the first target alone.
        let passes = job.passes.iter().map(|&pass| PassRecord { nanoseconds: 0, ..pass }).collect();
        Optimized {
            target,
            shader: shader.clone(),
            function: function.clone(),
            passes,
            firings,
            pass_firings,
            loops,
            snapshots: job.snapshots.clone(),
        }
    }

    /// Puts everything as the optimizer would have left it.
    fn restore(&mut self, optimized: &Optimized, target: Target) {
        let mut job = self.world.resource_mut::<Job>();
        (job.target, job.pass_started) = (target, Instant::now());
        job.passes.clone_from(&optimized.passes);
        work::spend(optimized.passes.iter().map(|pass| pass.work as usize).sum());
        job.snapshots.clone_from(&optimized.snapshots);
        let mut tools = self.world.resource_mut::<Tools>();
        tools.optimizer.loops.clone_from(&optimized.loops);
        tools.optimizer.firings = optimized.pass_firings;
        if let Some(rewriter) = tools.rewriter() {
            rewriter.restore_firings(&optimized.firings);
        }
        let mut entity = self.world.entity_mut(self.function);
        let (mut shader, mut function, mut liveness) =
            entity.get_components_mut::<(&mut Shader, &mut Function, &mut Liveness)>().expect("it has all three");
        shader.clone_from(&optimized.shader);
        function.clone_from(&optimized.function);
        liveness.compute(&function);
    }

    /// The front end. It borrows its input, which a system cannot.
    fn read(&mut self, input: Input, target: Target) {
        let Options { specialization, exact_float, .. } = &*self.options;
        let options = spirv::Options { form: target.form(), specialization, exact_float: *exact_float };
        self.world.resource_scope(|world, mut job: Mut<Job>| {
            (job.target, job.pass_started) = (target, Instant::now());
            world.resource_scope(|world, mut tools: Mut<Tools>| {
                let mut entity = world.entity_mut(self.function);
                let (mut shader, mut function, mut liveness) = entity
                    .get_components_mut::<(&mut Shader, &mut Function, &mut Liveness)>()
                    .expect("it has all three");
                let result = match input {
                    Input::Spirv(words, entry) | Input::Linked(words, entry, _) => {
                        tools.with_rules(&job, Phase::Early, |Tools { reader, builder, .. }| {
                            reader.read(words, entry, &options, builder, &mut shader)?;
                            builder.finish(&mut function);
                            let Input::Linked(.., linkage) = input else { return Ok(()) };
                            linkage.apply(&shader, &mut function, &mut liveness, builder)
                        })
                    }
                    Input::Ir(given, _) if given.form != options.form => {
                        Err(Error::unsupported(format!("IR in the {} form, for {}", given.form.name(), target.name())))
                    }
                    Input::Ir(given_shader, given_function) => {
                        shader.clone_from(given_shader);
                        function.clone_from(given_function);
                        if options.exact_float {
                            function.clear_flags(ir::Flags::FAST_FLOAT | ir::Flags::RELAXED);
                        }
                        Ok(())
                    }
                };
                job.record("read", result, &shader, &function);
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Status;

    #[test]
    fn the_unit_after_a_panic_is_compiled_in_full() {
        let source = "shadermill-ir 1\nvariable space=shared size=4\n%a:32 = builtin name=local_id\nstore @0 0:32 %a space=shared";
        let (shader, function) = ir::text::parse(source).unwrap();
        let compile = |compiler: &mut Compiler| compiler.compile(Input::Ir(&shader, &function), Target::GFX1030);
        let mut compiler = Compiler::new(Arc::default());
        let expected = compile(&mut compiler);

        fn fail() {
            panic!("on purpose");
        }
        compiler.amd.add_systems(fail);
        let error = compile(&mut compiler).result.unwrap_err();
        assert!(error.status == Status::Internal && error.message.contains("on purpose"), "{error}");

        let after = compile(&mut compiler);
        assert_eq!(after.passes.len(), expected.passes.len());
        assert_eq!(after.result.unwrap().code, expected.result.unwrap().code);
    }
}
