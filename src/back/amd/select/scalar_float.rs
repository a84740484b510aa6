//! Floats on the scalar unit, which has them from gfx1150 on. It has no modifiers.

use super::Selector;
use crate::back::amd::isa::Opcode::{self, *};
use crate::back::amd::isa::{Generation, Type};
use crate::back::amd::legalize::is_literal;
use crate::back::amd::mir::{Arg, Bank};
use crate::ir::{Code, Op, Value};

/// The instruction that computes a float op into an SGPR or SCC, if the generation has one.
#[inline]
pub fn scalar_float_opcode(function: &Code, value: Value, generation: Generation) -> Option<Opcode> {
    if !s_add_f32.exists_on(generation) {
        return None;
    }
    let sizes = (function.ty(function.operand(value, 0)).bits, function.ty(value).bits);
    let opcode = match (function.op(value), sizes) {
        (Op::F2f, (16, 32)) => s_cvt_f32_f16,
        (Op::F2f, (32, 16)) => s_cvt_f16_f32,
        (op, (32, 32 | 1)) => match op {
            Op::Fadd => s_add_f32,
            Op::Fsub => s_sub_f32,
            Op::Fmul => s_mul_f32,
            Op::Ffma => s_fmac_f32,
            Op::Fmin => s_min_f32,
            Op::Fmax => s_max_f32,
            Op::Ffloor => s_floor_f32,
            Op::Fceil => s_ceil_f32,
            Op::Ftrunc => s_trunc_f32,
            Op::FroundEven => s_rndne_f32,
            Op::U2f => s_cvt_f32_u32,
            Op::I2f => s_cvt_f32_i32,
            Op::F2u => s_cvt_u32_f32,
            Op::F2i => s_cvt_i32_f32,
            Op::PackHalf => s_cvt_pk_rtz_f16_f32,
            Op::Feq => s_cmp_eq_f32,
            Op::Fneu => s_cmp_neq_f32,
            Op::Flt => s_cmp_lt_f32,
            Op::Fge => s_cmp_ge_f32,
            Op::Frcp => v_s_rcp_f32,
            Op::Frsq => v_s_rsq_f32,
            Op::Fsqrt => v_s_sqrt_f32,
            Op::Fexp2 => v_s_exp_f32,
            Op::Flog2 => v_s_log_f32,
            _ => return None,
        },
        _ => return None,
    };
    opcode.exists_on(generation).then_some(opcode)
}

impl Selector<'_> {
    /// Emits a float op on the scalar unit, if it is for that and its operands are there.
    pub(super) fn scalar_float(&mut self, value: Value) -> Option<Arg> {
        let generation = self.machine.generation;
        let operands = self.function.operands(value);
        let opcode = scalar_float_opcode(self.function, value, generation)?;
        if operands.iter().chain([&value]).any(|&it| self.bank(it) == Bank::Vector) {
            return None;
        } else if opcode != s_fmac_f32 {
            return Some(self.vector_op(opcode, operands));
        }
        let [a, b, c] = [0, 1, 2].map(|index| self.get(operands[index]));
        Some(match [a, b, c].map(|source| is_literal(source, Type::F32, generation)) {
            [false, false, true] => self.op(s_fmaak_f32, &[a, b, c]),
            [false, true, false] => self.op(s_fmamk_f32, &[a, b, c]),
            [true, false, false] => self.op(s_fmamk_f32, &[b, a, c]),
            _ => {
                let sum = self.copy_of(Bank::Scalar, &[c]);
                self.set(sum, s_fmac_f32, &[a, b, sum]);
                sum
            }
        })
    }
}
