//! How the shaders of a ray tracing pipeline hand over to each other. `docs/amd-rays.md` has it in prose.

use super::abi::Argument;
use super::isa::Reg;
use crate::ir::Stage;
use crate::ir::ray::{Callee, word};

/// A *handle* names code to run: the low half of its address, and a tag.
pub const HANDLE_BYTES: u32 = 8;
/// The first bit and the width of the tag's field for the part of a shader. Its start is part 0.
pub const PART: [u32; 2] = [0, 30];
/// Where an entry of the binding table has its record. It starts with a handle.
pub const RECORD_OFFSET: u32 = 32;

/// The descriptor of all memory, as nodes: it sorts the children of a box, and gives the weights of a triangle.
pub const ALL_NODES: [u32; 4] = [0, 1 << 31, u32::MAX, 0x3ff | 1 << 24 | 1 << 31];

/// The top bits of a tag. Of the lanes of a wave, those with the highest go first, so that others can catch up.
#[derive(Clone, Copy)]
pub enum Priority {
    Generation,
    Traversal,
    Other,
}

impl Priority {
    pub fn of(stage: Stage) -> Self {
        if stage == Stage::RayGeneration { Self::Generation } else { Self::Other }
    }

    pub fn tag(self, part: u32) -> u32 {
        (self as u32) << PART[1] | part
    }
}

/// What a shader sets for the next.
pub fn handed_on() -> impl Iterator<Item = Argument> {
    use Argument::*;
    let words = (0..Callee::Trace.operands() as u8).map(RayWord);
    [Handle(0), Handle(1), StackPointer, Data].into_iter().chain(words)
}

/// What every shader leaves as it has found it.
pub fn kept() -> impl Iterator<Item = Argument> {
    use Argument::*;
    let triples = [Callables, LaunchSize, LaunchId].into_iter().flat_map(|argument| [0, 1, 2].map(argument));
    [SetTable, PushConstants, Traversal, Lanes(0), Lanes(1)].into_iter().chain(triples)
}

/// All VGPRs that may mean something in a lane that waits for its turn.
pub fn lane_state() -> impl Iterator<Item = Argument> {
    let words = (0..word::COUNT as u8).map(Argument::RayWord);
    handed_on().take(4).chain(words).chain([Argument::Attributes])
}

pub fn register(argument: Argument) -> Option<Reg> {
    use Argument::*;
    let (first, index) = match argument {
        CurrentHandle(half) => (Reg::sgpr(0), half),
        SetTable => (Reg::sgpr(2), 0),
        PushConstants => (Reg::sgpr(3), 0),
        Lanes(half) => (Reg::sgpr(4), half),
        Callables(part) => (Reg::sgpr(6), part),
        Traversal => (Reg::sgpr(9), 0),
        LaunchSize(axis) => (Reg::sgpr(10), axis),
        LaunchId(axis) => (Reg::vgpr(0), axis),
        StackPointer => (Reg::vgpr(3), 0),
        Handle(half) => (Reg::vgpr(4), half),
        Data => (Reg::vgpr(6), 0),
        RayWord(word) => (Reg::vgpr(7), word),
        Attributes => (Reg::vgpr(7), word::COUNT as u8),
        _ => return None,
    };
    Some(first.plus(index.into()))
}
