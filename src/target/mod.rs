//! Back ends, and what they hand back.

pub mod amd;

/// What a back end made of one unit.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The machine code, or the SPIR-V module.
    pub code: Vec<u32>,
    pub statistics: Statistics,
}

/// The figures of one unit's code. `schemas/units.toml` defines them; one that does not apply is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}
