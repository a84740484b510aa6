//! What the vector form keeps of its SPIR-V module, for the SPIR-V target.
//!
//! Ids in here are the module's. A value of a type that the IR lacks, such as a matrix or an image,
//! is a 32-bit *token* that only opaque instructions take.

use smallvec::SmallVec;

use super::Flags;

/// One operand of a [`Template`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// A literal, or an id from outside functions.
    Word(u32),
    /// The instruction's next operand, as this type.
    Value(u32),
    /// A pointer of the type `ty`: the next operand is its base, of the type `base`, and `steps` more are a path.
    Pointer { ty: u32, base: u32, steps: u8, non_uniform: bool },
}

/// A SPIR-V instruction with holes for operands. The immediate of an opaque op is the index of one,
/// as is the `offset` of a load or store outside private and constant variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    /// `OpNop` stands for the id that is its one part: a specialization constant.
    pub op: spirv::Op,
    /// The result's type, or 0 if there is no result.
    pub ty: u32,
    pub parts: SmallVec<[Part; 4]>,
    /// For each decoration of the result, the number of its words and then those.
    pub decorations: SmallVec<[u32; 4]>,
    /// Made by the reader to build an aggregate from all its parts, or to take one step into it.
    pub is_structural: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Carried {
    /// The module up to its first function.
    pub globals: Vec<u32>,
    /// The word offset of the unit's `OpEntryPoint`.
    pub entry_point: usize,
    /// The `OpFunction` of the entry point.
    pub function: [u32; 5],
    pub templates: Vec<Template>,
    /// The id and the pointer type of each function variable that is kept whole.
    pub locals: Vec<(u32, u32)>,
    /// The id and the bits of each specialization constant that was given a value.
    pub specialized: Vec<(u32, u64)>,
    /// The `OpString` of each of the shader's files.
    pub files: Vec<u32>,
    /// The permissions that the module gives an instruction with no decoration.
    pub float_flags: Flags,
    /// Whether `terminate` is `OpTerminateInvocation`, rather than `OpKill`.
    pub terminates: bool,
}

impl Carried {
    /// Empties it and keeps its buffers.
    pub fn clear(&mut self) {
        self.globals.clear();
        self.templates.clear();
        self.locals.clear();
        self.specialized.clear();
        self.files.clear();
        self.terminates = false;
    }
}
