//! The optimized form of a unit, kept for its other targets.
//!
//! The front end and the optimizer see only the wave size of an AMD generation, and the traits that their rules ask
//! about. Targets that agree on those get the same function, so it is made once.

use super::Options;
use super::books::Books;
use super::entities::{Job, traits};
use super::options::has_waves_of;
use super::runner::Runner;
use crate::analysis::Uses;
use crate::back::Target;
use crate::back::amd::isa::Machine;
use crate::ir::{CodeMut, CodeRef, Function, Shader};
use crate::rules::{Phase, Traits};
use crate::support::{Columns, Seat};

/// A unit after the target-independent passes, and what they have recorded.
pub struct Optimized {
    target: Target,
    wave_size: u8,
    shader: Shader,
    function: Function,
    books: Books,
}

impl Optimized {
    pub(super) fn new(runner: &mut Runner, seat: Seat) -> Self {
        let mut books = runner.books(seat).clone();
        // The time is that of the first target alone.
        books.totals.passes.iter_mut().for_each(|pass| pass.nanoseconds = 0);
        let function = runner.function(seat);
        let (job, machine, shader) = function.components::<(&Job, &Machine, &Shader)>();
        let function = Function::from(&*CodeRef::of(function));
        Optimized { target: job.target, wave_size: machine.wave_size, shader: shader.clone(), function, books }
    }

    /// Puts everything as the optimizer would have left it.
    pub(super) fn restore(&self, runner: &mut Runner, seat: Seat) {
        type Restored<'a> = (CodeMut<'a>, &'a mut Shader, &'a mut Uses, &'a mut Machine);
        let mut function = runner.function_mut(seat);
        let found = function.get_components_mut::<<Restored as Columns>::Query>().expect("it has them all");
        let (mut code, shader, uses, machine) = Restored::item(found);
        code.copy_from(&self.function);
        shader.clone_from(&self.shader);
        uses.compute(&self.function);
        machine.wave_size = self.wave_size;
        runner.adopt(seat, self.books.clone());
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

    /// One that is what the optimizer would make for `job`. The rules ask only about the traits `asked`.
    pub(super) fn find(&self, job: Job, options: &Options, asked: Traits) -> Option<&Optimized> {
        let Target::Amd(generation) = job.target else { return None };
        if job.subgroup_size.is_some_and(|lanes| !has_waves_of(generation, lanes)) {
            return None;
        }
        self.kept.iter().find(|kept| {
            !kept.shader.has_matrices
                && options.machine(generation, &kept.shader, job.subgroup_size).wave_size == kept.wave_size
                && traits(job.target, Phase::Main) & asked == traits(kept.target, Phase::Main) & asked
        })
    }
}

/// The traits that a rule asks about before the lowering sweep.
pub fn early_traits(options: &Options) -> Traits {
    let set = options.rule_set();
    let early = set.rules.iter().filter(|rule| matches!(rule.phase, Phase::Early | Phase::Main));
    early.fold(Traits::empty(), |all, rule| all | rule.traits)
}
