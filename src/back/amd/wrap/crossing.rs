//! Finds the values that live across each call of a ray tracing shader.

use std::collections::BTreeSet;

use super::Body;
use crate::ir::ray::handed;
use crate::ir::{Access, Builder, Builtin, Code, Op, Properties, Shader, Space, SystemValue, Type, Value, Values};

/// A value that all lanes agree on is made again after a call, if that takes no more instructions than this.
const MAX_REMADE: u8 = 3;

/// A value that a call keeps on the stack.
pub struct Saved {
    pub value: Value,
    /// A bit for each lane that is used.
    lanes: u16,
}

pub struct CallSite {
    pub position: Value,
    /// The constructs that it is in, outermost first.
    pub around: Vec<Value>,
    pub saved: Vec<Saved>,
}

pub struct Crossing {
    pub calls: Vec<CallSite>,
}

/// Whether a value is in a register when the shader starts, and only then.
pub fn is_given(shader: &Shader, function: &Code, value: Value) -> bool {
    match function.op(value) {
        Op::Builtin => function.fields::<SystemValue>(value).name == Builtin::Ray,
        Op::Variable => {
            let variable = &shader.variables[function.immediate(value) as usize];
            variable.space == Space::Stack && variable.binding != handed::OUTGOING
        }
        _ => false,
    }
}

/// What the edge that leaves from a marker or a `break` gives to the live phis.
pub fn edge_row(body: &Body, marker: Value) -> Values {
    let function = body.function;
    let link = function.link(marker);
    let (owner, edge) = match function.op(marker) {
        Op::Loop => (marker, 0),
        Op::Break => (function.closing(link.target), link.edge),
        _ if !link.falls_through => return Values::new(),
        Op::EndLoop => (link.target, 1),
        Op::Else => (link.target, 0),
        _ => (marker, link.edge - 1),
    };
    let phis = function.phis(owner).filter(|&phi| body.uses.is_live(phi));
    phis.map(|phi| function.operand(phi, edge as usize)).collect()
}

/// For each value, the instructions that it takes to make it from nothing that a call loses.
fn costs(Body { shader, function, .. }: &Body) -> Vec<u8> {
    let mut costs: Vec<u8> = Vec::with_capacity(function.len());
    for value in function.values() {
        let own = match function.op(value) {
            _ if is_given(shader, function, value) => u8::MAX,
            Op::Load if function.fields::<Access>(value).read_only => 1,
            Op::Builtin | Op::Descriptor | Op::Extract | Op::Vec => 0,
            op if op.is(Properties::FLOATING) => 0,
            op if op.is(Properties::PURE) => 1,
            _ => u8::MAX,
        };
        let operands = if own == u8::MAX { &[] } else { function.operands(value) };
        costs.push(operands.iter().fold(own, |sum, operand| sum.saturating_add(costs[operand.index()])));
    }
    costs
}

impl Crossing {
    pub fn find(body: &Body) -> Self {
        let positions = Vec::from_iter(body.live().filter(|&value| body.function.op(value) == Op::CallShader));
        let costs = if positions.is_empty() { Vec::new() } else { costs(body) };
        Self { calls: positions.into_iter().map(|position| CallSite::new(body, position, &costs)).collect() }
    }
}

impl CallSite {
    fn new(body: &Body, position: Value, costs: &[u8]) -> Self {
        let Body { shader, function, uses, .. } = *body;
        crate::support::work::spend(function.len());
        let outer = |&value: &Value| Some(uses.parent(value)).filter(|&parent| parent != Value::NONE);
        let mut around = Vec::from_iter(std::iter::successors(outer(&position), outer));
        around.reverse();
        let mut call = Self { position, around, saved: Vec::new() };

        let mut live = BTreeSet::new();
        for user in function.values().filter(|&value| uses.is_kept(function, value) && function.op(value) != Op::Phi) {
            let Some(first_new) = call.first_new_value(function, user) else { continue };
            let mut pending = Values::from_slice(function.operands(user));
            if function.op(user).is(Properties::CONTROL) {
                pending.extend(edge_row(body, user));
            }
            while let Some(value) = pending.pop() {
                if value >= first_new && !is_given(shader, function, value) || costs[value.index()] <= MAX_REMADE {
                    continue;
                } else if matches!(function.op(value), Op::Descriptor | Op::Vec) {
                    pending.extend_from_slice(function.operands(value));
                } else {
                    live.insert(value);
                }
            }
        }
        let lanes = |value| uses.used_lanes(value) & (u16::MAX >> (16 - function.ty(value).lanes));
        call.saved = live.into_iter().map(|value| Saved { value, lanes: lanes(value) }).collect();
        call
    }

    /// If `user` can run after the call: the first of the values that are then made after the call too.
    fn first_new_value(&self, function: &Code, user: Value) -> Option<Value> {
        let is_other_arm = |&opening: &Value| {
            let middle = function.link(opening).target;
            function.op(middle) == Op::Else
                && self.position < middle
                && middle < user
                && user <= function.closing(opening)
        };
        if user > self.position && !self.around.iter().any(is_other_arm) {
            return Some(self.position);
        }
        let repeats =
            |&opening: &Value| function.op(opening) == Op::Loop && opening < user && user < function.closing(opening);
        self.around.iter().copied().rfind(repeats)
    }
}

impl Saved {
    pub fn dwords(&self, function: &Code) -> u32 {
        self.lanes.count_ones() * u32::from(function.ty(self.value).bits.div_ceil(32))
    }

    pub fn split(&self, builder: &mut Builder, whole: Value, dwords: &mut Values) {
        for lane in (0..builder.ty(whole).lanes).filter(|lane| self.lanes >> lane & 1 != 0) {
            let scalar = builder.extract(whole, lane);
            let bits = builder.ty(scalar).bits;
            if bits == 1 {
                let [one, zero] = [1, 0].map(|number| builder.u32(number));
                dwords.push(builder.select(scalar, one, zero));
                continue;
            }
            dwords.push(builder.convert(Op::U2u, 32, scalar));
            dwords.extend((bits == 64).then(|| builder.op(Op::HighHalf, &[scalar])));
        }
    }

    pub fn join(&self, builder: &mut Builder, function: &Code, dwords: &mut impl Iterator<Item = Value>) -> Value {
        let Type { bits, lanes } = function.ty(self.value);
        let mut next = || dwords.next().expect("all were loaded");
        let lane = |lane: u8| match bits {
            _ if self.lanes >> lane & 1 == 0 => builder.undef(Type::scalar(bits)),
            1 => builder.op_constant(Op::Ine, next(), 0),
            64 => builder.op(Op::Pack, &[next(), next()]),
            _ => builder.convert(Op::U2u, bits, next()),
        };
        let lanes: Values = (0..lanes).map(lane).collect();
        builder.vector(&lanes)
    }
}
