//! Cooperative matrices, of 16 by 16 elements that the lanes of a wave hold together.
//!
//! Lane `n` holds elements of one *line*: row `n % 16` of the left factor, or that column of the right factor and of a
//! sum. Which ones is for the [`Layout`] to say.

use super::Type;
use super::packed::{named, packed};

pub const SIDE: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Left,
    Right,
    Sum,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Those of a wave: 32 or 64.
    pub lanes: u8,
    /// Whether each lane has a whole line of a factor. If not, the lanes of a line share it out.
    pub repeats_factors: bool,
}

impl Layout {
    /// The elements that each lane holds.
    pub fn length(self, usage: Use) -> u8 {
        if self.repeats_factors && usage != Use::Sum { SIDE as u8 } else { (SIDE * SIDE / u32::from(self.lanes)) as u8 }
    }

    /// How far along its line a lane's first element is, for each bit of `lane / 16`, and how far each is from the next.
    pub fn steps(self, usage: Use) -> ([u32; 2], u32) {
        match (self.repeats_factors, usage) {
            (true, Use::Sum) => ([1, 2], u32::from(self.lanes) / SIDE),
            (true, _) => ([0, 0], 1),
            (false, _) => ([8, 4], 1),
        }
    }

    /// How far along its line an element of a lane is.
    pub fn place(self, usage: Use, lane: u32, element: u32) -> u32 {
        let ([low, high], step) = self.steps(usage);
        let group = lane / SIDE;
        (group & 1) * low + (group >> 1) * high + element * step
    }
}

named! {
    /// Those of a sum. The factors of floats are halves, and those of integers are bytes.
    pub enum Elements {
        Float "float",
        Half "half",
        Integer "integer",
    }
}

packed! {
    /// The immediate of `matrix_multiply`. Floats are added up exactly enough, and rounded once.
    pub struct Matrices {
        elements: Elements = 2,
        wave64: bool = 1,
        repeats_factors: bool = 1,
        signed_left: bool = 1,
        signed_right: bool = 1,
        saturates: bool = 1,
    }
}

impl Matrices {
    pub fn layout(self) -> Layout {
        Layout { lanes: if self.wave64 { 64 } else { 32 }, repeats_factors: self.repeats_factors }
    }

    /// The bits of an element of a factor, and of a sum.
    pub fn bits(self) -> [u8; 2] {
        match self.elements {
            Elements::Float => [16, 32],
            Elements::Half => [16, 16],
            Elements::Integer => [8, 32],
        }
    }

    /// Those of a factor and of a sum. Elements are packed into dwords, except a sum's beside repeated factors.
    pub fn types(self) -> [Type; 2] {
        let [factor_bits, sum_bits] = self.bits();
        let packed = |usage, bits: u8| Type::new(32, self.layout().length(usage) / (32 / bits));
        let apart = Type::new(sum_bits, self.layout().length(Use::Sum));
        [packed(Use::Left, factor_bits), if self.repeats_factors { apart } else { packed(Use::Sum, sum_bits) }]
    }
}
