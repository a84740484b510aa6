//! Runs one job: uploads, binds, dispatches or draws, and reads back. Every image stays in the general layout.

use anyhow::{Result, ensure};
use ash::ext::transform_feedback;
use ash::vk::{self, DescriptorType as Kind};

use super::job::{Command, Descriptor, DriverJob, Reply};
use super::memory::{Buffer, Image};
use super::pipeline::{Pipeline, Pipelines};
use crate::driver::device::{Device, Objects};

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// A job with its objects. The methods that record are `unsafe` in that `commands` must be recording.
struct Run<'a> {
    device: &'a Device,
    job: &'a DriverJob,
    pipeline: &'a Pipeline,
    buffers: Vec<Buffer>,
    images: Vec<Image>,
    commands: vk::CommandBuffer,
}

pub fn run(device: &Device, pipelines: &mut Pipelines, job: &DriverJob) -> Result<Reply> {
    let vk = device.vk;
    let pipeline = pipelines.get(device, &job.program)?;
    let objects = &mut Objects::new(device);
    let buffers = job.buffers.iter().map(|buffer| device.buffer(objects, &buffer.bytes)).collect::<Result<_>>()?;
    let images = job.images.iter().map(|image| device.image(objects, image)).collect::<Result<_>>()?;
    // SAFETY: all objects live until the queue is idle again, and the buffers are read only then.
    unsafe {
        let pool =
            vk.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(device.family), None);
        let pool = objects.own(pool, ash::Device::destroy_command_pool)?;
        let commands = vk.allocate_command_buffers(
            &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
        )?;
        let run = Run { device, job, pipeline, buffers, images, commands: commands[0] };
        vk.begin_command_buffer(run.commands, &vk::CommandBufferBeginInfo::default())?;
        run.copy_images(true);
        run.bind(objects)?;
        run.launch()?;
        run.copy_images(false);
        vk.end_command_buffer(run.commands)?;
        let queue = vk.get_device_queue(device.family, 0);
        vk.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
        vk.queue_wait_idle(queue)?;
        let read = |buffer: &Buffer, is_wanted| if is_wanted { buffer.contents() } else { Vec::new() };
        Ok(Reply::Done {
            buffers: run.buffers.iter().zip(&job.buffers).map(|(made, asked)| read(made, asked.is_read_back)).collect(),
            images: run
                .images
                .iter()
                .zip(&job.images)
                .map(|(made, asked)| read(&made.staging, asked.contents.is_read_back))
                .collect(),
        })
    }
}

impl Run<'_> {
    /// Orders everything before it with everything after it, the host's reads included.
    unsafe fn barrier(&self, images: &[vk::ImageMemoryBarrier]) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let reads = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::HOST_READ;
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(reads | vk::AccessFlags::MEMORY_WRITE);
        let later = all | vk::PipelineStageFlags::HOST;
        let flags = vk::DependencyFlags::empty();
        unsafe { self.device.vk.cmd_pipeline_barrier(self.commands, all, later, flags, &[memory], &[], images) }
    }

    unsafe fn copy_images(&self, inwards: bool) {
        let transitions = Vec::from_iter(self.images.iter().filter(|_| inwards).map(|image| {
            vk::ImageMemoryBarrier {
                image: image.handle,
                new_layout: LAYOUT,
                subresource_range: image.range,
                ..Default::default()
            }
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
        }));
        unsafe { self.barrier(&transitions) };
        for (image, asked) in self.images.iter().zip(&self.job.images) {
            let regions = Vec::from_iter((0..).zip(&asked.levels).map(|(level, &offset)| {
                let [width, height, depth] = asked.extent.map(|side| (side >> level).max(1));
                let layers = vk::ImageSubresourceLayers::default()
                    .aspect_mask(image.range.aspect_mask)
                    .mip_level(level)
                    .layer_count(asked.layers);
                vk::BufferImageCopy::default()
                    .buffer_offset(offset)
                    .image_subresource(layers)
                    .image_extent(vk::Extent3D { width, height, depth })
            }));
            let vk = self.device.vk;
            let staging = image.staging.handle;
            if inwards {
                unsafe { vk.cmd_copy_buffer_to_image(self.commands, staging, image.handle, LAYOUT, &regions) }
            } else if asked.contents.is_read_back {
                unsafe { vk.cmd_copy_image_to_buffer(self.commands, image.handle, LAYOUT, staging, &regions) }
            }
        }
        unsafe { self.barrier(&[]) }
    }

    unsafe fn bind(&self, objects: &mut Objects) -> Result<()> {
        let Self { device: &Device { vk, ref properties, .. }, job, pipeline, commands, .. } = *self;
        let limits = &properties.limits;
        let is_compute = matches!(job.command, Command::Dispatch(_));
        let point = if is_compute { vk::PipelineBindPoint::COMPUTE } else { vk::PipelineBindPoint::GRAPHICS };
        // A launch has room to spare after its last push constant.
        let mut pushed = job.push_constants.clone();
        pushed.resize(limits.max_push_constants_size as usize, 0);
        let sizes = job
            .program
            .bindings
            .iter()
            .map(|it| vk::DescriptorPoolSize { ty: Kind::from_raw(it.kind), descriptor_count: it.count });
        let sizes = Vec::from_iter(sizes);
        unsafe {
            vk.cmd_bind_pipeline(commands, point, pipeline.handle);
            vk.cmd_push_constants(commands, pipeline.layout, vk::ShaderStageFlags::ALL, 0, &pushed);
            if sizes.is_empty() {
                return Ok(());
            }
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(pipeline.sets.len() as u32).pool_sizes(&sizes);
            let pool = objects.own(vk.create_descriptor_pool(&info, None), ash::Device::destroy_descriptor_pool)?;
            let sets = vk.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&pipeline.sets),
            )?;
            for (binding, elements) in job.program.bindings.iter().zip(&job.descriptors) {
                for (index, element) in (0..).zip(elements) {
                    let write = vk::WriteDescriptorSet {
                        dst_set: sets[binding.set as usize],
                        dst_binding: binding.binding,
                        ..Default::default()
                    };
                    self.describe(
                        objects,
                        write.dst_array_element(index).descriptor_type(Kind::from_raw(binding.kind)),
                        element,
                    )?;
                }
            }
            vk.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &sets, &[]);
        }
        Ok(())
    }

    unsafe fn describe(
        &self,
        objects: &mut Objects,
        write: vk::WriteDescriptorSet,
        element: &Descriptor,
    ) -> Result<()> {
        let vk = self.device.vk;
        let update = |write| unsafe { vk.update_descriptor_sets(&[write], &[]) };
        let (buffers, views, images);
        update(match write.descriptor_type {
            kind @ (Kind::UNIFORM_BUFFER | Kind::STORAGE_BUFFER) => {
                let most = if kind == Kind::UNIFORM_BUFFER {
                    self.device.properties.limits.max_uniform_buffer_range
                } else {
                    u32::MAX
                };
                let Buffer { handle: buffer, size, .. } = self.buffers[element.buffer];
                buffers = [vk::DescriptorBufferInfo { buffer, offset: 0, range: (size as u64).min(most.into()) }];
                write.buffer_info(&buffers)
            }
            Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => {
                let buffer = self.buffers[element.buffer].handle;
                let format = vk::Format::from_raw(element.format);
                let info = vk::BufferViewCreateInfo { buffer, format, range: vk::WHOLE_SIZE, ..Default::default() };
                views = [objects.own(unsafe { vk.create_buffer_view(&info, None) }, ash::Device::destroy_buffer_view)?];
                write.texel_buffer_view(&views)
            }
            kind => {
                let sampler =
                    objects.own(unsafe { vk.create_sampler(&sampler(element), None) }, ash::Device::destroy_sampler)?;
                let image_view =
                    if kind == Kind::SAMPLER { vk::ImageView::null() } else { self.images[element.image].view };
                images = [vk::DescriptorImageInfo { sampler, image_view, image_layout: LAYOUT }];
                write.image_info(&images)
            }
        });
        Ok(())
    }

    unsafe fn launch(&self) -> Result<()> {
        let vk = self.device.vk;
        let commands = self.commands;
        unsafe {
            match self.job.command {
                Command::Dispatch(groups @ [x, y, z]) => {
                    let fits = groups
                        .iter()
                        .zip(self.device.properties.limits.max_compute_work_group_count)
                        .all(|(&count, most)| count <= most);
                    ensure!(fits, "the driver cannot run so many workgroups");
                    vk.cmd_dispatch(commands, x, y, z);
                    return Ok(());
                }
                Command::Capture { vertices, first, count, instance, outputs } => {
                    ensure!(self.device.has(transform_feedback::NAME), "the driver has no transform feedback");
                    let feedback = transform_feedback::Device::new(&self.device.instance, self.device.vk);
                    let feedback = feedback.fp();
                    self.begin_rendering(vertices, &[]);
                    let buffer = self.buffers[outputs].handle;
                    let none = std::ptr::null();
                    (feedback.cmd_bind_transform_feedback_buffers_ext)(commands, 0, 1, &buffer, &0, &vk::WHOLE_SIZE);
                    (feedback.cmd_begin_transform_feedback_ext)(commands, 0, 0, none, std::ptr::null());
                    vk.cmd_draw(commands, count, 1, first, instance);
                    (feedback.cmd_end_transform_feedback_ext)(commands, 0, 0, none, std::ptr::null());
                }
                Command::Draw { vertices, count, ref targets } => {
                    self.begin_rendering(vertices, targets);
                    vk.cmd_draw(commands, count, 1, 0, 0);
                }
            }
            vk.cmd_end_rendering(commands);
        }
        Ok(())
    }

    unsafe fn begin_rendering(&self, vertices: usize, targets: &[usize]) {
        let attachment = |&index: &usize| {
            vk::RenderingAttachmentInfo::default().image_view(self.images[index].view).image_layout(LAYOUT)
        };
        let attachments = Vec::from_iter(targets.iter().map(attachment));
        let [width, height, _] = targets.first().map_or([1; 3], |&index| self.job.images[index].extent);
        let area = vk::Rect2D::from(vk::Extent2D { width, height });
        let mut info = vk::RenderingInfo::default().render_area(area).layer_count(1);
        if let Some((depth, colors)) = attachments.split_last() {
            info = info.color_attachments(colors).depth_attachment(depth);
        }
        let viewport = vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0);
        let vk = self.device.vk;
        let commands = self.commands;
        unsafe {
            vk.cmd_begin_rendering(commands, &info);
            vk.cmd_set_viewport(commands, 0, &[viewport]);
            vk.cmd_set_scissor(commands, 0, &[area]);
            vk.cmd_bind_vertex_buffers(commands, 0, &[self.buffers[vertices].handle], &[0]);
        }
    }
}

/// It never clamps, which would hide a wrong coordinate.
fn sampler(element: &Descriptor) -> vk::SamplerCreateInfo<'static> {
    let (filter, mipmap) = match element.filters {
        true => (vk::Filter::LINEAR, vk::SamplerMipmapMode::LINEAR),
        false => (vk::Filter::NEAREST, vk::SamplerMipmapMode::NEAREST),
    };
    let wrap = if element.mirrors { vk::SamplerAddressMode::MIRRORED_REPEAT } else { vk::SamplerAddressMode::REPEAT };
    vk::SamplerCreateInfo { address_mode_u: wrap, address_mode_v: wrap, address_mode_w: wrap, ..Default::default() }
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(mipmap)
        .max_lod(vk::LOD_CLAMP_NONE)
        .compare_enable(element.compares)
        .compare_op(vk::CompareOp::LESS)
}
