//! The compiler of one worker: a world with an entity for each unit of a batch, and the schedules that run on it.

mod clock;
mod job;
mod options;
mod pass_through;
mod passes;
mod shared;
mod tools;
mod unit;

use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;

pub use options::Options;
pub use shared::Shared;
pub use unit::{Compiled, Input, PassRecord, Program, Snapshot};

use super::recovery::Mark;
use super::units::guarded;
use crate::analysis::{Divergence, Liveness};
use crate::error::{Error, Result};
use crate::front::spirv;
use crate::ir::{self, Function, Shader};
use crate::rules::{Phase, Traits};
use crate::target::amd::{self, abi::Abi};
use crate::target::spirv::Writer;
use crate::target::{Output, Target};
use clock::Clock;
use job::{Books, Job, Left, Part};
use options::has_waves_of;
use pass_through::pass_through;
use shared::Optimized;
use tools::Tools;

/// The units that go through each pass together. A small shader spends much of its time fetching the pass's code and
/// training the branch predictor, which the others then find done. More than this gain nothing.
pub const BATCH: usize = 8;

/// An entity keeps the buffers of no longer a program, so that few large ones are held at once.
const MAX_KEPT: u32 = 1 << 15;

/// One unit to compile for one target.
pub struct Order<'a> {
    pub input: Input<'a>,
    pub target: Target,
    /// The lanes that the unit's pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
    /// Goes with the unit from one target to the next.
    pub shared: &'a mut Shared,
    pub mark: Mark,
}

pub struct Compiler {
    rule_names: Vec<Arc<str>>,
    early_traits: Traits,
    options: Arc<Options>,
    world: World,
    entities: Vec<Entity>,
    optimize: Schedule,
    back_ends: Schedule,
}

/// What an entity holds besides its job.
fn columns(options: &Options) -> impl Bundle {
    (<(Shader, Function, Liveness, Divergence, Abi, amd::Uses)>::default(), amd::Program::new(&options.disabled))
}

/// Those that the front end fills in.
type Front<'a> = (&'a mut Job, &'a mut Shader, &'a mut Function, &'a mut Liveness);

impl Compiler {
    pub fn new(options: Arc<Options>) -> Self {
        let mut world = World::new();
        world.insert_resource(Tools::new(&options));
        let [optimize, back_ends] = passes::schedules();
        let (rule_names, early_traits) = (options.rule_names(), shared::early_traits(&options));
        Self { rule_names, early_traits, options, world, entities: Vec::new(), optimize, back_ends }
    }

    #[cfg(test)]
    pub fn compile(&mut self, input: Input, target: Target) -> Compiled {
        let order = Order { input, target, subgroup_size: None, shared: &mut Shared::default(), mark: Mark::default() };
        self.compile_all(&mut [order]).remove(0).0
    }

    /// Compiles at most [`BATCH`] units, and gives the CPU time of each too. A panic costs one unit alone.
    pub fn compile_all(&mut self, orders: &mut [Order]) -> Vec<(Compiled, Duration)> {
        if orders.is_empty() {
            return Vec::new();
        }
        self.read_and_optimize(orders);
        let Options { front_end_only, analysis_only, .. } = *self.options;
        for (order, &entity) in orders.iter_mut().zip(&self.entities) {
            let mut entity = self.world.entity_mut(entity);
            let (mut job, shader, function, _) = entity.get_components_mut::<Front>().expect("it has them all");
            if job.result.is_err() || front_end_only || analysis_only {
                job.part = Part::None;
                continue;
            }
            if job.part == Part::Optimize && order.shared.is_wanted && matches!(order.target, Target::Amd(_)) {
                order.shared.kept.push(Optimized::new(order.target, &shader, &function, &job.books));
            }
            job.part = match order.target {
                Target::Amd(_) => Part::Amd,
                Target::Spirv => Part::Spirv,
                Target::X86(_) => unreachable!("modules have a compiler of their own"),
            };
        }
        self.back_ends.run(&mut self.world);
        let finish = |(index, order): (usize, &Order)| {
            let (mut compiled, cpu_time) = self.finish(self.entities[index]);
            if let (Target::Spirv, Some(words)) = (order.target, order.input.words()) {
                pass_through(&mut compiled, words, &self.options);
            }
            (compiled, cpu_time)
        };
        orders.iter().enumerate().map(finish).collect()
    }

    /// Optimizes all entry points of a SPIR-V module into one module.
    pub fn optimize_module(mut self, words: &[u32]) -> Compiled {
        let mut compiled = Compiled { result: self.optimize_entry_points(words), ..Compiled::failed(no_entry_point()) };
        pass_through(&mut compiled, words, &self.options);
        compiled
    }

    fn optimize_entry_points(&mut self, words: &[u32]) -> Result<Output> {
        let mut writer = Writer::default();
        writer.start(self.options.strip);
        let entries = spirv::entry_points(words)?;
        if entries.is_empty() {
            return Err(no_entry_point());
        }
        for (index, entry) in entries.iter().enumerate() {
            let (input, shared) = (Input::Spirv(words, index), &mut Shared::default());
            self.read_and_optimize(&mut [Order {
                input,
                target: Target::Spirv,
                subgroup_size: None,
                shared,
                mark: Mark::default(),
            }]);
            self.with_entity(0, |tools, job, shader, function, liveness| {
                job.run(Part::Optimize, "write", tools, |_, _| {
                    writer.add_entry_point(shader, function, liveness).map(|()| Left::Spirv)
                });
            });
            let place = |error: Error| if entries.len() > 1 { error.at(&entry.name) } else { error };
            self.finish(self.entities[0]).0.result.map_err(place)?;
        }
        let shader = self.world.entity(self.entities[0]).components::<&Shader>();
        guarded(|| writer.finish(shader, false))
    }

    /// A unit that is left in `Part::Optimize` has been optimized here, and not for an earlier target.
    fn read_and_optimize(&mut self, orders: &mut [Order]) {
        while self.entities.len() < orders.len() {
            self.entities.push(self.world.spawn((Job::new(self.options.clone()), columns(&self.options))).id());
        }
        self.world.resource_mut::<Tools>().clock = Clock::start();
        for (index, order) in orders.iter().enumerate() {
            let kept = order.shared.find(order, &self.options, self.early_traits);
            self.with_entity(index, |tools, job, shader, function, liveness| {
                job.target = order.target;
                job.subgroup_size = order.subgroup_size;
                job.mark = order.mark;
                if let Some(optimized) = kept {
                    job.books = optimized.restore(shader, function, liveness);
                    return job.cpu_time += tools.clock.lap().1;
                }
                (job.part, job.books.passes) = (Part::Read, Vec::with_capacity(10));
                job.run(Part::Read, "read", tools, move |job, tools| {
                    read(order.input, job, tools, shader, function, liveness)?;
                    job.part = if job.options.front_end_only { Part::None } else { Part::Optimize };
                    Ok(Left::Ir(shader, function))
                });
            });
        }
        self.optimize.run(&mut self.world);
    }

    fn with_entity(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Tools, &mut Job, &mut Shader, &mut Function, &mut Liveness),
    ) {
        let tools = self.world.resource_entities().get(self.world.component_id::<Tools>().expect("it is there"));
        let [mut tools, mut unit] = self.world.entity_mut([tools.expect("it is there"), self.entities[index]]);
        let (mut job, mut shader, mut function, mut liveness) =
            unit.get_components_mut::<Front>().expect("it has them all");
        work(&mut tools.get_mut().expect("it is there"), &mut job, &mut shader, &mut function, &mut liveness);
    }

    /// Takes a unit's results, and leaves its entity ready for the next.
    fn finish(&mut self, entity: Entity) -> (Compiled, Duration) {
        let mut entity = self.world.entity_mut(entity);
        let job = &mut *entity.get_mut::<Job>().expect("it has one");
        let Books { passes, rule_firings, pass_firings, loops, snapshots } = std::mem::take(&mut job.books);
        let named = |index: usize, count| (self.rule_names[index].clone(), count);
        let mut firings = Vec::with_capacity(rule_firings.len() + job.combines.len() + 2);
        firings
            .extend(rule_firings.iter().map(|&(rule, count)| named(amd::COMBINE_NAMES.len() + rule as usize, count)));
        let acted = crate::opt::PASSES.iter().zip(pass_firings).filter(|&(_, count)| count > 0);
        firings.extend(acted.map(|(&pass, count)| (pass.into(), count)));
        firings.extend(job.combines.drain(..).map(|(combine, count)| named(combine, count)));
        let result = std::mem::replace(&mut job.result, Ok(Output::default()));
        let (cpu_time, has_unwound) = (std::mem::take(&mut job.cpu_time), std::mem::take(&mut job.has_unwound));
        job.part = Part::None;
        if has_unwound || passes.iter().any(|pass| pass.size > MAX_KEPT) {
            // `optimize_module` still needs the shader.
            let shader = entity.take::<Shader>().filter(|_| !has_unwound).unwrap_or_default();
            entity.insert(columns(&self.options)).insert(shader);
        }
        (Compiled { result, passed_through: None, passes, firings, loops, snapshots, functions: Vec::new() }, cpu_time)
    }
}

fn no_entry_point() -> Error {
    Error::unsupported("the module has no entry point")
}

/// The front end. It borrows its input, which a system cannot.
fn read(
    input: Input,
    job: &mut Job,
    tools: &mut Tools,
    shader: &mut Shader,
    function: &mut Function,
    liveness: &mut Liveness,
) -> Result<()> {
    let (all, target) = (job.options.clone(), job.target);
    let options =
        spirv::Options { form: target.form(), specialization: &all.specialization, exact_float: all.exact_float };
    if let (Target::Amd(generation), Some(lanes)) = (target, job.subgroup_size)
        && !has_waves_of(generation, lanes)
        && !all.analysis_only
    {
        let name = target.name();
        return Err(Error::unsupported(format!(
            "the pipeline requires subgroups of {lanes}, which {name} does not have"
        )));
    }
    match input {
        Input::Whole(words) => Err(spirv::entry_points(words).err().unwrap_or_else(no_entry_point)),
        Input::Spirv(words, entry) | Input::Linked(words, entry, _) => {
            tools.with_rules(job, Phase::Early, |Tools { reader, builder, .. }| {
                reader.read(words, entry, &options, builder, shader)?;
                builder.finish(function);
                let Input::Linked(.., linkage) = input else { return Ok(()) };
                linkage.apply(shader, function, liveness, builder)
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
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Status;

    #[test]
    fn a_panic_costs_one_unit_of_a_batch() {
        let source = "shadermill-ir 1\nvariable space=shared size=4\n%a:32 = builtin name=local_id\nstore @0 0:32 %a space=shared";
        let (shader, function) = ir::text::parse(source).unwrap();
        let input = Input::Ir(&shader, &function);
        let mut compiler = Compiler::new(Arc::default());
        let expected = compiler.compile(input, Target::GFX1030);

        fn fail(mut tools: ResMut<Tools>, jobs: Query<&mut Job>) {
            for mut job in jobs.into_iter().filter(|job| job.target == Target::Spirv) {
                job.part = Part::Spirv;
                job.run(Part::Spirv, "fail", &mut tools, |_, _| panic!("on purpose"));
            }
        }
        compiler.optimize.add_systems(fail);
        for targets in [[Target::GFX1030, Target::Spirv, Target::GFX1030], [Target::GFX1030; 3]] {
            let mut shared = <[Shared; 3]>::default();
            let order = |(target, shared)| Order { input, target, subgroup_size: None, shared, mark: Mark::default() };
            let results = compiler.compile_all(&mut Vec::from_iter(targets.into_iter().zip(&mut shared).map(order)));
            for (target, (compiled, _)) in targets.into_iter().zip(results) {
                if target == Target::Spirv {
                    let error = compiled.result.unwrap_err();
                    assert!(error.status == Status::Internal && error.message.contains("on purpose"), "{error}");
                } else {
                    assert_eq!(compiled.passes.len(), expected.passes.len());
                    assert_eq!(compiled.result.unwrap().code, expected.result.as_ref().unwrap().code);
                }
            }
        }
    }
}
