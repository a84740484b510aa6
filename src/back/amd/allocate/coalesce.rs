//! Joins the two sides of copies into webs, wherever no register would have to hold two values at once.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ranges::{Range, Ranges};
use crate::back::amd::mir::{Arg, Bank, Temp};
use crate::back::amd::program::MachineProgram;
use crate::support::work;

/// The registers that one web may span.
const MAX_WIDTH: i16 = 16;
/// Two webs with no more ranges than this are compared pair by pair. A larger one gets a [`Timeline`].
const FEW_RANGES: usize = 48;
const NONE: u32 = u32::MAX;

/// A temp's place in its web. The fields from `low` on are kept for the web's root only.
#[derive(Clone, Copy)]
pub struct Node {
    pub root: u32,
    /// From the root's register.
    pub offset: i16,
    next: u32,
    pub low: i16,
    /// The last offset.
    pub high: i16,
    /// The root's register is a multiple of this.
    pub align: u8,
    /// How many temps it has.
    pub size: u32,
    /// How many ranges its temps have, or 0 until a copy asks.
    ranges: u32,
    /// Its register is given, or reserved throughout.
    pub is_fixed: bool,
}

/// What the registers of a large web hold, in stretches that do not overlap.
#[derive(Default)]
struct Timeline {
    /// From an offset and a first slot to the slot after the last, and the contents: `NONE` if there are several.
    stretches: BTreeMap<(i16, u32), (u32, u32)>,
    /// What the offsets of the web's temps have grown by since it was made.
    shift: i16,
}

impl Timeline {
    /// The stretches that a range meets, last first, each with its start.
    fn meeting(&self, offset: i16, range: &Range) -> impl Iterator<Item = (u32, (u32, u32))> {
        let before_end = self.stretches.range((offset - self.shift, 0)..(offset - self.shift, range.end));
        before_end.rev().map(|(&(_, start), &rest)| (start, rest)).take_while(|&(_, (end, _))| end > range.start)
    }

    fn add(&mut self, offset: i16, range: &Range) {
        let mut start = range.start;
        let mut end = range.end;
        let mut contents = range.contents;
        for met in self.meeting(offset, range).collect::<smallvec::SmallVec<[_; 4]>>() {
            let (met_start, (met_end, met_contents)) = met;
            self.stretches.remove(&(offset - self.shift, met_start));
            start = start.min(met_start);
            end = end.max(met_end);
            contents = if contents == met_contents { contents } else { NONE };
        }
        self.stretches.insert((offset - self.shift, start), (end, contents));
    }
}

#[derive(Default)]
pub struct Webs {
    pub nodes: Vec<Node>,
    /// By root.
    timelines: FxHashMap<usize, Timeline>,
    /// The roots of large webs that interfere at some shift, as they will however they grow.
    rivals: FxHashSet<(usize, usize, i16)>,
}

impl Webs {
    /// The temps in a web, with their offsets.
    #[inline]
    pub fn members(&self, root: usize) -> impl Iterator<Item = (usize, i16)> + Clone {
        let next = |&index: &usize| Some(self.nodes[index].next).filter(|&next| next != NONE).map(|next| next as usize);
        std::iter::successors(Some(root), next).map(|index| (index, self.nodes[index].offset))
    }

    pub fn coalesce(&mut self, program: &MachineProgram, ranges: &Ranges) {
        self.nodes.clear();
        self.timelines.clear();
        self.rivals.clear();
        self.nodes.extend(program.temps.iter().enumerate().map(|(index, group)| {
            let offset = index - group.first.index();
            Node {
                root: group.first.index() as u32,
                offset: offset as i16,
                next: if offset + 1 == usize::from(group.length) { NONE } else { index as u32 + 1 },
                low: 0,
                high: i16::from(group.length) - 1,
                align: if group.first.bank() == Bank::Scalar { group.length.next_power_of_two().min(4) } else { 1 },
                size: group.length.into(),
                ranges: 0,
                is_fixed: group.whole_wave,
            }
        }));
        for (temp, _) in &*program.arguments {
            self.nodes[temp.index()].is_fixed = true;
        }
        // Last first, so that the copies on a loop's back edge go before those on its entry.
        for &position in ranges.copies.iter().rev() {
            let copy = &program.rows[position as usize];
            if let (Arg::Temp(to, _), Arg::Temp(from, _)) = (copy.results[0], copy.sources[0])
                && !program.temps[to.index()].is_split
            {
                self.join(ranges, to, from);
            }
        }
    }

    fn join(&mut self, ranges: &Ranges, a: Temp, b: Temp) {
        let [mut kept, mut moved] = [a, b].map(|temp| self.nodes[temp.index()]);
        let rank = |node: Node| (self.nodes[node.root as usize].align, self.nodes[node.root as usize].size);
        if rank(kept) < rank(moved) {
            std::mem::swap(&mut kept, &mut moved);
        }
        let root = kept.root as usize;
        let other = moved.root as usize;
        let shift = kept.offset - moved.offset;
        let web = self.nodes[root];
        let other_web = self.nodes[other];
        let low = web.low.min(other_web.low + shift);
        let high = web.high.max(other_web.high + shift);
        let fits = high - low < MAX_WIDTH && shift % i16::from(other_web.align) == 0;
        if root == other || web.is_fixed || other_web.is_fixed || !fits {
            return;
        }
        let counts = [root, other].map(|root| self.count_ranges(ranges, root));
        let can_join = match counts[0].max(counts[1]) as usize {
            ..=FEW_RANGES => !self.interfere(ranges, root, other, shift),
            _ => self.join_timelines(ranges, root, other, shift),
        };
        if !can_join {
            return;
        }
        let mut last = other;
        loop {
            let node = &mut self.nodes[last];
            node.root = root as u32;
            node.offset += shift;
            if node.next == NONE {
                node.next = web.next;
                break;
            }
            last = node.next as usize;
        }
        let size = web.size + other_web.size;
        let ranges = counts[0] + counts[1];
        self.nodes[root] = Node { next: other as u32, low, high, size, ranges, ..web };
    }

    /// Each range of a web, with its temp's offset.
    fn ranges_of<'a>(&self, ranges: &'a Ranges, root: usize) -> impl Iterator<Item = (i16, &'a Range)> {
        self.members(root).flat_map(|(temp, offset)| ranges.of(temp).map(move |range| (offset, range)))
    }

    fn count_ranges(&mut self, ranges: &Ranges, root: usize) -> u32 {
        if self.nodes[root].ranges == 0 {
            self.nodes[root].ranges = self.ranges_of(ranges, root).count() as u32;
        }
        self.nodes[root].ranges
    }

    /// Gives `root` a timeline of both webs, unless they interfere. Only the ranges of the smaller are walked.
    fn join_timelines(&mut self, ranges: &Ranges, root: usize, other: usize, shift: i16) -> bool {
        if self.rivals.contains(&(root, other, shift)) {
            return false;
        }
        let is_root_larger = self.nodes[root].ranges >= self.nodes[other].ranges;
        let (large, small, distance) = if is_root_larger { (root, other, shift) } else { (other, root, -shift) };
        let mut timeline = self.timelines.remove(&large).unwrap_or_else(|| {
            let mut timeline = Timeline::default();
            self.ranges_of(ranges, large).for_each(|(offset, range)| timeline.add(offset, range));
            timeline
        });
        let interferes = self.ranges_of(ranges, small).any(|(offset, range)| {
            work::spend(1);
            timeline.meeting(offset + distance, range).any(|(_, (_, contents))| contents != range.contents)
        });
        if interferes {
            self.rivals.insert((root, other, shift));
            self.timelines.insert(large, timeline);
            return false;
        }
        self.ranges_of(ranges, small).for_each(|(offset, range)| timeline.add(offset + distance, range));
        timeline.shift += if is_root_larger { 0 } else { shift };
        self.timelines.remove(&small);
        self.timelines.insert(root, timeline);
        true
    }

    fn interfere(&self, ranges: &Ranges, root: usize, other: usize, shift: i16) -> bool {
        self.members(other).any(|(a, offset)| {
            let mut rivals = self.members(root).filter(|&(_, other_offset)| other_offset == offset + shift);
            rivals.any(|(b, _)| {
                ranges
                    .of(a)
                    .any(|a| ranges.of(b).any(|b| a.start < b.end && b.start < a.end && a.contents != b.contents))
            })
        })
    }
}
