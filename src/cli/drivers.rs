//! The drivers among a command's targets.

use anyhow::Result;
use serde_json::Value;

use crate::back::Target;
use crate::driver::{Purpose, find};
use crate::run::stats::Column;
use crate::run::stats::schema::{Better, Kind};

#[derive(Default)]
pub struct DriverTargets {
    /// What `run.json` says of each, by the name of its target. Null if there is none.
    pub summaries: Value,
    pub columns: Vec<Column>,
}

impl DriverTargets {
    /// Fails with what to install if one is missing.
    pub fn find(targets: &[Target]) -> Result<Self> {
        let mut all = Self::default();
        for &target in targets.iter().filter(|target| target.is_driver()) {
            let found = find(target, Purpose::Figures)?;
            all.summaries[target.name()] = found.summary();
            for (name, meaning) in found.own_columns() {
                // Most count a cost.
                let is_gain = ["occupancy", "waves", "vopd"].iter().any(|word| name.contains(word));
                let better = if is_gain { Better::Higher } else { Better::Lower };
                if all.columns.iter().all(|column| column.name != name) {
                    all.columns.push(Column::measure(&name, Kind::Int64, "count", better, meaning));
                }
            }
        }
        Ok(all)
    }
}
