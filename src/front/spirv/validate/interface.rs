//! Entry points: their stages, interface variables and resources.

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode as Mode, ExecutionModel as Model, Op as Spv, StorageClass};

use super::Checker;
use super::types::Class;
use crate::front::spirv::decoration::{Decorations, Qualifiers};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::instruction_at;

/// The generator numbers of glslang, and of shaderc around it.
const GLSLANG: [u32; 2] = [8, 13];
/// naga has its number in the low half of the word.
const NAGA: u32 = 28;
/// Locations past this are not followed.
const MAX_LOCATIONS: u32 = 4096;
const MAX_DEPTH: u32 = 32;

/// The stages that may have an instruction, if not all may.
#[inline]
pub fn stages_of(op: Spv) -> Option<&'static [Model]> {
    const WITH_DERIVATIVES: &[Model] =
        &[Model::Fragment, Model::GLCompute, Model::MeshEXT, Model::TaskEXT, Model::MeshNV, Model::TaskNV];
    match op {
        Spv::Kill | Spv::TerminateInvocation | Spv::DemoteToHelperInvocation => Some(&[Model::Fragment]),
        Spv::EmitVertex | Spv::EndPrimitive | Spv::EmitStreamVertex | Spv::EndStreamPrimitive => {
            Some(&[Model::Geometry])
        }
        Spv::ImageSampleImplicitLod | Spv::ImageSampleDrefImplicitLod | Spv::ImageQueryLod => Some(WITH_DERIVATIVES),
        Spv::ImageSampleProjImplicitLod | Spv::ImageSampleProjDrefImplicitLod => Some(WITH_DERIVATIVES),
        _ if (Spv::DPdx..=Spv::FwidthCoarse).contains(&op) => Some(WITH_DERIVATIVES),
        _ => None,
    }
}

/// The class and the lanes that Vulkan gives a built-in variable, and whether it is an array of those.
fn type_of_builtin(builtin: BuiltIn) -> Option<(Class, u32, bool)> {
    use BuiltIn as B;
    Some(match builtin {
        B::Position | B::FragCoord => (Class::Float, 4, false),
        B::TessCoord => (Class::Float, 3, false),
        B::PointCoord | B::SamplePosition => (Class::Float, 2, false),
        B::PointSize | B::FragDepth => (Class::Float, 1, false),
        B::ClipDistance | B::CullDistance | B::TessLevelOuter | B::TessLevelInner => (Class::Float, 1, true),
        B::SampleMask => (Class::Integer, 1, true),
        B::FrontFacing | B::HelperInvocation => (Class::Bool, 1, false),
        B::GlobalInvocationId | B::LocalInvocationId | B::WorkgroupId | B::NumWorkgroups => (Class::Integer, 3, false),
        B::VertexIndex | B::InstanceIndex | B::PrimitiveId | B::InvocationId | B::SampleId => {
            (Class::Integer, 1, false)
        }
        B::Layer | B::ViewportIndex | B::ViewIndex | B::LocalInvocationIndex => (Class::Integer, 1, false),
        _ => return None,
    })
}

/// The stages that may read a built-in variable and those that may write it, where Vulkan names few.
fn stages_of_builtin(builtin: BuiltIn) -> Option<[&'static [Model]; 2]> {
    use BuiltIn as B;
    const READS_VERTICES: &[Model] = &[Model::TessellationControl, Model::TessellationEvaluation, Model::Geometry];
    const WRITES_VERTICES: &[Model] = &[
        Model::Vertex,
        Model::TessellationControl,
        Model::TessellationEvaluation,
        Model::Geometry,
        Model::MeshEXT,
        Model::MeshNV,
    ];
    Some(match builtin {
        B::Position | B::PointSize => [READS_VERTICES, WRITES_VERTICES],
        B::FragCoord | B::FrontFacing | B::PointCoord | B::SampleId | B::SamplePosition => [&[Model::Fragment], &[]],
        B::FragDepth => [&[], &[Model::Fragment]],
        B::VertexIndex | B::InstanceIndex => [&[Model::Vertex], &[]],
        B::TessCoord => [&[Model::TessellationEvaluation], &[]],
        B::TessLevelOuter | B::TessLevelInner => [&[Model::TessellationEvaluation], &[Model::TessellationControl]],
        _ => return None,
    })
}

/// The components that an entry point's inputs, or its outputs, have taken.
struct Slots {
    taken: FxHashSet<(u32, u32, u32)>,
    /// Tells apart what may share a location: inputs and outputs, patches and vertices, and the two blending sources.
    group: u32,
    needs_flat: bool,
}

impl Checker<'_> {
    /// Whether the module is glslang's or naga's, and not for OpenGL. Both write what Vulkan forbids for some sources.
    ///
    /// A module does not name its client, so one from elsewhere is held to SPIR-V's own rules alone.
    pub fn is_known_to_be_for_vulkan(&self) -> bool {
        let declarations = self.module.globals.iter().chain(&self.module.variables).chain(&self.module.execution_modes);
        let is_opengl = |w: &[u32]| match grammar::op(w[0]) {
            Some(Spv::ExecutionMode) => w[2] == Mode::OriginLowerLeft as u32,
            Some(Spv::TypeImage) => w[3] == spirv::Dim::DimRect as u32,
            Some(Spv::Variable) => match StorageClass::from_u32(w[3]) {
                Some(StorageClass::UniformConstant | StorageClass::Uniform) => {
                    self.is_decorated(w[2], Decoration::Location) || !self.is_decorated(w[2], Decoration::DescriptorSet)
                }
                class => class == Some(StorageClass::AtomicCounter),
            },
            _ => false,
        };
        // OpenGL takes no later version.
        let may_be_opengl = self.words[1] == 0x1_0000;
        (GLSLANG.contains(&(self.words[2] >> 16)) || self.words[2] == NAGA)
            && !(may_be_opengl && declarations.map(|&at| instruction_at(self.words, at as usize)).any(is_opengl))
    }

    pub fn check_interfaces(&mut self) -> Result<()> {
        self.calls.sort_unstable();
        self.calls.dedup();
        self.uses.sort_unstable();
        self.uses.dedup();
        if self.is_for_vulkan {
            let mut checked = FxHashSet::default();
            for &at in &self.module.variables {
                self.at = at as usize;
                let w = instruction_at(self.words, self.at);
                self.check_global(w, &mut checked).map_err(|error| self.about(w[2], error))?;
            }
        }
        self.module.entry_points.iter().try_for_each(|&at| self.check_entry_point(at as usize))
    }

    /// Puts a variable's name in front of an error.
    fn about(&self, id: u32, error: Error) -> Error {
        let all = crate::support::spirv::instructions(self.words).into_iter().flatten().map_while(Result::ok);
        let mut names = all.filter(|(_, w)| w[0] & 0xffff == Spv::Name as u32 && w[1] == id);
        match names.next().map(|(_, w)| grammar::string(&w[2..])).filter(|name| !name.is_empty()) {
            Some(name) => error.at(format_args!("`{name}`")),
            None => error.at(format_args!("%{id}")),
        }
    }

    fn check_global(&self, w: &[u32], checked: &mut FxHashSet<u32>) -> Result<()> {
        let Ok(ty) = self.pointee_of(w[2]) else { return Ok(()) };
        let Some(class) = StorageClass::from_u32(w[3]) else { return Ok(()) };
        // The output keeps the variables of the module's other entry points too.
        if let Some(&[builtin]) = self.decoration(w[2], None, Decoration::BuiltIn) {
            return BuiltIn::from_u32(builtin).map_or(Ok(()), |builtin| self.check_builtin_type(builtin, ty, true));
        }
        let is_buffer = matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer);
        if (is_buffer || class == StorageClass::UniformConstant) && !self.has(Capability::DescriptorHeapEXT) {
            let is_bound = [Decoration::DescriptorSet, Decoration::Binding].map(|it| self.is_decorated(w[2], it));
            require(is_bound == [true; 2], "it lacks a set or a binding")?;
        }
        if is_buffer || class == StorageClass::PushConstant {
            let block = if is_buffer { self.element(ty).unwrap_or(ty) } else { ty };
            require(self.is_block(block), "Vulkan takes only a block here, or one array of blocks")?;
            self.check_layout(block, checked)?;
        } else if class == StorageClass::UniformConstant {
            let element = self.element(ty).unwrap_or(ty);
            let is_opaque = self.is_handle(element) || self.op(element) > Spv::TypeForwardPointer;
            require(is_opaque, "Vulkan takes only an image or a sampler here, or one array of them")?;
        } else if !matches!(class, StorageClass::Private | StorageClass::Workgroup) {
            return Ok(());
        } else {
            let may_have_layout = match class {
                StorageClass::Private => self.words[1] <= 0x1_0400,
                _ => self.has(Capability::WorkgroupMemoryExplicitLayoutKHR),
            };
            let has_stride = self.element(ty).is_some() && self.is_decorated(ty, Decoration::ArrayStride);
            let has_offset = self.decoration(self.innermost(ty), Some(0), Decoration::Offset).is_some();
            require(may_have_layout || !(has_stride || has_offset), "its storage class cannot have a layout")?;
        }
        require(!self.is_decorated(w[2], Decoration::Location), "it cannot have a location")
    }

    fn check_entry_point(&mut self, at: usize) -> Result<()> {
        self.at = at;
        let w = instruction_at(self.words, at);
        let Some(model) = Model::from_u32(w[1]).filter(|&model| model != Model::Kernel) else { return Ok(()) };
        let has_mode = |wanted: &[Mode]| {
            let mut modes = self.module.execution_modes.iter().map(|&at| instruction_at(self.words, at as usize));
            modes.any(|mode| mode[1] == w[2] && wanted.iter().any(|&wanted| mode[2] == wanted as u32))
        };
        match model {
            Model::Fragment => require(has_mode(&[Mode::OriginUpperLeft, Mode::OriginLowerLeft]), "it has no origin")?,
            Model::Geometry => {
                let inputs = [Mode::InputPoints, Mode::InputLines, Mode::InputLinesAdjacency];
                let has_input = has_mode(&inputs) || has_mode(&[Mode::Triangles, Mode::InputTrianglesAdjacency]);
                let has_output = has_mode(&[Mode::OutputPoints, Mode::OutputLineStrip, Mode::OutputTriangleStrip]);
                require(has_input && has_output, "it does not say which primitives it takes and makes")?;
            }
            _ => {}
        }
        let interface = &w[3 + grammar::string_words(&w[3..])..];
        let listed: FxHashSet<u32> = interface.iter().copied().collect();
        let lists_all = self.words[1] >= 0x1_0400;
        require(!lists_all || listed.len() == interface.len(), "it lists a variable twice")?;
        let is_variable = |&id: &u32| matches!(self.op(id), Spv::Variable | Spv::UntypedVariableKHR);
        require(interface.iter().all(is_variable), "it lists something that is not a variable")?;

        let mut used = FxHashSet::default();
        for at in self.reached_from(w[2]) {
            self.at = at;
            let w = instruction_at(self.words, at);
            if let Some(stages) = grammar::op(w[0]).and_then(stages_of) {
                require(stages.contains(&model), "its stage cannot have it")?;
            } else if used.insert(w[2]) {
                self.check_used_variable(w, listed.contains(&w[2])).map_err(|error| self.about(w[2], error))?;
            }
        }
        if !self.is_for_vulkan {
            return Ok(());
        }
        let mut slots = Slots { taken: FxHashSet::default(), group: 0, needs_flat: false };
        for &id in listed.iter().collect::<std::collections::BTreeSet<_>>() {
            self.at = self.module.id(id).at as usize;
            self.check_varying(id, model, &mut slots).map_err(|error| self.about(id, error))?;
        }
        Ok(())
    }

    /// The `uses` of a function and of all that it calls.
    fn reached_from(&self, function: u32) -> Vec<usize> {
        fn of<T: Copy>(pairs: &[(u32, T)], function: u32) -> impl Iterator<Item = T> {
            let first = pairs.partition_point(|pair| pair.0 < function);
            pairs[first..].iter().take_while(move |pair| pair.0 == function).map(|pair| pair.1)
        }
        let mut seen = FxHashSet::from_iter([function]);
        let mut waiting = vec![function];
        let mut reached = Vec::new();
        while let Some(function) = waiting.pop() {
            waiting.extend(of(self.calls, function).filter(|&callee| seen.insert(callee)));
            reached.extend(of(self.uses, function));
        }
        crate::support::work::spend(reached.len());
        reached
    }

    fn check_used_variable(&self, w: &[u32], is_listed: bool) -> Result<()> {
        let class = StorageClass::from_u32(w[3]);
        let must_be_listed =
            self.words[1] >= 0x1_0400 || matches!(class, Some(StorageClass::Input | StorageClass::Output));
        require(is_listed || !must_be_listed, "its entry point uses it, and does not list it")
    }

    /// Checks a listed variable, if it is an input or an output.
    fn check_varying(&self, id: u32, model: Model, slots: &mut Slots) -> Result<()> {
        let Some((class, mut ty)) = self.pointer(self.type_of(id)) else { return Ok(()) };
        let is_input = class == StorageClass::Input as u32;
        if !is_input && class != StorageClass::Output as u32 {
            return Ok(());
        }
        let own = self.module.decorations_of(self.words, id);
        if let Some(builtin) = own.builtin {
            return self.check_builtin(builtin, ty, model, is_input);
        }
        let block = self.innermost(ty);
        let members = if self.op(block) == Spv::TypeStruct { self.member_decorations(block) } else { Vec::new() };
        let is_graphics = (Model::Vertex..=Model::Fragment).contains(&model);
        if !is_graphics || members.iter().any(|member| member.builtin.is_some()) {
            return Ok(());
        }
        let is_patch =
            self.is_decorated(id, Decoration::Patch) || self.decoration(block, Some(0), Decoration::Patch).is_some();
        let is_per_vertex = match model {
            Model::TessellationControl => !is_patch,
            Model::TessellationEvaluation => is_input && !is_patch,
            Model::Geometry => is_input,
            _ => own.qualifiers.contains(Qualifiers::PER_VERTEX) && self.is_decorated(id, Decoration::PerVertexKHR),
        };
        if is_per_vertex {
            ty = self.element(ty).unwrap_or(ty);
        }
        slots.group = own.index << 2 | u32::from(is_patch) << 1 | u32::from(is_input);
        slots.needs_flat = model == Model::Fragment && is_input && members.is_empty() && !is_per_vertex;
        let has_located_member = members.iter().any(|member| member.location.is_some());
        if let Some(location) = own.location {
            require(!has_located_member, "both it and a member have a location")?;
            return self.take_slots(ty, location, &own, slots, 0).map(drop);
        }
        require(!members.is_empty() || self.is_block(block), "it has no location")?;
        for (&member, decorations) in self.definition(block)[2..].iter().zip(&members) {
            let location = decorations.location.ok_or_else(|| Error::invalid("it or each member needs a location"))?;
            self.take_slots(member, location, decorations, slots, 0)?;
        }
        Ok(())
    }

    /// Takes the components of a value at `location`, and gives the location after it.
    fn take_slots(&self, ty: u32, location: u32, own: &Decorations, slots: &mut Slots, depth: u32) -> Result<u32> {
        crate::support::work::spend(1);
        if location >= MAX_LOCATIONS || depth == MAX_DEPTH {
            return Ok(MAX_LOCATIONS);
        }
        let Some(numbers) = self.numbers(ty) else {
            let mut next = location;
            for index in 0..self.length(ty).unwrap_or(0).min(MAX_LOCATIONS) {
                let Some(part) = self.part(ty, index).filter(|_| next < MAX_LOCATIONS) else { break };
                let after = self.take_slots(part, next, own, slots, depth + 1)?;
                if std::mem::replace(&mut next, after) == after {
                    break;
                }
            }
            return Ok(next);
        };
        require(numbers.class != Class::Bool, "an input or an output cannot be a boolean")?;
        let is_interpolated = !own.qualifiers.intersects(Qualifiers::FLAT | Qualifiers::PER_VERTEX);
        let can_be_interpolated = numbers.class == Class::Float && numbers.bits < 64;
        require(!slots.needs_flat || !is_interpolated || can_be_interpolated, "it must be flat")?;
        let first = own.component.min(3);
        let end = first + numbers.lanes.min(4) * if numbers.bits == 64 { 2 } else { 1 };
        for component in first..end {
            let location = location + component / 4;
            if !slots.taken.insert((slots.group, location, component % 4)) {
                return Err(Error::invalid(format!("location {location} is taken twice")));
            }
        }
        Ok(location + end.div_ceil(4))
    }

    fn check_builtin(&self, builtin: u32, ty: u32, model: Model, is_input: bool) -> Result<()> {
        let Some(builtin) = BuiltIn::from_u32(builtin) else { return Ok(()) };
        if stages_of_builtin(builtin).is_some_and(|stages| !stages[usize::from(!is_input)].contains(&model)) {
            let verb = if is_input { "read" } else { "write" };
            return Err(Error::invalid(format!("its stage cannot {verb} the built-in {builtin:?}")));
        }
        self.check_builtin_type(builtin, ty, !matches!(model, Model::Vertex | Model::Fragment | Model::GLCompute))
    }

    fn check_builtin_type(&self, builtin: BuiltIn, mut ty: u32, may_be_per_vertex: bool) -> Result<()> {
        let Some((class, lanes, is_array)) = type_of_builtin(builtin) else { return Ok(()) };
        let mut arrays = 0;
        while let Some(element) = self.element(ty) {
            ty = element;
            arrays += 1;
        }
        let least = u32::from(is_array);
        let is_shaped = (least..=least + u32::from(may_be_per_vertex)).contains(&arrays);
        if is_shaped
            && self.numbers(ty).is_some_and(|it| it.is(class, lanes) && (it.bits == 32 || class == Class::Bool))
        {
            return Ok(());
        }
        Err(Error::invalid(format!("the built-in {builtin:?} has another type in Vulkan")))
    }
}
