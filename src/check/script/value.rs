//! Typed numbers: how a script spells them, where they lie in a buffer, and when two are equal.

use std::cmp::Ordering;

use crate::front::glsl::reflect::{Scalar, Shape};
use crate::ir::float;
use crate::support::error::{Error, Result};

/// Each scalar type's name, and what stands before `vec` or `mat`.
const SCALARS: [(&str, &str, Scalar, u32); 11] = [
    ("float", "", Scalar::Float, 32),
    ("double", "d", Scalar::Float, 64),
    ("float16_t", "f16", Scalar::Float, 16),
    ("int", "i", Scalar::Signed, 32),
    ("int8_t", "i8", Scalar::Signed, 8),
    ("int16_t", "i16", Scalar::Signed, 16),
    ("int64_t", "i64", Scalar::Signed, 64),
    ("uint", "u", Scalar::Unsigned, 32),
    ("uint8_t", "u8", Scalar::Unsigned, 8),
    ("uint16_t", "u16", Scalar::Unsigned, 16),
    ("uint64_t", "u64", Scalar::Unsigned, 64),
];

/// A type of GLSL, such as `uint8_t` or `dmat2x3`.
pub fn parse_type(name: &str) -> Result<Shape> {
    let length = |text: &str| text.parse().ok().filter(|length| (2..=4).contains(length));
    let found = SCALARS.iter().find_map(|&(scalar_name, prefix, scalar, bits)| {
        let (columns, rows) = if name == scalar_name {
            (1, 1)
        } else if let Some(rows) = name.strip_prefix(prefix)?.strip_prefix("vec") {
            (1, length(rows)?)
        } else {
            let sides = name.strip_prefix(prefix)?.strip_prefix("mat").filter(|_| scalar == Scalar::Float)?;
            let (columns, rows) = sides.split_once('x').unwrap_or((sides, sides));
            (length(columns)?, length(rows)?)
        };
        Some(Shape { scalar, bits, rows, columns })
    });
    found.ok_or_else(|| Error::invalid(format!("`{name}` is not a type")))
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The bits of one scalar. A float in hexadecimal is its bits, and an integer may have either sign.
pub fn parse_scalar(text: &str, shape: Shape) -> Result<u64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hexadecimal = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
    let fitting = |magnitude: Option<u64>| {
        let magnitude = magnitude.filter(|&magnitude| magnitude <= mask(shape.bits))?;
        Some(magnitude.wrapping_mul(sign as u64) & mask(shape.bits))
    };
    let bits = match (shape.scalar, hexadecimal) {
        (_, Some(digits)) => fitting(u64::from_str_radix(digits.trim_end_matches(['u', 'l']), 16).ok()),
        // Going by way of a double would round twice.
        (Scalar::Float, None) if shape.bits == 32 => parse_float::<f32>(text).ok().map(|it| it.to_bits().into()),
        (Scalar::Float, None) => parse_float(text).ok().map(|number| float::encode(number, shape.bits as u8)),
        (_, None) => fitting(digits.trim_end_matches(['u', 'l']).parse().ok()),
    };
    let kind = if shape.scalar == Scalar::Float { "a float" } else { "an integer" };
    bits.ok_or_else(|| Error::invalid(format!("`{text}` is not {kind} of {} bits", shape.bits)))
}

/// C's suffix, as in `1.0f`, is allowed.
pub fn parse_float<T: std::str::FromStr>(text: &str) -> Result<T> {
    let parsed = text.parse().or_else(|_| text.trim_end_matches('f').parse());
    parsed.map_err(|_| Error::invalid(format!("`{text}` is not a number")))
}

pub fn parse_count(text: &str) -> Result<u32> {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    parsed.map_err(|_| Error::invalid(format!("`{text}` is not a whole number")))
}

/// The scalars of one or more values of a type, column by column.
pub fn parse_values(words: &[&str], shape: Shape) -> Result<Vec<u64>> {
    let count = (shape.rows * shape.columns) as usize;
    if words.is_empty() || !words.len().is_multiple_of(count) {
        return Err(Error::invalid(format!("the type takes {count} numbers at a time, and there are {}", words.len())));
    }
    words.iter().map(|word| parse_scalar(word, shape)).collect()
}

/// VkRunner's `std140` or `std430`, and `row_major` or `column_major`.
#[derive(Clone, Copy, Default)]
pub struct Packing {
    pub std140: bool,
    pub row_major: bool,
}

/// Where the scalars of an array of values lie in a buffer.
#[derive(Clone, Copy)]
pub struct Layout {
    pub shape: Shape,
    pub offset: usize,
    pub array_stride: usize,
    pub matrix_stride: usize,
    pub row_major: bool,
}

impl Layout {
    pub fn packed(shape: Shape, offset: u32, Packing { std140, row_major }: Packing) -> Self {
        let row_major = row_major && shape.columns > 1;
        let (vectors, length) = if row_major { (shape.rows, shape.columns) } else { (shape.columns, shape.rows) };
        let stride = (length.next_power_of_two() * shape.bits / 8).max(if std140 { 16 } else { 1 }) as usize;
        Self {
            shape,
            offset: offset as usize,
            array_stride: vectors as usize * stride,
            matrix_stride: stride,
            row_major,
        }
    }

    fn bytes(&self, scalar: usize) -> std::ops::Range<usize> {
        let rows = self.shape.rows as usize;
        let columns = self.shape.columns as usize;
        let size = self.shape.bits as usize / 8;
        let element = scalar / (rows * columns);
        let column = scalar / rows % columns;
        let row = scalar % rows;
        let (vector, lane) = if self.row_major && columns > 1 { (row, column) } else { (column, row) };
        let start = self.offset + element * self.array_stride + vector * self.matrix_stride + lane * size;
        start..start + size
    }

    /// The buffer must have room.
    pub fn write(&self, scalars: &[u64], buffer: &mut [u8]) {
        for (index, bits) in scalars.iter().enumerate() {
            let place = &mut buffer[self.bytes(index)];
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
    }

    /// The size of a buffer that has room for this many scalars.
    pub fn end(&self, scalars: usize) -> usize {
        scalars.checked_sub(1).map_or(self.offset, |last| self.bytes(last).end)
    }
}

/// Values, and their places in a buffer. One without values only reserves the bytes before its offset.
pub struct Patch {
    pub layout: Layout,
    pub scalars: Vec<u64>,
}

impl Patch {
    pub fn end(&self) -> usize {
        self.layout.end(self.scalars.len())
    }

    pub fn apply(&self, buffer: &mut [u8]) {
        self.layout.write(&self.scalars, buffer);
    }
}

/// How far each of four components may be off.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub amounts: [f64; 4],
    pub is_percent: bool,
}

impl Tolerance {
    pub fn allows(&self, component: usize, observed: f64, expected: f64) -> bool {
        let scale = if self.is_percent { expected.abs() / 100.0 } else { 1.0 };
        observed == expected || (observed - expected).abs() <= self.amounts[component] * scale
    }
}

pub const COMPARISONS: [&str; 7] = ["==", "~=", "!=", "<", "<=", ">", ">="];

pub struct BufferProbe {
    pub expected: Patch,
    /// One of `COMPARISONS`.
    pub comparison: &'static str,
    pub tolerance: Tolerance,
}

fn integer(bits: u64, shape: Shape) -> i128 {
    let unused = 64 - shape.bits;
    if shape.scalar == Scalar::Signed { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
}

fn display(bits: u64, shape: Shape) -> String {
    match (shape.scalar, shape.bits) {
        (Scalar::Float, 32) => format!("{:?}", f32::from_bits(bits as u32)),
        (Scalar::Float, size) => format!("{:?}", float::decode(bits, size as u8)),
        _ => integer(bits, shape).to_string(),
    }
}

impl BufferProbe {
    fn holds(&self, component: usize, observed: u64, expected: u64) -> bool {
        let shape = self.expected.layout.shape;
        let order = if shape.scalar == Scalar::Float {
            let [observed, expected] = [observed, expected].map(|bits| float::decode(bits, shape.bits as u8));
            if self.comparison == "~=" {
                return self.tolerance.allows(component, observed, expected);
            }
            observed.partial_cmp(&expected)
        } else {
            Some(integer(observed, shape).cmp(&integer(expected, shape)))
        };
        match order {
            Some(Ordering::Less) => matches!(self.comparison, "<" | "<=" | "!="),
            Some(Ordering::Equal) => matches!(self.comparison, "==" | "~=" | "<=" | ">="),
            Some(Ordering::Greater) => matches!(self.comparison, ">" | ">=" | "!="),
            None => self.comparison == "!=",
        }
    }

    pub fn check(&self, buffer: &[u8]) -> Result<()> {
        let Patch { layout, scalars } = &self.expected;
        if self.expected.end() > buffer.len() {
            return Err(Error::invalid(format!("the probe reads past the buffer's {} bytes", buffer.len())));
        }
        for (index, &expected) in scalars.iter().enumerate() {
            let observed = buffer[layout.bytes(index)].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            if !self.holds(index % layout.shape.rows as usize, observed, expected) {
                let [expected, observed] = [expected, observed].map(|bits| display(bits, layout.shape));
                let byte = layout.bytes(index).start;
                let comparison = self.comparison;
                return Err(Error::invalid(format!(
                    "at byte {byte}, expected {comparison} {expected}, observed {observed}"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_read_as_their_type() {
        let read = |name, text| parse_scalar(text, parse_type(name).unwrap()).ok();
        assert_eq!(read("ivec2", "-0x40000000"), Some(0xc000_0000));
        assert_eq!(read("int8_t", "-1"), Some(0xff));
        assert_eq!(read("float", "0x7f800000"), read("mat2", "inf"));
        assert_eq!(read("f16vec3", "1.5f"), Some(0x3e00));
        assert_eq!(read("uint64_t", "18446744073709551615"), Some(u64::MAX));
        assert_eq!([read("uint8_t", "256"), read("int", "1.5"), read("double", "x")], [None; 3]);
    }

    #[test]
    fn packings_place_scalars_as_glsl_does() {
        let starts = |name, std140, row_major| {
            let layout = Layout::packed(parse_type(name).unwrap(), 0, Packing { std140, row_major });
            [1, 2, 3, 6].map(|scalar| layout.bytes(scalar).start)
        };
        assert_eq!(starts("float", true, false), [16, 32, 48, 96]);
        assert_eq!(starts("vec3", false, true), [4, 8, 16, 32]);
        assert_eq!(starts("mat2x3", false, false), [4, 8, 16, 32]);
        assert_eq!(starts("mat2x3", false, true), [8, 16, 4, 24]);
        assert_eq!(starts("dmat2", true, false), [8, 16, 24, 48]);
    }
}
