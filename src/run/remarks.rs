//! What there is to say about a unit besides its result.

use crate::corpus::units::Unit;
use crate::pipeline::{Compiled, Options};

#[derive(Clone, Default)]
pub struct Remarks {
    pub warnings: Vec<String>,
    /// The ids of `--specialize` that the unit has. One that could not be read may have them all.
    pub specialized: Vec<u32>,
    /// Those that have their default values, with spaces between them.
    pub open_constants: String,
}

impl Remarks {
    pub fn of(unit: &Unit, compiled: Option<&Compiled>, options: &Options) -> Self {
        let mut warnings = unit.warnings.to_vec();
        warnings.extend(compiled.and_then(Compiled::warning));
        let mut specialized = Vec::from_iter(options.specialization.iter().map(|&(id, _)| id));
        let mut open = Vec::new();
        if let Some(own) = unit.constants() {
            specialized.retain(|&id| own.iter().any(|constant| constant.id == Some(id)));
            let is_set = |id: u32| specialized.contains(&id);
            open.extend(own.iter().filter(|constant| !constant.id.is_some_and(is_set)).map(ToString::to_string));
        }
        Self { warnings, specialized, open_constants: open.join(" ") }
    }
}
