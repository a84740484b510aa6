//! The inputs and outputs that several invocations share: those of a patch, of a geometry shader's primitive, and of
//! a mesh.
//!
//! They are memory, in which each location has 16 bytes. The outermost array of a variable names the vertex or the
//! primitive, unless the variable belongs to a whole patch.

use spirv::{BuiltIn, Capability, StorageClass};

use super::decoration::{Decorations, Qualifiers};
use super::interface::first_built_in_slot;
use super::item::Item;
use super::pointer::{Index, Pointer, Root};
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::{Access, Op, Packed, Slot, Space, Stage, Type, Value};
use crate::support::error::{Error, Result, require};

/// Where the built-in locations start.
const BUILT_INS: u32 = Slot::GENERIC as u32 * Slot::BYTES;

fn is_output(space: Space) -> bool {
    matches!(space, Space::VertexOutput | Space::PrimitiveOutput)
}

impl Translator<'_> {
    /// The decorations of a variable, and those of the members of its block if it is one or an array of them.
    fn all_decorations(&self, ty: TypeRef, id: u32) -> Vec<(Decorations, TypeRef)> {
        let arrays = std::iter::successors(Some(ty), |&outer| Some(self.types[outer].element));
        let inner = arrays.take(3).find(|&it| self.types[it].kind != Kind::Array).unwrap_or(ty);
        let members = self.types.members(inner).iter().map(|member| (member.decorations, member.ty));
        [(self.module.decorations_of(self.words, id), ty)].into_iter().chain(members).collect()
    }

    /// The cull distances follow the clip distances. glslang declares those even where it has no use for them, but
    /// then leaves the capability out.
    pub fn count_clip_distances(&mut self, interface: &[u32]) -> Result<()> {
        self.interface.clip_varyings = [0; 2];
        for &id in interface.iter().filter(|_| self.module.declares(Capability::ClipDistance)) {
            let Some(&[_, ty, _, class, ..]) = self.module.definition(self.words, id, spirv::Op::Variable) else {
                continue;
            };
            let all = self.all_decorations(self.pointee(self.type_named(ty)?)?, id);
            if let Some(&(_, ty)) = all.iter().find(|(it, _)| it.builtin == Some(BuiltIn::ClipDistance as u32)) {
                let element = self.types[self.types[ty].element];
                let length = if element.kind == Kind::Array { element.length } else { self.types[ty].length };
                self.interface.clip_varyings[usize::from(class == StorageClass::Output as u32)] = length;
            }
        }
        if self.shader.stage == Stage::Mesh {
            self.shader.primitives.clip_distances = self.interface.clip_varyings[1].min(8) as u8;
        }
        Ok(())
    }

    /// `None` for a variable that each invocation has to itself.
    pub fn varying_space(&self, ty: TypeRef, id: u32, class: StorageClass) -> Result<Option<Space>> {
        let stage = self.shader.stage;
        let is_shared = match stage {
            Stage::TessellationControl => true,
            Stage::TessellationEvaluation | Stage::Geometry => class == StorageClass::Input,
            Stage::Mesh => class == StorageClass::Output,
            _ => false,
        };
        if !is_shared {
            return Ok(None);
        }
        let all = self.all_decorations(self.pointee(ty)?, id);
        let location =
            all[0].0.builtin.map(|builtin| self.built_in_offset(builtin, false).map(|at| Slot::at(at).location));
        let is_of_primitive = match location {
            Some(Ok(Slot::POSITION..Slot::LAYER)) => false,
            Some(Ok(Slot::OUTER_LEVELS | Slot::INNER_LEVELS)) => true,
            Some(_) if class == StorageClass::Input => return Ok(None),
            Some(_) => true,
            None => all.iter().any(|(it, _)| it.qualifiers.intersects(Qualifiers::PATCH | Qualifiers::PER_PRIMITIVE)),
        };
        Ok(Some(match (class, is_of_primitive) {
            (StorageClass::Input, false) => Space::VertexInput,
            (StorageClass::Input, true) => Space::PatchInput,
            (_, false) => Space::VertexOutput,
            (_, true) => Space::PrimitiveOutput,
        }))
    }

    fn built_in_offset(&self, builtin: u32, is_output: bool) -> Result<u32> {
        let known = BuiltIn::from_u32(builtin);
        let slot =
            known.and_then(|known| first_built_in_slot(known, self.interface.clip_varyings[usize::from(is_output)]));
        let name = || known.map_or(builtin.to_string(), |known| format!("{known:?}"));
        slot.map(|slot| 4 * slot).ok_or_else(|| Error::unsupported(format!("the built-in variable {}", name())))
    }

    /// Where decorations put a variable or a member, if they do.
    fn declared_offset(&self, decorations: &Decorations, space: Space) -> Result<Option<u32>> {
        match (decorations.builtin, decorations.location) {
            (Some(builtin), _) => self.built_in_offset(builtin, is_output(space)).map(Some),
            (_, Some(location)) if location >= Slot::GENERIC.into() => Err(too_many_locations()),
            (_, location) => Ok(location.map(|location| location * Slot::BYTES + 4 * (decorations.component & 3))),
        }
    }

    pub fn declare_varyings(&mut self, ty: TypeRef, id: u32, space: Space, initializer: Option<u32>) -> Result<Item> {
        let ty = self.pointee(ty)?;
        let offset = self.declared_offset(&self.module.decorations_of(self.words, id), space)?.unwrap_or(0);
        let mut pointer = Pointer { offset, ..Pointer::new(ty, Root::Varyings(space), 0) };
        if space == Space::PatchInput || space == Space::PrimitiveOutput && self.shader.stage != Stage::Mesh {
            pointer.base = self.e.u32(0);
        } else {
            require(self.types[ty].kind == Kind::Array, "it must be an array with an element for each vertex")?;
        }
        if initializer.is_some() {
            return Err(Error::unsupported("an initializer of outputs that several invocations share"));
        }
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    /// The bytes of the locations that a type takes.
    fn varying_size(&self, ty: TypeRef) -> u32 {
        let info = &self.types[ty];
        match info.kind {
            Kind::Array | Kind::Matrix => self.varying_size(info.element).saturating_mul(info.length),
            Kind::Struct => {
                self.types.members(ty).iter().map(|it| self.varying_size(it.ty)).fold(0, u32::saturating_add)
            }
            _ => info.leaf.bytes().next_multiple_of(Slot::BYTES),
        }
    }

    pub fn step_among_varyings(&mut self, pointer: &mut Pointer, index: Index) -> Result<()> {
        let Root::Varyings(space) = pointer.root else { unreachable!("the caller has looked") };
        let info = self.types[pointer.ty];
        let stride = match (info.kind, index) {
            (Kind::Array, _) if pointer.base == Value::NONE => {
                pointer.base = self.index_value(index);
                pointer.ty = info.element;
                return Ok(());
            }
            (Kind::Struct, Index::Constant(member)) => return self.step_to_varying_member(pointer, space, member),
            (Kind::Vector, _) => info.leaf.lane_bytes().max(4),
            // The built-in arrays are dense.
            (Kind::Array, _) if pointer.offset >= BUILT_INS => 4,
            (Kind::Array | Kind::Matrix, _) => self.varying_size(info.element),
            _ => return Err(Error::invalid("an index does not fit the type that it goes into")),
        };
        pointer.ty = info.element;
        let size = stride.saturating_mul(info.length);
        // An array may start at a later component than the first.
        let end =
            (pointer.offset - if stride < Slot::BYTES { 0 } else { pointer.offset % Slot::BYTES }).saturating_add(size);
        if end > if pointer.offset < BUILT_INS { BUILT_INS } else { end_of_built_in(pointer.offset) } {
            return Err(too_many_locations());
        }
        match index {
            // One that is out of bounds is valid where it cannot run.
            Index::Constant(index) => pointer.offset += stride * index.min(info.length.saturating_sub(1)),
            Index::Dynamic(_) => {
                let index = self.index_value(index);
                pointer.dynamic = self.e.scaled_sum(index, stride, pointer.dynamic);
                pointer.align_log2 = pointer.align_log2.min(stride.trailing_zeros() as u8);
                pointer.variable = pointer.variable.max(end.saturating_sub(4) / 4);
            }
        }
        Ok(())
    }

    /// A member follows the one before it, unless it has a location of its own.
    fn step_to_varying_member(&mut self, pointer: &mut Pointer, space: Space, index: u32) -> Result<()> {
        let member = self.types.member(pointer.ty, index)?;
        let before = &self.types.members(pointer.ty)[..=index as usize];
        let last_placed = before.iter().rposition(|it| it.decorations.location.or(it.decorations.builtin).is_some());
        if let Some(placed) = last_placed {
            pointer.offset = self.declared_offset(&before[placed].decorations, space)?.unwrap_or(0);
        }
        for skipped in &before[last_placed.unwrap_or(0)..index as usize] {
            pointer.offset = (pointer.offset / Slot::BYTES * Slot::BYTES).saturating_add(self.varying_size(skipped.ty));
        }
        pointer.ty = member.ty;
        if member.decorations.builtin.is_none() && pointer.offset >= BUILT_INS {
            Err(too_many_locations())
        } else {
            Ok(())
        }
    }

    /// The operands and the immediate for one dword of a leaf.
    fn varying_access(&mut self, leaf: &Pointer, space: Space, word: u32) -> ([Value; 2], u64) {
        let offset = leaf.offset + 4 * word;
        let align_log2 = leaf.align_log2.min(offset.trailing_zeros() as u8);
        let reach = leaf.variable as u8;
        let access = Access { offset, space, align_log2, read_only: !is_output(space), reach, ..Access::default() };
        ([leaf.base, self.e.or_zero(leaf.dynamic)], access.pack())
    }

    pub fn load_varying(&mut self, leaf: &Pointer, space: Space) -> Result<Value> {
        let info = self.types[leaf.ty];
        let words = (0..u32::from(info.leaf.lanes) * u32::from(info.leaf.bits).div_ceil(32)).map(|word| {
            let (operands, access) = self.varying_access(leaf, space, word);
            self.e.emit(Op::Load, Type::B32, &operands, access)
        });
        let words = Vec::from_iter(words);
        Ok(self.e.leaf_from_words(info.leaf, info.number, |_, word| words[word as usize]))
    }

    pub fn store_varying(&mut self, leaf: &Pointer, space: Space, value: Value) -> Result<()> {
        require(is_output(space), "inputs cannot be written")?;
        let number = self.types[leaf.ty].number;
        let location = Slot::at(leaf.offset).location;
        let lanes = self.e.lanes(value);
        let words = Vec::from_iter(lanes.into_iter().flat_map(|lane| self.e.words_of(lane, number, location)));
        for (word, data) in (0..).zip(words) {
            let ([base, place], access) = self.varying_access(leaf, space, word);
            self.e.emit(Op::Store, Type::VOID, &[base, place, data], access);
        }
        Ok(())
    }
}

fn end_of_built_in(offset: u32) -> u32 {
    let location = Slot::at(offset).location;
    u32::from(if location == Slot::DISTANCES { location + 2 } else { location + 1 }) * Slot::BYTES
}

fn too_many_locations() -> Error {
    Error::limit(format!("a stage has {} locations and 8 distances", Slot::GENERIC))
}
