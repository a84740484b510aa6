//! Applies a rule set to each instruction that the builder is given.

use std::sync::Arc;

use super::RuleSet;
use super::constants::has_short_magic;
use super::rule::{Condition, NodeId, Phase, Predicate, Rule, Term, Traits};
use super::tree::{Slots, Tree};
use crate::analysis::{Facts, FloatFacts, Labels};
use crate::ir::{Builder, Flags, Op, Properties, Shader, Simplifier, Stage, Type, Value, sign_extend};
use crate::support::error::{Error, Result};

/// How deeply replacements may be rewritten in their turn, and how many one instruction may set off.
const MAX_DEPTH: usize = 200;
const MAX_FIRINGS: u32 = 10_000;

/// Where in the pipeline a rewriter is.
#[derive(Clone, Copy)]
pub struct Setting {
    /// `Late` stands for the lowering sweep. A change counts from the builder's next function on.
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
    knowledge: Labels,
    slots: Slots,
    /// For the rules that are firing, so that none has to fill a new array.
    #[expect(clippy::vec_box, reason = "a box is cheap to take out and put back")]
    spare_slots: Vec<Box<Slots>>,
    /// Those of the target and of the shader.
    traits: Traits,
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
    tree: &'a Tree,
    setting: &'a Setting,
    state: &'a mut State,
}

/// A match: the value at each node of the pattern.
struct Match<'a> {
    slots: &'a Slots,
    slot_of_node: &'a [u8],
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
        fired.drain(..).map(|rule| (rule, std::mem::take(&mut firings[rule as usize])))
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
    fn simplify(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: [Value; 3]) -> Option<Value> {
        self.state.firings_left = MAX_FIRINGS;
        let set = &*self.set;
        let setting = &self.setting;
        Pass { set, tree: set.tree(setting.phase), setting, state: &mut self.state }.rewrite(builder, op, ty, operands)
    }

    fn reset(&mut self, shader: &Shader) -> bool {
        self.state.knowledge.reset(shader);
        let has_position = !matches!(shader.stage, Stage::Fragment | Stage::Compute);
        self.state.traits = self.setting.traits | if has_position { Traits::empty() } else { Traits::NO_POSITION };
        !self.set.tree(self.setting.phase).is_empty()
    }
}

impl Match<'_> {
    #[inline]
    fn value(&self, node: NodeId) -> Value {
        self.slots.get(self.slot_of_node[node])
    }

    #[inline]
    fn size(&self, builder: &Builder, node: NodeId) -> u8 {
        match self.value(node) {
            Value::NONE => self.ty.bits,
            value => builder.ty(value).bits,
        }
    }

    #[inline]
    fn constant(&self, builder: &Builder, rule: &Rule, node: NodeId) -> Option<u64> {
        let bits_of = |node: NodeId| builder.function().constant(self.value(node));
        match rule.nodes[node].term {
            Term::Variable(first) => bits_of(first),
            _ => rule.evaluate(node, &|node| self.size(builder, node), &bits_of, builder.denormals()),
        }
    }

    #[inline]
    fn size_of(&self, builder: &Builder, rule: &Rule, node: NodeId) -> u8 {
        rule.nodes[node].size.resolve(|node| self.size(builder, node))
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn rewrite(&mut self, builder: &mut Builder, op: Op, ty: Type, operands: [Value; 3]) -> Option<Value> {
        let mut at = self.tree.root(op);
        let mut best = (u32::MAX, Flags::empty());
        self.state.slots.start(operands);
        while let Some(path) =
            self.tree.next_path(&self.set.paths, builder.function(), &mut self.state.slots, &mut at, best.0)
        {
            if let Some(flags) = self.check(builder, path, op, ty) {
                best = (path, flags);
            }
        }
        if best.0 == u32::MAX { None } else { self.fire(builder, best.0, ty, best.1) }
    }

    /// Checks all that the tree has not: sizes, permissions and conditions. Gives what all matched float ops permit.
    #[inline(never)]
    fn check(&mut self, builder: &Builder, path: u32, op: Op, ty: Type) -> Option<Flags> {
        let path = &self.set.paths[path as usize];
        let function = builder.function();
        let rule = &self.set.rules[path.rule as usize];
        let State { traits, disabled, slots, knowledge, .. } = &mut *self.state;
        crate::support::work::spend(1);
        if !traits.contains(rule.traits) || disabled[path.rule as usize] {
            return None;
        }
        let mut flags = Flags::all();
        let mut has_floats = false;
        let mut meet = |op: Op, own: Flags| {
            let is_float = op.is(Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT);
            flags &= if is_float { own } else { own | Flags::FAST_FLOAT };
            has_floats |= is_float;
        };
        meet(op, builder.flags.on(op));
        for &[slot, _] in &path.inner {
            meet(function.op(slots.get(slot)), function.flags(slots.get(slot)));
        }
        flags &= if has_floats { Flags::FAST_FLOAT | Flags::RELAXED } else { Flags::RELAXED };
        if !flags.contains(rule.permissions) {
            return None;
        }
        let found = Match { slots, slot_of_node: &path.slots, ty, flags };
        for condition in &rule.free_sizes {
            if found.size(builder, condition.0) & condition.1 == 0 {
                return None;
            }
        }
        for condition in &rule.conditions {
            if !holds(knowledge, builder, rule, condition, &found)? {
                return None;
            }
        }
        for (id, node) in rule.nodes.iter().enumerate().skip(rule.pattern + 1) {
            let size = |id| found.size_of(builder, rule, id);
            match node.term {
                Term::Op(op) if !node.is_constant && !(self.setting.allows)(op, size(id), size(node.operands[0])) => {
                    return None;
                }
                Term::Function(_) => _ = found.constant(builder, rule, id)?,
                _ => {}
            }
        }
        Some(flags)
    }

    /// Builds the replacement of a path that has matched the operands in the first slots.
    #[inline(never)]
    fn fire(&mut self, builder: &mut Builder, path: u32, ty: Type, flags: Flags) -> Option<Value> {
        let path = &self.set.paths[path as usize];
        let state = &mut *self.state;
        let index = path.rule;
        if state.active.len() == MAX_DEPTH || state.firings_left == 0 || state.runaway.is_some() {
            state.runaway.get_or_insert_with(|| state.active.clone());
            return None;
        }
        state.firings_left -= 1;
        if state.firings[index as usize] == 0 {
            state.fired.push(index);
        }
        state.firings[index as usize] += 1;
        state.active.push(index);
        // The walk has gone on since the match, and the replacement's own ops will be walked too.
        let mut slots = state.spare_slots.pop().unwrap_or_default();
        slots.start([1, 2, 3].map(|slot| state.slots.get(slot)));
        for &[slot, operands] in &path.inner {
            slots.open(builder.function(), slots.get(slot), operands);
        }
        let rule = &self.set.rules[index as usize];
        let found = Match { slots: &slots, slot_of_node: &path.slots, ty, flags };
        let replacement = self.build(builder, rule, rule.replacement, &found);
        self.state.active.pop();
        self.state.spare_slots.push(slots);
        Some(replacement)
    }

    #[inline(always)]
    fn build(&mut self, builder: &mut Builder, rule: &Rule, id: NodeId, found: &Match) -> Value {
        match rule.nodes[id].term {
            Term::Variable(first) => found.value(first),
            _ => self.build_new(builder, rule, id, found),
        }
    }

    fn build_new(&mut self, builder: &mut Builder, rule: &Rule, id: NodeId, found: &Match) -> Value {
        let node = &rule.nodes[id];
        let ty = Type::new(found.size_of(builder, rule, id), found.ty.lanes);
        if let Some(bits) = node.is_constant.then(|| found.constant(builder, rule, id)).flatten() {
            return builder.constant(ty, bits);
        }
        let Term::Op(op) = node.term else { unreachable!("the match was checked") };
        let mut operands = [Value::NONE; 3];
        for (value, &operand) in operands.iter_mut().zip(&node.operands) {
            *value = self.build(builder, rule, operand, found);
        }
        builder.flags = found.flags;
        let operands = &operands[..node.operands.len()];
        builder.arithmetic_with(op, ty, operands, |builder, operands| self.rewrite(builder, op, ty, operands))
    }
}

#[inline(always)]
fn holds(knowledge: &mut Labels, builder: &Builder, rule: &Rule, condition: &Condition, found: &Match) -> Option<bool> {
    let function = builder.function();
    let first = condition.arguments[0];
    let bits = || found.size_of(builder, rule, first);
    let value = |index: usize| {
        if let Term::Variable(node) = rule.nodes[condition.arguments[index]].term {
            Some(found.value(node))
        } else {
            None
        }
    };
    let constant = |index: usize| found.constant(builder, rule, condition.arguments[index]);
    let mut facts = |index: usize| {
        value(index)
            .map(|value| knowledge.facts(function, value))
            .or_else(|| Some(Facts::constant(constant(index)?, bits())))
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
        Predicate::HasShortMagic => has_short_magic(constant(0)?, bits()),
        Predicate::Below => facts(0)?.unsigned.1 < constant(1)?,
        Predicate::AtLeast => facts(0)?.unsigned.0 >= constant(1)?,
        Predicate::SignedBelow => facts(0)?.signed.1 < sign_extend(constant(1)?, bits()),
        Predicate::SignedAtLeast => facts(0)?.signed.0 >= sign_extend(constant(1)?, bits()),
        Predicate::Disjoint => facts(0)?.possible & facts(1)?.possible == 0,
        Predicate::HasBits => !facts(0)?.ones & constant(1)? == 0,
        Predicate::SingleUse => builder.has_one_use(value(0)?),
        Predicate::IsComputed => {
            let op = function.op(value(0)?);
            op.is(Properties::FLOAT_RESULT) && !matches!(op, Op::Fneg | Op::Fabs | Op::Fsat | Op::Fscale)
        }
        Predicate::IsFlushed => builder.denormals().flushes(bits()),
        Predicate::NotConstant => function.constant(value(0)?).is_none(),
    })
}
