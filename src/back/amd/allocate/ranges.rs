//! Live ranges.
//!
//! Slot `n` is the moment before instruction `n`. Each definition starts a range, and a use extends
//! the latest range of its temp: to the use, or to the end of the loops that began inside the range.
//! Phis say with `Keep` and `Define` where they live, so they have holes where another arm runs.

use crate::back::amd::mir::{Bank, Kind, Temp};
use crate::back::amd::program::MachineProgram;

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub start: u32,
    /// The slot after its last.
    pub end: u32,
    /// Ranges that are copies of each other have the same number here, and may share a register.
    pub contents: u32,
    pub bank: Bank,
    /// The temp's range before this one.
    earlier: u32,
}

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Ranges {
    ranges: Vec<Range>,
    /// By temp.
    latest: Vec<u32>,
    /// By the label of its header, the slot after each loop.
    loop_ends: Vec<u32>,
    /// The copies within a bank, by position.
    pub copies: Vec<u32>,
}

impl Ranges {
    /// The ranges of a temp, last first.
    #[inline]
    pub fn of(&self, temp: usize) -> impl Iterator<Item = &Range> + Clone {
        std::iter::successors(self.ranges.get(self.latest[temp] as usize), |range| {
            self.ranges.get(range.earlier as usize)
        })
    }

    /// The range of a temp that has just one.
    #[inline]
    pub fn only(&self, temp: usize) -> Option<&Range> {
        self.ranges.get(self.latest[temp] as usize).filter(|range| range.earlier == NONE)
    }

    #[inline]
    fn begin(&mut self, temp: Temp, start: u32, contents: Option<u32>) {
        let index = self.ranges.len() as u32;
        let earlier = std::mem::replace(&mut self.latest[temp.index()], index);
        self.ranges.push(Range {
            start,
            end: start + 1,
            contents: contents.unwrap_or(index),
            bank: temp.bank(),
            earlier,
        });
    }

    pub fn all(&self) -> &[Range] {
        &self.ranges
    }

    /// Whether a temp is live up to a slot, and never again.
    #[inline]
    pub fn ends_at(&self, temp: Temp, slot: u32) -> bool {
        self.ranges[self.latest[temp.index()] as usize].end == slot
    }

    pub fn compute(&mut self, program: &MachineProgram) {
        self.ranges.clear();
        self.copies.clear();
        self.latest.clear();
        self.latest.resize(program.temps.len(), NONE);
        if program.counts.loops > 0 {
            self.loop_ends.resize(program.counts.labels as usize, 0);
            for (position, inst) in (0..).zip(&*program.rows).filter(|(_, inst)| inst.kind == Kind::LoopEnd) {
                self.loop_ends[inst.immediate as usize] = position + 1;
            }
        }
        for &(_, temp) in &*program.requested {
            self.begin(temp, 0, None);
        }
        // The position of each open loop's header, and the slot after the loop.
        let mut loops: Vec<(u32, u32)> = Vec::new();
        for (position, inst) in (0..).zip(&*program.rows) {
            match inst.kind {
                Kind::LoopHeader => loops.push((position, self.loop_ends[inst.immediate as usize])),
                Kind::LoopEnd => _ = loops.pop(),
                Kind::Removed => continue,
                _ => {}
            }
            let innermost = loops.last().map(|&(header, _)| header);
            inst.for_each_use(program.scattered, |temp| {
                let range = &mut self.ranges[self.latest[temp.index()] as usize];
                range.end = range.end.max(match innermost {
                    Some(header) if header >= range.start => {
                        loops[loops.partition_point(|&(header, _)| header < range.start)].1
                    }
                    _ => position + 1,
                });
            });
            if inst.kind != Kind::Copy || inst.results[0].is_vector() != inst.sources[0].is_vector() {
                inst.for_each_definition(|temp| self.begin(temp, position + 1, None));
                continue;
            }
            self.copies.push(position);
            let mut originals = inst.sources[0].temps();
            inst.for_each_definition(|temp| {
                let contents =
                    originals.next().map(|original| self.ranges[self.latest[original.index()] as usize].contents);
                self.begin(temp, position + 1, contents);
            });
        }
        for (index, _) in program.temps.iter().enumerate().filter(|(_, temp)| temp.whole_wave) {
            if self.latest[index] != NONE {
                let mut own = self.latest[index];
                while let Some(range) = self.ranges.get_mut(own as usize) {
                    range.end = range.start;
                    own = range.earlier;
                }
                let whole = Range {
                    start: 0,
                    end: program.len() as u32 + 1,
                    contents: self.ranges.len() as u32,
                    bank: Bank::Vector,
                    earlier: NONE,
                };
                self.latest[index] = whole.contents;
                self.ranges.push(whole);
            }
        }
    }
}
