//! Pointers into storage buffers and shared memory that are chosen, stored or compared at run time.
//!
//! Such a pointer stays symbolic until it is needed as a value. In a buffer it is then an address. In shared memory it
//! is an offset from the start of one variable, which holds all that the module declares there.

use spirv::{Capability, Op as Spv, StorageClass};

use super::pointer::{Pointer, Root};
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::{Form, Op, Space, Type, Value, Variable};
use crate::support::error::Result;

/// Added to an offset in shared memory, so that none is the null pointer.
const NOT_NULL: u32 = 1 << 30;

impl Translator<'_> {
    /// The type that a pointer of this class has as a value, if it can be one.
    pub fn pointer_as_value(&self, class: StorageClass) -> Option<Type> {
        let has = |capability| self.form() == Form::Scalar && self.module.declares(capability);
        match class {
            StorageClass::PhysicalStorageBuffer => Some(Type::B64),
            StorageClass::StorageBuffer if has(Capability::VariablePointersStorageBuffer) => Some(Type::B64),
            StorageClass::StorageBuffer if has(Capability::VariablePointers) => Some(Type::B64),
            StorageClass::Workgroup if has(Capability::VariablePointers) => Some(Type::B32),
            _ => None,
        }
    }

    /// The variable for all shared memory that may be reached in more than one way.
    pub fn common_shared_variable(&mut self, source: u32) -> u32 {
        let variable = Variable { space: Space::Shared, source, ..Variable::default() };
        let index = self.modes.shared_blocks.unwrap_or_else(|| self.add_variable(variable));
        *self.modes.shared_blocks.insert(index)
    }

    pub fn pointer_from_value(&mut self, class: StorageClass, pointee: TypeRef, value: Value) -> Pointer {
        if class != StorageClass::Workgroup {
            return Pointer { base: value, align_log2: 0, ..Pointer::new(pointee, Root::Global, 0) };
        }
        let variable = self.common_shared_variable(0);
        let dynamic = self.e.op_constant(Op::Iand, value, (NOT_NULL - 1).into());
        let align_log2 = self.types[pointee].alignment.max(1).ilog2().min(2) as u8;
        Pointer { dynamic, align_log2, ..Pointer::new(pointee, Root::Memory(Space::Shared), variable) }
    }

    pub fn value_of_pointer(&mut self, pointer: &Pointer) -> Value {
        let dynamic = self.e.or_zero(pointer.dynamic);
        let offset = self.e.op_constant(Op::Iadd, dynamic, pointer.offset.into());
        if pointer.root == Root::Memory(Space::Shared) {
            return self.e.op_constant(Op::Ior, offset, NOT_NULL.into());
        }
        let descriptor = self.descriptor(pointer, false);
        let start = self.e.emit(Op::Address, Type::B64, &[descriptor], 0);
        let offset = self.e.convert(Op::U2u, 64, offset);
        self.e.iadd(start, offset)
    }

    pub fn compare_pointers(&mut self, op: Spv, ty: TypeRef, w: &[u32]) -> Result<Value> {
        let pointers = self.operands::<2>(w)?;
        if op != Spv::PtrDiff {
            return Ok(self.e.op(if op == Spv::PtrEqual { Op::Ieq } else { Op::Ine }, &pointers));
        }
        let declared = self.type_of(w[0])?;
        let size = self.types[self.pointee(declared)?].size;
        let stride = Some(self.types[declared].stride).filter(|&stride| stride != 0).unwrap_or(size);
        let bytes = self.e.op(Op::Isub, &pointers);
        let elements = self.e.op_constant(Op::Idiv, bytes, stride.into());
        Ok(self.e.convert(Op::I2i, self.types[ty].leaf.bits, elements))
    }
}
