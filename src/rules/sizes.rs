//! Solves a rule's bit sizes, once.
//!
//! Nodes that must have one size form a class. The pattern is solved first; what is left free
//! there is what the rule is generic over. The conditions and the replacement may then only take
//! their sizes from the pattern: they may not fix a free size or tie two together.

use super::constants::{fits, is_in_range};
use super::rule::Fault;
use super::rule::{NodeId, Predicate, Rule, Size, Term};
use crate::ir::{self, Op, Properties};

// Sets of sizes. Each size is a power of two, and so its own bit.
const ANY: u8 = 1 | INTEGERS;
const INTEGERS: u8 = 8 | FLOATS;
const FLOATS: u8 = 16 | 32 | 64;

struct Solver<'a> {
    rule: &'a Rule,
    /// Union-find over the nodes. The root of a class is its first node, so one in the pattern if it has any.
    parents: Vec<NodeId>,
    /// By root, the sizes that the class may have.
    allowed: Vec<u8>,
    /// Pairs of nodes where the second has twice the size of the first.
    doubles: Vec<(NodeId, NodeId)>,
    is_pattern_closed: bool,
}

pub fn solve(rule: &mut Rule) -> Result<(), Fault> {
    let count = rule.nodes.len();
    let mut solver = Solver {
        rule,
        parents: (0..count).collect(),
        allowed: vec![ANY; count],
        doubles: Vec::new(),
        is_pattern_closed: false,
    };
    let mut classes = Vec::new();
    for node in 0..count {
        solver.constrain(node)?;
        if node == rule.pattern {
            solver.settle_doubles()?;
            solver.is_pattern_closed = true;
            let is_double = |root| solver.doubles.iter().any(|&(_, double)| solver.root(double) == root);
            classes.extend((0..=node).filter(|&node| solver.root(node) == node && !is_double(node)));
        }
    }
    solver.unify(rule.replacement, rule.pattern)?;
    for condition in &rule.conditions {
        let first = condition.arguments[0];
        condition.arguments.iter().try_for_each(|&argument| solver.unify(argument, first))?;
        let allowed = match condition.predicate {
            Predicate::Holds => 1,
            Predicate::SingleUse | Predicate::NotConstant | Predicate::IsComputed | Predicate::IsFlushed => ANY,
            Predicate::IsNotNegative
            | Predicate::IsNumber
            | Predicate::IsFinite
            | Predicate::IsUnit
            | Predicate::IsIntegral => FLOATS,
            _ => INTEGERS,
        };
        solver.restrict(first, allowed)?;
    }
    solver.settle_doubles()?;

    let sizes: Vec<Size> = (0..count).map(|node| solver.size(node)).collect::<Result<_, _>>()?;
    rule.free_sizes = classes.into_iter().map(|node| (node, solver.allowed[solver.root(node)])).collect();
    rule.nodes.iter_mut().zip(sizes).for_each(|(node, size)| node.size = size);
    Ok(())
}

impl Solver<'_> {
    fn fault<T>(&self, node: NodeId, message: impl Into<String>) -> Result<T, Fault> {
        Err(Fault { span: self.rule.nodes[node].span.clone(), message: message.into() })
    }

    fn root(&self, mut node: NodeId) -> NodeId {
        while self.parents[node] != node {
            node = self.parents[node];
        }
        node
    }

    fn is_open_in_pattern(&self, root: NodeId) -> bool {
        self.is_pattern_closed && root <= self.rule.pattern && !self.allowed[root].is_power_of_two()
    }

    /// Leaving out sizes that an op or a number has no meaning at is no fault: the rule just does not match there.
    fn restrict(&mut self, node: NodeId, sizes: u8) -> Result<(), Fault> {
        let root = self.root(node);
        if self.allowed[root] & sizes == 0 {
            return self
                .fault(node, format!("this must have {} bits, and also {}", list(self.allowed[root]), list(sizes)));
        }
        self.allowed[root] &= sizes;
        Ok(())
    }

    fn fix(&mut self, node: NodeId, bits: u8) -> Result<(), Fault> {
        if self.is_open_in_pattern(self.root(node)) {
            return self.fault(
                node,
                format!("this must have {bits} bits, but the pattern matches other sizes too: write `@{bits}` there"),
            );
        }
        self.restrict(node, bits)
    }

    fn unify(&mut self, node: NodeId, other: NodeId) -> Result<(), Fault> {
        let first = self.root(node).min(self.root(other));
        let last = self.root(node).max(self.root(other));
        if first == last {
            return Ok(());
        }
        if self.is_open_in_pattern(first) && self.is_open_in_pattern(last) {
            return self.fault(node, "this ties together two sizes that are independent in the pattern");
        }
        for (this, that) in [(node, other), (other, node)] {
            match self.allowed[self.root(that)] {
                bits if bits.is_power_of_two() => self.fix(this, bits)?,
                sizes => self.restrict(this, sizes)?,
            }
        }
        self.parents[last] = first;
        Ok(())
    }

    fn constrain(&mut self, id: NodeId) -> Result<(), Fault> {
        let node = &self.rule.nodes[id];
        match node.term {
            Term::Variable(first) => self.unify(id, first)?,
            Term::Integer(integer) => {
                self.restrict(id, [1, 8, 16, 32, 64].into_iter().filter(|&bits| fits(integer, bits)).sum())?
            }
            Term::Float(number) => {
                self.restrict(id, [16, 32, 64].into_iter().filter(|&bits| is_in_range(number, bits)).sum())?
            }
            Term::Function(function) => {
                self.restrict(id, INTEGERS)?;
                if function.keeps_size() {
                    self.unify(id, node.operands[0])?;
                }
            }
            Term::Op(op) => self.constrain_op(id, op)?,
        }
        node.given_size.map_or(Ok(()), |bits| self.fix(id, bits))
    }

    fn constrain_op(&mut self, id: NodeId, op: Op) -> Result<(), Fault> {
        let operands = self.rule.nodes[id].operands.iter().copied().zip(op.operand_sizes().iter().copied());
        let parts = operands.chain([(id, op.result_size())]);
        let shared = parts.clone().find(|&(_, size)| size == ir::Size::T).map(|(node, _)| node);
        let is_logical = matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Ieq | Op::Ine | Op::Bcsel);
        for (node, size) in parts {
            let is_float = op.is(if node == id { Properties::FLOAT_RESULT } else { Properties::FLOAT_OPERANDS });
            match (size, shared) {
                (ir::Size::Bits(bits), _) => self.fix(node, bits)?,
                (ir::Size::Twice, Some(shared)) => self.doubles.push((shared, node)),
                _ => self.restrict(
                    node,
                    if is_float {
                        FLOATS
                    } else if is_logical {
                        ANY
                    } else {
                        INTEGERS
                    },
                )?,
            }
            if let (ir::Size::T, Some(shared)) = (size, shared) {
                self.unify(node, shared)?;
            }
        }
        Ok(())
    }

    fn settle_doubles(&mut self) -> Result<(), Fault> {
        for _ in 0..self.doubles.len() {
            for index in 0..self.doubles.len() {
                let (half, double) = self.doubles[index];
                self.restrict(double, self.allowed[self.root(half)] << 1 & FLOATS)?;
                self.restrict(half, self.allowed[self.root(double)] >> 1)?;
                for (other_half, other_double) in self.doubles.clone() {
                    if self.root(half) == self.root(other_half) || self.root(double) == self.root(other_double) {
                        self.unify(half, other_half)?;
                        self.unify(double, other_double)?;
                    }
                }
                if self.root(half) == self.root(double) {
                    return self.fault(double, "this must have twice its own size");
                }
            }
        }
        let is_new_tie = |&&(half, double): &&(NodeId, NodeId)| {
            let roots = (self.root(half), self.root(double));
            let is_in_pattern = |&(half, double): &(NodeId, NodeId)| {
                half.max(double) <= self.rule.pattern && (self.root(half), self.root(double)) == roots
            };
            self.is_open_in_pattern(roots.0)
                && self.is_open_in_pattern(roots.1)
                && !self.doubles.iter().any(is_in_pattern)
        };
        self.doubles.iter().find(is_new_tie).map_or(Ok(()), |&(_, double)| {
            self.fault(double, "this ties together two sizes that are independent in the pattern")
        })
    }

    fn size(&self, node: NodeId) -> Result<Size, Fault> {
        let root = self.root(node);
        let in_pattern = |node: NodeId| Some(self.root(node)).filter(|&root| root <= self.rule.pattern);
        let from_half =
            self.doubles.iter().find_map(|&(half, double)| in_pattern(half).filter(|_| self.root(double) == root));
        let from_double =
            self.doubles.iter().find_map(|&(half, double)| in_pattern(double).filter(|_| self.root(half) == root));
        match (self.allowed[root], from_half, in_pattern(node), from_double) {
            (bits, ..) if bits.is_power_of_two() => Ok(Size::Fixed(bits)),
            (_, Some(half), ..) => Ok(Size::TwiceOf(half)),
            (_, _, Some(root), _) => Ok(Size::Of(root)),
            (.., Some(double)) => Ok(Size::HalfOf(double)),
            _ => self.fault(node, "nothing decides the size of this: give it one with `@`"),
        }
    }
}

fn list(sizes: u8) -> String {
    let each: Vec<String> = [1u8, 8, 16, 32, 64].iter().filter(|&bits| sizes & bits != 0).map(u8::to_string).collect();
    if each.is_empty() { "more than 64".to_owned() } else { each.join(" or ") }
}
