//! The files that `--emit` leaves in a run.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Product;
use crate::batch::names::output_path;
use crate::batch::units::Unit;
use crate::batch::write_file;
use crate::target::Target;

pub const CODE: &str = "code";

/// Where one form of a unit's code is, given the five columns of the unit's key.
pub fn code_path(run: &Path, [file, variant, entry, stage, target]: [&str; 5], extension: &str) -> PathBuf {
    let parts = [variant, entry, stage, extension];
    run.join(CODE).join(target).join(output_path(file, &parts[usize::from(variant.is_empty())..]))
}

/// Writes whatever forms of a unit's code the compiler was asked for.
pub fn write_code(run: &Path, file: &str, unit: &Unit, target: Target, product: &Product) -> Result<()> {
    let Ok(output) = &product.compiled.result else { return Ok(()) };
    let (text, binary) = if target == Target::Spirv { ("spvasm", "spv") } else { ("s", "o") };
    let forms = [
        (text, output.assembly.as_deref().map(str::as_bytes)),
        (binary, output.binary.as_deref()),
        ("h", output.header.as_deref().map(str::as_bytes)),
        ("ir", product.ir.as_deref().map(str::as_bytes)),
    ];
    let key = [file, unit.variant, &unit.entry, unit.stage, target.name()];
    (forms.into_iter()).try_for_each(|(extension, bytes)| {
        bytes.map_or(Ok(()), |bytes| write_file(&code_path(run, key, extension), bytes))
    })
}
