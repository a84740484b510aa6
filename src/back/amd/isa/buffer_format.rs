//! The formats of typed buffer accesses, and each generation's numbers for them.

use super::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferFormat {
    /// The bits of each channel, from the lowest; 0 for one that is absent.
    pub bits: [u8; 4],
    pub numeric: Numeric,
}

/// The layouts in the order of `dfmt`, with a bit for each `Numeric` that gfx10 and gfx11 have for it.
/// Those two number the pairs that exist from 1 on.
const LAYOUTS: [([u8; 4], u8, u8); 14] = [
    ([8, 0, 0, 0], 0x3f, 0x3f),
    ([16, 0, 0, 0], 0xbf, 0xbf),
    ([8, 8, 0, 0], 0x3f, 0x3f),
    ([32, 0, 0, 0], 0xb0, 0xb0),
    ([16, 16, 0, 0], 0xbf, 0xbf),
    ([11, 11, 10, 0], 0xbf, 0x80),
    ([10, 11, 11, 0], 0xbf, 0x80),
    ([2, 10, 10, 10], 0x3f, 0x33),
    ([10, 10, 10, 2], 0x3f, 0x3f),
    ([8, 8, 8, 8], 0x3f, 0x3f),
    ([32, 32, 0, 0], 0xb0, 0xb0),
    ([16, 16, 16, 16], 0xbf, 0xbf),
    ([32, 32, 32, 0], 0xb0, 0xb0),
    ([32, 32, 32, 32], 0xb0, 0xb0),
];

fn numbered(generation: Generation) -> impl Iterator<Item = (u8, BufferFormat)> {
    use Numeric::*;
    let pairs = (1..).zip(LAYOUTS).flat_map(move |(layout, (bits, gfx10, gfx11))| {
        let existing = if generation >= Generation::Gfx1100 { gfx11 } else { gfx10 };
        let numerics = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float].into_iter();
        let numerics = numerics.filter(move |&numeric| existing >> numeric as u8 & 1 != 0);
        numerics.map(move |numeric| (layout | (numeric as u8) << 4, BufferFormat { bits, numeric }))
    });
    let unified = generation >= Generation::Gfx1010;
    pairs.zip(1..).map(move |((split, format), serial)| (if unified { serial } else { split }, format))
}

impl BufferFormat {
    /// The number for [`super::Extra::Format`].
    pub fn number(self, generation: Generation) -> Option<u8> {
        numbered(generation).find(|&(_, format)| format == self).map(|(number, _)| number)
    }

    pub fn from_number(number: u8, generation: Generation) -> Option<Self> {
        numbered(generation).find(|&(other, _)| other == number).map(|(_, format)| format)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{llvm_assemble, machines};
    use super::*;

    #[test]
    fn numbers_are_those_of_llvm() {
        // gfx1201 has the numbers of gfx1100, in another place.
        for machine in machines().filter(|machine| machine.generation < Generation::Gfx1201) {
            let mut text = String::new();
            let mut numbers = Vec::new();
            for (number, format) in numbered(machine.generation) {
                let channels = format.bits.iter().rev().filter(|&&bits| bits != 0);
                let layout: String = channels.map(|bits| format!("_{bits}")).collect();
                let numeric = format!("{:?}", format.numeric).to_uppercase();
                text += "tbuffer_load_format_x v0, off, s[0:3], 0 ";
                text += &format!("format:[BUF_DATA_FORMAT{layout},BUF_NUM_FORMAT_{numeric}]\n");
                numbers.push(number);
            }
            let Some(words) = llvm_assemble(&text, machine) else { return };
            assert_eq!(words.iter().step_by(2).map(|word| (word >> 19) as u8 & 127).collect::<Vec<_>>(), numbers);
        }
    }
}
