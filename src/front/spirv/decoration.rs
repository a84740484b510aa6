//! Decorations: kept as lists of word ranges, and decoded when something asks.

use bitflags::bitflags;
use spirv::Decoration;

use super::module::{Marks, Module};
use crate::support::error::{Error, Result};

/// Groups can multiply decorations far beyond the size of the module.
const MAX_DECORATIONS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Node {
    /// One more than the index of the next node; 0 ends the list.
    next: u32,
    member: Option<u32>,
    start: u32,
    end: u32,
}

#[derive(Default)]
pub struct DecorationLists(Vec<Node>);

impl DecorationLists {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn nodes(&self, head: u32) -> impl Iterator<Item = Node> {
        let node = |link: u32| self.0.get(link.checked_sub(1)? as usize).copied();
        std::iter::successors(node(head), move |last| node(last.next))
    }
}

bitflags! {
    /// The decorations without a value that pass from a variable or member to all that is in it.
    #[derive(Clone, Copy, Default)]
    pub struct Qualifiers: u16 {
        const BLOCK = 1 << 0;
        const BUFFER_BLOCK = 1 << 1;
        const ROW_MAJOR = 1 << 2;
        const FLAT = 1 << 3;
        const NO_PERSPECTIVE = 1 << 4;
        const CENTROID = 1 << 5;
        const SAMPLE = 1 << 6;
        const PER_VERTEX = 1 << 7;
        const NON_WRITABLE = 1 << 8;
        const COHERENT = 1 << 9;
        const VOLATILE = 1 << 10;
        const INVARIANT = 1 << 11;
        const NON_UNIFORM = 1 << 12;
        const ALIASED = 1 << 13;
        const PATCH = 1 << 14;
        const PER_PRIMITIVE = 1 << 15;
    }
}

impl Qualifiers {
    /// Whether nothing writes the memory, under this name or another.
    pub fn is_unwritten(self) -> bool {
        self.contains(Self::NON_WRITABLE) && !self.contains(Self::ALIASED)
    }
}

/// The decorations of one id or member.
#[derive(Clone, Copy, Default)]
pub struct Decorations {
    pub qualifiers: Qualifiers,
    pub builtin: Option<u32>,
    pub location: Option<u32>,
    pub offset: Option<u32>,
    pub array_stride: Option<u32>,
    pub spec_id: Option<u32>,
    pub rounding: Option<u32>,
    pub fast_math: u32,
    pub matrix_stride: u32,
    pub component: u32,
    pub index: u32,
    pub set: u32,
    pub binding: u32,
}

impl Decorations {
    /// Takes in a decoration and its operands.
    pub fn add(&mut self, words: &[u32]) {
        let value = words.get(1).copied().unwrap_or(0);
        match Decoration::from_u32(words[0]) {
            Some(Decoration::BuiltIn) => self.builtin = Some(value),
            Some(Decoration::Location) => self.location = Some(value),
            Some(Decoration::Offset) => self.offset = Some(value),
            Some(Decoration::ArrayStride) => self.array_stride = Some(value),
            Some(Decoration::SpecId) => self.spec_id = Some(value),
            Some(Decoration::FPRoundingMode) => self.rounding = Some(value),
            Some(Decoration::FPFastMathMode) => self.fast_math = value,
            Some(Decoration::MatrixStride) => self.matrix_stride = value,
            Some(Decoration::Component) => self.component = value,
            Some(Decoration::Index) => self.index = value,
            Some(Decoration::DescriptorSet) => self.set = value,
            Some(Decoration::Binding) => self.binding = value,
            Some(other) => self.qualifiers |= qualifier(other),
            None => {}
        }
    }
}

fn qualifier(decoration: Decoration) -> Qualifiers {
    match decoration {
        Decoration::Block => Qualifiers::BLOCK,
        Decoration::BufferBlock => Qualifiers::BUFFER_BLOCK,
        Decoration::RowMajor => Qualifiers::ROW_MAJOR,
        Decoration::Flat => Qualifiers::FLAT,
        Decoration::Patch => Qualifiers::PATCH,
        Decoration::PerPrimitiveEXT => Qualifiers::PER_PRIMITIVE,
        Decoration::NoPerspective => Qualifiers::NO_PERSPECTIVE,
        Decoration::Centroid => Qualifiers::CENTROID,
        Decoration::Sample => Qualifiers::SAMPLE,
        Decoration::PerVertexKHR | Decoration::ExplicitInterpAMD => Qualifiers::PER_VERTEX,
        Decoration::NonWritable => Qualifiers::NON_WRITABLE,
        Decoration::Aliased => Qualifiers::ALIASED,
        Decoration::Coherent => Qualifiers::COHERENT,
        Decoration::Volatile => Qualifiers::VOLATILE,
        Decoration::Invariant => Qualifiers::INVARIANT,
        _ => Qualifiers::empty(),
    }
}

impl Module {
    /// Notes that `words[start..end]` decorate `target`.
    pub fn decorate(
        &mut self,
        words: &[u32],
        target: u32,
        member: Option<u32>,
        start: usize,
        end: usize,
    ) -> Result<()> {
        let head = self.decorations.0.len() as u32 + 1;
        if head as usize > MAX_DECORATIONS {
            return Err(Error::limit(format!("the module has over {MAX_DECORATIONS} decorations")));
        }
        let decoration = Decoration::from_u32(words[start]);
        self.has_invariant |= decoration == Some(Decoration::Invariant);
        self.has_fast_math |= decoration == Some(Decoration::FPFastMathMode);
        self.unknown_decoration = self.unknown_decoration.or(decoration.is_none().then_some(words[start]));
        self.has_linkage |= decoration == Some(Decoration::LinkageAttributes);
        let id = self.id_mut(target)?;
        id.marks |= match decoration {
            Some(Decoration::NoContraction) => Marks::EXACT,
            Some(Decoration::RelaxedPrecision) => Marks::RELAXED,
            Some(Decoration::NonUniform) => Marks::NON_UNIFORM,
            Some(Decoration::FPFastMathMode) => Marks::FAST_MATH,
            Some(
                Decoration::WeightTextureQCOM | Decoration::BlockMatchTextureQCOM | Decoration::BlockMatchSamplerQCOM,
            ) => Marks::PROCESSED,
            _ => Marks::empty(),
        };
        let next = std::mem::replace(&mut id.decorations, head);
        self.decorations.0.push(Node { next, member, start: start as u32, end: end as u32 });
        Ok(())
    }

    pub fn apply_group(&mut self, words: &[u32], group: u32, target: u32, member: Option<u32>) -> Result<()> {
        let nodes: Vec<Node> = self.decorations.nodes(self.id(group).decorations).collect();
        nodes.iter().try_for_each(|node| self.decorate(words, target, member, node.start as usize, node.end as usize))
    }

    /// Each decoration of `id` with its operands, and the member that it is for.
    pub fn each_decoration<'a>(&self, words: &'a [u32], id: u32) -> impl Iterator<Item = (Option<u32>, &'a [u32])> {
        let nodes = self.decorations.nodes(self.id(id).decorations);
        nodes.map(|node| (node.member, &words[node.start as usize..node.end as usize]))
    }

    pub fn decorations_of(&self, words: &[u32], id: u32) -> Decorations {
        let mut decorations = Decorations::default();
        for (_, words) in self.each_decoration(words, id).filter(|(member, _)| member.is_none()) {
            decorations.add(words);
        }
        decorations
    }
}
