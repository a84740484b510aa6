//! A run's tables: their columns, and their rows as Arrow record batches.

mod column;
pub mod schema;
mod table;
mod texts;
mod throughput;

pub use column::Cell;
pub use schema::{Column, LINES, PASSES, RULES, SOURCES, TABLES, UNIT_KEY, UNITS};
pub use table::{Batch, TableBuffer};
pub use throughput::{Rounds, Scale, Throughput, quantile};

use crate::back::Statistics;

/// A unit's figures under their names in `schemas/units.toml`, in its order.
pub fn measures(statistics: &Statistics) -> [(&'static str, Option<u32>); 24] {
    // Without `..`, a new figure cannot be forgotten here.
    let Statistics {
        instructions,
        code_size,
        loops,
        wave_size,
        vgprs,
        sgprs,
        spilled_vgprs,
        spilled_sgprs,
        lds,
        scratch,
        waves_per_simd,
        presched_vgprs,
        presched_sgprs,
        cost,
        bound: _,
        ref reported,
    } = *statistics;
    let own = [
        ("instructions", Some(instructions)),
        ("code_size", Some(code_size)),
        ("loops", Some(loops)),
        ("wave_size", wave_size),
        ("vgprs", vgprs),
        ("sgprs", sgprs),
        ("spilled_vgprs", spilled_vgprs),
        ("spilled_sgprs", spilled_sgprs),
        ("lds", lds),
        ("scratch", scratch),
        ("waves_per_simd", waves_per_simd),
        ("presched_vgprs", presched_vgprs),
        ("presched_sgprs", presched_sgprs),
        ("valu", cost.map(|cost| cost.valu)),
        ("salu", cost.map(|cost| cost.salu)),
        ("vmem", cost.map(|cost| cost.vmem)),
        ("smem", cost.map(|cost| cost.smem)),
        ("lds_instructions", cost.map(|cost| cost.lds_instructions)),
        ("copies", cost.map(|cost| cost.copies)),
        ("branches", cost.map(|cost| cost.branches)),
        ("vmem_clauses", cost.map(|cost| cost.vmem_clauses)),
        ("smem_clauses", cost.map(|cost| cost.smem_clauses)),
        ("latency", cost.map(|cost| cost.latency)),
        ("inv_throughput", cost.map(|cost| cost.inv_throughput)),
    ];
    reported.as_ref().map_or(own, |reported| own.map(|(name, _)| (name, reported.figure(name))))
}
