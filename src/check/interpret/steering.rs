//! Finds the instructions that have no bearing on any branch.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Binding, Code, Op, Properties, Shader, Space, Type, Value};

/// Whatever reads one of these may see any write to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Storage {
    Variable(u64),
    Binding { set: u32, binding: u32 },
    Class(usize),
}

fn storage(shader: &Shader, function: &Code, access: Value) -> Option<Storage> {
    let space = match function.op(access) {
        Op::Image | Op::ImageWrite => None,
        Op::Load | Op::Store | Op::Atomic => Some(function.fields::<Access>(access).space),
        _ => return None,
    };
    let base = function.operand(access, 0);
    match function.op(base) {
        Op::Variable => Some(Storage::Variable(function.immediate(base))),
        Op::Descriptor => {
            let variable = &shader.variables[function.fields::<Binding>(base).variable as usize];
            Some(Storage::Binding { set: variable.set, binding: variable.binding })
        }
        _ => space.map(Space::class).map(Storage::Class),
    }
}

/// Whether all that an instruction does is to give a value, or to write one.
fn only_moves_data(function: &Code, value: Value) -> bool {
    let op = function.op(value);
    let writes = matches!(op, Op::Store | Op::Atomic | Op::ImageWrite | Op::Output);
    writes || function.ty(value) != Type::VOID && !op.is(Properties::CONTROL) && op != Op::Intersect
}

/// By value, whether a run can leave it out and still take the same paths. Empty if none can.
pub fn needless(shader: &Shader, function: &Code) -> Vec<bool> {
    let mut pending = Vec::new();
    let mut writers = FxHashMap::<Storage, Vec<Value>>::default();
    for value in function.values() {
        match function.op(value) {
            // What the other shader does depends on all memory.
            Op::CallShader => return Vec::new(),
            Op::Store | Op::Atomic | Op::ImageWrite => {
                storage(shader, function, value).into_iter().for_each(|it| writers.entry(it).or_default().push(value))
            }
            _ if only_moves_data(function, value) => {}
            _ => pending.push(value),
        }
    }
    let mut is_needless = vec![true; function.len()];
    while let Some(value) = pending.pop() {
        if std::mem::take(&mut is_needless[value.index()]) {
            pending.extend(function.operands(value));
            pending.extend(storage(shader, function, value).and_then(|it| writers.remove(&it)).unwrap_or_default());
        }
    }
    is_needless
}
