//! Joins the two sides of copies into webs, wherever no register would have to hold two values at once.

use super::ranges::Ranges;
use crate::target::amd::mir::{Arg, Bank, Program, Temp};

/// The registers that one web may span.
const MAX_WIDTH: i16 = 16;
/// The pairs of temps that one check may look at. Past it the copy stays, and time stays near linear.
const MAX_PAIRS: u32 = 1 << 14;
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
    size: u32,
    /// Its register is given, or reserved throughout.
    pub is_fixed: bool,
}

#[derive(Default)]
pub struct Webs {
    pub nodes: Vec<Node>,
}

impl Webs {
    /// The temps in a web, with their offsets.
    #[inline]
    pub fn members(&self, root: usize) -> impl Iterator<Item = (usize, i16)> + Clone {
        let next = |&index: &usize| Some(self.nodes[index].next).filter(|&next| next != NONE).map(|next| next as usize);
        std::iter::successors(Some(root), next).map(|index| (index, self.nodes[index].offset))
    }

    pub fn coalesce(&mut self, program: &Program, ranges: &Ranges) {
        self.nodes.clear();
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
                is_fixed: group.whole_wave,
            }
        }));
        for (temp, _) in &program.arguments {
            self.nodes[temp.index()].is_fixed = true;
        }
        // Last first, so that the copies on a loop's back edge go before those on its entry.
        for &position in ranges.copies.iter().rev() {
            let copy = &program.instructions[position as usize];
            if let (Arg::Temp(to, _), Arg::Temp(from, _)) = (copy.results[0], copy.sources[0]) {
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
        let (root, other, shift) = (kept.root as usize, moved.root as usize, kept.offset - moved.offset);
        let (web, other_web) = (self.nodes[root], self.nodes[other]);
        let (low, high) = (web.low.min(other_web.low + shift), web.high.max(other_web.high + shift));
        let fits =
            high - low < MAX_WIDTH && shift % i16::from(other_web.align) == 0 && web.size * other_web.size <= MAX_PAIRS;
        if root == other || web.is_fixed || other_web.is_fixed || !fits || self.interfere(ranges, root, other, shift) {
            return;
        }
        let mut last = other;
        loop {
            let node = &mut self.nodes[last];
            (node.root, node.offset) = (root as u32, node.offset + shift);
            if node.next == NONE {
                node.next = web.next;
                break;
            }
            last = node.next as usize;
        }
        self.nodes[root] = Node { next: other as u32, low, high, size: web.size + other_web.size, ..web };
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
