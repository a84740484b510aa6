//! The least that any compiler must do with an input: read it, and visit each instruction once.

use super::module::Module;
use crate::front::wasm;
use crate::support::spirv;

/// How many instructions a module has. One that is damaged counts up to the damage.
pub fn count_instructions(module: &Module) -> u64 {
    match module {
        Module::Ir(_, parsed) => parsed.1.len() as u64,
        Module::Wasm(bytes) => bytes.as_deref().map_or(0, wasm::count_operators),
        _ => {
            let instructions = spirv::instructions(module.words().unwrap_or_default());
            instructions.map_or(0, |each| each.map_while(Result::ok).count() as u64)
        }
    }
}
