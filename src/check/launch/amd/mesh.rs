//! Stands in for the firmware between tasks and meshes.

use super::tables::{dword_at, garbage};
use super::{Emulated, Run, refuse};
use crate::back::amd::abi::Argument;

use crate::back::amd::rings::{MESH_COUNTS_BYTES, PAYLOAD_BYTES, Ring, TASK_ENTRIES};
use crate::check::launch::{Buffer, Fault, WaveStart, Word, mesh_counts};
use crate::ir::Slot;

/// The entry of the first workgroup, which is in the second lap round the rings.
const FIRST_ENTRY: u32 = 5;
const LAP: u32 = 1;

/// The address of a ring that has this payload at the first workgroup's entry.
pub fn payload_ring(payload: Buffer) -> u64 {
    payload.address.saturating_sub((FIRST_ENTRY * PAYLOAD_BYTES).into())
}

impl Emulated<'_> {
    pub(super) fn run_task(&self, run: &mut Run, starts: &[WaveStart]) -> Result<(), Fault> {
        let offset = (FIRST_ENTRY + run.launch.work.workgroup_index(starts[0].workgroup)) * MESH_COUNTS_BYTES;
        run.map_ring(Ring::MeshCounts, offset, garbage(MESH_COUNTS_BYTES));
        self.run_waves(run, starts, &|argument, _, _| {
            (argument == Argument::RingEntry).then_some(LAP * TASK_ENTRIES + FIRST_ENTRY)
        })?;
        let entry = run.take_ring(Ring::MeshCounts, offset);
        if u32::from(entry[12]) != LAP {
            return refuse("it does not mark its entry of the ring as ready");
        }
        let counts = mesh_counts([0, 4, 8].map(|at| dword_at(&entry, at)));
        run.outcome
            .add((0..).zip(counts).map(|(component, count)| (Slot { location: 0, component }, Word::exact(count))));
        Ok(())
    }

    pub(super) fn run_mesh(&self, run: &mut Run, workgroup: [u32; 3]) -> Result<(), Fault> {
        let size = u32::from(self.machine.wave_size);
        let lanes = self.abi.group_size;
        let waves = lanes.div_ceil(size);
        let start = |wave| WaveStart {
            workgroup,
            first: (wave * size) as usize,
            earlier: 0,
            lanes: size.min(lanes - wave * size) as usize,
        };
        let index = run.launch.work.workgroup_index(workgroup);
        let [x, y, z] = workgroup;
        run.emulator.lds = Some(garbage(self.abi.lds));
        self.run_makers(run, &Vec::from_iter((0..waves).map(start)), &|argument, start, lane| {
            Some(match argument {
                Argument::Counts => waves << 28 | (start.first as u32 / size) << 24,
                Argument::GroupCounts => 0,
                Argument::RingEntry => LAP * TASK_ENTRIES + FIRST_ENTRY,
                Argument::VertexId if start.first + lane == 0 => index,
                Argument::VertexId => Word::UNDEFINED.bits,
                Argument::MeshId => y << 16 | x,
                Argument::RingOffset => z << 16 | super::ngg::RING_OFFSET,
                _ => return None,
            })
        })
    }
}
