//! Removes the types, constants and strings that nothing uses, and on request the debug information.
//!
//! Outside functions a definition comes before its uses, so one backward sweep finds all that is needed. A literal
//! that is taken for an id only keeps something that could have gone.

use spirv::{Decoration, Op as Spv};

use super::{HEADER_WORDS, instructions};

/// One worker's buffers.
#[derive(Default)]
pub struct Pruner {
    is_used: Vec<bool>,
    /// Where each instruction outside functions starts.
    starts: Vec<(Spv, usize)>,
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
        self.starts.clear();
        let mut at = HEADER_WORDS;
        for (op, w) in instructions(&code[HEADER_WORDS..]) {
            if !(strips && is_debug(op)) {
                self.starts.push((op, at));
                // These may come before what they name.
                if op == Spv::Decorate || subject(op, w).is_none() {
                    self.mark(op, w);
                }
            }
            at += w.len();
        }
        let span = |code: &[u32], at: usize| at..at + (code[at] >> 16) as usize;
        for index in (0..self.starts.len()).rev() {
            let (op, at) = self.starts[index];
            let w = &code[span(code, at)];
            if (op.is_type() || op.is_constant() || op == Spv::Undef) && self.stays(op, w) {
                self.mark(op, w);
            }
        }
        let mut end = HEADER_WORDS;
        for &(op, at) in &self.starts {
            let span = span(code, at);
            if self.stays(op, &code[span.clone()]) {
                code.copy_within(span.clone(), end);
                end += span.len();
            }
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

    fn stays(&self, op: Spv, w: &[u32]) -> bool {
        subject(op, w).is_none_or(|id| self.is_used.get(id as usize) == Some(&true))
    }
}
