//! What the SPIR-V grammar says about each opcode, in a table that the opcode indexes.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};
use spirv::{Capability, Op as Spv};

/// The name of GLSL.std.450, as the words of its import.
pub const GLSL: [u32; 4] =
    [u32::from_le_bytes(*b"GLSL"), u32::from_le_bytes(*b".std"), u32::from_le_bytes(*b".450"), 0];

#[derive(Clone, Copy)]
pub struct Row {
    pub op: Spv,
    pub has_type: bool,
    pub has_result: bool,
    /// Whether it is one of the common instructions of which the index needs nothing but the result and its type.
    pub only_computes: bool,
    /// The fewest words that the instruction can have, its first included.
    pub least_words: u8,
    /// How many of the words after the result are ids, whatever their values. 255 if any number may follow.
    pub leading_ids: u8,
    /// Whether an id may follow those.
    pub has_later_ids: bool,
    /// Whether it declares a type. Some vendors' types are not in the grammar's class of types.
    pub is_type: bool,
    /// Without `Op`.
    pub name: &'static str,
    /// It needs one of these, if there are any.
    pub capabilities: &'static [Capability],
    /// Those after the result.
    pub operands: &'static [LogicalOperand],
}

impl Row {
    /// The position of the first word after the result.
    #[inline]
    pub fn first_operand(&self) -> usize {
        1 + usize::from(self.has_type) + usize::from(self.has_result)
    }
}

#[derive(Clone, Copy)]
pub struct Grammar(&'static [Option<Box<Row>>]);

/// Few opcodes are taken, so the table holds only references.
static ROWS: LazyLock<Vec<Option<Box<Row>>>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for instruction in INSTRUCTION_TABLE.iter() {
        let has = |kind| instruction.operands.iter().any(|operand| operand.kind == kind);
        let has_type = has(OperandKind::IdResultType);
        let has_result = has(OperandKind::IdResult);
        let required = instruction.operands.iter().filter(|operand| operand.quantifier == OperandQuantifier::One);
        let operands = &instruction.operands[usize::from(has_type) + usize::from(has_result)..];
        let op = instruction.opcode;
        rows.resize(rows.len().max(op as usize + 1), None);
        let only_computes = op == Spv::Load
            || (Spv::VectorExtractDynamic..=Spv::CompositeInsert).contains(&op)
            || (Spv::ConvertFToU..=Spv::FwidthCoarse).contains(&op);
        let least_words = 1 + required.count() as u8;
        let ids = operands.iter().take_while(|operand| is_id(operand.kind));
        let leading_ids = ids.fold(0, |count: u8, operand| match operand.quantifier {
            OperandQuantifier::ZeroOrMore => u8::MAX,
            _ => count.saturating_add(1),
        });
        let mut later = operands.iter().skip_while(|operand| is_id(operand.kind));
        let has_later_ids = later.any(|operand| may_hold_id(op, operand.kind));
        rows[op as usize] = Some(Box::new(Row {
            op,
            has_type,
            has_result,
            only_computes,
            least_words,
            leading_ids,
            has_later_ids,
            is_type: instruction.opname.starts_with("Type"),
            name: instruction.opname,
            capabilities: instruction.capabilities,
            operands,
        }));
    }
    rows.resize(rows.len().max(MIXED_DOT as usize + 1), None);
    rows[MIXED_DOT as usize] = rows[Spv::SDotAccSat as usize].clone();
    rows
});

/// `OpFDot2MixAcc32VALVE`, which `rspirv` does not know. Its row is that of the integer product of the same shape.
const MIXED_DOT: u32 = 6916;

#[inline]
pub fn is_mixed_dot(first_word: u32) -> bool {
    first_word & 0xffff == MIXED_DOT
}

impl Grammar {
    #[inline]
    pub fn get() -> Grammar {
        Grammar(&ROWS)
    }

    #[inline]
    pub fn op(self, first_word: u32) -> Option<Spv> {
        self.row(first_word).map(|row| row.op)
    }

    /// The row of the opcode in an instruction's first word.
    #[inline]
    pub fn row(self, first_word: u32) -> Option<&'static Row> {
        self.0.get(first_word as usize & 0xffff)?.as_deref()
    }
}

/// The opcode in an instruction's first word. A table finds it sooner than `from_u32` does.
#[inline]
pub fn op(first_word: u32) -> Option<Spv> {
    Grammar::get().op(first_word)
}

/// The name of the instruction that starts with `first_word`.
pub fn name(first_word: u32) -> String {
    match Grammar::get().row(first_word) {
        Some(_) if is_mixed_dot(first_word) => "OpFDot2MixAcc32VALVE".into(),
        Some(row) => format!("Op{}", row.name),
        None => format!("opcode {}", first_word & 0xffff),
    }
}

/// The words that the string at the start of `words` takes.
pub fn string_words(words: &[u32]) -> usize {
    words.iter().position(|word| word >> 24 == 0).map_or(words.len(), |last| last + 1)
}

pub fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[inline]
pub fn is_id(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics)
}

/// Whether an operand of the instruction `op`, or a parameter of it, can be an id.
pub fn may_hold_id(op: Spv, kind: OperandKind) -> bool {
    match kind {
        OperandKind::LiteralInteger | OperandKind::LiteralString | OperandKind::LiteralContextDependentNumber => false,
        OperandKind::StorageClass
        | OperandKind::Capability
        | OperandKind::SelectionControl
        | OperandKind::LoopControl => false,
        OperandKind::Decoration => matches!(op, Spv::DecorateId | Spv::MemberDecorateIdEXT),
        _ => true,
    }
}
