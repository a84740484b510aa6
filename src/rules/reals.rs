//! Evaluates a rule over the real numbers, which is what `contract` and `reassociate` ask of it.
//!
//! Each float is an interval of doubles that holds its exact value. So rounding, cancellation, overflow and underflow
//! at the rule's own size play no part, and two sides whose intervals are apart are certain to differ.

use std::f64::consts::TAU;

use super::constants::Function;
use super::instance::Instance;
use super::rule::{Node, NodeId, Term};
use crate::ir::{Denormals, Flags, Op, Properties, Type, evaluate, float, sign_extend};

/// Below this a double may have underflowed.
const TINY: f64 = 1e-280;

/// Both ends are NaN for what has no value, such as the root of a negative number.
#[derive(Clone, Copy, Debug)]
struct Interval {
    low: f64,
    high: f64,
}

#[derive(Clone, Copy, Debug)]
enum Exact {
    /// What no float arithmetic has touched.
    Bits(u64),
    Real(Interval),
}

impl Interval {
    fn point(number: f64) -> Self {
        Self { low: number, high: number }
    }

    fn is_point(self) -> bool {
        self.low.to_bits() == self.high.to_bits()
    }

    fn is_nan(self) -> bool {
        self.low.is_nan()
    }

    fn is_infinite(self) -> bool {
        self.low.is_infinite() || self.high.is_infinite()
    }

    fn meets(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn widened(self, distance: f64) -> Self {
        Self { low: (self.low - distance).next_down(), high: (self.high + distance).next_up() }
    }
}

fn is_exact_sum(a: f64, b: f64) -> bool {
    a + b - a == b && a + b - b == a
}

fn is_exact_product(a: f64, b: f64) -> bool {
    a == 0.0 || b == 0.0 || (a * b).abs() > TINY && a.mul_add(b, -(a * b)) == 0.0
}

/// Whether an op on doubles is known not to have rounded.
fn is_exact(op: Op, [a, b, c]: [f64; 3], result: f64) -> bool {
    match op {
        Op::Fadd => is_exact_sum(a, b),
        Op::Fsub => is_exact_sum(a, -b),
        Op::Fmul | Op::Fscale => is_exact_product(a, b),
        Op::Ffma => is_exact_product(a, b) && is_exact_sum(a * b, c),
        Op::Fdiv => result * b == a && is_exact_product(result, b),
        Op::Frcp => result * a == 1.0 && is_exact_product(result, a),
        Op::Fsqrt | Op::FsqrtExact => result * result == a && is_exact_product(result, result),
        Op::Ffract => a >= 0.0,
        Op::Ldexp => result.abs() > TINY,
        Op::Frsq | Op::Fexp2 | Op::Flog2 | Op::FsinTurns | Op::FcosTurns => false,
        _ => true,
    }
}

/// Every choice of an end of each operand.
fn corners(operands: [Interval; 3]) -> impl Iterator<Item = [f64; 3]> {
    let end = move |corner: usize, index: usize| [operands[index].low, operands[index].high][corner >> index & 1];
    (0..8).map(move |corner| [0, 1, 2].map(|index| end(corner, index)))
}

/// Whether the least and the greatest result of an op are at corners of its operands.
fn is_monotonic(op: Op, [a, b, c]: [Interval; 3]) -> bool {
    let zero = Interval::point(0.0);
    match op {
        _ if a.is_point() && b.is_point() && c.is_point() => true,
        Op::Frcp => !a.meets(zero),
        Op::Fdiv => !b.meets(zero),
        Op::Ffract => a.low.floor() == a.high.floor(),
        Op::Feq | Op::Fneu => !a.meets(b),
        Op::FrexpSignificand | Op::Frem | Op::Fcopysign => false,
        Op::CubeFace | Op::CubeS | Op::CubeT | Op::CubeMajor => false,
        _ => true,
    }
}

/// An op from floats to a float. `exponent` is that of `ldexp`. `None` if the result cannot be bounded.
fn float_result(op: Op, operands: [Interval; 3], exponent: Option<u64>) -> Option<Interval> {
    if !is_monotonic(op, operands) {
        return None;
    }
    let at_corner = |numbers: [f64; 3]| {
        let [a, b, c] = numbers.map(f64::to_bits);
        let result = f64::from_bits(evaluate(op, 64, 64, [a, exponent.unwrap_or(b), c], Denormals(0))?);
        let is_at_pole = match op {
            Op::Frcp | Op::Frsq | Op::Flog2 => numbers[0] == 0.0,
            _ => op == Op::Fdiv && numbers[1] == 0.0,
        };
        let point = Interval::point(result);
        if result.is_nan() || is_at_pole || numbers.iter().any(|number| number.is_infinite()) {
            Some(point)
        } else if result.is_infinite() {
            None
        } else if is_exact(op, numbers, result) {
            Some(point)
        } else {
            Some(point.widened(result.abs() * f64::EPSILON))
        }
    };
    let mut results = corners(operands).map(at_corner);
    let mut hull = results.next()??;
    for result in results {
        let result = result.filter(|result| result.is_nan() == hull.is_nan())?;
        hull = hull.hull(result);
    }
    let first = operands[0];
    Some(match op {
        Op::Fabs if first.meets(Interval::point(0.0)) => Interval { low: 0.0, ..hull },
        Op::FsinTurns | Op::FcosTurns => hull.widened(TAU * (first.high - first.low + 2.0 * f64::EPSILON)),
        _ => hull,
    })
}

/// The exact value of each node so far, or `None` where it is not known well enough.
struct Evaluation<'a> {
    instance: &'a Instance<'a>,
    nodes: Vec<Option<Exact>>,
}

impl Evaluation<'_> {
    fn real(&self, id: NodeId) -> Option<Interval> {
        Some(match self.nodes[id]? {
            Exact::Bits(bits) => Interval::point(float::decode(bits, self.instance.sizes[id])),
            Exact::Real(interval) => interval,
        })
    }

    fn bits(&self, id: NodeId) -> Option<u64> {
        match self.nodes[id]? {
            Exact::Bits(bits) => Some(bits),
            Exact::Real(Interval { low, high }) => {
                let [low, high] = [low, high].map(|end| float::encode(end, self.instance.sizes[id]));
                (low == high).then_some(low)
            }
        }
    }

    /// An operand of a sum, a product or a quotient. There a constant such as 0.33333334 stands for every number within
    /// a unit in its last place, so that a rule may multiply by it to divide by 3.
    fn term(&self, id: NodeId) -> Option<Interval> {
        let node = &self.instance.rule.nodes[id];
        let size = self.instance.sizes[id];
        let interval = self.real(id)?;
        let Some(Exact::Bits(bits)) = self.nodes[id].filter(|_| node.is_constant) else { return Some(interval) };
        let written = if let Term::Float(number) = node.term { number } else { interval.low };
        let fraction_bits = float::infinity(size).trailing_zeros();
        let is_short = bits.trailing_zeros() >= fraction_bits / 2 && written == interval.low;
        if is_short || !written.is_finite() {
            return Some(interval);
        }
        Some(Interval::point(written).widened(written.abs() / (1u64 << fraction_bits) as f64).hull(interval))
    }

    fn node(&self, id: NodeId, values: &[u64]) -> Option<Exact> {
        let Instance { rule, sizes, .. } = self.instance;
        let operands = &rule.nodes[id].operands;
        let bits = match rule.nodes[id].term {
            Term::Variable(first) if first == id => values[id],
            Term::Variable(first) => return self.nodes[first],
            Term::Integer(integer) => integer as u64,
            Term::Float(number) => float::encode(number, sizes[id]),
            Term::Function(Function::Width) => sizes[operands[0]].into(),
            Term::Function(function) => function.evaluate(self.bits(operands[0])?, sizes[operands[0]])?,
            Term::Op(Op::Bcsel) => return self.nodes[operands[if self.bits(operands[0])? == 1 { 1 } else { 2 }]],
            Term::Op(op) if op.is(Properties::FLOAT_OPERANDS) => return self.float_op(op, id),
            Term::Op(op @ (Op::U2f | Op::I2f)) => {
                let bits = self.bits(operands[0])?;
                let number = if op == Op::U2f { bits as f64 } else { sign_extend(bits, sizes[operands[0]]) as f64 };
                let point = Interval::point(number);
                return Some(Exact::Real(if number.abs() < 2f64.powi(53) { point } else { point.widened(0.0) }));
            }
            Term::Op(op) => {
                let operand = |index: usize| operands.get(index).map_or(Some(0), |&operand| self.bits(operand));
                evaluate(op, sizes[id], sizes[operands[0]], [operand(0)?, operand(1)?, operand(2)?], Denormals(0))?
            }
        };
        Some(Exact::Bits(bits & Type::scalar(sizes[id]).mask()))
    }

    fn float_op(&self, op: Op, id: NodeId) -> Option<Exact> {
        let size = self.instance.sizes[id];
        let operands = &self.instance.rule.nodes[id].operands;
        if let (Op::Fneg | Op::Fabs, Exact::Bits(bits)) = (op, self.nodes[operands[0]]?) {
            return evaluate(op, size, size, [bits, 0, 0], Denormals(0)).map(Exact::Bits);
        }
        let takes_terms = matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fscale | Op::Ffma | Op::Fdiv);
        let exponent = if op == Op::Ldexp { Some(self.bits(operands[1])?) } else { None };
        let mut intervals = [Interval::point(0.0); 3];
        for (interval, &operand) in intervals.iter_mut().zip(operands).take(if op == Op::Ldexp { 1 } else { 3 }) {
            *interval = if takes_terms { self.term(operand)? } else { self.real(operand)? };
        }
        if op.is(Properties::FLOAT_RESULT) {
            return float_result(op, intervals, exponent).map(Exact::Real);
        }
        let mut results = corners(intervals).map(|it| evaluate(op, size, 64, it.map(f64::to_bits), Denormals(0)));
        let first = results.next()??;
        (is_monotonic(op, intervals) && results.all(|other| other == Some(first))).then_some(Exact::Bits(first))
    }

    /// The node that a name or a select stands for in this case.
    fn chosen(&self, id: NodeId) -> Option<NodeId> {
        let rule = self.instance.rule;
        let id = rule.resolve(id);
        let node = &rule.nodes[id];
        if node.term != Term::Op(Op::Bcsel) {
            return Some(id);
        }
        self.chosen(node.operands[if self.bits(node.operands[0])? == 1 { 1 } else { 2 }])
    }

    /// By node, whether the pattern's result depends on it in this case. The other arm of a select may divide by zero.
    fn live_nodes(&self) -> Option<Vec<bool>> {
        let rule = self.instance.rule;
        let mut is_live = vec![false; rule.nodes.len()];
        let mut pending = vec![rule.pattern];
        while let Some(id) = pending.pop() {
            is_live[id] = true;
            let node = &rule.nodes[id];
            match node.term {
                Term::Variable(first) => pending.extend((first != id).then_some(first)),
                Term::Op(Op::Bcsel) => {
                    let arm = if self.bits(node.operands[0])? == 1 { 1 } else { 2 };
                    pending.extend([node.operands[0], node.operands[arm]]);
                }
                _ => pending.extend(&node.operands),
            }
        }
        Some(is_live)
    }

    /// Whether a float of the pattern is a NaN or an infinity that was given, or comes of a division by zero.
    fn is_beyond_the_reals(&self, id: NodeId) -> bool {
        let rule = self.instance.rule;
        let node = &rule.nodes[self.chosen(id).unwrap_or(id)];
        let is_zero = |id: NodeId| self.real(id).is_some_and(|it| it.meets(Interval::point(0.0)));
        let Some(interval) = self.real(id) else { return true };
        match node.term {
            Term::Op(Op::Fdiv) if is_zero(node.operands[1]) => true,
            // The root or the logarithm of a negative number must stay a NaN.
            Term::Op(op) if op.is(Properties::FLOAT_RESULT) => interval.is_infinite(),
            _ => interval.is_infinite() || interval.is_nan(),
        }
    }

    /// Whether the permissions promise anything in this case. `reassociate` lets arithmetic forget infinities and NaNs,
    /// but a guard against them, which is only compares and selects, must stay.
    fn is_promised(&self) -> Option<bool> {
        let rule = self.instance.rule;
        let permits = |permission| rule.permissions.contains(permission);
        let is_live = self.live_nodes()?;
        let floats = || rule.float_nodes().filter(|&id| is_live[id]);
        let is_algebra = permits(Flags::REASSOCIATE) && floats().any(|id| is_arithmetic(rule.nodes[id].term));
        let is_left_out = |id: NodeId| {
            is_algebra && self.is_beyond_the_reals(id)
                || permits(Flags::NO_NAN) && self.real(id).is_none_or(Interval::is_nan)
        };
        Some(!floats().any(is_left_out))
    }

    /// Whether the pattern gives a number that its own arithmetic makes or reads, so that any NaN is as good.
    fn gives_any_nan(&self) -> Option<bool> {
        let rule = self.instance.rule;
        let result = self.chosen(rule.pattern)?;
        let reads =
            |node: &Node| is_arithmetic(node.term) && node.operands.iter().any(|&it| rule.resolve(it) == result);
        Some(matches!(self.nodes[result]?, Exact::Real(_)) || rule.nodes[..=rule.pattern].iter().any(reads))
    }
}

/// Whether a term is an op that computes a float and rounds it.
fn is_arithmetic(term: Term) -> bool {
    matches!(term, Term::Op(op) if float::rounds(op))
}

impl Instance<'_> {
    /// Whether the two sides are equal but for rounding. `None` if the algebra of real numbers says nothing of them.
    pub fn agrees_over_the_reals(&self, values: &[u64]) -> Option<bool> {
        let rule = self.rule;
        let mut evaluation = Evaluation { instance: self, nodes: Vec::with_capacity(rule.nodes.len()) };
        for id in 0..rule.nodes.len() {
            let value = evaluation.node(id, values);
            evaluation.nodes.push(value);
        }
        if !evaluation.is_promised()? {
            return None;
        }
        if !rule.is_float(rule.pattern) {
            let before = evaluation.bits(rule.pattern)?;
            // Float arithmetic would round what may be an integer.
            return Some(matches!(evaluation.nodes[rule.replacement]?, Exact::Bits(after) if after == before));
        }
        // A side that is a constant has been rounded, too.
        let before = evaluation.term(rule.pattern)?;
        let after = evaluation.term(rule.replacement)?;
        Some(before.meets(after) || before.is_nan() && after.is_nan() && evaluation.gives_any_nan()?)
    }
}
