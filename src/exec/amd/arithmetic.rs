//! What each vector opcode computes in one lane.
//!
//! Sources arrive with their modifiers applied, and floats of every size as `f64`. A float result is rounded later.
//! An integer result may have stray bits above its size, and has a carry in bit 32.

use super::float::{self, HALF, Precision};
use super::vector::Work;
use super::{ones, signed};
use crate::ir::approximate;
use crate::target::amd::isa::Opcode::{self, *};
use crate::target::amd::isa::Type;

/// A view of the 64 bits that a lane has while it is computed.
trait Lane: Copy {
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
    fn ternary<A: Lane, B: Lane, C: Lane, R: Lane>(&mut self, operation: impl Fn(A, B, C) -> R) {
        let [a, b, c] = &self.sources;
        let mut lane = 0;
        while lane < self.count.min(64) {
            self.result[lane] =
                operation(A::from_lane(a[lane]), B::from_lane(b[lane]), C::from_lane(c[lane])).to_lane();
            lane += 1;
        }
    }

    #[inline(always)]
    fn binary<A: Lane, B: Lane, R: Lane>(&mut self, operation: impl Fn(A, B) -> R) {
        self.ternary(|a, b, _: u8| operation(a, b));
    }

    #[inline(always)]
    fn unary<A: Lane, R: Lane>(&mut self, operation: impl Fn(A) -> R) {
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
            v_rcp_f16 | v_rcp_f32 | v_rcp_f64 | v_rcp_iflag_f32 => self.approximate(approximate::rcp),
            v_rsq_f16 | v_rsq_f32 | v_rsq_f64 => self.approximate(approximate::rsq),
            v_sqrt_f16 | v_sqrt_f32 | v_sqrt_f64 => self.approximate(approximate::sqrt),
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

    /// The integer opcodes that can saturate. They compute exactly, and `clamp` says what an overflow does.
    pub(super) fn sums(&mut self, opcode: Opcode, clamp: bool) -> Option<()> {
        const U16: (i64, i64) = (0, 0xffff);
        const I16: (i64, i64) = (-0x8000, 0x7fff);
        const U32: (i64, i64) = (0, 0xffff_ffff);
        const I32: (i64, i64) = (-0x8000_0000, 0x7fff_ffff);
        let unsigned = |value: u64, bits: u32| (value & ones(bits)) as i64;
        let dot = |a: u64, b: u64, bits: u32, read: fn(u64, u32) -> i64| -> i64 {
            (0..32).step_by(bits as usize).map(|at| read(a >> at, bits) * read(b >> at, bits)).sum()
        };
        let distance = |a: u64, b: u64, bits: u32, masked: bool| -> i64 {
            let pairs = (0..32).step_by(bits as usize).map(|at| (unsigned(a >> at, bits), unsigned(b >> at, bits)));
            pairs.filter(|&(_, reference)| !masked || reference != 0).map(|(a, b)| (a - b).abs()).sum()
        };
        macro_rules! exactly {
            ($range:ident, |$($name:ident: $ty:ty),*| $value:expr) => {{
                self.ternary(|$($name: $ty),*| {
                    let value: i64 = $value;
                    // A carry stays in bit 32.
                    if clamp { value.clamp($range.0, $range.1) & 0xffff_ffff | value & 1 << 32 } else { value }
                })
            }};
        }
        match opcode {
            v_add_nc_u32 | v_add_co_u32 => exactly!(U32, |a: i64, b: i64, _c: u8| a + b),
            v_sub_nc_u32 | v_sub_co_u32 => exactly!(U32, |a: i64, b: i64, _c: u8| a - b),
            v_subrev_nc_u32 | v_subrev_co_u32 => exactly!(U32, |a: i64, b: i64, _c: u8| b - a),
            v_add_co_ci_u32 => exactly!(U32, |a: i64, b: i64, carry: i64| a + b + carry),
            v_sub_co_ci_u32 => exactly!(U32, |a: i64, b: i64, carry: i64| a - b - carry),
            v_subrev_co_ci_u32 => exactly!(U32, |a: i64, b: i64, carry: i64| b - a - carry),
            v_add_nc_i32 => exactly!(I32, |a: u64, b: u64, _c: u8| signed(a, 32) + signed(b, 32)),
            v_sub_nc_i32 => exactly!(I32, |a: u64, b: u64, _c: u8| signed(a, 32) - signed(b, 32)),
            v_add_nc_u16 | v_pk_add_u16 => exactly!(U16, |a: u64, b: u64, _c: u8| unsigned(a, 16) + unsigned(b, 16)),
            v_sub_nc_u16 | v_pk_sub_u16 => exactly!(U16, |a: u64, b: u64, _c: u8| unsigned(a, 16) - unsigned(b, 16)),
            v_subrev_u16 => exactly!(U16, |a: u64, b: u64, _c: u8| unsigned(b, 16) - unsigned(a, 16)),
            v_add_nc_i16 | v_pk_add_i16 => exactly!(I16, |a: u64, b: u64, _c: u8| signed(a, 16) + signed(b, 16)),
            v_sub_nc_i16 | v_pk_sub_i16 => exactly!(I16, |a: u64, b: u64, _c: u8| signed(a, 16) - signed(b, 16)),
            v_mul_u32_u24 => exactly!(U32, |a: u64, b: u64, _c: u8| unsigned(a, 24) * unsigned(b, 24)),
            v_mul_i32_i24 => exactly!(I32, |a: u64, b: u64, _c: u8| signed(a, 24) * signed(b, 24)),
            v_mad_u32_u24 => exactly!(U32, |a: u64, b: u64, c: i64| unsigned(a, 24) * unsigned(b, 24) + c),
            v_mad_i32_i24 => exactly!(I32, |a: u64, b: u64, c: u64| signed(a, 24) * signed(b, 24) + signed(c, 32)),
            v_mad_u32_u16 => exactly!(U32, |a: u64, b: u64, c: i64| unsigned(a, 16) * unsigned(b, 16) + c),
            v_mad_i32_i16 => exactly!(I32, |a: u64, b: u64, c: u64| signed(a, 16) * signed(b, 16) + signed(c, 32)),
            v_mad_u16 | v_pk_mad_u16 => {
                exactly!(U16, |a: u64, b: u64, c: u64| unsigned(a, 16) * unsigned(b, 16) + unsigned(c, 16))
            }
            v_mad_i16 | v_pk_mad_i16 => {
                exactly!(I16, |a: u64, b: u64, c: u64| signed(a, 16) * signed(b, 16) + signed(c, 16))
            }
            v_sad_u8 | v_msad_u8 => exactly!(U32, |a: u64, b: u64, c: i64| distance(a, b, 8, opcode == v_msad_u8) + c),
            v_sad_u16 => exactly!(U32, |a: u64, b: u64, c: i64| distance(a, b, 16, false) + c),
            v_sad_u32 => exactly!(U32, |a: i64, b: i64, c: i64| (a - b).abs() + c),
            v_dot2_u32_u16 => exactly!(U32, |a: u64, b: u64, c: i64| dot(a, b, 16, unsigned) + c),
            v_dot4_u32_u8 => exactly!(U32, |a: u64, b: u64, c: i64| dot(a, b, 8, unsigned) + c),
            v_dot8_u32_u4 => exactly!(U32, |a: u64, b: u64, c: i64| dot(a, b, 4, unsigned) + c),
            v_dot2_i32_i16 => exactly!(I32, |a: u64, b: u64, c: u64| dot(a, b, 16, signed) + signed(c, 32)),
            v_dot8_i32_i4 => exactly!(I32, |a: u64, b: u64, c: u64| dot(a, b, 4, signed) + signed(c, 32)),
            v_dot4_i32_i8 | v_dot4c_i32_i8 => {
                exactly!(I32, |a: u64, b: u64, c: u64| dot(a, b, 8, signed) + signed(c, 32))
            }
            v_dot4_i32_iu8 => {
                // Bit 32 of a source says that its bytes are signed.
                let byte = |value: u64, at: u32| {
                    if value >> 32 != 0 { signed(value >> at, 8) } else { unsigned(value >> at, 8) }
                };
                let products = |a, b| [0, 8, 16, 24].map(|at| byte(a, at) * byte(b, at));
                exactly!(I32, |a: u64, b: u64, c: u64| products(a, b).iter().sum::<i64>() + signed(c, 32))
            }
            v_mad_u64_u32 if clamp => self.ternary(|a: u64, b: u64, c| (a * b).saturating_add(c)),
            v_mad_i64_i32 if clamp => self.ternary(|a, b, c| (signed(a, 32) * signed(b, 32)).saturating_add(c)),
            v_mad_u64_u32 => self.ternary(|a: u64, b: u64, c| (a * b).wrapping_add(c)),
            v_mad_i64_i32 => self.ternary(|a, b, c| (signed(a, 32) * signed(b, 32)).wrapping_add(c)),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn integers(&mut self, opcode: Opcode) -> Option<()> {
        let position = |zeros: u32| if zeros == 32 { !0 } else { zeros };
        match opcode {
            v_nop | v_mov_b32 => self.unary(|a: u32| a),
            v_cndmask_b32 => self.ternary(|a: u32, b, chosen: u8| if chosen != 0 { b } else { a }),
            v_not_b32 => self.unary(|a: u32| !a),
            v_and_b32 | v_and_b16 => self.binary(|a: u32, b: u32| a & b),
            v_or_b32 | v_or_b16 => self.binary(|a: u32, b: u32| a | b),
            v_xor_b32 | v_xor_b16 => self.binary(|a: u32, b: u32| a ^ b),
            v_xnor_b32 => self.binary(|a: u32, b: u32| !(a ^ b)),
            v_or3_b32 => self.ternary(|a: u32, b: u32, c: u32| a | b | c),
            v_xor3_b32 => self.ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
            v_and_or_b32 => self.ternary(|a: u32, b: u32, c: u32| a & b | c),
            v_bfi_b32 => self.ternary(|a: u32, b: u32, c: u32| a & b | !a & c),
            v_add3_u32 => self.ternary(|a: u64, b: u64, c: u64| a + b + c),
            v_xad_u32 => self.ternary(|a: u64, b: u64, c: u64| (a ^ b) + c),
            v_lshl_add_u32 => self.ternary(|a: u64, b: u64, c: u64| (a << (b & 31)) + c),
            v_add_lshl_u32 => self.ternary(|a: u64, b: u64, c: u64| (a + b) << (c & 31)),
            v_lshl_or_b32 => self.ternary(|a: u64, b: u64, c: u64| a << (b & 31) | c),
            v_mul_lo_u32 | v_mul_lo_u16 | v_pk_mul_lo_u16 => self.binary(u32::wrapping_mul),
            v_mul_hi_u32 => self.binary(|a: u64, b: u64| (a * b) >> 32),
            v_mul_hi_i32 => self.binary(|a, b| (signed(a, 32) * signed(b, 32)) >> 32),
            v_mul_hi_u32_u24 => self.binary(|a: u64, b: u64| ((a & ones(24)) * (b & ones(24))) >> 32),
            v_mul_hi_i32_i24 => self.binary(|a, b| (signed(a, 24) * signed(b, 24)) >> 32),

            v_lshl_b32 => self.binary(u32::wrapping_shl),
            v_lshr_b32 => self.binary(u32::wrapping_shr),
            v_ashr_i32 => self.binary(i32::wrapping_shr),
            v_lshl_b64 => self.binary(u64::wrapping_shl),
            v_lshr_b64 => self.binary(u64::wrapping_shr),
            v_ashr_i64 => self.binary(i64::wrapping_shr),
            v_lshlrev_b16 | v_pk_lshlrev_b16 => self.binary(|count, a: u16| a.wrapping_shl(count)),
            v_lshrrev_b16 | v_pk_lshrrev_b16 => self.binary(|count, a: u16| a.wrapping_shr(count)),
            v_ashrrev_i16 | v_pk_ashrrev_i16 => self.binary(|count, a: i16| a.wrapping_shr(count)),
            v_lshlrev_b32 => self.binary(|count, a: u32| a.wrapping_shl(count)),
            v_lshrrev_b32 => self.binary(|count, a: u32| a.wrapping_shr(count)),
            v_ashrrev_i32 => self.binary(|count, a: i32| a.wrapping_shr(count)),
            v_lshlrev_b64 => self.binary(|count, a: u64| a.wrapping_shl(count)),
            v_lshrrev_b64 => self.binary(|count, a: u64| a.wrapping_shr(count)),
            v_ashrrev_i64 => self.binary(|count, a: i64| a.wrapping_shr(count)),

            v_bfe_u32 => self.ternary(|a: u64, offset: u32, width: u32| a >> (offset & 31) & ones(width & 31)),
            v_bfe_i32 => self.ternary(|a: i32, offset, width: u32| signed(a.wrapping_shr(offset) as u64, width & 31)),
            v_bfm_b32 => self.binary(|width: u32, offset: u32| ones(width & 31) << (offset & 31)),
            v_alignbit_b32 => self.ternary(|a: u64, b: u64, c: u32| (a << 32 | b) >> (c & 31)),
            v_alignbyte_b32 => self.ternary(|a: u64, b: u64, c: u32| (a << 32 | b) >> (8 * (c & 3))),
            v_perm_b32 => self.ternary(|a: u64, b: u64, c: u32| {
                let bytes = (a << 32 | b).to_le_bytes();
                u32::from_le_bytes(c.to_le_bytes().map(|selector| match usize::from(selector) {
                    index @ 0..8 => bytes[index],
                    sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
                    12 => 0,
                    _ => 0xff,
                }))
            }),
            v_lerp_u8 => self.ternary(|a: u32, b: u32, c: u32| {
                [0, 8, 16, 24]
                    .map(|at| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at)
                    .iter()
                    .sum::<u32>()
            }),
            v_bfrev_b32 => self.unary(u32::reverse_bits),
            v_bcnt_u32_b32 => self.binary(|a: u32, b| a.count_ones().wrapping_add(b)),
            v_ffbh_u32 => self.unary(|a: u32| position(a.leading_zeros())),
            v_ffbh_i32 => self.unary(|a: i32| position((a ^ a >> 31).leading_zeros())),
            v_ffbl_b32 => self.unary(|a: u32| position(a.trailing_zeros())),
            v_mbcnt_lo_u32_b32 | v_mbcnt_hi_u32_b32 => {
                let first = if opcode == v_mbcnt_lo_u32_b32 { 0 } else { 32 };
                self.sources[2] = std::array::from_fn(|lane| ones(lane as u32) >> first);
                self.ternary(|a: u32, b, below: u32| (a & below).count_ones().wrapping_add(b))
            }
            v_cvt_pk_u16_u32 => self.binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
            v_cvt_pk_i16_i32 => {
                self.binary(|a: i32, b: i32| a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16)
            }

            v_min_u16 | v_pk_min_u16 => self.binary(u16::min),
            v_min_i16 | v_pk_min_i16 => self.binary(i16::min),
            v_max_u16 | v_pk_max_u16 => self.binary(u16::max),
            v_max_i16 | v_pk_max_i16 => self.binary(i16::max),
            v_min_u32 => self.binary(u32::min),
            v_min_i32 => self.binary(i32::min),
            v_max_u32 => self.binary(u32::max),
            v_max_i32 => self.binary(i32::max),
            v_min3_u16 | v_max3_u16 | v_med3_u16 => self.order::<u16>(opcode),
            v_min3_i16 | v_max3_i16 | v_med3_i16 => self.order::<i16>(opcode),
            v_min3_u32 | v_max3_u32 | v_med3_u32 | v_minmax_u32 | v_maxmin_u32 => self.order::<u32>(opcode),
            v_min3_i32 | v_max3_i32 | v_med3_i32 | v_minmax_i32 | v_maxmin_i32 => self.order::<i32>(opcode),
            _ => return None,
        }
        Some(())
    }

    fn order<T: Lane + Ord>(&mut self, opcode: Opcode) {
        self.ternary(|a: T, b: T, c: T| match opcode {
            v_min3_u16 | v_min3_i16 | v_min3_u32 | v_min3_i32 => a.min(b).min(c),
            v_max3_u16 | v_max3_i16 | v_max3_u32 | v_max3_i32 => a.max(b).max(c),
            v_minmax_u32 | v_minmax_i32 => a.min(b).max(c),
            v_maxmin_u32 | v_maxmin_i32 => a.max(b).min(c),
            _ => c.clamp(a.min(b), a.max(b)),
        });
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
