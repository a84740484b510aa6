//! Finds the instructions that have no bearing on any branch or address.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Code, Op, Properties, Space, Value};

/// Whatever reads one of these may see any write to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Storage {
    Variable(u64),
    Class(usize),
    Images,
}

fn storage(function: &Code, access: Value) -> Option<Storage> {
    match function.op(access) {
        Op::Image | Op::ImageWrite => Some(Storage::Images),
        Op::Load | Op::Store | Op::Atomic => match function.fields::<Access>(access).space {
            Space::Private => Some(Storage::Variable(function.immediate(function.operand(access, 0)))),
            Space::Uniform | Space::Push | Space::Constant => None,
            space => Some(Storage::Class(space.class())),
        },
        _ => None,
    }
}

/// Whether all that an op does is to give a value, or to write an image.
fn only_computes(op: Op) -> bool {
    op.is(Properties::LANEWISE) || matches!(op, Op::Image | Op::ImageWrite | Op::Interpolate | Op::MatrixMultiply)
}

/// By value, whether a run can leave it out and still take the same paths.
pub fn needless(function: &Code) -> Vec<bool> {
    let mut pending = Vec::new();
    let mut writers = FxHashMap::<Storage, Vec<Value>>::default();
    for value in function.values() {
        let op = function.op(value);
        let operands = function.operands(value);
        if matches!(op, Op::Store | Op::Atomic | Op::ImageWrite) {
            storage(function, value).into_iter().for_each(|storage| writers.entry(storage).or_default().push(value));
        }
        match op {
            // What the other shader does depends on all memory.
            Op::CallShader => return Vec::new(),
            Op::Load | Op::Store | Op::Atomic => pending.extend(&operands[..2]),
            Op::Phi | Op::Vec | Op::Extract | Op::Output => {}
            _ if only_computes(op) => {}
            _ => pending.extend(operands),
        }
    }
    let mut steers = vec![false; function.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut steers[Value::index(value)], true) {
            pending.extend(function.operands(value));
            pending.extend(storage(function, value).and_then(|storage| writers.remove(&storage)).unwrap_or_default());
        }
    }
    function.values().map(|value| !steers[value.index()] && only_computes(function.op(value))).collect()
}
