//! One decision tree for all patterns.
//!
//! A pattern is a path: its nodes in preorder, once for each order of its commutative operands.
//! Matching walks the paths that the instruction and its operands allow, so its cost follows what
//! could match and not how many rules there are.

use smallvec::SmallVec;

use super::Fault;
use super::rule::{NodeId, Phase, Rule, Term};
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
    has_integers: bool,
    has_floats: bool,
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
    /// The places along it where a variable stands twice.
    repeats: SmallVec<[[u8; 2]; 4]>,
}

/// What an instruction's operands must be like for any pattern of its op to have a chance.
#[derive(Clone, Copy, Debug, Default)]
struct Filter {
    /// For each operand, a bit for each op that some pattern starts by asking for there.
    ops: [u128; 3],
    if_repeated: bool,
    always: bool,
}

#[derive(Debug)]
pub struct Tree {
    /// State 0 is where no edge leads.
    states: Vec<State>,
    /// By op, the state after it at the root.
    roots: Vec<u32>,
    /// By op, without and with the rules of the lowering sweep.
    filters: Vec<[Filter; 2]>,
    pub paths: Vec<Path>,
}

/// The values along a path. The root is not emitted yet, and is `NONE`.
pub type Trail = SmallVec<[Value; 16]>;

impl Default for Tree {
    fn default() -> Self {
        Tree {
            states: vec![State::default()],
            roots: vec![NOWHERE; Op::ALL.len()],
            filters: vec![Default::default(); Op::ALL.len()],
            paths: Vec::new(),
        }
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
            let place = |id: NodeId| nodes.iter().position(|&other| usize::from(other) == id).map(|place| place as u8);
            let repeat = |id: NodeId| {
                if let Term::Variable(first) = rule.nodes[id].term { Some([place(first)?, place(id)?]) } else { None }
            };
            let repeats: SmallVec<_> =
                (0..rule.pattern).filter_map(repeat).filter(|[first, again]| first != again).collect();
            let mut operands = root.operands.clone();
            operands.sort_by_key(|&id| place(id));
            let asked = operands.iter().enumerate().filter_map(|(index, &id)| match rule.nodes[id].term {
                Term::Op(op) => Some((index, op)),
                _ => rule.nodes[id].is_constant.then_some((index, Op::Const)),
            });
            // An op is rarer than a constant, and an earlier operand rarer than a later one.
            let asked = asked.min_by_key(|&(_, op)| op == Op::Const);
            for filter in
                &mut self.filters[op as usize][usize::from(matches!(rule.phase, Phase::Late | Phase::Lowering))..]
            {
                match asked {
                    Some((index, op)) => filter.ops[index] |= 1 << op as u32,
                    None if repeats.is_empty() => filter.always = true,
                    None => filter.if_repeated = true,
                }
            }
            self.paths.push(Path { rule: index, nodes, repeats });
        }
        Ok(())
    }

    /// A quick test that most instructions fail.
    #[inline]
    pub fn may_match(&self, function: &Function, op: Op, operands: &[Value], is_late: bool) -> bool {
        let filter = &self.filters[op as usize][usize::from(is_late)];
        let is_asked_for = |(&operand, ops): (&Value, &u128)| {
            ops.checked_shr(function.op(operand) as u32).is_some_and(|ops| ops & 1 != 0)
        };
        let is_repeated = || {
            operands.len() > 1
                && (operands[0] == operands[1] || operands.get(2).is_some_and(|third| operands[..2].contains(third)))
        };
        filter.always || operands.iter().zip(&filter.ops).any(is_asked_for) || filter.if_repeated && is_repeated()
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
        let Some(value) = ahead.pop() else {
            let agrees = |&[first, again]: &[u8; 2]| trail[usize::from(first)] == trail[usize::from(again)];
            return state
                .ends
                .iter()
                .filter(|&&path| self.paths[path as usize].repeats.iter().all(agrees))
                .for_each(|&path| visit(path, trail));
        };
        trail.push(value);
        let (op, height) = (function.op(value), ahead.len());
        let mut next = [state.on_anything, NOWHERE, NOWHERE, NOWHERE, NOWHERE];
        if let Some(bits) = function.constant(value) {
            let size = function.ty(value).bits;
            next[1] = state.on_constant;
            if state.has_integers || state.has_floats {
                let signed = sign_extend(bits, size);
                if state.has_integers {
                    next[2] = state.find(Symbol::Integer(bits.into()));
                    next[3] = if signed < 0 { state.find(Symbol::Integer(signed.into())) } else { NOWHERE };
                }
                if state.has_floats && size >= 16 {
                    next[4] = state.find(Symbol::Float(float::decode(bits, size).to_bits()));
                }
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
        match symbol {
            Symbol::Op(op) => self.ops |= 1 << op as u32,
            Symbol::Integer(_) => self.has_integers = true,
            Symbol::Float(_) => self.has_floats = true,
        }
        let index = self.edges.binary_search_by_key(&symbol, |&(symbol, _)| symbol).unwrap_or_else(|index| {
            self.edges.insert(index, (symbol, NOWHERE));
            index
        });
        &mut self.edges[index].1
    }
}
