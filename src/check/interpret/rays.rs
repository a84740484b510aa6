//! Intersections, and the calls between the shaders of a ray tracing pipeline.

use super::registers::Lane;
use super::{Execution, Interpreter};
use crate::check::lanes_of;
use crate::check::launch::rays::{CALLABLES, LOGGED_DATA, Rays};
use crate::check::launch::{Certainty, Launch, Outcome, Work};
use crate::check::rays::intersect;
use crate::ir::ray::{Call, Callee, handed};
use crate::ir::{Space, Value};

impl Interpreter<'_> {
    /// What a shader hands on means nothing before it starts, or after it has ended.
    pub(super) fn forget_outgoing(&self, launch: &Launch, outcome: &mut Outcome) {
        let Work::Rays(rays) = &launch.work else { return };
        let buffer = rays.handed[handed::OUTGOING as usize];
        let bytes = buffer.address..buffer.address + u64::from(buffer.size);
        outcome.doubts.bytes.extend(bytes.map(|at| (at, Certainty::Undefined)));
    }
}

impl<'a> Execution<'a> {
    pub(super) fn rays(&self) -> &'a Rays {
        match &self.launch.work {
            Work::Rays(rays) => rays,
            _ => panic!("a ray tracing shader needs a launch of rays"),
        }
    }

    pub(super) fn intersect(&mut self, value: Value) {
        let operands = self.function.operands(value);
        for lane in lanes_of(self.wave.active) {
            let name = self.register(operands[0], 0).get(lane);
            let floats = operands[1..].iter().flat_map(|&operand| {
                (0..self.function.ty(operand).lanes.into()).map(move |component| (operand, component))
            });
            let mut dwords = [0; 12];
            dwords[0] = name.bits as u32;
            dwords[1] = (name.bits >> 32) as u32;
            let mut poison = name.poison;
            for (dword, (operand, component)) in dwords[2..].iter_mut().zip(floats) {
                let given = self.register(operand, component).get(lane);
                *dword = given.bits as u32;
                poison |= given.poison;
            }
            let answer = intersect(&self.outcome.memory.global, dwords).unwrap_or_else(|reason| {
                self.doubt(reason);
                None
            });
            for component in 0..4 {
                let known = answer.filter(|_| !poison).map(|answer| Lane::exact(answer[component].into()));
                self.register_mut(value, component).set(lane, known.unwrap_or(Lane::POISON));
            }
        }
    }

    /// Copies bytes of global memory, with what is known of each.
    fn copy_bytes(&mut self, from: u64, to: u64, size: u32) {
        let Outcome { memory, doubts, .. } = &mut *self.outcome;
        for offset in 0..u64::from(size) {
            memory.global.bytes_mut(to + offset)[0] = memory.global.bytes(from + offset)[0];
            match doubts.bytes.get(&(from + offset)).copied() {
                Some(certainty) => doubts.bytes.insert(to + offset, certainty),
                None => doubts.bytes.remove(&(to + offset)),
            };
        }
    }

    pub(super) fn call_shader(&mut self, value: Value) {
        let rays = self.rays();
        let callee = self.function.fields::<Call>(value).callee;
        self.wave.is_scattered |= self.wave.active != self.wave.start.all_lanes();
        for lane in lanes_of(self.wave.active) {
            let invocation = self.wave.start.first + lane;
            let exchange = rays.exchange(invocation, self.wave.calls[lane], callee);
            self.wave.calls[lane] += 1;

            let operands = self.function.operands(value).iter().map(|&operand| self.register(operand, 0).get(lane));
            let heading = exchange.heading.map(|dword| Lane::exact(dword.into()));
            let logged = Vec::from_iter(heading.into_iter().chain(operands));
            if callee == Callee::Callable && (logged[2].poison || logged[2].bits >= CALLABLES.into()) {
                self.doubt("a callable shader is not in the table");
            }
            for (at, dword) in (exchange.entry..).step_by(4).zip(logged) {
                self.write(Space::Global, at, 32, lane, dword, false);
            }

            let data = rays.place(handed::OUTGOING, invocation);
            self.copy_bytes(data, exchange.entry + u64::from(LOGGED_DATA), rays.data_size());
            if let Some(answer) = exchange.answer {
                self.copy_bytes(answer, data, rays.data_size());
            }
            let result = if callee == Callee::Report { Lane::exact(exchange.is_accepted.into()) } else { Lane::POISON };
            self.register_mut(value, 0).set(lane, result);
        }
    }
}
