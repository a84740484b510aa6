//! Vector arithmetic: reads the sources through their modifiers, computes, and writes the results through theirs.

use super::arithmetic::{is_class_test, is_unfused};
use super::float::{self, Precision};
use super::wave::Scalar;
use super::{Execution, Outcome, lanes_of, ones, signed};
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Extra, Flags, Format, Generation, Omod, Operand, Reg, Select, Traits, Type, Unused};

pub(super) type Lanes = [u64; 64];

/// The lanes of one instruction's sources and result.
pub(super) struct Work {
    pub sources: [Lanes; 3],
    pub result: Lanes,
    /// The lanes up to the last active one.
    pub count: usize,
}

impl Work {
    pub fn new() -> Self {
        Self { sources: [[0; 64]; 3], result: [0; 64], count: 0 }
    }
}

#[inline(always)]
fn update(lanes: &mut [u64], change: impl Fn(u64) -> u64) {
    for lane in lanes {
        *lane = change(*lane);
    }
}

/// Runs `$body` with the size of `$precision` as a constant, so that its loop has no test of it.
macro_rules! by_size {
    ($precision:ident, $body:expr) => {
        match $precision.bits {
            32 => {
                let $precision = Precision { bits: 32, ..$precision };
                $body
            }
            _ => $body,
        }
    };
}

/// The position and width of an SDWA selection.
fn field(select: Select) -> (u32, u32) {
    match select {
        Select::Dword => (0, 32),
        Select::Word0 => (0, 16),
        Select::Word1 => (16, 16),
        byte => (8 * byte as u32, 8),
    }
}

fn mask_of(count: usize, test: impl Fn(usize) -> bool) -> u64 {
    (0..count).fold(0, |mask, lane| mask | u64::from(test(lane)) << lane)
}

impl Execution<'_> {
    pub(super) fn precision(&self, ty: Type) -> Precision {
        let opcode = self.opcode();
        let bits = if matches!(ty, Type::F16 | Type::PackedF16) { 16 } else { 32 * u32::from(ty.dwords().max(1)) };
        let flushes = match opcode {
            v_rcp_f32 | v_rcp_iflag_f32 | v_rsq_f32 | v_sqrt_f32 | v_exp_f32 | v_log_f32 => true,
            v_min_f32 | v_max_f32 | v_min3_f32 | v_max3_f32 | v_med3_f32 | v_min_f16 | v_max_f16 | v_min_f64
            | v_max_f64
                if self.machine.generation < Generation::Gfx900 =>
            {
                false
            }
            _ => is_unfused(opcode) || self.wave.denormals.flushes(bits as u8),
        };
        Precision { bits, flushes }
    }

    pub(super) fn vector(&mut self, work: &mut Work) -> Outcome {
        let opcode = self.opcode();
        let Some(&result_type) = opcode.results().first() else { return Ok(()) };
        work.count = 64 - self.exec.leading_zeros() as usize;
        let mut written = self.exec;
        let mut undefined = 0;
        if matches!(result_type, Type::PackedB16 | Type::PackedF16) {
            undefined = self.compute(work, false, &mut written)?;
            let low = work.result;
            self.compute(work, true, &mut written)?;
            work.result.iter_mut().zip(low).for_each(|(high, low)| *high = *high << 16 | low & 0xffff);
        } else if work.count > 0 {
            undefined = self.compute(work, false, &mut written)?;
        }

        let mask_dwords = self.machine.mask_dwords();
        let mask = |bits: u64| Scalar { bits: bits & written, undefined: undefined & written };
        if result_type == Type::Mask {
            let mask = mask(mask_of(work.count, |lane| work.result[lane] != 0));
            let exec = opcode.is(Traits::WRITES_EXEC).then_some(Reg::EXEC);
            for reg in self.instruction.results[0].into_iter().chain(exec) {
                self.wave.write_scalar(reg, mask_dwords, mask);
            }
            return Ok(());
        }
        if let Some(reg) = self.instruction.results[1] {
            self.wave.write_scalar(reg, mask_dwords, mask(self.carries(work)));
        }
        self.write_result(&work.result, result_type, written, undefined);
        Ok(())
    }

    /// The result in lane 0, and whether that is undefined.
    pub(super) fn first_lane(&self, work: &mut Work) -> Outcome<(u64, bool)> {
        work.count = 1;
        let undefined = self.compute(work, false, &mut 1)?;
        Ok((work.result[0], undefined & 1 != 0))
    }

    /// Fills in the result, or one half of a packed one, and gives the lanes in which it is undefined.
    fn compute(&self, work: &mut Work, high: bool, written: &mut u64) -> Outcome<u64> {
        let opcode = self.opcode();
        let mut undefined = [0; 3];
        for (index, (lanes, undefined)) in
            work.sources.iter_mut().zip(&mut undefined).take(opcode.sources().len()).enumerate()
        {
            *undefined = self.read_source(index, lanes, work.count, written);
            self.modify_source(index, &mut lanes[..work.count], high);
        }
        if matches!(opcode, v_sin_f16 | v_sin_f32 | v_cos_f16 | v_cos_f32)
            && !self.machine.generation.limits().wide_sine
        {
            update(&mut work.sources[0], |turns| if f64::from_bits(turns).abs() > 256.0 { 0 } else { turns });
        }
        let mut any_undefined = undefined[0] | undefined[1] | undefined[2];
        if opcode == v_cndmask_b32 {
            let second = self.scalar_source(2).bits;
            any_undefined = undefined[0] & !second | undefined[1] & second | undefined[2];
        } else if opcode == v_cvt_pk_u8_f32 {
            // It fills one byte, and the others may be filled later.
            any_undefined = undefined[0] | undefined[1];
        }

        let clamp = self.instruction.flags.contains(Flags::CLAMP);
        let first = opcode.sources()[0];
        let result_type = opcode.results()[0];
        let precision = self.precision(first);
        let known = if opcode.outcomes() != 0 {
            work.compare(opcode);
            Some(())
        } else if opcode.is(Traits::READS_VCC) {
            let vcc = self.wave.scalar(Reg::VCC, self.machine.mask_dwords());
            any_undefined |= vcc.undefined;
            for lane in 0..work.count {
                let [a, b, c] = work.sources.each_ref().map(|lanes| f64::from_bits(lanes[lane]));
                work.result[lane] = precision.divide_fused(a, b, c, vcc.bits >> lane & 1 != 0).to_bits();
            }
            Some(())
        } else if opcode.is(Traits::SATURATES) {
            work.sums(opcode, clamp)
        } else if (first.is_float() || result_type.is_float()) && opcode != v_cndmask_b32 {
            work.floats(opcode, precision, self.precision(Type::F16))
        } else {
            work.integers(opcode).or_else(|| work.sums(opcode, clamp))
        };
        if known.is_none() {
            return self.unsupported();
        }
        if result_type.is_float() {
            self.round(&mut work.result[..work.count], self.precision(result_type));
        }
        Ok(any_undefined)
    }

    /// Gives the lanes that are undefined. DPP may take lanes out of `written`.
    fn read_source(&self, index: usize, lanes: &mut Lanes, count: usize, written: &mut u64) -> u64 {
        match self.instruction.sources[index] {
            Operand::Reg(reg) if reg.is_vgpr() => {
                let permuted;
                let mut low = self.wave.vector(reg);
                if index == 0 && matches!(self.instruction.extra, Extra::Dpp16 { .. } | Extra::Dpp8 { .. }) {
                    permuted = self.permute(low, written);
                    low = &permuted;
                }
                *lanes = low.lanes.map(u64::from);
                if self.source_dwords(index) == 1 {
                    return low.undefined;
                }
                let high = self.wave.vector(reg.plus(1));
                lanes.iter_mut().zip(high.lanes).for_each(|(lane, high)| *lane |= u64::from(high) << 32);
                low.undefined | high.undefined
            }
            _ if self.opcode().sources()[index] == Type::Mask => {
                let mask = self.scalar_source(index);
                lanes[..count].iter_mut().enumerate().for_each(|(lane, bit)| *bit = mask.bits >> lane & 1);
                mask.undefined
            }
            _ => {
                let scalar = self.scalar_source(index);
                lanes[..count].fill(scalar.bits);
                if scalar.undefined == 0 { 0 } else { !0 }
            }
        }
    }

    fn modify_source(&self, index: usize, lanes: &mut [u64], high: bool) {
        let opcode = self.opcode();
        let modifiers = self.instruction.modifiers;
        let has = |mask: u8| mask >> index & 1 != 0;
        let mut ty = opcode.sources()[index];
        let mut upper = has(modifiers.opsel);
        let mut neg = has(modifiers.neg);
        match (ty, self.instruction.extra) {
            (Type::Mask, _) => return,
            (Type::PackedB16 | Type::PackedF16, _) => {
                let upper_for_high = has(modifiers.opsel_hi) || opcode.format() != Format::Vop3p;
                if opcode.results()[0] != ty {
                    // A dot product takes both halves at once.
                    let signs = u64::from(neg) << 15 | u64::from(has(modifiers.neg_hi)) << 31;
                    let half = |value: u64, upper: bool| value >> (16 * u32::from(upper)) & 0xffff;
                    return update(lanes, |value| (half(value, upper) | half(value, upper_for_high) << 16) ^ signs);
                }
                if high {
                    upper = upper_for_high;
                    neg = has(modifiers.neg_hi);
                }
            }
            (_, Extra::Sdwa(sdwa)) => {
                let (shift, width) = field(sdwa.sources[index]);
                let extends = has(sdwa.sext);
                update(lanes, |value| match extends {
                    true => signed(value >> shift, width) as u64 & ones(32),
                    false => value >> shift & ones(width),
                });
            }
            _ if opcode.is(Traits::MIXED) && has(modifiers.opsel_hi) => ty = Type::F16,
            _ if opcode == v_dot4_i32_iu8 => return update(lanes, |value| value | u64::from(neg) << 32),
            _ if opcode.format() == Format::Vop3p => upper = false,
            // An accumulator is read where the result is written.
            _ if opcode.is(Traits::TIED) && index == 2 => upper = modifiers.opsel & 8 != 0,
            _ => {}
        }
        if upper {
            update(lanes, |value| value >> 16);
        }
        if ty.is_float() {
            let precision = self.precision(ty);
            let kept = !(precision.sign() * u64::from(has(modifiers.abs)));
            let flipped = precision.sign() * u64::from(neg);
            if matches!(opcode, v_cndmask_b32 | v_pack_b32_f16) || is_class_test(opcode) {
                update(lanes, |value| value & kept ^ flipped);
            } else {
                by_size!(precision, update(lanes, |value| precision.read(value & kept ^ flipped).to_bits()));
            }
        }
    }

    fn round(&self, lanes: &mut [u64], precision: Precision) {
        let omod = self.instruction.modifiers.omod;
        // The hardware ignores omod while it keeps denormals. Otherwise omod also turns -0 into +0.
        if omod != Omod::None && (precision.flushes || self.wave.denormals.flushes(precision.bits as u8)) {
            let factor = [1.0, 2.0, 4.0, 0.5][omod as usize];
            update(lanes, |value| (precision.round(precision.round(f64::from_bits(value)) * factor) + 0.0).to_bits());
        }
        if self.instruction.flags.contains(Flags::CLAMP) {
            update(lanes, |value| float::saturate(f64::from_bits(value)).to_bits());
        }
        by_size!(precision, update(lanes, |value| precision.write(f64::from_bits(value))));
    }

    fn carries(&self, work: &Work) -> u64 {
        let opcode = self.opcode();
        mask_of(work.count, |lane| {
            let [a, b, c] = [work.sources[0][lane], work.sources[1][lane], work.sources[2][lane]];
            match opcode {
                v_mad_u64_u32 => (a * b).overflowing_add(c).1,
                v_mad_i64_i32 => i128::from(signed(a, 32) * signed(b, 32)) + i128::from(c as i64) < 0,
                v_div_scale_f32 | v_div_scale_f64 => {
                    let [a, b, c] = [a, b, c].map(f64::from_bits);
                    self.precision(opcode.results()[0]).divide_scale(a, b, c).1
                }
                _ => work.result[lane] >> 32 & 1 != 0,
            }
        })
    }

    /// Writing part of a register defines all of it: the rest keeps its garbage.
    fn write_result(&mut self, result: &Lanes, ty: Type, written: u64, undefined: u64) {
        let opcode = self.opcode();
        let generation = self.machine.generation;
        let own_width = if ty.is_16_bit() { 16 } else { 32 };
        let (shift, width, unused) = match self.instruction.extra {
            Extra::Sdwa(sdwa) => (field(sdwa.result).0, field(sdwa.result).1.min(own_width), sdwa.unused),
            _ if own_width == 32 => (0, 32, Unused::Pad),
            _ if opcode.is(Traits::HIGH_HALF) || self.instruction.modifiers.opsel & 8 != 0 => {
                (16, 16, Unused::Preserve)
            }
            _ => {
                // gfx900 clears the high half only in the opcodes that it took over unchanged.
                let renewed = !opcode.has_short_form(generation) || opcode.is(Traits::TIED | Traits::LITERAL);
                let keeps = generation > Generation::Gfx900 || generation == Generation::Gfx900 && renewed;
                (0, 16, if keeps { Unused::Preserve } else { Unused::Pad })
            }
        };
        for dword in 0..ty.dwords() {
            let register = self.wave.vector_mut(self.result_reg().plus(dword.into()));
            let mut undefined = undefined;
            if width < 32 {
                let mask = (ones(width) << shift) as u32;
                for lane in lanes_of(written) {
                    let old = register.lanes[lane];
                    let new = (signed(result[lane], width) << shift) as u32;
                    register.lanes[lane] = match unused {
                        Unused::Pad => new & mask,
                        Unused::SignExtend => new,
                        Unused::Preserve => old & !mask | new & mask,
                    };
                }
                // An undefined half must not spoil a defined one beside it.
                undefined &= if unused == Unused::Preserve { register.undefined } else { !0 };
            } else if written == !0 {
                register.lanes = result.map(|value| (value >> (32 * dword)) as u32);
            } else {
                lanes_of(written).for_each(|lane| register.lanes[lane] = (result[lane] >> (32 * dword)) as u32);
            }
            register.undefined = register.undefined & !written | undefined & written;
        }
    }
}
