//! Looks things up in a SPIR-V module that is known to be well formed, for linking and reflection.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass};

use super::tokens::PREFIX;
use crate::front::words::{instructions, string};

/// An id, or a member of the struct type with that id.
type Subject = (u32, Option<u32>);

pub struct Variable {
    pub id: u32,
    pub storage: StorageClass,
    /// The type of what it holds.
    pub pointee: u32,
}

#[derive(Default)]
pub struct Module<'a> {
    definitions: FxHashMap<u32, (Op, &'a [u32])>,
    names: FxHashMap<Subject, &'a [u32]>,
    decorations: FxHashMap<(Subject, u32), u32>,
    /// The global variables, in order.
    pub variables: Vec<Variable>,
}

impl<'a> Module<'a> {
    pub fn new(words: &'a [u32]) -> Self {
        let mut module = Self::default();
        for (op, instruction) in instructions(words).take_while(|(op, _)| *op != Op::Function) {
            match (op, &instruction[1..]) {
                (Op::Name, [id, name @ ..]) => drop(module.names.insert((*id, None), name)),
                (Op::MemberName, [id, member, name @ ..]) => drop(module.names.insert((*id, Some(*member)), name)),
                (Op::Decorate, [id, kind, value @ ..]) => module.decorate((*id, None), *kind, value),
                (Op::MemberDecorate, [id, member, kind, value @ ..]) => {
                    module.decorate((*id, Some(*member)), *kind, value)
                }
                (Op::Variable, &[pointer, id, storage, ..]) => {
                    if let (Some(storage), (_, &[_, pointee])) =
                        (StorageClass::from_u32(storage), module.definition(pointer))
                    {
                        module.variables.push(Variable { id, storage, pointee });
                    }
                }
                (_, [id, operands @ ..]) if op.is_type() && op != Op::TypeForwardPointer => {
                    module.define(*id, op, operands)
                }
                (_, [_, id, operands @ ..]) if op.is_constant() => module.define(*id, op, operands),
                _ => {}
            }
        }
        module
    }

    fn decorate(&mut self, subject: Subject, kind: u32, value: &[u32]) {
        self.decorations.insert((subject, kind), value.first().copied().unwrap_or(0));
    }

    fn define(&mut self, id: u32, op: Op, operands: &'a [u32]) {
        self.definitions.insert(id, (op, operands));
    }

    /// The opcode of a type or constant, and its operands after the result id.
    pub fn definition(&self, id: u32) -> (Op, &'a [u32]) {
        self.definitions.get(&id).copied().unwrap_or((Op::Nop, &[]))
    }

    /// The name as the source has it.
    pub fn name(&self, id: u32, member: Option<u32>) -> String {
        self.names.get(&(id, member)).map(|name| string(name).replace(PREFIX, "")).unwrap_or_default()
    }

    pub fn decoration(&self, id: u32, member: Option<u32>, kind: Decoration) -> Option<u32> {
        self.decorations.get(&((id, member), kind as u32)).copied()
    }

    /// The element type and length of an array type. The length of a runtime array is 0.
    pub fn array(&self, id: u32) -> Option<(u32, u32)> {
        match self.definition(id) {
            (Op::TypeArray, &[element, length]) => {
                Some((element, self.definition(length).1.first().copied().unwrap_or(1)))
            }
            (Op::TypeRuntimeArray, &[element]) => Some((element, 0)),
            _ => None,
        }
    }

    /// The type inside any number of arrays.
    pub fn element(&self, id: u32) -> u32 {
        self.array(id).map_or(id, |(element, _)| self.element(element))
    }

    /// The name by which other stages and the application know a variable. A block goes by its type's.
    pub fn interface_name(&self, variable: &Variable) -> String {
        let element = self.element(variable.pointee);
        let is_block =
            self.decoration(element, None, Decoration::Block).is_some() || self.is_old_storage_block(element);
        self.name(if is_block { element } else { variable.id }, None)
    }

    /// Before SPIR-V 1.3, a storage buffer is a uniform whose type has a decoration of its own.
    pub fn is_old_storage_block(&self, id: u32) -> bool {
        self.decoration(id, None, Decoration::BufferBlock).is_some()
    }

    /// A variable's name, or its block's if it has none. In HLSL, buffers of one element type share their block.
    pub fn own_name(&self, variable: &Variable) -> String {
        Some(self.name(variable.id, None))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.interface_name(variable))
    }

    pub fn is_built_in(&self, variable: &Variable) -> bool {
        self.decoration(variable.id, None, Decoration::BuiltIn).is_some()
            || self.decoration(self.element(variable.pointee), Some(0), Decoration::BuiltIn).is_some()
    }

    /// The number of locations that an input or output of this type takes.
    pub fn locations(&self, id: u32) -> u32 {
        if let Some((element, length)) = self.array(id) {
            return self.locations(element).saturating_mul(length);
        }
        match self.definition(id) {
            (Op::TypeStruct, members) => {
                members.iter().fold(0, |sum, &member| sum.saturating_add(self.locations(member)))
            }
            (Op::TypeMatrix, &[column, count]) => self.locations(column).saturating_mul(count),
            (Op::TypeVector, &[scalar, 3 | 4]) if self.definition(scalar).1.first() == Some(&64) => 2,
            _ => 1,
        }
    }
}
