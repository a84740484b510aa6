//! The least that any compiler must do with an input: read it, and visit each instruction once.

use super::load::Module;
use crate::front::{spirv, wasm};

/// How many instructions a module has. One that is damaged counts up to the damage.
pub fn count_instructions(module: &Module) -> u64 {
    let words: &[u32] = match module {
        Module::Binary(words) | Module::Generated(words) => words,
        Module::Compiled(_, shader) => &shader.words,
        Module::Recorded(stage) => stage.words.as_deref().unwrap_or_default(),
        Module::Ir(_, parsed) => return parsed.1.len() as u64,
        Module::Wasm(bytes) => return bytes.as_deref().map_or(0, wasm::count_operators),
        Module::Failed(..) => return 0,
    };
    spirv::instructions(words).map_or(0, |each| each.map_while(Result::ok).count() as u64)
}
