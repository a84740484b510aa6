//! Matrix algebra, on scalars.

use spirv::Op as Spv;

use super::emitter::Emitter;
use super::item::Item;
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::{Op, Value, Values};
use crate::support::error::Result;
use crate::support::error::require;

/// A vector is a matrix of one column.
#[derive(Clone, Copy)]
struct Matrix {
    columns: usize,
    rows: usize,
    /// By column, then row.
    cells: [[Value; 4]; 4],
}

impl Matrix {
    fn new(columns: usize, rows: usize, mut cell: impl FnMut(usize, usize) -> Value) -> Matrix {
        let cells = std::array::from_fn(|c| {
            std::array::from_fn(|r| if c < columns && r < rows { cell(c, r) } else { Value::NONE })
        });
        Matrix { columns, rows, cells }
    }

    fn transposed(&self) -> Matrix {
        Matrix::new(self.rows, self.columns, |column, row| self.cells[row][column])
    }

    fn without(&self, column: usize, row: usize) -> Matrix {
        Matrix::new(self.columns - 1, self.rows - 1, |c, r| {
            self.cells[c + usize::from(c >= column)][r + usize::from(r >= row)]
        })
    }

    fn times(&self, e: &mut Emitter, right: &Matrix) -> Result<Matrix> {
        require(self.columns == right.rows, "the shapes of its operands do not fit")?;
        let pairs =
            |column: usize, row: usize| (0..self.columns).map(move |n| (self.cells[n][row], right.cells[column][n]));
        Ok(Matrix::new(right.columns, self.rows, |column, row| e.sum_of_products(pairs(column, row))))
    }

    /// Expands along one column. Value numbering shares the minors.
    fn determinant(&self, e: &mut Emitter, column: usize) -> Value {
        if self.columns == 1 {
            return self.cells[0][0];
        }
        let terms: Values = (0..self.rows)
            .map(|row| {
                let minor = self.without(column, row).determinant(e, 0);
                e.fmul(self.cells[column][row], minor)
            })
            .collect();
        let sum = (1..self.rows).fold(terms[0], |sum, row| e.op([Op::Fadd, Op::Fsub][row % 2], &[sum, terms[row]]));
        if column.is_multiple_of(2) { sum } else { e.fneg(sum) }
    }

    fn inverse(&self, e: &mut Emitter) -> Matrix {
        let determinant = self.determinant(e, 0);
        let scale = e.op(Op::Frcp, &[determinant]);
        let scales = [scale, e.fneg(scale)];
        Matrix::new(self.columns, self.rows, |column, row| {
            // In a 4 by 4, the columns pair up so that the 2 by 2 minors come from 0 and 1, or from 2 and 3.
            let minor = self.without(row, column).determinant(e, if self.columns == 4 && row >= 2 { 2 } else { 0 });
            e.fmul(minor, scales[(column + row) % 2])
        })
    }
}

impl Translator<'_> {
    fn matrix_operand(&mut self, id: u32) -> Result<Matrix> {
        let columns = self.leaves(id)?;
        let rows = columns.first().map_or(0, |&column| self.e.ty(column).lanes.into());
        require((1..=4).contains(&columns.len()) && rows <= 4, "a matrix has 2 to 4 rows and columns")?;
        Ok(Matrix::new(columns.len(), rows, |column, row| self.e.extract(columns[column], row as u32)))
    }

    fn matrix_result(&mut self, ty: TypeRef, matrix: Matrix) -> Item {
        let columns: Values =
            matrix.cells[..matrix.columns].iter().map(|column| self.e.vector(&column[..matrix.rows])).collect();
        self.gather(ty, &columns)
    }

    pub fn matrix(&mut self, op: Spv, ty: TypeRef, w: &[u32]) -> Result<Item> {
        let left = self.matrix_operand(w[0])?;
        if op == Spv::Transpose {
            return Ok(self.matrix_result(ty, left.transposed()));
        }
        let right = self.matrix_operand(w[1])?;
        let e = &mut self.e;
        let result = match op {
            Spv::MatrixTimesScalar => {
                Matrix::new(left.columns, left.rows, |c, r| e.fmul(left.cells[c][r], right.cells[0][0]))
            }
            Spv::VectorTimesMatrix => left.transposed().times(e, &right)?.transposed(),
            Spv::OuterProduct => left.times(e, &right.transposed())?,
            _ => left.times(e, &right)?,
        };
        Ok(self.matrix_result(ty, result))
    }

    pub fn determinant_or_inverse(&mut self, inverse: bool, ty: TypeRef, id: u32) -> Result<Item> {
        let matrix = self.matrix_operand(id)?;
        require(matrix.columns == matrix.rows && matrix.rows > 1, "its operand is not a square matrix")?;
        if !inverse {
            return Ok(Item::Leaf(matrix.determinant(&mut self.e, 0)));
        }
        let inverse = matrix.inverse(&mut self.e);
        Ok(self.matrix_result(ty, inverse))
    }
}
