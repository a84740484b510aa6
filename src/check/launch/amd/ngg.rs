//! Runs vertices in groups of waves, as the hardware does from gfx1010 on, and checks what becomes of their primitives.

use super::tables::RING;
use super::{Emulated, Run, refuse};
use crate::back::amd::abi::GROUP_VERTICES;
use crate::back::amd::abi::SPARE_PARAMETER;
use crate::back::amd::isa::{Flags, Generation, export, message};
use crate::check::amd::{Export, Wave, descriptor};
use crate::check::lanes_of;
use crate::check::launch::{Certainty, Fault, WaveStart, Word};
use crate::ir::Slot;

/// Each group's offset in the attribute ring, in units of 512 bytes.
pub const RING_OFFSET: u32 = 5;
const FIRST_PRIMITIVE_ID: u32 = 700;

/// Vertices that form a strip: primitive `n` starts at vertex `n`, and so is in the same lane of the same wave.
#[derive(Clone, Copy)]
pub struct Group {
    first: usize,
    vertices: u32,
}

impl Group {
    /// The group of one wave in a draw of so many vertices.
    pub fn of(start: &WaveStart, all: usize) -> Self {
        let size = GROUP_VERTICES as usize;
        let first = start.first / size * size;
        Self { first, vertices: size.min(all - first) as u32 }
    }

    fn primitives(self) -> u32 {
        self.vertices.saturating_sub(2)
    }

    /// The index in the group of a lane's vertex and primitive.
    fn index(self, start: &WaveStart, lane: usize) -> u32 {
        (start.first - self.first + lane) as u32
    }

    fn primitives_of_wave(self, start: &WaveStart) -> u32 {
        self.primitives().saturating_sub(self.index(start, 0)).min(start.lanes as u32)
    }

    pub fn primitive_id(start: &WaveStart, lane: usize) -> u32 {
        FIRST_PRIMITIVE_ID + (start.first + lane) as u32
    }

    pub fn counts(self) -> u32 {
        self.primitives() << 22 | self.vertices << 12
    }

    pub fn counts_of_wave(self, start: &WaveStart, wave_size: u8) -> u32 {
        let waves = self.vertices.div_ceil(wave_size.into());
        let index = self.index(start, 0) / u32::from(wave_size);
        waves << 28 | index << 24 | self.primitives_of_wave(start) << 8 | start.lanes as u32
    }

    pub fn connectivity(
        self,
        start: &WaveStart,
        lane: usize,
        is_passthrough: bool,
        generation: Generation,
    ) -> [u32; 2] {
        let [a, b, c] = [0, 1, 2].map(|corner| self.index(start, lane) + corner);
        if generation >= Generation::Gfx1201 {
            return [a | b << 9 | c << 18, 0];
        }
        if is_passthrough { [a | b << 10 | c << 20, 0] } else { [a | b << 16, c] }
    }
}

/// The attribute ring as a group has left it.
struct Ring {
    bytes: Vec<u8>,
    parameters: u32,
}

impl Ring {
    fn read(&self, parameter: u32, index: u32, component: u8) -> u32 {
        let at = descriptor::ring_offset(index, parameter, self.parameters) + 4 * u32::from(component);
        bytemuck::pod_read_unaligned(&self.bytes[at as usize..][..4])
    }
}

impl Emulated<'_> {
    pub(super) fn run_ngg(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let waves_in_group = GROUP_VERTICES as usize / usize::from(self.machine.wave_size);
        starts.chunks(waves_in_group).try_for_each(|starts| self.run_group(run, starts))
    }

    fn run_group(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let group = Group::of(&starts[0], run.launch.work.invocations());
        let mut waves: Vec<Wave> = starts.iter().map(|start| self.start_wave(run, start)).collect();
        let address = run.tables.base + u64::from(RING + 512 * RING_OFFSET);
        let parameters = self.abi.parameters.len() as u32;
        let size = descriptor::ring_offset(GROUP_VERTICES, 0, parameters) as usize;
        let has_ring = self.machine.generation.limits().attribute_ring && size > 0;
        if has_ring {
            run.outcome.memory.global.map(address, Word::UNDEFINED.bits.to_le_bytes().repeat(size / 4), true);
        }
        run.emulator.run_workgroup(&mut waves, &mut run.outcome.memory)?;
        let ring = has_ring.then(|| Ring { bytes: run.outcome.memory.global.bytes(address).to_vec(), parameters });
        run.outcome.memory.global.unmap(address, 1);

        self.check_request_for_room(group, &waves)?;
        for (wave, start) in waves.iter_mut().zip(starts) {
            self.check_order(wave)?;
            self.take_primitives(group, wave, start)?;
            self.take_primitive_ids(group, wave, start, ring.as_ref())?;
            if let Some(ring) = &ring {
                self.read_varyings(run, ring, group, start);
            }
            self.collect(run, wave, start)?;
        }
        Ok(())
    }

    /// gfx1100 makes room by itself for a group that passes its primitives through.
    fn check_request_for_room(&self, group: Group, waves: &[Wave]) -> Result<(), Fault> {
        let generation = self.machine.generation;
        let requests = |wave: &'_ Wave| wave.messages.iter().filter(|it| it.id == message::ALLOCATE).count();
        let sent: usize = waves.iter().map(requests).sum();
        if sent == 0 && generation >= Generation::Gfx1100 && self.abi.is_passthrough {
            return Ok(());
        }
        let request = waves[0].messages.iter().find(|it| it.id == message::ALLOCATE).filter(|_| sent == 1);
        match request {
            None => refuse("a group's first wave, and no other, must ask for room once"),
            Some(request) if request.m0 != group.primitives() << 12 | group.vertices => {
                refuse("it asks for room for other vertices or primitives than it has")
            }
            Some(request) if request.is_after_export => refuse("it exports before it has asked for room"),
            Some(request) if !request.is_after_barrier && generation == Generation::Gfx1010 => {
                refuse("it asks for room before all waves of its group have started")
            }
            Some(_) => Ok(()),
        }
    }

    fn check_order(&self, wave: &Wave) -> Result<(), Fault> {
        let finals = || wave.exports.iter().filter(|export| export.flags.contains(Flags::DONE));
        if self.machine.generation < Generation::Gfx1201 && finals().any(|export| export.passes_ring_stores) {
            return refuse("it finishes an export before its varyings are in the ring");
        }
        let passes_stores = finals().any(|export| export.target != export::PRIMITIVE && export.passes_stores);
        if passes_stores && self.abi.parameters.is_empty() {
            return refuse("it has no parameters, and lets the fragment shader start before its stores are done");
        }
        Ok(())
    }

    fn take_primitives(&self, group: Group, wave: &mut Wave, start: &WaveStart) -> Result<(), Fault> {
        let lanes = lanes_below(group.primitives_of_wave(start));
        let sent: Vec<_> = wave.exports.extract_if(.., |export| export.target == export::PRIMITIVE).collect();
        let is_as_given = |export: &Export| {
            export.flags.contains(Flags::DONE)
                && export.lanes == lanes
                && export.channels[0].is_some_and(|given| {
                    lanes_of(lanes)
                        .all(|lane| given[lane] == group.connectivity(start, lane, true, self.machine.generation)[0])
                })
        };
        if sent.len() != usize::from(lanes != 0) || !sent.iter().all(is_as_given) {
            return refuse("it does not export its primitives as they came");
        }
        Ok(())
    }

    /// The id of a primitive is a parameter of its own or of its first vertex.
    fn take_primitive_ids(
        &self,
        group: Group,
        wave: &mut Wave,
        start: &WaveStart,
        ring: Option<&Ring>,
    ) -> Result<(), Fault> {
        let Some(parameter) = self.abi.parameters.iter().position(|&it| it == Slot::PRIMITIVE_ID) else {
            return Ok(());
        };
        if ring.is_some() && parameter == 0 {
            return refuse("the first parameter in the ring is a primitive's");
        }
        let target = export::PARAMETER + parameter as i32;
        let exported = wave.exports.extract_if(.., |export| export.target == target).last();
        let given = |lane: usize| match (ring, &exported) {
            (Some(ring), _) => Some(ring.read(parameter as u32, group.index(start, lane), 0)),
            (_, Some(export)) => export.channels[0].filter(|_| export.lanes >> lane & 1 != 0).map(|ids| ids[lane]),
            _ => None,
        };
        let mut lanes = 0..group.primitives_of_wave(start) as usize;
        if lanes.any(|lane| given(lane) != Some(Group::primitive_id(start, lane))) {
            return refuse("it does not pass on the id of a primitive");
        }
        Ok(())
    }

    fn read_varyings(&self, run: &mut Run, ring: &Ring, group: Group, start: &WaveStart) {
        let varyings = (0..)
            .zip(&self.abi.parameters)
            .filter(|(_, location)| ![Slot::PRIMITIVE_ID, SPARE_PARAMETER].contains(location));
        for (parameter, &location) in varyings {
            for component in 0..4 {
                let words = &mut run.outcome.output_mut(location, component)[start.first..][..start.lanes];
                for (lane, word) in words.iter_mut().enumerate() {
                    let bits = ring.read(parameter, group.index(start, lane), component);
                    *word = Word { bits, certainty: Certainty::Exact };
                }
            }
        }
    }
}

fn lanes_below(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}
