//! Pipelines, kept from launch to launch, since compiling one costs far more than running it.

use std::collections::VecDeque;
use std::ffi::CString;

use anyhow::{Result, ensure};
use ash::vk;

use super::device::{Device, Objects};
use super::job::{Command, DriverJob, DriverPipeline};

/// Enough for each form of a unit that `verify` compares, and for the stages of a script.
const KEPT: usize = 6;

pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
}

#[derive(Default)]
pub struct Pipelines(VecDeque<(DriverPipeline, Pipeline, Objects)>);

impl Pipelines {
    pub fn get(&mut self, device: &Device, job: &DriverJob) -> Result<&Pipeline> {
        let known = self.0.iter().position(|(program, ..)| *program == job.program);
        if known.is_none() {
            let mut objects = Objects::new(device);
            let pipeline = create(device, &mut objects, job)?;
            self.0.truncate(KEPT - 1);
            self.0.push_front((job.program.clone(), pipeline, objects));
        }
        Ok(&self.0[known.unwrap_or(0)].1)
    }
}

fn create(device: &Device, objects: &mut Objects, DriverJob { program, command, .. }: &DriverJob) -> Result<Pipeline> {
    let vk = device.vk;
    let limits = &device.limits;
    let all = vk::ShaderStageFlags::ALL;
    let set_count = program.bindings.iter().map(|binding| binding.set.saturating_add(1)).max().unwrap_or(0);
    ensure!(set_count <= limits.max_bound_descriptor_sets, "the driver has too few descriptor sets");
    ensure!(
        program.attributes.len() <= limits.max_vertex_input_attributes as usize,
        "the driver has too few attributes"
    );
    ensure!(program.colors.len() <= limits.max_color_attachments as usize, "the driver has too few attachments");
    let entry = CString::new(&*program.entry)?;
    let mut sets = Vec::new();
    // SAFETY: each structure outlives the call that it is given to.
    unsafe {
        for set in 0..set_count {
            let bindings = Vec::from_iter(program.bindings.iter().filter(|it| it.set == set).map(|it| {
                vk::DescriptorSetLayoutBinding { binding: it.binding, descriptor_count: it.count, ..Default::default() }
                    .descriptor_type(vk::DescriptorType::from_raw(it.kind))
                    .stage_flags(all)
            }));
            let made = vk
                .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings), None);
            sets.push(objects.own(made, ash::Device::destroy_descriptor_set_layout)?);
        }
        let pushed = [vk::PushConstantRange { stage_flags: all, offset: 0, size: limits.max_push_constants_size }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&pushed);
        let layout = objects.own(vk.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout)?;
        let mut stage = |stage, words: &[u32], name| {
            let made = vk.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None);
            let module = objects.own(made, ash::Device::destroy_shader_module)?;
            anyhow::Ok(vk::PipelineShaderStageCreateInfo { stage, module, ..Default::default() }.name(name))
        };
        let made = match (command, &program.partner) {
            (Command::Dispatch(_), _) => {
                let stage = stage(vk::ShaderStageFlags::COMPUTE, &program.module, &entry)?;
                let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
                vk.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            }
            (_, None) => {
                graphics(vk, program, layout, &[stage(vk::ShaderStageFlags::VERTEX, &program.module, &entry)?])
            }
            (_, Some(partner)) => {
                let vertex = stage(vk::ShaderStageFlags::VERTEX, partner, c"main")?;
                graphics(
                    vk,
                    program,
                    layout,
                    &[vertex, stage(vk::ShaderStageFlags::FRAGMENT, &program.module, &entry)?],
                )
            }
        };
        let handle = objects.own(made.map(|all| all[0]).map_err(|(_, error)| error), ash::Device::destroy_pipeline)?;
        Ok(Pipeline { handle, layout, sets })
    }
}

/// With one stage it takes points and rasterizes nothing.
fn graphics(
    vk: &ash::Device,
    program: &DriverPipeline,
    layout: vk::PipelineLayout,
    stages: &[vk::PipelineShaderStageCreateInfo],
) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
    let attributes = Vec::from_iter((0..).zip(&program.attributes).map(|(index, &(location, format))| {
        vk::VertexInputAttributeDescription {
            location,
            binding: 0,
            format: vk::Format::from_raw(format),
            offset: 16 * index,
        }
    }));
    let bindings = [vk::VertexInputBindingDescription::default().stride(16 * attributes.len() as u32)];
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let draws = stages.len() > 1;
    let topology = if draws { vk::PrimitiveTopology::TRIANGLE_LIST } else { vk::PrimitiveTopology::POINT_LIST };
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().rasterizer_discard_enable(!draws).line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let written = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let written = vec![written; program.colors.len()];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&written);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let formats = Vec::from_iter(program.colors.iter().map(|&format| vk::Format::from_raw(format)));
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&formats)
        .depth_attachment_format(if draws { vk::Format::D32_SFLOAT } else { vk::Format::UNDEFINED });
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(layout)
        .push_next(&mut rendering);
    // SAFETY: all that it points to is still here.
    unsafe { vk.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
}
