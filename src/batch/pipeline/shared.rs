//! The optimized form of a unit, kept for its other targets.
//!
//! The front end and the optimizer see only the wave size of an AMD generation, and the traits that their rules ask
//! about. Targets that agree on those get the same function, so it is made once.

use super::job::Books;
use super::tools::traits;
use super::{Options, Order};
use crate::analysis::Liveness;
use crate::ir::{Function, Shader};
use crate::rules::{Phase, Traits};
use crate::target::Target;

/// A unit after the target-independent passes, and what they have recorded.
pub struct Optimized {
    target: Target,
    shader: Shader,
    function: Function,
    books: Books,
}

impl Optimized {
    pub fn new(target: Target, shader: &Shader, function: &Function, books: &Books) -> Self {
        let mut books = books.clone();
        // The time is that of the first target alone.
        books.passes.iter_mut().for_each(|pass| pass.nanoseconds = 0);
        Optimized { target, shader: shader.clone(), function: function.clone(), books }
    }

    /// Puts everything as the optimizer would have left it.
    pub fn restore(&self, shader: &mut Shader, function: &mut Function, liveness: &mut Liveness) -> Books {
        shader.clone_from(&self.shader);
        function.clone_from(&self.function);
        liveness.compute(function);
        self.books.clone()
    }
}

/// Goes with one unit from target to target.
#[derive(Default)]
pub struct Shared {
    pub(super) kept: Vec<Optimized>,
    /// Whether a target that could use the next result is still to come.
    pub(super) is_wanted: bool,
}

impl Shared {
    /// Says which targets follow the next.
    pub fn expect(&mut self, later: &[Target]) {
        self.is_wanted = later.iter().any(|target| matches!(target, Target::Amd(_)));
    }

    pub(super) fn find(&self, order: &Order, options: &Options, asked: Traits) -> Option<&Optimized> {
        let target = order.target;
        self.kept.iter().find(|kept| {
            let view = |target| match target {
                Target::Amd(generation)
                    if order.subgroup_size.is_none_or(|lanes| super::has_waves_of(generation, lanes)) =>
                {
                    Some((
                        options.machine(generation, &kept.shader, order.subgroup_size).wave_size,
                        (traits(target, Phase::Main) & asked).bits(),
                    ))
                }
                _ => None,
            };
            view(target).is_some() && view(target) == view(kept.target)
        })
    }
}

/// The traits that a rule asks about before the lowering sweep.
pub fn early_traits(options: &Options) -> Traits {
    let set = options.rule_set();
    let early = set.rules.iter().filter(|rule| matches!(rule.phase, Phase::Early | Phase::Main));
    early.fold(Traits::empty(), |all, rule| all | rule.traits)
}
