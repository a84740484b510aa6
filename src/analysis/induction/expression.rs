//! Interned symbolic expressions. Sums are kept in one canonical form, so equal ones are the same [`Expr`].

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Facts, Labels};
use crate::ir::{Access, Builder, Code, Denormals, Op, Properties, Shader, Type, Value, Values, evaluate, sign_extend};

/// How deep and how wide an expression may get. Past these a value is a leaf, which bounds all recursion.
const MAX_DEPTH: u8 = 48;
const MAX_WEIGHT: u32 = 256;
const MAX_TERMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(u32);

pub type Terms = SmallVec<[(Expr, u64); 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A constant plus multiples of other expressions, which are sorted and not sums.
    Sum(u64, Terms),
    Value(Value),
    Op(Op, SmallVec<[Expr; 3]>),
}

struct Entry {
    node: Node,
    bits: u8,
    /// It is the same on every trip of a loop that opens at or after this position.
    changes_after: u32,
    /// Its nodes, counting shared ones each time.
    weight: u32,
}

#[derive(Default)]
pub struct Expressions {
    entries: Vec<Entry>,
    interned: FxHashMap<(Node, u8), Expr>,
    of_value: Vec<Option<Expr>>,
    denormals: Denormals,
    /// That of the loop that is being looked at. Inner loops come first, and what they leave unread, outer ones would too.
    pub(super) opening: Value,
}

impl Expressions {
    pub fn reset(&mut self, shader: &Shader, function: &Code) {
        self.entries.clear();
        self.interned.clear();
        // A table that one large loop has grown would miss the cache ever after.
        self.interned.shrink_to(128);
        self.of_value.clear();
        self.of_value.resize(function.len(), None);
        self.denormals = shader.denormals;
    }

    fn entry(&self, expr: Expr) -> &Entry {
        &self.entries[expr.0 as usize]
    }

    pub fn node(&self, expr: Expr) -> &Node {
        &self.entry(expr).node
    }

    pub fn bits(&self, expr: Expr) -> u8 {
        self.entry(expr).bits
    }

    pub fn mask(&self, expr: Expr) -> u64 {
        Type::scalar(self.bits(expr)).mask()
    }

    pub(super) fn changes_after(&self, expr: Expr) -> u32 {
        self.entry(expr).changes_after
    }

    pub fn children(&self, expr: Expr) -> SmallVec<[Expr; 3]> {
        children(self.node(expr))
    }

    /// Adds the values that an expression is made of.
    pub fn leaves(&self, expr: Expr, leaves: &mut Vec<Value>) {
        match *self.node(expr) {
            Node::Value(value) if !leaves.contains(&value) => leaves.push(value),
            _ => self.children(expr).into_iter().for_each(|child| self.leaves(child, leaves)),
        }
    }

    /// Whether all that it computes passes a test, which gets the op and its size.
    pub fn has_only(&self, expr: Expr, is_allowed: &impl Fn(Op, u8) -> bool) -> bool {
        let op = if let Node::Op(op, _) = self.node(expr) { *op } else { Op::Iadd };
        is_allowed(op, self.bits(expr)) && self.children(expr).into_iter().all(|child| self.has_only(child, is_allowed))
    }

    /// Whether it divides or shifts by an unknown number, which SPIR-V does not define for all of them.
    pub fn may_be_undefined(&self, expr: Expr) -> bool {
        match self.node(expr) {
            Node::Op(
                Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod | Op::Ishl | Op::Ishr | Op::Ushr,
                operands,
            ) if self.as_constant(operands[1]).is_none() => true,
            _ => self.children(expr).into_iter().any(|child| self.may_be_undefined(child)),
        }
    }

    fn intern(&mut self, node: Node, bits: u8, changes_after: u32) -> Expr {
        *self.interned.entry((node, bits)).or_insert_with_key(|(node, _)| {
            let mut changes_after = changes_after;
            let mut weight = 1u32;
            for child in children(node).iter().map(|child| &self.entries[child.0 as usize]) {
                changes_after = changes_after.max(child.changes_after);
                weight = weight.saturating_add(child.weight);
            }
            self.entries.push(Entry { node: node.clone(), bits, changes_after, weight });
            Expr(self.entries.len() as u32 - 1)
        })
    }

    pub fn constant(&mut self, bits: u8, value: u64) -> Expr {
        self.intern(Node::Sum(value & Type::scalar(bits).mask(), Terms::new()), bits, 0)
    }

    pub fn as_constant(&self, expr: Expr) -> Option<u64> {
        if let Node::Sum(constant, terms) = self.node(expr) { terms.is_empty().then_some(*constant) } else { None }
    }

    /// The conversion that widens an expression, and what it widens.
    pub(super) fn as_widening(&self, expr: Expr) -> Option<(Op, Expr)> {
        let Node::Op(op @ (Op::U2u | Op::I2i), operands) = self.node(expr) else { return None };
        Some((*op, operands[0])).filter(|_| (8..self.bits(expr)).contains(&self.bits(operands[0])))
    }

    /// The same, also where the rules have made a bit field or a mask of a conversion down and up again.
    pub(super) fn as_extension(&mut self, expr: Expr) -> Option<(Op, Expr)> {
        let Node::Op(op, operands) = self.node(expr).clone() else { return None };
        let constant = |index: usize| self.as_constant(*operands.get(index)?);
        let (widening, wide, bits) = match (op, constant(1), constant(2)) {
            (Op::Ibfe, Some(0), Some(bits @ (8 | 16))) => (Op::I2i, operands[0], bits as u8),
            (Op::Iand, Some(mask @ (0xff | 0xffff)), _) => (Op::U2u, operands[0], mask.count_ones() as u8),
            _ => return self.as_widening(expr),
        };
        (bits < self.bits(expr)).then(|| (widening, self.op(Op::U2u, bits, &[wide])))
    }

    /// Any expression as a sum.
    pub fn as_sum(&self, expr: Expr) -> (u64, Terms) {
        if let Node::Sum(constant, terms) = self.node(expr) {
            (*constant, terms.clone())
        } else {
            (0, Terms::from_slice(&[(expr, 1)]))
        }
    }

    /// `a + b * factor`.
    pub fn add_multiple(&mut self, a: Expr, b: Expr, factor: u64) -> Expr {
        let (constant, mut terms) = self.as_sum(a);
        let (other, others) = self.as_sum(b);
        let mask = self.mask(a);
        for (term, multiple) in others {
            match terms.binary_search_by_key(&term, |&(term, _)| term) {
                Ok(index) => terms[index].1 = terms[index].1.wrapping_add(multiple.wrapping_mul(factor)) & mask,
                Err(index) => terms.insert(index, (term, multiple.wrapping_mul(factor) & mask)),
            }
        }
        terms.retain(|&mut (_, multiple)| multiple != 0);
        match (constant.wrapping_add(other.wrapping_mul(factor)) & mask, &terms[..]) {
            (0, &[(only, 1)]) => only,
            (constant, _) => self.intern(Node::Sum(constant, terms), self.bits(a), 0),
        }
    }

    pub fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.add_multiple(a, b, 1)
    }

    pub fn subtract(&mut self, a: Expr, b: Expr) -> Expr {
        self.add_multiple(a, b, u64::MAX)
    }

    pub fn offset(&mut self, a: Expr, constant: u64) -> Expr {
        self.with_constant(Op::Iadd, a, constant)
    }

    pub fn scale(&mut self, a: Expr, factor: u64) -> Expr {
        let zero = self.constant(self.bits(a), 0);
        self.add_multiple(zero, a, factor)
    }

    pub fn with_constant(&mut self, op: Op, a: Expr, constant: u64) -> Expr {
        let constant =
            self.constant(op.operand_sizes()[1].resolve(self.bits(a)).expect("operands have sizes"), constant);
        self.binary(op, a, constant)
    }

    pub fn binary(&mut self, op: Op, a: Expr, b: Expr) -> Expr {
        self.op(op, op.result_size().resolve(self.bits(a)).expect("it is no conversion"), &[a, b])
    }

    pub fn select(&mut self, condition: Expr, a: Expr, b: Expr) -> Expr {
        self.op(Op::Bcsel, self.bits(a), &[condition, a, b])
    }

    pub fn op(&mut self, op: Op, bits: u8, operands: &[Expr]) -> Expr {
        let constants =
            [0, 1, 2].map(|index| operands.get(index).map_or(Some(0), |&operand| self.as_constant(operand)));
        let a = operands[0];
        let from = self.bits(operands[0]);
        if let [Some(x), Some(y), Some(z)] = constants
            && let Some(folded) = evaluate(op, bits, from, [x, y, z], self.denormals)
        {
            return self.constant(bits, folded);
        }
        match (op, constants) {
            (Op::Iadd, _) => self.add(a, operands[1]),
            (Op::Isub, _) => self.subtract(a, operands[1]),
            (Op::Ineg, _) => self.scale(a, u64::MAX),
            (Op::Inot, _) if bits > 1 => {
                let negated = self.scale(a, u64::MAX);
                self.offset(negated, u64::MAX)
            }
            (Op::Imul, [_, Some(factor), _]) => self.scale(a, factor),
            (Op::Imul, [Some(factor), ..]) => self.scale(operands[1], factor),
            (Op::Ishl, [_, Some(count), _]) => self.scale(a, 1 << (count % u64::from(bits))),
            (Op::Udiv, [_, Some(1), _]) | (Op::Ushr, [_, Some(0), _]) | (Op::Ixor | Op::Ior, [_, Some(0), _]) => a,
            (Op::Uge, [_, Some(0), _]) => self.constant(1, 1),
            (Op::Iand, [_, Some(1), _]) if bits == 1 => a,
            (Op::Iand, [Some(1), ..]) if bits == 1 => operands[1],
            (Op::U2u | Op::I2i, _) if bits == from => a,
            (Op::U2u | Op::I2i, _) if self.as_widening(a).is_some_and(|(_, narrow)| self.bits(narrow) == bits) => {
                self.children(a)[0]
            }
            (Op::Bcsel, [Some(condition), ..]) => operands[2 - condition as usize],
            (Op::Bcsel, _) if operands[1] == operands[2] => operands[1],
            // What short-circuit `a && b` and `a || b` become: a select that has the known one in an arm.
            (Op::Bcsel, _) if operands[2] == a => self.binary(Op::Iand, a, operands[1]),
            (Op::Bcsel, _) if operands[1] == a => self.binary(Op::Ior, a, operands[2]),
            (Op::Bcsel, _) if self.are_opposite(a, operands[2]) => self.binary(Op::Ior, operands[2], operands[1]),
            (Op::Bcsel, _) if self.are_opposite(a, operands[1]) => self.binary(Op::Iand, operands[1], operands[2]),
            _ => {
                let mut operands = SmallVec::from_slice(operands);
                if op.is(Properties::COMMUTATIVE)
                    && (constants[0].is_some(), operands[0]) > (constants[1].is_some(), operands[1])
                {
                    operands.swap(0, 1);
                }
                self.intern(Node::Op(op, operands), bits, 0)
            }
        }
    }

    /// Whether one condition holds just when the other does not.
    fn are_opposite(&self, a: Expr, b: Expr) -> bool {
        [(a, b), (b, a)].into_iter().any(|(a, b)| match (self.node(a), self.node(b)) {
            (Node::Op(Op::Inot, operands), _) => operands[0] == b,
            (Node::Op(one, operands), Node::Op(other, others)) => {
                matches!((one, other), (Op::Ult, Op::Uge) | (Op::Ilt, Op::Ige) | (Op::Ieq, Op::Ine))
                    && operands == others
            }
            _ => false,
        })
    }

    /// The expression of a value.
    pub(super) fn read(&mut self, function: &Code, value: Value) -> Expr {
        self.read_within(function, value, MAX_DEPTH)
    }

    fn read_within(&mut self, function: &Code, value: Value, depth: u8) -> Expr {
        if let Some(known) = self.of_value[value.index()] {
            return known;
        }
        let op = function.op(value);
        let ty = function.ty(value);
        let operands = function.operands(value);
        let is_stable = op.is(Properties::PURE)
            || op == Op::Load && matches!(function.fields(value), Access { read_only: true, coherent: false, .. });
        let is_merge = op == Op::Phi && !function.is_loop_phi(value);
        let mut inner = SmallVec::<[Expr; 3]>::new();
        for &operand in operands.iter().filter(|_| depth > 0 && (is_stable || is_merge)) {
            let read = self.read_within(function, operand, depth - 1);
            // Most of a loop's body is float arithmetic on what it loads, and no cancellation makes that known again.
            if op.is(Properties::FLOAT_OPERANDS) && self.is_unknowable(function, read) {
                break;
            }
            inner.push(read);
        }
        let is_whole = inner.len() == operands.len();
        let expr = match op {
            _ if ty.lanes > 1 || !is_whole => None,
            Op::Const => Some(self.constant(ty.bits, function.immediate(value))),
            Op::Phi if ty.bits == 1 && inner.len() == 2 && function.op(construct_before(function, value)) == Op::If => {
                // `a && b` with a branch. What is inside an arm cannot be named after it, so the phi stands for `b`.
                let condition =
                    self.read_within(function, function.operand(construct_before(function, value), 0), depth - 1);
                let own = self.intern(Node::Value(value), 1, value.0 + 1);
                let [then, otherwise] = [inner[0], inner[1]]
                    .map(|arm| if arm == condition || self.are_opposite(arm, condition) { arm } else { own });
                Some(self.select(condition, then, otherwise))
            }
            // Both arms may make the same update. What an inner loop's phis give is not the same after it.
            Op::Phi => inner.first().copied().filter(|&first| {
                let mut leaves = Vec::new();
                self.leaves(first, &mut leaves);
                // Even a value that never changes cannot be named after the construct that has it.
                let is_outside = |&leaf: &Value| {
                    leaf < construct_before(function, value) || function.op(leaf).is(Properties::FLOATING)
                };
                inner.iter().all(|&other| other == first) && leaves.iter().all(is_outside)
            }),
            _ if op.is(Properties::ARITHMETIC) => Some(self.op(op, ty.bits, &inner)),
            _ => None,
        };
        let expr = expr
            .filter(|&expr| self.entry(expr).weight <= MAX_WEIGHT && self.children(expr).len() <= MAX_TERMS)
            .unwrap_or_else(|| {
                let latest = inner.iter().map(|&operand| self.changes_after(operand)).max().unwrap_or(0);
                self.intern(Node::Value(value), ty.bits, if is_stable && is_whole { latest } else { value.0 + 1 })
            });
        *self.of_value[value.index()].insert(expr)
    }

    /// Whether an expression is a value that changes in the current loop, and is no variable of a loop.
    fn is_unknowable(&self, function: &Code, expr: Expr) -> bool {
        self.changes_after(expr) > self.opening.0
            && matches!(*self.node(expr), Node::Value(value) if function.op(value) != Op::Phi)
    }

    /// The bits of an expression, given those of its leaves.
    pub fn evaluate(&self, expr: Expr, leaf: &impl Fn(Value) -> Option<u64>) -> Option<u64> {
        match self.node(expr) {
            Node::Value(value) => leaf(*value),
            Node::Sum(constant, terms) => {
                let sum = terms.iter().try_fold(*constant, |sum, &(term, multiple)| {
                    Some(sum.wrapping_add(self.evaluate(term, leaf)?.wrapping_mul(multiple)))
                });
                Some(sum? & self.mask(expr))
            }
            Node::Op(Op::Bcsel, operands) => {
                self.evaluate(operands[2 - self.evaluate(operands[0], leaf)? as usize], leaf)
            }
            Node::Op(op, operands) => {
                let operand =
                    |index: usize| operands.get(index).map_or(Some(0), |&operand| self.evaluate(operand, leaf));
                evaluate(
                    *op,
                    self.bits(expr),
                    self.bits(operands[0]),
                    [operand(0)?, operand(1)?, operand(2)?],
                    self.denormals,
                )
            }
        }
    }

    pub fn facts(&self, expr: Expr, function: &Code, knowledge: &mut Labels) -> Facts {
        let bits = self.bits(expr);
        match self.node(expr) {
            Node::Value(value) => knowledge.facts(function, *value),
            Node::Sum(constant, terms) => {
                terms.iter().fold(Facts::constant(*constant, bits), |sum, &(term, multiple)| {
                    let term = self.facts(term, function, knowledge);
                    let signed = sign_extend(multiple, bits);
                    let size = Facts::constant(signed.unsigned_abs() & self.mask(expr), bits);
                    let product = if signed.unsigned_abs() == 1 {
                        term
                    } else {
                        Facts::of(Op::Imul, bits, bits, &[term, size, size])
                    };
                    Facts::of(if signed < 0 { Op::Isub } else { Op::Iadd }, bits, bits, &[sum, product, product])
                })
            }
            Node::Op(op, operands) => {
                let known = [0, 1, 2].map(|index| {
                    operands.get(index).map_or(Facts::unknown(1), |&operand| self.facts(operand, function, knowledge))
                });
                Facts::of(*op, bits, self.bits(operands[0]), &known)
            }
        }
    }

    /// Emits the code for an expression. `leaf` gives each leaf's value in the new function.
    pub fn emit(
        &self,
        expr: Expr,
        builder: &mut Builder,
        leaf: &mut impl FnMut(&mut Builder, Value) -> Value,
    ) -> Value {
        let ty = Type::scalar(self.bits(expr));
        match self.node(expr) {
            Node::Value(value) => leaf(builder, *value),
            Node::Sum(constant, terms) => {
                terms.iter().fold(builder.constant(ty, *constant), |sum, &(term, multiple)| {
                    let term = self.emit(term, builder, leaf);
                    let product = builder.op_constant(Op::Imul, term, multiple);
                    builder.op(Op::Iadd, &[sum, product])
                })
            }
            Node::Op(op, operands) => {
                let operands: Values = operands.iter().map(|&operand| self.emit(operand, builder, leaf)).collect();
                builder.emit(*op, ty, &operands, 0)
            }
        }
    }

    /// For people. `name` spells a leaf.
    pub fn text(&self, expr: Expr, name: &impl Fn(Value) -> String) -> String {
        let signed = |number| if self.bits(expr) == 1 { number as i64 } else { sign_extend(number, self.bits(expr)) };
        match self.node(expr) {
            Node::Value(value) => name(*value),
            Node::Op(op, operands) => format!(
                "{}({})",
                op.name(),
                Vec::from_iter(operands.iter().map(|&operand| self.text(operand, name))).join(", ")
            ),
            Node::Sum(constant, terms) => {
                let term = |&(term, multiple): &(Expr, u64)| match signed(multiple) {
                    1 => self.text(term, name),
                    -1 => format!("-{}", self.text(term, name)),
                    multiple => format!("{multiple}*{}", self.text(term, name)),
                };
                let constant = (*constant != 0 || terms.is_empty()).then(|| signed(*constant).to_string());
                Vec::from_iter(terms.iter().map(term).chain(constant)).join(" + ").replace("+ -", "- ")
            }
        }
    }
}

fn children(node: &Node) -> SmallVec<[Expr; 3]> {
    match node {
        Node::Sum(_, terms) => terms.iter().map(|&(term, _)| term).collect(),
        Node::Value(_) => SmallVec::new(),
        Node::Op(_, operands) => operands.clone(),
    }
}

/// The opening marker of the construct that a phi merges.
fn construct_before(function: &Code, phi: Value) -> Value {
    function.link(function.marker_before(phi).expect("a phi follows a marker")).target
}
