//! One decision tree for all patterns.
//!
//! A pattern is a path: its nodes in preorder, once for each order of its commutative operands.
//! Matching walks the paths that the instruction and its operands allow, so its cost follows what
//! could match and not how many rules there are.

use smallvec::SmallVec;

use super::Fault;
use super::rule::{NodeId, Rule, Term};
use crate::ir::{Function, Op, Properties, Value, float, sign_extend};

/// The most orders of operands that one pattern may have.
const MAX_ORDERS: usize = 256;
const NOWHERE: u32 = 0;

/// What a value must be for a path to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Op(Op),
    Integer(i128),
    /// The bits of a double, so that 0.0 and -0.0 differ.
    Float(u64),
}

#[derive(Debug, Default)]
struct State {
    /// A bit for each op that has an edge, to spare most searches.
    ops: u128,
    /// Sorted.
    edges: Vec<(Symbol, u32)>,
    on_constant: u32,
    on_anything: u32,
    /// The paths that end here.
    ends: Vec<u32>,
}

/// One order of a pattern.
#[derive(Debug)]
pub struct Path {
    pub rule: u32,
    pub nodes: SmallVec<[u8; 16]>,
}

#[derive(Debug)]
pub struct Tree {
    /// State 0 is where no edge leads.
    states: Vec<State>,
    /// By op, the state after it at the root.
    roots: Vec<u32>,
    pub paths: Vec<Path>,
}

/// The values along a path. The root is not emitted yet, and is `NONE`.
pub type Trail = SmallVec<[Value; 16]>;

impl Default for Tree {
    fn default() -> Self {
        Tree { states: vec![State::default()], roots: vec![NOWHERE; Op::ALL.len()], paths: Vec::new() }
    }
}

/// The preorders of a pattern, up to one more than are allowed.
fn orders(rule: &Rule, id: NodeId) -> Vec<SmallVec<[u8; 16]>> {
    let node = &rule.nodes[id];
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
            let joined = prefixes.iter().flat_map(|prefix: &SmallVec<_>| {
                suffixes.iter().map(|suffix| prefix.iter().chain(suffix).copied().collect())
            });
            prefixes = joined.take(MAX_ORDERS + 1).collect();
        }
        all.append(&mut prefixes);
    }
    all
}

impl Tree {
    pub fn insert(&mut self, index: u32, rule: &Rule) -> Result<(), Fault> {
        let (root, orders) = (&rule.nodes[rule.pattern], orders(rule, rule.pattern));
        let (Term::Op(op), ..=MAX_ORDERS) = (root.term, orders.len()) else {
            return Err(Fault {
                span: root.span.clone(),
                message: format!("the operands can be in more than {MAX_ORDERS} orders"),
            });
        };
        for nodes in orders {
            let mut state = follow(&mut self.roots[op as usize], self.states.len());
            for node in nodes[1..].iter().map(|&id| &rule.nodes[usize::from(id)]) {
                self.states.resize_with(self.states.len().max(state + 1), State::default);
                let (count, from) = (self.states.len(), &mut self.states[state]);
                let edge = match node.term {
                    Term::Op(op) => from.edge(Symbol::Op(op)),
                    Term::Integer(integer) => from.edge(Symbol::Integer(integer)),
                    Term::Float(number) => from.edge(Symbol::Float(number.to_bits())),
                    _ if node.is_constant => &mut from.on_constant,
                    _ => &mut from.on_anything,
                };
                state = follow(edge, count);
            }
            self.states.resize_with(self.states.len().max(state + 1), State::default);
            self.states[state].ends.push(self.paths.len() as u32);
            self.paths.push(Path { rule: index, nodes });
        }
        Ok(())
    }

    /// Calls `visit` with each path whose shape an instruction has.
    #[inline]
    pub fn search(&self, function: &Function, op: Op, operands: &[Value], visit: &mut impl FnMut(u32, &Trail)) {
        if self.roots[op as usize] != NOWHERE {
            let mut ahead: Trail = operands.iter().rev().copied().collect();
            self.walk(function, self.roots[op as usize], &mut ahead, &mut Trail::from_slice(&[Value::NONE]), visit);
        }
    }

    /// `ahead` is a stack of the values still to look at, and is left as it was.
    fn walk(
        &self,
        function: &Function,
        state: u32,
        ahead: &mut Trail,
        trail: &mut Trail,
        visit: &mut impl FnMut(u32, &Trail),
    ) {
        let state = &self.states[state as usize];
        let Some(value) = ahead.pop() else { return state.ends.iter().for_each(|&path| visit(path, trail)) };
        trail.push(value);
        let (op, height) = (function.op(value), ahead.len());
        let mut next = [state.on_anything, NOWHERE, NOWHERE, NOWHERE, NOWHERE];
        if let Some(bits) = function.constant(value) {
            let size = function.ty(value).bits;
            next[1] = state.on_constant;
            if state.edges.len() > state.ops.count_ones() as usize {
                next[2] = state.find(Symbol::Integer(bits.into()));
                next[3] = if sign_extend(bits, size) < 0 {
                    state.find(Symbol::Integer(sign_extend(bits, size).into()))
                } else {
                    NOWHERE
                };
                next[4] =
                    if size >= 16 { state.find(Symbol::Float(float::decode(bits, size).to_bits())) } else { NOWHERE };
            }
        } else if op.is(Properties::ARITHMETIC) && state.ops >> op as u32 & 1 != 0 {
            ahead.extend(function.operands(value).iter().rev().copied());
            self.walk(function, state.find(Symbol::Op(op)), ahead, trail, visit);
            ahead.truncate(height);
        }
        for state in next.into_iter().filter(|&state| state != NOWHERE) {
            self.walk(function, state, ahead, trail, visit);
        }
        trail.pop();
        ahead.push(value);
    }
}

/// The state that an edge leads to. A new edge leads to `fresh`.
fn follow(edge: &mut u32, fresh: usize) -> usize {
    if *edge == NOWHERE {
        *edge = fresh as u32;
    }
    *edge as usize
}

impl State {
    #[inline]
    fn find(&self, symbol: Symbol) -> u32 {
        self.edges.binary_search_by_key(&symbol, |&(symbol, _)| symbol).map_or(NOWHERE, |index| self.edges[index].1)
    }

    fn edge(&mut self, symbol: Symbol) -> &mut u32 {
        if let Symbol::Op(op) = symbol {
            self.ops |= 1 << op as u32;
        }
        let index = self.edges.binary_search_by_key(&symbol, |&(symbol, _)| symbol).unwrap_or_else(|index| {
            self.edges.insert(index, (symbol, NOWHERE));
            index
        });
        &mut self.edges[index].1
    }
}
