//! The buffers and images of a launch on a driver.

use anyhow::{Context, Result};
use ash::{ext, vk};

use super::job;
use crate::driver::device::{Device, Objects};

/// A buffer in memory that the host sees.
pub struct Buffer {
    pub handle: vk::Buffer,
    pub size: usize,
    mapped: *mut u8,
}

impl Buffer {
    /// # Safety
    ///
    /// Its `Objects` must be alive, and the queue idle.
    pub unsafe fn contents(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(self.mapped, self.size).to_vec() }
    }
}

pub struct Image {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub range: vk::ImageSubresourceRange,
    /// Holds its contents, before and after.
    pub staging: Buffer,
}

impl Device {
    fn allocate(
        &self,
        objects: &mut Objects,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        // SAFETY: the device is the instance's.
        let memory = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let mut types = (0..).zip(memory.memory_types_as_slice());
        let found =
            types.find(|(index, it)| needs.memory_type_bits >> index & 1 != 0 && it.property_flags.contains(flags));
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(found.context("no memory fits")?.0);
        // SAFETY: the type is one of the device's.
        objects.own(unsafe { self.vk.allocate_memory(&info, None) }, ash::Device::free_memory)
    }

    /// A buffer for any use.
    pub fn buffer(&self, objects: &mut Objects, bytes: &[u8]) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::VERTEX_BUFFER;
        usage |=
            Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::UNIFORM_TEXEL_BUFFER | Usage::STORAGE_TEXEL_BUFFER;
        if self.has(ext::transform_feedback::NAME) {
            usage |= Usage::TRANSFORM_FEEDBACK_BUFFER_EXT;
        }
        let info = vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(usage);
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the mapping is at least as large as the buffer.
        unsafe {
            let handle = objects.own(self.vk.create_buffer(&info, None), ash::Device::destroy_buffer)?;
            let memory = self.allocate(objects, self.vk.get_buffer_memory_requirements(handle), visible)?;
            self.vk.bind_buffer_memory(handle, memory, 0)?;
            let mapped = self.vk.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast::<u8>();
            mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(Buffer { handle, size: bytes.len(), mapped })
        }
    }

    pub fn image(&self, objects: &mut Objects, image: &job::Image) -> Result<Image> {
        use vk::{ImageCreateFlags as Flags, ImageType, ImageUsageFlags as Usage, ImageViewType as View};
        let view_type = View::from_raw(image.view_type);
        let format = vk::Format::from_raw(image.format);
        let (image_type, flags) = match view_type {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (ImageType::TYPE_1D, Flags::empty()),
            View::TYPE_3D => (ImageType::TYPE_3D, Flags::empty()),
            View::CUBE | View::CUBE_ARRAY => (ImageType::TYPE_2D, Flags::CUBE_COMPATIBLE),
            _ => (ImageType::TYPE_2D, Flags::empty()),
        };
        let [width, height, depth] = image.extent;
        let levels = image.levels.len() as u32;
        let info = vk::ImageCreateInfo {
            flags,
            image_type,
            format,
            mip_levels: levels,
            array_layers: image.layers,
            ..Default::default()
        }
        .extent(vk::Extent3D { width, height, depth })
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::from_raw(image.usage) | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let aspect =
            if format == vk::Format::D32_SFLOAT { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let range =
            vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(levels).layer_count(image.layers);
        // SAFETY: the view covers the image, which has its memory by then.
        unsafe {
            let handle = objects.own(self.vk.create_image(&info, None), ash::Device::destroy_image)?;
            let memory = self.allocate(
                objects,
                self.vk.get_image_memory_requirements(handle),
                vk::MemoryPropertyFlags::empty(),
            )?;
            self.vk.bind_image_memory(handle, memory, 0)?;
            let info = vk::ImageViewCreateInfo { image: handle, view_type, format, ..Default::default() }
                .subresource_range(range);
            let view = objects.own(self.vk.create_image_view(&info, None), ash::Device::destroy_image_view)?;
            Ok(Image { handle, view, range, staging: self.buffer(objects, &image.contents.bytes)? })
        }
    }
}
