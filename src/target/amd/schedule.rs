//! Moves loads up and together, so that their latencies overlap and one wait serves several.
//!
//! A *batch* is a stretch of code that is written out as: what its loads' addresses need, the
//! loads, then everything else. It ends at control flow, at a load that needs another's result,
//! and when its results would take more registers than can be spared. Vector loads are batched
//! first, then scalar ones, which brings up the descriptors.

use bevy_ecs::component::Component;

use super::allocate::Ranges;
use super::dead::Uses;
use super::isa::{Flags, Format, Opcode, Traits};
use super::mir::{Bank, Inst, Kind, Notes, Program};
use super::occupancy;
use crate::ir::Shader;

/// The longest batch. A load that moved further would hold its registers for no more gain.
const MAX_BATCH: usize = 160;
/// By bank, the most dwords that a batch's later loads may bring in.
const MAX_DWORDS: [u32; 2] = [56, 24];
/// The VGPRs worth spending even if that costs a wave.
const MIN_VGPRS: u32 = 8;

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

#[derive(Default, Component)]
pub struct Scheduler {
    /// The position of each instruction, in the order so far.
    order: Vec<u32>,
    next_order: Vec<u32>,
    batch: Vec<Entry>,
    /// By temp, the number of the batch that last wrote it and the index there.
    writers: Vec<(u32, u32)>,
    batch_number: u32,
    pending: Vec<usize>,
    ranges: Ranges,
    /// The SGPRs that have moved up with this batch's vector loads: now, at most, and in the worst batch so far.
    descriptors: u32,
    max_descriptors: u32,
    most_descriptors: u32,
}

fn is_load(inst: &Inst, bank: Bank) -> bool {
    let format = inst.opcode.format();
    match bank {
        Bank::Scalar => format == Format::Smem,
        Bank::Vector => {
            let is_lds = format == Format::Ds && inst.opcode.is(Traits::LOAD) || format == Format::Ldsdir;
            (format.is_vector_memory() || is_lds) && !inst.has_effect()
        }
    }
}

/// Whether nothing may cross an instruction.
fn is_barrier(inst: &Inst) -> bool {
    let is_store = inst.opcode.is(Traits::STORE) && inst.kind == Kind::Real;
    inst.has_effect() && !is_store || inst.kind == Kind::Define || inst.flags.contains(Flags::GLC)
}

impl Scheduler {
    pub fn measure_pressure(&mut self, program: &mut Program, uses: &Uses) {
        program.pressure =
            if program.loops == 0 { uses.pressure } else { self.ranges.peaks(program).map(|(live, _)| live) };
    }

    pub fn run(&mut self, shader: &Shader, program: &mut Program) {
        let machine = program.machine;
        let [sgprs, vgprs] = program.pressure;
        let free_vgprs = occupancy::vgprs_at_same_occupancy(machine, shader, vgprs).saturating_sub(vgprs);
        let before_spilling = u32::from(occupancy::max_vgprs(machine, shader)).saturating_sub(vgprs + MIN_VGPRS);
        let spare = [
            u32::from(machine.generation.limits().sgprs).saturating_sub(sgprs + 16),
            free_vgprs.max(MIN_VGPRS).min(before_spilling),
        ];

        self.order.clear();
        self.order.extend(
            (0..)
                .zip(&program.instructions)
                .filter(|(_, inst)| inst.kind != Kind::Removed)
                .map(|(position, _)| position),
        );
        self.writers.clear();
        self.writers.resize(program.temps.len(), (0, 0));
        self.batch_number = 1;
        // Vector loads take their descriptors up with them, which leaves fewer SGPRs for the scalar loads.
        (self.max_descriptors, self.most_descriptors) = (spare[0].min(MAX_DWORDS[0]), 0);
        self.gather(program, Bank::Vector, spare[1].min(MAX_DWORDS[1]));
        self.gather(program, Bank::Scalar, spare[0].saturating_sub(self.most_descriptors).min(MAX_DWORDS[0]));
        program.reorder(&self.order);
    }

    fn gather(&mut self, program: &Program, bank: Bank, budget: u32) {
        let order = std::mem::take(&mut self.order);
        // The dwords that the batch loads, and whether it stores to LDS and to other memory.
        let (mut dwords, mut has_stored) = (0, [false; 2]);
        for &position in &order {
            let inst = &program.instructions[position as usize];
            let (is_lds, is_barrier) = (usize::from(inst.opcode.format() == Format::Ds), is_barrier(inst));
            let (is_load, mut waits) = (is_load(inst, bank) && !is_barrier, false);
            if dwords > 0 {
                inst.for_each_use(&program.scattered, |temp| {
                    waits |= self.writer(temp.index()).is_some_and(|index| self.batch[index].waits)
                });
                waits |= inst.opcode.is(Traits::READS_SCC) && self.batch.last().is_some_and(|entry| entry.waits);
            }
            // Until it is issued, a load holds the registers of its address, and then those of its result.
            let mut address = 0;
            if is_load {
                inst.for_each_use(&program.scattered, |temp| {
                    let moves = self.writer(temp.index()).is_some_and(|index| self.batch[index].place == Place::Rest);
                    address += u32::from(moves && temp.bank() == bank)
                });
            }
            let size = address.max(inst.definitions().count() as u32);
            let is_full = dwords > 0
                && (dwords + size > budget + 4 || self.descriptors + 12 > self.max_descriptors && self.descriptors > 0);
            let is_stuck = is_load
                && (waits
                    || is_full
                    || bank == Bank::Vector && has_stored[is_lds] && !inst.notes.contains(Notes::READ_ONLY));
            // What sets SCC stays right before what reads it.
            let is_long = self.batch.len() >= MAX_BATCH
                && !inst.opcode.is(Traits::READS_SCC)
                && inst.opcode != Opcode::v_interp_p2_f32;
            if is_barrier || is_stuck || is_long {
                self.end_batch();
                (dwords, has_stored, waits) = (0, [false; 2], false);
            }
            if is_barrier {
                self.next_order.push(position);
                continue;
            }
            let moves = is_load && self.bring_up_address(program, inst, bank);
            dwords += if moves { size } else { 0 };
            has_stored[is_lds] |= inst.opcode.is(Traits::STORE);
            for temp in inst.definitions() {
                self.writers[temp.index()] = (self.batch_number, self.batch.len() as u32);
            }
            self.batch.push(Entry {
                position,
                place: if moves { Place::Load } else { Place::Rest },
                waits: waits || is_load,
            });
        }
        self.end_batch();
        self.order = std::mem::replace(&mut self.next_order, order);
        self.next_order.clear();
    }

    #[inline]
    fn writer(&self, temp: usize) -> Option<usize> {
        let (number, index) = self.writers[temp];
        (number == self.batch_number).then_some(index as usize)
    }

    /// Moves what a load needs to the front of the batch, if it can move. A scalar load takes only scalar work along.
    fn bring_up_address(&mut self, program: &Program, load: &Inst, bank: Bank) -> bool {
        let mut needed = std::mem::take(&mut self.pending);
        needed.clear();
        let want = |needed: &mut Vec<usize>, index: usize| {
            if self.batch[index].place == Place::Rest && !needed.contains(&index) {
                needed.push(index);
            }
        };
        load.for_each_use(&program.scattered, |temp| {
            self.writer(temp.index()).into_iter().for_each(|index| want(&mut needed, index))
        });
        let (mut done, mut can_move) = (0, true);
        while let Some(&index) = needed.get(done).filter(|_| can_move) {
            done += 1;
            let at = |index: usize| self.batch.get(index).map(|entry| &program.instructions[entry.position as usize]);
            let inst = at(index).expect("it is in the batch");
            can_move = !self.batch[index].waits
                && (bank == Bank::Vector
                    || inst.opcode.format().is_scalar()
                        && inst.results[0].temps().all(|temp| temp.bank() == Bank::Scalar)
                        && !inst.sources[0].is_vector());
            inst.for_each_use(&program.scattered, |temp| match self.writer(temp.index()) {
                // It updates this temp, whose earlier value is then from somewhere before it.
                Some(writer) if writer >= index => {
                    let earlier = (0..index)
                        .rfind(|&other| at(other).is_some_and(|inst| inst.definitions().any(|other| other == temp)));
                    can_move &= inst.opcode == Opcode::v_interp_p2_f32;
                    earlier.into_iter().for_each(|index| want(&mut needed, index));
                }
                writer => writer.into_iter().for_each(|index| want(&mut needed, index)),
            });
            if inst.opcode.is(Traits::READS_SCC) {
                can_move &= index > 0;
                want(&mut needed, index.saturating_sub(1));
            }
            if at(index + 1).is_some_and(|next| next.opcode.is(Traits::READS_SCC)) {
                want(&mut needed, index + 1);
            }
        }
        for &index in needed.iter().filter(|_| can_move) {
            self.batch[index].place = Place::Address;
            let inst = &program.instructions[self.batch[index].position as usize];
            self.descriptors +=
                if bank == Bank::Vector && is_load(inst, Bank::Scalar) { inst.definitions().count() as u32 } else { 0 };
        }
        self.pending = needed;
        can_move
    }

    fn end_batch(&mut self) {
        for place in [Place::Address, Place::Load, Place::Rest] {
            self.next_order.extend(self.batch.iter().filter(|entry| entry.place == place).map(|entry| entry.position));
        }
        self.batch.clear();
        self.most_descriptors = self.most_descriptors.max(std::mem::take(&mut self.descriptors));
        self.batch_number += 1;
    }
}
