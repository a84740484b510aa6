//! The files that `--emit` leaves in a run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::back::Target;
use crate::corpus::discover::Input;
use crate::corpus::units::Unit;
use crate::ir::Stage;
use crate::run::names::output_path;
use crate::run::product::Product;

pub const CODE: &str = "code";

/// Where one form of a unit's code is, given the five columns of the unit's key.
pub fn code_path(run: &Path, [file, variant, entry, stage, target]: [&str; 5], extension: &str) -> PathBuf {
    let parts = [variant, entry, stage, extension];
    run.join(CODE).join(target).join(output_path(file, &parts[usize::from(variant.is_empty())..]))
}

/// Stands for a path where a million of them would take too much memory.
pub(super) fn hash_path(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_encoded_bytes())
}

/// Those of a target's assembly, binary, C header and IR.
pub(super) fn extensions_of(target: &str) -> [&'static str; 4] {
    if target == Target::Spirv.name() { ["spvasm", "spv", "h", "ir"] } else { ["s", "o", "h", "ir"] }
}

/// Whether [`code_path`] could give this path.
pub(super) fn is_code_name(run: &Path, path: &Path) -> bool {
    let Some(within) = path.strip_prefix(run.join(CODE)).ok().and_then(Path::to_str) else { return false };
    let Some((target, file)) = within.split_once('/') else { return false };
    let name = file.rsplit('/').next().unwrap_or(file);
    let [extension, stage, _, ..] = name.rsplit('.').collect::<Vec<_>>()[..] else { return false };
    Target::all().any(|known| known.name() == target)
        && extensions_of(target).contains(&extension)
        && (stage == "module" || Stage::ALL.iter().any(|known| known.name() == stage))
}

/// Fails if the code of two inputs would have one name, as `a.glsl.comp` and the variant `comp` of `a.glsl` would.
/// It looks at all inputs, since the two may go to different shards.
pub fn check_code_names(inputs: &[Input]) -> Result<()> {
    let has_variant = |input: &&Input| !input.recipe.variant.is_empty();
    let mut variants = FxHashMap::default();
    for input in inputs.iter().filter(has_variant) {
        variants.insert(hash_path(&output_path(&input.name, &[&input.recipe.variant])), input);
    }
    if variants.is_empty() {
        return Ok(());
    }
    for input in inputs.iter().filter(|input| !has_variant(input)) {
        if let Some(other) = variants.get(&hash_path(&output_path(&input.name, &[]))) {
            bail!(
                "the code of {} and that of the variant `{}` of {} would have one name; rename the file or the variant",
                input.name,
                other.recipe.variant,
                other.name
            );
        }
    }
    Ok(())
}

/// Writes whatever forms of a unit's code the compiler was asked for.
pub fn write_code(run: &Path, file: &str, unit: &Unit, target: Target, product: &Product) -> Result<()> {
    let Ok(output) = &product.compiled.result else { return Ok(()) };
    let forms = [
        output.assembly.as_deref().map(str::as_bytes),
        output.binary.as_deref(),
        output.header.as_deref().map(str::as_bytes),
        product.ir.as_deref().map(str::as_bytes),
    ];
    let key = [file, unit.variant, &unit.entry, unit.stage, target.name()];
    for (extension, bytes) in extensions_of(target.name()).into_iter().zip(forms) {
        let Some(bytes) = bytes else { continue };
        let path = code_path(run, key, extension);
        write_new(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Replaces no file. Two units still meet where a file system ignores letter case, or two manifests list one file.
fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let created = match (File::create_new(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            File::create_new(path)
        }
        (created, _) => created,
    };
    match created {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            ensure!(fs::read(path).is_ok_and(|there| there == bytes), "another unit's code has that name");
            Ok(())
        }
        created => Ok(created?.write_all(bytes)?),
    }
}
