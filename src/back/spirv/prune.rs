//! Removes the types, constants and strings that nothing uses, and on request the debug information.
//!
//! Outside functions a definition comes before its uses, so one backward sweep finds all that is needed.

use std::ops::Range;

use spirv::{Decoration, Op as Spv};

use super::debug::is_debug;
use super::instructions;
use crate::support::error::{Error, Result};
use crate::support::spirv::HEADER_WORDS;
use crate::support::spirv::grammar;
use crate::support::spirv::grammar::Grammar;
use crate::support::spirv::operands::each_id;

/// One worker's buffers.
#[derive(Default)]
pub struct Pruner {
    is_used: Vec<bool>,
    /// Each instruction outside functions, with its words and its [`subject`].
    globals: Vec<(Spv, Range<usize>, Option<u32>)>,
}

/// The id that must be used for an instruction to stay.
fn subject(op: Spv, w: &[u32]) -> Option<u32> {
    match op {
        Spv::String | Spv::ExtInstImport | Spv::Name | Spv::MemberName | Spv::Decorate | Spv::DecorateString => {
            Some(w[1])
        }
        Spv::MemberDecorate | Spv::MemberDecorateString => Some(w[1]),
        Spv::TypeForwardPointer => None,
        _ if op.is_type() => w.get(1).copied(),
        _ if op.is_constant() || op == Spv::Undef => w.get(2).copied(),
        _ => None,
    }
}

impl Pruner {
    /// `code` is a module up to its functions.
    pub fn run(&mut self, code: &mut Vec<u32>, functions: &[u32], strips: bool) -> Result<()> {
        self.is_used.clear();
        self.is_used.resize(code[3] as usize, false);
        instructions(functions).try_for_each(|(op, w)| self.mark(op, w))?;
        self.globals.clear();
        let mut at = HEADER_WORDS;
        for (op, w) in instructions(&code[HEADER_WORDS..]) {
            if !(strips && is_debug(op)) {
                let subject = subject(op, w);
                self.globals.push((op, at..at + w.len(), subject));
                // These may come before what they name.
                if op == Spv::Decorate || subject.is_none() {
                    self.mark(op, w)?;
                }
            }
            at += w.len();
        }
        for index in (0..self.globals.len()).rev() {
            let (op, span, subject) = self.globals[index].clone();
            if (op.is_type() || op.is_constant() || op == Spv::Undef) && self.stays(subject) {
                self.mark(op, &code[span])?;
            }
        }
        let mut end = HEADER_WORDS;
        for (_, span, _) in self.globals.iter().filter(|global| self.stays(global.2)) {
            if span.start != end {
                code.copy_within(span.clone(), end);
            }
            end += span.len();
        }
        code.truncate(end);
        Ok(())
    }

    /// Notes the ids that an instruction keeps alive.
    fn mark(&mut self, op: Spv, w: &[u32]) -> Result<()> {
        let row = Grammar::get().row(op as u32).ok_or_else(|| Error::internal("the grammar lacks an opcode"))?;
        // What an application or the driver looks for is in use. Other decorations and names follow their subject.
        let is_looked_for =
            op == Spv::Decorate && [Decoration::SpecId, Decoration::BuiltIn].iter().any(|&it| w[2] == it as u32);
        let follows = subject(op, w).filter(|_| !is_looked_for);
        let mut keep = |id: u32| {
            if let Some(is_used) = self.is_used.get_mut(id as usize).filter(|_| follows != Some(id)) {
                *is_used = true;
            }
        };
        // A resource that nothing reads still has its name and its binding.
        if row.has_result {
            keep(w[row.first_operand() - 1]);
        }
        each_id(row, w, keep).map_err(|error| error.at(grammar::name(w[0])))
    }

    fn stays(&self, subject: Option<u32>) -> bool {
        subject.is_none_or(|id| self.is_used.get(id as usize) == Some(&true))
    }
}
