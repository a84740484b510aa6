//! One way to run a shader, whatever runs it.
//!
//! A [`Launch`] says what is bound and which invocations run. An [`Engine`] turns it into an [`Outcome`]: the
//! interpreter does so from IR, [`Emulated`] from AMD machine code. Both run workgroups, waves and lanes in ascending
//! order, so even the results of atomics agree.

mod amd;
mod primitives;
pub mod rays;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use amd::{Emulated, has_fixed_descriptors};

pub use primitives::{Primitive, corners_of_strip, lanes_for_each, mesh_counts};

use rays::Rays;

use super::events::Events;
use super::image::{Image, Place};
use super::memory::Memory;

use crate::ir::{Builtin, Shader, Shape, Slot};

/// Runs one compiled shader, any number of times.
pub trait Engine {
    fn run(&self, launch: &Launch) -> Outcome;
}

/// A range of `Memory::global`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    pub address: u64,
    pub size: u32,
}

/// One element of a binding. The shader's variable says which parts count. The default is a null descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    pub buffer: Buffer,
    /// An index into `Memory::images`, for an image or a texel buffer.
    pub image: Option<usize>,
    /// Any number that tells samplers apart.
    pub sampler: u32,
    /// Whether the shader makes every load and store through it a coherent one.
    pub is_coherent: bool,
}

/// Four components for each location. A location that is missing reads as zeros.
pub type Vertex = BTreeMap<u8, [u32; 4]>;

pub fn component(vertex: &Vertex, slot: Slot) -> u32 {
    vertex.get(&slot.location).map_or(0, |all| all[usize::from(slot.component)])
}

/// Vertices of one instance. Invocation `n` has the index `base_vertex + n`.
#[derive(Clone, Debug, Default)]
pub struct Draw {
    pub vertices: Vec<Vertex>,
    pub base_vertex: u32,
    pub base_instance: u32,
    /// Without the base instance.
    pub instance: u32,
    pub draw_index: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Triangle {
    /// The varyings. Flat ones come from the first vertex.
    pub vertices: [Vertex; 3],
    pub front_facing: bool,
    /// What `Builtin::Rotation` and `Builtin::ShadingRate` are in it.
    pub rotation: u32,
    pub shading_rate: u32,
}

impl Triangle {
    pub fn corners(&self, slot: Slot) -> [u32; 3] {
        self.vertices.each_ref().map(|vertex| component(vertex, slot))
    }

    /// The first vertex's value, and how far the others are from it as floats.
    pub fn plane(&self, slot: Slot) -> [u32; 3] {
        let [first, second, third] = self.corners(slot);
        let distance = |other| (f32::from_bits(other) - f32::from_bits(first)).to_bits();
        [first, distance(second), distance(third)]
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Fragment {
    /// The samples that are covered: 1 without multisampling. A fragment with none is a helper.
    pub coverage: u32,
    pub sample: u32,
    /// The last is w, not its reciprocal.
    pub frag_coord: [f32; 4],
    /// The weights of the second and third vertex: at the centre, the centroid and the sample.
    pub perspective: [[f32; 2]; 3],
    pub linear: [[f32; 2]; 3],
}

impl Fragment {
    /// The coordinates that `name` stands for, if it is a barycentric one.
    pub fn barycentrics(&self, name: Builtin) -> Option<[f32; 2]> {
        let index = (name as usize).checked_sub(Builtin::PerspectiveCenter as usize)?;
        self.perspective.iter().chain(&self.linear).nth(index).copied()
    }
}

/// Quad `q` is the invocations from `4 * q` on. At least one of its fragments is covered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quad {
    /// An index into the launch's triangles.
    pub triangle: usize,
    /// At (0, 0), (1, 0), (0, 1) and (1, 1).
    pub fragments: [Fragment; 4],
}

#[derive(Clone, Debug)]
pub enum Work {
    /// The number of workgroups along each axis.
    Dispatch([u32; 3]),
    Vertices(Draw),
    Fragments {
        triangles: Vec<Triangle>,
        quads: Vec<Quad>,
    },
    /// For a geometry shader, or patches of one size for tessellation control.
    Primitives {
        primitives: Vec<Primitive>,
        domain: Shape,
    },
    /// For tessellation evaluation. Each point is the index of one of at most 128 patches, and its coordinates.
    Points {
        patches: Vec<Primitive>,
        points: Vec<(usize, [f32; 2])>,
    },
    Rays(Rays),
}

/// What the hardware would start a wave with.
#[derive(Clone, Copy, Debug, Default)]
pub struct WaveStart {
    pub workgroup: [u32; 3],
    /// The first lane's index in its workgroup if it has one, else its invocation.
    pub first: usize,
    /// Among primitives, the invocations of the groups before.
    pub earlier: usize,
    pub lanes: usize,
}

impl WaveStart {
    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.lanes)
    }

    pub fn local_id(&self, lane: usize, axis: u8, size: [u32; 3]) -> u32 {
        let axis = usize::from(axis);
        (self.first + lane) as u32 / size[..axis].iter().product::<u32>() % size[axis]
    }
}

impl Work {
    /// The index of the draw that a dispatch of tasks or meshes belongs to.
    pub const DRAW_OF_MESHES: u32 = 2;

    /// The invocations that have outputs of their own.
    pub fn invocations(&self) -> usize {
        match self {
            Self::Dispatch(_) | Self::Primitives { .. } => 0,
            Self::Points { points, .. } => points.len(),
            Self::Vertices(draw) => draw.vertices.len(),
            Self::Rays(rays) => rays.invocations.len(),
            Self::Fragments { quads, .. } => 4 * quads.len(),
        }
    }

    /// The waves of each workgroup. A wave of vertices or fragments is a workgroup by itself.
    pub fn workgroups(&self, shader: &Shader, wave_size: u8) -> Box<dyn Iterator<Item = Vec<WaveStart>>> {
        let size = usize::from(wave_size);
        let waves = move |workgroup, earlier, count: usize| {
            (0..count).step_by(size).map(move |first| WaveStart {
                workgroup,
                first,
                earlier,
                lanes: size.min(count - first),
            })
        };
        match self {
            &Self::Dispatch([width, height, depth]) => {
                let invocations = shader.workgroup_invocations() as usize;
                let rows = (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)));
                let ids = rows.flat_map(move |(y, z)| (0..width).map(move |x| [x, y, z]));
                Box::new(ids.map(move |id| waves(id, 0, invocations).collect()))
            }
            Self::Primitives { primitives, .. } => {
                let all = primitives.len() * lanes_for_each(shader);
                let group = primitives::group_size(shader, primitives);
                Box::new(
                    (0..all)
                        .step_by(group)
                        .map(move |earlier| waves([0; 3], earlier, group.min(all - earlier)).collect()),
                )
            }
            _ => Box::new(waves([0; 3], 0, self.invocations()).map(|wave| vec![wave])),
        }
    }

    /// The index of a workgroup among all of a dispatch.
    pub fn workgroup_index(&self, [x, y, z]: [u32; 3]) -> u32 {
        if let Self::Dispatch([width, height, _]) = self { (z * height + y) * width + x } else { 0 }
    }

    /// The primitive or the patch that a lane reads.
    pub fn primitive(&self, shader: &Shader, start: &WaveStart, lane: usize) -> Option<&Primitive> {
        let invocation = start.earlier + start.first + lane;
        match self {
            Self::Primitives { primitives, .. } => primitives.get(invocation / lanes_for_each(shader)),
            Self::Points { patches, points } => patches.get(points.get(invocation)?.0),
            _ => None,
        }
    }

    /// The fragment that an invocation shades, and its triangle.
    pub fn fragment(&self, invocation: usize) -> Option<(&Fragment, &Triangle)> {
        let Self::Fragments { triangles, quads } = self else { return None };
        quads.get(invocation / 4).map(|quad| (&quad.fragments[invocation % 4], &triangles[quad.triangle]))
    }

    /// The lanes of a wave that are not helpers.
    pub fn covered(&self, wave: &WaveStart) -> u64 {
        let is_covered = |lane: &usize| self.fragment(wave.first + lane).is_none_or(|(it, _)| it.coverage != 0);
        (0..wave.lanes).filter(is_covered).map(|lane| 1 << lane).sum()
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub memory: Memory,
    /// By set and binding.
    pub bindings: BTreeMap<(u32, u32), Vec<Descriptor>>,
    pub push_constants: Vec<u8>,
    pub view_index: u32,
    /// What a mesh is given, or room for what each workgroup of tasks gives: `PAYLOAD_BYTES` for each.
    pub payload: Buffer,
    pub work: Work,
    /// The instructions that all waves together may run.
    pub budget: u64,
}

impl Launch {
    /// A launch with nothing bound.
    pub fn new(work: Work, budget: u64) -> Self {
        let (memory, bindings, push_constants) = Default::default();
        Self { memory, bindings, push_constants, view_index: 0, payload: Buffer::default(), work, budget }
    }

    pub fn add_buffer(&mut self, bytes: Vec<u8>, writable: bool) -> Buffer {
        Buffer { size: bytes.len() as u32, address: self.memory.global.allocate(bytes, writable) }
    }

    pub fn add_image(&mut self, image: Image) -> usize {
        self.memory.images.push(image);
        self.memory.images.len() - 1
    }

    /// One element of a binding, to fill in. Those before it that were not bound are null.
    pub fn descriptor_mut(&mut self, set: u32, binding: u32, index: usize) -> &mut Descriptor {
        let elements = self.bindings.entry((set, binding)).or_default();
        elements.resize(elements.len().max(index + 1), Descriptor::default());
        &mut elements[index]
    }

    /// The memory that a run starts on. It may be the outcome of an earlier run, which is over by now.
    pub(super) fn fresh_memory(&self) -> Memory {
        let mut memory = Memory { global: self.memory.global.clone(), ..Memory::default() };
        memory.global.synchronize();
        memory.global.events = Events::default();
        let forget_events = |image: &Image| Image { events: Events::default(), ..image.clone() };
        memory.images = self.memory.images.iter().map(forget_events).collect();
        memory
    }
}

/// How far the program's meaning fixes some bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Certainty {
    #[default]
    Exact,
    /// A NaN of this many bits that float arithmetic gave. Any sign and payload would be as right.
    Nan(u8),
    Undefined,
}

/// One component of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub bits: u32,
    pub certainty: Certainty,
}

impl Word {
    /// What was never written. Its bits are unlikely to be right by chance.
    pub const UNDEFINED: Word = Word { bits: 0xbaad_f00d, certainty: Certainty::Undefined };

    pub fn exact(bits: u32) -> Self {
        Self { bits, certainty: Certainty::Exact }
    }
}

/// Why a run stopped early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Budget,
    /// The program is wrong, or the engine can't run it. The text names the instruction.
    Error(String),
    /// The emulator lacks an instruction that the hardware has.
    Unsupported(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Budget => "it ran out of steps",
            Self::Error(message) | Self::Unsupported(message) => message,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// To go on from here, make this the next launch's memory.
    pub memory: Memory,
    /// By location and component, a word for each invocation. Where invocations have no outputs of their own, there
    /// is one for each of these, in order:
    ///
    /// | Stage | Has |
    /// |---|---|
    /// | Tessellation control | For each patch its vertices, and then the patch itself |
    /// | Geometry, mesh | The corners of each primitive that is drawn, with the outputs of their primitive |
    /// | Task | Each workgroup, with its numbers of meshes at location 0 |
    pub outputs: BTreeMap<(u8, u8), Vec<Word>>,
    /// For each invocation, whether its outputs count: not if it is a helper or was discarded.
    pub alive: Vec<bool>,
    /// How often each instruction ran. The emulator counts no further than 1.
    pub executed: Vec<u32>,
    pub steps: u64,
    /// By the cost model, if the emulator was asked to keep time.
    pub cycles: u64,
    pub fault: Option<Fault>,
    /// Only the interpreter fills this in.
    pub doubts: Doubts,
}

/// Where a run relied on what the IR leaves open. The interpreter notes it and goes on with arbitrary bits.
#[derive(Clone, Debug, Default)]
pub struct Doubts {
    /// The first thing that leaves the whole outcome open, such as a branch on an undefined value.
    pub whole_run: Option<&'static str>,
    /// A load was out of bounds, and gave an undefined value.
    pub read_outside: bool,
    /// The bytes of `Memory::global` that are not exact.
    pub bytes: FxHashMap<u64, Certainty>,
    /// By image, the texels with a channel that is not exact.
    pub texels: BTreeMap<(usize, Place), [Certainty; 4]>,
}

impl Outcome {
    pub(super) fn start(launch: &Launch) -> Self {
        Self { memory: launch.fresh_memory(), alive: vec![false; launch.work.invocations()], ..Self::default() }
    }

    pub(super) fn output_mut(&mut self, location: u8, component: u8) -> &mut [Word] {
        self.outputs.entry((location, component)).or_insert_with(|| vec![Word::UNDEFINED; self.alive.len()])
    }

    /// All outputs of one invocation.
    pub fn vertex(&self, invocation: usize) -> impl Iterator<Item = (Slot, Word)> {
        let slots = self.outputs.keys().map(|&(location, component)| Slot { location, component });
        slots.map(move |slot| (slot, self.output(slot.location, slot.component, invocation)))
    }

    /// Appends a vertex, a patch or a workgroup.
    pub(super) fn add(&mut self, words: impl IntoIterator<Item = (Slot, Word)>) {
        let index = self.alive.len();
        self.alive.push(true);
        for (slot, word) in words {
            let all = self.outputs.entry((slot.location, slot.component)).or_default();
            all.resize(index, Word::UNDEFINED);
            all.push(word);
        }
    }

    /// What an invocation wrote to an output. One that the shader doesn't write is undefined.
    pub fn output(&self, location: u8, component: u8, invocation: usize) -> Word {
        self.outputs
            .get(&(location, component))
            .and_then(|words| words.get(invocation))
            .copied()
            .unwrap_or(Word::UNDEFINED)
    }
}
