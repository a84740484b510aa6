//! Drops the tests, clamps and masks that change nothing where they stand, as `i >= n` in a loop up to `n`.

use bevy_ecs::system::Local;

use super::plan::PlanMut;
use super::{Action, Edits, Loops};
use crate::analysis::{Conditions, Place, Reading, Uses};
use crate::ir::{Code, Form, Op, Shader, Type, Value};
use crate::support::Functions;

/// A shader waits for a round without other work, since that work makes the conditions plain. A module has one round,
/// and only its short counted loops are looked at: whatever made it has seen to the rest.
pub fn bounds(functions: Functions<(Code, &Shader, &Uses, &Loops, PlanMut)>, mut conditions: Local<Conditions>) {
    for (code, shader, uses, loops, plan) in functions {
        if shader.form != Form::Module && plan.read().has_work() {
            continue;
        }
        let whole = (shader.form != Form::Module).then(|| Value(0)..code.end());
        let counted = loops.shallow().filter(|_| shader.form == Form::Module);
        let parts = whole.into_iter().chain(counted.map(|opening| opening..code.closing(opening)));
        conditions.walk_parts(shader, &code, uses, parts, |place, value| match code.op(value) {
            Op::If => {
                if let Some(is_taken) = place.truth(code.operand(value, 0)) {
                    plan.actions.set(value, Action::Decided(is_taken));
                }
            }
            Op::Trap if place.truth(code.operand(value, 0)) == Some(false) => plan.edits.remove(value),
            _ if code.ty(value).lanes == 1 => {
                if let Some(simpler) = simplify(place, &code, shader.form, value, plan.edits) {
                    plan.edits.replace(value, simpler);
                }
            }
            _ => {}
        });
    }
}

fn simplify(place: &mut Place, code: &Code, form: Form, value: Value, edits: &mut Edits) -> Option<Value> {
    let op = code.op(value);
    let ty = code.ty(value);
    match (op, code.operands(value)) {
        (Op::Ieq | Op::Ine | Op::Ilt | Op::Ige | Op::Ult | Op::Uge, _) => {
            place.truth(value).map(|holds| edits.constant(ty, holds.into()))
        }
        (Op::Bcsel, &[condition, then, otherwise]) => Some(if place.truth(condition)? { then } else { otherwise }),
        _ if ty.bits == 1 => None,
        (Op::Imin | Op::Imax | Op::Umin | Op::Umax, &[a, b]) => {
            let reading = if matches!(op, Op::Imin | Op::Imax) { Reading::Signed } else { Reading::Unsigned };
            let (low, high) =
                [(a, b), (b, a)].into_iter().find(|&(low, high)| place.is_below(low, 0, high, reading))?;
            Some(if matches!(op, Op::Imin | Op::Umin) { low } else { high })
        }
        (Op::Iabs, &[a]) => (place.facts(a).signed.0 >= 0).then_some(a),
        (Op::Iand, &[a, mask]) => (!code.constant(mask)? & place.facts(a).possible == 0).then_some(a),
        (Op::Umod, &[a, b]) => place.is_below(a, 1, b, Reading::Unsigned).then_some(a),
        (Op::Idiv | Op::Irem | Op::Imod, &[a, b]) if form != Form::Vector => {
            let unsigned = if op == Op::Idiv { Op::Udiv } else { Op::Umod };
            [a, b]
                .iter()
                .all(|&operand| place.facts(operand).signed.0 >= 0)
                .then(|| edits.emit(unsigned, ty, &[a, b], 0))
        }
        (Op::Imul, &[a, b]) if form == Form::Scalar && ty == Type::B32 => {
            // Where the factors are short everywhere, the rules make the same when the shader is lowered.
            let is_always_short = [a, b].iter().all(|&factor| place.general_facts(factor).unsigned.1 >> 24 == 0);
            let is_short = !is_always_short && [a, b].iter().all(|&factor| place.facts(factor).unsigned.1 >> 24 == 0);
            is_short.then(|| edits.emit(Op::Umul24, ty, &[a, b], 0))
        }
        _ => None,
    }
}
