//! Separates the instructions that the hardware gets wrong when they are close. gfx1030 has no such pairs.
//!
//! Each family has a [`Tracker`] of what recent instructions have touched. Where paths meet, the trackers are merged
//! into one that fears all that either did. The code is walked again until no back edge adds to its loop's header.

mod delays;
mod gcn;
mod pairs;
mod priority;
mod rdna1;
mod rdna3;
mod rdna4;

use std::ops::{BitOr, BitOrAssign};

use super::assemble::{Label, MachineCode};
use super::clauses::Clauses;
use super::isa::Opcode::{self, *};
use super::isa::{Format, Generation, Instruction, Machine, Reg, Type, Wait};
use crate::ir::Location;
use crate::support::error::Result;

/// A set of VGPRs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Vgprs([u128; 2]);

impl Vgprs {
    #[inline]
    fn meets(self, other: Vgprs) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

impl BitOr for Vgprs {
    type Output = Vgprs;

    #[inline]
    fn bitor(self, other: Vgprs) -> Vgprs {
        Vgprs([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

impl BitOrAssign for Vgprs {
    #[inline]
    fn bitor_assign(&mut self, other: Vgprs) {
        *self = *self | other;
    }
}

/// A set of registers, without SCC.
#[derive(Clone, Copy, Default)]
struct Registers {
    sgprs: u128,
    vgprs: Vgprs,
}

const EXEC: u128 = 3 << Reg::EXEC.0;

impl Registers {
    #[inline]
    fn add(&mut self, first: Reg, dwords: u8) {
        for index in first.index()..first.index() + usize::from(dwords) {
            match index {
                ..128 => self.sgprs |= 1 << index,
                256.. => self.vgprs.0[index / 128 - 2] |= 1 << (index % 128),
                _ => {}
            }
        }
    }
}

/// An instruction, and what it touches.
#[derive(Clone, Copy)]
struct Step {
    instruction: Instruction,
    reads: Registers,
    writes: Registers,
}

impl Step {
    fn new(instruction: Instruction, machine: Machine) -> Step {
        let mut step = Step { instruction, reads: Registers::default(), writes: Registers::default() };
        instruction.for_each_read(machine, |first, dwords| step.reads.add(first, dwords));
        instruction.for_each_write(machine, |first, dwords| step.writes.add(first, dwords));
        step
    }

    /// To the hardware the two are one instruction.
    fn of_pair(pair: [Instruction; 2], machine: Machine) -> Step {
        let [mut step, second] = pair.map(|half| Step::new(half, machine));
        step.reads.include(second.reads);
        step.writes.include(second.writes);
        step
    }

    #[inline]
    fn format(&self) -> Format {
        self.instruction.opcode.format()
    }

    /// The registers of one source.
    fn source(&self, index: usize, machine: Machine) -> Registers {
        let mut registers = Registers::default();
        if let Some(first) = self.instruction.sources[index].reg() {
            registers.add(first, self.instruction.source_dwords(index, machine));
        }
        registers
    }

    /// For a memory instruction: 0 for a vector load, 1 for a vector store and 2 for LDS.
    fn memory_kind(&self) -> Option<usize> {
        match self.format() {
            Format::Ds => Some(2),
            format => format.is_vector_memory().then(|| self.instruction.results[0].is_none().into()),
        }
    }

    /// For each `memory_kind`, whether this waits for all accesses of that kind.
    fn drains(&self, machine: Machine) -> [bool; 3] {
        let Some(wait) = Wait::of(&self.instruction, machine.generation) else { return [false; 3] };
        let has_samples_apart = machine.generation.limits().split_counters;
        [wait.vm == 0 && !has_samples_apart, wait.vs == 0, wait.lgkm == 0]
    }

    fn waits_for(&self, dependency: Dependency) -> bool {
        self.instruction.opcode == s_waitcnt_depctr && self.instruction.immediate & dependency as i32 == 0
    }

    /// Whether it is vector arithmetic that writes exec.
    fn is_cmpx(&self) -> bool {
        self.instruction.opcode.results() == [Type::Mask] && self.writes.sgprs & EXEC != 0
    }

    /// A move that changes nothing, if this is a `v_permlane`, which must not be the next arithmetic after `v_cmpx`.
    fn move_before_permlane(&self) -> Option<Instruction> {
        let permutes = matches!(self.instruction.opcode, v_permlane16_b32 | v_permlanex16_b32 | v_permlane64_b32);
        let source = self.instruction.sources[0].reg().filter(|_| permutes)?;
        Some(Instruction::new(v_mov_b32, &[source], &[source.into()]))
    }
}

/// The fields of `s_waitcnt_depctr`.
#[derive(Clone, Copy)]
enum Dependency {
    VectorResults = 0xf000,
    MemorySources = 0x1c,
    ScalarResults = 1,
    /// The SGPRs that the vector unit writes: vcc, and the others.
    VectorVcc = 2,
    VectorSgprs = 0xe00,
}

impl Dependency {
    fn wait(self) -> Instruction {
        Instruction::new(s_waitcnt_depctr, &[], &[]).with_immediate(0xffff ^ self as i32)
    }
}

/// What the instructions up to one place leave the next to fear.
trait Tracker: Clone + Default + PartialEq {
    /// An instruction that must come before `next`, if any still must.
    fn separator(&self, next: &Step, machine: Machine) -> Option<Instruction>;

    /// Moves past an instruction, and fills in any wait that is a field of it.
    fn pass(&mut self, step: &mut Step, machine: Machine);

    fn merge(&mut self, other: &Self);
}

fn merge_each<T: BitOrAssign + Copy>(ours: &mut [T], theirs: &[T]) {
    ours.iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours |= theirs);
}

/// Makes each entry of a history, which has the latest first, one older.
#[inline]
fn remember<T: Copy, const N: usize>(history: &mut [T; N], latest: T) {
    history.copy_within(..N - 1, 1);
    history[0] = latest;
}

#[derive(Clone, Copy)]
enum Item {
    Instruction(Instruction),
    Pair([Instruction; 2]),
    Label(Label),
    Branch(Opcode, Label),
    /// With the wait that goes inside it.
    DataAddress(Reg, Option<Instruction>),

    Location(Location),
}

/// An assembler that adds what the generation's hazards call for, and then hints and clauses.
pub struct SafeAssembler {
    machine: Machine,
    out: Clauses,
    labels: usize,
    /// The code so far, unless the generation has no hazards and it has gone straight on.
    held: Option<Vec<Item>>,
}

impl SafeAssembler {
    pub fn new(machine: Machine) -> Self {
        let held = (machine.generation != Generation::Gfx1030).then(|| Vec::with_capacity(256));
        Self { machine, out: Clauses::new(machine), labels: 0, held }
    }

    pub fn label(&mut self) -> Result<Label> {
        self.labels += 1;
        Ok(self.out.assembler()?.label())
    }

    pub fn bind(&mut self, label: Label) -> Result<()> {
        self.add(Item::Label(label))
    }

    #[inline]
    pub fn push(&mut self, instruction: &Instruction) -> Result<()> {
        if self.held.is_none() { self.out.push(instruction) } else { self.add(Item::Instruction(*instruction)) }
    }

    pub fn branch(&mut self, opcode: Opcode, target: Label) -> Result<()> {
        self.add(Item::Branch(opcode, target))
    }

    /// Puts the address of the constant data into an SGPR pair. Clobbers SCC.
    pub fn data_address(&mut self, pair: Reg) -> Result<()> {
        self.add(Item::DataAddress(pair, None))
    }

    pub fn locate(&mut self, location: Location) -> Result<()> {
        self.add(Item::Location(location))
    }

    fn add(&mut self, item: Item) -> Result<()> {
        match (&mut self.held, item) {
            (Some(held), _) => held.push(item),
            (_, Item::Instruction(instruction)) => self.out.push(&instruction)?,
            (_, Item::Pair(pair)) => self.out.assembler()?.push_pair(&pair)?,
            (_, Item::Location(location)) => self.out.locate(location),
            (_, Item::Label(label)) => self.out.assembler()?.bind(label),

            (_, Item::Branch(opcode, target)) => self.out.assembler()?.branch(opcode, target)?,
            (_, Item::DataAddress(pair, wait)) => self.out.assembler()?.data_address(pair, 0, wait.as_ref())?,
        }
        Ok(())
    }

    pub fn finish(mut self, data: &[u8]) -> Result<MachineCode> {
        if let Some(mut held) = self.held.take() {
            let limits = self.machine.generation.limits();
            if limits.dual_issue && self.machine.wave_size == 32 {
                held = pairs::pair_up(&held, self.machine);
            }
            let separate = match self.machine.generation {
                Generation::Gfx1010 => separate::<rdna1::Rdna1>,
                Generation::Gfx1100 | Generation::Gfx1150 => separate::<rdna3::Rdna3>,
                Generation::Gfx1201 => separate::<rdna4::Rdna4>,
                _ => separate::<gcn::Gcn>,
            };
            let mut items = separate(&held, self.labels, self.machine);
            if limits.export_priority {
                items = priority::step_back_after_exports(items);
            }
            if s_delay_alu.exists_on(self.machine.generation) {
                items = delays::add_hints(&items, self.machine);
            }
            items.into_iter().try_for_each(|item| self.add(item))?;
        }
        self.out.into_assembler()?.finish(data)
    }
}

fn separate<T: Tracker>(items: &[Item], labels: usize, machine: Machine) -> Vec<Item> {
    // By label: what the branches to it bring, and whether this walk has passed it.
    let mut arriving: Vec<(Option<Box<T>>, bool)> = vec![(None, false); labels];
    let mut out = Vec::with_capacity(items.len() + items.len() / 8);
    loop {
        crate::support::work::spend(items.len());
        let mut tracker = T::default();
        let mut is_settled = true;
        for &item in items {
            match item {
                Item::Instruction(instruction) => {
                    let instruction = make_way(&mut tracker, instruction, machine, &mut out);
                    out.push(Item::Instruction(instruction));
                    continue;
                }
                Item::Pair(pair) => _ = clear_way(&mut tracker, Step::of_pair(pair, machine), machine, &mut out),
                Item::Label(label) => {
                    let (brought, is_behind) = &mut arriving[label.index()];
                    brought.iter().for_each(|brought| tracker.merge(brought));
                    *is_behind = true;
                }
                Item::Branch(opcode, target) => {
                    make_way(&mut tracker, Instruction::new(opcode, &[], &[]), machine, &mut out);
                    let (brought, is_behind) = &mut arriving[target.index()];
                    let brought = brought.get_or_insert_default();
                    let before = is_behind.then(|| T::clone(brought));
                    brought.merge(&tracker);
                    is_settled &= before.is_none_or(|before| before == **brought);
                    if opcode == s_branch {
                        tracker = T::default();
                    }
                }
                Item::DataAddress(pair, _) => {
                    make_way(&mut tracker, Instruction::new(s_getpc_b64, &[pair], &[]), machine, &mut out);
                    let mut inside = Vec::new();
                    make_way(&mut tracker, Instruction::new(s_not_b64, &[pair], &[pair.into()]), machine, &mut inside);
                    let wait = if let [Item::Instruction(wait)] = inside[..] { Some(wait) } else { None };
                    out.push(Item::DataAddress(pair, wait));
                    continue;
                }
                Item::Location(_) => {}
            }
            out.push(item);
        }
        if is_settled {
            return out;
        }
        out.clear();
        arriving.iter_mut().for_each(|(_, is_behind)| *is_behind = false);
    }
}

/// Adds what must come before an instruction, and gives the instruction with its own waits filled in.
#[inline]
fn make_way(tracker: &mut impl Tracker, next: Instruction, machine: Machine, out: &mut Vec<Item>) -> Instruction {
    clear_way(tracker, Step::new(next, machine), machine, out)
}

#[inline]
fn clear_way(tracker: &mut impl Tracker, mut step: Step, machine: Machine, out: &mut Vec<Item>) -> Instruction {
    while let Some(separator) = tracker.separator(&step, machine) {
        tracker.pass(&mut Step::new(separator, machine), machine);
        out.push(Item::Instruction(separator));
    }
    tracker.pass(&mut step, machine);
    step.instruction
}
