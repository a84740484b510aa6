//! Stands in for the waves that a fragment wave overlaps.

use super::{Emulated, refuse};
use crate::back::amd::isa::{Generation, message};
use crate::check::amd::Wave;
use crate::check::launch::Fault;

/// The ids of the wave that is leaving at first, of the last that is overlapped, and of the wave itself.
pub const LEAVING: u32 = 1020;
const OVERLAPPED: u32 = 1022;
const OWN: u32 = 2;
const PACKER: u32 = 1;

impl Emulated<'_> {
    pub(super) fn collision(&self) -> u32 {
        let overlapped = OVERLAPPED - u32::from(self.machine.generation == Generation::Gfx900);
        1 << 31 | PACKER << 28 | overlapped << 16 | OWN
    }

    /// `alive` are the lanes that have come to the end of the shader.
    pub(super) fn check_interlock(&self, wave: &Wave, alive: u64) -> Result<(), Fault> {
        let has_waited = match self.machine.generation {
            Generation::Gfx900 => wave.packer == Some(1 << PACKER) && wave.leaving_wave() == OVERLAPPED + 1,
            Generation::Gfx1010 | Generation::Gfx1030 => {
                wave.packer == Some(PACKER << 1 | 1) && wave.leaving_wave() == OVERLAPPED + 1
            }
            _ => wave.has_awaited_exports,
        };
        if alive != 0 && !has_waited {
            return refuse("it does not wait for just the waves that it overlaps");
        }
        let told = Vec::from_iter(wave.messages.iter().filter(|it| it.id == message::SECTION_DONE));
        let has_left = match self.machine.generation < Generation::Gfx1100 {
            true => matches!(told[..], [only] if !only.passes_stores),
            false => !wave.exports.is_empty(),
        };
        if has_left { Ok(()) } else { refuse("it does not let the next wave in, once, after its stores") }
    }
}
