//! A loop's trip count, from all its exits.

use super::{Expr, Loop};
use crate::ir::{Access, Op, Properties, Space, Value};

/// How many exits of one loop are solved. The others count as not understood.
const MAX_EXITS: usize = 32;

/// How many times a loop takes its back edge: n for `for (i = 0; i < n; i++)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exact(u64),
    /// `count` where `entered` and `finite` hold, and 0 where `entered` does not. `most` holds in all cases.
    Symbolic {
        count: Expr,
        entered: Expr,
        finite: Expr,
        most: Option<u64>,
    },
    AtMost(u64),
    /// The length of an array that the counter indexes. Nothing may rely on it.
    Guess(u64),
    Infinite,
    Unknown,
}

impl Count {
    pub fn most(self) -> Option<u64> {
        match self {
            Count::Exact(most) | Count::AtMost(most) => Some(most),
            Count::Symbolic { most, .. } => most,
            _ => None,
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Count::Exact(_) => "exact",
            Count::Symbolic { .. } => "symbolic",
            Count::AtMost(_) => "bounded",
            Count::Guess(_) => "guess",
            Count::Infinite => "infinite",
            Count::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Trips {
    pub count: Count,
    /// The `if` that holds nothing but the loop's only way out.
    pub only_exit: Option<Value>,
    /// The `break` that gives the count its bound, or `NONE`. A trip that is not left before it is left by it at the bound.
    pub last_exit: Value,
}

impl Loop<'_> {
    pub fn trips(&mut self) -> Trips {
        let function = self.function;
        let liveness = self.liveness;
        let opening = self.opening;
        let mut counts = Vec::new();
        let mut exits = Vec::new();
        // Past a `continue`, a test is not made on every trip, until the end of the block that it leaves.
        let mut skipped_until = opening;
        let mut tightest = (u64::MAX, Value::NONE);
        for value in (opening.0..function.closing(opening).0).map(Value).filter(|&value| liveness.is_live(value)) {
            let target = function.link(value).target;
            match function.op(value) {
                Op::Break if target > opening => skipped_until = skipped_until.max(function.closing(target)),
                Op::Break if exits.len() < MAX_EXITS => {
                    let guard = liveness.parent(value);
                    let mut around = std::iter::successors(Some(guard), |&inner| Some(liveness.parent(inner)))
                        .take_while(|&outer| outer != opening)
                        .skip(1);
                    let is_on_every_trip = value > skipped_until && around.all(|outer| function.op(outer) == Op::Block);
                    match function.op(guard) {
                        Op::If if is_on_every_trip => {
                            let condition = self.read(function.operand(guard, 0));
                            let known = counts.len();
                            self.solve_exit(condition, value < function.link(guard).target, &mut counts);
                            let bounds = counts[known..].iter().filter_map(|count| Some((count.most()?, value)));
                            tightest = bounds.fold(tightest, Ord::min);
                        }
                        _ if guard == opening && is_on_every_trip => counts.push(Count::Exact(0)),
                        _ => counts.push(Count::Unknown),
                    }
                    exits.push(Some(guard).filter(|&guard| {
                        function.op(guard) == Op::If && target == opening && self.holds_only(guard, value)
                    }));
                }
                Op::Break | Op::Terminate | Op::Demote | Op::OpaqueEffect => {
                    counts.push(Count::Unknown);
                    exits.push(None);
                }
                _ => {}
            }
        }
        let count = match counts.into_iter().fold(Count::Infinite, |a, b| self.earlier(a, b)) {
            Count::Unknown => self.guess().map_or(Count::Unknown, Count::Guess),
            count => count,
        };
        let last_exit = if count.most() == Some(tightest.0) { tightest.1 } else { Value::NONE };
        Trips { count, only_exit: if let [only] = exits[..] { only } else { None }, last_exit }
    }

    fn holds_only(&self, guard: Value, exit: Value) -> bool {
        let is_other = |value: Value| {
            value != exit && self.liveness.is_live(value) && !self.function.op(value).is(Properties::FLOATING)
        };
        self.function.link(guard).target == self.function.closing(guard)
            && !(guard.0 + 1..self.function.closing(guard).0).map(Value).any(is_other)
    }

    /// The count of a loop that has the exits of two others.
    fn earlier(&mut self, a: Count, b: Count) -> Count {
        let most = [a, b].iter().filter_map(|count| count.most()).min();
        match (a, b) {
            (Count::Infinite, other) | (other, Count::Infinite) => other,
            (Count::Exact(0), _) | (_, Count::Exact(0)) => Count::Exact(0),
            (Count::Exact(a), Count::Exact(b)) => Count::Exact(a.min(b)),
            _ => match (self.as_expression(a), self.as_expression(b)) {
                (Some((a, a_is_finite)), Some((b, b_is_finite))) => {
                    let expressions = self.expressions();
                    let bits = expressions.bits(a).max(expressions.bits(b));
                    let [a, b] = [a, b].map(|count| expressions.op(Op::U2u, bits, &[count]));
                    let count = expressions.binary(Op::Umin, a, b);
                    let finite = expressions.binary(Op::Iand, a_is_finite, b_is_finite);
                    Count::Symbolic { count, entered: expressions.constant(1, 1), finite, most }
                }
                _ => most.map_or(Count::Unknown, Count::AtMost),
            },
        }
    }

    /// A count as one expression, and the condition under which that is right.
    pub fn as_expression(&mut self, count: Count) -> Option<(Expr, Expr)> {
        let expressions = self.expressions();
        match count {
            Count::Exact(count) => {
                Some((expressions.constant(if count >> 32 == 0 { 32 } else { 64 }, count), expressions.constant(1, 1)))
            }
            Count::Symbolic { count, entered, finite, .. } => {
                let zero = expressions.constant(expressions.bits(count), 0);
                Some((expressions.select(entered, count, zero), finite))
            }
            _ => None,
        }
    }

    /// Each access in the loop to a private or constant array at a place that is not constant.
    pub fn array_accesses(&self) -> Vec<Value> {
        let function = self.function;
        let is_array = |value| {
            matches!(function.op(value), Op::Load | Op::Store)
                && matches!(function.fields::<Access>(value).space, Space::Private | Space::Constant)
        };
        let is_indexed = |value| function.operands(value).get(1).is_some_and(|&place| function.op(place) != Op::Const);
        (self.opening.0..function.closing(self.opening).0)
            .map(Value)
            .filter(|&value| self.liveness.is_live(value) && is_array(value) && is_indexed(value))
            .collect()
    }

    fn guess(&mut self) -> Option<u64> {
        let accesses = self.array_accesses();
        let length = |access: Value| {
            let (_, step) = self.class(self.function.operand(access, 1)).as_linear(self.expressions())?;
            let variable =
                self.shader.variables.get(self.function.immediate(self.function.operand(access, 0)) as usize)?;
            u64::from(variable.size)
                .checked_div(u64::from((self.expressions().as_constant(step)? as i32).unsigned_abs()))
        };
        accesses.into_iter().filter_map(length).min()
    }
}
