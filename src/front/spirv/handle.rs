//! Variables that hold images or samplers, alone or in structures and arrays, as glslang makes them of HLSL.
//!
//! Vulkan has no such variables, so each load must be traced to its store while the function is read. An aggregate is
//! taken apart for that: a variable of one is a list of variables, and its value a list of values.

use spirv::Op as Spv;

use super::item::{Item, is_not};
use super::module::Marks;
use super::private::Role;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::support::error::{Error, Result, require};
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
    /// Translates an instruction if it declares or accesses such a variable, or a value of one.
    #[cold]
    pub fn handle(&mut self, row: &Row, w: &[u32]) -> Result<bool> {
        let is_traced = |id: u32| matches!(self.items.entry(id).item, Item::Handle(_) | Item::Parts { .. });
        let holds_image = |ty: u32| self.type_named(ty).is_ok_and(|ty| self.types[ty].holds_image);
        let item = match row.op {
            Spv::Variable => match self.declare_traced(self.type_named(w[1])?, w[2])? {
                Some(variable) => variable,
                None => return Ok(false),
            },
            Spv::Store if is_traced(w[1]) => {
                let value = self.lasting_item(w[2])?;
                return self.store_traced(self.items.entry(w[1]).item, value).map(|()| true);
            }
            Spv::Load if is_traced(w[3]) => self.load_traced(self.items.entry(w[3]).item)?,
            Spv::AccessChain | Spv::InBoundsAccessChain if is_traced(w[3]) => self.traced_chain(w[2], w[3], &w[4..])?,
            Spv::CompositeExtract if is_traced(w[3]) => self.traced_part(w[2], w[3], &w[4..])?,
            Spv::CompositeConstruct if holds_image(w[1]) => {
                let parts = w[3..].iter().map(|&part| self.lasting_item(part)).collect::<Result<Vec<_>>>()?;
                self.items.list(&parts)
            }
            Spv::ImageTexelPointer if is_traced(w[3]) => {
                return Err(Error::unsupported("an atomic operation on an image that is held in a variable"));
            }
            _ => return Ok(false),
        };
        if let Item::None = item {
            return Err(untraceable());
        }
        self.define(w[2], self.type_named(w[1])?, item).map(|()| true)
    }

    /// The variable `id`, if it holds an image or a sampler.
    pub fn declare_traced(&mut self, pointer_type: TypeRef, id: u32) -> Result<Option<Item>> {
        let ty = self.pointee(pointer_type)?;
        if !self.types[ty].holds_image {
            return Ok(None);
        } else if self.module.is_marked(id, Marks::KEPT) {
            return Err(Error::unsupported("a pointer into a structure that holds an image, as an operand"));
        }
        self.declare_part(ty, id).map(Some)
    }

    fn declare_part(&mut self, ty: TypeRef, id: u32) -> Result<Item> {
        let info = self.types[ty];
        self.charge(1)?;
        if !info.holds_image {
            let pointer = self.allocate(ty, Role::Plain, id)?;
            return Ok(Item::Pointer(self.items.add_pointer(pointer)));
        } else if !matches!(info.kind, Kind::Array | Kind::Struct) {
            self.items.handles.push(Handle::default());
            return Ok(Item::Handle(self.items.handles.len() as u32 - 1));
        }
        let declare = |index| self.declare_part(self.types.part(ty, index)?.0, id);
        let parts = (0..info.length).map(declare).collect::<Result<Vec<_>>>()?;
        Ok(self.items.list(&parts))
    }

    /// An image that cannot be traced is `Item::None`, since a structure may be copied before all of it is set.
    fn load_traced(&mut self, variable: Item) -> Result<Item> {
        self.charge(1)?;
        match variable {
            Item::Handle(index) => {
                let last = self.items.handles[index as usize];
                Ok(if self.privates.is_open(last.arm) { last.item } else { Item::None })
            }
            Item::Pointer(index) => self.load(&self.items.pointers[index as usize].clone()),
            _ => {
                let parts = self.items.parts_of(variable).to_vec();
                let values = parts.into_iter().map(|part| self.load_traced(part)).collect::<Result<Vec<_>>>()?;
                Ok(self.items.list(&values))
            }
        }
    }

    fn store_traced(&mut self, variable: Item, value: Item) -> Result<()> {
        self.charge(1)?;
        match variable {
            Item::Handle(index) => {
                let last = &mut self.items.handles[index as usize];
                let arm = self.privates.current_arm();
                // In `t = a; for (...) { use(t); t = b; }`, the load has been given `a` already.
                if self.privates.is_open(last.arm) && last.arm != arm {
                    return Err(untraceable());
                }
                *last = Handle { item: value, arm };
                Ok(())
            }
            Item::Pointer(index) => self.store(&self.items.pointers[index as usize].clone(), &self.items.values(value)),
            _ => {
                let [parts, values] = [variable, value].map(|list| self.items.parts_of(list).to_vec());
                require(parts.len() == values.len(), "the value is not of the pointer's type")?;
                parts.into_iter().zip(values).try_for_each(|(part, value)| self.store_traced(part, value))
            }
        }
    }

    fn traced_chain(&mut self, id: u32, base: u32, indices: &[u32]) -> Result<Item> {
        let mut item = self.items.entry(base).item;
        for (position, &index) in indices.iter().enumerate() {
            if let Item::Pointer(_) = item {
                self.items.entry_mut(id).item = item;
                return self.access_chain(id, id, None, &indices[position..]);
            }
            let index = self.literal(index).map_err(|_| untraceable())?;
            item = *self.items.parts_of(item).get(index as usize).ok_or_else(|| is_not(base, "that long"))?;
        }
        Ok(item)
    }

    fn traced_part(&mut self, id: u32, composite: u32, indices: &[u32]) -> Result<Item> {
        let mut item = self.item(composite)?;
        let mut ty = self.type_of(composite)?;
        for (position, &index) in indices.iter().enumerate() {
            if !self.types[ty].holds_image {
                return self.extract_from(self.type_of(id)?, item, ty, &indices[position..]);
            }
            item = *self.items.parts_of(item).get(index as usize).ok_or_else(|| is_not(composite, "that long"))?;
            ty = self.types.part(ty, index)?.0;
        }
        Ok(item)
    }
}
