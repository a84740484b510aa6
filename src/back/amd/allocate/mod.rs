//! Register allocation.
//!
//! Control flow is structured, so one forward pass finds every live range. Copies are then
//! coalesced into *webs*, sets of temps at fixed distances from each other, and each web takes the
//! lowest registers that are free throughout its ranges: wide webs first, which leaves the gaps to
//! single dwords. If that takes a wave more than the scheduler has planned for, [`pack`] tries harder and
//! splits ranges. Only if the registers run out is something spilled, or made again where it is used.

mod assign;
mod coalesce;
mod pack;
mod ranges;
mod spill;

pub use ranges::Ranges;

use super::isa::Reg;
use super::mir::{Bank, Temp};
use super::program::MachineProgram;
use crate::support::error::{Error, Result};
use crate::support::work;

/// Each round of spilling aims this many registers lower, to make up for fragmentation.
const MARGIN_PER_ROUND: u16 = 6;
/// After these rounds each one halves the goal, so that the last spills all that can be spilled.
const GENTLE_ROUNDS: u16 = 10;
const MAX_ROUNDS: u16 = GENTLE_ROUNDS + 8;

#[derive(Default)]
pub struct Allocation {
    ranges: Ranges,
    webs: coalesce::Webs,
    assignment: assign::Assignment,
    /// The dwords that were spilled, by bank.
    pub spilled: [u32; 2],
}

impl Allocation {
    #[inline]
    pub fn register(&self, temp: Temp) -> Reg {
        self.assignment.register(temp)
    }

    /// One more than the highest register of a bank that is used, not counting vcc.
    pub fn used(&self, bank: Bank) -> u16 {
        self.assignment.used[bank as usize]
    }

    /// `limits` has the registers that each bank may use.
    /// Without `spills_sgprs` it gives up, and says so with `false`, if those are the first to run out.
    pub fn run(&mut self, program: &mut MachineProgram, limits: [u16; 2], spills_sgprs: bool) -> Result<bool> {
        self.spilled = [0; 2];
        let mut rounds = [0; 2];
        loop {
            work::spend(program.len());
            self.ranges.compute(program);
            self.webs.coalesce(program, &self.ranges);
            let Err(bank) = self.assignment.run(program, &self.ranges, &self.webs, limits) else {
                self.keep_to_goal(program, limits);
                return Ok(true);
            };
            if !spills_sgprs && bank == Bank::Scalar && rounds == [0; 2] {
                return Ok(false);
            }
            let round = &mut rounds[bank as usize];
            *round += 1;
            if *round > MAX_ROUNDS {
                return Err(Error::limit("more values are live at once than the registers and their spills can hold"));
            }
            let margin = GENTLE_ROUNDS.min(*round) * MARGIN_PER_ROUND - 2;
            let goal = limits[bank as usize].saturating_sub(margin) >> round.saturating_sub(GENTLE_ROUNDS);
            self.spilled[bank as usize] += spill::spill(program, &self.ranges, bank, goal);
        }
    }
}
