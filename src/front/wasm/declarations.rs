//! Reads the sections of a module.

use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, GlobalType, KnownCustom, MemoryType, Name, Operator,
    Parser, Payload, RefType, TableType, TypeRef, ValType, ValidPayload, Validator,
};

use super::{Body, Decoded, FEATURES, explain};
use crate::ir::module::{External, Global, Initial, Kind, Limits, Module, Segment, Signature, Sort};
use crate::support::error::{Error, Result};

/// The locals of all functions together. Three bytes declare 50,000 of them, and each costs time.
const MAX_LOCALS: u64 = 50_000_000;

/// Reads and validates all of a module but its function bodies.
pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>> {
    let read = || {
        let mut parser = Parser::new(0);
        let mut validator = Validator::new_with_features(FEATURES);
        parser.set_features(FEATURES);
        let mut decoded = Decoded { module: Module::default(), bodies: Vec::new(), bytes };
        for payload in parser.parse_all(bytes) {
            let payload = payload?;
            match validator.payload(&payload)? {
                ValidPayload::Func(validation, code) => {
                    decoded.bodies.push(Body { validation, code, widest_signature: 0 })
                }
                _ => declare(&mut decoded.module, payload)?,
            }
        }
        Ok(decoded)
    };
    let mut decoded = read().map_err(|error| explain(bytes, error))?;
    let groups = decoded.bodies.iter().flat_map(|body| body.code.get_locals_reader());
    let counts = groups.flat_map(|groups| groups.into_iter().map_while(Result::ok)).map(|(count, _)| count);
    // The validator refuses a function with more than 50,000.
    if counts.map(|count| u64::from(count.min(50_000))).sum::<u64>() > MAX_LOCALS {
        return Err(Error::limit(format!("the module's functions have over {MAX_LOCALS} locals")));
    }
    let widths = decoded.module.signatures.iter().map(|it| it.parameters.len() + it.results.len());
    let widest_signature = widths.max().unwrap_or(0);
    decoded.bodies.iter_mut().for_each(|body| body.widest_signature = widest_signature);
    Ok(decoded)
}

pub(super) fn kind(ty: ValType) -> Kind {
    match ty {
        ValType::I32 => Kind::I32,
        ValType::I64 => Kind::I64,
        ValType::F32 => Kind::F32,
        ValType::F64 => Kind::F64,
        ValType::V128 => Kind::V128,
        ValType::Ref(RefType::FUNCREF) => Kind::FuncRef,
        ValType::Ref(RefType::EXNREF) => Kind::ExnRef,
        ValType::Ref(RefType::NULLEXNREF) => Kind::NullExnRef,
        ValType::Ref(_) => Kind::ExternRef,
    }
}

fn limits(minimum: u64, maximum: Option<u64>) -> Limits {
    Limits { minimum: minimum as u32, maximum: maximum.map(|maximum| maximum as u32), is_shared: false }
}

fn memory(ty: MemoryType) -> Limits {
    Limits { is_shared: ty.shared, ..limits(ty.initial, ty.maximum) }
}

fn table(ty: TableType) -> (Kind, Limits) {
    (kind(ty.element_type.into()), limits(ty.initial, ty.maximum))
}

fn global(ty: GlobalType, initial: Option<Initial>) -> Global {
    Global { kind: kind(ty.content_type), is_mutable: ty.mutable, initial }
}

/// In version 2.0 a constant expression is one operator.
fn initial(expression: &ConstExpr) -> Result<Initial> {
    Ok(match expression.get_operators_reader().read()? {
        Operator::I32Const { value } => Initial::Bits((value as u32).into()),
        Operator::I64Const { value } => Initial::Bits((value as u64).into()),
        Operator::F32Const { value } => Initial::Bits(value.bits().into()),
        Operator::F64Const { value } => Initial::Bits(value.bits().into()),
        Operator::V128Const { value } => Initial::Bits(value.i128() as u128),
        Operator::GlobalGet { global_index } => Initial::Global(global_index),
        Operator::RefFunc { function_index } => Initial::Function(function_index),
        _ => Initial::Bits(0),
    })
}

fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

fn name_function(module: &mut Module, index: u32, name: &str) {
    module.names.resize(module.functions.len(), String::new());
    if let Some(own) = module.names.get_mut(index as usize) {
        name.clone_into(own);
    }
}

/// Adds what a valid section declares.
fn declare(module: &mut Module, payload: Payload) -> Result<()> {
    match payload {
        Payload::TypeSection(section) => {
            for ty in section.into_iter_err_on_gc_types() {
                let ty = ty?;
                let [parameters, results] = [ty.params(), ty.results()].map(|list| list.iter().copied().map(kind));
                module.signatures.push(Signature { parameters: parameters.collect(), results: results.collect() });
            }
        }
        Payload::ImportSection(section) => {
            for import in section.into_imports() {
                let import = import?;
                let (sort, index) = match import.ty {
                    TypeRef::Func(signature) => (Sort::Function, push(&mut module.functions, signature)),
                    TypeRef::Table(ty) => (Sort::Table, push(&mut module.tables, table(ty))),
                    TypeRef::Global(ty) => (Sort::Global, push(&mut module.globals, global(ty, None))),
                    TypeRef::Memory(ty) => {
                        module.memory = Some(memory(ty));
                        (Sort::Memory, 0)
                    }
                    TypeRef::Tag(ty) => (Sort::Tag, push(&mut module.tags, ty.func_type_idx)),
                    _ => unreachable!("the validator allows no other imports"),
                };
                module.imports.push(External { module: import.module.into(), name: import.name.into(), sort, index });
            }
            module.imported_functions = module.functions.len() as u32;
        }
        Payload::FunctionSection(section) => {
            module.functions.extend(section.into_iter().collect::<Result<Vec<_>, _>>()?)
        }
        Payload::TableSection(section) => {
            for declared in section {
                module.tables.push(table(declared?.ty));
            }
        }
        Payload::MemorySection(section) => {
            for ty in section {
                module.memory = Some(memory(ty?));
            }
        }
        Payload::TagSection(section) => {
            for ty in section {
                module.tags.push(ty?.func_type_idx);
            }
        }
        Payload::GlobalSection(section) => {
            for declared in section {
                let declared = declared?;
                module.globals.push(global(declared.ty, Some(initial(&declared.init_expr)?)));
            }
        }
        Payload::ExportSection(section) => {
            for export in section {
                let wasmparser::Export { name, kind, index } = export?;
                let sort = match kind {
                    ExternalKind::Table => Sort::Table,
                    ExternalKind::Memory => Sort::Memory,
                    ExternalKind::Global => Sort::Global,
                    ExternalKind::Tag => Sort::Tag,
                    _ => {
                        name_function(module, index, name);
                        Sort::Function
                    }
                };
                module.exports.push(External { module: String::new(), name: name.into(), sort, index });
            }
        }
        Payload::StartSection { func, .. } => module.start = Some(func),
        Payload::ElementSection(section) => {
            for segment in section {
                module.elements.push(elements(segment?)?);
            }
        }
        Payload::DataSection(section) => {
            for segment in section {
                let segment = segment?;
                let destination = match &segment.kind {
                    DataKind::Active { offset_expr, .. } => Some((0, initial(offset_expr)?)),
                    DataKind::Passive => None,
                };
                module.data.push(Segment { destination, items: segment.data.to_vec() });
            }
        }
        // A fault in a custom section does not make the module invalid.
        Payload::CustomSection(section) => {
            let KnownCustom::Name(names) = section.as_known() else { return Ok(()) };
            for part in names.into_iter().map_while(Result::ok) {
                let Name::Function(names) = part else { continue };
                names.into_iter().map_while(Result::ok).for_each(|it| name_function(module, it.index, it.name));
            }
        }
        _ => {}
    }
    Ok(())
}

fn elements(segment: wasmparser::Element) -> Result<Segment<Initial>> {
    let destination = match &segment.kind {
        ElementKind::Active { table_index, offset_expr } => Some((table_index.unwrap_or(0), initial(offset_expr)?)),
        ElementKind::Passive => None,
        // It is dropped before any code runs.
        ElementKind::Declared => return Ok(Segment { destination: None, items: Vec::new() }),
    };
    let items: Result<_> = match segment.items {
        ElementItems::Functions(items) => items.into_iter().map(|index| Ok(Initial::Function(index?))).collect(),
        ElementItems::Expressions(_, items) => items.into_iter().map(|expression| initial(&expression?)).collect(),
    };
    Ok(Segment { destination, items: items? })
}
