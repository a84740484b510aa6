//! Runs groups of waves that export vertices and primitives, as the hardware does from gfx1010 on.

use super::exports::shading_rate;
use super::tables::{RING, garbage};
use super::{Emulated, OwnArguments, Run, refuse};
use crate::back::amd::abi::GROUP_VERTICES;
use crate::back::amd::abi::SPARE_PARAMETER;
use crate::back::amd::isa::{Flags, Generation, export, message};
use crate::back::amd::rings::{NO_PRIMITIVE, corner_bits};
use crate::check::amd::{Export, Wave, descriptor};
use crate::check::lanes_of;
use crate::check::launch::{Fault, Outcome, WaveStart, Word};
use crate::ir::{Slot, Stage};

/// Each group's offset in the attribute ring, in units of 512 bytes.
pub const RING_OFFSET: u32 = 5;
const FIRST_PRIMITIVE_ID: u32 = 700;
/// The most vertices and primitives that a group can export.
const MAX_EXPORTS: u32 = 256;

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

/// The word that a primitive is exported with, and its outputs.
type Made = (u32, Vec<(Slot, Word)>);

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

    /// Runs a group with room in the attribute ring for so many vertices.
    fn run_with_ring(
        &self,
        run: &mut Run,
        starts: &[WaveStart],
        room: u32,
        own: OwnArguments,
    ) -> Result<(Vec<Wave>, Option<Ring>), Fault> {
        let address = run.tables.base + u64::from(RING + 512 * RING_OFFSET);
        let parameters = self.abi.parameters.len() as u32;
        let size = descriptor::ring_offset(room, 0, parameters);
        let has_ring = self.machine.generation.limits().attribute_ring && size > 0;
        if has_ring {
            run.outcome.memory.global.map(address, garbage(size), true);
        }
        let waves = self.run_waves(run, starts, own)?;
        let ring = has_ring.then(|| Ring { bytes: run.outcome.memory.global.bytes(address).to_vec(), parameters });
        run.outcome.memory.global.unmap(address, 1);
        if ring.is_some() && self.abi.is_per_primitive(self.abi.parameters[0]) {
            return refuse("the first parameter in the ring is a primitive's");
        }
        Ok((waves, ring))
    }

    fn run_group(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let group = Group::of(&starts[0], run.launch.work.invocations());
        let (mut waves, ring) = self.run_with_ring(run, starts, GROUP_VERTICES, &|_, _, _| None)?;
        if self.requested_room(&waves)?.is_some_and(|room| room != [group.vertices, group.primitives()]) {
            return refuse("it asks for room for other vertices or primitives than it has");
        }
        for (wave, start) in waves.iter_mut().zip(starts) {
            self.check_order(wave)?;
            self.take_primitives(group, wave, start)?;
            self.take_primitive_ids(group, wave, start, ring.as_ref())?;
            if let Some(ring) = &ring {
                self.read_varyings(&mut run.outcome, ring, group.index(start, 0), start);
            }
            self.collect(run, wave, start)?;
        }
        Ok(())
    }

    /// Runs a group of a geometry or mesh shader, and adds the corners of the primitives that it draws to the outcome.
    pub(super) fn run_makers(&self, run: &mut Run, starts: &[WaveStart], own: OwnArguments) -> Result<(), Fault> {
        let (mut waves, ring) = self.run_with_ring(run, starts, MAX_EXPORTS, own)?;
        let [vertex_count, primitive_count] = self.requested_room(&waves)?.unwrap_or_default();
        let size = u32::from(self.machine.wave_size);
        if vertex_count.max(primitive_count) > size * waves.len() as u32
            || (vertex_count == 0) != (primitive_count == 0)
        {
            return refuse(format!("it asks for room for {vertex_count} vertices and {primitive_count} primitives"));
        } else if vertex_count == 0 && self.machine.generation == Generation::Gfx1010 {
            return refuse("hazard: a group that exports nothing hangs");
        }

        let mut primitives = Vec::new();
        let vertices = run.apart(vertex_count as usize, |run| {
            for (wave, first) in waves.iter_mut().zip((0..).step_by(size as usize)) {
                let [own_vertices, own_primitives] =
                    [vertex_count, primitive_count].map(|all| all.saturating_sub(first).min(size));
                self.check_order(wave)?;
                primitives.extend(self.take_made(wave, first, own_primitives, ring.as_ref())?);
                let start = WaveStart { first: first as usize, lanes: own_vertices as usize, ..WaveStart::default() };
                if wave.exports.iter().any(|export| export.lanes != lanes_below(own_vertices)) {
                    return refuse("it exports other vertices than it has room for");
                } else if own_vertices > 0 {
                    ring.iter().for_each(|ring| self.read_varyings(&mut run.outcome, ring, first, &start));
                    self.collect(run, wave, &start)?;
                }
            }
            Ok(())
        })?;

        // gfx1010's group that has nothing to draw sends one vertex that is nowhere.
        let is_stand_in = vertex_count == 1
            && vertices.output(Slot::POSITION, 0, 0).bits == u32::MAX
            && self.machine.generation == Generation::Gfx1010;
        let bits = corner_bits(self.machine.generation);
        for (word, outputs) in primitives.into_iter().filter(|&(word, _)| word & NO_PRIMITIVE == 0 && !is_stand_in) {
            for corner in 0..self.shader.primitives.output.vertices() {
                let index = word >> (bits * corner) & ((1 << (bits - 1)) - 1);
                if index >= vertex_count {
                    return refuse("it exports a primitive with a vertex that it does not have");
                }
                run.outcome.add(vertices.vertex(index as usize).chain(outputs.iter().copied()));
            }
        }
        Ok(())
    }

    fn take_made(&self, wave: &mut Wave, first: u32, count: u32, ring: Option<&Ring>) -> Result<Vec<Made>, Fault> {
        let location_of = |export: &Export| {
            self.abi.parameters.get(usize::try_from(export.target - export::PARAMETER).ok()?).copied()
        };
        let is_own = |export: &mut Export| {
            export.target == export::PRIMITIVE || location_of(export).is_some_and(|it| self.abi.is_per_primitive(it))
        };
        let sent = Vec::from_iter(wave.exports.extract_if(.., is_own));
        let words = Vec::from_iter(sent.iter().filter(|it| it.target == export::PRIMITIVE));
        let is_whole = |export: &&Export| export.flags.contains(Flags::DONE) && export.channels[0].is_some();
        if words.len() != usize::from(count > 0)
            || !words.iter().all(is_whole)
            || sent.iter().any(|it| it.lanes != lanes_below(count))
        {
            return refuse("it exports other primitives than it has room for");
        }
        let primitive = |lane: usize| {
            let mut outputs = Vec::new();
            for (index, &location) in (0..).zip(&self.abi.parameters).filter(|&(_, &it)| self.abi.is_per_primitive(it))
            {
                let exported = sent.iter().find(|it| location_of(it) == Some(location));
                for component in 0..4 {
                    let stored = ring.map(|ring| ring.read(index, first + lane as u32, component));
                    let bits = stored.or_else(|| Some(exported?.channels[usize::from(component)]?[lane]));
                    outputs.extend(bits.map(|bits| (Slot { location, component }, Word::exact(bits))));
                }
            }
            self.add_routing(words[0].channels[1].map(|routing| routing[lane]), &mut outputs)?;
            Ok((words[0].channels[0].map_or(0, |all| all[lane]), outputs))
        };
        (0..count as usize).map(primitive).collect()
    }

    /// The second word of a primitive tells the rasterizer its layer, its viewport and its shading rate.
    fn add_routing(&self, routing: Option<u32>, outputs: &mut Vec<(Slot, Word)>) -> Result<(), Fault> {
        let generation = self.machine.generation;
        let layer = if generation >= Generation::Gfx1100 { [0, 13] } else { [17, 3] };
        let written = |location| {
            outputs.iter().find(|(slot, _)| *slot == Slot { location, component: 0 }).map(|(_, word)| word.bits)
        };
        let fields = [(written(Slot::LAYER), layer), (written(Slot::VIEWPORT), [20, 4])];
        // A number that is too large for its field spoils the others.
        if fields.iter().any(|&(written, [_, width])| written.is_some_and(|bits| bits >> width != 0)) {
            return Ok(());
        }
        if fields.iter().any(|&(written, [first, width])| {
            written.is_some() && written != routing.map(|bits| bits >> first & ((1 << width) - 1))
        }) {
            return refuse("the rasterizer gets another layer or viewport than the shader wrote");
        }
        let rate = routing.map(|bits| Word::exact(shading_rate(bits >> 26, generation)));
        outputs.extend(rate.map(|rate| (Slot { location: Slot::SHADING_RATE, component: 0 }, rate)));
        Ok(())
    }

    /// The vertices and the primitives. gfx1100 makes room by itself for a group that passes its primitives through.
    fn requested_room(&self, waves: &[Wave]) -> Result<Option<[u32; 2]>, Fault> {
        let generation = self.machine.generation;
        let requests = |wave: &'_ Wave| wave.messages.iter().filter(|it| it.id == message::ALLOCATE).count();
        let sent: usize = waves.iter().map(requests).sum();
        if sent == 0 && generation >= Generation::Gfx1100 && self.abi.is_passthrough {
            return Ok(None);
        }
        let request = waves[0].messages.iter().find(|it| it.id == message::ALLOCATE).filter(|_| sent == 1);
        match request {
            None => refuse("a group's first wave, and no other, must ask for room once"),

            Some(request) if request.is_after_export => refuse("it exports before it has asked for room"),
            Some(request) if !request.is_after_barrier && generation == Generation::Gfx1010 => {
                refuse("it asks for room before all waves of its group have started")
            }
            Some(request) => Ok(Some([request.m0 & 0xfff, request.m0 >> 12])),
        }
    }

    fn check_order(&self, wave: &Wave) -> Result<(), Fault> {
        let finals = || wave.exports.iter().filter(|export| export.flags.contains(Flags::DONE));
        let must_wait = self.checks_ring_order && self.machine.generation < Generation::Gfx1201;
        if must_wait && finals().any(|export| export.passes_ring_stores) {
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
        let parameter = self.abi.parameters.iter().position(|&it| it == Slot::PRIMITIVE_ID);
        let Some(parameter) = parameter.filter(|_| self.shader.stage == Stage::Vertex) else { return Ok(()) };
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

    /// `first` is the index in the ring of the wave's first vertex.
    fn read_varyings(&self, outcome: &mut Outcome, ring: &Ring, first: u32, start: &WaveStart) {
        let is_varying = |location| location != SPARE_PARAMETER && !self.abi.is_per_primitive(location);
        for (parameter, &location) in (0..).zip(&self.abi.parameters).filter(|&(_, &location)| is_varying(location)) {
            for component in 0..4 {
                let words = &mut outcome.output_mut(location, component)[start.first..][..start.lanes];
                for (index, word) in (first..).zip(words) {
                    *word = Word::exact(ring.read(parameter, index, component));
                }
            }
        }
    }
}

fn lanes_below(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}
