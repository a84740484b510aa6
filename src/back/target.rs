//! What can be compiled for.

use std::str::FromStr;

use super::amd::isa::Generation;
use super::x86;
use crate::ir::Form;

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
