//! Walks a function, and keeps track of the conditions that hold at each place.
//!
//! They come from the `if`s around it, from the exits and traps before it, and from what every trip of a loop keeps true.

use std::ops::Range;

use super::orders::{Known, Order, Place, Reading};
use super::{Labels, Uses};
use crate::ir::{Code, Column, Op, Properties, Shader, Type, Value, sign_extend};
use crate::support::work;

/// How many of a loop's exits, and how many of its counters, are looked at for what its trips keep true.
const MAX_EXITS: usize = 4;
const MAX_COUNTERS: usize = 4;
/// How many conditions go on holding after a construct.
const MAX_CARRIED: usize = 8;

/// An open construct.
struct Scope {
    opening: Value,
    /// How many conditions held before it.
    outer: usize,
    /// Those that held at its only `break`.
    leaving: Vec<Known>,
}

/// One worker's buffers.
#[derive(Default)]
pub struct Conditions {
    labels: Labels,
    known: Vec<Known>,
    is_touched: Column<bool>,
    scopes: Vec<Scope>,
}

impl Conditions {
    /// Calls `visit` with each live instruction of whose operands the conditions may say something.
    pub fn walk(&mut self, shader: &Shader, code: &Code, uses: &Uses, visit: impl FnMut(&mut Place, Value)) {
        self.walk_parts(shader, code, uses, std::iter::once(Value(0)..code.end()), visit);
    }

    /// The same within some parts of the function, which come in the order of their starts.
    pub fn walk_parts(
        &mut self,
        shader: &Shader,
        code: &Code,
        uses: &Uses,
        parts: impl Iterator<Item = Range<Value>>,
        mut visit: impl FnMut(&mut Place, Value),
    ) {
        work::spend(code.len());
        self.labels.reset(shader);
        self.known.clear();
        self.scopes.clear();
        self.is_touched.reset(code.len(), false);
        let Self { labels, known, is_touched, .. } = self;
        let mut place = Place { code, labels, known, is_touched, steps_left: 0 };
        let first_marker = code.markers().first().map_or(code.end(), |&marker| marker);
        let mut parts = parts.peekable();
        for value in (first_marker.0..code.end().0).map(Value) {
            while parts.next_if(|part| part.end <= value).is_some() {}
            let Some(is_inside) = parts.peek().map(|part| part.start <= value) else { break };
            let op = code.op(value);
            if op.is(Properties::FLOAT_OPERANDS | Properties::FLOATING) || !uses.is_kept(code, value) {
                continue;
            }
            if !place.known.is_empty() && place.may_be_bound(value) {
                place.is_touched[value] |= op.is(Properties::ARITHMETIC) || op == Op::Phi;
                if is_inside {
                    visit(&mut place, value);
                }
            }
            match op {
                Op::Trap => place.assume(code.operand(value, 0), false),
                op if op.is(Properties::CONTROL) => pass_marker(&mut place, &mut self.scopes, value),
                _ => {}
            }
            if op == Op::Loop && is_inside {
                assume_invariants(&mut place, uses, value);
            }
        }
    }
}

fn pass_marker(place: &mut Place, scopes: &mut Vec<Scope>, marker: Value) {
    let code = place.code;
    let link = code.link(marker);
    let op = code.op(marker);
    if matches!(op, Op::If | Op::Block | Op::Loop) {
        scopes.push(Scope { opening: marker, outer: place.known.len(), leaving: Vec::new() });
    }
    match op {
        Op::If => place.assume(code.operand(marker, 0), true),
        Op::Else => {
            let scope = scopes.last().expect("the function is valid");
            place.known.truncate(scope.outer);
            place.assume(code.operand(scope.opening, 0), false);
        }
        Op::Break if code.link(code.closing(link.target)).edge == 1 => {
            let depth = scopes.partition_point(|scope| scope.opening < link.target);
            let first = scopes[depth].outer.max(place.known.len().saturating_sub(MAX_CARRIED));
            scopes[depth].leaving = place.known[first..].to_vec();
        }
        Op::EndIf | Op::EndBlock | Op::EndLoop => {
            let scope = scopes.pop().expect("the function is valid");
            place.known.truncate(scope.outer);
            place.known.extend(scope.leaving);
            if op == Op::EndIf {
                assume_arm_that_goes_on(place, scope.opening);
            }
        }
        _ => {}
    }
}

/// After an `if` with an arm that leaves, its condition is that of the other.
fn assume_arm_that_goes_on(place: &mut Place, opening: Value) {
    let code = place.code;
    let middle = code.link(opening).target;
    if !code.link(middle).falls_through {
        place.assume(code.operand(opening, 0), false);
    } else if !code.link(code.closing(opening)).falls_through {
        place.assume(code.operand(opening, 0), true);
    }
}

/// Notes the orders on a loop's counters that hold on its first trip, and that each trip hands on to the next.
fn assume_invariants(place: &mut Place, uses: &Uses, opening: Value) {
    let code = place.code;
    let is_counter = |&phi: &Value| {
        let next = code.operand(phi, 1);
        let is_number = matches!(code.ty(phi), Type { bits: 8.., lanes: 1 });
        let is_stepped = matches!(code.op(next), Op::Iadd | Op::Isub) && code.operands(next).contains(&phi);
        uses.is_live(phi) && is_number && is_stepped && code.op(code.operand(phi, 0)) != Op::Undef
    };
    for phi in code.phis(opening).filter(is_counter).take(MAX_COUNTERS) {
        let first = code.operand(phi, 0);
        let next = code.operand(phi, 1);
        for order in candidates(place, opening, phi) {
            let with = |value: Value| match order.low == phi {
                true => Order { low: value, ..order },
                false => Order { high: value, ..order },
            };
            if !place.holds(with(first)) {
                continue;
            }
            let outer = place.known.len();
            place.known.push(Known::Order(order));
            place.touch(order.low);
            place.touch(order.high);
            assume_staying(place, opening);
            let is_kept = place.holds(with(next));
            place.known.truncate(outer + usize::from(is_kept));
        }
    }
}

/// A counter may stay on one side of its start, or of what an exit compares it with.
fn candidates(place: &mut Place, opening: Value, phi: Value) -> Vec<Order> {
    let code = place.code;
    let is_own = |value: Value| value == phi || value == code.operand(phi, 1);
    let is_invariant = |value: Value| value < opening || code.op(value) == Op::Const;
    let both_sides = |limit: Value, gap: u8| {
        let orders = [Reading::Signed, Reading::Unsigned].map(|reading| {
            [Order { low: phi, high: limit, gap, reading }, Order { low: limit, high: phi, gap, reading }]
        });
        orders.into_iter().flatten()
    };
    let outer = place.known.len();
    assume_staying(place, opening);
    let mut orders = Vec::new();
    for known in place.known.drain(outer..) {
        match known {
            Known::Order(order) if is_own(order.low) && is_invariant(order.high) => {
                orders.extend((order.low != phi).then_some(Order { low: phi, ..order }));
            }
            Known::Order(order) if is_own(order.high) && is_invariant(order.low) => {
                orders.extend((order.high != phi).then_some(Order { high: phi, ..order }));
            }
            Known::Unequal(a, b) if is_own(a) && is_invariant(b) => orders.extend(both_sides(b, (a != phi).into())),
            Known::Unequal(a, b) if is_own(b) && is_invariant(a) => orders.extend(both_sides(a, (b != phi).into())),
            _ => {}
        }
    }
    // The analysis of loops has a range for most counters that start at a constant.
    let first = code.operand(phi, 0);
    if code.op(first) != Op::Const || code.range(phi).is_none() {
        orders.extend(both_sides(first, 0));
    }
    // One that steps by a constant moves away from its start and towards its limit.
    let next = code.operand(phi, 1);
    if let (Op::Iadd, Some(step)) = (code.op(next), code.constant(code.operand(next, 1))) {
        let rises = sign_extend(step, code.ty(phi).bits) > 0;
        orders.retain(|order| (order.low == phi) == (rises == (order.low != first && order.high != first)));
    }
    orders
}

/// Notes what holds at a loop's back edge: none of the exits at its top level was taken.
fn assume_staying(place: &mut Place, opening: Value) {
    let code = place.code;
    let markers = code.markers();
    let marker_after = |value: Value| markers[markers.partition_point(|&marker| marker <= value)];
    let outer = place.known.len();
    let mut marker = marker_after(opening);
    while matches!(code.op(marker), Op::If | Op::Block | Op::Loop) && place.known.len() < outer + MAX_EXITS {
        work::spend(1);
        if code.op(marker) == Op::If {
            assume_arm_that_goes_on(place, marker);
        }
        marker = marker_after(code.closing(marker));
    }
}
