//! Instructions that were carried as templates, and the private variables that are still in memory.

use rspirv::grammar::OperandKind;
use spirv::{Decoration, ImageOperands, Op as Spv, StorageClass};

use super::typing::{Sort, template};
use super::{Scribe, Words};
use crate::ir::{Op, Part, Template, Type, Value};
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::Grammar;
use crate::support::spirv::put;

impl Scribe<'_> {
    /// Emits an opaque op, a load or a store, and gives the id of its result.
    pub(super) fn carried(&mut self, value: Value) -> Result<u32> {
        let Some(template) = template(self.shader, self.function, value) else { return self.private_access(value) };
        let (mut words, _) = self.fill_in(template, value, 0)?;
        match template.op {
            Spv::Nop => return Ok(words[0]),
            Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR | Spv::EmitMeshTasksEXT => {
                self.end_block(template.op, &words)
            }
            // Old versions of glslang give it a signed result.
            Spv::ArrayLength if self.typing.sort(value) == Some(Sort::Signed) => {
                let unsigned = self.type_id(Sort::Unsigned, value);
                let length = self.expression(Spv::ArrayLength, unsigned, &words);
                return Ok(self.expression(Spv::Bitcast, template.ty, &[length]));
            }
            op if template.ty == 0 => self.statement(op, &words),
            _ => {
                self.make_offset_constant(template, value, &mut words);
                return Ok(self.decorated_expression(template, &words));
            }
        }
        Ok(0)
    }

    /// The words of a template with the operands of `value`, and whether any of those is `NonUniform`.
    pub(super) fn fill_in(&mut self, template: &Template, value: Value, depth: u8) -> Result<(Words, bool)> {
        let mut operands = self.function.operands(value);
        let mut words = Words::new();
        let mut is_non_uniform = false;
        for part in &template.parts {
            let (word, taken) = match *part {
                Part::Word(word) => (word, 0),
                Part::Value(_) if let Some(inner) = self.handle_template(operands[0]) => {
                    let handle = self.handle(operands[0], inner, depth)?;
                    is_non_uniform |= handle.is_non_uniform;
                    (handle.id, 1)
                }
                Part::Value(ty) => {
                    (self.operand(operands[0], self.declarations.sort_of(ty, self.function.ty(operands[0]))), 1)
                }
                Part::Pointer { ty, base, steps, non_uniform } => {
                    let taken = 1 + usize::from(steps);
                    is_non_uniform |= non_uniform;
                    let carried = &self.shader.carried;
                    let ty = if ty == 0 { self.declarations.pointer_like(carried, base, template.ty) } else { ty };
                    (self.pointer(ty, base, &operands[..taken], non_uniform), taken)
                }
            };
            words.push(word);
            operands = &operands[taken..];
        }
        Ok((words, is_non_uniform))
    }

    pub(super) fn decorated_expression(&mut self, template: &Template, words: &[u32]) -> u32 {
        let id = self.expression(template.op, template.ty, words);
        template.each_decoration().for_each(|decoration| self.declarations.decorate(id, decoration));
        id
    }

    /// Turns an `Offset` that has become constant into a `ConstOffset`. Vulkan allows the first only on gathers, and
    /// glslang writes it wherever HLSL passes an offset through a function or a loop.
    fn make_offset_constant(&self, template: &Template, value: Value, words: &mut [u32]) {
        let Some(row) = Grammar::get().row(template.op as u32) else { return };
        let Some(position) = row.operands.iter().position(|it| it.kind == OperandKind::ImageOperands) else { return };
        let mask = ImageOperands::from_bits_retain(words.get(position).copied().unwrap_or(0));
        if !mask.contains(ImageOperands::OFFSET) || mask.contains(ImageOperands::CONST_OFFSET) {
            return;
        }
        let levels = (mask & (ImageOperands::BIAS | ImageOperands::LOD)).bits().count_ones() as usize;
        let offset = position + 1 + levels + 2 * usize::from(mask.contains(ImageOperands::GRAD));
        let before = template.parts[..offset].iter().filter(|part| matches!(part, Part::Value(_))).count();
        if matches!(template.parts[offset], Part::Value(_)) && self.is_known(self.function.operand(value, before)) {
            words[position] = (mask ^ ImageOperands::OFFSET ^ ImageOperands::CONST_OFFSET).bits();
        }
    }

    /// Whether every lane of a value is a constant.
    fn is_known(&self, value: Value) -> bool {
        let is_constant = |&lane: &Value| self.function.op(lane) == Op::Const;
        is_constant(&value)
            || self.function.op(value) == Op::Vec && self.function.operands(value).iter().all(is_constant)
    }

    /// `operands` are the base and the path.
    fn pointer(&mut self, ty: u32, base_type: u32, operands: &[Value], non_uniform: bool) -> u32 {
        let base = operands[0];
        let path = &operands[1..];
        let base = match self.function.op(base) {
            Op::Variable => self.kept_variable(base),
            _ => self.operand(base, Sort::Token(base_type)),
        };
        if path.is_empty() {
            return base;
        }
        let mut chain = Words::from_slice(&[base]);
        path.iter().for_each(|&index| chain.push(self.integer(index)));
        if !non_uniform {
            return self.shared(Spv::AccessChain, ty, &chain);
        }
        let id = self.expression(Spv::AccessChain, ty, &chain);
        self.declarations.decorate(id, &[Decoration::NonUniform as u32]);
        id
    }

    /// One of the input's variables keeps its id, and so its name and decorations.
    fn kept_variable(&mut self, base: Value) -> u32 {
        let id = self.shader.variables[self.function.immediate(base) as usize].source;
        let Some(&(_, ty)) = self.shader.carried.locals.iter().find(|&&(local, _)| local == id) else {
            self.declarations.keep(id);
            return id;
        };
        *self.out.locals.entry(id).or_insert_with(|| {
            let id = self.declarations.keep_local(&self.shader.carried, id);
            put(&mut self.out.variables, Spv::Variable, &[ty, id, StorageClass::Function as u32], &[]);
            id
        })
    }

    fn private_access(&mut self, value: Value) -> Result<u32> {
        let function = self.function;
        let op = self.function.op(value);
        let (Op::Load | Op::Store, &[base, index, ref data @ ..]) = (op, function.operands(value)) else {
            return Err(Error::internal(format!("SPIR-V has no `{}`", op.name())));
        };
        let variable = function.immediate(base) as usize;
        let moved = data.first().copied().unwrap_or(value);
        let sort = self.typing.element(variable).unwrap_or(self.typing.settled(function, moved));
        let element = function.ty(moved);
        let ty = self.type_id(sort, moved);
        let count = self.shader.variables[variable].size / element.bytes();
        if self.out.variable_ids[variable] == 0 {
            self.out.variable_ids[variable] = self.declare_private(variable, sort, element, count);
        }
        let mut pointer = self.out.variable_ids[variable];
        if count > 1 {
            let pointer_type = self.pointer_type(ty);
            let index = self.integer(index);
            pointer = self.shared(Spv::AccessChain, pointer_type, &[pointer, index]);
        }
        if op == Op::Load {
            return Ok(self.expression(Spv::Load, ty, &[pointer]));
        }
        let data = self.operand(moved, sort);
        self.statement(Spv::Store, &[pointer, data]);
        Ok(0)
    }

    fn pointer_type(&mut self, pointee: u32) -> u32 {
        self.declarations.declare(Spv::TypePointer, None, &[StorageClass::Function as u32, pointee])
    }

    fn declare_private(&mut self, variable: usize, sort: Sort, element: Type, count: u32) -> u32 {
        let declarations = &mut *self.declarations;
        let element_type = declarations.type_id(sort, element);
        let mut ty = element_type;
        if count > 1 {
            let length = declarations.constant(self.typing.usual_integer(), Type::B32, count.into());
            ty = declarations.declare(Spv::TypeArray, None, &[element_type, length]);
        }
        let mut initializer: Words = self.shader.variables[variable]
            .data
            .chunks(element.lane_bytes() as usize)
            .map(|lane| {
                declarations.constant(
                    sort,
                    element.lane(),
                    lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                )
            })
            .collect();
        for (ty, parts) in
            [(element_type, element.lanes.into()), (ty, count as usize)].into_iter().filter(|&(_, parts)| parts > 1)
        {
            initializer = initializer
                .chunks(parts)
                .map(|parts| declarations.declare(Spv::ConstantComposite, Some(ty), parts))
                .collect();
        }
        let pointer_type = self.pointer_type(ty);
        let id = self.declarations.new_id();
        put(&mut self.out.variables, Spv::Variable, &[pointer_type, id, StorageClass::Function as u32], &initializer);
        if matches!(sort, Sort::Token(_)) && element == Type::B64 {
            self.declarations.decorate(id, &[Decoration::AliasedPointer as u32]);
        }
        id
    }
}
