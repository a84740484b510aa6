//! A set of small numbers, of a fixed size so that dataflow over it takes linear time.

use std::ops::{BitAnd, BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits([u64; 4]);

impl Bits {
    pub const CAPACITY: usize = 256;

    /// False for a number that is too large, which the next two ignore.
    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, number: usize) {
        if let Some(word) = self.0.get_mut(number / 64) {
            *word |= 1 << (number % 64);
        }
    }

    #[inline]
    pub fn remove(&mut self, number: usize) {
        if let Some(word) = self.0.get_mut(number / 64) {
            *word &= !(1 << (number % 64));
        }
    }

    /// The least number that is not in the set.
    #[inline]
    pub fn first_absent(&self) -> Option<usize> {
        let index = self.0.iter().position(|&word| word != u64::MAX)?;
        Some(64 * index + self.0[index].trailing_ones() as usize)
    }

    /// In rising order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut index = 0;
        let mut word = self.0[0];
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let number = 64 * index + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(number)
        })
    }
}

impl BitOr for Bits {
    type Output = Bits;

    #[inline]
    fn bitor(self, other: Bits) -> Bits {
        Bits(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for Bits {
    type Output = Bits;

    #[inline]
    fn bitand(self, other: Bits) -> Bits {
        Bits(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

impl BitOrAssign for Bits {
    #[inline]
    fn bitor_assign(&mut self, other: Bits) {
        *self = *self | other;
    }
}
