//! What compiling a unit has given.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use crate::back::Target;
use crate::pipeline::{Compiled, OPTIMIZER, Program, Snapshot};

/// One unit on one target, from the compiler or from the cache.
pub struct Product {
    /// From the cache it has no words of code and no snapshots, for which the next two stand.
    pub compiled: Compiled,
    pub code_hash: u64,
    /// The optimized IR, if it was asked for.
    pub ir: Option<String>,
    pub cpu_time: Option<Duration>,
    pub is_reused: bool,
}

impl Product {
    pub fn new(compiled: Compiled, target: Target, cpu_time: Option<Duration>) -> Self {
        let output = compiled.result.as_ref().ok();
        // A module's IR is the text of all its functions.
        let is_ir = |snapshot: &&Snapshot| match target {
            Target::X86(_) => snapshot.pass == OPTIMIZER,
            _ => matches!(snapshot.program, Program::Ir(..)),
        };
        let last = compiled.snapshots.iter().rfind(is_ir);
        Self {
            code_hash: output.map_or(0, |output| xxh3_64(bytemuck::cast_slice(&output.code))),
            ir: output.and(last).filter(|_| compiled.passed_through.is_none()).map(|snapshot| snapshot.text()),
            compiled,
            cpu_time,
            is_reused: false,
        }
    }
}
