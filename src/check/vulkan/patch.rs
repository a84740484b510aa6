//! The SPIR-V that is added so that one stage can run alone and be compared. No instruction of a function changes.

use crate::front::words::instructions;
use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::put;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op};

/// An output variable, or a member of its block, and its place in a captured vertex.
pub struct Capture {
    pub variable: u32,
    /// The variable again, or with a member the block's type.
    pub subject: u32,
    pub member: Option<u32>,
    pub offset: u32,
}

/// Puts `added` before the first instruction for which `is_after` holds.
fn insert(words: &mut Vec<u32>, is_after: impl Fn(Op) -> bool, added: Vec<u32>) {
    let before = instructions(words).take_while(|&(op, _)| !is_after(op));
    let at = HEADER_WORDS + before.map(|(_, w)| w.len()).sum::<usize>();
    words.splice(at..at, added);
}

fn decorate(words: &mut Vec<u32>, decorations: Vec<u32>) {
    insert(words, |op| op.is_type() || op == Op::Line, decorations);
}

/// The vertex shader `function`, with transform feedback of `stride` bytes a vertex.
pub fn with_capture(words: &[u32], function: u32, captures: &[Capture], stride: usize) -> Vec<u32> {
    let mut words = words.to_vec();
    let [mut capability, mut mode, mut decorations] = <[Vec<u32>; 3]>::default();
    put(&mut capability, Op::Capability, &[Capability::TransformFeedback as u32], &[]);
    put(&mut mode, Op::ExecutionMode, &[function, ExecutionMode::Xfb as u32], &[]);
    for parts in captures.chunk_by(|a, b| a.variable == b.variable) {
        for (kind, value) in [(Decoration::XfbBuffer, 0), (Decoration::XfbStride, stride as u32)] {
            put(&mut decorations, Op::Decorate, &[parts[0].variable, kind as u32, value], &[]);
        }
        for &Capture { subject, member, offset, .. } in parts {
            let offset = [Decoration::Offset as u32, offset];
            match member {
                Some(member) => put(&mut decorations, Op::MemberDecorate, &[subject, member], &offset),
                None => put(&mut decorations, Op::Decorate, &[subject], &offset),
            }
        }
    }
    let is_head =
        |op| matches!(op, Op::Capability | Op::Extension | Op::ExtInstImport | Op::MemoryModel | Op::EntryPoint);
    insert(&mut words, |op| !is_head(op), mode);
    insert(&mut words, |_| true, capability);
    decorate(&mut words, decorations);
    words
}

/// Makes `gl_PrimitiveID` an ordinary input, and says whether it is among those `listed`.
pub fn locate_primitive_id(words: &mut [u32], listed: &[u32], location: u8) -> bool {
    let built_in = [Decoration::BuiltIn as u32, BuiltIn::PrimitiveId as u32];
    let mut end = HEADER_WORDS;
    let is_found = instructions(words).any(|(op, w)| {
        end += w.len();
        op == Op::Decorate && listed.contains(&w[1]) && w[2..] == built_in
    });
    if is_found {
        words[end - 2..end].copy_from_slice(&[Decoration::Location as u32, location.into()]);
    }
    is_found
}

/// The module as if all its arithmetic were `precise`, which is how `--exact-float` reads it.
pub fn without_contraction(words: &[u32]) -> Vec<u32> {
    let mut decorations = Vec::new();
    for (op, w) in instructions(words) {
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate | Op::VectorTimesScalar) {
            put(&mut decorations, Op::Decorate, &[w[2], Decoration::NoContraction as u32], &[]);
        }
    }
    let mut words = words.to_vec();
    decorate(&mut words, decorations);
    words
}
