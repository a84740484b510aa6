//! Bounds that follow from the compares on the way to a loop.

use super::{Expr, Loop, Node};
use crate::ir::{Op, Value};

/// How many constructs back the conditions are looked for.
const MAX_CONSTRUCTS: usize = 128;

/// `low < high` or `low <= high`.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub low: Expr,
    pub high: Expr,
    pub is_signed: bool,
    pub is_inclusive: bool,
}

impl Order {
    /// What it means for an ordering compare to hold, or not to.
    pub fn new(op: Op, [a, b]: [Expr; 2], holds: bool) -> Order {
        let is_inclusive = matches!(op, Op::Ult | Op::Ilt) != holds;
        let [low, high] = if is_inclusive { [b, a] } else { [a, b] };
        Order { low, high, is_signed: matches!(op, Op::Ilt | Op::Ige), is_inclusive }
    }
}

impl Loop<'_> {
    /// The most that `high - low` can be where `entered` holds. If `a <= s < b`, then `s - a` is less than `b - a`.
    ///
    /// So the rest of a tiling, `if (a + 4 > n && a < n) for (i = 0; i < n - a; i++)`, has at most three trips.
    pub(super) fn guarded_span(&mut self, entered: Order) -> Option<u64> {
        let span = self.expressions().subtract(entered.high, entered.low);
        if self.expressions().as_constant(span).is_some() {
            return None;
        }
        let mut orders = vec![entered];
        for (condition, holds) in self.guards() {
            let condition = self.read(condition);
            self.add_orders(condition, holds, &mut orders);
        }
        orders.retain(|order| self.state.expressions.bits(order.low) == self.state.expressions.bits(span));
        let bound = |upper: &Order| {
            let base = self.expressions().subtract(upper.low, span);
            let is_above_base = !upper.is_signed && self.expressions().as_constant(base) == Some(0)
                || orders.iter().any(|it| (it.low, it.high, it.is_signed) == (base, upper.low, upper.is_signed));
            let width = is_above_base.then(|| self.expressions().subtract(upper.high, base))?;
            Some(self.facts(width).unsigned.1.saturating_sub((!upper.is_inclusive).into()))
        };
        orders.iter().filter_map(bound).min()
    }

    /// The conditions of the `if`s around the loop and of the exits before it, with what each was.
    fn guards(&self) -> Vec<(Value, bool)> {
        let function = self.function;
        let mut cursor = self.opening;
        let mut guards = Vec::new();
        for _ in 0..MAX_CONSTRUCTS {
            let Some(marker) = function.marker_before(cursor) else { break };
            let op = function.op(marker);
            let link = function.link(marker);
            cursor = match op {
                Op::Else => function.link(link.target).target,
                Op::EndIf | Op::EndBlock | Op::EndLoop => link.target,
                _ => marker,
            };
            let is_exit = op == Op::EndIf && function.link(cursor).target == marker && !link.falls_through;
            if is_exit || matches!(op, Op::If | Op::Else) {
                guards.push((function.operand(cursor, 0), op == Op::If));
            }
        }
        guards
    }

    fn add_orders(&self, condition: Expr, holds: bool, orders: &mut Vec<Order>) {
        match (self.state.expressions.node(condition), holds) {
            (Node::Op(Op::Inot, operands), _) => self.add_orders(operands[0], !holds, orders),
            (Node::Op(Op::Iand, operands), true) | (Node::Op(Op::Ior, operands), false) => {
                operands.iter().for_each(|&operand| self.add_orders(operand, holds, orders));
            }
            (Node::Op(op @ (Op::Ult | Op::Uge | Op::Ilt | Op::Ige), operands), _) => {
                orders.push(Order::new(*op, [operands[0], operands[1]], holds));
            }
            _ => {}
        }
    }
}
