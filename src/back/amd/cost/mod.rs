//! Counts a program's instructions by kind, and estimates their time. `docs/amd-statistics.md` states the model.
//!
//! It reads nothing but the instructions, so it serves a driver's code as well as ours. [`timing`] has the figures of
//! each instruction, [`clock`] follows a wave through them, and [`trips`] tells how often a loop runs.

mod clock;
mod timing;
mod trips;

pub use clock::Clock;
pub use timing::Timing;

use super::isa::Opcode::*;
use super::isa::{Extra, Instruction, Machine, Reg, Traits, Wait};
use crate::back::output::{Cost, Unit};
use trips::Listing;

/// An open loop: its last instruction, and how often what is in it runs.
struct Level {
    last: usize,
    weight: u64,
    /// When all that was loaded before it has arrived.
    settled_at: u64,
}

/// Each instruction comes with its position in dwords. Two at one position issue together.
pub fn measure(instructions: &[(usize, Instruction)], machine: Machine) -> Cost {
    let listing = Listing { instructions, machine };
    let mut loops = listing.loops().into_iter().peekable();
    let mut levels: Vec<Level> = Vec::new();
    let mut clock = Clock::new(machine);
    let mut cost = Cost::default();
    let mut latency = 0u64;
    let mut busy = [0u64; Unit::ALL.len()];
    let mut last_unit = None;
    for (index, (position, instruction)) in instructions.iter().enumerate() {
        while levels.pop_if(|level| level.last < index).is_some() {}
        let weight_at = |levels: &[Level]| levels.last().map_or(1, |level| level.weight);
        if let Some((first, last)) = loops.next_if(|&(first, _)| first == index) {
            let weight = weight_at(&levels).saturating_mul(listing.trips(first, last, levels.len()));
            levels.push(Level { last, weight, settled_at: clock.settled_at() });
        }
        if instructions.get(index + 1).is_some_and(|(next, _)| next == position) {
            continue;
        }
        let timing = Timing::of(instruction, machine);
        count(&mut cost, instruction, timing.unit, last_unit.replace(timing.unit) != Some(timing.unit));

        let mut before = clock.now();
        let is_taken =
            instruction.opcode == s_branch || instruction.opcode.is(Traits::BRANCH) && instruction.immediate < 0;
        clock.issue(instruction, timing, is_taken);
        // What was loaded before a loop is waited for on its first trip only.
        if !levels.is_empty() && Wait::of(instruction, machine.generation).is_some() {
            for (depth, level) in levels.iter().enumerate() {
                let until = level.settled_at.clamp(before, clock.now());
                latency = latency.saturating_add(weight_at(&levels[..depth]).saturating_mul(until - before));
                before = until;
            }
        }
        let weight = weight_at(&levels);
        latency = latency.saturating_add(weight.saturating_mul(clock.now() - before));
        let held = &mut busy[timing.unit as usize];
        *held = held.saturating_add(weight.saturating_mul(timing.busy.into()));
    }
    let saturated = |cycles: u64| cycles.try_into().unwrap_or(u32::MAX);
    let busiest = Unit::ALL.into_iter().rev().max_by_key(|&unit| busy[unit as usize]).expect("there are units");
    Cost { latency: saturated(latency), inv_throughput: saturated(busy[busiest as usize]), busiest, ..cost }
}

#[inline]
fn count(cost: &mut Cost, instruction: &Instruction, unit: Unit, starts_run: bool) {
    match unit {
        Unit::Valu | Unit::Transcendental => cost.valu += 1,
        Unit::Salu => cost.salu += 1,
        Unit::Lds => cost.lds_instructions += 1,
        Unit::Vmem => {
            cost.vmem += 1;
            cost.vmem_clauses += u32::from(starts_run);
        }
        Unit::Smem => {
            cost.smem += 1;
            cost.smem_clauses += u32::from(starts_run);
        }
        Unit::Export | Unit::Control => cost.branches += u32::from(instruction.opcode.is(Traits::BRANCH)),
    }
    let is_copy = matches!(instruction.opcode, v_mov_b32 | s_mov_b32 | s_mov_b64 | s_movk_i32)
        && instruction.extra == Extra::None
        && !matches!(instruction.results[0], Some(Reg::EXEC | Reg::EXEC_HI));
    cost.copies += u32::from(is_copy);
}
