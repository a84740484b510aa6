//! Finds the vector instructions of a wave32 that can issue two at a time.

use super::{EXEC, Item, Registers, Step};
use crate::back::amd::isa::{Half, Instruction, Machine, Traits};

/// How many items ahead a partner may be.
const REACH: usize = 12;

impl Registers {
    fn meets(self, other: Registers) -> bool {
        self.sgprs & other.sgprs != 0 || self.vgprs.meets(other.vgprs)
    }

    pub(super) fn include(&mut self, other: Registers) {
        self.sgprs |= other.sgprs;
        self.vgprs |= other.vgprs;
    }
}

struct Pairer {
    machine: Machine,
    words: Vec<u32>,
}

pub fn pair_up(items: &[Item], machine: Machine) -> Vec<Item> {
    let mut pairer = Pairer { machine, words: Vec::new() };
    let mut left: Vec<Option<Item>> = items.iter().copied().map(Some).collect();
    let mut out = Vec::with_capacity(items.len());
    for index in 0..left.len() {
        let Some(item) = left[index] else { continue };
        let pair = match item {
            Item::Instruction(first) => pairer.take_partner(first, &mut left[index + 1..]),
            _ => None,
        };
        out.push(pair.map_or(item, Item::Pair));
    }
    out
}

impl Pairer {
    /// An instruction as it is, and with its sources exchanged, which changes the banks that it reads.
    fn forms(&mut self, instruction: Instruction) -> [Option<(Instruction, Half)>; 2] {
        let mut exchanged = instruction;
        exchanged.sources.swap(0, 1);
        let can_exchange = instruction.opcode.is(Traits::COMMUTATIVE) && instruction.sources[0].is_vgpr();
        [Some(instruction), can_exchange.then_some(exchanged)]
            .map(|form| form.and_then(|form| Some((form, Half::of(&form, self.machine, &mut self.words)?))))
    }

    /// Moves the first instruction that can go with `first` up to it, across plain arithmetic only.
    fn take_partner(&mut self, first: Instruction, later: &mut [Option<Item>]) -> Option<[Instruction; 2]> {
        let own_forms = self.forms(first);
        own_forms[0]?;
        let mut passed = Step::new(first, self.machine);
        for slot in later.iter_mut().take(REACH) {
            let step = match *slot {
                None | Some(Item::Location(_)) => continue,
                Some(Item::Instruction(instruction)) => Step::new(instruction, self.machine),
                _ => return None,
            };
            let is_arithmetic = step.format().is_vector_alu() || step.format().is_scalar_alu();
            let is_plain = step.format().is_plain_arithmetic() && step.writes.sgprs & EXEC == 0;
            if !is_arithmetic || !is_plain || step.instruction.opcode.is(Traits::READS_M0) {
                return None;
            }
            let depends =
                step.reads.meets(passed.writes) || step.writes.meets(passed.reads) || step.writes.meets(passed.writes);
            if !depends && let Some(pair) = fit(own_forms, self.forms(step.instruction)) {
                *slot = None;
                return Some(pair);
            }
            passed.reads.include(step.reads);
            passed.writes.include(step.writes);
        }
        None
    }
}

fn fit(ours: [Option<(Instruction, Half)>; 2], theirs: [Option<(Instruction, Half)>; 2]) -> Option<[Instruction; 2]> {
    let choices =
        ours.into_iter().flatten().flat_map(|a| theirs.into_iter().flatten().flat_map(move |b| [(a, b), (b, a)]));
    { choices }
        .find(|((_, first), (_, second))| first.goes_with(*second))
        .map(|((first, _), (second, _))| [first, second])
}
