//! Judges a rule on one set of values, and says when its two sides count as equal.
//!
//! The IR has no types, so any value may be an integer. Bits may differ only where the *pattern* leaves them open: in a
//! NaN that its float arithmetic made, and with `no_signed_zero` in a zero that it treats as a float.

use super::constants::has_short_magic;
use super::instance::Instance;
use super::rule::{NodeId, Predicate, Rule, Term, Traits};
use crate::analysis::{Facts, FloatFacts};
use crate::ir::{Denormals, Flags, Op, Properties, Type, float, sign_extend};

/// What one set of values shows.
#[derive(Debug, PartialEq, Eq)]
pub enum Trial {
    /// The rule would not match, or promises nothing.
    Skipped,
    Agrees,
    Differs(String),
}

/// Which bits of a node are open if it is a NaN.
pub enum Openness {
    Bits(u64),
    /// Those of another node, as far as they are in the mask.
    Like(NodeId, u64),
    /// Those of the second or the third node, as the first is true or false.
    Chosen([NodeId; 3]),
}

impl Rule {
    /// The node that a name stands for, or else the node itself.
    pub fn resolve(&self, id: NodeId) -> NodeId {
        if let Term::Variable(first) = self.nodes[id].term { first } else { id }
    }

    /// The nodes of the pattern that are floats to one of its ops.
    pub fn float_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes[..=self.pattern].iter().enumerate().flat_map(|(id, node)| {
            let is = |properties| matches!(node.term, Term::Op(op) if op.is(properties));
            let operands =
                if node.term == Term::Op(Op::Ldexp) { 1 } else { usize::from(is(Properties::FLOAT_OPERANDS)) * 3 };
            node.operands.iter().copied().take(operands).chain(is(Properties::FLOAT_RESULT).then_some(id))
        })
    }

    /// Whether the pattern shows that one of its nodes is a float. A number shows nothing, since it matches by its bits.
    pub fn is_float(&self, id: NodeId) -> bool {
        let id = self.resolve(id);
        let node = &self.nodes[id];
        self.float_nodes().any(|other| self.resolve(other) == id)
            || node.term == Term::Op(Op::Bcsel) && node.operands[1..].iter().any(|&arm| self.is_float(arm))
    }

    /// Modules grant no permissions, and fix more of a NaN than shaders do.
    fn applies_to_modules(&self) -> bool {
        self.permissions.is_empty() && !self.traits.contains(Traits::AMD) && !self.traits.contains(Traits::SPIRV)
    }
}

impl Instance<'_> {
    /// Whether the rule must hold where denormals are flushed too. `any_denormal` is no leave to flush an integer.
    pub fn minds_flushing(&self) -> bool {
        let rule = self.rule;
        let gives_integer = self.sizes[rule.pattern] > 1 && !rule.is_float(rule.pattern);
        rule.has_floats()
            && !rule.is_approximate()
            && (gives_integer || !rule.permissions.contains(Flags::ANY_DENORMAL))
    }

    pub fn denormal_modes(&self) -> impl Iterator<Item = Denormals> + use<> {
        let count = if self.minds_flushing() { 3 } else { 1 };
        [Denormals(0), Denormals::FLUSH_32, Denormals(16 | 32 | 64)].into_iter().take(count)
    }

    pub fn openness(&self, id: NodeId) -> Openness {
        let node = &self.rule.nodes[id];
        let size = self.sizes[id];
        let is_strict = self.rule.applies_to_modules();
        match node.term {
            Term::Variable(first) if first != id => Openness::Like(first, u64::MAX),
            Term::Op(Op::Bcsel) => Openness::Chosen([0, 1, 2].map(|index| node.operands[index])),
            // These change the sign alone, and pass on whatever else their operand holds.
            Term::Op(Op::Fabs | Op::Fcopysign) if is_strict => Openness::Like(node.operands[0], !float::sign_bit(size)),
            Term::Op(Op::Fneg | Op::Fabs | Op::Fcopysign) => Openness::Like(node.operands[0], u64::MAX),
            Term::Op(op) if op.is(Properties::FLOAT_RESULT) => {
                let fixed = if is_strict { float::encode(f64::NAN, size) } else { float::infinity(size) };
                Openness::Bits(Type::scalar(size).mask() & !fixed)
            }
            _ => Openness::Bits(0),
        }
    }

    /// Tries the rule with `values`, which are by node.
    pub fn trial(&self, values: &[u64], denormals: Denormals) -> Trial {
        let case = Case { instance: self, values, denormals };
        let Some(before) = case.value(self.rule.pattern).filter(|_| case.applies()) else { return Trial::Skipped };
        let after = case.value(self.rule.replacement);
        let verdict = match after {
            Some(after) if case.is_same(before, after) => Some(true),
            Some(_) if self.rule.is_approximate() => self.agrees_over_the_reals(values),
            _ => Some(false),
        };
        match verdict {
            Some(true) => Trial::Agrees,
            Some(false) => Trial::Differs(case.describe(before, after)),
            None => Trial::Skipped,
        }
    }
}

/// An instance with a value for each variable.
struct Case<'a> {
    instance: &'a Instance<'a>,
    values: &'a [u64],
    denormals: Denormals,
}

impl Case<'_> {
    fn value(&self, id: NodeId) -> Option<u64> {
        let Instance { rule, sizes, variables } = self.instance;
        let bits_of = |first| if variables.contains(&first) { Some(self.values[first]) } else { self.value(first) };
        rule.evaluate(id, &|id| sizes[id], &bits_of, self.denormals)
    }

    /// Whether the conditions hold, and no float is of a kind that the permissions rule out.
    fn applies(&self) -> bool {
        let Instance { rule, sizes, .. } = self.instance;
        let permits = |permission| rule.permissions.contains(permission);
        let is_ruled_out = |id: NodeId| {
            let bits = self.value(id).unwrap_or(0);
            let number = float::decode(bits, sizes[id]);
            let is_flushed = self.denormals.flushes(sizes[id]) && float::flush(bits, sizes[id]) != bits;
            number.is_nan() && permits(Flags::NO_NAN)
                || number.is_infinite() && permits(Flags::NO_INFINITY)
                || is_flushed && permits(Flags::ANY_DENORMAL)
        };
        let is_met = |predicate, arguments: &[NodeId]| {
            let first = self.value(arguments[0])?;
            let last = self.value(arguments[arguments.len() - 1])?;
            Some(holds(predicate, first, last, sizes[arguments[0]]))
        };
        let is_computed = |id: NodeId| !matches!(rule.nodes[id].term, Term::Function(_)) || self.value(id).is_some();
        rule.conditions.iter().all(|condition| is_met(condition.predicate, &condition.arguments) == Some(true))
            && (rule.pattern..rule.nodes.len()).all(is_computed)
            && (rule.permissions.is_empty() || !rule.float_nodes().any(is_ruled_out))
    }

    fn open_bits(&self, id: NodeId) -> u64 {
        match self.instance.openness(id) {
            Openness::Bits(bits) => bits,
            Openness::Like(other, mask) => self.open_bits(other) & mask,
            Openness::Chosen([condition, yes, no]) => {
                self.open_bits(if self.value(condition) == Some(1) { yes } else { no })
            }
        }
    }

    fn is_same(&self, before: u64, after: u64) -> bool {
        let rule = self.instance.rule;
        let size = self.instance.sizes[rule.pattern];
        if size < 16 {
            return before == after;
        }
        let [old, new] = [before, after].map(|bits| float::decode(bits, size));
        if old.is_nan() && new.is_nan() {
            let may_differ = (before ^ after) | self.open_bits(rule.replacement);
            return may_differ & !self.open_bits(rule.pattern) == 0;
        }
        before == after || old == new && rule.permissions.contains(Flags::NO_SIGNED_ZERO) && rule.is_float(rule.pattern)
    }

    fn describe(&self, before: u64, after: Option<u64>) -> String {
        let Instance { rule, sizes, variables } = self.instance;
        let spell = |bits: u64, size: u8| {
            if size >= 16 && rule.has_floats() {
                format!("{bits:#x} ({:?})", float::decode(bits, size))
            } else {
                format!("{bits:#x}")
            }
        };
        let inputs: Vec<String> = (rule.variables.iter().filter(|(_, id)| variables.contains(id)))
            .map(|(name, id)| format!("{name}@{} = {}", sizes[*id], spell(self.values[*id], sizes[*id])))
            .collect();
        let mode = if self.denormals.0 == 0 { "" } else { ", flushing denormals" };
        let size = sizes[rule.pattern];
        let after = match after {
            None => "undefined".to_owned(),
            Some(after) if after == before => "may be another NaN".to_owned(),
            Some(after) => spell(after, size),
        };
        format!("with {}{mode}, the pattern is {} and the replacement {after}", inputs.join(", "), spell(before, size))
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
        Predicate::SingleUse | Predicate::NotConstant | Predicate::IsComputed | Predicate::IsFlushed => true,
    }
}
