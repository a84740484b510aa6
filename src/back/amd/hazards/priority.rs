//! gfx1150, where a wave that exports can starve the others for good, unless it steps back after each run of exports.

use super::Item;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Instruction, Opcode, Reg};

/// The least that such a wave must otherwise run at.
const USUAL: i32 = 2;

fn plain(opcode: Opcode, immediate: i32) -> Item {
    Item::Instruction(Instruction::new(opcode, &[], &[]).with_immediate(immediate))
}

fn is(item: &Item, opcode: Opcode) -> bool {
    matches!(item, Item::Instruction(instruction) if instruction.opcode == opcode)
}

pub fn step_back_after_exports(items: Vec<Item>) -> Vec<Item> {
    if !items.iter().any(|item| is(item, exp)) {
        return items;
    }
    let is_code = |item: &&Item| !matches!(item, Item::Location(_));
    let mut out = Vec::with_capacity(items.len() + 8);
    if !items.iter().find(is_code).is_some_and(|first| is(first, s_setprio)) {
        // The first location must stay first.
        out.extend(items.first().filter(|first| !is_code(first)));
        out.push(plain(s_setprio, USUAL));
    }
    for (index, &item) in items.iter().enumerate() {
        out.push(item);
        let mut later = items[index + 1..].iter().filter(is_code);
        if !is(&item, exp) || later.clone().next().is_some_and(|next| is(next, exp)) {
            continue;
        }
        let goes_on = !later.find(|next| !matches!(next, Item::Label(_))).is_some_and(|next| is(next, s_endpgm));
        out.push(plain(s_setprio, 0));
        out.extend(goes_on.then(|| Item::Instruction(Instruction::new(s_waitcnt_expcnt, &[], &[Reg::NULL.into()]))));
        out.extend([plain(s_nop, 0); 2]);
        out.extend(goes_on.then(|| plain(s_setprio, USUAL)));
    }
    out
}
