//! Which values can differ between the active lanes of a wave, and where lanes part.

use std::collections::BinaryHeap;

use bevy_ecs::component::Component;

use super::Liveness;
use crate::ir::{Access, Builtin, Function, Op, Reduction, Scan, Space, SystemValue, Value};
use crate::work;

const NONE: u32 = u32::MAX;

#[derive(Default, Component)]
pub struct Divergence {
    divergent: Vec<bool>,
    /// By value, its latest entry in `users`.
    last_user: Vec<u32>,
    /// A uniform instruction that depends on a uniform value, and that value's entry before this one.
    users: Vec<(Value, u32)>,
    /// What may have turned divergent.
    stale: Vec<Value>,
    /// Divergent constructs whose breaks are still to be looked at.
    constructs: BinaryHeap<Value>,
}

impl Divergence {
    /// Of a value, whether lanes can differ in it. Of an opening marker, whether lanes can wait at
    /// the construct's end while others are still inside.
    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value.index()]
    }

    pub fn compute(&mut self, function: &Function, liveness: &Liveness) {
        self.divergent.clear();
        self.divergent.resize(function.len(), false);
        let mut has_exits = false;
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            has_exits |= matches!(function.op(value), Op::Loop | Op::Block);
            self.divergent[value.index()] = self.diverges(function, liveness, value);
        }
        if has_exits {
            self.settle(function, liveness);
        }
    }

    /// Follows what one forward pass cannot see: back edges, and breaks that part the lanes of the construct they leave.
    fn settle(&mut self, function: &Function, liveness: &Liveness) {
        self.find_users(function, liveness);
        loop {
            while let Some(value) = self.stale.pop() {
                if !self.is_divergent(value) && self.diverges(function, liveness, value) {
                    self.mark(function, value);
                }
            }
            // Inner constructs go first, so that the walk of an outer one can step over them.
            let Some(opening) = self.constructs.pop() else { return };
            let (mut value, closing) = (opening.next(), function.closing(opening));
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

    fn find_users(&mut self, function: &Function, liveness: &Liveness) {
        self.last_user.clear();
        self.last_user.resize(function.len(), NONE);
        self.users.clear();
        self.stale.clear();
        self.constructs.clear();
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let op = function.op(value);
            if self.is_divergent(value) {
                self.constructs.extend((op == Op::If).then_some(value));
                continue;
            }
            let construct = (op == Op::Phi).then(|| liveness.parent(value));
            self.stale.extend(construct.map(|_| value));
            for source in function.operands(value).iter().copied().chain(construct) {
                let earlier = std::mem::replace(&mut self.last_user[source.index()], self.users.len() as u32);
                self.users.push((value, earlier));
            }
        }
    }

    fn mark(&mut self, function: &Function, value: Value) {
        self.divergent[value.index()] = true;
        if matches!(function.op(value), Op::If | Op::Block | Op::Loop) {
            self.constructs.push(value);
        }
        let mut entry = self.last_user[value.index()];
        while let Some(&(user, earlier)) = self.users.get(entry as usize) {
            self.stale.push(user);
            entry = earlier;
        }
    }

    #[inline(always)]
    fn diverges(&self, function: &Function, liveness: &Liveness, value: Value) -> bool {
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
                    | Builtin::SubgroupId
                    | Builtin::SubgroupSize
            ),
            Op::Input | Op::Interpolate | Op::Atomic | Op::ImageWrite | Op::IsHelper => true,
            Op::Load => function.fields::<Access>(value).space == Space::Private || inherits(),
            Op::Ballot | Op::ReadFirst | Op::ReadLane => false,
            Op::Reduce => !matches!(function.fields(value), Reduction { scan: Scan::Total, cluster: 0, .. }),
            _ => inherits(),
        }
    }
}
