//! Finds the loops in machine code, and how often those run that count in an SGPR from one constant to another.

use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Format, Instruction, Machine, Operand, Reg, Traits, Type};

/// How often any other loop is taken to run, and inside how many loops that still holds.
const GUESSED_TRIPS: u64 = 8;
const MAX_GUESSED_DEPTH: usize = 4;
/// How many of a loop's compares are tried, and how far from a loop or a compare the rest of the pattern may be.
const MAX_TESTS: usize = 4;
const MAX_DISTANCE: usize = 256;
/// A loop inside more than this many is not read, since each level reads all that is inside it.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub instructions: &'a [(usize, Instruction)],
    pub machine: Machine,
}

fn constant(operand: Operand) -> Option<u32> {
    match operand {
        Operand::Constant(bits) => Some(bits as u32),
        Operand::Literal(bits) => Some(bits),
        _ => None,
    }
}

/// A scalar compare of a register with a constant, with the register first.
struct Test {
    counter: Reg,
    limit: u32,
    outcomes: u8,
    is_signed: bool,
}

impl Test {
    fn of(instruction: &Instruction) -> Option<Test> {
        let opcode = instruction.opcode;
        let ty = *opcode.sources().first().filter(|_| opcode.format().is_scalar() && opcode.outcomes() != 0)?;
        let is_signed = ty == Type::I32;
        let outcomes = opcode.outcomes();
        let [a, b, ..] = instruction.sources;
        let (counter, limit, outcomes) = match opcode.format() {
            _ if !matches!(ty, Type::I32 | Type::B32) => return None,
            Format::Sopk if is_signed => (a.reg()?, instruction.immediate as i16 as u32, outcomes),
            Format::Sopk => (a.reg()?, (instruction.immediate as u16).into(), outcomes),
            _ if a.reg().is_some() => (a.reg()?, constant(b)?, outcomes),
            _ => (b.reg()?, constant(a)?, outcomes & 2 | (outcomes & 1) << 2 | outcomes >> 2 & 1),
        };
        Some(Test { counter, limit, outcomes, is_signed })
    }

    fn number(&self, bits: u32) -> i64 {
        if self.is_signed { (bits as i32).into() } else { bits.into() }
    }

    fn holds(&self, value: u32) -> bool {
        self.outcomes >> (self.number(value).cmp(&self.number(self.limit)) as i8 + 1) & 1 != 0
    }
}

impl Listing<'_> {
    fn target(self, branch: usize) -> usize {
        let (position, instruction) = &self.instructions[branch];
        let target = position.wrapping_add_signed(instruction.immediate as isize + 1);
        self.instructions.partition_point(|(other, _)| *other < target)
    }

    /// The first and the last instruction of each loop, in order.
    pub fn loops(self) -> Vec<(usize, usize)> {
        let goes_back = |&index: &usize| {
            let instruction = &self.instructions[index].1;
            instruction.immediate < 0 && instruction.opcode.is(Traits::BRANCH)
        };
        let mut loops =
            Vec::from_iter((0..self.instructions.len()).rev().filter(goes_back).map(|last| (self.target(last), last)));
        loops.sort_by_key(|&(first, _)| first);
        loops.dedup_by_key(|&mut (first, _)| first);
        loops
    }

    /// How often a loop's body runs at most. `depth` loops are around it.
    pub fn trips(self, first: usize, last: usize, depth: usize) -> u64 {
        let tests = (first..last).filter_map(|index| Some((index, Test::of(&self.instructions[index].1)?)));
        let exits = tests.filter_map(|(index, test)| Some((index, test, self.leaving_scc(index, last)?)));
        let counts = exits.take(if depth < MAX_DEPTH { MAX_TESTS } else { 0 });
        let known =
            counts.filter_map(|(index, test, leaves_at)| self.count(first, last, index, &test, leaves_at)).min();
        known.unwrap_or(if depth < MAX_GUESSED_DEPTH { GUESSED_TRIPS } else { 1 })
    }

    /// The result of a compare at which the branch on it leaves the loop.
    fn leaving_scc(self, compare: usize, last: usize) -> Option<bool> {
        let opcode = |index: usize| self.instructions[index].1.opcode;
        let touches_scc = |&index: &usize| opcode(index).is(Traits::READS_SCC | Traits::WRITES_SCC);
        let branch = (compare + 1..=last).take(MAX_DISTANCE).find(touches_scc)?;
        let taken_at = [s_cbranch_scc0, s_cbranch_scc1].iter().position(|&other| other == opcode(branch))? == 1;
        let leaves = |index: usize| index > last || opcode(index) == s_branch && self.target(index) > last;
        let ways = [(self.target(branch), taken_at), (branch + 1, !taken_at)];
        ways.into_iter().find(|&(index, _)| leaves(index)).map(|(_, scc)| scc)
    }

    fn writes(self, index: usize, register: Reg) -> bool {
        let mut writes = false;
        self.instructions[index].1.for_each_write(self.machine, |first, dwords| {
            writes |= (first.0..first.0 + u16::from(dwords)).contains(&register.0);
        });
        writes
    }

    /// What the instruction that writes a counter adds to it, also through a copy.
    fn step(self, index: usize, counter: Reg, first: usize) -> Option<u32> {
        let mut instruction = &self.instructions[index].1;
        if let (s_mov_b32, Some(copied)) = (instruction.opcode, instruction.sources[0].reg()) {
            instruction = &self.instructions[(first..index).rfind(|&earlier| self.writes(earlier, copied))?].1;
        }
        let [a, b, ..] = instruction.sources;
        match instruction.opcode {
            s_addk_i32 if instruction.results[0] == Some(counter) => Some(instruction.immediate as i16 as u32),
            s_add_u32 | s_add_i32 if b.reg() == Some(counter) => constant(a),
            s_add_u32 | s_add_i32 if a.reg() == Some(counter) => constant(b),
            s_sub_u32 | s_sub_i32 if a.reg() == Some(counter) => constant(b).map(u32::wrapping_neg),
            _ => None,
        }
    }

    fn start(self, counter: Reg, first: usize) -> Option<u32> {
        let index = (0..first).rev().take(MAX_DISTANCE).find(|&index| self.writes(index, counter))?;
        let instruction = &self.instructions[index].1;
        match instruction.opcode {
            s_mov_b32 => constant(instruction.sources[0]),
            s_mov_b64 => {
                constant(instruction.sources[0]).filter(|&low| low == 0 || instruction.results[0] == Some(counter))
            }
            s_movk_i32 => Some(instruction.immediate as i16 as u32),
            _ => None,
        }
    }

    fn count(self, first: usize, last: usize, compare: usize, test: &Test, leaves_at: bool) -> Option<u64> {
        let mut updates = (first..last).filter(|&index| self.writes(index, test.counter));
        let (Some(update), None) = (updates.next(), updates.next()) else { return None };
        let step = self.step(update, test.counter, first)?;
        let start = self.start(test.counter, first)?;
        let distance = test.number(test.limit) - test.number(start);
        let near = distance.checked_div((step as i32).into())?;
        // Either way, the body has run as often as the counter has been stepped when the test leaves.
        let leaves = |steps: i64| test.holds(start.wrapping_add(step.wrapping_mul(steps as u32))) == leaves_at;
        let least = i64::from(update < compare);
        [least, near, near + 1].into_iter().find(|&steps| steps >= least && leaves(steps)).map(|steps| steps as u64)
    }
}
