//! What each integer opcode of the vector unit computes in one lane, in the terms of `arithmetic`.

use super::arithmetic::Lane;
use super::vector::Work;
use super::{ones, signed};
use crate::back::amd::isa::Opcode;
use crate::back::amd::isa::Opcode::*;

impl Work {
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
            v_mov_b32 | v_mov_b16 => self.unary(|a: u32| a),
            v_cvt_u32_u16 => self.unary(|a: u16| a),
            v_cvt_i32_i16 => self.unary(|a: i16| a),
            v_cndmask_b32 => self.ternary(|a: u32, b, chosen: u8| if chosen != 0 { b } else { a }),
            v_not_b32 | v_not_b16 => self.unary(|a: u32| !a),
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
