//! Orders the instructions, first for as many waves as possible and then for the least waiting.
//!
//! If registers limit the waves, [`sink`] moves values down to their first use. The most registers that are live after
//! that decide the occupancy. [`hoist`] then spends what is left of that step on starting instructions early, and never
//! more, so no wave is given up for latency.

mod graph;
mod hoist;
mod sink;

use bevy_ecs::component::Component;
use bevy_ecs::system::Local;

use super::dead::TempUses;
use super::isa::Opcode::{self, *};
use super::isa::{Flags, Format, Traits};
use super::mir::{Arg, Kind, Notes, Row};
use super::occupancy;
use super::pressure::Pressure;
use super::program::{MachineProgram, Snapshot};
use crate::ir::Shader;
use crate::support::Functions;

/// By bank, the registers that are left for copies and for the gaps between aligned runs.
const RESERVE: [u16; 2] = [20, 2];

#[derive(Default)]
pub struct Scheduler {
    sinker: sink::Sinker,
    graph: graph::Graph,
    hoister: hoist::Hoister,
}

/// The further VGPRs in reserve, each time that the instructions are ordered. The last time gives the wave up.
const FURTHER_RESERVE: [u16; 6] = [0, 2, 4, 7, 12, 3];
const MAX_RETRIES: usize = FURTHER_RESERVE.len() - 1;

/// How much of the free SGPRs early loads may take, in halves, each time that the gaps between them would cause spills.
const SGPR_HALVES: [u16; 3] = [2, 1, 0];

/// What the scheduler needs to try again, if the allocator cannot keep to the registers that it has planned for.
#[derive(Default, Component)]
pub struct Attempt {
    retries: usize,
    sgpr_retries: usize,
    /// Whether an order with fewer SGPRs can be had.
    pub can_spare_sgprs: bool,
    /// Whether the allocator has asked for another.
    pub is_refused: bool,
    /// The program as it was before any instruction went up.
    before: Snapshot,
}

impl Attempt {
    /// Asks for another order, and tells whether there will be one.
    pub fn refuse(&mut self) -> bool {
        self.is_refused = self.retries < MAX_RETRIES;
        self.retries += usize::from(self.is_refused);
        self.is_refused
    }

    /// Asks for an order with fewer SGPRs.
    pub fn refuse_sgprs(&mut self) {
        self.is_refused = true;
        self.sgpr_retries += 1;
    }
}

pub fn schedule(
    functions: Functions<(&Shader, &TempUses, &mut Pressure, &mut Attempt, MachineProgram)>,
    mut scheduler: Local<Scheduler>,
) {
    for (shader, uses, pressure, attempt, mut program) in functions {
        let program = &mut program;
        let Scheduler { sinker, graph, hoister } = &mut *scheduler;
        let step =
            |program: &MachineProgram, vgprs| occupancy::step(program.machine, shader, vgprs, program.counts.lds);
        // A function that has failed may have left its refusal behind, but no goal.
        if std::mem::take(&mut attempt.is_refused) && program.counts.vgpr_goal != 0 {
            program.restore(&attempt.before);
        } else {
            if pressure.vgprs().saturating_add(RESERVE[1]) > step(program, 0).vgprs {
                sinker.lower_pressure(program, uses, pressure);
            }
            attempt.retries = 0;
            attempt.sgpr_retries = 0;
            program.save(&mut attempt.before);
        }
        let mut room = step(program, pressure.vgprs());
        if attempt.retries == MAX_RETRIES {
            room = step(program, room.vgprs + 1);
        }
        program.counts.vgpr_goal = room.vgprs;
        graph.build(program, pressure);
        let reserve = RESERVE[1] + FURTHER_RESERVE[attempt.retries];
        let most_sgprs = room.sgprs.saturating_sub(RESERVE[0]);
        let free_sgprs = most_sgprs.saturating_sub(pressure.peak()[0]);
        let taken_sgprs = free_sgprs * SGPR_HALVES[attempt.sgpr_retries] / 2;
        attempt.can_spare_sgprs = taken_sgprs > 0;
        program
            .reorder(hoister.run(graph, [most_sgprs - free_sgprs + taken_sgprs, room.vgprs.saturating_sub(reserve)]));
    }
}

/// How an instruction may move.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Nothing crosses it.
    Barrier,
    /// It stays where it is, and others may pass it.
    Store,
    Arithmetic,
    ScalarLoad,
    /// From memory that no store changes.
    ConstantLoad,
    /// It stays behind the stores to its kind of memory.
    Load,
    /// It also stays behind other such loads.
    CoherentLoad,
}

impl Role {
    #[inline]
    fn of(opcode: Opcode, row: &Row) -> Role {
        let format = opcode.format();
        match row.kind {
            Kind::Real if format == Format::Valu && matches!(row.results[0], Arg::Temp(..)) => {
                if opcode.is(Traits::WRITES_EXEC) { Role::Barrier } else { Role::Arithmetic }
            }
            Kind::Real if opcode.is(Traits::STORE) => Role::Store,
            _ if row.has_effect_as(opcode) || row.kind == Kind::Define => Role::Barrier,
            // Each of these reads the time, or a register that the hardware changes.
            _ if matches!(opcode, s_getreg_b32 | s_sendmsg_rtn_b64 | s_memtime | s_memrealtime) => Role::Barrier,
            Kind::Real if format == Format::Smem => Role::ScalarLoad,
            Kind::Real if row.flags.intersects(Flags::GLC | Flags::DEVICE_SCOPE) => Role::CoherentLoad,
            Kind::Real if row.notes.contains(Notes::READ_ONLY) || format == Format::Ldsdir => Role::ConstantLoad,
            Kind::Real if format.is_vector_memory() || opcode.is(Traits::LOAD) => Role::Load,

            _ => Role::Arithmetic,
        }
    }

    fn is_load(self) -> bool {
        matches!(self, Role::ScalarLoad | Role::ConstantLoad | Role::Load | Role::CoherentLoad)
    }
}
