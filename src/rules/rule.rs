//! One rule, as it was written and with its sizes solved.

use std::ops::Range;

use smallvec::SmallVec;

use super::constants::Function;
use crate::ir::{Denormals, Type, evaluate, float};
use crate::ir::{Flags, Op};

/// The index of a node in its rule.
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Op(Op),
    /// The node where a name first stands in the pattern, which may be this one.
    Variable(NodeId),
    Integer(i128),
    Float(f64),
    /// A constant that is computed when the rule is applied.
    Function(Function),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub term: Term,
    pub operands: SmallVec<[NodeId; 3]>,
    /// Whether it is made of nothing but constants and `#` variables.
    pub is_constant: bool,
    /// The size that was written after `@`.
    pub given_size: Option<u8>,
    pub size: Size,
    /// Where it stands in its line.
    pub span: Range<usize>,
}

/// How a node's bit size follows from a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Fixed(u8),
    /// That of a node of the pattern.
    Of(NodeId),
    TwiceOf(NodeId),
    HalfOf(NodeId),
}

impl Size {
    #[inline(always)]
    pub fn resolve(self, size_of: impl Fn(NodeId) -> u8) -> u8 {
        match self {
            Size::Fixed(bits) => bits,
            Size::Of(node) => size_of(node),
            Size::TwiceOf(node) => size_of(node) * 2,
            Size::HalfOf(node) => size_of(node) / 2,
        }
    }
}

/// What a rule can ask about the values that it matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    /// A boolean made of constants is true.
    Holds,
    IsPow2,
    /// Some low bits are set, and no others.
    IsLowMask,
    /// `short_magic` divides by it.
    HasShortMagic,
    /// The first is less than the second, a constant, as unsigned numbers.
    Below,
    AtLeast,
    SignedBelow,
    SignedAtLeast,
    /// The first has zeros wherever the second has ones.
    Disjoint,
    /// The first has ones wherever the second, a constant, has.
    HasBits,
    /// A float's sign bit is clear.
    IsNotNegative,
    /// Not NaN.
    IsNumber,
    /// Neither NaN nor infinite.
    IsFinite,
    /// In [+0, 1].
    IsUnit,
    /// Rounding leaves it as it is.
    IsIntegral,
    /// These four say what is worth doing, and nothing about values.
    SingleUse,
    NotConstant,
    /// Float arithmetic has just rounded it.
    IsComputed,
    /// The shader flushes denormals of its size.
    IsFlushed,
}

impl Predicate {
    /// These are also the quickest to test.
    pub fn is_about_cost(self) -> bool {
        matches!(self, Predicate::SingleUse | Predicate::NotConstant | Predicate::IsComputed | Predicate::IsFlushed)
    }
}

/// Each predicate's name, and for each argument whether it must be a constant.
pub const PREDICATES: &[(&str, Predicate, &[bool])] = &[
    ("is_pow2", Predicate::IsPow2, &[true]),
    ("is_low_mask", Predicate::IsLowMask, &[true]),
    ("has_short_magic", Predicate::HasShortMagic, &[true]),
    ("below", Predicate::Below, &[false, true]),
    ("at_least", Predicate::AtLeast, &[false, true]),
    ("signed_below", Predicate::SignedBelow, &[false, true]),
    ("signed_at_least", Predicate::SignedAtLeast, &[false, true]),
    ("disjoint", Predicate::Disjoint, &[false, false]),
    ("has_bits", Predicate::HasBits, &[false, true]),
    ("is_not_negative", Predicate::IsNotNegative, &[false]),
    ("is_number", Predicate::IsNumber, &[false]),
    ("is_finite", Predicate::IsFinite, &[false]),
    ("is_unit", Predicate::IsUnit, &[false]),
    ("is_integral", Predicate::IsIntegral, &[false]),
    ("single_use", Predicate::SingleUse, &[false]),
    ("is_computed", Predicate::IsComputed, &[false]),
    ("is_flushed", Predicate::IsFlushed, &[false]),
    ("not_constant", Predicate::NotConstant, &[false]),
];

/// An argument is a variable, or an expression of constants.
#[derive(Clone, Debug)]
pub struct Condition {
    pub predicate: Predicate,
    pub arguments: SmallVec<[NodeId; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// While the input is read.
    Early,
    /// In the optimizer's sweeps, and in the target's lowering sweep.
    #[default]
    Main,
    /// In the lowering sweep only, so that main rules see the code first.
    Late,
    /// Likewise, for what a target does another way. These take no permission.
    Lowering,
}

bitflags::bitflags! {
    /// What a rule can ask about the target and the shader.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// Machine code comes next, and no driver that would lower a division better.
        const MACHINE = 1 << 7;
        const AMD = 1 << 0 | Self::MACHINE.bits();
        const X86 = 1 << 6 | Self::MACHINE.bits();
        const SPIRV = 1 << 1;
        /// A fused multiply-add costs no more than an add.
        const FAST_FMA = 1 << 2;
        /// The stage writes no position. Rounding differently in two vertex shaders makes surfaces fight.
        const NO_POSITION = 1 << 3;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub name: String,
    /// `file:line`.
    pub place: String,
    /// Operands come before their users. The pattern's nodes are first, and its root is the last of them.
    pub nodes: Vec<Node>,
    pub pattern: NodeId,
    pub replacement: NodeId,
    /// The name of each variable, with the node where it first stands.
    pub variables: Vec<(String, NodeId)>,
    pub conditions: Vec<Condition>,
    /// Every float op that is matched must have these.
    pub permissions: Flags,
    pub phase: Phase,
    pub traits: Traits,
    /// A node for each independent size in the pattern, with the sizes that it may have, or-ed together.
    pub free_sizes: Vec<(NodeId, u8)>,
}

/// What is wrong with a rule, and the bytes of its line that show it.
#[derive(Debug)]
pub struct Fault {
    pub span: std::ops::Range<usize>,
    pub message: String,
}

impl Rule {
    /// The bits of a node, or `None` if they are undefined. Pattern nodes get their size from `size_of`, and variables their bits from `bits_of`.
    pub fn evaluate(
        &self,
        id: NodeId,
        size_of: &impl Fn(NodeId) -> u8,
        bits_of: &impl Fn(NodeId) -> Option<u64>,
        denormals: Denormals,
    ) -> Option<u64> {
        let node = &self.nodes[id];
        let size = |id: NodeId| self.nodes[id].size.resolve(size_of);
        let operand = |index: usize| {
            node.operands.get(index).map_or(Some(0), |&operand| self.evaluate(operand, size_of, bits_of, denormals))
        };
        let bits = match node.term {
            Term::Variable(first) => bits_of(first)?,
            Term::Integer(integer) => integer as u64,
            Term::Float(number) => float::encode(number, size(id)),
            Term::Function(Function::Width) => Function::Width.evaluate(0, size(node.operands[0]))?,
            Term::Function(function) => function.evaluate(operand(0)?, size(node.operands[0]))?,
            Term::Op(op) => {
                evaluate(op, size(id), size(node.operands[0]), [operand(0)?, operand(1)?, operand(2)?], denormals)?
            }
        };
        Some(bits & Type::scalar(size(id)).mask())
    }
}
