//! Analyzes a function's next loop: its variables, their ranges and its trip count.

use super::describe::describe;
use super::state::{Current, LoopRecord, Loops, MAX_LEVELS};
use super::survey::{Body, survey};
use crate::analysis::induction::{Analyzer, Count};
use crate::ir::{Code, Form, Op, Value};
use crate::opt::{Action, Actions};
use crate::support::Functions;
use crate::support::work;

/// The most instructions in a module's loop that is analyzed. This also keeps deep nests from taking quadratic time.
const MAX_MODULE_LOOP: u32 = 100;

/// Makes the next loop the current one. The first call in a round finds the loops.
pub fn induction(functions: Functions<(Analyzer, &Actions, &mut Loops)>) {
    for (mut analyzer, actions, loops) in functions {
        if !loops.has_next() {
            start_round(&mut analyzer, loops);
        }
        loops.current = None;
        if let Some(body) = next_loop(&analyzer.code, actions, loops) {
            analyze(&mut analyzer, body, loops);
        }
    }
}

fn start_round(analyzer: &mut Analyzer, loops: &mut Loops) {
    let is_wanted = if analyzer.shader.form == Form::Module { is_short_and_counted } else { |_: &Code, _| true };
    loops.start_round(survey(&analyzer.code, analyzer.uses, is_wanted));
    if loops.has_next() {
        analyzer.reset();
        loops.size = analyzer.code.values().filter(|&value| analyzer.uses.is_live(value)).count() as u64;
    }
}

/// Whether a short loop has a variable that starts at a constant. A module's other loops seldom have a count or a range.
fn is_short_and_counted(code: &Code, opening: Value) -> bool {
    code.closing(opening).0 - opening.0 <= MAX_MODULE_LOOP
        && code.phis(opening).any(|phi| code.op(code.operand(phi, 0)) == Op::Const)
}

/// Passes over the loops that are not to be analyzed.
fn next_loop(code: &Code, actions: &Actions, loops: &mut Loops) -> Option<Body> {
    loop {
        loops.waiting = loops.waiting.checked_sub(1)?;
        let body = loops.bodies[loops.waiting];
        if loops.first_changed < code.closing(body.opening) || actions.of(body.opening) != Action::Keep {
            // Its body is about to change, and its cost with it.
            loops.first_changed = body.opening;
        } else if body.levels > MAX_LEVELS {
            loops.kept.push(record(code, body, Count::Unknown, "kept: too many levels of loops are inside it"));
        } else {
            return Some(body);
        }
    }
}

fn analyze(analyzer: &mut Analyzer, body: Body, loops: &mut Loops) {
    work::spend(analyzer.code.closing(body.opening).index() - body.opening.index());
    let mut analysis = analyzer.analyze(body.opening);
    let trips = analysis.trips();
    for phi in Vec::from(analysis.phis()) {
        loops.ranges.extend(analysis.range(phi, trips.count).map(|range| (phi, range)));
    }
    // `unroll` has the last word on every loop that stays, if it runs.
    let mut record = record(analysis.function, body, trips.count, "kept: unrolling is off");
    if loops.describes {
        record.description = describe(&mut analysis, trips.count);
    }
    loops.kept.push(record);
    loops.current = Some(Current { body, trips });
}

fn record(code: &Code, body: Body, count: Count, decision: &'static str) -> LoopRecord {
    LoopRecord {
        line: code.location(body.opening).line(),
        kind: count.kind(),
        trips: if let Count::Guess(guess) = count { Some(guess) } else { count.most() },
        cost: body.cost as u32,
        decision,
        description: String::new(),
    }
}
