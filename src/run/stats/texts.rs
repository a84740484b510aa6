//! A column of texts, as a dictionary.
//!
//! Most texts repeat, as a unit's key does in each of its rows, and Parquet's writer takes each entry only once.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder, UInt32Builder};
use arrow_array::{ArrayRef, DictionaryArray};

const RECENT_BITS: u32 = 8;

pub struct TextBuilder {
    /// A text may be here twice, which costs less than hashing it for every cell.
    entries: StringBuilder,
    keys: UInt32Builder,
    /// By a hash of its address, the entry that a text last got. Names of passes and rules keep their addresses.
    recent: Box<[u32; 1 << RECENT_BITS]>,
}

impl TextBuilder {
    pub fn with_capacity(rows: usize) -> Self {
        // The texts always get a buffer. In a column of empty ones, such as `variant`, `memcmp` would otherwise get an
        // unmapped address for each cell, which is very slow with AVX-512.
        let entries = StringBuilder::with_capacity(64, 1024);
        Self { entries, keys: UInt32Builder::with_capacity(rows), recent: Box::new([0; _]) }
    }

    #[inline]
    fn key(&mut self, text: &str) -> u32 {
        let hash = (text.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS);
        let recent = &mut self.recent[hash as usize];
        let entry = match self.entries.offsets_slice()[*recent as usize..] {
            [start, end, ..] => Some(&self.entries.values_slice()[start as usize..end as usize]),
            _ => None,
        };
        if entry != Some(text.as_bytes()) {
            *recent = self.entries.len() as u32;
            self.entries.append_value(text);
        }
        *recent
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        let key = self.key(text);
        self.keys.append_value(key);
    }

    pub fn repeat(&mut self, text: &str, count: usize) {
        let key = self.key(text);
        self.keys.append_value_n(key, count);
    }

    pub fn push_null(&mut self) {
        self.keys.append_null();
    }

    pub fn finish(mut self) -> ArrayRef {
        // SAFETY: `key` gives only the numbers of entries that are there.
        Arc::new(unsafe { DictionaryArray::new_unchecked(self.keys.finish(), Arc::new(self.entries.finish())) })
    }
}
