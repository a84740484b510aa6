//! A function's machine IR: its components, and the view of them that the passes work on.

use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryItem;

use super::abi::Argument;
use super::combine::Combines;
use super::isa::{Machine, Opcode, Reg};
use super::mir::{Arg, Bank, Inst, Kind, Membership, Row, Temp};
use crate::support::Columns;

/// The column of each instruction's opcode. Most passes look for a few opcodes, and read the rest only of those.
#[derive(Default, Component)]
pub struct Opcodes(pub(super) Vec<Opcode>);

/// The column of all else about each instruction.
#[derive(Default, Component)]
pub struct Rows(pub(super) Vec<Row>);

impl Rows {
    /// The number of instructions, removed ones included.
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// What a program has besides its instructions. [`MachineProgram`] says what each is.
#[derive(Default, Component)]
pub struct Tables {
    temps: Vec<Membership>,
    pub(super) scattered: Vec<Temp>,
    requested: Vec<(Argument, Temp)>,
    pub(super) arguments: Vec<(Temp, Reg)>,
    data: Vec<u8>,
    outermost: Vec<u32>,
    counts: Counts,
    spare: Spare,
}

#[derive(Default)]
pub struct Counts {
    pub labels: u32,
    /// Bytes for each lane.
    pub scratch: u32,
    pub lds: u32,
    pub shared_vgprs: u8,
    pub loops: u32,
    /// By bank, the most dwords that are live at once before scheduling.
    pub pressure: [u32; 2],
    /// The VGPRs that the scheduler has kept within, or 0. One more would cost a wave.
    pub vgpr_goal: u16,
    /// By bank, the dwords that were spilled.
    pub spilled: [u32; 2],
}

/// The buffers that a pass fills while it reads the instructions.
#[derive(Default)]
struct Spare {
    opcodes: Vec<Opcode>,
    rows: Vec<Row>,
}

/// A program's instructions, to come back to. Temps that are made meanwhile stay, unused.
#[derive(Default)]
pub struct Snapshot {
    opcodes: Vec<Opcode>,
    rows: Vec<Row>,
    scattered: Vec<Temp>,
}

pub struct MachineProgram<'a> {
    pub machine: Machine,
    /// These two have one length.
    pub opcodes: &'a mut Vec<Opcode>,
    pub rows: &'a mut Vec<Row>,
    pub temps: &'a mut Vec<Membership>,
    pub scattered: &'a mut Vec<Temp>,
    /// The temp of each argument that selection has asked for.
    pub requested: &'a mut Vec<(Argument, Temp)>,
    /// The temps that are in given registers when the wave starts.
    pub arguments: &'a mut Vec<(Temp, Reg)>,
    pub data: &'a mut Vec<u8>,
    /// Until instructions are moved, each position that is outside all constructs and between two values of the IR.
    pub outermost: &'a mut Vec<u32>,
    pub counts: &'a mut Counts,
    pub combines: &'a mut Combines,
    spare: &'a mut Spare,
}

type Parts = (&'static Machine, &'static mut Opcodes, &'static mut Rows, &'static mut Tables, &'static mut Combines);

impl Columns for MachineProgram<'_> {
    type Query = Parts;
    type Item<'w> = MachineProgram<'w>;

    #[inline]
    fn item<'w>(found: QueryItem<'w, '_, Parts>) -> MachineProgram<'w> {
        let (&machine, Opcodes(opcodes), Rows(rows), tables, combines) = Parts::item(found);
        let Tables { temps, scattered, requested, arguments, data, outermost, counts, spare } = tables;
        MachineProgram {
            machine,
            opcodes,
            rows,
            temps,
            scattered,
            requested,
            arguments,
            data,
            outermost,
            counts,
            combines,
            spare,
        }
    }
}

impl MachineProgram<'_> {
    pub fn reset(&mut self) {
        self.opcodes.clear();
        self.rows.clear();
        self.temps.clear();
        self.scattered.clear();
        self.requested.clear();
        self.arguments.clear();
        self.data.clear();
        self.outermost.clear();
        self.combines.reset();
        *self.counts = Counts::default();
    }

    /// The number of instructions, removed ones included.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// A copy of one instruction.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Inst {
        self.rows[position].with_opcode(self.opcodes[position])
    }

    #[inline(always)]
    pub fn set(&mut self, position: usize, inst: Inst) {
        self.opcodes[position] = inst.opcode;
        self.rows[position] = inst.with_opcode(());
    }

    #[inline(always)]
    pub fn push(&mut self, inst: Inst) {
        self.opcodes.push(inst.opcode);
        self.rows.push(inst.with_opcode(()));
    }

    pub fn extend(&mut self, instructions: impl IntoIterator<Item = Inst>) {
        instructions.into_iter().for_each(|inst| self.push(inst));
    }

    /// Each instruction, removed ones included.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Opcode, &Row)> {
        self.opcodes.iter().copied().zip(self.rows.iter())
    }

    /// A new group.
    #[inline]
    pub fn group(&mut self, bank: Bank, length: u8) -> Arg {
        let first = Temp::new(self.temps.len(), bank);
        for _ in 0..length {
            self.temps.push(Membership {
                first,
                length,
                whole_wave: false,
                stays: false,
                is_phi: false,
                is_interpolated: false,
                is_split: false,
            });
        }
        Arg::Temp(first, length)
    }

    /// Keeps the group of `temp` from being spilled.
    pub fn keep_in_registers(&mut self, temp: Temp) {
        let first = self.temps[temp.index()].first;
        self.temps[first.index()].stays = true;
    }

    pub fn label(&mut self) -> u32 {
        self.counts.labels += 1;
        self.counts.labels - 1
    }

    /// Leaves the program without instructions, and gives those that it had.
    fn take_instructions(&mut self) -> Spare {
        let mut old = std::mem::take(self.spare);
        old.opcodes.clear();
        old.rows.clear();
        std::mem::swap(self.opcodes, &mut old.opcodes);
        std::mem::swap(self.rows, &mut old.rows);
        old
    }

    /// Replaces each instruction by what `rewrite` pushes.
    #[inline]
    pub fn rewrite(&mut self, mut rewrite: impl FnMut(&mut Self, Inst)) {
        let old = self.take_instructions();
        for (&opcode, row) in old.opcodes.iter().zip(&old.rows) {
            if row.kind != Kind::Removed {
                rewrite(self, row.with_opcode(opcode));
            }
        }
        *self.spare = old;
    }

    /// Makes every use of a run on the left a use of the run on its right.
    pub fn rename(&mut self, runs: Vec<(Arg, Arg)>) {
        let mut names = vec![None; if runs.is_empty() { return } else { self.temps.len() }];
        for (old, new) in runs.into_iter().flat_map(|(old, new)| old.temps().zip(new.temps())) {
            names[old.index()] = Some(new);
        }
        let sources = self.rows.iter_mut().flat_map(|row| &mut row.sources);
        let firsts = sources.filter_map(|source| if let Arg::Temp(first, _) = source { Some(first) } else { None });
        firsts.chain(self.scattered.iter_mut()).for_each(|temp| *temp = names[temp.index()].unwrap_or(*temp));
    }

    pub fn save(&self, snapshot: &mut Snapshot) {
        snapshot.opcodes.clone_from(self.opcodes);
        snapshot.rows.clone_from(self.rows);
        snapshot.scattered.clone_from(self.scattered);
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.opcodes.clone_from(&snapshot.opcodes);
        self.rows.clone_from(&snapshot.rows);
        self.scattered.clone_from(&snapshot.scattered);
    }

    /// Goes back to the instructions as they were before the latest `reorder`.
    pub fn undo_reordering(&mut self) {
        std::mem::swap(self.opcodes, &mut self.spare.opcodes);
        std::mem::swap(self.rows, &mut self.spare.rows);
    }

    /// Keeps the instructions at these positions, in this order.
    pub fn reorder(&mut self, order: &[u32]) {
        let old = self.take_instructions();
        self.opcodes.extend(order.iter().map(|&position| old.opcodes[position as usize]));
        self.rows.extend(order.iter().map(|&position| old.rows[position as usize]));
        *self.spare = old;
    }
}
