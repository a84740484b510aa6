//! Pointers, which stay symbolic until something is accessed through them.

use super::decoration::Qualifiers;
use super::item::{Item, is_not};
use super::module::Marks;
use super::private::Place;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::{Flags, Op, Space, Type, Value};
use crate::support::error::require;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// `variable` is a field; `offset` and `dynamic` count its elements.
    Private,
    /// A descriptor or an array of them. `base` is the index so far.
    Resource(Space),
    /// Within a variable, or within the buffer of the descriptor `base`. `offset` and `dynamic` are bytes.
    Memory(Space),
    /// Among inputs or outputs. `base` is the vertex or the primitive, or `NONE` while it is still to be named. `offset`
    /// and `dynamic` are bytes, and `variable` is the last dword that `dynamic` can lead to.
    Varyings(Space),
    /// At the address `base + offset`.
    Global,
    /// In the image `variable` with the index `base`, at the coordinates `dynamic` and the sample `lane`. `ty` is the image's.
    Texel,
}

/// A value that is `NONE` is absent or zero.
#[derive(Clone, Copy)]
pub struct Pointer {
    /// What it points to.
    pub ty: TypeRef,
    pub root: Root,
    pub variable: u32,
    pub base: Value,
    pub dynamic: Value,
    pub offset: u32,
    /// The lane of a private vector.
    pub lane: Value,
    /// Of `dynamic`, or of an address.
    pub align_log2: u8,
    pub qualifiers: Qualifiers,
    /// As the enclosing member declares it; 0 if it does not.
    pub matrix_stride: u32,
}

impl Pointer {
    pub fn new(ty: TypeRef, root: Root, variable: u32) -> Pointer {
        let base = Value::NONE;
        let dynamic = Value::NONE;
        let lane = Value::NONE;
        let qualifiers = Qualifiers::empty();
        Pointer { ty, root, variable, base, dynamic, offset: 0, lane, align_log2: 7, qualifiers, matrix_stride: 0 }
    }

    #[inline]
    pub fn values(&self) -> [Value; 3] {
        [self.base, self.dynamic, self.lane]
    }

    pub fn set_values(&mut self, values: [Value; 3]) {
        [self.base, self.dynamic, self.lane] = values;
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place { field: self.variable, index: self.offset, scale: 1 }
    }

    /// Whether it is at a column whose lanes are a matrix stride apart.
    pub fn is_row_major(&self) -> bool {
        self.matrix_stride != 0 && self.qualifiers.contains(Qualifiers::ROW_MAJOR)
    }
}

/// One step of an access chain.
#[derive(Clone, Copy)]
pub enum Index {
    Constant(u32),
    Dynamic(Value),
}

impl Translator<'_> {
    #[inline(always)]
    pub fn pointer(&mut self, id: u32) -> Result<Pointer> {
        match self.item(id)? {
            Item::Pointer(index) => Ok(self.items.pointers[index as usize]),
            Item::Leaf(base) => self.pointer_to_address(id, base),
            _ => Err(is_not(id, "a pointer")),
        }
    }

    fn pointer_to_address(&mut self, id: u32, value: Value) -> Result<Pointer> {
        match self.types[self.type_of(id)?].kind {
            Kind::Pointer(class, pointee) if self.pointer_as_value(class).is_some() => {
                Ok(self.pointer_from_value(class, self.type_named(pointee)?, value))
            }
            _ => Err(is_not(id, "a pointer")),
        }
    }

    /// Adds the `NonUniform` decoration of `id` to a pointer.
    #[inline]
    pub fn inherit_non_uniform(&self, pointer: &mut Pointer, id: u32) {
        if self.module.is_marked(id, Marks::NON_UNIFORM) {
            pointer.qualifiers |= Qualifiers::NON_UNIFORM;
        }
    }

    pub fn access_chain(&mut self, id: u32, base: u32, element: Option<u32>, indices: &[u32]) -> Result<Item> {
        let mut pointer = self.pointer(base)?;
        if let Some(element) = element {
            let stride = self.types[self.type_of(base)?].stride;
            self.step_beside(&mut pointer, element, stride)?;
        }
        for &index in indices {
            let value = self.leaf(index)?;
            require(self.e.ty(value).lanes == 1, "an index must be a scalar")?;
            if matches!(pointer.root, Root::Resource(_)) {
                self.inherit_non_uniform(&mut pointer, index);
            }
            let constant = self.e.function().constant(value).map(u32::try_from);
            match constant {
                Some(Ok(constant)) => self.step(&mut pointer, Index::Constant(constant))?,
                _ => self.step(&mut pointer, Index::Dynamic(value))?,
            }
        }
        self.inherit_non_uniform(&mut pointer, id);
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    /// The first step of `OpPtrAccessChain`, which may go backwards.
    fn step_beside(&mut self, pointer: &mut Pointer, element: u32, stride: u32) -> Result<()> {
        let element = self.leaf(element)?;
        let stride = if stride == 0 { self.types[pointer.ty].size } else { stride };
        let (sum, bits) = match pointer.root {
            _ if self.e.function().constant(element) == Some(0) => return Ok(()),
            Root::Global => (&mut pointer.base, 64),
            Root::Memory(_) => (&mut pointer.dynamic, 32),
            _ => return Err(Error::unsupported("pointer arithmetic outside buffers and shared memory")),
        };
        let element = self.e.convert(Op::I2i, bits, element);
        let old = self.e.or_zero(*sum);
        let bytes = self.e.op_constant(Op::Imul, element, stride.into());
        let start = self.e.op_constant(Op::Iadd, old, pointer.offset.into());
        let moved = self.e.iadd(start, bytes);
        *sum = self.e.expect(moved, Type::scalar(bits));
        pointer.align_log2 = pointer.align_log2.min((stride | pointer.offset).trailing_zeros() as u8);
        pointer.offset = 0;
        Ok(())
    }

    /// Moves a pointer to a part of what it points to.
    pub fn step(&mut self, pointer: &mut Pointer, index: Index) -> Result<()> {
        let info = &self.types[pointer.ty];
        let kind = info.kind;
        let element = info.element;
        let length = info.length;
        let declared_stride = info.stride;
        match (kind, pointer.root, index) {
            (_, Root::Varyings(_), _) => return self.step_among_varyings(pointer, index),
            (Kind::Struct, _, Index::Constant(member)) => return self.step_to_member(pointer, member),
            (Kind::Array, Root::Resource(_), _) => {
                let index = self.index_value(index);
                pointer.base = self.e.scaled_sum(pointer.base, length, index);
            }
            (Kind::Array | Kind::Matrix, Root::Private, _) => {
                let (constant, dynamic) = match index {
                    Index::Constant(constant) => (constant, Value::NONE),
                    Index::Dynamic(_) => (0, self.index_value(index)),
                };
                pointer.offset = pointer.offset.saturating_mul(length).saturating_add(constant);
                pointer.dynamic = self.e.scaled_sum(pointer.dynamic, length, dynamic);
            }
            (Kind::Vector, Root::Private, _) => pointer.lane = self.index_value(index),
            (Kind::Array | Kind::Matrix | Kind::Vector, Root::Memory(_) | Root::Global, _) => {
                let stride = match (kind, pointer.is_row_major()) {
                    (Kind::Matrix, true) => self.types[element].stride,
                    (Kind::Matrix, false) | (Kind::Vector, true) if pointer.matrix_stride != 0 => pointer.matrix_stride,
                    _ => declared_stride,
                };
                self.step_bytes(pointer, index, stride);
            }
            _ => return Err(Error::invalid("an index does not fit the type that it goes into")),
        }
        pointer.ty = element;
        Ok(())
    }

    fn step_to_member(&mut self, pointer: &mut Pointer, index: u32) -> Result<()> {
        let member = self.types.member(pointer.ty, index)?;
        pointer.ty = member.ty;
        match pointer.root {
            Root::Private => pointer.variable += member.first_field,
            root => {
                if let Root::Resource(space) = root {
                    pointer.root = Root::Memory(space);
                }
                pointer.offset = pointer.offset.wrapping_add(member.offset);
                pointer.qualifiers = (pointer.qualifiers - Qualifiers::ROW_MAJOR) | member.decorations.qualifiers;
                pointer.matrix_stride = member.decorations.matrix_stride;
            }
        }
        Ok(())
    }

    pub fn step_bytes(&mut self, pointer: &mut Pointer, index: Index, stride: u32) {
        if let Index::Constant(index) = index
            && let Some(offset) = index.checked_mul(stride).and_then(|bytes| bytes.checked_add(pointer.offset))
            && offset <= i32::MAX as u32
        {
            pointer.offset = offset;
            return;
        }
        pointer.align_log2 = pointer.align_log2.min(stride.trailing_zeros() as u8);
        if pointer.root == Root::Global {
            let index = match index {
                Index::Constant(index) => self.e.constant(Type::B64, index.into()),
                Index::Dynamic(index) => self.e.convert(Op::U2u, 64, index),
            };
            pointer.base = self.e.scaled_sum(index, stride, pointer.base);
        } else {
            let index = self.index_value(index);
            pointer.dynamic = self.e.scaled_sum(index, stride, pointer.dynamic);
        }
    }

    pub fn index_value(&mut self, index: Index) -> Value {
        match index {
            Index::Constant(index) => self.e.u32(index),
            Index::Dynamic(index) if self.e.ty(index) == Type::B32 => index,
            Index::Dynamic(index) => self.e.with_flags(Flags::empty(), |e| e.convert(Op::U2u, 32, index)),
        }
    }
}
