//! What an entry point needs around it: its descriptors, inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use ash::vk::DescriptorType;
use spirv::{BuiltIn, Capability, Decoration, Dim, ExecutionModel, Op, StorageClass};

use super::job::{Binding, DriverPipeline};
use super::patch::{self, Capture};
use super::texels::Format;
use crate::front::glsl::module::{Module, Variable};
use crate::front::glsl::reflect::{Scalar, shape};
use crate::front::words::{instructions, string};
use crate::ir::{Dimension, Slot, Stage};
use crate::support::error::{Error, Result};

/// The most descriptors in one binding. Drivers need not have many more in all.
const MAX_ELEMENTS: u32 = 16;

#[derive(Clone, Copy)]
pub struct ImageType {
    pub dimension: Dimension,
    pub arrayed: bool,
    pub is_depth: bool,
    pub scalar: Scalar,
    pub format: Format,
}

/// One 32-bit component of an input or an output.
#[derive(Clone, Copy)]
pub struct Component {
    pub location: u8,
    pub component: u8,
    pub scalar: Scalar,
    pub interpolation: Interpolation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    Flat,
    Linear,
    Perspective,
}

#[derive(Default)]
pub struct Interface {
    pub program: DriverPipeline,
    /// For each of the program's bindings.
    pub images: Vec<Option<ImageType>>,
    /// By its location in the module, a component of each input, which has its location in a launch.
    pub inputs: BTreeMap<u8, Component>,
    /// A vertex shader's are captured in this order.
    pub outputs: Vec<Component>,
    pub float_sizes: u8,
}

fn lacking(what: &str) -> Error {
    Error::unsupported(format!("the driver is given no {what}"))
}

/// The ids that a function and all that it calls name, apart from those in debug information.
fn used_ids(words: &[u32], function: u32) -> BTreeSet<u32> {
    let mut named = BTreeMap::<u32, Vec<u32>>::new();
    let mut current = None;
    for (op, w) in instructions(words) {
        // A literal could be taken for an id, so only the operands that can be pointers or functions count.
        let operands = match op {
            Op::Function => {
                current = w.get(2).copied();
                continue;
            }
            Op::Store | Op::CopyMemory => w.get(1..3),
            Op::Load | Op::ArrayLength => w.get(3..4),
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::ImageTexelPointer => w.get(3..4),
            Op::FunctionCall | Op::CopyObject | Op::Select | Op::Phi => w.get(3..),
            _ => None,
        };
        if let (Some(current), Some(operands)) = (current, operands) {
            named.entry(current).or_default().extend(operands);
        }
    }
    let mut used = BTreeSet::new();
    let mut pending = vec![function];
    while let Some(id) = pending.pop() {
        if used.insert(id) {
            pending.extend(named.remove(&id).unwrap_or_default());
        }
    }
    used
}

impl Interface {
    pub fn read(words: &[u32], entry: &str, stage: Stage) -> Result<Self> {
        let model = match stage {
            Stage::Compute => ExecutionModel::GLCompute,
            Stage::Vertex => ExecutionModel::Vertex,
            Stage::Fragment => ExecutionModel::Fragment,
            _ => return Err(lacking(&format!("{} shader", stage.name()))),
        };
        let module = Module::new(words);
        let mut interface = Self::default();
        let mut function = 0;
        let mut listed = &[][..];
        let mut clips = false;
        for (op, w) in instructions(words) {
            match (op, &w[1..]) {
                (Op::EntryPoint, [own, id, rest @ ..]) if *own == model as u32 && string(rest) == entry => {
                    function = *id;
                    listed = rest.get(entry.len() / 4 + 1..).unwrap_or_default();
                }
                (Op::Capability, &[capability]) => match Capability::from_u32(capability) {
                    Some(Capability::PhysicalStorageBufferAddresses) => return Err(lacking("buffer addresses")),
                    Some(Capability::TransformFeedback) => return Err(lacking("shader that captures its own outputs")),
                    other => clips |= matches!(other, Some(Capability::ClipDistance | Capability::CullDistance)),
                },
                (Op::DecorationGroup, _) => return Err(lacking("module with decoration groups")),
                (Op::TypeFloat, &[_, bits, ..]) => interface.float_sizes |= bits as u8,
                (Op::ExtInst, &[_, _, _, function, ..]) if function == spirv::GlslStd450Op::PackHalf2x16 as u32 => {
                    interface.float_sizes |= 16;
                }
                _ => {}
            }
        }
        let mut inputs = Vec::new();
        let mut captures = Vec::new();
        let used = used_ids(words, function);
        let is_bound = |it: &&Variable| module.decoration(it.id, None, Decoration::Binding).is_some();
        let place = |it: &Variable| {
            [Decoration::DescriptorSet, Decoration::Binding].map(|kind| module.decoration(it.id, None, kind))
        };
        let mut taken =
            BTreeSet::from_iter(module.variables.iter().filter(is_bound).filter(|it| used.contains(&it.id)).map(place));
        for variable in &module.variables {
            match variable.storage {
                StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::StorageBuffer => {
                    // Another entry point may use the same binding for another kind of descriptor.
                    let is_wanted = used.contains(&variable.id) || taken.insert(place(variable));
                    if is_wanted {
                        interface.add_binding(&module, variable)?;
                    }
                }
                _ if !listed.contains(&variable.id) => {}
                StorageClass::Input if !module.is_built_in(variable) => {
                    Walk { module: &module, clips, found: &mut inputs }.variable(variable)?;
                }
                StorageClass::Output if stage == Stage::Vertex || !module.is_built_in(variable) => {
                    captures.extend(Walk { module: &module, clips, found: &mut interface.outputs }.variable(variable)?);
                }
                _ => {}
            }
        }
        interface.inputs = inputs.iter().map(|input| (input.location, *input)).collect();
        let mut words = words.to_vec();
        // The driver would number the triangles that stand for fragments.
        let free = interface.inputs.last_key_value().map_or(0, |(last, _)| last.saturating_add(1));
        if patch::locate_primitive_id(&mut words, listed, free) {
            let location = Slot::PRIMITIVE_ID;
            let scalar = Scalar::Signed;
            let interpolation = Interpolation::Flat;
            interface.inputs.insert(free, Component { location, component: 0, scalar, interpolation });
        }
        interface.make_program(&words, entry, stage, function, &captures);
        Ok(interface)
    }

    fn make_program(&mut self, words: &[u32], entry: &str, stage: Stage, function: u32, captures: &[Capture]) {
        let program = &mut self.program;
        let format = |scalar| Format::full(scalar).vulkan.as_raw();
        program.entry = entry.to_owned();
        program.module = match stage {
            Stage::Vertex if !captures.is_empty() => {
                patch::with_capture(words, function, captures, 4 * self.outputs.len())
            }
            _ => words.to_vec(),
        };
        let inputs = self.inputs.iter().map(|(&location, input)| (u32::from(location), input.scalar));
        if stage != Stage::Fragment {
            program.attributes = inputs.map(|(location, scalar)| (location, format(scalar))).collect();
            return;
        }
        let scalars = [Scalar::Float].into_iter().chain(inputs.clone().map(|(_, scalar)| scalar));
        program.attributes = (0..).zip(scalars.map(format)).collect();
        program.partner = Some(patch::partner(inputs));
        for output in &self.outputs {
            let location = usize::from(output.location);
            program.colors.resize(program.colors.len().max(location + 1), format(Scalar::Float));
            program.colors[location] = format(output.scalar);
        }
    }

    fn add_binding(&mut self, module: &Module, variable: &Variable) -> Result<()> {
        let number = |kind| module.decoration(variable.id, None, kind).unwrap_or(0);
        let set = number(Decoration::DescriptorSet);
        let binding = number(Decoration::Binding);
        let element = module.element(variable.pointee);
        let count = module.array(variable.pointee).map_or(1, |it| it.1);
        if !(1..=MAX_ELEMENTS).contains(&count) {
            return Err(lacking(&format!("array of descriptors that is unsized or longer than {MAX_ELEMENTS}")));
        }
        let (is_combined, inner) = match module.definition(element) {
            (Op::TypeSampledImage, &[image]) => (true, module.definition(image)),
            other => (false, other),
        };
        let mut image = None;
        let kind = match inner {
            (Op::TypeSampler, _) => DescriptorType::SAMPLER,
            (Op::TypeImage, &[sampled_type, dimension, depth, arrayed, multisampled, sampled, format, ..]) => {
                let dimension = match Dim::from_u32(dimension) {
                    _ if multisampled != 0 => return Err(lacking("multisampled image")),
                    Some(Dim::Dim1D) => Dimension::D1,
                    Some(Dim::Dim2D) => Dimension::D2,
                    Some(Dim::Dim3D) => Dimension::D3,
                    Some(Dim::DimCube) => Dimension::Cube,
                    Some(Dim::DimBuffer) => Dimension::Buffer,
                    _ => return Err(lacking("input attachment")),
                };
                let scalar = shape(module, sampled_type).map_or(Scalar::Float, |it| it.scalar);
                let is_depth = depth == 1;
                let format = if is_depth { Format::DEPTH } else { Format::declared(format, scalar)? };
                image = Some(ImageType { dimension, arrayed: arrayed != 0, is_depth, scalar, format });
                match (dimension, sampled) {
                    (Dimension::Buffer, 2) => DescriptorType::STORAGE_TEXEL_BUFFER,
                    (Dimension::Buffer, _) => DescriptorType::UNIFORM_TEXEL_BUFFER,
                    (_, 2) => DescriptorType::STORAGE_IMAGE,
                    _ if is_combined => DescriptorType::COMBINED_IMAGE_SAMPLER,
                    _ => DescriptorType::SAMPLED_IMAGE,
                }
            }
            (Op::TypeStruct, _) => {
                match (variable.storage, module.decoration(element, None, Decoration::BufferBlock)) {
                    (StorageClass::Uniform, None) => DescriptorType::UNIFORM_BUFFER,
                    _ => DescriptorType::STORAGE_BUFFER,
                }
            }
            (op, _) => return Err(lacking(&format!("descriptor for an Op{op:?}"))),
        };
        let bindings = &mut self.program.bindings;
        let kind = kind.as_raw();
        match bindings.iter_mut().find(|it| (it.set, it.binding) == (set, binding)) {
            Some(alias) if alias.kind == kind => alias.count = alias.count.max(count),
            Some(_) => return Err(lacking("binding with descriptors of two kinds")),
            None => {
                bindings.push(Binding { set, binding, kind, count });
                self.images.push(image);
            }
        }
        Ok(())
    }
}

/// Lists the components of inputs or outputs.
struct Walk<'a> {
    module: &'a Module<'a>,
    /// Whether the module writes the distances that `gl_PerVertex` declares.
    clips: bool,
    found: &'a mut Vec<Component>,
}

impl Walk<'_> {
    /// Gives the parts that transform feedback would have to be told of.
    fn variable(&mut self, &Variable { id, pointee, .. }: &Variable) -> Result<Vec<Capture>> {
        let module = self.module;
        let is_block = module.decoration(module.element(pointee), None, Decoration::Block).is_some();
        let parts: Vec<_> = match module.definition(pointee) {
            _ if module.decoration(id, None, Decoration::Index) == Some(1) => return Err(lacking("second colour")),
            (Op::TypeStruct, members) if is_block => {
                (0..).zip(members).map(|(at, &ty)| (pointee, Some(at), ty)).collect()
            }
            _ if is_block => return Err(lacking("array of blocks between stages")),
            _ => vec![(id, None, pointee)],
        };
        let mut location = module.decoration(id, None, Decoration::Location).unwrap_or(0);
        let mut captures = Vec::new();
        for (subject, member, ty) in parts {
            let decoration = |kind| module.decoration(subject, member, kind).or(module.decoration(id, None, kind));
            location = match decoration(Decoration::BuiltIn).map(BuiltIn::from_u32) {
                None => module.decoration(subject, member, Decoration::Location).unwrap_or(location),
                Some(Some(BuiltIn::Position)) => Slot::POSITION.into(),
                Some(Some(BuiltIn::PointSize)) => Slot::POINT_SIZE.into(),
                Some(Some(BuiltIn::ClipDistance)) if self.clips => Slot::DISTANCES.into(),
                Some(_) => continue,
            };
            let start = self.found.len();
            captures.push(Capture { variable: id, subject, member, offset: 4 * start as u32 });
            let first = decoration(Decoration::Component).unwrap_or(0) as u8 & 3;
            let interpolation = match [Decoration::Flat, Decoration::NoPerspective].map(decoration) {
                [Some(_), _] => Interpolation::Flat,
                [_, Some(_)] => Interpolation::Linear,
                _ => Interpolation::Perspective,
            };
            self.add(ty, &mut location, first, interpolation)?;
            if decoration(Decoration::BuiltIn) == Some(BuiltIn::ClipDistance as u32) {
                for (index, distance) in (0..).zip(&mut self.found[start..]) {
                    distance.location = Slot::DISTANCES + index / 4;
                    distance.component = index % 4;
                }
            }
        }
        Ok(captures)
    }

    fn add(&mut self, ty: u32, location: &mut u32, first: u8, interpolation: Interpolation) -> Result<()> {
        let module = self.module;
        if let Some((element, length)) = module.array(ty) {
            return (0..length).try_for_each(|_| self.add(element, location, first, interpolation));
        } else if let (Op::TypeStruct, members) = module.definition(ty) {
            return members.iter().try_for_each(|&member| self.add(member, location, 0, interpolation));
        }
        let shape = shape(module, ty).filter(|shape| shape.bits == 32 && u32::from(first) + shape.rows <= 4);
        let shape = shape.ok_or_else(|| lacking("input or output that is not of 32 bits"))?;
        for _ in 0..shape.columns {
            let own = u8::try_from(*location).map_err(|_| lacking("location past 255"))?;
            let component = |component| Component { location: own, component, scalar: shape.scalar, interpolation };
            self.found.extend((first..first + shape.rows as u8).map(component));
            *location += 1;
        }
        Ok(())
    }
}
