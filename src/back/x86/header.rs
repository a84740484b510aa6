//! The C header of a module: the runtime, and a typed function for each export.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::ir::module::{Kind, Module, Sort};

pub const RUNTIME: &str = concat!(
    include_str!("runtime/interface.h"),
    include_str!("runtime/calls.h"),
    include_str!("runtime/storage.h"),
    include_str!("runtime/threads.h"),
    include_str!("runtime/exceptions.h"),
    include_str!("runtime/services.h"),
    include_str!("runtime/instances.h"),
);

/// The C type of a kind, and its member of `shadermill_value`.
fn c_type(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::I32 => ("int32_t", "i32"),
        Kind::I64 => ("int64_t", "i64"),
        Kind::F32 => ("float", "f32"),
        Kind::F64 => ("double", "f64"),
        Kind::V128 => ("shadermill_v128", "v128"),
        Kind::FuncRef | Kind::ExternRef | Kind::ExnRef | Kind::NullExnRef => ("void *", "ref"),
    }
}

/// A name as part of a C identifier.
fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// What the symbols of the module in a file start with: the file's name up to its first dot.
pub fn prefix(file: &str) -> String {
    let stem = identifier(file.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default());
    if stem.starts_with(|first: char| first.is_ascii_alphabetic()) && stem != "shadermill" {
        stem
    } else {
        format!("module_{stem}")
    }
}

/// A name as a comment can hold it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.escape_default()).replace('*', "\\x2a").replace('?', "\\x3f")
}

pub fn header(module: &Module, prefix: &str) -> String {
    let mut out =
        format!("/* The module {prefix}, compiled by Shadermill. Its own declarations follow the runtime. */\n\n");
    let _ = writeln!(out, "{RUNTIME}\n#ifndef SHADERMILL_MODULE_{prefix}\n#define SHADERMILL_MODULE_{prefix}\n");
    let _ = writeln!(out, "extern const unsigned char {prefix}_code[] __asm__(\"{prefix}_code\");");
    let _ = writeln!(out, "extern const uint32_t {prefix}_descriptor[] __asm__(\"{prefix}_descriptor\");\n");
    let _ = writeln!(out, "/* Its imports ({}):", module.imports.len());
    for import in &module.imports {
        let names = |kinds: &[Kind]| Vec::from_iter(kinds.iter().map(|kind| kind.name())).join(", ");
        let ty = match import.sort {
            Sort::Function => {
                let signature = module.signature(import.index);
                format!("function ({}) -> ({})", names(&signature.parameters), names(&signature.results))
            }
            Sort::Table => format!("table of {}", module.tables[import.index as usize].0.name()),
            Sort::Memory if module.memory.is_some_and(|limits| limits.is_shared) => "shared memory".to_owned(),
            Sort::Memory => "memory".to_owned(),
            Sort::Tag => format!("tag ({})", names(module.payload(import.index))),
            Sort::Global => format!("global {}", module.globals[import.index as usize].kind.name()),
        };
        let _ = writeln!(out, " *   {} {}: {ty}", quoted(&import.module), quoted(&import.name));
    }
    let _ = writeln!(
        out,
        " */\nstatic inline shadermill_status {prefix}_instantiate(shadermill_instance **instance, \
         const shadermill_import *imports, size_t count) {{\n    \
         return shadermill_instantiate(instance, {prefix}_code, {prefix}_descriptor, imports, count);\n}}"
    );

    let mut taken: FxHashSet<String> = ["code", "descriptor", "instantiate"].map(String::from).into_iter().collect();
    for (index, export) in module.exports.iter().enumerate().filter(|(_, export)| export.sort == Sort::Function) {
        let mut name = identifier(&export.name);
        while !taken.insert(name.clone()) {
            let _ = write!(name, "_{index}");
        }
        let signature = module.signature(export.index);
        let mut declared = String::new();
        let mut before = String::new();
        let mut after = String::new();
        for (at, (ty, member)) in signature.parameters.iter().copied().map(c_type).enumerate() {
            let _ = write!(declared, ", {ty} p{at}");
            let _ = writeln!(before, "    values[{at}].{member} = p{at};");
        }
        for (at, (ty, member)) in signature.results.iter().copied().map(c_type).enumerate() {
            let _ = write!(declared, ", {ty} *r{at}");
            let _ = writeln!(after, "    if (status == SHADERMILL_OK && r{at}) *r{at} = values[{at}].{member};");
        }
        let cells = signature.parameters.len().max(signature.results.len()).max(1);
        let _ = writeln!(
            out,
            "\n/* {} */\nstatic inline shadermill_status {prefix}_{name}(shadermill_instance *instance{declared}) {{\n    \
             shadermill_value values[{cells}];\n    memset(values, 0, sizeof values);\n{before}    \
             shadermill_status status = shadermill_call(instance, {index}, values);\n{after}    return status;\n}}",
            quoted(&export.name)
        );
    }
    out + "\n#endif\n"
}
