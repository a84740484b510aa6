//! Function variables that hold an image or a sampler, through which glslang passes HLSL's textures to functions.
//!
//! Vulkan has no such variables, so each load must be traced to its store while the function is read.

use spirv::Op as Spv;

use super::item::Item;
use super::translator::Translator;
use super::types::Kind;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::Row;

/// What a variable was last given, and the arm in which that was. Before any store it is arm 0, which is never open.
#[derive(Clone, Copy, Default)]
pub struct Handle {
    item: Item,
    arm: u32,
}

fn untraceable() -> Error {
    Error::unsupported("the image or sampler in a variable depends on control flow")
}

impl Translator<'_> {
    /// Translates an instruction if it declares or accesses such a variable.
    #[cold]
    pub fn handle(&mut self, row: &Row, w: &[u32]) -> Result<bool> {
        let pointer = match row.op {
            Spv::Variable => return self.declare_handle(w[1], w[2]),
            Spv::Store => w[1],
            Spv::Load | Spv::ImageTexelPointer => w[3],
            _ => return Ok(false),
        };
        let Item::Handle(index) = self.items.entry(pointer).item else { return Ok(false) };
        let last = self.items.handles[index as usize];
        let arm = self.privates.current_arm();
        let is_open = self.privates.is_open(last.arm);
        match row.op {
            // In `t = a; for (...) { use(t); t = b; }`, the load has been given `a` already.
            Spv::Store if is_open && last.arm != arm => return Err(untraceable()),
            Spv::Store => self.items.handles[index as usize] = Handle { item: self.lasting_item(w[2])?, arm },
            Spv::Load if is_open => self.define(w[2], self.type_named(w[1])?, last.item)?,
            Spv::Load => return Err(untraceable()),
            _ => return Err(Error::unsupported("an atomic operation on an image that is held in a variable")),
        }
        Ok(true)
    }

    fn declare_handle(&mut self, ty: u32, id: u32) -> Result<bool> {
        let held = self.types[self.pointee(self.type_named(ty)?)?];
        if matches!(held.kind, Kind::Array | Kind::Struct) && held.holds_image {
            return Err(Error::unsupported("a variable with an array or a structure of images or samplers"));
        } else if held.holds_image {
            self.items.entry_mut(id).item = Item::Handle(self.items.handles.len() as u32);
            self.items.handles.push(Handle::default());
        }
        Ok(held.holds_image)
    }
}
