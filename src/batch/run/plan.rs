//! What a run is made from, in digests. They tell whether it may be resumed, and whether two shards belong together.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Shard;
use crate::batch::discover::{Corpus, Selection};
use crate::batch::identity;
use crate::batch::pipeline::Options;
use crate::front::glsl;
use crate::target::Target;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub shard: Option<Shard>,
    digests: Digests,
}

/// In hexadecimal, since many readers of JSON round large numbers.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Digests {
    /// The options, and the inputs' names and sizes. Both are the same on each machine with a copy of the corpus.
    options: String,
    inputs: String,
    /// When the inputs were last written, and what manifests say of them.
    files: String,
    build: String,
}

impl Plan {
    /// `corpus` is that of all shards, and `selection` what it was found with.
    pub fn new(
        corpus: &Corpus,
        selection: &Selection,
        shard: Option<Shard>,
        options: &Options,
        source: &glsl::Options,
        targets: &[Target],
    ) -> Self {
        let (mut inputs, mut files, mut recipes) = (0, corpus.modified, FxHashMap::default());
        for input in &corpus.inputs {
            let pipeline = input.pipeline.as_ref().map_or(0, |pipeline| pipeline.hash);
            inputs = xxh3_64_with_seed(input.name.as_bytes(), inputs ^ input.size ^ pipeline);
            inputs = xxh3_64_with_seed(input.recipe.variant.as_bytes(), inputs);
            let recipe = recipes.entry(&raw const *input.recipe);
            let recipe = recipe.or_insert_with(|| xxh3_64(format!("{:?}", input.recipe).as_bytes()));
            files = xxh3_64_with_seed(&recipe.to_le_bytes(), files);
        }
        let chosen = (selection.stage, &selection.entry, selection.language);
        let choices = (env!("CARGO_PKG_VERSION"), identity::of_options(options), source, targets, chosen);
        let [options, inputs, files, build] =
            [xxh3_64(format!("{choices:?}").as_bytes()), inputs, files, identity::of_build()]
                .map(|digest| format!("{digest:016x}"));
        Self { shard, digests: Digests { options, inputs, files, build } }
    }

    /// What the shards of one run have in common.
    pub(super) fn family(&self) -> u32 {
        xxh3_64([&self.digests.options[..], &self.digests.inputs].concat().as_bytes()) as u32
    }

    pub(super) fn check_continues(&self, earlier: &Plan) -> Result<()> {
        let (now, before) = (&self.digests, &earlier.digests);
        ensure!(now.build == before.build, "it was not started by this build of `shadermill compile`");
        ensure!(self.shard == earlier.shard, "it was started with another --shard");
        ensure!(now.options == before.options, "it was started with other options");
        ensure!(now.inputs == before.inputs && now.files == before.files, "its inputs are others, or have changed");
        Ok(())
    }
}
