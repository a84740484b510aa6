//! Reads a private array from where its elements came from, if it is only ever filled and then indexed.
//!
//! An array of constants becomes a [`table`]. One that is passed by value is a [`copy`], and its original is read.

mod copy;
mod table;

use super::plan::PlanMut;
use super::promotion::private_variable;
use crate::analysis::Uses;
use crate::ir::{Access, Code, Form, Op, Shader, Space, Type, Value};
use crate::support::{Functions, work};

/// The accesses to one private variable, in program order.
#[derive(Clone, Default)]
struct Array {
    loads: Vec<Value>,
    stores: Vec<Value>,
    /// Whether anything else is given the variable.
    escapes: bool,
}

/// A store of one element at a constant place.
#[derive(Clone, Copy)]
struct Element {
    index: u32,
    store: Value,
    data: Value,
}

/// It waits for a round without other work, which may yet make the indices constant.
pub fn forward_arrays(functions: Functions<(Code, &mut Shader, &Uses, PlanMut)>) {
    for (code, shader, uses, plan) in functions {
        if !plan.promotion.has_memory || plan.read().has_work() {
            continue;
        }
        let arrays = find_arrays(&code, shader, uses);
        for (variable, array) in arrays.iter().enumerate().filter(|(_, it)| !it.escapes && !it.loads.is_empty()) {
            let Some(ty) = shader.variables[variable].element else { continue };
            let Some(elements) = constant_places(&code, shader, variable, array, ty) else { continue };
            if table::make(&code, shader, variable, &array.loads, &elements, plan.edits) {
                continue;
            }
            // A private original has new loads now, which only the next round sees.
            if copy::forward(&code, shader, uses, &arrays, variable, &elements, plan.edits) == Some(Space::Private) {
                break;
            }
        }
    }
}

fn find_arrays(code: &Code, shader: &Shader, uses: &Uses) -> Vec<Array> {
    work::spend(code.len());
    let mut arrays = vec![Array::default(); shader.variables.len()];
    for value in code.values().filter(|&value| uses.is_live(value)) {
        match (code.op(value), private_variable(code, value)) {
            (Op::Load, Some(variable)) => arrays[variable].loads.push(value),
            (Op::Store, Some(variable)) => arrays[variable].stores.push(value),
            _ => {
                for &operand in code.operands(value).iter().filter(|&&operand| code.op(operand) == Op::Variable) {
                    arrays[code.immediate(operand) as usize].escapes = true;
                }
            }
        }
    }
    arrays
}

/// What an array is filled with, in the order of the indices, if every access moves one whole element.
fn constant_places(code: &Code, shader: &Shader, variable: usize, array: &Array, ty: Type) -> Option<Vec<Element>> {
    let element = |&store: &Value| {
        let &[_, place, data] = code.operands(store) else { return None };
        let place = code.constant(place)? as u32;
        let offset = match shader.form {
            Form::Scalar => place.wrapping_add(code.fields::<Access>(store).offset),
            _ => place.checked_mul(ty.bytes())?,
        };
        let is_whole = code.ty(data) == ty && offset % ty.bytes() == 0 && offset < shader.variables[variable].size;
        is_whole.then_some(Element { index: offset / ty.bytes(), store, data })
    };
    let mut elements: Vec<Element> = array.stores.iter().map(element).collect::<Option<_>>()?;
    elements.sort_by_key(|element| element.index);
    let is_plain = |&load: &Value| code.ty(load) == ty && code.operands(load).len() == 2;
    (!elements.is_empty() && array.loads.iter().all(is_plain)).then_some(elements)
}
