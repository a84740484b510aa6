//! Makes the inputs of a shader of a ray tracing pipeline.

use super::values::Values;
use crate::check::launch::Launch;
use crate::check::launch::rays::{CALLS, Invocation, LOGGED_DATA, Rays};
use crate::check::rays::scene::Structure;
use crate::ir::ray::{handed, word};
use crate::ir::{Builtin, Code, Op, Properties, Shader, SystemValue, Type};

use super::usage::Use;

/// The most that a launch has.
const INVOCATIONS: u32 = 72;
/// The width, and the height of each layer.
const SIDES: [u32; 2] = [6, 4];

/// A launch with no invocations yet, and buffers of zeros for all that it can have.
pub fn add_buffers(launch: &mut Launch, sizes: [u32; 3]) -> Rays {
    let mut add = |size: u32, is_written| launch.add_buffer(vec![0; (INVOCATIONS * size) as usize], is_written);
    let data = sizes[handed::OUTGOING as usize];
    Rays {
        sizes,
        handed: sizes.map(|size| add(size, true)),
        answers: add(CALLS * data, false),
        log: add(CALLS * (LOGGED_DATA + data), true),
        ..Rays::default()
    }
}

/// Rays that have hit triangles of the structure.
pub fn with_invocations(empty: &Rays, count: usize, structure: &Structure, values: &mut Values) -> Rays {
    let [width, height] = SIDES;
    let invocation = |index: u32| {
        let mut words = [0; word::COUNT].map(|_| values.element(32, Use::FLOAT) as u32);
        let record = values.element(64, Use::POINTER);
        let (instance, leaf) = values.pick(&structure.triangles);
        let nearest = values.rng.f32() / 8.0;
        let given = [
            (word::RECORD, record as u32),
            (word::RECORD + 1, (record >> 32) as u32),
            (word::FLAGS, values.rng.u32(..) & 0xff00_03ff),
            (word::HIT_KIND, values.pick(&[0xfe, 0xff, 0, 1])),
            (word::NEAREST, nearest.to_bits()),
            (word::FURTHEST, (nearest + 4.0 * values.rng.f32()).to_bits()),
            (word::INSTANCE, instance as u32),
            (word::INSTANCE + 1, (instance >> 32) as u32),
            (word::PRIMITIVE, values.rng.u32(..8)),
            (word::GEOMETRY, values.rng.u32(..3)),
            (word::LEAF, leaf),
        ];
        given.into_iter().for_each(|(word, value)| words[usize::from(word)] = value);
        let id = [index % width, index / width % height, index / (width * height)];
        Invocation { id, words, accepts: values.rng.u8(..) }
    };
    let count = count as u32;
    let invocations = (0..count).map(invocation).collect();
    Rays { size: [width, height, count.div_ceil(width * height)], invocations, ..empty.clone() }
}

/// For each value, whether it is made from the address of an acceleration structure or of a node.
pub fn leads_to_nodes(shader: &Shader, function: &Code) -> Vec<bool> {
    let mut values = vec![false; function.len()];
    let mut variables = vec![false; shader.variables.len()];
    // A second sweep follows back edges, and loads that come before their stores.
    for value in function.values().chain(function.values()) {
        let operands = function.operands(value);
        let variable = operands.first().filter(|&&base| function.op(base) == Op::Variable);
        let variable = variable.map(|&base| function.immediate(base) as usize);
        values[value.index()] = match (function.op(value), variable) {
            (Op::Address, _) => true,
            (Op::Builtin, _) => {
                function.fields::<SystemValue>(value) == SystemValue { name: Builtin::Ray, component: word::INSTANCE }
            }
            (Op::Store, Some(variable)) => {
                variables[variable] |= values[operands[2].index()];
                false
            }
            (Op::Load, Some(variable)) => variables[variable],
            (Op::Load, None) => values[operands[0].index()] && function.ty(value) == Type::B64,
            (op, _) => (op.is(Properties::ARITHMETIC) || op == Op::Phi) && operands.iter().any(|it| values[it.index()]),
        };
    }
    values
}
