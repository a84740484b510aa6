//! Reads the nodes of an acceleration structure. [`crate::ir::ray::node`] has their layout.

use super::emitter::Emitter;
use crate::ir::ray::node;
use crate::ir::{Access, Op, Packed, Space, Type, Value, Values};

/// What a ray query and a hit shader can both ask about an instance.
#[derive(Clone, Copy)]
pub enum OfInstance {
    Index,
    CustomIndex,
    TableOffset,
    ObjectToWorld,
    WorldToObject,
    /// A point and a direction of the world, as the instance sees them.
    Origin(Value),
    Direction(Value),
    /// Those of the triangle with this id.
    Corners(Value),
}

impl Emitter<'_> {
    pub fn load_from_node(&mut self, address: Value, offset: u32, ty: Type) -> Value {
        let access = Access { offset, space: Space::Global, align_log2: 2, read_only: true, ..Access::default() };
        let place = self.u32(0);
        self.emit(Op::Load, ty, &[address, place], access.pack())
    }

    pub fn has_bits(&mut self, word: Value, bits: u32) -> Value {
        let masked = self.op_constant(Op::Iand, word, bits.into());
        self.op_constant(Op::Ine, masked, 0)
    }

    pub fn index_in(&mut self, word: Value) -> Value {
        self.op_constant(Op::Iand, word, node::INDEX_BITS.into())
    }

    /// The address of the top-level tree, over 8. A structure starts with the distance to that.
    pub fn top_tree(&mut self, structure: Value) -> Value {
        let distance = self.load_from_node(structure, 0, Type::B32);
        let distance = self.convert(Op::U2u, 64, distance);
        let address = self.iadd(structure, distance);
        let name = self.op_constant(Op::Ushr, address, 3);
        self.op_constant(Op::Iand, name, (1 << node::NAME_BITS) - 8)
    }

    pub fn node_name(&mut self, tree: Value, id: Value) -> Value {
        let id = self.convert(Op::U2u, 64, id);
        self.iadd(tree, id)
    }

    /// The driver keeps all structures in the upper half of the address space.
    pub fn node_address(&mut self, name: Value) -> Value {
        let address = self.op_constant(Op::Ishl, name, 3);
        let [low, high] = [self.convert(Op::U2u, 32, address), self.op(Op::HighHalf, &[address])];
        let low = self.op_constant(Op::Iand, low, (!(node::KIND_BITS << 3)).into());
        let high = self.op_constant(Op::Ior, high, 0xffff_0000);
        self.op(Op::Pack, &[low, high])
    }

    /// Before a tree, and going backwards, there is a dword for each 64 bytes of it, with the parent of the node there.
    pub fn parent_of(&mut self, tree: Value, id: Value) -> Value {
        let start = self.node_address(tree);
        let index = self.op_constant(Op::Ushr, id, 3);
        let count = self.op_constant(Op::Iadd, index, 1);
        let distance = self.op_constant(Op::Ishl, count, 2);
        let distance = self.convert(Op::U2u, 64, distance);
        let link = self.isub(start, distance);
        self.load_from_node(link, 0, Type::B32)
    }

    fn rows(&mut self, instance: Value, offset: u32) -> [Value; 3] {
        [0, 1, 2].map(|row| self.load_from_node(instance, offset + 16 * row, Type::new(32, 4)))
    }

    fn columns(&mut self, instance: Value, offset: u32) -> Values {
        let rows = self.rows(instance, offset);
        (0..4).map(|column| self.vector_of(3, |e, row| e.extract(rows[row as usize], column))).collect()
    }

    pub fn in_object_space(&mut self, instance: Value, vector: Value, is_point: bool) -> Value {
        let columns = self.columns(instance, node::WORLD_TO_OBJECT);
        let mut sum = is_point.then_some(columns[3]);
        for axis in 0..3 {
            let factor = self.extract(vector, axis);
            let term = self.fmul(columns[axis as usize], factor);
            sum = Some(sum.map_or(term, |sum| self.fadd(sum, term)));
        }
        sum.expect("there are three terms")
    }

    /// The leaves of the answer.
    pub fn of_instance(&mut self, instance: Value, question: OfInstance) -> Values {
        let mut shared_index = |offset| {
            let word = self.load_from_node(instance, offset, Type::B32);
            self.index_in(word)
        };
        let leaf = match question {
            OfInstance::CustomIndex => shared_index(node::CUSTOM_INDEX),
            OfInstance::TableOffset => shared_index(node::INSTANCE_FLAGS),
            OfInstance::Index => self.load_from_node(instance, node::INSTANCE_INDEX, Type::B32),
            OfInstance::Origin(origin) => self.in_object_space(instance, origin, true),
            OfInstance::Direction(direction) => self.in_object_space(instance, direction, false),
            OfInstance::ObjectToWorld => return self.columns(instance, node::OBJECT_TO_WORLD),
            OfInstance::WorldToObject => return self.columns(instance, node::WORLD_TO_OBJECT),
            OfInstance::Corners(id) => {
                let tree = self.load_from_node(instance, 0, Type::B64);
                let name = self.node_name(tree, id);
                let triangle = self.node_address(name);
                return (0..3).map(|corner| self.load_from_node(triangle, 12 * corner, Type::new(32, 3))).collect();
            }
        };
        Values::from_slice(&[leaf])
    }
}
