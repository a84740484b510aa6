//! The meaning of each arithmetic op.

use super::{Denormals, Op, Properties, Type, approximate, float};

/// Reads the low `bits` of `value` as a signed number.
#[inline]
pub fn sign_extend(value: u64, bits: u8) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// Evaluates one lane of an arithmetic op; `None` where its result is undefined.
///
/// `size` is the bit size of the first operand. Operands and result are zero-extended.
pub fn evaluate(op: Op, result_size: u8, size: u8, operands: [u64; 3], denormals: Denormals) -> Option<u64> {
    evaluate_inline(op, result_size, size, operands, denormals)
}

/// The same, for a loop whose op and sizes are constants. Only the code for those is left there.
#[inline(always)]
pub(crate) fn evaluate_inline(
    op: Op,
    result_size: u8,
    size: u8,
    operands: [u64; 3],
    denormals: Denormals,
) -> Option<u64> {
    let result = if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT) {
        floats(op, result_size, size, operands, denormals)
    } else {
        integers(op, size, operands)
    };
    Some(result? & Type::scalar(result_size).mask())
}

#[inline(always)]
fn integers(op: Op, size: u8, [a, b, c]: [u64; 3]) -> Option<u64> {
    let signed_a = sign_extend(a, size);
    let signed_b = sign_extend(b, size);
    let count = b as u32 & (u32::from(size) - 1);
    let highest_one = |value: u64| value.checked_ilog2().map_or(u64::MAX, u64::from);
    let divides = || b != 0 && (signed_b != -1 || a != 1 << (size - 1));
    let dot = |byte: fn(u64) -> i64| (0..4).map(|n| byte(a >> (8 * n)) * byte(b >> (8 * n))).sum::<i64>() as u64;
    Some(match op {
        Op::Iadd => a.wrapping_add(b),
        Op::Isub => a.wrapping_sub(b),
        Op::Imul => a.wrapping_mul(b),
        Op::UmulHigh => ((u128::from(a) * u128::from(b)) >> size) as u64,
        Op::ImulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> size) as u64,
        Op::Umul24 => (a & 0xff_ffff) * (b & 0xff_ffff),
        Op::Ineg => a.wrapping_neg(),
        Op::Iabs => signed_a.unsigned_abs(),
        Op::Udiv => a.checked_div(b)?,
        Op::Umod => a.checked_rem(b)?,
        Op::Idiv | Op::Irem | Op::Imod if !divides() => return None,
        Op::Idiv => (signed_a / signed_b) as u64,
        Op::Irem => (signed_a % signed_b) as u64,
        Op::Imod => match signed_a % signed_b {
            remainder if remainder != 0 && (remainder < 0) != (signed_b < 0) => (remainder + signed_b) as u64,
            remainder => remainder as u64,
        },
        Op::Imin => signed_a.min(signed_b) as u64,
        Op::Imax => signed_a.max(signed_b) as u64,
        Op::Umin => a.min(b),
        Op::Umax => a.max(b),
        Op::Sdot4 => dot(|byte| sign_extend(byte, 8)).wrapping_add(c),
        Op::Udot4 => dot(|byte| byte as i64 & 0xff).wrapping_add(c),
        Op::Iand => a & b,
        Op::Ior => a | b,
        Op::Ixor => a ^ b,
        Op::Inot => !a,
        Op::Ishl => a << count,
        Op::Ishr => (signed_a >> count) as u64,
        Op::Ushr => a >> count,
        Op::Ubfe => a >> count & ((1 << (c & 31)) - 1),
        Op::Ibfe if c & 31 == 0 => 0,
        Op::Ibfe => sign_extend((signed_a >> count) as u64, c as u8 & 31) as u64,
        Op::BitSelect => a & b | !a & c,
        Op::BitCount => a.count_ones().into(),
        Op::BitReverse => a.reverse_bits() >> (64 - size),
        Op::FindLsb => highest_one(a & a.wrapping_neg()),
        Op::UfindMsb => highest_one(a),
        Op::IfindMsb => highest_one((signed_a ^ signed_a >> 63) as u64),
        Op::RotateLeft => a << count | a >> ((u32::from(size) - count) % u32::from(size)),
        Op::LeadingZeros => u64::from(a.leading_zeros() + u32::from(size) - 64),
        Op::TrailingZeros => a.trailing_zeros().min(size.into()).into(),
        Op::Pack => a | b << size,
        Op::HighHalf => a >> (size / 2),
        Op::Ieq => (a == b).into(),
        Op::Ine => (a != b).into(),
        Op::Ilt => (signed_a < signed_b).into(),
        Op::Ige => (signed_a >= signed_b).into(),
        Op::Ult => (a < b).into(),
        Op::Uge => (a >= b).into(),
        Op::Bcsel => [c, b][a as usize],
        Op::U2u => a,
        Op::I2i => signed_a as u64,
        _ => unreachable!("{} is not arithmetic", op.name()),
    })
}

#[inline(always)]
fn floats(op: Op, result_size: u8, size: u8, operands: [u64; 3], denormals: Denormals) -> Option<u64> {
    let always_flushes = size == 32 && (Op::Frcp..=Op::Flog2).contains(&op);
    let denormals = if always_flushes { Denormals::FLUSH_32 } else { denormals };
    let finish = |number: f64| Some(rounded(number, result_size, denormals));
    let bits = operands[0];
    match op {
        Op::Fneg => return Some(bits ^ float::sign_bit(size)),
        Op::Fabs => return Some(bits & !float::sign_bit(size)),
        Op::Fcopysign => return Some(bits & !float::sign_bit(size) | operands[1] & float::sign_bit(size)),
        // Going through 64 bits would round twice.
        Op::U2f if result_size == 32 => return finish((bits as f32).into()),
        Op::I2f if result_size == 32 => return finish((sign_extend(bits, size) as f32).into()),
        Op::U2f => return finish(bits as f64),
        Op::I2f => return finish(sign_extend(bits, size) as f64),
        _ => {}
    }
    let a = float::decode(flush(operands[0], size, denormals), size);
    let b = float::decode(flush(operands[1], size, denormals), size);
    let c = float::decode(flush(operands[2], size, denormals), size);
    // Sums, products, quotients and roots of narrower floats round the same through 64 bits.
    let exact = match op {
        Op::Feq => return Some((a == b).into()),
        Op::Fneu => return Some((a != b).into()),
        Op::Flt => return Some((a < b).into()),
        Op::Fge => return Some((a >= b).into()),
        Op::F2u if result_size == 32 => return Some((a as u32).into()),
        Op::F2i if result_size == 32 => return Some(a as i32 as u64),
        Op::F2u | Op::F2uInRange => return (a > -1.0 && a < 2f64.powi(result_size.into())).then_some(a as u64),
        Op::F2i | Op::F2iInRange => {
            let limit = 2f64.powi(i32::from(result_size) - 1);
            return (a.trunc() >= -limit && a < limit).then_some(a as i64 as u64);
        }
        Op::PackHalf => {
            let half = |number| flush(float::encode_half_toward_zero(number), 16, denormals);
            return Some(half(a) | half(b) << 16);
        }
        Op::FrexpExponent => return Some(if a.is_finite() { libm::frexp(a).1 as u64 } else { 0 }),
        Op::Fadd => a + b,
        Op::Fsub => a - b,
        Op::FmulLegacy if a == 0.0 || b == 0.0 => 0.0,
        Op::Fmul | Op::FmulLegacy => a * b,
        Op::Fscale => return finish(a * b).map(|bits| if bits == float::sign_bit(size) { 0 } else { bits }),
        Op::Fdiv => a / b,
        Op::Ffma if size == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Ffma => a.mul_add(b, c),
        Op::Fsat if a > 0.0 => a.min(1.0),
        Op::Fsat => 0.0,
        Op::Fmin | Op::Fmax if a.is_nan() => b,
        Op::Fmin | Op::Fmax if b.is_nan() => a,
        Op::Fminimum | Op::Fmaximum if a.is_nan() || b.is_nan() => f64::NAN,
        Op::FsqrtExact => a.sqrt(),
        Op::Frem => a % b,
        Op::Fmin | Op::Fminimum => std::cmp::min_by(a, b, f64::total_cmp),
        Op::Fmax | Op::Fmaximum => std::cmp::max_by(a, b, f64::total_cmp),
        Op::Ffloor => a.floor(),
        Op::Fceil => a.ceil(),
        Op::Ftrunc => a.trunc(),
        Op::FroundEven => a.round_ties_even(),
        Op::Ffract if !a.is_finite() => f64::NAN,
        Op::Ffract => (a - a.floor()).min(float::decode(float::encode(1.0, size) - 1, size)),
        Op::Ldexp => libm::ldexp(a, operands[1] as i32),
        Op::FrexpSignificand => libm::frexp(a).0,
        Op::Frcp => approximate::rcp(a),
        Op::Frsq => approximate::rsq(a),
        Op::Fsqrt => approximate::sqrt(a),
        Op::FrcpEstimate => approximate::estimate(approximate::rcp(a)),
        Op::FrsqEstimate => approximate::estimate(approximate::rsq(a)),
        Op::Fexp2 => approximate::exp2(a),
        Op::Flog2 => approximate::log2(a),
        Op::FsinTurns => approximate::sin_turns(a),
        Op::FcosTurns => approximate::cos_turns(a),
        Op::CubeFace => cube(a, b, c)[0],
        Op::CubeS => cube(a, b, c)[1],
        Op::CubeT => cube(a, b, c)[2],
        Op::CubeMajor => cube(a, b, c)[3] * 2.0,
        Op::F2f => a,
        _ => unreachable!("{} is not arithmetic", op.name()),
    };
    Some(rounded(exact, result_size, denormals))
}

#[inline(always)]
fn flush(pattern: u64, size: u8, denormals: Denormals) -> u64 {
    if denormals.flushes(size) { float::flush(pattern, size) } else { pattern }
}

#[inline(always)]
fn rounded(number: f64, size: u8, denormals: Denormals) -> u64 {
    flush(float::encode(number, size), size, denormals)
}

/// The face, s, t and major axis of a direction. Ties go to z, then to y.
fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, z] } else { [4.0, x, -y, z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, y] } else { [2.0, x, z, y] }
    } else if x < 0.0 {
        [1.0, z, -y, x]
    } else {
        [0.0, -z, -y, x]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(op: Op, size: u8, a: u64, b: u64) -> Option<u64> {
        evaluate(op, size, size, [a, b, 0], Denormals::FLUSH_32)
    }

    #[test]
    fn remainder_and_modulo_take_different_signs() {
        assert_eq!(run(Op::Irem, 8, -7i8 as u8 as u64, 3), Some(0xff));
        assert_eq!(run(Op::Imod, 8, -7i8 as u8 as u64, 3), Some(2));
        assert_eq!(run(Op::Idiv, 8, 0x80, 0xff), None);
        assert_eq!(run(Op::Udiv, 32, 1, 0), None);
    }

    #[test]
    fn arithmetic_flushes_denormals_and_negation_does_not() {
        assert_eq!(run(Op::Fmul, 32, 0x8000_0001, 0x3f80_0000), Some(0x8000_0000));
        assert_eq!(run(Op::Fneg, 32, 1, 0), Some(0x8000_0001));
        assert_eq!(run(Op::Fmul, 16, 1, 0x3c00), Some(1));
    }

    #[test]
    fn a_double_rounds_once_to_a_half() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(evaluate(Op::F2f, 16, 64, [just_above_a_tie.to_bits(), 0, 0], Denormals(0)), Some(0x3c01));
    }

    #[test]
    fn fract_stays_below_one() {
        assert_eq!(run(Op::Ffract, 32, (-1e-20f32).to_bits().into(), 0), Some(0x3f7f_ffff));
    }
}
