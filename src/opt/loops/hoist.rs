//! Moves in front of a loop what every trip would compute alike.

use bevy_ecs::component::Component;

use super::Loops;
use crate::analysis::Uses;
use crate::ir::{Access, Code, Form, Op, Properties, Shader, Space, Value};
use crate::support::Functions;
use crate::support::work;

/// The values that may be hoisted out of one loop. Each holds a register throughout.
const MAX_HOISTED: usize = 12;

/// Hoists once for each function, in the first round in which no loop is replaced.
pub fn hoist(functions: Functions<(Code, &Shader, &Uses, &Loops, &mut Hoisted)>) {
    for (code, shader, uses, loops, hoisted) in functions {
        // A driver hoists by its own costs, and what SPIR-V leaves undefined must not leave its loop.
        if shader.form == Form::Vector || hoisted.is_done || loops.is_any_replaced() {
            continue;
        }
        for opening in loops.shallow() {
            hoisted.add_invariants(&code, uses, opening);
        }
        work::count_decisions(hoisted.values.len());
        hoisted.is_done = !hoisted.values.is_empty();
    }
}

#[derive(Default, Component)]
pub struct Hoisted {
    /// Each loop with each value to compute in front of it, sorted.
    pub(in crate::opt) values: Vec<(Value, Value)>,
    pub(in crate::opt) is_done: bool,
}

impl Hoisted {
    /// The values to compute in front of a loop, in order.
    pub fn before(&self, opening: Value) -> impl Iterator<Item = Value> {
        let from_here = &self.values[self.values.partition_point(|&(other, _)| other < opening)..];
        from_here.iter().take_while(move |&&(other, _)| other == opening).map(|&(_, value)| value)
    }

    fn add_invariants(&mut self, function: &Code, liveness: &Uses, opening: Value) {
        work::spend(function.closing(opening).index() - opening.index());
        let start = self.values.len();
        // The uses that each hoisted value has left inside the loop.
        let mut uses_left: Vec<u8> = Vec::new();
        let mut held = 0;
        // What is inside an `if` may seldom run. What is inside an inner loop goes as far out as it can at once.
        let next =
            |&value: &Value| Some(if function.op(value) == Op::If { function.closing(value) } else { value.next() });
        let body =
            std::iter::successors(Some(opening.next()), next).take_while(|&value| value < function.closing(opening));
        for value in body.filter(|&value| liveness.is_live(value)) {
            let op = function.op(value);
            let operands = function.operands(value);
            let is_constant = |&operand: &Value| function.op(operand).is(Properties::FLOATING);
            // The loop may leave before it gets here, so nothing is hoisted that could fault.
            let is_safe = match op {
                Op::Load => {
                    matches!(
                        function.fields(value),
                        Access { space: Space::Push | Space::Uniform, coherent: false, .. }
                    ) && operands[1..].iter().all(is_constant)
                }
                Op::Descriptor => operands.iter().all(is_constant),
                Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => false,
                _ => op.is(Properties::PURE) && !op.is(Properties::FLOATING),
            };
            let place = |operand: &Value| self.values[start..].binary_search(&(opening, *operand)).ok();
            let is_invariant =
                operands.iter().all(|operand| *operand < opening || is_constant(operand) || place(operand).is_some());
            let frees_one = operands.iter().any(|operand| place(operand).is_some_and(|index| uses_left[index] == 1));
            if is_safe && is_invariant && (frees_one || held < MAX_HOISTED) {
                for index in operands.iter().filter_map(place) {
                    held -= usize::from(uses_left[index] == 1);
                    uses_left[index] = uses_left[index].saturating_sub(1);
                }
                held += 1;
                self.values.push((opening, value));
                uses_left.push(liveness[value]);
            }
        }
    }
}
