//! Types, constants, global variables and decorations, and the layout of blocks.

use rustc_hash::FxHashSet;
use spirv::{Capability, Decoration, Op as Spv, StorageClass};

use super::Checker;
use super::types::Class;
use crate::front::spirv::decoration::{Decorations, Qualifiers};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// How deep a type is followed.
const MAX_DEPTH: u32 = 64;

impl<'a> Checker<'a> {
    pub fn check_declaration(&mut self, op: Spv, w: &'a [u32]) -> Result<()> {
        if w.len() > 1 && self.definition(w[1]).as_ptr() == w.as_ptr() && self.is_type(w[1]) {
            self.has_other_types |= self.is_other_type(w[1]);
            if (Spv::TypeVoid..=Spv::TypeSampledImage).contains(&op) {
                crate::support::work::spend(self.unique_types.len());
                let is_repeated = self.unique_types.iter().any(|other| other[0] == w[0] && other[2..] == w[2..]);
                require(!is_repeated, "the type is declared twice")?;
                self.unique_types.push(w);
            }
            return self.check_type(op, w[1], &w[2..]);
        }
        match op {
            Spv::Constant | Spv::SpecConstant => {
                let scalar = self.numbers(w[1]).filter(|it| it.lanes == 1 && it.class != Class::Bool);
                let fits = scalar.is_some_and(|it| it.bits.div_ceil(32) as usize == w[3..].len());
                require(fits, "its value does not fit its type")?;
                match scalar.filter(|_| self.has(Capability::Shader)).map(|it| (it.class, it.bits)) {
                    Some((Class::Integer, 8)) => self.require_any(&[Capability::Int8]),
                    Some((Class::Integer, 16)) => self.require_any(&[Capability::Int16]),
                    Some((Class::Float, 16)) => self.require_any(&[Capability::Float16]),
                    _ => Ok(()),
                }
            }
            Spv::ConstantTrue | Spv::ConstantFalse | Spv::SpecConstantTrue | Spv::SpecConstantFalse => {
                require(self.op(w[1]) == Spv::TypeBool, "its type is not the boolean")
            }
            Spv::ConstantComposite | Spv::SpecConstantComposite => self.check_constituents(w[1], &w[3..]),
            Spv::Variable => {
                require(w[3] != StorageClass::Function as u32, "it is outside any function")?;
                self.check_variable(w)
            }
            Spv::EntryPoint | Spv::ExecutionMode | Spv::ExecutionModeId => {
                let function = if op == Spv::EntryPoint { w[2] } else { w[1] };
                require(self.op(function) == Spv::Function, "it names no function")
            }
            Spv::Line => require(self.op(w[1]) == Spv::String, "its file is not a string"),
            Spv::Decorate => self.check_decoration(w[1], w[2]),
            Spv::MemberDecorate | Spv::MemberName => {
                let exists = self.as_type(w[1], Spv::TypeStruct).is_some_and(|all| (w[2] as usize) < all.len());
                require(exists || self.has(Capability::LongCompositesINTEL), "it names no member of a structure")
            }
            _ => Ok(()),
        }
    }

    fn check_type(&self, op: Spv, id: u32, w: &[u32]) -> Result<()> {
        match op {
            Spv::TypeInt if w[1] > 1 => Err(Error::invalid("its signedness is neither 0 nor 1")),
            Spv::TypeInt if w[0] == 64 => self.require_any(&[Capability::Int64]),
            Spv::TypeFloat if w[0] == 64 => self.require_any(&[Capability::Float64]),
            Spv::TypeInt | Spv::TypeFloat if !self.has(Capability::Kernel) => {
                require(matches!(w[0], 8 | 16 | 32), "no number has its size")
            }
            Spv::TypeVector => {
                let is_scalar = self.numbers(w[0]).is_some_and(|it| it.lane == w[0]) || self.pointer(w[0]).is_some();
                require(is_scalar, "its lanes are not scalars")?;
                let may_be_long = self.has(Capability::Vector16) || self.has(Capability::LongVectorEXT);
                require((2..=4).contains(&w[1]) || may_be_long, "a vector has 2 to 4 lanes")
            }
            Spv::TypeMatrix => {
                let is_column = self.numbers(w[0]).is_some_and(|it| it.class == Class::Float && it.lanes > 1);
                require(is_column && (2..=4).contains(&w[1]), "a matrix has 2 to 4 columns, which are of floats")
            }
            Spv::TypeArray | Spv::TypeRuntimeArray => {
                require(self.is_type(w[0]) && self.op(w[0]) != Spv::TypeVoid, "its elements have no type")?;
                let has_stride = self.is_decorated(id, Decoration::ArrayStride);
                let holds_blocks = has_stride && self.is_block(w[0]) && self.has(Capability::Shader);
                require(!holds_blocks, "an array of blocks cannot have a stride")?;
                let is_length = |&length: &u32| {
                    let is_zero = self.constant(length) == Some(0) && self.definition(length).len() == 4;
                    self.is_scalar(length, Class::Integer) && !is_zero
                };
                require(w.get(1).is_none_or(is_length), "its length is not a positive integer")
            }
            Spv::TypeStruct => {
                require(w.iter().all(|&it| self.is_type(it) && self.op(it) != Spv::TypeVoid), "a member has no type")?;
                let may_hold_handles = !self.is_for_vulkan
                    || self.has(Capability::BindlessTextureNV)
                    || self.has(Capability::DescriptorHeapEXT);
                let holds_handle = || w.iter().any(|&member| self.is_handle(self.innermost(member)));
                require(may_hold_handles || !holds_handle(), "in Vulkan, a structure cannot hold an image or a sampler")
            }
            Spv::TypePointer => require(self.is_type(w[1]), "it points to no type"),
            Spv::TypeFunction => require(w.iter().all(|&ty| self.is_type(ty)), "it names something that is no type"),
            Spv::TypeSampledImage => require(self.op(w[0]) == Spv::TypeImage, "it needs an image"),
            Spv::TypeImage if self.is_for_vulkan => {
                let is_rectangle = w[1] == spirv::Dim::DimRect as u32;
                require(!is_rectangle, "Vulkan has no rectangle textures")?;
                require(self.numbers(w[0]).is_some_and(|it| it.lanes == 1), "its texels are not made of numbers")
            }
            _ => Ok(()),
        }
    }

    fn check_decoration(&self, target: u32, decoration: u32) -> Result<()> {
        let op = self.op(target);
        let fits = match Decoration::from_u32(decoration) {
            _ if op == Spv::DecorationGroup => true,
            Some(Decoration::SpecId) => {
                matches!(op, Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse)
            }
            Some(Decoration::Block | Decoration::BufferBlock) => op == Spv::TypeStruct,
            Some(Decoration::Flat | Decoration::NoPerspective | Decoration::Centroid | Decoration::Patch) => {
                self.is_other_type(self.type_of(target)) || self.pointer(self.type_of(target)).is_some()
            }
            Some(Decoration::ArrayStride) => self.is_type(target),
            Some(Decoration::Location | Decoration::Binding | Decoration::DescriptorSet) => {
                matches!(op, Spv::Variable | Spv::UntypedVariableKHR)
            }
            _ => true,
        };
        require(fits, "the decoration is not for what it is put on")
    }

    /// Checks that nothing in a type with an explicit layout overlaps or is misaligned, by the loosest of Vulkan's rules.
    pub fn check_layout(&self, ty: u32, checked: &mut FxHashSet<u32>) -> Result<()> {
        let mut waiting = vec![ty];
        while let Some(ty) = waiting.pop() {
            let ty = self.innermost(ty);
            let Some(types) = self.as_type(ty, Spv::TypeStruct).filter(|_| checked.insert(ty)) else { continue };
            waiting.extend(types);
            let mut members: Vec<_> = (0..).zip(types).zip(self.member_decorations(ty)).collect();
            members.sort_by_key(|(_, decorations)| decorations.offset);
            let mut end = 0;
            for ((index, &member), decorations) in members {
                let fault = |what: &str| Error::invalid(format!("member {index} of the block's %{ty} {what}"));
                let offset = u64::from(decorations.offset.ok_or_else(|| fault("has no offset"))?);
                let alignment = self.numbers(self.innermost(member)).map_or(1, |it| (it.bits / 8).max(1));
                if self.numbers(self.innermost(member)).is_some_and(|it| it.class == Class::Bool) {
                    return Err(fault("is a boolean"));
                } else if offset < end {
                    return Err(fault("overlaps the one before it"));
                } else if !offset.is_multiple_of(alignment.into()) {
                    return Err(fault("is not aligned"));
                } else if self.has_short_stride(member, &decorations) {
                    return Err(fault("has elements that overlap"));
                }
                end = offset.saturating_add(self.least_size(member, &decorations, 0));
            }
        }
        Ok(())
    }

    fn has_short_stride(&self, ty: u32, member: &Decorations) -> bool {
        let stride = self.module.decorations_of(self.words, ty).array_stride;
        let is_short = |(element, stride)| u64::from(stride) < self.least_size(element, member, 0);
        self.element(ty).zip(stride).is_some_and(is_short)
    }

    pub fn member_decorations(&self, ty: u32) -> Vec<Decorations> {
        let mut members = vec![Decorations::default(); self.length(ty).unwrap_or(0) as usize];
        for (member, decoration) in self.module.each_decoration(self.words, ty) {
            if let Some(member) = member.and_then(|member| members.get_mut(member as usize)) {
                member.add(decoration);
            }
        }
        members
    }

    /// The bytes up to the end of a type's last number. What is not known counts as none.
    fn least_size(&self, ty: u32, member: &Decorations, depth: u32) -> u64 {
        let w = self.definition(ty);
        let repeated = |count: u32, stride: u32, last: u64| {
            (u64::from(count.saturating_sub(1)) * u64::from(stride)).saturating_add(last)
        };
        match self.op(ty) {
            _ if depth == MAX_DEPTH => 0,
            Spv::TypeMatrix => self.numbers(w[2]).map_or(0, |column| {
                let is_by_rows = member.qualifiers.contains(Qualifiers::ROW_MAJOR);
                let (vectors, lanes) = if is_by_rows { (column.lanes, w[3]) } else { (w[3], column.lanes) };
                repeated(vectors, member.matrix_stride, u64::from(lanes) * u64::from(column.bits / 8))
            }),
            Spv::TypeArray => self.length(ty).map_or(0, |length| {
                let stride = self.module.decorations_of(self.words, ty).array_stride.unwrap_or(0);
                repeated(length, stride, self.least_size(w[2], member, depth + 1))
            }),
            Spv::TypeStruct => {
                let last = w[2..].iter().zip(self.member_decorations(ty)).max_by_key(|(_, it)| it.offset);
                last.map_or(0, |(&ty, last)| {
                    self.least_size(ty, &last, depth + 1).saturating_add(last.offset.unwrap_or(0).into())
                })
            }
            _ => self.numbers(ty).map_or(0, |it| u64::from(it.lanes) * u64::from(it.bits / 8)),
        }
    }
}
