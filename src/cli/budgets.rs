//! Checks a manifest's budgets for mistakes, before anything is compiled.

use anyhow::{Result, bail, ensure};

use crate::corpus::budget::{ListedBudget, Relation};
use crate::driver::OWN_PREFIX;
use crate::pipeline::Options;
use crate::run::row::users_columns;
use crate::run::stats::UNITS;
use crate::run::stats::schema::Better;

pub fn check(budgets: &[ListedBudget], options: &Options) -> Result<()> {
    if budgets.is_empty() {
        return Ok(());
    }
    let mut measures = [UNITS.columns(), users_columns(options)].concat();
    measures.retain(|column| column.better.is_some());
    for ListedBudget { budget, place, idle_glob } in budgets {
        if let Some(glob) = idle_glob {
            bail!("{place}: `{glob}` in this budget matches none of the manifest's shaders");
        }
        let name = budget.measure.to_lowercase();
        let Some(measure) = measures.iter().find(|column| column.name == name) else {
            let is_known =
                ["inst", "work"].contains(&name.as_str()) || name.starts_with("work.") || name.starts_with(OWN_PREFIX);
            let names = Vec::from_iter(measures.iter().map(|column| column.name.as_str()));
            ensure!(is_known, "{place}: no measure is named `{name}`; the measures are {}", names.join(", "));
            continue;
        };
        let is_ceiling = matches!(budget.relation, Relation::AtMost | Relation::Below);
        if let Some(better) = measure.better.filter(|&better| is_ceiling == (better == Better::Higher)) {
            eprintln!(
                "warning: {place}: {} is better for {name}, so this budget fails the best shaders",
                better.name()
            );
        }
    }
    Ok(())
}
