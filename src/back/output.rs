//! What a back end hands back.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::ir::Location;

/// Which parts of an [`Output`] to make besides the code and the statistics.
#[derive(Clone, Copy, Resource)]
pub struct Wanted {
    pub assembly: bool,
    pub binary: bool,
    pub executable: bool,
    pub peaks: bool,
    /// Leaves debug information out of SPIR-V.
    pub strip: bool,
}

/// What a back end made of one unit.
#[derive(Clone, Debug, Default, Component)]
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
    /// What the target's emulator needs, in a type of the target's own, if snapshots were asked for.
    pub executable: Option<Arc<dyn Any + Send + Sync>>,
    /// The source files, and each run of instructions from one line of them. Empty without line information.
    pub files: Vec<String>,
    pub lines: Vec<(Location, u32)>,
    /// What a loader must know about AMD code, if the assembly or the binary was asked for.
    pub launch: Vec<LaunchItem>,
    /// Where the registers peak, if that was asked for.
    pub peaks: Vec<Peak>,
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
    pub cost: Option<Cost>,
    pub bound: Option<String>,
    /// If a driver has compiled the unit, what it says. That stands in place of all the above.
    pub reported: Option<Box<Reported>>,
}

/// A driver's figures for one unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Reported {
    /// By the name of the column.
    pub figures: Vec<(String, u32)>,
    pub code_hash: Option<u64>,
}

impl Reported {
    pub fn figure(&self, column: &str) -> Option<u32> {
        self.figures.iter().find(|(name, _)| name == column).map(|&(_, value)| value)
    }
}

/// A row of the table `launch`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct LaunchItem {
    pub kind: String,
    pub name: String,
    pub register: Option<String>,
    pub value: Option<u32>,
}

/// The figures that only AMD code has. `schemas/units.toml` defines them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    pub valu: u32,
    pub salu: u32,
    pub vmem: u32,
    pub smem: u32,
    pub lds_instructions: u32,
    pub copies: u32,
    pub branches: u32,
    pub vmem_clauses: u32,
    pub smem_clauses: u32,
    pub latency: u32,
    pub inv_throughput: u32,
    pub busiest: Unit,
}

/// The parts of an AMD GPU that run instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Unit {
    #[default]
    Valu,
    Transcendental,
    Salu,
    Vmem,
    Smem,
    Lds,
    Export,
    Control,
}

impl Unit {
    pub const ALL: [Unit; 8] = {
        use Unit::*;
        [Valu, Transcendental, Salu, Vmem, Smem, Lds, Export, Control]
    };

    fn name(self) -> &'static str {
        ["valu", "transcendental", "salu", "vmem", "smem", "lds", "export", "control"][self as usize]
    }
}

impl Cost {
    /// What limits a SIMD that holds this many waves: their busiest unit, if they are enough to keep it busy.
    pub fn bound(self, waves: u32) -> &'static str {
        if self.inv_throughput.saturating_mul(waves) < self.latency { "latency" } else { self.busiest.name() }
    }
}

/// The worst place for one bank.
#[derive(Clone, Debug)]
pub struct Peak {
    pub bank: &'static str,
    pub registers: u32,
    /// Of the instruction after which they are live.
    pub location: Location,
    /// What is live, by where it was defined: how many dwords each kind of instruction made there.
    pub values: BTreeMap<Location, BTreeMap<&'static str, u32>>,
}
