//! Compiles files and folders, and gives the tables of a run in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::{Error, Options, Pipeline, Target};
use crate::corpus::discover::{Selection, discover};
use crate::corpus::load::Loader;
use crate::front::SourceOptions;
use crate::run::row::users_columns;
use crate::run::store::Tables;
use crate::run::store::is_run;
use crate::run::threads::{for_each_batch, threads};
use crate::run::worker::Worker;

/// A table is cut into batches of about this many rows.
const ROWS_PER_BATCH: usize = 64 << 10;

impl Pipeline {
    /// Compiles files, folders and manifests on every core, as `shadermill compile` does, and writes nothing.
    ///
    /// It gives each of a run's tables by its name, in at least one batch. A shader that fails is a row of `units`.
    /// Without any target, shaders go to gfx1030 and modules to x86-64.
    ///
    /// No process is started but a manifest's command. So glslang and naga run in this one, without their limits on time
    /// and memory, and a crash in them is the program's. Use the command line for sources that you don't trust.
    ///
    /// ```
    /// use shadermill::{Options, Pipeline, Target};
    ///
    /// let tables = Pipeline::standard().compile_corpus(&["tests/modules/guest.wat"], &[Target::X86_64], &Options::default())?;
    /// assert_eq!(tables["units"][0].num_rows(), 1);
    /// # Ok::<(), shadermill::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an input is missing, a manifest has a mistake, or there is no shader at all.
    pub fn compile_corpus(
        &self,
        inputs: &[impl AsRef<Path>],
        targets: &[Target],
        options: &Options,
    ) -> Result<BTreeMap<&'static str, Vec<RecordBatch>>, Error> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.as_ref().to_owned()));
        let compile = || threads(0).build()?.install(|| self.tables(&inputs, targets, options));
        compile().map_err(|error| Error(crate::support::error::Error::invalid(format!("{error:#}"))))
    }

    fn tables(
        &self,
        inputs: &[PathBuf],
        targets: &[Target],
        given: &Options,
    ) -> anyhow::Result<BTreeMap<&'static str, Vec<RecordBatch>>> {
        let selection = Selection { include_paths: given.include_paths.clone(), ..Selection::default() };
        let corpus = discover(inputs, given.root.as_deref().unwrap_or(Path::new(".")), &selection, is_run)?;
        let defines =
            given.defines.iter().map(|define| crate::front::glsl::parse_define(define).map_err(anyhow::Error::msg));
        let defines = defines.collect::<anyhow::Result<_>>()?;
        let source = SourceOptions { include_paths: given.include_paths.clone(), defines, ..SourceOptions::default() };
        let options = Arc::new(crate::pipeline::Options {
            extensions: self.0.clone(),
            values: given.values,
            assembly: false,
            binary: false,
            ..given.of_pipeline()
        });
        let mut targets = Vec::from_iter(targets.iter().map(|target| target.0));
        targets.sort_unstable();
        targets.dedup();

        let mut tables = Tables::new(&users_columns(&options))?;
        let mut batches = BTreeMap::<_, Vec<RecordBatch>>::new();
        let worker = || Worker::new(Loader::new(&source, false), &options, &targets, None);
        for_each_batch(&corpus.inputs, worker, Worker::compile_all, |_, outcomes| {
            outcomes.iter().flat_map(|outcome| &outcome.rows).for_each(|row| tables.push(row));
            for (name, batch) in tables.take_batches(ROWS_PER_BATCH)? {
                batches.entry(name).or_default().push(batch.unpack()?);
            }
            Ok(())
        })?;
        for (name, batch) in tables.take_batches(0)? {
            batches.entry(name).or_default().push(batch.unpack()?);
        }
        Ok(batches)
    }
}
