//! What an entry point needs around it: its descriptors, and its inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use ash::vk::DescriptorType;
use spirv::{Capability, Decoration, Dim, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::description::Binding;
use crate::back::amd::abi::RUNTIME_ARRAY_LENGTH;
use crate::front::glsl::module::{Module, Variable};
use crate::front::glsl::reflect::{Scalar, shape};
use crate::front::words::{instructions, string};
use crate::ir::Stage;
use crate::support::error::{Error, Result};

/// No driver has more locations between two stages.
const MAX_LOCATIONS: u32 = 128;

/// A scalar or a vector at one location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Varying {
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    pub bits: u32,
    pub rows: u32,
    pub is_patch: bool,
    pub is_per_primitive: bool,
    /// The second colour of dual-source blending.
    pub is_second: bool,
}

impl Varying {
    /// Four components of 32 bits.
    pub fn whole(location: u32, scalar: Scalar) -> Self {
        Self {
            location,
            component: 0,
            scalar,
            bits: 32,
            rows: 4,
            is_patch: false,
            is_per_primitive: false,
            is_second: false,
        }
    }
}

pub struct EntryPoint<'a> {
    pub module: Module<'a>,
    pub stage: Stage,
    pub function: u32,
    /// The variables of its interface.
    pub listed: &'a [u32],
    /// The ids that it and all that it calls name, apart from those in debug information.
    pub used: BTreeSet<u32>,
    pub capabilities: Vec<Capability>,
    pub modes: Vec<(ExecutionMode, u32)>,
}

pub fn model(stage: Stage) -> ExecutionModel {
    match stage {
        Stage::Compute => ExecutionModel::GLCompute,
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Fragment => ExecutionModel::Fragment,
        Stage::Geometry => ExecutionModel::Geometry,
        Stage::TessellationControl => ExecutionModel::TessellationControl,
        Stage::TessellationEvaluation => ExecutionModel::TessellationEvaluation,
        Stage::Task => ExecutionModel::TaskEXT,
        Stage::Mesh => ExecutionModel::MeshEXT,
        Stage::RayGeneration => ExecutionModel::RayGenerationKHR,
        Stage::Intersection => ExecutionModel::IntersectionKHR,
        Stage::AnyHit => ExecutionModel::AnyHitKHR,
        Stage::ClosestHit => ExecutionModel::ClosestHitKHR,
        Stage::Miss => ExecutionModel::MissKHR,
        Stage::Callable => ExecutionModel::CallableKHR,
    }
}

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

/// The kind of descriptor that a variable takes, if it takes one.
pub fn descriptor_type(module: &Module, variable: &Variable) -> Option<DescriptorType> {
    if !matches!(variable.storage, StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::StorageBuffer)
    {
        return None;
    }
    let element = module.element(variable.pointee);
    let (is_combined, inner) = match module.definition(element) {
        (Op::TypeSampledImage, &[image]) => (true, module.definition(image)),
        other => (false, other),
    };
    Some(match inner {
        (Op::TypeSampler, _) => DescriptorType::SAMPLER,
        (Op::TypeAccelerationStructureKHR, _) => DescriptorType::ACCELERATION_STRUCTURE_KHR,
        (Op::TypeImage, &[_, dimension, _, _, _, sampled, ..]) => match (Dim::from_u32(dimension), sampled) {
            (Some(Dim::DimSubpassData), _) => DescriptorType::INPUT_ATTACHMENT,
            (Some(Dim::DimBuffer), 2) => DescriptorType::STORAGE_TEXEL_BUFFER,
            (Some(Dim::DimBuffer), _) => DescriptorType::UNIFORM_TEXEL_BUFFER,
            (_, 2) => DescriptorType::STORAGE_IMAGE,
            _ if is_combined => DescriptorType::COMBINED_IMAGE_SAMPLER,
            _ => DescriptorType::SAMPLED_IMAGE,
        },
        (Op::TypeStruct, _) if variable.storage == StorageClass::StorageBuffer => DescriptorType::STORAGE_BUFFER,
        (Op::TypeStruct, _) if module.is_old_storage_block(element) => DescriptorType::STORAGE_BUFFER,
        (Op::TypeStruct, _) => DescriptorType::UNIFORM_BUFFER,
        _ => return None,
    })
}

impl<'a> EntryPoint<'a> {
    pub fn read(words: &'a [u32], name: &str, stage: Stage) -> Result<Self> {
        let mut found = None;
        let mut capabilities = Vec::new();
        let mut modes = Vec::new();
        for (op, w) in instructions(words).take_while(|(op, _)| *op != Op::Function) {
            match (op, &w[1..]) {
                (Op::EntryPoint, [own, id, rest @ ..]) if *own == model(stage) as u32 && string(rest) == name => {
                    found = Some((*id, rest.get(name.len() / 4 + 1..).unwrap_or_default()));
                }
                (Op::Capability, &[capability]) => capabilities.extend(Capability::from_u32(capability)),
                (Op::ExecutionMode, [id, mode, operands @ ..]) if found.is_some_and(|(own, _)| own == *id) => {
                    modes.extend(
                        ExecutionMode::from_u32(*mode).map(|mode| (mode, operands.first().map_or(0, |it| *it))),
                    );
                }
                _ => {}
            }
        }
        let lacking = || Error::unsupported(format!("this kind of {} shader, for a driver", stage.name()));
        let (function, listed) = found.ok_or_else(lacking)?;
        Ok(Self {
            module: Module::new(words),
            stage,
            function,
            listed,
            used: used_ids(words, function),
            capabilities,
            modes,
        })
    }

    pub fn mode(&self, wanted: ExecutionMode) -> Option<u32> {
        self.modes.iter().find(|(mode, _)| *mode == wanted).map(|&(_, operand)| operand)
    }

    /// Each binding of the module, in order. Where variables of several kinds share one, those that are used decide.
    pub fn bindings(&self) -> Vec<Binding> {
        let module = &self.module;
        let mut variables = Vec::from_iter(&module.variables);
        variables.sort_by_key(|variable| !self.used.contains(&variable.id));
        let mut bindings = BTreeMap::new();
        for variable in variables {
            let Some(kind) = descriptor_type(module, variable).map(DescriptorType::as_raw) else { continue };
            let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
                .map(|kind| module.decoration(variable.id, None, kind).unwrap_or(0));
            let lengths = std::iter::successors(module.array(variable.pointee), |&(element, _)| module.array(element));
            let lengths = lengths.map(|(_, length)| if length == 0 { RUNTIME_ARRAY_LENGTH } else { length });
            let count = lengths.fold(1, u32::saturating_mul);
            let shared = bindings.entry((set, binding)).or_insert(Binding { set, binding, kind, count });
            shared.count = shared.count.max(count);
            // An image and a sampler that share a binding make a combined one.
            if shared.kind != kind && shared.kind.max(kind) <= DescriptorType::SAMPLED_IMAGE.as_raw() {
                shared.kind = DescriptorType::COMBINED_IMAGE_SAMPLER.as_raw();
            }
        }
        bindings.into_values().collect()
    }

    /// Its inputs or its outputs that have locations.
    pub fn varyings(&self, storage: StorageClass) -> Result<Vec<Varying>> {
        let module = &self.module;
        let has_vertices = match self.stage {
            Stage::TessellationControl => true,
            Stage::Geometry | Stage::TessellationEvaluation => storage == StorageClass::Input,
            Stage::Mesh => storage == StorageClass::Output,
            _ => false,
        };
        let mut found = Vec::new();
        for variable in module.variables.iter().filter(|it| it.storage == storage && self.listed.contains(&it.id)) {
            if module.is_built_in(variable) {
                continue;
            }
            let element = module.element(variable.pointee);
            let decoration = |kind| module.decoration(variable.id, None, kind);
            let has = |kind| decoration(kind).or(module.decoration(element, Some(0), kind)).is_some();
            let mut next = Varying {
                component: decoration(Decoration::Component).unwrap_or(0),
                is_patch: has(Decoration::Patch),
                is_per_primitive: has(Decoration::PerPrimitiveEXT),
                is_second: decoration(Decoration::Index) == Some(1),
                ..Varying::whole(decoration(Decoration::Location).unwrap_or(0), Scalar::Float)
            };
            let is_arrayed = has_vertices && !next.is_patch || has(Decoration::PerVertexKHR);
            let own =
                module.array(variable.pointee).filter(|_| is_arrayed).map_or(variable.pointee, |(element, _)| element);
            add_varyings(module, own, &mut next, &mut found)?;
        }
        Ok(found)
    }
}

/// Adds the parts of a type, from the location of `next` on.
fn add_varyings(module: &Module, ty: u32, next: &mut Varying, found: &mut Vec<Varying>) -> Result<()> {
    if let Some((element, length)) = module.array(ty) {
        return (0..length).try_for_each(|_| add_varyings(module, element, next, found));
    }
    if let (Op::TypeStruct, members) = module.definition(ty) {
        for (index, &member) in (0..).zip(members) {
            next.location = module.decoration(ty, Some(index), Decoration::Location).unwrap_or(next.location);
            next.component = module.decoration(ty, Some(index), Decoration::Component).unwrap_or(0);
            add_varyings(module, member, next, found)?;
        }
        return Ok(());
    }
    let shape = shape(module, ty).ok_or_else(|| Error::invalid("an input or an output is no number"))?;
    for _ in 0..shape.columns {
        if next.location >= MAX_LOCATIONS {
            return Err(Error::limit(format!("an input or an output is past location {}", MAX_LOCATIONS - 1)));
        }
        found.push(Varying { scalar: shape.scalar, bits: shape.bits, rows: shape.rows, ..*next });
        next.location += (shape.bits * shape.rows).div_ceil(128);
    }
    Ok(())
}
