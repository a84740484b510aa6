//! Where each virtual register is live, in time linear in the size of the function.
//!
//! Each register first gets an interval, from its definition to its last use or the end of a loop around that. That
//! is exact within a block. A register that crosses blocks borrows a number for the length of its interval, and
//! dataflow over sets of those numbers finds its holes. One that gets no number counts as live throughout.

use crate::back::x86::abi::{NO_REGISTER, Physical};
use crate::back::x86::isa;
use crate::back::x86::isa::Trait;
use crate::back::x86::mir::{Base, Class, MachineProgram, Opcodes, Origin, Reg, Row, Shape};
use crate::ir::Bits;

pub const NEVER: u32 = u32::MAX;
/// In place of a number: for a register of one block, for one that found none free, and for a constant.
pub const LOCAL: u16 = 0x100;
pub const UNNUMBERED: u16 = 0x101;
pub const CONSTANT: u16 = 0x102;

#[derive(Clone, Copy)]
pub struct Life {
    pub start: u32,
    /// 0 if it is never used.
    pub end: u32,
    /// The next position that reads it, not counting edges.
    pub next_use: u32,
    /// The phi that it flows into in the end, or itself. Their registers and stack slots should be the same.
    pub root: Reg,
    next_ending: Reg,
    pub number: u16,
    /// Whether it is a phi or an argument of one.
    pub merges: bool,
    /// The register that a call, or another with this root, would have it in.
    pub preferred: Physical,
}

/// What holds at a label, before its phis are defined.
#[derive(Clone, Copy, Default)]
pub struct AtLabel {
    pub live: Bits,
    /// What some path reads before its next call. This has the phis too.
    pub wanted: Bits,
    /// For a loop: whether it has calls, and by class the most of its own values that are live at once.
    pub has_calls: bool,
    pub pressure: [u16; 2],
}

#[derive(Default)]
pub struct Lifetimes {
    pub lives: Vec<Life>,
    pub labels: Vec<AtLabel>,
    /// By position, for each source: its next use. Then the same by index in `MachineProgram::arguments`.
    pub next_uses: Vec<[u32; 3]>,
    pub next_argument_uses: Vec<u32>,
    /// By position, a bit for each source that is dead afterwards, and then one for the result.
    pub deaths: Vec<u8>,
    /// For each jump with a condition and each call, last first: what is live after it.
    pub live_after: Vec<Bits>,
    /// By position, the first register whose interval ends there.
    endings: Vec<Reg>,
    /// The start and the end of each loop around the current position, outermost first.
    loops: Vec<(u32, u32)>,
}

pub const RESULT_IS_DEAD: u8 = 1 << 3;

impl Lifetimes {
    /// Also removes the instructions that were looked through.
    pub fn compute(&mut self, opcodes: &Opcodes, program: &mut MachineProgram) {
        self.lives.clear();
        self.lives.extend((0..).zip(&program.registers).map(|(index, &(_, origin))| Life {
            start: 0,
            end: 0,
            next_use: NEVER,
            root: Reg(index),
            next_ending: Reg::NONE,
            number: if origin == Origin::Computed { LOCAL } else { CONSTANT },
            merges: false,
            preferred: NO_REGISTER,
        }));
        self.labels.clear();
        self.labels.resize(program.labels.len(), AtLabel::default());
        self.find_intervals(opcodes, program);
        self.number(program);
        if program.loops > 0 {
            self.flow(program);
            self.close_loops(program);
        }
        self.flow(program);
    }

    fn find_intervals(&mut self, opcodes: &Opcodes, program: &mut MachineProgram) {
        let count = program.instructions.len();
        for (position, instruction) in (0..).zip(&program.instructions) {
            if instruction.result != Reg::NONE {
                self.lives[instruction.result.index()].start = position;
            } else if instruction.shape == Shape::Label {
                program
                    .phis(instruction.immediate as u32)
                    .iter()
                    .for_each(|phi| self.lives[phi.index()].start = position);
            }
        }
        self.next_uses.resize(count, [NEVER; 3]);
        self.next_argument_uses.resize(program.arguments.len(), NEVER);
        self.endings.clear();
        self.endings.resize(count, Reg::NONE);
        let mut block_end = count as u32;
        let mut heads = Vec::new();
        if program.loops > 0 {
            heads.resize(program.labels.len(), 0);
            for (position, label) in (0..).zip(&program.instructions).filter(|(_, it)| it.shape == Shape::Label) {
                heads[label.immediate as usize] = position;
            }
        }
        for position in (0..count as u32).rev() {
            let instruction = program.instructions[position as usize];
            match instruction.shape {
                Shape::Label => {
                    program.phis(instruction.immediate as u32).iter().for_each(|&phi| self.define(phi, position, 0));
                    self.loops.pop_if(|&mut (start, _)| start == position);
                    block_end = position;
                }
                Shape::LoopEnd => self.loops.push((heads[instruction.immediate as usize], position)),
                Shape::Jump(_) => {
                    for (phi, argument) in program.passed(program.edges[instruction.immediate as usize]) {
                        self.lives[phi.index()].merges = true;
                        if argument != Reg::NONE {
                            self.reach(argument, position);
                            let Life { start, root, .. } = self.lives[phi.index()];
                            let life = &mut self.lives[argument.index()];
                            if !life.merges || start < life.start && life.root != phi && start < position {
                                life.root = if start < position { phi } else { root };
                                life.merges = true;
                            }
                        }
                    }
                    block_end = position;
                }
                Shape::Call | Shape::Return => {
                    for index in program.calls[instruction.immediate as usize].arguments.clone().rev() {
                        let (argument, register) = program.arguments[index as usize];
                        self.next_argument_uses[index as usize] = self.read(argument, position);
                        self.lives[argument.index()].preferred = register;
                    }
                }
                _ if self.is_needless(&instruction, opcodes.0[position as usize]) => {
                    program.instructions[position as usize].shape = Shape::Removed
                }
                shape => {
                    if instruction.result != Reg::NONE {
                        self.define(instruction.result, position, block_end);
                        self.pass_preference(&instruction);
                    }
                    let sources = instruction.sources();
                    for (index, &source) in sources.iter().enumerate().rev().filter(|(_, it)| **it != Reg::NONE) {
                        self.next_uses[position as usize][index] = self.read(source, position);
                    }
                    block_end = if shape == Shape::Table { position } else { block_end };
                }
            }
        }
    }

    #[inline]
    fn is_needless(&self, instruction: &Row, opcode: isa::Opcode) -> bool {
        let Row { shape, result, operand, .. } = *instruction;
        result != Reg::NONE
            && self.lives[result.index()].end == 0
            && (matches!(shape, Shape::Receive(_))
                || opcode.is(Trait::REMOVABLE) && (operand.base == Base::Direct || opcode.code == isa::LEA.code))
    }

    /// The source that a result overwrites, if this is its last use, should be where the result is wanted.
    #[inline]
    fn pass_preference(&mut self, instruction: &Row) {
        if matches!(instruction.shape, Shape::Tied | Shape::InPlace) {
            let root = self.lives[instruction.result.index()].root;
            let source = &mut self.lives[instruction.first.index()];
            source.root = if source.end == 0 { root } else { source.root };
        }
    }

    /// Notes a use, and gives the one after it.
    #[inline]
    fn read(&mut self, register: Reg, position: u32) -> u32 {
        self.reach(register, position);
        std::mem::replace(&mut self.lives[register.index()].next_use, position)
    }

    #[inline]
    fn reach(&mut self, register: Reg, position: u32) {
        let life = &mut self.lives[register.index()];
        if life.end == 0 {
            life.end = match self.loops.last() {
                Some(&(start, _)) if start > life.start => {
                    self.loops[self.loops.partition_point(|&(start, _)| start <= life.start)].1
                }
                _ => position,
            };
        }
    }

    #[inline]
    fn define(&mut self, register: Reg, position: u32, block_end: u32) {
        let life = &mut self.lives[register.index()];
        life.end = life.end.max(position);
        life.number = if life.end > block_end { UNNUMBERED } else { LOCAL };
        life.next_ending = std::mem::replace(&mut self.endings[life.end as usize], register);
    }

    /// Lends out the numbers, and measures each loop's pressure on the way.
    fn number(&mut self, program: &MachineProgram) {
        let mut taken = Bits::default();
        let mut counts = [0u32; 2];
        let mut loops = Vec::new();
        let mut peak = [0; 2];
        let mut has_calls = false;
        let class = |register: Reg| usize::from(program.registers[register.index()].0 == Class::Vector);
        for (position, instruction) in program.instructions.iter().enumerate() {
            let mut defined = std::slice::from_ref(&instruction.result);
            match instruction.shape {
                Shape::Label => {
                    defined = program.phis(instruction.immediate as u32);
                    if program.labels[instruction.immediate as usize].loop_end != 0 {
                        loops.push((counts, std::mem::replace(&mut peak, counts), std::mem::take(&mut has_calls)));
                    }
                }
                Shape::LoopEnd => {
                    let (before, outer_peak, outer_has_calls) = loops.pop().expect("the loop is open");
                    let label = &mut self.labels[instruction.immediate as usize];
                    label.pressure = [0, 1].map(|class| (peak[class] - before[class]).min(99) as u16);
                    label.has_calls = has_calls;
                    peak = [0, 1].map(|class| peak[class].max(outer_peak[class]));
                    has_calls |= outer_has_calls;
                }
                Shape::Call => has_calls = true,
                Shape::Removed => continue,
                _ => {}
            }
            for &register in defined.iter().filter(|&&register| register != Reg::NONE) {
                let life = &mut self.lives[register.index()];
                if life.number == UNNUMBERED
                    && let Some(number) = taken.first_absent()
                {
                    taken.insert(number);
                    life.number = number as u16;
                }
                counts[class(register)] += 1;
            }
            let mut ending = self.endings[position];
            while ending != Reg::NONE {
                taken.remove(self.lives[ending.index()].number.into());
                counts[class(ending)] -= 1;
                ending = self.lives[ending.index()].next_ending;
            }
            peak = [peak[0].max(counts[0]), peak[1].max(counts[1])];
        }
    }

    /// What is live at the head of a loop was defined before it, and so is live in all the loops inside.
    fn close_loops(&mut self, program: &MachineProgram) {
        let mut outer: Vec<Bits> = Vec::new();
        for instruction in &program.instructions {
            let label = instruction.immediate as usize;
            if instruction.shape == Shape::LoopEnd {
                outer.pop();
            } else if instruction.shape == Shape::Label && program.labels[label].loop_end != 0 {
                self.labels[label].live |= outer.last().copied().unwrap_or_default();
                outer.push(self.labels[label].live);
            }
        }
    }

    /// One backward pass. An edge to a loop's head sees what the pass before found there.
    fn flow(&mut self, program: &MachineProgram) {
        let mut live = Bits::default();
        let mut wanted = Bits::default();
        self.deaths.resize(program.instructions.len(), 0);
        self.live_after.clear();
        for (position, instruction) in program.instructions.iter().enumerate().rev() {
            let number = |register: Reg| usize::from(self.lives[register.index()].number);
            match instruction.shape {
                Shape::Removed | Shape::LoopEnd | Shape::Trap(Some(_), _) => continue,
                Shape::Label => {
                    let phis = program.phis(instruction.immediate as u32);
                    phis.iter().for_each(|&phi| live.remove(number(phi)));
                    let label = &mut self.labels[instruction.immediate as usize];
                    label.live = std::mem::take(&mut live);
                    label.wanted = std::mem::take(&mut wanted);
                    continue;
                }
                Shape::Jump(_) | Shape::Table => {
                    if let Shape::Jump(Some(_)) = instruction.shape {
                        self.live_after.push(live);
                    }
                    for edge in program.edges_from(instruction).map(|edge| program.edges[edge as usize]) {
                        let label = &self.labels[edge.label as usize];
                        live |= label.live;
                        wanted |= label.wanted & label.live;
                        for (phi, argument) in program.passed(edge).filter(|&(_, argument)| argument != Reg::NONE) {
                            live.insert(number(argument));
                            if label.wanted.contains(number(phi)) {
                                wanted.insert(number(argument));
                            }
                        }
                    }
                }
                Shape::Call | Shape::Return => {
                    self.live_after.push(live);
                    wanted = Bits::default();
                    program.call_arguments(instruction).iter().for_each(|&(argument, _)| live.insert(number(argument)));
                    continue;
                }
                _ => {}
            }
            let is_dead = |register: Reg, live: &Bits| match self.lives[register.index()] {
                Life { number: LOCAL.., end, .. } => end <= position as u32,
                Life { number, .. } => !live.contains(number.into()),
            };
            let mut deaths = 0;
            if instruction.result != Reg::NONE {
                deaths = if is_dead(instruction.result, &live) { RESULT_IS_DEAD } else { 0 };
                live.remove(number(instruction.result));
                wanted.remove(number(instruction.result));
            }
            let after = live;
            for (index, source) in instruction.sources().into_iter().enumerate().filter(|(_, it)| *it != Reg::NONE) {
                deaths |= u8::from(is_dead(source, &after)) << index;
                live.insert(number(source));
                wanted.insert(number(source));
            }
            self.deaths[position] = deaths;
        }
    }
}
