//! A run's tables: their columns, and writing them as Parquet.

mod schema;
mod table;

pub use schema::{FUNCTIONS, LOOPS, PASSES, RULES, UNITS};
pub use table::{Cell, TableWriter};

use crate::target::Statistics;

/// A unit's figures under their names in `schemas/units.toml`, in its order.
pub fn measures(statistics: &Statistics) -> [(&'static str, Option<u32>); 11] {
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
    } = *statistics;
    [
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
    ]
}
