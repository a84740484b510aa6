//! What the checks ask about ids and their types.

use spirv::{Capability, Decoration, Op as Spv};

use super::Checker;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::{Grammar, Row};
use crate::support::spirv::instruction_at;
use crate::support::spirv::operands::each_id;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Bool,
    Integer,
    Float,
}

/// A scalar or vector type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Numbers {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
    pub is_signed: bool,
    /// The type of one lane.
    pub lane: u32,
}

impl Numbers {
    pub fn is(self, class: Class, lanes: u32) -> bool {
        self.class == class && self.lanes == lanes
    }
}

impl<'a> Checker<'a> {
    /// The instruction that defines an id. Empty if none does.
    #[inline]
    pub fn definition(&self, id: u32) -> &'a [u32] {
        match self.module.id(id).at {
            0 => &[],
            at => instruction_at(self.words, at as usize),
        }
    }

    /// `OpNop` for an id that is not defined.
    #[inline]
    pub fn op(&self, id: u32) -> Spv {
        self.definition(id).first().and_then(|&first| Grammar::get().row(first)).map_or(Spv::Nop, |row| row.op)
    }

    #[inline]
    pub fn is_type(&self, id: u32) -> bool {
        let row = self.definition(id).first().and_then(|&first| Grammar::get().row(first));
        row.is_some_and(|row| row.is_type)
    }

    /// 0 for an id that is not a value.
    #[inline]
    pub fn type_of(&self, id: u32) -> u32 {
        self.module.id(id).ty
    }

    /// The operands of a type after its id, if it is an `op`.
    #[inline]
    pub fn as_type(&self, ty: u32, op: Spv) -> Option<&'a [u32]> {
        self.module.definition(self.words, ty, op).map(|w| &w[2..])
    }

    #[inline]
    pub fn numbers(&self, ty: u32) -> Option<Numbers> {
        let (lane, lanes) = self.as_type(ty, Spv::TypeVector).map_or((ty, 1), |vector| (vector[0], vector[1]));
        let w = self.definition(lane);
        let (class, bits, is_signed) = match *w.first()? & 0xffff {
            op if op == Spv::TypeFloat as u32 => (Class::Float, w[2], false),
            op if op == Spv::TypeInt as u32 => (Class::Integer, w[2], w[3] != 0),
            op if op == Spv::TypeBool as u32 => (Class::Bool, 1, false),
            _ => return None,
        };
        Some(Numbers { class, bits, lanes, is_signed, lane })
    }

    #[inline]
    pub fn numbers_of(&self, value: u32) -> Option<Numbers> {
        self.numbers(self.type_of(value))
    }

    pub fn is_scalar(&self, value: u32, class: Class) -> bool {
        self.numbers_of(value).is_some_and(|numbers| numbers.is(class, 1))
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointer(&self, ty: u32) -> Option<(u32, u32)> {
        self.as_type(ty, Spv::TypePointer).map(|pointer| (pointer[0], pointer[1]))
    }

    /// What the value `pointer` points to.
    pub fn pointee_of(&self, pointer: u32) -> Result<u32> {
        let found = self.pointer(self.type_of(pointer)).map(|(_, pointee)| pointee);
        found.ok_or_else(|| Error::invalid(format!("%{pointer} is not a pointer")))
    }

    /// The element type of an array of either kind.
    pub fn element(&self, ty: u32) -> Option<u32> {
        self.as_type(ty, Spv::TypeArray).or(self.as_type(ty, Spv::TypeRuntimeArray)).map(|array| array[0])
    }

    /// The type inside any number of arrays.
    pub fn innermost(&self, mut ty: u32) -> u32 {
        while let Some(element) = self.element(ty) {
            ty = element;
        }
        ty
    }

    /// The low word of an `OpConstant`.
    pub fn constant(&self, id: u32) -> Option<u32> {
        self.module.definition(self.words, id, Spv::Constant).map(|w| w[3])
    }

    /// The number of parts of a composite type, if that is fixed.
    pub fn length(&self, ty: u32) -> Option<u32> {
        let w = self.definition(ty);
        match self.op(ty) {
            Spv::TypeVector | Spv::TypeMatrix => Some(w[3]),
            Spv::TypeArray => self.constant(w[3]).filter(|_| self.definition(w[3]).len() == 4),
            Spv::TypeStruct => Some(w.len() as u32 - 2),
            _ => None,
        }
    }

    /// The type of one part of a composite type. Only a structure's index is checked.
    pub fn part(&self, ty: u32, index: u32) -> Option<u32> {
        let w = self.definition(ty);
        match self.op(ty) {
            Spv::TypeVector | Spv::TypeMatrix | Spv::TypeArray | Spv::TypeRuntimeArray => Some(w[2]),
            Spv::TypeStruct => w[2..].get(index as usize).copied(),
            _ => None,
        }
    }

    pub fn is_handle(&self, ty: u32) -> bool {
        matches!(self.op(ty), Spv::TypeImage | Spv::TypeSampler | Spv::TypeSampledImage)
    }

    /// Whether a type has rules of its own for the common instructions, as a cooperative matrix does.
    pub fn is_other_type(&self, ty: u32) -> bool {
        let w = self.definition(ty);
        match self.op(ty) {
            Spv::TypeFloat => w.len() > 3,
            Spv::TypeVector if !(2..=4).contains(&w[3]) => self.has(Capability::LongVectorEXT),
            Spv::TypeVector => self.as_type(w[2], Spv::TypeFloat).is_some_and(|lane| lane.len() > 1),
            Spv::TypeRayQueryKHR | Spv::TypeAccelerationStructureKHR => false,
            op => op > Spv::TypeForwardPointer && self.is_type(ty),
        }
    }

    pub fn involves_other_type(&self, row: &Row, w: &[u32]) -> bool {
        let mut found = false;
        // The operands have been checked. Where a switch's wide literal passes for an id, only its checks are lost.
        _ = each_id(row, w, |id| found |= self.is_other_type(id) || self.is_other_type(self.type_of(id)));
        found
    }

    /// The parameters of a decoration of an id, or of one of its members.
    pub fn decoration(&self, id: u32, member: Option<u32>, wanted: Decoration) -> Option<&'a [u32]> {
        let mut all = self.module.each_decoration(self.words, id);
        all.find(|&(of, decoration)| of == member && decoration[0] == wanted as u32).map(|(_, found)| &found[1..])
    }

    pub fn is_decorated(&self, id: u32, wanted: Decoration) -> bool {
        self.decoration(id, None, wanted).is_some()
    }

    pub fn is_block(&self, ty: u32) -> bool {
        self.is_decorated(ty, Decoration::Block) || self.is_decorated(ty, Decoration::BufferBlock)
    }
}
