//! The types that arithmetic, GLSL.std.450 and subgroup operations take and give.

use spirv::{GlslStd450Op as Glsl, Op as Spv, StorageClass};

use super::Checker;
use super::types::{Class, Numbers};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar::GLSL;

/// What one operand must be.
#[derive(Clone, Copy)]
enum Want {
    /// Of the result's type.
    Same,
    /// Of the first operand's type.
    AsFirst,
    /// Of the type of one lane of the result.
    Lane,
    /// Integers with the result's lanes and size, of either signedness.
    Alike,
    /// The same, beside the first operand.
    AlikeFirst,
    /// Of this class and any size, with the result's lanes.
    Lanes(Class),
    Scalar(Class),
    /// Of this class, with any lanes.
    Any(Class),
    /// Anything whose lanes are of the result's type.
    OfResults,
    /// Of this class, lanes and size.
    Exactly(Class, u32, u32),
}

use Class::{Bool, Float, Integer};
use Want::{Alike, AlikeFirst, Any, AsFirst, Exactly, Lane, Lanes, OfResults, Same, Scalar};

/// The class of the result, if it has only one, and the leading operands.
type Signature = (Option<Class>, &'static [Want]);

const SCOPE: Want = Exactly(Integer, 1, 32);

fn core(op: Spv) -> Option<Signature> {
    let within = |first: Spv, last: Spv| (first..=last).contains(&op);
    Some(match op {
        Spv::FNegate | Spv::QuantizeToF16 => (Some(Float), &[Same]),
        Spv::FAdd | Spv::FSub | Spv::FMul | Spv::FDiv | Spv::FRem | Spv::FMod => (Some(Float), &[Same, Same]),
        Spv::VectorTimesScalar => (Some(Float), &[Same, Lane]),
        Spv::Dot => (Some(Float), &[OfResults, AsFirst]),
        Spv::SNegate | Spv::Not => (Some(Integer), &[Alike]),
        Spv::UDiv | Spv::UMod => (Some(Integer), &[Same, Same]),
        Spv::IAdd | Spv::ISub | Spv::IMul | Spv::SDiv | Spv::SRem | Spv::SMod => (Some(Integer), &[Alike, Alike]),
        Spv::BitwiseOr | Spv::BitwiseXor | Spv::BitwiseAnd => (Some(Integer), &[Alike, Alike]),
        Spv::BitFieldInsert => (Some(Integer), &[Same, Same, Scalar(Integer), Scalar(Integer)]),
        Spv::BitFieldSExtract | Spv::BitFieldUExtract => (Some(Integer), &[Same, Scalar(Integer), Scalar(Integer)]),
        Spv::BitReverse => (Some(Integer), &[Same]),
        Spv::BitCount | Spv::UConvert | Spv::SConvert => (Some(Integer), &[Lanes(Integer)]),
        Spv::ConvertFToU | Spv::ConvertFToS => (Some(Integer), &[Lanes(Float)]),
        Spv::ConvertSToF | Spv::ConvertUToF => (Some(Float), &[Lanes(Integer)]),
        Spv::FConvert => (Some(Float), &[Lanes(Float)]),
        Spv::Any | Spv::All => (Some(Bool), &[OfResults]),
        Spv::IsNan | Spv::IsInf => (Some(Bool), &[Lanes(Float)]),
        Spv::LogicalNot => (Some(Bool), &[Same]),
        Spv::VectorExtractDynamic => (None, &[OfResults, Scalar(Integer)]),
        Spv::VectorInsertDynamic => (None, &[Same, Lane, Scalar(Integer)]),
        Spv::GroupNonUniformElect => (Some(Bool), &[SCOPE]),
        Spv::GroupNonUniformAll | Spv::GroupNonUniformAny => (Some(Bool), &[SCOPE, Scalar(Bool)]),
        Spv::GroupNonUniformBallot => (Some(Integer), &[SCOPE, Scalar(Bool)]),
        Spv::GroupNonUniformBroadcastFirst => (None, &[SCOPE, Same]),
        Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformQuadBroadcast | Spv::GroupNonUniformQuadSwap => {
            (None, &[SCOPE, Same, Scalar(Integer)])
        }
        _ if within(Spv::GroupNonUniformShuffle, Spv::GroupNonUniformShuffleDown) => {
            (None, &[SCOPE, Same, Scalar(Integer)])
        }
        _ if within(Spv::ShiftRightLogical, Spv::ShiftLeftLogical) => (Some(Integer), &[Alike, Lanes(Integer)]),
        _ if within(Spv::LogicalEqual, Spv::LogicalAnd) => (Some(Bool), &[Same, Same]),
        _ if within(Spv::IEqual, Spv::SLessThanEqual) => (Some(Bool), &[Lanes(Integer), AlikeFirst]),
        _ if within(Spv::FOrdEqual, Spv::FUnordGreaterThanEqual) => (Some(Bool), &[Lanes(Float), AsFirst]),
        _ if within(Spv::DPdx, Spv::FwidthCoarse) => (Some(Float), &[Same]),
        _ => return None,
    })
}

fn extended(function: Glsl) -> Option<Signature> {
    let within = |first: Glsl, last: Glsl| (first..=last).contains(&function);
    Some(match function {
        Glsl::SAbs | Glsl::SSign | Glsl::FindILsb | Glsl::FindSMsb | Glsl::FindUMsb => (Some(Integer), &[Alike]),
        Glsl::UMin | Glsl::SMin | Glsl::UMax | Glsl::SMax => (Some(Integer), &[Alike, Alike]),
        Glsl::UClamp | Glsl::SClamp => (Some(Integer), &[Alike, Alike, Alike]),
        Glsl::Atan2 | Glsl::Pow | Glsl::Step | Glsl::Cross | Glsl::Reflect => (Some(Float), &[Same, Same]),
        Glsl::FMin | Glsl::FMax | Glsl::NMin | Glsl::NMax => (Some(Float), &[Same, Same]),
        Glsl::FClamp | Glsl::NClamp | Glsl::FMix | Glsl::SmoothStep | Glsl::Fma | Glsl::FaceForward => {
            (Some(Float), &[Same, Same, Same])
        }
        Glsl::Refract => (Some(Float), &[Same, Same, Scalar(Float)]),
        Glsl::Ldexp => (Some(Float), &[Same, Lanes(Integer)]),
        Glsl::Length => (Some(Float), &[OfResults]),
        Glsl::Distance => (Some(Float), &[OfResults, AsFirst]),
        Glsl::Normalize => (Some(Float), &[Same]),
        Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8 => (Some(Integer), &[Exactly(Float, 4, 32)]),
        Glsl::PackSnorm2x16 | Glsl::PackUnorm2x16 | Glsl::PackHalf2x16 => (Some(Integer), &[Exactly(Float, 2, 32)]),
        Glsl::PackDouble2x32 => (Some(Float), &[Exactly(Integer, 2, 32)]),
        Glsl::UnpackDouble2x32 => (Some(Integer), &[Any(Float)]),
        _ if within(Glsl::UnpackSnorm2x16, Glsl::UnpackUnorm4x8) => (Some(Float), &[Exactly(Integer, 1, 32)]),
        _ if within(Glsl::Round, Glsl::InverseSqrt) => (Some(Float), &[Same]),
        _ => return None,
    })
}

/// The shape of a matrix. A vector is one column.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Grid {
    lane: u32,
    rows: u32,
    columns: u32,
}

impl Grid {
    fn transposed(self) -> Grid {
        Grid { rows: self.columns, columns: self.rows, ..self }
    }

    fn times(self, right: Grid) -> Option<Grid> {
        (self.lane == right.lane && self.columns == right.rows).then_some(Grid { columns: right.columns, ..self })
    }
}

impl Checker<'_> {
    pub fn check_arithmetic(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        if super::interface::stages_of(op).is_some() {
            self.uses.push((self.cursor.function, self.at));
        }
        if let Some(signature) = core(op) {
            let result = self.check_signature(signature, w[1], &w[3..])?;
            return self.check_sizes(op, result, w[3]);
        }
        match op {
            Spv::ExtInst if self.definition(w[3])[2..] == GLSL => self.check_glsl(w),
            Spv::Select => self.check_select(w),
            Spv::Bitcast => self.check_bitcast(w[1], self.type_of(w[3])),
            Spv::Transpose => self.check_matrix(op, w),
            _ if (Spv::MatrixTimesScalar..=Spv::OuterProduct).contains(&op) => self.check_matrix(op, w),
            _ if (Spv::IAddCarry..=Spv::SMulExtended).contains(&op) => {
                let operands = [self.type_of(w[3]), self.type_of(w[4])];
                let fits = operands[0] == operands[1] && self.as_type(w[1], Spv::TypeStruct) == Some(&operands);
                require(fits, "its result is not two of its operands' type")
            }
            _ if (Spv::GroupNonUniformIAdd..=Spv::GroupNonUniformLogicalXor).contains(&op) => {
                let class = match op {
                    Spv::GroupNonUniformFAdd | Spv::GroupNonUniformFMul => Float,
                    Spv::GroupNonUniformFMin | Spv::GroupNonUniformFMax => Float,
                    _ if op >= Spv::GroupNonUniformLogicalAnd => Bool,
                    _ => Integer,
                };
                self.check_signature((Some(class), &[Same]), w[1], &w[5..]).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn check_signature(&self, (class, wants): Signature, ty: u32, operands: &[u32]) -> Result<Numbers> {
        let result = self.numbers(ty).filter(|result| class.is_none_or(|class| class == result.class));
        let result = result.ok_or_else(|| Error::invalid("its result is of the wrong kind of type"))?;
        require(operands.len() >= wants.len(), "it has too few operands")?;
        for (position, (&want, &operand)) in wants.iter().zip(operands).enumerate() {
            let given = self.type_of(operand);
            let holds = |test: &dyn Fn(Numbers) -> bool| self.numbers(given).is_some_and(test);
            let is_alike = |other: Numbers| holds(&|it| it.is(Integer, other.lanes) && it.bits == other.bits);
            let fits = match want {
                Same => given == ty,
                AsFirst => given == self.type_of(operands[0]),
                Lane => given == result.lane,
                Alike => given == ty || is_alike(result),
                AlikeFirst => self.numbers_of(operands[0]).is_some_and(is_alike),
                Lanes(class) => holds(&|it| it.is(class, result.lanes)),
                Scalar(class) => holds(&|it| it.is(class, 1)),
                Any(class) => holds(&|it| it.class == class),
                OfResults => holds(&|it| it.lane == ty),
                Exactly(class, lanes, bits) => holds(&|it| it.is(class, lanes) && it.bits == bits),
            };
            if !fits {
                return Err(Error::invalid(format!("the type of its operand {} does not fit", position + 1)));
            }
        }
        Ok(result)
    }

    fn check_sizes(&self, op: Spv, result: Numbers, first: u32) -> Result<()> {
        if matches!(op, Spv::UDiv | Spv::UMod | Spv::UConvert | Spv::ConvertFToU) {
            require(!result.is_signed, "its result must be unsigned")?;
        }
        match op {
            Spv::UConvert | Spv::SConvert | Spv::FConvert => {
                require(self.numbers_of(first).is_none_or(|it| it.bits != result.bits), "it does not change the size")
            }
            Spv::Dot | Spv::Any | Spv::All | Spv::VectorExtractDynamic => {
                require(self.op(self.type_of(first)) == Spv::TypeVector, "its operand is not a vector")
            }
            _ => Ok(()),
        }
    }

    fn check_glsl(&self, w: &[u32]) -> Result<()> {
        let function = Glsl::from_u32(w[4]);
        let function = function.ok_or_else(|| Error::invalid(format!("GLSL.std.450 has no function {}", w[4])))?;
        self.check_glsl_operands(function, w[1], &w[5..]).map_err(|error| error.at(format_args!("{function:?}")))
    }

    fn check_glsl_operands(&self, function: Glsl, ty: u32, operands: &[u32]) -> Result<()> {
        if let Some(signature) = extended(function) {
            require(operands.len() <= signature.1.len(), "it has too many operands")?;
            let result = self.check_signature(signature, ty, operands)?;
            let is_transcendental = (Glsl::Radians..=Glsl::Log2).contains(&function);
            require(!is_transcendental || result.bits < 64, "it does not take doubles")?;
            return require(function != Glsl::Cross || result.lanes == 3, "it takes three lanes");
        }
        let &first = operands.first().ok_or_else(|| Error::invalid("it has too few operands"))?;
        match (function, &operands[1..]) {
            (Glsl::Determinant | Glsl::MatrixInverse, _) => {
                let square = self.grid(self.type_of(first)).filter(|grid| grid.columns == grid.rows);
                let wanted = square.map(|it| if function == Glsl::Determinant { it.lane } else { self.type_of(first) });
                require(wanted == Some(ty), "it needs a square matrix that fits its result")
            }
            (Glsl::Modf, &[whole]) => {
                require(self.type_of(first) == ty && self.pointee_of(whole)? == ty, "its operands are of other types")
            }
            (Glsl::Frexp, &[exponent]) => {
                let is_integer = self.numbers(self.pointee_of(exponent)?).is_some_and(|it| it.class == Integer);
                require(self.type_of(first) == ty && is_integer, "it takes a float and the place for an integer")
            }
            (Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset, rest) => {
                let is_input = self.pointer(self.type_of(first)) == Some((StorageClass::Input as u32, ty));
                require(is_input, "it needs a pointer to an input of its result's type")?;
                let wants: &[Want] = match function {
                    Glsl::InterpolateAtSample => &[Exactly(Integer, 1, 32)],
                    Glsl::InterpolateAtOffset => &[Any(Float)],
                    _ => &[],
                };
                self.check_signature((Some(Float), wants), ty, rest).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn check_select(&self, w: &[u32]) -> Result<()> {
        require(self.type_of(w[4]) == w[1] && self.type_of(w[5]) == w[1], "its choices are not of its type")?;
        let is_allowed = !self.is_handle(w[1]) || self.has(spirv::Capability::BindlessTextureNV);
        require(is_allowed, "it cannot choose an image or a sampler")?;
        let lanes = self.numbers(w[1]).map_or(1, |result| result.lanes);
        let takes_scalar = self.words[1] >= 0x1_0400;
        let fits = self.numbers_of(w[3]).is_some_and(|it| it.is(Bool, lanes) || takes_scalar && it.is(Bool, 1));
        require(fits, "its condition does not fit its result")
    }

    fn check_bitcast(&self, to: u32, from: u32) -> Result<()> {
        let bits = |ty| self.numbers(ty).filter(|it| it.class != Bool).map(|it| it.bits.wrapping_mul(it.lanes));
        let is_castable = |ty| bits(ty).is_some() || self.pointer(ty).is_some();
        require(is_castable(to) && is_castable(from), "it takes and gives numbers or pointers")?;
        require(bits(to).zip(bits(from)).is_none_or(|(to, from)| to == from), "it changes the number of bits")
    }

    fn grid(&self, ty: u32) -> Option<Grid> {
        let (column, columns) = self.as_type(ty, Spv::TypeMatrix).map_or((ty, 1), |matrix| (matrix[0], matrix[1]));
        let column = self.numbers(column).filter(|it| it.class == Float && it.lanes > 1)?;
        Some(Grid { lane: column.lane, rows: column.lanes, columns })
    }

    fn check_matrix(&self, op: Spv, w: &[u32]) -> Result<()> {
        let operand = |position: usize| self.grid(self.type_of(w[3 + position]));
        let product = || match op {
            Spv::Transpose => Some(operand(0)?.transposed()),
            Spv::MatrixTimesScalar => operand(0).filter(|matrix| matrix.lane == self.type_of(w[4])),
            Spv::VectorTimesMatrix => Some(operand(0)?.transposed().times(operand(1)?)?.transposed()),
            Spv::OuterProduct => operand(0)?.times(operand(1)?.transposed()),
            _ => operand(0)?.times(operand(1)?),
        };
        require(product().is_some_and(|it| Some(it) == self.grid(w[1])), "the shapes of its operands do not fit")
    }
}
