//! Gives each web its registers.

use super::coalesce::Webs;
use super::ranges::{Range, Ranges};
use crate::back::amd::isa::{Format, Reg, Type};
use crate::back::amd::legalize::short_multiply_adds;
use crate::back::amd::mir::{Arg, Bank, Kind, Temp};
use crate::back::amd::program::MachineProgram;

const UNASSIGNED: u16 = u16::MAX;
/// A lane mask that lives no longer than this prefers vcc, which the short encodings need.
const MAX_VCC_LIFE: u32 = 12;

/// The registers that one word of [`Taken`] stands for.
const PLANE: u16 = u32::BITS as u16;
/// All registers of a bank, and room for a web that reaches past the last.
const PLANES: usize = 256 / PLANE as usize + 2;
/// The slots that one word of a plane's summary stands for.
const BLOCK: usize = 64;
/// More spans than this are merged before they are walked. The copies of one value can overlap by the thousand.
const FEW_SPANS: usize = 8;

/// Slots in which a web needs the register at `offset` from its lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    offset: u16,
    start: u32,
    end: u32,
}

/// The registers of one bank that are taken: for each run of 32, a word for each slot. A plane that has nothing taken
/// is empty, so most shaders touch one.
#[derive(Default)]
struct Taken {
    planes: [Vec<u32>; PLANES],
    /// For each plane, what is taken anywhere in each block of slots.
    summaries: [Vec<u32>; PLANES],
    slots: usize,
}

impl Taken {
    fn reset(&mut self, slots: usize) {
        self.planes.iter_mut().chain(&mut self.summaries).for_each(Vec::clear);
        self.slots = slots;
    }

    /// The registers of a plane that are taken in any of some slots.
    #[inline(always)]
    fn any(&self, plane: usize, start: u32, end: u32) -> u32 {
        let within = |words: &[u32], start: usize, end: usize| {
            words.get(start..end).unwrap_or_default().iter().fold(0, |all, word| all | word)
        };
        let slots = &self.planes[plane];
        let [start, end] = [start as usize, end as usize];
        if end < start + 2 * BLOCK {
            return within(slots, start, end);
        }
        let [first, last] = [start.div_ceil(BLOCK), end / BLOCK];
        within(slots, start, first * BLOCK)
            | within(&self.summaries[plane], first, last)
            | within(slots, last * BLOCK, end)
    }

    /// The places in a plane where the lowest register of a web with these spans cannot go.
    fn blocked(&self, plane: usize, spans: &[Span]) -> u32 {
        spans.iter().fold(0, |blocked, &Span { offset, start, end }| {
            let above = if offset == 0 { 0 } else { self.any(plane + 1, start, end) << (PLANE - offset) };
            blocked | self.any(plane, start, end) >> offset | above
        })
    }

    #[inline]
    fn take(&mut self, index: u16, start: u32, end: u32) {
        let plane = &mut self.planes[usize::from(index / PLANE)];
        let summary = &mut self.summaries[usize::from(index / PLANE)];
        if plane.is_empty() {
            plane.resize(self.slots, 0);
            summary.resize(self.slots.div_ceil(BLOCK), 0);
        }
        let [start, end] = [start as usize, end as usize];
        let mark = |words: &mut [u32]| words.iter_mut().for_each(|word| *word |= 1 << (index % PLANE));
        if start < end {
            mark(&mut plane[start..end]);
            mark(&mut summary[start / BLOCK..end.div_ceil(BLOCK)]);
        }
    }
}

/// The lowest free place in the planes that reach up to `limit`.
#[inline(always)]
fn first_free(limit: u16, mut free_in: impl FnMut(u16) -> u32) -> Option<u16> {
    (0..limit.div_ceil(PLANE)).find_map(|plane| {
        let free = free_in(plane);
        (free != 0).then(|| plane * PLANE + free.trailing_zeros() as u16)
    })
}

#[derive(Clone, Copy)]
enum Hint {
    None,
    Vcc,
    /// The register of this temp, if that has one by then.
    Same(u32),
}

#[derive(Default)]
pub struct Assignment {
    /// By temp, the index in its bank.
    registers: Vec<u16>,
    hints: Vec<Hint>,
    /// By bank.
    taken: [Taken; 2],
    /// Those of the web that is being placed.
    spans: Vec<Span>,
    pub used: [u16; 2],
}

impl Assignment {
    #[inline]
    pub fn register(&self, temp: Temp) -> Reg {
        let index = self.registers[temp.index()];
        if temp.bank() == Bank::Vector { Reg::vgpr(index) } else { Reg::sgpr(index) }
    }

    fn start(&mut self, program: &MachineProgram, ranges: &Ranges) {
        self.registers.clear();
        self.registers.resize(program.temps.len(), UNASSIGNED);
        self.taken.iter_mut().for_each(|taken| taken.reset(program.len() + 2));
        self.used = [0; 2];
        self.find_hints(program);
        self.place_arguments(program, ranges);
    }

    fn place_arguments(&mut self, program: &MachineProgram, ranges: &Ranges) {
        for &(temp, reg) in &*program.arguments {
            self.registers[temp.index()] = reg.0 % 256;
            for range in ranges.of(temp.index()) {
                self.take(temp.bank(), reg.0 % 256, range.start, range.end);
            }
        }
    }

    /// Gives each web the lowest registers that are free, wide webs first. Fails with the bank that has run out.
    pub fn run(
        &mut self,
        program: &MachineProgram,
        ranges: &Ranges,
        webs: &Webs,
        limits: [u16; 2],
    ) -> Result<(), Bank> {
        self.start(program, ranges);
        for is_wide_turn in [true, false] {
            for (root, web) in webs.nodes.iter().enumerate() {
                if web.root as usize == root && (web.high > web.low) == is_wide_turn {
                    let bank = program.temps[root].first.bank();
                    self.place_web(ranges, webs, root, bank, limits[bank as usize]).ok_or(bank)?;
                }
            }
        }
        Ok(())
    }

    /// Places the webs of VGPRs anew, in the given order. Gives those that did not fit.
    pub fn pack(
        &mut self,
        program: &MachineProgram,
        ranges: &Ranges,
        webs: &Webs,
        order: &[usize],
        limit: u16,
    ) -> Vec<usize> {
        let vector = Bank::Vector as usize;
        self.taken[vector].reset(program.len() + 2);
        self.used[vector] = 0;
        for &root in order {
            webs.members(root).for_each(|(temp, _)| self.registers[temp] = UNASSIGNED);
        }
        self.place_arguments(program, ranges);
        order
            .iter()
            .copied()
            .filter(|&root| self.place_web(ranges, webs, root, Bank::Vector, limit).is_none())
            .collect()
    }

    #[inline]
    fn place_web(&mut self, ranges: &Ranges, webs: &Webs, root: usize, bank: Bank, limit: u16) -> Option<()> {
        match ranges.only(root) {
            _ if self.registers[root] != UNASSIGNED => Some(()),
            Some(range) if webs.nodes[root].size == 1 => self.place_alone(root, range, bank, limit),
            _ => self.place(ranges, webs, root, bank, limit),
        }
    }

    fn find_hints(&mut self, program: &MachineProgram) {
        self.hints.clear();
        self.hints.resize(program.temps.len(), Hint::None);
        for (opcode, inst) in program.iter() {
            // A multiply-add has a short form that overwrites its addend.
            let twin = match inst.kind {
                Kind::Copy => inst.sources[0],
                Kind::Real if short_multiply_adds(opcode, program.machine.generation).is_some() => inst.sources[2],
                Kind::Real if opcode.format() == Format::Valu => {
                    let mut note_masks = |args: &[Arg], types: &[Type]| {
                        for (arg, &ty) in args.iter().zip(types) {
                            if let (Type::Mask, Arg::Temp(temp, _)) = (ty, arg) {
                                self.hints[temp.index()] = Hint::Vcc;
                            }
                        }
                    };
                    note_masks(&inst.results, opcode.results());
                    note_masks(&inst.sources, opcode.sources());
                    continue;
                }
                _ => continue,
            };
            if let (Arg::Temp(a, _), Arg::Temp(b, _)) = (inst.results[0], twin)
                && a.bank() == b.bank()
            {
                self.hints[a.index()] = Hint::Same(b.index() as u32);
                if matches!(self.hints[b.index()], Hint::None) {
                    self.hints[b.index()] = Hint::Same(a.index() as u32);
                }
            }
        }
    }

    /// What `place` does, for the usual web: one temp with one range.
    #[inline]
    fn place_alone(&mut self, temp: usize, &Range { start, end, .. }: &Range, bank: Bank, limit: u16) -> Option<()> {
        let taken = &self.taken[bank as usize];
        let free_in = |plane: u16| !taken.any(plane.into(), start, end);
        let hinted = match self.hints[temp] {
            Hint::Vcc if end - start <= MAX_VCC_LIFE => Some(Reg::VCC.0),
            Hint::Same(other) => Some(self.registers[other as usize]).filter(|&index| index < limit),
            _ => None,
        };
        let index = match hinted {
            Some(index) if free_in(index / PLANE) >> (index % PLANE) & 1 != 0 => index,
            _ => first_free(limit, free_in).filter(|&index| index < limit)?,
        };
        self.registers[temp] = index;
        self.take(bank, index, start, end);
        Some(())
    }

    /// Fills in `spans`, and gives the length of the longest range.
    #[inline]
    fn find_spans(&mut self, ranges: &Ranges, webs: &Webs, root: usize) -> u32 {
        self.spans.clear();
        let mut life = 0;
        for (temp, offset) in webs.members(root) {
            for range in ranges.of(temp) {
                let offset = (offset - webs.nodes[root].low) as u16;
                self.spans.push(Span { offset, start: range.start, end: range.end });
                life = life.max(range.end - range.start);
            }
        }
        if self.spans.len() > FEW_SPANS {
            self.spans.sort_unstable();
            self.spans.dedup_by(|next, last| {
                let touches = next.offset == last.offset && next.start <= last.end;
                last.end = if touches { last.end.max(next.end) } else { last.end };
                touches
            });
        }
        life
    }

    #[inline(never)]
    fn place(&mut self, ranges: &Ranges, webs: &Webs, root: usize, bank: Bank, limit: u16) -> Option<()> {
        let life = self.find_spans(ranges, webs, root);
        if life == 0 {
            return Some(());
        }
        let web = webs.nodes[root];
        let width = (web.high - web.low + 1) as u16;
        let misaligned = match web.align {
            1 => 0,
            2 => !((u32::MAX / 3) << web.low.rem_euclid(2)),
            _ => !((u32::MAX / 15) << web.low.rem_euclid(4)),
        };
        let taken = &self.taken[bank as usize];
        let spans = &self.spans;
        let mut known = [None; PLANES];
        let mut free_in = |plane: u16| {
            !*known[usize::from(plane)].get_or_insert_with(|| misaligned | taken.blocked(plane.into(), spans))
        };
        let hinted = webs.members(root).find_map(|(temp, offset)| {
            let start = match self.hints[temp] {
                Hint::Vcc if life <= MAX_VCC_LIFE && width <= 2 => Reg::VCC.0,
                Hint::Same(other) => self.registers[other as usize]
                    .checked_sub((offset - web.low) as u16)
                    .filter(|&start| start <= limit - width)?,
                _ => return None,
            };
            Some(start).filter(|&start| free_in(start / PLANE) >> (start % PLANE) & 1 != 0)
        });
        let start = hinted.or_else(|| first_free(limit, free_in).filter(|&start| start + width <= limit))?;
        for (temp, offset) in webs.members(root) {
            self.registers[temp] = start + (offset - web.low) as u16;
        }
        for index in 0..self.spans.len() {
            let span = self.spans[index];
            self.take(bank, start + span.offset, span.start, span.end);
        }
        Some(())
    }

    #[inline]
    fn take(&mut self, bank: Bank, index: u16, start: u32, end: u32) {
        self.taken[bank as usize].take(index, start, end);
        if bank == Bank::Vector || index < Reg::VCC.0 {
            self.used[bank as usize] = self.used[bank as usize].max(index + 1);
        }
    }
}
