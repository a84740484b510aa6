//! A compiled shader's interface, by the names that its source uses.
//!
//! A program that feeds the shader needs this to know where we put loose uniforms, unnumbered inputs and the
//! fixed-function state. That state appears here as ordinary variables whose names start with `gl_`.

use serde::{Deserialize, Serialize};
use spirv::{Decoration, Op, StorageClass};

use super::module::{Module, Variable};
use super::upgrade::INITIALIZER;
use crate::front::words::instructions;

/// glslang's name for the block of a stage's loose uniforms.
pub const DEFAULT_BLOCK: &str = "gl_DefaultUniformBlock";

/// What the source says and the SPIR-V does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    /// The words of every declaration that names a binding.
    pub bound_names: Vec<String>,
    pub names_sets: bool,
    /// Its bindings are final, and its resources go by [their own names](Module::own_name).
    pub is_hlsl: bool,
    pub origin_upper_left: bool,
    pub moved_bindings: Vec<(String, u32)>,
    /// The bits of every scalar of each initialized uniform, in order.
    pub initializers: Vec<(String, Vec<u64>)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Reflection {
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
    pub resources: Vec<Resource>,
    /// The source asks for `gl_FragCoord` from the top, which in OpenGL is not the default.
    pub origin_upper_left: bool,
}

/// A vertex attribute, a value between stages or a colour output.
#[derive(Clone, Debug, Serialize)]
pub struct Varying {
    pub name: String,
    pub location: u32,
    /// How many locations it takes.
    pub locations: u32,
    /// The type, or an array's element type. A struct or block has none.
    pub shape: Option<Shape>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Resource {
    /// The variable's name, or a block's type name. Loose uniforms are in `gl_DefaultUniformBlock`.
    pub name: String,
    pub kind: ResourceKind,
    pub set: u32,
    pub binding: u32,
    /// The binding that the source names, if any. It differs from `binding` where OpenGL's numbers overlapped.
    pub declared_binding: Option<u32>,
    /// The length of an array of descriptors, 0 if it is unsized.
    pub array_length: Option<u32>,
    /// What a buffer holds.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    UniformBuffer,
    StorageBuffer,
    /// A sampled image, a sampler or both.
    Texture,
    StorageImage,
}

/// A scalar, vector or matrix in a buffer, or an array of them. Structs and outer arrays are spelled out, as in
/// `lights[2].colour`.
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub name: String,
    pub offset: u32,
    pub shape: Shape,
    /// 0 for an unsized array.
    pub array_length: Option<u32>,
    pub array_stride: u32,
    pub matrix_stride: u32,
    pub row_major: bool,
    /// The bits of each scalar of the uniform's initializer, element by element and column by column.
    pub initializer: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shape {
    pub scalar: Scalar,
    pub bits: u32,
    pub rows: u32,
    pub columns: u32,
}

/// A `bool` is stored as an `Unsigned` of 32 bits, and a buffer reference as one of 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    Float,
    Signed,
    Unsigned,
}

impl ResourceKind {
    pub(super) fn of(module: &Module, variable: &Variable) -> Option<Self> {
        let element = module.element(variable.pointee);
        Some(match (variable.storage, module.definition(element)) {
            (StorageClass::Uniform, _) if module.is_old_storage_block(element) => Self::StorageBuffer,
            (StorageClass::Uniform, _) => Self::UniformBuffer,
            (StorageClass::StorageBuffer, _) => Self::StorageBuffer,
            (StorageClass::UniformConstant, (Op::TypeImage, [_, _, _, _, _, 2, ..])) => Self::StorageImage,
            (StorageClass::UniformConstant, _) => Self::Texture,
            _ => return None,
        })
    }
}

pub fn reflect(words: &[u32], notes: &Notes) -> Reflection {
    let module = Module::new(words);
    let mut reflection = Reflection { origin_upper_left: notes.origin_upper_left, ..Reflection::default() };
    for variable in &module.variables {
        let name = if notes.is_hlsl { module.own_name(variable) } else { module.interface_name(variable) };
        let decoration = |kind| module.decoration(variable.id, None, kind);
        let element = module.element(variable.pointee);
        if let Some(kind) = ResourceKind::of(&module, variable) {
            let binding = decoration(Decoration::Binding).unwrap_or(0);
            let moved = notes.moved_bindings.iter().find(|(moved, _)| *moved == name).map(|&(_, binding)| binding);
            let mut members = Vec::new();
            flatten(&module, element, Place::default(), &mut members);
            if name == DEFAULT_BLOCK {
                attach_initializers(&mut members, notes);
            }
            reflection.resources.push(Resource {
                kind,
                set: decoration(Decoration::DescriptorSet).unwrap_or(0),
                binding,
                declared_binding: moved.or(notes.bound_names.contains(&name).then_some(binding)),
                array_length: module.array(variable.pointee).map(|(_, length)| length),
                members,
                name,
            });
        } else if let Some(location) = decoration(Decoration::Location) {
            let is_input = variable.storage == StorageClass::Input;
            let side = if is_input { &mut reflection.inputs } else { &mut reflection.outputs };
            side.push(Varying {
                name,
                location,
                locations: module.locations(variable.pointee),
                shape: shape(&module, element),
            });
        }
    }
    reflection
}

pub fn shape(module: &Module, id: u32) -> Option<Shape> {
    let scalar = |scalar, bits| Some(Shape { scalar, bits, rows: 1, columns: 1 });
    match module.definition(id) {
        (Op::TypeFloat, &[bits, ..]) => scalar(Scalar::Float, bits),
        (Op::TypeInt, &[bits, 0]) => scalar(Scalar::Unsigned, bits),
        (Op::TypeInt, &[bits, _]) => scalar(Scalar::Signed, bits),
        (Op::TypePointer, _) => scalar(Scalar::Unsigned, 64),
        (Op::TypeVector, &[element, rows]) => Some(Shape { rows, ..shape(module, element)? }),
        (Op::TypeMatrix, &[column, columns]) => Some(Shape { columns, ..shape(module, column)? }),
        _ => None,
    }
}

/// Where `flatten` is in a block.
#[derive(Clone, Default)]
struct Place {
    name: String,
    offset: u32,
    matrix_stride: u32,
    row_major: bool,
}

/// Arrays of structs are spelled out, so without a bound `S items[1 << 28]` would take all memory.
const MEMBER_LIMIT: usize = 1 << 16;

fn flatten(module: &Module, id: u32, place: Place, members: &mut Vec<Member>) {
    if members.len() >= MEMBER_LIMIT {
        return;
    }
    let array = module.array(id);
    let array_stride = module.decoration(id, None, Decoration::ArrayStride).unwrap_or(0);
    if let Some(shape) = shape(module, array.map_or(id, |(element, _)| element)) {
        let Place { name, offset, matrix_stride, row_major } = place;
        let array_length = array.map(|(_, length)| length);
        members.push(Member {
            name,
            offset,
            shape,
            array_length,
            array_stride,
            matrix_stride,
            row_major,
            initializer: None,
        });
    } else if let Some((element, length)) = array {
        for index in 0..length.max(1) {
            if members.len() >= MEMBER_LIMIT {
                break;
            }
            let name = format!("{}[{index}]", place.name);
            let offset = place.offset.wrapping_add(index.wrapping_mul(array_stride));
            flatten(module, element, Place { name, offset, ..place }, members);
        }
    } else if let (Op::TypeStruct, types) = module.definition(id) {
        for (index, &member_type) in (0..).zip(types) {
            let decoration = |kind| module.decoration(id, Some(index), kind);
            let dot = if place.name.is_empty() { "" } else { "." };
            let inner = Place {
                name: format!("{}{dot}{}", place.name, module.name(id, Some(index))),
                offset: place.offset.wrapping_add(decoration(Decoration::Offset).unwrap_or(0)),
                matrix_stride: decoration(Decoration::MatrixStride).unwrap_or(0),
                row_major: decoration(Decoration::RowMajor).is_some(),
            };
            flatten(module, member_type, inner, members);
        }
    }
}

/// Deals each uniform's scalars out to its members, which `flatten` lists in the same order.
fn attach_initializers(members: &mut [Member], notes: &Notes) {
    for (uniform, scalars) in &notes.initializers {
        let mut scalars = scalars.iter().copied();
        for member in members.iter_mut().filter(|member| member.name.split(['.', '[']).next() == Some(uniform)) {
            let count = member.shape.rows * member.shape.columns * member.array_length.unwrap_or(1);
            member.initializer = Some(scalars.by_ref().take(count as usize).collect());
        }
    }
}

/// Reads the values that a module stores in the variables which `upgrade` put beside initialized uniforms.
pub fn initializers(words: &[u32]) -> Vec<(String, Vec<u64>)> {
    fn scalars(module: &Module, constant: u32) -> Vec<u64> {
        match module.definition(constant) {
            (Op::ConstantComposite, parts) => parts.iter().flat_map(|&part| scalars(module, part)).collect(),
            (Op::Constant, &[low]) => vec![low.into()],
            (Op::Constant, &[low, high]) => vec![u64::from(high) << 32 | u64::from(low)],
            (Op::ConstantTrue, _) => vec![1],
            (Op::ConstantFalse, _) => vec![0],
            _ => Vec::new(),
        }
    }
    let module = Module::new(words);
    let stores = instructions(words).filter_map(|(op, instruction)| match (op, instruction) {
        (Op::Store, &[_, variable, value, ..]) | (Op::Variable, &[_, _, variable, _, value]) => Some((variable, value)),
        _ => None,
    });
    stores
        .filter_map(|(variable, value)| {
            Some((module.name(variable, None).strip_prefix(INITIALIZER)?.to_owned(), scalars(&module, value)))
        })
        .collect()
}
