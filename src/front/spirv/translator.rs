//! The state of one walk over an entry point, and the dispatch on opcodes.

use spirv::{FPFastMathMode, Op as Spv};

use super::carry::TemplateIndices;
use super::emitter::Emitter;
use super::flow::Flow;
use super::globals::Modes;
use super::image::dense_twin;
use super::interface::Interface;
use super::item::{InstructionSet, Item, Items, is_not};
use super::module::{Marks, Module};
use super::private::Privates;
use super::query::is_about_query;
use super::types::{Number, TypeRef, Types};
use super::{Options, Reader};
use crate::ir::{Builder, Flags, Form, Location, Op, Shader, Type, Value};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::debug_info::{DEBUG_FUNCTION_DEFINITION, DEBUG_LINE, DEBUG_NO_LINE, DEBUG_SOURCE};
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::{Grammar, Row};
use crate::support::spirv::{instruction_at, place};

/// The instructions that may be read and made for one entry point, with calls inlined. An
/// instruction on an aggregate counts once for each leaf.
pub const MAX_WORK: u64 = 2_000_000;

pub struct Translator<'a> {
    pub words: &'a [u32],
    pub options: &'a Options<'a>,
    pub grammar: Grammar,
    pub e: Emitter<'a>,
    pub shader: &'a mut Shader,
    pub module: &'a mut Module,
    pub types: &'a mut Types,
    pub items: &'a mut Items,
    pub privates: &'a mut Privates,
    pub interface: &'a mut Interface,
    pub flow: &'a mut Flow,
    pub template_indices: &'a mut TemplateIndices,
    pub modes: Modes,
    /// The word offset of the instruction in hand.
    pub at: usize,
    pub work: u64,
    /// Something was learnt too late, so this walk's output is void.
    pub must_repeat: bool,
}

#[cold]
fn too_large() -> Error {
    Error::limit(format!("the shader has over {MAX_WORK} instructions after inlining"))
}

/// The permissions that an `FPFastMathMode` grants.
pub fn fast_math_flags(mode: u32) -> Flags {
    let mode = FPFastMathMode::from_bits_truncate(mode);
    let grants = [
        (FPFastMathMode::NOT_NAN, Flags::NO_NAN),
        (FPFastMathMode::NOT_INF, Flags::NO_INFINITY),
        (FPFastMathMode::NSZ, Flags::NO_SIGNED_ZERO),
        (FPFastMathMode::ALLOW_CONTRACT, Flags::CONTRACT),
        (FPFastMathMode::ALLOW_TRANSFORM, Flags::REASSOCIATE),
    ];
    let granted = grants.into_iter().filter(|&(bit, _)| mode.intersects(bit | FPFastMathMode::FAST));
    granted.fold(Flags::ANY_DENORMAL, |flags, (_, flag)| flags | flag)
}

impl<'a> Translator<'a> {
    pub fn new(
        reader: &'a mut Reader,
        words: &'a [u32],
        options: &'a Options,
        builder: &'a mut Builder,
        shader: &'a mut Shader,
        work: u64,
    ) -> Self {
        let Reader { module, types, items, privates, interface, flow, template_indices } = reader;
        template_indices.clear();
        types.clear();
        items.clear(module.id_count());
        privates.clear();
        interface.clear();
        flow.clear();
        let grammar = Grammar::get();
        let e = Emitter::new(builder);
        let modes = Modes::default();
        let at = 0;
        let must_repeat = false;
        Self {
            words,
            options,
            grammar,
            e,
            shader,
            module,
            types,
            items,
            privates,
            interface,
            flow,
            template_indices,
            modes,
            at,
            work,
            must_repeat,
        }
    }

    pub fn entry_point(&mut self, at: usize) -> Result<()> {
        self.at = at;
        self.e.location = Location::default();
        let entry = instruction_at(self.words, at);
        let mut translate = || {
            self.read_globals(entry)?;
            if self.must_repeat {
                return Ok(());
            }
            self.at = at;
            self.shader.carried.entry_point = at;
            self.read_function(entry[2])?;
            self.end_tracing();
            self.end_interface();
            require(!self.e.mistyped, "operands do not fit each other")
        };
        translate().map_err(|error| {
            let error = place(error, self.words, self.at);
            match self.shader.describe(self.e.location) {
                Some(line) => error.at(line),
                None => error,
            }
        })
    }

    #[inline]
    pub fn form(&self) -> Form {
        self.options.form
    }

    #[inline(always)]
    pub fn charge(&mut self, work: u32) -> Result<()> {
        crate::support::work::spend(work as usize);
        self.work += u64::from(work);
        if self.work + self.e.function().len() as u64 > MAX_WORK {
            return Err(too_large());
        }
        Ok(())
    }

    /// The instruction at `at`, which becomes the one in hand.
    #[inline(always)]
    pub fn fetch(&mut self, at: usize) -> Result<(&'static Row, &'a [u32])> {
        let (row, w) = self.peek(at)?;
        self.charge(1 + w.len() as u32 / 16)?;
        Ok((row, w))
    }

    /// The same, for a caller that does not read all its words.
    #[inline]
    pub fn peek(&mut self, at: usize) -> Result<(&'static Row, &'a [u32])> {
        let row = self.words.get(at).and_then(|&word| self.grammar.row(word));
        let row = row.ok_or_else(|| Error::invalid("the module is truncated"))?;
        let w = instruction_at(self.words, at);
        self.at = at;
        Ok((row, w))
    }

    /// Translates an instruction that is not control flow.
    #[inline(always)]
    pub fn instruction(&mut self, row: &Row, w: &'a [u32]) -> Result<()> {
        if grammar::is_mixed_dot(w[0]) {
            return self.mixed_dot(w);
        }
        if self.types.points_to_local_image && self.handle(row, w)? {
            return Ok(());
        }
        if self.form() == Form::Vector && self.carry(row, w)? {
            return Ok(());
        }
        if !(row.has_type && row.has_result) {
            self.statement(row.op, &w[1..])?;
            return require(!self.e.mistyped, "its operands do not fit each other");
        }
        let ty = self.type_named(w[1])?;
        let id = w[2];
        self.e.flags = self.flags_of(id);
        if self.modes.folds_zeros && self.e.flags.contains(Flags::CONTRACT) && self.has_zero_operand(row.op, w) {
            self.e.flags |= Flags::NO_SIGNED_ZERO | Flags::NO_NAN | Flags::NO_INFINITY;
        }
        // One in three instructions is a load.
        let item = match row.op {
            Spv::Load => self.load_instruction(id, &w[3..])?,
            op => self.expression(op, ty, id, &w[3..])?,
        };
        self.define(id, ty, item)
    }

    #[inline(always)]
    pub fn flags_of(&self, id: u32) -> Flags {
        let marks = self.module.id(id).marks;
        let mut flags = self.modes.float_flags;
        if marks.contains(Marks::FAST_MATH) {
            flags = self.fast_math_of(id) & (flags | !Flags::ANY_DENORMAL);
        }
        if marks.contains(Marks::EXACT) || self.options.exact_float {
            flags = Flags::empty();
        }
        if marks.contains(Marks::RELAXED) {
            flags |= if self.form() == Form::Vector { self.relaxed_flag(id) } else { Flags::RELAXED };
        }
        flags
    }

    #[cold]
    fn fast_math_of(&self, id: u32) -> Flags {
        fast_math_flags(self.module.decorations_of(self.words, id).fast_math)
    }

    /// SPIR-V output must give a relaxed integer the signedness that it had.
    #[inline(never)]
    fn relaxed_flag(&self, id: u32) -> Flags {
        match self.type_of(id).map(|ty| self.types[ty].number) {
            Ok(Number::Signed) => Flags::RELAXED_SIGNED,
            Ok(Number::Unsigned) => Flags::RELAXED_UNSIGNED,
            _ => Flags::RELAXED,
        }
    }

    /// Whether an instruction adds, subtracts or multiplies by zero, and has no `FPFastMathMode` of its own.
    fn has_zero_operand(&self, op: Spv, w: &[u32]) -> bool {
        let is_zero = |&id: &u32| match self.items.entry(id).item {
            Item::Leaf(value) => self.e.function().constant(value) == Some(0),
            _ => false,
        };
        matches!(op, Spv::FAdd | Spv::FSub | Spv::FMul | Spv::VectorTimesScalar)
            && w[3..].iter().any(is_zero)
            && !self.module.is_marked(w[2], Marks::FAST_MATH)
    }

    /// An instruction with a result. `w` are the operands after it.
    pub fn expression(&mut self, op: Spv, ty: TypeRef, id: u32, w: &'a [u32]) -> Result<Item> {
        let within = |first: Spv, last: Spv| (first..=last).contains(&op);
        match op {
            Spv::Load => self.load_instruction(id, w),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(id, w[0], None, &w[1..]),
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => self.access_chain(id, w[0], Some(w[1]), &w[2..]),
            Spv::Variable => self.declare_private(ty, id, w),
            Spv::CompositeExtract => self.composite_extract(ty, w[0], &w[1..]),
            Spv::CompositeInsert => self.composite_insert(w[0], w[1], &w[2..]),
            Spv::CompositeConstruct => self.composite_construct(ty, w),
            Spv::CompositeConstructReplicateEXT => self.replicate(ty, w[0]),
            Spv::VectorShuffle => self.shuffle(w).map(Item::Leaf),
            Spv::CopyObject | Spv::CopyLogical | Spv::ExpectKHR => self.copy(id, w[0]),
            Spv::Select => self.select(ty, w),
            Spv::Undef => self.filled(ty, |e, leaf| e.undef(leaf)),
            Spv::Phi => self.phi(ty, id),
            Spv::ReadClockKHR => self.read_clock(ty, w[0]).map(Item::Leaf),
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => self.extended(ty, w),
            Spv::ArrayLength => self.runtime_array_length(w[0], w[1]).map(Item::Leaf),
            Spv::CooperativeMatrixLoadKHR => self.load_matrix(ty, w).map(Item::Leaf),
            Spv::CooperativeMatrixMulAddKHR => self.multiply_matrices(ty, w).map(Item::Leaf),
            Spv::CooperativeMatrixLengthKHR => {
                let length = self.types[self.type_named(w[0])?].length;
                Ok(Item::Leaf(self.e.u32(length)))
            }
            Spv::MatrixTimesScalar if self.types[ty].matrix.is_some() => {
                let op = if self.types[ty].number == Number::Float { Op::Fmul } else { Op::Imul };
                self.operands::<2>(w).map(|factors| Item::Leaf(self.e.op(op, &factors)))
            }
            Spv::ReportIntersectionKHR => self.report_intersection(w).map(Item::Leaf),
            Spv::ConvertUToAccelerationStructureKHR => self.structure_at(w).map(Item::Leaf),
            _ if is_about_query(op) => self.query_expression(op, ty, w),
            Spv::Transpose | Spv::OuterProduct => self.matrix(op, ty, w),
            _ if within(Spv::MatrixTimesScalar, Spv::MatrixTimesMatrix) => self.matrix(op, ty, w),
            _ if within(Spv::IAddCarry, Spv::SMulExtended) => self.extended_arithmetic(op, w),
            _ if within(Spv::SampledImage, Spv::ImageQuerySamples) || op == Spv::ImageTexelPointer => {
                self.image(op, ty, id, w)
            }
            Spv::ImageSparseTexelsResident => {
                self.leaf(w[0]).map(|code| Item::Leaf(self.e.op_constant(Op::Ieq, code, 0)))
            }
            _ if dense_twin(op).is_some() => self.image(op, ty, id, w),
            Spv::PtrEqual | Spv::PtrNotEqual | Spv::PtrDiff => self.compare_pointers(op, ty, w).map(Item::Leaf),
            _ if within(Spv::AtomicLoad, Spv::AtomicXor) => self.atomic(op, w).map(Item::Leaf),
            Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT => self.atomic(op, w).map(Item::Leaf),
            _ => self.arithmetic(op, ty, id, w).map(Item::Leaf),
        }
    }

    /// An instruction without a result.
    fn statement(&mut self, op: Spv, w: &'a [u32]) -> Result<()> {
        match op {
            Spv::Store => self.store_instruction(w),
            Spv::Line => self.line(w[0], w[0], w[1]),
            Spv::NoLine => {
                self.e.location = Location::default();
                Ok(())
            }
            Spv::CopyMemory => self.copy_memory(w),
            Spv::CooperativeMatrixStoreKHR => self.store_matrix(w),
            Spv::AtomicStore => self.atomic(op, w).map(drop),
            Spv::ImageWrite => self.image(op, TypeRef::VOID, 0, w).map(drop),
            Spv::ControlBarrier => self.barrier(Some(w[0]), w[1], w[2]),
            Spv::MemoryBarrier => self.barrier(None, w[0], w[1]),
            Spv::DemoteToHelperInvocation => self.discard(Op::Demote),
            Spv::EmitVertex | Spv::EndPrimitive | Spv::EmitStreamVertex | Spv::EndStreamPrimitive => {
                self.emit_geometry(op, w)
            }
            Spv::SetMeshOutputsEXT | Spv::EmitMeshTasksEXT => self.emit_mesh(op, w),
            Spv::BeginInvocationInterlockEXT | Spv::EndInvocationInterlockEXT => self.interlock(),
            Spv::TraceRayKHR => self.trace_ray(w),
            Spv::ExecuteCallableKHR => self.execute_callable(w),
            _ if is_about_query(op) => self.query_statement(op, w),
            Spv::Nop | Spv::AssumeTrueKHR | Spv::LifetimeStart | Spv::LifetimeStop => Ok(()),
            _ => Err(Error::unsupported("this target lacks the instruction")),
        }
    }

    fn read_clock(&mut self, ty: TypeRef, scope: u32) -> Result<Value> {
        let scope = self.scope(scope)?;
        let time = self.e.emit(Op::Clock, Type::B64, &[], scope as u64);
        if self.types[ty].leaf == Type::B64 {
            return Ok(time);
        }
        let halves = [self.e.convert(Op::U2u, 32, time), self.e.op(Op::HighHalf, &[time])];
        Ok(self.e.vector(&halves))
    }

    fn extended(&mut self, ty: TypeRef, w: &'a [u32]) -> Result<Item> {
        match self.items.entry(w[0]).item {
            Item::Instructions(InstructionSet::Glsl) if self.is_hlsl_function(w[1], &w[2..]) => {
                self.hlsl_function(w[1], &w[2..]).map(Item::Leaf)
            }
            Item::Instructions(InstructionSet::Glsl) => self.glsl(ty, w[1], &w[2..]),
            Item::Instructions(InstructionSet::Trinary) => self.trinary(w[1], &w[2..]).map(Item::Leaf),
            Item::Instructions(InstructionSet::NonSemantic) => Ok(Item::None),
            Item::Instructions(InstructionSet::Lines) => self.debug_line(&w[1..]).map(|()| Item::None),
            _ => match self.module.definition(self.words, w[0], Spv::ExtInstImport) {
                Some(import) => {
                    Err(Error::unsupported(format!("the instruction set {}", grammar::string(&import[2..]))))
                }
                None => Err(is_not(w[0], "an instruction set")),
            },
        }
    }

    /// A line that cannot be made out is unknown, since debug information must never stop a shader.
    fn debug_line(&mut self, w: &[u32]) -> Result<()> {
        let definition = |id, op| self.module.definition(self.words, id, op);
        let (source, line) = match *w {
            [DEBUG_LINE, source, line, ..] => (definition(source, Spv::ExtInst), definition(line, Spv::Constant)),
            [DEBUG_NO_LINE] => (None, None),
            [DEBUG_FUNCTION_DEFINITION, described, function] if function == self.shader.carried.function[2] => {
                let is_global = (self.module.id(described).at as usize) < self.module.first_function;
                let is_described =
                    is_global && self.form() == Form::Vector && definition(described, Spv::ExtInst).is_some();
                self.shader.carried.debug_function = is_described.then_some(described);
                return Ok(());
            }
            _ => return Ok(()),
        };
        match source.zip(line) {
            Some((&[_, _, source, _, DEBUG_SOURCE, file, ..], &[_, _, _, line]))
                if definition(file, Spv::String).is_some() =>
            {
                self.line(if self.form() == Form::Vector { source } else { file }, file, line)
            }
            _ => {
                self.e.location = Location::default();
                Ok(())
            }
        }
    }

    /// `source` is the id that the writer is to name the file by, and `string` has its name.
    fn line(&mut self, source: u32, string: u32, line: u32) -> Result<()> {
        let file = match self.items.entry(source).item {
            Item::File(file) => file,
            _ => {
                let name = self
                    .module
                    .definition(self.words, string, Spv::String)
                    .ok_or_else(|| is_not(string, "a string"))?;
                let file = self.shader.files.len() as u32;
                self.shader.files.push(grammar::string(&name[2..]));
                if self.form() == Form::Vector {
                    self.shader.carried.files.push(source);
                }
                self.items.entry_mut(source).item = Item::File(file);
                file
            }
        };
        self.e.location = Location::new(file, line);
        Ok(())
    }
}
