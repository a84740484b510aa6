//! The hash table behind value numbering.

use super::function::Instruction;
use super::{Function, Value};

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

    #[inline]
    pub fn find(&self, function: &Function, instruction: Instruction) -> (Entry, Option<Value>) {
        let hash = hash(instruction);
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let (other_hash, value) = self.entries[index];
            if value == Value::NONE {
                return (Entry { index, hash }, None);
            }
            if other_hash == hash && function.instruction(value) == instruction {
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

#[inline]
fn hash(instruction: Instruction) -> u32 {
    let mix = |state: u64, word: u64| (state.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let Instruction { op, ty, immediate, operands, .. } = instruction;
    let head = mix(mix(0, op as u64 | u64::from(ty.bits) << 8 | u64::from(ty.lanes) << 16), immediate);
    let state = operands.iter().fold(head, |state, operand| mix(state, operand.0.into()));
    (mix(state, 0) >> 32) as u32
}
