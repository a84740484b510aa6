//! Tests a rule on values: all of them where they are few, and else edge and random ones, at every size.

use fastrand::Rng;

use super::constants::has_short_magic;
use super::rule::{NodeId, Predicate, Rule, Term};
use crate::analysis::{Facts, FloatFacts};
use crate::ir::{Denormals, Flags, Op, Properties, Type, float, sign_extend};

/// Variables with no more bits than this in all are tried with every value.
const MAX_EXHAUSTIVE_BITS: u32 = 16;
const SAMPLES: u32 = 3000;

/// A rule at one choice of its free sizes.
pub struct Instance<'a> {
    pub rule: &'a Rule,
    /// By node.
    pub sizes: Vec<u8>,
    /// The nodes where its variables first stand.
    pub variables: Vec<NodeId>,
}

/// What one set of values shows.
#[derive(Debug, PartialEq, Eq)]
pub enum Trial {
    /// The rule would not match, or promises nothing.
    Skipped,
    Agrees,
    Differs(String),
}

impl Rule {
    pub fn instances(&self) -> impl Iterator<Item = Instance<'_>> {
        let mut choices = vec![vec![0; self.nodes.len()]];
        for &(node, allowed) in &self.free_sizes {
            let sizes = [1, 8, 16, 32, 64].into_iter().filter(|size| allowed & size != 0);
            let chosen = |choice: &Vec<u8>, size| {
                (0..choice.len()).map(|id| if id == node { size } else { choice[id] }).collect()
            };
            choices = choices.iter().flat_map(|choice| sizes.clone().map(move |size| chosen(choice, size))).collect();
        }
        choices.into_iter().map(|free: Vec<u8>| {
            fn size(rule: &Rule, free: &[u8], id: NodeId) -> u8 {
                if free[id] != 0 { free[id] } else { rule.nodes[id].size.resolve(|other| size(rule, free, other)) }
            }
            let variables = (0..=self.pattern).filter(|&id| self.nodes[id].term == Term::Variable(id)).collect();
            Instance { rule: self, sizes: (0..self.nodes.len()).map(|id| size(self, &free, id)).collect(), variables }
        })
    }

    /// Whether its two sides may round differently.
    pub fn is_approximate(&self) -> bool {
        self.permissions.intersects(Flags::CONTRACT | Flags::REASSOCIATE)
    }

    pub fn has_floats(&self) -> bool {
        self.nodes.iter().any(
            |node| matches!(node.term, Term::Op(op) if op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT)),
        )
    }

    /// Whether the pattern gives a float, so that one NaN is as good as another.
    pub fn gives_float(&self) -> bool {
        let is_float = |id: NodeId| matches!(self.nodes[id].term, Term::Op(op) if op.is(Properties::FLOAT_RESULT));
        is_float(self.pattern) || is_float(self.replacement)
    }

    /// Gives the number of cases that were compared, or one where the rule is false.
    pub fn check(&self) -> Result<u64, String> {
        let (mut random, mut compared) = (Rng::with_seed(1), 0);
        for instance in self.instances() {
            let bits: u32 = instance.variables.iter().map(|&id| u32::from(instance.sizes[id])).sum();
            let is_exhaustive = bits <= MAX_EXHAUSTIVE_BITS && !self.is_approximate();
            let mut values = vec![0; self.nodes.len()];
            for mut case in 0..if is_exhaustive { 1 << bits } else { u64::from(SAMPLES) } {
                let mut previous = 0;
                for &id in &instance.variables {
                    let size = instance.sizes[id];
                    values[id] = if is_exhaustive { case } else { sample(&mut random, self, size, previous) }
                        & Type::scalar(size).mask();
                    (case, previous) = (case >> size.min(63), values[id]);
                }
                for denormals in instance.denormal_modes() {
                    match instance.trial(&values, denormals) {
                        Trial::Skipped => {}
                        Trial::Agrees => compared += 1,
                        Trial::Differs(text) => return Err(text),
                    }
                }
            }
        }
        if compared == 0 { Err("no value that was tried meets its conditions".to_owned()) } else { Ok(compared) }
    }
}

/// A value that is likely to be special, to meet a condition, or to be close to the one before it.
fn sample(random: &mut Rng, rule: &Rule, bits: u8, previous: u64) -> u64 {
    const FLOATS: [f64; 12] =
        [0.0, 1.0, 0.5, 2.0, 3.0, 0.1, 255.0, 16777217.0, 2147483648.0, 4294967296.0, f64::INFINITY, f64::NAN];
    let is_float = bits >= 16 && rule.has_floats();
    let (sign, count) = (u64::from(random.bool()) << (bits - 1), random.u32(..u32::from(bits)));
    match random.u32(..if is_float { 14 } else { 9 }) {
        _ if is_float && rule.is_approximate() => float::encode(0.5 + 1.5 * random.f64(), bits) | sign,
        0 => random.u64(..),
        1 => random.u64(..) >> (63 - count),
        2 => random.u64(..34),
        3 => random.u64(..9).wrapping_neg(),
        4 => 1 << count,
        5 => (1u64 << count).wrapping_sub(1) << if random.bool() { 0 } else { random.u32(..32) },
        6 => random.u64(..) << count,
        7 => previous.wrapping_add(random.u64(..3)).wrapping_sub(1),
        8 => (1u64 << count).wrapping_add(random.u64(..3)).wrapping_sub(1) ^ sign,
        9 => float::encode(8.0 * random.f64(), bits) | sign,
        10 => [float::infinity(bits) - 1, 1, float::infinity(bits) + 1][random.usize(..3)] | sign,
        _ => float::encode(FLOATS[random.usize(..FLOATS.len())], bits) | sign,
    }
}

impl Instance<'_> {
    pub fn denormal_modes(&self) -> impl Iterator<Item = Denormals> + use<> {
        let flushing_matters = self.rule.has_floats() && !self.rule.permissions.contains(Flags::ANY_DENORMAL);
        [Denormals(0), Denormals::FLUSH_32, Denormals(16 | 32 | 64)].into_iter().take(if flushing_matters {
            3
        } else {
            1
        })
    }

    /// The nodes of the pattern that are floats to one of its ops.
    pub fn float_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.rule.nodes[..=self.rule.pattern].iter().enumerate().flat_map(|(id, node)| {
            let is = |properties| matches!(node.term, Term::Op(op) if op.is(properties));
            let operands =
                if node.term == Term::Op(Op::Ldexp) { 1 } else { usize::from(is(Properties::FLOAT_OPERANDS)) * 3 };
            node.operands.iter().copied().take(operands).chain(is(Properties::FLOAT_RESULT).then_some(id))
        })
    }

    fn value(&self, id: NodeId, values: &[u64], denormals: Denormals) -> Option<u64> {
        let bits_of = |first: NodeId| {
            if self.variables.contains(&first) { Some(values[first]) } else { self.value(first, values, denormals) }
        };
        self.rule.evaluate(id, &|id| self.sizes[id], &bits_of, denormals)
    }

    /// Tries the rule with `values`, which are by node.
    pub fn trial(&self, values: &[u64], denormals: Denormals) -> Trial {
        let (rule, value) = (self.rule, |id| self.value(id, values, denormals));
        let permits = |permission| rule.permissions.contains(permission);
        let is_ruled_out = |id: NodeId| {
            let number = value(id).map_or(0.0, |bits| float::decode(bits, self.sizes[id]));
            number.is_nan() && permits(Flags::NO_NAN) || number.is_infinite() && permits(Flags::NO_INFINITY)
        };
        let holds = |predicate, arguments: &[NodeId]| {
            Some(holds(
                predicate,
                value(arguments[0])?,
                value(arguments[arguments.len() - 1])?,
                self.sizes[arguments[0]],
            ))
        };
        let is_computed = |id: NodeId| !matches!(rule.nodes[id].term, Term::Function(_)) || value(id).is_some();
        let applies =
            rule.conditions.iter().all(|condition| holds(condition.predicate, &condition.arguments) == Some(true))
                && (rule.pattern..rule.nodes.len()).all(is_computed)
                && !self.float_nodes().any(is_ruled_out);
        let Some(before) = value(rule.pattern).filter(|_| applies) else { return Trial::Skipped };
        let (after, bits) = (value(rule.replacement), self.sizes[rule.pattern]);
        let is_close = |after: u64| {
            let (before, after) = (float::decode(before, bits), float::decode(after, bits));
            let last_place = float::decode(float::encode(1.0, bits) + 1, bits) - 1.0;
            before.is_nan() && after.is_nan()
                || before == after && permits(Flags::NO_SIGNED_ZERO)
                || rule.is_approximate() && (before - after).abs() <= 32.0 * last_place * before.abs().max(1.0)
        };
        if after.is_some_and(|after| after == before || bits >= 16 && rule.gives_float() && is_close(after)) {
            return Trial::Agrees;
        }
        let spell = |bits: u64, size: u8| {
            if size >= 16 && rule.has_floats() {
                format!("{bits:#x} ({:?})", float::decode(bits, size))
            } else {
                format!("{bits:#x}")
            }
        };
        let inputs = rule.variables.iter().filter(|(_, id)| self.variables.contains(id));
        let inputs: Vec<String> = inputs
            .map(|(name, id)| format!("{name}@{} = {}", self.sizes[*id], spell(values[*id], self.sizes[*id])))
            .collect();
        let (mode, after) = (
            if denormals.0 == 0 { "" } else { ", flushing denormals" },
            after.map_or("undefined".to_owned(), |after| spell(after, bits)),
        );
        Trial::Differs(format!(
            "with {}{mode}, the pattern is {} and the replacement {after}",
            inputs.join(", "),
            spell(before, bits)
        ))
    }
}

/// What a predicate says of actual values. The analyses may know less, and never more.
fn holds(predicate: Predicate, a: u64, b: u64, bits: u8) -> bool {
    let is_float = |facts: FloatFacts| Facts::constant(a, bits).float.contains(facts);
    match predicate {
        Predicate::Holds => a != 0,
        Predicate::IsPow2 => a.is_power_of_two(),
        Predicate::IsLowMask => a != 0 && a & a.wrapping_add(1) == 0,
        Predicate::HasShortMagic => has_short_magic(a, bits),
        Predicate::Below => a < b,
        Predicate::AtLeast => a >= b,
        Predicate::SignedBelow => sign_extend(a, bits) < sign_extend(b, bits),
        Predicate::SignedAtLeast => sign_extend(a, bits) >= sign_extend(b, bits),
        Predicate::Disjoint => a & b == 0,
        Predicate::HasBits => !a & b == 0,
        Predicate::IsNotNegative => is_float(FloatFacts::NOT_NEGATIVE),
        Predicate::IsNumber => is_float(FloatFacts::NOT_NAN),
        Predicate::IsFinite => is_float(FloatFacts::FINITE),
        Predicate::IsUnit => is_float(FloatFacts::UNIT),
        Predicate::IsIntegral => is_float(FloatFacts::INTEGRAL),
        Predicate::SingleUse | Predicate::NotConstant | Predicate::IsComputed => true,
    }
}
