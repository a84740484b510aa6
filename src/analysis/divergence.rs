//! Which values can differ between the active lanes of a wave, and where lanes part.

use std::collections::BinaryHeap;

use bevy_ecs::component::Component;

use super::{Dependents, Uses};
use crate::ir::{Access, Builtin, Code, Column, Op, Passed, Reduction, Scan, Space, SystemValue, Value};
use crate::support::Functions;
use crate::support::work;

/// Finds the values that can differ between lanes.
pub fn divergence(functions: Functions<(Code, &Uses, &mut Divergent)>) {
    for (code, uses, divergent) in functions {
        divergent.compute(&code, uses);
    }
}

/// The column of whether the lanes of a wave can differ in each value. Only the AMD targets' functions have it.
#[derive(Default, Component)]
pub struct Divergent {
    divergent: Column<bool>,
    dependents: Dependents,
    /// Divergent constructs whose breaks are still to be looked at.
    constructs: BinaryHeap<Value>,
}

impl Divergent {
    /// Of a value, whether lanes can differ in it. Of an opening marker, whether lanes can wait at
    /// the construct's end while others are still inside.
    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value]
    }

    pub(crate) fn compute(&mut self, function: &Code, liveness: &Uses) {
        work::spend(function.len());
        self.divergent.reset(function.len(), false);
        let mut has_exits = false;
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            has_exits |= matches!(function.op(value), Op::Loop | Op::Block);
            self.divergent[value] = self.diverges(function, liveness, value);
        }
        if has_exits {
            self.settle(function, liveness);
        }
    }

    /// Follows what one forward pass cannot see: back edges, and breaks that part the lanes of the construct they leave.
    fn settle(&mut self, function: &Code, liveness: &Uses) {
        self.find_dependents(function, liveness);
        loop {
            while let Some(value) = self.dependents.stale.pop() {
                if !self.is_divergent(value) && self.diverges(function, liveness, value) {
                    self.mark(function, value);
                }
            }
            // Inner constructs go first, so that the walk of an outer one can step over them.
            let Some(opening) = self.constructs.pop() else { return };
            let mut value = opening.next();
            let closing = function.closing(opening);
            while value < closing {
                work::spend(1);
                match function.op(value) {
                    Op::If | Op::Block | Op::Loop if self.is_divergent(value) => value = function.closing(value),
                    Op::Break if liveness.is_live(value) => {
                        let target = function.link(value).target;
                        if target < opening && !self.is_divergent(target) {
                            self.mark(function, target);
                        }
                    }
                    _ => {}
                }
                value = value.next();
            }
        }
    }

    fn find_dependents(&mut self, function: &Code, liveness: &Uses) {
        self.dependents.reset(function);
        self.constructs.clear();
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let op = function.op(value);
            if self.is_divergent(value) {
                self.constructs.extend((op == Op::If).then_some(value));
                continue;
            }
            self.dependents.add(value, function.operands(value));
            if op == Op::Phi {
                self.dependents.add(value, &[liveness.parent(value)]);
                self.dependents.stale.push(value);
            }
        }
    }

    fn mark(&mut self, function: &Code, value: Value) {
        self.divergent[value] = true;
        if matches!(function.op(value), Op::If | Op::Block | Op::Loop) {
            self.constructs.push(value);
        }
        self.dependents.changed(value);
    }

    #[inline(always)]
    fn diverges(&self, function: &Code, liveness: &Uses, value: Value) -> bool {
        let inherits = || function.operands(value).iter().any(|&operand| self.is_divergent(operand));
        match function.op(value) {
            Op::Phi => {
                // A loop has one back edge, so the lanes that are still in it agree on their trip.
                let construct = liveness.parent(value);
                inherits() || self.is_divergent(construct) && value > function.closing(construct)
            }
            Op::Builtin => !matches!(
                function.fields::<SystemValue>(value).name,
                Builtin::BaseVertex
                    | Builtin::BaseInstance
                    | Builtin::DrawIndex
                    | Builtin::ViewIndex
                    | Builtin::WorkgroupId
                    | Builtin::WorkgroupCount
                    | Builtin::LaunchSize
                    | Builtin::SubgroupId
                    | Builtin::SubgroupSize
            ),
            Op::Input | Op::Interpolate | Op::Corner | Op::Atomic | Op::ImageWrite | Op::IsHelper => true,
            Op::FirstLanes | Op::LanesBelow | Op::MatrixMultiply => true,
            Op::Argument => function.fields::<Passed>(value).varies,
            Op::Load => matches!(function.fields::<Access>(value).space, Space::Private | Space::Stack) || inherits(),
            Op::CallShader => true,
            Op::Ballot | Op::ReadFirst | Op::ReadLane => false,
            Op::Reduce => !matches!(function.fields(value), Reduction { scan: Scan::Total, cluster: 0, .. }),
            _ => inherits(),
        }
    }
}
