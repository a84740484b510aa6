//! Which values can differ between the active lanes of a wave, and where lanes part.

use bevy_ecs::component::Component;

use super::Liveness;
use crate::ir::{Access, Builtin, Function, Op, Reduction, Scan, Space, SystemValue, Value};

#[derive(Default, Component)]
pub struct Divergence {
    divergent: Vec<bool>,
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
        // Facts flow backwards along back edges, and from a break to the blocks that earlier breaks cross.
        loop {
            let mut again = false;
            for value in function.values().filter(|&value| liveness.is_live(value)) {
                if function.op(value) == Op::Break {
                    let target = function.link(value).target;
                    if !self.is_divergent(target) && self.parts_lanes(liveness, value, target) {
                        (self.divergent[target.index()], again) = (true, true);
                    }
                } else if !self.is_divergent(value) {
                    self.divergent[value.index()] = self.diverges(function, liveness, value);
                }
            }
            let is_stale =
                |phi: Value| liveness.is_live(phi) && !self.is_divergent(phi) && self.diverges(function, liveness, phi);
            if !again && !function.loop_phis().any(is_stale) {
                return;
            }
        }
    }

    fn parts_lanes(&self, liveness: &Liveness, exit: Value, target: Value) -> bool {
        let around = std::iter::successors(Some(liveness.parent(exit)), |&inner| Some(liveness.parent(inner)));
        around.take_while(|&opening| opening != target).any(|opening| self.is_divergent(opening))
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
