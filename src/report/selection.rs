//! The shaders of one side that a comparison is about, and the names by which they are paired.

use super::input::{Failure, Origin, Side};
use super::key::{Key, agree};

/// The rows of one side that a comparison is about.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub side: &'a Side,
    pub target: &'a str,
}

impl<'a> Selection<'a> {
    /// A failure that does not know its stage may be of any.
    pub fn failures(self, stage: Option<&str>) -> Vec<&'a Failure> {
        let has_stage = |key: &Key| key.stage.is_empty() || stage.is_none_or(|stage| key.has_stage(stage));
        let is_selected = |failure: &&Failure| agree(&failure.key.target, self.target) && has_stage(&failure.key);
        self.side.failures.iter().filter(is_selected).collect()
    }
}

/// The most that two kinds of input both say about a shader.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Whole,
    FileAndStage,
    /// An archive's path differs from machine to machine, and a pipeline's hash does not.
    PipelineAndStage,
}

impl Naming {
    pub fn between(before: &Side, after: &Side) -> Self {
        match (&before.source, &after.source) {
            (Origin::Run(_), Origin::Run(_)) => Self::Whole,
            (Origin::Fossilize, _) | (_, Origin::Fossilize) => Self::PipelineAndStage,
            _ => Self::FileAndStage,
        }
    }

    pub fn owner(self, key: &Key) -> &str {
        if self == Self::PipelineAndStage && !key.variant.is_empty() { &key.variant } else { &key.file }
    }

    pub fn name(self, key: &Key) -> Name<'_> {
        match self {
            Self::Whole => [&key.file, &key.variant, &key.entry, &key.stage, &key.item],
            _ => [self.owner(key), "", "", &key.stage, ""],
        }
    }
}

pub type Name<'a> = [&'a str; 5];
