//! Checks a module against SPIR-V's rules, in one pass after indexing. `docs/spirv-output.md` lists what is checked.
//!
//! It may miss a fault, but must never find one in a valid module. So each check gives up on a type that it does not
//! know, and a module that is newer than the grammar has only its framing checked.

mod arithmetic;
mod declarations;
mod image;
mod interface;
mod memory;
mod structure;
mod types;

use rspirv::dr::Operand;
use rspirv::grammar::OperandKind;
use smallvec::SmallVec;
use spirv::{BuiltIn, Capability, Decoration, Op as Spv};

use super::module::Module;
use crate::support::error::require;
use crate::support::error::{Error, Result, Status};
use crate::support::spirv::debug_info::{DEBUG_LINE, DEBUG_SOURCE, is_debug_info};
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::is_id;
use crate::support::spirv::grammar::{Grammar, Row};
use crate::support::spirv::operands;
use crate::support::spirv::operands::{each_operand, is_enumeration};
use crate::support::spirv::{HEADER_WORDS, place};
use crate::support::spirv::{instruction_at, instructions};

/// Fails with the first rule that the module is found to break.
pub fn validate(words: &[u32]) -> Result<()> {
    Validator::default().run(words).map_err(|fault| fault.in_input(words))
}

/// One worker's buffers.
#[derive(Default)]
pub struct Validator {
    module: Module,
    /// Those that are declared, and those that they imply.
    capabilities: Vec<Capability>,
    calls: Vec<(u32, u32)>,
    uses: Vec<(u32, usize)>,
}

/// A broken rule.
pub struct Fault {
    error: Error,
    /// The word offset of the instruction, unless the error names its own place.
    at: Option<usize>,
}

impl Fault {
    /// The opcode of the instruction that breaks the rule.
    pub fn opcode(&self, words: &[u32]) -> Option<u32> {
        self.at.map(|at| words[at] & 0xffff)
    }

    /// The error for a module that the user has, which names the word.
    pub fn in_input(self, words: &[u32]) -> Error {
        let Some(at) = self.at else { return self.error };
        at_source_line(place(self.error, words, at), words, at)
    }

    /// The error for a module that is not written, whose offsets would tell nothing.
    pub fn in_output(self, words: &[u32]) -> Error {
        let Some(at) = self.at else { return self.error };
        at_source_line(self.error.at(grammar::name(words[at])), words, at)
    }
}

/// Puts the file and the line of the instruction at `at` in front, if its block gives them.
fn at_source_line(error: Error, words: &[u32], at: usize) -> Error {
    let all = || instructions(words).into_iter().flatten().map_while(Result::ok);
    let find = |op: Spv, position: usize, id: u32| {
        all().map(|(_, w)| w).find(|w| w[0] & 0xffff == op as u32 && w.get(position) == Some(&id))
    };
    let before = all().take_while(|&(offset, _)| offset < at).map(|(_, w)| (grammar::op(w[0]), w));
    let last = before
        .filter(|(op, w)| match op {
            Some(Spv::ExtInst) => w.get(4) == Some(&DEBUG_LINE),
            _ => matches!(op, Some(Spv::Line | Spv::NoLine | Spv::Label)),
        })
        .last();
    let place = || {
        let (file, line) = match last? {
            (Some(Spv::Line), &[_, file, line, _]) => (file, line),
            (Some(Spv::ExtInst), &[_, _, _, set, _, source, line, ..]) => {
                find(Spv::ExtInstImport, 1, set).filter(|import| is_debug_info(&grammar::string(&import[2..])))?;
                let source = find(Spv::ExtInst, 2, source).filter(|source| source.get(4) == Some(&DEBUG_SOURCE))?;
                (*source.get(5)?, *find(Spv::Constant, 2, line)?.get(3)?)
            }
            _ => return None,
        };
        Some(format!("{}:{line}", grammar::string(&find(Spv::String, 1, file)?[2..])))
    };
    match place() {
        Some(place) => error.at(place),
        None => error,
    }
}

impl Validator {
    pub fn run(&mut self, words: &[u32]) -> Result<(), Fault> {
        let unplaced = |error| Fault { error, at: None };
        let preamble = self.read_preamble(words).map_err(unplaced)?;
        // Graphs are a language of their own beside functions.
        if preamble.has_unknown_capability && preamble.has_extension
            || self.capabilities.contains(&Capability::GraphARM)
        {
            return structure::check_framing(words).map_err(unplaced);
        }
        // Every new instruction comes with a new capability, so what else the grammar lacks is damage.
        let damaged = |error: Error| match error.status {
            Status::Unsupported => Error::invalid(error.message),
            _ => error,
        };
        self.module.index(words).map_err(|error| unplaced(damaged(error)))?;
        self.calls.clear();
        self.uses.clear();
        let mut checker = Checker {
            words,
            module: &self.module,
            capabilities: &self.capabilities,
            calls: &mut self.calls,
            uses: &mut self.uses,
            at: 0,
            cursor: structure::Cursor::default(),
            has_other_types: false,
            has_extension: preamble.has_extension,
            unique_types: SmallVec::new(),
            is_for_vulkan: false,
        };
        match checker.check_module() {
            Ok(()) => Ok(()),
            Err(error) => Err(Fault { error: damaged(error), at: Some(checker.at).filter(|&at| at != 0) }),
        }
    }

    fn read_preamble(&mut self, words: &[u32]) -> Result<Preamble> {
        self.capabilities.clear();
        let mut preamble = Preamble::default();
        for instruction in instructions(words)? {
            let (_, w) = instruction?;
            match (grammar::op(w[0]), w.get(1)) {
                (Some(Spv::Capability), Some(&number)) => match Capability::from_u32(number) {
                    Some(capability) => self.add_capability(capability),
                    None => preamble.has_unknown_capability = true,
                },
                (Some(Spv::Extension), _) => preamble.has_extension = true,
                _ => break,
            }
        }
        Ok(preamble)
    }

    fn add_capability(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
            for implied in Operand::Capability(capability).required_capabilities() {
                self.add_capability(implied);
            }
        }
    }
}

#[derive(Default)]
struct Preamble {
    has_unknown_capability: bool,
    has_extension: bool,
}

/// The checking of one module.
struct Checker<'a> {
    words: &'a [u32],
    module: &'a Module,
    capabilities: &'a [Capability],
    /// Each caller with its callee.
    calls: &'a mut Vec<(u32, u32)>,
    /// Each function with the word offset of a global variable that it names, or of an instruction for some stages only.
    uses: &'a mut Vec<(u32, usize)>,
    /// The word offset of the instruction in hand; 0 for the module as a whole.
    at: usize,
    cursor: structure::Cursor,
    /// Whether any type so far is one whose rules are not checked here.
    has_other_types: bool,
    has_extension: bool,
    /// The declarations so far of the types that a module may have only once.
    unique_types: SmallVec<[&'a [u32]; 16]>,
    /// Whether Vulkan's rules apply too.
    is_for_vulkan: bool,
}

impl<'a> Checker<'a> {
    fn check_module(&mut self) -> Result<()> {
        self.is_for_vulkan = self.is_known_to_be_for_vulkan();
        let grammar = Grammar::get();
        let mut at = HEADER_WORDS;
        while at < self.words.len() {
            self.at = at;
            let w = instruction_at(self.words, at);
            let row = grammar.row(w[0]).filter(|_| !grammar::is_mixed_dot(w[0]));
            self.check_instruction(row.ok_or_else(|| Error::invalid("it lacks its capability"))?, w)?;
            at += w.len();
        }
        self.at = 0;
        self.check_end()?;
        self.check_interfaces()
    }

    fn check_instruction(&mut self, row: &Row, w: &'a [u32]) -> Result<()> {
        self.check_place(row, w)?;
        // `SPV_AMD_shader_ballot` allows these without the capability that the grammar names.
        if !(Spv::GroupIAddNonUniformAMD..=Spv::GroupSMaxNonUniformAMD).contains(&row.op) {
            self.require_any(row.capabilities)?;
        }
        match self.check_operands(row, w) {
            // Every new enumerant comes with an extension.
            Err(error) if error.status == Status::Unsupported && self.has_extension => return Ok(()),
            checked => checked?,
        }
        if self.has_other_types && self.involves_other_type(row, w) {
            return Ok(());
        }
        if self.cursor.function == 0 {
            return self.check_declaration(row.op, w);
        }
        self.check_arithmetic(row.op, w)?;
        if row.only_computes && row.op > Spv::ImageQuerySamples {
            return Ok(());
        }
        self.check_memory(row.op, w)?;
        self.check_composite(row.op, w)?;
        self.check_image(row, w)?;
        self.check_control(row.op, w)
    }

    fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    fn require_any(&self, capabilities: &[Capability]) -> Result<()> {
        match capabilities {
            [first, ..] if !capabilities.iter().any(|&capability| self.has(capability)) => {
                Err(Error::invalid(format!("it needs the capability {first:?}")))
            }
            _ => Ok(()),
        }
    }

    fn check_operands(&mut self, row: &Row, w: &[u32]) -> Result<()> {
        if row.has_type {
            self.check_id(Spv::Nop, w[1])?;
            require(self.is_type(w[1]), "its result type is not a type")?;
        }
        if matches!(row.op, Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR) {
            let import = self.module.definition(self.words, w[3], Spv::ExtInstImport);
            let import = import.ok_or_else(|| Error::invalid("it names no instruction set"))?;
            if import[2..] != grammar::GLSL && !operands::takes_only_ids(&grammar::string(&import[2..])) {
                return Ok(());
            }
        }
        let operands = &w[row.first_operand()..];
        if operands.len() <= row.leading_ids.into() {
            return operands.iter().try_for_each(|&id| self.check_id(row.op, id));
        }
        if self.is_plain_note(row.op, w) {
            return self.check_id(row.op, w[1]);
        }
        let is_wide = row.op == Spv::Switch && self.numbers_of(w[1]).is_some_and(|selector| selector.bits > 32);
        each_operand(row, w, 1 + usize::from(is_wide), |kind, words| match kind {
            _ if is_id(kind) => self.check_id(row.op, words[0]),
            _ if is_enumeration(kind) => self.check_enumerant(kind, words[0]),
            _ => Ok(()),
        })
    }

    /// Whether an instruction is a name, or a common decoration in its right form. These are half of a small module.
    fn is_plain_note(&self, op: Spv, w: &[u32]) -> bool {
        use Decoration as D;
        let decoration = match op {
            Spv::Name | Spv::MemberName => return w[w.len() - 1] >> 24 == 0,
            Spv::Decorate => &w[2..],
            Spv::MemberDecorate => &w[3..],
            _ => return false,
        };
        let parameters = match D::from_u32(decoration[0]) {
            Some(D::RelaxedPrecision | D::Block | D::ColMajor | D::NonWritable) => 0,
            Some(D::Location | D::DescriptorSet | D::Binding | D::Offset | D::ArrayStride | D::MatrixStride) => 1,
            _ => return false,
        };
        decoration.len() == 1 + parameters && self.has(Capability::Shader)
    }

    fn check_enumerant(&self, kind: OperandKind, word: u32) -> Result<()> {
        for known in operands::enumerants(kind, word).flatten() {
            match known {
                // These need their capability only where they are used, or have it from an extension.
                Operand::BuiltIn(BuiltIn::PointSize | BuiltIn::ClipDistance | BuiltIn::CullDistance) => {}
                Operand::Capability(_) | Operand::GroupOperation(_) | Operand::FPRoundingMode(_) => {}
                _ => self.require_any(&known.required_capabilities())?,
            }
        }
        Ok(())
    }
}
