//! One instruction on its way into a function.

use super::columns::INLINE;
use super::{Flags, Op, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Instruction<'a> {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub immediate: u64,
    pub operands: &'a [Value],
}

/// The same with its operands as the columns hold them. Two instructions are the same if their rows are.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub op: Op,
    pub count: u8,
    pub ty: Type,
    pub flags: Flags,
    pub immediate: u64,
    pub operands: [Value; INLINE],
}

impl Row {
    /// `None` if the operands do not fit.
    #[inline(always)]
    pub fn new(Instruction { op, ty, flags, immediate, operands }: Instruction) -> Option<Row> {
        const NONE: Value = Value::NONE;
        let inline = match *operands {
            [] => [NONE; INLINE],
            [a] => [a, NONE, NONE, NONE],
            [a, b] => [a, b, NONE, NONE],
            [a, b, c] => [a, b, c, NONE],
            [a, b, c, d] => [a, b, c, d],
            _ => return None,
        };
        Some(Row { op, count: operands.len() as u8, ty, flags, immediate, operands: inline })
    }

    /// A row without an immediate. The operands are filled up with `NONE`.
    #[inline(always)]
    pub fn plain(op: Op, ty: Type, flags: Flags, [a, b, c]: [Value; 3], count: usize) -> Row {
        Row { op, count: count as u8, ty, flags, immediate: 0, operands: [a, b, c, Value::NONE] }
    }
}
