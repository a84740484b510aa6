//! What a run is made from, in digests. They tell whether it may be resumed, and whether two shards belong together.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Shard;
use super::contents::SourceReader;
use super::fingerprint::Fingerprint;
use crate::back::Target;
use crate::corpus::discover::{Corpus, Format, Selection};
use crate::corpus::recipe::Recipe;
use crate::front::SourceOptions;
use crate::pipeline::Options;
use crate::run::identity;
use crate::run::row::users_columns;
use crate::run::stats::Column;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub shard: Option<Shard>,
    digests: Digests,
    /// Those that follow the built-in columns of `units`.
    #[serde(skip)]
    pub(super) unit_columns: Vec<Column>,
}

/// In hexadecimal, since many readers of JSON round large numbers. All but `files` and `build` are the same on each
/// machine with a copy of the corpus.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Digests {
    options: String,
    /// The inputs' names, sizes and variants.
    inputs: Fingerprint,
    /// What manifests say of the inputs, but for paths.
    manifests: String,
    /// The paths that manifests give.
    files: String,
    /// The contents of the inputs of all shards and of their headers. Only a shard has it.
    sources: Fingerprint,
    build: String,
}

/// What a manifest says of an input, in two digests.
#[derive(Clone, Copy)]
struct RecipeDigests {
    with_paths: u64,
    without_paths: u64,
}

impl RecipeDigests {
    fn new(recipe: &Recipe, format: Format) -> Self {
        let mut portable = recipe.clone();
        portable.source.include_paths.clear();
        portable.command.iter_mut().for_each(|command| command.manifest.clear());
        Self { with_paths: debug_digest(recipe), without_paths: debug_digest(&(portable, format)) }
    }
}

fn debug_digest(value: &impl std::fmt::Debug) -> u64 {
    xxh3_64(format!("{value:?}").as_bytes())
}

fn hexadecimal(digest: u64) -> String {
    format!("{digest:016x}")
}

impl Plan {
    /// `corpus` is that of all shards, and `selection` what it was found with.
    pub fn new(
        corpus: &Corpus,
        selection: &Selection,
        options: &Options,
        source: &SourceOptions,
        targets: &[Target],
    ) -> Self {
        let mut inputs = Fingerprint::default();
        let mut manifests = debug_digest(&Vec::from_iter(corpus.budgets.iter().map(|it| it.budget.to_string())));
        let mut files = 0;
        let mut recipes = FxHashMap::default();
        for input in &corpus.inputs {
            let pipeline = input.pipeline.as_ref().map_or(0, |pipeline| pipeline.hash);
            let digest = xxh3_64_with_seed(input.name.as_bytes(), input.size ^ pipeline);
            let digest = xxh3_64_with_seed(input.recipe.variant.as_bytes(), digest);
            inputs = inputs.plus(Fingerprint::of(&input.name, digest));
            // A manifest's `language` shows only in the format.
            let recipe = recipes.entry((&raw const *input.recipe, std::mem::discriminant(&input.format)));
            let recipe = *recipe.or_insert_with(|| RecipeDigests::new(&input.recipe, input.format));
            manifests = xxh3_64_with_seed(&recipe.without_paths.to_le_bytes(), manifests);
            files = xxh3_64_with_seed(&recipe.with_paths.to_le_bytes(), files);
        }
        let chosen = (selection.stage, &selection.entry, selection.language);
        let choices = (env!("CARGO_PKG_VERSION"), identity::of_options(options), source, targets, chosen);
        let digests = Digests {
            options: hexadecimal(debug_digest(&choices)),
            inputs,
            manifests: hexadecimal(manifests),
            files: hexadecimal(files),
            sources: Fingerprint::default(),
            build: hexadecimal(identity::of_build()),
        };
        Self { shard: None, digests, unit_columns: users_columns(options) }
    }

    /// That of a run which is neither resumed nor merged.
    pub fn for_one_start(options: &Options) -> Self {
        Self { unit_columns: users_columns(options), ..Self::default() }
    }

    /// Makes the drivers that compile a part of the options, with columns for the statistics that only they have.
    pub fn with_drivers(mut self, drivers: &serde_json::Value, columns: &[Column]) -> Self {
        if !drivers.is_null() {
            self.digests.options = hexadecimal(debug_digest(&(&self.digests.options, drivers.to_string())));
        }
        self.unit_columns.extend_from_slice(columns);
        self
    }

    /// A shard compiles only its share, so it reads all other sources too, to know the shards that it belongs with.
    pub fn make_shard(&mut self, shard: Shard, corpus: &Corpus, reader: &SourceReader) {
        self.shard = Some(shard);
        self.digests.sources = reader.digest_all(&corpus.inputs);
    }

    /// What the shards of one run have in common: eight digits for the options, and eight for the sources.
    pub(super) fn family(&self) -> String {
        let Digests { options, inputs, manifests, sources, .. } = &self.digests;
        let sources = [String::from(*inputs), manifests.clone(), String::from(*sources)].concat();
        format!("{:08x}{:08x}", xxh3_64(options.as_bytes()) as u32, xxh3_64(sources.as_bytes()) as u32)
    }

    pub(super) fn check_continues(&self, earlier: &Plan, corpus: &Corpus) -> Result<()> {
        let now = &self.digests;
        let before = &earlier.digests;
        ensure!(now.build == before.build, "it was not started by this build of `shadermill compile`");
        ensure!(self.shard == earlier.shard, "it was started with another --shard");
        ensure!(now.options == before.options, "it was started with other options");
        let names = || corpus.inputs.iter().map(|input| input.name.as_str());
        if now.inputs != before.inputs {
            match now.inputs.culprit(before.inputs, names()) {
                Some(name) => bail!("{name} is new or has changed"),
                None => bail!("its inputs are others, or have changed"),
            }
        }
        ensure!(now.manifests == before.manifests && now.files == before.files, "a manifest has changed");
        if now.sources != before.sources {
            match now.sources.culprit(before.sources, names()) {
                Some(name) => bail!("{name} or a header of it has changed"),
                None => bail!("its inputs or their headers have changed"),
            }
        }
        Ok(())
    }
}
