//! The meaning of each 128-bit vector op, and its types.

use super::module::{Simd, V128, VectorOp};
use super::{Denormals, Op, Type, sign_extend};

impl Simd {
    /// The operand types and the result type, unless the op has no lanes of this size.
    pub fn signature(self) -> Option<(&'static [Type], Type)> {
        use VectorOp::*;
        let sizes: &[u8] = match self.op {
            Swizzle | BitCount | DotBytes => &[8],
            Dot | MultiplyQ15 => &[16],
            Promote => &[32],
            Demote => &[64],
            AddSaturating | SubtractSaturating | Average => &[8, 16],
            Narrow => &[16, 32],
            Multiply => &[16, 32, 64],
            Extend | Min | Max => &[8, 16, 32],
            op if op >= Feq => &[32, 64],
            _ => &[8, 16, 32, 64],
        };
        let is_wide = self.bits == 64;
        let signature: (&[Type], Type) = match self.op {
            Join => (&[Type::B64, Type::B64], V128),
            Splat => (if is_wide { &[Type::B64] } else { &[Type::B32] }, V128),
            Extract => (&[V128], if is_wide { Type::B64 } else { Type::B32 }),
            Replace => (if is_wide { &[V128, Type::B64] } else { &[V128, Type::B32] }, V128),
            Shuffle => (&[V128, V128, Type::B64, Type::B64], V128),
            Select => (&[Type::BOOL, V128, V128], V128),
            BitSelect => (&[V128; 3], V128),
            AnyTrue | AllTrue => (&[V128], Type::BOOL),
            Bitmask => (&[V128], Type::B32),
            ShiftLeft | ShiftRight => (&[V128, Type::B32], V128),
            Not | Abs | BitCount | Extend | Fsqrt => (&[V128], V128),
            op if op >= Fceil => (&[V128], V128),
            _ => (&[V128; 2], V128),
        };
        let lanes = if self.op == Extend { 2 } else { 128 / self.bits.max(8) };
        (sizes.contains(&self.bits) && self.lane < lanes).then_some(signature)
    }
}

fn lane(vector: u128, bits: u8, index: u8) -> u64 {
    (vector >> (bits * index)) as u64 & Type::scalar(bits).mask()
}

fn from_lanes(bits: u8, of: impl Fn(u8) -> u64) -> u128 {
    (0..128 / bits)
        .fold(0, |vector, index| vector | u128::from(of(index) & Type::scalar(bits).mask()) << (bits * index))
}

fn saturate(number: i128, bits: u8, is_signed: bool) -> u64 {
    let mask = i128::from(Type::scalar(bits).mask());
    (if is_signed { number.clamp(!(mask >> 1), mask >> 1) } else { number.clamp(0, mask) }) as u64
}

/// Scalar operands and results are zero-extended.
pub fn evaluate(simd: Simd, [a, b, c, d]: [u128; 4]) -> u128 {
    use VectorOp::*;
    let Simd { op, bits, signed, lane: chosen, .. } = simd;
    let lanes = 128 / bits;
    let read = |vector, index, is_signed| match lane(vector, bits, index) {
        pattern if is_signed => i128::from(sign_extend(pattern, bits)),
        pattern => pattern.into(),
    };
    let each = |of: &dyn Fn(i128, i128) -> i128| {
        from_lanes(bits, |index| of(read(a, index, signed), read(b, index, signed)) as u64)
    };
    let scalar = |op, to, from, a, b| super::evaluate(op, to, from, [a, b, 0], Denormals(0)).unwrap_or_default();
    let float = |op| each(&|a, b| scalar(op, bits, bits, a as u64, b as u64).into());
    let holds = |op, a: i128, b: i128| scalar(op, 1, bits, a as u64, b as u64) != 0;
    let convert = |op, to: u8, from: u8| {
        from_lanes(
            to,
            |index| if index < 128 / to.max(from) { scalar(op, to, from, lane(a, from, index), 0) } else { 0 },
        )
    };
    let count = b as u32 % u32::from(bits);
    match op {
        Join => a | b << 64,
        Splat => from_lanes(bits, |_| a as u64),
        Extract => (read(a, chosen, signed) as u64 & Type::scalar(bits.max(32)).mask()).into(),
        Replace => from_lanes(bits, |index| if index == chosen { b as u64 } else { lane(a, bits, index) }),
        Shuffle => from_lanes(8, |index| {
            let source = lane(c | d << 64, 8, index) as u8;
            lane(if source & 16 == 0 { a } else { b }, 8, source & 15)
        }),
        Swizzle => each(&|_, source| if (0..16).contains(&source) { lane(a, 8, source as u8).into() } else { 0 }),
        Select => [c, b][a as usize],
        Not => !a,
        And => a & b,
        AndNot => a & !b,
        Or => a | b,
        Xor => a ^ b,
        BitSelect => a & c | b & !c,
        AnyTrue => (a != 0).into(),
        AllTrue => (0..lanes).all(|index| lane(a, bits, index) != 0).into(),
        Bitmask => (0..lanes).map(|index| u128::from(read(a, index, true) < 0) << index).sum(),
        Equal => each(&|a, b| -i128::from(a == b)),
        Greater => each(&|a, b| -i128::from(a > b)),
        Add => each(&|a, b| a + b),
        Subtract => each(&|a, b| a - b),
        Multiply => each(&|a, b| a.wrapping_mul(b)),
        Abs => from_lanes(bits, |index| read(a, index, true).unsigned_abs() as u64),
        Min => each(&Ord::min),
        Max => each(&Ord::max),
        AddSaturating => each(&|a, b| saturate(a + b, bits, signed).into()),
        SubtractSaturating => each(&|a, b| saturate(a - b, bits, signed).into()),
        Average => from_lanes(bits, |index| (lane(a, bits, index) + lane(b, bits, index)).div_ceil(2)),
        BitCount => from_lanes(bits, |index| lane(a, bits, index).count_ones().into()),
        ShiftLeft => each(&|a, _| a << count),
        ShiftRight => each(&|a, _| a >> count),
        Narrow => from_lanes(bits / 2, |index| {
            saturate(read(if index < lanes { a } else { b }, index % lanes, true), bits / 2, signed)
        }),
        Extend => from_lanes(bits * 2, |index| read(a, index + chosen * lanes / 2, signed) as u64),
        Dot => from_lanes(32, |index| {
            (2 * index..2 * index + 2).map(|index| read(a, index, true) * read(b, index, true)).sum::<i128>() as u64
        }),
        DotBytes => from_lanes(16, |index| {
            let products = (2 * index..2 * index + 2).map(|index| read(a, index, true) * read(b, index, false));
            saturate(products.sum(), 16, true)
        }),
        MultiplyQ15 => {
            from_lanes(16, |index| saturate((read(a, index, true) * read(b, index, true) + 0x4000) >> 15, 16, true))
        }
        Feq => each(&|a, b| -i128::from(holds(Op::Feq, a, b))),
        Flt => each(&|a, b| -i128::from(holds(Op::Flt, a, b))),
        Fle => each(&|a, b| -i128::from(holds(Op::Fge, b, a))),
        Fadd => float(Op::Fadd),
        Fsub => float(Op::Fsub),
        Fmul => float(Op::Fmul),
        Fdiv => float(Op::Fdiv),
        Fsqrt => float(Op::FsqrtExact),
        Fminimum => float(Op::Fminimum),
        Fmaximum => float(Op::Fmaximum),
        PseudoMin => each(&|a, b| if holds(Op::Flt, b, a) { b } else { a }),
        PseudoMax => each(&|a, b| if holds(Op::Flt, a, b) { b } else { a }),
        Fceil => float(Op::Fceil),
        Ffloor => float(Op::Ffloor),
        Ftrunc => float(Op::Ftrunc),
        FroundEven => float(Op::FroundEven),
        ToInteger => convert(if signed { Op::F2i } else { Op::F2u }, 32, bits),
        ToFloat => convert(if signed { Op::I2f } else { Op::U2f }, bits, 32),
        Demote => convert(Op::F2f, 32, 64),
        Promote => convert(Op::F2f, 64, 32),
    }
}
