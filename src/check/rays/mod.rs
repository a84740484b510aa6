//! The hardware's intersection unit, for the interpreter and the emulator alike. [`scene`] builds what it reads.
pub mod scene;

use super::memory::AddressSpace;
use crate::ir::ray::node;

type Vector = [f64; 3];

fn difference(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

fn cross(a: Vector, b: Vector) -> Vector {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}

fn dot(a: Vector, b: Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn vector_at(dwords: &[u32], first: usize) -> Vector {
    [0, 1, 2].map(|axis| f32::from_bits(dwords[first + axis]).into())
}

struct Ray {
    extent: f64,
    origin: Vector,
    direction: Vector,
    inverse: Vector,
}

impl Ray {
    /// The distance at which it enters a box, which is negative if it starts inside.
    fn entry(&self, least: Vector, greatest: Vector) -> Option<f64> {
        let mut near = f64::NEG_INFINITY;
        let mut far = f64::INFINITY;
        for axis in 0..3 {
            let [first, second] = [least, greatest].map(|side| (side[axis] - self.origin[axis]) * self.inverse[axis]);
            near = near.max(first.min(second));
            far = far.min(first.max(second));
        }
        // A child that is not there has NaN for its bounds.
        (!least[0].is_nan() && far >= near.max(0.0) && near <= self.extent).then_some(near)
    }

    fn children(&self, dwords: &[u32]) -> [u32; 4] {
        let entered = (0..4).filter_map(|child| {
            let bounds = node::BOUNDS as usize / 4 + 6 * child;
            Some((self.entry(vector_at(dwords, bounds), vector_at(dwords, bounds + 3))?, dwords[child]))
        });
        let mut entered = Vec::from_iter(entered);
        entered.sort_by(|a, b| a.0.total_cmp(&b.0));
        std::array::from_fn(|rank| entered.get(rank).map_or(node::NONE, |&(_, id)| id))
    }

    /// By Cramer's rule. The determinant is positive where the ray meets the front.
    fn triangle(&self, dwords: &[u32]) -> [u32; 4] {
        let [first, second, third] = [0, 3, 6].map(|at| vector_at(dwords, at));
        let edges = [second, third].map(|corner| difference(corner, first));
        let start = difference(self.origin, first);
        let across = cross(self.direction, edges[1]);
        let along = cross(start, edges[0]);
        let determinant = dot(edges[0], across);
        let numerators = [dot(edges[1], along), dot(start, across), dot(self.direction, along)];
        let [distance, i, j] = numerators.map(|numerator| numerator / determinant);
        let is_hit = distance >= 0.0 && distance.is_finite() && i >= 0.0 && j >= 0.0 && i + j <= 1.0;
        let miss = [f64::INFINITY, 1.0, 0.0, 0.0];
        let answer = if is_hit { [numerators[0], determinant, numerators[1], numerators[2]] } else { miss };
        answer.map(|number| (number as f32).to_bits())
    }
}

/// What the hardware says about a node. `operands` are the dwords of [`crate::ir::Op::Intersect`]'s.
///
/// There is no answer for a kind that only shaders understand, and an error for a node that is not in memory.
pub fn intersect(memory: &AddressSpace, operands: [u32; 12]) -> Result<Option<[u32; 4]>, &'static str> {
    let name = u64::from(operands[1]) << 32 | u64::from(operands[0]);
    let dwords = |count: usize| {
        let bytes = memory.bytes((name & !u64::from(node::KIND_BITS)) << 3).get(..4 * count);
        bytes.map(bytemuck::pod_collect_to_vec::<u8, u32>).ok_or("a ray meets a node that is not in memory")
    };
    let ray = Ray {
        extent: f32::from_bits(operands[2]).into(),
        origin: vector_at(&operands, 3),
        direction: vector_at(&operands, 6),
        inverse: vector_at(&operands, 9),
    };
    Ok(match operands[0] & node::KIND_BITS {
        node::TRIANGLE => Some(ray.triangle(&dwords(16)?)),
        node::BOX => Some(ray.children(&dwords(32)?)),
        _ => None,
    })
}
