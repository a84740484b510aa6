//! Counts instructions by kind as they are encoded, and estimates their time. `docs/amd-statistics.md` states the model.

use std::collections::VecDeque;

use super::isa::Opcode::*;
use super::isa::{Counters, Extra, Format, Instruction, Machine, Reg, Traits, Type, Wait};
use crate::back::output::Cost;

/// How many times more often a loop's body is taken to run than the code around it, and the depth where that stops.
const LOOP_WEIGHT: u64 = 8;
const MAX_WEIGHED_DEPTH: i32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Valu,
    Salu,
    Vmem,
    Smem,
    Lds,
    Export,
    Control,
}

/// By unit, the cycles from issue to result.
const LATENCIES: [u64; 7] = [0, 0, 320, 40, 40, 16, 0];

#[derive(Default)]
pub struct Meter {
    /// The loops around the next instruction.
    pub depth: i32,
    counts: [u32; 7],
    /// By unit, the runs of its instructions and the weighted cycles that it is busy.
    runs: [u32; 7],
    busy: [u64; 7],
    copies: u32,
    branches: u32,
    last_unit: Option<Unit>,
    /// The cycle, along one pass through all the code, and the same with loops weighted.
    clock: u64,
    latency: u64,
    /// For each counter of `Wait::counts`, when its operations end, oldest first, with their weights.
    ends: [VecDeque<(u64, u64)>; 6],
}

fn unit_of(format: Format) -> Unit {
    match format {
        Format::Smem => Unit::Smem,
        Format::Ds | Format::Ldsdir => Unit::Lds,
        Format::Exp => Unit::Export,
        Format::Sopp => Unit::Control,
        _ if format.is_vector_alu() => Unit::Valu,
        _ if format.is_vector_memory() => Unit::Vmem,
        _ => Unit::Salu,
    }
}

/// The cycles for which an instruction holds its unit.
fn cycles(instruction: &Instruction, unit: Unit, machine: Machine) -> u64 {
    let opcode = instruction.opcode;
    // A SIMD has 32 lanes where there is wave32, and 16 before.
    let passes = u64::from(machine.wave_size) / if machine.generation.limits().wave32 { 32 } else { 16 };
    match unit {
        Unit::Valu if opcode.sources().first() == Some(&Type::F64) || opcode.results() == [Type::F64] => 16 * passes,
        Unit::Valu if matches!(opcode, v_mul_lo_u32 | v_mul_hi_u32 | v_mul_hi_i32) => 4 * passes,
        Unit::Valu if opcode.is(Traits::TRANSCENDENTAL) => 4 * passes,
        Unit::Valu | Unit::Lds => passes,
        Unit::Vmem | Unit::Export => 4 * passes,
        _ if machine.generation.limits().wave32 => 1,
        _ => 4,
    }
}

impl Meter {
    #[inline]
    pub fn add(&mut self, instruction: &Instruction, machine: Machine) {
        let opcode = instruction.opcode;
        let unit = unit_of(opcode.format());
        self.counts[unit as usize] += 1;
        self.runs[unit as usize] += u32::from(self.last_unit.replace(unit) != Some(unit));
        self.branches += u32::from(opcode.is(Traits::BRANCH));
        self.copies += u32::from(
            matches!(opcode, v_mov_b32 | s_mov_b32 | s_mov_b64 | s_movk_i32)
                && instruction.extra == Extra::None
                && !matches!(instruction.results[0], Some(Reg::EXEC | Reg::EXEC_HI)),
        );

        let cycles = cycles(instruction, unit, machine);
        let weight: u64 = 1 << (LOOP_WEIGHT.ilog2() * self.depth.min(MAX_WEIGHED_DEPTH) as u32);
        self.clock += cycles;
        self.busy[unit as usize] += weight * cycles;
        self.latency += weight * cycles;
        if let Some(wait) = Wait::of(instruction, machine.generation) {
            for (ends, (_, left)) in self.ends.iter_mut().zip(wait.counts()) {
                // What was loaded before a loop is waited for on its first trip only.
                for (end, own_weight) in ends.drain(..ends.len().saturating_sub(left.into())) {
                    self.latency += weight.min(own_weight) * end.saturating_sub(self.clock);
                    self.clock = self.clock.max(end);
                }
            }
        } else if LATENCIES[unit as usize] > 0 {
            let counters = instruction.counters(machine.generation) - Counters::VS;
            for (ends, (counter, _)) in self.ends.iter_mut().zip(Wait::NONE.counts()) {
                if counters.contains(counter) {
                    ends.push_back((self.clock + LATENCIES[unit as usize], weight));
                }
            }
        }
    }

    pub fn cost(&self) -> Cost {
        let [valu, salu, vmem, smem, lds_instructions, ..] = self.counts;
        let saturated = |cycles: u64| cycles.try_into().unwrap_or(u32::MAX);
        Cost {
            valu,
            salu,
            vmem,
            smem,
            lds_instructions,
            copies: self.copies,
            branches: self.branches,
            vmem_clauses: self.runs[Unit::Vmem as usize],
            smem_clauses: self.runs[Unit::Smem as usize],
            latency: saturated(self.latency),
            inv_throughput: saturated(self.busy.into_iter().fold(0, u64::max)),
        }
    }
}
