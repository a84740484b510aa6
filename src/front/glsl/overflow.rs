//! Finds an instruction that is too long for SPIR-V. glslang writes it all the same, with a length that has wrapped.

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::support::spirv::HEADER_WORDS;

/// What each such failure says.
pub const TOO_LONG: &str = "that one SPIR-V instruction holds";

/// An instruction has at most 65,535 words, and three of a composite's are no elements.
const MAX_ELEMENTS: u32 = 65_532;

/// The cause, in the user's words, if the module has such an instruction.
pub fn find(words: &[u32]) -> Option<String> {
    let mut constants = FxHashMap::default();
    let mut lengths = FxHashMap::default();
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    while let [first, operands @ ..] = rest {
        match (Op::from_u32(first & 0xffff), operands) {
            (Some(Op::Constant), &[_, id, value, ..]) => _ = constants.insert(id, value),
            (Some(Op::TypeArray), &[id, _, length, ..]) => lengths.extend(constants.get(&length).map(|&it| (id, it))),
            (Some(Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct), [array, ..]) => {
                if let Some(length) = lengths.get(array).filter(|&&length| length > MAX_ELEMENTS) {
                    return Some(format!("an array of {length} elements has more than the 65,532 {TOO_LONG}"));
                }
            }
            _ => {}
        }
        // After a length that has wrapped, ids and literals are taken for instructions, and most have the length 0.
        let length = *first as usize >> 16;
        if length == 0 || length > rest.len() {
            return Some(format!("a switch, a structure or a call needs more than the 65,535 words {TOO_LONG}"));
        }
        rest = &rest[length..];
    }
    None
}
