//! The arguments of the commands that leave a run, and what `run.json` says of them.

use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::json;

use super::drivers::DriverTargets;
use super::inputs::{CorpusArgs, SourceArgs};
use super::options::CompilerArgs;
use super::summary::Summary;
use crate::back::Target;
use crate::corpus::budget::ListedBudget;
use crate::corpus::discover::Corpus;
use crate::run::store::{Destination, FORMAT_VERSION};

#[derive(clap::Args)]
pub struct RunArgs {
    /// What to compile for; may be repeated. radv-gfx1030 and the like use Mesa's RADV, and `driver` this machine's
    /// Vulkan driver [default: gfx1030 for shaders, x86-64 for modules]
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',', long_help = targets_help())]
    pub targets: Vec<Target>,
    /// The folder to leave the run in
    #[arg(short, long, value_name = "RUN", default_value = "run")]
    pub output: PathBuf,
    /// A name for the run in reports and dashboards, such as a commit's
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    /// Replace the run that is there
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub corpus: CorpusArgs,
    #[command(flatten)]
    pub compiler: CompilerArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

impl RunArgs {
    pub fn destination<'a>(&'a self, corpus: &'a Corpus) -> Destination<'a> {
        let other_inputs = [self.compiler.rules.clone(), self.source.options().include_paths].concat();
        Destination { folder: &self.output, corpus, other_inputs }
    }

    pub fn distinct_targets(&self) -> Vec<Target> {
        let mut targets = self.targets.clone();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    pub fn manifest(
        &self,
        budgets: &[ListedBudget],
        targets: &[Target],
        drivers: &DriverTargets,
        summary: &Summary,
        seconds: f64,
    ) -> serde_json::Value {
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let source = self.source.options();
        let mut options = json!(self.compiler);
        options["include_paths"] = json!(paths(&source.include_paths));
        options["defines"] = json!(source.defines);
        options["target_env"] = json!(source.environment.map(|environment| environment.name()));
        options["embed_source"] = json!(source.embed_source);
        options["unchecked_indices"] = json!(source.unchecked_indices);
        options["hlsl_compiler"] = json!(source.hlsl_compiler);
        options["both_ways"] = json!(source.both_ways);
        json!({
            "format_version": FORMAT_VERSION,
            "tool_version": env!("CARGO_PKG_VERSION"),
            "label": self.label,
            "inputs": paths(&self.corpus.inputs),
            "root": self.corpus.root.display().to_string(),
            "targets": targets.iter().map(|target| target.name()).collect::<Vec<_>>(),
            "drivers": drivers.summaries,
            "options": options,
            "budgets": budgets.iter().map(|listed| listed.budget.to_string()).collect::<Vec<_>>(),
            "emit": [],
            "cache": !self.source.no_cache,
            "machine": { "os": std::env::consts::OS, "arch": std::env::consts::ARCH, "threads": rayon::current_num_threads() },
            "finished_unix_time": SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
            "wall_seconds": seconds,
            "units": summary.total(),
            "units_ok": summary.ok,
            "units_failed": summary.failures_by_status(),
            "units_reused": 0,
        })
    }
}

/// The long help of `-t`, with every name that it takes.
fn targets_help() -> String {
    let mut help =
        "What to compile for; may be repeated [default: gfx1030 for shaders, x86-64 for modules]\n\n".to_owned();
    for (target, aliases) in Target::OWN {
        help += format!("{:<9}{}", target.name(), aliases.join(", ")).trim_end();
        help += "\n";
    }
    help + "\nradv- before an AMD target uses Mesa's RADV, and `driver` this machine's Vulkan driver"
}
