//! From a launch to a job for the driver, and from its reply to an outcome.

use ash::vk::{DescriptorType as Kind, ImageUsageFlags as Usage, ImageViewType as View};
use rustc_hash::{FxHashMap, FxHashSet};

use super::interface::{Component, ImageType, Interface, Interpolation};
use super::job::{self, Command, DriverJob};
use super::texels::Format;
use crate::check::image::{Image, Place};
use crate::check::launch;
use crate::check::launch::{Certainty, Draw, Launch, Outcome, Quad, Triangle, Word, Work};
use crate::front::glsl::reflect::Scalar;
use crate::ir::{Dimension, Slot};

/// The size of a buffer that the module declares and the launch does not bind.
const UNBOUND_BYTES: usize = 4096;
/// What a depth holds until a fragment is drawn there.
const UNDRAWN_DEPTH: f32 = 0.987_654;
/// A triangle around a pixel's centre that covers no other.
const CORNERS: [[f32; 2]; 3] = [[-0.25, -0.25], [0.75, -0.25], [-0.25, 0.75]];

/// What became of each part of a launch.
pub struct Staging<'a> {
    interface: &'a Interface,
    launch: &'a Launch,
    /// The job's buffer for each address.
    buffers: FxHashMap<u64, usize>,
    /// For each of the launch's images that can be written: the job's buffer or image, its type and its texels.
    stored: FxHashMap<usize, (usize, ImageType, Vec<Place>)>,
    /// The buffer of captured vertices, or the first of the images that are drawn into.
    results: usize,
    /// Each invocation that is drawn, and its pixel's index.
    pixels: Vec<(usize, usize)>,
}

fn add_buffer(job: &mut DriverJob, bytes: Vec<u8>, is_read_back: bool) -> usize {
    job.buffers.push(job::Buffer { bytes, is_read_back });
    job.buffers.len() - 1
}

fn attribute(vertex: &launch::Vertex, location: u8) -> [u32; 4] {
    vertex.get(&location).copied().unwrap_or_default()
}

/// An input's value `step` pixels from the centre of one lane's fragment, along the slopes of its quad.
fn varying(input: &Component, triangle: &Triangle, quad: &Quad, lane: usize, step: [f32; 2]) -> [u32; 4] {
    let [first, second, third] = triangle.vertices.each_ref().map(|vertex| attribute(vertex, input.location));
    let centres = quad
        .fragments
        .map(|it| if input.interpolation == Interpolation::Linear { it.linear[0] } else { it.perspective[0] });
    let weights = [0, 1].map(|it| {
        let slopes = [centres[lane | 1][it] - centres[lane & 2][it], centres[lane | 2][it] - centres[lane & 1][it]];
        centres[lane][it] + slopes[0] * step[0] + slopes[1] * step[1]
    });
    std::array::from_fn(|component| {
        let [a, b, c] = [first, second, third].map(|vertex| f32::from_bits(vertex[component]));
        let is_even = input.interpolation == Interpolation::Flat || a == b && a == c;
        if is_even { first[component] } else { (a + weights[0] * (b - a) + weights[1] * (c - a)).to_bits() }
    })
}

impl<'a> Staging<'a> {
    pub fn new(interface: &'a Interface, launch: &'a Launch) -> (DriverJob, Self) {
        let (buffers, stored, pixels) = Default::default();
        let mut staging = Self { interface, launch, buffers, stored, results: 0, pixels };
        let mut job = DriverJob {
            program: interface.program.clone(),
            push_constants: launch.push_constants.clone(),
            ..DriverJob::default()
        };
        for (binding, &image) in interface.program.bindings.iter().zip(&interface.images) {
            let given = launch.bindings.get(&(binding.set, binding.binding)).map_or(&[][..], Vec::as_slice);
            let elements = (0..binding.count as usize).map(|index| {
                staging.descriptor(
                    &mut job,
                    Kind::from_raw(binding.kind),
                    image,
                    given.get(index).copied().unwrap_or_default(),
                )
            });
            let elements = elements.collect();
            job.descriptors.push(elements);
        }
        job.command = match &launch.work {
            &Work::Dispatch(groups) => Command::Dispatch(groups),
            Work::Vertices(draw) => staging.vertices(&mut job, draw),
            Work::Fragments { triangles, quads } => staging.fragments(&mut job, triangles, quads),
            Work::Primitives { .. } | Work::Points { .. } | Work::Rays(_) => {
                unreachable!("a module of such a stage has no interface here")
            }
        };
        (job, staging)
    }

    fn descriptor(
        &mut self,
        job: &mut DriverJob,
        kind: Kind,
        image: Option<ImageType>,
        given: launch::Descriptor,
    ) -> job::Descriptor {
        // A sampler of its own may meet any of the module's images.
        let met = || self.interface.images.iter().flatten().copied().filter(|_| image.is_none()).chain(image);
        let mut descriptor = job::Descriptor {
            filters: met().all(|image| image.scalar == Scalar::Float),
            compares: met().any(|image| image.is_depth),
            mirrors: given.sampler & 1 != 0,
            ..job::Descriptor::default()
        };
        if let Some(ty) = image {
            let is_stored = matches!(kind, Kind::STORAGE_IMAGE | Kind::STORAGE_TEXEL_BUFFER);
            let index = self.image(job, ty, given.image, is_stored);
            descriptor.buffer = index;
            descriptor.image = index;
            descriptor.format = ty.format.vulkan.as_raw();
        } else if kind != Kind::SAMPLER {
            let global = &self.launch.memory.global;
            let launch::Buffer { address, size } = given.buffer;
            descriptor.buffer = *self.buffers.entry(address).or_insert_with(|| match size {
                0 => add_buffer(job, vec![0; UNBOUND_BYTES], false),
                _ => add_buffer(
                    job,
                    global.bytes(address).to_vec(),
                    global.writable().any(|(start, _)| start == address),
                ),
            });
        }
        descriptor
    }

    fn image(&mut self, job: &mut DriverJob, ty: ImageType, given: Option<usize>, is_stored: bool) -> usize {
        if let Some(&(index, ..)) = given.and_then(|given| self.stored.get(&given)) {
            return index;
        }
        let shaped = Image::new(0, ty.dimension, ty.arrayed, false);
        let mut image = match given.map(|index| &self.launch.memory.images[index]) {
            Some(image) if (image.dimension, image.arrayed) == (ty.dimension, ty.arrayed) => image.clone(),
            _ => Image { extent: [1; 3], levels: 1, ..shaped },
        };
        image.integer = ty.scalar != Scalar::Float;
        let axes = image.axes();
        let layers = image.layers * if ty.dimension == Dimension::Cube { 6 } else { 1 };
        let mut bytes = Vec::new();
        let mut levels = Vec::new();
        let mut places = Vec::new();
        for level in 0..if is_stored { 1 } else { image.levels } {
            levels.push(bytes.len() as u64);
            let size = image.size(level);
            let [width, height, depth] = [0, 1, 2].map(|axis| {
                if axis < axes {
                    size[axis]
                } else if axis == axes {
                    layers
                } else {
                    1
                }
            });
            for index in 0..width * height * depth {
                let place = ([index % width, index / width % height, index / width / height], level);
                ty.format.encode(image.fetch(place), &mut bytes);
                places.extend(is_stored.then_some(place));
            }
        }
        let view = match (ty.dimension, ty.arrayed) {
            (Dimension::D1 | Dimension::Buffer, false) => View::TYPE_1D,
            (Dimension::D1 | Dimension::Buffer, true) => View::TYPE_1D_ARRAY,
            (Dimension::D2, false) => View::TYPE_2D,
            (Dimension::D2, true) => View::TYPE_2D_ARRAY,
            (Dimension::D3, _) => View::TYPE_3D,
            (Dimension::Cube, false) => View::CUBE,
            (Dimension::Cube, true) => View::CUBE_ARRAY,
        };
        let index = if ty.dimension == Dimension::Buffer {
            add_buffer(job, bytes, is_stored)
        } else {
            job.images.push(job::Image {
                view_type: view.as_raw(),
                format: ty.format.vulkan.as_raw(),
                usage: if is_stored { Usage::STORAGE } else { Usage::SAMPLED }.as_raw(),
                extent: [0, 1, 2].map(|axis| if axis < axes { image.extent[axis] } else { 1 }),
                layers,
                levels,
                contents: job::Buffer { bytes, is_read_back: is_stored },
            });
            job.images.len() - 1
        };
        self.stored.extend(given.filter(|_| is_stored).map(|given| (given, (index, ty, places))));
        index
    }

    fn vertices(&mut self, job: &mut DriverJob, draw: &Draw) -> Command {
        let locations = self.interface.inputs.keys();
        let mut words = vec![[0; 4]; draw.base_vertex as usize * locations.len() + 1];
        let own =
            draw.vertices.iter().flat_map(|vertex| locations.clone().map(|&location| attribute(vertex, location)));
        words.splice(words.len() - 1..words.len() - 1, own);
        let count = draw.vertices.len();
        self.results = add_buffer(job, vec![0; 4 * (count * self.interface.outputs.len()).max(1)], true);
        Command::Capture {
            vertices: add_buffer(job, bytemuck::cast_slice(&words).to_vec(), false),
            first: draw.base_vertex,
            count: count as u32,
            instance: draw.base_instance + draw.instance,
            outputs: self.results,
        }
    }

    /// A triangle for each covered fragment, so that the driver shades exactly those.
    fn fragments(&mut self, job: &mut DriverJob, triangles: &[Triangle], quads: &[Quad]) -> Command {
        let pixel = |fragment: &launch::Fragment| [0, 1].map(|axis| fragment.frag_coord[axis] as u32);
        let all = || quads.iter().flat_map(|quad| &quad.fragments).map(pixel);
        let size = [0, 1].map(|axis| all().map(|pixel| pixel[axis] + 1).max().unwrap_or(1).next_power_of_two());
        let mut words = Vec::<[u32; 4]>::new();
        let mut taken = FxHashSet::default();
        for invocation in 0..4 * quads.len() {
            let quad = &quads[invocation / 4];
            let lane = invocation % 4;
            let fragment = &quad.fragments[lane];
            let triangle = &triangles[quad.triangle];
            let centre = pixel(fragment);
            // Made-up quads may overlap, and the pixel has room for one.
            if fragment.coverage == 0 || !taken.insert(centre) {
                continue;
            }
            self.pixels.push((invocation, (centre[1] * size[0] + centre[0]) as usize));
            let [_, _, z, w] = fragment.frag_coord;
            // Counter-clockwise is the front, and y points down.
            for step in if triangle.front_facing { [0, 2, 1] } else { [0, 1, 2] }.map(|corner| CORNERS[corner]) {
                let [x, y] =
                    [0, 1].map(|axis| 2.0 * (centre[axis] as f32 + 0.5 + step[axis]) / size[axis] as f32 - 1.0);
                words.push([x * w, y * w, z * w, w].map(f32::to_bits));
                words.extend(self.interface.inputs.values().map(|input| varying(input, triangle, quad, lane, step)));
            }
        }
        self.results = job.images.len();
        let colors = self.interface.program.colors.iter();
        let colors = colors.map(|&format| (format, Usage::COLOR_ATTACHMENT, Word::UNDEFINED.bits, 4));
        let depth = (Format::DEPTH.vulkan.as_raw(), Usage::DEPTH_STENCIL_ATTACHMENT, UNDRAWN_DEPTH.to_bits(), 1);
        job.images.extend(colors.chain([depth]).map(|(format, usage, bits, channels)| job::Image {
            view_type: View::TYPE_2D.as_raw(),
            format,
            usage: usage.as_raw(),
            extent: [size[0], size[1], 1],
            layers: 1,
            levels: vec![0],
            contents: job::Buffer {
                bytes: bits.to_le_bytes().repeat(channels * (size[0] * size[1]) as usize),
                is_read_back: true,
            },
        }));
        words.push([0; 4]);
        Command::Draw {
            vertices: add_buffer(job, bytemuck::cast_slice(&words).to_vec(), false),
            count: 3 * self.pixels.len() as u32,
            targets: (self.results..job.images.len()).collect(),
        }
    }

    /// Fills in an outcome from what the job's buffers and images hold afterwards.
    pub fn collect(&self, buffers: &[Vec<u8>], images: &[Vec<u8>], outcome: &mut Outcome) {
        for (&address, &index) in self.buffers.iter().filter(|&(_, &index)| !buffers[index].is_empty()) {
            outcome.memory.global.bytes_mut(address).copy_from_slice(&buffers[index]);
        }
        for (&given, &(index, ty, ref places)) in &self.stored {
            let bytes = &if ty.dimension == Dimension::Buffer { buffers } else { images }[index];
            let texels = places.iter().enumerate().map(|(at, &place)| (place, ty.format.decode(bytes, at)));
            outcome.memory.images[given].written = texels.collect();
        }
        let word = |bytes: &[u8], at: usize| Word {
            bits: u32::from_le_bytes(bytes.as_chunks().0[at]),
            certainty: Certainty::Exact,
        };
        let outputs = &self.interface.outputs;
        if let Work::Vertices(draw) = &self.launch.work {
            outcome.alive.fill(true);
            for (index, output) in outputs.iter().enumerate() {
                let words =
                    (0..draw.vertices.len()).map(|vertex| word(&buffers[self.results], vertex * outputs.len() + index));
                outcome.outputs.insert((output.location, output.component), words.collect());
            }
        }
        for &(invocation, pixel) in &self.pixels {
            let depth = word(&images[images.len() - 1], pixel);
            outcome.output_mut(Slot::DEPTH, 0)[invocation] = depth;
            // Early tests write the depth of a fragment that is then discarded, so the colours tell better.
            outcome.alive[invocation] = outputs.is_empty() && depth.bits != UNDRAWN_DEPTH.to_bits();
            for output in outputs {
                let found = word(
                    &images[self.results + usize::from(output.location)],
                    4 * pixel + usize::from(output.component),
                );
                outcome.alive[invocation] |= found.bits != Word::UNDEFINED.bits;
                outcome.output_mut(output.location, output.component)[invocation] = found;
            }
        }
    }
}
