//! GLSL.std.450, in the IR's primitives and within Vulkan's precision.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

use spirv::GlslStd450Op as Glsl;

use super::emitter::Emitter;
use super::item::Item;
use super::translator::Translator;
use super::types::TypeRef;
use crate::ir::{Flags, Op, Type, Value, float};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// The functions that are one op of the IR.
pub fn direct(function: Glsl) -> Option<Op> {
    Some(match function {
        Glsl::Round | Glsl::RoundEven => Op::FroundEven,
        Glsl::Trunc => Op::Ftrunc,
        Glsl::FAbs => Op::Fabs,
        Glsl::SAbs => Op::Iabs,
        Glsl::Floor => Op::Ffloor,
        Glsl::Ceil => Op::Fceil,
        Glsl::Fract => Op::Ffract,
        Glsl::Exp2 => Op::Fexp2,
        Glsl::Log2 => Op::Flog2,
        Glsl::Sqrt => Op::Fsqrt,
        Glsl::InverseSqrt => Op::Frsq,
        Glsl::FMin | Glsl::NMin => Op::Fmin,
        Glsl::FMax | Glsl::NMax => Op::Fmax,
        Glsl::UMin => Op::Umin,
        Glsl::UMax => Op::Umax,
        Glsl::SMin => Op::Imin,
        Glsl::SMax => Op::Imax,
        Glsl::Fma => Op::Ffma,
        Glsl::FindILsb => Op::FindLsb,
        Glsl::FindSMsb => Op::IfindMsb,
        Glsl::FindUMsb => Op::UfindMsb,
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn glsl(&mut self, ty: TypeRef, function: u32, w: &[u32]) -> Result<Item> {
        let function = Glsl::from_u32(function)
            .ok_or_else(|| Error::invalid(format!("GLSL.std.450 has no function {function}")))?;
        require(!w.is_empty(), "it has too few operands")?;
        if let Glsl::NMin | Glsl::NMax | Glsl::NClamp = function {
            self.e.flags -= Flags::NO_NAN;
        }
        match function {
            Glsl::Determinant | Glsl::MatrixInverse => {
                return self.determinant_or_inverse(function == Glsl::MatrixInverse, ty, w[0]);
            }
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                return self.interpolate_at(function, w);
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                return self.split_float(function, ty, w);
            }
            _ => {}
        }
        let result = self.types[ty].leaf;
        require(result != Type::VOID, "its result is not a scalar or a vector")?;
        // A function finds an operand that it lacks to be mistyped.
        let mut operands = [if w.len() < 3 { self.e.undef(Type::BOOL) } else { Value::NONE }; 3];
        for (operand, &id) in operands.iter_mut().zip(w) {
            *operand = self.leaf(id)?;
        }
        let e = &mut self.e;
        let [x, y, z] = operands;
        Ok(Item::Leaf(match (function, direct(function)) {
            (Glsl::FindILsb | Glsl::FindSMsb | Glsl::FindUMsb, Some(op)) => {
                let position = e.op(op, &[x]);
                e.convert(Op::I2i, result.bits, position)
            }
            (_, Some(op)) => e.op(op, &operands[..op.operand_sizes().len()]),
            (Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32, _) => e.bitcast(result, x),
            _ if (Glsl::PackSnorm4x8..=Glsl::PackHalf2x16).contains(&function) => e.pack(function, x),
            _ if (Glsl::UnpackSnorm2x16..=Glsl::UnpackUnorm4x8).contains(&function) => e.unpack(function, x),
            _ if (Glsl::Length..=Glsl::Refract).contains(&function) => e.geometric(function, x, y, z),
            _ => e.lanewise(operands, |e, operands| e.scalar_function(function, operands)),
        }))
    }

    fn split_float(&mut self, function: Glsl, ty: TypeRef, w: &[u32]) -> Result<Item> {
        let x = self.leaf(w[0])?;
        let pointer = w.get(1).map(|&id| self.pointer(id)).transpose()?;
        let parts = if let Glsl::Modf | Glsl::ModfStruct = function {
            let whole = self.e.op(Op::Ftrunc, &[x]);
            [self.e.fsub(x, whole), whole]
        } else {
            let exponent_type =
                pointer.map_or_else(|| self.types.member(ty, 1).map(|member| member.ty), |pointer| Ok(pointer.ty))?;
            let exponent = self.e.op(Op::FrexpExponent, &[x]);
            [
                self.e.op(Op::FrexpSignificand, &[x]),
                self.e.convert(Op::I2i, self.types[exponent_type].leaf.bits, exponent),
            ]
        };
        match pointer {
            Some(pointer) => self.store(&pointer, &parts[1..]).map(|()| Item::Leaf(parts[0])),
            None => Ok(self.items.aggregate(&parts)),
        }
    }
}

impl Emitter<'_> {
    fn scaled(&mut self, x: Value, factor: f64) -> Value {
        self.op_number(Op::Fmul, x, factor)
    }

    /// `number - x`.
    fn taken_from(&mut self, number: f64, x: Value) -> Value {
        let number = self.number(x, number);
        self.fsub(number, x)
    }

    fn of_scaled(&mut self, op: Op, x: Value, factor: f64) -> Value {
        let scaled = self.scaled(x, factor);
        self.op(op, &[scaled])
    }

    fn power(&mut self, base: Value, exponent: Value) -> Value {
        // The logarithm of 0 is infinite, and lighting code counts on `pow(0, 0)` being 1.
        let logarithm = self.op(Op::Flog2, &[base]);
        let ty = self.ty(base);
        if ty.bits == 32 {
            let product = self.op(Op::FmulLegacy, &[logarithm, exponent]);
            return self.op(Op::Fexp2, &[product]);
        }
        let zero = self.float(ty, 0.0);
        let is_zero = self.op(Op::Feq, &[exponent, zero]);
        let product = self.fmul(logarithm, exponent);
        let product = self.select(is_zero, zero, product);
        self.op(Op::Fexp2, &[product])
    }

    fn logarithm(&mut self, x: Value, factor: f64) -> Value {
        let binary = self.op(Op::Flog2, &[x]);
        self.scaled(binary, LN_2 * factor)
    }

    /// The coefficients start with the highest power's.
    fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let highest = self.number(x, coefficients[0]);
        coefficients[1..].iter().fold(highest, |sum, &coefficient| {
            let product = self.fmul(sum, x);
            self.op_number(Op::Fadd, product, coefficient)
        })
    }

    fn with_sign_of(&mut self, magnitude: Value, sign: Value) -> Value {
        let ty = self.ty(sign);
        let mask = self.constant(ty, float::sign_bit(ty.bits));
        self.op(Op::BitSelect, &[mask, sign, magnitude])
    }

    fn scalar_function(&mut self, function: Glsl, operands @ [x, y, z]: [Value; 3]) -> Value {
        match function {
            Glsl::Radians => self.scaled(x, PI / 180.0),
            Glsl::Degrees => self.scaled(x, 180.0 / PI),
            Glsl::Sin => self.of_scaled(Op::FsinTurns, x, 1.0 / TAU),
            Glsl::Cos => self.of_scaled(Op::FcosTurns, x, 1.0 / TAU),
            Glsl::Tan => {
                let [sine, cosine] = [Op::FsinTurns, Op::FcosTurns].map(|op| self.of_scaled(op, x, 1.0 / TAU));
                self.divide(sine, cosine)
            }
            Glsl::Exp => self.of_scaled(Op::Fexp2, x, LOG2_E),
            Glsl::Log => self.logarithm(x, 1.0),
            Glsl::Pow => self.power(x, y),
            Glsl::FClamp | Glsl::NClamp => self.clamp(Op::Fmax, Op::Fmin, operands),
            Glsl::UClamp => self.clamp(Op::Umax, Op::Umin, operands),
            Glsl::SClamp => self.clamp(Op::Imax, Op::Imin, operands),
            Glsl::SSign => self.integer_sign(x),
            Glsl::FSign => self.sign(x),
            Glsl::FMix if self.flags.contains(Flags::REASSOCIATE) => {
                let span = self.fsub(y, x);
                let step = self.fmul(span, z);
                self.fadd(x, step)
            }
            Glsl::FMix => {
                let rest = self.taken_from(1.0, z);
                self.sum_of_products([(x, rest), (y, z)].into_iter())
            }
            Glsl::Step => {
                let is_below = self.flt(y, x);
                let [zero, one] = [0.0, 1.0].map(|number| self.number(x, number));
                self.select(is_below, zero, one)
            }
            Glsl::SmoothStep => {
                let distance = self.fsub(z, x);
                let span = self.fsub(y, x);
                let t = self.divide(distance, span);
                let t = self.op(Op::Fsat, &[t]);
                let square = self.fmul(t, t);
                let rest = self.polynomial(t, &[-2.0, 3.0]);
                self.fmul(square, rest)
            }
            Glsl::Ldexp => {
                let exponent = self.convert(Op::I2i, 32, y);
                self.op(Op::Ldexp, &[x, exponent])
            }
            // Halves lack the precision and the range for the steps of the others.
            _ if self.ty(x).bits == 16 => {
                let wide = operands.map(|operand| {
                    if self.ty(operand).bits == 16 { self.convert(Op::F2f, 32, operand) } else { operand }
                });
                let result = self.scalar_function(function, wide);
                self.convert(Op::F2f, 16, result)
            }
            Glsl::Asin | Glsl::Acos => self.arcsine_or_arccosine(function, x),
            Glsl::Atan => {
                let one = self.number(x, 1.0);
                self.arctangent(x, one)
            }
            Glsl::Atan2 => self.arctangent(x, y),
            _ => self.hyperbolic(function, x),
        }
    }

    fn integer_sign(&mut self, x: Value) -> Value {
        let raised = self.op_constant(Op::Imax, x, u64::MAX);
        self.op_constant(Op::Imin, raised, 1)
    }

    /// A float's bits have its sign as an integer, once adding zero has made -0 positive.
    fn sign(&mut self, x: Value) -> Value {
        let bits = self.ty(x).bits;
        let canonical = self.with_flags(Flags::empty(), |e| e.op_number(Op::Fadd, x, 0.0));
        let sign = self.integer_sign(canonical);
        let sign = self.convert(Op::I2i, bits.min(32), sign);
        self.convert(Op::I2f, bits, sign)
    }

    fn arcsine_or_arccosine(&mut self, function: Glsl, x: Value) -> Value {
        // Abramowitz and Stegun 4.4.45: the arccosine of a magnitude, within 7e-5.
        let magnitude = self.fabs(x);
        let rest = self.taken_from(1.0, magnitude);
        let factor = self.polynomial(magnitude, &[-0.0187293, 0.0742610, -0.2121144, 1.5707288]);
        let root = self.op(Op::Fsqrt, &[rest]);
        let angle = self.fmul(root, factor);
        if function == Glsl::Acos {
            let is_negative = self.op_number(Op::Flt, x, 0.0);
            let mirrored = self.taken_from(PI, angle);
            return self.select(is_negative, mirrored, angle);
        }
        // That error is too large beside a small arcsine, where the Taylor series serves.
        let complement = self.taken_from(FRAC_PI_2, angle);
        let square = self.fmul(x, x);
        let large = self.with_sign_of(complement, x);
        let series = self.polynomial(square, &[3.0 / 40.0, 1.0 / 6.0, 1.0]);
        let small = self.fmul(series, x);
        let is_small = self.op_number(Op::Flt, magnitude, 0.375);
        self.select(is_small, small, large)
    }

    fn arctangent(&mut self, y: Value, x: Value) -> Value {
        let rise = self.fabs(y);
        let run = self.fabs(x);
        let less = self.op(Op::Fmin, &[rise, run]);
        let greater = self.op(Op::Fmax, &[rise, run]);
        // The origin has no angle, but shaders count on getting a number for it.
        let is_constant = self.function().constant(run).is_some_and(|bits| bits != 0);
        let greater = if is_constant { greater } else { self.op_number(Op::Fmax, greater, f32::MIN_POSITIVE.into()) };
        let slope = self.divide(less, greater);
        // Abramowitz and Stegun 4.4.47: within 1e-5 on [0, 1].
        let square = self.fmul(slope, slope);
        let factor = self.polynomial(square, &[0.0208351, -0.0851330, 0.1801410, -0.3302995, 0.9998660]);
        let angle = self.fmul(factor, slope);
        let is_steep = self.flt(run, rise);
        let complement = self.taken_from(FRAC_PI_2, angle);
        let angle = self.select(is_steep, complement, angle);
        let is_left = self.op_number(Op::Flt, x, 0.0);
        let mirrored = self.taken_from(PI, angle);
        let angle = self.select(is_left, mirrored, angle);
        self.with_sign_of(angle, y)
    }

    fn hyperbolic(&mut self, function: Glsl, x: Value) -> Value {
        match function {
            Glsl::Sinh | Glsl::Cosh => {
                let powers = [LOG2_E, -LOG2_E].map(|factor| self.of_scaled(Op::Fexp2, x, factor));
                let twice = self.op(if function == Glsl::Sinh { Op::Fsub } else { Op::Fadd }, &powers);
                self.scaled(twice, 0.5)
            }
            Glsl::Tanh => {
                // Past 10 the result is 1, and the power would overflow into infinity over infinity.
                let x = self.op_number(Op::Fmin, x, 10.0);
                let power = self.of_scaled(Op::Fexp2, x, 2.0 * LOG2_E);
                let [below, above] = [-1.0, 1.0].map(|number| self.op_number(Op::Fadd, power, number));
                self.divide(below, above)
            }
            Glsl::Asinh | Glsl::Acosh => {
                let magnitude = self.fabs(x);
                let square = self.fmul(x, x);
                let sum = self.op_number(Op::Fadd, square, if function == Glsl::Asinh { 1.0 } else { -1.0 });
                let root = self.op(Op::Fsqrt, &[sum]);
                let sum = self.fadd(magnitude, root);
                let result = self.logarithm(sum, 1.0);
                if function == Glsl::Asinh { self.with_sign_of(result, x) } else { result }
            }
            _ => {
                self.mistyped |= function != Glsl::Atanh;
                let above = self.op_number(Op::Fadd, x, 1.0);
                let below = self.taken_from(1.0, x);
                let ratio = self.divide(above, below);
                self.logarithm(ratio, 0.5)
            }
        }
    }

    fn length(&mut self, x: Value) -> Value {
        if self.ty(x).lanes == 1 {
            return self.fabs(x);
        }
        let square = self.dot(x, x);
        self.op(Op::Fsqrt, &[square])
    }

    fn geometric(&mut self, function: Glsl, x: Value, y: Value, z: Value) -> Value {
        match function {
            Glsl::Length => self.length(x),
            Glsl::Distance => {
                let difference = self.fsub(x, y);
                self.length(difference)
            }
            Glsl::Cross => self.vector_of(3, |e, lane| {
                let [a, b] = [(1, 2), (2, 1)].map(|(first, second)| {
                    let first = e.extract(x, (lane + first) % 3);
                    let second = e.extract(y, (lane + second) % 3);
                    e.fmul(first, second)
                });
                e.fsub(a, b)
            }),
            Glsl::Normalize if self.ty(x).lanes == 1 => self.sign(x),
            Glsl::Normalize => {
                let square = self.dot(x, x);
                let scale = self.op(Op::Frsq, &[square]);
                self.fmul(x, scale)
            }
            Glsl::FaceForward => {
                let cosine = self.dot(z, y);
                let faces = self.op_number(Op::Flt, cosine, 0.0);
                let flipped = self.fneg(x);
                self.select(faces, x, flipped)
            }
            Glsl::Reflect => {
                let cosine = self.dot(y, x);
                let twice = self.scaled(cosine, 2.0);
                let step = self.fmul(y, twice);
                self.fsub(x, step)
            }
            _ => self.refract(x, y, z),
        }
    }

    fn refract(&mut self, incident: Value, normal: Value, ratio: Value) -> Value {
        let bits = self.ty(incident).bits;
        let ratio = self.convert(Op::F2f, bits, ratio);
        let cosine = self.dot(normal, incident);
        let ratio_squared = self.fmul(ratio, ratio);
        let cosine_squared = self.fmul(cosine, cosine);
        let sine_squared = self.taken_from(1.0, cosine_squared);
        let bent = self.fmul(ratio_squared, sine_squared);
        let k = self.taken_from(1.0, bent);
        let root = self.op(Op::Fsqrt, &[k]);
        let along = self.fmul(ratio, cosine);
        let depth = self.fadd(along, root);
        let ahead = self.fmul(incident, ratio);
        let down = self.fmul(normal, depth);
        let refracted = self.fsub(ahead, down);
        let zero = self.number(k, 0.0);
        let is_reflected = self.flt(k, zero);
        self.select(is_reflected, zero, refracted)
    }

    fn pack(&mut self, function: Glsl, vector: Value) -> Value {
        if function == Glsl::PackHalf2x16 {
            let halves = [0, 1].map(|lane| self.extract(vector, lane));
            return self.op(Op::PackHalf, &halves);
        }
        let signed = matches!(function, Glsl::PackSnorm4x8 | Glsl::PackSnorm2x16);
        let bits = if let Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8 = function { 8 } else { 16 };
        let fields = self.vector_of(32 / bits, |e, lane| {
            let x = e.extract(vector, lane);
            let [low, high] = [-1.0, 1.0].map(|number| e.float(Type::B32, number));
            let x = if signed { e.clamp(Op::Fmax, Op::Fmin, [x, low, high]) } else { e.op(Op::Fsat, &[x]) };
            let whole = e.of_scaled(Op::FroundEven, x, f64::from((1 << (bits - u8::from(signed))) - 1));
            let field = e.convert(if signed { Op::F2i } else { Op::F2u }, 32, whole);
            let shift = lane * u32::from(bits);
            let field = if signed && shift + u32::from(bits) < 32 {
                e.op_constant(Op::Iand, field, (1 << bits) - 1)
            } else {
                field
            };
            if shift == 0 { field } else { e.op_constant(Op::Ishl, field, shift.into()) }
        });
        self.fold_lanes(Op::Ior, fields)
    }

    fn unpack(&mut self, function: Glsl, word: Value) -> Value {
        if function == Glsl::UnpackHalf2x16 {
            let halves = self.bitcast(Type::new(16, 2), word);
            return self.convert(Op::F2f, 32, halves);
        }
        let signed = matches!(function, Glsl::UnpackSnorm4x8 | Glsl::UnpackSnorm2x16);
        let bits = if let Glsl::UnpackSnorm4x8 | Glsl::UnpackUnorm4x8 = function { 8 } else { 16 };
        self.vector_of(32 / bits, |e, lane| {
            let offset = e.u32(lane * u32::from(bits));
            let width = e.u32(bits.into());
            let field = e.op(if signed { Op::Ibfe } else { Op::Ubfe }, &[word, offset, width]);
            let whole = e.convert(if signed { Op::I2f } else { Op::U2f }, 32, field);
            let x = e.scaled(whole, 1.0 / f64::from((1 << (bits - u8::from(signed))) - 1));
            if signed { e.op_number(Op::Fmax, x, -1.0) } else { x }
        })
    }
}
