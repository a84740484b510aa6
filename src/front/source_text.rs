//! Edits what a module that was made from a source says about that source: its files' names and their text.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, SourceLanguage};

use super::words::{instructions, string};
use crate::support::spirv::HEADER_WORDS;

/// The bytes of text in one instruction, with room for its other operands.
const PIECE_BYTES: usize = 4 * 65_000;

fn push_instruction(words: &mut Vec<u32>, op: Op, operands: &[u32], text: Option<&str>) {
    let start = words.len();
    words.push(op as u32);
    words.extend(operands);
    if let Some(text) = text {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(4 * (text.len() / 4 + 1), 0);
        words.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    }
    words[start] |= ((words.len() - start) as u32) << 16;
}

/// Copies a module. `replace` writes what takes an instruction's place, or says that it has not.
fn edited(words: &[u32], mut replace: impl FnMut(Op, &[u32], &mut Vec<u32>) -> bool) -> Vec<u32> {
    let mut read = HEADER_WORDS.min(words.len());
    let mut copy = words[..read].to_vec();
    for (op, instruction) in instructions(words).take_while(|&(op, _)| op != Op::Function) {
        read += instruction.len();
        if !replace(op, &instruction[1..], &mut copy) {
            copy.extend(instruction);
        }
    }
    copy.extend(&words[read..]);
    copy
}

/// The module without the text of its source, which a shipped file would give away. Names and lines stay.
pub fn without_text(words: &[u32]) -> Vec<u32> {
    edited(words, |op, operands, copy| match op {
        Op::Source => {
            push_instruction(copy, op, &operands[..operands.len().min(3)], None);
            true
        }
        _ => op == Op::SourceContinued,
    })
}

/// The module with the text of each file that has a line in it, as far as `text_of` knows the file's name.
pub fn with_text(words: &[u32], text_of: impl Fn(&str) -> Option<String>) -> Vec<u32> {
    let lines = instructions(words).filter(|&(op, _)| op == Op::Line);
    let files = FxHashSet::from_iter(lines.filter_map(|(_, line)| line.get(1).copied()));
    let names = instructions(words).filter(|&(op, words)| op == Op::String && files.contains(&words[1]));
    let mut texts = Vec::from_iter(names.filter_map(|(_, words)| Some((words[1], text_of(&string(&words[2..]))?))));
    edited(words, |op, operands, copy| {
        if op != Op::Source {
            return false;
        }
        let language = operands.first().copied().unwrap_or(SourceLanguage::Unknown as u32);
        let version = operands.get(1).copied().unwrap_or(0);
        for (file, text) in texts.drain(..) {
            push_source(copy, [language, version, file], &text.replace('\0', " "));
        }
        true
    })
}

fn push_source(words: &mut Vec<u32>, operands: [u32; 3], text: &str) {
    let (first, mut rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
    push_instruction(words, Op::Source, &operands, Some(first));
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        push_instruction(words, Op::SourceContinued, &[], Some(piece));
    }
}

/// The module as if its source had another name, and stood so many lines further down in that file.
pub fn moved(words: &[u32], old_name: &str, new_name: &str, lines: i32) -> Vec<u32> {
    let is_own = |&(op, words): &(Op, &[u32])| op == Op::String && words.len() > 2 && string(&words[2..]) == old_name;
    let file = instructions(words).find(is_own).map(|(_, words)| words[1]);
    let mut copy = words.to_vec();
    let mut at = HEADER_WORDS;
    for (op, instruction) in instructions(words) {
        if op == Op::Line && instruction.get(1).copied() == file {
            copy[at + 2] = instruction[2].wrapping_add_signed(lines);
        }
        at += instruction.len();
    }
    with_names(&copy, |name| (name == old_name).then(|| new_name.to_owned()))
}

/// The module with another text for each `OpString` that `rename` has one for.
pub fn with_names(words: &[u32], rename: impl Fn(&str) -> Option<String>) -> Vec<u32> {
    let strings = instructions(words).filter(|&(op, words)| op == Op::String && words.len() > 2);
    let names = FxHashMap::from_iter(strings.filter_map(|(_, words)| Some((words[1], rename(&string(&words[2..]))?))));
    edited(words, |op, operands, copy| {
        let name = operands.first().filter(|_| op == Op::String).and_then(|id| names.get(id));
        name.inspect(|name| push_instruction(copy, op, &operands[..1], Some(name))).is_some()
    })
}
