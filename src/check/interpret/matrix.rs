//! Products of cooperative matrices.

use super::Execution;
use super::registers::Lane;
use crate::ir::matrix::{Elements, Matrices, SIDE, Use};
use crate::ir::{Value, float, sign_extend};

type Lines = [[Lane; SIDE as usize]; SIDE as usize];

impl Execution<'_> {
    fn matrix_element(&self, matrix: Value, bits: u8, lane: u32, element: u32) -> Lane {
        let in_each = u32::from(self.function.ty(matrix).bits / bits);
        let holder = self.register(matrix, (element / in_each) as usize).get(lane as usize);
        let own = holder.bits >> (u32::from(bits) * (element % in_each)) & (u64::MAX >> (64 - bits));
        Lane { bits: own, poison: holder.poison || holder.nan && in_each > 1, ..holder }
    }

    /// Lanes that repeat an element must agree on it.
    fn lines(&self, matrix: Value, matrices: Matrices) -> Lines {
        let layout = matrices.layout();
        let mut lines = [[None::<Lane>; SIDE as usize]; SIDE as usize];
        for (lane, element) in
            (0..layout.lanes.into()).flat_map(|lane| (0..layout.length(Use::Left).into()).map(move |it| (lane, it)))
        {
            let own = self.matrix_element(matrix, matrices.bits()[0], lane, element);
            let known =
                lines[(lane % SIDE) as usize][layout.place(Use::Left, lane, element) as usize].get_or_insert(own);
            known.poison |= own.poison || own.bits != known.bits;
        }
        lines.map(|line| line.map(|element| element.unwrap_or(Lane::POISON)))
    }

    pub(super) fn multiply_matrices(&mut self, value: Value) {
        let (matrices, operands): (Matrices, _) = (self.function.fields(value), self.function.operands(value));
        let layout = matrices.layout();
        if layout.lanes != self.program.wave_size || self.wave.active.count_ones() != u32::from(layout.lanes) {
            return self.doubt("only some lanes of a wave multiply matrices");
        }
        let [rows, columns] = [0, 1].map(|index| self.lines(operands[index], matrices));
        let [_, bits] = matrices.bits();
        let in_each = u32::from(self.function.ty(value).bits / bits);
        for lane in 0..u32::from(layout.lanes) {
            for component in 0..u32::from(self.function.ty(value).lanes) {
                let mut packed = Lane::default();
                for part in 0..in_each {
                    let element = component * in_each + part;
                    let row = &rows[layout.place(Use::Sum, lane, element) as usize];
                    let start = self.matrix_element(operands[2], bits, lane, element);
                    let sum = dot(matrices, row, &columns[(lane % SIDE) as usize], start);
                    packed.bits |= sum.bits << (u32::from(bits) * part);
                    packed.poison |= sum.poison || sum.nan && in_each > 1;
                    packed.nan = sum.nan && in_each == 1;
                }
                self.register_mut(value, component as usize).set(lane as usize, packed);
            }
        }
    }
}

fn dot(matrices: Matrices, row: &[Lane], column: &[Lane], start: Lane) -> Lane {
    let poison = start.poison || row.iter().chain(column).any(|element| element.poison);
    let pairs = row.iter().zip(column);
    if matrices.elements == Elements::Integer {
        let byte =
            |element: &Lane, is_signed| if is_signed { sign_extend(element.bits, 8) } else { element.bits as i64 };
        let products = pairs.map(|(a, b)| byte(a, matrices.signed_left) * byte(b, matrices.signed_right));
        let sum = sign_extend(start.bits, 32) + products.sum::<i64>();
        let sum = if matrices.saturates { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum };
        return Lane { bits: u64::from(sum as u32), poison, nan: false };
    }
    let [_, bits] = matrices.bits();
    let sum = pairs.fold(float::decode(start.bits, bits), |sum, (a, b)| {
        sum + float::decode(a.bits, 16) * float::decode(b.bits, 16)
    });
    // Whether a denormal sum of 32 bits is kept is not known.
    let is_tiny = |pattern| bits == 32 && float::flush(pattern, bits) != pattern;
    let result = float::encode(sum, bits);
    Lane { bits: result, poison: poison || is_tiny(start.bits) || is_tiny(result), nan: sum.is_nan() }
}
