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
    /// Mesa's RADV, which plays a chip of the generation.
    Radv(Generation),
    /// The machine's own Vulkan driver.
    Driver,
}

impl Target {
    pub const GFX1030: Target = Target::Amd(Generation::Gfx1030);
    pub const X86_64: Target = Target::X86(x86::Width::Bits64);

    /// Each target that we compile for ourselves, with the names of its chips and of products that have them.
    pub const OWN: &[(Target, &[&str])] = &[
        (Self::Amd(Generation::Gfx600), &["tahiti"]),
        (Self::Amd(Generation::Gfx700), &["kaveri", "bonaire"]),
        (Self::Amd(Generation::Gfx803), &["polaris10", "polaris11", "polaris12", "fiji", "vegam", "rx580"]),
        (Self::Amd(Generation::Gfx900), &["vega10", "vega64"]),
        (Self::Amd(Generation::Gfx1010), &["navi10", "rx5700"]),
        (Self::GFX1030, &["navi21", "sienna_cichlid", "vangogh", "steam-deck", "rx6800", "rx6900"]),
        (Self::Amd(Generation::Gfx1100), &["navi31", "rx7900"]),
        (Self::Amd(Generation::Gfx1150), &["gfx1151", "gfx1152", "gfx1153", "strix1", "radeon-880m", "radeon-890m"]),
        (Self::Amd(Generation::Gfx1201), &["gfx1200", "navi44", "navi48", "rx9060", "rx9070"]),
        (Self::Spirv, &[]),
        (Self::X86_64, &["x86_64", "amd64"]),
        (Self::X86(x86::Width::Bits32), &["i386", "i686"]),
    ];

    pub fn all() -> impl Iterator<Item = Target> {
        let own = Self::OWN.iter().map(|&(target, _)| target);
        own.chain(Generation::ALL.map(Self::Radv)).chain([Self::Driver])
    }

    /// Whether a driver compiles for it.
    pub fn is_driver(self) -> bool {
        matches!(self, Self::Radv(_) | Self::Driver)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Amd(generation) => generation.name(),
            Self::Spirv => "spirv",
            Self::X86(width) => width.name(),
            Self::Radv(generation) => generation.radv_name(),
            Self::Driver => "driver",
        }
    }

    /// The form of IR that it is compiled from.
    pub fn form(self) -> Form {
        match self {
            Self::Amd(_) => Form::Scalar,
            Self::Spirv | Self::Radv(_) | Self::Driver => Form::Vector,
            Self::X86(_) => Form::Module,
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let own = |wanted: &str| {
            let found = Self::OWN.iter().find(|(target, aliases)| target.name() == wanted || aliases.contains(&wanted));
            found.map(|&(target, _)| target)
        };
        let text = text.to_ascii_lowercase();
        let found = match text.strip_prefix("radv-").and_then(own) {
            Some(Self::Amd(generation)) => Some(Self::Radv(generation)),
            _ if text == Self::Driver.name() => Some(Self::Driver),
            _ => own(&text),
        };
        found.ok_or_else(|| {
            let names: Vec<_> = Self::OWN.iter().map(|(target, _)| target.name()).collect();
            format!(
                "the targets are {}, and with a Vulkan driver radv-gfx600 to radv-gfx1201, and driver",
                names.join(", ")
            )
        })
    }
}
