//! What the helper process is asked, and what it answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spirv::{Capability, Op};

use crate::front::words::instructions;
use crate::ir::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    /// Statistics and a time, with every cache off.
    Figures,
    /// The shader as the driver would store it: in a pipeline cache, or as a shader object if the order is for one.
    Code,
}

/// One entry point to compile.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub words: Vec<u32>,
    pub entry: String,
    pub stage: String,
    /// The lanes that its pipeline requires a subgroup to have, and else those that the user prefers.
    pub required_lanes: Option<u32>,
    pub preferred_lanes: Option<u32>,
    pub wants_listing: bool,
    pub wants_object: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Describe,
    Compile { order: Order, purpose: Purpose },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    About(About),
    Compiled(Executable),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    pub id: i32,
    pub name: String,
    pub version: String,
    pub device: String,
    /// Tells builds of one version apart.
    pub build: String,
    pub has_halves: bool,
    /// The name and the meaning of each statistic.
    pub statistics: Vec<(String, String)>,
}

/// What the driver says of one stage's code.
#[derive(Default, Serialize, Deserialize)]
pub struct Executable {
    pub statistics: Vec<(String, u64)>,
    pub(super) meanings: Vec<String>,
    pub wave_size: u32,
    pub listing: Option<String>,
    pub cpu_time: Duration,
    /// With `Purpose::Code`, the pipeline cache or the object that holds it.
    pub stored: Vec<u8>,
}

impl Order {
    pub fn new(words: Vec<u32>, entry: &str, stage: Stage) -> Self {
        let entry = entry.to_owned();
        let stage = stage.name().to_owned();
        Self {
            words,
            entry,
            stage,
            required_lanes: None,
            preferred_lanes: None,
            wants_listing: false,
            wants_object: false,
        }
    }

    pub fn declares(&self, capability: Capability) -> bool {
        let mut declared = instructions(&self.words).take_while(|&(op, _)| op == Op::Capability);
        declared.any(|(_, words)| words[1..] == [capability as u32])
    }
}

impl Executable {
    pub fn statistic(&self, wanted: &str) -> Option<u64> {
        self.statistics.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|&(_, value)| value)
    }

    /// RADV's checksum of the code.
    pub fn code_hash(&self) -> Option<u64> {
        self.statistic("Hash")
    }
}
