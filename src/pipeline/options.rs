//! The choices that hold for a whole run.

use std::sync::Arc;
use std::time::Duration;

use super::Extensions;
use crate::back::amd;
use crate::back::amd::isa::{Generation, Machine};
use crate::back::x86;
use crate::ir::Shader;
use crate::rules::{Rewriting, RuleSet};
use crate::support::work::Deadline;

/// How to compile.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-O0`.
    pub unoptimized: bool,
    pub exact_float: bool,
    /// Leaves debug information out of SPIR-V.
    pub strip: bool,
    /// Validates the IR after every pass.
    pub validate: bool,
    pub specialization: Vec<(u32, String)>,
    pub extensions: Extensions,
    /// Passes, rules and combines to leave out.
    pub disabled: Vec<String>,
    /// The user's rules and then the built-in ones, if the user has any.
    pub rules: Option<Arc<RuleSet>>,
    /// 32 or 64, in place of the target's own choice, where it has both.
    pub wave_size: Option<u8>,
    pub cpu: x86::Cpu,
    /// The one function of a module that the assembly and the snapshots show.
    pub function: Option<String>,
    /// Fills in `Output::assembly`.
    pub assembly: bool,
    /// Fills in `Output::binary`.
    pub binary: bool,
    /// Fills in `LoopRecord::description`.
    pub describe_loops: bool,
    /// Fills in `Compiled::snapshots`: the IR as it was read and as it was optimized, and what each pass of the back end left.
    pub snapshots: bool,
    /// Adds snapshots from within the optimizer's rounds.
    pub watch: Watch,
    /// Fills in `Compiled::values`.
    pub values: bool,
    /// Leaves a back end's own IR out of the snapshots, since printing it is slow.
    pub ir_snapshots_only: bool,
    /// Stops after the front end, with an empty `Output`.
    pub front_end_only: bool,
    /// Stops after the optimizer, which then assumes no wave size.
    pub analysis_only: bool,
    /// Whether the stages of a program are optimized together.
    pub link: bool,
    /// Fills in `Output::peaks`.
    pub pressure: bool,
    /// How long one unit may take for one target, by the wall clock.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Watch {
    #[default]
    Nothing,
    /// One snapshot: that of the last round in which this pass acts.
    Pass(String),
    /// One for each time that any pass acts.
    All,
}

pub(super) fn has_waves_of(generation: Generation, lanes: u32) -> bool {
    lanes == 64 || lanes == 32 && generation.limits().wave32
}

impl Options {
    pub fn rule_set(&self) -> Arc<RuleSet> {
        self.rules.clone().unwrap_or_else(RuleSet::built_in)
    }

    pub(super) fn rewriting(&self) -> Rewriting {
        Rewriting::new(!self.unoptimized, self.runs("rules").then(|| self.rule_set()), &self.disabled)
    }

    /// A subgroup size that the unit's pipeline requires holds over `--wave`, since the shader may count on it.
    pub(super) fn machine(&self, generation: Generation, shader: &Shader, required: Option<u32>) -> Machine {
        let asked = required.or(self.wave_size.map(u32::from));
        let asked = asked.filter(|&lanes| has_waves_of(generation, lanes)).map(|lanes| lanes as u8);
        Machine { generation, wave_size: asked.unwrap_or_else(|| amd::wave_size(generation, shader)) }
    }

    /// For a unit that starts now.
    pub fn deadline(&self) -> Option<Deadline> {
        self.timeout.map(Deadline::after)
    }

    pub fn runs(&self, pass: &str) -> bool {
        !self.unoptimized && !self.disabled.iter().any(|name| name == pass)
    }
}
