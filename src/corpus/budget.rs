//! The syntax of a budget, which a manifest or `report --fail-on` gives.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use globset::Glob;

/// A bound on a measure in each shader whose file matches: `ui/**:vgprs<=64`.
#[derive(Clone, Debug)]
pub struct Budget {
    /// All files, if there is none.
    pub files: Option<Glob>,
    pub measure: String,
    pub relation: Relation,
    pub bound: f64,
    /// It passes over the shaders that failed in the baseline too, if it has others to check.
    pub excuses_old_failures: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    AtMost,
    AtLeast,
    Below,
    Above,
}

impl Relation {
    const ALL: [Self; 4] = [Self::AtMost, Self::AtLeast, Self::Below, Self::Above];

    pub fn symbol(self) -> &'static str {
        ["<=", ">=", "<", ">"][self as usize]
    }

    pub fn holds(self, value: f64, bound: f64) -> bool {
        [value <= bound, value >= bound, value < bound, value > bound][self as usize]
    }
}

impl FromStr for Budget {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (files, rule) = text.rsplit_once(':').map_or((None, text), |(files, rule)| (Some(files), rule));
        // A budget is on any shader as it is.
        let files = files.filter(|&files| files != "any").map(|files| Glob::new(files.trim_start_matches("./")));
        let parse = |relation: Relation| {
            let (measure, bound) = rule.split_once(relation.symbol())?;
            Some((
                measure.trim().to_owned(),
                relation,
                bound.trim().parse().ok().filter(|bound: &f64| bound.is_finite())?,
            ))
        };
        let parsed = Relation::ALL.into_iter().find_map(parse);
        let (measure, relation, bound) =
            parsed.context("expected a budget such as 'vgprs<=64' or 'ui/**:vgprs<=64'")?;
        Ok(Self { files: files.transpose()?, measure, relation, bound, excuses_old_failures: false })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(files) = &self.files {
            write!(f, "{files}:")?;
        }
        write!(f, "{}{}{}", self.measure, self.relation.symbol(), self.bound)
    }
}
