//! The types in accesses to memory, and in building and taking apart composites.

use spirv::{Capability, Op as Spv, StorageClass};

use super::Checker;
use super::types::Class;
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// How deep two types are compared.
const MAX_DEPTH: u32 = 32;

impl Checker<'_> {
    pub fn check_memory(&self, op: Spv, w: &[u32]) -> Result<()> {
        match op {
            Spv::Variable => {
                require(w[3] == StorageClass::Function as u32, "its storage class is not Function")?;
                self.check_variable(w)
            }
            Spv::Load => require(self.pointee_of(w[3])? == w[1], "its pointer is to another type"),
            Spv::Store => self.check_store(w[1], self.type_of(w[2])),
            Spv::CopyMemory => self.check_store(w[1], self.pointee_of(w[2])?),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.check_chain(w[1], w[3], &w[4..]),
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => self.check_chain(w[1], w[3], &w[5..]),
            Spv::ArrayLength => {
                let member = self.part(self.pointee_of(w[3])?, w[4]);
                require(member.is_some_and(|it| self.op(it) == Spv::TypeRuntimeArray), "it names no runtime array")?;
                require(
                    self.numbers(w[1]).is_some_and(|it| it.is(Class::Integer, 1) && !it.is_signed),
                    "its result is not an unsigned integer",
                )
            }
            Spv::ControlBarrier | Spv::MemoryBarrier => self.require_words(&w[1..]),
            Spv::AtomicStore => self.check_atomic(op, self.type_of(w[4]), &w[1..]),
            Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT => self.check_atomic(op, w[1], &w[3..]),
            _ if (Spv::AtomicLoad..=Spv::AtomicXor).contains(&op) => self.check_atomic(op, w[1], &w[3..]),
            _ => Ok(()),
        }
    }

    pub fn check_variable(&self, w: &[u32]) -> Result<()> {
        let (class, pointee) = self.pointer(w[1]).ok_or_else(|| Error::invalid("its type is not a pointer"))?;
        require(class == w[3], "its storage class is not its type's")?;
        require(w.get(4).is_none_or(|&first| self.type_of(first) == pointee), "its initializer is of another type")
    }

    fn check_store(&self, pointer: u32, ty: u32) -> Result<()> {
        require(self.pointee_of(pointer)? == ty, "its pointer is to another type than its value has")?;
        let class = self.pointer(self.type_of(pointer)).and_then(|(class, _)| StorageClass::from_u32(class));
        let is_read_only =
            matches!(class, Some(StorageClass::Input | StorageClass::UniformConstant | StorageClass::PushConstant));
        require(!is_read_only, "its storage class is read-only")?;
        if !self.is_for_vulkan {
            return Ok(());
        }
        let is_allowed = !self.is_handle(self.innermost(ty)) || self.has(Capability::BindlessTextureNV);
        require(is_allowed, "Vulkan cannot store an image or a sampler")?;
        let is_uniform = |block| self.is_decorated(self.innermost(block), spirv::Decoration::Block);
        let writes_uniform =
            class == Some(StorageClass::Uniform) && self.pointee_of(self.module.id(pointer).root).is_ok_and(is_uniform);
        require(!writes_uniform, "Vulkan cannot store to a uniform block")
    }

    fn check_chain(&self, result: u32, base: u32, indices: &[u32]) -> Result<()> {
        let mut ty = self.pointee_of(base)?;
        for &index in indices {
            if self.is_other_type(ty) {
                return Ok(());
            }
            require(self.is_scalar(index, Class::Integer), "an index is not an integer")?;
            let part = self.part(ty, self.constant(index).unwrap_or(u32::MAX));
            ty = part.ok_or_else(|| Error::invalid("an index does not fit the type that it goes into"))?;
        }
        let class = self.pointer(self.type_of(base)).map(|(class, _)| class);
        require(self.pointer(result) == class.map(|class| (class, ty)), "its type is not that of what it points to")
    }

    fn require_words(&self, ids: &[u32]) -> Result<()> {
        let is_word = |&id: &u32| self.numbers_of(id).is_some_and(|it| it.is(Class::Integer, 1) && it.bits == 32);
        require(ids.iter().all(is_word), "a scope or its semantics is not a 32-bit integer")
    }

    /// `operands` start with the pointer.
    fn check_atomic(&self, op: Spv, ty: u32, operands: &[u32]) -> Result<()> {
        let numbers = self.numbers(ty).ok_or_else(|| Error::invalid("it is not on a number"))?;
        let fits = match (op, numbers.class) {
            (Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT, class) => class == Class::Float,
            (Spv::AtomicLoad | Spv::AtomicStore | Spv::AtomicExchange, Class::Float) => true,
            _ => numbers.is(Class::Integer, 1),
        };
        require(fits, "it is not for numbers of its type")?;
        require(self.pointee_of(operands[0])? == ty, "its pointer is to another type")?;
        if numbers.class == Class::Integer && numbers.bits == 64 {
            self.require_any(&[Capability::Int64Atomics])?;
        }
        let class = self.pointer(self.type_of(operands[0])).and_then(|(class, _)| StorageClass::from_u32(class));
        let is_own = matches!(class, Some(StorageClass::Function | StorageClass::Private | StorageClass::Output));
        require(!is_own || !self.has(Capability::Shader), "its memory belongs to one invocation")?;
        let compares = matches!(op, Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak);
        let (controls, values) = operands[1..].split_at(2 + usize::from(compares));
        self.require_words(controls)?;
        require(values.iter().all(|&value| self.type_of(value) == ty), "its value is of another type")
    }

    pub fn check_composite(&self, op: Spv, w: &[u32]) -> Result<()> {
        match op {
            Spv::CompositeExtract => self.check_part(self.type_of(w[3]), &w[4..], w[1]),
            Spv::CompositeInsert => {
                require(self.type_of(w[4]) == w[1], "its composite is of another type")?;
                self.check_part(w[1], &w[5..], self.type_of(w[3]))
            }
            Spv::CompositeConstruct => self.check_constituents(w[1], &w[3..]),
            Spv::VectorShuffle => self.check_shuffle(w),
            Spv::CopyObject => require(self.type_of(w[3]) == w[1], "its operand is of another type"),
            Spv::CopyLogical => {
                require(self.words[1] >= 0x1_0400, "it needs SPIR-V 1.4")?;
                let fits = w[1] != self.type_of(w[3]) && self.match_logically(w[1], self.type_of(w[3]), 0);
                require(fits, "its types are the same, or differ in more than their layout")
            }
            _ => Ok(()),
        }
    }

    fn check_part(&self, mut ty: u32, indices: &[u32], wanted: u32) -> Result<()> {
        for &index in indices {
            if self.is_other_type(ty) {
                return Ok(());
            }
            let part = self.part(ty, index).filter(|_| self.length(ty).is_none_or(|length| index < length));
            ty = part.ok_or_else(|| Error::invalid("an index does not fit the type that it goes into"))?;
        }
        require(ty == wanted, "the part that it names is of another type")
    }

    pub fn check_constituents(&self, ty: u32, parts: &[u32]) -> Result<()> {
        if let Some(vector) = self.numbers(ty) {
            let lanes = |&part: &u32| self.numbers_of(part).filter(|it| it.lane == vector.lane).map(|it| it.lanes);
            let total = parts.iter().try_fold(0u32, |total, part| total.checked_add(lanes(part)?));
            return require(vector.lanes > 1 && total == Some(vector.lanes), "its parts do not make up its vector");
        }
        // The rest of a long one is in the next instruction.
        let is_whole = self.length(ty).is_none_or(|length| length as usize == parts.len());
        require(is_whole || self.has(Capability::LongCompositesINTEL), "it has the wrong number of parts")?;
        let fits = (0..).zip(parts).all(|(index, &part)| self.part(ty, index) == Some(self.type_of(part)));
        require(fits, "a part is of another type than its place")
    }

    fn check_shuffle(&self, w: &[u32]) -> Result<()> {
        let vectors = [w[1], self.type_of(w[3]), self.type_of(w[4])].map(|ty| self.as_type(ty, Spv::TypeVector));
        let [Some(result), Some(first), Some(second)] = vectors else {
            return Err(Error::invalid("it takes and gives vectors"));
        };
        require(first[0] == result[0] && second[0] == result[0], "its vectors have lanes of different types")?;
        let exists = |&lane: &u32| lane == u32::MAX || lane < first[1].saturating_add(second[1]);
        require(w[5..].len() == result[1] as usize && w[5..].iter().all(exists), "its lanes do not fit its vectors")
    }

    fn match_logically(&self, first: u32, second: u32, depth: u32) -> bool {
        crate::support::work::spend(1);
        if first == second || depth == MAX_DEPTH {
            return true;
        }
        let parts_match = |(&first, &second): (&u32, &u32)| self.match_logically(first, second, depth + 1);
        let of_kind = |op| self.as_type(first, op).zip(self.as_type(second, op));
        if let Some((first, second)) = of_kind(Spv::TypeArray) {
            return parts_match((&first[0], &second[0]));
        }
        of_kind(Spv::TypeStruct).is_some_and(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(parts_match))
    }
}
