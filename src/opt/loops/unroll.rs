//! Replaces a loop by copies of its body.

use super::Loops;
use super::folding::remaining_cost;
use super::survey::Body;
use crate::analysis::induction::{Analyzer, Class, Count, Loop, Trips};
use crate::ir::{Access, Form, Hint, Space, Value};
use crate::opt::{Action, Actions};
use crate::support::Functions;

/// Without a hint, the most trips, and the most work in all of them, that are unrolled.
const MAX_TRIPS: u64 = 32;
const MAX_COST: u64 = 512;
/// The same for a loop that indexes an array, which unrolling takes out of memory.
const MAX_ARRAY_TRIPS: u64 = 128;
const MAX_ARRAY_COST: u64 = 8192;
/// The same where at least half of the body folds away in each copy. The work is what is left of it.
const MAX_FOLDING_TRIPS: u64 = 64;
const MAX_FOLDING_COST: u64 = 4096;
/// The most work in the copies of a loop that is unrolled in part, so that its loads wait together.
const MAX_OVERLAPPED_COST: u64 = 256;
/// A bound unrolls this many trips at most, since each copy keeps its test.
const MAX_UNCERTAIN_TRIPS: u64 = 8;
/// The labels, branches and merges that a loop takes in SPIR-V. It is unrolled there only if that makes it no longer.
const SPIRV_LOOP_COST: u64 = 12;
/// The instructions that unrolling may bring a function to, hints included.
const MAX_SIZE: u64 = 60_000;

/// Unrolls the current loop, in whole or in part, if its count is known and the copies are worth their size.
pub fn unroll(functions: Functions<(Analyzer, &mut Loops, &mut Actions)>) {
    for (mut analyzer, loops, actions) in functions {
        let Some(current) = loops.current else { continue };
        let room = MAX_SIZE.saturating_sub(loops.size);
        let (action, decision) = choose(&mut analyzer.latest(), current.trips, &current.body, room);
        if let Action::Unroll(copies, _) | Action::Peel(copies) | Action::Repeat(copies, _) = action {
            loops.size += current.body.cost * u64::from(copies);
            actions.set(current.body.opening, action);
            loops.replace_current(decision);
        } else {
            loops.keep_current(decision);
        }
    }
}

/// `room` is the cost that the function may still grow by.
fn choose(analysis: &mut Loop, trips: Trips, body: &Body, room: u64) -> (Action, &'static str) {
    let Loop { shader, function, opening, .. } = *analysis;
    let hint = function.link(opening).hint;
    let accesses = analysis.array_accesses();
    let is_moving = |access: Value| match analysis.class(function.operand(access, 1)) {
        Class::Polynomial(coefficients) => {
            coefficients.len() > 1 && function.fields::<Access>(access).space == Space::Private
        }
        class => class != Class::Unknown,
    };
    let indexes_array = accesses.into_iter().any(is_moving);
    let (max_trips, max_cost) = match (hint, trips.count) {
        (Hint::Never, _) => return (Action::Keep, "kept: the source, or its unrolling in part, asks not to unroll it"),
        (_, Count::Infinite | Count::Unknown | Count::Guess(_)) => {
            return (Action::Keep, "kept: the count is not known");
        }
        // SPIR-V goes on to a driver, which gets the hint and knows its own costs.
        (_, Count::Exact(_)) if shader.form == Form::Vector => (MAX_TRIPS, body.cost + SPIRV_LOOP_COST),
        _ if shader.form == Form::Vector => (1, MAX_COST),
        (Hint::Always, Count::Exact(_)) => (u16::MAX.into(), room),
        (_, Count::Exact(_)) if indexes_array => (MAX_ARRAY_TRIPS, MAX_ARRAY_COST),
        (_, Count::Exact(count))
            if shader.form == Form::Scalar && body.has_loads && count.saturating_mul(body.cost) <= MAX_COST =>
        {
            (MAX_ARRAY_TRIPS, MAX_COST)
        }
        (_, Count::Exact(count))
            if shader.form == Form::Scalar
                && count <= MAX_FOLDING_TRIPS
                && (count > MAX_TRIPS || count * body.cost > MAX_COST) =>
        {
            // What folds away takes no room, and no time when it runs.
            let remaining = remaining_cost(analysis).max(1);
            let (trips, cost) =
                if 2 * remaining <= body.cost { (MAX_FOLDING_TRIPS, MAX_FOLDING_COST) } else { (MAX_TRIPS, MAX_COST) };
            (trips, cost * body.cost / remaining)
        }
        (_, Count::Exact(_)) => (MAX_TRIPS, MAX_COST),
        _ if hint == Hint::Always => (MAX_TRIPS, MAX_ARRAY_COST),
        _ if indexes_array => (MAX_TRIPS, MAX_COST),
        _ => (MAX_UNCERTAIN_TRIPS, MAX_COST / 2),
    };
    let Some(count) = trips.count.most().filter(|&most| most < 1 << 16 || matches!(trips.count, Count::Exact(_)))
    else {
        return (Action::Keep, "kept: the count is known only at run time");
    };
    let cost = count.saturating_mul(body.cost);
    // Copies of an inner loop only make the code longer, unless they free an array or its bounds.
    let is_worth_it = body.levels == 0
        || hint == Hint::Always
        || indexes_array
        || count <= 1
        || matches!(trips.count, Count::Exact(_));
    let has_own_exit = function.link(function.closing(opening)).edge > 0;
    match trips.count {
        _ if count >= u16::MAX.into() || count > max_trips || cost > max_cost.min(room) || !is_worth_it => {}
        _ if has_own_exit => return (Action::Unroll(count as u16 + 1, trips.last_exit), "unrolled"),
        _ => return (Action::Peel(count as u16 + 1), "unrolled"),
    }
    let repeated_cost = match (hint, shader.form) {
        (_, Form::Vector) => 0,
        (Hint::Always, _) => MAX_COST,
        (_, Form::Scalar) if body.has_loads && body.levels == 0 => MAX_OVERLAPPED_COST,
        _ => 0,
    };
    let factor = [8, 6, 5, 4, 3, 2]
        .into_iter()
        .find(|factor| count % factor == 0 && factor * body.cost <= room.min(repeated_cost));
    match (trips.count, trips.only_exit, factor) {
        (Count::Exact(_), Some(exit), Some(factor)) => (Action::Repeat(factor as u16, exit), "unrolled in part"),
        _ if count > max_trips => (Action::Keep, "kept: too many trips"),
        _ if cost > room => (Action::Keep, "kept: the shader's size budget is spent"),
        _ => (Action::Keep, "kept: unrolling it would cost too much"),
    }
}
