//! Operations across lanes. Helper lanes take part only in those within a quad.

use super::Execution;
use super::registers::Lane;
use crate::check::lanes_of;
use crate::ir::{Op, Properties, Reduction, Scan, Value, evaluate, float};

impl Execution<'_> {
    pub(super) fn across_lanes(&mut self, value: Value) {
        let op = self.function.op(value);
        let operands = self.function.operands(value);
        let source = *self.register(operands[0], 0);
        let active = self.wave.active;
        let size = self.function.ty(value).bits;
        let real = active & self.wave.live;
        let read = |among: u64, lane: usize| match among.unbounded_shr(lane as u32) & 1 {
            0 => Lane::POISON,
            _ => source.get(lane),
        };
        match op {
            Op::Ballot => {
                let ballot = Lane { bits: source.truths(real), poison: source.poison & real != 0, nan: false };
                self.define(value, |_, _| ballot);
            }
            Op::ReadFirst => self.define(value, |_, _| read(real, real.trailing_zeros() as usize)),
            Op::ReadLane | Op::Shuffle => {
                let index = *self.register(operands[1], 0);
                let first = index.bits(active.trailing_zeros() as usize);
                let disagrees = |lane: usize| index.bits(lane) != first || index.get(lane).poison;
                let unknown = if op == Op::ReadLane && lanes_of(active).any(disagrees) { !0 } else { index.inexact() };
                self.define(value, |_, lane| {
                    read(if unknown >> lane & 1 == 0 { real } else { 0 }, index.bits(lane) as usize)
                });
            }
            Op::QuadSwizzle => {
                let pattern = self.function.immediate(value) as usize;
                self.define(value, |_, lane| read(active, lane & !3 | pattern >> (2 * (lane & 3)) & 3));
            }
            Op::Reduce => {
                let reduction: Reduction = self.function.fields(value);
                let identity = Lane::exact(reduction.combiner.identity(size));
                let inputs =
                    std::array::from_fn(|lane| if real >> lane & 1 != 0 { source.get(lane) } else { identity });
                let results = self.reduce(reduction, size, inputs);
                self.define(value, |_, lane| results[lane]);
            }
            _ => {
                let (kept, step) = match op {
                    Op::DdxCoarse => (0, 1),
                    Op::DdyCoarse => (0, 2),
                    Op::DdxFine => (2, 1),
                    _ => (1, 2),
                };
                self.define(value, |this, lane| {
                    let near = lane & (!3 | kept);
                    let is_whole = active >> (lane & !3) & 15 == 15;
                    let difference = this.combine(Op::Fsub, size, read(active, near + step), read(active, near));
                    Lane { poison: difference.poison || !is_whole, ..difference }
                });
            }
        }
    }

    /// One lane of an op that is defined on all operands.
    pub(super) fn combine(&self, op: Op, size: u8, a: Lane, b: Lane) -> Lane {
        let bits = evaluate(op, size, size, [a.bits, b.bits, 0], self.program.shader.denormals).unwrap_or(0);
        let is_float = op.is(Properties::FLOAT_RESULT);
        let poison = a.poison || b.poison || !is_float && (a.nan || b.nan);
        Lane { bits, poison, nan: is_float && float::decode(bits, size).is_nan() }
    }

    /// Combines lanes in the order that `Reduction` lays down.
    fn reduce(&self, reduction: Reduction, size: u8, mut lanes: [Lane; 64]) -> [Lane; 64] {
        let identity = Lane::exact(reduction.combiner.identity(size));
        let wave_size = self.program.wave_size;
        let step = |lanes: [Lane; 64], other: &dyn Fn(usize) -> Option<Lane>| -> [Lane; 64] {
            let combined = |lane: usize| Some(self.combine(reduction.combiner.op(), size, other(lane)?, lanes[lane]));
            std::array::from_fn(|lane| combined(lane).unwrap_or(lanes[lane]))
        };
        if reduction.scan == Scan::Total {
            let cluster = if reduction.cluster == 0 { wave_size } else { reduction.cluster.min(wave_size) };
            return (0..cluster.ilog2()).fold(lanes, |lanes, bit| step(lanes, &|lane| Some(lanes[lane ^ 1 << bit])));
        }
        if reduction.scan == Scan::Exclusive {
            lanes.rotate_right(1);
            lanes[0] = identity;
        }
        for distance in [1, 2, 4, 8] {
            lanes = step(lanes, &|lane| Some(if lane % 16 >= distance { lanes[lane - distance] } else { identity }));
        }
        lanes = step(lanes, &|lane| (lane & 16 != 0).then(|| lanes[lane & 32 | 15]));
        step(lanes, &|lane| (lane >= 32).then_some(lanes[31]))
    }
}
