//! The hash table behind value numbering.

use crate::ir::instruction::{Instruction, Row};
use crate::ir::{Code, Value};

/// The latest value of each distinct instruction. Whether that value may be reused is the builder's business.
#[derive(Default)]
pub(super) struct Numbering {
    /// A hash and a value for each entry, with linear probing. The length is a power of two.
    entries: Vec<(u32, Value)>,
    filled: usize,
}

/// Where an instruction is, or would go.
pub(super) struct Entry {
    index: usize,
    hash: u32,
}

impl Numbering {
    pub fn reset(&mut self, expected: usize) {
        self.entries.clear();
        self.entries.resize((2 * expected).next_power_of_two().max(64), (0, Value::NONE));
        self.filled = 0;
    }

    #[inline(always)]
    pub fn find_row(&self, function: &Code, row: Row) -> (Entry, Option<Value>) {
        let words = words(&row);
        let is_same = |value| function.is_row(value, &row);
        let hash = fold(words[0] ^ 0x243f_6a88_85a3_08d3, words[2] ^ 0x1319_8a2e_0370_7344)
            .wrapping_add(fold(words[1] ^ 0xa409_3822_299f_31d0, words[3] ^ 0x082e_fa98_ec4e_6c89));
        self.probe(hash, is_same)
    }

    /// For an instruction with more operands than a row holds.
    pub fn find_long(&self, function: &Code, instruction: Instruction) -> (Entry, Option<Value>) {
        let Instruction { op, immediate, operands, .. } = instruction;
        let mix = |state: u64, word: u64| fold(state ^ word, 0x9e37_79b9_7f4a_7c15);
        let hash = operands.iter().fold(mix(op as u64, immediate), |state, operand| mix(state, operand.0.into()));
        self.probe(hash, |value| function.instruction(value) == instruction)
    }

    #[inline(always)]
    fn probe(&self, hash: u64, is_same: impl Fn(Value) -> bool) -> (Entry, Option<Value>) {
        let hash = (hash >> 32) as u32 ^ hash as u32;
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let (other_hash, value) = self.entries[index];
            if value == Value::NONE {
                return (Entry { index, hash }, None);
            }
            if other_hash == hash && is_same(value) {
                return (Entry { index, hash }, Some(value));
            }
            index = (index + 1) & mask;
        }
    }

    #[inline]
    pub fn set(&mut self, entry: Entry, value: Value) {
        let (_, old) = std::mem::replace(&mut self.entries[entry.index], (entry.hash, value));
        self.filled += usize::from(old == Value::NONE);
        if self.filled * 2 > self.entries.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, Value::NONE); self.entries.len() * 4];
        let mask = larger.len() - 1;
        for (hash, value) in std::mem::replace(&mut self.entries, larger) {
            if value != Value::NONE {
                let mut index = hash as usize & mask;
                while self.entries[index].1 != Value::NONE {
                    index = (index + 1) & mask;
                }
                self.entries[index] = (hash, value);
            }
        }
    }
}

#[inline(always)]
fn words(row: &Row) -> [u64; 4] {
    let pair = |low: Value, high: Value| u64::from(low.0) | u64::from(high.0) << 32;
    let ty = u64::from(row.ty.bits) | u64::from(row.ty.lanes) << 8;
    let [a, b, c, d] = row.operands;
    [
        row.op as u64 | u64::from(row.count) << 8 | ty << 16 | u64::from(row.flags.bits()) << 32,
        row.immediate,
        pair(a, b),
        pair(c, d),
    ]
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
