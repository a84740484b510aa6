//! The `[vertex data]` and `[indices]` sections.

use super::at_line;
use super::value::{parse_count, parse_scalar, parse_type};
use crate::check::launch::Vertex;
use crate::front::glsl::reflect::{Scalar, Shape, Varying};
use crate::front::shader_test::{Content, Script};
use crate::ir::{Slot, float};
use crate::support::error::{Error, Result};

/// One attribute, or one column of a matrix.
struct Column<'a> {
    /// A name, or a location.
    attribute: &'a str,
    /// Its place among the vectors of an array or matrix: the element, and the column.
    vector: [u32; 2],
    /// How the script writes it.
    shape: Shape,
    /// What an integer is divided by to become a float, if it does.
    divisor: Option<f32>,
    /// Blue comes before red.
    is_reversed: bool,
}

#[derive(Default)]
pub struct VertexData<'a> {
    columns: Vec<Column<'a>>,
    /// For each vertex and column, the words that the shader gets.
    rows: Vec<Vec<Vec<u32>>>,
    pub indices: Vec<u32>,
}

/// The components that a format lacks.
pub fn default_attribute(shape: Option<Shape>) -> [u32; 4] {
    let is_integer = shape.is_some_and(|shape| shape.scalar != Scalar::Float);
    [0, 0, 0, if is_integer { 1 } else { 1f32.to_bits() }]
}

impl<'a> Column<'a> {
    /// `0/R32G32_SFLOAT`, `vertex/float/2` or `weights[1]/float/mat3/2`.
    fn parse(header: &'a str) -> Result<Self> {
        let parts: Vec<&str> = header.split('/').collect();
        let (attribute, element) =
            parts[0].strip_suffix(']').and_then(|it| it.split_once('[')).unwrap_or((parts[0], "0"));
        let vector = [parse_count(element)?, parts.get(3).map_or(Ok(0), |column| parse_count(column))?];
        let (shape, divisor) = match parts[1..] {
            [format] => vulkan_format(format)
                .ok_or_else(|| Error::unsupported(format!("it needs the vertex format {format}")))?,
            [stored, seen] | [stored, seen, _] => opengl_format(stored, seen)?,
            _ => return Err(Error::invalid(format!("`{header}` is not an attribute and its format"))),
        };
        Ok(Self { attribute, vector, shape, divisor, is_reversed: parts[1].starts_with('B') })
    }

    fn words(&self, texts: &[&str]) -> Result<Vec<u32>> {
        let Shape { scalar, bits: size, .. } = self.shape;
        let mut words = Vec::new();
        for text in texts {
            let bits = parse_scalar(text, self.shape)?;
            let integer =
                if scalar == Scalar::Signed { (bits << (64 - size)) as i64 >> (64 - size) } else { bits as i64 };
            match (self.divisor, scalar, size) {
                (.., 64) => words.extend([bits as u32, (bits >> 32) as u32]),
                (_, Scalar::Float, 16) => words.push((float::decode(bits, 16) as f32).to_bits()),
                (Some(1.0), ..) => words.push((integer as f32).to_bits()),
                (Some(divisor), ..) => words.push((integer as f32 / divisor).max(-1.0).to_bits()),
                (None, ..) => words.push(integer as u32),
            }
        }
        if self.is_reversed && words.len() > 2 {
            words.swap(0, 2);
        }
        Ok(words)
    }
}

/// The formats whose channels have one size, in whole bytes.
fn vulkan_format(name: &str) -> Option<(Shape, Option<f32>)> {
    let (channels, numeric) = name.split_once('_')?;
    let sizes: Vec<u32> =
        channels.split(['R', 'G', 'B', 'A']).skip(1).map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let bits =
        sizes.first().copied().filter(|bits| [8, 16, 32, 64].contains(bits) && sizes.iter().all(|it| it == bits))?;
    let largest = |bits: u32| Some(2f32.powi(bits as i32) - 1.0);
    let (scalar, divisor) = match numeric {
        "SFLOAT" if bits > 8 => (Scalar::Float, None),
        "SINT" => (Scalar::Signed, None),
        "UINT" => (Scalar::Unsigned, None),
        "SSCALED" => (Scalar::Signed, Some(1.0)),
        "USCALED" => (Scalar::Unsigned, Some(1.0)),
        "SNORM" => (Scalar::Signed, largest(bits - 1)),
        "UNORM" => (Scalar::Unsigned, largest(bits)),
        _ => return None,
    };
    Some((Shape { scalar, bits, rows: sizes.len() as u32, columns: 1 }, divisor))
}

/// `seen` is the type in the shader, or just a number of components.
fn opengl_format(stored: &str, seen: &str) -> Result<(Shape, Option<f32>)> {
    let stored = parse_type(match stored {
        "byte" => "int8_t",
        "ubyte" => "uint8_t",
        "short" => "int16_t",
        "ushort" => "uint16_t",
        "half" => "float16_t",
        other => other,
    })?;
    let seen = if let Ok(rows @ 1..=4) = seen.parse() { Shape { rows, ..stored } } else { parse_type(seen)? };
    let becomes_float = seen.scalar == Scalar::Float && stored.scalar != Scalar::Float;
    Ok((Shape { rows: seen.rows, ..stored }, becomes_float.then_some(1.0)))
}

impl<'a> VertexData<'a> {
    pub fn read(script: &Script<'a>) -> Result<Self> {
        let mut data = Self::default();
        let mut lines = script.lines(Content::VertexData);
        if let Some((line, header)) = lines.next() {
            data.columns =
                header.split_whitespace().map(Column::parse).collect::<Result<_>>().map_err(at_line(line))?;
        }
        for (line, text) in lines {
            data.rows.push(data.row(text).map_err(at_line(line))?);
        }
        for (line, text) in script.lines(Content::Indices) {
            for word in text.split_whitespace() {
                data.indices.push(parse_count(word).map_err(at_line(line))?);
            }
        }
        Ok(data)
    }

    fn row(&self, text: &str) -> Result<Vec<Vec<u32>>> {
        let mut words = text.split_whitespace();
        let column = |column: &Column| {
            let own: Vec<&str> = words.by_ref().take(column.shape.rows as usize).collect();
            if own.len() < column.shape.rows as usize {
                return Err(Error::invalid(format!("the vertex lacks numbers for `{}`", column.attribute)));
            }
            column.words(&own)
        };
        self.columns.iter().map(column).collect()
    }

    /// Puts one row into a vertex. A script without vertex data may draw any number of vertices.
    pub fn fill(&self, row: u32, inputs: &[Varying], vertex: &mut Vertex) -> Result<()> {
        let missing = || Error::invalid(format!("it draws vertex {row}, and [vertex data] has {}", self.rows.len()));
        for (index, column) in self.columns.iter().enumerate() {
            let words = &self.rows.get(row as usize).ok_or_else(missing)?[index];
            let input = inputs.iter().find(|input| input.name == column.attribute);
            let Some(start) = input.map(|input| input.location).or(column.attribute.parse().ok()) else { continue };
            let columns = input.and_then(|input| input.shape).map_or(1, |shape| shape.columns);
            let [element, matrix_column] = column.vector.map(u64::from);
            let first =
                u64::from(start) + (element * u64::from(columns) + matrix_column) * words.len().div_ceil(4) as u64;
            for (location, words) in (first..Slot::GENERIC.into()).zip(words.chunks(4)) {
                let default = default_attribute(Some(column.shape).filter(|_| column.divisor.is_none()));
                vertex.entry(location as u8).or_insert(default)[..words.len()].copy_from_slice(words);
            }
        }
        Ok(())
    }
}
