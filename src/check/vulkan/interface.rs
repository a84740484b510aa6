//! What an entry point needs around it: its descriptors, inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::patch::{self, Capture};
use super::texels::Format;
use crate::driver::description::{Binding, Description, StageCode};
use crate::driver::partner;
use crate::driver::reflect::{EntryPoint, Varying, descriptor_type};
use crate::front::glsl::module::{Module, Variable};
use crate::front::glsl::reflect::{Scalar, shape};
use crate::front::words::instructions;
use crate::ir::{Dimension, Slot, Stage};
use crate::support::error::{Error, Result};
use ash::vk::{self, ShaderStageFlags};
use spirv::{BuiltIn, Capability, Decoration, Dim, Op, StorageClass};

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
    pub program: Description,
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

impl Interface {
    pub fn read(words: &[u32], entry: &str, stage: Stage) -> Result<Self> {
        if !matches!(stage, Stage::Compute | Stage::Vertex | Stage::Fragment) {
            return Err(lacking(&format!("{} shader", stage.name())));
        }
        let EntryPoint { module, function, listed, used, .. } = EntryPoint::read(words, entry, stage)?;
        let mut interface = Self::default();
        let mut clips = false;
        for (op, w) in instructions(words) {
            match (op, &w[1..]) {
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
        let format = |scalar| Format::full(scalar).vulkan;
        let words = match stage {
            Stage::Vertex if !captures.is_empty() => {
                patch::with_capture(words, function, captures, 4 * self.outputs.len())
            }
            _ => words.to_vec(),
        };
        let inputs = self.inputs.iter().map(|(&location, input)| (u32::from(location), input.scalar));
        if stage != Stage::Fragment {
            let flag = if stage == Stage::Vertex { ShaderStageFlags::VERTEX } else { ShaderStageFlags::COMPUTE };
            program.stages = vec![StageCode::new(flag, words, entry)];
            program.pack_attributes(inputs.map(|(location, scalar)| (location, format(scalar))));
            program.topology = vk::PrimitiveTopology::POINT_LIST.as_raw();
            return;
        }
        let varyings = Vec::from_iter(inputs.map(|(location, scalar)| Varying::whole(location, scalar)));
        program.pack_attributes((0..=varyings.len() as u32).map(|location| (location, format(Scalar::Unsigned))));
        program.stages = vec![
            StageCode::new(ShaderStageFlags::VERTEX, partner::vertex(&varyings), "main"),
            StageCode::new(ShaderStageFlags::FRAGMENT, words, entry),
        ];
        program.topology = vk::PrimitiveTopology::TRIANGLE_LIST.as_raw();
        program.depth = Format::DEPTH.vulkan.as_raw();
        for output in &self.outputs {
            let location = usize::from(output.location);
            program.colors.resize(program.colors.len().max(location + 1), format(Scalar::Float).as_raw());
            program.colors[location] = format(output.scalar).as_raw();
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
        let inner = match module.definition(element) {
            (Op::TypeSampledImage, &[image]) => module.definition(image),
            other => other,
        };
        let kind =
            descriptor_type(module, variable).filter(|&kind| kind != vk::DescriptorType::ACCELERATION_STRUCTURE_KHR);
        let kind = kind.ok_or_else(|| lacking(&format!("descriptor for an Op{:?}", inner.0)))?.as_raw();
        let mut image = None;
        if let (Op::TypeImage, &[sampled_type, dimension, depth, arrayed, multisampled, _, format, ..]) = inner {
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
        }
        let bindings = &mut self.program.bindings;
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
