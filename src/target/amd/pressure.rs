//! Where the most registers are live, and where each of them was defined.

use std::collections::BTreeMap;

use super::allocate::Ranges;
use super::mir::{Bank, Kind, Program};
use crate::ir::Location;

/// The worst place for one bank.
#[derive(Clone, Debug)]
pub struct Peak {
    pub bank: &'static str,
    pub registers: u32,
    /// Of the instruction after which they are live.
    pub location: Location,
    /// What is live, by where it was defined: how many dwords each kind of instruction made there.
    pub values: BTreeMap<Location, BTreeMap<&'static str, u32>>,
}

/// The peaks of a scheduled program that is not yet spilled: that of the VGPRs, and then that of the SGPRs.
pub fn peaks(program: &Program) -> Vec<Peak> {
    let mut ranges = Ranges::default();
    let worst = ranges.peaks(program);
    let peak = |(bank, name): (Bank, &'static str)| {
        let (registers, slot) = worst[bank as usize];
        let before = |slot: u32| program.instructions[..slot as usize].last();
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        let temps = (0..program.temps.len()).filter(|&temp| program.temps[temp].first.bank() == bank);
        for range in temps.flat_map(|temp| ranges.of(temp)).filter(|range| (range.start..range.end).contains(&slot)) {
            let made = before(range.start);
            let what = made.map_or("argument", |inst| match inst.kind {
                Kind::Real => inst.opcode.name(),
                Kind::Define => "variable",
                _ => "copy",
            });
            *values.entry(made.map(|inst| inst.location).unwrap_or_default()).or_default().entry(what).or_default() +=
                1;
        }
        Peak { bank: name, registers, location: before(slot).map(|inst| inst.location).unwrap_or_default(), values }
    };
    [(Bank::Vector, "VGPRs"), (Bank::Scalar, "SGPRs")].map(peak).into()
}
