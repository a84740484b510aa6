//! Finds a function's loops, and what the body of each is like.

use crate::analysis::Uses;
use crate::analysis::induction::loops;
use crate::ir::{Access, Code, Op, Properties, Value};

/// The live instructions of a loop, and what they are like.
#[derive(Clone, Copy, Default)]
pub struct Body {
    pub opening: Value,
    pub cost: u64,
    pub has_effects: bool,
    /// Whether it waits for memory.
    pub has_loads: bool,
    /// How deep loops nest inside it.
    pub levels: u32,
}

/// Each live loop that is wanted, in program order.
pub fn survey(code: &Code, uses: &Uses, is_wanted: fn(&Code, Value) -> bool) -> Vec<Body> {
    let mut bodies = Vec::new();
    // For each loop around the cursor: its place in `bodies`, and the body around it so far.
    let mut open: Vec<(usize, Body)> = Vec::new();
    let mut body = Body::default();
    let mut surveyed_until = Value(0);
    for outermost in loops(code, uses) {
        if outermost < surveyed_until || !is_wanted(code, outermost) {
            continue;
        }
        surveyed_until = code.closing(outermost);
        for value in (outermost.0..=surveyed_until.0).map(Value) {
            let op = code.op(value);
            if op == Op::EndLoop && uses.is_live(code.link(value).target) {
                let (index, outer) = open.pop().expect("the function is valid");
                bodies[index] = body;
                body = Body {
                    opening: outer.opening,
                    cost: outer.cost + body.cost,
                    has_effects: outer.has_effects || body.has_effects,
                    has_loads: outer.has_loads || body.has_loads,
                    levels: outer.levels.max(body.levels + 1),
                };
            } else if uses.is_live(value) {
                body.cost += cost(op);
                // A module marks each loop, since one that never ends must stay. That matters only for an inner one here.
                let is_effect = op.is(Properties::EFFECT) && op != Op::Progress;
                body.has_effects |= is_effect || op == Op::Load && code.fields::<Access>(value).coherent;
                body.has_loads |= matches!(op, Op::Image | Op::Load);
                if op == Op::Loop {
                    open.push((bodies.len(), body));
                    body = Body { opening: value, ..Body::default() };
                    bodies.push(body);
                }
            }
        }
    }
    bodies.retain(|body| is_wanted(code, body.opening));
    bodies
}

pub fn cost(op: Op) -> u64 {
    match op {
        Op::Const | Op::Undef | Op::Variable | Op::Vec | Op::Extract | Op::Phi | Op::Descriptor => 0,
        Op::Fneg | Op::Fabs => 0,
        // All that is live is saved and loaded again, and all that follows is copied.
        Op::CallShader => 1024,
        Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => 16,
        _ => 1,
    }
}
