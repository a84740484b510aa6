//! The AMD GPU back end. `pipeline/standard.rs` lists its passes in order, and `docs/amd.md` walks through them.

pub mod abi;
mod allocate;
pub mod assemble;
mod branches;
mod clauses;
mod combine;
mod copy_shader;
pub mod cost;
mod dead;
pub mod elf;
mod emit;
mod encode;
mod hazards;
pub mod isa;
pub mod launch;
mod legalize;
mod lower;
mod mir;
mod occupancy;
mod peephole;
mod pressure;
mod program;
mod registers;
mod resolve;
pub mod rings;
mod schedule;
mod scratch;
mod select;
pub mod stage;
mod text;
pub mod tracing;
mod waits;
mod wrap;

pub use combine::{COMBINE_NAMES, Combines, combine};
pub use dead::dead_code;
pub use encode::{Executable, encode};
pub use legalize::legalize;
pub use lower::{lower, rule_filter};
pub use occupancy::wave_size;
pub use pressure::pressure;
pub use program::Rows;
pub use registers::allocate;
pub use schedule::{Attempt, schedule};
pub use select::select;
pub use text::text;
pub use wrap::{WRAP, needs_wrapping, wrap};

/// What the passes hand on to each other.
#[derive(bevy_ecs::bundle::Bundle)]
pub struct Components {
    machine: isa::Machine,
    opcodes: program::Opcodes,
    rows: Rows,
    tables: program::Tables,
    combines: Combines,
    uses: dead::TempUses,
    labels: combine::TempLabels,
    pressure: pressure::Pressure,
    attempt: schedule::Attempt,
    abi: abi::Abi,
}

impl Components {
    /// The wave size is still to be chosen. `disabled` names combines.
    pub fn new(generation: isa::Generation, disabled: &[String]) -> Self {
        Self {
            machine: isa::Machine { generation, wave_size: 64 },
            opcodes: Default::default(),
            rows: Default::default(),
            tables: Default::default(),
            combines: Combines::new(disabled),
            uses: Default::default(),
            labels: Default::default(),
            pressure: Default::default(),
            attempt: Default::default(),
            abi: Default::default(),
        }
    }
}
