//! What a script binds: buffers, uniforms and images.
//!
//! They live here as plain bytes and pixels. Each launch gets a copy of those that its shader names, and what it wrote
//! is copied back.

use std::collections::BTreeMap;

use super::surface::{Color, Format, Surface};
use super::value::Layout;
use super::{Dialect, Stage};
use crate::check::image::Image;
use crate::check::launch::{Fault, Launch, Outcome, Work};
use crate::front::glsl::reflect::{DEFAULT_BLOCK, Member, Resource, ResourceKind, Scalar, Shape};
use crate::ir::{Dimension, ImageAccess, Op, Space};
use crate::support::error::{Error, Result};

/// The instructions that the waves of one draw or dispatch may run.
const BUDGET: u64 = 1 << 26;
const MAX_BUFFER: usize = 256 << 20;
const MAX_ELEMENTS: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BufferName {
    Push,
    /// By set, binding and element, as the script numbers them.
    Uniform([u32; 3]),
    Storage([u32; 3]),
}

/// OpenGL's state.
pub enum Setting {
    Uniform {
        name: String,
        block_element: u32,
        shape: Shape,
        scalars: Vec<u64>,
    },
    /// The left, right, bottom and top of an orthographic view.
    Projection([f32; 4]),
    /// The value of `gl_Color` where the vertices have none.
    Color(Color),
    /// Gives a unit a texture whose quarters are red, green, blue and white.
    Texture(u32, [u32; 2], Format),
    /// Lets shaders use a unit's texture as an image.
    Image(u32, Format),
}

pub struct Resources<'a> {
    dialect: Dialect,
    stages: &'a [Stage<'a>],
    buffers: BTreeMap<BufferName, Vec<u8>>,
    textures: BTreeMap<u32, Surface>,
    /// The units that images were given by name and element, in place of their bindings.
    units: BTreeMap<(&'a str, u32), u32>,
    pub color: Color,
}

fn layout(member: &Member, element: u32) -> Layout {
    let &Member { shape, offset, array_stride, matrix_stride, row_major, .. } = member;
    let [offset, array_stride, matrix_stride] = [offset, array_stride, matrix_stride].map(|it| it as usize);
    Layout { shape, offset: offset + element as usize * array_stride, array_stride, matrix_stride, row_major }
}

/// Which element of `variable` a name such as `weights[2]` picks. The bare name picks the first.
fn element_named(name: &str, variable: &str, length: Option<u32>) -> Option<u32> {
    match name.strip_prefix(variable)? {
        "" => Some(0),
        index => index.strip_prefix('[')?.strip_suffix(']')?.parse().ok().filter(|&index| Some(index) < length),
    }
}

fn elements(resource: &Resource) -> std::ops::Range<u32> {
    0..resource.array_length.unwrap_or(1).clamp(1, MAX_ELEMENTS)
}

/// The scalars of a uniform that stands for OpenGL's state. Only the projection is ever other than the identity.
fn fixed_function(member: &Member, [left, right, bottom, top]: [f32; 4]) -> Result<Vec<u64>> {
    let name = member.name.as_str();
    let numbers = match name {
        "gl_DepthRange.near" => vec![0.0],
        "gl_DepthRange.far" | "gl_DepthRange.diff" | "gl_NormalScale" => vec![1.0],
        _ if name.contains("Matrix") => {
            let mut matrix = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
            for (axis, (low, high)) in [(left, right), (bottom, top)].into_iter().enumerate() {
                let half = (high - low) / 2.0;
                let middle = (high + low) / 2.0;
                if name.contains("Projection") {
                    (matrix[axis][axis], matrix[3][axis]) =
                        if name.contains("Inverse") { (half, middle) } else { (1.0 / half, -middle / half) };
                }
            }
            let side = member.shape.rows as usize;
            let entry = |index: usize| {
                let column = index / side % side;
                let row = index % side;
                if name.ends_with("Transpose") { matrix[row][column] } else { matrix[column][row] }
            };
            (0..side * side * member.array_length.unwrap_or(1) as usize).map(entry).collect()
        }
        _ => return Err(Error::unsupported("it reads OpenGL's fixed-function state")),
    };
    Ok(numbers.into_iter().map(|number: f32| number.to_bits().into()).collect())
}

impl<'a> Resources<'a> {
    pub fn new(dialect: Dialect, stages: &'a [Stage<'a>]) -> Result<Self> {
        let (buffers, textures, units) = Default::default();
        let mut resources = Self { dialect, stages, buffers, textures, units, color: [1.0; 4] };
        let members = resources.named(ResourceKind::UniformBuffer).flat_map(|block| &block.members);
        // One stage's initializer serves all that declare the uniform.
        let initializers: BTreeMap<&str, &[u64]> =
            members.filter_map(|member| Some((member.name.as_str(), member.initializer.as_deref()?))).collect();
        for block in resources.named(ResourceKind::UniformBuffer) {
            for (member, element) in block.members.iter().flat_map(|it| elements(block).map(move |at| (it, at))) {
                let length = member.array_length.unwrap_or(1) as usize;
                let scalars = (member.shape.rows * member.shape.columns) as usize * length;
                let layout = layout(member, 0);
                let bytes = resources.grow(resources.name(block, element), layout.end(scalars))?;
                if let Some(initializer) =
                    initializers.get(member.name.as_str()).filter(|_| block.name == DEFAULT_BLOCK)
                {
                    layout.write(&initializer[..initializer.len().min(scalars)], bytes);
                }
            }
        }
        resources.project([-1.0, 1.0, -1.0, 1.0])?;
        Ok(resources)
    }

    fn named(&self, kind: ResourceKind) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.stages.iter().flat_map(|stage| &stage.reflection.resources).filter(move |resource| resource.kind == kind)
    }

    /// OpenGL's storage buffers are known by the bindings in the source, and the elements of an array follow each other.
    fn name(&self, block: &Resource, element: u32) -> BufferName {
        match (block.kind, self.dialect) {
            (ResourceKind::UniformBuffer, _) => BufferName::Uniform([block.set, block.binding, element]),
            (_, Dialect::VkRunner) => BufferName::Storage([block.set, block.binding, element]),
            (_, Dialect::Piglit) => BufferName::Storage([0, block.declared_binding.unwrap_or(0) + element, 0]),
        }
    }

    /// Makes a buffer, or lengthens it, so that it has at least `size` bytes.
    pub fn grow(&mut self, name: BufferName, size: usize) -> Result<&mut [u8]> {
        if size > MAX_BUFFER {
            return Err(Error::limit(format!("a buffer has at most {} MiB", MAX_BUFFER >> 20)));
        }
        let bytes = self.buffers.entry(name).or_default();
        bytes.resize(bytes.len().max(size), 0);
        Ok(bytes)
    }

    pub fn buffer(&self, name: BufferName) -> Result<&[u8]> {
        self.buffers.get(&name).map(Vec::as_slice).ok_or_else(|| Error::invalid("the script makes no such buffer"))
    }

    pub fn texture(&mut self, unit: u32) -> Result<&mut Surface> {
        self.textures.get_mut(&unit).ok_or_else(|| Error::invalid(format!("unit {unit} has no texture")))
    }

    pub fn set(&mut self, setting: &Setting) -> Result<()> {
        match *setting {
            Setting::Uniform { ref name, block_element, shape, ref scalars } => {
                self.set_uniform(name, block_element, shape, scalars)?;
            }
            Setting::Projection(sides) => self.project(sides)?,
            Setting::Color(color) => self.color = color,
            Setting::Texture(unit, [width, height], format) => {
                let mut texture = Surface::new([width, height], format);
                let quarters = [[[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0]], [[0.0, 0.0, 1.0, 1.0], [1.0; 4]]];
                for row in 0..height {
                    let [left, right] = quarters[usize::from(row >= height / 2)];
                    texture.fill(0..width / 2, row, left);
                    texture.fill(width / 2..width, row, right);
                }
                self.textures.insert(unit, texture);
            }
            Setting::Image(unit, format) if self.texture(unit)?.format == format => {}
            Setting::Image(..) => return Err(Error::unsupported("it views a texture in another format")),
        }
        Ok(())
    }

    fn project(&mut self, sides: [f32; 4]) -> Result<()> {
        for block in self.named(ResourceKind::UniformBuffer).filter(|block| block.name == DEFAULT_BLOCK) {
            for member in block.members.iter().filter(|member| member.name.starts_with("gl_")) {
                layout(member, 0).write(&fixed_function(member, sides)?, self.grow(self.name(block, 0), 0)?);
            }
        }
        Ok(())
    }

    /// Sets every stage's copy.
    fn set_uniform(&mut self, name: &str, block_element: u32, shape: Shape, scalars: &[u64]) -> Result<()> {
        let mut is_found = false;
        for block in self.named(ResourceKind::UniformBuffer) {
            let inner = name.strip_prefix(&block.name).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name);
            for member in &block.members {
                let Some(element) = element_named(inner, &member.name, member.array_length) else { continue };
                // A bool is stored as a uint, and may be set by any type.
                let maybe_bool = Shape { scalar: Scalar::Unsigned, ..shape } == member.shape;
                if member.shape != shape && !maybe_bool && (member.shape != Shape { scalar: Scalar::Signed, ..shape }) {
                    return Err(Error::invalid(format!("the uniform `{name}` has another type")));
                }
                let convert = |&bits: &u64| {
                    if maybe_bool && shape.scalar == Scalar::Float {
                        u64::from(bits as u32 & !(1 << 31) != 0)
                    } else {
                        bits
                    }
                };
                let layout = layout(member, element);
                let scalars = Vec::from_iter(scalars.iter().map(convert));
                let buffer = self.name(block, if block.array_length.is_some() { block_element } else { 0 });
                layout.write(&scalars, self.grow(buffer, layout.end(scalars.len()))?);
                is_found = true;
            }
        }
        for image in self.named(ResourceKind::StorageImage).chain(self.named(ResourceKind::Texture)) {
            if let Some(element) = element_named(name, &image.name, image.array_length) {
                self.units.insert((&image.name, element), scalars[0] as u32);
                is_found = true;
            }
        }
        match is_found {
            true => Ok(()),
            false if name.parse::<u32>().is_ok() => Err(Error::unsupported("it sets a uniform by its location")),
            false => Err(Error::invalid(format!("no shader has the uniform `{name}`"))),
        }
    }

    /// The buffers that a stage can reach, each with the set, binding and element at which it does.
    fn bound_buffers(&self, stage: &Stage) -> Vec<([u32; 3], BufferName)> {
        if self.dialect == Dialect::VkRunner {
            let place = |&name| match name {
                BufferName::Uniform(place) | BufferName::Storage(place) if place[2] < MAX_ELEMENTS => {
                    Some((place, name))
                }
                _ => None,
            };
            return self.buffers.keys().filter_map(place).collect();
        }
        let blocks = stage.reflection.resources.iter();
        let blocks = blocks.filter(|it| matches!(it.kind, ResourceKind::UniformBuffer | ResourceKind::StorageBuffer));
        let all = blocks.flat_map(|it| elements(it).map(move |at| ([it.set, it.binding, at], self.name(it, at))));
        all.filter(|(_, name)| self.buffers.contains_key(name)).collect()
    }

    /// Gives the unit of each image that it adds.
    fn bind_images(&self, stage: &Stage, launch: &mut Launch) -> Vec<u32> {
        let mut units = Vec::new();
        for resource in stage.reflection.resources.iter().filter(|it| it.kind == ResourceKind::StorageImage) {
            for element in elements(resource) {
                let named = self.units.get(&(resource.name.as_str(), element)).copied();
                let unit = named.unwrap_or(resource.declared_binding.map_or(0, |binding| binding + element));
                let Some(texture) = self.textures.get(&unit) else { continue };
                let index = units.iter().position(|&other| other == unit).unwrap_or_else(|| {
                    let written =
                        texture.pixels().map(|(x, y, color)| (([x, y, 0], 0), color.map(f32::to_bits))).collect();
                    let extent = [texture.size[0], texture.size[1], 1];
                    units.push(unit);
                    launch.add_image(Image {
                        extent,
                        levels: 1,
                        written,
                        ..Image::new(unit, Dimension::D2, false, false)
                    })
                });
                launch.descriptor_mut(resource.set, resource.binding, element as usize).image = Some(index);
            }
        }
        units
    }

    pub fn launch(&mut self, stage: &Stage, work: Work) -> Result<Outcome> {
        refuse_what_cannot_be_bound(stage)?;
        let mut launch = Launch::new(work, BUDGET);
        launch.push_constants = self.buffers.get(&BufferName::Push).cloned().unwrap_or_default();
        let pushed = stage.shader.variables.iter().filter(|it| it.space == Space::Push).map(|it| it.size as usize);
        launch.push_constants.resize(pushed.fold(launch.push_constants.len(), usize::max).min(MAX_BUFFER), 0);
        let mut copies = BTreeMap::new();
        for ([set, binding, element], name) in self.bound_buffers(stage) {
            let is_storage = matches!(name, BufferName::Storage(_));
            let copy =
                *copies.entry(name).or_insert_with(|| launch.add_buffer(self.buffers[&name].clone(), is_storage));
            launch.descriptor_mut(set, binding, element as usize).buffer = copy;
        }
        let units = self.bind_images(stage, &mut launch);

        let outcome = stage.engine.run(&launch);
        match (&outcome.fault, stage.shader.stage.name()) {
            (Some(Fault::Budget), name) => {
                return Err(Error::limit(format!("the {name} shader ran over {BUDGET} instructions")));
            }
            (Some(fault), name) => {
                return Err(Error::internal(format!("the {name} {}: {fault}", super::SHADER_STOPPED)));
            }
            (None, _) => {}
        }
        for (name, copy) in copies {
            self.buffers.insert(name, outcome.memory.global.bytes(copy.address).to_vec());
        }
        for (unit, image) in units.into_iter().zip(&outcome.memory.images) {
            let texture = self.texture(unit)?;
            for (&([x, y, _], _), texel) in &image.written {
                if x < texture.size[0] && y < texture.size[1] {
                    texture.fill(x..x + 1, y, texel.map(f32::from_bits));
                }
            }
        }
        Ok(outcome)
    }
}

/// The engines filter no texels, so a script that samples would fail through no fault of the compiler.
fn refuse_what_cannot_be_bound(Stage { shader, function, reflection, .. }: &Stage) -> Result<()> {
    let is_sampled = |space| matches!(space, Space::SampledImage | Space::CombinedSampler);
    for value in function.values().filter(|&value| matches!(function.op(value), Op::Image | Op::ImageWrite)) {
        let access: ImageAccess = function.fields(value);
        if shader.variables.iter().any(|variable| is_sampled(variable.space)) {
            return Err(Error::unsupported("it samples a texture"));
        } else if access.dimension != Dimension::D2 || access.arrayed || access.multisampled {
            return Err(Error::unsupported("it needs an image that is not plain 2D"));
        }
    }
    if reflection.resources.iter().any(|resource| resource.name.starts_with("gl_AtomicCounterBlock")) {
        return Err(Error::unsupported("it uses atomic counters"));
    }
    Ok(())
}
