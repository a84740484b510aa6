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

/// A shader in a pipeline cache.
pub struct StoredCode<'a> {
    /// All that comes before its sizes.
    pub header: &'a [u8],
    /// The instructions, which take `size` bytes, and then the constant data.
    pub bytes: &'a [u8],
    pub size: u32,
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

    /// The code in RADV's pipeline cache. The statistics have its size and its checksum, which tell where it is.
    pub fn find_code(&self) -> Option<StoredCode<'_>> {
        /// The most bytes from the sizes to the code.
        const MAX_GAP: usize = 256;
        let (size, checksum) = self.statistic("Code size").zip(self.code_hash())?;
        let word = |at: usize| Some(u64::from(u32::from_le_bytes(*self.stored.get(at..)?.first_chunk()?)));
        (0..self.stored.len()).find_map(|sizes| {
            // The first size includes the constant data.
            let whole = word(sizes).filter(|&whole| whole >= size && word(sizes + 4) == Some(size))? as usize;
            let mut candidates =
                (sizes..sizes + MAX_GAP).step_by(4).filter_map(|at| self.stored.get(at..)?.get(..whole));
            let bytes = candidates.find(|code| u64::from(!crc32fast::hash(code)) == checksum)?;
            Some(StoredCode { header: &self.stored[..sizes], bytes, size: size as u32 })
        })
    }

    /// RADV's checksum of the code.
    pub fn code_hash(&self) -> Option<u64> {
        self.statistic("Hash")
    }
}
