//! Building and taking apart vectors and aggregates.

use super::emitter::Emitter;
use super::item::Item;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::{Type, Value, Values};
use crate::support::error::{Error, Result, require};

impl Translator<'_> {
    /// A value of `ty` whose leaves `leaf` makes.
    pub fn filled(&mut self, ty: TypeRef, leaf: fn(&mut Emitter, Type) -> Value) -> Result<Item> {
        self.charge_leaves(ty)?;
        let mut leaves = Values::new();
        self.types.each_leaf(ty, &mut |info| leaves.push(leaf(&mut self.e, info.leaf)));
        Ok(self.gather(ty, &leaves))
    }

    pub fn composite_construct(&mut self, ty: TypeRef, parts: &[u32]) -> Result<Item> {
        if let (Some(_), &[element]) = (self.types[ty].matrix, parts) {
            let element = self.leaf(element)?;
            return Ok(Item::Leaf(self.e.splat(element, self.types[ty].leaf.lanes)));
        }
        let mut all = Values::new();
        if self.types[ty].kind != Kind::Vector {
            for &part in parts {
                all.extend(self.leaves(part)?);
            }
            return Ok(self.items.aggregate(&all));
        }
        for &part in parts {
            let part = self.leaf(part)?;
            for lane in 0..self.e.ty(part).lanes {
                all.push(self.e.extract(part, lane.into()));
            }
        }
        require(!all.is_empty(), "it has too few operands")?;
        Ok(Item::Leaf(self.e.vector(&all)))
    }

    pub fn replicate(&mut self, ty: TypeRef, part: u32) -> Result<Item> {
        self.charge_leaves(ty)?;
        self.composite_construct(ty, &vec![part; self.types[ty].length as usize])
    }

    /// Follows indices into a value's type. Gives the first leaf and the number of leaves, and a lane if they name one.
    fn locate(&self, mut ty: TypeRef, indices: &[u32]) -> Result<(u32, u32, Option<u32>)> {
        let mut first = 0u32;
        for (position, &index) in indices.iter().enumerate() {
            if self.types[ty].kind == Kind::Vector {
                require(position + 1 == indices.len() && index < self.types[ty].length, "the vector has no such lane")?;
                return Ok((first, 1, Some(index)));
            }
            let (part, before) = self.types.part(ty, index)?;
            ty = part;
            first = first.saturating_add(before);
        }
        Ok((first, self.types[ty].leaves, None))
    }

    pub fn composite_extract(&mut self, ty: TypeRef, composite: u32, indices: &[u32]) -> Result<Item> {
        let whole = match self.item(composite)? {
            aggregate @ Item::Aggregate { .. } => aggregate,
            _ => Item::Leaf(self.leaf(composite)?),
        };
        self.extract_from(ty, whole, self.type_of(composite)?, indices)
    }

    pub fn extract_from(&mut self, ty: TypeRef, whole: Item, whole_type: TypeRef, indices: &[u32]) -> Result<Item> {
        let (first, count, lane) = self.locate(whole_type, indices)?;
        let leaf = match whole {
            Item::Aggregate { start, .. } if lane.is_none() && !self.types[ty].is_leaf() => {
                return Ok(Item::Aggregate { start: start + first, count });
            }
            Item::Aggregate { start, .. } => self.items.leaves[(start + first) as usize],
            Item::Leaf(leaf) => leaf,
            _ => return Err(Error::invalid("the composite has no such part")),
        };
        Ok(Item::Leaf(lane.map_or(leaf, |lane| self.e.extract(leaf, lane))))
    }

    pub fn composite_insert(&mut self, object: u32, composite: u32, indices: &[u32]) -> Result<Item> {
        let (first, count, lane) = self.locate(self.type_of(composite)?, indices)?;
        let mut leaves = self.leaves(composite)?;
        let mut new = self.leaves(object)?;
        let range = first as usize..first as usize + new.len();
        require(new.len() == count as usize && range.end <= leaves.len(), "the object is not of the part's type")?;
        if let Some(lane) = lane {
            let lane = self.e.u32(lane);
            new[0] = self.e.insert_dynamic(leaves[range.start], new[0], lane);
        }
        leaves[range].copy_from_slice(&new);
        Ok(self.gather(self.type_of(composite)?, &leaves))
    }

    pub fn shuffle(&mut self, w: &[u32]) -> Result<Value> {
        let [first, second] = self.operands(w)?;
        let lanes = &w[2..];
        require((2..=16).contains(&lanes.len()), "a vector has 2 to 16 scalars")?;
        let ty = self.e.ty(first);
        Ok(self.e.vector_of(lanes.len() as u8, |e, lane| match lanes[lane as usize] {
            u32::MAX => e.undef(ty.lane()),
            lane if lane < ty.lanes.into() => e.extract(first, lane),
            lane => e.extract(second, lane - u32::from(ty.lanes)),
        }))
    }

    pub fn copy(&mut self, id: u32, source: u32) -> Result<Item> {
        let item = self.item(source)?;
        let mut copy = |index: u32| {
            let mut pointer = self.items.pointers[index as usize];
            self.inherit_non_uniform(&mut pointer, id);
            self.items.add_pointer(pointer)
        };
        Ok(match item {
            Item::Pointer(index) => Item::Pointer(copy(index)),
            Item::SampledImage { image, sampler } => Item::SampledImage { image: copy(image), sampler: copy(sampler) },
            _ => item,
        })
    }

    pub fn select(&mut self, ty: TypeRef, w: &[u32]) -> Result<Item> {
        let condition = self.leaf(w[0])?;
        let yes = self.leaves(w[1])?;
        let no = self.leaves(w[2])?;
        let leaves: Values = yes.iter().zip(no).map(|(&yes, no)| self.e.select(condition, yes, no)).collect();
        Ok(self.gather(ty, &leaves))
    }
}
