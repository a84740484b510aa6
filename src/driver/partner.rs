//! The least shaders that can stand beside another stage in a pipeline.
//!
//! One that comes before gives each varying a value of its own from memory, and one that comes after adds them all up.
//! So a driver that links the stages can fold none and drop none.

use std::collections::BTreeSet;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use spirv::{AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode as Mode, FunctionControl};
use spirv::{MemoryModel, StorageClass};

use super::reflect::{Varying, model};
use crate::front::glsl::reflect::Scalar;
use crate::ir::Stage;

/// The length of a tessellation stage's arrays of inputs.
const MAX_PATCH: u32 = 32;

type Modes = [(Mode, Option<u32>)];

/// The locations at which varyings start, in order.
pub fn locations(varyings: &[Varying]) -> Vec<u32> {
    BTreeSet::from_iter(varyings.iter().map(|varying| varying.location)).into_iter().collect()
}

/// Copies its first attribute to the position, and each other one to the outputs at one of their `locations`.
pub fn vertex(outputs: &[Varying]) -> Vec<u32> {
    write(Stage::Vertex, &[], |writer| {
        let locations = locations(outputs);
        let attributes = (0..=locations.len() as u32).map(|location| Varying::whole(location, Scalar::Unsigned));
        let attributes = attributes.map(|it| writer.read(&it, None)).collect::<Result<Vec<_>, _>>()?;
        writer.write_position(attributes[0], None)?;
        for (location, &bits) in locations.iter().zip(&attributes[1..]) {
            outputs.iter().filter(|it| it.location == *location).try_for_each(|it| writer.write(it, None, bits))?;
        }
        Ok(())
    })
}

/// What the vertex shader must give to [`control`].
pub fn inputs_of_control(outputs: &[Varying]) -> Vec<Varying> {
    (0..=locations(outputs).len() as u32).map(|location| Varying::whole(location, Scalar::Unsigned)).collect()
}

/// Its first input gives the position and the levels.
pub fn control(outputs: &[Varying], points: u32, modes: &Modes) -> Vec<u32> {
    write(Stage::TessellationControl, modes, |writer| {
        let word = writer.word();
        let invocation = writer.built_in(StorageClass::Input, BuiltIn::InvocationId, word);
        let invocation = writer.builder.load(word, None, invocation, None, [])?;
        let inputs = inputs_of_control(outputs).into_iter().map(|it| writer.read(&it, Some((MAX_PATCH, invocation))));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        writer.write_position(inputs[0], Some((points, invocation)))?;
        for (levels, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
            writer.write_levels(levels, count, inputs[0])?;
        }
        for (location, &bits) in locations(outputs).iter().zip(&inputs[1..]) {
            for output in outputs.iter().filter(|it| it.location == *location) {
                writer.write(output, (!output.is_patch).then_some((points, invocation)), bits)?;
            }
        }
        Ok(())
    })
}

pub fn evaluation(inputs: &[Varying], modes: &Modes) -> Vec<u32> {
    write(Stage::TessellationEvaluation, modes, |writer| {
        let first = writer.constant(0);
        let vertex = Some((MAX_PATCH, first));
        let position = writer.read_built_in(BuiltIn::Position, vertex)?;
        let sum = writer.sum(position, inputs, vertex)?;
        writer.write_position(sum, None)
    })
}

pub fn fragment(inputs: &[Varying]) -> Vec<u32> {
    write(Stage::Fragment, &[(Mode::OriginUpperLeft, None)], |writer| {
        let place = writer.read_built_in(BuiltIn::FragCoord, None)?;
        let sum = writer.sum(place, inputs, None)?;
        writer.write(&Varying::whole(0, Scalar::Float), None, sum)
    })
}

/// A shader that does nothing. It cannot be of geometry or tessellation.
pub fn empty(stage: Stage) -> Vec<u32> {
    let size = (Mode::LocalSize, Some(1));
    let modes: &Modes = match stage {
        Stage::Vertex => return vertex(&[]),
        Stage::Fragment => return fragment(&[]),
        Stage::Compute | Stage::Task => &[size],
        Stage::Mesh => &[
            size,
            (Mode::OutputVertices, Some(3)),
            (Mode::OutputPrimitivesEXT, Some(1)),
            (Mode::OutputTrianglesEXT, None),
        ],
        _ => &[],
    };
    write(stage, modes, |_| Ok(()))
}

/// The length of an array with an element for each vertex, and the id of the index of one.
type Element = Option<(u32, u32)>;

struct Writer {
    builder: Builder,
    stage: Stage,
    interface: Vec<u32>,
    capabilities: BTreeSet<Capability>,
}

fn write(stage: Stage, modes: &Modes, body: impl FnOnce(&mut Writer) -> Result<(), Error>) -> Vec<u32> {
    let mut writer = Writer { builder: Builder::new(), stage, interface: Vec::new(), capabilities: BTreeSet::new() };
    let function = writer.function(body).expect("its one block is opened and closed in order");
    let Writer { mut builder, interface, mut capabilities, .. } = writer;
    capabilities.insert(Capability::Shader);
    capabilities.extend(match stage {
        Stage::Compute | Stage::Vertex | Stage::Fragment | Stage::Geometry => None,
        Stage::TessellationControl | Stage::TessellationEvaluation => Some(Capability::Tessellation),
        Stage::Task | Stage::Mesh => Some(Capability::MeshShadingEXT),
        _ => Some(Capability::RayTracingKHR),
    });
    for capability in capabilities {
        builder.capability(capability);
        match capability {
            Capability::MeshShadingEXT => builder.extension("SPV_EXT_mesh_shader"),
            Capability::RayTracingKHR => builder.extension("SPV_KHR_ray_tracing"),
            _ => {}
        }
    }
    builder.set_version(1, 4);
    builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    builder.entry_point(model(stage), function, "main", interface);
    for &(mode, operand) in modes {
        let count = if mode == Mode::LocalSize { 3 } else { 1 };
        builder.execution_mode(function, mode, operand.map_or(Vec::new(), |operand| vec![operand; count]));
    }
    builder.module().assemble()
}

impl Writer {
    fn function(&mut self, body: impl FnOnce(&mut Writer) -> Result<(), Error>) -> Result<u32, Error> {
        let void = self.builder.type_void();
        let signature = self.builder.type_function(void, []);
        let function = self.builder.begin_function(void, None, FunctionControl::NONE, signature)?;
        self.builder.begin_block(None)?;
        body(self)?;
        if self.stage == Stage::Task {
            let one = self.constant(1);
            self.builder.emit_mesh_tasks_ext(one, one, one, None)?;
        } else {
            self.builder.ret()?;
        }
        self.builder.end_function()?;
        Ok(function)
    }

    fn word(&mut self) -> u32 {
        self.builder.type_int(32, 0)
    }

    fn constant(&mut self, value: u32) -> u32 {
        let word = self.word();
        self.builder.constant_bit32(word, value)
    }

    fn vector(&mut self, scalar: Scalar, bits: u32, rows: u32) -> u32 {
        self.capabilities.extend(match (bits, scalar) {
            (64, Scalar::Float) => &[Capability::Float64][..],
            (64, _) => &[Capability::Int64],
            (16, Scalar::Float) => &[Capability::Float16, Capability::StorageInputOutput16],
            (16, _) => &[Capability::Int16, Capability::StorageInputOutput16],
            _ => &[],
        });
        let lane = match scalar {
            Scalar::Float => self.builder.type_float(bits, None),
            _ => self.builder.type_int(bits, (scalar == Scalar::Signed).into()),
        };
        if rows == 1 { lane } else { self.builder.type_vector(lane, rows) }
    }

    /// A new variable of the interface, and the pointer to its value or to one element of that.
    fn variable(&mut self, storage: StorageClass, ty: u32, element: Element) -> Result<(u32, u32), Error> {
        let whole = match element {
            Some((length, _)) => {
                let length = self.constant(length);
                self.builder.type_array(ty, length)
            }
            None => ty,
        };
        let variable = self.global(storage, whole);
        let Some((_, index)) = element else { return Ok((variable, variable)) };
        let pointer = self.builder.type_pointer(None, storage, ty);
        Ok((variable, self.builder.access_chain(pointer, None, variable, [index])?))
    }

    fn global(&mut self, storage: StorageClass, ty: u32) -> u32 {
        let pointer = self.builder.type_pointer(None, storage, ty);
        let variable = self.builder.id();
        let operands = vec![Operand::StorageClass(storage)];
        let declaration = rspirv::dr::Instruction::new(spirv::Op::Variable, Some(pointer), Some(variable), operands);
        self.builder.module_mut().types_global_values.push(declaration);
        self.interface.push(variable);
        variable
    }

    fn built_in(&mut self, storage: StorageClass, name: BuiltIn, ty: u32) -> u32 {
        let variable = self.global(storage, ty);
        self.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(name)]);
        variable
    }

    /// The type of a varying, and a pointer to it.
    fn declare(&mut self, storage: StorageClass, varying: &Varying, element: Element) -> Result<(u32, u32), Error> {
        let ty = self.vector(varying.scalar, varying.bits, varying.rows);
        let (variable, pointer) = self.variable(storage, ty, element)?;
        self.builder.decorate(variable, Decoration::Location, [Operand::LiteralBit32(varying.location)]);
        if varying.component > 0 {
            self.builder.decorate(variable, Decoration::Component, [Operand::LiteralBit32(varying.component)]);
        }
        let is_fragment_input = (self.stage, storage) == (Stage::Fragment, StorageClass::Input);
        let is_per_primitive = is_fragment_input && varying.is_per_primitive;
        let marks = [
            (Decoration::Patch, varying.is_patch),
            (Decoration::Flat, is_fragment_input),
            (Decoration::PerPrimitiveEXT, is_per_primitive),
        ];
        marks.into_iter().filter(|(_, has)| *has).for_each(|(mark, _)| self.builder.decorate(variable, mark, []));
        self.capabilities.extend(is_per_primitive.then_some(Capability::MeshShadingEXT));
        Ok((ty, pointer))
    }

    /// Makes unsigned integers of another size.
    fn resize(&mut self, value: u32, from: u32, to: u32, rows: u32) -> Result<u32, Error> {
        let ty = self.vector(Scalar::Unsigned, to, rows);
        if from == to { Ok(value) } else { self.builder.u_convert(ty, None, value) }
    }

    /// An input, as four words.
    fn read(&mut self, input: &Varying, element: Element) -> Result<u32, Error> {
        let (ty, pointer) = self.declare(StorageClass::Input, input, element)?;
        let value = self.builder.load(ty, None, pointer, None, [])?;
        let integers = self.vector(Scalar::Unsigned, input.bits, input.rows);
        let value = self.builder.bitcast(integers, None, value)?;
        let value = self.resize(value, input.bits, 32, input.rows)?;
        let padding = (input.rows..4).map(|_| self.constant(0));
        let parts = Vec::from_iter([value].into_iter().chain(padding));
        let words = self.vector(Scalar::Unsigned, 32, 4);
        if input.rows == 4 { Ok(value) } else { self.builder.composite_construct(words, None, parts) }
    }

    fn read_built_in(&mut self, name: BuiltIn, element: Element) -> Result<u32, Error> {
        let [floats, words] = [Scalar::Float, Scalar::Unsigned].map(|scalar| self.vector(scalar, 32, 4));
        let (variable, pointer) = self.variable(StorageClass::Input, floats, element)?;
        self.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(name)]);
        let value = self.builder.load(floats, None, pointer, None, [])?;
        self.builder.bitcast(words, None, value)
    }

    /// The sum is one of integers. In one of floats, a component that is never written could make all a NaN.
    fn sum(&mut self, start: u32, inputs: &[Varying], vertex: Element) -> Result<u32, Error> {
        let words = self.vector(Scalar::Unsigned, 32, 4);
        inputs.iter().try_fold(start, |sum, input| {
            let term = self.read(input, vertex.filter(|_| !input.is_patch))?;
            self.builder.i_add(words, None, sum, term)
        })
    }

    /// Fills an output from four words.
    fn write(&mut self, output: &Varying, element: Element, bits: u32) -> Result<(), Error> {
        let (ty, pointer) = self.declare(StorageClass::Output, output, element)?;
        let words = self.vector(Scalar::Unsigned, 32, output.rows);
        let picked = (0..output.rows).map(|row| (output.component + row) % 4);
        let value = match output.rows {
            1 => self.builder.composite_extract(words, None, bits, picked)?,
            _ => self.builder.vector_shuffle(words, None, bits, bits, picked)?,
        };
        let value = self.resize(value, 32, output.bits, output.rows)?;
        let value = self.builder.bitcast(ty, None, value)?;
        self.builder.store(pointer, value, None, [])
    }

    fn write_position(&mut self, bits: u32, element: Element) -> Result<(), Error> {
        let floats = self.vector(Scalar::Float, 32, 4);
        let (variable, pointer) = self.variable(StorageClass::Output, floats, element)?;
        self.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::Position)]);
        let value = self.builder.bitcast(floats, None, bits)?;
        self.builder.store(pointer, value, None, [])
    }

    fn write_levels(&mut self, name: BuiltIn, count: u32, bits: u32) -> Result<(), Error> {
        let [float, floats] = [1, 4].map(|rows| self.vector(Scalar::Float, 32, rows));
        let length = self.constant(count);
        let array = self.builder.type_array(float, length);
        let variable = self.built_in(StorageClass::Output, name, array);
        self.builder.decorate(variable, Decoration::Patch, []);
        let all = self.builder.bitcast(floats, None, bits)?;
        let levels = (0..count).map(|index| self.builder.composite_extract(float, None, all, [index]));
        let levels = levels.collect::<Result<Vec<_>, _>>()?;
        let value = self.builder.composite_construct(array, None, levels)?;
        self.builder.store(variable, value, None, [])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::amd::isa::tests::run_tool;

    #[test]
    fn every_partner_is_valid() {
        let varyings = [
            Varying::whole(0, Scalar::Float),
            Varying { rows: 1, component: 3, ..Varying::whole(2, Scalar::Signed) },
            Varying { rows: 2, ..Varying::whole(2, Scalar::Signed) },
            Varying { bits: 64, rows: 3, ..Varying::whole(3, Scalar::Float) },
            Varying { bits: 16, rows: 2, ..Varying::whole(5, Scalar::Float) },
        ];
        let patch = Varying { is_patch: true, ..Varying::whole(7, Scalar::Unsigned) };
        let with_patch = [&varyings[..], &[patch]].concat();
        let modes = [(Mode::Triangles, None), (Mode::OutputVertices, Some(3))];
        let linked =
            [vertex(&varyings), fragment(&varyings), control(&with_patch, 3, &modes), evaluation(&with_patch, &modes)];
        let others = [Stage::Compute, Stage::Task, Stage::Mesh, Stage::RayGeneration, Stage::Callable].map(empty);
        for words in linked.iter().chain(&others) {
            run_tool("spirv-val", &["--target-env", "vulkan1.3", "-"], bytemuck::cast_slice(words));
        }
    }
}
