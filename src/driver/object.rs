//! Compiles one stage with no knowledge of those around it, as a shader object.

use std::ffi::CString;

use anyhow::Result;
use ash::vk::{self, ShaderStageFlags as Stages};

use super::description::Description;
use super::device::Device;
use super::pipeline::Layout;

/// What the driver would store for the first stage of a description. The last stage before the fragments is followed by those.
pub fn binary(device: &Device, description: &Description, layout: &Layout) -> Result<Vec<u8>> {
    let code = &description.stages[0];
    let name = CString::new(&*code.entry)?;
    let size = device.properties.limits.max_push_constants_size;
    let pushed = [vk::PushConstantRange { stage_flags: Stages::ALL, offset: 0, size }];
    let next = match code.flag() {
        Stages::TESSELLATION_CONTROL => Stages::TESSELLATION_EVALUATION,
        Stages::TASK_EXT => Stages::MESH_EXT,
        _ => Stages::FRAGMENT,
    };
    let mut info = vk::ShaderCreateInfoEXT::default()
        .stage(code.flag())
        .next_stage(next)
        .code_type(vk::ShaderCodeTypeEXT::SPIRV)
        .code(bytemuck::cast_slice(&code.words))
        .name(&name)
        .set_layouts(&layout.sets)
        .push_constant_ranges(&pushed);
    if code.flag() == Stages::MESH_EXT && !description.has(Stages::TASK_EXT) {
        info.flags = vk::ShaderCreateFlagsEXT::NO_TASK_SHADER;
    }
    let objects = ash::ext::shader_object::Device::new(&device.instance, device.vk);
    // SAFETY: the device has been opened with the extension, and all that `info` points to is still here.
    unsafe {
        let shader = objects.create_shaders(&[info], None).map_err(|(_, error)| error)?[0];
        let bytes = objects.get_shader_binary_data(shader);
        objects.destroy_shader(shader, None);
        Ok(bytes?)
    }
}
