//! Stands in for the stage before a geometry shader, and without NGG for the hardware that assembles its strips.

use super::tables::{garbage, put_dword};
use super::tessellation::{dwords_of, leave_in_lds};
use super::{Emulated, Run, refuse};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::{Generation, message};
use crate::back::amd::rings::{self, INPUT_INTERLEAVE, OUTPUT_INTERLEAVE, Ring, vertex_slot};
use crate::check::amd::{Emulator, Wave};
use crate::check::lanes_of;
use crate::check::launch::{Fault, Primitive, WaveStart, Work, corners_of_strip, lanes_for_each};
use crate::ir::Slot;

/// Each wave's offset in the ring of outputs, and its id.
const OUTPUT_OFFSET: u32 = 0x3000;
const WAVE_ID: u32 = 21;
/// The bytes of LDS that an NGG group has for its own use.
const SPARE_BYTES: u32 = 64;

/// The primitives of one group. None shares a vertex, and the vertices are in memory from the last to the first.
struct Inputs<'a> {
    primitives: &'a [Primitive],
    /// The invocations of the first that earlier groups have run.
    skipped: usize,
    each: usize,
    slots: u32,
}

impl Inputs<'_> {
    fn vertices(&self) -> u32 {
        (self.primitives.len() * self.primitives[0].vertices.len()) as u32
    }

    fn primitive_index(&self, invocation: usize) -> usize {
        ((self.skipped + invocation) / self.each).min(self.primitives.len() - 1)
    }

    /// The place in memory of one of an invocation's vertices.
    fn place(&self, invocation: usize, corner: usize) -> u32 {
        let corners = self.primitives[0].vertices.len();
        if corner < corners {
            self.vertices() - 1 - (self.primitive_index(invocation) * corners + corner) as u32
        } else {
            0
        }
    }

    /// Up to gfx803, the first dword of the vertex at a place.
    fn first_dword(&self, place: u32) -> u32 {
        place / INPUT_INTERLEAVE * INPUT_INTERLEAVE * 4 * self.slots + place % INPUT_INTERLEAVE
    }

    fn in_ring(&self) -> Vec<u8> {
        let mut bytes =
            vec![0; (self.vertices().next_multiple_of(INPUT_INTERLEAVE) * self.slots * Slot::BYTES) as usize];
        for (place, vertex) in (0..).zip(self.primitives.iter().flat_map(|it| &it.vertices).rev()) {
            for (slot, bits) in dwords_of(vertex) {
                let dword =
                    vertex_slot(slot.location).map(|at| (4 * at + u32::from(slot.component)) * INPUT_INTERLEAVE);
                dword.inspect(|dword| put_dword(&mut bytes, 4 * (self.first_dword(place) + dword), bits));
            }
        }
        bytes
    }

    /// With so many bytes after them.
    fn in_lds(&self, further: u32) -> Vec<u8> {
        let stride = rings::lds_stride(self.slots);
        let mut bytes = garbage(self.vertices() * stride + further);
        let vertices = self.primitives.iter().flat_map(|it| &it.vertices).rev();
        vertices.zip(bytes.chunks_mut(stride as usize)).for_each(|(vertex, room)| leave_in_lds(vertex, room));
        bytes
    }

    fn argument(&self, argument: Argument, invocation: usize, generation: Generation) -> Option<u32> {
        let run = ((self.skipped + invocation) % self.each) as u32;
        let packed = |part: u8, count: usize, bits: usize| -> u32 {
            (0..count).map(|index| self.place(invocation, usize::from(part) * count + index) << (bits * index)).sum()
        };
        Some(match argument {
            Argument::Connectivity(part) if generation >= Generation::Gfx1201 => {
                packed(part, 3, 9) | if part == 0 { run << 27 } else { 0 }
            }
            Argument::Connectivity(part) if generation >= Generation::Gfx900 => packed(part, 2, 16),
            Argument::Connectivity(corner) => self.first_dword(self.place(invocation, corner.into())),
            // From gfx1010 on, the flags of the edges are above it.
            Argument::InvocationId => run | if generation >= Generation::Gfx1010 { 7 << 8 } else { 0 },
            Argument::PrimitiveId => self.primitives[self.primitive_index(invocation)].id,
            Argument::VertexStride => rings::lds_stride(self.slots) / 4,
            _ => return None,
        })
    }
}

impl Emulated<'_> {
    pub(super) fn run_geometry(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let Work::Primitives { primitives, .. } = &run.launch.work else { return refuse("it is given no primitives") };
        let each = lanes_for_each(self.shader);
        let earlier = starts[0].earlier;
        let invocations: usize = starts.iter().map(|start| start.lanes).sum();
        let own = &primitives[earlier / each..(earlier + invocations).div_ceil(each)];
        let inputs = Inputs { primitives: own, skipped: earlier % each, each, slots: Primitive::slots(primitives) };
        match &self.copy {
            Some(copy) => self.run_with_copy(run, &inputs, starts, copy),
            None => self.run_with_ngg(run, &inputs, invocations as u32),
        }
    }

    fn run_with_ngg(&self, run: &mut Run, inputs: &Inputs, invocations: u32) -> Result<(), Fault> {
        let size = u32::from(self.machine.wave_size);
        let places = invocations * u32::from(self.shader.primitives.vertices.max(1));
        let spare = (inputs.vertices() * rings::lds_stride(inputs.slots)).next_multiple_of(16);
        run.emulator.lds = Some(inputs.in_lds(16 + SPARE_BYTES + places * (4 * self.abi.emitted.len() as u32 + 4)));
        let waves = places.div_ceil(size);
        let start = |wave| WaveStart { first: (wave * size) as usize, lanes: size as usize, ..WaveStart::default() };
        self.run_makers(run, &Vec::from_iter((0..waves).map(start)), &|argument, start, lane| {
            let first = start.first as u32;
            Some(match argument {
                Argument::Counts => {
                    waves << 28 | (first / size) << 24 | invocations.saturating_sub(first).min(size) << 8 | 1
                }
                Argument::GroupCounts => invocations << 22 | places << 12,
                Argument::LdsLayout => spare << 16 | (spare + SPARE_BYTES),
                _ => return inputs.argument(argument, start.first + lane, self.machine.generation),
            })
        })
    }

    fn run_with_copy(
        &self,
        run: &mut Run,
        inputs: &Inputs,
        starts: &[WaveStart],
        copy: &Emulated,
    ) -> Result<(), Fault> {
        let is_merged = self.hardware_stage().is_merged();
        if is_merged {
            run.emulator.lds = Some(inputs.in_lds(0));
        } else {
            run.map_ring(Ring::GeometryInputs, 0, inputs.in_ring());
        }
        let lane_bytes = 4 * self.abi.emitted.len() as u32 * u32::from(self.shader.primitives.vertices);
        run.map_ring(Ring::GeometryOutputs, OUTPUT_OFFSET, garbage(64 * lane_bytes));
        let waves = self.run_waves(run, starts, &|argument, start, lane| match argument {
            Argument::Counts => Some(1 << 28 | WAVE_ID << 16 | (start.lanes as u32) << 8 | 1),
            Argument::GeometryWave => Some(WAVE_ID),
            Argument::GeometryOffset => Some(OUTPUT_OFFSET),
            _ => inputs.argument(argument, lane, self.machine.generation),
        })?;
        run.take_ring(Ring::GeometryInputs, 0);
        run.outcome.memory.global.synchronize();

        // The first dword of each corner in the ring.
        let mut corners = Vec::new();
        for (lane, strips) in (0..).zip(self.strips(&waves[0])?) {
            let mut first = OUTPUT_OFFSET / 4
                + lane / OUTPUT_INTERLEAVE * OUTPUT_INTERLEAVE * lane_bytes / 4
                + lane % OUTPUT_INTERLEAVE;
            for length in strips {
                corners.extend(
                    corners_of_strip(self.shader.primitives.output, length)
                        .map(|it| first + it as u32 * OUTPUT_INTERLEAVE),
                );
                first += length as u32 * OUTPUT_INTERLEAVE;
            }
        }
        copy.copy_out(run, &corners)?;
        run.take_ring(Ring::GeometryOutputs, OUTPUT_OFFSET);
        Ok(())
    }

    /// For each lane, the length of each strip that the wave's messages tell of.
    fn strips(&self, wave: &Wave) -> Result<Vec<Vec<usize>>, Fault> {
        let is_done = |last: &&crate::check::amd::Message| last.id == message::GEOMETRY_DONE && !last.passes_stores;
        if wave.messages.last().filter(is_done).is_none() || wave.messages.iter().any(|it| it.m0 != WAVE_ID) {
            return refuse("it must send its wave's id with each message, and say that it is done once its stores are");
        }
        let mut strips = vec![vec![0]; 64];
        for sent in &wave.messages {
            for lane in lanes_of(sent.lanes) {
                match sent.id {
                    message::EMIT => *strips[lane].last_mut().expect("a strip is open") += 1,
                    message::CUT => strips[lane].push(0),
                    _ => {}
                }
            }
        }
        if strips.iter().any(|lengths| lengths.iter().sum::<usize>() > self.shader.primitives.vertices.into()) {
            return refuse("it emits more vertices than it has room for");
        }
        Ok(strips)
    }

    /// Runs this copy shader for the vertices that start at these dwords, and adds them to the outcome. Only the
    /// geometry shader's own steps are counted.
    fn copy_out(&self, run: &mut Run, corners: &[u32]) -> Result<(), Fault> {
        let mut emulator = Emulator::new(&self.program, u64::MAX);
        emulator.allow_undefined_output = true;
        let vertices = run.apart(corners.len(), |run| {
            for first in (0..corners.len()).step_by(64) {
                let start = WaveStart { first, lanes: 64.min(corners.len() - first), ..WaveStart::default() };
                let own = |argument, _: &WaveStart, lane| {
                    (argument == Argument::VertexId).then(|| corners.get(first + lane).copied())?
                };
                let mut waves = [self.start_wave(run, &start, &own)];
                emulator.run_workgroup(&mut waves, &mut run.outcome.memory)?;
                self.collect(run, &mut waves[0], &start)?;
            }
            Ok(())
        })?;
        (0..corners.len()).for_each(|corner| run.outcome.add(vertices.vertex(corner)));
        Ok(())
    }
}
