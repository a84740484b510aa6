//! Compiles shaders, a batch at a time.

use std::sync::Arc;
use std::time::Duration;

use super::entities::Job;
use super::pass_through::pass_through;
use super::read::no_entry_point;
use super::runner::{Half, Runner};
use super::shared::{self, Optimized, Shared};
use super::source::Source;
use super::{Compiled, Input, Options, Schedule};
use crate::back::spirv::Share;
use crate::back::{Output, Target};
use crate::front::spirv;
use crate::rules::Traits;
use crate::support::Mark;
use crate::support::error::{Error, Result};
use crate::support::{Seat, Seats, TimeLimit};

/// One unit to compile for one target.
pub struct Order<'a> {
    pub input: Input<'a>,
    pub target: Target,
    /// The lanes that the unit's pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
    /// Goes with the unit from one target to the next.
    pub shared: &'a mut Shared,
    pub mark: Mark,
}

pub struct ShaderCompiler {
    runner: Runner,
    early_traits: Traits,
}

impl ShaderCompiler {
    pub fn new(options: Arc<Options>) -> Self {
        let schedule = Arc::new(Schedule::new(&options));
        Self { early_traits: shared::early_traits(&options), runner: Runner::new(options, schedule) }
    }

    pub fn schedule(&self) -> &Arc<Schedule> {
        &self.runner.schedule
    }

    #[cfg(test)]
    pub fn compile(&mut self, input: Input, target: Target) -> Compiled {
        let order = Order { input, target, subgroup_size: None, shared: &mut Shared::default(), mark: Mark::default() };
        self.compile_all(&mut [order]).remove(0).0
    }

    /// Compiles at most [`BATCH`](super::BATCH) units, and gives the CPU time of each too.
    pub fn compile_all(&mut self, orders: &mut [Order]) -> Vec<(Compiled, Duration)> {
        if orders.is_empty() {
            return Vec::new();
        }
        self.runner.start_batch();
        let mut seats = Vec::with_capacity(orders.len());
        let mut sources = Vec::with_capacity(orders.len());
        for order in orders.iter() {
            let job = Job { target: order.target, subgroup_size: order.subgroup_size };
            let seat = self.admit(job, seats.iter().copied().collect(), order.mark);
            match order.shared.find(job, &self.runner.options, self.early_traits) {
                Some(optimized) => optimized.restore(&mut self.runner, seat),
                None => sources.push((seat, Source::Shader(order.input))),
            }
            seats.push(seat);
        }

        let unread: Seats = sources.iter().map(|&(seat, _)| seat).collect();
        self.runner.run(Half::Front, unread, &sources);
        for (order, &seat) in orders.iter_mut().zip(&seats) {
            let is_new = unread.contains(seat) && self.runner.is_active(seat);
            if is_new && order.shared.is_wanted && matches!(order.target, Target::Amd(_)) {
                order.shared.kept.push(Optimized::new(&mut self.runner, seat));
            }
        }
        self.runner.run(Half::Back, seats.iter().copied().collect(), &[]);

        let finish = |(order, seat): (&Order, Seat)| {
            let (mut compiled, cpu_time) = self.finish(seat);
            if let (Target::Spirv, Some(words)) = (order.target, order.input.words()) {
                pass_through(&mut compiled, words, &self.runner.options);
            }
            (compiled, cpu_time)
        };
        orders.iter().zip(seats).map(finish).collect()
    }

    /// Optimizes all entry points of a SPIR-V module into one module.
    pub fn optimize_module(mut self, words: &[u32]) -> Compiled {
        let mut compiled = Compiled::without_records(self.optimize_entry_points(words));
        pass_through(&mut compiled, words, &self.runner.options);
        compiled
    }

    fn optimize_entry_points(&mut self, words: &[u32]) -> Result<Output> {
        let entries = spirv::entry_points(words)?;
        let mut output = Err(no_entry_point());
        for (index, entry) in entries.iter().enumerate() {
            self.runner.start_batch();
            let seat =
                self.admit(Job { target: Target::Spirv, subgroup_size: None }, Seats::default(), Mark::default());
            self.runner.function_mut(seat).insert(Share { is_first: index == 0, is_last: index + 1 == entries.len() });
            let alone = Seats::from_iter([seat]);
            self.runner.run(Half::Front, alone, &[(seat, Source::Shader(Input::Spirv(words, index)))]);
            self.runner.run(Half::Back, alone, &[]);
            let place = |error: Error| if entries.len() > 1 { error.at(&entry.name) } else { error };
            output = Ok(self.finish(seat).0.result.map_err(place)?);
        }
        output
    }

    fn admit(&mut self, job: Job, taken: Seats, mark: Mark) -> Seat {
        let time_limit = self.runner.options.timeout.map_or(TimeLimit::None, TimeLimit::Own);
        self.runner.admit(job, taken, Some(mark), time_limit)
    }

    fn finish(&mut self, seat: Seat) -> (Compiled, Duration) {
        let departure = self
            .runner
            .release(seat, |function| std::mem::take(&mut *function.get_mut::<Output>().expect("it has one")));
        (departure.books.close(departure.result, &self.runner.schedule), departure.cpu_time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{self, Code, Op};
    use crate::support::Functions;
    use crate::support::error::Status;

    #[test]
    fn a_panic_costs_one_unit_of_a_batch() {
        let parse = |op: &str| {
            let body = format!("%a:32 = builtin name=local_id\n%b:32 = {op} %a %a\nstore @0 0:32 %b space=shared");
            ir::text::parse(&format!("shadermill-ir 1\nvariable space=shared size=4\n{body}")).unwrap()
        };
        fn refuse_products(functions: Functions<Code>) {
            for code in functions {
                assert!(code.values().all(|value| code.op(value) != Op::Imul), "on purpose");
            }
        }
        let mut options = Options::default();
        options.extensions.add_pass("refuse_products", refuse_products);
        let mut compiler = ShaderCompiler::new(options.into());
        let sum = parse("iadd");
        let product = parse("imul");
        let expected = compiler.compile(Input::Ir(&sum.0, &sum.1), Target::GFX1030);

        for fails in [[false, true, false], [true, true, false], [false; 3]] {
            let mut shared = <[Shared; 3]>::default();
            let order = |(fails, shared)| {
                let (shader, function) = if fails { &product } else { &sum };
                let input = Input::Ir(shader, function);
                Order { input, target: Target::GFX1030, subgroup_size: None, shared, mark: Mark::default() }
            };
            let results = compiler.compile_all(&mut Vec::from_iter(fails.into_iter().zip(&mut shared).map(order)));
            for (fails, (compiled, _)) in fails.into_iter().zip(results) {
                if fails {
                    let error = compiled.result.unwrap_err();
                    assert!(error.status == Status::Internal && error.message.contains("on purpose"), "{error}");
                } else {
                    assert!(
                        compiled.passes.iter().map(|pass| pass.work).eq(expected.passes.iter().map(|pass| pass.work))
                    );
                    assert_eq!(compiled.result.unwrap().code, expected.result.as_ref().unwrap().code);
                }
            }
        }
    }
}
