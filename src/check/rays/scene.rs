//! Small scenes, and the acceleration structures that RADV would make of them.

use fastrand::Rng;

use crate::check::memory::AddressSpace;
use crate::ir::ray::node;

/// A tree with this many levels makes a walk put off more nodes than its stack holds.
const DEEP_LEVELS: usize = 24;
/// Bounds that every ray starts in. A child with them comes before all others.
const EVERYWHERE: Bounds = [[-1e6; 3], [1e6; 3]];

type Point = [f32; 3];
type Bounds = [Point; 2];
/// Three rows. The last column is the translation.
pub type Transform = [[f32; 4]; 3];

#[derive(Clone, Copy, Debug)]
pub enum Figure {
    Triangle([Point; 3]),
    Procedural(Bounds),
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub figure: Figure,
    pub geometry: u32,
    pub is_opaque: bool,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub object_to_world: Transform,
    pub world_to_object: Transform,
    pub custom_index: u32,
    pub mask: u8,
    pub table_offset: u32,
    /// Those of [`node`] for an instance.
    pub flags: u32,
    /// By the primitive's index.
    pub leaves: Vec<Leaf>,
    /// Whether its tree is a chain of boxes, and not balanced.
    pub is_deep: bool,
}

#[derive(Clone, Debug)]
pub struct Scene {
    pub instances: Vec<Instance>,
}

/// A scene in memory.
pub struct Structure {
    pub address: u64,
    /// For each triangle, the address of its instance's node, and its own id.
    pub triangles: Vec<(u64, u32)>,
}

pub fn transformed(transform: &Transform, [x, y, z]: Point, w: f32) -> Point {
    transform.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3] * w)
}

fn point(rng: &mut Rng, reach: f32) -> Point {
    [0; 3].map(|_| reach * (2.0 * rng.f32() - 1.0))
}

fn bounds_of(points: impl Iterator<Item = Point>) -> Bounds {
    let grow = |[least, greatest]: Bounds, point: Point| {
        [[0, 1, 2].map(|axis| least[axis].min(point[axis])), [0, 1, 2].map(|axis| greatest[axis].max(point[axis]))]
    };
    points.fold([[f32::INFINITY; 3], [f32::NEG_INFINITY; 3]], grow)
}

impl Leaf {
    fn random(rng: &mut Rng, is_procedural: bool) -> Self {
        let corners = [0; 3].map(|_| point(rng, 12.0));
        let figure =
            if is_procedural { Figure::Procedural(bounds_of(corners.into_iter())) } else { Figure::Triangle(corners) };
        Self { figure, geometry: rng.u32(..3), is_opaque: rng.bool() }
    }
}

impl Instance {
    /// It swaps the axes round, scales them by powers of two and moves them, which has an exact inverse.
    fn random(rng: &mut Rng, leaves: usize, is_procedural: bool) -> Self {
        let mut object_to_world = Transform::default();
        let mut world_to_object = Transform::default();
        let turn = rng.usize(..3);
        for world in 0..3 {
            let object = (world + turn) % 3;
            let scale = [1.0, -1.0, 2.0, 0.5][rng.usize(..4)];
            let shift = f32::from(rng.i8(-8..8)) / 4.0;
            object_to_world[world][object] = scale;
            object_to_world[world][3] = shift;
            world_to_object[object][world] = 1.0 / scale;
            world_to_object[object][3] = -shift / scale;
        }
        let opacity = [node::MAY_BE_OPAQUE, node::MAY_BE_OPAQUE, node::MAY_BE_OPAQUE | node::OPAQUE, 0][rng.usize(..4)];
        Self {
            object_to_world,
            world_to_object,
            custom_index: rng.u32(..4),
            mask: if rng.u32(..4) == 0 { 1 << rng.u8(..8) } else { u8::MAX },
            table_offset: rng.u32(..4),
            flags: opacity | rng.u32(..) & (node::TWO_SIDED | node::FLIPPED),
            leaves: (0..leaves).map(|_| Leaf::random(rng, is_procedural)).collect(),
            is_deep: leaves > DEEP_LEVELS,
        }
    }

    fn dwords(&self, index: u32, tree: u64) -> Vec<u32> {
        let name = tree >> 3;
        let mut dwords = vec![name as u32, (name >> 32) as u32];
        dwords.extend([self.custom_index | u32::from(self.mask) << 24, self.table_offset | self.flags]);
        dwords.extend(self.world_to_object.as_flattened().iter().map(|number| number.to_bits()));
        dwords.extend([index, 0, 0, 0]);
        dwords.extend(self.object_to_world.as_flattened().iter().map(|number| number.to_bits()));
        dwords
    }
}

#[derive(Clone, Copy)]
struct Child {
    id: u32,
    bounds: Bounds,
}

/// A tree that is being written. It starts with room for its root.
struct Tree {
    dwords: Vec<u32>,
    /// For each 64 bytes.
    parents: Vec<u32>,
}

impl Tree {
    fn new() -> Self {
        Self { dwords: vec![0; 32], parents: vec![node::NONE; 2] }
    }

    fn add(&mut self, kind: u32, dwords: &[u32], bounds: Bounds) -> Child {
        let id = self.dwords.len() as u32 / 2 + kind;
        self.dwords.extend(dwords);
        self.parents.resize(self.dwords.len().div_ceil(16), node::NONE);
        self.dwords.resize(16 * self.parents.len(), 0);
        Child { id, bounds }
    }

    fn add_leaf(&mut self, primitive: u32, leaf: &Leaf) -> Child {
        let indices = [primitive, leaf.geometry | if leaf.is_opaque { node::OPAQUE } else { 0 }];
        match leaf.figure {
            Figure::Procedural(bounds) => self.add(node::PROCEDURAL, &indices, bounds),
            Figure::Triangle(corners) => {
                let mut dwords = bytemuck::cast_slice(&corners).to_vec();
                dwords.resize(node::TRIANGLE_INDICES as usize / 4, 0);
                dwords.extend(indices);
                self.add(node::TRIANGLE, &dwords, bounds_of(corners.into_iter()))
            }
        }
    }

    /// Makes the box with this id the parent of up to four nodes, and gives its bounds.
    fn fill_box(&mut self, id: u32, children: &[Child]) -> Bounds {
        let dwords = &mut self.dwords[2 * (id - node::BOX) as usize..];
        for slot in 0..4 {
            let child = children.get(slot).copied().unwrap_or(Child { id: node::NONE, bounds: [[f32::NAN; 3]; 2] });
            dwords[slot] = child.id;
            dwords[node::BOUNDS as usize / 4 + 6 * slot..][..6].copy_from_slice(bytemuck::cast_slice(&child.bounds));
        }
        children.iter().for_each(|child| self.parents[child.id as usize / 8] = id);
        bounds_of(children.iter().flat_map(|child| child.bounds))
    }

    fn add_box(&mut self, children: &[Child]) -> Child {
        let id = self.add(node::BOX, &[0; 32], EVERYWHERE).id;
        Child { id, bounds: self.fill_box(id, children) }
    }

    /// Puts boxes over the nodes, up to the root, and gives the bounds of that.
    fn join(&mut self, mut nodes: Vec<Child>, is_deep: bool) -> Bounds {
        while nodes.len() > 4 {
            if is_deep {
                let wide = |child: Child| Child { bounds: EVERYWHERE.map(|it| it.map(|it| it / 2.0)), ..child };
                let deepest = Vec::from_iter(nodes.drain(..4));
                let children = [deepest[0], wide(deepest[1]), wide(deepest[2]), wide(deepest[3])];
                nodes.insert(0, Child { bounds: EVERYWHERE, ..self.add_box(&children) });
            } else {
                nodes = nodes.chunks(4).map(|children| self.add_box(children)).collect();
            }
        }
        self.fill_box(node::ROOT, &nodes)
    }

    /// Gives the address of the structure, and that of the tree in it.
    fn store(self, memory: &mut AddressSpace) -> [u64; 2] {
        let start = (32 + self.parents.len()).next_multiple_of(16);
        let mut dwords = vec![0; start - self.parents.len()];
        dwords[0] = 4 * start as u32;
        dwords.extend(self.parents.iter().rev().chain(&self.dwords));
        let address = memory.allocate(bytemuck::cast_slice(&dwords).to_vec(), false);
        [address, address + 4 * start as u64]
    }
}

impl Scene {
    /// Its figures are large and close to the origin, so that most rays from there meet some.
    pub fn random(rng: &mut Rng) -> Self {
        let first = if rng.u32(..4) == 0 { 3 * DEEP_LEVELS + 1 } else { 6 };
        let kinds = [(first, false), (2, true), (3, false), (1, false), (1, true)];
        Self { instances: kinds.map(|(leaves, is_procedural)| Instance::random(rng, leaves, is_procedural)).into() }
    }

    pub fn build(&self, memory: &mut AddressSpace) -> Structure {
        let mut top = Tree::new();
        let mut instances = Vec::new();
        let mut triangles = Vec::new();
        for (index, instance) in (0..).zip(&self.instances) {
            let mut tree = Tree::new();
            let leaves = Vec::from_iter((0..).zip(&instance.leaves).map(|(index, leaf)| tree.add_leaf(index, leaf)));
            let bounds = tree.join(leaves.clone(), instance.is_deep);
            let corner = |corner: usize| [0, 1, 2].map(|axis| bounds[corner >> axis & 1][axis]);
            let corners = (0..8).map(|index| transformed(&instance.object_to_world, corner(index), 1.0));
            let [_, address] = tree.store(memory);
            let added = top.add(node::INSTANCE, &instance.dwords(index, address), bounds_of(corners));
            let own = leaves.iter().filter(|leaf| leaf.id & node::KIND_BITS == node::TRIANGLE);
            triangles.extend(own.map(|leaf| (8 * u64::from(added.id - node::INSTANCE), leaf.id)));
            instances.push(added);
        }
        top.join(instances, false);
        let [address, tree] = top.store(memory);
        Structure { address, triangles: triangles.into_iter().map(|(offset, id)| (tree + offset, id)).collect() }
    }
}
