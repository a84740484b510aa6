//! What stands outside functions: execution modes, constants and variables.

use spirv::{BuiltIn, Capability, Dim, ExecutionMode, Op as Spv, StorageClass};

use super::decoration::Qualifiers;
use super::item::{InstructionSet, Item, is_not};
use super::module::Marks;
use super::pointer::{Pointer, Root};
use super::tracing::Tracing;
use super::translator::{Translator, fast_math_flags};
use super::types::{Kind, Number, TypeInfo, TypeRef};
use crate::ir::{Denormals, Flags, Form, Primitives, Space, Stage, Variable, float};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::Row;
use crate::support::spirv::instruction_at;
use crate::support::spirv::operands::{each_id, takes_only_ids};

/// What the entry point's execution modes say, beyond what the shader keeps.
#[derive(Default)]
pub struct Modes {
    /// The permissions of an instruction with no decoration.
    pub float_flags: Flags,
    pub integer_pixel_centers: bool,
    pub rounds_to_zero: bool,
    /// Whether a workgroup takes derivatives, and whether in squares of invocations and not in rows.
    pub has_derivatives: bool,
    pub has_square_quads: bool,
    pub has_payload: bool,
    pub tracing: Tracing,

    /// Whether the vector form may drop a zero from a sum, and take a product with zero to be zero.
    pub folds_zeros: bool,
    /// The float types that have an `FPFastMathDefault`.
    fast_math_types: Vec<u32>,
    /// The one variable that all explicitly laid out shared blocks are views of.
    pub shared_blocks: Option<u32>,
}

/// What the vector form permits unless the module grants more. Its output runs on every vendor's driver, so it is
/// no looser than spirv-opt: that fuses nothing, but without `CONTRACT` the writer would forbid the driver to.
const CAUTIOUS: Flags = Flags::CONTRACT.union(Flags::ANY_DENORMAL);

impl<'a> Translator<'a> {
    /// Starts the shader and the builder, and reads all that the entry point's function can name.
    pub fn read_globals(&mut self, entry: &[u32]) -> Result<()> {
        let stage = super::stage(entry[1])?;
        if self.form() == Form::Scalar && self.module.declares(Capability::RayTracingNV) {
            return Err(Error::unsupported("NVIDIA's own ray tracing"));
        } else if self.form() == Form::Scalar && self.module.declares(Capability::MeshShadingNV) {
            return Err(Error::unsupported("NVIDIA's own task and mesh shaders"));
        }
        self.shader.primitives = Primitives { invocations: (stage == Stage::Geometry).into(), ..Primitives::default() };
        self.modes.has_derivatives = stage == Stage::Fragment;

        self.shader.variables.clear();
        self.shader.files.clear();
        self.shader.carried.clear();
        self.shader.has_matrices = false;
        (self.shader.stage, self.shader.form, self.shader.workgroup_size) = (stage, self.form(), [1; 3]);
        self.shader.denormals = Denormals::FLUSH_32;
        self.modes.float_flags = Flags::FAST_FLOAT;
        self.each_mode(entry[2], Self::float_mode)?;
        self.e.start(self.shader, (self.words.len() - self.module.first_function) / 3);
        let interface = &entry[3 + grammar::string_words(&entry[3..])..];
        let mut workgroup_size = None;
        for index in 0..self.module.globals.len() {
            let (row, w) = self.fetch(self.module.globals[index] as usize)?;
            self.global(row, w)?;
            if matches!(row.op, Spv::ConstantComposite | Spv::SpecConstantComposite)
                && self.module.decorations_of(self.words, w[2]).builtin == Some(BuiltIn::WorkgroupSize as u32)
            {
                workgroup_size = Some(&w[3..]);
            }
        }
        if self.form() == Form::Scalar && !matches!(stage, Stage::Vertex | Stage::Fragment | Stage::Compute) {
            self.each_mode(entry[2], Self::primitive_mode)?;
            self.count_clip_distances(interface)?;
        }
        // After the constants, since the one that a variable always holds may be declared later than it is.
        for index in 0..self.module.variables.len() {
            let (_, w) = self.fetch(self.module.variables[index] as usize)?;
            self.items.entry_mut(w[2]).item = self.declare_global(self.type_named(w[1])?, w[2], &w[3..], interface)?;
        }
        self.each_mode(entry[2], Self::mode_with_ids)?;
        if let Some(ids) = workgroup_size {
            self.set_workgroup_size(ids)?;
        }
        require(!self.shader.workgroup_size.contains(&0), "the workgroup is empty")?;
        if self.form() == Form::Scalar {
            self.shader.check_primitives()?;
            self.begin_primitives();
            self.settle_matrix_layout()?;
            if !self.must_repeat {
                self.begin_tracing();
            }
            return self.zero_shared_memory();
        }
        self.limit_float_flags();
        let function = self
            .module
            .definition(self.words, entry[2], Spv::Function)
            .ok_or_else(|| is_not(entry[2], "a function"))?;
        let carried = &mut self.shader.carried;
        carried.globals.extend_from_slice(&self.words[..self.module.first_function]);
        carried.functions.extend_from_slice(&self.words[self.module.first_function..]);
        carried.has_fast_math = self.module.has_fast_math;
        carried.function.copy_from_slice(&function[..5]);
        carried.float_flags = self.modes.float_flags;
        Ok(())
    }

    /// Takes from the vector form's default what the module has not granted in so many words.
    fn limit_float_flags(&mut self) {
        if self.modes.fast_math_types.is_empty() {
            self.modes.folds_zeros = self.modes.float_flags == Flags::FAST_FLOAT;
            self.modes.float_flags &= CAUTIOUS;
            return;
        }
        let mut globals = self.module.globals.iter().map(|&at| instruction_at(self.words, at as usize));
        // Once any type has a default, a type without one has no permissions.
        if globals.any(|w| w[0] & 0xffff == Spv::TypeFloat as u32 && !self.modes.fast_math_types.contains(&w[1])) {
            self.modes.float_flags &= Flags::ANY_DENORMAL;
        }
    }

    fn each_mode(&mut self, function: u32, read: fn(&mut Self, ExecutionMode, &[u32]) -> Result<()>) -> Result<()> {
        for index in 0..self.module.execution_modes.len() {
            let (_, w) = self.fetch(self.module.execution_modes[index] as usize)?;
            if w[1] == function {
                let mode = ExecutionMode::from_u32(w[2])
                    .ok_or_else(|| Error::unsupported(format!("execution mode {}", w[2])))?;
                read(self, mode, &w[3..])?;
            }
        }
        Ok(())
    }

    /// A mode for one width takes permissions from all, which is never wrong.
    fn float_mode(&mut self, mode: ExecutionMode, operands: &[u32]) -> Result<()> {
        let width = operands.first().map_or(0, |&width| width as u8 & (16 | 32 | 64));
        match mode {
            ExecutionMode::DenormPreserve | ExecutionMode::DenormFlushToZero => {
                let others = self.shader.denormals.0 & !width;
                self.shader.denormals.0 = if mode == ExecutionMode::DenormPreserve { others } else { others | width };
                self.modes.float_flags -= Flags::ANY_DENORMAL;
            }
            ExecutionMode::SignedZeroInfNanPreserve => self.modes.float_flags &= Flags::CONTRACT | Flags::ANY_DENORMAL,
            ExecutionMode::ContractionOff => self.modes.float_flags -= Flags::CONTRACT | Flags::REASSOCIATE,
            ExecutionMode::PixelCenterInteger => self.modes.integer_pixel_centers = true,
            ExecutionMode::RoundingModeRTZ if self.form() == Form::Vector => {
                (self.modes.float_flags, self.modes.rounds_to_zero) = (Flags::empty(), true)
            }
            ExecutionMode::RoundingModeRTZ => return Err(Error::unsupported("rounding toward zero as a mode")),
            ExecutionMode::DerivativeGroupQuadsKHR | ExecutionMode::DerivativeGroupLinearKHR => {
                self.modes.has_derivatives = true;
                self.modes.has_square_quads = mode == ExecutionMode::DerivativeGroupQuadsKHR;
            }
            _ => {}
        }
        Ok(())
    }

    fn mode_with_ids(&mut self, mode: ExecutionMode, operands: &[u32]) -> Result<()> {
        match (mode, operands) {
            (ExecutionMode::LocalSize, &[x, y, z]) => self.shader.workgroup_size = [x, y, z],
            (ExecutionMode::LocalSizeId, _) => self.set_workgroup_size(operands)?,
            (ExecutionMode::FPFastMathDefault, &[ty, mask]) => {
                self.modes.fast_math_types.push(ty);
                // A specialization constant may come to grant nothing.
                let is_open = self.form() == Form::Vector && self.literal(mask).is_err();
                let mode = if is_open { 0 } else { self.literal(mask)? };
                self.modes.float_flags &= fast_math_flags(mode);
            }
            _ => {}
        }
        Ok(())
    }

    fn set_workgroup_size(&mut self, ids: &[u32]) -> Result<()> {
        let sizes = self.operands::<3>(ids)?;
        // In the vector form a size may still be open.
        self.shader.workgroup_size = sizes.map(|size| self.e.function().constant(size).unwrap_or(1) as u32);
        Ok(())
    }

    fn global(&mut self, row: &Row, w: &'a [u32]) -> Result<()> {
        if !row.has_type {
            self.items.entry_mut(w[1]).item = match row.op {
                Spv::ExtInstImport => Item::Instructions(match grammar::string(&w[2..]).as_str() {
                    "GLSL.std.450" => InstructionSet::Glsl,
                    "SPV_AMD_shader_trinary_minmax" => InstructionSet::Trinary,
                    name if crate::support::spirv::debug_info::is_debug_info(name) => InstructionSet::Lines,
                    name if name.contains("DebugInfo") => InstructionSet::NonSemantic,
                    name if name.starts_with("NonSemantic.") && self.form() == Form::Scalar => {
                        InstructionSet::NonSemantic
                    }
                    name if takes_only_ids(name) => InstructionSet::Carried,
                    _ => InstructionSet::Other,
                }),
                op => self.declare_type(op, w[1], &w[2..])?,
            };
            return Ok(());
        }
        let ty = self.type_named(w[1])?;
        let id = w[2];
        let operands = &w[3..];
        let item = match row.op {
            _ if self.form() == Form::Vector && !self.types[ty].is_plain => self.global_value(ty, id)?,
            Spv::SpecConstantOp if self.form() == Form::Vector => self.open_operation(ty, row, w)?,
            Spv::Constant | Spv::SpecConstant => {
                let high = operands.get(1).copied().unwrap_or(0);
                self.scalar_constant(row.op, ty, id, u64::from(operands[0]) | u64::from(high) << 32)?
            }
            Spv::ConstantTrue | Spv::SpecConstantTrue => self.scalar_constant(row.op, ty, id, 1)?,
            Spv::ConstantFalse | Spv::SpecConstantFalse => self.scalar_constant(row.op, ty, id, 0)?,
            Spv::ConstantComposite | Spv::SpecConstantComposite => self.composite_construct(ty, operands)?,
            Spv::ConstantCompositeReplicateEXT | Spv::SpecConstantCompositeReplicateEXT => {
                self.replicate(ty, operands[0])?
            }
            // Nothing is made of these until they are used, as one may be all of shared memory.
            Spv::ConstantNull | Spv::Undef if !self.types[ty].is_leaf() => Item::None,
            Spv::ConstantNull => self.filled(ty, |e, leaf| e.constant(leaf, 0))?,
            Spv::Undef => self.filled(ty, |e, leaf| e.undef(leaf))?,
            Spv::SpecConstantOp => self.specialized_operation(ty, id, operands)?,
            _ if self.form() == Form::Vector => self.global_value(ty, id)?,
            _ => return Err(Error::unsupported("this target lacks the instruction")),
        };
        self.define(id, ty, item)
    }

    fn scalar_constant(&mut self, op: Spv, ty: TypeRef, id: u32, default: u64) -> Result<Item> {
        let info = self.types[ty];
        require(info.kind == Kind::Scalar, "its type must be a scalar")?;
        let mut bits = default;
        if op >= Spv::SpecConstantTrue
            && let Some(spec_id) = self.module.decorations_of(self.words, id).spec_id
        {
            let Some((_, text)) = self.options.specialization.iter().rfind(|(given, _)| *given == spec_id) else {
                let is_open = self.form() == Form::Vector;
                return if is_open {
                    self.global_value(ty, id)
                } else {
                    Ok(Item::Leaf(self.e.constant(info.leaf, bits)))
                };
            };
            bits = parse_constant(text.trim(), &info).ok_or_else(|| {
                let kind = ["a boolean", "an unsigned integer", "an integer", "a float"][info.number as usize];
                Error::invalid(format!("specialization constant {spec_id} is {kind}, which `{text}` does not fit"))
            })?;
            if self.form() == Form::Vector {
                self.shader.carried.specialized.push((id, bits));
            }
        }
        Ok(Item::Leaf(self.e.constant(info.leaf, bits)))
    }

    /// An `OpSpecConstantOp` in the vector form, which stays as it is unless it has one value.
    fn open_operation(&mut self, ty: TypeRef, row: &Row, w: &'a [u32]) -> Result<Item> {
        let id = w[2];
        let mut are_numbers = true;
        each_id(row, w, |operand| {
            // The first is the result's type. Any other type is what `OpCooperativeMatrixLengthKHR` asks about.
            are_numbers &= operand == w[1] || self.type_of(operand).is_ok_and(|ty| self.types[ty].is_plain);
        })?;
        if are_numbers
            && !(self.modes.rounds_to_zero && w[3] == Spv::FConvert as u32)
            && let item @ Item::Leaf(value) = self.specialized_operation(ty, id, &w[3..])?
            && self.e.function().constant(value).is_some()
        {
            return Ok(item);
        }
        self.global_value(ty, id)
    }

    fn specialized_operation(&mut self, ty: TypeRef, id: u32, w: &'a [u32]) -> Result<Item> {
        let is_constant_operation = |row: &&Row| {
            let computes = row.op == Spv::CooperativeMatrixLengthKHR
                || (Spv::VectorShuffle..=Spv::CompositeInsert).contains(&row.op)
                || (Spv::ConvertFToU..=Spv::Not).contains(&row.op);
            computes && w.len() + 2 >= row.least_words.into()
        };
        let row = self.grammar.row(w[0]).filter(is_constant_operation);
        let op = row.ok_or_else(|| Error::invalid("its operation is not one for constants"))?.op;
        self.e.flags = Flags::empty();
        self.expression(op, ty, id, &w[1..])
    }

    /// The type that a variable of the pointer type `ty` holds.
    pub fn pointee(&self, ty: TypeRef) -> Result<TypeRef> {
        match self.types[ty].kind {
            Kind::Pointer(_, pointee) => self.type_named(pointee),
            _ => Err(is_not(self.types[ty].id, "a pointer type")),
        }
    }

    pub fn add_variable(&mut self, variable: Variable) -> u32 {
        self.shader.variables.push(variable);
        self.shader.variables.len() as u32 - 1
    }

    fn declare_global(&mut self, ty: TypeRef, id: u32, w: &[u32], interface: &[u32]) -> Result<Item> {
        let class =
            StorageClass::from_u32(w[0]).ok_or_else(|| Error::unsupported(format!("the storage class {}", w[0])))?;
        match class {
            StorageClass::Private if let Some(traced) = self.declare_traced(ty, id)? => Ok(traced),
            StorageClass::Private if self.form() == Form::Scalar || self.is_split(ty, id)? => {
                self.declare_private(ty, id, w)
            }
            _ if self.form() == Form::Vector => Ok(Item::None),
            StorageClass::Input | StorageClass::Output if interface.contains(&id) => {
                match self.varying_space(ty, id, class)? {
                    Some(space) => self.declare_varyings(ty, id, space, w.get(1).copied()),
                    None => self.declare_interface(ty, id, w),
                }
            }
            StorageClass::TaskPayloadWorkgroupEXT => {
                self.modes.has_payload = true;
                Ok(Item::None)
            }
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                self.declare_resource(ty, id, class)
            }
            _ if self.shader.stage.traces_rays() && interface.contains(&id) => self.declare_ray_data(ty, id, class),
            _ => Ok(Item::None),
        }
    }

    /// Declares what takes room or time only if it is used.
    #[cold]
    pub fn declare_late(&mut self, id: u32) -> Result<Item> {
        let at = self.module.id(id).at as usize;
        if at == 0 || at >= self.module.first_function {
            let is_code =
                [Spv::Function, Spv::Label].iter().any(|&op| self.module.definition(self.words, id, op).is_some());
            return Err(match self.form() {
                Form::Vector if is_code => Error::unsupported("a function or a block as an operand"),
                _ => is_not(id, "defined before its use"),
            });
        }
        let w = instruction_at(self.words, at);
        let ty = self.type_of(id)?;
        let item = match Spv::from_u32(w[0] & 0xffff) {
            Some(Spv::ConstantNull) => self.filled(ty, |e, leaf| e.constant(leaf, 0))?,
            Some(Spv::Undef) => self.filled(ty, |e, leaf| e.undef(leaf))?,
            Some(Spv::Variable) if self.form() == Form::Vector => self.keep_variable(id)?,
            Some(Spv::Variable) => match StorageClass::from_u32(w[3]) {
                Some(StorageClass::Workgroup) => self.declare_memory(ty, id, Space::Shared)?,
                Some(StorageClass::PushConstant) => self.declare_memory(ty, id, Space::Push)?,
                Some(StorageClass::TaskPayloadWorkgroupEXT) => self.declare_memory(ty, id, Space::Payload)?,
                Some(StorageClass::Input | StorageClass::Output) => {
                    return Err(is_not(id, "in the entry point's interface"));
                }
                class => {
                    return Err(Error::unsupported(format!(
                        "%{id} is a variable of the class {:?}",
                        class.unwrap_or(StorageClass::Generic)
                    )));
                }
            },
            _ => return Err(is_not(id, "a value")),
        };
        self.items.entry_mut(id).item = item;
        Ok(item)
    }

    fn declare_memory(&mut self, ty: TypeRef, id: u32, space: Space) -> Result<Item> {
        let ty = self.pointee(ty)?;
        let TypeInfo { size, qualifiers, .. } = self.types[ty];
        let aliases = qualifiers.contains(Qualifiers::BLOCK);
        let is_common = space == Space::Shared && (aliases || self.pointer_as_value(StorageClass::Workgroup).is_some());
        let variable = match is_common {
            true => self.common_shared_variable(id),
            false => self.add_variable(Variable { space, source: id, ..Variable::default() }),
        };
        let declared = &mut self.shader.variables[variable as usize];
        // Blocks all start at one place.
        let offset = if aliases { 0 } else { declared.size.saturating_add(15) & !15 };
        declared.size = declared.size.max(offset.saturating_add(size));
        let qualifiers = self.module.decorations_of(self.words, id).qualifiers;
        let pointer = Pointer { qualifiers, offset, ..Pointer::new(ty, Root::Memory(space), variable) };
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    fn declare_resource(&mut self, ty: TypeRef, id: u32, class: StorageClass) -> Result<Item> {
        let ty = self.pointee(ty)?;
        let mut inner = self.types[ty];
        let mut count = 1u32;
        while inner.kind == Kind::Array {
            count = count.saturating_mul(inner.length);
            inner = self.types[inner.element];
        }
        let space = match (class, inner.kind, inner.image()) {
            (StorageClass::Uniform, Kind::Struct, _) if !inner.qualifiers.contains(Qualifiers::BUFFER_BLOCK) => {
                Space::Uniform
            }
            (StorageClass::Uniform | StorageClass::StorageBuffer, Kind::Struct, _) => Space::Storage,
            (_, Kind::Sampler, _) => Space::Sampler,
            (_, Kind::Structure, _) => Space::Structure,
            (_, _, Some(image)) if image.dimension == Dim::DimBuffer => Space::TexelBuffer,
            (_, Kind::SampledImage(_), _) => Space::CombinedSampler,
            (_, _, Some(image)) if image.storage && image.dimension != Dim::DimSubpassData => Space::StorageImage,
            (_, _, Some(_)) => Space::SampledImage,
            _ => return Err(Error::unsupported("a uniform outside a block")),
        };
        let decorations = self.module.decorations_of(self.words, id);
        let set = decorations.set;
        let binding = decorations.binding;
        let variable = self.add_variable(Variable {
            space,
            size: inner.size,
            set,
            binding,
            count,
            source: id,
            ..Variable::default()
        });
        let pointer =
            Pointer { qualifiers: decorations.qualifiers, ..Pointer::new(ty, Root::Resource(space), variable) };
        Ok(Item::Pointer(self.items.add_pointer(pointer)))
    }

    /// Whether the variable `id` only ever holds one constant, and which.
    pub fn only_constant(&self, id: u32) -> Option<u32> {
        let variable = self.module.id(id);
        Some(variable.link).filter(|&constant| constant != 0 && !variable.marks.contains(Marks::WRITTEN))
    }
}

fn parse_constant(text: &str, ty: &TypeInfo) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let mask = ty.leaf.mask();
    let number = match (text.strip_prefix("0x"), ty.number, text.as_str()) {
        (Some(digits), ..) => u64::from_str_radix(digits, 16).ok()?.into(),
        (_, Number::Float, _) => return text.parse().ok().map(|number| float::encode(number, ty.leaf.bits)),
        (_, _, "true") => 1,
        (_, _, "false") => 0,
        _ => text.parse::<i128>().ok()?,
    };
    let least = if ty.number == Number::Signed { -i128::from(mask / 2) - 1 } else { 0 };
    match ty.number {
        Number::Bool => Some((number != 0).into()),
        _ => (least..=mask.into()).contains(&number).then_some(number as u64),
    }
}
