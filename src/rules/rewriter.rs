//! Applies a rule set to each instruction that the builder is given.

use std::sync::Arc;

use super::RuleSet;
use super::constants::has_short_magic;
use super::rule::{Condition, NodeId, Phase, Predicate, Rule, Term, Traits};
use super::syntax::MAX_NODES;
use super::tree::Trail;
use crate::analysis::{Facts, FloatFacts, Knowledge};
use crate::error::{Error, Result};
use crate::ir::{Builder, Flags, Op, Properties, Shader, Simplifier, Stage, Type, Value, Values, sign_extend};

/// How deeply replacements may be rewritten in their turn, and how many one instruction may set off.
const MAX_DEPTH: usize = 200;
const MAX_FIRINGS: u32 = 10_000;

/// Where in the pipeline a rewriter is.
#[derive(Clone, Copy)]
pub struct Setting {
    /// `Late` stands for the lowering sweep.
    pub phase: Phase,
    pub traits: Traits,
    /// Whether a replacement may have an op, given the size of its result and of its first operand.
    pub allows: fn(Op, u8, u8) -> bool,
}

pub struct Rewriter {
    pub setting: Setting,
    set: Arc<RuleSet>,
    state: State,
}

#[derive(Default)]
struct State {
    disabled: Vec<bool>,
    knowledge: Knowledge,
    has_position: bool,
    /// By rule, and the rules where that is not zero.
    firings: Vec<u32>,
    fired: Vec<u32>,
    /// The rules whose replacements are being built.
    active: Vec<u32>,
    firings_left: u32,
    runaway: Option<Vec<u32>>,
}

/// The simplifier proper, apart from the rule set that it borrows.
struct Pass<'a> {
    set: &'a RuleSet,
    setting: Setting,
    state: &'a mut State,
}

/// A match: the value at each node of the pattern.
struct Match {
    values: [Value; MAX_NODES],
    root: NodeId,
    ty: Type,
    /// What all matched float ops permit.
    flags: Flags,
}

impl Rewriter {
    pub fn new(set: Arc<RuleSet>, disabled: &[String]) -> Self {
        let disabled = set.rules.iter().map(|rule| disabled.contains(&rule.name)).collect();
        let state = State { disabled, firings: vec![0; set.rules.len()], ..State::default() };
        Rewriter {
            setting: Setting { phase: Phase::Early, traits: Traits::empty(), allows: |_, _, _| true },
            set,
            state,
        }
    }

    /// The index of each rule that has fired since the last call, and how often.
    pub fn take_firings(&mut self) -> impl Iterator<Item = (u32, u32)> {
        let State { fired, firings, .. } = &mut self.state;
        fired.sort_unstable();
        fired.drain(..).map(|rule| (rule, std::mem::take(&mut firings[rule as usize])))
    }

    /// What `take_firings` would give, left in place.
    pub fn firings(&self) -> impl Iterator<Item = (u32, u32)> {
        self.state.fired.iter().map(|&rule| (rule, self.state.firings[rule as usize]))
    }

    /// Puts back what `firings` gave, after it has been taken.
    pub fn restore_firings(&mut self, firings: &[(u32, u32)]) {
        for &(rule, count) in firings {
            self.state.fired.push(rule);
            self.state.firings[rule as usize] = count;
        }
    }

    /// Fails if rules have been stopped for rewriting each other's results without end.
    pub fn check_progress(&mut self) -> Result<()> {
        let Some(mut rules) = self.state.runaway.take() else { return Ok(()) };
        // The way into the cycle is not part of it.
        rules.drain(..rules.len() / 2);
        rules.sort_unstable();
        rules.dedup();
        let names: Vec<String> = rules
            .iter()
            .map(|&index| &self.set.rules[index as usize])
            .map(|rule| format!("{} ({})", rule.name, rule.place))
            .collect();
        Err(Error::limit(format!("these rules rewrite each other's results without end: {}", names.join(", "))))
    }
}

impl Simplifier for Rewriter {
    fn simplify(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        if self.setting.phase == Phase::Early && !self.set.has_early_rules || self.state.runaway.is_some() {
            return None;
        }
        self.state.firings_left = MAX_FIRINGS;
        Pass { set: &self.set, setting: self.setting, state: &mut self.state }.rewrite(builder, op, ty, operands)
    }

    fn reset(&mut self, shader: &Shader) {
        self.state.knowledge.reset(shader);
        self.state.has_position = !matches!(shader.stage, Stage::Fragment | Stage::Compute);
    }
}

impl Match {
    fn size(&self, builder: &Builder, node: NodeId) -> u8 {
        if node == self.root { self.ty.bits } else { builder.ty(self.values[node]).bits }
    }

    fn constant(&self, builder: &Builder, rule: &Rule, node: NodeId) -> Option<u64> {
        let bits_of = |node: NodeId| builder.function().constant(self.values[node]);
        rule.evaluate(node, &|node| self.size(builder, node), &bits_of, builder.denormals())
    }

    fn size_of(&self, builder: &Builder, rule: &Rule, node: NodeId) -> u8 {
        rule.nodes[node].size.resolve(|node| self.size(builder, node))
    }
}

impl Pass<'_> {
    fn rewrite(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let set = self.set;
        if !set.tree.may_match(builder.function(), op, operands, self.setting.phase == Phase::Late) {
            return None;
        }
        crate::work::spend(1);
        let mut best: Option<(u32, Match)> = None;
        set.tree.search(builder.function(), op, operands, &mut |path, trail| {
            if best.as_ref().is_none_or(|&(best, _)| path < best)
                && let Some(found) = self.check(builder, path, op, ty, trail)
            {
                best = Some((path, found));
            }
        });
        let (path, found) = best?;
        let index = set.tree.paths[path as usize].rule;
        let state = &mut *self.state;
        if state.active.len() == MAX_DEPTH || state.firings_left == 0 || state.runaway.is_some() {
            state.runaway.get_or_insert_with(|| state.active.clone());
            return None;
        }
        state.firings_left -= 1;
        state.fired.extend((state.firings[index as usize] == 0).then_some(index));
        state.firings[index as usize] += 1;
        state.active.push(index);
        let rule = &set.rules[index as usize];
        let replacement = self.build(builder, rule, rule.replacement, &found);
        self.state.active.pop();
        Some(replacement)
    }

    /// Checks all that the tree has not: sizes, permissions and conditions.
    fn check(&mut self, builder: &Builder, path: u32, op: Op, ty: Type, trail: &Trail) -> Option<Match> {
        let (path, function) = (&self.set.tree.paths[path as usize], builder.function());
        let rule = &self.set.rules[path.rule as usize];
        crate::work::spend(1);
        let is_in_phase = match rule.phase {
            Phase::Main => self.setting.phase != Phase::Early,
            Phase::Lowering => self.setting.phase == Phase::Late,
            phase => self.setting.phase == phase,
        };
        let traits = self.setting.traits | if self.state.has_position { Traits::empty() } else { Traits::NO_POSITION };
        if !is_in_phase || !traits.contains(rule.traits) || self.state.disabled[path.rule as usize] {
            return None;
        }
        let mut found = Match { values: [Value::NONE; MAX_NODES], root: rule.pattern, ty, flags: Flags::all() };
        for (&node, &value) in path.nodes.iter().zip(trail) {
            found.values[usize::from(node)] = value;
        }
        let mut has_floats = false;
        for (node, &value) in rule.nodes[..=rule.pattern].iter().zip(&found.values) {
            let Term::Op(inner) = node.term else { continue };
            let flags = if value == Value::NONE { builder.flags.on(op) } else { function.flags(value) };
            let is_float = inner.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT);
            found.flags &= if is_float { flags } else { flags | Flags::FAST_FLOAT };
            has_floats |= is_float;
        }
        found.flags &= if has_floats { Flags::FAST_FLOAT | Flags::RELAXED } else { Flags::RELAXED };
        let is_allowed = |id: NodeId| match rule.nodes[id].term {
            Term::Op(op) if !rule.nodes[id].is_constant => (self.setting.allows)(
                op,
                found.size_of(builder, rule, id),
                found.size_of(builder, rule, rule.nodes[id].operands[0]),
            ),
            _ => true,
        };
        let is_match = found.flags.contains(rule.permissions)
            && rule.free_sizes.iter().all(|&(node, sizes)| found.size(builder, node) & sizes != 0)
            && rule
                .conditions
                .iter()
                .all(|condition| holds(&mut self.state.knowledge, builder, rule, condition, &found) == Some(true))
            && (rule.pattern + 1..rule.nodes.len()).all(is_allowed)
            && (rule.pattern + 1..rule.nodes.len()).all(|id| {
                !matches!(rule.nodes[id].term, Term::Function(_)) || found.constant(builder, rule, id).is_some()
            });
        is_match.then_some(found)
    }

    fn build(&mut self, builder: &mut Builder, rule: &Rule, id: NodeId, found: &Match) -> Value {
        let (node, ty) = (&rule.nodes[id], Type::new(found.size_of(builder, rule, id), found.ty.lanes));
        let constant = node.is_constant.then(|| found.constant(builder, rule, id)).flatten();
        match (node.term, constant) {
            (Term::Variable(first), _) => found.values[first],
            (_, Some(bits)) => builder.constant(ty, bits),
            (Term::Op(op), None) => {
                let operands: Values =
                    node.operands.iter().map(|&operand| self.build(builder, rule, operand, found)).collect();
                builder.flags = found.flags;
                builder.arithmetic_with(op, ty, &operands, |builder, operands| self.rewrite(builder, op, ty, operands))
            }
            _ => unreachable!("the match was checked"),
        }
    }
}

fn holds(
    knowledge: &mut Knowledge,
    builder: &Builder,
    rule: &Rule,
    condition: &Condition,
    found: &Match,
) -> Option<bool> {
    let (function, first) = (builder.function(), condition.arguments[0]);
    let bits = found.size_of(builder, rule, first);
    let value = |index: usize| {
        if let Term::Variable(node) = rule.nodes[condition.arguments[index]].term {
            Some(found.values[node])
        } else {
            None
        }
    };
    let constant = |index: usize| found.constant(builder, rule, condition.arguments[index]);
    let mut facts = |index: usize| {
        value(index)
            .map(|value| knowledge.facts(function, value))
            .or_else(|| Some(Facts::constant(constant(index)?, bits)))
    };
    let mut is_float = |wanted: FloatFacts| Some(facts(0)?.float.contains(wanted));
    Some(match condition.predicate {
        Predicate::IsNotNegative => is_float(FloatFacts::NOT_NEGATIVE)?,
        Predicate::IsNumber => is_float(FloatFacts::NOT_NAN)?,
        Predicate::IsFinite => is_float(FloatFacts::FINITE)?,
        Predicate::IsUnit => is_float(FloatFacts::UNIT)?,
        Predicate::IsIntegral => is_float(FloatFacts::INTEGRAL)?,
        Predicate::Holds => constant(0)? != 0,
        Predicate::IsPow2 => constant(0)?.is_power_of_two(),
        Predicate::IsLowMask => constant(0).map(|mask| mask != 0 && mask & mask.wrapping_add(1) == 0)?,
        Predicate::HasShortMagic => has_short_magic(constant(0)?, bits),
        Predicate::Below => facts(0)?.unsigned.1 < constant(1)?,
        Predicate::AtLeast => facts(0)?.unsigned.0 >= constant(1)?,
        Predicate::SignedBelow => facts(0)?.signed.1 < sign_extend(constant(1)?, bits),
        Predicate::SignedAtLeast => facts(0)?.signed.0 >= sign_extend(constant(1)?, bits),
        Predicate::Disjoint => facts(0)?.possible & facts(1)?.possible == 0,
        Predicate::HasBits => !facts(0)?.ones & constant(1)? == 0,
        Predicate::SingleUse => builder.has_one_use(value(0)?),
        Predicate::IsComputed => {
            let op = function.op(value(0)?);
            op.is(Properties::FLOAT_RESULT) && !matches!(op, Op::Fneg | Op::Fabs | Op::Fsat | Op::Fscale)
        }
        Predicate::NotConstant => function.constant(value(0)?).is_none(),
    })
}
