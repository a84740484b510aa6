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
    /// A `ty` of 0 stands for a pointer to the instruction's result.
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
    /// Whether it loads or combines an image or a sampler, and so must be in each block that uses its result.
    pub makes_handle: bool,
}

impl Template {
    /// Each decoration of the result, with its parameters.
    pub fn each_decoration(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.decorations[..];
        std::iter::from_fn(move || {
            let &length = rest.split_off_first()?;
            rest.split_off(..length as usize)
        })
    }

    pub fn has_decoration(&self, wanted: spirv::Decoration) -> bool {
        self.each_decoration().any(|decoration| decoration[0] == wanted as u32)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Carried {
    /// The module up to its first function.
    pub globals: Vec<u32>,
    /// The rest of it, to tell whose fault an invalid output is.
    pub functions: Vec<u32>,
    /// The word offset of the unit's `OpEntryPoint`.
    pub entry_point: usize,
    /// The `OpFunction` of the entry point.
    pub function: [u32; 5],
    pub templates: Vec<Template>,
    /// The id and the pointer type of each function variable that is kept whole.
    pub locals: Vec<(u32, u32)>,
    /// The id and the bits of each specialization constant that was given a value.
    pub specialized: Vec<(u32, u64)>,
    /// The `OpString` or the `DebugSource` of each of the shader's files.
    pub files: Vec<u32>,
    /// The `DebugFunction` of the entry point.
    pub debug_function: Option<u32>,
    /// Whether any instruction has an `FPFastMathMode`.
    pub has_fast_math: bool,
    /// The permissions of an instruction with no decoration.
    pub float_flags: Flags,
    /// Whether `terminate` is `OpTerminateInvocation`, rather than `OpKill`.
    pub terminates: bool,
}

impl Carried {
    /// Empties it and keeps its buffers.
    pub fn clear(&mut self) {
        self.globals.clear();
        self.functions.clear();
        self.templates.clear();
        self.locals.clear();
        self.specialized.clear();
        self.files.clear();
        self.debug_function = None;
        self.terminates = false;
    }
}
