//! One pass over the words, which checks their framing and notes what translation must know ahead.

use bitflags::bitflags;
use spirv::{Capability, GlslStd450Op, Op as Spv, StorageClass};

use super::decoration::DecorationLists;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::{Grammar, Row};
use crate::support::spirv::{instruction_at, instructions, place};

/// SPIR-V's own limit on the id bound.
const MAX_IDS: u32 = 4_194_303;

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Marks: u16 {
        /// Gets no float permissions.
        const EXACT = 1 << 0;
        const RELAXED = 1 << 1;
        const NON_UNIFORM = 1 << 2;
        /// Has an `FPFastMathMode`.
        const FAST_MATH = 1 << 3;
        /// A variable that is written with something else than its one constant.
        const WRITTEN = 1 << 4;
        /// Used where its definition is out of scope. Learnt by a translation that failed, as are the next two.
        const ESCAPES = 1 << 5;
        /// A merge block, continue target or function that is left for from a nested construct.
        const NEEDS_BLOCK = 1 << 6;
        /// A private variable that an opaque instruction is given, so that it cannot be split.
        const KEPT = 1 << 7;
        const CONSTANT = 1 << 8;
        /// An image or a sampler for Qualcomm's image processing.
        const PROCESSED = 1 << 9;
    }
}

/// What is known of one id. A member that does not apply is 0.
#[derive(Clone, Copy, Default)]
pub struct Id {
    /// The word offset of its definition.
    pub at: u32,
    pub ty: u32,
    /// The head of its list of decorations.
    pub decorations: u32,
    /// Of a pointer, the variable or parameter that it points into.
    pub root: u32,
    /// Of a variable, its one constant; of a loop header, where its `OpLoopMerge` is.
    pub link: u32,
    /// Of a case's label, the case that it was found to fall through to.
    pub falls_to: u32,
    /// Of a header's label, the block before its merge block where its two arms were found to meet.
    pub arms_meet: u32,
    /// Of a label, the branches to it; of a function, its returns.
    pub count: u16,
    pub marks: Marks,
}

#[derive(Default)]
pub struct Module {
    ids: Vec<Id>,
    bound: u32,
    pub decorations: DecorationLists,
    /// Word offsets, as are the next four.
    pub entry_points: Vec<u32>,
    pub execution_modes: Vec<u32>,
    /// The types and constants.
    pub globals: Vec<u32>,
    /// Those outside functions.
    pub variables: Vec<u32>,
    pub first_function: usize,
    pub capabilities: Vec<u32>,
    pub writes_buffers: bool,
    pub writes_images: bool,
    pub has_invariant: bool,
    pub has_fast_math: bool,
    pub unknown_decoration: Option<u32>,
    /// Whether it exports or imports a symbol.
    pub has_linkage: bool,
    /// Whether an extended instruction that is not debug information stands between functions.
    has_late_instruction: bool,
}

impl Module {
    pub fn declares(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub fn id_count(&self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub fn id(&self, id: u32) -> Id {
        self.ids.get(id as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn id_mut(&mut self, id: u32) -> Result<&mut Id> {
        if id as usize >= self.ids.len() || id == 0 {
            self.grow(id)?;
        }
        Ok(&mut self.ids[id as usize])
    }

    #[cold]
    fn grow(&mut self, id: u32) -> Result<()> {
        if id == 0 || id >= self.bound {
            return Err(Error::invalid(format!("%{id} is outside the module's id bound")));
        }
        self.ids.resize(id as usize + 1, Id::default());
        Ok(())
    }

    /// Marks an id if there is one, and says whether the mark is new.
    #[inline]
    pub fn mark(&mut self, id: u32, mark: Marks) -> bool {
        let Some(entry) = self.ids.get_mut(id as usize).filter(|entry| id != 0 && !entry.marks.contains(mark)) else {
            return false;
        };
        entry.marks |= mark;
        true
    }

    #[inline]
    pub fn is_marked(&self, id: u32, mark: Marks) -> bool {
        self.id(id).marks.contains(mark)
    }

    /// The words of the instruction that defines `id`, if that is an `op`.
    #[inline]
    pub fn definition<'a>(&self, words: &'a [u32], id: u32, op: Spv) -> Option<&'a [u32]> {
        let at = self.id(id).at as usize;
        (at != 0 && words[at] & 0xffff == op as u32).then(|| instruction_at(words, at))
    }

    pub fn index(&mut self, words: &[u32]) -> Result<()> {
        let instructions = instructions(words)?;
        self.bound = words[3];
        if self.bound > MAX_IDS {
            return Err(Error::limit(format!("the id bound is over {MAX_IDS}")));
        }
        self.ids.clear();
        self.ids.resize(words.len().min(self.bound as usize), Id::default());
        self.decorations.clear();
        self.entry_points.clear();
        self.execution_modes.clear();
        self.globals.clear();
        self.capabilities.clear();
        self.variables.clear();
        self.first_function = words.len();
        self.writes_buffers = false;
        self.writes_images = false;
        self.has_invariant = false;
        self.has_fast_math = false;
        self.unknown_decoration = None;
        self.has_linkage = false;
        self.has_late_instruction = false;
        let grammar = Grammar::get();
        let mut cursor = Cursor::default();
        for instruction in instructions {
            let (at, instruction) = instruction?;
            let row = grammar.row(instruction[0]);
            if let (Some(row @ Row { only_computes: true, .. }), &[_, ty, id @ (1..), ..]) = (row, instruction)
                && let Some(id @ Id { at: 0, .. }) = self.ids.get_mut(id as usize)
                && instruction.len() >= row.least_words.into()
                && cursor.function != 0
            {
                id.at = at as u32;
                id.ty = ty;
                continue;
            }
            match row {
                Some(row) => self.note(words, at, row, instruction, &mut cursor),
                None => Err(Error::unsupported("SPIR-V's grammar has no such instruction")),
            }
            .map_err(|error| place(error, words, at))?;
        }
        if cursor.function != 0 {
            return Err(Error::invalid(format!("the module is truncated in function %{}", cursor.function)));
        }
        Ok(())
    }

    /// Refuses what the SPIR-V target would lose, or might get wrong.
    pub fn check_carried(&self) -> Result<()> {
        let unknown = self.capabilities.iter().find(|&&number| Capability::from_u32(number).is_none());
        let reason = if let Some(number) = unknown {
            format!("SPIR-V's grammar has no capability {number}")
        } else if let Some(number) = self.unknown_decoration {
            format!("SPIR-V's grammar has no decoration {number}")
        } else if self.has_linkage {
            "the module exports or imports symbols".into()
        } else if self.has_late_instruction {
            "a NonSemantic instruction stands between functions".into()
        } else if self.declares(Capability::BindlessTextureNV) {
            "images and samplers in memory, of SPV_NV_bindless_texture".into()
        } else if self.declares(Capability::GraphARM) {
            "the graphs of SPV_ARM_graph".into()
        } else {
            return Ok(());
        };
        Err(Error::unsupported(reason))
    }

    #[inline]
    fn note(&mut self, words: &[u32], at: usize, row: &Row, w: &[u32], cursor: &mut Cursor) -> Result<()> {
        if w.len() < row.least_words.into() {
            return Err(Error::invalid("it has too few operands"));
        }
        if row.has_result {
            let id = self.id_mut(w[row.first_operand() - 1])?;
            if id.at != 0 {
                return Err(Error::invalid("its result is defined twice"));
            }
            id.at = at as u32;
            id.ty = if row.has_type { w[1] } else { 0 };
        }
        match row.op {
            Spv::Variable => {
                let variable = self.id_mut(w[2])?;
                variable.root = w[2];
                variable.link = w.get(4).copied().unwrap_or(0);
                if w.len() > 4 && !self.is_marked(w[4], Marks::CONSTANT) {
                    self.mark(w[2], Marks::WRITTEN);
                }
            }
            Spv::Function if cursor.function == 0 => {
                cursor.function = w[2];
                self.first_function = self.first_function.min(at);
            }
            Spv::Function => return Err(Error::invalid("the function before it has no end")),
            _ => {}
        }
        if cursor.function == 0 {
            self.note_global(words, at, row, w)
        } else {
            self.note_local(words, at, row, w, cursor)
        }
    }

    fn note_global(&mut self, words: &[u32], at: usize, row: &Row, w: &[u32]) -> Result<()> {
        match row.op {
            Spv::Capability => self.capabilities.push(w[1]),
            Spv::EntryPoint => self.entry_points.push(at as u32),
            Spv::ExecutionMode | Spv::ExecutionModeId => self.execution_modes.push(at as u32),
            Spv::Decorate | Spv::DecorateId => self.decorate(words, w[1], None, at + 2, at + w.len())?,
            Spv::MemberDecorate => self.decorate(words, w[1], Some(w[2]), at + 3, at + w.len())?,
            Spv::GroupDecorate => w[2..].iter().try_for_each(|&id| self.apply_group(words, w[1], id, None))?,
            Spv::GroupMemberDecorate => {
                w[2..].chunks_exact(2).try_for_each(|pair| self.apply_group(words, w[1], pair[0], Some(pair[1])))?;
            }
            Spv::Variable => self.variables.push(at as u32),
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR if at > self.first_function => {
                let import = self.definition(words, w[3], Spv::ExtInstImport);
                self.has_late_instruction |= !import.is_some_and(|it| grammar::string(&it[2..]).contains("DebugInfo"));
            }
            Spv::String | Spv::DecorationGroup | Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => {}
            op if row.has_result || op == Spv::TypeForwardPointer => {
                self.globals.push(at as u32);
                if op.is_constant() && row.has_type {
                    self.mark(w[2], Marks::CONSTANT);
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn note_local(&mut self, words: &[u32], at: usize, row: &Row, w: &[u32], cursor: &mut Cursor) -> Result<()> {
        match row.op {
            Spv::FunctionEnd => cursor.function = 0,
            Spv::Label => cursor.label = w[1],
            Spv::LoopMerge => self.id_mut(cursor.label)?.link = at as u32,
            Spv::Return | Spv::ReturnValue => self.count(cursor.function)?,
            Spv::Branch => self.count(w[1])?,
            Spv::BranchConditional => w[2..4].iter().try_for_each(|&label| self.count(label))?,
            Spv::FunctionParameter => self.id_mut(w[2])?.root = w[2],
            Spv::AccessChain | Spv::InBoundsAccessChain | Spv::PtrAccessChain | Spv::CopyObject => {
                self.id_mut(w[2])?.root = self.id(w[3]).root;
            }
            Spv::Store => {
                let variable = self.id(w[1]);
                let is_constant = self.is_marked(w[2], Marks::CONSTANT);
                if is_constant && variable.root == w[1] && (variable.link == 0 || variable.link == w[2]) {
                    self.id_mut(w[1])?.link = w[2];
                } else {
                    self.mark(variable.root, Marks::WRITTEN);
                }
                self.note_buffer_write(words, w[1]);
            }
            Spv::CopyMemory | Spv::AtomicStore | Spv::CooperativeMatrixStoreKHR => self.note_write(words, w[1]),
            Spv::ImageWrite | Spv::ImageTexelPointer => self.writes_images = true,
            // The shader that it calls may.
            Spv::TraceRayKHR | Spv::ExecuteCallableKHR | Spv::ReportIntersectionKHR => self.writes_buffers = true,
            Spv::FunctionCall => w[4..].iter().for_each(|&id| _ = self.mark(self.id(id).root, Marks::WRITTEN)),
            Spv::ExtInst
                if w.len() == 7 && (w[4] == GlslStd450Op::Modf as u32 || w[4] == GlslStd450Op::Frexp as u32) =>
            {
                self.note_write(words, w[6]);
            }
            Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT => self.note_write(words, w[3]),
            op if (Spv::AtomicExchange..=Spv::AtomicXor).contains(&op) => self.note_write(words, w[3]),
            _ => {}
        }
        Ok(())
    }

    fn count(&mut self, id: u32) -> Result<()> {
        let id = self.id_mut(id)?;
        id.count = id.count.saturating_add(1);
        Ok(())
    }

    fn note_write(&mut self, words: &[u32], pointer: u32) {
        self.mark(self.id(pointer).root, Marks::WRITTEN);
        self.note_buffer_write(words, pointer);
    }

    #[inline]
    fn note_buffer_write(&mut self, words: &[u32], pointer: u32) {
        use StorageClass::{Function, Output, Private, TaskPayloadWorkgroupEXT, Workgroup};
        let class = self.definition(words, self.id(pointer).ty, Spv::TypePointer).map(|ty| ty[2]);
        let own = [Function, Output, Private, Workgroup, TaskPayloadWorkgroupEXT];
        self.writes_buffers |= !own.iter().any(|&own| class == Some(own as u32));
    }
}

/// The function and block that indexing is in.
#[derive(Default)]
struct Cursor {
    function: u32,
    label: u32,
}
