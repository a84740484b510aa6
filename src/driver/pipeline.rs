//! Makes a pipeline from its description.

use std::ffi::CString;

use anyhow::{Result, ensure};
use ash::vk::{self, ShaderStageFlags as Stages};

use super::description::Description;
use super::device::{Device, Objects};

pub struct Layout {
    pub handle: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
}

/// How one pipeline is to be made, apart from what it is made from.
#[derive(Clone, Copy)]
pub struct Making {
    pub layout: vk::PipelineLayout,
    pub flags: vk::PipelineCreateFlags,
    pub cache: vk::PipelineCache,
}

type Made = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

/// Fails if the description is past a limit of the device.
pub fn layout(device: &Device, objects: &mut Objects, description: &Description) -> Result<Layout> {
    let limits = &device.properties.limits;
    let set_count = description.bindings.iter().map(|binding| binding.set.saturating_add(1)).max().unwrap_or(0);
    ensure!(set_count <= limits.max_bound_descriptor_sets, "the driver has too few descriptor sets");
    let has_room = description.attributes.iter().all(|it| it.location < limits.max_vertex_input_attributes);
    ensure!(has_room, "the driver has too few attributes");
    ensure!(description.colors.len() <= limits.max_color_attachments as usize, "the driver has too few attachments");
    let mut sets = Vec::new();
    for set in 0..set_count {
        let bindings = Vec::from_iter(description.bindings.iter().filter(|it| it.set == set).map(|it| {
            vk::DescriptorSetLayoutBinding { binding: it.binding, descriptor_count: it.count, ..Default::default() }
                .descriptor_type(vk::DescriptorType::from_raw(it.kind))
                .stage_flags(Stages::ALL)
        }));
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings outlive the call.
        let made = unsafe { device.vk.create_descriptor_set_layout(&info, None) };
        sets.push(objects.own(made, ash::Device::destroy_descriptor_set_layout)?);
    }
    let pushed = [vk::PushConstantRange { stage_flags: Stages::ALL, offset: 0, size: limits.max_push_constants_size }];
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&pushed);
    // SAFETY: the sets are the device's.
    let made = unsafe { device.vk.create_pipeline_layout(&info, None) };
    Ok(Layout { handle: objects.own(made, ash::Device::destroy_pipeline_layout)?, sets })
}

pub fn create(
    device: &Device,
    objects: &mut Objects,
    description: &Description,
    making: Making,
) -> Result<vk::Pipeline> {
    let names = description.stages.iter().map(|stage| CString::new(&*stage.entry)).collect::<Result<Vec<_>, _>>()?;
    let size_of =
        |lanes| vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(lanes);
    let mut sizes = Vec::from_iter(description.stages.iter().map(|stage| stage.subgroup_size.map(size_of)));
    let mut stages = Vec::new();
    for ((code, name), size) in description.stages.iter().zip(&names).zip(&mut sizes) {
        // SAFETY: the words outlive the call.
        let made =
            unsafe { device.vk.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code.words), None) };
        let module = objects.own(made, ash::Device::destroy_shader_module)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(code.flag()).module(module).name(name);
        stages.push(match size {
            Some(size) => stage.push_next(size),
            None => stage,
        });
    }
    let made = if description.has(Stages::COMPUTE) {
        let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(making.layout).flags(making.flags);
        // SAFETY: all that it points to is still here.
        unsafe { device.vk.create_compute_pipelines(making.cache, &[info], None) }
    } else if description.has(Stages::RAYGEN_KHR) {
        for_rays(device, &stages, making)
    } else {
        graphics(device, description, &stages, making)
    };
    objects.own(made.map(|all| all[0]).map_err(|(_, error)| error), ash::Device::destroy_pipeline)
}

/// Each stage is a group by itself.
fn for_rays(device: &Device, stages: &[vk::PipelineShaderStageCreateInfo], making: Making) -> Made {
    use vk::RayTracingShaderGroupTypeKHR as Kind;
    let group = |(index, stage): (u32, &vk::PipelineShaderStageCreateInfo)| {
        let index_if = |kinds: Stages| if kinds.contains(stage.stage) { index } else { vk::SHADER_UNUSED_KHR };
        let kind = match stage.stage {
            Stages::ANY_HIT_KHR | Stages::CLOSEST_HIT_KHR => Kind::TRIANGLES_HIT_GROUP,
            Stages::INTERSECTION_KHR => Kind::PROCEDURAL_HIT_GROUP,
            _ => Kind::GENERAL,
        };
        vk::RayTracingShaderGroupCreateInfoKHR::default()
            .ty(kind)
            .general_shader(index_if(Stages::RAYGEN_KHR | Stages::MISS_KHR | Stages::CALLABLE_KHR))
            .closest_hit_shader(index_if(Stages::CLOSEST_HIT_KHR))
            .any_hit_shader(index_if(Stages::ANY_HIT_KHR))
            .intersection_shader(index_if(Stages::INTERSECTION_KHR))
    };
    let groups = Vec::from_iter((0..).zip(stages).map(group));
    let info = vk::RayTracingPipelineCreateInfoKHR::default()
        .flags(making.flags)
        .stages(stages)
        .groups(&groups)
        .max_pipeline_ray_recursion_depth(1)
        .layout(making.layout);
    let rays = ash::khr::ray_tracing_pipeline::Device::new(&device.instance, device.vk);
    // SAFETY: all that it points to is still here, and the device has been opened with the extension.
    unsafe { rays.create_ray_tracing_pipelines(vk::DeferredOperationKHR::null(), making.cache, &[info], None) }
}

/// A whole pipeline without a fragment shader rasterizes nothing.
fn graphics(
    device: &Device,
    description: &Description,
    stages: &[vk::PipelineShaderStageCreateInfo],
    making: Making,
) -> Made {
    use vk::GraphicsPipelineLibraryFlagsEXT as Part;
    let attributes = Vec::from_iter(description.attributes.iter().map(|it| vk::VertexInputAttributeDescription {
        location: it.location,
        binding: 0,
        format: vk::Format::from_raw(it.format),
        offset: it.offset,
    }));
    let bindings = [vk::VertexInputBindingDescription::default().stride(description.stride)];
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::from_raw(description.topology));
    let tessellation =
        vk::PipelineTessellationStateCreateInfo::default().patch_control_points(description.patch_points);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let has_fragments = description.has(Stages::FRAGMENT);
    let raster = vk::PipelineRasterizationStateCreateInfo::default()
        .rasterizer_discard_enable(!has_fragments && !description.is_library)
        .line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let written = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA)
        .blend_enable(description.blends_two_colors)
        .src_color_blend_factor(vk::BlendFactor::ONE)
        .src_alpha_blend_factor(vk::BlendFactor::ONE)
        .dst_color_blend_factor(vk::BlendFactor::SRC1_COLOR)
        .dst_alpha_blend_factor(vk::BlendFactor::SRC1_ALPHA);
    let written = vec![written; description.colors.len()];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&written);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let formats = Vec::from_iter(description.colors.iter().map(|&format| vk::Format::from_raw(format)));
    let depth_format = vk::Format::from_raw(description.depth);
    let has_stencil = depth_format == vk::Format::D32_SFLOAT_S8_UINT;
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .view_mask(description.view_mask)
        .color_attachment_formats(&formats)
        .depth_attachment_format(depth_format)
        .stencil_attachment_format(if has_stencil { depth_format } else { vk::Format::UNDEFINED });
    let mut info = vk::GraphicsPipelineCreateInfo::default()
        .flags(making.flags)
        .stages(stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .tessellation_state(&tessellation)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(making.layout)
        .push_next(&mut rendering);
    let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(match has_fragments {
        true => Part::FRAGMENT_SHADER | Part::FRAGMENT_OUTPUT_INTERFACE,
        false if description.has(Stages::VERTEX) => Part::VERTEX_INPUT_INTERFACE | Part::PRE_RASTERIZATION_SHADERS,
        false => Part::PRE_RASTERIZATION_SHADERS,
    });
    if description.is_library {
        info = info.flags(making.flags | vk::PipelineCreateFlags::LIBRARY_KHR).push_next(&mut parts);
    }
    // SAFETY: all that it points to is still here.
    unsafe { device.vk.create_graphics_pipelines(making.cache, &[info], None) }
}
