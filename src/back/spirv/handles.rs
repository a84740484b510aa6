//! Images, samplers and sampled images, which SPIR-V wants made in the block that uses them.

use spirv::{Decoration, Op as Spv};

use super::typing::{Sort, template};
use super::{Scribe, key};
use crate::ir::{Op, Template, Value};
use crate::support::error::{Error, Result};

/// The longest chain of instructions that leads to one.
const MAX_DEPTH: u8 = 128;

/// One that has been written.
#[derive(Clone, Copy)]
pub struct Handle {
    pub id: u32,
    pub is_non_uniform: bool,
}

impl<'a> Scribe<'a> {
    pub(super) fn handle_template(&self, value: Value) -> Option<&'a Template> {
        template(self.shader, self.function, value).filter(|template| template.makes_handle)
    }

    /// Writes a handle and those that it is made from, unless this block has them.
    ///
    /// Vulkan looks for `NonUniform` on the last of them, so each inherits it.
    pub(super) fn handle(&mut self, value: Value, template: &Template, depth: u8) -> Result<Handle> {
        if let Some(&known) = self.out.handles.get(&value).filter(|known| known.0 == self.block.label) {
            return Ok(known.1);
        } else if depth == MAX_DEPTH {
            return Err(Error::limit(format!("an image comes through over {MAX_DEPTH} instructions")));
        }
        let (words, inherits) = self.fill_in(template, value, depth + 1)?;
        let is_decorated = template.has_decoration(Decoration::NonUniform);
        let is_non_uniform = inherits || is_decorated;
        let mut key = key(template.op, template.ty, &words);
        key.extend([self.block.label, is_non_uniform.into()]);
        let id = match self.out.shared.get(&key) {
            _ if template.op == Spv::CopyObject && (inherits || !is_decorated) => words[0],
            Some(&(id, _)) => id,
            None => {
                let id = self.decorated_expression(template, &words);
                if inherits && !is_decorated {
                    self.declarations.decorate(id, &[Decoration::NonUniform as u32]);
                }
                self.out.shared.insert(key, (id, self.arm));
                id
            }
        };
        let handle = Handle { id, is_non_uniform };
        self.out.handles.insert(value, (self.block.label, handle));
        Ok(handle)
    }

    /// Refuses a function in which the optimizer has had to merge or store what SPIR-V lets only flow straight.
    pub(super) fn check_merges(&self) -> Result<()> {
        let function = self.function;
        let is_bound = |&operand: &Value| match self.typing.sort(operand) {
            Some(Sort::Token(ty)) => self.declarations.cannot_be_merged(ty) || self.handle_template(operand).is_some(),
            _ => false,
        };
        for value in function.values() {
            let merges = match function.op(value) {
                Op::Phi | Op::Bcsel => true,
                Op::Store => template(self.shader, function, value).is_none(),
                _ => false,
            };
            if merges && self.liveness.is_live(value) && function.operands(value).iter().any(is_bound) {
                return Err(Error::unsupported(
                    "an image, a sampler or a logical pointer that depends on control flow",
                ));
            }
        }
        Ok(())
    }
}
