//! Divides a patch's domain into primitives, as the chapter on tessellation in Vulkan's specification says.

use crate::ir::{Shape, Spacing};

const MAX_LEVEL: f32 = 64.0;

pub type Point = [f32; 2];

pub struct Tessellator {
    pub domain: Shape,
    pub spacing: Spacing,
}

/// Where an edge is divided, from 0 to 1.
fn divide(level: f32, spacing: Spacing) -> Vec<f32> {
    let level = if level.is_nan() { 1.0 } else { level };
    let (level, segments) = match spacing {
        Spacing::FractionalEven => {
            let level = level.clamp(2.0, MAX_LEVEL);
            (level, (level / 2.0).ceil() as usize * 2)
        }
        Spacing::FractionalOdd => {
            let level = level.clamp(1.0, MAX_LEVEL - 1.0);
            (level, ((level - 1.0) / 2.0).ceil() as usize * 2 + 1)
        }
        _ => {
            let level = level.clamp(1.0, MAX_LEVEL).ceil();
            (level, level as usize)
        }
    };
    // The two segments beside the middle are shorter than the others.
    let lower = |index: usize| match 2 * index {
        twice if twice == segments => 0.5,
        twice if twice + 1 == segments && index > 0 => 0.5 - 0.5 / level,
        _ => index as f32 / level,
    };
    (0..=segments)
        .map(|index| if 2 * index <= segments { lower(index) } else { 1.0 - lower(segments - index) })
        .collect()
}

fn between(from: Point, to: Point, share: f32) -> Point {
    if share == 1.0 { to } else { [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share) }
}

/// Fills the gap between two rows of points that run the same way.
fn stitch(outer: &[Point], inner: &[Point], corners: &mut Vec<Point>) {
    let mut on_outer = 0;
    let mut on_inner = 0;
    while on_outer + 1 < outer.len() || on_inner + 1 < inner.len() {
        corners.extend([inner[on_inner], outer[on_outer]]);
        let is_outer_behind = (on_outer + 1) * inner.len() <= (on_inner + 1) * outer.len();
        if on_outer + 1 < outer.len() && (is_outer_behind || on_inner + 1 == inner.len()) {
            on_outer += 1;
            corners.push(outer[on_outer]);
        } else {
            on_inner += 1;
            corners.push(inner[on_inner]);
        }
    }
}

impl Tessellator {
    /// The corners of each line or triangle, one after another. Triangles turn from u towards v.
    pub fn corners(&self, outer: [f32; 4], inner: [f32; 2]) -> Vec<Point> {
        let [outer_count, inner_count] = self.domain.levels().map(usize::from);
        let levels = &outer[..outer_count];
        if !levels.iter().all(|&level| level > 0.0) {
            return Vec::new();
        } else if self.domain == Shape::Lines {
            let rows = divide(outer[0], Spacing::Equal);
            let columns = divide(outer[1], self.spacing);
            let segments = |&v: &f32| columns.windows(2).flat_map(move |ends| [[ends[0], v], [ends[1], v]]);
            return rows[..rows.len() - 1].iter().flat_map(segments).collect();
        }
        let outer = Vec::from_iter(levels.iter().map(|&level| divide(level, self.spacing)));
        let is_whole = |level: &f32| divide(*level, self.spacing).len() == 2;
        if levels.iter().chain(&inner[..inner_count]).all(is_whole) {
            let square = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
            return square[..if self.domain == Shape::Triangles { 3 } else { 6 }].to_vec();
        }
        // Where any level is more than 1, an inner one is so too.
        let inner = inner.map(|level| divide(level.max(1f32.next_up()), self.spacing));
        if self.domain == Shape::Triangles { triangles(&outer, &inner[0]) } else { quads(&outer, &inner) }
    }
}

/// `outer` has the edges where u, v and w are zero. Inside them are rings, each a smaller triangle.
fn triangles(outer: &[Vec<f32>], inner: &[f32]) -> Vec<Point> {
    let ring = |inset: f32, side: usize, shares: &mut dyn Iterator<Item = f32>| {
        let near = inset * 2.0 / 3.0;
        let far = 1.0 - 2.0 * near;
        let corners = if inset == 0.5 { [[1.0 / 3.0; 2]; 3] } else { [[near, far], [near, near], [far, near]] };
        Vec::from_iter(shares.map(|share| between(corners[side], corners[(side + 1) % 3], share)))
    };
    let segments = inner.len() - 1;
    let mut corners = Vec::new();
    let mut sides = [0, 1, 2].map(|side| ring(0.0, side, &mut outer[side].iter().copied()));
    for depth in 1..=segments / 2 {
        let stretch = &inner[depth..=segments - depth];
        let length = (stretch[stretch.len() - 1] - stretch[0]).max(f32::MIN_POSITIVE);
        for (side, points) in sides.iter_mut().enumerate() {
            let next = ring(inner[depth], side, &mut stretch.iter().map(|at| (at - stretch[0]) / length));
            stitch(points, &next, &mut corners);
            *points = next;
        }
    }
    corners.extend(sides.iter().map(|side| side[0]).filter(|_| segments % 2 == 1));
    corners
}

/// `outer` has the edges where u is 0, v is 0, u is 1 and v is 1. Inside them is a grid.
fn quads(outer: &[Vec<f32>], inner: &[Vec<f32>; 2]) -> Vec<Point> {
    let [columns, rows] = inner.each_ref().map(|all| &all[1..all.len() - 1]);
    let mut corners = Vec::new();
    for (u, v) in columns.windows(2).flat_map(|u| rows.windows(2).map(move |v| (u, v))) {
        corners.extend([[u[0], v[0]], [u[1], v[0]], [u[0], v[1]], [u[0], v[1]], [u[1], v[0]], [u[1], v[1]]]);
    }
    for (side, edge) in outer.iter().enumerate() {
        let (along, across) = if side % 2 == 0 { (rows, columns) } else { (columns, rows) };
        let row = |places: &[f32], fixed: f32| {
            let mut points =
                Vec::from_iter(places.iter().map(|&at| if side % 2 == 0 { [fixed, at] } else { [at, fixed] }));
            if side % 3 == 0 {
                points.reverse();
            }
            points
        };
        let [outside, inside] = if side < 2 { [0.0, across[0]] } else { [1.0, across[across.len() - 1]] };
        stitch(&row(edge, outside), &row(along, inside), &mut corners);
    }
    corners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn areas(corners: &[Point]) -> Vec<f32> {
        let area = |[a, b, c]: &[Point; 3]| ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2.0;
        corners.as_chunks().0.iter().map(area).collect()
    }

    #[test]
    fn triangles_fill_the_domain_and_all_turn_one_way() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (domain, whole) = if rng.bool() { (Shape::Triangles, 0.5) } else { (Shape::Quads, 1.0) };
            let spacing = Spacing::ALL[rng.usize(1..4)];
            let [a, b, c, d, e, f] = [0; 6].map(|_| 0.1 + 9.0 * rng.f32() * rng.f32());
            let areas = areas(&Tessellator { domain, spacing }.corners([a, b, c, d], [e, f]));
            assert!(areas.iter().all(|&area| area > -1e-6), "{domain:?} {spacing:?}");
            assert!((areas.iter().sum::<f32>() - whole).abs() < 1e-4, "{domain:?} {spacing:?}");
        }
    }

    /// With all levels at n, a quad has 2n² triangles, and a triangle 3n² / 2 rounded down.
    #[test]
    fn equal_levels_give_the_known_counts() {
        for level in 1..10 {
            let count = |domain| {
                Tessellator { domain, spacing: Spacing::Equal }.corners([level as f32; 4], [level as f32; 2]).len()
            };
            assert_eq!(
                [Shape::Quads, Shape::Triangles, Shape::Lines].map(count),
                [6 * level * level, 3 * level * level / 2 * 3, 2 * level * level]
            );
        }
    }
}
