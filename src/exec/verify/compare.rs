//! Compares two outcomes of one launch, as far as the first is certain.

use std::fmt;

use crate::exec::launch::{Certainty, Launch, Outcome, Word};
use crate::ir::float;

/// A place where an outcome isn't what it should be.
pub struct Difference {
    place: String,
    /// The right dword and the one found, where the difference is in a value.
    words: Option<(u32, u32)>,
}

impl Difference {
    pub fn new(text: impl Into<String>) -> Self {
        Self { place: text.into(), words: None }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)?;
        let Some((expected, actual)) = self.words else { return Ok(()) };
        let [right, wrong] = [expected, actual].map(f32::from_bits);
        write!(f, " is {actual:#010x} ({wrong:?}) and should be {expected:#010x} ({right:?})")
    }
}

fn agrees(expected: u32, certainty: Certainty, actual: u32) -> bool {
    match certainty {
        Certainty::Exact => expected == actual,
        Certainty::Nan(_) => f32::from_bits(actual).is_nan(),
        Certainty::Undefined => true,
    }
}

/// Names a byte of memory as the shader knows it.
fn describe(launch: &Launch, start: u64, offset: usize) -> String {
    let mut bindings = launch.bindings.iter();
    match bindings.find(|(_, elements)| elements.iter().any(|element| element.buffer.address == start)) {
        Some(((set, binding), _)) => format!("the dword at byte {offset} of set {set}, binding {binding}"),
        None => format!("the dword at address {:#x}", start + offset as u64),
    }
}

/// The first difference. Dwords that `is_close` accepts count as equal.
pub fn compare(
    launch: &Launch,
    expected: &Outcome,
    actual: &Outcome,
    is_close: impl Fn(u32, u32) -> bool,
) -> Result<(), Difference> {
    if let Some(fault) = &actual.fault {
        return Err(Difference::new(fault.to_string()));
    }
    let check = |right, wrong, place: &dyn Fn() -> String| match is_close(right, wrong) {
        true => Ok(()),
        false => Err(Difference { place: place(), words: Some((right, wrong)) }),
    };
    if let Some(invocation) = expected.alive.iter().zip(&actual.alive).position(|(right, found)| right != found) {
        let verb = if actual.alive[invocation] { "is not discarded" } else { "is discarded" };
        return Err(Difference::new(format!("invocation {invocation} {verb}")));
    }
    for (&(location, component), words) in &expected.outputs {
        for (invocation, word) in words.iter().enumerate().filter(|&(invocation, _)| expected.alive[invocation]) {
            let found = actual.output(location, component, invocation);
            let place =
                || format!("output {location}.{} of invocation {invocation}", b"xyzw"[component as usize] as char);
            if word.certainty != Certainty::Undefined && found == Word::UNDEFINED {
                return Err(Difference::new(format!("{} is not written", place())));
            }
            if !agrees(word.bits, word.certainty, found.bits) {
                check(word.bits, found.bits, &place)?;
            }
        }
    }
    for (start, right) in expected.memory.global.writable() {
        let found = actual.memory.global.bytes(start);
        let is_wrong = |&at: &usize| match expected.doubts.bytes.get(&(start + at as u64)) {
            None | Some(Certainty::Exact) => true,
            Some(&Certainty::Nan(size)) => {
                let is_nan = |bytes| float::decode(around(bytes, at, usize::from(size / 8)), size).is_nan();
                is_nan(right) && !is_nan(found)
            }
            Some(Certainty::Undefined) => false,
        };
        let chunks = right.chunks(256).zip(found.chunks(256)).enumerate().filter(|(_, (right, found))| right != found);
        let offsets = chunks.flat_map(|(chunk, (bytes, _))| 256 * chunk..256 * chunk + bytes.len());
        for at in offsets.filter(|&at| right[at] != found[at]).filter(is_wrong) {
            check(around(right, at, 4) as u32, around(found, at, 4) as u32, &|| describe(launch, start, at & !3))?;
        }
    }
    for (index, (right, found)) in expected.memory.images.iter().zip(&actual.memory.images).enumerate() {
        if !right.written.keys().eq(found.written.keys()) {
            return Err(Difference::new(format!("other texels of image {index} are written")));
        }
        for ((&place, right), found) in right.written.iter().zip(found.written.values()) {
            let certainties = expected.doubts.texels.get(&(index, place)).copied().unwrap_or_default();
            for channel in (0..4).filter(|&channel| !agrees(right[channel], certainties[channel], found[channel])) {
                check(right[channel], found[channel], &|| {
                    format!("channel {channel} at {:?} of image {index}", place.0)
                })?;
            }
        }
    }
    Ok(())
}

/// The aligned number of `size` bytes that the byte `at` is part of.
fn around(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes[at / size * size..].iter().take(size).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Whether a comparison with this outcome could fail: it exports, discards or stores something that is certain.
pub fn is_observable(launch: &Launch, outcome: &Outcome) -> bool {
    let is_certain = |certainty: &Certainty| *certainty != Certainty::Undefined;
    let exports = outcome.outputs.values().flat_map(|words| words.iter().zip(&outcome.alive));
    let is_discarded = |(invocation, &alive): (usize, &bool)| {
        !alive && launch.work.fragment(invocation).is_some_and(|(fragment, _)| fragment.coverage != 0)
    };
    let is_changed = |(start, after): (u64, &[u8])| {
        let before = launch.memory.global.bytes(start);
        let shows = |at: usize| {
            before[at] != after[at] && outcome.doubts.bytes.get(&(start + at as u64)).is_none_or(is_certain)
        };
        before != after && (0..after.len()).any(shows)
    };
    exports.into_iter().any(|(word, &alive)| alive && is_certain(&word.certainty))
        || outcome.outputs.is_empty() && outcome.alive.iter().enumerate().any(is_discarded)
        || outcome.memory.global.writable().any(is_changed)
        || outcome.memory.images.iter().any(|image| !image.written.is_empty())
}
