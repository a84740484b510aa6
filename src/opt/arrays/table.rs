//! Makes a table in the code of an array to which only constants are stored.

use super::Element;
use crate::ir::{Access, Code, Op, Packed, Shader, Space, Type, Value, Variable};
use crate::opt::Edits;

/// Tells whether it could. An element that is read before its store is undefined, so the order does not matter.
pub(super) fn make(
    code: &Code,
    shader: &mut Shader,
    variable: usize,
    loads: &[Value],
    elements: &[Element],
    edits: &mut Edits,
) -> bool {
    let ty = code.ty(elements[0].data);
    let agree = |pair: &[Element]| pair[0].index != pair[1].index || pair[0].data == pair[1].data;
    if ty.bits == 1 || !elements.windows(2).all(agree) {
        return false;
    }
    let Some(data) = contents(code, elements, shader.variables[variable].size) else { return false };
    let table = Variable { space: Space::Constant, data, ..shader.variables[variable].clone() };
    let is_same = |other: &Variable| other.data == table.data && other.element == table.element;
    let index = shader.variables.iter().position(is_same).unwrap_or_else(|| {
        shader.variables.push(table);
        shader.variables.len() - 1
    });
    let base = edits.emit(Op::Variable, Type::B32, &[], index as u64);
    for &load in loads {
        let access = Access { space: Space::Constant, read_only: true, ..code.fields(load) };
        let read = edits.emit(Op::Load, ty, &[base, code.operand(load, 1)], access.pack());
        edits.replace(load, read);
    }
    elements.iter().for_each(|element| edits.remove(element.store));
    true
}

fn contents(code: &Code, elements: &[Element], size: u32) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for &Element { index, data, .. } in elements {
        let ty = code.ty(data);
        bytes.resize((index * ty.bytes()) as usize, 0);
        for lane in 0..ty.lanes.into() {
            let bits = code.constant(if code.op(data) == Op::Vec { code.operand(data, lane) } else { data })?;
            bytes.extend(&bits.to_le_bytes()[..ty.lane_bytes() as usize]);
        }
    }
    bytes.resize(size as usize, 0);
    Some(bytes)
}
