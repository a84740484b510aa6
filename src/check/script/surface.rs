//! Rectangles of pixels, and probes of them.

use std::ops::Range;

use super::value::Tolerance;
use crate::support::error::{Error, Result};

pub type Color = [f32; 4];

/// Columns, then rows.
pub type Area = [Range<u32>; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Unorm8,
    Float32,
}

impl Format {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "GL_RGBA" | "GL_RGBA8" | "R8G8B8A8_UNORM" | "B8G8R8A8_UNORM" => Ok(Self::Unorm8),
            "GL_RGBA32F" | "R32G32B32A32_SFLOAT" => Ok(Self::Float32),
            _ => Err(Error::unsupported(format!("it needs the format {name}"))),
        }
    }

    /// What is read back after storing a colour.
    pub fn stored(self, color: Color) -> Color {
        // The cast clamps, and makes a NaN zero.
        if self == Self::Float32 {
            color
        } else {
            color.map(|channel| f32::from((channel * 255.0).round() as u8) / 255.0)
        }
    }
}

/// The window or a texture. Row 0 is where y is least: the bottom in OpenGL, and the top in Vulkan.
pub struct Surface {
    pub size: [u32; 2],
    pub format: Format,
    pixels: Vec<Color>,
}

impl Surface {
    pub fn new(size: [u32; 2], format: Format) -> Self {
        Self { size, format, pixels: vec![[0.0; 4]; (size[0] * size[1]) as usize] }
    }

    fn indices(&self, columns: Range<u32>, row: u32) -> Range<usize> {
        (row * self.size[0] + columns.start) as usize..(row * self.size[0] + columns.end) as usize
    }

    pub fn clear(&mut self, color: Color) {
        self.pixels.fill(self.format.stored(color));
    }

    pub fn fill(&mut self, columns: Range<u32>, row: u32, color: Color) {
        let indices = self.indices(columns, row);
        self.pixels[indices].fill(self.format.stored(color));
    }

    /// Each pixel's column, row and colour.
    pub fn pixels(&self) -> impl Iterator<Item = (u32, u32, Color)> {
        (0..).zip(&self.pixels).map(|(index, &color)| (index % self.size[0], index / self.size[0], color))
    }
}

pub struct PixelProbe {
    /// The corner, and the width and height unless it is one pixel.
    pub corner: [f32; 2],
    pub extent: Option<[f32; 2]>,
    /// Those are fractions of the surface.
    pub is_relative: bool,
    /// Three channels or four.
    pub expected: Vec<f32>,
    pub tolerance: Tolerance,
}

impl PixelProbe {
    pub fn area(&self, size: [u32; 2]) -> Result<Area> {
        let area = [0, 1].map(|axis| {
            let scale = if self.is_relative { size[axis] as f32 } else { 1.0 };
            // A relative 1 names the last pixel.
            let last = if self.is_relative && self.corner[axis] <= 1.0 { size[axis] - 1 } else { u32::MAX };
            let start = ((self.corner[axis] * scale) as u32).min(last);
            start..start.saturating_add(self.extent.map_or(1, |extent| (extent[axis] * scale) as u32))
        });
        if (0..2).all(|axis| self.corner[axis] >= 0.0 && !area[axis].is_empty() && area[axis].end <= size[axis]) {
            Ok(area)
        } else {
            Err(Error::invalid(format!("the probe is empty, or outside the {} by {} pixels", size[0], size[1])))
        }
    }

    pub fn check(&self, surface: &Surface) -> Result<()> {
        let [columns, rows] = self.area(surface.size)?;
        let is_wrong = |pixel: &Color| {
            let mut channels = pixel.iter().zip(&self.expected).enumerate();
            !channels.all(|(channel, (&observed, &expected))| {
                self.tolerance.allows(channel, observed.into(), expected.into())
            })
        };
        let bytes = bytemuck::cast_slice::<Color, u8>;
        for row in rows {
            let pixels = &surface.pixels[surface.indices(columns.clone(), row)];
            // Most rows are of one colour, and some scripts probe the whole window a thousand times.
            let distinct =
                if bytes(&pixels[1..]) == bytes(&pixels[..pixels.len() - 1]) { &pixels[..1] } else { pixels };
            if let Some(index) = distinct.iter().position(is_wrong) {
                let column = columns.start + index as u32;
                let expected = &self.expected;
                let observed = &pixels[index][..expected.len()];
                return Err(Error::invalid(format!(
                    "at ({column}, {row}), expected {expected:?}, observed {observed:?}"
                )));
            }
        }
        Ok(())
    }
}
