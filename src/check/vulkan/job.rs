//! What passes to the driver's host and back. Vulkan's enumerations travel as their numbers.

use serde::{Deserialize, Serialize};

use crate::driver::description::Description;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Describe,
    Run(Box<DriverJob>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    About(About),
    /// What each buffer and image of the job holds afterwards; nothing, unless it is read back.
    Done {
        buffers: Vec<Vec<u8>>,
        images: Vec<Vec<u8>>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    pub name: String,
    pub subgroup_size: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct DriverJob {
    pub program: Description,
    pub buffers: Vec<Buffer>,
    pub images: Vec<Image>,
    /// The elements of each of the program's bindings.
    pub descriptors: Vec<Vec<Descriptor>>,
    pub push_constants: Vec<u8>,
    pub command: Command,
}

/// Indices into the job's buffers and images. The binding's kind says which parts count.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Descriptor {
    pub buffer: usize,
    pub image: usize,
    /// Of a texel buffer.
    pub format: i32,
    pub filters: bool,
    pub compares: bool,
    pub mirrors: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    pub is_read_back: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Image {
    pub view_type: i32,
    pub format: i32,
    pub usage: u32,
    pub extent: [u32; 3],
    pub layers: u32,
    /// Where each level starts in the contents, which have no gaps.
    pub levels: Vec<u64>,
    pub contents: Buffer,
}

#[derive(Serialize, Deserialize)]
pub enum Command {
    Dispatch([u32; 3]),
    /// Draws points, and captures their outputs in a buffer.
    Capture {
        vertices: usize,
        first: u32,
        count: u32,
        instance: u32,
        outputs: usize,
    },
    /// Draws triangles into images: one for each colour, and last the depth.
    Draw {
        vertices: usize,
        count: u32,
        targets: Vec<usize>,
    },
}

impl Default for Command {
    fn default() -> Self {
        Self::Dispatch([0; 3])
    }
}
