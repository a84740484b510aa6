//! Stands in for the rest of a ray tracing pipeline, and holds a shader to the convention of `docs/amd-rays.md`.
//!
//! Each jump ends a run of the emulator. The lanes that have called then get their answers, and lose all that the
//! convention does not keep. Lanes that have no invocation wait for some other shader, and must be left alone.

use super::tables::{dword_at, put_dword};
use super::{Emulated, Run, refuse};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Reg;
use crate::back::amd::tracing::{self, HANDLE_BYTES, Priority, RECORD_OFFSET};
use crate::check::amd::Wave;
use crate::check::lanes_of;
use crate::check::launch::rays::{CALLABLES, LOGGED_DATA, Rays, handed_sizes};
use crate::check::launch::{Fault, WaveStart, Word};
use crate::check::memory::Memory;
use crate::ir::ray::{Callee, handed};
use crate::ir::{Shader, Stage};

/// The low halves of the addresses of shaders. Callable shaders are 256 bytes apart.
const OWN_CODE: u32 = 0x1000_0000;
const CALLER: u32 = 0x2000_0000;
const TRAVERSAL: u32 = 0x3000_0000;
const FIRST_CALLABLE: u32 = 0x4000_0000;
const CALLABLE_STRIDE: u32 = 64;
/// Stacks start at different depths, up to this.
const MAX_DEPTH: u32 = 32;

type Handle = [u32; 2];

/// The bytes of a lane's stack, which lies above the shader's own scratch memory.
pub fn stack_size(shader: &Shader, frame: u32) -> u32 {
    let [incoming, attributes, _] = handed_sizes(shader);
    if shader.stage.traces_rays() { MAX_DEPTH + incoming + attributes + frame + HANDLE_BYTES } else { 0 }
}

pub fn callable_table() -> Vec<u8> {
    let mut table = vec![0; (CALLABLES * CALLABLE_STRIDE) as usize];
    for index in 0..CALLABLES {
        put_dword(&mut table, index * CALLABLE_STRIDE, FIRST_CALLABLE + 256 * index);
        put_dword(&mut table, index * CALLABLE_STRIDE + 4, Priority::Other.tag(0));
    }
    table
}

fn register(argument: Argument) -> Reg {
    tracing::register(argument).expect("it is one of a ray's")
}

/// A lane between two shaders.
#[derive(Clone, Default)]
struct Lane {
    registers: Vec<(Argument, u32)>,
    scratch: Vec<Option<u8>>,
    /// Where its payload is, the stack pointer that it has started with, and the handle there.
    payload: u32,
    bottom: u32,
    caller: Handle,
    calls: u32,
}

impl Lane {
    fn find(&self, wanted: Argument) -> Option<u32> {
        self.registers.iter().find(|&&(argument, _)| argument == wanted).map(|&(_, value)| value)
    }

    fn get(&self, argument: Argument) -> Result<u32, Fault> {
        self.find(argument).map_or_else(|| refuse(format!("it hands on an undefined {argument:?}")), Ok)
    }

    fn handle(&self) -> Result<Handle, Fault> {
        Ok([self.get(Argument::Handle(0))?, self.get(Argument::Handle(1))?])
    }

    fn write(&mut self, at: u32, bytes: &[u8]) {
        self.scratch[at as usize..].iter_mut().zip(bytes).for_each(|(place, &byte)| *place = Some(byte));
    }

    fn read(&self, at: u32, size: u32) -> Result<Vec<u8>, Fault> {
        let bytes = self.scratch.get(at as usize..).and_then(|rest| rest.get(..size as usize));
        let known = |bytes: &[Option<u8>]| Ok(bytes.iter().map(|byte| byte.unwrap_or(0xcd)).collect());
        bytes.map_or_else(|| refuse("it hands on a place beyond its frame"), known)
    }

    /// Makes it wait for a handle, with no other registers than the stack pointer.
    fn wait_for(&mut self, handle: Handle, stack_pointer: u32) {
        self.registers = vec![(Argument::Handle(0), handle[0]), (Argument::Handle(1), handle[1])];
        self.registers.push((Argument::StackPointer, stack_pointer));
    }
}

/// One wave, on its way through the shader's parts.
struct Journey<'a, 'r> {
    machine: &'a Emulated<'a>,
    run: &'a mut Run<'r>,
    rays: &'a Rays,
    start: &'a WaveStart,
    lanes: Vec<Lane>,
    /// The lanes that have a ray. The last of a wave that is not full has none.
    all: u64,
}

impl Emulated<'_> {
    pub(super) fn run_rays(&self, run: &mut Run, rays: &Rays, start: &WaveStart) -> Result<(), Fault> {
        run.outcome.memory.begin_workgroup(0);
        let lanes = (0..self.machine.wave_size.into()).map(|lane| self.first_state(run, rays, start, lane)).collect();
        let all = start.all_lanes() | u64::MAX >> (65 - self.machine.wave_size);
        let mut journey = Journey { machine: self, run, rays, start, lanes, all };
        while let Some(handle) = journey.next_handle() {
            journey.run_part(handle)?;
        }
        Ok(())
    }

    fn first_state(&self, run: &Run, rays: &Rays, start: &WaveStart, index: usize) -> Lane {
        let [incoming, attributes, _] = rays.sizes;
        let payload = self.abi.scratch + index as u32 * 4 % MAX_DEPTH;
        let mut lane = Lane {
            scratch: vec![None; (self.abi.scratch + stack_size(self.shader, self.abi.stack_frame)) as usize],
            payload,
            bottom: payload + incoming + attributes,
            caller: [
                CALLER + 256 * (index as u32 % 2),
                [Priority::Generation, Priority::Traversal][index % 3 / 2].tag(1),
            ],
            ..Lane::default()
        };
        if index >= start.lanes {
            lane.wait_for(lane.caller, lane.bottom);
            lane.registers.extend(tracing::lane_state().skip(3).zip(index as u32..));
            return lane;
        }

        let invocation = start.first + index;
        lane.wait_for([OWN_CODE, Priority::of(self.shader.stage).tag(0)], lane.bottom);
        lane.registers.extend([(Argument::Data, payload), (Argument::Attributes, payload + incoming)]);
        lane.registers.extend((0..).map(Argument::RayWord).zip(rays.invocations[invocation].words));
        for (binding, at) in [(handed::INCOMING, payload), (handed::ATTRIBUTES, payload + incoming)] {
            let given = run.outcome.memory.global.bytes(rays.place(binding, invocation));
            lane.write(at, &given[..rays.sizes[binding as usize] as usize]);
        }
        lane.write(lane.bottom, bytemuck::cast_slice(&{ lane.caller }));
        lane
    }
}

impl Journey<'_, '_> {
    fn lanes_with(&self, handle: Handle) -> u64 {
        lanes_of(self.all).filter(|&lane| self.lanes[lane].handle() == Ok(handle)).map(|lane| 1 << lane).sum()
    }

    fn next_handle(&self) -> Option<Handle> {
        self.lanes.iter().filter_map(|lane| lane.handle().ok()).find(|handle| handle[0] == OWN_CODE)
    }

    fn callables(&self) -> u64 {
        self.run.tables.base + u64::from(self.run.tables.callables)
    }

    fn argument(&self, argument: Argument, current: Handle, lane: usize) -> Option<u32> {
        Some(match argument {
            Argument::CurrentHandle(half) => current[usize::from(half)],
            Argument::Lanes(half) => (self.all >> (32 * half)) as u32,
            Argument::Callables(2) => CALLABLE_STRIDE,
            Argument::Callables(half) => (self.callables() >> (32 * half)) as u32,
            Argument::Traversal => TRAVERSAL,
            Argument::SetTable => self.run.tables.set_table,
            Argument::PushConstants => self.run.tables.push_constants,
            Argument::LaunchSize(axis) => self.rays.size[usize::from(axis)],
            Argument::LaunchId(axis) => {
                self.rays.invocations.get(self.start.first + lane).map_or(0, |it| it.id[usize::from(axis)])
            }
            _ => self.lanes[lane].find(argument)?,
        })
    }

    fn run_part(&mut self, handle: Handle) -> Result<(), Fault> {
        let active = self.lanes_with(handle);
        let mut wave = Wave::new(&self.machine.program, active);
        wave.may_leave = true;
        wave.scratch = self.lanes.iter().flat_map(|lane| lane.scratch.iter().copied()).collect();
        for argument in tracing::kept().chain(tracing::lane_state()).chain([0, 1].map(Argument::CurrentHandle)) {
            for lane in 0..self.lanes.len() {
                if let Some(value) = self.argument(argument, handle, lane) {
                    wave.set(register(argument), lane, value);
                }
            }
        }
        self.run.emulator.resume(std::slice::from_mut(&mut wave), &mut self.run.outcome.memory)?;

        if wave.jump.is_some() {
            self.require_kept(&wave, handle, active)?;
            for (index, scratch) in wave.scratch.chunks(self.lanes[0].scratch.len()).enumerate() {
                let lane = &mut self.lanes[index];
                lane.scratch = scratch.to_vec();
                if active >> index & 1 != 0 {
                    let value = |argument| Some((argument, wave.get(register(argument), index)?));
                    lane.registers = tracing::handed_on().filter_map(value).collect();
                }
            }
            self.require_right_jump(&wave)?;
            return lanes_of(active).try_for_each(|lane| self.follow(lane));
        }
        if self.machine.shader.stage != Stage::RayGeneration || self.machine.abi.stack_frame > 0 {
            return refuse("it ends the wave, though other shaders are still to run");
        }
        lanes_of(active).try_for_each(|lane| self.finish(lane))
    }

    fn require_kept(&self, wave: &Wave, handle: Handle, active: u64) -> Result<(), Fault> {
        let kept = tracing::kept().map(|argument| (argument, self.all));
        for (argument, lanes) in kept.chain(tracing::lane_state().map(|argument| (argument, self.all & !active))) {
            let is_lost = |&lane: &usize| {
                self.argument(argument, handle, lane).is_some_and(|it| wave.get(register(argument), lane) != Some(it))
            };
            if let Some(lane) = lanes_of(lanes).find(is_lost) {
                return refuse(format!("it does not keep {argument:?} in lane {lane}"));
            }
        }
        Ok(())
    }

    fn require_right_jump(&self, wave: &Wave) -> Result<(), Fault> {
        let handles: Vec<Handle> =
            lanes_of(self.all).map(|lane| self.lanes[lane].handle()).collect::<Result<_, _>>()?;
        let priority = |handle: &Handle| handle[1] >> tracing::PART[1];
        let picked = [0, 1].map(|half| wave.get(register(Argument::CurrentHandle(half)), 0).unwrap_or(0));
        let is_right = handles.iter().map(priority).max() == Some(priority(&picked))
            && wave.exec() != 0
            && wave.exec() == self.lanes_with(picked)
            && wave.jump == Some(self.run.tables.base + u64::from(picked[0]));
        if is_right {
            Ok(())
        } else {
            refuse("it does not jump to the most urgent handle, with the lanes that have it")
        }
    }

    /// Does what the handle of a lane asks for.
    fn follow(&mut self, index: usize) -> Result<(), Fault> {
        let lane = &self.lanes[index];
        let handle = lane.handle()?;
        if handle == lane.caller {
            if lane.get(Argument::StackPointer)? != lane.bottom {
                return refuse("it returns with another stack pointer");
            }
            return self.finish(index);
        }
        let word = |word: usize| lane.find(Argument::RayWord(word as u8)).unwrap_or(Word::UNDEFINED.bits);
        let is_asked = |&callee: &Callee| handle == [TRAVERSAL, Priority::Traversal.tag(callee as u32)];
        if let Some(callee) = [Callee::Trace, Callee::Report].into_iter().find(is_asked) {
            return self.answer(index, callee, &Vec::from_iter((0..callee.operands()).map(word)));
        }
        let entry = handle[0].wrapping_sub(FIRST_CALLABLE) / 256;
        let record = u64::from(word(1)) << 32 | u64::from(word(0));
        if entry >= CALLABLES || record != self.callables() + u64::from(entry * CALLABLE_STRIDE + RECORD_OFFSET) {
            return refuse(format!("lane {index} asks for no shader, or gives it another record"));
        }
        self.answer(index, Callee::Callable, &[entry])
    }

    fn answer(&mut self, index: usize, callee: Callee, operands: &[u32]) -> Result<(), Fault> {
        let lane = &mut self.lanes[index];
        let Memory { global, .. } = &mut self.run.outcome.memory;
        let exchange = self.rays.exchange(self.start.first + index, lane.calls, callee);
        let size = self.rays.data_size();
        let data = lane.get(Argument::Data)?;
        let top = lane.get(Argument::StackPointer)?;
        let back = lane.read(top, HANDLE_BYTES).map(|bytes| [0, 4].map(|at| dword_at(&bytes, at)))?;
        if back[0] != OWN_CODE {
            return refuse("it calls, and leaves no handle of its own to come back to");
        }

        let entry = global.bytes_mut(exchange.entry);
        (0..).step_by(4).zip(exchange.heading.iter().chain(operands)).for_each(|(at, &it)| put_dword(entry, at, it));
        entry[LOGGED_DATA as usize..][..size as usize].copy_from_slice(&lane.read(data, size)?);
        if let Some(answer) = exchange.answer {
            lane.write(data, &global.bytes(answer)[..size as usize]);
        }

        // The callee has used the scratch memory below all stacks, and the stack above the caller's frame.
        lane.scratch[..self.machine.abi.scratch as usize].fill(None);
        lane.scratch[top as usize..].fill(None);
        lane.calls += 1;
        lane.wait_for(back, top);
        lane.registers
            .extend((callee == Callee::Report).then_some((Argument::RayWord(0), exchange.is_accepted.into())));
        Ok(())
    }

    fn finish(&mut self, index: usize) -> Result<(), Fault> {
        let lane = &mut self.lanes[index];
        let outcome = &mut self.run.outcome;
        let invocation = self.start.first + index;
        let payload = lane.read(lane.payload, self.rays.sizes[handed::INCOMING as usize])?;
        let place = outcome.memory.global.bytes_mut(self.rays.place(handed::INCOMING, invocation));
        place[..payload.len()].copy_from_slice(&payload);
        outcome.alive[invocation] = true;
        if self.machine.shader.stage == Stage::AnyHit {
            outcome.output_mut(0, 0)[invocation] = lane.find(Argument::RayWord(0)).map_or(Word::UNDEFINED, Word::exact);
        }
        lane.wait_for(lane.caller, lane.bottom);
        Ok(())
    }
}
