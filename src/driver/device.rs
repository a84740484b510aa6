//! Loads a driver and opens a device.
//!
//! Every call into Vulkan is `unsafe`, and rests on its arguments being well formed. A module may not be, which is why
//! this runs in a process that holds nothing else.

use std::ffi::{CStr, c_void};

use anyhow::{Context, Result, bail};
use ash::vk::{self, StructureType as Features};
use ash::{ext, khr, nv};

pub const RADV_ID: i32 = vk::DriverId::MESA_RADV.as_raw();

/// An extension, and the type of the structure with its features if it has any.
pub type Extension = (&'static CStr, Option<vk::StructureType>);

/// Those that let a shader do more. Each is switched on if the device has it.
const SHADER_EXTENSIONS: [Extension; 15] = [
    (ext::shader_atomic_float::NAME, Some(Features::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT)),
    (ext::shader_atomic_float2::NAME, Some(Features::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT)),
    (ext::shader_image_atomic_int64::NAME, Some(Features::PHYSICAL_DEVICE_SHADER_IMAGE_ATOMIC_INT64_FEATURES_EXT)),
    (ext::shader_stencil_export::NAME, None),
    (ext::fragment_shader_interlock::NAME, Some(Features::PHYSICAL_DEVICE_FRAGMENT_SHADER_INTERLOCK_FEATURES_EXT)),
    (ext::mesh_shader::NAME, Some(Features::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT)),
    (ext::transform_feedback::NAME, Some(Features::PHYSICAL_DEVICE_TRANSFORM_FEEDBACK_FEATURES_EXT)),
    (khr::acceleration_structure::NAME, Some(Features::PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR)),
    (khr::cooperative_matrix::NAME, Some(Features::PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)),
    (khr::deferred_host_operations::NAME, None),
    (khr::fragment_shader_barycentric::NAME, Some(Features::PHYSICAL_DEVICE_FRAGMENT_SHADER_BARYCENTRIC_FEATURES_KHR)),
    (khr::ray_query::NAME, Some(Features::PHYSICAL_DEVICE_RAY_QUERY_FEATURES_KHR)),
    (khr::ray_tracing_pipeline::NAME, Some(Features::PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR)),
    (khr::shader_clock::NAME, Some(Features::PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR)),
    (nv::compute_shader_derivatives::NAME, Some(Features::PHYSICAL_DEVICE_COMPUTE_SHADER_DERIVATIVES_FEATURES_NV)),
];

/// What a device is opened for.
pub struct Needs<'a> {
    /// It must have the first, and is given those of the others that it has.
    pub extensions: &'a [Extension],
    /// Whether an access out of bounds is to be harmless. That costs instructions.
    pub is_robust: bool,
}

pub struct Device {
    pub instance: ash::Instance,
    pub vk: &'static ash::Device,
    pub physical: vk::PhysicalDevice,
    pub family: u32,
    pub properties: vk::PhysicalDeviceProperties,
    pub driver: vk::PhysicalDeviceDriverProperties<'static>,
    pub subgroup_size: u32,
    /// The sizes that a pipeline may require of a subgroup.
    pub subgroup_sizes: std::ops::RangeInclusive<u32>,
    extensions: Vec<&'static CStr>,
}

/// Any structure of features: they all are a list of switches.
#[repr(C)]
struct Switches {
    kind: vk::StructureType,
    next: *mut c_void,
    switches: [vk::Bool32; 64],
}

/// The places of `robustBufferAccess` and of `robustImageAccess` in their structures, and that of `meshShaderQueries`.
const ROBUST_ACCESS: usize = 0;
const MESH_QUERIES: usize = 4;

impl Device {
    /// The first device of Vulkan 1.3 that meets the needs, with every feature that it has.
    pub fn open(needs: &Needs) -> Result<Self> {
        // SAFETY: the library, the instance and the device are never released, and each structure outlives its call.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().context("cannot load libvulkan")?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let (physical, family) = choose(&instance, needs)?;
            let offered = instance.enumerate_device_extension_properties(physical)?;
            let wanted = SHADER_EXTENSIONS.iter().chain(needs.extensions);
            let wanted = Vec::from_iter(wanted.filter(|(name, _)| offers(&offered, name)));
            let mut features = all_features(&instance, physical, wanted.iter().filter_map(|(_, kind)| *kind));
            for list in &mut features {
                match list.kind {
                    Features::PHYSICAL_DEVICE_FEATURES_2 | Features::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES => {
                        list.switches[ROBUST_ACCESS] &= u32::from(needs.is_robust)
                    }
                    Features::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT => list.switches[MESH_QUERIES] = 0,
                    _ => {}
                }
            }
            let names = Vec::from_iter(wanted.iter().map(|(name, _)| name.as_ptr()));
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
            info.p_next = features.as_ptr().cast();
            let vk = &*Box::leak(Box::new(instance.create_device(physical, &info, None)?));

            let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
            let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            let all = vk::PhysicalDeviceProperties2::default();
            let mut all = all.push_next(&mut subgroup).push_next(&mut sizes).push_next(&mut driver);
            instance.get_physical_device_properties2(physical, &mut all);
            Ok(Self {
                properties: all.properties,
                instance,
                vk,
                physical,
                family,
                driver,
                subgroup_size: subgroup.subgroup_size,
                subgroup_sizes: sizes.min_subgroup_size..=sizes.max_subgroup_size,
                extensions: wanted.iter().map(|(name, _)| *name).collect(),
            })
        }
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.contains(&extension)
    }

    pub fn has_halves(&self) -> bool {
        let mut features = vk::PhysicalDeviceVulkan12Features::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut features);
        // SAFETY: the device is the instance's.
        unsafe { self.instance.get_physical_device_features2(self.physical, &mut all) };
        features.shader_float16 == vk::TRUE
    }

    pub fn name(&self) -> String {
        text(self.properties.device_name_as_c_str())
    }

    pub fn driver_name(&self) -> String {
        text(self.driver.driver_name_as_c_str())
    }

    pub fn driver_version(&self) -> String {
        text(self.driver.driver_info_as_c_str())
    }
}

/// A name that the driver has written into an array.
pub fn text<E>(name: Result<&CStr, E>) -> String {
    name.map_or(String::new(), |name| name.to_string_lossy().into_owned())
}

fn offers(offered: &[vk::ExtensionProperties], name: &CStr) -> bool {
    offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// A device and a family of its queues. Where the environment asks RADV to play a chip, RADV goes first.
///
/// # Safety
///
/// The instance must be alive.
unsafe fn choose(instance: &ash::Instance, needs: &Needs) -> Result<(vk::PhysicalDevice, u32)> {
    const AMD: u32 = 0x1002;
    let wants_amd = ["RADV_FORCE_FAMILY", "AMDGPU_GPU_ID"].iter().any(|name| std::env::var_os(name).is_some());
    let mut usable = Vec::new();
    // SAFETY: each device is one of the instance's.
    unsafe {
        for physical in instance.enumerate_physical_devices()? {
            let properties = instance.get_physical_device_properties(physical);
            let families = instance.get_physical_device_queue_family_properties(physical);
            let for_all_work = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let family = families.iter().position(|family| family.queue_flags.contains(for_all_work));
            let offered = instance.enumerate_device_extension_properties(physical)?;
            let fits = needs.extensions.first().is_none_or(|(name, _)| offers(&offered, name));
            if let Some(family) = family.filter(|_| fits && properties.api_version >= vk::API_VERSION_1_3) {
                usable.push((wants_amd && properties.vendor_id != AMD, physical, family as u32));
            }
        }
    }
    match (usable.iter().min_by_key(|(goes_last, ..)| *goes_last), needs.extensions.first()) {
        (Some(&(_, physical, family)), _) => Ok((physical, family)),
        (None, Some((name, _))) => bail!("no device has Vulkan 1.3 and {}", name.to_string_lossy()),
        (None, None) => bail!("no device has Vulkan 1.3"),
    }
}

/// A chain of what the device can do: in the core, and in the structures of these types.
///
/// # Safety
///
/// The device must be the instance's, and must know each type.
unsafe fn all_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    kinds: impl Iterator<Item = vk::StructureType>,
) -> Vec<Switches> {
    let core = [
        Features::PHYSICAL_DEVICE_FEATURES_2,
        Features::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
        Features::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        Features::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
    ];
    let empty = |kind| Switches { kind, next: std::ptr::null_mut(), switches: [0; 64] };
    let mut chain = Vec::from_iter(core.into_iter().chain(kinds).map(empty));
    let first = chain.as_mut_ptr();
    // SAFETY: each link leads to the next element, and no structure of features has over 64 switches.
    unsafe {
        (1..chain.len()).for_each(|index| (*first.add(index - 1)).next = first.add(index).cast());
        (instance.fp_v1_1().get_physical_device_features2)(physical, first.cast());
    }
    chain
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
