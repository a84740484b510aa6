//! Moves loads up and together, so that their latencies overlap and one wait serves several.
//!
//! A *batch* is a stretch of code that is written out as: what its loads' addresses need, the
//! loads, then everything else. It ends at control flow, at a load that needs another's result,
//! and when its results would take more registers than can be spared. Vector loads are batched
//! first, then scalar ones, which brings up the descriptors.

use bevy_ecs::system::Local;

use super::isa::{Flags, Format, Opcode, Traits};
use super::mir::{Arg, Bank, Kind, Notes, Row};
use super::occupancy;
use super::program::MachineProgram;
use crate::ir::Shader;
use crate::support::Functions;

/// The longest batch. A load that moved further would hold its registers for no more gain.
const MAX_BATCH: usize = 160;
/// By bank, the most dwords that a batch's later loads may bring in.
const MAX_DWORDS: [u32; 2] = [56, 24];
/// The VGPRs worth spending even if that costs a wave.
const MIN_VGPRS: u32 = 8;

pub fn schedule(functions: Functions<(&Shader, MachineProgram)>, mut scheduler: Local<Scheduler>) {
    for (shader, mut program) in functions {
        let program = &mut program;
        scheduler.run(shader, program);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Address,
    Load,
    Rest,
}

#[derive(Clone, Copy)]
struct Entry {
    /// In the list as selection made it.
    position: u32,
    place: Place,
    /// Whether it is one of the batch's loads, or needs one.
    waits: bool,
}

#[derive(Default)]
pub struct Scheduler {
    /// The position of each instruction, in the order so far.
    order: Vec<u32>,
    next_order: Vec<u32>,
    roles: Vec<Role>,
    batch: Vec<Entry>,
    /// Whether any load of the batch goes up.
    has_moved: bool,
    /// By temp, twice the number of the batch that last wrote it, plus one if the writer waits, and the index there.
    writers: Vec<(u32, u32)>,
    batch_number: u32,
    pending: Vec<usize>,
    /// The SGPRs that have moved up with this batch's vector loads: now, at most, and in the worst batch so far.
    descriptors: u32,
    max_descriptors: u32,
    most_descriptors: u32,
}

bitflags::bitflags! {
    /// What the scheduler asks about every instruction.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Role: u8 {
        /// Nothing may cross it.
        const BARRIER = 1 << 0;
        const SCALAR_LOAD = 1 << 1;
        const VECTOR_LOAD = 1 << 2;
        const STORE = 1 << 3;
        const LDS = 1 << 4;
        const READS_SCC = 1 << 5;
        const REMOVED = 1 << 6;
    }
}

impl Role {
    #[inline]
    fn of((opcode, inst): (Opcode, &Row)) -> Role {
        let format = opcode.format();
        let mut role = Role::empty();
        if inst.kind == Kind::Removed {
            return Role::REMOVED;
        }
        role.set(Role::READS_SCC, opcode.is(Traits::READS_SCC));
        if inst.kind == Kind::Real && format == Format::Valu && matches!(inst.results[0], Arg::Temp(..)) {
            role.set(Role::BARRIER, opcode.is(Traits::WRITES_EXEC));
            return role;
        }
        role.set(Role::STORE, opcode.is(Traits::STORE));
        role.set(Role::LDS, format == Format::Ds);
        let has_effect = inst.has_effect_as(opcode);
        let is_store = role.contains(Role::STORE) && inst.kind == Kind::Real;
        if has_effect && !is_store
            || inst.kind == Kind::Define
            || inst.flags.intersects(Flags::GLC | Flags::DEVICE_SCOPE) && !is_store
        {
            return role | Role::BARRIER;
        }
        let is_lds_load = format == Format::Ds && opcode.is(Traits::LOAD) || format == Format::Ldsdir;
        role.set(Role::SCALAR_LOAD, format == Format::Smem);
        role.set(Role::VECTOR_LOAD, (format.is_vector_memory() || is_lds_load) && !has_effect);
        role
    }
}

impl Scheduler {
    pub fn run(&mut self, shader: &Shader, program: &mut MachineProgram) {
        let machine = program.machine;
        let [sgprs, vgprs] = program.counts.pressure;
        let free_vgprs = occupancy::vgprs_at_same_occupancy(machine, shader, vgprs).saturating_sub(vgprs);
        let before_spilling = u32::from(occupancy::max_vgprs(machine, shader)).saturating_sub(vgprs + MIN_VGPRS);
        let spare = [
            u32::from(machine.generation.limits().sgprs).saturating_sub(sgprs + 16),
            free_vgprs.max(MIN_VGPRS).min(before_spilling),
        ];

        self.order.clear();
        self.roles.clear();
        self.roles.extend(program.iter().map(Role::of));
        for (position, &role) in (0..).zip(&self.roles) {
            if role != Role::REMOVED {
                self.order.push(position);
            }
        }
        self.writers.clear();
        self.writers.resize(program.temps.len(), (0, 0));
        self.batch_number = 1;
        // Vector loads take their descriptors up with them, which leaves fewer SGPRs for the scalar loads.
        (self.max_descriptors, self.most_descriptors) = (spare[0].min(MAX_DWORDS[0]), 0);
        self.gather(program, Bank::Vector, spare[1].min(MAX_DWORDS[1]));
        self.gather(program, Bank::Scalar, spare[0].saturating_sub(self.most_descriptors).min(MAX_DWORDS[0]));
        program.reorder(&self.order);
    }

    fn gather(&mut self, program: &MachineProgram, bank: Bank, budget: u32) {
        let wanted = if bank == Bank::Vector { Role::VECTOR_LOAD } else { Role::SCALAR_LOAD };
        let is_wanted = |&position: &u32| self.roles[position as usize].contains(wanted);
        let Some(last_load) = self.order.iter().rposition(is_wanted) else { return };
        crate::support::work::spend(last_load);
        let order = std::mem::take(&mut self.order);
        // The dwords that the batch loads, and whether it stores to LDS and to other memory.
        let mut dwords = 0;
        let mut has_stored = [false; 2];
        for &position in &order[..=last_load] {
            let inst = &program.rows[position as usize];
            let role = self.roles[position as usize];
            let is_lds = usize::from(role.contains(Role::LDS));
            let is_load = role.contains(wanted);
            let mut waits = false;
            let mut size = 0;
            if dwords > 0 {
                let writers = &self.writers[..];
                let waiting = self.batch_number << 1 | 1;
                inst.for_each_use(program.scattered, |temp| waits |= writers[temp.index()].0 == waiting);
                waits |= role.contains(Role::READS_SCC) && self.batch.last().is_some_and(|entry| entry.waits);
            }
            let is_stuck = is_load && {
                size = self.size_of_load(program, inst, bank);
                let is_full = dwords > 0
                    && (dwords + size > budget + 4
                        || self.descriptors + 12 > self.max_descriptors && self.descriptors > 0);
                waits || is_full || bank == Bank::Vector && has_stored[is_lds] && !inst.notes.contains(Notes::READ_ONLY)
            };
            // What sets SCC stays right before what reads it.
            let is_long = self.batch.len() >= MAX_BATCH
                && !role.contains(Role::READS_SCC)
                && program.opcodes[position as usize] != Opcode::v_interp_p2_f32;
            if role.contains(Role::BARRIER) || is_stuck || is_long {
                self.end_batch();
                dwords = 0;
                has_stored = [false; 2];
                waits = false;
            }
            if role.contains(Role::BARRIER) {
                self.next_order.push(position);
                continue;
            }
            let moves = is_load && self.bring_up_address(program, inst, bank);
            dwords += if moves { size } else { 0 };
            has_stored[is_lds] |= role.contains(Role::STORE);
            waits |= is_load;
            let writers = &mut self.writers[..];
            let writer = (self.batch_number << 1 | u32::from(waits), self.batch.len() as u32);
            inst.for_each_definition(|temp| writers[temp.index()] = writer);
            self.has_moved |= moves;
            self.batch.push(Entry { position, place: if moves { Place::Load } else { Place::Rest }, waits });
        }
        self.end_batch();
        self.next_order.extend_from_slice(&order[last_load + 1..]);
        self.order = std::mem::replace(&mut self.next_order, order);
        self.next_order.clear();
    }

    /// Until it is issued, a load holds the registers of its address, and then those of its result.
    fn size_of_load(&self, program: &MachineProgram, load: &Row, bank: Bank) -> u32 {
        let mut address = 0;
        let mut result = 0;
        load.for_each_use(program.scattered, |temp| {
            let moves = temp.bank() == bank
                && self.writer(temp.index()).is_some_and(|index| self.batch[index].place == Place::Rest);
            address += u32::from(moves)
        });
        load.for_each_definition(|_| result += 1);
        address.max(result)
    }

    #[inline]
    fn writer(&self, temp: usize) -> Option<usize> {
        let (number, index) = self.writers[temp];
        (number >> 1 == self.batch_number).then_some(index as usize)
    }

    /// Moves what a load needs to the front of the batch, if it can move. A scalar load takes only scalar work along.
    fn bring_up_address(&mut self, program: &MachineProgram, load: &Row, bank: Bank) -> bool {
        let mut needed = std::mem::take(&mut self.pending);
        needed.clear();
        let want = |needed: &mut Vec<usize>, index: usize| {
            if self.batch[index].place == Place::Rest && !needed.contains(&index) {
                needed.push(index);
            }
        };
        load.for_each_use(program.scattered, |temp| {
            self.writer(temp.index()).into_iter().for_each(|index| want(&mut needed, index))
        });
        let mut done = 0;
        let mut can_move = true;
        while let Some(&index) = needed.get(done).filter(|_| can_move) {
            done += 1;
            let at = |index: usize| self.batch.get(index).map(|entry| &program.rows[entry.position as usize]);
            let inst = at(index).expect("it is in the batch");
            let opcode_at = |index: usize| self.batch.get(index).map(|entry| program.opcodes[entry.position as usize]);
            let opcode = opcode_at(index).expect("it is in the batch");
            can_move = !self.batch[index].waits
                && (bank == Bank::Vector
                    || opcode.format().is_scalar()
                        && inst.results[0].temps().all(|temp| temp.bank() == Bank::Scalar)
                        && !inst.sources[0].is_vector());
            inst.for_each_use(program.scattered, |temp| match self.writer(temp.index()) {
                // It updates this temp, whose earlier value is then from somewhere before it.
                Some(writer) if writer >= index => {
                    let earlier = (0..index)
                        .rfind(|&other| at(other).is_some_and(|inst| inst.definitions().any(|other| other == temp)));
                    can_move &= opcode == Opcode::v_interp_p2_f32;
                    earlier.into_iter().for_each(|index| want(&mut needed, index));
                }
                writer => writer.into_iter().for_each(|index| want(&mut needed, index)),
            });
            if opcode.is(Traits::READS_SCC) {
                can_move &= index > 0;
                want(&mut needed, index.saturating_sub(1));
            }
            if opcode_at(index + 1).is_some_and(|next| next.is(Traits::READS_SCC)) {
                want(&mut needed, index + 1);
            }
        }
        for &index in needed.iter().filter(|_| can_move) {
            self.batch[index].place = Place::Address;
            let position = self.batch[index].position as usize;
            let inst = &program.rows[position];
            let opcode = program.opcodes[position];
            self.descriptors += if bank == Bank::Vector && opcode.format() == Format::Smem {
                inst.definitions().count() as u32
            } else {
                0
            };
        }
        crate::support::work::spend(needed.len());
        self.pending = needed;
        can_move
    }

    fn end_batch(&mut self) {
        let first = if std::mem::take(&mut self.has_moved) { 0 } else { 2 };
        for &place in &[Place::Address, Place::Load, Place::Rest][first..] {
            for entry in &self.batch {
                if entry.place == place {
                    self.next_order.push(entry.position);
                }
            }
        }
        self.batch.clear();
        self.most_descriptors = self.most_descriptors.max(std::mem::take(&mut self.descriptors));
        self.batch_number += 1;
    }
}
