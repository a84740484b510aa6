//! What is done to loops: unrolling, hoisting, closed forms and ranges. See `docs/loops.md`.

use super::{Action, Plan};
use crate::analysis::Liveness;
use crate::analysis::induction::{Class, Count, Expr, Loop, Trips, loops};
use crate::ir::{Access, Form, Function, Hint, Op, Properties, Shader, Space, Type, Value, text};
use crate::work;

/// Without a hint, the most trips, and the most work in all of them, that are unrolled.
const MAX_TRIPS: u64 = 32;
const MAX_COST: u64 = 512;
/// The same for a loop that indexes an array, which unrolling takes out of memory.
const MAX_ARRAY_TRIPS: u64 = 128;
const MAX_ARRAY_COST: u64 = 8192;
/// A bound unrolls this many trips at most, since each copy keeps its test.
const MAX_UNCERTAIN_TRIPS: u64 = 8;
/// The labels, branches and merges that a loop takes in SPIR-V. It is unrolled there only if that makes it no longer.
const SPIRV_LOOP_COST: u64 = 12;
/// The instructions that unrolling may bring a function to, hints included.
const MAX_SIZE: u64 = 60_000;
/// The values that may be hoisted out of one loop. Each holds a register throughout.
const MAX_HOISTED: usize = 12;
/// A loop with more levels of loops than this inside it is left alone, since each level reads all that is inside it.
const MAX_LEVELS: u32 = 12;

/// What became of one loop.
#[derive(Clone, Debug)]
pub struct LoopRecord {
    /// The source line, or 0.
    pub line: u32,
    pub kind: &'static str,
    /// The count, its bound or the guess.
    pub trips: Option<u64>,
    pub cost: u32,
    pub decision: &'static str,
    /// The count and each variable's class, for people, if that was asked for.
    pub description: String,
}

/// The loop passes that may run.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub unroll: bool,
    pub closed_forms: bool,
    pub hoist: bool,
    pub describe: bool,
    /// Whether to look at a loop at all.
    pub analyzes: fn(&Function, Value) -> bool,
}

/// The live instructions of a loop, and what they are like.
#[derive(Clone, Copy, Default)]
struct Body {
    cost: u64,
    has_effects: bool,
    /// How deep loops nest inside it.
    levels: u32,
}

/// Each live loop that is wanted, or is inside one that is, in program order.
fn survey(function: &Function, liveness: &Liveness, is_wanted: fn(&Function, Value) -> bool) -> Vec<(Value, Body)> {
    let (mut bodies, mut open) = (Vec::<(Value, Body)>::new(), Vec::new());
    let (mut body, mut surveyed_until) = (Body::default(), Value(0));
    for outermost in loops(function, liveness) {
        if outermost < surveyed_until || !is_wanted(function, outermost) {
            continue;
        }
        surveyed_until = function.closing(outermost);
        for value in (outermost.0..=surveyed_until.0).map(Value) {
            let op = function.op(value);
            if op == Op::EndLoop && liveness.is_live(function.link(value).target) {
                let (index, outer): (usize, Body) = open.pop().expect("the function is valid");
                bodies[index].1 = body;
                body.cost += outer.cost;
                (body.has_effects, body.levels) =
                    (body.has_effects | outer.has_effects, outer.levels.max(body.levels + 1));
            } else if liveness.is_live(value) {
                body.cost += cost(op);
                body.has_effects |=
                    op.is(Properties::EFFECT) || op == Op::Load && function.fields::<Access>(value).coherent;
                if op == Op::Loop {
                    open.push((bodies.len(), std::mem::take(&mut body)));
                    bodies.push((value, body));
                }
            }
        }
    }
    bodies
}

fn cost(op: Op) -> u64 {
    match op {
        Op::Const | Op::Undef | Op::Variable | Op::Vec | Op::Extract | Op::Phi | Op::Descriptor => 0,
        Op::Fneg | Op::Fabs => 0,
        Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => 16,
        _ => 1,
    }
}

impl Plan {
    /// Plans for each loop, inner ones first, and adds a record of each to `records`. Those that will vanish come first.
    ///
    /// Gives the number of those. The ranges that it finds are noted in the function itself.
    pub(super) fn optimize_loops(
        &mut self,
        shader: &Shader,
        function: &mut Function,
        liveness: &Liveness,
        allowed: Allowed,
        records: &mut Vec<LoopRecord>,
    ) -> usize {
        let mut bodies = survey(function, liveness, allowed.analyzes);
        bodies.retain(|&(opening, _)| (allowed.analyzes)(function, opening));
        if bodies.is_empty() {
            return 0;
        }
        let mut induction = std::mem::take(&mut self.induction);
        induction.reset(shader, function);
        let mut size = function.values().filter(|&value| liveness.is_live(value)).count() as u64;
        let (mut ranges, mut staying, mut vanishing, mut last_changed) = (Vec::new(), Vec::new(), 0, Value::NONE);
        for &(opening, body) in bodies.iter().rev() {
            // Its body is about to change, and its cost with it.
            if last_changed < function.closing(opening) || self.action(opening) != Action::Keep {
                last_changed = opening;
                continue;
            }
            let (line, cost) = (function.location(opening).line(), body.cost as u32);
            if body.levels > MAX_LEVELS {
                let (kind, decision) = (Count::Unknown.kind(), "kept: too many levels of loops are inside it");
                staying.push(LoopRecord { line, kind, trips: None, cost, decision, description: String::new() });
                continue;
            }
            work::spend(function.closing(opening).index() - opening.index());
            let mut analysis = induction.analyze(shader, function, liveness, opening);
            let trips = analysis.trips();
            let phis = Vec::from(analysis.phis());
            ranges.extend(phis.iter().filter_map(|&phi| Some((phi, analysis.range(phi, trips.count)?))));
            let (action, decision) = match allowed.closed_forms
                && self.close_forms(&mut analysis, function, liveness, opening, trips, &body)
            {
                true => (None, "replaced by its closed form"),
                false if !allowed.unroll => (Some(Action::Keep), "kept: unrolling is off"),
                false => {
                    let (action, decision) = choose_unrolling(
                        &mut analysis,
                        shader,
                        function,
                        opening,
                        trips,
                        &body,
                        MAX_SIZE.saturating_sub(size),
                    );
                    (Some(action), decision)
                }
            };
            let record = LoopRecord {
                line,
                kind: trips.count.kind(),
                trips: if let Count::Guess(guess) = trips.count { Some(guess) } else { trips.count.most() },
                cost,
                decision,
                description: if allowed.describe {
                    describe(&mut analysis, function, trips.count)
                } else {
                    String::new()
                },
            };
            match action {
                Some(Action::Keep) => {
                    if shader.form == Form::Scalar {
                        self.reduce_strength(&mut analysis, function, liveness, opening);
                    }
                    staying.push(record);
                    continue;
                }
                Some(action @ (Action::Unroll(copies, _) | Action::Peel(copies) | Action::Repeat(copies, _))) => {
                    size += body.cost * u64::from(copies);
                    self.set(opening, action);
                }
                _ => {}
            }
            (last_changed, vanishing) = (opening, vanishing + 1);
            records.push(record);
        }
        records.extend(staying.into_iter().rev());
        self.induction = induction;
        if allowed.hoist && vanishing == 0 {
            let analyzed = bodies.iter().filter(|(_, body)| body.levels <= MAX_LEVELS);
            analyzed.for_each(|&(opening, _)| self.hoist(function, liveness, opening));
        }
        self.last_values.sort_unstable();
        self.reduced.sort_by_key(|&(opening, ..)| opening);
        ranges.into_iter().for_each(|(phi, range)| function.set_range(phi, range));
        vanishing
    }

    /// Replaces all that leaves a loop without effects by expressions, which leaves the loop dead.
    fn close_forms(
        &mut self,
        analysis: &mut Loop,
        function: &Function,
        liveness: &Liveness,
        opening: Value,
        trips: Trips,
        body: &Body,
    ) -> bool {
        let Some((count, finite)) =
            analysis.as_expression(trips.count).filter(|_| !body.has_effects && trips.only_exit.is_some())
        else {
            return false;
        };
        let last_value = |phi: Value| {
            let last = analysis.class(function.operand(phi, 0)).at(count, analysis.expressions())?;
            let may_fault = self.form == Form::Vector && analysis.expressions().may_be_undefined(last);
            (!may_fault && is_available(analysis, last, opening)).then_some((phi, last))
        };
        let last_values: Option<Vec<_>> =
            function.phis(function.closing(opening)).filter(|&phi| liveness.is_live(phi)).map(last_value).collect();
        let Some(last_values) = last_values.filter(|_| analysis.expressions().as_constant(finite) == Some(1)) else {
            return false;
        };
        self.last_values.extend(last_values);
        self.restructures = true;
        true
    }

    /// Gives a product that grows by the same amount on each trip a variable of its own.
    ///
    /// That takes a register and still an instruction, so it pays only at 64 bits, where a product is five.
    fn reduce_strength(&mut self, analysis: &mut Loop, function: &Function, liveness: &Liveness, opening: Value) {
        let is_product = |&value: &Value| {
            function.op(value) == Op::Imul
                && function.ty(value) == Type::B64
                && liveness.is_live(value)
                && liveness.parent(value) == opening
        };
        for product in (opening.0..function.closing(opening).0).map(Value).filter(is_product).take(2) {
            if let Class::Polynomial(coefficients) = analysis.class(product)
                && let [start, step] = coefficients[..]
                && is_available(analysis, start, opening)
                && is_available(analysis, step, opening)
            {
                self.reduced.push((opening, product, [start, step]));
                self.restructures = true;
            }
        }
    }

    /// Moves in front of a loop what every trip would compute alike.
    fn hoist(&mut self, function: &Function, liveness: &Liveness, opening: Value) {
        let start = self.hoisted.len();
        // The uses that each hoisted value has left inside the loop.
        let (mut uses_left, mut held): (Vec<u8>, usize) = (Vec::new(), 0);
        // What is inside an `if` may seldom run. What is inside an inner loop goes as far out as it can at once.
        let next =
            |&value: &Value| Some(if function.op(value) == Op::If { function.closing(value) } else { value.next() });
        let body =
            std::iter::successors(Some(opening.next()), next).take_while(|&value| value < function.closing(opening));
        for value in body.filter(|&value| liveness.is_live(value)) {
            let (op, operands) = (function.op(value), function.operands(value));
            let is_constant = |&operand: &Value| function.op(operand).is(Properties::FLOATING);
            // The loop may leave before it gets here, so nothing is hoisted that could fault.
            let is_safe = match op {
                Op::Load => {
                    matches!(
                        function.fields(value),
                        Access { space: Space::Push | Space::Uniform, coherent: false, .. }
                    ) && operands[1..].iter().all(is_constant)
                }
                Op::Descriptor => operands.iter().all(is_constant),
                Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod => false,
                _ => op.is(Properties::PURE) && !op.is(Properties::FLOATING),
            };
            let place = |operand: &Value| self.hoisted[start..].binary_search(&(opening, *operand)).ok();
            let is_invariant =
                operands.iter().all(|operand| *operand < opening || is_constant(operand) || place(operand).is_some());
            let frees_one = operands.iter().any(|operand| place(operand).is_some_and(|index| uses_left[index] == 1));
            if is_safe && is_invariant && (frees_one || held < MAX_HOISTED) {
                for index in operands.iter().filter_map(place) {
                    held -= usize::from(uses_left[index] == 1);
                    uses_left[index] = uses_left[index].saturating_sub(1);
                }
                held += 1;
                self.hoisted.push((opening, value));
                uses_left.push(liveness.uses(value));
            }
        }
        self.restructures |= self.hoisted.len() > start;
    }
}

/// Whether an expression can be computed outside a loop.
fn is_available(analysis: &mut Loop, expr: Expr, opening: Value) -> bool {
    let mut leaves = Vec::new();
    analysis.expressions().leaves(expr, &mut leaves);
    leaves.iter().all(|&leaf| leaf < opening)
}

fn choose_unrolling(
    analysis: &mut Loop,
    shader: &Shader,
    function: &Function,
    opening: Value,
    trips: Trips,
    body: &Body,
    room: u64,
) -> (Action, &'static str) {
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
        (Hint::Never, _) => return (Action::Keep, "kept: the source asks not to unroll it"),
        (_, Count::Infinite | Count::Unknown | Count::Guess(_)) => {
            return (Action::Keep, "kept: the count is not known");
        }
        // SPIR-V goes on to a driver, which gets the hint and knows its own costs.
        (_, Count::Exact(_)) if shader.form == Form::Vector => (MAX_TRIPS, body.cost + SPIRV_LOOP_COST),
        _ if shader.form == Form::Vector => (1, MAX_COST),
        (Hint::Always, Count::Exact(_)) => (u16::MAX.into(), room),
        (_, Count::Exact(_)) if indexes_array => (MAX_ARRAY_TRIPS, MAX_ARRAY_COST),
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
    let factor = [8, 4, 2].into_iter().find(|factor| count % factor == 0 && factor * body.cost <= room.min(MAX_COST));
    match (hint, trips.count, trips.only_exit, factor) {
        (Hint::Always, Count::Exact(_), Some(exit), Some(factor)) if shader.form != Form::Vector => {
            (Action::Repeat(factor as u16, exit), "unrolled in part")
        }
        _ if count > max_trips => (Action::Keep, "kept: too many trips"),
        _ if cost > room => (Action::Keep, "kept: the shader's size budget is spent"),
        _ => (Action::Keep, "kept: unrolling it would cost too much"),
    }
}

fn describe(analysis: &mut Loop, function: &Function, count: Count) -> String {
    let numbers = text::numbers(function);
    let phis = Vec::from(analysis.phis());
    let variables: Vec<_> =
        phis.into_iter().map(|phi| (phi, analysis.class(phi), analysis.range(phi, count))).collect();
    let expressions = &*analysis.expressions();
    let name = |value: Value| {
        if function.op(value) == Op::Undef { "undef".to_owned() } else { format!("%{}", numbers[value.index()]) }
    };
    let spell = |expr| expressions.text(expr, &name);
    let unless_true = |words: &str, condition| {
        if expressions.as_constant(condition) == Some(1) {
            String::new()
        } else {
            format!("{words} {}", spell(condition))
        }
    };
    let mut out = match count {
        Count::Exact(count) => format!("  trips: {count}\n"),
        Count::Symbolic { count, entered, finite, most } => {
            let most = most.map_or(String::new(), |most| format!(", at most {most}"));
            format!(
                "  trips: {}{}{}{most}\n",
                spell(count),
                unless_true(", entered if", entered),
                unless_true(", finite if", finite)
            )
        }
        Count::AtMost(most) => format!("  trips: at most {most}\n"),
        Count::Guess(guess) => format!("  trips: perhaps {guess}\n"),
        _ => format!("  trips: {}\n", count.kind()),
    };
    for (phi, class, range) in variables {
        let range = range
            .filter(|&range| range != (0, function.ty(phi).mask()))
            .map_or(String::new(), |(low, high)| format!(", in [{low}, {high}]"));
        out += &format!("  {} {}{range}\n", name(phi), class.text(&spell));
    }
    out
}
