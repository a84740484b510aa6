//! Writes the text form.

use std::fmt::Write;

use super::{MAGIC, Syntax, VERSION};
use crate::ir::packed::print_field;
use crate::ir::{Code, Column, Flags, Op, Packed, Primitives, Properties, Shader, Type, Value, Variable};

#[cfg(test)]
pub fn print(shader: &Shader, function: &Code) -> String {
    print_part(shader, function, |_| true)
}

/// The text of the values that `is_shown` picks. They must be a function by themselves, as the live ones are.
pub fn print_part(shader: &Shader, function: &Code, is_shown: impl Fn(Value) -> bool) -> String {
    let [x, y, z] = shader.workgroup_size;
    let mut out = format!(
        "{MAGIC} {VERSION}\nshader stage={} form={} workgroup={x},{y},{z} flush={}\n",
        shader.stage.name(),
        shader.form.name(),
        shader.denormals.0
    );
    if shader.primitives != Primitives::default() {
        out += "primitives";
        shader.primitives.print(&mut out);
        out.push('\n');
    }
    for file in &shader.files {
        let _ = writeln!(out, "file {}", serde_json::Value::from(file.as_str()));
    }
    for variable in &shader.variables {
        print_variable(variable, &mut out);
    }

    let numbers = numbers(function, &is_shown);
    let mut open: Vec<Value> = Vec::new();
    for value in function.values().filter(|&value| is_shown(value) && !function.op(value).is(Properties::FLOATING)) {
        let op = function.op(value);
        if matches!(op, Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop) {
            open.pop();
        }
        // Past this depth, indentation would make the text quadratic in size.
        out.extend(std::iter::repeat_n("  ", open.len().min(40)));
        if has_name(function, value) {
            let _ = write!(out, "%{}:{} = ", numbers[value], type_text(function.ty(value)));
        }
        out += op.name();
        for &operand in function.operands(value) {
            print_operand(function, operand, &numbers, &mut out);
        }
        match op {
            Op::If | Op::Else | Op::Block | Op::Loop => {
                print_field("hint", function.link(value).hint, &mut out);
                open.push(value);
            }
            Op::Break => {
                let inner = open.iter().rev().take_while(|&&marker| marker != function.link(value).target);
                let crossed = inner.filter(|&&marker| matches!(function.op(marker), Op::Block | Op::Loop)).count();
                let _ = write!(out, " {crossed}");
            }
            _ if op.is(Properties::CONTROL) => {}
            _ => (Syntax::of(op).print)(function.immediate(value), &mut out),
        }
        print_flags(function.flags(value), &mut out);
        let location = function.location(value);
        if location.line() != 0 {
            let _ = write!(out, " line={}:{}", location.file(), location.line());
        }
        out.push('\n');
    }
    out
}

fn has_name(function: &Code, value: Value) -> bool {
    function.ty(value) != Type::VOID && !function.op(value).is(Properties::FLOATING)
}

/// By value, the number that the text calls it by.
pub fn numbers(function: &Code, is_shown: impl Fn(Value) -> bool) -> Column<usize> {
    let mut numbers = Column::default();
    numbers.reset(function.len(), 0);
    for (number, value) in function.values().filter(|&value| is_shown(value) && has_name(function, value)).enumerate() {
        numbers[value] = number;
    }
    numbers
}

fn type_text(ty: Type) -> String {
    if ty.lanes == 1 { ty.bits.to_string() } else { format!("{}x{}", ty.bits, ty.lanes) }
}

fn print_variable(variable: &Variable, out: &mut String) {
    let _ = write!(out, "variable space={}", variable.space.name());
    let Variable { size, set, binding, count, source, .. } = *variable;
    for (name, number) in [("size", size), ("set", set), ("binding", binding), ("count", count), ("source", source)] {
        print_field(name, number, out);
    }
    if let Some(element) = variable.element {
        let _ = write!(out, " element={}", type_text(element));
    }
    if !variable.data.is_empty() {
        *out += " data=";
        out.extend(variable.data.iter().map(|byte| format!("{byte:02x}")));
    }
    out.push('\n');
}

fn print_operand(function: &Code, operand: Value, numbers: &Column<usize>, out: &mut String) {
    let immediate = function.immediate(operand);
    let ty = type_text(function.ty(operand));
    let _ = match function.op(operand) {
        Op::Const if immediate < 4096 => write!(out, " {immediate}:{ty}"),
        Op::Const => write!(out, " {immediate:#x}:{ty}"),
        Op::Undef => write!(out, " undef:{ty}"),
        Op::Variable => write!(out, " @{immediate}"),
        _ => write!(out, " %{}", numbers[operand]),
    };
}

fn print_flags(mut flags: Flags, out: &mut String) {
    if flags.contains(Flags::FAST_FLOAT) {
        *out += " fast";
        flags -= Flags::FAST_FLOAT;
    }
    for (name, _) in flags.iter_names() {
        let _ = write!(out, " {}", name.to_lowercase());
    }
}
