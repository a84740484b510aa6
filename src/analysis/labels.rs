//! The facts about each value of a function.
//!
//! They are found on demand and kept. A function under construction only grows, so none goes stale.

use std::ops::Index;

use bevy_ecs::component::Component;

use super::facts::low_ones;
use super::{Facts, FloatFacts};
use crate::ir::module::Linear;
use crate::ir::{Builtin, Code, Column, Form, Op, Properties, Shader, SystemValue, Type, Value};
use crate::support::Functions;

/// How far back through its operands a value is followed.
const MAX_DEPTH: u32 = 12;

/// Labels every value at once, for the systems that read the whole column.
pub fn labels(functions: Functions<(Code, &Shader, &mut Labels)>) {
    for (code, shader, labels) in functions {
        crate::support::work::spend(code.len());
        labels.reset(shader);
        for value in code.values() {
            let facts = if code.ty(value) == Type::VOID { Facts::unknown(1) } else { labels.facts(&code, value) };
            labels.keep(&code, value, facts);
        }
    }
}

/// The column of what is known about each value: its bits, its ranges and its class as a float.
#[derive(Default, Component)]
pub struct Labels {
    /// By value, its place in `facts`. Few values are asked about.
    places: Column<u32>,
    facts: Vec<Facts>,
    workgroup_size: [u32; 3],
    invocations: u32,
    has_negative_nans: bool,
}

impl Index<Value> for Labels {
    type Output = Facts;

    fn index(&self, value: Value) -> &Facts {
        &self.facts[self.places[value] as usize]
    }
}

impl Labels {
    pub(crate) fn reset(&mut self, shader: &Shader) {
        self.places.clear();
        self.facts.clear();
        self.has_negative_nans = shader.form == Form::Module;
        self.workgroup_size = shader.workgroup_size;
        self.invocations = shader.workgroup_invocations();
    }

    pub(crate) fn facts(&mut self, function: &Code, value: Value) -> Facts {
        self.find(function, value, MAX_DEPTH)
    }

    fn find(&mut self, function: &Code, value: Value, depth: u32) -> Facts {
        let op = function.op(value);
        let bits = function.ty(value).bits;
        match self.places.get(value).and_then(|place| self.facts.get(place as usize)) {
            _ if op == Op::Const => return Facts::constant(function.immediate(value), bits),
            Some(known) => return *known,
            _ if depth == 0 => return Facts::unknown(bits),
            _ => {}
        }
        let operands = function.operands(value);
        let mut of = |operand: &Value| self.find(function, *operand, depth - 1);
        let facts = match op {
            _ if op.is(Properties::ARITHMETIC) => {
                let mut known = [Facts::unknown(1); 3];
                // Of most sums and products nothing is known, and one operand is enough to tell.
                let needs_all = matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma);
                for (known, operand) in known.iter_mut().zip(operands) {
                    *known = of(operand);
                    if needs_all && known.float.is_empty() {
                        break;
                    }
                }
                let mut facts = Facts::of(op, bits, function.ty(operands[0]).bits, &known);
                if op == Op::Fmul && operands[0] == operands[1] {
                    facts.float |= FloatFacts::NOT_NEGATIVE;
                }
                // On x86, `inf * 0` has its sign bit set.
                if self.has_negative_nans && op != Op::Fabs && !facts.float.contains(FloatFacts::NOT_NAN) {
                    facts.float -= FloatFacts::NOT_NEGATIVE;
                }
                facts
            }
            Op::LinearLoad => match function.fields(value) {
                Linear { bytes: bytes @ 1..=4, signed: false, .. } => {
                    Facts { possible: low_ones(8 * u32::from(bytes)), ..Facts::unknown(bits) }.tightened(bits)
                }
                _ => Facts::unknown(bits),
            },
            Op::Phi if function.is_loop_phi(value) => function
                .range(value)
                .map_or(Facts::unknown(bits), |unsigned| Facts { unsigned, ..Facts::unknown(bits) }.tightened(bits)),
            Op::Phi | Op::Vec => operands.iter().map(of).reduce(Facts::either).unwrap_or(Facts::unknown(bits)),
            Op::Extract | Op::ReadFirst => of(&operands[0]),
            Op::Builtin => {
                Facts { unsigned: (0, self.largest(function.fields(value)).into()), ..Facts::unknown(32) }.tightened(32)
            }
            _ => Facts::unknown(bits),
        };
        self.keep(function, value, facts);
        facts
    }

    #[inline]
    fn keep(&mut self, function: &Code, value: Value, facts: Facts) {
        if self.places.len() <= value.index() {
            self.places.grow(function.len() + 64, u32::MAX);
        }
        let place = &mut self.places[value];
        if *place == u32::MAX {
            *place = self.facts.len() as u32;
            self.facts.push(facts);
        }
    }

    fn largest(&self, builtin: SystemValue) -> u32 {
        match builtin.name {
            Builtin::LocalId => self.workgroup_size[usize::from(builtin.component) % 3].wrapping_sub(1),
            Builtin::SubgroupLane => 63,
            Builtin::SubgroupSize => 64,
            Builtin::SubgroupId => self.invocations.div_ceil(32).wrapping_sub(1),
            Builtin::SampleId => 15,
            _ => u32::MAX,
        }
    }
}
