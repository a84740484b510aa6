//! Loads, stores, atomics and barriers.

use spirv::{MemoryAccess, MemorySemantics, Op as Spv, StorageClass};

use super::decoration::Qualifiers;
use super::item::{Item, is_not};
use super::pointer::{Index, Pointer, Root};
use super::private::Role;
use super::translator::Translator;
use super::types::Kind;
use crate::ir::{
    Access, AtomicOp, Barrier, Binding, Flags, Hint, Op, Packed, Scope, Space, Stage, Type, Value, Values,
};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::instruction_at;

/// The type that a leaf has in memory, where a boolean is a word.
pub fn in_memory(ty: Type) -> Type {
    if ty.bits == 1 { Type::new(32, ty.lanes) } else { ty }
}

impl Translator<'_> {
    #[inline]
    pub fn load_instruction(&mut self, id: u32, w: &[u32]) -> Result<Item> {
        let mut pointer = self.pointer(w[0])?;
        if pointer.root == Root::Private {
            return self.load_private(&pointer);
        }
        self.inherit_non_uniform(&mut pointer, id);
        apply_memory_operands(&mut pointer, &w[1..]);
        match (pointer.root, self.types[pointer.ty].kind) {
            (Root::Resource(_), Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_)) => {
                Ok(Item::Pointer(self.items.add_pointer(pointer)))
            }
            (Root::Resource(_), Kind::Structure) => Ok(Item::Leaf(self.load_structure(&pointer))),
            _ => self.load(&pointer),
        }
    }

    pub fn load(&mut self, pointer: &Pointer) -> Result<Item> {
        if pointer.root == Root::Private {
            return self.load_private(pointer);
        }
        let mut leaves = Values::new();
        self.charge_leaves(pointer.ty)?;
        self.each_stored_leaf(pointer, &mut |this, leaf| {
            if let Root::Varyings(space) = leaf.root {
                leaves.push(this.load_varying(leaf, space)?);
                return Ok(());
            }
            let mut lanes = Values::new();
            for piece in &this.pieces(leaf)? {
                let (base, place, access) = this.address(piece)?;
                lanes.push(this.load_leaf(this.types[piece.ty].leaf, base, place, access));
            }
            leaves.push(if lanes.len() == 1 { lanes[0] } else { this.e.vector(&lanes) });
            Ok(())
        })?;
        Ok(self.gather(pointer.ty, &leaves))
    }

    pub fn load_leaf(&mut self, ty: Type, base: Value, place: Value, access: Access) -> Value {
        let loaded = self.e.emit(Op::Load, in_memory(ty), &[base, place], access.pack());
        if ty.bits == 1 { self.e.op_constant(Op::Ine, loaded, 0) } else { loaded }
    }

    #[inline]
    pub fn store_instruction(&mut self, w: &[u32]) -> Result<()> {
        let mut pointer = self.pointer(w[0])?;
        if self.role(&pointer) == Some(Role::Table) {
            return Ok(());
        }
        apply_memory_operands(&mut pointer, &w[2..]);
        if let Item::Leaf(value) = self.item(w[1])? {
            return self.store(&pointer, &[value]);
        }
        let leaves = self.leaves(w[1])?;
        self.store(&pointer, &leaves)
    }

    #[inline]
    pub fn store(&mut self, pointer: &Pointer, leaves: &[Value]) -> Result<()> {
        if pointer.root == Root::Private {
            return self.store_private(pointer, leaves);
        }
        self.charge_leaves(pointer.ty)?;
        require(leaves.len() == self.types[pointer.ty].leaves as usize, "the value is not of the pointer's type")?;
        let mut next = 0;
        self.each_stored_leaf(pointer, &mut |this, leaf| {
            let value = this.e.expect(leaves[next], this.types[leaf.ty].leaf);
            next += 1;
            if let Root::Varyings(space) = leaf.root {
                return this.store_varying(leaf, space, value);
            }
            let pieces = this.pieces(leaf)?;
            let value = if this.e.ty(value).bits == 1 { this.e.bool_to_word(value) } else { value };
            for (lane, piece) in (0..).zip(&pieces) {
                let data = if pieces.len() == 1 { value } else { this.e.extract(value, lane) };
                let (base, place, access) = this.address_to_write(piece)?;
                this.e.emit(Op::Store, Type::VOID, &[base, place, data], access.pack());
            }
            Ok(())
        })
    }

    pub fn copy_memory(&mut self, w: &[u32]) -> Result<()> {
        let mut target = self.pointer(w[0])?;
        let mut source = self.pointer(w[1])?;
        let second = apply_memory_operands(&mut target, &w[2..]);
        apply_memory_operands(&mut source, if second.is_empty() { &w[2..] } else { second });
        let value = self.load(&source)?;
        let leaves = self.items.values(value);
        self.store(&target, &leaves)
    }

    fn each_stored_leaf(
        &mut self,
        pointer: &Pointer,
        visit: &mut dyn FnMut(&mut Self, &Pointer) -> Result<()>,
    ) -> Result<()> {
        if self.types[pointer.ty].is_leaf() {
            return visit(self, pointer);
        }
        (0..self.types[pointer.ty].length).try_for_each(|index| {
            let mut part = *pointer;
            self.step(&mut part, Index::Constant(index))?;
            self.each_stored_leaf(&part, visit)
        })
    }

    /// The runs of bytes that a leaf is in: one, or in a row-major matrix one for each lane.
    fn pieces(&mut self, leaf: &Pointer) -> Result<smallvec::SmallVec<[Pointer; 4]>> {
        let lanes = self.types[leaf.ty].leaf.lanes;
        if lanes == 1 || !leaf.is_row_major() {
            return Ok(smallvec::smallvec![*leaf]);
        }
        let lane = |lane| {
            let mut piece = *leaf;
            self.step(&mut piece, Index::Constant(lane)).map(|()| piece)
        };
        (0..lanes.into()).map(lane).collect()
    }

    pub fn descriptor(&mut self, pointer: &Pointer, sampler: bool) -> Value {
        let index = self.e.or_zero(pointer.base);
        let varies =
            pointer.qualifiers.contains(Qualifiers::NON_UNIFORM) && self.e.function().constant(index).is_none();
        let binding = Binding { variable: pointer.variable, sampler }.pack();
        let flags = if varies { Flags::NON_UNIFORM } else { Flags::empty() };
        self.e.with_flags(flags, |e| e.emit(Op::Descriptor, Type::B32, &[index], binding))
    }

    /// The base, place and immediate of an access to a leaf.
    fn address(&mut self, pointer: &Pointer) -> Result<(Value, Value, Access)> {
        let (space, base) = match pointer.root {
            Root::Global => (Space::Global, pointer.base),
            Root::Memory(space) if space.has_descriptor() => (space, self.descriptor(pointer, false)),
            Root::Memory(space) => (space, self.e.variable(pointer.variable)),
            _ => return Err(Error::invalid("the pointer is not into memory that allows this")),
        };
        let natural = self.types[pointer.ty].leaf.lane_bytes().trailing_zeros() as u8;
        let known = pointer.align_log2.min(pointer.offset.trailing_zeros() as u8);
        let align_log2 = if space == Space::Global { known.max(natural) } else { known };
        let coherent = pointer.qualifiers.intersects(match space {
            Space::Uniform | Space::Push | Space::Stack => Qualifiers::empty(),
            Space::Shared => Qualifiers::VOLATILE,
            _ => Qualifiers::COHERENT | Qualifiers::VOLATILE,
        });
        // Another address may lead to the same memory.
        let unwritten = space != Space::Global && pointer.qualifiers.is_unwritten()
            || !(self.module.writes_buffers || self.module.writes_images);
        let read_only = match space {
            Space::Uniform | Space::Push => true,
            Space::Shared | Space::Stack => false,
            Space::Payload => self.shader.stage == Stage::Mesh && !coherent,
            _ => unwritten && !coherent,
        };
        let access = Access { offset: pointer.offset, space, align_log2, read_only, coherent, ..Access::default() };
        Ok((base, self.e.or_zero(pointer.dynamic), access))
    }

    fn address_to_write(&mut self, pointer: &Pointer) -> Result<(Value, Value, Access)> {
        let (base, place, access) = self.address(pointer)?;
        require(!matches!(access.space, Space::Uniform | Space::Push), "uniforms cannot be written")?;
        Ok((base, place, Access { read_only: false, ..access }))
    }

    pub fn runtime_array_length(&mut self, block: u32, member: u32) -> Result<Value> {
        let mut pointer = self.pointer(block)?;
        self.step(&mut pointer, Index::Constant(member))?;
        let stride = self.types[pointer.ty].stride;
        if pointer.root != Root::Memory(Space::Storage) || stride == 0 {
            return Err(is_not(block, "a storage buffer that ends in an array"));
        }
        let descriptor = self.descriptor(&pointer, false);
        let size = self.e.emit(Op::BufferSize, Type::B32, &[descriptor], 0);
        let end = self.e.op_constant(Op::Umax, size, pointer.offset.into());
        let bytes = self.e.op_constant(Op::Isub, end, pointer.offset.into());
        Ok(self.e.op_constant(Op::Udiv, bytes, stride.into()))
    }

    /// `w` is the pointer, the scope, the semantics and the rest.
    pub fn atomic(&mut self, op: Spv, w: &[u32]) -> Result<Value> {
        let mut pointer = self.pointer(w[0])?;
        pointer.qualifiers |= Qualifiers::VOLATILE;
        let ty = if pointer.root == Root::Texel { Type::B32 } else { self.types[pointer.ty].leaf };
        if ty != Type::B32 && ty != Type::B64 {
            return Err(Error::unsupported("atomics on other than 32- and 64-bit scalars"));
        }
        let (atomic, ids) = match op {
            Spv::AtomicLoad | Spv::AtomicIIncrement | Spv::AtomicIDecrement => (AtomicOp::Add, &w[..0]),
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => (AtomicOp::CompareExchange, &w[4..6]),
            _ => (atomic_op(op), &w[3..4]),
        };
        let mut data =
            ids.iter().map(|&id| self.leaf(id).map(|value| self.e.expect(value, ty))).collect::<Result<Values>>()?;
        match op {
            Spv::AtomicLoad => data.push(self.e.constant(ty, 0)),
            Spv::AtomicIIncrement => data.push(self.e.constant(ty, 1)),
            Spv::AtomicIDecrement => data.push(self.e.constant(ty, u64::MAX)),
            Spv::AtomicISub => data[0] = self.e.op(Op::Ineg, &data),
            _ => {}
        }
        let semantics = MemorySemantics::from_bits_truncate(self.literal(w[2])?);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        if semantics.intersects(both | MemorySemantics::RELEASE) {
            self.barrier(None, w[1], w[2])?;
        }
        let old = if pointer.root == Root::Texel {
            self.texel_atomic(&pointer, atomic, &data)?
        } else {
            let (base, place, access) = self.address_to_write(&pointer)?;
            let operands: Values = [base, place].into_iter().chain(data).collect();
            match op {
                Spv::AtomicLoad => self.e.emit(Op::Load, ty, &operands[..2], access.pack()),
                Spv::AtomicStore => self.e.emit(Op::Store, Type::VOID, &operands, access.pack()),
                _ => self.e.emit(Op::Atomic, ty, &operands, Access { atomic, coherent: false, ..access }.pack()),
            }
        };
        if semantics.intersects(both | MemorySemantics::ACQUIRE) {
            self.barrier(None, w[1], w[2])?;
        }
        Ok(old)
    }

    pub fn barrier(&mut self, execution: Option<u32>, memory: u32, semantics: u32) -> Result<()> {
        let execution = execution.map_or(Ok(Scope::Invocation), |id| self.scope(id))?;
        let semantics = MemorySemantics::from_bits_truncate(self.literal(semantics)?);
        let mut buffers = semantics.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY);
        // Old versions of glslang wrote no semantics for `barrier()`, which orders shared memory.
        let implied = execution == Scope::Workgroup && semantics.is_empty();
        let shared =
            implied || semantics.intersects(MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::OUTPUT_MEMORY);
        // A payload counts as a workgroup's memory, and is kept in a buffer.
        buffers |= shared && self.modes.has_payload && self.shader.stage == Stage::Task;
        let memory = if implied { Scope::Workgroup } else { self.scope(memory)? };
        if execution != Scope::Invocation || shared || buffers {
            self.e.emit(
                Op::Barrier,
                Type::VOID,
                &[],
                Barrier { execution, memory, shared, buffers, ..Barrier::default() }.pack(),
            );
        }
        Ok(())
    }

    pub fn interlock(&mut self) -> Result<()> {
        require(self.shader.stage == Stage::Fragment, "it belongs in a fragment shader")?;
        let barrier = Barrier { memory: Scope::Device, buffers: true, interlocks: true, ..Barrier::default() };
        self.e.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
        Ok(())
    }

    pub fn scope(&mut self, id: u32) -> Result<Scope> {
        Ok(match spirv::Scope::from_u32(self.literal(id)?).ok_or_else(|| is_not(id, "a scope"))? {
            spirv::Scope::Invocation => Scope::Invocation,
            spirv::Scope::Subgroup => Scope::Subgroup,
            spirv::Scope::Workgroup => Scope::Workgroup,
            _ => Scope::Device,
        })
    }

    /// Clears the shared variables that have an initializer, which can only be null.
    pub fn zero_shared_memory(&mut self) -> Result<()> {
        let mut any = false;
        for index in 0..self.module.variables.len() {
            let w = instruction_at(self.words, self.module.variables[index] as usize);
            if w.len() > 4 && w[3] == StorageClass::Workgroup as u32 {
                let variable = self.pointer(w[2])?.variable;
                self.zero_variable(variable);
                any = true;
            }
        }
        if any {
            let barrier =
                Barrier { execution: Scope::Workgroup, memory: Scope::Workgroup, shared: true, ..Barrier::default() };
            self.e.emit(Op::Barrier, Type::VOID, &[], barrier.pack());
        }
        Ok(())
    }

    /// The invocations take the words in turn.
    fn zero_variable(&mut self, variable: u32) {
        let declared = &mut self.shader.variables[variable as usize];
        declared.size = declared.size.saturating_add(3) & !3;
        let size = declared.size;
        let step = self.shader.workgroup_invocations().saturating_mul(4);
        let invocation = self.local_index();
        let mut place = [self.e.scaled_sum(invocation, 4, Value::NONE)];
        let base = self.e.variable(variable);
        let zero = self.e.u32(0);
        let label = self.e.begin_loop(Hint::None, &mut place);
        let done = self.e.op_constant(Op::Uge, place[0], size.into());
        self.e.begin_if(done, Hint::None);
        self.e.break_to(label, &[]);
        self.e.end(&[]);
        let access = Access { space: Space::Shared, align_log2: 2, ..Access::default() };
        self.e.emit(Op::Store, Type::VOID, &[base, place[0], zero], access.pack());
        let next = self.e.op_constant(Op::Iadd, place[0], step.into());
        self.e.end(&[next]);
    }
}

fn atomic_op(op: Spv) -> AtomicOp {
    match op {
        Spv::AtomicStore | Spv::AtomicExchange => AtomicOp::Exchange,
        Spv::AtomicSMin => AtomicOp::Imin,
        Spv::AtomicSMax => AtomicOp::Imax,
        Spv::AtomicUMin => AtomicOp::Umin,
        Spv::AtomicUMax => AtomicOp::Umax,
        Spv::AtomicAnd => AtomicOp::And,
        Spv::AtomicOr => AtomicOp::Or,
        Spv::AtomicXor => AtomicOp::Xor,
        Spv::AtomicFAddEXT => AtomicOp::Fadd,
        Spv::AtomicFMinEXT => AtomicOp::Fmin,
        Spv::AtomicFMaxEXT => AtomicOp::Fmax,
        _ => AtomicOp::Add,
    }
}

/// Applies one set of memory operands to the pointer that they are for, and gives the words after them.
#[inline]
pub fn apply_memory_operands<'a>(pointer: &mut Pointer, w: &'a [u32]) -> &'a [u32] {
    let Some(&mask) = w.first() else { return w };
    let mask = MemoryAccess::from_bits_truncate(mask);
    let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    if mask.contains(MemoryAccess::VOLATILE) {
        pointer.qualifiers |= Qualifiers::VOLATILE;
    }
    if mask.intersects(scoped | MemoryAccess::NON_PRIVATE_POINTER) {
        pointer.qualifiers |= Qualifiers::COHERENT;
    }
    if let (true, Root::Global, Some(alignment)) = (mask.contains(MemoryAccess::ALIGNED), pointer.root, w.get(1)) {
        // The promise is about the sum, so it holds for the base as far as the offset allows.
        pointer.align_log2 = (alignment | pointer.offset | 128).trailing_zeros() as u8;
    }
    w.get(1 + (mask & (scoped | MemoryAccess::ALIGNED)).bits().count_ones() as usize..).unwrap_or(&[])
}
