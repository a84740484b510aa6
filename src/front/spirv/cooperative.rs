//! Cooperative matrices. Each is a vector of the elements that one lane holds, so arithmetic on them needs nothing more.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands as Operands};

use super::item::Item;
use super::memory::apply_memory_operands;
use super::pointer::{Index, Pointer, Root};
use super::translator::Translator;
use super::types::{Kind, Number, TypeInfo, TypeRef};
use crate::ir::matrix::{Elements, Matrices, SIDE, Use};
use crate::ir::{Builtin, Op, Packed, Scope, Type, Value, Values};
use crate::support::error::{Error, Result, require};

impl Translator<'_> {
    /// `w` is the type of an element, the scope, the rows, the columns and the use.
    pub fn matrix_type(&mut self, w: &[u32]) -> Result<TypeInfo> {
        let element = self.type_named(w[0])?;
        let lane = self.types[element];
        require(lane.kind == Kind::Scalar && lane.number != Number::Bool, "a matrix is made of numbers")?;
        let [rows, columns] = [self.literal(w[2])?, self.literal(w[3])?];
        // That the target has none at all matters more than their size.
        (self.options.matrices)(self.shader)?;
        if self.scope(w[1])? != Scope::Subgroup {
            return Err(Error::unsupported("cooperative matrices that belong to more than a subgroup"));
        } else if [rows, columns] != [SIDE; 2] {
            return Err(Error::unsupported(format!(
                "a cooperative matrix of {rows} by {columns}; the hardware's are 16 by 16"
            )));
        }
        let usage = [Use::Left, Use::Right, Use::Sum].get(self.literal(w[4])? as usize).copied();
        let usage = usage.ok_or_else(|| Error::invalid("a matrix has no such use"))?;
        self.shader.has_matrices = true;
        let leaf = Type::new(lane.leaf.bits, self.types.matrix_layout.length(usage));
        let mut info = TypeInfo::of_leaf(Kind::Vector, lane.number, leaf);
        info.element = element;
        info.matrix = Some(usage);
        Ok(info)
    }

    /// Types come before the size of the workgroup, on which that of a wave depends.
    pub fn settle_matrix_layout(&mut self) -> Result<()> {
        if self.shader.has_matrices {
            let layout = (self.options.matrices)(self.shader)?;
            self.must_repeat |= std::mem::replace(&mut self.types.matrix_layout, layout) != layout;
        }
        Ok(())
    }

    /// The pointer to each element that the lane holds. `w` is the layout in memory, the stride and the memory operands.
    fn matrix_elements(&mut self, ty: TypeRef, pointer: u32, w: &[u32]) -> Result<Vec<Pointer>> {
        let info = self.types[ty];
        let usage = info.matrix.ok_or_else(|| Error::invalid("it needs a cooperative matrix"))?;
        let mut start = self.pointer(pointer)?;
        require(matches!(start.root, Root::Memory(_) | Root::Global), "a matrix is in a buffer or in shared memory")?;
        let is_row_major = match CooperativeMatrixLayout::from_u32(self.literal(w[0])?) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => true,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => false,
            _ => return Err(Error::unsupported("a vendor's own layout of matrices in memory")),
        };
        let [stride] = self.operands(&w[1..])?;
        let stride = self.index_value(Index::Dynamic(stride));
        apply_memory_operands(&mut start, &w[2..]);
        // The stride counts what the pointer points to, whatever the matrix is made of.
        let unit = self.types[start.ty].size;
        let size = info.leaf.lane_bytes();
        start.ty = info.element;

        let (weights, step) = self.types.matrix_layout.steps(usage);
        let lane = self.system_value(Builtin::SubgroupLane, 0);
        let line = self.e.op_constant(Op::Iand, lane, (SIDE - 1).into());
        let has_group = |&(bit, weight): &(u32, u32)| weight != 0 && 1 << bit < self.types.matrix_layout.lanes;
        let groups = Vec::from_iter((SIDE.ilog2()..).zip(weights).filter(has_group));
        let first = groups.into_iter().fold(Value::NONE, |sum, (bit, weight)| {
            let shifted = self.e.op_constant(Op::Ushr, lane, bit.into());
            let is_set = self.e.op_constant(Op::Iand, shifted, 1);
            self.e.scaled_sum(is_set, weight, sum)
        });
        let first = self.e.or_zero(first);
        let lines_are_dense = is_row_major == (usage == Use::Left);
        let (major, minor) = if lines_are_dense { (line, first) } else { (first, line) };
        let distance = self.e.op(Op::Imul, &[major, stride]);
        self.step_by(&mut start, distance, unit);
        self.step_by(&mut start, minor, size);
        let element = |index: u32| {
            let mut pointer = start;
            if lines_are_dense {
                self.step_bytes(&mut pointer, Index::Constant(index * step), size);
            } else {
                let distance = self.e.op_constant(Op::Imul, stride, (index * step).into());
                self.step_by(&mut pointer, distance, unit);
            }
            pointer
        };
        Ok((0..info.length).map(element).collect())
    }

    fn step_by(&mut self, pointer: &mut Pointer, count: Value, bytes: u32) {
        let known = self.e.function().constant(count);
        self.step_bytes(pointer, known.map_or(Index::Dynamic(count), |count| Index::Constant(count as u32)), bytes);
    }

    pub fn load_matrix(&mut self, ty: TypeRef, w: &[u32]) -> Result<Value> {
        let mut elements = Values::new();
        for pointer in self.matrix_elements(ty, w[0], &w[1..])? {
            let Item::Leaf(element) = self.load(&pointer)? else { unreachable!("an element is a scalar") };
            elements.push(element);
        }
        Ok(self.e.vector(&elements))
    }

    /// Lanes that hold the same element store the same bits.
    pub fn store_matrix(&mut self, w: &[u32]) -> Result<()> {
        let matrix = self.leaf(w[1])?;
        for (lane, pointer) in (0..).zip(self.matrix_elements(self.type_of(w[1])?, w[0], &w[2..])?) {
            let element = self.e.extract(matrix, lane);
            self.store(&pointer, &[element])?;
        }
        Ok(())
    }

    pub fn multiply_matrices(&mut self, ty: TypeRef, w: &[u32]) -> Result<Value> {
        let [left, right, sum] =
            [self.type_of(w[0])?, self.type_of(w[1])?, self.type_of(w[2])?].map(|it| self.types[it]);
        let uses = [left.matrix, right.matrix, sum.matrix];
        require(uses == [Use::Left, Use::Right, Use::Sum].map(Some), "its matrices have the wrong uses")?;
        let all = [left, right, sum, self.types[ty]];
        let elements = match (all.map(|it| it.leaf.bits), all.iter().filter(|it| it.number == Number::Float).count()) {
            ([16, 16, 32, 32], 4) => Elements::Float,
            ([16, 16, 16, 16], 4) => Elements::Half,
            ([8, 8, 32, 32], 0) => Elements::Integer,
            _ => {
                return Err(Error::unsupported("a product of matrices other than of halves, or of bytes into 32 bits"));
            }
        };
        let operands = Operands::from_bits_truncate(w.get(3).copied().unwrap_or(0));
        let saturates = operands.contains(Operands::SATURATING_ACCUMULATION_KHR);
        if saturates && !operands.contains(Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR) {
            return Err(Error::unsupported("a product of matrices that saturates as unsigned"));
        }
        let layout = self.types.matrix_layout;
        let matrices = Matrices {
            elements,
            wave64: layout.lanes == 64,
            repeats_factors: layout.repeats_factors,
            signed_left: operands.contains(Operands::MATRIX_A_SIGNED_COMPONENTS_KHR),
            signed_right: operands.contains(Operands::MATRIX_B_SIGNED_COMPONENTS_KHR),
            saturates,
        };
        let [factor_type, sum_type] = matrices.types();
        let [left, right, sum] = self.operands(w)?;
        let given = [(left, factor_type), (right, factor_type), (sum, sum_type)]
            .map(|(matrix, ty)| self.packed(matrix, ty.bits));
        let product = self.e.emit(Op::MatrixMultiply, sum_type, &given, matrices.pack());
        if sum_type.bits == self.types[ty].leaf.bits {
            return Ok(product);
        }
        Ok(self.e.vector_of(2 * sum_type.lanes, |e, lane| {
            let pair = e.extract(product, lane / 2);
            if lane % 2 == 0 { e.convert(Op::U2u, 16, pair) } else { e.op(Op::HighHalf, &[pair]) }
        }))
    }

    /// Joins neighbouring lanes until each has so many bits.
    fn packed(&mut self, vector: Value, bits: u8) -> Value {
        let mut lanes = self.e.lanes(vector);
        while self.e.ty(lanes[0]).bits < bits && lanes.len() > 1 {
            lanes = lanes.chunks(2).map(|pair| self.e.op(Op::Pack, pair)).collect();
        }
        self.e.vector(&lanes)
    }
}
