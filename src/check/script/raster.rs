//! Which pixels a triangle covers, and what the hardware would tell their fragments.

use std::ops::Range;

use super::surface::Area;
use crate::check::launch::Fragment;
use crate::support::error::{Error, Result};

/// Vertices snap to this fraction of a pixel, so that triangles with a common edge share no pixel and miss none.
const SUBPIXELS: i64 = 256;
/// Beyond this many pixels from the origin, a triangle would need clipping.
const GUARD_BAND: f64 = (1 << 20) as f64;

/// A set of quads.
pub struct Region {
    width: u32,
    quads: Vec<bool>,
}

impl Region {
    /// The quads that the areas touch.
    pub fn of(size: [u32; 2], areas: impl Iterator<Item = Area>) -> Self {
        let [width, height] = size.map(|side| side.div_ceil(2));
        let mut quads = vec![false; (width * height) as usize];
        for [columns, rows] in areas.map(|area| area.map(|range| range.start / 2..range.end.div_ceil(2))) {
            for start in rows.map(|row| row * width) {
                quads[(start + columns.start) as usize..(start + columns.end) as usize].fill(true);
            }
        }
        Self { width, quads }
    }

    pub fn has(&self, [x, y]: [u32; 2]) -> bool {
        self.quads[(y / 2 * self.width + x / 2) as usize]
    }
}

/// A triangle in the window.
pub struct Primitive {
    size: [u32; 2],
    corners: [[i64; 2]; 3],
    depths: [f64; 3],
    inverse_w: [f64; 3],
    /// Twice the area, positive if the corners turn from x towards y.
    pub area: i64,
    /// For each plane that clips it, how far inside each corner is.
    pub distances: Vec<[f64; 3]>,
}

impl Primitive {
    /// `near` is the z of the near plane: -1 in OpenGL and 0 in Vulkan. A triangle without area gives `None`.
    pub fn new(positions: [[f32; 4]; 3], size: [u32; 2], near: f64) -> Result<Option<Self>> {
        let positions = positions.map(|position| position.map(f64::from));
        if positions.iter().all(|position| position[3] <= 0.0) {
            return Ok(None);
        }
        let pixels = positions.map(|it| [0, 1].map(|axis| (it[axis] / it[3] + 1.0) / 2.0 * f64::from(size[axis])));
        if positions.as_flattened().iter().any(|number| number.is_nan()) {
            return Ok(None);
        } else if positions.iter().any(|it| it[3] <= 0.0)
            || pixels.as_flattened().iter().any(|it| it.abs() > GUARD_BAND)
        {
            return Err(Error::unsupported("it needs a triangle clipped"));
        }
        let corners = pixels.map(|corner| corner.map(|pixels| (pixels * SUBPIXELS as f64).round() as i64));
        let depths = positions.map(|[_, _, z, w]| (z / w - near) / (1.0 - near));
        let mut primitive =
            Self { size, corners, depths, inverse_w: positions.map(|it| 1.0 / it[3]), area: 0, distances: Vec::new() };
        let [a, b, c] = corners;
        primitive.area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        Ok((primitive.area != 0).then_some(primitive))
    }

    /// A corner's weight at a pixel's centre, times the area's size, is `[0] * x + [1] * y + [2]`.
    fn edge(&self, corner: usize) -> [i64; 3] {
        let [from, to] = [1, 2].map(|step| self.corners[(corner + step) % 3]);
        let [a, b] = [from[1] - to[1], to[0] - from[0]].map(|slope| slope * self.area.signum());
        [a * SUBPIXELS, b * SUBPIXELS, a * (SUBPIXELS / 2 - from[0]) + b * (SUBPIXELS / 2 - from[1])]
    }

    pub fn is_unclipped(&self) -> bool {
        let is_inside = self.distances.as_flattened().iter().all(|&distance| distance >= 0.0);
        is_inside && self.depths.iter().all(|depth| (0.0..=1.0).contains(depth))
    }

    /// The rows that it may cover.
    pub fn rows(&self) -> Range<u32> {
        let rows = self.corners.map(|corner| corner[1].div_euclid(SUBPIXELS));
        let [low, high] = [rows[0].min(rows[1]).min(rows[2]), rows[0].max(rows[1]).max(rows[2]) + 1];
        low.clamp(0, self.size[1].into()) as u32..high.clamp(0, self.size[1].into()) as u32
    }

    /// The columns that it covers in a row. A centre on an edge belongs to the side where x, or else y, is greater.
    pub fn span(&self, row: u32) -> Range<u32> {
        let mut start = 0;
        let mut end = if row < self.size[1] { self.size[0].into() } else { 0 };
        for [a, b, c] in [0, 1, 2].map(|corner| self.edge(corner)) {
            let rest = b * i64::from(row) + c - i64::from(a < 0 || (a == 0 && b < 0));
            match a.signum() {
                1 => start = start.max(-rest.div_euclid(a)),
                -1 => end = end.min(rest.div_euclid(-a) + 1),
                _ if rest < 0 => end = 0,
                _ => {}
            }
        }
        if start < end { start as u32..end as u32 } else { 0..0 }
    }

    /// `is_inside` says whether the pixel is in its row's span. One that isn't gets a helper.
    pub fn fragment(&self, [x, y]: [u32; 2], is_inside: bool) -> Fragment {
        let weight = |[a, b, c]: [i64; 3]| (a * i64::from(x) + b * i64::from(y) + c) as f64 / self.area.abs() as f64;
        let linear = [0, 1, 2].map(|corner| weight(self.edge(corner)));
        let blend =
            |[first, second, third]: [f64; 3]| first + linear[1] * (second - first) + linear[2] * (third - first);
        let depth = blend(self.depths);
        let w = 1.0 / blend(self.inverse_w);
        let is_kept =
            self.distances.iter().all(|it| blend([0, 1, 2].map(|corner| it[corner] * self.inverse_w[corner])) >= 0.0);
        Fragment {
            coverage: u32::from(is_inside && is_kept && (0.0..=1.0).contains(&depth)),
            sample: 0,
            frag_coord: [x as f32 + 0.5, y as f32 + 0.5, depth as f32, w as f32],
            perspective: [[1, 2].map(|corner| (linear[corner] * self.inverse_w[corner] * w) as f32); 3],
            linear: [[1, 2].map(|corner| linear[corner] as f32); 3],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triangles_around_a_point_cover_each_pixel_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            // On this grid many edges pass through the centres of pixels.
            let [x, y] = [0; 2].map(|_| rng.i8(-7..8) as f32 / 8.0);
            let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];
            let mut counts = [[0; 8]; 8];
            for side in 0..4 {
                let mut positions = [[x, y], corners[side], corners[(side + 1) % 4]].map(|[x, y]| [x, y, 0.0, 1.0]);
                rng.shuffle(&mut positions);
                let triangle = Primitive::new(positions, [8, 8], 0.0).unwrap().unwrap();
                for row in triangle.rows() {
                    triangle.span(row).for_each(|column| counts[row as usize][column as usize] += 1);
                }
            }
            assert_eq!(counts, [[1; 8]; 8], "around {x}, {y}");
        }
    }
}
