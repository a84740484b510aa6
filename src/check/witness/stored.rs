//! A shader as RADV keeps it in a pipeline cache: a header of facts, a few sizes, its statistics, and its code.

use crate::back::amd::assemble::MachineCode;
use crate::back::amd::isa::{Generation, Instruction, Machine};
use crate::driver::Executable;
use crate::support::error::{Error, Result};

/// The most bytes from the sizes to the code.
const MAX_GAP: usize = 256;

pub struct Stored {
    /// All that comes before the sizes. The facts have fixed places from its end.
    header: Vec<u8>,
    pub code: MachineCode,
    pub reported: Executable,
}

/// A place in the header, in bytes back from its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(usize);

impl Place {
    pub fn plus(self, bytes: isize) -> Self {
        Self(self.0.wrapping_add_signed(-bytes))
    }
}

impl Stored {
    /// The driver's statistics have the size and the checksum of the code, which tell where that is.
    pub fn cut_out(mut reported: Executable, generation: Generation) -> Result<Self> {
        let bytes = std::mem::take(&mut reported.stored);
        let missing = || Error::unsupported("its pipeline cache does not hold the code");
        let (size, checksum) = reported.statistic("Code size").zip(reported.code_hash()).ok_or_else(missing)?;
        let word = |at: usize| Some(u64::from(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
        // The first size includes the constant data.
        let code_after = |sizes: usize| {
            let whole = word(sizes).filter(|&whole| whole >= size && word(sizes + 4) == Some(size))? as usize;
            let mut candidates = (sizes..sizes + MAX_GAP).step_by(4).filter_map(|at| bytes.get(at..)?.get(..whole));
            Some((sizes, candidates.find(|code| u64::from(!crc32fast::hash(code)) == checksum)?))
        };
        let (sizes, code) = (0..bytes.len()).find_map(code_after).ok_or_else(missing)?;
        let code = MachineCode {
            machine: Machine { generation, wave_size: reported.wave_size as u8 },
            words: code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(),
            code_size: size as u32,
            instructions: 0,
            cost: Default::default(),
            lines: Vec::new(),
        };
        Ok(Self { header: bytes[..sizes].to_vec(), code, reported })
    }

    /// Zeros where the header ends.
    pub fn read<const N: usize>(&self, Place(back): Place) -> [u8; N] {
        let start = self.header.len().checked_sub(back);
        std::array::from_fn(|index| start.and_then(|start| self.header.get(start + index)).copied().unwrap_or(0))
    }

    pub fn word(&self, place: Place) -> u32 {
        u32::from_le_bytes(self.read(place))
    }

    /// The first place whose bytes pass a test.
    pub fn find(&self, is_it: impl Fn(Place) -> bool) -> Option<Place> {
        (1..=self.header.len()).rev().map(Place).find(|&place| is_it(place))
    }

    pub fn instructions(&self) -> Result<Vec<Instruction>> {
        let decoded = self.code.decode().map_err(|error| Error::unsupported(error.message))?;
        Ok(decoded.into_iter().map(|(_, instruction)| instruction).collect())
    }
}
