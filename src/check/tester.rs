//! Compiles the shaders of a test script, and has `check::script` run it on each target.

use std::str::FromStr;
use std::sync::Arc;

use super::interpret::Interpreter;
use super::launch::{Emulated, Engine};
use super::module::Runners;
use super::module::script::{Assertion, Fault};
use super::module_verifier::test_script;
use super::script::{Dialect, Plan, SHADER_STOPPED, Stage};
use super::verifier::before_and_after;
use super::vulkan::Driver;
use crate::back::Target;
use crate::back::amd;
use crate::back::amd::isa::Generation;
use crate::back::x86::Width;
use crate::corpus::discover::{Format, Input};
use crate::corpus::load::Loader;
use crate::corpus::module::Module;
use crate::corpus::units::{UnitCompiler, units};
use crate::front::glsl::{self, Reflection, ShaderKind};
use crate::front::shader_test::{Content, Script, Section};
use crate::front::spirv::entry_points;
use crate::pipeline::OPTIMIZER;
use crate::pipeline::{Compiled, Options, Program};
use crate::run::link::Linker;
use crate::run::recovery::{Flight, Step};
use crate::run::remarks::Remarks;
use crate::support::error::{Error, Result, Status};
use crate::support::guarded;

/// What OpenGL does for a program that lacks one of the two stages.
const FIXED_FUNCTION: [(ShaderKind, &str); 2] = [
    (
        ShaderKind::Vertex,
        "#version 110
        void main() { gl_Position = ftransform(); gl_FrontColor = gl_Color; gl_TexCoord[0] = gl_MultiTexCoord0; }",
    ),
    (ShaderKind::Fragment, "#version 110\nvoid main() { gl_FragColor = gl_Color; }"),
];

/// What runs a script's shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Device {
    /// The interpreter, on the IR as the optimizer leaves it.
    Interpreter,
    Emulator(Generation),
    /// This machine, for a `.wast` script.
    Native(Width),
    /// A Vulkan driver, on the optimized SPIR-V.
    Driver,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interp",
            Self::Emulator(generation) => generation.name(),
            Self::Native(width) => width.name(),
            Self::Driver => Target::Spirv.name(),
        }
    }

    /// The interpreter borrows the default target's form of IR and wave size.
    pub fn generation(self) -> Generation {
        if let Self::Emulator(generation) = self { generation } else { Generation::Gfx1030 }
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            _ if text.eq_ignore_ascii_case(Self::Interpreter.name()) => Ok(Self::Interpreter),
            Ok(Target::Amd(generation)) => Ok(Self::Emulator(generation)),
            Ok(Target::X86(width)) => Ok(Self::Native(width)),
            Ok(Target::Spirv) => Ok(Self::Driver),
            Ok(Target::Radv(_) | Target::Driver) | Err(_) => Err(format!(
                "scripts run on interp, {}",
                Vec::from_iter(Target::OWN.iter().map(|it| it.0.name())).join(", ")
            )),
        }
    }
}

#[derive(Clone)]
pub enum Verdict {
    /// With the number of probes.
    Passed(usize),
    Failed(String),
    /// The reason, which many scripts may share, and what the compiler said if it had a say.
    Skipped(String, Option<String>),
}

impl Verdict {
    fn of_script(error: Error) -> Self {
        if error.status == Status::Unsupported {
            Self::Skipped(error.message, None)
        } else {
            Self::Failed(error.message)
        }
    }

    fn of_compiler(error: &Error, plan: &Plan) -> Self {
        let skipped = |reason: &str| Self::Skipped(reason.to_owned(), Some(error.message.clone()));
        match error.status {
            Status::Unsupported => skipped("the compiler doesn't support a shader"),
            Status::Invalid if plan.expects_link_error => skipped("it is refused as it expects, and so no probe runs"),
            _ => Self::Failed(error.message.clone()),
        }
    }
}

/// One worker's tools.
pub struct Tester<'a> {
    loader: Loader,
    compiler: UnitCompiler,
    linker: Linker,
    driver: Driver,
    options: &'a Options,
    runners: &'a Runners,
    /// Those of the last script's stages.
    pub remarks: Vec<Remarks>,
}

/// A verdict on a script, or on the assertion at a line of one.
pub type Finding = (Device, Option<usize>, Verdict);

impl<'t> Tester<'t> {
    pub fn new(loader: Loader, options: &'t Options, runners: &'t Runners) -> Self {
        let with_snapshots = Options { snapshots: true, ir_snapshots_only: true, ..options.clone() };
        Self {
            loader: loader.for_compiler(options),
            remarks: Vec::new(),
            options,
            runners,
            linker: Linker::new(options),
            driver: Driver::default(),
            compiler: UnitCompiler::new(Arc::new(with_snapshots)),
        }
    }

    /// Runs a script on those of the devices that take its kind, or without any on the default one.
    pub fn test(&mut self, input: &Input, flight: &Flight, given: &[Device]) -> Vec<Finding> {
        let is_wast = input.format == Format::Wast;
        let fits = |device: &Device| *device == Device::Interpreter || matches!(device, Device::Native(_)) == is_wast;
        let default = [if is_wast { Device::Native(Width::Bits64) } else { Device::Emulator(Generation::Gfx1030) }];
        let devices = Vec::from_iter(if given.is_empty() { &default } else { given }.iter().copied().filter(fits));
        if devices.is_empty() {
            return vec![(given[0], None, Verdict::Skipped("no target that was given runs its kind".to_owned(), None))];
        } else if let Err(error) = flight.enter(Step::Load) {
            return devices.into_iter().map(|device| (device, None, Verdict::Failed(error.message.clone()))).collect();
        } else if is_wast {
            return devices.into_iter().flat_map(|device| self.assertions(input, device)).collect();
        }
        let verdicts = guarded(|| self.verdicts(input, &devices))
            .unwrap_or_else(|error| vec![Verdict::of_script(error); devices.len()]);
        devices.into_iter().zip(verdicts).map(|(device, verdict)| (device, None, verdict)).collect()
    }

    fn assertions(&mut self, input: &Input, device: Device) -> Vec<Finding> {
        let width = if let Device::Native(width) = device { Some(width) } else { None };
        let verdict = |Assertion { line, outcome }| match outcome {
            Ok(()) => (device, Some(line), Verdict::Passed(1)),
            Err(Fault::Failed(message)) => (device, Some(line), Verdict::Failed(message)),
            Err(Fault::Skipped(reason)) => (device, Some(line), Verdict::Skipped(reason, None)),
        };
        let run = |bytes| test_script(&glsl::decode(bytes), width, self.options, self.runners);
        match self.loader.bytes(input).and_then(|bytes| guarded(|| run(bytes))) {
            Ok(assertions) => assertions.into_iter().map(verdict).collect(),
            Err(error) => vec![(device, None, Verdict::of_script(error))],
        }
    }

    fn verdicts(&mut self, input: &Input, devices: &[Device]) -> Result<Vec<Verdict>> {
        let text = glsl::decode(self.loader.bytes(input)?).into_owned();
        let mut script = Script::parse(&input.name, &text)?;
        let plan = Plan::read(&script)?;
        let kinds: Vec<ShaderKind> = script.sections.iter().filter_map(|section| stage_of(section.content)).collect();
        if kinds.is_empty() {
            return Err(Error::unsupported("it has no shader"));
        }

        for (kind, text) in FIXED_FUNCTION {
            if plan.dialect == Dialect::Piglit && plan.draws() && !kinds.contains(&kind) {
                script.sections.push(Section { content: Content::Glsl(kind), first_line: 1, text });
            }
        }
        let modules = self.loader.compile_script(input, &script)?;
        let mut stages = Vec::from_iter(modules.iter().map(|module| units(module).swap_remove(0)));
        self.remarks = Vec::from_iter(stages.iter().map(|unit| Remarks::of(unit, None, self.options)));
        self.linker.link(input, &mut stages);
        // Devices come in order, so the interpreter and its target share one compilation where they can.
        let mut verdicts = Vec::new();
        for group in devices.chunk_by(|a, b| a.generation() == b.generation()) {
            let target = Target::Amd(group[0].generation());
            let mut compile = |(module, unit): (&Module, _)| {
                let reflection =
                    if let Module::Compiled(_, shader) = module { shader.reflect() } else { Reflection::default() };
                (self.compiler.compile(unit, target).0, reflection)
            };
            let compiled: Vec<_> = modules.iter().zip(&stages).map(&mut compile).collect();
            verdicts.extend(group.iter().map(|&device| match device {
                Device::Driver => self.run_on_driver(&plan, &compiled, &modules),
                _ => self.run(&plan, &compiled, device, &[]),
            }));
        }
        Ok(verdicts)
    }

    /// A failure is the compiler's if the original modules pass, and the driver's if they fail on it alone.
    fn run_on_driver(&mut self, plan: &Plan, compiled: &[(Compiled, Reflection)], modules: &[Module]) -> Verdict {
        let pairs =
            Vec::from_iter(modules.iter().map(|module| before_and_after(&mut self.compiler, &units(module)[0])));
        let run = |side: usize| {
            let words = pairs.iter().map(|pair| pair.as_ref().map(|pair| &pair[side][..]).map_err(Clone::clone));
            self.run(plan, compiled, Device::Driver, &Vec::from_iter(words))
        };
        let failure = match run(1) {
            Verdict::Failed(failure) if pairs.iter().all(Result::is_ok) => failure,
            other => return other,
        };
        let blames_driver = |evidence: &str| {
            let has_stopped = evidence.contains(SHADER_STOPPED);
            has_stopped || matches!(self.run(plan, compiled, Device::Interpreter, &[]), Verdict::Passed(_))
        };
        match run(0) {
            Verdict::Passed(_) => Verdict::Failed(format!("{failure}; the original module passes")),
            Verdict::Failed(evidence) if blames_driver(&evidence) => {
                Verdict::Skipped("the driver fails it with the original module too".to_owned(), Some(evidence))
            }
            _ => Verdict::Failed(failure),
        }
    }

    /// `spirv` has each stage's module if the device is the driver.
    fn run(
        &self,
        plan: &Plan,
        compiled: &[(Compiled, Reflection)],
        device: Device,
        spirv: &[Result<&[u32]>],
    ) -> Verdict {
        let (stages, errors): (Vec<_>, Vec<_>) = compiled
            .iter()
            .enumerate()
            .map(|(index, (compiled, reflection))| self.stage(compiled, reflection, device, spirv.get(index)))
            .partition(Result::is_ok);
        // A stage may be invalid only for want of what a stage that we lack would give it.
        let errors = errors.into_iter().filter_map(Result::err);
        if let Some(error) =
            errors.min_by_key(|error| (error.status != Status::Internal, error.status != Status::Unsupported))
        {
            return Verdict::of_compiler(&error, plan);
        } else if plan.expects_link_error {
            return Verdict::Skipped("it expects a link error that Shadermill doesn't look for".to_owned(), None);
        }
        plan.run(&Vec::from_iter(stages.into_iter().flatten())).map_or_else(Verdict::of_script, Verdict::Passed)
    }

    fn stage<'a>(
        &'a self,
        compiled: &'a Compiled,
        reflection: &Reflection,
        device: Device,
        spirv: Option<&Result<&[u32]>>,
    ) -> Result<Stage<'a>> {
        let output = compiled.result.as_ref().map_err(Clone::clone);
        let after = |pass| match compiled.snapshots.iter().find(|snapshot| snapshot.pass == pass).map(|it| &it.program)
        {
            Some(Program::Ir(shader, function)) => Ok((shader, function)),
            _ => Err(output.clone().err().unwrap_or_else(|| Error::internal(format!("there is no IR after `{pass}`")))),
        };
        let (shader, function) = after(OPTIMIZER)?;
        let engine: Box<dyn Engine> = if let Some(words) = spirv.cloned().transpose()? {
            Box::new(self.driver.load(words, &entry_points(words)?[0].name, shader.stage)?)
        } else if device == Device::Interpreter {
            let wave_size = self.options.wave_size.unwrap_or_else(|| amd::wave_size(device.generation(), shader));
            Box::new(Interpreter::new(shader, function, wave_size))
        } else {
            Box::new(Emulated::new(shader, output.clone()?).map_err(|fault| Error::internal(fault.to_string()))?)
        };
        let (shader, function) = after("read")?;
        Ok(Stage { engine, reflection: reflection.clone(), shader, function })
    }
}

fn stage_of(content: Content) -> Option<ShaderKind> {
    match content {
        Content::Glsl(kind) | Content::Binary(kind) | Content::Foreign(kind, _) => Some(kind),
        Content::Passthrough => Some(ShaderKind::Vertex),
        _ => None,
    }
}
