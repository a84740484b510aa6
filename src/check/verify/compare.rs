//! Compares two outcomes of one launch, as far as the first is certain.

use std::fmt;

use crate::check::image::Place;
use crate::check::launch::{Certainty, Launch, Outcome, Word, Work};
use crate::ir::float;

/// One result of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// Whether an invocation is kept, as 1, or discarded.
    Alive(usize),
    Output {
        location: u8,
        component: u8,
        invocation: usize,
    },
    /// In the buffer at `start`.
    Dword {
        start: u64,
        offset: usize,
    },
    /// Whether a texel is written, as 1 or 0.
    Written {
        image: usize,
        place: Place,
    },
    Channel {
        image: usize,
        place: Place,
        channel: usize,
    },
}

/// A result that has other bits than it should.
#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    pub spot: Spot,
    pub right: u32,
    pub found: u32,
}

/// What is wrong with an outcome, in the user's words.
pub struct Difference(String);

impl Difference {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Spot {
    /// What an outcome has here. `None` for an output of a discarded invocation, or a texel that it has not written.
    pub fn read(self, outcome: &Outcome) -> Option<Word> {
        let exact = Word::exact;
        let is_alive = |invocation: usize| outcome.alive.get(invocation) == Some(&true);
        Some(match self {
            Spot::Alive(invocation) => exact(is_alive(invocation).into()),
            Spot::Output { location, component, invocation } => {
                is_alive(invocation).then(|| outcome.output(location, component, invocation))?
            }
            Spot::Dword { start, offset } => {
                let certainty = |at: usize| outcome.doubts.bytes.get(&(start + at as u64)).copied();
                let is_undefined = (offset..offset + 4).any(|at| certainty(at) == Some(Certainty::Undefined));
                let bits = around(outcome.memory.global.bytes(start), offset, 4) as u32;
                Word { bits, certainty: if is_undefined { Certainty::Undefined } else { Certainty::Exact } }
            }
            Spot::Written { image, place } => exact(outcome.memory.images[image].written.contains_key(&place).into()),
            Spot::Channel { image, place, channel } => {
                let certainties = outcome.doubts.texels.get(&(image, place)).copied().unwrap_or_default();
                Word {
                    bits: outcome.memory.images[image].written.get(&place)?[channel],
                    certainty: certainties[channel],
                }
            }
        })
    }
}

impl Deviation {
    /// Names the result as the shader knows it.
    pub fn describe(&self, launch: &Launch) -> Difference {
        let Deviation { spot, right, found } = *self;
        let place = match spot {
            Spot::Alive(corner) if launch.work.invocations() == 0 => {
                let verb = if found != 0 { "is one too many" } else { "is missing" };
                return Difference(format!("vertex {corner} of the primitives that it makes {verb}"));
            }
            Spot::Alive(invocation) => {
                let verb = if found != 0 { "is not discarded" } else { "is discarded" };
                return Difference(format!("invocation {invocation} {verb}"));
            }
            Spot::Written { image, .. } => return Difference(format!("other texels of image {image} are written")),
            Spot::Output { location, component, invocation } => {
                let owner = if launch.work.invocations() == 0 { "vertex" } else { "invocation" };
                format!("output {location}.{} of {owner} {invocation}", b"xyzw"[component as usize] as char)
            }
            Spot::Dword { start, offset }
                if let Work::Rays(rays) = &launch.work
                    && let Some(place) = rays.describe(start, offset) =>
            {
                place
            }
            Spot::Dword { start, offset } => {
                let mut bindings = launch.bindings.iter();
                match bindings.find(|(_, elements)| elements.iter().any(|element| element.buffer.address == start)) {
                    Some(((set, binding), _)) => format!("the dword at byte {offset} of set {set}, binding {binding}"),
                    None => format!("the dword at address {:#x}", start + offset as u64),
                }
            }
            Spot::Channel { image, place, channel } => format!("channel {channel} at {:?} of image {image}", place.0),
        };
        if found == Word::UNDEFINED.bits && matches!(spot, Spot::Output { .. }) {
            return Difference(format!("{place} is not written"));
        }
        let [should, is] = [right, found].map(f32::from_bits);
        Difference(format!("{place} is {found:#010x} ({is:?}) and should be {right:#010x} ({should:?})"))
    }
}

fn agrees(expected: Word, actual: u32) -> bool {
    match expected.certainty {
        Certainty::Exact => expected.bits == actual,
        Certainty::Nan(_) => f32::from_bits(actual).is_nan(),
        Certainty::Undefined => true,
    }
}

/// Every result of `actual` that differs from a certain one of `expected`.
pub fn deviations(expected: &Outcome, actual: &Outcome) -> Vec<Deviation> {
    let mut deviations = Vec::new();
    let mut visit = |spot: Spot| {
        if let (Some(right), Some(found)) = (spot.read(expected), spot.read(actual))
            && !agrees(right, found.bits)
        {
            deviations.push(Deviation { spot, right: right.bits, found: found.bits });
        }
    };
    let invocations = 0..expected.alive.len().max(actual.alive.len());
    invocations.clone().for_each(|invocation| visit(Spot::Alive(invocation)));
    for &(location, component) in expected.outputs.keys() {
        invocations.clone().for_each(|invocation| visit(Spot::Output { location, component, invocation }));
    }
    for (image, (right, found)) in expected.memory.images.iter().zip(&actual.memory.images).enumerate() {
        right.written.keys().chain(found.written.keys()).for_each(|&place| visit(Spot::Written { image, place }));
        for &place in right.written.keys() {
            (0..4).for_each(|channel| visit(Spot::Channel { image, place, channel }));
        }
    }
    for (start, right) in expected.memory.global.writable() {
        let found = actual.memory.global.bytes(start);
        let is_wrong = |at: usize| match expected.doubts.bytes.get(&(start + at as u64)) {
            None | Some(Certainty::Exact) => true,
            Some(&Certainty::Nan(size)) => {
                let is_nan = |bytes| float::decode(around(bytes, at, usize::from(size / 8)), size).is_nan();
                is_nan(right) && !is_nan(found)
            }
            Some(Certainty::Undefined) => false,
        };
        let chunks = right.chunks(256).zip(found.chunks(256)).enumerate().filter(|(_, (right, found))| right != found);
        for offset in chunks.flat_map(|(chunk, (bytes, _))| (256 * chunk..256 * chunk + bytes.len()).step_by(4)) {
            if (offset..right.len().min(offset + 4)).any(|at| right[at] != found[at] && is_wrong(at)) {
                let [right, found] = [right, found].map(|bytes| around(bytes, offset, 4) as u32);
                deviations.push(Deviation { spot: Spot::Dword { start, offset }, right, found });
            }
        }
    }
    deviations
}

/// The first difference. Dwords of data that `is_close` accepts count as equal.
pub fn compare(
    launch: &Launch,
    expected: &Outcome,
    actual: &Outcome,
    is_close: impl Fn(u32, u32) -> bool,
) -> Result<(), Difference> {
    if let Some(fault) = &actual.fault {
        return Err(Difference::new(fault.to_string()));
    }
    let is_excused = |it: &Deviation| match it.spot {
        Spot::Alive(_) | Spot::Written { .. } => false,
        _ => it.found != Word::UNDEFINED.bits && is_close(it.right, it.found),
    };
    deviations(expected, actual).iter().find(|it| !is_excused(it)).map_or(Ok(()), |it| Err(it.describe(launch)))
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
