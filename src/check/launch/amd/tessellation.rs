//! Stands in for the vertex shader and the tessellator around a control shader, and for that before an evaluation.

use super::tables::{dword_at, garbage, put_dword};
use super::{Emulated, Run, refuse};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::{Generation, message};
use crate::back::amd::rings::{self, Ring, TessLayout, patch_slot, vertex_slot};
use crate::check::amd::Wave;
use crate::check::launch::{Fault, Primitive, Vertex, WaveStart, Word, Work};
use crate::ir::{Shape, Slot};

/// Each group's offsets in the two rings.
pub const PATCH_OFFSET: u32 = 0x8000;
const LEVEL_OFFSET: u32 = 0x1200;
const PATCH_SLOTS: u32 = 34;

fn pack(fields: &[([u32; 2], u32)]) -> u32 {
    fields.iter().map(|&([first, _], value)| value << first).sum()
}

/// A group's part of the ring of patches.
#[derive(Clone, Copy)]
struct Layout {
    patches: u32,
    vertices: u32,
    slots: u32,
}

impl Layout {
    fn of(patches: &[Primitive]) -> Self {
        Self {
            patches: patches.len() as u32,
            vertices: patches[0].vertices.len() as u32,
            slots: Primitive::slots(patches),
        }
    }

    fn fields(self) -> u32 {
        pack(&[
            (TessLayout::PATCHES, self.patches - 1),
            (TessLayout::OUTPUT_VERTICES, self.vertices - 1),
            (TessLayout::OUTPUT_SLOTS, self.slots),
        ])
    }

    fn bytes(self) -> u32 {
        (self.slots * self.vertices + PATCH_SLOTS) * self.patches * Slot::BYTES
    }

    /// Where a vertex has a slot, or without a vertex the patch itself.
    fn offset(self, patch: u32, vertex: Option<u32>, slot: Slot) -> Option<u32> {
        let all_vertices = self.patches * self.vertices;
        let index = match vertex {
            Some(vertex) => {
                vertex_slot(slot.location).filter(|&it| it < self.slots)? * all_vertices
                    + patch * self.vertices
                    + vertex
            }
            None => self.slots * all_vertices + patch_slot(slot.location)? * self.patches + patch,
        };
        Some(index * Slot::BYTES + 4 * u32::from(slot.component))
    }
}

pub fn evaluation_layout(patches: &[Primitive]) -> u32 {
    Layout::of(patches).fields()
}

pub fn dwords_of(vertex: &Vertex) -> impl Iterator<Item = (Slot, u32)> {
    vertex
        .iter()
        .flat_map(|(&location, all)| (0..).zip(*all).map(move |(component, bits)| (Slot { location, component }, bits)))
}

/// Puts a vertex into LDS as the stage before would. What it lacks is zeros.
pub fn leave_in_lds(vertex: &Vertex, room: &mut [u8]) {
    room.fill(0);
    for (slot, bits) in dwords_of(vertex) {
        vertex_slot(slot.location)
            .inspect(|at| put_dword(room, at * Slot::BYTES + 4 * u32::from(slot.component), bits));
    }
}

impl Run<'_> {
    pub(super) fn write_patches(&mut self, patches: &[Primitive]) {
        let layout = Layout::of(patches);
        let mut bytes = vec![0; layout.bytes() as usize];
        for (index, patch) in (0..).zip(patches) {
            for (vertex, values) in (0..).map(Some).zip(&patch.vertices).chain([(None, &patch.own)]) {
                for (slot, bits) in dwords_of(values) {
                    layout.offset(index, vertex, slot).inspect(|&at| put_dword(&mut bytes, at, bits));
                }
            }
        }
        self.map_ring(Ring::Patches, PATCH_OFFSET, bytes);
    }
}

impl Emulated<'_> {
    pub(super) fn run_control(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let Work::Primitives { primitives, domain } = &run.launch.work else { return refuse("it is given no patches") };
        let vertices = usize::from(self.shader.primitives.vertices);
        let invocations: usize = starts.iter().map(|start| start.lanes).sum();
        let patches = &primitives[starts[0].earlier / vertices..][..invocations / vertices];
        let layout = Layout { patches: patches.len() as u32, vertices: vertices as u32, slots: self.abi.vertex_slots };
        let input_slots = Primitive::slots(primitives);
        let input_vertices = patches[0].vertices.len() as u32;

        let stride = rings::lds_stride(input_slots);
        let first = rings::first_input(self.machine.generation);
        let mut lds = garbage(first + layout.patches * (input_vertices * stride + self.abi.patch_lds));
        let rooms = lds[first as usize..].chunks_mut(stride as usize);
        patches
            .iter()
            .flat_map(|patch| &patch.vertices)
            .zip(rooms)
            .for_each(|(vertex, room)| leave_in_lds(vertex, room));
        run.emulator.lds = Some(lds);
        run.map_ring(Ring::Patches, PATCH_OFFSET, garbage(layout.bytes()));
        run.map_ring(Ring::Levels, LEVEL_OFFSET, garbage(4 + 24 * layout.patches));

        let domain_number = TessLayout::DOMAINS.iter().position(|it| it == domain).map_or(0, |index| index as u32 + 1);
        let fields = pack(&[
            (TessLayout::INPUT_VERTICES, input_vertices - 1),
            (TessLayout::INPUT_SLOTS, input_slots),
            (TessLayout::DOMAIN, domain_number),
            (TessLayout::READS_LEVELS, 1),
        ]);
        let waves = self.run_waves(run, starts, &|argument, start, lane| {
            let invocation = start.first + lane;
            Some(match argument {
                Argument::TessLayout => layout.fields() | fields,
                Argument::LevelOffset => LEVEL_OFFSET,
                Argument::PatchIndex => ((invocation % vertices) << 8 | (invocation / vertices)) as u32,
                // The first half's lanes are of no concern to the second.
                Argument::Counts => (start.lanes as u32) << 8 | 1,
                Argument::WaveInfo => (start.first / usize::from(self.machine.wave_size)) as u32,
                _ => return None,
            })
        })?;

        let stored = run.take_ring(Ring::Patches, PATCH_OFFSET);
        self.check_levels(&waves, &run.take_ring(Ring::Levels, LEVEL_OFFSET), &stored, layout, *domain)?;
        for (patch, vertex) in (0..layout.patches)
            .flat_map(|it| (0..layout.vertices).map(Some).chain([None]).map(move |vertex| (it, vertex)))
        {
            let slots = (0..4 * Slot::LOCATIONS as u32).map(|dword| Slot::at(4 * dword));
            let words = slots
                .filter_map(|slot| Some((slot, Word::exact(dword_at(&stored, layout.offset(patch, vertex, slot)?)))));
            run.outcome.add(words.filter(|(_, word)| word.bits != Word::UNDEFINED.bits));
        }
        Ok(())
    }

    /// The tessellator must get the same levels as the next stage.
    fn check_levels(
        &self,
        waves: &[Wave],
        sent: &[u8],
        stored: &[u8],
        layout: Layout,
        domain: Shape,
    ) -> Result<(), Fault> {
        let generation = self.machine.generation;
        if generation >= Generation::Gfx1100 && waves[0].messages.iter().any(|it| it.id == message::SAME_LEVELS) {
            return Ok(());
        }
        let first = if generation < Generation::Gfx900 { 4 } else { 0 };
        if first > 0 && dword_at(sent, 0) != rings::CONTROL_WORD {
            return refuse("its levels do not follow the control word");
        }
        let levels = rings::levels_in_ring(domain);
        let all = (0..layout.patches).flat_map(|patch| levels.iter().map(move |&level| (patch, level)));
        for ((patch, level), at) in all.zip((first..).step_by(4)) {
            let written = layout.offset(patch, None, level).map(|at| dword_at(stored, at));
            if written.is_some_and(|written| written != Word::UNDEFINED.bits && written != dword_at(sent, at)) {
                return refuse("the tessellator gets other levels than the shader wrote");
            }
        }
        Ok(())
    }
}
