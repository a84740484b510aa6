//! Control flow. Lanes that leave a construct wait at its end, and the wave goes on from there when none is left inside.

use super::registers::{Register, split};
use super::{Execution, State};
use crate::check::whole_quads;
use crate::ir::{Barrier, Op, Scope, Stage, Value};

/// An open construct.
pub struct Frame {
    opening: Value,
    /// The marker that ends the current arm.
    pub next: Value,
    /// The lanes that wait for the second arm, and those that wait at the end.
    otherwise: u64,
    arrived: u64,
}

impl Execution<'_> {
    pub(super) fn control(&mut self, marker: Value) {
        let function = self.function;
        let active = self.wave.active;
        let link = function.link(marker);
        let mut frame = Frame { opening: marker, next: link.target, otherwise: 0, arrived: 0 };
        match function.op(marker) {
            Op::If => {
                self.wave.active = self.condition(marker);
                frame.otherwise = active & !self.wave.active;
                if function.op(link.target) == Op::EndIf {
                    frame.arrived = frame.otherwise;
                    self.edge(link.target, function.link(link.target).edge - 1, frame.arrived);
                }
                self.wave.frames.push(frame);
            }
            Op::Block => self.wave.frames.push(frame),
            Op::Loop => {
                self.edge(marker, 0, active);
                self.wave.frames.push(frame);
            }
            Op::Else => {
                self.edge(link.target, 0, active);
                let frame = self.wave.frames.last_mut().expect("an `if` is open");
                frame.arrived = active;
                frame.next = link.target;
                self.wave.active = frame.otherwise;
            }
            Op::Break => {
                self.edge(function.closing(link.target), link.edge, active);
                let depth = self.wave.frames.partition_point(|frame| frame.opening < link.target);
                self.wave.frames[depth].arrived |= std::mem::take(&mut self.wave.active);
            }
            Op::EndLoop if self.stop_idle_helpers() != 0 => {
                self.edge(link.target, 1, self.wave.active);
                self.wave.next = link.target.next();
            }
            op => {
                let is_first_arm = op == Op::EndIf && function.link(link.target).target == marker;
                self.edge(marker, if is_first_arm { 0 } else { link.edge.wrapping_sub(1) }, self.wave.active);
                self.wave.active |= self.wave.frames.pop().expect("a construct is open").arrived;
            }
        }
    }

    /// The active lanes in which the operand of an instruction is true.
    fn condition(&mut self, value: Value) -> u64 {
        let condition = self.register(self.function.operand(value, 0), 0);
        let active = self.wave.active;
        let truths = condition.truths(active);
        let unknown = condition.poison & active;
        if unknown == 0 {
            return truths;
        }
        let Some(noise) = self.noise else {
            self.doubt("a branch depends on an undefined value");
            return truths;
        };
        // One lane's NaN must not excuse the results of all the others. Over the rounds, it goes both ways.
        self.wave.lost |= unknown;
        truths ^ unknown & noise.hash(value, [self.outcome.steps, 0, 0])
    }

    /// Gives the phis after `marker` their values in the lanes that take one edge.
    fn edge(&mut self, marker: Value, edge: u32, lanes: u64) {
        if lanes == 0 {
            return;
        }
        let function = self.function;
        let assignment = &self.program.assignment;
        let source = |phi| function.operand(phi, edge as usize);
        let is_header = function.op(marker) == Op::Loop;
        let everyone = self.wave.start.all_lanes();
        // The phis of a loop may feed each other, so those are read before any is written.
        let is_own = |value: Value| is_header && value > marker && function.op(value) == Op::Phi;
        let is_skipped = &self.program.is_skipped;
        let phis = || function.phis(marker).filter(|phi| is_skipped.get(phi.index()) != Some(&true));
        let saved: Vec<Register> =
            phis().map(source).filter(|&it| is_own(it)).map(|it| *self.register(it, 0)).collect();
        let mut saved = saved.iter();
        for phi in phis() {
            let (register, read) = split(&mut self.wave.registers, assignment.of(phi, 0));
            let from = if is_own(source(phi)) {
                saved.next().expect("it was saved")
            } else {
                read(assignment.of(source(phi), 0))
            };
            // A lane that has left a loop never reads its phis again.
            register.merge(from, lanes, if is_header { 0 } else { everyone });
        }
    }

    pub(super) fn discard(&mut self, value: Value) {
        let lanes = self.condition(value);
        self.wave.live &= !lanes;
        if self.function.op(value) == Op::Terminate {
            self.wave.terminated |= lanes;
        }
    }

    /// A lane that has terminated goes on as a helper, but round a loop only with a lane of its quad that lives.
    fn stop_idle_helpers(&mut self) -> u64 {
        let needed = whole_quads(self.wave.active & self.wave.live);
        self.wave.active &= needed | !self.wave.terminated;
        self.wave.active
    }

    pub(super) fn barrier(&mut self, barrier: Barrier) {
        let stage = self.program.shader.stage;
        if barrier.memory >= Scope::Workgroup {
            self.wave.unreleased[0] &= !barrier.shared;
            self.wave.unreleased[1] &= !barrier.buffers;
        }
        if barrier.execution >= Scope::Workgroup && (stage.has_workgroups() || stage == Stage::TessellationControl) {
            self.wave.state = State::AtBarrier;
            if self.wave.active != self.wave.live {
                self.doubt("only some lanes of a wave reach a barrier");
            }
        }
    }
}
