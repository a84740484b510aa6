//! Where instructions may stand, which ids they may name, and the types in control flow.

use rspirv::grammar::reflect::is_block_terminator;
use spirv::{Capability, LoopControl, Op as Spv, StorageClass};

use super::Checker;
use super::types::Class;
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::Row;
use crate::support::spirv::{HEADER_WORDS, instruction_at, instructions};

/// The parts of a module, in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    #[default]
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Debug,
    Annotations,
    Globals,
    Functions,
}

/// How far a function has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Parameters,
    Variables,
    Phis,
    Body,
    /// After a merge instruction.
    BeforeBranch,
    BetweenBlocks,
}

#[derive(Default)]
pub struct Cursor {
    section: Section,
    has_memory_model: bool,
    /// The function in hand, or 0, and its word offset.
    pub function: u32,
    function_at: usize,
    parameters: usize,
    place: Place,
}

/// All that can be said of a module with unknown instructions: that it is not cut off.
pub fn check_framing(words: &[u32]) -> Result<()> {
    let mut is_in_function = false;
    let mut has_function = false;
    for instruction in instructions(words)? {
        match grammar::op(instruction?.1[0]) {
            Some(Spv::Function) => is_in_function = true,
            Some(Spv::FunctionEnd | Spv::GraphEndARM) => {
                is_in_function = false;
                has_function = true;
            }
            _ => {}
        }
    }
    require(has_function && !is_in_function, "the module is truncated")
}

fn section(op: Spv) -> Section {
    match op {
        Spv::Capability | Spv::ConditionalCapabilityINTEL => Section::Capabilities,
        Spv::Extension | Spv::ConditionalExtensionINTEL => Section::Extensions,
        Spv::ExtInstImport => Section::Imports,
        Spv::MemoryModel | Spv::SamplerImageAddressingModeNV => Section::MemoryModel,
        Spv::EntryPoint | Spv::ConditionalEntryPointINTEL => Section::EntryPoints,
        Spv::ExecutionMode | Spv::ExecutionModeId => Section::ExecutionModes,
        Spv::Source | Spv::SourceContinued | Spv::SourceExtension | Spv::String => Section::Debug,
        Spv::Name | Spv::MemberName | Spv::ModuleProcessed => Section::Debug,
        _ if op.is_annotation() => Section::Annotations,
        _ => Section::Globals,
    }
}

impl Checker<'_> {
    pub fn check_place(&mut self, row: &Row, w: &[u32]) -> Result<()> {
        if self.cursor.function != 0 {
            return self.check_place_in_function(row);
        }
        let cursor = &mut self.cursor;
        if row.op == Spv::Function {
            cursor.section = Section::Functions;
            cursor.function = w[2];
            cursor.function_at = self.at;
            cursor.parameters = 0;
            cursor.place = Place::Parameters;
            return Ok(());
        }
        let stands_anywhere = matches!(row.op, Spv::Line | Spv::NoLine | Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR);
        if stands_anywhere && cursor.section == Section::Functions {
            return Ok(());
        }
        let is_declaration = matches!(row.op, Spv::Undef | Spv::Variable) || row.op.is_constant() || row.op.is_type();
        let is_core = row.op < Spv::TerminateInvocation && section(row.op) == Section::Globals;
        require(!is_core || is_declaration || stands_anywhere, "it cannot stand outside a function")?;
        require(section(row.op) >= cursor.section, "it is out of the module's order")?;
        cursor.section = section(row.op);
        cursor.has_memory_model |= row.op == Spv::MemoryModel;
        Ok(())
    }

    fn check_place_in_function(&mut self, row: &Row) -> Result<()> {
        let place = self.cursor.place;
        let is_in_block = !matches!(place, Place::Parameters | Place::BetweenBlocks);
        self.cursor.place = match row.op {
            _ if place == Place::BeforeBranch => {
                let branches = matches!(row.op, Spv::Branch | Spv::BranchConditional | Spv::Switch);
                require(branches, "only a branch can follow a merge instruction")?;
                Place::BetweenBlocks
            }
            _ if row.only_computes && is_in_block => Place::Body,
            Spv::Line | Spv::NoLine | Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => place,
            Spv::FunctionParameter if place == Place::Parameters => place,
            Spv::Label if place == Place::Parameters => Place::Variables,
            Spv::Label if place == Place::BetweenBlocks => Place::Phis,
            Spv::FunctionEnd if !is_in_block => {
                self.cursor.function = 0;
                place
            }
            Spv::Label | Spv::FunctionEnd => return Err(Error::invalid("the block before it has no end")),
            _ if !is_in_block => return Err(Error::invalid("it is in no block")),
            Spv::Variable | Spv::UntypedVariableKHR => {
                require(place == Place::Variables, "it is not at the start of its function")?;
                place
            }
            Spv::Phi => {
                require(place == Place::Phis, "it is not at the start of its block")?;
                place
            }
            Spv::SelectionMerge | Spv::LoopMerge => Place::BeforeBranch,
            op if is_block_terminator(op) => Place::BetweenBlocks,
            op => {
                let is_global = section(op) != Section::Globals || op.is_type() || op.is_constant();
                require(!is_global && op != Spv::FunctionParameter, "it cannot stand in a block")?;
                Place::Body
            }
        };
        Ok(())
    }

    pub fn check_end(&self) -> Result<()> {
        require(self.cursor.has_memory_model, "the module has no memory model")?;
        require(self.has(Capability::Linkage) || !self.module.entry_points.is_empty(), "the module has no entry point")
    }

    /// Checks that an instruction with the opcode `user` may name an id.
    #[inline]
    pub fn check_id(&mut self, user: Spv, id: u32) -> Result<()> {
        let declared = self.module.id(id);
        let at = declared.at as usize;
        if (self.cursor.function_at.max(HEADER_WORDS)..self.at).contains(&at) {
            return Ok(());
        }
        if (HEADER_WORDS..self.module.first_function.min(self.at)).contains(&at) {
            let variable = (self.cursor.function, at);
            if declared.root == id && user != Spv::ExtInst && self.uses.last() != Some(&variable) {
                self.uses.push(variable);
            }
            return Ok(());
        }
        self.check_distant_id(user, id)
    }

    /// An id that is defined later, in another function or nowhere.
    fn check_distant_id(&self, user: Spv, id: u32) -> Result<()> {
        let at = self.module.id(id).at as usize;
        if at == 0 {
            return Err(Error::invalid(format!("%{id} is not defined")));
        }
        let is_allowed = match self.op(id) {
            _ if user == Spv::ExtInstWithForwardRefsKHR => true,
            _ if self.cursor.section < Section::Globals => true,
            Spv::Function | Spv::ExtInst if self.cursor.function == 0 => true,
            Spv::Function => true,
            Spv::Label => at > self.at,
            Spv::TypePointer | Spv::TypeUntypedPointerKHR => self.is_declared_forward(id, user),
            Spv::ExtInst if at < self.at => user == Spv::ExtInst,
            _ => user == Spv::Phi && at >= self.at,
        };
        if is_allowed { Ok(()) } else { Err(Error::invalid(format!("%{id} is not defined before this use"))) }
    }

    fn is_declared_forward(&self, pointer: u32, user: Spv) -> bool {
        let mut earlier = self.module.globals.iter().map(|&at| at as usize).take_while(|&at| at < self.at);
        let declares = |w: &[u32]| w[0] & 0xffff == Spv::TypeForwardPointer as u32 && w[1] == pointer;
        user == Spv::TypeForwardPointer || earlier.any(|at| declares(instruction_at(self.words, at)))
    }

    /// The result type and the parameters' types of a function.
    fn signature(&self, function: u32) -> Result<&[u32]> {
        let header = self.module.definition(self.words, function, Spv::Function);
        let found = header.and_then(|header| self.as_type(header[4], Spv::TypeFunction));
        found.ok_or_else(|| Error::invalid(format!("%{function} is not a function with a function's type")))
    }

    fn require_labels(&self, ids: &[u32]) -> Result<()> {
        require(ids.iter().all(|&id| self.op(id) == Spv::Label), "it names a block that is none")
    }

    /// glslang passes HLSL's buffers to functions, which is valid only once they are inlined.
    fn check_argument(&self, argument: u32) -> Result<()> {
        let class = self.pointer(self.type_of(argument)).and_then(|(class, _)| StorageClass::from_u32(class));
        match class.filter(|_| !self.has(Capability::Addresses)) {
            Some(StorageClass::StorageBuffer) => self.require_any(&[Capability::VariablePointersStorageBuffer]),
            Some(StorageClass::Uniform) => Err(Error::invalid("it is given a pointer into a buffer")),
            _ => Ok(()),
        }
    }

    pub fn check_control(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        match op {
            Spv::Function => require(self.signature(w[2])?[0] == w[1], "its result is not that of its type"),
            Spv::FunctionParameter => {
                self.cursor.parameters += 1;
                let declared = self.signature(self.cursor.function)?.get(self.cursor.parameters);
                require(declared == Some(&w[1]), "its function's type has no such parameter")
            }
            Spv::FunctionCall => {
                self.calls.push((self.cursor.function, w[3]));
                w[4..].iter().try_for_each(|&argument| self.check_argument(argument))?;
                let given = [w[1]].into_iter().chain(w[4..].iter().map(|&argument| self.type_of(argument)));
                require(given.eq(self.signature(w[3])?.iter().copied()), "its types are not those of its function")
            }
            Spv::Return => {
                require(self.op(self.type_of(self.cursor.function)) == Spv::TypeVoid, "its function needs a value")
            }
            Spv::ReturnValue => {
                require(self.type_of(w[1]) == self.type_of(self.cursor.function), "its function has another type")
            }
            Spv::Phi => {
                let is_allowed = !self.is_handle(w[1]) || self.has(Capability::BindlessTextureNV);
                require(is_allowed, "control flow cannot choose an image or a sampler")?;
                for &[value, block] in w[3..].as_chunks().0 {
                    require(self.type_of(value) == w[1], "a value is not of its type")?;
                    self.require_labels(&[block])?;
                }
                Ok(())
            }
            Spv::Branch | Spv::SelectionMerge => self.require_labels(&w[1..2]),
            Spv::LoopMerge => {
                let both = LoopControl::UNROLL | LoopControl::DONT_UNROLL;
                require(w[3] & both.bits() != both.bits(), "it asks both to unroll and not to")?;
                self.require_labels(&w[1..3])
            }
            Spv::BranchConditional => {
                require(self.is_scalar(w[1], Class::Bool), "its condition is not a boolean")?;
                self.require_labels(&w[2..4])
            }
            Spv::Switch => {
                require(self.is_scalar(w[1], Class::Integer), "its selector is not an integer")?;
                self.require_labels(&w[2..3])
            }
            _ => Ok(()),
        }
    }
}
