//! Every claim about a loop is compared with what running it gives.

use super::*;
use crate::ir::{Denormals, Function, Type, evaluate, text};

/// `for (i = start; compare(i, limit); i = update(i, step))` in its variations, with other variables beside it.
#[derive(Clone, Copy, Debug)]
struct Shape {
    bits: u8,
    update: Op,
    step: u64,
    compare: Op,
    limit_first: bool,
    inverted: bool,
    tests_next: bool,
}

/// Trips past which a wide loop is not run.
const MAX_RUN: u64 = 600;

/// What an entity would hold for the analysis.
pub struct TestColumns {
    uses: Uses,
    labels: Labels,
    induction: Induction,
}

impl TestColumns {
    pub fn of(function: &Code) -> Self {
        Self { uses: Uses::of(function), labels: Labels::default(), induction: Induction::default() }
    }

    pub fn analyzer<'a>(&'a mut self, shader: &'a Shader, function: &'a Function) -> Analyzer<'a> {
        let Self { uses, labels, induction } = self;
        Analyzer { code: function.as_ref(), shader, uses, labels, induction }
    }
}

impl Analyzer<'_> {
    pub fn analyze_first(&mut self) -> Loop<'_> {
        self.reset();
        let opening = loops(&self.code, self.uses).next().unwrap();
        self.analyze(opening)
    }
}

impl Shape {
    /// The start and the limit are constants, or else the first two values.
    fn parse(self, constants: Option<[u64; 2]>) -> (Shader, Function) {
        let Shape { bits: n, step, .. } = self;
        let [start, limit] =
            constants.map_or(["%start", "%limit"].map(String::from), |both| both.map(|value| format!("{value}:{n}")));
        let tested = if self.tests_next { "%next" } else { "%i" };
        let step_bits = self.update.operand_sizes()[1].resolve(n).unwrap();
        let operands = if self.limit_first { format!("{limit} {tested}") } else { format!("{tested} {limit}") };
        let source = format!(
            "shadermill-ir 1\nvariable space=push\nvariable space=shared size=8
            %start:{n} = load @0 0:32 space=push read_only=true\n%limit:{n} = load @0 8:32 space=push read_only=true
            loop
              %i:{n} = phi {start} %next\n%sum:{n} = phi 3:{n} %total\n%old:{n} = phi 9:{n} %i
              %flip:{n} = phi 5:{n} %flop\n%power:{n} = phi {limit} %tripled
              %next:{n} = {} %i {step}:{step_bits}\n%holds:1 = {} {operands}\n%fails:1 = inot %holds
              if {}\nbreak 0\nend_if
              %total:{n} = iadd %sum %i\n%flop:{n} = isub {limit} %flip\n%tripled:{n} = imul %power 3:{n}
              %a:{n} = iadd %total %old\n%b:{n} = iadd %flop %tripled\n%c:{n} = iadd %a %b\nstore @1 0:32 %c space=shared
            end_loop",
            self.update.name(),
            self.compare.name(),
            if self.inverted { "%holds" } else { "%fails" },
        );
        text::parse(&source).unwrap()
    }

    /// The five variables on each trip that is begun, and whether the last one leaves.
    fn run(self, [start, limit]: [u64; 2], states: &mut Vec<[u64; 5]>) -> bool {
        let apply = |op, bits, a, b| evaluate(op, bits, self.bits, [a, b, 0], Denormals(0)).unwrap();
        let number = |op, a, b| apply(op, self.bits, a, b);
        states.clear();
        let mut state = [start, 3, 9, 5, limit];
        for _ in 0..if self.bits == 8 { 258 } else { MAX_RUN } {
            states.push(state);
            let [i, sum, _, flip, power] = state;
            let next = number(self.update, i, self.step);
            let tested = if self.tests_next { next } else { i };
            let (a, b) = if self.limit_first { (limit, tested) } else { (tested, limit) };
            if (apply(self.compare, 1, a, b) == 1) == self.inverted {
                return true;
            }
            state = [next, number(Op::Iadd, sum, i), i, number(Op::Isub, limit, flip), number(Op::Imul, power, 3)];
        }
        false
    }

    /// Checks one analysis against runs from each input, and gives how many of those it counted exactly.
    fn check(self, constants: Option<[u64; 2]>, inputs: impl Iterator<Item = [u64; 2]>) -> u64 {
        let (shader, function) = self.parse(constants);
        let mut columns = TestColumns::of(&function);
        let mut analyzer = columns.analyzer(&shader, &function);
        let mut analysis = analyzer.analyze_first();
        let count = analysis.trips().count;
        let whole = analysis.as_expression(count);
        let claims: Vec<_> = Vec::from(analysis.phis())
            .into_iter()
            .map(|phi| {
                (
                    analysis.range(phi, count),
                    whole.and_then(|(count, _)| analysis.class(phi).at(count, analysis.expressions())),
                )
            })
            .collect();
        let loads: Vec<Value> = function.values().filter(|&value| function.op(value) == Op::Load).collect();
        let mut states = Vec::new();
        let mut exact = 0;
        for input in inputs {
            let ends = self.run(input, &mut states);
            let trips = states.len() as u64 - 1;
            let value = |expr| {
                analysis
                    .state
                    .expressions
                    .evaluate(expr, &|leaf| Some(input[loads.binary_search(&leaf).ok()?]))
                    .unwrap()
            };
            let agrees = |claimed: u64| if ends { claimed == trips } else { self.bits > 8 && claimed >= MAX_RUN };
            let counted = whole.filter(|&(_, finite)| value(finite) == 1).map(|(count, _)| value(count));
            assert!(counted.is_none_or(agrees), "{self:?} {input:?}: {counted:?} for {trips}, {ends}");
            assert!(
                count.most().is_none_or(|most| most >= trips + u64::from(!ends)),
                "{self:?} {input:?}: {count:?} for {trips}"
            );
            assert!(count != Count::Infinite || !ends, "{self:?} {input:?} ends");
            for (index, &(range, last)) in claims.iter().enumerate() {
                assert!(
                    range.is_none_or(|(low, high)| states.iter().all(|state| (low..=high).contains(&state[index]))),
                    "{self:?} {input:?}: {range:?}"
                );
                assert!(
                    last.filter(|_| ends && counted.is_some())
                        .is_none_or(|last| value(last) == states[trips as usize][index]),
                    "{self:?} {input:?}: variable {index}"
                );
            }
            exact += u64::from(counted.is_some() || count == Count::Infinite);
        }
        exact
    }
}

fn shapes(bits: u8) -> Vec<Shape> {
    let steps = [0, 1, 2, 3, 12, -1, -2, -7].map(|step: i64| (Op::Iadd, step as u64 & Type::scalar(bits).mask()));
    let mut all = Vec::new();
    for (update, step) in steps.into_iter().chain([(Op::Imul, 3), (Op::Ishl, 1), (Op::Ushr, 1), (Op::Ishr, 2)]) {
        for compare in [Op::Ult, Op::Ilt, Op::Uge, Op::Ige, Op::Ine] {
            let shape = |variant: u8| Shape {
                bits,
                update,
                step,
                compare,
                limit_first: variant & 1 != 0,
                inverted: variant & 2 != 0,
                tests_next: variant & 4 != 0,
            };
            all.extend((0..8).map(shape));
        }
    }
    all
}

#[test]
fn symbolic_counts_hold_for_all_8_bit_starts_and_limits() {
    // Which side is which, and which way it is inverted, are covered on fewer values below.
    let chosen: Vec<Shape> =
        shapes(8).into_iter().filter(|shape| shape.update == Op::Iadd && shape.step != 0).step_by(7).collect();
    let every_pair = || (0..1 << 16).map(|pair| [pair >> 8, pair & 255]);
    let share =
        chosen.iter().map(|shape| shape.check(None, every_pair())).sum::<u64>() as f64 / (chosen.len() << 16) as f64;
    println!("symbolic: {:.1}% of runs are counted exactly", 100.0 * share);
    assert!(share > 0.45, "{share}");
}

#[test]
fn the_first_trip_in_a_range_is_right_for_all_8_bit_starts_and_limits() {
    for (step, pair) in
        [0, 1, 2, 3, 12, 128, 249, 255].into_iter().flat_map(|step| (0..1 << 16).map(move |pair| (step, pair)))
    {
        let start = pair >> 8;
        let limit = pair & 255;
        let expected = (0..256).find(|n| (start + n * step) % 256 >= limit);
        assert_eq!(solve::first_in_range(start, step, limit, (256 - limit).into(), 8), expected);
    }
}

#[test]
fn claims_hold_for_seeded_starts_and_limits_at_every_size() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut exact = 0;
    let mut all = 0;
    for shape in [8, 16, 32, 64].into_iter().flat_map(shapes) {
        let mask = Type::scalar(shape.bits).mask();
        let mut input = || {
            let near = [0, mask / 2, random.u64(..)][random.usize(..3)];
            [(); 2].map(|()| near.wrapping_add(random.u64(..80)).wrapping_sub(40) & mask)
        };
        shape.check(None, std::iter::repeat_with(&mut input).take(16));
        for constants in std::iter::repeat_with(input).take(6) {
            exact += shape.check(Some(constants), [constants].into_iter());
            all += 1;
        }
    }
    println!("constant: {:.1}% of loops are counted exactly", 100.0 * exact as f64 / all as f64);
    assert!(exact * 100 >= all * 97, "{exact} of {all}");
}
