//! The compiler of one worker: a world with one function, and the schedules that run on it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleConfigs, SingleThreadedExecutor};
use bevy_ecs::system::ScheduleSystem;

use crate::analysis::{Divergence, Liveness};
use crate::error::{Error, Result};
use crate::front::spirv;
use crate::ir::{self, Builder, Function, Shader};
use crate::opt::{LoopRecord, Optimizer};
use crate::rules::{Phase, Rewriter, RuleSet, Setting, Traits};
use crate::target::amd::{self, abi::Abi, isa::Machine};
use crate::target::spirv::{Writer, disassemble};
use crate::target::{Output, Target};

/// How to compile.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-O0`.
    pub unoptimized: bool,
    pub exact_float: bool,
    /// Validates the IR after every pass.
    pub validate: bool,
    pub specialization: Vec<(u32, String)>,
    /// Passes and rules to leave out; see `Options::unknown_names`.
    pub disabled: Vec<String>,
    /// The user's rules and then the built-in ones, if the user has any.
    pub rules: Option<Arc<RuleSet>>,
    /// 32 or 64, in place of the target's own choice.
    pub wave_size: Option<u8>,
    /// Fills in `Output::assembly`.
    pub assembly: bool,
    /// Fills in `Output::binary`.
    pub binary: bool,
    /// Fills in `LoopRecord::description`.
    pub describe_loops: bool,
    /// Fills in `Compiled::snapshots`.
    pub snapshots: bool,
    /// Leaves a back end's own IR out of the snapshots, since printing it is slow.
    pub ir_snapshots_only: bool,
    /// Stops after the front end, with an empty `Output`.
    pub front_end_only: bool,
}

impl Options {
    /// The passes that can be disabled.
    pub fn passes() -> impl Iterator<Item = &'static str> {
        crate::opt::PASSES.iter().copied().chain(["rules", "combine", "schedule"])
    }

    fn rule_set(&self) -> Arc<RuleSet> {
        self.rules.clone().unwrap_or_else(RuleSet::built_in)
    }

    /// The name of each combine, then of each rule.
    fn rule_names(&self) -> Vec<Arc<str>> {
        amd::combine_names()
            .map(Arc::from)
            .chain(self.rule_set().rules.iter().map(|rule| rule.name.as_str().into()))
            .collect()
    }

    fn runs(&self, pass: &str) -> bool {
        !self.unoptimized && !self.disabled.iter().any(|name| name == pass)
    }

    /// The names in `disabled` that nothing has.
    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        let is_known = |name: &str| {
            Self::passes().any(|pass| pass == name) || self.rule_names().iter().any(|rule| **rule == *name)
        };
        self.disabled.iter().map(String::as_str).filter(move |name| !is_known(name))
    }
}

/// What to compile.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A module, and the index of one of its entry points.
    Spirv(&'a [u32], usize),
    Ir(&'a Shader, &'a Function),
}

/// One pass's share of one unit.
#[derive(Clone, Copy, Debug)]
pub struct PassRecord {
    pub name: &'static str,
    /// By the clock on the wall: asking for a thread's CPU time costs more than many passes do.
    pub nanoseconds: u64,
    /// The instructions after it, dead ones included.
    pub size: u32,
}

/// The program after one pass.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub pass: &'static str,
    pub program: Program,
}

#[derive(Clone, Debug)]
pub enum Program {
    Ir(Shader, Function),
    /// The text of a back end's own IR.
    Machine(String),
}

impl Snapshot {
    pub fn text(&self) -> String {
        match &self.program {
            Program::Ir(shader, function) => ir::text::print(shader, function),
            Program::Machine(text) => text.clone(),
        }
    }
}

/// What became of one unit on one target.
pub struct Compiled {
    pub result: Result<Output>,
    pub passes: Vec<PassRecord>,
    /// Each rule and combine that fired, and how often.
    pub firings: Vec<(Arc<str>, u32)>,
    pub loops: Vec<LoopRecord>,
    pub snapshots: Vec<Snapshot>,
}

impl Compiled {
    pub fn failed(error: Error) -> Self {
        Compiled {
            result: Err(error),
            passes: Vec::new(),
            firings: Vec::new(),
            loops: Vec::new(),
            snapshots: Vec::new(),
        }
    }
}

/// The unit under way.
#[derive(Resource)]
struct Job {
    options: Arc<Options>,
    target: Target,
    failure: Option<Error>,
    output: Output,
    passes: Vec<PassRecord>,
    /// The combines that fired, with counts.
    firings: Vec<(usize, u32)>,
    snapshots: Vec<Snapshot>,
    pass_started: Instant,
}

impl Job {
    /// Closes the books on a pass over the IR.
    fn record(&mut self, pass: &'static str, result: Result<()>, shader: &Shader, function: &Function) {
        self.close_pass(pass, result, function.len(), || Program::Ir(shader.clone(), function.clone()));
        if self.failure.is_none() && (self.options.validate || cfg!(debug_assertions)) {
            let broken =
                |(value, fault)| Error::internal(format!("the pass `{pass}` broke the IR at {value:?}: {fault}"));
            self.failure = ir::validate(shader, function).err().map(broken);
        }
    }

    fn close_pass(&mut self, pass: &'static str, result: Result<()>, size: usize, program: impl FnOnce() -> Program) {
        let started = std::mem::replace(&mut self.pass_started, Instant::now());
        let nanoseconds = (self.pass_started - started).as_nanos() as u64;
        self.passes.push(PassRecord { name: pass, nanoseconds, size: size as u32 });
        self.failure = result.err();
        if self.failure.is_none() && self.options.snapshots {
            self.snapshots.push(Snapshot { pass, program: program() });
        }
    }

    fn machine(&self, shader: &Shader) -> Machine {
        let Target::Amd(generation) = self.target else { unreachable!("only AMD's passes ask") };
        let asked = self.options.wave_size.filter(|_| generation.limits().wave32);
        Machine { generation, wave_size: asked.unwrap_or_else(|| amd::wave_size(generation, shader)) }
    }
}

/// Buffers that passes reuse from unit to unit.
#[derive(Default, Resource)]
struct Tools {
    reader: spirv::Reader,
    builder: Builder,
    optimizer: Optimizer,
    lowering: amd::Lowering,
    selection: amd::Selection,
    writer: Writer,
}

impl Tools {
    fn rewriter(&mut self) -> Option<&mut Rewriter> {
        (self.builder.simplifier.as_deref_mut()? as &mut dyn std::any::Any).downcast_mut()
    }

    /// Runs a pass whose builder applies the rules of one phase.
    fn with_rules(&mut self, job: &Job, phase: Phase, pass: impl FnOnce(&mut Tools) -> Result<()>) -> Result<()> {
        let Some(before) = self.rewriter() else { return pass(self) };
        let amd = Traits::AMD | Traits::FAST_FMA;
        before.setting = match (job.target, phase) {
            (Target::Spirv, _) => Setting { phase, traits: Traits::SPIRV, allows: crate::target::spirv::is_native },
            (_, Phase::Late) => Setting { phase, traits: amd, allows: amd::is_native },
            _ => Setting { phase, traits: amd, allows: |_, _, _| true },
        };
        let result = pass(self);
        self.rewriter().map_or(Ok(()), Rewriter::check_progress).and(result)
    }
}

pub struct Compiler {
    rule_names: Vec<Arc<str>>,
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
                <(amd::Program, Abi, amd::Uses, amd::Allocation, amd::Scheduler)>::default(),
                amd::Combiner::new(&options.disabled),
            ))
            .id();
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
        Self { rule_names: options.rule_names(), options, world, function, optimize, amd, spirv }
    }

    /// Compiles one unit. A panic costs that unit alone.
    pub fn compile(&mut self, input: Input, target: Target) -> Compiled {
        catch_unwind(AssertUnwindSafe(|| self.run(input, target))).unwrap_or_else(|panic| {
            // A schedule that a panic has escaped from skips systems on its next run.
            *self = Self::new(self.options.clone());
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let error = Error::internal(format!("the compiler panicked: {}", message.unwrap_or("no message")));
            Compiled::failed(error)
        })
    }

    fn run(&mut self, input: Input, target: Target) -> Compiled {
        self.read(input, target);
        if !self.options.front_end_only {
            self.optimize.run(&mut self.world);
        }
        match target {
            _ if self.options.front_end_only => {}
            Target::Amd(_) => self.amd.run(&mut self.world),
            Target::Spirv => self.spirv.run(&mut self.world),
        }
        let (mut tools, combines) = (self.world.resource_mut::<Tools>(), amd::combine_names().count());
        let loops = std::mem::take(&mut tools.optimizer.loops);
        let rules = tools.rewriter().into_iter().flat_map(Rewriter::take_firings);
        let mut firings: Vec<_> =
            rules.map(|(rule, count)| (self.rule_names[combines + rule as usize].clone(), count)).collect();
        let job = &mut *self.world.resource_mut::<Job>();
        firings.extend(job.firings.drain(..).map(|(combine, count)| (self.rule_names[combine].clone(), count)));
        Compiled {
            result: job.failure.take().map_or_else(|| Ok(std::mem::take(&mut job.output)), Err),
            passes: std::mem::replace(&mut job.passes, Vec::with_capacity(16)),
            firings,
            loops,
            snapshots: std::mem::take(&mut job.snapshots),
        }
    }

    /// The front end. It borrows its input, which a system cannot.
    fn read(&mut self, input: Input, target: Target) {
        let Options { specialization, exact_float, .. } = &*self.options;
        let options = spirv::Options { form: target.form(), specialization, exact_float: *exact_float };
        self.world.resource_scope(|world, mut job: Mut<Job>| {
            (job.target, job.pass_started) = (target, Instant::now());
            world.resource_scope(|world, mut tools: Mut<Tools>| {
                let mut entity = world.entity_mut(self.function);
                let (mut shader, mut function) =
                    entity.get_components_mut::<(&mut Shader, &mut Function)>().expect("it has both");
                let result = match input {
                    Input::Spirv(words, entry) => {
                        tools.with_rules(&job, Phase::Early, |Tools { reader, builder, .. }| {
                            reader
                                .read(words, entry, &options, builder, &mut shader)
                                .map(|()| builder.finish(&mut function))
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
    mut job: ResMut<Job>,
    function: Single<(&mut amd::Program, &mut amd::Uses, &mut amd::Combiner)>,
) -> Result<()> {
    let (mut program, mut uses, mut combiner) = function.into_inner();
    uses.remove_dead_code(&mut program);
    if job.options.runs("combine") {
        combiner.run(&mut program, &uses);
        job.firings.extend(combiner.firings());
        uses.remove_dead_code(&mut program);
    }
    Ok(())
}

fn schedule_loads(
    job: Res<Job>,
    function: Single<(&Shader, &amd::Uses, &mut amd::Program, &mut amd::Scheduler)>,
) -> Result<()> {
    let (shader, uses, mut program, mut scheduler) = function.into_inner();
    if job.options.runs("schedule") {
        scheduler.run(shader, &mut program, uses);
    }
    Ok(())
}

fn legalize(mut program: Single<&mut amd::Program>) -> Result<()> {
    amd::legalize(&mut program);
    Ok(())
}

fn allocate(function: Single<(&Shader, &amd::Uses, &mut amd::Program, &mut Abi, &mut amd::Allocation)>) -> Result<()> {
    let (shader, uses, mut program, mut abi, mut allocation) = function.into_inner();
    amd::allocate(shader, &mut program, &mut abi, uses, &mut allocation)
}

fn encode(mut job: ResMut<Job>, function: Single<(&Shader, &amd::Program, &Abi, &amd::Allocation)>) -> Result<()> {
    let (shader, program, abi, allocation) = *function;
    let Options { assembly, binary, snapshots, .. } = *job.options;
    job.output =
        amd::encode(shader, program, abi, allocation, amd::Wanted { assembly, binary, executable: snapshots })?;
    Ok(())
}

fn write_spirv(mut job: ResMut<Job>, mut tools: ResMut<Tools>, function: Single<(&Shader, &Function, &Liveness)>) {
    let (shader, function, liveness) = *function;
    let written = tools.writer.run(shader, function, liveness, job.options.binary).and_then(|output| {
        let assembly = job.options.assembly.then(|| disassemble(&output.code)).transpose()?;
        job.output = Output { assembly, ..output };
        Ok(())
    });
    let (size, code) = (job.output.statistics.instructions as usize, std::mem::take(&mut job.output.code));
    job.close_pass("write", written, size, || {
        Program::Machine(disassemble(&code).unwrap_or_else(|error| error.message))
    });
    job.output.code = code;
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
