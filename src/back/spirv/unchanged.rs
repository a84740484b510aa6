//! A module that is passed through, and the figures of any module.

use rustc_hash::FxHashSet;
use spirv::Op as Spv;

use super::debug::{is_debug, is_debug_set, is_extended};
use crate::back::{Output, Statistics};
use crate::support::error::Result;
use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::Grammar;
use crate::support::spirv::instructions;
use crate::support::spirv::operands::each_id;

/// The module as it is, or without its debug information. `binary` asks for the bytes of the file too.
///
/// It may have instructions that the grammar lacks.
pub fn unchanged(words: &[u32], strip: bool, binary: bool) -> Result<Output> {
    output(if strip { stripped(words)? } else { words.to_vec() }, binary)
}

pub fn output(code: Vec<u32>, binary: bool) -> Result<Output> {
    let mut statistics = Statistics { code_size: 4 * code.len() as u32, ..Statistics::default() };
    let mut debug = DebugSets::default();
    let mut is_in_functions = false;
    for instruction in instructions(&code)? {
        let (_, w) = instruction?;
        is_in_functions |= w[0] & 0xffff == Spv::Function as u32;
        statistics.instructions += u32::from(!debug.covers(w) && is_in_functions);
        statistics.loops += u32::from(w[0] & 0xffff == Spv::LoopMerge as u32);
    }
    let binary = binary.then(|| code.iter().flat_map(|word| word.to_le_bytes()).collect());
    Ok(Output { code, statistics, binary, ..Output::default() })
}

/// The imports of debug information so far.
#[derive(Default)]
struct DebugSets(Vec<u32>);

impl DebugSets {
    /// Whether the next instruction of a module is debug information, other than a string.
    fn covers(&mut self, w: &[u32]) -> bool {
        match grammar::op(w[0]) {
            Some(Spv::ExtInstImport) if w.len() > 2 && is_debug_set(w) => {
                self.0.push(w[1]);
                true
            }
            Some(op) if is_extended(op) => w.get(3).is_some_and(|set| self.0.contains(set)),
            op => op.is_some_and(is_debug),
        }
    }
}

fn stripped(words: &[u32]) -> Result<Vec<u32>> {
    let mut debug = DebugSets::default();
    let mut staying = Vec::new();
    let mut used = FxHashSet::default();
    for instruction in instructions(words)? {
        let (_, w) = instruction?;
        if debug.covers(w) {
            continue;
        }
        staying.push(w);
        let row = Grammar::get().row(w[0]);
        if row.is_none_or(|row| each_id(row, w, |id| _ = used.insert(id)).is_err()) {
            // Any word of what the grammar does not explain may name a string.
            used.extend(&w[1..]);
        }
    }
    staying.retain(|w| w[0] & 0xffff != Spv::String as u32 || w.get(1).is_some_and(|id| used.contains(id)));
    Ok([&words[..HEADER_WORDS], &staying.concat()].concat())
}
