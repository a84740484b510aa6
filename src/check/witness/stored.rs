//! A shader as RADV keeps it in a pipeline cache: a header of facts, a few sizes, its statistics, and its code.

use crate::back::amd::assemble::MachineCode;
use crate::back::amd::isa::{self, Generation, Instruction, Machine, Opcode};
use crate::driver::Executable;
use crate::support::error::{Error, Result};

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
    pub fn cut_out(reported: Executable, generation: Generation) -> Result<Self> {
        let found =
            reported.find_code().ok_or_else(|| Error::unsupported("its pipeline cache does not hold the code"))?;
        let machine = Machine { generation, wave_size: reported.wave_size as u8 };
        let header = found.header.to_vec();
        Ok(Self { header, code: MachineCode::from_bytes(machine, found.bytes, found.size), reported })
    }

    fn new(header: &[u8], code: &[u8], code_size: u32, machine: Machine, reported: Executable) -> Self {
        Self { header: header.to_vec(), code: MachineCode::from_bytes(machine, code, code_size), reported }
    }

    /// The shaders of a shader object. After an id, each has a word that says that it is there, a hash and its size.
    pub fn of_object(bytes: &[u8], machine: Machine) -> Result<Vec<Self>> {
        let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        // The header ends with that size too, and the code comes last.
        let shader = |own: &[u8], last: usize| {
            word(own, last).filter(|&size| size == own.len())?;
            let sizes = (last + 4).next_multiple_of(8);
            let code = own.get(own.len().checked_sub(word(own, sizes)?)?..)?;
            let size = word(own, sizes + 4).filter(|size| (4..=code.len()).contains(size))?;
            let mut stored = Self::new(&own[..sizes], code, size as u32, machine, Executable::default());
            stored.trap_counters();
            Some(stored)
        };
        let mut shaders = Vec::new();
        let mut rest = bytes.get(16..).unwrap_or_default();
        while word(rest, 0) == Some(1) {
            let Some((own, after)) = word(rest, 24).and_then(|size| rest[28..].split_at_checked(size)) else { break };
            shaders.extend((0..own.len()).step_by(4).rev().find_map(|last| shader(own, last)));
            rest = after;
        }
        if shaders.is_empty() {
            Err(Error::unsupported("its shader object does not hold the code"))
        } else {
            Ok(shaders)
        }
    }

    /// Code for queries counts in the global data share, which the emulator lacks. No launch has a query, so a trap will do.
    fn trap_counters(&mut self) {
        const DATA_SHARE: u32 = 0b11_0110;
        let MachineCode { machine, words, code_size, .. } = &mut self.code;
        let mut traps = Vec::new();
        let trap = Instruction::new(Opcode::s_trap, &[], &[]);
        (0..2).for_each(|_| isa::encode(&trap, *machine, &mut traps).expect("every chip has it"));
        let mut at = 0;
        while at + 1 < *code_size as usize / 4 {
            match isa::decode(&words[at..], *machine) {
                Ok((_, length)) => at += length,
                Err(_) if words[at] >> 26 == DATA_SHARE => words[at..at + 2].copy_from_slice(&traps),
                // It may be a pair, which has two dwords and perhaps a literal.
                Err(_) => at += 2,
            }
        }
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
