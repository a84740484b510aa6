//! The time of one wave that is alone on its SIMD.

use std::collections::VecDeque;

use super::Timing;
use crate::back::amd::isa::{Instruction, Machine, Reg, Wait};
use crate::back::output::Unit;

pub struct Clock {
    machine: Machine,
    now: u64,
    /// By register, the cycle at which arithmetic has its result there.
    ready: [u64; 512],
    /// By unit, when it can take an instruction.
    free: [u64; Unit::ALL.len()],
    /// For each counter of `Wait::counts`, when its operations end, oldest first.
    ends: [VecDeque<u64>; 7],
}

impl Clock {
    pub fn new(machine: Machine) -> Self {
        Self { machine, now: 0, ready: [0; _], free: [0; _], ends: Default::default() }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// When all that is under way has ended.
    pub(super) fn settled_at(&self) -> u64 {
        self.ends.iter().flatten().fold(self.now, |latest, &end| latest.max(end))
    }

    /// Moves on to where the next instruction can issue.
    #[inline]
    pub fn issue(&mut self, instruction: &Instruction, timing: Timing, is_taken: bool) {
        let generation = self.machine.generation;
        if let Some(wait) = Wait::of(instruction, generation) {
            self.wait(wait);
        } else if generation.limits().wave32 {
            self.wait_for_operands(instruction);
        }
        let start = self.now.max(self.free[timing.unit as usize]);
        self.free[timing.unit as usize] = start + u64::from(timing.busy);
        self.now = start + u64::from(timing.issue + if is_taken { Timing::TAKEN_BRANCH } else { 0 });
        let end = start + u64::from(timing.latency);
        match timing.unit {
            Unit::Valu | Unit::Transcendental | Unit::Salu => {
                let ready = &mut self.ready;
                instruction.for_each_write(self.machine, |first, dwords| {
                    ready[first.index()..][..dwords.into()].fill(end);
                });
            }
            Unit::Control => {}
            _ => {
                let counters = instruction.counters(generation);
                for (ends, (counter, _)) in self.ends.iter_mut().zip(Wait::NONE.counts()) {
                    ends.extend(counters.contains(counter).then_some(end));
                }
            }
        }
    }

    fn wait(&mut self, wait: Wait) {
        for (ends, (_, left)) in self.ends.iter_mut().zip(wait.counts()) {
            self.now = ends.drain(..ends.len().saturating_sub(left.into())).fold(self.now, u64::max);
        }
    }

    #[inline]
    fn wait_for_operands(&mut self, instruction: &Instruction) {
        let mut read = |first: Reg, dwords: u8| {
            self.now = self.ready[first.index()..][..dwords.into()].iter().fold(self.now, |now, &ready| now.max(ready));
        };
        instruction.for_each_read(self.machine, &mut read);
        if instruction.opcode.reads_exec() {
            read(Reg::EXEC, 1);
        }
    }
}
