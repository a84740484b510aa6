//! Drops the stores to variables that nothing reads, so that those take no LDS and no scratch memory.

use super::Edits;
use crate::analysis::Uses;
use crate::ir::{Access, Code, Form, Op, Properties, Shader, Space, Value};
use crate::support::{Functions, work};

pub fn unread(functions: Functions<(Code, &Shader, &Uses, &mut Edits)>) {
    for (code, shader, uses, edits) in functions {
        work::spend(code.len());
        let variable = |value: Value| (code.op(value) == Op::Variable).then(|| code.immediate(value) as usize);
        let mut is_read = vec![false; shader.variables.len()];
        let mut stores = Vec::new();
        for value in code.values().filter(|&value| !code.op(value).is(Properties::ARITHMETIC) && uses.is_live(value)) {
            if code.op(value) == Op::Store && is_own_memory(shader, code.fields(value)) {
                stores.push(value);
            } else {
                code.operands(value).iter().filter_map(|&operand| variable(operand)).for_each(|it| is_read[it] = true);
            }
        }
        stores.retain(|&store| variable(code.operand(store, 0)).is_some_and(|index| !is_read[index]));
        stores.into_iter().for_each(|store| edits.remove(store));
    }
}

/// In SPIR-V, shared blocks may be views of the same bytes. The scalar form has one variable for all of those.
fn is_own_memory(shader: &Shader, access: Access) -> bool {
    access.space == Space::Private || access.space == Space::Shared && shader.form == Form::Scalar
}
