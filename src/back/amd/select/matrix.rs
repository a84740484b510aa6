//! Products of cooperative matrices.

use super::Selector;
use crate::back::amd::isa::Flags;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::Bank;
use crate::ir::Value;
use crate::ir::matrix::{Elements, Matrices};
use crate::support::error::{Error, Result};

impl Selector<'_> {
    /// The sum is written in place, which also keeps it off the factors' registers.
    pub(super) fn multiply_matrices(&mut self, value: Value) -> Result<()> {
        let (matrices, operands): (Matrices, _) = (self.function.fields(value), self.function.operands(value));
        if matrices.layout() != self.machine.matrix_layout()? {
            return Err(Error::unsupported("matrices that are laid out for another generation or size of wave"));
        }
        let opcode = match matrices.elements {
            Elements::Float => v_wmma_f32_16x16x16_f16,
            Elements::Half => v_wmma_f16_16x16x16_f16,
            Elements::Integer => v_wmma_i32_16x16x16_iu8,
        };
        let [left, right] = [0, 1].map(|index| self.vgprs(operands[index]));
        let sum = self.copy_of(Bank::Vector, &self.dwords(operands[2]));
        let product = self.set(sum, opcode, &[left, right, sum]);
        if matrices.elements == Elements::Integer {
            product.modifiers.neg = u8::from(matrices.signed_left) | u8::from(matrices.signed_right) << 1;
            product.flags.set(Flags::CLAMP, matrices.saturates);
        }
        self.define_run(value, sum);
        Ok(())
    }
}
