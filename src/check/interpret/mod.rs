//! Runs IR in the scalar form, as it is before or after any pass.
//!
//! A wave runs each instruction for all its active lanes at once, and the waves of a workgroup take turns from barrier
//! to barrier. Flags that permit an inexact result are ignored: an op means what [`crate::ir::evaluate`] says.
//!
//! What the IR leaves undefined is *poison*: arbitrary bits, marked lane by lane, that spread to all that is computed
//! from them. An outcome says which of its bits are poisoned, and whether poison decided a branch or an address.
//!
//! A run with [`Noise`] rounds wrongly on purpose.

mod arithmetic;
mod control;
mod image;
mod interface;
mod matrix;
mod memory;
mod noise;
mod private;
mod rays;
mod registers;
mod steering;
mod subgroup;
mod varyings;

use super::lanes_of;
use super::launch::{Certainty, Engine, Fault, Launch, Outcome, WaveStart};
use crate::ir::{Access, Barrier, Code, Flags, ImageAccess, Op, Properties, Scope, Shader, Space, Value};
use control::Frame;
pub use noise::Noise;
use private::Cells;
use registers::{Assignment, Lane, Register, split};
use varyings::{Made, Outputs};

/// The bits of `undef`. Unlike zeros, they make a wrong result likely.
const GARBAGE: u64 = 0xbad5_eed5_0dd5_cafe;
/// The most private memory that one invocation, and shared memory that one workgroup, can be given.
const MAX_VARIABLE_BYTES: usize = 1 << 17;

pub struct Interpreter<'a> {
    shader: &'a Shader,
    function: &'a Code,
    wave_size: u8,
    assignment: Assignment,
    cells: Cells,
    /// Each shared variable's offset, and the bytes that they all take.
    offsets: Vec<u32>,
    shared_size: u32,
    /// The outputs that invocations share, which follow those variables.
    outputs: Outputs,
    /// Helper lanes stop after this instruction, since no later one looks at them.
    helpers_until: Value,
    /// The lanes of a wave synchronize with each other, so only waves can race.
    has_subgroup_barriers: bool,
    stops_at_doubts: bool,
    /// For a scout, by value: whether it is only counted.
    is_skipped: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    Ended,
}

struct Wave {
    start: WaveStart,
    state: State,
    next: Value,
    active: u64,
    /// The lanes that are neither helpers nor discarded.
    live: u64,
    terminated: u64,
    /// The lanes of a noisy run that have branched on poison. All that they write is poison.
    lost: u64,
    frames: Vec<Frame>,
    registers: Vec<Register>,
    private: Vec<Register>,
    /// Whether it has written shared memory and buffers since its last barrier for them.
    unreleased: [bool; 2],
    /// How many shaders each lane has called, and whether some lanes have called without the others.
    calls: [u32; 64],
    is_scattered: bool,
}

/// One wave at work.
struct Execution<'a> {
    program: &'a Interpreter<'a>,
    function: &'a Code,
    launch: &'a Launch,
    noise: Option<&'a Noise>,
    outcome: &'a mut Outcome,
    shared: &'a mut [Certainty],
    made: &'a mut Made,
    wave: &'a mut Wave,
}

impl<'a> Interpreter<'a> {
    /// The function must be valid. `wave_size` is a power of two from 4 to 64.
    pub fn new(shader: &'a Shader, function: &'a Code, wave_size: u8) -> Self {
        let mut offsets = vec![u32::MAX; shader.variables.len()];
        let mut shared_size = 0u32;
        let mut depth = 0;
        let mut helpers_until = Value(0);
        let mut needs_helpers = false;
        let mut has_subgroup_barriers = false;
        for value in function.values() {
            match function.op(value) {
                Op::If | Op::Block | Op::Loop => depth += 1,
                Op::EndIf | Op::EndBlock | Op::EndLoop => depth -= 1,
                Op::DdxCoarse | Op::DdyCoarse | Op::DdxFine | Op::DdyFine | Op::QuadSwizzle => needs_helpers = true,
                Op::Image => needs_helpers |= function.fields::<ImageAccess>(value).has_implicit_lod(),
                Op::Barrier => has_subgroup_barriers |= function.fields::<Barrier>(value).execution == Scope::Subgroup,
                Op::Variable => {
                    let index = function.immediate(value) as usize;
                    let variable = &shader.variables[index];
                    if variable.space == Space::Shared && offsets[index] == u32::MAX {
                        offsets[index] = shared_size;
                        shared_size = shared_size.saturating_add(variable.size);
                    }
                }
                _ => {}
            }
            if depth == 0 && std::mem::take(&mut needs_helpers) {
                helpers_until = value;
            }
        }
        let cells = Cells::new(shader, function);
        let assignment = Assignment::new(function);
        Self {
            shader,
            function,
            wave_size,
            assignment,
            offsets,
            cells,
            shared_size,
            outputs: Outputs::new(shader, function, shared_size),
            helpers_until,
            has_subgroup_barriers,
            stops_at_doubts: false,
            is_skipped: Vec::new(),
        }
    }

    /// Gives up on a run as soon as it races, reads out of bounds or is in doubt as a whole.
    pub fn stopping_at_doubts(self) -> Self {
        Self { stops_at_doubts: true, ..self }
    }

    /// Computes only what decides branches. Its runs tell what is executed, and have neither results nor races.
    pub fn scouting(self) -> Self {
        Self { is_skipped: steering::needless(self.shader, self.function), ..self }
    }

    fn start_wave(&self, launch: &Launch, start: WaveStart) -> Wave {
        let mut registers = vec![Register::uniform(Lane::POISON); self.assignment.count];
        for value in self.function.values() {
            let (bits, poison) = match self.function.op(value) {
                Op::Const | Op::Variable => (self.function.immediate(value), false),
                Op::Undef => (GARBAGE & self.function.ty(value).mask(), true),
                _ => continue,
            };
            for component in 0..self.function.ty(value).lanes.into() {
                registers[self.assignment.of(value, component)].set_all(Lane { bits, poison, nan: false });
            }
        }
        Wave {
            start,
            state: State::Running,
            next: Value(0),
            active: start.all_lanes(),
            live: launch.work.covered(&start),
            terminated: 0,
            lost: 0,
            frames: Vec::new(),
            registers,
            private: vec![Register::uniform(Lane { bits: 1, ..Lane::POISON }); self.cells.count],
            unreleased: [false; 2],
            calls: [0; 64],
            is_scattered: false,
        }
    }

    fn run_workgroup(
        &self,
        launch: &Launch,
        noise: Option<&Noise>,
        starts: Vec<WaveStart>,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let invocations = starts.iter().map(|start| start.lanes).sum();
        let size = self.outputs.end(self.shader, invocations);
        outcome.memory.begin_workgroup(size);
        let shared = &mut vec![Certainty::Undefined; size as usize];
        let made = &mut Made::default();
        self.forget_payload(launch, &starts[0], outcome);
        self.forget_outgoing(launch, outcome);
        let mut waves: Vec<Wave> = starts.into_iter().map(|start| self.start_wave(launch, start)).collect();
        while waves.iter().any(|wave| wave.state != State::Ended) {
            for wave in waves.iter_mut().filter(|wave| wave.state != State::Ended) {
                Execution { program: self, function: self.function, launch, noise, outcome, shared, made, wave }
                    .run()?;
            }
            for (kind, space) in [&mut outcome.memory.shared, &mut outcome.memory.global].into_iter().enumerate() {
                if !waves.iter().any(|wave| wave.state == State::AtBarrier && wave.unreleased[kind]) {
                    space.barrier();
                }
            }
        }
        self.collect(made, invocations, shared, outcome);
        self.forget_outgoing(launch, outcome);
        for wave in waves.iter().filter(|_| launch.work.invocations() > 0) {
            lanes_of(wave.live).for_each(|lane| outcome.alive[wave.start.first + lane] = true);
        }
        Ok(())
    }

    pub fn run_with(&self, launch: &Launch, noise: Option<&Noise>) -> Outcome {
        let mut outcome = Outcome { executed: vec![0; self.function.len()], ..Outcome::start(launch) };
        outcome.memory.global.ignores_races = !self.is_skipped.is_empty();
        let invocations = self.shader.workgroup_invocations();
        let result = if self.cells.count.max(self.shared_size as usize) > MAX_VARIABLE_BYTES || invocations > 1024 {
            Err(Fault::Error("it has over 128 KiB of private or shared memory, or over 1024 invocations".to_owned()))
        } else {
            let mut workgroups = launch.work.workgroups(self.shader, self.wave_size);
            workgroups.try_for_each(|starts| self.run_workgroup(launch, noise, starts, &mut outcome))
        };
        Outcome { fault: result.err(), ..outcome }
    }
}

impl Engine for Interpreter<'_> {
    fn run(&self, launch: &Launch) -> Outcome {
        self.run_with(launch, None)
    }
}

impl Execution<'_> {
    /// Runs up to the next barrier, or to the end.
    fn run(&mut self) -> Result<(), Fault> {
        self.wave.state = State::Running;
        while self.wave.state == State::Running {
            if self.wave.frames.is_empty() && self.wave.next > self.program.helpers_until {
                self.wave.active &= self.wave.live;
            }
            if self.wave.active == 0 {
                self.wave.next = self.wave.frames.last().map_or(self.function.end(), |frame| frame.next);
            }
            let value = self.wave.next;
            if value == self.function.end() || self.wave.live == 0 {
                self.wave.state = State::Ended;
                break;
            }
            if self.outcome.steps >= self.launch.budget || self.program.stops_at_doubts && self.is_in_doubt() {
                return Err(Fault::Budget);
            }
            let skipped =
                self.program.is_skipped.iter().skip(value.index()).take_while(|&&is_skipped| is_skipped).count();
            let passed = skipped.max(1);
            self.outcome.steps += passed as u64;
            for count in &mut self.outcome.executed[value.index()..][..passed] {
                *count = count.saturating_add(1);
            }
            self.wave.next = Value(value.0 + passed as u32);
            if skipped == 0 {
                self.step(value)?;
            }
        }
        Ok(())
    }

    fn step(&mut self, value: Value) -> Result<(), Fault> {
        let op = self.function.op(value);
        let operands = self.function.operands(value);
        if self.wave.is_scattered && (op == Op::Atomic || op.is(Properties::CONVERGENT)) {
            self.doubt("lanes work together after a call that has parted them");
        }
        match op {
            _ if op.is(Properties::ARITHMETIC) => self.arithmetic(value),
            _ if op.is(Properties::FLOATING) || op == Op::Phi => {}
            _ if op.is(Properties::CONTROL) => self.control(value),
            Op::Vec => (0..operands.len()).for_each(|index| self.copy((value, index), (operands[index], 0))),
            Op::Extract => self.copy((value, 0), (operands[0], self.function.immediate(value) as usize)),
            Op::Descriptor => self.pick_descriptor(value, operands[0]),
            Op::Load | Op::Store if self.function.fields::<Access>(value).space == Space::Private => {
                self.private(value)
            }
            Op::Atomic if self.function.fields::<Access>(value).space == Space::Private => {
                return Err(Fault::Error("an atomic is on private memory".to_owned()));
            }
            Op::Load | Op::Store if self.function.fields::<Access>(value).space.has_locations() => self.varying(value),
            Op::Load | Op::Store | Op::Atomic => self.access(value),
            Op::EmitVertex | Op::EndPrimitive | Op::OutputCounts | Op::LaunchMeshes => self.make(value),
            Op::MatrixMultiply => self.multiply_matrices(value),
            Op::Clock => self.define(value, |_, _| Lane::POISON),
            Op::BufferSize | Op::Address => self.describe_buffer(value),
            Op::Intersect => self.intersect(value),
            Op::CallShader => self.call_shader(value),
            Op::Barrier => self.barrier(self.function.fields(value)),
            Op::Image | Op::ImageWrite => self.image(value),
            Op::Builtin | Op::Input | Op::Interpolate | Op::Corner | Op::IsHelper => self.input(value),
            Op::Output => self.output(value),
            Op::Terminate | Op::Demote => self.discard(value),
            Op::Opaque | Op::OpaqueConvergent | Op::OpaqueEffect => {
                return Err(Fault::Error(format!("the interpreter can't run `{}`", op.name())));
            }
            _ => self.across_lanes(value),
        }
        Ok(())
    }

    #[inline]
    fn register(&self, value: Value, component: usize) -> &Register {
        &self.wave.registers[self.program.assignment.of(value, component)]
    }

    #[inline]
    fn register_mut(&mut self, value: Value, component: usize) -> &mut Register {
        &mut self.wave.registers[self.program.assignment.of(value, component)]
    }

    fn copy(&mut self, to: (Value, usize), from: (Value, usize)) {
        let [to, from] = [to, from].map(|(value, component)| self.program.assignment.of(value, component));
        let (to, read) = split(&mut self.wave.registers, to);
        to.assign(read(from), self.wave.active);
    }

    /// A descriptor is its index. Unless it is marked `NonUniform`, the shader promises that all lanes have the same.
    fn pick_descriptor(&mut self, value: Value, index: Value) {
        let register = self.register(index, 0);
        if !register.is_uniform() && !self.function.flags(value).contains(Flags::NON_UNIFORM) {
            let known = self.wave.active & !register.poison;
            let first = lanes_of(known).next().map(|lane| register.bits(lane));
            if lanes_of(known).any(|lane| Some(register.bits(lane)) != first) {
                self.doubt("lanes pick different descriptors without NonUniform");
            }
        }
        self.copy((value, 0), (index, 0));
    }

    /// Gives each active lane of a scalar what `compute` says.
    #[inline]
    fn define(&mut self, value: Value, compute: impl Fn(&Self, usize) -> Lane) {
        for lane in lanes_of(self.wave.active) {
            let result = compute(self, lane);
            self.register_mut(value, 0).set(lane, result);
        }
    }

    /// A lane's data as it leaves the invocation.
    #[inline]
    fn written(&self, data: Lane, lane: usize) -> Lane {
        Lane { poison: data.poison || self.wave.lost >> lane & 1 != 0, ..data }
    }

    fn is_in_doubt(&self) -> bool {
        let Outcome { doubts, memory, .. } = &self.outcome;
        doubts.whole_run.is_some() || doubts.read_outside || memory.global.events.raced || memory.shared.events.raced
    }

    fn doubt(&mut self, reason: &'static str) {
        self.outcome.doubts.whole_run.get_or_insert(reason);
    }
}
