//! SPIR-V's types, with the counts and layouts that translation needs.

use std::ops::Index;

use spirv::{Capability, Dim, Op as Spv, StorageClass};

use super::decoration::{Decorations, Qualifiers};
use super::item::Item;
use super::query::State;
use super::translator::Translator;
use crate::ir::matrix::{Layout, Use};
use crate::ir::{Form, Type};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// Types are walked by recursion.
const MAX_DEPTH: u8 = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TypeRef(u32);

impl TypeRef {
    /// The type of an instruction that has none.
    pub const VOID: TypeRef = TypeRef(0);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Bool,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageType {
    pub dimension: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    pub integer: bool,
    /// Those of its declared format, or all four.
    pub channels: u8,
}

fn channels_of(format: u32) -> u8 {
    use spirv::ImageFormat::*;
    match spirv::ImageFormat::from_u32(format) {
        Some(R32f | R16f | R16 | R8 | R16Snorm | R8Snorm | R32i | R16i | R8i | R32ui | R16ui | R8ui) => 1,
        Some(Rg32f | Rg16f | Rg16 | Rg8 | Rg16Snorm | Rg8Snorm | Rg32i | Rg16i | Rg8i | Rg32ui | Rg16ui | Rg8ui) => 2,
        Some(R11fG11fB10f) => 3,
        _ => 4,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Void,
    Scalar,
    Vector,
    Matrix,
    /// A length of 0 is a runtime array.
    Array,
    Struct,
    /// The pointee is an id, because it may be declared later.
    Pointer(StorageClass, u32),
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    /// An acceleration structure, which is a leaf: its address.
    Structure,
    RayQuery,
    /// A type that only the vector form can carry, and then only whole.
    Foreign,
}

#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub id: u32,
    pub kind: Kind,
    pub number: Number,
    /// The IR type of a *leaf*: a scalar, a vector or a buffer address. `VOID` for others.
    pub leaf: Type,
    pub element: TypeRef,
    /// Lanes, columns, elements or members.
    pub length: u32,
    /// The leaves in a value, saturating.
    pub leaves: u32,
    /// The leaves if every array and matrix had one element.
    pub fields: u32,
    /// The declared layout, or else a tight one. In bytes.
    pub size: u32,
    pub alignment: u32,
    pub stride: u32,
    /// Its own qualifiers as a block.
    pub qualifiers: Qualifiers,
    /// Whether it is made of leaves alone, and of a known number of them.
    pub is_plain: bool,
    /// Whether it is an image or a sampler, or has one in it.
    pub holds_image: bool,
    pub holds_query: bool,
    /// Of a cooperative matrix, which is a vector of the elements that one lane holds.
    pub matrix: Option<Use>,
    first_member: u32,
    depth: u8,
}

impl TypeInfo {
    const VOID: TypeInfo = TypeInfo {
        id: 0,
        kind: Kind::Void,
        number: Number::Bool,
        leaf: Type::VOID,
        element: TypeRef::VOID,
        length: 0,
        leaves: 0,
        fields: 0,
        size: 0,
        alignment: 1,
        stride: 0,
        qualifiers: Qualifiers::empty(),
        is_plain: false,
        holds_image: false,
        holds_query: false,
        matrix: None,
        first_member: 0,
        depth: 0,
    };

    pub fn of_leaf(kind: Kind, number: Number, leaf: Type) -> TypeInfo {
        let size = leaf.bytes();
        let alignment = leaf.lane_bytes();
        let counted = TypeInfo { leaves: 1, fields: 1, length: leaf.lanes.into(), is_plain: true, ..Self::VOID };
        TypeInfo { kind, number, leaf, size, alignment, stride: alignment, ..counted }
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.leaf != Type::VOID
    }

    /// Whether the vector form keeps a value of it as one token, which may pass through a phi.
    pub fn is_token(&self) -> bool {
        !self.is_plain && !self.holds_image && matches!(self.kind, Kind::Array | Kind::Struct | Kind::Foreign)
    }

    pub fn image(&self) -> Option<ImageType> {
        match self.kind {
            Kind::Image(image) | Kind::SampledImage(image) => Some(image),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeRef,
    pub offset: u32,
    pub first_leaf: u32,
    pub first_field: u32,
    pub decorations: Decorations,
}

#[derive(Default)]
pub struct Types {
    infos: Vec<TypeInfo>,
    members: Vec<Member>,
    /// Whether any is that of a function or private variable with an image or a sampler in it.
    pub points_to_local_image: bool,
    /// A walk keeps what the one before has found, since that depends on the size of the workgroup.
    pub matrix_layout: Layout,
}

impl Index<TypeRef> for Types {
    type Output = TypeInfo;

    #[inline]
    fn index(&self, ty: TypeRef) -> &TypeInfo {
        &self.infos[ty.0 as usize]
    }
}

impl Types {
    pub fn clear(&mut self) {
        self.infos.clear();
        self.infos.push(TypeInfo::VOID);
        self.members.clear();
        self.points_to_local_image = false;
    }

    pub fn members(&self, ty: TypeRef) -> &[Member] {
        let info = &self[ty];
        if info.kind == Kind::Struct {
            &self.members[info.first_member as usize..][..info.length as usize]
        } else {
            &[]
        }
    }

    pub fn member(&self, ty: TypeRef, index: u32) -> Result<Member> {
        let member = self.members(ty).get(index as usize).copied();
        member.ok_or_else(|| Error::invalid(format!("%{} has no member {index}", self[ty].id)))
    }

    /// The type of one part of an aggregate, and the leaves before it.
    pub fn part(&self, ty: TypeRef, index: u32) -> Result<(TypeRef, u32)> {
        let info = &self[ty];
        match info.kind {
            Kind::Array | Kind::Matrix if index < info.length => {
                Ok((info.element, index.saturating_mul(self[info.element].leaves)))
            }
            _ => self.member(ty, index).map(|member| (member.ty, member.first_leaf)),
        }
    }

    /// Calls `visit` with the type of each leaf of a plain type.
    pub fn each_leaf(&self, ty: TypeRef, visit: &mut impl FnMut(&TypeInfo)) {
        match self[ty].kind {
            Kind::Struct => self.members(ty).iter().for_each(|member| self.each_leaf(member.ty, visit)),
            Kind::Array | Kind::Matrix => (0..self[ty].length).for_each(|_| self.each_leaf(self[ty].element, visit)),
            _ => visit(&self[ty]),
        }
    }

    fn sequence(&self, kind: Kind, element: TypeRef, length: u32, stride: Option<u32>) -> TypeInfo {
        let inner = self[element];
        let stride = stride.unwrap_or(inner.size);
        let leaves = inner.leaves.saturating_mul(length);
        let size = stride.saturating_mul(length);
        let is_plain = inner.is_plain && length > 0;
        TypeInfo {
            kind,
            leaf: Type::VOID,
            element,
            length,
            leaves,
            size,
            stride,
            is_plain,
            depth: inner.depth + 1,
            matrix: None,
            ..inner
        }
    }
}

impl Translator<'_> {
    /// Reads the declaration of the type `id`, whose operands are `w`.
    pub fn declare_type(&mut self, op: Spv, id: u32, w: &[u32]) -> Result<Item> {
        let scalar = |number, least| match w[0] {
            8 | 16 | 32 | 64 if w[0] >= least => Ok(TypeInfo::of_leaf(Kind::Scalar, number, Type::scalar(w[0] as u8))),
            bits => Err(Error::unsupported(format!("numbers of {bits} bits"))),
        };
        let stride = self.module.decorations_of(self.words, id).array_stride;
        let info = match op {
            _ if self.form() == Form::Vector && self.is_foreign(op, w) => {
                TypeInfo { kind: Kind::Foreign, ..TypeInfo::VOID }
            }
            Spv::TypeVoid | Spv::TypeFunction => TypeInfo::VOID,
            Spv::TypeBool => TypeInfo::of_leaf(Kind::Scalar, Number::Bool, Type::BOOL),
            Spv::TypeInt => scalar(if w[1] == 0 { Number::Unsigned } else { Number::Signed }, 8)?,
            Spv::TypeFloat if w.len() == 1 => scalar(Number::Float, 16)?,
            Spv::TypeFloat => return Err(Error::unsupported("bfloat16 and 8-bit floats")),
            Spv::TypeVector => {
                let element = self.type_named(w[0])?;
                let lane = self.types[element];
                require(lane.kind == Kind::Scalar && (2..=16).contains(&w[1]), "a vector has 2 to 16 scalars")?;
                TypeInfo {
                    element,
                    ..TypeInfo::of_leaf(Kind::Vector, lane.number, Type::new(lane.leaf.bits, w[1] as u8))
                }
            }
            Spv::TypeMatrix => {
                let column = self.type_named(w[0])?;
                let fits = self.types[column].kind == Kind::Vector && self.types[column].length <= 4;
                require(fits && (2..=4).contains(&w[1]), "a matrix has 2 to 4 rows and columns")?;
                self.types.sequence(Kind::Matrix, column, w[1], None)
            }
            Spv::TypeArray => match self.array_length(w[1])? {
                Some(length) => self.types.sequence(Kind::Array, self.type_named(w[0])?, length, stride),
                None => self.types.sequence(Kind::Array, self.type_named(w[0])?, 0, None),
            },
            Spv::TypeRuntimeArray => self.types.sequence(Kind::Array, self.type_named(w[0])?, 0, stride),
            Spv::TypeStruct => self.structure(id, w)?,
            Spv::TypePointer | Spv::TypeForwardPointer => {
                let class = StorageClass::from_u32(w[0])
                    .ok_or_else(|| Error::unsupported(format!("the storage class {}", w[0])))?;
                let kind = Kind::Pointer(class, w.get(1).copied().unwrap_or(0));
                let holds_image = |&id: &u32| self.type_named(id).is_ok_and(|ty| self.types[ty].holds_image);
                self.types.points_to_local_image |= matches!(class, StorageClass::Function | StorageClass::Private)
                    && w.get(1).is_some_and(holds_image);
                let as_value = self.pointer_as_value(class);
                let info = as_value.map_or(TypeInfo::VOID, |leaf| TypeInfo::of_leaf(kind, Number::Unsigned, leaf));
                TypeInfo { kind, stride: stride.unwrap_or(0), ..info }
            }
            Spv::TypeImage => {
                let dimension =
                    Dim::from_u32(w[1]).ok_or_else(|| Error::unsupported(format!("the image dimension {}", w[1])))?;
                let integer = matches!(self.types[self.type_named(w[0])?].number, Number::Unsigned | Number::Signed);
                let image = ImageType {
                    dimension,
                    arrayed: w[3] != 0,
                    multisampled: w[4] != 0,
                    storage: w[5] == 2,
                    integer,
                    channels: channels_of(w[6]),
                };
                TypeInfo { kind: Kind::Image(image), holds_image: true, ..TypeInfo::VOID }
            }
            Spv::TypeSampler => TypeInfo { kind: Kind::Sampler, holds_image: true, ..TypeInfo::VOID },
            Spv::TypeSampledImage => {
                let image = self.types[self.type_named(w[0])?].image();
                TypeInfo {
                    kind: Kind::SampledImage(image.ok_or_else(|| Error::invalid("it needs an image"))?),
                    holds_image: true,
                    ..TypeInfo::VOID
                }
            }
            _ if self.form() == Form::Vector => TypeInfo { kind: Kind::Foreign, ..TypeInfo::VOID },
            Spv::TypeCooperativeMatrixKHR => self.matrix_type(w)?,
            Spv::TypeAccelerationStructureKHR => TypeInfo::of_leaf(Kind::Structure, Number::Unsigned, Type::B64),
            Spv::TypeRayQueryKHR => TypeInfo {
                kind: Kind::RayQuery,
                holds_query: true,
                fields: State::all().count() as u32,
                ..TypeInfo::VOID
            },
            Spv::TypeHitObjectNV => return Err(Error::unsupported("NVIDIA's own hit objects")),
            Spv::TypeCooperativeMatrixNV
            | Spv::TypeCooperativeVectorNV
            | Spv::TypeTensorLayoutNV
            | Spv::TypeTensorViewNV => {
                return Err(Error::unsupported("NVIDIA's own cooperative matrices, vectors and tensors"));
            }
            _ => return Err(Error::unsupported("this target has no such type")),
        };
        if info.depth > MAX_DEPTH {
            return Err(Error::limit(format!("types nest over {MAX_DEPTH} deep")));
        }
        // A pointer that was declared forward is filled in, since structures already refer to it.
        let ty = match self.items.entry(id).item {
            Item::Type(forward) if op == Spv::TypePointer && self.types[forward].leaf == info.leaf => forward,
            Item::None => {
                self.types.infos.push(info);
                TypeRef(self.types.infos.len() as u32 - 1)
            }
            _ => return Err(Error::invalid("the type is declared twice")),
        };
        self.types.infos[ty.0 as usize] = TypeInfo { id, ..info };
        Ok(Item::Type(ty))
    }

    /// Whether a type is of numbers that the module may only load, store and convert, or that the IR lacks.
    fn is_foreign(&self, op: Spv, w: &[u32]) -> bool {
        let lacks = |capability: Capability| !self.module.declares(capability);
        match (op, w) {
            (Spv::TypeInt, [8, _]) => lacks(Capability::Int8),
            (Spv::TypeInt, [16, _]) => lacks(Capability::Int16),
            (Spv::TypeFloat, [16]) => lacks(Capability::Float16),
            (Spv::TypeFloat, [_, _]) => true,
            (Spv::TypeVector, [_, 1 | 17..]) => !lacks(Capability::LongVectorEXT),
            (Spv::TypeVector | Spv::TypeMatrix, _) => {
                self.type_named(w[0]).is_ok_and(|ty| self.types[ty].kind == Kind::Foreign)
            }
            _ => false,
        }
    }

    /// `None` where a specialization constant is left open.
    fn array_length(&mut self, id: u32) -> Result<Option<u32>> {
        let length = self.leaf(id)?;
        match self.e.function().constant(length).map(u32::try_from) {
            None if self.form() == Form::Vector => Ok(None),
            // An array that specialization empties is never accessed, and drivers accept it.
            Some(Ok(length)) => Ok(Some(length.max(1))),
            Some(Err(_)) => Err(Error::limit("an array's length is over 32 bits")),
            None => Err(Error::invalid("an array's length must be a constant")),
        }
    }

    fn structure(&mut self, id: u32, member_types: &[u32]) -> Result<TypeInfo> {
        let first_member = self.types.members.len();
        for &member in member_types {
            let ty = self.type_named(member)?;
            self.types.members.push(Member {
                ty,
                offset: 0,
                first_leaf: 0,
                first_field: 0,
                decorations: Decorations::default(),
            });
        }
        let Types { infos, members, .. } = &mut *self.types;
        let members = &mut members[first_member..];
        let mut own = Decorations::default();
        for (member, decoration) in self.module.each_decoration(self.words, id) {
            match member.map(|member| members.get_mut(member as usize)) {
                Some(Some(member)) => member.decorations.add(decoration),
                Some(None) => return Err(Error::invalid("a member that it lacks is decorated")),
                None => own.add(decoration),
            }
        }
        let length = members.len() as u32;
        let first_member = first_member as u32;
        let kind = Kind::Struct;
        let qualifiers = own.qualifiers;
        let is_plain = length > 0;
        let mut info = TypeInfo { kind, length, first_member, qualifiers, is_plain, ..TypeInfo::VOID };
        let aligned = |size: u32, alignment| size.checked_next_multiple_of(alignment).unwrap_or(u32::MAX);
        for member in members {
            let inner = &infos[member.ty.0 as usize];
            member.offset = member.decorations.offset.unwrap_or(aligned(info.size, inner.alignment));
            member.first_leaf = info.leaves;
            member.first_field = info.fields;
            let size = match inner.kind {
                Kind::Matrix if member.decorations.qualifiers.contains(Qualifiers::ROW_MAJOR) => {
                    infos[inner.element.0 as usize].length.saturating_mul(member.decorations.matrix_stride)
                }
                Kind::Matrix => inner.length.saturating_mul(member.decorations.matrix_stride),
                _ => 0,
            };
            info.size = info.size.max(member.offset.saturating_add(size.max(inner.size)));
            info.alignment = info.alignment.max(inner.alignment);
            info.leaves = info.leaves.saturating_add(inner.leaves);
            info.fields = info.fields.saturating_add(inner.fields);
            info.depth = info.depth.max(inner.depth + 1);
            info.is_plain &= inner.is_plain;
            info.holds_image |= inner.holds_image;
            info.holds_query |= inner.holds_query;
        }
        Ok(TypeInfo { size: aligned(info.size, info.alignment), ..info })
    }
}
