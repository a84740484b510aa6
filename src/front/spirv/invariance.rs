//! Marks all that feeds an `Invariant` output as exact, so that every shader computes it alike.

use spirv::Op as Spv;

use super::decoration::Qualifiers;
use super::module::{Marks, Module};
use crate::support::spirv::grammar::Grammar;
use crate::support::spirv::instruction_at;
use crate::support::spirv::operands::each_id;

/// Each round follows one more back edge or call. After these, everything is marked.
const MAX_ROUNDS: usize = 16;

pub fn mark_invariant_computations(module: &mut Module, words: &[u32]) {
    for index in 0..module.variables.len() {
        let variable = instruction_at(words, module.variables[index] as usize);
        if is_invariant(module, words, variable[2]) {
            module.mark(variable[2], Marks::EXACT);
        }
    }
    let mut body = Vec::new();
    let mut function = 0;
    let mut at = module.first_function;
    while at < words.len() {
        let instruction = instruction_at(words, at);
        if instruction[0] & 0xffff == Spv::Function as u32 {
            function = instruction[2];
        }
        body.push((function, instruction));
        at += instruction.len();
    }
    for _ in 0..MAX_ROUNDS {
        if body.iter().rev().filter(|(function, w)| propagate(module, words, *function, w)).count() == 0 {
            return;
        }
    }
    for id in 1..module.id_count() as u32 {
        module.mark(id, Marks::EXACT);
    }
}

fn is_invariant(module: &Module, words: &[u32], variable: u32) -> bool {
    let pointee = module.definition(words, module.id(variable).ty, Spv::TypePointer).map_or(0, |ty| ty[3]);
    let block = module.definition(words, pointee, Spv::TypeArray).map_or(pointee, |array| array[2]);
    let mut all = module.decorations_of(words, variable);
    module.each_decoration(words, block).for_each(|(_, decoration)| all.add(decoration));
    all.qualifiers.contains(Qualifiers::INVARIANT)
}

/// Passes the mark from an instruction's result to its operands, and says whether any is new.
fn propagate(module: &mut Module, words: &[u32], function: u32, w: &[u32]) -> bool {
    let Some(row) = Grammar::get().row(w[0]) else { return false };
    let is_exact = |module: &Module, id| module.is_marked(id, Marks::EXACT);
    let into_exact = |module: &Module, pointer| is_exact(module, module.id(pointer).root);
    let operands = &w[row.first_operand()..];
    let feeding = match row.op {
        Spv::BranchConditional | Spv::Switch => &operands[..1],
        Spv::Store | Spv::CopyMemory if into_exact(module, w[1]) => &operands[..2],
        Spv::ReturnValue if is_exact(module, function) => operands,
        Spv::FunctionCall => {
            let mut changed = is_exact(module, w[2]) && module.mark(w[3], Marks::EXACT);
            let mut at = module.id(w[3]).at as usize + 5;
            for &argument in &w[4..] {
                let Some(&[_, _, parameter]) = words.get(at..at + 3) else { break };
                changed |= is_exact(module, parameter) && module.mark(argument, Marks::EXACT);
                changed |= into_exact(module, argument) && module.mark(parameter, Marks::EXACT);
                at += 3;
            }
            return changed;
        }
        Spv::ExtInst if is_exact(module, w[2]) || into_exact(module, w[w.len() - 1]) => &operands[2..],
        _ if row.has_type && row.has_result && is_exact(module, w[2]) => {
            let mut changed = false;
            // An instruction that does not fit the grammar is refused when it is read.
            _ = each_id(row, w, |id| changed |= id != w[1] && module.mark(id, Marks::EXACT));
            return changed;
        }
        _ => &[],
    };
    feeding.iter().filter(|&&id| module.mark(id, Marks::EXACT)).count() > 0
}
