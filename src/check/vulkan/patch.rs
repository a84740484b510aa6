//! The SPIR-V that is added so that one stage can run alone and be compared. No instruction of a function changes.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use spirv::{AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl};
use spirv::{MemoryModel, Op, StorageClass};

use crate::front::glsl::reflect::Scalar;
use crate::front::words::instructions;
use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::put;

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

/// A vertex shader that copies its first attribute to the position, and each other to one of `varyings`.
pub fn partner(varyings: impl Iterator<Item = (u32, Scalar)>) -> Vec<u32> {
    let mut builder = Builder::new();
    builder.set_version(1, 0);
    builder.capability(Capability::Shader);
    builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let located = |location| (Decoration::Location, Operand::LiteralBit32(location));
    let position = ((Decoration::BuiltIn, Operand::BuiltIn(BuiltIn::Position)), Scalar::Float);
    let outputs = [position].into_iter().chain(varyings.map(|(location, scalar)| (located(location), scalar)));
    let mut copies = Vec::new();
    for (attribute, (place, scalar)) in (0..).zip(outputs) {
        let lane = match scalar {
            Scalar::Float => builder.type_float(32, None),
            _ => builder.type_int(32, (scalar == Scalar::Signed).into()),
        };
        let ty = builder.type_vector(lane, 4);
        let ends = [(StorageClass::Input, located(attribute)), (StorageClass::Output, place)];
        let variables = ends.map(|(class, (decoration, operand))| {
            let pointer = builder.type_pointer(None, class, ty);
            let variable = builder.variable(pointer, None, class, None);
            builder.decorate(variable, decoration, [operand]);
            variable
        });
        copies.push((ty, variables));
    }
    let void = builder.type_void();
    let signature = builder.type_function(void, []);
    let mut write = || {
        let function = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
        builder.begin_block(None)?;
        for &(ty, [input, output]) in &copies {
            let value = builder.load(ty, None, input, None, [])?;
            builder.store(output, value, None, [])?;
        }
        builder.ret()?;
        builder.end_function().map(|()| function)
    };
    let function = write().expect("its one block is opened and closed in order");
    builder.entry_point(
        ExecutionModel::Vertex,
        function,
        "main",
        Vec::from_iter(copies.iter().flat_map(|copy| copy.1)),
    );
    builder.module().assemble()
}
