//! What a change may be blamed on.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::delta::{Delta, number};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The shader itself is another.
    Input,
    /// A rule, a combine or a pass of the optimizer fired more or less often.
    Firings,
    /// The first pass after which the program has another size. All later ones follow from it.
    Size,
}

#[derive(Clone, Serialize)]
pub struct Culprit {
    pub kind: Evidence,
    #[serde(serialize_with = "text")]
    pub name: Arc<str>,
    /// One of the runs has it disabled, and the other not.
    #[serde(skip)]
    pub is_switched: bool,
}

fn text<S: Serializer>(name: &Arc<str>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(name)
}

/// A culprit's record for one measure, over the shaders in which it differs.
#[derive(Serialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub culprit: Culprit,
    pub helped: usize,
    pub hurt: usize,
    /// Its firings or sizes.
    #[serde(flatten)]
    pub delta: Delta,
    /// The measure's.
    #[serde(serialize_with = "number")]
    pub change: f64,
}
