//! Walks the words of a SPIR-V module that a source has become.

use spirv::Op;

use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::grammar::Grammar;

/// The instructions of a module, each with its opcode. They end early where the module is malformed.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let grammar = Grammar::get();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let instruction;
        (instruction, rest) = rest.split_at_checked((first as usize >> 16).max(1))?;
        Some((grammar.op(first).unwrap_or(Op::Nop), instruction))
    })
}

/// The module without what ties it to its source file, so that copies of a shader come out equal.
pub fn without_lines(words: &[u32]) -> Vec<u32> {
    // debugPrintfEXT takes its format from an OpString.
    let prints =
        instructions(words).any(|(op, words)| op == Op::ExtInstImport && string(&words[2..]).contains("Printf"));
    let mut kept = words[..HEADER_WORDS.min(words.len())].to_vec();
    let mut read = kept.len();
    for (op, instruction) in instructions(words) {
        read += instruction.len();
        let is_debug = matches!(op, Op::Line | Op::NoLine | Op::Source | Op::SourceContinued | Op::ModuleProcessed);
        if !is_debug && (op != Op::String || prints) {
            kept.extend(instruction);
        }
    }
    kept.extend(&words[read..]);
    kept
}

pub fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
