//! What there is to say about a unit besides its result.

use crate::corpus::units::Unit;
use crate::pipeline::{Compiled, Options};

#[derive(Clone, Default)]
pub struct Remarks {
    pub warnings: Vec<String>,
    /// The ids of `--specialize` that the unit has. One that could not be read may have them all.
    pub specialized: Vec<u32>,
}

impl Remarks {
    pub fn of(unit: &Unit, compiled: Option<&Compiled>, options: &Options) -> Self {
        let mut warnings = unit.warnings.to_vec();
        warnings.extend(compiled.and_then(Compiled::warning));
        let mut specialized = Vec::from_iter(options.specialization.iter().map(|&(id, _)| id));
        if !specialized.is_empty()
            && let Some(own) = unit.constant_ids()
        {
            specialized.retain(|id| own.contains(id));
        }
        Self { warnings, specialized }
    }
}
