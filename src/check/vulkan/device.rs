//! Loads the driver, and makes its buffers and images.
//!
//! Every call into Vulkan is `unsafe`, and rests on the job being well formed. The module under test may not be, which
//! is why this runs in a process that holds nothing else.

use anyhow::{Context, Result, bail};
use ash::{ext, vk};

use super::job::{self, About};

pub struct Device {
    pub vk: &'static ash::Device,
    pub feedback: Option<ext::transform_feedback::Device>,
    pub queue: vk::Queue,
    pub family: u32,
    pub limits: vk::PhysicalDeviceLimits,
    pub about: About,
    memory: vk::PhysicalDeviceMemoryProperties,
}

/// Objects that are destroyed together, the newest first.
pub struct Objects {
    vk: &'static ash::Device,
    destructors: Vec<Box<dyn FnOnce()>>,
}

type Destructor<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

impl Objects {
    pub fn new(device: &Device) -> Self {
        Self { vk: device.vk, destructors: Vec::new() }
    }

    pub fn own<T: Copy + 'static>(&mut self, made: ash::prelude::VkResult<T>, destroy: Destructor<T>) -> Result<T> {
        let vk = self.vk;
        let object = made?;
        // SAFETY: the object is this device's, and the queue is idle whenever objects are dropped.
        self.destructors.push(Box::new(move || unsafe { destroy(vk, object, None) }));
        Ok(object)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.destructors.drain(..).rev().for_each(|destroy| destroy());
    }
}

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
    /// The first device of Vulkan 1.3, with every feature of the core that it has.
    pub fn open() -> Result<Self> {
        // SAFETY: the library, the instance and the device are never released, and each structure outlives its call.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().context("cannot load libvulkan")?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let usable = |physical| {
                let families = instance.get_physical_device_queue_family_properties(physical);
                let family = families
                    .iter()
                    .position(|it| it.queue_flags.contains(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE));
                let is_new = instance.get_physical_device_properties(physical).api_version >= vk::API_VERSION_1_3;
                family.filter(|_| is_new).map(|family| (physical, family as u32))
            };
            let Some((physical, family)) = instance.enumerate_physical_devices()?.into_iter().find_map(usable) else {
                bail!("no device has Vulkan 1.3");
            };
            let extensions = instance.enumerate_device_extension_properties(physical)?;
            let has = |name| extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
            let (mut one, mut two, mut three, mut capturing, mut atomics): (
                vk::PhysicalDeviceVulkan11Features,
                vk::PhysicalDeviceVulkan12Features,
                vk::PhysicalDeviceVulkan13Features,
                vk::PhysicalDeviceTransformFeedbackFeaturesEXT,
                vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT,
            ) = Default::default();
            let mut features =
                vk::PhysicalDeviceFeatures2::default().push_next(&mut one).push_next(&mut two).push_next(&mut three);
            let mut names = Vec::new();
            let captures = has(ext::transform_feedback::NAME);
            if captures {
                names.push(ext::transform_feedback::NAME.as_ptr());
                features = features.push_next(&mut capturing);
            }
            if has(ext::shader_atomic_float::NAME) {
                names.push(ext::shader_atomic_float::NAME.as_ptr());
                features = features.push_next(&mut atomics);
            }
            instance.get_physical_device_features2(physical, &mut features);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
            let vk = &*Box::leak(Box::new(instance.create_device(physical, &info.push_next(&mut features), None)?));

            let (mut subgroup, mut driver) =
                <(vk::PhysicalDeviceSubgroupProperties, vk::PhysicalDeviceDriverProperties)>::default();
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup).push_next(&mut driver);
            instance.get_physical_device_properties2(physical, &mut all);
            let properties = all.properties;
            let names = [properties.device_name_as_c_str()?, driver.driver_info_as_c_str()?];
            Ok(Self {
                vk,
                feedback: captures.then(|| ext::transform_feedback::Device::new(&instance, vk)),
                queue: vk.get_device_queue(family, 0),
                family,
                limits: properties.limits,
                about: About {
                    name: names.map(|name| name.to_string_lossy()).join(", "),
                    subgroup_size: subgroup.subgroup_size,
                },
                memory: instance.get_physical_device_memory_properties(physical),
            })
        }
    }

    fn allocate(
        &self,
        objects: &mut Objects,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let mut types = (0..).zip(self.memory.memory_types_as_slice());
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
        usage |= self.feedback.as_ref().map_or(Usage::empty(), |_| Usage::TRANSFORM_FEEDBACK_BUFFER_EXT);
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
