//! SPIR-V as a format, which the reader and the writer share.

pub mod debug_info;
pub mod grammar;
pub mod operands;

use spirv::Op as Spv;

use super::error::{Error, Result};

pub const HEADER_WORDS: usize = 5;
/// The most that one instruction can have.
pub const MAX_WORDS: usize = 0xffff;

/// Checks the header, and gives the offset and words of each instruction.
pub fn instructions(words: &[u32]) -> Result<impl Iterator<Item = Result<(usize, &[u32])>>> {
    match *words {
        [spirv::MAGIC_NUMBER, 0x1_0000..=0x1_0600, _, _, _, ..] => {}
        [spirv::MAGIC_NUMBER, version, _, _, _, ..] => {
            return Err(Error::unsupported(format!("SPIR-V version {}.{}", version >> 16, version >> 8 & 0xff)));
        }
        [] | [spirv::MAGIC_NUMBER, ..] => return Err(Error::invalid("the module is truncated in its header")),
        _ => return Err(Error::invalid("not SPIR-V: the magic number is wrong")),
    }
    let mut at = HEADER_WORDS;
    Ok(std::iter::from_fn(move || {
        let start = at;
        let length = *words.get(at)? as usize >> 16;
        at += length;
        Some(match words.get(start..at) {
            Some([]) => Err(place(Error::invalid("its length is zero"), words, start)),
            Some(instruction) => Ok((start, instruction)),
            None => Err(place(Error::invalid("the module is truncated"), words, start)),
        })
    }))
}

/// Names the instruction at word `at` as the place of an error.
#[cold]
pub fn place(error: Error, words: &[u32], at: usize) -> Error {
    error.at(format_args!("{} at word {at}", grammar::name(words[at])))
}

/// The instruction at an offset that indexing has checked.
#[inline]
pub fn instruction_at(words: &[u32], at: usize) -> &[u32] {
    &words[at..at + (words[at] >> 16) as usize]
}

/// Appends an instruction. One that is too long stops the unit, as too much work does.
pub fn put(words: &mut Vec<u32>, op: Spv, head: &[u32], rest: &[u32]) {
    let length = 1 + head.len() + rest.len();
    if length > MAX_WORDS {
        crate::support::work::stop(Error::limit(format!("an Op{op:?} would have over {MAX_WORDS} words")));
    }
    words.push((length as u32) << 16 | op as u32);
    words.extend_from_slice(head);
    words.extend_from_slice(rest);
}
