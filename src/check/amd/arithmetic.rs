//! What each float opcode and comparison of the vector unit computes in one lane.
//!
//! Sources arrive with their modifiers applied, and floats of every size as `f64`. A float result is rounded later.
//! An integer result may have stray bits above its size, and has a carry in bit 32.

use super::float::{self, HALF, Precision};
use super::signed;
use super::vector::Work;
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::Type;
use crate::ir::approximate;

/// A view of the 64 bits that a lane has while it is computed.
pub(super) trait Lane: Copy {
    fn from_lane(bits: u64) -> Self;
    fn to_lane(self) -> u64;
}

macro_rules! integer_lanes {
    ($($ty:ty)*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn from_lane(bits: u64) -> Self {
                bits as Self
            }
            #[inline(always)]
            fn to_lane(self) -> u64 {
                self as u64
            }
        }
    )*};
}

integer_lanes!(u8 u16 i16 u32 i32 u64 i64);

impl Lane for f64 {
    #[inline(always)]
    fn from_lane(bits: u64) -> Self {
        Self::from_bits(bits)
    }
    #[inline(always)]
    fn to_lane(self) -> u64 {
        self.to_bits()
    }
}

impl Work {
    #[inline(always)]
    pub(super) fn ternary<A: Lane, B: Lane, C: Lane, R: Lane>(&mut self, operation: impl Fn(A, B, C) -> R) {
        let [a, b, c] = &self.sources;
        let mut lane = 0;
        while lane < self.count.min(64) {
            self.result[lane] =
                operation(A::from_lane(a[lane]), B::from_lane(b[lane]), C::from_lane(c[lane])).to_lane();
            lane += 1;
        }
    }

    #[inline(always)]
    pub(super) fn binary<A: Lane, B: Lane, R: Lane>(&mut self, operation: impl Fn(A, B) -> R) {
        self.ternary(|a, b, _: u8| operation(a, b));
    }

    #[inline(always)]
    pub(super) fn unary<A: Lane, R: Lane>(&mut self, operation: impl Fn(A) -> R) {
        self.ternary(|a, _: u8, _: u8| operation(a));
    }

    /// For what is too slow to gain from a loop of its own.
    fn approximate(&mut self, primitive: fn(f64) -> f64) {
        self.unary(primitive);
    }

    /// Opcodes that read or give floats. `precision` is that of the first source; `half` is for packed results.
    pub(super) fn floats(&mut self, opcode: Opcode, precision: Precision, half: Precision) -> Option<()> {
        use float::{max, min};
        // Zero times anything is zero.
        let legacy = |a: f64, b: f64| if a == 0.0 || b == 0.0 { (0.0, 0.0) } else { (a, b) };
        let unorm = |x: f64| (float::saturate(x) * 65535.0).round_ties_even() as u32;
        let snorm = |x: f64| u32::from((x.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16);
        match opcode {
            v_add_f16 | v_add_f32 | v_add_f64 | v_pk_add_f16 => self.binary(|a: f64, b: f64| a + b),
            v_sub_f16 | v_sub_f32 => self.binary(|a: f64, b: f64| a - b),
            v_subrev_f16 | v_subrev_f32 => self.binary(|a: f64, b: f64| b - a),
            v_mul_f16 | v_mul_f32 | v_mul_f64 | v_pk_mul_f16 => self.binary(|a: f64, b: f64| a * b),
            v_fma_f16 | v_fma_f32 | v_fma_f64 | v_fmac_f16 | v_fmac_f32 | v_fmaak_f16 | v_fmaak_f32 | v_fmamk_f16
            | v_fmamk_f32 | v_pk_fma_f16 | v_pk_fmac_f16 | v_fma_mix_f32 | v_fma_mixlo_f16 | v_fma_mixhi_f16 => {
                self.ternary(|a, b, c| precision.fused(a, b, c))
            }
            v_mad_legacy_f32 | v_mac_legacy_f32 => {
                self.ternary(|a, b, c: f64| precision.round(legacy(a, b).0 * legacy(a, b).1) + c)
            }
            _ if is_unfused(opcode) => {
                self.ternary(|a: f64, b: f64, c: f64| precision.round(precision.round(a * b) + c))
            }
            v_mul_legacy_f32 => self.binary(|a, b| legacy(a, b).0 * legacy(a, b).1),
            v_fma_legacy_f32 | v_fmac_legacy_f32 => {
                self.ternary(|a, b, c| precision.fused(legacy(a, b).0, legacy(a, b).1, c))
            }
            v_dot2_f32_f16 | v_dot2c_f32_f16 => self.ternary(|a: u64, b: u64, c: f64| {
                HALF.read(a) * HALF.read(b) + HALF.read(a >> 16) * HALF.read(b >> 16) + c
            }),
            v_min_f16 | v_min_f32 | v_min_f64 | v_pk_min_f16 => self.binary(min),
            v_max_f16 | v_max_f32 | v_max_f64 | v_pk_max_f16 => self.binary(max),
            v_min3_f16 | v_min3_f32 => self.ternary(|a, b, c| min(min(a, b), c)),
            v_max3_f16 | v_max3_f32 => self.ternary(|a, b, c| max(max(a, b), c)),
            v_minmax_f16 | v_minmax_f32 => self.ternary(|a, b, c| max(min(a, b), c)),
            v_maxmin_f16 | v_maxmin_f32 => self.ternary(|a, b, c| min(max(a, b), c)),
            v_med3_f16 | v_med3_f32 => self.ternary(float::median),
            v_trunc_f16 | v_trunc_f32 | v_trunc_f64 => self.unary(f64::trunc),
            v_ceil_f16 | v_ceil_f32 | v_ceil_f64 => self.unary(f64::ceil),
            v_floor_f16 | v_floor_f32 | v_floor_f64 => self.unary(f64::floor),
            v_rndne_f16 | v_rndne_f32 | v_rndne_f64 => self.unary(f64::round_ties_even),
            v_fract_f16 | v_fract_f32 | v_fract_f64 => {
                let below_one = precision.read(precision.write(1.0) - 1);
                self.unary(|a: f64| (a - a.floor()).clamp(0.0, below_one))
            }
            v_frexp_mant_f16 | v_frexp_mant_f32 | v_frexp_mant_f64 => self.unary(|a: f64| libm::frexp(a).0),
            v_frexp_exp_i16_f16 | v_frexp_exp_i32_f32 | v_frexp_exp_i32_f64 => self.unary(float::exponent),
            v_ldexp_f16 => self.binary(|a, b: i16| libm::ldexp(a, b.into())),
            v_ldexp_f32 | v_ldexp_f64 => self.binary(libm::ldexp),
            v_rcp_f16 | v_rcp_f32 | v_rcp_iflag_f32 => self.approximate(approximate::rcp),
            v_rsq_f16 | v_rsq_f32 => self.approximate(approximate::rsq),
            v_sqrt_f16 | v_sqrt_f32 => self.approximate(approximate::sqrt),
            v_rcp_f64 => self.approximate(|x| approximate::estimate(approximate::rcp(x))),
            v_rsq_f64 => self.approximate(|x| approximate::estimate(approximate::rsq(x))),
            v_sqrt_f64 => self.approximate(|x| approximate::estimate(approximate::sqrt(x))),
            v_exp_f16 | v_exp_f32 => self.approximate(approximate::exp2),
            v_log_f16 | v_log_f32 => self.approximate(approximate::log2),
            v_sin_f16 | v_sin_f32 => self.approximate(approximate::sin_turns),
            v_cos_f16 | v_cos_f32 => self.approximate(approximate::cos_turns),
            v_div_scale_f32 | v_div_scale_f64 => self.ternary(|a, b, c| precision.divide_scale(a, b, c).0),
            v_div_fixup_f16 | v_div_fixup_f32 | v_div_fixup_f64 => self.ternary(float::divide_fixup),
            v_cubeid_f32 | v_cubesc_f32 | v_cubetc_f32 | v_cubema_f32 => {
                let part =
                    [v_cubeid_f32, v_cubesc_f32, v_cubetc_f32, v_cubema_f32].iter().position(|&one| one == opcode)?;
                self.ternary(|x, y, z| float::cube(x, y, z)[part])
            }

            v_cvt_f16_f32 | v_cvt_f32_f16 | v_cvt_f32_f64 | v_cvt_f64_f32 => self.unary(|a: f64| a),
            v_cvt_f32_i32 | v_cvt_f64_i32 => self.unary(|a: i32| f64::from(a)),
            v_cvt_f32_u32 | v_cvt_f64_u32 => self.unary(|a: u32| f64::from(a)),
            v_cvt_f16_i16 => self.unary(|a: i16| f64::from(a)),
            v_cvt_f16_u16 => self.unary(|a: u16| f64::from(a)),
            v_cvt_f32_ubyte0 => self.unary(|a: u8| f64::from(a)),
            v_cvt_f32_ubyte1 => self.unary(|a: u32| f64::from((a >> 8) as u8)),
            v_cvt_f32_ubyte2 => self.unary(|a: u32| f64::from((a >> 16) as u8)),
            v_cvt_f32_ubyte3 => self.unary(|a: u32| f64::from(a >> 24)),
            v_cvt_off_f32_i4 => self.unary(|a| signed(a, 4) as f64 / 16.0),
            v_cvt_i32_f32 | v_cvt_i32_f64 => self.unary(|a: f64| a as i32),
            v_cvt_u32_f32 | v_cvt_u32_f64 => self.unary(|a: f64| a as u32),
            v_cvt_i16_f16 => self.unary(|a: f64| a as i16),
            v_cvt_u16_f16 => self.unary(|a: f64| a as u16),
            v_cvt_flr_i32_f32 => self.unary(|a: f64| a.floor() as i32),
            v_cvt_rpi_i32_f32 => self.unary(|a: f64| (a + 0.5).floor() as i32),
            v_cvt_pkrtz_f16_f32 => self.binary(|a, b| half.write_toward_zero(a) | half.write_toward_zero(b) << 16),
            v_cvt_pknorm_u16_f16 | v_cvt_pknorm_u16_f32 => self.binary(|a, b| unorm(a) | unorm(b) << 16),
            v_cvt_pknorm_i16_f16 | v_cvt_pknorm_i16_f32 => self.binary(|a, b| snorm(a) | snorm(b) << 16),
            v_cvt_pk_u8_f32 => self.ternary(|a: f64, byte: u32, c: u32| {
                c & !(0xff << (byte % 4 * 8)) | u32::from(a.round_ties_even() as u8) << (byte % 4 * 8)
            }),
            v_pack_b32_f16 => self.binary(|a: u64, b: u64| half.flushed(a & 0xffff) | half.flushed(b & 0xffff) << 16),
            _ if is_class_test(opcode) => self.binary(|a, classes: u32| classes >> precision.class(a) & 1),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn compare(&mut self, opcode: Opcode) {
        let outcomes = opcode.outcomes();
        let ordered = |order: std::cmp::Ordering| outcomes >> (order as i8 + 1) & 1;
        match opcode.sources()[0] {
            Type::B16 => self.binary(|a: u16, b| ordered(a.cmp(&b))),
            Type::I16 => self.binary(|a: i16, b| ordered(a.cmp(&b))),
            Type::I32 => self.binary(|a: i32, b| ordered(a.cmp(&b))),
            Type::I64 => self.binary(|a: i64, b| ordered(a.cmp(&b))),
            Type::B32 | Type::B64 => self.binary(|a: u64, b| ordered(a.cmp(&b))),
            _ => self.binary(|a: f64, b| a.partial_cmp(&b).map_or(outcomes >> 3, ordered)),
        }
    }
}

/// The multiply-adds that round twice and know no denormals.
#[rustfmt::skip]
pub(super) fn is_unfused(opcode: Opcode) -> bool {
    matches!(opcode, v_mad_f16 | v_mad_f32 | v_mac_f16 | v_mac_f32 | v_madak_f16 | v_madak_f32 | v_madmk_f16
        | v_madmk_f32 | v_mad_legacy_f32 | v_mac_legacy_f32 | v_mad_mix_f32 | v_mad_mixlo_f16 | v_mad_mixhi_f16)
}

pub(super) fn is_class_test(opcode: Opcode) -> bool {
    opcode.outcomes() == 0 && opcode.results() == [Type::Mask]
}
