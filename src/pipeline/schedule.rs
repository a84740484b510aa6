//! The list of passes as one run's options make it: without what is disabled, and with what the user has added.

use std::sync::Arc;

use super::pass::Pass;
use super::step::{Condition, Step, analysis};
use super::values::values;
use super::{Options, standard};
use crate::analysis::{divergence, labels};
use crate::back::{amd, x86};

/// A step that does run.
pub(super) enum Node {
    /// By its place in `Schedule::passes`.
    Run(usize),
    Only(Condition, Vec<Node>),
    Repeat(Vec<Node>, Condition),
    Milestone(&'static str),
}

pub struct Schedule {
    /// Those that are disabled too, in the order of their first places.
    pub(super) passes: Vec<Pass>,
    pub(super) front: Vec<Node>,
    pub(super) back: Vec<Node>,
    /// What a firing is counted under: each rule, pass, combine and fusion.
    pub(super) firing_names: Vec<Arc<str>>,
    pub(super) rules: usize,
}

impl Schedule {
    pub fn new(options: &Options) -> Self {
        let mut passes = Vec::new();
        let front = resolve(standard::front(), options, &mut passes);
        let mut back = resolve(standard::back(), options, &mut passes);
        if options.front_end_only || options.analysis_only {
            back.clear();
        }

        let rule_set = options.rule_set();
        let rules = rule_set.rules.iter().map(|rule| rule.name.as_str());
        let of_machines = amd::COMBINE_NAMES.iter().chain(x86::FUSION_NAMES).copied();
        let firing_names = rules.chain(passes.iter().map(|pass| pass.name)).chain(of_machines).map(Arc::from).collect();
        Self { passes, front, back, firing_names, rules: rule_set.rules.len() }
    }

    /// Where the passes start in `firing_names`. The combines and the fusions follow.
    pub(super) fn first_pass(&self) -> usize {
        self.rules
    }

    pub(super) fn first_combine(&self) -> usize {
        self.first_pass() + self.passes.len()
    }

    pub(super) fn first_fusion(&self) -> usize {
        self.first_combine() + amd::COMBINE_NAMES.len()
    }

    /// The names that `--disable` takes besides those of single rules and combines.
    pub fn optional_passes(&self) -> Vec<&'static str> {
        self.passes.iter().filter(|pass| pass.is_optional).map(|pass| pass.name).chain(["rules"]).collect()
    }

    /// The same names, in the order in which to blame them: one that others cannot work without comes after those.
    pub fn suspects(&self) -> Vec<&'static str> {
        let mut names = self.optional_passes();
        names.sort_by_key(|&name| matches!(name, "induction" | "sweep" | "rules"));
        names
    }

    /// The names that `--after` takes.
    pub fn pass_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for name in self.passes.iter().map(|pass| pass.name).chain([standard::OPTIMIZER]) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// Whether a rule, a pass, a combine or a fusion has this name.
    pub fn has_name(&self, name: &str) -> bool {
        name == "rules" || self.firing_names.iter().any(|known| **known == *name)
    }
}

fn resolve(steps: Vec<Step>, options: &Options, passes: &mut Vec<Pass>) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut end = None;
    for step in steps {
        match step {
            Step::Run(pass) => {
                let runs = !pass.is_optional || options.runs(pass.name);
                let known = passes.iter().position(|other| other.name == pass.name && other.function == pass.function);
                let index = known.unwrap_or_else(|| {
                    passes.push(pass);
                    passes.len() - 1
                });
                nodes.extend(runs.then_some(Node::Run(index)));
            }
            Step::Only(condition, steps) => nodes.push(Node::Only(condition, resolve(steps, options, passes))),
            Step::Repeat(steps, condition) => nodes.push(Node::Repeat(resolve(steps, options, passes), condition)),
            Step::Unless(name, steps) => {
                let inner = resolve(steps, options, passes);
                nodes.extend(inner.into_iter().filter(|_| options.runs(name)));
            }
            Step::Milestone(name) => nodes.push(Node::Milestone(name)),
            Step::EndOfReading => end = options.front_end_only.then_some(nodes.len()),
            Step::UsersPasses => {
                let users = options.extensions.passes.iter().cloned().map(Step::Run);
                nodes.extend(resolve(with_analyses(users.collect()), options, passes));
            }
            Step::Measures => {
                let users = options.extensions.statistics.iter().cloned().map(Step::Run);
                let table = options.values.then(|| analysis("values", values));
                nodes.extend(resolve(with_analyses(users.chain(table).collect()), options, passes));
            }
        }
    }
    nodes.truncate(end.unwrap_or(nodes.len()));
    nodes
}

/// The built-in passes ask for labels and divergence only where they need them. These may read any value's.
fn with_analyses(mut steps: Vec<Step>) -> Vec<Step> {
    if !steps.is_empty() {
        steps.splice(..0, [analysis("labels", labels), analysis("divergence", divergence)]);
    }
    steps
}
