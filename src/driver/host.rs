//! The helper process: compiles what it is sent, and asks the driver about the result.

use std::cell::OnceCell;
use std::io;
use std::time::Duration;

use anyhow::{Context, bail};
use ash::khr::{pipeline_executable_properties, pipeline_library};
use ash::vk::{self, PipelineCreateFlags as Flags, StructureType as Features};
use rustix::time::{ClockId, clock_gettime};
use spirv::Capability;

use super::description::Description;
use super::device::{Device, Extension, Needs, Objects, text};
use super::pipeline::{self, Making};
use super::protocol::{About, Executable, Order, Purpose, Reply, Request};
use super::{object, partner, stages};
use crate::ir::Stage;
use crate::support::error::{Error, Result};
use crate::support::helper;

/// The argument that makes this program the host of a driver that compiles.
pub const HELPER_COMMAND: &str = "driver-helper";

const EXTENSIONS: [Extension; 3] = [
    (pipeline_executable_properties::NAME, Some(Features::PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)),
    (pipeline_library::NAME, None),
    (ash::ext::graphics_pipeline_library::NAME, Some(Features::PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT)),
];
/// These make RADV add work to shaders that have no use for them. So those that do get a device of their own.
const COSTLY: [Extension; 2] = [
    (ash::khr::fragment_shading_rate::NAME, Some(Features::PHYSICAL_DEVICE_FRAGMENT_SHADING_RATE_FEATURES_KHR)),
    (ash::ext::shader_object::NAME, Some(Features::PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT)),
];

/// Answers requests until the parent hangs up.
pub fn serve() -> io::Result<()> {
    let hosts: [[OnceCell<_>; 2]; 2] = Default::default();
    let host = |needs: [bool; 2]| {
        let open = || Host::open(needs).map_err(|error| Error::unsupported(format!("{error:#}")));
        hosts[usize::from(needs[0])][usize::from(needs[1])].get_or_init(open).as_ref().map_err(Clone::clone)
    };
    helper::serve(|request| -> Result<Reply> {
        match request {
            Request::Describe => Ok(Reply::About(host([false; 2])?.about.clone())),
            Request::Compile { order, purpose } => {
                host([order.declares(Capability::FragmentShadingRateKHR), order.wants_object])?
                    .compile(&order, purpose)
                    .map(Reply::Compiled)
            }
        }
    })
}

struct Host {
    device: Device,
    queries: pipeline_executable_properties::Device,
    /// Whether the driver compiles half a graphics pipeline, and tells about it.
    uses_libraries: bool,
    about: About,
}

fn cpu_time() -> Duration {
    // A driver may compile on threads of its own.
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Host {
    /// `needs` says which of the costly extensions are wanted.
    fn open(needs: [bool; 2]) -> anyhow::Result<Self> {
        let costly = COSTLY.into_iter().zip(needs).filter_map(|(extension, is_wanted)| is_wanted.then_some(extension));
        let extensions = &Vec::from_iter(EXTENSIONS.into_iter().chain(costly));
        let device = Device::open(&Needs { extensions, is_robust: false })?;
        let about = About {
            id: device.driver.driver_id.as_raw(),
            name: device.driver_name(),
            version: device.driver_version(),
            device: device.name(),
            build: format!("{:032x}", u128::from_be_bytes(device.properties.pipeline_cache_uuid)),
            has_halves: device.has_halves(),
            statistics: Vec::new(),
        };
        let queries = pipeline_executable_properties::Device::new(&device.instance, device.vk);
        let uses_libraries = device.has(ash::ext::graphics_pipeline_library::NAME);
        let mut host = Self { device, queries, uses_libraries, about };
        let try_stage =
            |host: &Self, stage| host.compile(&Order::new(partner::empty(stage), "main", stage), Purpose::Figures);
        host.uses_libraries &= try_stage(&host, Stage::Vertex).is_ok();
        for stage in [Stage::Compute, Stage::Vertex, Stage::Fragment] {
            let Ok(executable) = try_stage(&host, stage) else { continue };
            for ((name, _), meaning) in executable.statistics.into_iter().zip(executable.meanings) {
                if host.about.statistics.iter().all(|(known, _)| *known != name) {
                    host.about.statistics.push((name, meaning));
                }
            }
        }
        Ok(host)
    }

    fn compile(&self, order: &Order, purpose: Purpose) -> Result<Executable> {
        let stage = Stage::ALL.iter().find(|stage| stage.name() == order.stage).expect("the order names a stage");
        let description = stages::describe(&self.device, order, *stage, self.uses_libraries)?;
        let objects = &mut Objects::new(&self.device);
        let layout =
            pipeline::layout(&self.device, objects, &description).map_err(|it| Error::limit(it.to_string()))?;
        let making = Making { layout: layout.handle, flags: Flags::empty(), cache: vk::PipelineCache::null() };
        let result = if !order.wants_object {
            self.build(&description, making, order, purpose, stages::flag(*stage))
        } else if self.device.has(ash::ext::shader_object::NAME) {
            object::binary(&self.device, &description, &layout)
                .map(|stored| Executable { stored, ..Executable::default() })
        } else {
            return Err(Error::unsupported("it has no shader objects"));
        };
        result.map_err(|error| Error::internal(format!("the driver does not compile it: {error:#}")))
    }

    fn build(
        &self,
        description: &Description,
        making: Making,
        order: &Order,
        purpose: Purpose,
        stage: vk::ShaderStageFlags,
    ) -> anyhow::Result<Executable> {
        let vk = self.device.vk;
        let objects = &mut Objects::new(&self.device);
        let mut capturing = Making { flags: Flags::CAPTURE_STATISTICS_KHR, ..making };
        if order.wants_listing {
            capturing.flags |= Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        if purpose == Purpose::Code {
            // SAFETY: it starts empty.
            let made = unsafe { vk.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default(), None) };
            capturing.cache = objects.own(made, ash::Device::destroy_pipeline_cache)?;
        }
        let pipeline = pipeline::create(&self.device, objects, description, capturing)?;
        let mut executable = self.ask_about(pipeline, stage, order.wants_listing)?;
        if purpose == Purpose::Code {
            // SAFETY: the cache is alive.
            executable.stored = unsafe { vk.get_pipeline_cache_data(capturing.cache)? };
        } else {
            // Gathering statistics takes time, so this is a compilation of its own.
            let start = cpu_time();
            pipeline::create(&self.device, objects, description, making)?;
            executable.cpu_time = cpu_time() - start;
        }
        Ok(executable)
    }

    fn ask_about(
        &self,
        pipeline: vk::Pipeline,
        stage: vk::ShaderStageFlags,
        wants_listing: bool,
    ) -> anyhow::Result<Executable> {
        // SAFETY: the pipeline was made to be asked, and each index is one of its executables.
        unsafe {
            let all =
                self.queries.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline))?;
            let with = |stage| all.iter().position(|executable| executable.stages.contains(stage));
            // An any-hit shader may be part of the code that finds intersections.
            let fallback =
                if stage == vk::ShaderStageFlags::ANY_HIT_KHR { vk::ShaderStageFlags::INTERSECTION_KHR } else { stage };
            let index = with(stage).or(with(fallback)).context("it gives no code for the stage")?;
            let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index as u32);
            let mut executable = Executable { wave_size: all[index].subgroup_size, ..Executable::default() };
            for statistic in self.queries.get_pipeline_executable_statistics(&info)? {
                let value = match statistic.format {
                    vk::PipelineExecutableStatisticFormatKHR::BOOL32 => statistic.value.b32.into(),
                    vk::PipelineExecutableStatisticFormatKHR::INT64 => statistic.value.i64.max(0) as u64,
                    vk::PipelineExecutableStatisticFormatKHR::FLOAT64 => statistic.value.f64.round() as u64,
                    _ => statistic.value.u64,
                };
                executable.statistics.push((text(statistic.name_as_c_str()), value));
                executable.meanings.push(text(statistic.description_as_c_str()));
            }
            executable.listing = if wants_listing { self.listing(&info)? } else { None };
            Ok(executable)
        }
    }

    /// The assembly, or else the last form that is text.
    ///
    /// # Safety
    ///
    /// The pipeline must have been made to keep its internal representations.
    unsafe fn listing(&self, info: &vk::PipelineExecutableInfoKHR) -> anyhow::Result<Option<String>> {
        // SAFETY: the first call gives the sizes, and the second fills a buffer of the size that it asked for.
        unsafe {
            let mut forms = self.queries.get_pipeline_executable_internal_representations(info)?;
            let is_assembly = |index: usize| text(forms[index].name_as_c_str()).to_lowercase().contains("assembly");
            let texts = (0..forms.len()).filter(|&index| forms[index].is_text == vk::TRUE);
            let Some(chosen) = texts.max_by_key(|&index| is_assembly(index)) else { return Ok(None) };
            let mut bytes = vec![0u8; forms[chosen].data_size];
            forms[chosen].p_data = bytes.as_mut_ptr().cast();
            let fill = self.queries.fp().get_pipeline_executable_internal_representations_khr;
            let result = fill(self.device.vk.handle(), info, &mut (forms.len() as u32), forms.as_mut_ptr());
            if result.as_raw() < 0 {
                bail!("it gives no listing: {result}");
            }
            Ok(Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()))
        }
    }
}
