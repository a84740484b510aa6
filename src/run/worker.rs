//! From an input to its rows and its code.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::link::Linker;
use super::product::Product;
use super::recovery::{Flight, Step};
use super::reuse::{Claim, Claimed, Reuse};
use super::row::Outcome;
use super::row::Row;
use super::store::write_code;
use crate::back::Target;
use crate::corpus::discover::Input;
use crate::corpus::load::Loader;
use crate::corpus::sources::Sources;
use crate::corpus::units::{Unit, UnitCompiler};
use crate::front::spirv::embedded_sources;
use crate::pipeline::{BATCH, Compiled, Options, Shared};

/// One thread's tools.
pub struct Worker {
    loader: Loader,
    linker: Linker,
    compiler: UnitCompiler,
    options: Arc<Options>,
    targets: Vec<Target>,
    /// The run that code is written to, if any.
    run: Option<PathBuf>,
    reuse: Option<Arc<Reuse>>,
}

impl Worker {
    pub fn new(loader: Loader, options: &Arc<Options>, targets: &[Target], run: Option<PathBuf>) -> Self {
        Worker {
            loader: loader.for_compiler(options),
            linker: Linker::new(options),
            compiler: UnitCompiler::new(options.clone()),
            options: options.clone(),
            targets: targets.to_vec(),
            run,
            reuse: None,
        }
    }

    pub fn reusing(mut self, reuse: Option<Arc<Reuse>>) -> Self {
        self.linker.reuse.clone_from(&reuse);
        Self { reuse, ..self }
    }

    /// Gives each unit one row for each of the targets that takes it, in their order.
    pub fn compile<'a>(&mut self, input: &'a Input) -> Result<Outcome<'a>> {
        Ok(self.compile_all(std::slice::from_ref(input))?.remove(0))
    }

    pub fn compile_all<'a>(&mut self, batch: &'a [Input]) -> Result<Vec<Outcome<'a>>> {
        self.compile_in_flight(&Vec::from_iter(batch.iter().map(|input| (input, Flight::default()))))
    }

    /// The same, without the steps that are known to crash.
    pub fn compile_in_flight<'a>(&mut self, batch: &[(&'a Input, Flight)]) -> Result<Vec<Outcome<'a>>> {
        let mut loaded = Vec::with_capacity(batch.len());
        let mut outcomes = Vec::with_capacity(batch.len());
        for (input, flight) in batch {
            loaded.push(flight.load(&mut self.loader, input));
            let includes = self.loader.includes().to_vec();
            let digest = self.loader.digest.take();
            outcomes.push(Outcome { rows: Vec::new(), includes, digest, embedded: Vec::new() });
        }
        let mut tasks = Vec::with_capacity(BATCH);
        for (index, ((input, flight), modules)) in batch.iter().zip(&loaded).enumerate() {
            self.linker.is_paused = flight.enter(Step::Link).is_err();
            let mut first_row = 0;
            for unit in self.linker.units(input, modules) {
                let targets = unit.targets(&self.targets);
                let shared = Shared::default();
                let rows = first_row..first_row + targets.len();
                first_row = rows.end;
                tasks.push(Task { index, input, flight, unit, targets, rows, shared, products: Vec::new() });
                if tasks.len() == BATCH {
                    self.finish(&mut tasks, &mut outcomes)?;
                }
            }
        }
        self.finish(&mut tasks, &mut outcomes)?;
        Ok(outcomes)
    }

    /// Turns the tasks into rows and code.
    fn finish<'a>(&mut self, tasks: &mut Vec<Task<'a, '_>>, outcomes: &mut [Outcome<'a>]) -> Result<()> {
        let reuse = self.reuse.clone();
        let mut own = Vec::with_capacity(tasks.len());
        let mut copies = Vec::new();
        for task in tasks.iter_mut() {
            match reuse.as_ref().map_or(Ok(None), |reuse| reuse.try_claim(task.input, &task.unit)) {
                Ok(claim) => own.push((task, claim)),
                Err(Claimed) => copies.push(task),
            }
        }
        self.produce(own);
        for task in copies {
            let claim = reuse.as_ref().and_then(|reuse| reuse.claim(task.input, &task.unit));
            self.produce(vec![(task, claim)]);
        }
        for Task { index, input, flight, unit, targets, rows, products, .. } in tasks.drain(..) {
            for ((target, row), mut product) in targets.into_iter().zip(rows).zip(products) {
                if let Some((run, output)) = self.run.as_ref().zip(product.compiled.result.as_mut().ok()) {
                    _ = flight.enter(Step::Row(row));
                    let embedded = &mut outcomes[index].embedded;
                    if !input.format.has_text() && !output.files.is_empty() && embedded.is_empty() {
                        *embedded = embedded_sources(unit.as_spirv().unwrap_or_default());
                    }
                    if output.assembly.is_some() {
                        Sources::new(input, &unit, &output.files).interleave(output);
                    }
                    write_code(run, &input.name, &unit, target, &product)?;
                }
                outcomes[index].rows.push(Row::new(&input.name, &unit, target, product, &self.options));
            }
        }
        Ok(())
    }

    /// Compiles all tasks for their first target, then for their second. What targets share counts in the first's time.
    fn produce(&mut self, mut tasks: Vec<(&mut Task, Option<Claim>)>) {
        while let Some(round) = tasks.first().map(|(task, _)| task.products.len()) {
            let mut orders = Vec::with_capacity(tasks.len());
            let mut waiting = Vec::with_capacity(tasks.len());
            for (Task { input, flight, unit, targets, rows, shared, products, .. }, claim) in &mut tasks {
                let target = targets[round];
                // What a driver makes depends on more than we can tell, so it is never reused.
                let claim = claim.as_ref().filter(|_| !target.is_driver());
                shared.expect(&targets[round + 1..]);
                let mark = match flight.enter(Step::Row(rows.start + round)) {
                    Err(error) => Err(Product::new(Compiled::failed(error), target, None)),
                    Ok(mark) => claim.and_then(|claim| claim.load(target)).map_or(Ok(mark), Err),
                };
                match mark.map(|mark| unit.order(target, shared, mark)) {
                    Err(product) => products.push(product),
                    Ok(Some(order)) => {
                        orders.push(order);
                        waiting.push((products, claim, target));
                    }
                    Ok(None) => {
                        self.compiler.file.clone_from(&input.name);
                        let (compiled, cpu_time) = self.compiler.compile(unit, target);
                        products.push(stored(claim, compiled, target, cpu_time));
                    }
                }
            }
            for ((compiled, cpu_time), (products, claim, target)) in self.compiler.compile_all(&mut orders).zip(waiting)
            {
                products.push(stored(claim, compiled, target, Some(cpu_time)));
            }
            tasks.retain(|(task, _)| task.products.len() < task.targets.len());
        }
    }
}

/// One unit, and what it has come to for each of its targets so far.
struct Task<'a, 'b> {
    /// The input's place in its batch.
    index: usize,
    input: &'a Input,
    flight: &'b Flight<'b>,
    unit: Unit<'b>,
    targets: Vec<Target>,
    /// Counted within the input.
    rows: Range<usize>,
    shared: Shared,
    products: Vec<Product>,
}

fn stored(claim: Option<&Claim>, compiled: Compiled, target: Target, cpu_time: Option<Duration>) -> Product {
    let product = Product::new(compiled, target, cpu_time);
    claim.iter().for_each(|claim| claim.store(target, &product));
    product
}
