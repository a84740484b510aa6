//! From an input to its rows and its code.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::discover::Input;
use super::link::Linker;
use super::load::{self, Loader};
use super::pipeline::{Compiled, Options, Shared};
use super::recovery::{Flight, Step};
use super::reuse::Reuse;
use super::run::{Product, Row, write_code};
use super::sources::Sources;
use super::units::UnitCompiler;
use crate::target::Target;

/// What one input came to.
pub struct Outcome<'a> {
    pub rows: Vec<Row<'a>>,
    /// Where `#include` looked.
    pub includes: Vec<PathBuf>,
}

/// One thread's tools.
pub struct Worker {
    loader: Loader,
    linker: Linker,
    compiler: UnitCompiler,
    targets: Vec<Target>,
    /// The run that code is written to, if any.
    run: Option<PathBuf>,
    reuse: Option<Arc<Reuse>>,
}

impl Worker {
    pub fn new(mut loader: Loader, options: &Arc<Options>, targets: &[Target], run: Option<PathBuf>) -> Self {
        let (linker, compiler) = (Linker::new(options), UnitCompiler::new(options.clone()));
        loader.set_timeout(options.timeout);
        Worker { loader, linker, compiler, targets: targets.to_vec(), run, reuse: None }
    }

    pub fn reusing(mut self, reuse: Option<Arc<Reuse>>) -> Self {
        self.linker.reuse.clone_from(&reuse);
        Self { reuse, ..self }
    }

    /// Gives each unit one row for each of the targets that takes it, in their order.
    pub fn compile<'a>(&mut self, input: &'a Input) -> Result<Outcome<'a>> {
        self.compile_in_flight(input, &Flight::default())
    }

    pub fn compile_all<'a>(&mut self, batch: &'a [Input]) -> Result<Vec<Outcome<'a>>> {
        batch.iter().map(|input| self.compile(input)).collect()
    }

    /// The same, without the steps that are known to crash.
    pub fn compile_in_flight<'a>(&mut self, input: &'a Input, flight: &Flight) -> Result<Outcome<'a>> {
        let mut rows = Vec::new();
        self.compiler.file.clone_from(&input.name);
        let loads = flight.enter(Step::Load);
        let modules = match &loads {
            Ok(()) => self.loader.load(input),
            Err(error) => vec![load::failed(input, error.clone().at(&input.name))],
        };
        self.linker.is_paused = flight.enter(Step::Link).is_err();
        for unit in self.linker.units(input, &modules) {
            let (targets, mut shared) = (unit.targets(&self.targets), Shared::default());
            let claim = self.reuse.as_ref().and_then(|reuse| reuse.claim(input, &unit));
            for (index, &target) in targets.iter().enumerate() {
                let mut product = match flight.enter(Step::Row(rows.len())) {
                    Err(error) => Product::new(Compiled::failed(error), target, None),
                    Ok(()) if let Some(product) = claim.as_ref().and_then(|claim| claim.load(target)) => product,
                    Ok(()) => {
                        // What targets share counts in the time of the first.
                        shared.expect(&targets[index + 1..]);
                        let (compiled, cpu_time) = self.compiler.compile_sharing(&unit, target, &mut shared);
                        let product = Product::new(compiled, target, cpu_time);
                        claim.iter().for_each(|claim| claim.store(target, &product));
                        product
                    }
                };
                if let Some((run, output)) = self.run.as_ref().zip(product.compiled.result.as_mut().ok()) {
                    if output.assembly.is_some() {
                        Sources::new(input, &unit, output).interleave(output);
                    }
                    write_code(run, &input.name, &unit, target, &product)?;
                }
                rows.push(Row::new(&input.name, &unit, target, product));
            }
        }
        drop(modules);
        Ok(Outcome { rows, includes: loads.map_or(Vec::new(), |()| self.loader.includes().to_vec()) })
    }
}
