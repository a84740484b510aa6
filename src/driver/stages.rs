//! Describes a pipeline around one entry point: its state, and a partner for each stage that it cannot be without.

use std::ffi::CStr;

use ash::vk::{self, PrimitiveTopology as Topology, ShaderStageFlags as Stages};
use ash::{ext, khr};
use spirv::{Capability, ExecutionMode as Mode, StorageClass};

use super::description::{Attribute, Description, StageCode};
use super::device::Device;
use super::partner;
use super::protocol::Order;
use super::reflect::{EntryPoint, Varying};
use crate::back::amd::abi::ATTRIBUTE_STRIDE;
use crate::front::glsl::reflect::Scalar;
use crate::ir::{Slot, Stage};
use crate::support::error::{Error, Result};

/// What a driver may compile into nonsense on a device that lacks the extension.
const OPTIONAL: [(Capability, &CStr, &str); 7] = [
    (Capability::MeshShadingEXT, ext::mesh_shader::NAME, "task and mesh shaders"),
    (Capability::RayTracingKHR, khr::ray_tracing_pipeline::NAME, "ray tracing"),
    (Capability::RayQueryKHR, khr::ray_query::NAME, "ray queries"),
    (Capability::CooperativeMatrixKHR, khr::cooperative_matrix::NAME, "cooperative matrices"),
    (Capability::FragmentShadingRateKHR, khr::fragment_shading_rate::NAME, "shading rates"),
    (Capability::FragmentBarycentricKHR, khr::fragment_shader_barycentric::NAME, "barycentric coordinates"),
    (Capability::FragmentShaderPixelInterlockEXT, ext::fragment_shader_interlock::NAME, "interlock"),
];

const DOMAINS: [Mode; 3] = [Mode::Triangles, Mode::Quads, Mode::Isolines];

pub fn flag(stage: Stage) -> Stages {
    match stage {
        Stage::Compute => Stages::COMPUTE,
        Stage::Vertex => Stages::VERTEX,
        Stage::Fragment => Stages::FRAGMENT,
        Stage::Geometry => Stages::GEOMETRY,
        Stage::TessellationControl => Stages::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => Stages::TESSELLATION_EVALUATION,
        Stage::Task => Stages::TASK_EXT,
        Stage::Mesh => Stages::MESH_EXT,
        Stage::RayGeneration => Stages::RAYGEN_KHR,
        Stage::Intersection => Stages::INTERSECTION_KHR,
        Stage::AnyHit => Stages::ANY_HIT_KHR,
        Stage::ClosestHit => Stages::CLOSEST_HIT_KHR,
        Stage::Miss => Stages::MISS_KHR,
        Stage::Callable => Stages::CALLABLE_KHR,
    }
}

/// The format with channels of 32 bits, or of 64, that fills a varying's locations.
fn format_of(varying: &Varying) -> vk::Format {
    let unsigned = match varying.bits {
        64 if varying.rows > 2 => vk::Format::R64G64B64A64_UINT,
        64 => vk::Format::R64G64_UINT,
        _ => vk::Format::R32G32B32A32_UINT,
    };
    let step = match varying.scalar {
        Scalar::Unsigned => 0,
        Scalar::Signed => 1,
        Scalar::Float => 2,
    };
    vk::Format::from_raw(unsigned.as_raw() + step)
}

/// With `uses_libraries`, a graphics pipeline has no fragment shader or nothing else.
pub fn describe(device: &Device, order: &Order, stage: Stage, uses_libraries: bool) -> Result<Description> {
    let entry = EntryPoint::read(&order.words, &order.entry, stage)?;
    let lacks = |&&(capability, extension, _): &&(Capability, &CStr, &str)| {
        entry.capabilities.contains(&capability) && !device.has(extension)
    };
    if let Some((.., what)) = OPTIONAL.iter().find(lacks) {
        return Err(Error::unsupported(format!("{what}, which the driver lacks on this device")));
    }
    if let Some(lanes) = order.required_lanes.filter(|lanes| !device.subgroup_sizes.contains(lanes)) {
        return Err(Error::unsupported(format!(
            "the pipeline requires subgroups of {lanes}, which the device does not have"
        )));
    }
    let subgroup_size =
        order.required_lanes.or(order.preferred_lanes.filter(|lanes| device.subgroup_sizes.contains(lanes)));
    let mut description = Description {
        stages: vec![StageCode { subgroup_size, ..StageCode::new(flag(stage), order.words.clone(), &order.entry) }],
        bindings: entry.bindings(),
        topology: Topology::TRIANGLE_LIST.as_raw(),
        view_mask: if entry.capabilities.contains(&Capability::MultiView) { 0b11 } else { 0 },
        is_library: uses_libraries,
        ..Description::default()
    };
    let mut builder = Builder { entry: &entry, description: &mut description };
    match stage {
        Stage::Compute => {}
        Stage::Fragment => builder.around_fragments()?,
        Stage::Vertex => builder.around_vertices()?,
        Stage::Geometry => builder.around_geometry()?,
        Stage::TessellationControl => builder.around_control()?,
        Stage::TessellationEvaluation => builder.around_evaluation()?,
        Stage::Task | Stage::Mesh => builder.around_meshes()?,
        // With a callable shader a driver does not make one program of all the stages.
        _ => [Stage::RayGeneration, Stage::Callable].into_iter().for_each(|partner| builder.add_empty(partner)),
    }
    Ok(description)
}

struct Builder<'a> {
    entry: &'a EntryPoint<'a>,
    description: &'a mut Description,
}

impl Builder<'_> {
    fn add(&mut self, stage: Stage, words: Vec<u32>) {
        self.description.stages.push(StageCode::new(flag(stage), words, "main"));
    }

    fn add_empty(&mut self, stage: Stage) {
        if stage != self.entry.stage {
            self.add(stage, partner::empty(stage));
        }
    }

    fn add_vertex_shader(&mut self, outputs: &[Varying]) {
        self.add(Stage::Vertex, partner::vertex(outputs));
        let attributes = 0..=partner::locations(outputs).len() as u32;
        self.description.pack_attributes(attributes.map(|location| (location, vk::Format::R32G32B32A32_UINT)));
    }

    /// A whole pipeline needs one, or the driver would drop the outputs.
    fn add_fragment_shader(&mut self, inputs: &[Varying]) {
        if !self.description.is_library {
            self.add(Stage::Fragment, partner::fragment(inputs));
            self.description.colors = vec![vk::Format::R32G32B32A32_SFLOAT.as_raw()];
        }
    }

    fn pass_on_outputs(&mut self) -> Result<()> {
        self.add_fragment_shader(&self.entry.varyings(StorageClass::Output)?);
        Ok(())
    }

    fn around_vertices(&mut self) -> Result<()> {
        let mut inputs = self.entry.varyings(StorageClass::Input)?;
        inputs.sort_by_key(|input| input.location);
        inputs.dedup_by_key(|input| input.location);
        self.description.attributes = Vec::from_iter(inputs.iter().map(|input| Attribute {
            location: input.location,
            format: format_of(input).as_raw(),
            offset: ATTRIBUTE_STRIDE * input.location,
        }));
        self.description.stride = ATTRIBUTE_STRIDE * u32::from(Slot::GENERIC);
        self.pass_on_outputs()
    }

    fn around_fragments(&mut self) -> Result<()> {
        if !self.description.is_library {
            self.add_vertex_shader(&self.entry.varyings(StorageClass::Input)?);
        }
        self.description.depth = vk::Format::D32_SFLOAT_S8_UINT.as_raw();
        for output in self.entry.varyings(StorageClass::Output)? {
            let colors = &mut self.description.colors;
            colors.resize(colors.len().max(output.location as usize + 1), vk::Format::UNDEFINED.as_raw());
            colors[output.location as usize] = format_of(&output).as_raw();
            self.description.blends_two_colors |= output.is_second;
        }
        Ok(())
    }

    fn around_geometry(&mut self) -> Result<()> {
        let topologies = [
            (Mode::InputPoints, Topology::POINT_LIST),
            (Mode::InputLines, Topology::LINE_LIST),
            (Mode::InputLinesAdjacency, Topology::LINE_LIST_WITH_ADJACENCY),
            (Mode::InputTrianglesAdjacency, Topology::TRIANGLE_LIST_WITH_ADJACENCY),
        ];
        let topology = topologies.into_iter().find(|&(mode, _)| self.entry.mode(mode).is_some());
        self.description.topology = topology.map_or(Topology::TRIANGLE_LIST, |(_, topology)| topology).as_raw();
        self.add_vertex_shader(&self.entry.varyings(StorageClass::Input)?);
        self.pass_on_outputs()
    }

    fn use_patches(&mut self, points: u32) {
        self.description.topology = Topology::PATCH_LIST.as_raw();
        self.description.patch_points = points;
    }

    /// The modes that a partner must declare. Either stage of tessellation may hold any of them.
    fn missing_modes(&self, points: u32) -> Vec<(Mode, Option<u32>)> {
        let groups: [&[Mode]; 4] = [
            &DOMAINS,
            &[Mode::SpacingEqual, Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd],
            &[Mode::VertexOrderCw, Mode::VertexOrderCcw],
            &[Mode::OutputVertices],
        ];
        let is_missing = |group: &&[Mode]| group.iter().all(|&mode| self.entry.mode(mode).is_none());
        let first = |group: &[Mode]| (group[0], (group[0] == Mode::OutputVertices).then_some(points));
        groups.into_iter().filter(is_missing).map(first).collect()
    }

    fn around_control(&mut self) -> Result<()> {
        let points = self.entry.mode(Mode::OutputVertices).unwrap_or(3);
        self.use_patches(points);
        self.add_vertex_shader(&self.entry.varyings(StorageClass::Input)?);
        let outputs = self.entry.varyings(StorageClass::Output)?;
        self.add(Stage::TessellationEvaluation, partner::evaluation(&outputs, &self.missing_modes(points)));
        self.add_fragment_shader(&[]);
        Ok(())
    }

    fn around_evaluation(&mut self) -> Result<()> {
        let corners = if self.entry.mode(Mode::Triangles).is_some() { 3 } else { 4 };
        let points = self.entry.mode(Mode::OutputVertices).unwrap_or(corners);
        self.use_patches(points);
        let inputs = self.entry.varyings(StorageClass::Input)?;
        self.add_vertex_shader(&partner::inputs_of_control(&inputs));
        let mut modes = self.missing_modes(points);
        modes.extend(self.entry.mode(Mode::OutputVertices).map(|points| (Mode::OutputVertices, Some(points))));
        self.add(Stage::TessellationControl, partner::control(&inputs, points, &modes));
        self.pass_on_outputs()
    }

    fn around_meshes(&mut self) -> Result<()> {
        self.add_empty(Stage::Mesh);
        if self.entry.module.variables.iter().any(|it| it.storage == StorageClass::TaskPayloadWorkgroupEXT) {
            self.add_empty(Stage::Task);
        }
        self.pass_on_outputs()
    }
}
