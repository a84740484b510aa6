//! What names a shader, in a run and in other tools' output.

use crate::support::printable;
use std::fmt;

use serde::Serialize;

/// What an input does not say is empty.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Key {
    pub file: String,
    pub variant: String,
    pub entry: String,
    pub stage: String,
    pub target: String,
    /// The rest of the key in a table other than `units`, such as a function's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub item: String,
}

impl Key {
    /// In the order of `UNIT_KEY`.
    pub fn unit(&self) -> [&str; 5] {
        [&self.file, &self.variant, &self.entry, &self.stage, &self.target]
    }

    /// Whether two keys of one file agree in all that both say, whatever their targets.
    pub fn may_be(&self, other: &Key) -> bool {
        agree(&self.variant, &other.variant) && agree(&self.entry, &other.entry) && agree(&self.stage, &other.stage)
    }

    /// `FS` finds `fragment`, and `FS SIMD8` too.
    pub fn has_stage(&self, wanted: &str) -> bool {
        let wanted = common_stage(wanted);
        let first_word = self.stage.split(' ').next().unwrap_or_default();
        common_stage(&self.stage) == wanted || common_stage(first_word) == wanted
    }
}

/// `FILE VARIANT ENTRY STAGE ITEM`, without what is empty or usual.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = if self.entry == "main" { "" } else { &self.entry };
        let parts = [&self.file, &self.variant, entry, &self.stage, &self.item];
        f.pad(&printable(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")))
    }
}

/// Whether two parts of keys are equal, or one is not known.
pub fn agree(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

/// A run's name for what Mesa's drivers call `VS`, `VERT`, `MESA_SHADER_VERTEX` or `Vertex Shader`.
pub fn common_stage(stage: &str) -> String {
    let lower = stage.trim().to_lowercase().replace(' ', "_");
    match lower.trim_start_matches("mesa_shader_").trim_end_matches("_shader") {
        "vs" | "vert" => "vertex",
        "fs" | "ps" | "frag" => "fragment",
        "cs" | "comp" => "compute",
        "gs" | "geom" => "geometry",
        "tcs" | "tess_ctrl" => "tessellation_control",
        "tes" | "tess_eval" => "tessellation_evaluation",
        other => other,
    }
    .to_owned()
}
