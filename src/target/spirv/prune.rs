//! Removes the types, constants and strings that nothing uses, and on request the debug information.
//!
//! Outside functions a definition comes before its uses, so one backward sweep finds all that is needed. A literal
//! that is taken for an id only keeps something that could have gone.

use std::ops::Range;

use spirv::{Decoration, Op as Spv};

use super::{HEADER_WORDS, instructions};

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

/// The words of an instruction that may be ids.
fn uses(op: Spv, w: &[u32]) -> &[u32] {
    let range = match op {
        Spv::Line | Spv::Constant | Spv::SpecConstant | Spv::SelectionMerge => 1..2,
        Spv::CompositeExtract => 1..4,
        Spv::CompositeInsert | Spv::VectorShuffle => 1..5,
        Spv::TypeVector | Spv::TypeMatrix | Spv::TypeImage => 2..3,
        Spv::TypePointer | Spv::Source => 3..4,
        // What an application or the driver looks for is in use.
        Spv::Decorate if w[2] == Decoration::SpecId as u32 || w[2] == Decoration::BuiltIn as u32 => 1..2,
        Spv::Capability | Spv::Extension | Spv::MemoryModel | Spv::ExecutionMode | Spv::TypeInt | Spv::TypeFloat => {
            0..0
        }
        Spv::Name | Spv::MemberName | Spv::Decorate | Spv::MemberDecorate => 0..0,
        Spv::String | Spv::ExtInstImport | Spv::DecorateString | Spv::MemberDecorateString => 0..0,
        _ => 1..w.len(),
    };
    w.get(range).unwrap_or_default()
}

fn is_debug(op: Spv) -> bool {
    let is_about_source =
        matches!(op, Spv::Source | Spv::SourceContinued | Spv::SourceExtension | Spv::ModuleProcessed);
    is_about_source || matches!(op, Spv::Name | Spv::MemberName | Spv::Line | Spv::NoLine)
}

impl Pruner {
    /// `code` is a module up to its functions.
    pub fn run(&mut self, code: &mut Vec<u32>, functions: &[u32], strips: bool) {
        self.is_used.clear();
        self.is_used.resize(code[3] as usize, false);
        instructions(functions).for_each(|(op, w)| self.mark(op, w));
        self.globals.clear();
        let mut at = HEADER_WORDS;
        for (op, w) in instructions(&code[HEADER_WORDS..]) {
            if !(strips && is_debug(op)) {
                let subject = subject(op, w);
                self.globals.push((op, at..at + w.len(), subject));
                // These may come before what they name.
                if op == Spv::Decorate || subject.is_none() {
                    self.mark(op, w);
                }
            }
            at += w.len();
        }
        for index in (0..self.globals.len()).rev() {
            let (op, span, subject) = self.globals[index].clone();
            if subject.is_some() && self.stays(subject) {
                self.mark(op, &code[span]);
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
    }

    fn mark(&mut self, op: Spv, w: &[u32]) {
        // The position among them of a small literal, which would be the id of an early type.
        let literal = match op {
            Spv::EntryPoint => 0,
            Spv::Variable => 2,
            Spv::ExtInst => 3,
            _ => usize::MAX,
        };
        for (position, &id) in uses(op, w).iter().enumerate() {
            if let Some(is_used) = self.is_used.get_mut(id as usize).filter(|_| position != literal) {
                *is_used = true;
            }
        }
    }

    fn stays(&self, subject: Option<u32>) -> bool {
        subject.is_none_or(|id| self.is_used.get(id as usize) == Some(&true))
    }
}
