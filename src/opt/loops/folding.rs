//! What is left of a loop's body in a copy whose counters are constants.

use super::survey::cost;
use crate::analysis::induction::{Class, Loop};
use crate::ir::{Access, Op, Properties, Space, Value};
use crate::support::work;

/// The cost of one copy, on average. An `if` on a constant keeps one arm.
pub fn remaining_cost(analysis: &mut Loop) -> u64 {
    let Loop { function, liveness, opening, .. } = *analysis;
    let closing = function.closing(opening);
    work::spend(closing.index() - opening.index());
    let mut is_constant = vec![false; closing.index() - opening.index()];
    for phi in Vec::from(analysis.phis()) {
        is_constant[phi.index() - opening.index()] = function.op(function.operand(phi, 0)) == Op::Const
            && (is_stepped_by_constant(analysis, phi) || matches!(analysis.class(phi), Class::Periodic(_)));
    }
    // In units of 2^-8, so that nested arms can each count half.
    let mut total = 0;
    let mut weights = vec![256];
    for value in (opening.0 + 1..closing.0).map(Value).filter(|&value| liveness.is_kept(function, value)) {
        let op = function.op(value);
        let operands = function.operands(value);
        let is_known = |operand: &Value| {
            function.op(*operand) == Op::Const || *operand > opening && is_constant[operand.index() - opening.index()]
        };
        let weight = *weights.last().expect("the body is open");
        match op {
            Op::If if is_known(&operands[0]) => weights.push(weight / 2),
            Op::If => weights.push(weight),
            Op::EndIf => _ = weights.pop(),
            Op::Bcsel if is_known(&operands[0]) && !operands.iter().all(is_known) => {}
            _ if op.is(Properties::ARITHMETIC) && operands.iter().all(is_known)
                || op == Op::Load
                    && function.fields::<Access>(value).space == Space::Constant
                    && is_known(&operands[1]) =>
            {
                is_constant[value.index() - opening.index()] = true;
            }
            _ => total += weight * cost(op),
        }
    }
    total.div_ceil(256)
}

fn is_stepped_by_constant(analysis: &Loop, phi: Value) -> bool {
    let function = analysis.function;
    let next = function.operand(phi, 1);
    let is_known = |&operand: &Value| operand == phi || function.op(operand) == Op::Const;
    function.op(next).is(Properties::ARITHMETIC) && function.operands(next).iter().all(is_known)
}
