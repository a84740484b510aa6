//! Tells an instruction's ids from its literals, by the grammar.

use rspirv::dr::Operand;
use rspirv::grammar::{LogicalOperand, OperandKind as Kind, OperandQuantifier};

use super::grammar::is_id;
use super::grammar::{self, Grammar, Row};
use crate::support::error::require;
use crate::support::error::{Error, Result};

/// The lowest opcode that an extension can have.
const FIRST_EXTENSION: u32 = 4096;

macro_rules! enumerations {
    (masks: $($mask:ident),*; values: $($value:ident),*;) => {
        /// What a word means as a mask or an enumerant. `None` if the grammar has no such one.
        pub fn enumerant(kind: Kind, word: u32) -> Option<Operand> {
            match kind {
                $(Kind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                $(Kind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                _ => None,
            }
        }

        fn is_mask(kind: Kind) -> bool {
            matches!(kind, $(Kind::$mask)|*)
        }

        pub fn is_enumeration(kind: Kind) -> bool {
            is_mask(kind) || matches!(kind, $(Kind::$value)|*)
        }
    };
}

enumerations! {
    masks: ImageOperands, FPFastMathMode, SelectionControl, LoopControl, FunctionControl, MemorySemantics, MemoryAccess,
        KernelProfilingInfo, RayFlags, FragmentShadingRate, RawAccessChainOperands, CooperativeMatrixOperands,
        CooperativeMatrixReduce, TensorAddressingOperands, MatrixMultiplyAccumulateOperands, TensorOperands;
    values: SourceLanguage, ExecutionModel, AddressingModel, MemoryModel, ExecutionMode, StorageClass, Dim,
        SamplerAddressingMode, SamplerFilterMode, ImageFormat, ImageChannelOrder, ImageChannelDataType, FPRoundingMode,
        FPDenormMode, QuantizationModes, FPOperationMode, OverflowModes, LinkageType, AccessQualifier,
        HostAccessQualifier, FunctionParameterAttribute, Decoration, BuiltIn, Scope, GroupOperation, KernelEnqueueFlags,
        Capability, RayQueryIntersection, RayQueryCommittedIntersectionType, RayQueryCandidateIntersectionType,
        PackedVectorFormat, CooperativeMatrixLayout, CooperativeMatrixUse, TensorClampMode, InitializationModeQualifier,
        LoadCacheControl, StoreCacheControl, NamedMaximumNumberOfRegisters, FPEncoding, CooperativeVectorMatrixLayout,
        ComponentType;
}

/// Each bit of a mask alone, lowest first, or else the one enumerant.
pub fn enumerants(kind: Kind, word: u32) -> impl Iterator<Item = Option<Operand>> {
    let mut rest = Some(word).filter(|&word| word != 0 || !is_mask(kind));
    std::iter::from_fn(move || {
        let all = rest?;
        let first = if is_mask(kind) { all & all.wrapping_neg() } else { all };
        rest = Some(all - first).filter(|&others| others != 0);
        Some(enumerant(kind, first))
    })
}

/// Gives `visit` the kind and the words of each operand after the result. `case_words` is the size of a switch's
/// literals. An enumerant that the grammar lacks is `unsupported`, since nothing after it can be told.
///
/// The operands of an `OpExtInst` count as ids, as they are in every set for which [`takes_only_ids`] holds.
pub fn each_operand(
    row: &Row,
    w: &[u32],
    case_words: usize,
    visit: impl FnMut(Kind, &[u32]) -> Result<()>,
) -> Result<()> {
    let rest = w.get(row.first_operand()..).ok_or_else(too_few)?;
    let mut walk = Walk { rest, case_words, visit };
    walk.list(row.operands)?;
    match walk.rest {
        [] => Ok(()),
        // A later revision of an extension may add operands.
        _ if row.op as u32 >= FIRST_EXTENSION => Err(Error::unsupported("it has more operands than the grammar knows")),
        _ => Err(Error::invalid("it has too many operands")),
    }
}

/// Gives `visit` each id that an instruction uses, its type first. It must not be a switch with cases of 64 bits.
#[inline]
pub fn each_id(row: &Row, w: &[u32], mut visit: impl FnMut(u32)) -> Result<()> {
    let operands = w.get(row.first_operand()..).ok_or_else(too_few)?;
    if row.has_type {
        visit(w[1]);
    }
    if operands.len() <= row.leading_ids.into() || !row.has_later_ids {
        let count = if row.leading_ids == u8::MAX { usize::MAX } else { row.leading_ids.into() };
        operands.iter().take(count).for_each(|&id| visit(id));
        return Ok(());
    }
    each_operand(row, w, 1, |kind, words| {
        if is_id(kind) {
            visit(words[0]);
        }
        Ok(())
    })
}

/// Whether no instruction of the extended set with this name has a literal.
pub fn takes_only_ids(set: &str) -> bool {
    set == "GLSL.std.450" || set.starts_with("NonSemantic.") || set.starts_with("SPV_AMD_")
}

/// Whether a decoration needs `OpDecorateId`.
pub fn decoration_takes_ids(decoration: &[u32]) -> bool {
    let takes_ids = |known: Operand| known.additional_operands().iter().any(|operand| is_id(operand.kind));
    decoration.len() > 1 && enumerant(Kind::Decoration, decoration[0]).is_some_and(takes_ids)
}

#[cold]
fn too_few() -> Error {
    Error::invalid("it has too few operands")
}

struct Walk<'a, Visit> {
    rest: &'a [u32],
    case_words: usize,
    visit: Visit,
}

impl<Visit: FnMut(Kind, &[u32]) -> Result<()>> Walk<'_, Visit> {
    fn list(&mut self, operands: &[LogicalOperand]) -> Result<()> {
        for operand in operands {
            match operand.quantifier {
                OperandQuantifier::One => self.operand(operand.kind)?,
                OperandQuantifier::ZeroOrOne if self.rest.is_empty() => {}
                OperandQuantifier::ZeroOrOne => self.operand(operand.kind)?,
                OperandQuantifier::ZeroOrMore => {
                    while !self.rest.is_empty() {
                        self.operand(operand.kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, kind: Kind, length: usize) -> Result<()> {
        let words = self.rest.split_off(..length).ok_or_else(too_few)?;
        (self.visit)(kind, words)
    }

    fn operand(&mut self, kind: Kind) -> Result<()> {
        let &first = self.rest.first().ok_or_else(too_few)?;
        match kind {
            Kind::LiteralString => {
                let length = grammar::string_words(self.rest);
                require(self.rest[length - 1] >> 24 == 0, "its string has no end")?;
                self.take(kind, length)
            }
            Kind::LiteralContextDependentNumber => self.take(kind, self.rest.len()),
            Kind::PairIdRefIdRef => {
                self.take(Kind::IdRef, 1)?;
                self.take(Kind::IdRef, 1)
            }
            Kind::PairIdRefLiteralInteger => {
                self.take(Kind::IdRef, 1)?;
                self.take(Kind::LiteralInteger, 1)
            }
            Kind::PairLiteralIntegerIdRef => {
                self.take(Kind::LiteralInteger, self.case_words)?;
                self.take(Kind::IdRef, 1)
            }
            Kind::LiteralSpecConstantOpInteger => {
                let is_operation = |row: &&Row| first <= 0xffff && row.has_type && !row.op.is_constant();
                let row = Grammar::get().row(first).filter(is_operation);
                let row = row.ok_or_else(|| Error::unsupported(format!("the operation {first} on constants")))?;
                self.take(kind, 1)?;
                self.list(row.operands)
            }
            // New languages come without any extension, and none has a parameter.
            Kind::SourceLanguage => self.take(kind, 1),
            _ if is_enumeration(kind) => {
                if enumerant(kind, first).is_none() {
                    return Err(Error::unsupported(format!("SPIR-V's grammar has no {kind:?} {first}")));
                }
                self.take(kind, 1)?;
                enumerants(kind, first).flatten().try_for_each(|known| self.list(&known.additional_operands()))
            }
            _ => self.take(kind, 1),
        }
    }
}
