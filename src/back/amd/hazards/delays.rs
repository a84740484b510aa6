//! Tells the hardware, from gfx1100 on, which arithmetic needs a result that is not there yet.
//!
//! Without `s_delay_alu` the result is the same, but the SIMD stalls where it could have run another wave.

use smallvec::SmallVec;

use super::{Dependency, Item, Registers, Step};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Instruction, Machine, Traits, Type};

/// The most instructions from the first that a hint is for to the second.
const MAX_SKIP: i32 = 5;
const SKIP_SHIFT: u32 = 4;
const SECOND_SHIFT: u32 = 7;
const BRANCH_CYCLES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Transcendental,
    Vector,
    Scalar,
}

impl Unit {
    /// The cycles from issue to result.
    fn latency(self) -> u32 {
        match self {
            Self::Transcendental => 10,
            Self::Vector => 5,
            Self::Scalar => 2,
        }
    }

    /// How a hint names the instruction that has so many others of this unit after it, if it can.
    fn dependency(self, younger: u8) -> Option<i32> {
        let (first, reach) = match self {
            Self::Vector => (1, 4),
            Self::Transcendental => (5, 3),
            Self::Scalar => (9, 1),
        };
        (younger < reach).then_some(first + i32::from(younger))
    }
}

/// An instruction whose results are not there yet.
struct Running {
    unit: Unit,
    results: Registers,
    ready_at: u32,
    younger: u8,
}

#[derive(Default)]
struct Hinter {
    out: Vec<Item>,
    clock: u32,
    running: SmallVec<[Running; 8]>,
    /// A hint with room for a second dependency: its place in `out`, and the instructions since.
    open: Option<(usize, i32)>,
}

pub fn add_hints(items: &[Item], machine: Machine) -> Vec<Item> {
    let mut hinter = Hinter { out: Vec::with_capacity(items.len() + items.len() / 4), ..Hinter::default() };
    for &item in items {
        match item {
            Item::Instruction(instruction) => hinter.pass(&Step::new(instruction, machine), machine),
            Item::Pair(pair) => hinter.pass(&Step::of_pair(pair, machine), machine),
            Item::Branch(..) | Item::DataAddress(..) => {
                hinter.clock += BRANCH_CYCLES;
                hinter.open = None;
            }
            Item::Label(_) => hinter.open = None,
            Item::Location(_) => {}
        }
        hinter.out.push(item);
    }
    hinter.out
}

impl Hinter {
    fn pass(&mut self, step: &Step, machine: Machine) {
        let format = step.format();
        let unit = match format {
            _ if step.instruction.opcode.is(Traits::TRANSCENDENTAL) => Unit::Transcendental,
            _ if format.is_vector_alu() => Unit::Vector,
            _ if format.is_scalar_alu() && format != Format::Sopp => Unit::Scalar,
            _ => return self.pass_other(step),
        };
        let clock = self.clock;
        self.running.retain(|running| running.ready_at > clock);
        let mut read = step.reads;
        // A select gets its mask straight from the compare.
        let is_select = step.instruction.opcode == v_cndmask_b32;
        let mask = if is_select { step.source(2, machine).sgprs } else { 0 };
        for from in [Unit::Transcendental, Unit::Vector, Unit::Scalar] {
            read.sgprs = if from == Unit::Vector { step.reads.sgprs & !mask } else { step.reads.sgprs };
            self.wait_for(from, read);
        }
        for running in &mut self.running {
            // A transcendental counts as vector arithmetic too.
            let counts = running.unit == unit || (running.unit, unit) == (Unit::Vector, Unit::Transcendental);
            running.younger += u8::from(counts);
        }
        self.running.push(Running { unit, results: step.writes, ready_at: self.clock + unit.latency(), younger: 0 });
        // Most vector arithmetic can take both halves of a wave64 at once, but not that which gives a mask.
        let takes_two = machine.wave_size == 64 && step.instruction.opcode.results().contains(&Type::Mask);
        self.clock += 1 + u32::from(takes_two);
        self.count_instruction();
    }

    /// The hardware holds back memory accesses and exports by itself, until the arithmetic before them is done.
    fn pass_other(&mut self, step: &Step) {
        self.clock += 1;
        if step.format() == Format::Sopp {
            self.count_instruction();
        } else {
            // A clause may yet come between, and would spoil the count.
            self.open = None;
        }
        let waits = step.memory_kind().is_some() || step.format() == Format::Exp;
        if waits || step.waits_for(Dependency::VectorResults) {
            self.running.clear();
        }
    }

    fn count_instruction(&mut self) {
        self.open = self.open.map(|(place, since)| (place, since + 1)).filter(|&(_, since)| since <= MAX_SKIP);
    }

    /// Adds a hint for the latest instruction of a unit that gives one of the registers.
    fn wait_for(&mut self, unit: Unit, read: Registers) {
        let gives = |running: &&Running| {
            running.unit == unit
                && running.ready_at > self.clock
                && (running.results.sgprs & read.sgprs != 0 || running.results.vgprs.meets(read.vgprs))
        };
        let Some(latest) = self.running.iter().rfind(gives) else { return };
        let Some(dependency) = unit.dependency(latest.younger) else { return };
        self.clock = latest.ready_at;
        if let Some((place, since)) = self.open.take()
            && let Item::Instruction(hint) = &mut self.out[place]
        {
            hint.immediate |= since << SKIP_SHIFT | dependency << SECOND_SHIFT;
            return;
        }
        self.open = Some((self.out.len(), 0));
        self.out.push(Item::Instruction(Instruction::new(s_delay_alu, &[], &[]).with_immediate(dependency)));
    }
}
