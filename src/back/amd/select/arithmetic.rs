//! Arithmetic on numbers.

use super::{Args, Selector};
use crate::back::amd::combine::Combine;
use crate::back::amd::isa;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, Modifiers, Omod};
use crate::back::amd::mir::{Arg, Bank, Notes};
use crate::ir::{self, Op, Properties, Value};
use crate::support::error::Result;

/// How many instructions back `clamp_in_place` looks.
const MAX_CLAMP_DISTANCE: usize = 16;

/// The instruction for a float op at 16, 32 and 64 bits.
pub fn float_opcode(op: Op, bits: u8) -> Option<Opcode> {
    let sizes: &[Opcode] = match op {
        Op::Fadd => &[v_add_f16, v_add_f32, v_add_f64],
        Op::Fsub => &[v_sub_f16, v_sub_f32, v_add_f64],
        Op::Fmul => &[v_mul_f16, v_mul_f32, v_mul_f64],
        Op::Ffma => &[v_fma_f16, v_fma_f32, v_fma_f64],
        Op::Fmin => &[v_min_f16, v_min_f32, v_min_f64],
        Op::Fmax => &[v_max_f16, v_max_f32, v_max_f64],
        Op::Fsat => &[v_add_f16, v_add_f32, v_add_f64],
        Op::Ffloor => &[v_floor_f16, v_floor_f32, v_floor_f64],
        Op::Fceil => &[v_ceil_f16, v_ceil_f32, v_ceil_f64],
        Op::Ftrunc => &[v_trunc_f16, v_trunc_f32, v_trunc_f64],
        Op::FroundEven => &[v_rndne_f16, v_rndne_f32, v_rndne_f64],
        Op::Ffract => &[v_fract_f16, v_fract_f32, v_fract_f64],
        Op::Ldexp => &[v_ldexp_f16, v_ldexp_f32, v_ldexp_f64],
        Op::FrexpSignificand => &[v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64],
        Op::FrexpExponent => &[v_frexp_exp_i16_f16, v_frexp_exp_i32_f32, v_frexp_exp_i32_f64],
        Op::Frcp => &[v_rcp_f16, v_rcp_f32],
        Op::Frsq => &[v_rsq_f16, v_rsq_f32],
        Op::Fsqrt => &[v_sqrt_f16, v_sqrt_f32],
        Op::FrcpEstimate => return Some(v_rcp_f64),
        Op::FrsqEstimate => return Some(v_rsq_f64),
        Op::FmulLegacy => return Some(v_mul_legacy_f32),
        Op::Fexp2 => &[v_exp_f16, v_exp_f32],
        Op::Flog2 => &[v_log_f16, v_log_f32],
        Op::FsinTurns => &[v_sin_f16, v_sin_f32],
        Op::FcosTurns => &[v_cos_f16, v_cos_f32],
        Op::Feq => &[v_cmp_eq_f16, v_cmp_eq_f32, v_cmp_eq_f64],
        Op::Fneu => &[v_cmp_neq_f16, v_cmp_neq_f32, v_cmp_neq_f64],
        Op::Flt => &[v_cmp_lt_f16, v_cmp_lt_f32, v_cmp_lt_f64],
        Op::Fge => &[v_cmp_ge_f16, v_cmp_ge_f32, v_cmp_ge_f64],
        Op::CubeFace => return Some(v_cubeid_f32),
        Op::CubeS => return Some(v_cubesc_f32),
        Op::CubeT => return Some(v_cubetc_f32),
        Op::CubeMajor => return Some(v_cubema_f32),
        Op::PackHalf => return Some(v_cvt_pkrtz_f16_f32),
        _ => &[],
    };
    sizes.get(usize::from(bits / 32)).copied()
}

fn conversion_opcode(op: Op, from: u8, to: u8) -> Option<Opcode> {
    Some(match (op, from, to) {
        (Op::F2f, 16, 32) => v_cvt_f32_f16,
        (Op::F2f, 32, 16) => v_cvt_f16_f32,
        (Op::F2f, 32, 64) => v_cvt_f64_f32,
        (Op::F2f, 64, 32) => v_cvt_f32_f64,
        (Op::U2f, 16, 16) => v_cvt_f16_u16,
        (Op::I2f, 16, 16) => v_cvt_f16_i16,
        (Op::U2f, 32, 32) => v_cvt_f32_u32,
        (Op::I2f, 32, 32) => v_cvt_f32_i32,
        (Op::U2f, 32, 64) => v_cvt_f64_u32,
        (Op::I2f, 32, 64) => v_cvt_f64_i32,
        (Op::F2u, 32, 32) => v_cvt_u32_f32,
        (Op::F2i, 32, 32) => v_cvt_i32_f32,
        (Op::F2u, 64, 32) => v_cvt_u32_f64,
        (Op::F2i, 64, 32) => v_cvt_i32_f64,
        _ => return None,
    })
}

/// The scalar and the vector instruction for an op that is one instruction on a dword.
pub fn integer_opcodes(op: Op) -> Option<[Opcode; 2]> {
    Some(match op {
        Op::Iadd => [s_add_u32, v_add_nc_u32],
        Op::Isub => [s_sub_u32, v_sub_nc_u32],
        Op::Imul => [s_mul_i32, v_mul_lo_u32],
        Op::UmulHigh => [s_mul_hi_u32, v_mul_hi_u32],
        Op::ImulHigh => [s_mul_hi_i32, v_mul_hi_i32],
        Op::Imin => [s_min_i32, v_min_i32],
        Op::Imax => [s_max_i32, v_max_i32],
        Op::Umin => [s_min_u32, v_min_u32],
        Op::Umax => [s_max_u32, v_max_u32],
        Op::Iand => [s_and_b32, v_and_b32],
        Op::Ior => [s_or_b32, v_or_b32],
        Op::Ixor => [s_xor_b32, v_xor_b32],
        Op::Inot => [s_not_b32, v_not_b32],
        Op::BitReverse => [s_brev_b32, v_bfrev_b32],
        Op::FindLsb => [s_ff1_i32_b32, v_ffbl_b32],
        Op::Umul24 => [v_mul_u32_u24; 2],
        Op::BitSelect => [v_bfi_b32; 2],
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn arithmetic(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let op = function.op(value);
        let bits = function.ty(value).bits;
        let operands = function.operands(value);
        let bank = self.bank(value);
        let from = function.ty(operands[0]).bits;
        match op {
            _ if bits == 1 => self.boolean(value),
            Op::Bcsel => self.select(value),
            Op::Fneg | Op::Fabs => self.change_sign(value),
            Op::Fscale => self.scale(value),
            _ if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) => return self.float(value),
            Op::U2u | Op::I2i => {
                let dwords = self.resize(bank, op == Op::I2i, operands[0], bits);
                self.define(value, &dwords[..self.width(value)]);
            }
            Op::Pack if bits == 64 => self.define(value, &[self.get(operands[0]), self.get(operands[1])]),
            Op::HighHalf if from == 64 => self.define(value, &[self.dword(operands[0], 1)]),
            _ if bits == 64 => {
                let second = operands.get(1).map_or_else(Args::new, |&operand| self.dwords(operand));
                let dwords = match op {
                    Op::BitSelect => {
                        [0, 1].map(|half| self.op(v_bfi_b32, &[0, 1, 2].map(|index| self.dword(operands[index], half))))
                    }
                    _ => self.integer_64(bank, op, &self.dwords(operands[0]), &second),
                };
                self.define(value, &dwords);
            }
            _ => {
                let sources =
                    [0, 1, 2].map(|index| operands.get(index).map_or(Arg::None, |&operand| self.get(operand)));
                let result = match op {
                    Op::Pack => self.pack(bank, from, sources[0], sources[1]),
                    Op::HighHalf => self.integer(bank, Op::Ushr, &[sources[0], Arg::Constant(bits.into())]),
                    Op::Imin | Op::Imax | Op::Umin | Op::Umax if bits == 16 => {
                        let opcodes = [v_min_i16, v_max_i16, v_min_u16, v_max_u16];
                        self.op(opcodes[op as usize - Op::Imin as usize], &sources[..2])
                    }
                    Op::Iadd
                        if bits == 16
                            && let Some(sum) = self.narrow_multiply_add(value) =>
                    {
                        sum
                    }
                    Op::Imul if bits < 32 && bank == Bank::Vector => self.op(v_mul_u32_u24, &sources[..2]),
                    _ => self.integer(bank, op, &sources[..operands.len()]),
                };
                self.last().notes.set(Notes::NARROW, bits == 16);
                self.define(value, &[result]);
            }
        }
        Ok(())
    }

    /// A float operand, with the negations and absolute values around it as modifiers of source `index`.
    pub(super) fn float_source(&mut self, mut value: Value, index: usize, modifiers: &mut Modifiers) -> Arg {
        loop {
            match self.function.op(value) {
                op @ (Op::Fneg | Op::Fabs) if self.program.combines.fire(Combine::amd_modifier) => match op {
                    Op::Fneg => modifiers.neg ^= !modifiers.abs & 1 << index,
                    _ => modifiers.abs |= 1 << index,
                },
                _ if self.function.ty(value).bits == 64 => return self.pair(&self.dwords(value), true),
                _ => return self.get(value),
            }
            value = self.function.operand(value, 0);
        }
    }

    /// Emits a vector instruction on IR operands.
    pub(super) fn vector_op(&mut self, opcode: Opcode, operands: &[Value]) -> Arg {
        let mut sources = [Arg::ZERO; 3];
        let mut modifiers = Modifiers::default();
        for (index, (&operand, ty)) in operands.iter().zip(opcode.sources()).enumerate() {
            sources[index] = match ty {
                _ if ty.is_float() && !opcode.format().is_scalar_alu() => {
                    let source = self.float_source(operand, index, &mut modifiers);
                    // A saturation, which has fewer operands than its opcode, may be folded into what it reads.
                    if operands.len() < opcode.sources().len() { source } else { self.unflushed(source) }
                }
                isa::Type::B64 | isa::Type::I64 => self.pair(&self.dwords(operand), false),
                _ => self.get(operand),
            };
        }
        let result = self.op(opcode, &sources[..opcode.sources().len()]);
        self.last().modifiers = modifiers;
        result
    }

    fn float(&mut self, value: Value) -> Result<()> {
        if let Some(result) = self.scalar_float(value) {
            self.define(value, &[result]);
            return Ok(());
        }
        let function = self.function;
        let op = function.op(value);
        let operands = function.operands(value);
        let from = function.ty(operands[0]).bits;
        if op == Op::Fsat && from == 16 && self.clamp_in_place(operands[0]) {
            self.define(value, &[self.get(operands[0])]);
            return Ok(());
        }
        let opcode = float_opcode(op, from).or_else(|| conversion_opcode(op, from, function.ty(value).bits));
        let opcode = opcode.ok_or_else(|| self.unsupported(value))?;
        let mut result = self.vector_op(opcode, operands);
        self.last().notes.set(Notes::CONTRACTS, function.flags(value).contains(ir::Flags::CONTRACT));
        match (op, from) {
            (Op::Fsub, 64) => self.last().modifiers.neg ^= 0b10,
            (Op::Fmin | Op::Fmax, _) => result = self.flush_min_max(value, result),
            (Op::Fsat, _) => self.last().flags |= Flags::CLAMP,
            (Op::FrexpExponent, 16) => result = self.op(v_bfe_i32, &[result, Arg::ZERO, Arg::Constant(16)]),
            _ if self.bank(value) == Bank::Scalar => {
                result = self.scalar(result);
                self.last().notes |= Notes::UNIFORM;
            }
            _ => {}
        }
        self.define_run(value, result);
        Ok(())
    }

    /// A sum of 16 bits with a product. `combine` would pack that product with its neighbour first.
    fn narrow_multiply_add(&mut self, sum: Value) -> Option<Arg> {
        let operands = self.function.operands(sum);
        let is_product = |&value: &Value| {
            self.function.op(value) == Op::Imul && self.liveness[value] == 1 && self.bank(value) == Bank::Vector
        };
        let index = operands.iter().position(is_product)?;
        let factors = self.function.operands(operands[index]);
        let sources = [factors[0], factors[1], operands[1 - index]].map(|operand| self.get(operand));
        self.program.combines.fire(Combine::amd_mad24).then(|| self.op(v_mad_u32_u24, &sources))
    }

    /// Lets the instruction that has just made a half saturate it. `combine` would pack that with its neighbour first.
    fn clamp_in_place(&mut self, half: Value) -> bool {
        let result = self.get(half);
        let is_own =
            matches!(self.function.op(half), Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma) && self.liveness[half] == 1;
        let mut recent = self.program.rows.iter_mut().rev().take(MAX_CLAMP_DISTANCE);
        let Some(row) = recent.find(|row| is_own && row.results[0] == result) else { return false };
        let fires = self.program.combines.fire(Combine::amd_clamp);
        row.flags.set(Flags::CLAMP, fires);
        fires
    }

    /// A product that is never -0: an output modifier where there is one, and otherwise a product plus zero.
    fn scale(&mut self, value: Value) {
        let bits = self.function.ty(value).bits;
        let operands = self.function.operands(value);
        let factor = self.function.constant(operands[1]).filter(|_| bits <= 32 && self.shader.denormals.flushes(bits));
        let omod = match factor.map(|factor| ir::float::decode(factor, bits)) {
            Some(2.0) => Omod::Mul2,
            Some(4.0) => Omod::Mul4,
            Some(0.5) => Omod::Div2,
            _ => Omod::None,
        };
        let [multiply, add] = [Op::Fmul, Op::Fadd].map(|op| float_opcode(op, bits).expect("every size has these"));
        let mut result = self.vector_op(multiply, operands);
        if omod == Omod::None {
            result = self.op(add, &[result, Arg::ZERO]);
        } else {
            self.last().sources[1] = Arg::Constant(ir::float::encode(1.0, bits) as u32);
            self.last().modifiers.omod = omod;
        }
        self.define_run(value, result);
    }

    /// Negation or absolute value on its own. It is dead if every use takes it as a modifier.
    fn change_sign(&mut self, value: Value) {
        let function = self.function;
        let mut operand = function.operand(value, 0);
        let sign = 1 << (function.ty(value).bits.min(32) - 1);
        let (op, mask) = match (function.op(value), function.op(operand)) {
            (Op::Fabs, _) => (Op::Iand, !sign),
            (_, Op::Fabs) => {
                operand = function.operand(operand, 0);
                (Op::Ior, sign)
            }
            _ => (Op::Ixor, sign),
        };
        let mut dwords = self.dwords(operand);
        let top = dwords.len() - 1;
        dwords[top] = self.integer(self.bank(value), op, &[dwords[top], Arg::Constant(mask)]);
        self.define(value, &dwords);
    }

    /// An integer op on dwords.
    pub(super) fn integer(&mut self, bank: Bank, op: Op, sources: &[Arg]) -> Arg {
        let unit = bank as usize;
        if let Some(opcodes) = integer_opcodes(op) {
            if bank == Bank::Scalar && !self.has(opcodes[unit]) {
                let result = self.op(opcodes[Bank::Vector as usize], sources);
                return self.scalar(result);
            }
            return self.op(opcodes[unit], sources);
        }
        let a = sources[0];
        match (op, bank) {
            (Op::Ishl, Bank::Scalar) => self.op(s_lshl_b32, sources),
            (Op::Ishr, Bank::Scalar) => self.op(s_ashr_i32, sources),
            (Op::Ushr, Bank::Scalar) => self.op(s_lshr_b32, sources),
            (Op::Ishl, _) => self.op(v_lshlrev_b32, &[sources[1], a]),
            (Op::Ishr, _) => self.op(v_ashrrev_i32, &[sources[1], a]),
            (Op::Ushr, _) => self.op(v_lshrrev_b32, &[sources[1], a]),
            (Op::Ineg, _) => self.integer(bank, Op::Isub, &[Arg::ZERO, a]),
            (Op::Iabs, Bank::Scalar) => self.op(s_abs_i32, sources),
            (Op::Iabs, _) => {
                let negated = self.op(v_sub_nc_u32, &[Arg::ZERO, a]);
                self.op(v_max_i32, &[a, negated])
            }
            (Op::Ubfe | Op::Ibfe, Bank::Scalar) => {
                let [_, Arg::Constant(offset), Arg::Constant(width)] = *sources else {
                    unreachable!("the bank was chosen so")
                };
                self.op(
                    if op == Op::Ubfe { s_bfe_u32 } else { s_bfe_i32 },
                    &[a, Arg::Constant(offset & 31 | (width & 31) << 16)],
                )
            }
            (Op::Ubfe, _) => self.op(v_bfe_u32, sources),
            (Op::Ibfe, _) => self.op(v_bfe_i32, sources),
            (Op::Sdot4 | Op::Udot4, _) => self.dot_of_bytes(op == Op::Sdot4, sources),
            (Op::BitCount, Bank::Scalar) => self.op(s_bcnt1_i32_b32, sources),
            (Op::BitCount, _) => self.op(v_bcnt_u32_b32, &[a, Arg::ZERO]),
            (Op::UfindMsb | Op::IfindMsb, _) => {
                // The hardware counts from the top. For "none" it gives -1, which flips to -32.
                let opcodes =
                    if op == Op::UfindMsb { [s_flbit_i32_b32, v_ffbh_u32] } else { [s_flbit_i32, v_ffbh_i32] };
                let from_top = self.op(opcodes[unit], sources);
                let position = self.integer(bank, Op::Ixor, &[from_top, Arg::Constant(31)]);
                self.integer(bank, Op::Imax, &[position, Arg::ONES])
            }
            _ => unreachable!("`{}` was lowered", op.name()),
        }
    }

    fn dot_of_bytes(&mut self, is_signed: bool, sources: &[Arg]) -> Arg {
        let [dot, field, multiply] = if is_signed {
            [v_dot4_i32_i8, v_bfe_i32, v_mul_i32_i24]
        } else {
            [v_dot4_u32_u8, v_bfe_u32, v_mul_u32_u24]
        };
        if self.has(dot) {
            return self.op(dot, sources);
        } else if self.has(v_dot4_i32_iu8) {
            // Its negations say which factors are signed.
            let result = self.op(v_dot4_i32_iu8, sources);
            self.last().modifiers.neg = 0b11;
            return result;
        }
        [0, 8, 16, 24].into_iter().fold(sources[2], |sum, offset| {
            let bytes = [0, 1].map(|index| self.op(field, &[sources[index], Arg::Constant(offset), Arg::Constant(8)]));
            let product = self.op(multiply, &bytes);
            if sum == Arg::ZERO { product } else { self.op(v_add_nc_u32, &[product, sum]) }
        })
    }

    /// An integer op on pairs of dwords. A shift count is one dword.
    pub(super) fn integer_64(&mut self, bank: Bank, op: Op, a: &[Arg], b: &[Arg]) -> [Arg; 2] {
        match op {
            Op::Inot => [0, 1].map(|half| self.integer(bank, op, &[a[half]])),
            Op::Iand | Op::Ior | Op::Ixor => [0, 1].map(|half| match (op, b[half]) {
                (Op::Iand, Arg::ONES) | (Op::Ior | Op::Ixor, Arg::ZERO) => a[half],
                (Op::Iand, Arg::ZERO) | (Op::Ior, Arg::ONES) => b[half],
                _ => self.integer(bank, op, &[a[half], b[half]]),
            }),
            Op::Ineg => self.integer_64(bank, Op::Isub, &[Arg::ZERO; 2], a),
            Op::Iadd | Op::Isub if bank == Bank::Scalar => {
                let opcodes = if op == Op::Iadd { [s_add_u32, s_addc_u32] } else { [s_sub_u32, s_subb_u32] };
                [0, 1].map(|half| self.op(opcodes[half], &[a[half], b[half]]))
            }
            Op::Iadd | Op::Isub => {
                let opcodes =
                    if op == Op::Iadd { [v_add_co_u32, v_add_co_ci_u32] } else { [v_sub_co_u32, v_sub_co_ci_u32] };
                let low = self.op(opcodes[0], &[a[0], b[0]]);
                let carry = self.last().results[1];
                [low, self.op(opcodes[1], &[a[1], b[1], carry])]
            }
            Op::Imul => {
                let [low, mut high] = [Op::Imul, Op::UmulHigh].map(|op| self.integer(bank, op, &[a[0], b[0]]));
                for factors in [[a[1], b[0]], [a[0], b[1]]].into_iter().filter(|factors| !factors.contains(&Arg::ZERO))
                {
                    let product = self.integer(bank, Op::Imul, &factors);
                    high = self.integer(bank, Op::Iadd, &[high, product]);
                }
                [low, high]
            }
            Op::Imin | Op::Imax | Op::Umin | Op::Umax => {
                let opcodes = [v_cmp_lt_i64, v_cmp_gt_i64, v_cmp_lt_u64, v_cmp_gt_u64];
                let pairs = [a, b].map(|dwords| self.pair(dwords, false));
                let takes_first = self.op(opcodes[op as usize - Op::Imin as usize], &pairs);
                [0, 1].map(|half| self.op(v_cndmask_b32, &[b[half], a[half], takes_first]))
            }
            _ => {
                let shifted = self.pair(a, false);
                let opcodes = match op {
                    Op::Ishl => [s_lshl_b64, v_lshlrev_b64],
                    Op::Ishr => [s_ashr_i64, v_ashrrev_i64],
                    Op::Ushr => [s_lshr_b64, v_lshrrev_b64],
                    _ => unreachable!("`{}` was lowered", op.name()),
                };
                let result = self
                    .op(opcodes[bank as usize], &if bank == Bank::Scalar { [shifted, b[0]] } else { [b[0], shifted] });
                [result.slice(0, 1), result.slice(1, 1)]
            }
        }
    }

    /// The dwords of an integer of another size.
    fn resize(&mut self, bank: Bank, is_signed: bool, value: Value, to: u8) -> [Arg; 2] {
        let from = self.function.ty(value).bits;
        let mut low = self.get(value);
        // An unsigned load has cleared the rest of its register.
        let is_clean = !is_signed && self.function.op(value) == Op::Load;
        if from < to.min(32) && !is_clean {
            low = match (is_signed, bank, from) {
                (false, ..) => self.integer(bank, Op::Iand, &[low, Arg::Constant((1 << from) - 1)]),
                (true, Bank::Scalar, 8) => self.op(s_sext_i32_i8, &[low]),
                (true, Bank::Scalar, _) => self.op(s_sext_i32_i16, &[low]),
                (true, Bank::Vector, _) => self.op(v_bfe_i32, &[low, Arg::ZERO, Arg::Constant(from.into())]),
            };
        }
        [low, if is_signed && to == 64 { self.integer(bank, Op::Ishr, &[low, Arg::Constant(31)]) } else { Arg::ZERO }]
    }

    /// Joins two bytes or two words.
    fn pack(&mut self, bank: Bank, bits: u8, low: Arg, high: Arg) -> Arg {
        let mask = Arg::Constant((1 << bits) - 1);
        let shift = Arg::Constant(bits.into());
        match (bank, bits) {
            (Bank::Scalar, 16) if self.has(s_pack_ll_b32_b16) => self.op(s_pack_ll_b32_b16, &[low, high]),
            (Bank::Scalar, _) => {
                let parts = [self.op(s_and_b32, &[low, mask]), self.op(s_lshl_b32, &[high, shift])];
                self.op(s_or_b32, &parts)
            }
            (Bank::Vector, _) if !self.has(v_perm_b32) => {
                let high = self.op(v_lshlrev_b32, &[shift, high]);
                self.op(v_bfi_b32, &[mask, low, high])
            }
            (Bank::Vector, 16) => self.op(v_perm_b32, &[high, low, Arg::Constant(0x0504_0100)]),
            (Bank::Vector, _) => self.op(v_perm_b32, &[high, low, Arg::Constant(0x0c0c_0400)]),
        }
    }
}
