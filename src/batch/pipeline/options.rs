//! The choices that hold for a whole run.

use std::sync::Arc;
use std::time::Duration;

use crate::ir::Shader;
use crate::rules::RuleSet;
use crate::target::amd::{
    self,
    isa::{Generation, Machine},
};
use crate::target::x86;
use crate::work::Deadline;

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
    /// Passes and rules to leave out; see `Options::unknown_names`.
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
    /// Fills in `Compiled::snapshots`.
    pub snapshots: bool,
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

pub(super) fn has_waves_of(generation: Generation, lanes: u32) -> bool {
    lanes == 64 || lanes == 32 && generation.limits().wave32
}

impl Options {
    /// The passes that can be disabled.
    pub fn passes() -> impl Iterator<Item = &'static str> {
        crate::opt::PASSES.iter().copied().chain(["rules", "combine", "schedule"])
    }

    pub fn rule_set(&self) -> Arc<RuleSet> {
        self.rules.clone().unwrap_or_else(RuleSet::built_in)
    }

    /// The name of each combine, then of each rule.
    pub(super) fn rule_names(&self) -> Vec<Arc<str>> {
        amd::COMBINE_NAMES
            .iter()
            .copied()
            .map(Arc::from)
            .chain(self.rule_set().rules.iter().map(|rule| rule.name.as_str().into()))
            .collect()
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

    /// The names in `disabled` that nothing has.
    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        let is_known = |name: &str| {
            Self::passes().chain(x86::FUSION_NAMES.iter().copied()).any(|pass| pass == name)
                || self.rule_names().iter().any(|rule| **rule == *name)
        };
        self.disabled.iter().map(String::as_str).filter(move |name| !is_known(name))
    }
}
