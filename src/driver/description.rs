//! All that a pipeline is made from. Vulkan's enumerations are kept as their numbers, so that this can be sent.

use ash::vk;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub stages: Vec<StageCode>,
    pub bindings: Vec<Binding>,
    pub attributes: Vec<Attribute>,
    /// The bytes of a vertex.
    pub stride: u32,
    pub topology: i32,
    pub patch_points: u32,
    /// The format of each colour attachment, and that of depth and stencil.
    pub colors: Vec<i32>,
    pub depth: i32,
    pub blends_two_colors: bool,
    pub view_mask: u32,
    /// Whether it is one half of a graphics pipeline: the fragment shader, or the stages before that.
    pub is_library: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageCode {
    pub stage: u32,
    pub words: Vec<u32>,
    pub entry: String,
    pub subgroup_size: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub kind: i32,
    pub count: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    pub location: u32,
    pub format: i32,
    pub offset: u32,
}

impl StageCode {
    pub fn new(stage: vk::ShaderStageFlags, words: Vec<u32>, entry: &str) -> Self {
        Self { stage: stage.as_raw(), words, entry: entry.to_owned(), subgroup_size: None }
    }

    pub fn flag(&self) -> vk::ShaderStageFlags {
        vk::ShaderStageFlags::from_raw(self.stage)
    }
}

impl Description {
    pub fn has(&self, stages: vk::ShaderStageFlags) -> bool {
        self.stages.iter().any(|stage| stages.contains(stage.flag()))
    }

    /// Gives it attributes of 16 bytes, one after another, each with its location and format.
    pub fn pack_attributes(&mut self, attributes: impl Iterator<Item = (u32, vk::Format)>) {
        let attribute = |(index, (location, format)): (u32, (u32, vk::Format))| Attribute {
            location,
            format: format.as_raw(),
            offset: 16 * index,
        };
        self.attributes = (0..).zip(attributes).map(attribute).collect();
        self.stride = 16 * self.attributes.len() as u32;
    }
}
