//! Back ends, and what they hand back.

pub mod amd;
pub mod spirv;
pub mod x86;

use std::str::FromStr;

use crate::ir::{Form, Location};
use amd::isa::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Amd(Generation),
    Spirv,
    X86(x86::Width),
}

impl Target {
    pub const GFX1030: Target = Target::Amd(Generation::Gfx1030);
    pub const X86_64: Target = Target::X86(x86::Width::Bits64);

    /// Each target, with Mesa's names for its chips.
    pub const ALL: &[(Target, &[&str])] = &[
        (Self::Amd(Generation::Gfx600), &["tahiti"]),
        (Self::Amd(Generation::Gfx700), &["kaveri", "bonaire"]),
        (Self::Amd(Generation::Gfx803), &["polaris10", "polaris11", "polaris12", "fiji", "vegam"]),
        (Self::Amd(Generation::Gfx900), &["vega10"]),
        (Self::Amd(Generation::Gfx1010), &["navi10"]),
        (Self::GFX1030, &["navi21", "sienna_cichlid"]),
        (Self::Amd(Generation::Gfx1100), &["navi31"]),
        (Self::Spirv, &[]),
        (Self::X86_64, &["x86_64", "amd64"]),
        (Self::X86(x86::Width::Bits32), &["i386", "i686"]),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Amd(generation) => generation.name(),
            Self::Spirv => "spirv",
            Self::X86(width) => width.name(),
        }
    }

    /// The form of IR that it is compiled from.
    pub fn form(self) -> Form {
        match self {
            Self::Amd(_) => Form::Scalar,
            Self::Spirv => Form::Vector,
            Self::X86(_) => Form::Module,
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_named = |name: &&str| name.eq_ignore_ascii_case(text);
        let found = Self::ALL.iter().find(|(target, aliases)| is_named(&target.name()) || aliases.iter().any(is_named));
        found.map(|&(target, _)| target).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|(target, _)| target.name()).collect();
            format!("the targets are {}", names.join(", "))
        })
    }
}

/// What a back end made of one unit.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The machine code, or the SPIR-V module.
    pub code: Vec<u32>,
    pub statistics: Statistics,
    /// Assembly text, if it was asked for.
    pub assembly: Option<String>,
    /// The bytes of the `.o` or `.spv` file, if they were asked for.
    pub binary: Option<Vec<u8>>,
    /// The C header that goes with a module's object.
    pub header: Option<String>,
    /// What the emulator needs, if snapshots were asked for.
    pub executable: Option<amd::Executable>,
    /// The source files, and each run of instructions from one line of them. Empty without line information.
    pub files: Vec<String>,
    pub lines: Vec<(Location, u32)>,
    /// Where the registers peak, if that was asked for.
    pub peaks: Vec<amd::Peak>,
}

/// The figures of one unit's code. `schemas/units.toml` defines them; one that does not apply is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Statistics {
    pub instructions: u32,
    pub code_size: u32,
    pub loops: u32,
    pub wave_size: Option<u32>,
    pub vgprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub spilled_vgprs: Option<u32>,
    pub spilled_sgprs: Option<u32>,
    pub lds: Option<u32>,
    pub scratch: Option<u32>,
    pub waves_per_simd: Option<u32>,
    pub presched_vgprs: Option<u32>,
    pub presched_sgprs: Option<u32>,
    pub cost: Option<amd::Cost>,
}
