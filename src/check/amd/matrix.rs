//! The instructions that multiply matrices of 16 by 16.
//!
//! Lane `n` has row `n % 16` of the left factor, and that column of the right one and of the sum.
//!
//! | | Factors | Sum |
//! |---|---|---|
//! | gfx1100 | The whole line, in each group of 16 lanes | VGPR `r` of group `g` has row `r * groups + g` |
//! | gfx1201 | Each group has a part of the line | The same parts: from row 0, 8, 4 and 12 on |

use super::float::HALF;
use super::{Execution, FaultKind, Outcome, ones, signed};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Generation, Type};

impl Execution<'_> {
    /// The bits of one element that a lane holds, and whether it is undefined.
    fn held(&self, source: usize, lane: usize, first_bit: usize, bits: u32) -> (u64, bool) {
        let Some(reg) = self.instruction.sources[source].reg() else { return (0, false) };
        let vector = self.wave.vector(reg.plus(first_bit as u16 / 32));
        (u64::from(vector.lanes[lane] >> (first_bit % 32)) & ones(bits), vector.is_undefined(lane))
    }

    pub(super) fn multiply_matrices(&mut self) -> Outcome {
        const PARTS: [usize; 4] = [0, 8, 4, 12];
        let opcode = self.opcode();
        let lanes = usize::from(self.machine.wave_size);
        if self.exec != ones(lanes as u32) {
            return FaultKind::Illegal.because("matrices are multiplied with some lanes switched off");
        } else if self.instruction.modifiers.opsel != 0 {
            return self.unsupported();
        }
        let is_shared_out = self.machine.generation >= Generation::Gfx1201;
        let length = 256 / lanes;
        let factor_bits = if opcode == v_wmma_i32_16x16x16_iu8 { 8 } else { 16 };
        let sum_bits = if opcode == v_wmma_f16_16x16x16_f16 { 16 } else { 32 };
        let sum_stride = if is_shared_out { sum_bits as usize } else { 32 };
        let mut results = Vec::with_capacity(256);
        for (lane, element) in (0..lanes).flat_map(|lane| (0..length).map(move |element| (lane, element))) {
            let group = lane / 16;
            let row = if is_shared_out { PARTS[group] + element } else { element * lanes / 16 + group };
            let factor = |source: usize, line: usize, k: usize| {
                let holder = PARTS[..lanes / 16].iter().position(|&first| (first..first + length).contains(&k));
                let (group, index) =
                    holder.filter(|_| is_shared_out).map_or((group, k), |group| (group, k - PARTS[group]));
                self.held(source, 16 * group + line, index * factor_bits as usize, factor_bits)
            };
            let (start, mut undefined) = self.held(2, lane, element * sum_stride, sum_bits);
            let pairs: [_; 16] = std::array::from_fn(|k| [factor(0, row, k), factor(1, lane % 16, k)]);
            undefined |= pairs.as_flattened().iter().any(|&(_, is_undefined)| is_undefined);
            results.push((
                lane,
                element * sum_stride,
                self.dot(pairs.map(|pair| pair.map(|(bits, _)| bits)), start),
                undefined,
            ));
        }
        for (lane, first_bit, bits, undefined) in results {
            let vector = self.wave.vector_mut(self.result_reg().plus(first_bit as u16 / 32));
            let field = (ones(sum_bits) as u32) << (first_bit % 32);
            let undefined = undefined || first_bit % 32 != 0 && vector.is_undefined(lane);
            vector.set(lane, vector.lanes[lane] & !field | (bits as u32) << (first_bit % 32), undefined);
        }
        Ok(())
    }

    fn dot(&self, pairs: [[u64; 2]; 16], start: u64) -> u64 {
        if self.opcode() == v_wmma_i32_16x16x16_iu8 {
            let byte = |bits, source: u8| {
                if self.instruction.modifiers.neg >> source & 1 != 0 { signed(bits, 8) } else { bits as i64 }
            };
            let sum = pairs.iter().fold(signed(start, 32), |sum, &[a, b]| sum + byte(a, 0) * byte(b, 1));
            let clamps = self.instruction.flags.contains(Flags::CLAMP);
            return u64::from(if clamps { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum } as u32);
        }
        let precision = if self.opcode() == v_wmma_f16_16x16x16_f16 { HALF } else { self.precision(Type::F32) };
        precision.write(pairs.iter().fold(precision.read(start), |sum, &[a, b]| sum + HALF.read(a) * HALF.read(b)))
    }
}
