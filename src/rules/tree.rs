//! One decision tree for all patterns.
//!
//! A pattern is a path: its nodes in preorder, once for each order of its commutative operands.
//! Matching walks the paths that the instruction and its operands allow, so its cost follows what
//! could match and not how many rules there are.
//!
//! Paths that start alike have their values in the same *slots*, and where the walk goes on after a
//! branch is done is known beforehand. So the tree is a list of steps with jumps, and needs no stack.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::constants::{fits, is_in_range};
use super::rule::Fault;
use super::rule::{NodeId, Rule, Term};
use super::syntax::MAX_NODES;
use crate::ir::{Code, Op, Properties, Type, Value, float};

/// The most orders of operands that one pattern may have.
const MAX_ORDERS: usize = 256;
/// The most literals in one place that a constant is tested against without a look at their set first.
const MAX_UNFILTERED: usize = 8;
/// The step after the last.
const DONE: u32 = u32::MAX;

/// The values that a walk has met. The root is not emitted yet: its slot is the first, and holds `NONE`.
///
/// It is a power of two long, so that an index needs no check.
pub struct Slots([Value; 2 * MAX_NODES]);

/// What a value must be for a path to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Anything,
    Constant,
    Integer(i128),
    /// The bits of a double, so that 0.0 and -0.0 differ.
    Float(u64),
    Op(Op),
}

/// One order of a pattern.
#[derive(Debug)]
pub struct Path {
    pub rule: u32,
    /// Each node in preorder with its slot, and the first slot of its operands.
    visits: Vec<(Symbol, u8, u8)>,
    /// By node.
    pub slots: SmallVec<[u8; 16]>,
    /// The slots of the ops below the root, and of their operands.
    pub inner: SmallVec<[[u8; 2]; 4]>,
    /// The slots where a variable stands twice.
    repeats: SmallVec<[[u8; 2]; 4]>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Goes on by the op in a slot, as `Tree::jumps` says from `table` on, with its operands in the slots from `operands` on.
    Switch {
        slot: u8,
        operands: u8,
        table: u32,
    },
    /// Tests the constant in a slot against one of `Tree::literals`.
    Equals {
        slot: u8,
        literal: u32,
        then: u32,
        otherwise: u32,
    },
    /// Tests whether the constant in a slot is in one of `Tree::sets`.
    Among {
        slot: u8,
        set: u32,
        then: u32,
        otherwise: u32,
    },
    Accept {
        path: u32,
        next: u32,
    },
}

/// The tree of one phase's rules.
#[derive(Debug)]
pub struct Tree {
    /// By op, the first step.
    roots: [u32; Op::ALL.len()],
    steps: Vec<Step>,
    jumps: Vec<u32>,
    /// By the logarithm of a size, the bits that a literal has there.
    literals: Vec<[Option<u64>; 8]>,
    /// The bits of all literals in one place, at every size.
    sets: Vec<FxHashSet<u64>>,
}

impl Default for Slots {
    fn default() -> Self {
        Slots([Value::NONE; 2 * MAX_NODES])
    }
}

impl Slots {
    #[inline]
    pub fn get(&self, slot: u8) -> Value {
        self.0[usize::from(slot) % (2 * MAX_NODES)]
    }

    #[inline]
    pub fn start(&mut self, operands: [Value; 3]) {
        self.0[1..4].copy_from_slice(&operands);
    }

    /// Puts the operands of an arithmetic op in the slots from `first` on, and anything in those after them.
    #[inline]
    pub fn open(&mut self, function: &Code, value: Value, first: u8) {
        self.0[usize::from(first).min(MAX_NODES)..][..4].copy_from_slice(&function.few_operands(value));
    }
}

/// The preorders of a pattern, up to one more than are allowed.
fn orders(rule: &Rule, id: NodeId) -> Vec<SmallVec<[u8; 16]>> {
    let node = &rule.nodes[id];
    if node.operands.is_empty() {
        return vec![SmallVec::from_slice(&[id as u8])];
    }
    let mut arrangements = SmallVec::<[_; 2]>::from_iter([node.operands.clone()]);
    if matches!(node.term, Term::Op(op) if op.is(Properties::COMMUTATIVE)) {
        arrangements.push(node.operands.clone());
        arrangements[1].swap(0, 1);
        // The builder puts a constant second.
        arrangements.retain(|operands| !rule.nodes[operands[0]].is_constant || rule.nodes[operands[1]].is_constant);
    }
    let mut all = Vec::new();
    for operands in arrangements {
        let mut prefixes = vec![SmallVec::from_slice(&[id as u8])];
        for operand in operands {
            let suffixes = orders(rule, operand);
            if let [only] = &suffixes[..] {
                prefixes.iter_mut().for_each(|prefix: &mut SmallVec<_>| prefix.extend_from_slice(only));
                continue;
            }
            let joined = prefixes.iter().flat_map(|prefix: &SmallVec<_>| {
                suffixes.iter().map(|suffix| prefix.iter().chain(suffix).copied().collect())
            });
            prefixes = joined.take(MAX_ORDERS + 1).collect();
        }
        all.append(&mut prefixes);
    }
    all
}

/// Adds the paths of a rule.
pub fn add_paths(paths: &mut Vec<Path>, index: u32, rule: &Rule) -> Result<(), Fault> {
    let root = &rule.nodes[rule.pattern];
    let orders = orders(rule, rule.pattern);
    if orders.len() > MAX_ORDERS || !matches!(root.term, Term::Op(_)) {
        let message = format!("the operands can be in more than {MAX_ORDERS} orders");
        return Err(Fault { span: root.span.clone(), message });
    }
    paths.extend(orders.iter().map(|order| Path::new(index, rule, order)));
    Ok(())
}

impl Path {
    fn new(index: u32, rule: &Rule, order: &[u8]) -> Path {
        let mut slots = SmallVec::from_elem(0, order.len());
        let mut inner = SmallVec::new();
        let mut visits = Vec::with_capacity(order.len());
        let mut ahead = SmallVec::<[u8; 16]>::new();
        let mut free = 1;
        for &id in order {
            let node = &rule.nodes[usize::from(id)];
            let slot = ahead.pop().unwrap_or(0);
            let symbol = match node.term {
                Term::Op(op) => Symbol::Op(op),
                Term::Integer(integer) => Symbol::Integer(integer),
                Term::Float(number) => Symbol::Float(number.to_bits()),
                _ if node.is_constant => Symbol::Constant,
                _ => Symbol::Anything,
            };
            slots[usize::from(id)] = slot;
            visits.push((symbol, slot, free));
            if slot != 0 && !node.operands.is_empty() {
                inner.push([slot, free]);
            }
            ahead.extend((free..free + node.operands.len() as u8).rev());
            free += node.operands.len() as u8;
        }
        let repeat = |id: NodeId| match rule.nodes[id].term {
            Term::Variable(first) if first != id => Some([slots[first], slots[id]]),
            _ => None,
        };
        let repeats = (0..rule.pattern).filter_map(repeat).collect();
        Path { rule: index, visits, slots, inner, repeats }
    }
}

impl Tree {
    /// The tree of those of the paths that are wanted.
    pub fn new(paths: &[Path], is_wanted: impl Fn(&Path) -> bool) -> Tree {
        let (steps, jumps, literals, sets) = Default::default();
        let mut tree = Tree { roots: [DONE; Op::ALL.len()], steps, jumps, literals, sets };
        let mut wanted: Vec<_> = (0..).zip(paths).filter(|(_, path)| is_wanted(path)).collect();
        wanted.sort_by(|(_, a), (_, b)| a.visits.cmp(&b.visits));
        for group in wanted.chunk_by(|(_, a), (_, b)| a.visits[0] == b.visits[0]) {
            if let (Symbol::Op(op), ..) = group[0].1.visits[0] {
                tree.roots[op as usize] = tree.add(group, 1, DONE);
            }
        }
        tree
    }

    /// Adds the steps for sorted paths that agree before `position`, with `next` to follow. Gives the first.
    fn add(&mut self, paths: &[(u32, &Path)], position: usize, mut next: u32) -> u32 {
        let Some(&(_, slot, operands)) = paths[0].1.visits.get(position) else {
            return paths.iter().rev().fold(next, |next, &(path, _)| self.push(Step::Accept { path, next }));
        };
        let mut edges = SmallVec::<[(Op, u32); 8]>::new();
        // A constant may be several literals at once, and any constant besides.
        let mut on_constant = None;
        let mut on_no_literal = None;
        let mut literals = Vec::new();
        for group in paths.chunk_by(|(_, a), (_, b)| a.visits[position] == b.visits[position]) {
            match group[0].1.visits[position].0 {
                Symbol::Anything => next = self.add(group, position + 1, next),
                Symbol::Constant => on_constant = Some(self.add(group, position + 1, next)),
                Symbol::Op(op) => edges.push((op, self.add(group, position + 1, next))),
                symbol => {
                    let otherwise = on_constant.unwrap_or(next);
                    on_no_literal.get_or_insert(otherwise);
                    let then = self.add(group, position + 1, otherwise);
                    let literal = self.literals.len() as u32;
                    literals.push(literal as usize);
                    self.literals.push(std::array::from_fn(|log2| literal_bits(symbol, 1 << log2)));
                    on_constant = Some(self.push(Step::Equals { slot, literal, then, otherwise }));
                }
            }
        }
        if let Some((then, otherwise)) = on_constant.zip(on_no_literal).filter(|_| literals.len() > MAX_UNFILTERED) {
            self.sets.push(literals.into_iter().flat_map(|literal| self.literals[literal]).flatten().collect());
            on_constant = Some(self.push(Step::Among { slot, set: self.sets.len() as u32 - 1, then, otherwise }));
        }
        edges.extend(on_constant.map(|step| (Op::Const, step)));
        if edges.is_empty() {
            return next;
        }
        let table = self.jumps.len();
        self.jumps.resize(table + Op::ALL.len(), next);
        edges.into_iter().for_each(|(op, step)| self.jumps[table + op as usize] = step);
        self.push(Step::Switch { slot, operands, table: table as u32 })
    }

    fn push(&mut self, step: Step) -> u32 {
        self.steps.push(step);
        self.steps.len() as u32 - 1
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Where the walk for an op starts.
    #[inline]
    pub fn root(&self, op: Op) -> u32 {
        self.roots[op as usize]
    }

    /// Walks on from the step `at` to the next path before `limit` whose shape the instruction has.
    #[inline(always)]
    pub fn next_path(
        &self,
        paths: &[Path],
        function: &Code,
        slots: &mut Slots,
        at: &mut u32,
        limit: u32,
    ) -> Option<u32> {
        loop {
            *at = match *self.steps.get(*at as usize)? {
                Step::Switch { slot, operands, table } => {
                    let value = slots.get(slot);
                    slots.open(function, value, operands);
                    self.jumps[table as usize + function.op(value) as usize]
                }
                Step::Equals { slot, literal, then, otherwise } => {
                    let value = slots.get(slot);
                    let bits = self.literals[literal as usize][function.ty(value).bits.trailing_zeros() as usize % 8];
                    if bits == Some(function.immediate(value)) { then } else { otherwise }
                }
                Step::Among { slot, set, then, otherwise } => {
                    let bits = function.immediate(slots.get(slot));
                    if self.sets[set as usize].contains(&bits) { then } else { otherwise }
                }
                Step::Accept { path, next } => {
                    let agrees = |&[first, again]: &[u8; 2]| slots.get(first) == slots.get(again);
                    if path < limit && paths[path as usize].repeats.iter().all(agrees) {
                        *at = next;
                        return Some(path);
                    }
                    next
                }
            };
        }
    }
}

/// The constant of a size that a literal matches, if any does.
fn literal_bits(symbol: Symbol, size: u8) -> Option<u64> {
    match (symbol, size) {
        (Symbol::Integer(integer), ..=64) => fits(integer, size).then(|| integer as u64 & Type::scalar(size).mask()),
        (Symbol::Float(double), 16..=64) => {
            let number = f64::from_bits(double);
            is_in_range(number, size).then(|| float::encode(number, size))
        }
        _ => None,
    }
}
