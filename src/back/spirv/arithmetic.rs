//! The IR's arithmetic as SPIR-V instructions.

use spirv::{Decoration, FPFastMathMode, GlslStd450Op as Glsl, Op as Spv};

use super::typing::Sort;
use super::{Scribe, Words};
use crate::ir::{Flags, Op, Properties, Type, Value, float};
use crate::support::error::{Error, Result};

fn core(op: Op, on_booleans: bool) -> Option<Spv> {
    Some(match op {
        Op::Iand if on_booleans => Spv::LogicalAnd,
        Op::Ior if on_booleans => Spv::LogicalOr,
        Op::Inot if on_booleans => Spv::LogicalNot,
        Op::Ieq if on_booleans => Spv::LogicalEqual,
        Op::Ine | Op::Ixor if on_booleans => Spv::LogicalNotEqual,
        Op::Iadd => Spv::IAdd,
        Op::Isub => Spv::ISub,
        Op::Imul => Spv::IMul,
        Op::Ineg => Spv::SNegate,
        Op::Udiv => Spv::UDiv,
        Op::Umod => Spv::UMod,
        Op::Idiv => Spv::SDiv,
        Op::Irem => Spv::SRem,
        Op::Imod => Spv::SMod,
        Op::Iand => Spv::BitwiseAnd,
        Op::Ior => Spv::BitwiseOr,
        Op::Ixor => Spv::BitwiseXor,
        Op::Inot => Spv::Not,
        Op::Ishl => Spv::ShiftLeftLogical,
        Op::Ishr => Spv::ShiftRightArithmetic,
        Op::Ushr => Spv::ShiftRightLogical,
        Op::BitReverse => Spv::BitReverse,
        Op::Ieq => Spv::IEqual,
        Op::Ine => Spv::INotEqual,
        Op::Ilt => Spv::SLessThan,
        Op::Ige => Spv::SGreaterThanEqual,
        Op::Ult => Spv::ULessThan,
        Op::Uge => Spv::UGreaterThanEqual,
        Op::Feq => Spv::FOrdEqual,
        Op::Fneu => Spv::FUnordNotEqual,
        Op::Flt => Spv::FOrdLessThan,
        Op::Fge => Spv::FOrdGreaterThanEqual,
        Op::Fadd => Spv::FAdd,
        Op::Fsub => Spv::FSub,
        Op::Fmul => Spv::FMul,
        Op::Fdiv => Spv::FDiv,
        Op::Fneg => Spv::FNegate,
        Op::U2u => Spv::UConvert,
        Op::I2i => Spv::SConvert,
        Op::F2f => Spv::FConvert,
        Op::U2f => Spv::ConvertUToF,
        Op::I2f => Spv::ConvertSToF,
        Op::F2u => Spv::ConvertFToU,
        Op::F2i => Spv::ConvertFToS,
        _ => return None,
    })
}

fn extended(op: Op, may_be_nan: bool) -> Option<Glsl> {
    Some(match op {
        Op::Fmin if may_be_nan => Glsl::NMin,
        Op::Fmax if may_be_nan => Glsl::NMax,
        Op::Fsat if may_be_nan => Glsl::NClamp,
        Op::Fmin => Glsl::FMin,
        Op::Fmax => Glsl::FMax,
        Op::Fsat => Glsl::FClamp,
        Op::Iabs => Glsl::SAbs,
        Op::Imin => Glsl::SMin,
        Op::Imax => Glsl::SMax,
        Op::Umin => Glsl::UMin,
        Op::Umax => Glsl::UMax,
        Op::FindLsb => Glsl::FindILsb,
        Op::UfindMsb => Glsl::FindUMsb,
        Op::IfindMsb => Glsl::FindSMsb,
        Op::Ffma => Glsl::Fma,
        Op::Fabs => Glsl::FAbs,
        Op::Ffloor => Glsl::Floor,
        Op::Fceil => Glsl::Ceil,
        Op::Ftrunc => Glsl::Trunc,
        Op::FroundEven => Glsl::RoundEven,
        Op::Ffract => Glsl::Fract,
        Op::Frsq => Glsl::InverseSqrt,
        Op::Fsqrt => Glsl::Sqrt,
        Op::Fexp2 => Glsl::Exp2,
        Op::Flog2 => Glsl::Log2,
        _ => return None,
    })
}

/// Whether an arithmetic op is one instruction, whatever the module's capabilities.
pub fn is_native(op: Op, _to: u8, from: u8) -> bool {
    let needs_32_bits = matches!(op, Op::BitReverse | Op::FindLsb | Op::UfindMsb | Op::IfindMsb);
    (op == Op::Bcsel || core(op, false).is_some() || extended(op, true).is_some()) && (from == 32 || !needs_32_bits)
}

impl Scribe<'_> {
    pub(super) fn arithmetic(&mut self, value: Value) -> Result<u32> {
        let function = self.function;
        let op = function.op(value);
        let operands = function.operands(value);
        let sort = self.typing.settled(function, value);
        let ty = self.type_id(sort, value);
        let on_booleans = function.ty(operands[0]).bits == 1;
        let scaled = || {
            [(0, 1), (1, 0)]
                .into_iter()
                .find_map(|(vector, scalar)| Some((operands[vector], self.splatted(operands[scalar])?)))
        };
        let id = if op == Op::Bcsel {
            self.select(value, sort)
        } else if op == Op::Fmul
            && let Some((vector, scalar)) = scaled()
        {
            let operands = [vector, scalar].map(|operand| self.operand(operand, Sort::Float));
            self.expression(Spv::VectorTimesScalar, ty, &operands)
        } else if let Some(instruction) = core(op, on_booleans) {
            let operands =
                self.arithmetic_operands(value, matches!(op, Op::Udiv | Op::Umod | Op::BitReverse).then_some(sort));
            self.expression(instruction, ty, &operands)
        } else {
            // The source's `FMin` stays one, unless every result is to be exact.
            let instruction = extended(op, !function.flags(value).intersects(Flags::NO_NAN | Flags::CONTRACT));
            let instruction = instruction.ok_or_else(|| Error::internal(format!("SPIR-V has no `{}`", op.name())))?;
            let mut words = Words::from_slice(&[self.declarations.glsl(), instruction as u32]);
            words.extend(self.arithmetic_operands(value, Some(sort)));
            if op == Op::Fsat {
                let ty = function.ty(value);
                words.extend(
                    [0.0, 1.0].map(|bound| self.declarations.constant(sort, ty, float::encode(bound, ty.bits))),
                );
            }
            self.expression(Spv::ExtInst, ty, &words)
        };
        if self.relaxed.contains(value) && !(on_booleans && sort == Sort::Bool) {
            self.declarations.decorate(id, &[Decoration::RelaxedPrecision as u32]);
        }
        self.decorate_flags(id, op, function.flags(value));
        Ok(id)
    }

    /// `exact` is the sort of every operand, for an instruction that does not take any integer.
    fn arithmetic_operands(&mut self, value: Value, exact: Option<Sort>) -> Words {
        let function = self.function;
        let op = self.function.op(value);
        let operand = |(position, &operand): (usize, &Value)| match (exact, function.constant(operand)) {
            (Some(sort), _) => self.operand(operand, sort),
            // The IR takes a count modulo the size, where SPIR-V leaves the result undefined.
            (_, Some(count)) if position == 1 && matches!(op, Op::Ishl | Op::Ishr | Op::Ushr) => {
                let count = count % u64::from(function.ty(value).bits);
                self.declarations.constant(self.typing.usual_integer(), function.ty(operand), count)
            }
            _ if op.is(Properties::FLOAT_OPERANDS) => self.operand(operand, Sort::Float),
            _ if function.ty(operand).bits == 1 => self.operand(operand, Sort::Bool),
            _ => self.integer(operand),
        };
        function.operands(value).iter().enumerate().map(operand).collect()
    }

    fn select(&mut self, value: Value, sort: Sort) -> u32 {
        let [condition, yes, no] = [0, 1, 2].map(|position| self.function.operand(value, position));
        let condition = self.splatted(condition).filter(|_| self.declarations.selects_by_scalar).unwrap_or(condition);
        let (condition, [yes, no]) = self.choice(condition, [yes, no]);
        let ty = self.type_id(sort, value);
        let operands = [condition, self.operand(yes, sort), self.operand(no, sort)];
        if matches!(sort, Sort::Token(_)) && self.function.ty(value) != Type::B64 {
            return self.select_by_branch(ty, operands);
        }
        self.expression(Spv::Select, ty, &operands)
    }

    /// The id of a condition, and what to do if it is true and if it is false. A negation swaps them.
    pub(super) fn choice<T>(&mut self, condition: Value, [yes, no]: [T; 2]) -> (u32, [T; 2]) {
        if self.function.op(condition) == Op::Inot && self.waits_for_use(condition) {
            (self.operand(self.function.operand(condition, 0), Sort::Bool), [no, yes])
        } else {
            (self.operand(condition, Sort::Bool), [yes, no])
        }
    }

    fn decorate_flags(&mut self, id: u32, op: Op, flags: Flags) {
        let withheld = self.shader.carried.float_flags.on(op) - flags - Flags::ANY_DENORMAL;
        // Flags that equal the default may still have come from a decoration, and the driver's default may be looser.
        let is_float = op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT);
        let may_have_mode = self.shader.carried.has_fast_math && is_float;
        if self.declarations.has_float_controls && (may_have_mode || !withheld.is_empty()) {
            let grants = [
                (Flags::NO_NAN, FPFastMathMode::NOT_NAN),
                (Flags::NO_INFINITY, FPFastMathMode::NOT_INF),
                (Flags::NO_SIGNED_ZERO, FPFastMathMode::NSZ),
                (Flags::CONTRACT, FPFastMathMode::ALLOW_CONTRACT),
                (Flags::REASSOCIATE, FPFastMathMode::ALLOW_RECIP | FPFastMathMode::ALLOW_REASSOC),
                (Flags::REASSOCIATE | Flags::CONTRACT, FPFastMathMode::ALLOW_TRANSFORM),
            ];
            let mode: FPFastMathMode =
                grants.into_iter().filter(|&(needs, _)| flags.contains(needs)).map(|(_, bits)| bits).collect();
            self.declarations.decorate(id, &[Decoration::FPFastMathMode as u32, mode.bits()]);
        } else if withheld.contains(Flags::CONTRACT)
            && matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Fneg | Op::Ffma)
        {
            self.declarations.decorate(id, &[Decoration::NoContraction as u32]);
        }
    }
}
