//! Source lines, and the debug information of `NonSemantic.Shader.DebugInfo`.
//!
//! What stands outside functions is kept unless it describes something that is gone. In a function only the lines are
//! kept, all in the scope of the entry point.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op as Spv;

use super::declarations::Declarations;
use super::typing::Sort;
use super::{Scribe, instructions};
use crate::ir::{Carried, Type, Value};
use crate::support::error::{Error, Result};
use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::debug_info::{
    DEBUG_FUNCTION_DEFINITION, DEBUG_LINE, DEBUG_NO_LINE, DEBUG_SCOPE, DEBUG_SOURCE, is_debug_info,
};
use crate::support::spirv::grammar::string;

/// Whether an extended instruction set is one of debug information, of any kind.
pub fn is_debug_set(import: &[u32]) -> bool {
    string(&import[2..]).contains("DebugInfo")
}

pub fn is_extended(op: Spv) -> bool {
    matches!(op, Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR)
}

/// Whether `--strip` drops an instruction of the core set.
pub fn is_debug(op: Spv) -> bool {
    let is_about_source =
        matches!(op, Spv::Source | Spv::SourceContinued | Spv::SourceExtension | Spv::ModuleProcessed);
    is_about_source || matches!(op, Spv::Name | Spv::MemberName | Spv::Line | Spv::NoLine)
}

/// The extended instructions outside functions.
#[derive(Default)]
pub struct Extended {
    /// The imports of debug information.
    debug_sets: Vec<u32>,
    /// The name of one of them whose instructions have literals, and so cannot be followed.
    older_set: Option<String>,
    /// The set of each `DebugSource`.
    sources: FxHashMap<u32, u32>,
    /// The set that lines are written with, if not as `OpLine`.
    line_set: Option<u32>,
    /// The word offset of each instruction.
    offsets: Vec<usize>,
}

impl Extended {
    pub fn read(&mut self, globals: &[u32]) {
        *self = Extended::default();
        let mut at = HEADER_WORDS;
        for (op, w) in instructions(&globals[HEADER_WORDS..]) {
            if op == Spv::ExtInstImport && is_debug_set(w) {
                self.debug_sets.push(w[1]);
                self.older_set = self.older_set.take().or(Some(string(&w[2..])).filter(|name| !is_debug_info(name)));
            } else if is_extended(op) {
                self.offsets.push(at);
                if self.debug_sets.contains(&w[3]) && w[4] == DEBUG_SOURCE {
                    self.sources.insert(w[2], w[3]);
                    self.line_set = Some(w[3]);
                }
            }
            at += w.len();
        }
    }

    /// The results of those that stay: all whose operands do.
    pub fn survivors(&self, carried: &Carried, declarations: &Declarations, strips: bool) -> Result<FxHashSet<u32>> {
        if let Some(name) = self.older_set.as_ref().filter(|_| !strips && !self.offsets.is_empty()) {
            return Err(Error::unsupported(format!(
                "the debug information of {name} cannot be kept; --strip drops it"
            )));
        }
        let all = self.offsets.iter().map(|&at| &carried.globals[at..][..carried.globals[at] as usize >> 16]);
        let is_debug = |w: &[u32]| self.debug_sets.contains(&w[3]);
        let mut staying: FxHashSet<u32> = all.clone().filter(|w| !(strips && is_debug(w))).map(|w| w[2]).collect();
        // One round is enough unless an instruction names a later one.
        loop {
            let count = staying.len();
            crate::support::work::spend(count);
            for w in all.clone() {
                if w[5..].iter().all(|id| declarations.is_kept(*id) || staying.contains(id)) {
                    continue;
                } else if !is_debug(w) {
                    return Err(Error::unsupported("a NonSemantic instruction names what the optimizer would remove"));
                }
                staying.remove(&w[2]);
            }
            if staying.len() == count {
                return Ok(staying);
            }
        }
    }
}

impl Scribe<'_> {
    /// Ties the function to its description, if it has one.
    pub(super) fn define_debug_function(&mut self) {
        let carried = &self.shader.carried;
        if let Some(described) = carried.debug_function.filter(|_| self.writes_lines) {
            self.debug_instruction(DEBUG_FUNCTION_DEFINITION, &[described, carried.function[2]]);
        }
    }

    /// Says which line the next instruction is from, if that is news in this block.
    pub(super) fn note_location(&mut self, value: Value) {
        let location = self.function.location(value);
        if !self.writes_lines || std::mem::replace(&mut self.location, location) == location {
            return;
        }
        if let Some(described) = self.shader.carried.debug_function
            && !std::mem::replace(&mut self.block.has_scope, true)
        {
            self.debug_instruction(DEBUG_SCOPE, &[described]);
        }
        match self.shader.carried.files.get(location.file() as usize).filter(|_| location.line() != 0) {
            Some(&source) if self.extended.sources.contains_key(&source) => {
                let line = self.declarations.constant(Sort::Unsigned, Type::B32, location.line().into());
                let column = self.declarations.constant(Sort::Unsigned, Type::B32, 0);
                self.debug_instruction(DEBUG_LINE, &[source, line, line, column, column]);
            }
            Some(&file) => self.statement(Spv::Line, &[file, location.line(), 0]),
            None if self.extended.line_set.is_some() => self.debug_instruction(DEBUG_NO_LINE, &[]),
            None => self.statement(Spv::NoLine, &[]),
        }
    }

    fn debug_instruction(&mut self, number: u32, operands: &[u32]) {
        if let Some(set) = self.extended.line_set {
            let void = self.shader.carried.function[1];
            self.expression(Spv::ExtInst, void, &[&[set, number], operands].concat());
        }
    }
}
