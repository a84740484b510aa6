//! The vector form: what the IR lacks is carried through it as opaque ops.
//!
//! Pointers into anything but split private variables, and images, are *deferred*: their
//! instructions are read again at each use. So no such thing ever has to pass through a phi.

use rspirv::grammar::OperandKind;
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl, MemoryAccess, Op as Spv, StorageClass};

use super::decoration::Qualifiers;
use super::item::{InstructionSet, Item, is_not};
use super::module::Marks;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use super::{arithmetic, glsl};
use crate::ir::{Access, Flags, Op, Packed, Part, Space, Template, Type, Value, Values, Variable};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::Row;
use crate::support::spirv::grammar::is_id;
use crate::support::spirv::instruction_at;
use crate::support::spirv::operands::each_operand;

/// The longest chain of deferred instructions, and of indices in an access path.
const MAX_DEFERRED: u8 = 128;

/// The index of each template, so that value numbering sees equal instructions as equal.
pub type TemplateIndices = FxHashMap<Template, u32>;

/// An opaque instruction as it is put together.
struct Draft {
    template: Template,
    operands: Values,
    /// Of its last pointer.
    qualifiers: Qualifiers,
    depth: u8,
}

impl Draft {
    fn new(op: Spv, ty: u32, depth: u8) -> Draft {
        let template = Template {
            op,
            ty,
            parts: Default::default(),
            decorations: Default::default(),
            is_structural: false,
            makes_handle: false,
        };
        Draft { template, operands: Values::new(), qualifiers: Qualifiers::empty(), depth }
    }

    fn structural(op: Spv, ty: u32) -> Draft {
        let mut draft = Draft::new(op, ty, 0);
        draft.template.is_structural = true;
        draft
    }

    fn push_value(&mut self, ty: u32, value: Value) {
        self.template.parts.push(Part::Value(ty));
        self.operands.push(value);
    }
}

fn is_chain(op: Spv) -> bool {
    matches!(op, Spv::AccessChain | Spv::InBoundsAccessChain)
}

impl<'a> Translator<'a> {
    /// Takes an instruction that does not become the IR's own ops, and says whether this was one.
    pub fn carry(&mut self, row: &Row, w: &'a [u32]) -> Result<bool> {
        if self.is_modelled(row, w)? {
            return self.check_classes(row, w).map(|()| false);
        }
        if !row.has_result {
            return self.opaque(row, w, 0).map(|_| true);
        }
        require(row.has_type, "it cannot stand in a function")?;
        let ty = self.type_named(w[1])?;
        let id = w[2];
        let info = self.types[ty];
        let is_handle = info.image().is_some() || info.kind == Kind::Sampler;
        // Access paths are made anew where they are used, so the decoration would be lost.
        if matches!(info.kind, Kind::Pointer(..))
            && row.op != Spv::Variable
            && self.module.is_marked(id, Marks::PROCESSED)
        {
            return Err(Error::unsupported("an array of images or samplers for SPV_QCOM_image_processing"));
        }
        let item = match row.op {
            Spv::UntypedVariableKHR => return Err(Error::unsupported("an untyped variable in a function")),
            Spv::Variable => self.keep_variable(id)?,
            Spv::Load | Spv::SampledImage | Spv::Image | Spv::CopyObject if is_handle => Item::Deferred(self.at as u32),
            Spv::CopyObject if matches!(info.kind, Kind::Pointer(..)) => Item::Deferred(self.at as u32),
            op if is_chain(op) => Item::Deferred(self.at as u32),
            _ => {
                let value = self.opaque(row, w, 0)?;
                self.unpack_token(ty, value)?
            }
        };
        self.define(id, ty, item)?;
        if let (Spv::Variable, Some(&initializer)) = (row.op, w.get(4)) {
            let store =
                self.grammar.row(Spv::Store as u32).ok_or_else(|| Error::internal("the grammar lacks OpStore"))?;
            self.opaque(store, &[0, id, initializer], 0)?;
        }
        Ok(true)
    }

    fn is_modelled(&self, row: &Row, w: &[u32]) -> Result<bool> {
        let is_private = |id| matches!(self.items.entry(id).item, Item::Pointer(_));
        let is_plain = |id| self.type_of(id).is_ok_and(|ty| self.types[ty].is_plain);
        let numbers = |id| {
            self.type_of(id)
                .ok()
                .map(|ty| &self.types[ty])
                .filter(|info| matches!(info.kind, Kind::Scalar | Kind::Vector))
        };
        Ok(match row.op {
            Spv::Line | Spv::NoLine | Spv::Nop | Spv::Phi | Spv::DemoteToHelperInvocation => true,
            Spv::Store => is_private(w[1]),
            Spv::CopyMemory => is_private(w[1]) && is_private(w[2]),
            Spv::Load | Spv::AccessChain | Spv::InBoundsAccessChain => is_private(w[3]),
            Spv::Variable => self.is_split(self.type_named(w[1])?, w[2])?,
            Spv::CopyObject => is_private(w[3]) || is_plain(w[3]) && !self.module.is_marked(w[2], Marks::NON_UNIFORM),
            Spv::CompositeExtract | Spv::CopyLogical | Spv::VectorShuffle => is_plain(w[3]),
            Spv::CompositeInsert | Spv::CompositeConstruct | Spv::Undef | Spv::Select => is_plain(w[2]),
            Spv::Bitcast => numbers(w[2]).zip(numbers(w[3])).is_some_and(|(to, from)| to.leaf == from.leaf),
            // The IR folds constants to the nearest float.
            Spv::FAdd | Spv::FSub | Spv::FMul | Spv::FDiv | Spv::VectorTimesScalar if self.modes.rounds_to_zero => {
                false
            }
            Spv::FConvert | Spv::ConvertUToF | Spv::ConvertSToF if self.modes.rounds_to_zero => false,
            Spv::FConvert if self.module.decorations_of(self.words, w[2]).rounding.is_some() => false,
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => match self.items.entry(w[3]).item {
                Item::Instructions(InstructionSet::Glsl) => {
                    match Glsl::from_u32(w[4]) {
                        // They promise what a NaN gives, and the IR's own would come back as `FMin` and `FMax`.
                        Some(Glsl::NMin | Glsl::NMax) => false,
                        Some(Glsl::Ldexp) => self.is_hlsl_function(w[4], &w[5..]),
                        Some(Glsl::Fma) if self.modes.rounds_to_zero => false,
                        function => numbers(w[2]).and(function.and_then(glsl::direct)).is_some(),
                    }
                }
                set => !matches!(set, Item::Instructions(InstructionSet::Carried | InstructionSet::Trinary)),
            },
            op => (op == Spv::FDiv || arithmetic::direct(op).is_some()) && numbers(w[2]).and(numbers(w[3])).is_some(),
        })
    }

    /// Whether a function or private variable is split into fields.
    pub fn is_split(&self, pointer_type: TypeRef, id: u32) -> Result<bool> {
        Ok(self.types[self.pointee(pointer_type)?].is_plain && !self.module.is_marked(id, Marks::KEPT))
    }

    /// Makes an IR variable that stands for the module's variable `id`.
    pub fn keep_variable(&mut self, id: u32) -> Result<Item> {
        if let known @ Item::Variable(_) = self.items.entry(id).item {
            return Ok(known);
        }
        let declared = self.module.id(id);

        if declared.at as usize > self.module.first_function {
            self.shader.carried.locals.push((id, declared.ty));
        }
        Ok(Item::Variable(self.add_variable(Variable { space: Space::Interface, source: id, ..Variable::default() })))
    }

    /// A value that the module defines outside functions, and the IR cannot compute.
    pub fn global_value(&mut self, ty: TypeRef, id: u32) -> Result<Item> {
        let mut draft = Draft::new(Spv::Nop, self.types[ty].id, 0);
        draft.template.parts.push(Part::Word(id));
        let value = self.emit_pure(draft, ty);
        self.unpack_token(ty, value)
    }

    /// The value of a deferred instruction.
    pub fn materialize(&mut self, id: u32) -> Result<Value> {
        let ty = self.type_of(id)?;
        let item = self.item(id)?;
        let mut draft = Draft::new(Spv::CopyObject, self.types[ty].id, 0);
        draft.template.makes_handle = self.types[ty].holds_image;
        self.add_operand(&mut draft, id, item)?;
        Ok(self.emit_pure(draft, ty))
    }

    fn value_type(&self, ty: TypeRef) -> Type {
        if self.types[ty].is_leaf() { self.types[ty].leaf } else { Type::B32 }
    }

    fn intern(&mut self, template: Template) -> u32 {
        let templates = &mut self.shader.carried.templates;
        *self.template_indices.entry(template).or_insert_with_key(|template| {
            templates.push(template.clone());
            templates.len() as u32 - 1
        })
    }

    fn emit_pure(&mut self, draft: Draft, ty: TypeRef) -> Value {
        let index = self.intern(draft.template);
        let ty = self.value_type(ty);
        self.e.with_flags(Flags::empty(), |e| e.emit(Op::Opaque, ty, &draft.operands, index.into()))
    }

    /// Takes the token of a plain aggregate apart.
    fn unpack_token(&mut self, ty: TypeRef, value: Value) -> Result<Item> {
        if self.types[ty].is_leaf() || !self.types[ty].is_plain {
            return Ok(Item::Leaf(value));
        }
        self.charge_leaves(ty)?;
        let mut leaves = Values::new();
        self.extract_leaves(ty, value, &mut leaves)?;
        Ok(self.items.aggregate(&leaves))
    }

    fn extract_leaves(&mut self, ty: TypeRef, token: Value, leaves: &mut Values) -> Result<()> {
        if self.types[ty].is_leaf() {
            leaves.push(token);
            return Ok(());
        }
        (0..self.types[ty].length).try_for_each(|index| {
            let part = self.types.part(ty, index)?.0;
            let mut draft = Draft::structural(Spv::CompositeExtract, self.types[part].id);
            draft.push_value(self.types[ty].id, token);
            draft.template.parts.push(Part::Word(index));
            let value = self.emit_pure(draft, part);
            self.extract_leaves(part, value, leaves)
        })
    }

    fn pack_token(&mut self, ty: TypeRef, leaves: &[Value]) -> Result<Value> {
        if self.types[ty].is_leaf() {
            return Ok(self.e.expect(leaves[0], self.types[ty].leaf));
        }
        let mut draft = Draft::structural(Spv::CompositeConstruct, self.types[ty].id);
        for index in 0..self.types[ty].length {
            let (part, first) = self.types.part(ty, index)?;
            let value = self.pack_token(part, &leaves[first as usize..])?;
            draft.push_value(self.types[part].id, value);
        }
        Ok(self.emit_pure(draft, ty))
    }

    /// Emits an instruction as it is.
    fn opaque(&mut self, row: &Row, w: &[u32], depth: u8) -> Result<Value> {
        let ty = if row.has_type { self.type_named(w[1])? } else { TypeRef::VOID };
        let atomic_type = self.type_of_atomic(row.op, w);
        let ty = atomic_type.filter(|&wanted| self.has_other_signedness(w[2], wanted)).unwrap_or(ty);
        let mut draft = Draft::new(row.op, self.types[ty].id, depth);
        draft.template.makes_handle = self.types[ty].holds_image
            && matches!(row.op, Spv::Load | Spv::SampledImage | Spv::Image | Spv::CopyObject | Spv::CompositeExtract);
        self.add_operands(&mut draft, row, w, atomic_type)?;
        if row.has_result {
            let decorations = &mut draft.template.decorations;
            for (_, decoration) in self.module.each_decoration(self.words, w[2]) {
                decorations.extend([decoration.len() as u32].into_iter().chain(decoration.iter().copied()));
            }
            if self.inherits_non_uniform(row, w, draft.qualifiers) {
                decorations.extend([1, Decoration::NonUniform as u32]);
            }
        }
        let result = if row.has_result { self.value_type(ty) } else { Type::VOID };
        let has_path = matches!(draft.template.parts.first(), Some(Part::Pointer { .. }));
        let op = match self.effect_of(row.op, w) {
            // An untyped pointer may lead anywhere.
            Op::Load | Op::Store if !has_path => Op::OpaqueEffect,
            op => op,
        };
        let index = self.intern(draft.template);
        let immediate = match op {
            Op::Load | Op::Store => Access { offset: index, ..self.typed_access(op, w, draft.qualifiers)? }.pack(),
            _ => index.into(),
        };
        Ok(self.e.with_flags(Flags::empty(), |e| e.emit(op, result, &draft.operands, immediate)))
    }

    /// Vulkan looks for `NonUniform` on the pointer that an atomic operation is given, so that needs it from its image.
    fn inherits_non_uniform(&self, row: &Row, w: &[u32], of_pointer: Qualifiers) -> bool {
        row.op == Spv::ImageTexelPointer
            && of_pointer.contains(Qualifiers::NON_UNIFORM)
            && !self.module.is_marked(w[2], Marks::NON_UNIFORM)
    }

    fn add_operands(&mut self, draft: &mut Draft, row: &Row, w: &[u32], atomic_type: Option<TypeRef>) -> Result<()> {
        let interpolates = row.op == Spv::ExtInst && self.effect_of(row.op, w) == Op::OpaqueConvergent;
        each_operand(row, w, 1, |kind, words| {
            let id = words[0];
            if !is_id(kind) {
                draft.template.parts.extend(words.iter().map(|&word| Part::Word(word)));
            } else if let Some(wanted) = atomic_type
                && kind == OperandKind::IdRef
                && self.has_other_signedness(id, wanted)
            {
                draft.push_value(self.types[wanted].id, self.leaf(id)?);
            } else if interpolates
                && draft.template.parts.len() == 2
                && let Some((pointer, operands)) = self.place_of_input(id)?
            {
                draft.template.parts.push(pointer);
                draft.operands.extend(operands);
            } else {
                self.add_id(draft, id)?;
            }
            Ok(())
        })
    }

    fn add_id(&mut self, draft: &mut Draft, id: u32) -> Result<()> {
        let declared = self.module.id(id);
        if (1..self.module.first_function).contains(&(declared.at as usize)) && declared.root == 0 {
            draft.template.parts.push(Part::Word(id));
            return Ok(());
        }
        let item = self.item(id)?;
        self.add_operand(draft, id, item)
    }

    fn add_operand(&mut self, draft: &mut Draft, id: u32, item: Item) -> Result<()> {
        let ty = self.type_of(id)?;
        let info = self.types[ty];
        let value = match item {
            _ if matches!(info.kind, Kind::Pointer(..)) => return self.add_pointer(draft, id),
            Item::Leaf(value) => value,
            Item::Deferred(at) if draft.depth < MAX_DEFERRED => {
                let user = self.at;
                let (row, w) = self.fetch(at as usize)?;
                self.at = user;
                self.opaque(row, w, draft.depth + 1)?
            }
            Item::Deferred(_) => return Err(Error::limit(format!("an image comes through over {MAX_DEFERRED} steps"))),
            Item::Aggregate { .. } => {
                let leaves = self.leaves(id)?;
                self.pack_token(ty, &leaves)?
            }
            _ => return Err(is_not(id, "a value")),
        };
        draft.push_value(info.id, value);
        Ok(())
    }

    /// Adds a pointer as its base and the indices of all the chains that lead to it.
    fn add_pointer(&mut self, draft: &mut Draft, id: u32) -> Result<()> {
        let mut base = id;
        let mut indices = smallvec::SmallVec::<[u32; 8]>::new();
        let mut qualifiers = Qualifiers::empty();
        let mut non_uniform = self.module.is_marked(id, Marks::NON_UNIFORM);
        let mut links = 0;
        let root = loop {
            match self.item(base)? {
                Item::Deferred(at) if links < MAX_DEFERRED && indices.len() < MAX_DEFERRED.into() => {
                    let w = instruction_at(self.words, at as usize);
                    indices.insert_from_slice(0, &w[4..]);
                    non_uniform |= w[2..].iter().any(|&id| self.module.is_marked(id, Marks::NON_UNIFORM));
                    base = w[3];
                    links += 1;
                }
                Item::Variable(index) => {
                    let source = self.shader.variables[index as usize].source;
                    let decorations = self.module.decorations_of(self.words, source);
                    qualifiers = decorations.qualifiers;
                    // These change when the invocation is demoted, or reports a hit.
                    if [BuiltIn::HelperInvocation, BuiltIn::RayTmaxKHR]
                        .iter()
                        .any(|&it| decorations.builtin == Some(it as u32))
                    {
                        qualifiers |= Qualifiers::VOLATILE;
                    }
                    break self.e.variable(index);
                }
                Item::Leaf(value) => break value,
                Item::Pointer(index) => {
                    let source = self.privates.fields[self.items.pointers[index as usize].variable as usize].source;
                    self.module.mark(source, Marks::KEPT);
                    self.must_repeat = true;
                    break self.e.undef(Type::B32);
                }
                Item::Deferred(_) => return Err(Error::limit(format!("an access path has over {MAX_DEFERRED} steps"))),
                _ => return Err(is_not(id, "a pointer")),
            }
        };
        draft.operands.push(root);
        let mut ty = self.pointee(self.type_of(base)?)?;
        for &index in &indices {
            let index = self.leaf(index)?;
            draft.operands.push(index);
            qualifiers |= self.types[ty].qualifiers;
            ty = match (self.types[ty].kind, self.e.function().constant(index)) {
                (Kind::Struct, member) => {
                    let member = self.types.member(ty, member.map_or(u32::MAX, |member| member as u32))?;
                    qualifiers |= member.decorations.qualifiers;
                    member.ty
                }
                _ => self.types[ty].element,
            };
        }
        draft.qualifiers = qualifiers | self.types[ty].qualifiers;
        draft.qualifiers.set(Qualifiers::NON_UNIFORM, non_uniform);
        let steps = u8::try_from(indices.len()).map_err(|_| Error::limit("an access path has over 255 indices"))?;
        draft.template.parts.push(Part::Pointer {
            ty: self.module.id(id).ty,
            base: self.module.id(base).ty,
            steps,
            non_uniform,
        });
        Ok(())
    }

    /// What the optimizer is told about a load or store.
    fn typed_access(&self, op: Op, w: &[u32], qualifiers: Qualifiers) -> Result<Access> {
        let (pointer, mask) = if op == Op::Load { (w[3], w.get(4)) } else { (w[1], w.get(3)) };
        let Kind::Pointer(class, _) = self.types[self.type_of(pointer)?].kind else {
            return Err(is_not(pointer, "a pointer"));
        };
        let plain = MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
        // Even if it is read-only, what is aliased may be written under another name.
        let coherent = qualifiers.intersects(Qualifiers::COHERENT | Qualifiers::VOLATILE | Qualifiers::ALIASED)
            || mask.is_some_and(|mask| mask & !plain.bits() != 0);
        let (space, read_only) = match class {
            StorageClass::Uniform if !qualifiers.contains(Qualifiers::BUFFER_BLOCK) => (Space::Uniform, true),
            StorageClass::UniformConstant => (Space::Uniform, true),
            // Like a push constant, an input can be read on a path that did not ask for it.
            StorageClass::Input | StorageClass::PushConstant => (Space::Push, true),
            StorageClass::Workgroup => (Space::Shared, false),
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                (Space::Storage, qualifiers.contains(Qualifiers::NON_WRITABLE))
            }
            // An address may lead into any storage buffer.
            StorageClass::PhysicalStorageBuffer => (Space::Storage, false),
            _ => (Space::Interface, false),
        };
        Ok(Access { space, read_only: read_only && !coherent && op == Op::Load, coherent, ..Access::default() })
    }

    /// The op that makes the optimizer treat an instruction rightly.
    fn effect_of(&self, op: Spv, w: &[u32]) -> Op {
        let within = |first: Spv, last: Spv| (first..=last).contains(&op);
        match op {
            Spv::Load => Op::Load,
            Spv::Store => Op::Store,
            Spv::ExtInst if matches!(self.items.entry(w[3]).item, Item::Instructions(InstructionSet::Glsl)) => {
                match Glsl::from_u32(w[4]) {
                    Some(Glsl::Modf | Glsl::Frexp) | None => Op::OpaqueEffect,
                    Some(Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset) => {
                        Op::OpaqueConvergent
                    }
                    _ => Op::Opaque,
                }
            }
            Spv::Undef | Spv::CopyLogical | Spv::Image => Op::Opaque,
            Spv::ImageRead | Spv::ImageWrite => Op::OpaqueEffect,
            // Those that are not truly convergent must still not run where the source skips them.
            Spv::ArrayLength | Spv::ImageTexelPointer | Spv::PtrAccessChain => Op::OpaqueConvergent,
            Spv::VectorExtractDynamic | Spv::VectorInsertDynamic => Op::OpaqueConvergent,
            Spv::ConvertFToU | Spv::ConvertFToS => Op::OpaqueConvergent,
            _ if within(Spv::SampledImage, Spv::ImageQuerySamples)
                || within(Spv::UDiv, Spv::SDiv)
                || within(Spv::UMod, Spv::SMod) =>
            {
                Op::OpaqueConvergent
            }
            _ if within(Spv::DPdx, Spv::FwidthCoarse)
                || within(Spv::GroupNonUniformElect, Spv::GroupNonUniformQuadSwap) =>
            {
                Op::OpaqueConvergent
            }
            _ if within(Spv::VectorShuffle, Spv::BitCount) || within(Spv::SDot, Spv::SUDotAccSat) => Op::Opaque,
            _ => Op::OpaqueEffect,
        }
    }
}
