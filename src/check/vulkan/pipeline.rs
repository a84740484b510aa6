//! Pipelines, kept from launch to launch, since compiling one costs far more than running it.

use std::collections::VecDeque;

use anyhow::Result;
use ash::vk;

use crate::driver::description::Description;
use crate::driver::device::{Device, Objects};
use crate::driver::pipeline::{self, Making};

/// Enough for each form of a unit that `verify` compares, and for the stages of a script.
const KEPT: usize = 6;

pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
}

#[derive(Default)]
pub struct Pipelines(VecDeque<(Description, Pipeline, Objects)>);

impl Pipelines {
    pub fn get(&mut self, device: &Device, description: &Description) -> Result<&Pipeline> {
        let known = self.0.iter().position(|(other, ..)| other == description);
        if known.is_none() {
            let mut objects = Objects::new(device);
            let layout = pipeline::layout(device, &mut objects, description)?;
            let making = Making { layout: layout.handle, flags: Default::default(), cache: Default::default() };
            let handle = pipeline::create(device, &mut objects, description, making)?;
            self.0.truncate(KEPT - 1);
            self.0.push_front((
                description.clone(),
                Pipeline { handle, layout: layout.handle, sets: layout.sets },
                objects,
            ));
        }
        Ok(&self.0[known.unwrap_or(0)].1)
    }
}
