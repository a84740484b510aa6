//! What the SPIR-V target gives for a valid module that it cannot optimize: the module itself, so that no build breaks.

use super::{Compiled, Options};
use crate::back::Output;
use crate::back::spirv::{disassemble, unchanged};
use crate::front::spirv::{specialize_by_id, validate};
use crate::support::error::{Result, Status};
use crate::support::guarded;

/// Puts the input in the place of a failure, unless the input is at fault.
pub fn pass_through(compiled: &mut Compiled, words: &[u32], options: &Options) {
    let Err(cause) = &compiled.result else { return };
    // Whoever asks for validation is looking for our bugs.
    if cause.status == Status::Invalid || cause.status == Status::Internal && options.validate {
        return;
    }
    match guarded(|| copy(words, options)) {
        Ok(output) => {
            // What the passes have found is not true of this code.
            let passes = std::mem::take(&mut compiled.passes);
            let snapshots = std::mem::take(&mut compiled.snapshots);
            *compiled = Compiled {
                passed_through: Some(cause.clone()),
                passes,
                snapshots,
                ..Compiled::without_records(Ok(output))
            };
        }
        Err(error) if error.status == Status::Invalid => compiled.result = Err(error),
        Err(_) => {}
    }
}

/// `--specialize` and `--strip` still apply, since what runs depends on the one, and what is given away on the other.
fn copy(words: &[u32], options: &Options) -> Result<Output> {
    validate(words)?;
    let output = unchanged(&specialize_by_id(words, &options.specialization)?, options.strip, options.binary)?;
    let assembly = options.assembly.then(|| disassemble(&output.code)).transpose()?;
    Ok(Output { assembly, ..output })
}
